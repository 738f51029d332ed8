"""The inputs of an ONNX model, and the nodes that read their cells."""

from collections.abc import Iterable, Sequence

import numpy as np
from onnx import helper

from .._input.notation import ASCII_SPACE, PLAIN_NUMBER
from .._support.typing import Scalar
from .lines import utf8
from .onnx_graph import DOUBLE, STRING, Graph
from .recipe import Lookup, Recipe


def _padded(pattern: str) -> str:
    return f"(?i)[{ASCII_SPACE}]*({pattern})[{ASCII_SPACE}]*"


def has_strings(lookup: Lookup) -> bool:
    return any(isinstance(level, str) for level in lookup.levels or ())


def _spellings(values: Iterable[Scalar]) -> set[bytes]:
    """In an input of strings, a number is written as Python prints it. 1 may also be 1.0."""
    strings = set()
    for value in values:
        strings.add(str(value))
        if not isinstance(value, str):
            strings.add(str(float(value)))
    return set(map(utf8, strings))


class Inputs:
    """A graph's inputs: a column each, if the columns have names, or else one matrix.

    Cells that have been read have a line for each column, so that `Graph.fold` goes through those.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._are_named = recipe, not isinstance(recipe.columns, range)
        self._strings = {lookup.column for lookup in recipe.lookups if has_strings(lookup)}
        self._strings.update(recipe.numbers_as_strings)
        self._missing = _spellings(["", *recipe.markers])
        if self._are_named:
            read = sorted({*recipe.used_columns(), *(x.column for x in recipe.shared)}) or [0]
            inputs = [(str(recipe.columns[j]), j in self._strings, 1) for j in read]
        else:
            inputs = [("X", bool(self._strings), len(recipe.columns))]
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
        self.graph = Graph.avoiding(self.names)

    def _cells(self, columns: Sequence[int]) -> str:
        op = self.graph.op
        if self._are_named:
            names = (str(self._recipe.columns[j]) for j in columns)
            return op("Transpose", op("Concat", *names, axis=1))
        return op("Transpose", op("Gather", "X", columns, axis=1))

    def level_of_strings(self, lookup: Lookup, start: int) -> str:
        """The line of each cell of a column that has strings, whose own lines begin at `start`."""
        levels, lines = lookup.levels or (), dict[bytes, int]()
        for line, level in enumerate(levels, start):
            for spelling in _spellings([level]):
                if lines.setdefault(spelling, line) != line:
                    raise ValueError(
                        f"column {self._recipe.columns[lookup.column]!r} has {level!r} as a string "
                        "and as a number, which an ONNX input cannot; convert it to strings"
                    )
        missing = start + len(levels)
        lines = dict.fromkeys(sorted(self._missing), missing) | lines
        return self.graph.number_strings(self._cells([lookup.column]), lines, missing + 1)

    def numbers(self, columns: Sequence[int], kind: str) -> tuple[str, str]:
        """These columns' doubles, and which are missing. `kind` names them in an error."""
        recipe, op = self._recipe, self.graph.op
        are_strings = [
            j in self._strings if self._are_named else bool(self._strings) for j in columns
        ]
        if any(are_strings):
            both = zip(columns, are_strings, strict=True)
            lines = [self._parsed(j, kind) if is_text else self._cells([j]) for j, is_text in both]
            values = op("Concat", *lines, axis=0)
        else:
            values = self._cells(columns)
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
            self.graph.refuse(mask, f"{kind} has {fault}")
        return values, is_missing

    def _parsed(self, column: int, kind: str) -> str:
        """Return the numbers in a column of strings. Cast alone would read "1,200" as 1."""
        graph, op, nan = self.graph, self.graph.op, np.array("NaN", object)
        strings = self._cells([column])
        if spelt := self._recipe.numbers_as_strings.get(column):
            places = graph.number_strings(strings, {utf8(x): i for i, x in enumerate(spelt)}, -1)
            numerals = np.array([repr(number) for number in spelt.values()], object)
            strings = op("Where", op("Less", places, 0), strings, op("Gather", numerals, places))
        marks = graph.number_strings(strings, dict.fromkeys(sorted(self._missing), 1), 0)
        markers = self._recipe.markers_among_numbers
        escaped = ("".join(f"\\x{ord(c):02x}" for c in marker) for marker in markers)
        is_marker = op("RegexFullMatch", strings, pattern=_padded("|".join(escaped)))
        is_marker = op("Or", is_marker, op("Equal", marks, 1))
        is_number = op("RegexFullMatch", strings, pattern=_padded(PLAIN_NUMBER))
        is_neither = op("Not", op("Or", is_marker, is_number))
        name = self._recipe.columns[column]
        graph.refuse(is_neither, f"{kind} has a string that is no plain number: {name!a}")
        is_read = op("And", is_number, op("Not", is_marker))
        return op("Cast", op("Where", is_read, strings, nan), to=DOUBLE)
