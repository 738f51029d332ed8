"""SciPy's sparse matrices. Their structure is checked first, since SciPy crashes on a bad one."""

from typing import Any, NamedTuple

import numpy as np

from ._dense import native
from ._types import Array

_ENTRIES_TIMES_CLASSES = 1 << 23


def malformed(fault: str) -> ValueError:
    return ValueError(f"the sparse matrix X is malformed: {fault}; rebuild it from its entries")


def check_range(indices: Array, limit: int, axis: str) -> None:
    if len(indices) and not 0 <= indices.min() <= indices.max() < limit:
        bad = indices.min() if indices.min() < 0 else indices.max()
        raise malformed(f"its indices hold {bad}, out of range for {limit} {axis}")


class Sparse(NamedTuple):
    """A CSR matrix, or CSC if `by_column`. `starts` is checked, and the kernels check `indices`."""

    starts: Array
    indices: Array
    values: Array
    n_rows: int
    n_columns: int
    by_column: bool = False

    def step(self, n_classes: int = 1) -> int:
        """Return the number of rows (or of columns, if `by_column`) in a slice."""
        n_lines = len(self.starts) - 1
        work = max(8, n_classes) * (len(self.values) + n_lines)
        return max(1, _ENTRIES_TIMES_CLASSES * n_lines // work)

    def compressed(self, part: slice) -> tuple[Array, Array, Array]:
        """Return some rows (or columns) as the kernels take them: starts, indices and values."""
        return self.starts[part.start : part.stop + 1], self.indices, self.values

    def check_indices(self) -> None:
        if self.by_column:
            check_range(self.indices, self.n_rows, "rows")
        else:
            check_range(self.indices, self.n_columns, "columns")

    def coordinates(self) -> tuple[Array, Array]:
        """Return each entry's row, and each entry's column."""
        major = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return (self.indices, major) if self.by_column else (major, self.indices)


def arrays_of(X: Any, first: Any, second: Any) -> tuple[Array, Array, Array]:
    """Return two arrays of X's indices in one dtype, and X's values."""
    first, second, values = map(np.asarray, (first, second, X.data))
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers")
    if first.dtype.kind not in "iu" or second.dtype.kind not in "iu":
        raise malformed("its indices are not integers")
    if values.dtype.kind not in "biuf" or not first.ndim == second.ndim == values.ndim == 1:
        raise malformed("its data and indices are not one-dimensional arrays of numbers")
    narrow = first.dtype == second.dtype == np.int32 and max(*X.shape, len(values)) < 2**31
    dtype = np.int32 if narrow else np.int64
    first, second = (np.require(array, dtype, ("C", "A")) for array in (first, second))
    return first, second, native(values)


def read_compressed(X: Any, n_rows: int, n_columns: int) -> Sparse:
    """Check a CSR or CSC matrix, and return its arrays. The caller's are never changed."""
    starts, indices, values = arrays_of(X, X.indptr, X.indices)
    starts = starts.copy()  # so that it stays as it was checked
    lines = n_columns if X.format == "csc" else n_rows
    if len(starts) != lines + 1:
        raise malformed(f"its indptr has {len(starts)} items, not {lines + 1}")
    if starts[0] != 0 or np.any(starts[1:] < starts[:-1]):
        raise malformed("its indptr does not rise from 0")
    if len(indices) != len(values) or starts[-1] > len(values):
        raise malformed(
            f"its indptr ends at {starts[-1]}, with {len(indices)} indices and {len(values)} values"
        )
    end = starts[-1]
    return Sparse(starts, indices[:end], values[:end], n_rows, n_columns, X.format == "csc")
