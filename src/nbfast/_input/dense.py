"""Dense numbers, handed to the kernels a slice of rows at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from ..core._types import Array, Floats
from .columns import Numbers, split_mask

_ALL = slice(None)
_SLICE_CELLS = 1 << 21
_COPIED_CELLS = 1 << 18
_SLICE_TERMS = 1 << 25


def is_native(array: Array) -> bool:
    """Whether the kernels can read it in place."""
    return array.dtype.char in "bBhHiIlLqQfd?" and array.dtype.isnative and array.flags.aligned


def native(array: Array) -> Array:
    if not is_native(array):
        with np.errstate(over="ignore"):  # a long double becomes infinity, and is refused as that
            wide = array.dtype.kind == "f" and array.dtype.char != "f"
            array = array.astype(np.float64 if wide else array.dtype.newbyteorder("="))
    return array.view(np.uint8) if array.dtype.kind == "b" else array


class Dense:
    """A matrix of numbers, read a slice of rows at a time.

    Rows by columns, with NaN for a missing value.

    What must be converted is, one slice at a time.
    """

    n_rows: int
    n_columns: int
    dtype: "np.dtype[np.generic]"
    in_place = False

    def rows(self, rows: slice | Array) -> Array:
        raise NotImplementedError

    def as_they_lie(self, rows: slice) -> Array | tuple[Array, ...]:
        """The rows as one array, or as one for each column if that saves a copy."""
        return self.rows(rows)

    def column(self, j: int, rows: slice | Array = _ALL) -> Floats:
        """A copy, which the caller may sort."""
        raise NotImplementedError

    def step(self, n_classes: int = 1) -> int:
        """Rows in a slice: long enough to hide the call, short enough to interrupt."""
        cells = _SLICE_CELLS if self.in_place else _COPIED_CELLS
        return max(1, min(cells, _SLICE_TERMS // n_classes) // max(8, self.n_columns))


class Matrix(Dense):
    """One array. `is_marked`, if given, says which of some values stand for a missing value."""

    def __init__(self, array: Array, is_marked: Callable[[Array], Array] | None = None) -> None:
        self._array, self._mask = split_mask(array)
        self._is_marked = is_marked
        self.n_rows, self.n_columns = array.shape
        self.dtype = array.dtype
        self.in_place = self._mask is None and is_marked is None and is_native(self._array)

    def _read(self, where: slice | Array | tuple[slice | Array, int]) -> Array:
        given = self._array[where]
        values = native(given)
        if self._mask is not None:
            values = np.where(self._mask[where], np.nan, values)
        if self._is_marked is not None and (marked := self._is_marked(given)).any():
            values = np.where(marked, np.nan, values)
        return values

    def rows(self, rows: slice | Array) -> Array:
        return self._read(rows)

    def column(self, j: int, rows: slice | Array = _ALL) -> Floats:
        return self._read((rows, j)).astype(np.float64)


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
