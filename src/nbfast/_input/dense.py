"""The dense matrices that the models read: an array with markers, and a frame's columns."""

from collections.abc import Callable, Sequence

import numpy as np

from ..core._dense import Dense, DenseArray, native
from ..core._types import Array, Floats
from .columns import Numbers

_ALL = slice(None)


class Matrix(DenseArray):
    """One array. `is_marked`, if given, says which of some values stand for a missing value."""

    def __init__(self, array: Array, is_marked: Callable[[Array], Array] | None = None) -> None:
        super().__init__(array)
        self._is_marked = is_marked
        self.in_place &= is_marked is None

    def rows(self, rows: slice | Array, columns: slice | int = _ALL) -> Array:
        values = super().rows(rows, columns)
        if self._is_marked and (marked := self._is_marked(self._array[rows, columns])).any():
            return np.where(marked, np.nan, values)
        return values

    def column(self, j: int, rows: slice | Array = _ALL) -> Floats:
        """Return a copy of a column, which the caller may sort."""
        return self.rows(rows, j).astype(np.float64)


class Columns(Dense):
    """Separate columns. One that is None is all missing."""

    def __init__(self, columns: Sequence[Numbers | None], n_rows: int) -> None:
        self._columns = columns
        self.n_rows, self.n_columns = n_rows, len(columns)
        dtypes = {
            column.values.dtype if column is not None and column.mask is None else np.dtype(float)
            for column in columns
        }
        self.dtype = np.result_type(*dtypes)

    def _count(self, rows: slice | Array) -> int:
        return len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)

    def _fill(self, j: int, rows: slice | Array, out: Array) -> None:
        column = self._columns[j]
        out[:] = np.nan if column is None else column.values[rows]
        if column is not None and column.mask is not None:
            out[column.mask[rows]] = np.nan

    def rows(self, rows: slice | Array) -> Array:
        out = np.empty((self._count(rows), self.n_columns), self.dtype, order="F")
        for j in range(self.n_columns):
            self._fill(j, rows, out[:, j])
        return native(out)

    def as_they_lie(self, rows: slice) -> tuple[Array, ...]:
        return tuple(
            self.column(j, rows) if x is None or x.mask is not None else native(x.values[rows])
            for j, x in enumerate(self._columns)
        )

    def column(self, j: int, rows: slice | Array = _ALL) -> Floats:
        out = np.empty(self._count(rows))
        self._fill(j, rows, out)
        return out

    def step(self, n_classes: int = 1) -> int:
        return max(256, super().step(n_classes))  # each column of a slice costs a call
