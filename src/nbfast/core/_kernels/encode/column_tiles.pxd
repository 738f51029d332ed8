# cython: language_level=3, wraparound=False, cdivision=True
# Reads some rows of the caller's array by column, as bytes or as float32, for the loops whose
# vectors go across rows. The number of rows is a multiple of NBF_ROW_GROUP.

from libc.stdint cimport uint8_t, uintptr_t
from libc.string cimport memcpy

from ..common cimport HAS_NEGATIVE, HAS_NOT_BINARY, ArrayView, Rules, has_threshold
from ..vector cimport (
    NBF_BYTE_COLUMNS, NBF_F64, NBF_MOST_BYTE_LANES, NBF_U8, nbf_tile, simd,
)
from .tiles cimport (
    TILE_COLUMNS, TILE_ROWS, Block, address, check_values, lies_in_rows, prefetch_below,
    read_values, source, tiles, widen,
)


cdef enum:
    ROWS_AT_ONCE = 32  # that are checked and then transposed, while they are in the L1 cache
    LEAST_ACROSS = 4  # columns that are worth transposing


# X as one matrix, or as a view for each column, whose `column_step` is 0.
cdef struct Columns:
    const ArrayView* views
    bint are_apart
    Py_ssize_t rows


# What is left to prefetch of the next tile.
cdef struct Ahead:
    uintptr_t next, end


cdef inline const ArrayView* view_for(const Columns* X, Py_ssize_t column) noexcept nogil:
    """Return the view that holds this column."""
    return X.views + column if X.are_apart else X.views


cdef inline bint transposes(const Columns* X, const Block* block) noexcept nogil:
    """Return whether the block is read by transposing its rows, rather than column by column."""
    return not X.are_apart and block.columns >= LEAST_ACROSS and lies_in_rows(X.views, block)


cdef inline const double* column_doubles(
    const ArrayView* X, const Block* block, Py_ssize_t c, double* spare
) noexcept nogil:
    """Return the block's column c as contiguous doubles: in place if possible, else in `spare`."""
    cdef const char* cells = address(X, block.row, source(block, c))
    if X.type == NBF_F64 and X.row_step == sizeof(double):
        return <const double*>cells
    widen(X.type, cells, block.rows, X.row_step, spare, 1)
    return spare


cdef inline Rules needed_of(const Rules* rules) noexcept nogil:
    """Return the rules that must be applied in float64, before values are narrowed to float32.

    The other checks can wait. NaN and infinity leave their row in doubt, so that it is checked when
    it is scored again; and a negative value keeps its sign in float32.
    """
    return rules[0] if rules.refused & HAS_NOT_BINARY else Rules(0, rules.threshold)


cdef inline int find_negative(const double* values, Py_ssize_t n) noexcept nogil:
    """Return HAS_NEGATIVE if any value is below zero, and otherwise 0."""
    cdef Py_ssize_t i
    cdef bint found = False
    for i in range(n):
        found |= values[i] < 0
    return HAS_NEGATIVE * found


cdef inline int read_floats(
    const Columns* X, const Block* block, const Rules* rules, const double* centres, float* out,
    Py_ssize_t step, double* spare, Ahead* ahead,
) noexcept nogil:
    """Write each column's values, less its centre, `step` apart, and return the flags.

    The centres are 0 if negative values are refused. `spare` holds ROWS_AT_ONCE rows of a tile.
    Half as much as is read is prefetched, which leaves the other half to the caller's loops.
    """
    cdef Rules needed = needed_of(rules)
    cdef bint has_sign, signs_matter = rules.refused & HAS_NEGATIVE
    cdef Block some = block[0]
    cdef const ArrayView* view
    cdef const double* values
    cdef nbf_tile tile
    cdef Py_ssize_t r, c, part
    cdef int flags = 0
    if transposes(X, block):
        for part in range(block.rows // ROWS_AT_ONCE):
            some.row = block.row + part * ROWS_AT_ONCE
            some.rows = ROWS_AT_ONCE
            flags |= read_values(X.views, &some, &needed, False, spare, &tile)
            tile.ahead = ahead.next
            tile.ahead_step = X.views.size // 2 * (ahead.next < ahead.end)
            ahead.next += tile.rows * tile.columns * tile.ahead_step
            has_sign = simd.wide.transpose_doubles(&tile, centres, out + part * ROWS_AT_ONCE, step)
            # A sign bit may come from -0.0 or NaN, so look again at the doubles.
            if has_sign and signs_matter:
                for r in range(tile.rows):
                    flags |= find_negative(
                        <const double*>tile.cells + r * tile.row_step, tile.columns
                    )
        return flags
    for c in range(block.columns):
        view = view_for(X, source(block, c))
        prefetch_below(view, block, c)
        values = column_doubles(view, block, c, spare)
        flags |= check_values(values, block.rows, &needed, spare, <uintptr_t>values)
        if has_threshold(rules):
            values = spare
        if simd.wide.narrow(values, centres[c], block.rows, out + c * step) and signs_matter:
            flags |= find_negative(values, block.rows)
    return flags


# Cells as bytes. Unless they `are_plain`, NBF_NAN_BYTE and NBF_DOUBT stand for what is no byte.
cdef struct Bytes:
    const uint8_t* cells
    bint are_plain


cdef inline Bytes column_bytes(
    const ArrayView* X, const Block* block, Py_ssize_t c, uint8_t* out
) noexcept nogil:
    """Return the block's column c as bytes: in place if it is contiguous uint8, else in `out`."""
    cdef double spare[TILE_ROWS]
    cdef const char* cells = address(X, block.row, source(block, c))
    cdef int type = X.type
    prefetch_below(X, block, c)
    if X.row_step != X.size or type > NBF_F64:
        cells = <const char*>column_doubles(X, block, c, spare)
        type = NBF_F64
    if type == NBF_U8:
        return Bytes(<const uint8_t*>cells, True)
    return Bytes(out, not simd.wide.to_bytes(type, cells, block.rows, out))


cdef inline bint transposes_bytes(const Columns* X, const Block* block) noexcept nogil:
    """Return whether `read_bytes` can read the block.

    Its type must have a vector load, and its rows must fill a vector or follow each other without
    gaps.
    """
    cdef const ArrayView* view = X.views
    return transposes(X, block) and view.type <= NBF_F64 and (
        block.columns >= NBF_MOST_BYTE_LANES or view.row_step == block.columns * view.size
    )


cdef inline Py_ssize_t bytes_room(Py_ssize_t step) noexcept nogil:
    """Return how many bytes `read_bytes` needs for a tile whose columns are `step` apart."""
    return (TILE_COLUMNS + NBF_BYTE_COLUMNS) * step


cdef inline Bytes read_bytes(
    const ArrayView* X, const Block* block, uint8_t* out, Py_ssize_t step, uint8_t* spare
) noexcept nogil:
    """Write the columns of a block that `transposes_bytes`, `step` apart.

    `out` and `spare` each have `bytes_room`.
    """
    cdef const char* cells = address(X, block.row, source(block, 0))
    cdef const uint8_t* by_row = spare
    cdef Py_ssize_t r, c, group, n = block.columns, row_step = n
    cdef bint has_others = False
    if X.type == NBF_U8 and n >= NBF_BYTE_COLUMNS:
        by_row = <const uint8_t*>cells
        row_step = X.row_step
    elif X.type == NBF_U8:
        memcpy(spare, cells, block.rows * n)
    elif X.row_step == n * X.size:
        has_others = simd.wide.to_bytes(X.type, cells, block.rows * n, spare)
    else:
        for r in range(block.rows):
            has_others |= simd.wide.to_bytes(X.type, cells + r * X.row_step, n, spare + r * n)
    for group in range(tiles(n, NBF_BYTE_COLUMNS)):  # the last overlaps the one before
        c = max(min(group * NBF_BYTE_COLUMNS, n - NBF_BYTE_COLUMNS), 0)
        simd.wide.transpose_bytes(by_row + c, row_step, block.rows, out + c * step, step)
    return Bytes(out, not has_others)
