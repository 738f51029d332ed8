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
    """Rows that were copied out of a table, and keep no reference to the rest of it.

    They are held in one of three forms: a matrix, columns, or dicts.
    """

    names: Sequence[Scalar] | None
    matrix: Array | None = None
    columns: Sequence[Stored] = ()
    dicts: list[Any] | None = None

    @classmethod
    def of(
        cls, table: Table, positions: Sequence[int], rows: Array, clear: Callable[[Column], Column]
    ) -> "Rows":
        """Copy some rows of the columns at these positions.

        `clear` turns the markers in a column, such as "?", into missing values.
        """
        if table.dicts is not None:  # Each is copied, since its owner may change it.
            return cls(None, dicts=[dict(table.dicts[i]) for i in rows.tolist()])
        names = table.names and [table.names[i] for i in positions]
        if type(table.matrix) is np.ndarray and list(positions) == list(range(table.n_columns)):
            return cls(names, table.matrix[rows])
        return cls(names, columns=[_taken(_stored(table, i, clear), rows) for i in positions])

    def take(self, rows: Array) -> "Rows":
        """Return the rows at these indices."""
        if self.dicts is not None:
            return self._replace(dicts=[self.dicts[i] for i in rows.tolist()])
        if self.matrix is not None:
            return self._replace(matrix=self.matrix[rows])
        return self._replace(columns=[_taken(column, rows) for column in self.columns])

    def as_columns(self) -> Sequence[Stored]:
        """Return the columns. If the rows are dicts, there are none."""
        return self.columns if self.matrix is None else list(map(Numbers, self.matrix.T))

    def as_X(self, n_rows: int) -> Table | list[Any]:
        """Return the rows in a form that `read_table` takes."""
        if self.dicts is not None:
            return self.dicts
        columns = self.as_columns()

        def read(i: int) -> Column:
            column = columns[i]
            return from_objects(column) if isinstance(column, list) else column

        shape = n_rows, len(columns)
        return Table(shape, lambda i: _cells_of(columns[i]), read, self.names, self.matrix)


def stacked(parts: Sequence[Rows], clear: Callable[[Column], Column]) -> Rows:
    """Return the rows of all the parts, which must have the same columns in the same order."""
    first = parts[0]
    if len({part.dicts is None for part in parts}) > 1:
        raise ValueError("some batches are lists of dicts and others are not; give them one form")
    if first.dicts is not None:
        return first._replace(dicts=list(chain.from_iterable(part.dicts or () for part in parts)))
    matrices = [part.matrix for part in parts if part.matrix is not None]
    if len(matrices) == len(parts) and len({matrix.dtype for matrix in matrices}) == 1:
        return first._replace(matrix=np.concatenate(matrices))
    columns = [
        [column if isinstance(column, list) else clear(column) for column in part.as_columns()]
        for part in parts
    ]
    return Rows(first.names, columns=list(map(_stacked_column, zip(*columns, strict=True))))


def _stored(table: Table, i: int, clear: Callable[[Column], Column]) -> Stored:
    """Return column i of a table, or its raw cells if they cannot be read as a column."""
    try:
        return table.column(i, clear)
    except CellError:  # counting raises it again, unless the column is text or ignored
        return list(table.cells(i))


def _taken(column: Stored, rows: Array) -> Stored:
    """Return some rows of a column, without the levels that none of them has."""
    if isinstance(column, list):
        return [column[i] for i in rows.tolist()]
    if isinstance(column, Numbers):
        return take(column, rows)
    codes = column.codes[rows]
    is_used = np.zeros(len(column.levels) + 1, bool)  # the last item is for the code -1
    is_used[codes] = True
    levels = [column.levels[code] for code in np.flatnonzero(is_used[:-1]).tolist()]
    new_codes = np.append(is_used[:-1].cumsum() - 1, [-1]).astype(np.int32)
    return Coded(new_codes[codes], levels, column.declared)


def _cells_of(column: Stored) -> list[Any]:
    """Return a column as a list of Python values, with None for a missing one."""
    if isinstance(column, list):
        return column
    codes, levels, _ = as_coded(column)
    return list(map([*levels, None].__getitem__, codes.tolist()))


def _stacked_column(parts: Sequence[Stored]) -> Stored:
    """Return the parts of one column end to end, in a form that holds all their values."""
    if len(parts) == 1:
        return parts[0]
    columns = [part for part in parts if not isinstance(part, list)]
    if len(columns) < len(parts):
        return list(chain.from_iterable(map(_cells_of, parts)))
    # A part that has only missing values says nothing of the column's type.
    typed = [part for part in columns if has_any_value(part)] or columns
    numbers = [part for part in typed if isinstance(part, Numbers)]
    sorts = {(part.measure, part.values.dtype == bool) for part in numbers}
    if len(numbers) < len(typed) or len(sorts) > 1:
        return _stacked_levels(columns)
    dtype = np.result_type(*{part.values.dtype for part in numbers})
    if dtype.kind == "f" and any(_has_huge_integers(part.values) for part in numbers):
        return _stacked_levels(columns)
    # Each other part becomes zeros of the common dtype, all of them masked.
    filled = [
        part
        if isinstance(part, Numbers) and has_any_value(part)
        else Numbers(np.zeros(len(part[0]), dtype), ~has_values(part))
        for part in columns
    ]
    mask = None
    if any(part.mask is not None for part in filled):
        mask = np.concatenate(
            [
                np.zeros(len(part.values), bool) if part.mask is None else ~is_present(part)
                for part in filled
            ]
        )
    return Numbers(np.concatenate([part.values for part in filled]), mask, numbers[0].measure)


def _has_huge_integers(values: Array) -> bool:
    """Return whether an array holds whole numbers that a float would round."""
    return values.dtype.kind in "iu" and max(-int(values.min()), int(values.max())) > 2**53


def has_any_value(column: Column) -> bool:
    """Return whether a column has a value that is not missing."""
    if isinstance(column, Coded):
        return any(level is not None for level in column.levels)
    # The first row usually settles it, and then the rest are not read.
    first = Numbers(column.values[:1], None if column.mask is None else column.mask[:1])
    return bool(is_present(first).any() or is_present(column).any())


def _stacked_levels(columns: Sequence[Column]) -> Coded:
    """Stack the parts of a column as levels. Beside strings, a part of numbers becomes strings."""
    coded = [column for column in columns if isinstance(column, Coded)]
    strings = [level for column in coded for level in column.levels if isinstance(level, str)]
    numerals = Numerals()
    code_of: dict[Any, int] = {}
    codes = []
    for column in columns:
        part_codes, levels, _ = as_coded(column)
        if strings and str not in map(type, levels):
            levels = spelt_out(levels, strings, numerals)
        new_codes = [-1 if x is None else code_of.setdefault(x, len(code_of)) for x in levels]
        codes.append(np.array([*new_codes, -1], np.int32)[part_codes])
    return Coded(np.concatenate(codes), list(code_of), any(column.declared for column in coded))
