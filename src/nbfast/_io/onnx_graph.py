"""A builder of ONNX graphs, in which a string names a value and anything else is a constant."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper

from .._version import __version__

DOUBLE, INT64, STRING = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
_ML = "ai.onnx.ml"
_OPSETS = {"": 20, _ML: 4}  # the first with RegexFullMatch, and with doubles in LabelEncoder


class Graph:
    """The nodes and constants of a graph. `names` has a new name for each."""

    def __init__(self, names: Iterator[str]) -> None:
        self._names = names
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []
        self._checks: list[str] = []

    @classmethod
    def avoiding(cls, taken: Sequence[str]) -> "Graph":
        reserved = set(taken)
        return cls(name for i in itertools.count() if (name := f"_{i}") not in reserved)

    def value(self, value: Any) -> str:
        """Python's floats become doubles, and its integers int64."""
        if isinstance(value, str):
            return value
        array, name = np.asarray(value), next(self._names)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def op(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add a node, and return its output."""
        output, values = output or next(self._names), list(map(self.value, inputs))
        self._nodes.append(helper.make_node(operator, values, [output], **attributes))
        return output

    def count(self, mask: str, axes: Sequence[int] = ()) -> str:
        """How many are true along these axes, or in all."""
        ones = self.op("Cast", mask, to=INT64)
        return self.op("ReduceSum", ones, axes) if axes else self.op("ReduceSum", ones, keepdims=0)

    def number_strings(self, strings: str, numbers: Mapping[bytes, int], default: int) -> str:
        keys, values = list(numbers), list(numbers.values())
        attributes: Any = {"keys_strings": keys, "values_int64s": values, "default_int64": default}
        return self.op("LabelEncoder", strings, domain=_ML, **attributes)

    def sparse_gather(self, keys: Any, values: Any, wanted: str) -> str:
        """The double of each key that is wanted, or 0 where there is none."""
        arrays = {"keys": keys.astype(np.int64), "values": values, "default": np.zeros(1)}
        attributes: Any = {f"{x}_tensor": numpy_helper.from_array(arrays[x]) for x in arrays}
        return self.op("LabelEncoder", wanted, domain=_ML, **attributes)

    def refuse(self, mask: str, reason: str) -> None:
        """Stop the run if any is true.

        No operator raises an error, but an index out of range does, under its node's name.
        """
        self._checks.append(self.op("Gather", [0.0], self.count(mask), name=reason))

    def checked(self, doubles: str) -> str:
        """The same doubles, once nothing has been refused."""
        return self.op("Sum", doubles, *self._checks)

    def fold(self, start: str, step: Callable[..., str], *sequences: tuple[Any, int]) -> str:
        """Apply `step(graph, total, *items)` in turn to the items along some values' first axes.

        The total is a matrix of doubles, and each value comes with its type. Unlike ReduceSum and
        MatMul, this fixes the order of a sum.
        """
        body, types = Graph(self._names), [DOUBLE, *(kind for _, kind in sequences)]
        inputs = [helper.make_tensor_value_info(next(self._names), x, None) for x in types]
        total = step(body, *(x.name for x in inputs))
        output = helper.make_tensor_value_info(total, DOUBLE, [None, None])
        graph = body._finished(inputs, [output])
        values = (value for value, _ in sequences)
        return self.op("Scan", start, *values, body=graph, num_scan_inputs=len(sequences))

    def _finished(self, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> Any:
        return helper.make_graph(self._nodes, "nbfast", inputs, outputs, self._constants)

    def model(self, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> ModelProto:
        return helper.make_model_gen_version(
            self._finished(inputs, outputs),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="nbfast",
            producer_version=__version__,
        )
