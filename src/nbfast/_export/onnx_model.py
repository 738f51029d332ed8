"""Writes a recipe as an ONNX model, which adds a row's terms in the same order as the kernels.

recipe.py explains the words: look-up, line, joint bin, fern and stand-in.
"""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    helper,
    numpy_helper,
)

from .._input.notation import ASCII_SPACE, PLAIN_NUMBER
from .._support.typing import Scalar
from .._version import __version__
from ..core._types import Array, Floats
from .recipe import Ferns, Gaussian, Lines, Lookup, Recipe, lines_of, utf8

DOUBLE, INT64, STRING = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
_ML = "ai.onnx.ml"
_OPSETS = {"": 20, _ML: 4}  # the first with RegexFullMatch, and with doubles in LabelEncoder


class Graph:
    """A builder of an ONNX graph, which takes a new name from `names` for each value.

    Among a node's inputs, a string is the name of a value, and anything else becomes a constant.
    The methods that add nodes return the name of the result.
    """

    def __init__(self, names: Iterator[str]) -> None:
        self._names = names
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self.checks: list[str] = []  # zeros that an output must add, so that no check is skipped

    def value(self, value: Any) -> str:
        """Return the name of a value, and add it as a constant unless it is a name already.

        Python's floats become doubles, and its integers int64.
        """
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        self._constants.append(numpy_helper.from_array(array, next(self._names)))
        return self._constants[-1].name

    def op(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add a node, and return its output."""
        output = output or next(self._names)
        values = list(map(self.value, inputs))
        self._nodes.append(helper.make_node(operator, values, [output], **attributes))
        return output

    def count(self, mask: str, axes: Sequence[int] = ()) -> str:
        """Count the true items of a mask along these axes, or in all of it."""
        ones = self.op("Cast", mask, to=INT64)
        return self.op("ReduceSum", ones, axes) if axes else self.op("ReduceSum", ones, keepdims=0)

    def number_strings(self, strings: str, numbers: Mapping[bytes, int], default: int) -> str:
        """Map each string to its integer in `numbers`, or to `default`."""
        return self.op(
            "LabelEncoder",
            strings,
            domain=_ML,
            keys_strings=list(numbers),
            values_int64s=list(numbers.values()),
            default_int64=default,
        )

    def sparse_gather(self, keys: Array, values: Floats, wanted: str) -> str:
        """Map each wanted integer to the double of that key, or to 0 if it is no key."""
        return self.op(
            "LabelEncoder",
            wanted,
            domain=_ML,
            keys_tensor=numpy_helper.from_array(keys.astype(np.int64)),
            values_tensor=numpy_helper.from_array(values),
            default_tensor=numpy_helper.from_array(np.zeros(1)),
        )

    def refuse(self, mask: str, reason: str) -> None:
        """Stop the run with an error that gives `reason`, if any item of the mask is true.

        No operator raises an error, but an index out of range does, under its node's name.
        """
        self.checks.append(self.op("Gather", [0.0], self.count(mask), name=reason))

    def fold(
        self, start: str, step: Callable[..., str], *sequences: str | Array, dtype: int = DOUBLE
    ) -> str:
        """Apply `step(graph, total, *items)` in turn to the items along some values' first axes.

        The total is a matrix of doubles, and the items have this `dtype`. Unlike ReduceSum and
        MatMul, this fixes the order of a sum.
        """
        body = Graph(self._names)
        types = [DOUBLE] + [dtype] * len(sequences)
        inputs = [helper.make_tensor_value_info(next(self._names), kind, None) for kind in types]
        total = step(body, *(declared.name for declared in inputs))
        output = helper.make_tensor_value_info(total, DOUBLE, [None, None])
        graph = body.finished(inputs, [output])
        return self.op("Scan", start, *sequences, body=graph, num_scan_inputs=len(sequences))

    def finished(self, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> GraphProto:
        """Return the graph of all the nodes, with these inputs and outputs."""
        return helper.make_graph(self._nodes, "nbfast", inputs, outputs, self._constants)


def _padded(pattern: str) -> str:
    """Return a pattern that also matches in any letter case, and with white space around it."""
    return f"(?i)[{ASCII_SPACE}]*({pattern})[{ASCII_SPACE}]*"


def _spellings(values: Iterable[Scalar]) -> set[bytes]:
    """Return the ways to write these values in an input of strings.

    A number is written as Python prints it, and 1 may also be 1.0.
    """
    strings = set()
    for value in values:
        strings.add(str(value))
        if not isinstance(value, str):
            strings.add(str(float(value)))
    return set(map(utf8, strings))


class Inputs:
    """A graph's inputs, and the nodes that read their cells.

    There is an input for each column if the columns have names, and otherwise one matrix. Cells
    that have been read are indexed by column and then by row, so that `Graph.fold` goes through the
    columns.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._are_named = not isinstance(recipe.columns, range)
        self._string_columns = {lookup.column for lookup in recipe.lookups if lookup.has_strings}
        self._string_columns.update(recipe.numbers_as_strings)
        self._missing_spellings = _spellings(["", *recipe.markers])
        if self._are_named:
            # A model that reads no column still needs one input, to tell the number of rows.
            read = sorted({*recipe.used_columns(), *(term.column for term in recipe.shared)}) or [0]
            inputs = [(str(recipe.columns[j]), j in self._string_columns, 1) for j in read]
        else:
            if self._string_columns:  # then the whole matrix is of strings
                self._string_columns.update(range(len(recipe.columns)))
            inputs = [("X", bool(self._string_columns), len(recipe.columns))]
        self.names = [name for name, _, _ in inputs]
        if "" in self.names or len(set(self.names)) < len(inputs):
            raise ValueError(
                "an ONNX input needs a name of its own, but a column's is empty, or is another's "
                "as a string; rename it and fit again"
            )
        self.declarations = [
            helper.make_tensor_value_info(name, STRING if is_text else DOUBLE, ["rows", width])
            for name, is_text, width in inputs
        ]
        taken = set(self.names)
        self.graph = Graph(name for i in itertools.count() if (name := f"_{i}") not in taken)

    def _cells(self, columns: Sequence[int]) -> str:
        """Return the cells of these columns as they were given, by column and row."""
        op = self.graph.op
        if self._are_named:
            names = (str(self._recipe.columns[j]) for j in columns)
            return op("Transpose", op("Concat", *names, axis=1))
        return op("Transpose", op("Gather", "X", columns, axis=1))

    def level_of_strings(self, lookup: Lookup, start: int) -> str:
        """Map a column of strings to lines of the table. The look-up's lines begin at `start`."""
        levels = lookup.levels or ()
        lines: dict[bytes, int] = {}
        for line, level in enumerate(levels, start):
            for spelling in sorted(_spellings([level])):
                if lines.setdefault(spelling, line) != line:
                    raise ValueError(
                        f"column {self._recipe.columns[lookup.column]!r} has {level!r} as a string "
                        "and as a number, which an ONNX input cannot; convert it to strings"
                    )
        missing = start + len(levels)
        lines = dict.fromkeys(sorted(self._missing_spellings), missing) | lines
        return self.graph.number_strings(self._cells([lookup.column]), lines, missing + 1)

    def numbers(self, columns: Sequence[int], subject: str) -> tuple[str, str]:
        """Return these columns as doubles, with 0 for a missing value, and a mask of the missing.

        The run stops at a value that the model would refuse. `subject` names the columns in that
        error.
        """
        recipe, op = self._recipe, self.graph.op
        if self._string_columns.isdisjoint(columns):
            values = self._cells(columns)
        else:
            parts = [
                self._parsed(j, subject) if j in self._string_columns else self._cells([j])
                for j in columns
            ]
            values = op("Concat", *parts, axis=0)
        is_missing = op("IsNaN", values)
        for marker in recipe.markers:
            if not isinstance(marker, str):
                is_missing = op("Or", is_missing, op("Equal", values, float(marker)))
        values = op("Where", is_missing, 0.0, values)
        faults = {"infinity": op("IsInf", values)}
        if not recipe.takes_missing:
            faults["a missing value"] = is_missing
        if not recipe.takes_negatives:
            faults["a negative number"] = op("Less", values, 0.0)
        if recipe.only_binary:
            is_binary = op("Or", op("Equal", values, 0.0), op("Equal", values, 1.0))
            faults["a number other than 0 and 1"] = op("Not", is_binary)
        for fault, mask in faults.items():
            self.graph.refuse(mask, f"{subject} has {fault}")
        return values, is_missing

    def _parsed(self, column: int, subject: str) -> str:
        """Return the numbers in a column of strings. Cast alone would read "1,200" as 1."""
        graph, op = self.graph, self.graph.op
        strings = self._cells([column])
        if spellings := self._recipe.numbers_as_strings.get(column):
            known = graph.number_strings(strings, {utf8(x): i for i, x in enumerate(spellings)}, -1)
            numerals = np.array([repr(number) for number in spellings.values()], object)
            strings = op("Where", op("Less", known, 0), strings, op("Gather", numerals, known))
        marks = graph.number_strings(strings, dict.fromkeys(sorted(self._missing_spellings), 1), 0)
        markers = self._recipe.markers_among_numbers
        escaped = ("".join(f"\\x{ord(c):02x}" for c in marker) for marker in markers)
        is_marker = op("RegexFullMatch", strings, pattern=_padded("|".join(escaped)))
        is_marker = op("Or", is_marker, op("Equal", marks, 1))
        is_number = op("RegexFullMatch", strings, pattern=_padded(PLAIN_NUMBER))
        is_neither = op("Not", op("Or", is_marker, is_number))
        name = self._recipe.columns[column]
        graph.refuse(is_neither, f"{subject} has a string that is no plain number: {name!a}")
        is_read = op("And", is_number, op("Not", is_marker))
        return op("Cast", op("Where", is_read, strings, np.array("NaN", object)), to=DOUBLE)


def _add_products(graph: Graph, scores: str, factors: str, table: Floats) -> str:
    """Add each column's factors times its line of the table, where 0 times infinity is 0.

    Columns that are all 0, as most of a few rows of counts are, are left out; but not the first,
    since a Scan must have a step.
    """

    def step(body: Graph, total: str, factor: str, line: str) -> str:
        term = body.op("Where", body.op("Equal", factor, 0.0), 0.0, body.op("Mul", factor, line))
        return body.op("Add", total, term)

    op = graph.op
    n_nonzero = op("Squeeze", graph.count(op("Not", op("Equal", factors, 0.0)), [1]), [1])
    kept = op("Or", op("Greater", n_nonzero, 0), np.arange(len(table)) == 0)
    factors = op("Unsqueeze", op("Compress", factors, kept, axis=0), [2])
    return graph.fold(scores, step, factors, op("Compress", table, kept, axis=0))


def _add_gaussians(inputs: Inputs, scores: str, gaussians: Sequence[Gaussian]) -> str:
    """Add the Gaussians' log_norms to the scores, and then subtract their squares."""

    def step(body: Graph, total: str, x: str, presence: str, mean: str, scale: str) -> str:
        z = body.op("Mul", body.op("Sub", x, mean), scale)
        square = body.op("Where", body.op("Equal", presence, 0.0), 0.0, body.op("Mul", z, z))
        return body.op("Sub", total, square)

    graph, op = inputs.graph, inputs.graph.op
    columns, means, scales, log_norms = map(np.array, zip(*gaussians, strict=True))
    values, is_missing = inputs.numbers(columns.tolist(), "a Gaussian column")
    presence = op("Cast", op("Not", is_missing), to=DOUBLE)
    scores = _add_products(graph, scores, presence, log_norms)
    sequences = op("Unsqueeze", values, [2]), op("Unsqueeze", presence, [2]), means, scales
    return graph.fold(scores, step, *sequences)


def _search(inputs: Inputs, lines: Lines, indices: Sequence[int]) -> str:
    """Map the numbers of the look-ups at these indices to lines of the table.

    ONNX has no searchsorted, so this unrolls one binary search of all those columns at once.
    """
    op = inputs.graph.op
    lookups = [lines.lookups[i] for i in indices]
    keys = np.full(len(lines.bins), np.inf)  # each line's level, or the upper edge of its bin
    starts = np.array([[lines.starts[i]] for i in indices])
    sizes = np.array([[len(lookup.table_rows)] for lookup in lookups])
    are_binned = np.array([[lookup.cuts is not None] for lookup in lookups])
    are_codes = np.array([[lookup.cuts is None and lookup.levels is None] for lookup in lookups])
    for lookup, start, size in zip(lookups, starts.flat, sizes.flat, strict=True):
        column_keys = lookup.cuts if lookup.cuts is not None else lookup.levels or range(size)
        keys[start : start + len(column_keys)] = column_keys
    values, is_missing = inputs.numbers(
        [lookup.column for lookup in lookups], "a column of numbers"
    )
    if are_codes.any():
        values = op("Where", are_codes, op("Floor", values), values)
    key_of, found, missing = map(inputs.graph.value, (keys, starts, starts + sizes))
    # `found` moves to the first line whose key is not below the value, in steps that halve.
    for bit in reversed(range(int(sizes.max()).bit_length())):
        tried = op("Min", op("Add", found, (1 << bit) - 1), missing)
        is_beyond = op("Greater", values, op("Gather", key_of, tried))
        found = op("Where", is_beyond, op("Add", tried, 1), found)
    is_seen = op("Or", are_binned, op("Equal", values, op("Gather", key_of, found)))
    return op("Where", is_missing, missing, op("Where", is_seen, found, op("Add", missing, 1)))


def _find_lines(inputs: Inputs, lines: Lines) -> str:
    """Return the line of the table for each look-up and each row."""
    op = inputs.graph.op
    of_strings = [i for i, lookup in enumerate(lines.lookups) if lookup.has_strings]
    of_numbers = [i for i, lookup in enumerate(lines.lookups) if not lookup.has_strings]
    found = [inputs.level_of_strings(lines.lookups[i], lines.starts[i]) for i in of_strings]
    if of_numbers:
        found.append(_search(inputs, lines, of_numbers))
    return op("Gather", op("Concat", *found, axis=0), np.argsort(of_strings + of_numbers))


def _add_lookups(inputs: Inputs, scores: str, recipe: Recipe) -> tuple[str, str]:
    """Add the look-ups and the pairs. Return the scores, and the joint bins by look-up and row."""

    def step(body: Graph, total: str, line: str) -> str:
        return body.op("Add", total, body.op("Gather", table, line))

    op = inputs.graph.op
    lines = lines_of(recipe)
    # The last line, of zeros, is for a pair in which either value has no joint bin.
    table = np.vstack([lines.table, np.zeros(len(recipe.start))])
    found = _find_lines(inputs, lines)
    bins = op("Gather", lines.bins, found) if lines.pairs or recipe.ferns else ""
    if lines.pairs:
        firsts, seconds, strides, starts = np.array(lines.pairs).T
        a, b = op("Gather", bins, firsts), op("Gather", bins, seconds)
        cells = op("Add", op("Add", op("Mul", a, strides[:, None]), b), starts[:, None])
        cells = op("Where", op("Less", op("Min", a, b), 0), len(table) - 1, cells)
        found = op("Concat", found, cells, axis=0)
    return inputs.graph.fold(scores, step, found, dtype=INT64), bins


def _add_cells(graph: Graph, scores: str, bins: str, ferns: Ferns, *, n_turns: int) -> str:
    """Add the evidence of each fern's cell, averaged over `n_turns` choices of stand-ins.

    `bins` is indexed by turn, look-up and row. The evidence is keyed by cell * n_classes + class,
    since most of it is 0.
    """

    def step(body: Graph, total: str, first_key: str) -> str:
        wanted = body.op("Add", first_key, np.arange(n_classes))
        return body.op("Add", total, body.sparse_gather(keys, entries.values / n_turns, wanted))

    op = graph.op
    entries = ferns.entries
    n_classes = len(ferns.offsets)
    cell_of_entry = ferns.cells.astype(np.int64).repeat(np.diff(entries.starts))
    keys = cell_of_entry * n_classes + entries.classes
    # A cell's number starts as its fern's, and each test appends one bit to it.
    cells = graph.value(np.arange(len(ferns.tests))[:, None])
    for lookups, lows, highs in ferns.tests.transpose(1, 2, 0):
        tested = op("Gather", bins, lookups, axis=1)
        above = op("GreaterOrEqual", tested, lows[:, None])
        passes = op("And", above, op("LessOrEqual", tested, highs[:, None]))
        cells = op("Add", op("Mul", cells, 2), op("Cast", passes, to=INT64))
    first_keys = op("Unsqueeze", op("Flatten", op("Mul", cells, n_classes), axis=2), [2])
    return graph.fold(scores, step, first_keys, dtype=INT64)


def _add_ferns(graph: Graph, scores: str, bins: str, ferns: Ferns) -> str:
    """Add the ferns, given the bins by look-up and row. Only rows that need stand-ins get them."""
    op = graph.op
    has_stand_ins = ferns.stand_ins[:, :1] >= 0
    plain = _add_cells(graph, scores, op("Unsqueeze", bins, [0]), ferns, n_turns=1)
    if not has_stand_ins.any():
        return plain
    n_unknown = op("Squeeze", graph.count(op("And", op("Less", bins, 0), has_stand_ins), [0]), [0])
    all_rows = op("Range", 0, op("Size", n_unknown), 1)
    has_unknown = op("Greater", n_unknown, 0)
    # The first row is always among them, so that no tensor is empty.
    rows = op("Compress", all_rows, op("Or", has_unknown, op("Equal", all_rows, 0)), axis=0)
    given = op("Gather", bins, rows, axis=1)
    filled = op("Where", op("Less", given, 0), ferns.stand_ins.T[:, :, None], given)
    averaged = _add_cells(
        graph, op("Gather", scores, rows), filled, ferns, n_turns=ferns.stand_ins.shape[1]
    )
    averaged = op("ScatterND", plain, op("Unsqueeze", rows, [1]), averaged)
    return op("Where", op("Unsqueeze", has_unknown, [1]), averaged, plain)


def _scores(inputs: Inputs, recipe: Recipe) -> str:
    """Return the sum of the terms for each row and class, without the shared Gaussians."""
    op = inputs.graph.op
    n_rows = op("Shape", inputs.names[0], end=1)
    scores = op("Expand", recipe.start, op("Concat", n_rows, [len(recipe.start)], axis=0))
    if recipe.gaussians:
        scores = _add_gaussians(inputs, scores, recipe.gaussians)
    if recipe.lookups:
        scores, bins = _add_lookups(inputs, scores, recipe)
    if recipe.ferns:
        scores = op("Add", scores, recipe.ferns.offsets)
        if len(recipe.ferns.cells):
            scores = _add_ferns(inputs.graph, scores, bins, recipe.ferns)
    if len(recipe.linear):
        factors, _ = inputs.numbers(range(len(recipe.linear)), "a column")
        if recipe.threshold is not None:
            factors = op("Cast", op("Greater", factors, float(recipe.threshold)), to=DOUBLE)
        scores = _add_products(inputs.graph, scores, factors, recipe.linear)
    n = len(recipe.labels)
    if len(recipe.start) == n:
        return scores
    # Each class has a second score, which makes it impossible if it is negative.
    first, second = (op("Slice", scores, [start], [start + n], [1]) for start in (0, n))
    return op("Where", op("Less", second, 0.0), -np.inf, first)


def _finite_at_best(graph: Graph, scores: str, recipe: Recipe) -> str:
    """Return scores whose largest in each row is finite, as Softmax needs.

    A row for which all classes are impossible gets the prior. Classes that are certain share alike.
    An overflow stops the run.
    """
    op = graph.op
    best = op("GatherElements", scores, op("ArgMax", scores, axis=1), axis=1)
    overflows = op("IsNaN", scores)
    overflows = op("Or", overflows, op("IsInf", best)) if recipe.bounded else overflows
    graph.refuse(overflows, "a row's score overflows")
    certain = op("Where", op("Equal", scores, np.inf), 0.0, -np.inf)
    scores = op("Where", op("Equal", best, np.inf), certain, scores)
    scores = op("Where", op("Equal", best, -np.inf), recipe.log_prior, scores)
    return op("Sum", scores, *graph.checks)


def _labels(labels: Sequence[Scalar]) -> Array:
    """Return the labels as strings, unless they are all booleans, all int64s or all doubles."""
    array = np.array(labels)
    if array.dtype.kind in "bif" and array.tolist() == list(labels):
        return array.astype(np.int64) if array.dtype.kind == "i" else array
    return np.array(list(map(str, labels)), object)


def write_onnx(recipe: Recipe) -> ModelProto:
    """Return the ONNX model of a recipe, whose outputs are the label and the probabilities."""
    inputs = Inputs(recipe)
    labels = _labels(recipe.labels)
    names = []
    for name in ("label", "probabilities"):
        while name in inputs.names:  # an output may not have the name of an input
            name += "_"
        names.append(name)
    graph, op = inputs.graph, inputs.graph.op
    scores = _finite_at_best(graph, _scores(inputs, recipe), recipe)
    op("Gather", labels, op("ArgMax", scores, axis=1, keepdims=0), output=names[0])
    op("Softmax", scores, axis=1, output=names[1])
    outputs = [
        helper.make_tensor_value_info(
            names[0], helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]
        ),
        helper.make_tensor_value_info(names[1], DOUBLE, ["rows", len(labels)]),
    ]
    model = helper.make_model_gen_version(
        graph.finished(inputs.declarations, outputs),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        producer_name="nbfast",
        producer_version=__version__,
    )
    helper.set_model_props(model, {"classes": json.dumps(labels.tolist())})
    return model
