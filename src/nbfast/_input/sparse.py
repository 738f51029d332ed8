"""SciPy's sparse matrices. Their structure is checked before anything reads or converts it,
because SciPy's own routines crash on a bad one. The caller's arrays are never changed.
"""

from typing import Any, NamedTuple

import numpy as np

from .._support.loaded import loaded
from ..core._kernels.encode.sparse import count_rows, has_duplicates, scatter
from ..core._threads import slices
from ..core._types import Array
from .dense import Dense, native

_SLICE_TERMS = 1 << 23


def is_sparse(X: Any) -> bool:
    issparse = loaded("scipy.sparse", "issparse")
    return issparse is not None and issparse(X)


def _malformed(fault: str) -> ValueError:
    return ValueError(f"the sparse matrix X is malformed: {fault}; rebuild it from its entries")


def check_indices(indices: Array, limit: int, axis: str) -> None:
    if len(indices) and not 0 <= indices.min() <= indices.max() < limit:
        bad = indices.min() if indices.min() < 0 else indices.max()
        raise _malformed(f"its indices hold {bad}, out of range for {limit} {axis}")


class Sparse(NamedTuple):
    """A sparse matrix, as its three arrays.

    CSR, or CSC if `by_column`. `starts` is checked; the kernels check `indices` as they go.
    """

    starts: Array
    indices: Array
    values: Array
    n_rows: int
    n_columns: int
    by_column: bool = False

    @property
    def dtype(self) -> "np.dtype[np.generic]":
        return self.values.dtype

    def step(self, n_classes: int = 1) -> int:
        """Rows (or columns) in a slice."""
        lines = len(self.starts) - 1
        return max(1, _SLICE_TERMS * lines // (max(8, n_classes) * (len(self.values) + lines)))

    def compressed(self, part: slice) -> tuple[Array, Array, Array]:
        """Some rows (or columns) as the kernels take them: starts, indices and values."""
        return self.starts[part.start : part.stop + 1], self.indices, self.values

    def check_indices(self) -> None:
        if self.by_column:
            check_indices(self.indices, self.n_rows, "rows")
        else:
            check_indices(self.indices, self.n_columns, "columns")

    def by_rows(self) -> "Sparse":
        if not self.by_column:
            return self
        return _gather_rows(self.indices, self.starts, True, self.values, self[3:5])

    def coordinates(self) -> tuple[Array, Array]:
        major = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return (self.indices, major) if self.by_column else (major, self.indices)

    def dense_rows(self, part: slice) -> Array:
        """Of a CSR matrix whose indices are checked."""
        starts = self.starts[part.start : part.stop + 1]
        entries, n_rows = slice(starts[0], starts[-1]), len(starts) - 1
        firsts = np.repeat(np.arange(n_rows, dtype=np.intp) * self.n_columns, np.diff(starts))
        cells = np.bincount(
            firsts + self.indices[entries], self.values[entries], n_rows * self.n_columns
        )
        return cells.astype(np.float64, copy=False).reshape(n_rows, self.n_columns)

    def narrowed(self) -> "tuple[Sparse, Array | None]":
        """Only the columns that have entries, and which they are, if that saves work."""
        if self.by_column or 8 * len(self.indices) > self.n_columns:
            return self, None
        self.check_indices()
        columns = np.union1d(self.indices, [0]).astype(np.intp)
        indices = columns.searchsorted(self.indices).astype(self.indices.dtype)
        return self._replace(indices=indices, n_columns=len(columns)), columns

    def summed(self) -> "Sparse":
        """Without duplicate entries, which is what the matrix means."""
        limit = self.n_rows if self.by_column else self.n_columns
        if not has_duplicates(self.starts, self.indices, limit):
            return self
        own = self._replace(indices=self.indices.copy())
        own.check_indices()
        rows, columns = own.coordinates()
        flat = rows.astype(np.int64) * self.n_columns + columns
        places, place_of = np.unique(flat, return_inverse=True)
        values = np.bincount(place_of, self.values)
        rows, columns = np.divmod(places, self.n_columns)
        return _gather_rows(rows, columns, False, values, self[3:5])


def _gather_rows(
    rows: Array, columns: Array, compressed: bool, values: Array, shape: tuple[int, int]
) -> Sparse:
    starts = np.zeros(shape[0] + 1, np.int64)
    indices, moved = np.empty(len(rows), rows.dtype), np.empty(len(rows))
    good = count_rows(rows, starts[1:])
    np.cumsum(starts, out=starts)
    doubles = np.ascontiguousarray(values, np.float64)
    if not (good and scatter(rows, columns, compressed, doubles, starts.copy(), indices, moved)):
        check_indices(rows, shape[0], "rows")
        raise _malformed("it changed while it was read")
    return Sparse(starts.astype(rows.dtype), indices, moved, *shape)


def as_sparse(data: Dense | Sparse) -> Sparse:
    if isinstance(data, Sparse):
        return data
    parts = []
    for part in slices(data.n_rows, data.step()):
        values = data.rows(part)
        rows, columns = values.nonzero()
        parts.append((rows + part.start, columns, values[rows, columns]))
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return _gather_rows(rows, columns, False, values, (data.n_rows, data.n_columns))


def _parts(X: Any, first: Any, second: Any) -> tuple[Array, Array, Array]:
    first, second, values = np.asarray(first), np.asarray(second), np.asarray(X.data)
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers")
    if first.dtype.kind not in "iu" or second.dtype.kind not in "iu":
        raise _malformed("its indices are not integers")
    if values.dtype.kind not in "biuf" or not first.ndim == second.ndim == values.ndim == 1:
        raise _malformed("its data and indices are not one-dimensional arrays of numbers")
    narrow = first.dtype == second.dtype == np.int32 and max(*X.shape, len(values)) < 2**31
    dtype = np.int32 if narrow else np.int64
    first, second = (np.require(array, dtype, ("C", "A")) for array in (first, second))
    return first, second, native(values)


def read_sparse(X: Any, one_row: bool = False) -> Sparse:
    if len(X.shape) != 2 and not (one_row and len(X.shape) == 1):
        raise ValueError(f"X is sparse with shape {X.shape}. Reshape your data to two dimensions")
    n_rows, n_columns = (1, *X.shape)[-2:]
    if X.format not in ("csr", "csc"):
        X = X.tocoo()
        rows, columns, values = _parts(X, X.row, X.col)
        if not len(rows) == len(columns) == len(values):
            raise _malformed("its row, col and data differ in length")
        return _gather_rows(rows, columns, False, values, (n_rows, n_columns))
    starts, indices, values = _parts(X, X.indptr, X.indices)
    starts = starts.copy()  # so that it stays as it was checked
    lines = n_columns if X.format == "csc" else n_rows
    if len(starts) != lines + 1:
        raise _malformed(f"its indptr has {len(starts)} items, not {lines + 1}")
    if starts[0] != 0 or np.any(starts[1:] < starts[:-1]):
        raise _malformed("its indptr does not rise from 0")
    if len(indices) != len(values) or starts[-1] > len(values):
        raise _malformed(
            f"its indptr ends at {starts[-1]}, with {len(indices)} indices and {len(values)} values"
        )
    end = starts[-1]
    return Sparse(starts, indices[:end], values[:end], n_rows, n_columns, X.format == "csc")
