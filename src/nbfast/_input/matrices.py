"""The dense and sparse matrices that the models hand to the core."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._support.lazy import loaded
from ..core._dense import Dense, DenseArray, native
from ..core._kernels.encode.sparse import count_rows, has_duplicates, scatter
from ..core._sparse import Sparse, arrays_of, check_range, malformed, read_compressed
from ..core._threads import slices
from ..core._types import Array, Floats
from .columns import Numbers

_ALL = slice(None)


class Matrix(DenseArray):
    """A matrix that is one array, in which some values may be markers of missing values.

    `is_marked`, if given, returns the mask of the markers among some values.
    """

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
    """A matrix whose columns are separate arrays. A column that is None is all missing."""

    def __init__(self, columns: Sequence[Numbers | None], n_rows: int) -> None:
        self._columns = columns
        self.n_rows, self.n_columns = n_rows, len(columns)
        # A column with missing values needs a dtype that has NaN.
        dtypes = {
            column.values.dtype if column is not None and column.mask is None else np.dtype(float)
            for column in columns
        }
        self.dtype = np.result_type(*dtypes)

    def _count_rows(self, rows: slice | Array) -> int:
        return len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)

    def _fill(self, j: int, rows: slice | Array, out: Array) -> None:
        """Write some rows of column j into `out`, with NaN for a missing value."""
        column = self._columns[j]
        out[:] = np.nan if column is None else column.values[rows]
        if column is not None and column.mask is not None:
            out[column.mask[rows]] = np.nan

    def rows(self, rows: slice | Array) -> Array:
        out = np.empty((self._count_rows(rows), self.n_columns), self.dtype, order="F")
        for j in range(self.n_columns):
            self._fill(j, rows, out[:, j])
        return native(out)

    def as_they_lie(self, rows: slice) -> tuple[Array, ...]:
        return tuple(
            self.column(j, rows)
            if column is None or column.mask is not None
            else native(column.values[rows])
            for j, column in enumerate(self._columns)
        )

    def column(self, j: int, rows: slice | Array = _ALL) -> Floats:
        """Return a copy of a column, which the caller may sort."""
        out = np.empty(self._count_rows(rows))
        self._fill(j, rows, out)
        return out

    def step(self, n_classes: int = 1) -> int:
        return max(256, super().step(n_classes))  # each column of a slice costs a call


# Sparse matrices.


def is_sparse(X: Any) -> bool:
    """Return whether X is one of SciPy's sparse matrices, without importing SciPy."""
    issparse = loaded("scipy.sparse", "issparse")
    return issparse is not None and issparse(X)


def as_sparse(data: Dense | Sparse) -> Sparse:
    """Return a sparse matrix as it is, and a dense one as CSR."""
    if isinstance(data, Sparse):
        return data
    parts = []
    for part in slices(data.n_rows, data.step()):
        values = data.rows(part)
        rows, columns = values.nonzero()
        parts.append((rows + part.start, columns, values[rows, columns]))
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return to_csr(rows, columns, values, (data.n_rows, data.n_columns))


def dense_rows(data: Sparse, part: slice) -> Floats:
    """Return some rows of a CSR matrix whose indices are checked, as a dense array."""
    starts = data.starts[part.start : part.stop + 1]
    entries = slice(starts[0], starts[-1])
    n_rows = len(starts) - 1
    row_offsets = np.repeat(np.arange(n_rows, dtype=np.intp) * data.n_columns, np.diff(starts))
    cells = row_offsets + data.indices[entries]
    sums = np.bincount(cells, data.values[entries], n_rows * data.n_columns)
    return sums.astype(np.float64, copy=False).reshape(n_rows, data.n_columns)


def narrowed(data: Sparse) -> tuple[Sparse, Array | None]:
    """Return a wide CSR matrix without its empty columns, and the columns that it keeps.

    Column 0 is always kept. If narrowing would save no work, return the matrix as it is, and None.
    """
    # Narrowing sorts the entries, which pays only if they are far fewer than the columns.
    if data.by_column or 8 * len(data.indices) > data.n_columns:
        return data, None
    data.check_indices()
    columns = np.union1d(data.indices, [0]).astype(np.intp)
    indices = columns.searchsorted(data.indices).astype(data.indices.dtype)
    return data._replace(indices=indices, n_columns=len(columns)), columns


def summed(data: Sparse) -> Sparse:
    """Return a matrix with its duplicate entries added up, or the same one if it has none."""
    limit = data.n_rows if data.by_column else data.n_columns
    if not has_duplicates(data.starts, data.indices, limit):
        return data
    copy = data._replace(indices=data.indices.copy())  # No other thread can change it.
    copy.check_indices()
    rows, columns = copy.coordinates()
    cells = rows.astype(np.int64) * data.n_columns + columns
    cells, cell_of_entry = np.unique(cells, return_inverse=True)
    rows, columns = np.divmod(cells, data.n_columns)
    sums = np.bincount(cell_of_entry, data.values)
    return to_csr(rows, columns, sums, (data.n_rows, data.n_columns))


def read_sparse(X: Any, one_row: bool = False) -> Sparse:
    """Check a SciPy matrix of any format. It may have one axis if it is to be `one_row`."""
    if len(X.shape) != 2 and not (one_row and len(X.shape) == 1):
        raise ValueError(f"X is sparse with shape {X.shape}. Reshape your data to two dimensions")
    n_rows, n_columns = (1, *X.shape)[-2:]
    if X.format in ("csr", "csc"):
        return read_compressed(X, n_rows, n_columns)
    X = X.tocoo()
    rows, columns, values = arrays_of(X, X.row, X.col)
    if not len(rows) == len(columns) == len(values):
        raise malformed("its row, col and data differ in length")
    return to_csr(rows, columns, values, (n_rows, n_columns))


def by_rows(data: Sparse) -> Sparse:
    """Return the same matrix as CSR."""
    if not data.by_column:
        return data
    shape = data.n_rows, data.n_columns
    return to_csr(data.indices, data.starts, data.values, shape, from_csc=True)


def to_csr(
    rows: Array, columns: Array, values: Array, shape: tuple[int, int], from_csc: bool = False
) -> Sparse:
    """Sort entries by their rows. If they come `from_csc`, `columns` has each column's start."""
    starts = np.zeros(shape[0] + 1, np.int64)
    indices = np.empty(len(rows), rows.dtype)
    moved = np.empty(len(rows))
    are_in_range = count_rows(rows, starts[1:])
    np.cumsum(starts, out=starts)
    values = np.ascontiguousarray(values, np.float64)
    if are_in_range and scatter(rows, columns, from_csc, values, starts.copy(), indices, moved):
        return Sparse(starts.astype(rows.dtype), indices, moved, *shape)
    check_range(rows, shape[0], "rows")
    raise malformed("it changed while it was read")
