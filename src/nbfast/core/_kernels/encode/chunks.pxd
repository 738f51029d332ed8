# cython: language_level=3, wraparound=False, cdivision=True
# Reads a compressed sparse matrix in chunks. Indices are copied as they are checked, so
# they are valid even if another thread changes the matrix.

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t, uintptr_t

from ..common cimport HAS_BAD_INDEX, ArrayView, Rules, has_threshold, require
from ..vector cimport NBF_F64, NBF_I32, NBF_I64, NBF_LOOKAHEAD, NBF_PREFETCH
from .tiles cimport TILE_ROWS, address, check_values, view_of, widen


cdef enum:
    CHUNK_ENTRIES = 1024


ctypedef fused index:
    int32_t
    int64_t


# The three arrays of a CSR or CSC matrix. This file says "row" for a column of a CSC matrix too.
cdef struct SparseView:
    const void* starts
    const void* indices
    bint wide_starts, wide_indices  # 64 bits, not 32
    Py_ssize_t count  # entries that may be read
    Py_ssize_t limit  # indices must be below this
    ArrayView values  # one row


# The entries of `rows` rows from `first` on, cut at `starts`. A long row spans several chunks.
cdef struct Chunk:
    Py_ssize_t first, rows
    const double* values
    uintptr_t values_ahead, indices_ahead  # what to prefetch
    Py_ssize_t next_row, next_entry
    int32_t starts[TILE_ROWS + 1]
    uint32_t indices[CHUNK_ENTRIES + NBF_LOOKAHEAD]
    double room[CHUNK_ENTRIES]


cdef inline SparseView sparse_from(
    const void* starts, const void* indices, Py_ssize_t start_size, Py_ssize_t index_size,
    Py_ssize_t count, Py_ssize_t limit, ArrayView values,
) noexcept nogil:
    cdef SparseView X
    X.starts = starts
    X.indices = indices
    X.count = count
    X.limit = limit
    X.values = values
    X.wide_starts = start_size == sizeof(int64_t)
    X.wide_indices = index_size == sizeof(int64_t)
    return X


cdef inline bint holds_indices(const ArrayView* row) noexcept nogil:
    """Return whether the array is one contiguous row of int32 or int64."""
    cdef bint adjacent = row.column_step == row.size or row.columns < 2
    return (row.type == NBF_I32 or row.type == NBF_I64) and row.rows == 1 and adjacent


cdef inline SparseView sparse_view_of(starts, indices, values, Py_ssize_t limit) except *:
    """Return a view of a sparse matrix's three arrays, which the caller must keep alive."""
    cdef ArrayView first = view_of(starts), second = view_of(indices), data = view_of(values)
    require(holds_indices(&first) and holds_indices(&second) and data.rows == 1)
    return sparse_from(
        first.cells, second.cells, first.size, second.size, min(second.columns, data.columns),
        limit, data,
    )


cdef inline Py_ssize_t row_start(
    const SparseView* X, Py_ssize_t row, Py_ssize_t least
) noexcept nogil:
    """Return the index of a row's first entry, clamped to lie from `least` to `X.count`."""
    cdef int64_t start = (
        (<const int64_t*>X.starts)[row] if X.wide_starts else (<const int32_t*>X.starts)[row]
    )
    return <Py_ssize_t>min(max(start, <int64_t>least), <int64_t>X.count)


cdef inline void open_chunks(const SparseView* X, Py_ssize_t row, Chunk* chunk) noexcept nogil:
    """Prepare `chunk` so that the next `read_chunk` starts at this row."""
    chunk.next_row = row
    chunk.next_entry = row_start(X, row, 0)


cdef inline void prefetch_row(const SparseView* X, Py_ssize_t row) noexcept nogil:
    """Prefetch a row's first entries. The processor finds the rest of a long row by itself."""
    cdef Py_ssize_t e = row_start(X, row, 0), end = min(row_start(X, row + 1, e), e + 128)
    while e < end:
        NBF_PREFETCH(<uintptr_t>X.indices + e * (8 if X.wide_indices else 4))
        NBF_PREFETCH(<uintptr_t>address(&X.values, 0, e))
        e += 8  # doubles in a cache line


cdef inline bint copy_indices(
    const index* indices, Py_ssize_t n, Py_ssize_t limit, uint32_t* out
) noexcept nogil:
    """Copy `n` indices to `out`, and return whether all are at least 0 and below `limit`.

    It tests sign bits, since those tests vectorise where comparisons would not.
    """
    cdef index value, last = <index>min(limit - 1, INT32_MAX), signs = 0
    cdef Py_ssize_t i
    for i in range(n):
        value = indices[i]
        if index is int32_t:
            signs |= value | <index>(<uint32_t>last - <uint32_t>value)
        else:
            signs |= value | <index>(<uint64_t>last - <uint64_t>value)
        out[i] = <uint32_t>value
    # The loops read this far past the last index, to prefetch table rows.
    for i in range(NBF_LOOKAHEAD):
        out[n + i] = 0
    return signs >= 0


cdef inline int read_chunk(
    const SparseView* X, Py_ssize_t stop, const Rules* rules, Chunk* chunk
) noexcept nogil:
    """Fill `chunk` with the next entries of the rows before `stop`, and return the HAS_ flags.

    The chunk must not be used if the flags include HAS_BAD_INDEX.
    """
    cdef Py_ssize_t begin = chunk.next_entry, end = begin, rows = 0, n
    cdef Py_ssize_t index_size = sizeof(int64_t) if X.wide_indices else sizeof(int32_t)
    cdef const char* indices = <const char*>X.indices + begin * index_size
    cdef const double* values = chunk.room
    chunk.first = chunk.next_row
    chunk.starts[0] = 0
    while chunk.next_row < stop and rows < TILE_ROWS:
        end = row_start(X, chunk.next_row + 1, end)
        rows += 1
        # If the row does not fit, `next_row` stays, so that the next chunk continues it.
        if end - begin > CHUNK_ENTRIES:
            end = begin + CHUNK_ENTRIES
            chunk.starts[rows] = CHUNK_ENTRIES
            break
        chunk.starts[rows] = <int32_t>(end - begin)
        chunk.next_row += 1
    chunk.next_entry = end
    n = end - begin
    if not (
        copy_indices(<const int64_t*>indices, n, X.limit, chunk.indices) if X.wide_indices
        else copy_indices(<const int32_t*>indices, n, X.limit, chunk.indices)
    ):
        return HAS_BAD_INDEX
    # The check of the values prefetches the next indices, and the caller's loop the next values.
    cdef uintptr_t indices_ahead = <uintptr_t>indices + n * index_size
    chunk.indices_ahead = indices_ahead
    chunk.values_ahead = <uintptr_t>address(&X.values, 0, end)
    if X.values.type == NBF_F64 and X.values.column_step == sizeof(double):
        values = <const double*>address(&X.values, 0, begin)
    else:
        widen(X.values.type, address(&X.values, 0, begin), n, X.values.column_step, chunk.room, 1)
    cdef int flags = check_values(values, n, rules, chunk.room, indices_ahead)
    if has_threshold(rules):
        values = chunk.room
    chunk.values = values
    chunk.rows = rows
    return flags
