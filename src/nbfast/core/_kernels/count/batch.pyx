# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Adds a batch to counts, sums or moments by class.

`class_ids` are the rows' classes. The caller checked them, and so does this. `weights` may be None.
X is read a tile at a time, in its own dtype and layout, by encode/tiles.pxd and encode/chunks.pxd.
The functions that read X return the HAS_ flags of what it holds.
"""

from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.string cimport memset

import numpy as np

from ..common cimport (
    BY_CODE, HAS_BAD_INDEX, HAS_NAN, HAS_NOT_BINARY, ArrayView, Coder, Encoding, Rules, encoding_of,
    require, round_up, scratch, start_of,
)
from ..encode.chunks cimport (
    Chunk, SparseView, open_chunks, prefetch_row, read_chunk, sparse_view_of,
)
from ..encode.slots cimport slot_of
from ..encode.tiles cimport (
    INT_LANES, TILE_COLUMNS, TILE_ROWS, Block, address, block_at, cell, check_sources,
    int_loops, lies_in_rows, lookup_width, matrix_of, offsets_room, read_offsets, read_values,
    source, tiles,
)
from ..vector cimport (
    NBF_CACHE_LINE, NBF_COMPARED, NBF_F64, NBF_LOOKAHEAD, NBF_MOST_BYTE_LANES, NBF_MOST_LANES,
    NBF_NOT_INT32, NBF_PREFETCH, nbf_lines, nbf_ranges, nbf_tile, simd, use_simd,
)
from .layout cimport OFFSET, ORIGIN, PLANES, SQUARES, WEIGHT, Moment, centred, combined, moment_at

use_simd(__package__)

cdef enum:
    WIDE_ROW = 32  # columns, from which a block of values has only SHORT_BLOCK rows, to stay in L1
    SHORT_BLOCK = 32
    ROWS_AHEAD = 4  # of a sparse matrix, which are prefetched when its rows are not read in order
    SUMMED_ROWS = 1 << 18  # rows in one partial sum: short sums keep the rounding small

include "by_comparison.pxi"
include "moments.pxi"


cdef int check_targets(
    const int32_t[::1] class_ids, const double[::1] weights, Py_ssize_t n_rows, Py_ssize_t n_classes
) except -1:
    """Check that every row has a class id in range, and a weight unless `weights` is None."""
    cdef Py_ssize_t i
    cdef int32_t signs = 0, last = <int32_t>(n_classes - 1)
    require(0 < n_rows == class_ids.shape[0] and (weights is None or weights.shape[0] == n_rows))
    with nogil:
        for i in range(n_rows):
            # One of the two is negative if the id is out of range. This needs no branch.
            signs |= class_ids[i] | (last - class_ids[i])
    return require(signs >= 0)


cdef inline void count_tile(
    const nbf_tile* tile, Py_ssize_t across, Py_ssize_t first_row, const int32_t[::1] class_ids,
    const double[::1] weights, double[:, ::1] counts,
) noexcept nogil:
    """Add each row's weight to its class's counts, at the offsets that the tile holds.

    A row's offsets are `across` apart. Four columns share one prefetch.
    """
    cdef const uint32_t* offsets
    cdef Py_ssize_t r, c, _four, n = tile.columns
    cdef double* of_class
    cdef double weight
    cdef bint weighted = weights is not None
    cdef uintptr_t ahead = tile.ahead, ahead_step = 4 * tile.ahead_step
    for r in range(tile.rows):
        offsets = <const uint32_t*>tile.cells + r * tile.row_step
        of_class = &counts[0, class_ids[first_row + r]]
        weight = weights[first_row + r] if weighted else 1
        for _four in range(n >> 2):
            NBF_PREFETCH(ahead)
            ahead += ahead_step
            of_class[offsets[0]] += weight
            of_class[offsets[across]] += weight
            of_class[offsets[2 * across]] += weight
            of_class[offsets[3 * across]] += weight
            offsets += 4 * across
        for c in range(n & 3):
            of_class[offsets[c * across]] += weight


cdef int count_blocks(
    ArrayView X, const Encoding* encoding, const int32_t[::1] class_ids, const double[::1] weights,
    uint32_t* offsets, double[:, ::1] counts,
) noexcept nogil:
    """Encode and count X tile by tile. `offsets` is room for one tile."""
    cdef Py_ssize_t row, down, across, width = lookup_width(encoding)
    cdef nbf_tile tile
    cdef Block block
    cdef int flags = 0
    for down in range(tiles(X.rows, TILE_ROWS)):
        row = down * TILE_ROWS
        for across in range(tiles(encoding.count, width)):
            block = block_at(
                row, min(<Py_ssize_t>TILE_ROWS, X.rows - row), across, width, encoding.count,
                encoding.sources,
            )
            flags |= read_offsets(&X, &block, encoding, offsets, &tile)
            if tile.column_step == 1:  # as a constant, it costs no registers
                count_tile(&tile, 1, row, class_ids, weights, counts)
            else:
                count_tile(&tile, tile.column_step, row, class_ids, weights, counts)
    return flags


cdef int count_view(
    ArrayView X, const int32_t[::1] class_ids, const double[::1] weights, encoder,
    double[:, ::1] counts
) except -1:
    """Do the work of `count_levels`, in a function that is compiled once for all dtypes."""
    cdef const Encoding* encoding = encoding_of(encoder)
    cdef bytes memory = scratch(offsets_room(TILE_ROWS) * sizeof(uint32_t))
    cdef uint32_t* offsets = <uint32_t*>start_of(memory)
    cdef Py_ssize_t done = 0
    cdef int flags
    check_targets(class_ids, weights, X.rows, counts.shape[1])
    require(counts.shape[0] == encoding.slots and counts.shape[1] == encoding.step)
    check_sources(encoder.sources, X.columns)
    if weights is None:
        done = count_by_comparison(&X, encoding, class_ids, offsets, counts)
    X.cells = X.cells + done * X.row_step
    X.rows = X.rows - done
    with nogil:
        flags = count_blocks(X, encoding, class_ids[done:], weights, offsets, counts)
    return flags


def count_levels(const cell[:, :] X, class_ids, weights, encoder, counts):
    """Add each row's weight to counts[slot, class], for each of the encoder's columns.

    A cell that is none of its column's levels may be left out, and so may its flags.
    """
    return count_view(matrix_of(X), class_ids, weights, encoder, counts)


cdef inline bint sum_tile(
    const nbf_tile* tile, const Block* block, const int32_t[::1] class_ids,
    const double[::1] weights, double[:, :, ::1] sums,
) noexcept nogil:
    """Add each row of the tile, times its weight, to the sums of its class.

    Returns False if a value is negative or not finite. Only a tile of more than NBF_MOST_LANES
    columns is checked.
    """
    cdef Py_ssize_t r, c, n = tile.columns
    cdef bint is_good = True
    cdef const double* x
    cdef double weight
    for r in range(tile.rows):
        x = <const double*>tile.cells + r * tile.row_step
        weight = 1 if weights is None else weights[block.row + r]
        if n <= NBF_MOST_LANES:  # too few to pay for a call
            for c in range(n):
                sums[class_ids[block.row + r], 0, block.first + c] += weight * x[c]
        else:
            is_good &= simd.wide.add_scaled(
                x, n, weight, &sums[class_ids[block.row + r], 0, block.first],
                tile.ahead + <uintptr_t>(r * n) * tile.ahead_step, tile.ahead_step,
            )
    return is_good


cdef inline void add_tile_moments(
    const nbf_tile* tile, const Block* block, const int32_t[::1] class_ids,
    const double[::1] weights, bint may_be_missing, double[:, :, ::1] moments,
) noexcept nogil:
    """Update the moments of each row's class with that row of the tile."""
    cdef Py_ssize_t r, n = tile.columns
    cdef double* of_class
    cdef double weight
    for r in range(tile.rows):
        weight = 1 if weights is None else weights[block.row + r]
        of_class = &moments[class_ids[block.row + r], 0, block.first]
        if weight != 0:  # a class's first row sets its origins, as the loop for missing values does
            simd.wide.add_moments[may_be_missing or of_class[0] == 0](
                <const double*>tile.cells + r * tile.row_step, n, weight, of_class,
                moments.shape[2], tile.ahead + <uintptr_t>(r * n) * tile.ahead_step,
                tile.ahead_step,
            )


cdef int add_blocks(
    ArrayView X, const Py_ssize_t[::1] sources, Rules rules, const int32_t[::1] class_ids,
    const double[::1] weights, double* values, double[:, :, ::1] out,
) noexcept nogil:
    """Add X to the sums or the moments, tile by tile. `values` is room for one tile."""
    cdef Py_ssize_t row = 0, across, n = sources.shape[0]
    cdef Py_ssize_t block_rows = <Py_ssize_t>SHORT_BLOCK if n >= WIDE_ROW else TILE_ROWS
    cdef bint only_sums = out.shape[1] == 1, checked_later
    cdef bint adding_checks = only_sums and not rules.refused & HAS_NOT_BINARY
    cdef Rules unchecked = Rules(0, rules.threshold)
    cdef nbf_tile tile
    cdef Block block
    cdef int flags = 0
    if only_sums and n > TILE_COLUMNS and X.column_step == X.size:
        block_rows = 1  # so that X is read in the order in which it lies
    while row < X.rows:
        for across in range(tiles(n, TILE_COLUMNS)):
            block = block_at(
                row, min(block_rows, X.rows - row), across, TILE_COLUMNS, n, &sources[0]
            )
            # `sum_tile` checks a wide tile as it adds. Only if that fails is the tile read again,
            # to find its flags.
            checked_later = adding_checks and block.columns > NBF_MOST_LANES
            flags |= read_values(
                &X, &block, &unchecked if checked_later else &rules, True, values, &tile
            )
            if only_sums:
                if not sum_tile(&tile, &block, class_ids, weights, out):
                    flags |= read_values(&X, &block, &rules, True, values, &tile)
            else:
                add_tile_moments(
                    &tile, &block, class_ids, weights, not rules.refused & HAS_NAN, out
                )
        row += block_rows
    return flags


def add_values(
    const cell[:, :] X, const int32_t[::1] class_ids, const double[::1] weights,
    const Py_ssize_t[::1] sources, int refused, threshold, double[:, :, ::1] out,
):
    """Add columns to out[class, plane, column], whose columns are padded to a multiple of four.

    One plane gets weighted sums. Four get moments: weight, origin, mean less origin, squares.
    """
    cdef Rules rules = Rules(refused, NAN if threshold is None else threshold)
    cdef bytes memory = scratch(sizeof(double) * TILE_ROWS * TILE_COLUMNS)
    cdef double* values = <double*>start_of(memory)
    cdef int flags
    check_targets(class_ids, weights, X.shape[0], out.shape[0])
    require(out.shape[1] in (1, 4) and out.shape[2] == round_up(sources.shape[0], NBF_MOST_LANES))
    check_sources(sources, X.shape[1])
    with nogil:
        flags = add_blocks(matrix_of(X), sources, rules, class_ids, weights, values, out)
    return flags


cdef inline void add_row_entries(
    const Chunk* chunk, const int32_t[::1] class_ids, const double[::1] weights, double[:, ::1] sums
) noexcept nogil:
    """Add a chunk of a CSR matrix to sums[column, class].

    A wide model's sums lie beyond the near caches, so each is prefetched before its turn.
    """
    cdef const double* values = chunk.values
    cdef uintptr_t ahead = chunk.values_ahead
    cdef Py_ssize_t r, e, step = sums.shape[1]
    cdef double* of_class
    cdef double weight
    for r in range(chunk.rows):
        of_class = &sums[0, class_ids[chunk.first + r]]
        weight = 1 if weights is None else weights[chunk.first + r]
        for e in range(chunk.starts[r], chunk.starts[r + 1]):
            NBF_PREFETCH(ahead + e * sizeof(double))
            NBF_PREFETCH(<uintptr_t>(of_class + chunk.indices[e + NBF_LOOKAHEAD] * step))
            of_class[chunk.indices[e] * step] += weight * values[e]


cdef inline void add_column_entries(
    const Chunk* chunk, const int32_t[::1] class_ids, const double[::1] weights, double[:, ::1] sums
) noexcept nogil:
    """Add a chunk of a CSC matrix to sums[column, class]. The chunk's "rows" are columns."""
    cdef Py_ssize_t c, e, row
    cdef double weight
    for c in range(chunk.rows):
        for e in range(chunk.starts[c], chunk.starts[c + 1]):
            row = chunk.indices[e]
            weight = 1 if weights is None else weights[row]
            sums[chunk.first + c, class_ids[row]] += chunk.values[e] * weight


cdef int add_chunks(
    SparseView X, Py_ssize_t lines, bint by_column, Rules rules, const int32_t[::1] class_ids,
    const double[::1] weights, double[:, ::1] sums,
) noexcept nogil:
    cdef Chunk chunk
    cdef int flags = 0
    open_chunks(&X, 0, &chunk)
    while chunk.next_row < lines:
        flags |= read_chunk(&X, lines, &rules, &chunk)
        if flags & HAS_BAD_INDEX:
            break
        if by_column:
            add_column_entries(&chunk, class_ids, weights, sums)
        else:
            add_row_entries(&chunk, class_ids, weights, sums)
    return flags


def add_entries(
    starts, indices, values, bint by_column, const int32_t[::1] class_ids,
    const double[::1] weights, int refused, threshold, double[:, ::1] sums,
):
    """Add weight * value to sums[column, class], for a CSR matrix, or CSC if `by_column`."""
    cdef Rules rules = Rules(refused, NAN if threshold is None else threshold)
    cdef Py_ssize_t lines = len(starts) - 1, n_rows = class_ids.shape[0]
    cdef Py_ssize_t limit = n_rows if by_column else sums.shape[0]
    cdef SparseView X = sparse_view_of(starts, indices, values, limit)
    cdef int flags
    check_targets(class_ids, weights, n_rows, sums.shape[1])
    require(lines == (sums.shape[0] if by_column else n_rows))
    require(sums.shape[0] > 0)
    with nogil:
        flags = add_chunks(X, lines, by_column, rules, class_ids, weights, sums)
    return flags


cdef inline void add_to_columns(const Chunk* chunk, double weight, double* sums) noexcept nogil:
    """Add a chunk that has one row to sums[column]."""
    cdef const double* values = chunk.values
    cdef Py_ssize_t e
    for e in range(chunk.starts[1]):
        sums[chunk.indices[e]] += weight * values[e]


def add_listed_rows(
    starts, indices, values, const Py_ssize_t[::1] rows, const double[::1] weights, int refused,
    threshold, double[::1] sums,
):
    """Add weight * value to sums[column], for some rows of a CSR matrix."""
    cdef Rules rules = Rules(refused, NAN if threshold is None else threshold)
    cdef SparseView X = sparse_view_of(starts, indices, values, sums.shape[0])
    cdef Py_ssize_t i, row, n = rows.shape[0], n_rows = len(starts) - 1
    cdef Chunk chunk
    cdef double weight
    cdef int flags = 0
    require(sums.shape[0] > 0 and (weights is None or weights.shape[0] == n_rows))
    for i in range(n):
        require(0 <= rows[i] < n_rows)
    with nogil:
        for i in range(n):
            row = rows[i]
            weight = 1 if weights is None else weights[row]
            prefetch_row(&X, rows[min(i + ROWS_AHEAD, n - 1)])
            open_chunks(&X, row, &chunk)
            while chunk.next_row == row and not flags & HAS_BAD_INDEX:
                flags |= read_chunk(&X, row + 1, &rules, &chunk)
                if not flags & HAS_BAD_INDEX:
                    add_to_columns(&chunk, weight, &sums[0])
    return flags


def count_classes(const int32_t[::1] class_ids, const double[::1] weights, Py_ssize_t n):
    """Return the total weight of each of `n` classes, as an array of shape (1, n)."""
    totals = np.zeros((5, n))  # and four sums, so that a run of one class need not wait on one
    cdef double[:, ::1] sums = totals
    cdef Py_ssize_t i, k, block
    check_targets(class_ids, weights, class_ids.shape[0], n)
    with nogil:
        for block in range(tiles(class_ids.shape[0], SUMMED_ROWS)):
            for i in range(block * SUMMED_ROWS, min((block + 1) * SUMMED_ROWS, class_ids.shape[0])):
                sums[1 + (i & 3), class_ids[i]] += 1 if weights is None else weights[i]
            for k in range(n):
                sums[0, k] += sums[1, k] + (sums[2, k] + (sums[3, k] + sums[4, k]))
            sums[1:] = 0
    return totals[:1]
