# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Looks at columns before they are counted: their ranges and their distinct values."""

from libc.float cimport DBL_MAX
from libc.math cimport NAN
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, uint32_t, uintptr_t

from .common cimport HAS_FRACTION, HAS_NEGATIVE, ArrayView, require
from .tiles cimport (
    INT_LANES, TILE_COLUMNS, TILE_ROWS, Block, address, block_at, check_sources,
    column_as_line, inspect, int_loops, is_fraction, lies_in_rows, rows_as_lines, source,
    tiles, view_of, widen,
)
from .vector cimport NBF_F64, nbf_lines, simd, use_simd

use_simd(__package__)


cdef inline int scan_values(
    const double* values, Py_ssize_t n, double* span, int known
) noexcept nogil:
    cdef double low = span[0], high = span[1]
    cdef Py_ssize_t i
    cdef int flags
    for i in range(n):
        low = values[i] if values[i] < low else low
        high = values[i] if values[i] > high else high
    if known & HAS_FRACTION and simd.wide.within(values, n, -DBL_MAX, <uintptr_t>values):
        n = 0  # only the sign is left to find, and `low` has that
    flags = HAS_NEGATIVE if low < 0 else 0
    for i in range(n):
        flags |= inspect(values[i]) | HAS_FRACTION * is_fraction(values[i])
    span[0], span[1] = low, high
    return flags


cdef inline bint whole_extremes(const nbf_lines* lines, double* ends) noexcept nogil:
    """The lowest cell at each place of a line, then the highest; False unless all are int32."""
    cdef int32_t low[TILE_COLUMNS]
    cdef int32_t high[TILE_COLUMNS]
    cdef Py_ssize_t c
    for c in range(lines.length):
        low[c], high[c] = INT32_MAX, INT32_MIN
    if int_loops(lines.length).extremes(lines, low, high):
        return False
    for c in range(lines.length):
        ends[2 * c], ends[2 * c + 1] = low[c], high[c]
    return True


cdef void scan_block(
    const ArrayView* X, const Block* block, double[:, ::1] spans, int[::1] flags
) noexcept nogil:
    cdef double values[TILE_ROWS]
    cdef double ends[2 * TILE_COLUMNS]
    cdef nbf_lines lines
    cdef Py_ssize_t c, j
    if X.type <= NBF_F64 and lies_in_rows(X, block) and not flags[block.first] & HAS_FRACTION:
        lines = rows_as_lines(X, block)
        if whole_extremes(&lines, ends):
            for c in range(block.columns):
                j = block.first + c
                flags[j] |= scan_values(ends + 2 * c, 2, &spans[j, 0], 0)
            return
    for c in range(block.columns):
        j = block.first + c
        if block.rows == TILE_ROWS and not flags[j] & HAS_FRACTION:
            # Folded into short lines, a column fits the loop that was made for rows.
            lines = column_as_line(X, block, c, values)
            lines.count, lines.length = TILE_ROWS // INT_LANES, INT_LANES
            lines.step = INT_LANES * (X.size if lines.type == X.type else 8)
            if whole_extremes(&lines, ends):
                flags[j] |= scan_values(ends, 2 * INT_LANES, &spans[j, 0], 0)
                continue
        widen(X.type, address(X, block.row, source(block, c)), block.rows, X.row_step, values, 1)
        flags[j] |= scan_values(values, block.rows, &spans[j, 0], flags[j])


def scan_columns(X, const Py_ssize_t[::1] sources, double[:, ::1] spans, int[::1] flags):
    """Widen spans[j] = (lowest, highest) to cover each column, and note what it holds."""
    cdef ArrayView matrix = view_of(X)
    cdef Py_ssize_t row, down, across, n = sources.shape[0]
    cdef Block block
    check_sources(sources, matrix.columns)
    require(spans.shape[0] == n and spans.shape[1] == 2 and flags.shape[0] == n)
    with nogil:
        for down in range(tiles(matrix.rows, TILE_ROWS)):
            row = down * TILE_ROWS
            for across in range(tiles(n, TILE_COLUMNS)):
                block = block_at(
                    row, min(<Py_ssize_t>TILE_ROWS, matrix.rows - row), across, TILE_COLUMNS, n,
                    &sources[0],
                )
                scan_block(&matrix, &block, spans, flags)


ctypedef fused total:
    uint32_t
    double


def collapse(double[::1] values, total[::1] weights):
    """Move the distinct values of a sorted column to its front, and return their number.

    `weights`, in the same order, become their cumulative weights. NaN and rows of weight zero
    are left out.
    """
    cdef Py_ssize_t i, n = 0
    cdef double last = NAN
    cdef total cumulative = 0
    require(values.shape[0] == weights.shape[0])
    with nogil:
        for i in range(values.shape[0]):
            if weights[i] > 0 and values[i] == values[i]:
                cumulative += weights[i]
                n += values[i] != last
                values[n - 1] = last = values[i]
                weights[n - 1] = cumulative
    return n
