"""Dense matrices, which are handed to the kernels a slice of rows at a time."""

from abc import ABC, abstractmethod

import numpy as np

from ._types import Array

_CELLS_IN_PLACE = 1 << 21
_CELLS_COPIED = 1 << 18
_CELLS_TIMES_CLASSES = 1 << 25


def is_native(array: Array) -> bool:
    """Return whether the kernels can read an array in place."""
    return array.dtype.char in "bBhHiIlLqQfd?" and array.dtype.isnative and array.flags.aligned


def native(array: Array) -> Array:
    """Return an array's numbers in a dtype that the kernels can read."""
    if not is_native(array):
        is_other_float = array.dtype.kind == "f" and array.dtype.char != "f"
        with np.errstate(over="ignore"):  # A huge long double becomes infinity, which is refused.
            array = array.astype(np.float64 if is_other_float else array.dtype.newbyteorder("="))
    return array.view(np.uint8) if array.dtype.kind == "b" else array


def split_mask(array: Array) -> tuple[Array, Array | None]:
    """Return a plain array, and its mask if it has a masked cell."""
    mask = getattr(array, "mask", None)
    return np.asarray(array), mask if mask is not None and np.any(mask) else None


class Dense(ABC):
    """A matrix of numbers, with NaN for a missing value. It is converted one slice at a time."""

    n_rows: int
    n_columns: int
    dtype: "np.dtype[np.generic]"
    in_place = False

    @abstractmethod
    def rows(self, rows: slice | Array) -> Array:
        """Return some rows as an array that the kernels can read."""

    def as_they_lie(self, rows: slice) -> Array | tuple[Array, ...]:
        """Return some rows as one array, or as one for each column if that saves a copy."""
        return self.rows(rows)

    def step(self, n_classes: int = 1) -> int:
        """Return the rows in a slice: enough to repay a call, and few enough for Ctrl-C to work."""
        cells = _CELLS_IN_PLACE if self.in_place else _CELLS_COPIED
        return max(1, min(cells, _CELLS_TIMES_CLASSES // n_classes) // max(8, self.n_columns))


class DenseArray(Dense):
    """A matrix that is one array, in which a masked cell is missing."""

    def __init__(self, array: Array) -> None:
        self._array, self._mask = split_mask(array)
        self.n_rows, self.n_columns = array.shape
        self.dtype = array.dtype
        self.in_place = self._mask is None and is_native(self._array)

    def rows(self, rows: slice | Array, columns: slice | int = slice(None)) -> Array:
        values = native(self._array[rows, columns])
        return values if self._mask is None else np.where(self._mask[rows, columns], np.nan, values)
