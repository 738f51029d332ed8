"""What the models do with a sparse matrix, beside counting and scoring it."""

from typing import Any

import numpy as np

from .._support.loaded import loaded
from ..core._dense import Dense
from ..core._kernels.encode.sparse import has_duplicates
from ..core._sparse import Sparse, to_csr
from ..core._threads import slices
from ..core._types import Array, Floats


def is_sparse(X: Any) -> bool:
    issparse = loaded("scipy.sparse", "issparse")
    return issparse is not None and issparse(X)


def as_sparse(data: Dense | Sparse) -> Sparse:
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
    """Return only the columns that have entries, and which they are, if that saves work."""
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
