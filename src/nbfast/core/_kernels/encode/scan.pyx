# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Looks at columns before they are counted: their ranges, tails and distinct values."""

from libc.float cimport DBL_MAX
from libc.math cimport NAN
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, uint32_t, uintptr_t

from ..common cimport HAS_FRACTION, HAS_NEGATIVE, ArrayView, require
from ..vector cimport NBF_F64, nbf_lines, simd, use_simd
from .tiles cimport (
    INT_LANES, TILE_COLUMNS, TILE_ROWS, Block, address, block_at, check_sources, column_as_line,
    inspect, int_loops, is_fraction, lies_in_rows, rows_as_lines, source, tiles, view_of, widen,
)

use_simd(__package__)

cdef enum:
    SHORT_RUN = 64  # values of a column, so few that they seldom include one of its tail


cdef inline int scan_values(
    const double* values, Py_ssize_t n, double* span, int known
) noexcept nogil:
    """Widen `span`, which is (lowest, highest), to cover the values, and return their flags.

    `known` has the flags that the column has shown already, which may save a pass.
    """
    cdef double low = span[0], high = span[1]
    cdef Py_ssize_t i
    cdef int flags
    for i in range(n):
        low = values[i] if values[i] < low else low
        high = values[i] if values[i] > high else high
    span[0], span[1] = low, high
    flags = HAS_NEGATIVE if low < 0 else 0
    if known & HAS_FRACTION and simd.wide.within(values, n, -DBL_MAX, <uintptr_t>values):
        return flags  # only the sign was left to find
    for i in range(n):
        flags |= inspect(values[i]) | HAS_FRACTION * is_fraction(values[i])
    return flags


cdef inline bint whole_extremes(const nbf_lines* lines, double* ends) noexcept nogil:
    """Write the lowest and the highest cell at each position of the lines, as pairs in `ends`.

    Returns False, and writes nothing, unless every cell is a whole number that fits int32.
    """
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
    """Update the spans and flags of a block's columns.

    A column is tried with the quicker integer loops until it has shown a fraction.
    """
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
            lines.count = TILE_ROWS // INT_LANES
            lines.length = INT_LANES
            lines.step = INT_LANES * (X.size if lines.type == X.type else sizeof(double))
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


cdef inline Py_ssize_t keep_beyond(
    const double* values, Py_ssize_t n, const double* low, const double* high, Py_ssize_t step,
    Py_ssize_t column, double[::1] found, int32_t[::1] columns, Py_ssize_t count,
) noexcept nogil:
    """Append the values that are out of bounds to `found`, and return the new `count`.

    `step` is 1 if the values are part of a row, each with its own bounds, and 0 if they are part of
    one column.
    """
    cdef Py_ssize_t i
    if simd.wide.any_beyond(values, n, low, high, step):
        # To avoid a branch, every value is written, and kept only if `count` then advances.
        for i in range(n):
            found[count] = values[i]
            columns[count] = <int32_t>(column + i * step)
            count += (values[i] < low[i * step]) | (values[i] > high[i * step])
    return count


def find_beyond(
    X, const Py_ssize_t[::1] sources, const double[::1] low, const double[::1] high,
    double[::1] found, int32_t[::1] columns,
):
    """List the values of each column j that are below low[j] or above high[j], with their j.

    Returns their number. `found` and `columns` have room for every value.
    """
    cdef ArrayView matrix = view_of(X)
    cdef Py_ssize_t row, down, i, j, n = sources.shape[0], count = 0
    cdef Block whole = Block(0, matrix.rows, 0, n, &sources[0])
    cdef double values[TILE_ROWS]
    cdef const double* run = values
    cdef const char* first
    cdef Py_ssize_t length
    check_sources(sources, matrix.columns)
    require(low.shape[0] == high.shape[0] == n <= TILE_ROWS)
    require(found.shape[0] == columns.shape[0] >= matrix.rows * n)
    with nogil:
        if n >= INT_LANES and lies_in_rows(&matrix, &whole):
            for row in range(matrix.rows):
                if matrix.type == NBF_F64:
                    run = <const double*>address(&matrix, row, sources[0])
                else:
                    widen(matrix.type, address(&matrix, row, sources[0]), n, matrix.size, values, 1)
                count = keep_beyond(run, n, &low[0], &high[0], 1, 0, found, columns, count)
        else:
            for j in range(n):
                for down in range(tiles(matrix.rows, TILE_ROWS)):
                    row = down * TILE_ROWS
                    length = min(<Py_ssize_t>TILE_ROWS, matrix.rows - row)
                    first = address(&matrix, row, sources[j])
                    if matrix.type == NBF_F64 and matrix.row_step == sizeof(double):
                        run = <const double*>first
                    else:
                        widen(matrix.type, first, length, matrix.row_step, values, 1)
                    i = 0
                    while i < length:
                        count = keep_beyond(
                            run + i, min(length - i, <Py_ssize_t>SHORT_RUN), &low[j], &high[j], 0,
                            j, found, columns, count,
                        )
                        i += SHORT_RUN
    return count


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
