# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Adds a batch to counts, sums or moments by class.

`labels` and `weights` are private arrays or harmless if changed: _input made the labels,
and they are checked again here. `weights` may be None.
"""

from libc.math cimport NAN

import numpy as np

include "guards.pxi"
include "tiles.pxi"
include "entries.pxi"


cdef struct Rows:
    Py_ssize_t count
    const int32_t* labels
    const double* weights


cdef Rows rows_of(
    const int32_t[::1] labels, const double[::1] weights, Py_ssize_t n_classes
) except *:
    cdef Py_ssize_t i, n = labels.shape[0]
    cdef int32_t signs = 0, last = <int32_t>(n_classes - 1)
    require(n > 0 and (weights is None or weights.shape[0] == n))
    for i in range(n):
        signs |= labels[i] | (last - labels[i])
    require(signs >= 0)
    if weights is None:
        return Rows(n, &labels[0], NULL)
    return Rows(n, &labels[0], &weights[0])


cdef inline void count_tile(
    const nbf_tile* tile, const Rows* rows, Py_ssize_t row, Py_ssize_t across, double* counts
) noexcept nogil:
    cdef const uint32_t* offsets
    cdef Py_ssize_t r, c, _four, n = tile.columns
    cdef double* of_class
    cdef double weight
    cdef uintptr_t ahead = tile.ahead, ahead_step = 4 * tile.ahead_step
    for r in range(tile.rows):
        offsets = <const uint32_t*>tile.cells + r * tile.row_step
        of_class = counts + rows.labels[row + r]
        weight = rows.weights[row + r] if rows.weights != NULL else 1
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
    Matrix X, const Encoding* encoding, Rows rows, uint32_t* offsets, double[:, ::1] counts
) noexcept nogil:
    cdef Py_ssize_t row, down, across, width = lookup_width(encoding)
    cdef nbf_tile tile
    cdef Block block
    cdef int saw = 0
    for down in range(tiles(X.rows, TILE_ROWS)):
        row = down * TILE_ROWS
        for across in range(tiles(encoding.count, width)):
            block = block_at(
                row, min(<Py_ssize_t>TILE_ROWS, X.rows - row), across, width, encoding.count,
                encoding.sources,
            )
            saw |= read_offsets(&X, &block, encoding, offsets, &tile)
            if tile.column_step == 1:  # as a constant, it costs no registers
                count_tile(&tile, &rows, row, 1, &counts[0, 0])
            else:
                count_tile(&tile, &rows, row, tile.column_step, &counts[0, 0])
    return saw


def count_levels(
    const cell[:, :] X, const int32_t[::1] labels, const double[::1] weights, encoder,
    double[:, ::1] counts,
):
    """counts[slot, class] += weight, for each of the encoder's columns."""
    cdef const Encoding* encoding = encoding_of(encoder)
    cdef Rows rows = rows_of(labels, weights, counts.shape[1])
    cdef Memory offsets = Memory(4 * offsets_room(TILE_ROWS))
    cdef int saw
    require(X.shape[0] == rows.count)
    require(counts.shape[0] == encoding.slots and counts.shape[1] == encoding.step)
    check_sources(encoder.sources, X.shape[1])
    with nogil:
        saw = count_blocks(matrix_of(X), encoding, rows, <uint32_t*>offsets.start, counts)
    return saw


cdef int add_blocks(
    Matrix X, const Py_ssize_t[::1] sources, Rules rules, Rows rows, double* values,
    double[:, :, ::1] out,
) noexcept nogil:
    cdef Py_ssize_t row = 0, across, n = sources.shape[0], step = out.shape[1] * out.shape[2]
    cdef Py_ssize_t block_rows = 32 if n >= 32 else TILE_ROWS
    cdef const double* weights
    cdef double* place
    cdef nbf_tile tile
    cdef Block block
    cdef int saw = 0
    while row < X.rows:
        weights = rows.weights + row if rows.weights != NULL else NULL
        for across in range(tiles(n, TILE_COLUMNS)):
            block = block_at(
                row, min(block_rows, X.rows - row), across, TILE_COLUMNS, n, &sources[0]
            )
            saw |= read_values(&X, &block, &rules, True, out.shape[1] == 1, values, &tile)
            place = &out[0, 0, block.first]
            if out.shape[1] == 1:
                simd.wide.add_sums(&tile, rows.labels + row, weights, place, step)
            else:
                simd.wide.add_moments(
                    &tile, rows.labels + row, weights, place, step, not rules.refused & SAW_NAN
                )
        row += block_rows
    return saw


def add_values(
    const cell[:, :] X, const int32_t[::1] labels, const double[::1] weights,
    const Py_ssize_t[::1] sources, int refused, threshold, double[:, :, ::1] out,
):
    """Add columns to out[class, line, column], whose columns are padded to a multiple of four.

    One line gets weighted sums. Four get moments: weight, origin, mean less origin, squares.
    """
    cdef Rules rules = Rules(refused, NAN if threshold is None else threshold)
    cdef Rows rows = rows_of(labels, weights, out.shape[0])
    cdef Memory values = Memory(8 * TILE_ROWS * TILE_COLUMNS)
    cdef int saw
    require(X.shape[0] == rows.count and out.shape[1] in (1, 4))
    require(out.shape[2] == (sources.shape[0] + 3) & ~3)
    check_sources(sources, X.shape[1])
    with nogil:
        saw = add_blocks(matrix_of(X), sources, rules, rows, <double*>values.start, out)
    return saw


cdef inline void add_row_entries(
    const Chunk* chunk, const Rows* rows, double* sums, Py_ssize_t step
) noexcept nogil:
    """A wide model's sums lie beyond the near caches, so each is prefetched before its turn."""
    cdef const double* values = chunk.entries.values
    cdef uintptr_t ahead = chunk.entries.values_ahead
    cdef Py_ssize_t r, e
    cdef double* of_class
    cdef double weight
    for r in range(chunk.entries.rows):
        of_class = sums + rows.labels[chunk.first + r]
        weight = rows.weights[chunk.first + r] if rows.weights != NULL else 1
        for e in range(chunk.starts[r], chunk.starts[r + 1]):
            NBF_PREFETCH(ahead + 8 * e)
            NBF_PREFETCH(<uintptr_t>(of_class + chunk.indices[e + NBF_LOOKAHEAD] * step))
            of_class[chunk.indices[e] * step] += weight * values[e]


cdef inline void add_column_entries(
    const Chunk* chunk, const Rows* rows, double[:, ::1] sums
) noexcept nogil:
    cdef Py_ssize_t c, e, row
    for c in range(chunk.entries.rows):
        for e in range(chunk.starts[c], chunk.starts[c + 1]):
            row = chunk.indices[e]
            sums[chunk.first + c, rows.labels[row]] += chunk.entries.values[e] * (
                rows.weights[row] if rows.weights != NULL else 1
            )


cdef int add_chunks(
    Sparse X, Py_ssize_t lines, bint by_column, Rules rules, Rows rows, double[:, ::1] sums
) noexcept nogil:
    cdef Chunk chunk
    cdef int saw = 0
    open_chunks(&X, 0, &chunk)
    while chunk.next_row < lines:
        saw |= read_chunk(&X, lines, &rules, &chunk)
        if saw & SAW_BAD_INDEX:
            break
        if by_column:
            add_column_entries(&chunk, &rows, sums)
        else:
            add_row_entries(&chunk, &rows, &sums[0, 0], sums.shape[1])
    return saw


def add_entries(
    const index[::1] starts, const index[::1] indices, const cell[:, :] values, bint by_column,
    const int32_t[::1] labels, const double[::1] weights, int refused, threshold,
    double[:, ::1] sums,
):
    """sums[column, class] += weight * value, for a CSR matrix, or CSC if `by_column`."""
    cdef Rules rules = Rules(refused, NAN if threshold is None else threshold)
    cdef Rows rows = rows_of(labels, weights, sums.shape[1])
    cdef Py_ssize_t lines = starts.shape[0] - 1
    cdef Py_ssize_t limit = rows.count if by_column else sums.shape[0]
    cdef int saw
    require(values.shape[0] == 1 and lines == (sums.shape[0] if by_column else rows.count))
    require(sums.shape[0] > 0)
    with nogil:
        saw = add_chunks(
            sparse_of(starts, indices, matrix_of(values), limit), lines, by_column, rules, rows,
            sums,
        )
    return saw


def count_tokens(
    const int64_t[::1] starts, const int32_t[::1] tokens, const int32_t[::1] labels,
    const double[::1] weights, double[:, ::1] counts,
):
    """counts[token, class] += weight, for messages cut from `tokens` at `starts`."""
    cdef Rows rows = rows_of(labels, weights, counts.shape[1])
    cdef Py_ssize_t n = tokens.shape[0]
    cdef int saw = 0
    require(starts.shape[0] == rows.count + 1)
    if n:
        with nogil:
            saw = add_chunks(
                tokens_of(&starts[0], &tokens[0], n, counts.shape[0]), rows.count, False,
                Rules(0, NAN), rows, counts,
            )
    require(saw == 0)


def count_classes(int32_t[::1] labels, const int32_t[::1] places, const double[::1] weights, n):
    """Replace each label by its place among `n` classes, and return the classes' weights."""
    totals = np.zeros((4, n))  # four sums, so that a run of one class need not wait on one
    cdef double[:, ::1] sums = totals
    cdef Py_ssize_t i
    cdef int32_t label
    rows_of(places, None, n)
    rows_of(labels, weights, places.shape[0])
    with nogil:
        for i in range(labels.shape[0]):
            labels[i] = label = places[labels[i]]
            sums[i & 3, label] += 1 if weights is None else weights[i]
        for i in range(sums.shape[1]):
            sums[0, i] += sums[1, i] + (sums[2, i] + sums[3, i])
    return totals[:1]
