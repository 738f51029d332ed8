"""Rows that are taken out of tables of any form, and stacked as if they had been one table."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._input.cells import CellError
from .._input.columns import (
    Coded,
    Column,
    Numbers,
    as_coded,
    from_objects,
    has_values,
    is_present,
    spelt_out,
    take,
)
from .._input.spelling import Numerals
from .._input.table import Table
from .._support.typing import Scalar
from ..core._types import Array

Stored: TypeAlias = Column | list[Any]
"""A column, or its cells if they are no scalars, as a message's tokens are not."""


class Rows(NamedTuple):
    """Rows that hold on to nothing else of their table: a matrix, columns, or dicts."""

    names: Sequence[Scalar] | None
    matrix: Array | None = None
    columns: Sequence[Stored] = ()
    dicts: list[Any] | None = None

    @classmethod
    def of(
        cls, table: Table, places: Sequence[int], rows: Array, clear: Callable[[Column], Column]
    ) -> "Rows":
        """Some rows of the columns at these `places`. `clear` is as in `Table.column`."""
        if table.dicts is not None:  # which their owner may change
            return cls(None, dicts=[dict(table.dicts[i]) for i in rows.tolist()])
        names = table.names and [table.names[i] for i in places]
        if type(table.matrix) is np.ndarray and list(places) == list(range(table.n_columns)):
            return cls(names, table.matrix[rows])
        return cls(names, columns=[_taken(_stored(table, i, clear), rows) for i in places])

    def take(self, rows: Array) -> "Rows":
        if self.dicts is not None:
            return self._replace(dicts=[self.dicts[i] for i in rows.tolist()])
        if self.matrix is not None:
            return self._replace(matrix=self.matrix[rows])
        return self._replace(columns=[_taken(column, rows) for column in self.columns])

    def as_columns(self) -> Sequence[Stored]:
        return self.columns if self.matrix is None else list(map(Numbers, self.matrix.T))

    def as_X(self, n_rows: int) -> Any:
        """In a form that `read_table` takes."""
        if self.dicts is not None:
            return self.dicts
        columns = self.as_columns()

        def read(i: int) -> Column:
            column = columns[i]
            return from_objects(column) if isinstance(column, list) else column

        shape = n_rows, len(columns)
        return Table(shape, lambda i: _cells_of(columns[i]), read, self.names, self.matrix)


def stacked(parts: Sequence[Rows], clear: Callable[[Column], Column]) -> Rows:
    """Of parts that have the same columns in the same order."""
    first, are_dicts = parts[0], {part.dicts is not None for part in parts}
    if len(are_dicts) > 1:
        raise ValueError("some batches are lists of dicts and others are not; give them one form")
    if first.dicts is not None:
        return first._replace(dicts=list(chain.from_iterable(x.dicts or () for x in parts)))
    matrices = [part.matrix for part in parts if part.matrix is not None]
    if len(matrices) == len(parts) and len({matrix.dtype for matrix in matrices}) == 1:
        return first._replace(matrix=np.concatenate(matrices))
    columns = [
        [x if isinstance(x, list) else clear(x) for x in part.as_columns()] for part in parts
    ]
    return Rows(first.names, columns=list(map(_stacked_column, zip(*columns, strict=True))))


def _stored(table: Table, i: int, clear: Callable[[Column], Column]) -> Stored:
    try:
        return table.column(i, clear)
    except CellError:  # counting raises it again, unless the column is text or ignored
        return list(table.cells(i))


def _taken(column: Stored, rows: Array) -> Stored:
    if isinstance(column, list):
        return [column[i] for i in rows.tolist()]
    if isinstance(column, Numbers):
        return take(column, rows)
    codes, is_used = column.codes[rows], np.zeros(len(column.levels) + 1, bool)
    is_used[codes] = True
    levels = [column.levels[code] for code in np.flatnonzero(is_used[:-1]).tolist()]
    new_codes = np.append(is_used[:-1].cumsum() - 1, [-1]).astype(np.int32)
    return Coded(new_codes[codes], levels, column.declared)


def _cells_of(column: Stored) -> list[Any]:
    if isinstance(column, list):
        return column
    codes, levels, _ = as_coded(column)
    return list(map([*levels, None].__getitem__, codes.tolist()))


def _stacked_column(parts: Sequence[Stored]) -> Stored:
    """A part that has only missing values says nothing of the column's type."""
    if len(parts) == 1:
        return parts[0]
    columns = [part for part in parts if not isinstance(part, list)]
    if len(columns) < len(parts):
        return list(chain.from_iterable(map(_cells_of, parts)))
    typed = [x for x in columns if _has_any(x)] or columns
    numbers = [x for x in typed if isinstance(x, Numbers)]
    if len(numbers) < len(typed) or len({(x.measure, x.values.dtype == bool) for x in numbers}) > 1:
        return _stacked_levels(columns)
    dtype, values, masks = np.result_type(*{x.values.dtype for x in numbers}), [], []
    if dtype.kind == "f" and any(_has_huge_integers(x.values) for x in numbers):
        return _stacked_levels(columns)
    for column in columns:
        is_typed = isinstance(column, Numbers) and _has_any(column)
        values.append(column[0] if is_typed else np.zeros(len(column[0]), dtype))
        masks.append(~has_values(column) if not is_typed or column[1] is not None else None)
    mask = None
    if any(own is not None for own in masks):
        filled = zip(masks, values, strict=True)
        mask = np.concatenate([np.zeros(len(x), bool) if own is None else own for own, x in filled])
    return Numbers(np.concatenate(values), mask, numbers[0].measure)


def _has_huge_integers(values: Array) -> bool:
    """Return whether an array holds whole numbers that a float would round."""
    return values.dtype.kind in "iu" and max(-int(values.min()), int(values.max())) > 2**53


def _has_any(column: Column) -> bool:
    if isinstance(column, Numbers):
        return bool(is_present(column).any())
    return any(level is not None for level in column.levels)


def _stacked_levels(columns: Sequence[Column]) -> Coded:
    """Beside strings, a part of numbers becomes strings."""
    coded = [column for column in columns if isinstance(column, Coded)]
    strings = [level for column in coded for level in column.levels if isinstance(level, str)]
    numerals = Numerals()
    numbers: dict[Any, int] = {}
    codes = []
    for column in columns:
        own, levels, _ = as_coded(column)
        if strings and str not in map(type, levels):
            levels = spelt_out(levels, strings, numerals)
        found = [-1 if x is None else numbers.setdefault(x, len(numbers)) for x in levels]
        codes.append(np.array([*found, -1], np.int32)[own])
    declared = any(isinstance(column, Coded) and column.declared for column in columns)
    return Coded(np.concatenate(codes), list(numbers), declared)
