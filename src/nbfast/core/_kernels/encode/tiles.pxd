# cython: language_level=3, wraparound=False, cdivision=True
# Reads part of the caller's array, in its own dtype and layout, as table offsets or as doubles.
#
# A block says which rows and columns to read, and a tile holds the result. The readers take at most
# TILE_ROWS rows and TILE_COLUMNS columns at once, which their buffers on the stack rely on. A
# reader that returns an int returns the HAS_ flags of the values that it read.
#
# An offset says where a value's row starts in a table of counts or scores. It is found in one of
# two ways. Searching takes any value. Clamping is quicker, but takes only whole numbers: it limits
# the number to the column's range, and scales it. Either way the offset lies within the table, even
# if another thread changes the array.
#
# An argument named `ahead` is an address to prefetch from. Where there is nothing to prefetch, it
# is the address of something that is already in the cache.

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.string cimport memchr
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t,
)

from ..common cimport (
    BY_CODE, BY_CUT, HAS_FRACTION, HAS_INFINITY, HAS_NAN, HAS_NEGATIVE, HAS_NOT_BINARY, ArrayView,
    Coder, Encoding, Rules, has_threshold, require,
)
from ..vector cimport (
    NBF_F32, NBF_F64, NBF_I8, NBF_I16, NBF_I32, NBF_I64, NBF_NOT_INT32, NBF_PREFETCH, NBF_U8,
    NBF_U16, NBF_U32, NBF_U64, nbf_lines, nbf_loops, nbf_ranges, nbf_tile, simd,
)
from .slots cimport slot_of


cdef enum:
    TILE_ROWS = 256
    TILE_COLUMNS = 128
    LEAST_AHEAD = 2048  # the fewest bytes between what is read and what is prefetched
    INT_LANES = 8  # the int32 values in the widest vector of any instruction set
    OFFSET_PADDING = 16  # after each column of offsets, to keep the columns out of one cache set


ctypedef fused cell:
    uint8_t
    int8_t
    uint16_t
    int16_t
    uint32_t
    int32_t
    uint64_t
    int64_t
    float
    double


cdef inline int check_sources(const Py_ssize_t[::1] sources, Py_ssize_t n_columns) except -1:
    """Check that there are column indices, and that they ascend and are below `n_columns`."""
    cdef Py_ssize_t previous = -1
    cdef Py_ssize_t j
    require(sources.shape[0] > 0)
    for j in range(sources.shape[0]):
        require(previous < sources[j] < n_columns)
        previous = sources[j]
    return 0


cdef inline int type_of(bint is_float, bint is_signed, Py_ssize_t size) noexcept nogil:
    """Return the NBF_ tag of a type of number that has `size` bytes."""
    if is_float:
        return NBF_F32 if size == 4 else NBF_F64
    if size == 1:
        return NBF_I8 if is_signed else NBF_U8
    if size == 2:
        return NBF_I16 if is_signed else NBF_U16
    if size == 4:
        return NBF_I32 if is_signed else NBF_U32
    return NBF_I64 if is_signed else NBF_U64


cdef inline bint has_vector_load(const ArrayView* X) noexcept nogil:
    """Return whether the vector loops can read X's type, which is any but uint32 and uint64."""
    return X.type <= NBF_F64


cdef inline ArrayView matrix_of(const cell[:, :] X) noexcept nogil:
    """Return a typed memoryview as an `ArrayView`, whose steps are in bytes."""
    cdef bint is_float = cell is float or cell is double
    cdef bint is_signed = cell is int8_t or cell is int16_t or cell is int32_t or cell is int64_t
    cdef ArrayView matrix
    matrix.cells = <const char*>&X[0, 0] if X.shape[0] and X.shape[1] else NULL
    matrix.size = sizeof(cell)
    matrix.type = type_of(is_float, is_signed, sizeof(cell))
    matrix.rows = X.shape[0]
    matrix.columns = X.shape[1]
    matrix.row_step = X.strides[0]
    matrix.column_step = X.strides[1]
    return matrix


cdef inline bint fill_view(const Py_buffer* buffer, ArrayView* view) noexcept:
    """Describe a buffer in `view`, or return False unless it is an array of native numbers.

    It may have one dimension or two. One dimension is taken as one row.
    """
    # The format of a native number is a single character, as in the `struct` module.
    cdef bint is_one_character = buffer.format[0] != 0 and buffer.format[1] == 0
    cdef char code = buffer.format[0] if is_one_character else 0
    if not 1 <= buffer.ndim <= 2 or code not in b"fdbhilqBHILQ?":
        return False
    cdef bint is_float = code in b"fd"
    cdef bint is_signed = code in b"bhilq"
    view.cells = <const char*>buffer.buf
    view.type = type_of(is_float, is_signed, buffer.itemsize)
    view.size = buffer.itemsize
    if buffer.ndim == 2:
        view.rows = buffer.shape[0]
        view.row_step = buffer.strides[0]
    else:
        view.rows = 1
        view.row_step = 0
    view.columns = buffer.shape[buffer.ndim - 1]
    view.column_step = buffer.strides[buffer.ndim - 1]
    return True


cdef inline ArrayView view_of(array) except *:
    """Return an `ArrayView` of an array, which the caller must keep alive.

    Unlike `matrix_of`, this needs no compiled copy of the caller for each dtype.
    """
    cdef Py_buffer buffer
    cdef ArrayView view = ArrayView(NULL, 0, 0, 0, 0, 0, 0)
    PyObject_GetBuffer(array, &buffer, PyBUF_RECORDS_RO)
    cdef bint native = fill_view(&buffer, &view)
    PyBuffer_Release(&buffer)
    require(native)
    return view


cdef inline const char* address(
    const ArrayView* X, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    """Return the address of one cell of X."""
    return X.cells + row * X.row_step + column * X.column_step


cdef inline void widen_as(
    const cell* cells, Py_ssize_t n, Py_ssize_t step, double* out, Py_ssize_t out_step
) noexcept nogil:
    """Convert `n` cells of one type to doubles. `step` is in bytes, and `out_step` in items."""
    cdef Py_ssize_t i
    # Adjacent cells have a loop of their own, which the compiler can vectorise.
    if step == sizeof(cell) and out_step == 1:
        for i in range(n):
            out[i] = <double>cells[i]
    else:
        for i in range(n):
            out[i * out_step] = <double>(<const cell*>(<const char*>cells + i * step))[0]


cdef inline void widen(
    int type, const char* cells, Py_ssize_t n, Py_ssize_t step, double* out, Py_ssize_t out_step
) noexcept nogil:
    """Convert `n` cells that are `step` bytes apart to doubles that are `out_step` items apart."""
    if type == NBF_F64:
        widen_as(<const double*>cells, n, step, out, out_step)
    elif type == NBF_F32:
        widen_as(<const float*>cells, n, step, out, out_step)
    elif type == NBF_I64:
        widen_as(<const int64_t*>cells, n, step, out, out_step)
    elif type == NBF_U64:
        widen_as(<const uint64_t*>cells, n, step, out, out_step)
    elif type == NBF_I32:
        widen_as(<const int32_t*>cells, n, step, out, out_step)
    elif type == NBF_U32:
        widen_as(<const uint32_t*>cells, n, step, out, out_step)
    elif type == NBF_I16:
        widen_as(<const int16_t*>cells, n, step, out, out_step)
    elif type == NBF_U16:
        widen_as(<const uint16_t*>cells, n, step, out, out_step)
    elif type == NBF_I8:
        widen_as(<const int8_t*>cells, n, step, out, out_step)
    else:
        widen_as(<const uint8_t*>cells, n, step, out, out_step)


cdef inline double value_at(const ArrayView* X, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    """Return one cell of X as a double."""
    cdef double value = 0
    widen(X.type, address(X, row, column), 1, 0, &value, 0)
    return value


cdef inline int inspect(double value) noexcept nogil:
    """Return whichever of HAS_NAN, HAS_INFINITY and HAS_NEGATIVE apply to the value."""
    return (
        HAS_NAN * (value != value)
        | HAS_INFINITY * (fabs(value) > DBL_MAX)
        | HAS_NEGATIVE * (value < 0)
    )


cdef inline bint is_fraction(double value) noexcept nogil:
    """Return whether the value is finite and not whole. From 2^52 on, every double is whole."""
    return fabs(value) < 4503599627370496.0 and <double><int64_t>value != value


# Some consecutive rows of some of X's columns.
cdef struct Block:
    Py_ssize_t row, rows  # the first row, and how many there are
    Py_ssize_t first, columns  # the first column, as an index into `sources`, and how many
    const Py_ssize_t* sources  # ascending columns of X, or NULL to take them all


cdef inline Py_ssize_t tiles(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """Return how many tiles of `size` items it takes to cover `count` items."""
    return (count + size - 1) // size


cdef inline Block block_at(
    Py_ssize_t row, Py_ssize_t rows, Py_ssize_t tile, Py_ssize_t width, Py_ssize_t count,
    const Py_ssize_t* sources,
) noexcept nogil:
    """Return the block at position `tile`, when `count` columns are taken `width` at a time."""
    cdef Py_ssize_t first = tile * width
    return Block(row, rows, first, min(width, count - first), sources)


cdef inline Py_ssize_t source(const Block* block, Py_ssize_t c) noexcept nogil:
    """Return the index in X of the block's column c."""
    return block.sources[block.first + c] if block.sources != NULL else block.first + c


cdef inline bint lies_in_rows(const ArrayView* X, const Block* block) noexcept nogil:
    """Return whether each row of the block is one run of adjacent cells."""
    return (
        X.column_step == X.size
        and source(block, block.columns - 1) - source(block, 0) == block.columns - 1
    )


cdef inline void prefetch_below(
    const ArrayView* X, const Block* block, Py_ssize_t c
) noexcept nogil:
    """Prefetch the next block's part of column c, if the column is contiguous.

    A column-major array is read in more streams than the hardware follows.
    """
    cdef uintptr_t start = <uintptr_t>address(X, block.row, source(block, c))
    cdef Py_ssize_t length = block.rows * X.size
    cdef Py_ssize_t byte
    if X.row_step == X.size:
        for byte in range(0, length, 64):  # once for each cache line
            NBF_PREFETCH(start + length + byte)


cdef inline const nbf_loops* int_loops(Py_ssize_t length) noexcept nogil:
    """Return the widest integer loops whose vector is sure to fit `length` adjacent cells."""
    return simd.wide if length >= INT_LANES else simd.narrow


cdef inline nbf_lines rows_as_lines(const ArrayView* X, const Block* block) noexcept nogil:
    """Describe a block to the integer loops, row by row. Each row's cells must be adjacent."""
    return nbf_lines(
        cells=address(X, block.row, source(block, 0)), type=X.type, across=True, count=block.rows,
        length=block.columns, step=X.row_step,
    )


cdef inline nbf_lines column_as_line(
    const ArrayView* X, const Block* block, Py_ssize_t c, double* spare
) noexcept nogil:
    """Describe the block's column c to the integer loops, as one run of adjacent cells.

    If they cannot read the column in place, it is first converted to doubles in `spare`.
    """
    cdef const char* cells = address(X, block.row, source(block, c))
    prefetch_below(X, block, c)
    if X.row_step == X.size and has_vector_load(X):
        return nbf_lines(cells=cells, type=X.type, across=False, count=1, length=block.rows, step=0)
    widen(X.type, cells, block.rows, X.row_step, spare, 1)
    return nbf_lines(
        cells=<const char*>spare, type=NBF_F64, across=False, count=1, length=block.rows, step=0
    )


cdef inline nbf_ranges ranges_from(const Encoding* encoding, Py_ssize_t j) noexcept nogil:
    """Return the ranges to which the encoding clamps its columns, from column j on."""
    cdef const nbf_ranges* ranges = &encoding.ranges
    return nbf_ranges(ranges.low + j, ranges.high + j, ranges.scale + j, ranges.base + j)


cdef inline void search_cuts(
    const Coder* coder, const double* values, Py_ssize_t n, Py_ssize_t step, uint32_t* out,
    uintptr_t ahead, uintptr_t ahead_step,
) noexcept nogil:
    """Write the offsets of `n` values of a binned column, in a table whose rows are `step` apart.

    The coder must have a grid: equal intervals, which place most values among the cut points
    without a search. The caller must correct the offsets of NaNs.
    """
    cdef uint8_t doubts[TILE_ROWS]  # 1 for each value that the grid could not place
    cdef const uint8_t* doubt = doubts
    cdef Py_ssize_t r
    cdef uint32_t first_bin_offset = <uint32_t>((coder.first + 1) * step)
    cdef bint has_doubts = simd.wide.find_intervals(
        &coder.grid, values, n, first_bin_offset, <uint32_t>step, out, doubts, ahead, ahead_step
    )
    if not has_doubts:
        return
    # Search exactly for the few values that the grid could not place.
    while True:
        doubt = <const uint8_t*>memchr(doubt, 1, &doubts[0] + n - doubt)
        if doubt == NULL:
            return
        r = doubt - &doubts[0]
        doubt = doubt + 1
        out[r] = <uint32_t>(slot_of(coder, values[r]) * step)


cdef inline int search_column(
    const ArrayView* X, const Block* block, Py_ssize_t c, const Encoding* encoding,
    uint32_t* out, Py_ssize_t out_step,
) noexcept nogil:
    """Find the offsets of the block's column c by searching, and return its HAS_ flags.

    The offsets are written `out_step` apart. The column may hold any values.
    """
    cdef double values[TILE_ROWS]
    cdef Coder coder = encoding.coders[block.first + c]  # a copy, which `out` cannot overwrite
    cdef Py_ssize_t rows = block.rows
    cdef Py_ssize_t step = encoding.step
    cdef Py_ssize_t j = source(block, c)
    cdef uint32_t missing_offset = <uint32_t>((coder.first - 1) * step)
    cdef int flags = 0
    cdef Py_ssize_t r
    # In a row-major array, each column prefetches its own share of the rows below the block.
    cdef uintptr_t ahead = <uintptr_t>address(X, block.row, 0) + rows * (X.row_step + j * X.size)
    cdef uintptr_t ahead_step = X.size if X.column_step == X.size else 0
    widen(X.type, address(X, block.row, j), rows, X.row_step, values, 1)
    cdef bint has_grid = coder.mode == BY_CUT and coder.grid.squares != NULL
    if has_grid and rows >= INT_LANES and out_step == 1:
        search_cuts(&coder, values, rows, step, out, ahead, ahead_step)
    else:
        for r in range(rows):
            NBF_PREFETCH(ahead + r * ahead_step)
            out[r * out_step] = <uint32_t>(slot_of(&coder, values[r]) * step)
    if coder.mode == BY_CODE:
        for r in range(rows):
            flags |= inspect(values[r]) | HAS_FRACTION * is_fraction(values[r])
    elif rows == 1 or not simd.wide.within(values, rows, -DBL_MAX, <uintptr_t>out):
        # Some value may not be finite. Flag it, and give each NaN the offset of a missing value.
        for r in range(rows):
            flags |= inspect(values[r])
            out[r * out_step] = out[r * out_step] if values[r] == values[r] else missing_offset
    return flags


cdef inline bint may_clamp(
    const ArrayView* X, const Block* block, const Encoding* encoding, Py_ssize_t c
) noexcept nogil:
    """Return whether to try encoding column c as whole numbers, by clamping to its range.

    The column's coder must allow it. The try would be wasted if the first value is a fraction.
    """
    if not encoding.coders[block.first + c].direct:
        return False
    if X.type < NBF_F32:  # the tags before NBF_F32 are all of integers
        return True
    return not is_fraction(value_at(X, block.row, source(block, c)))


cdef inline bint may_clamp_any(
    const ArrayView* X, const Block* block, const Encoding* encoding
) noexcept nogil:
    """Return whether any of the block's columns may be encoded by clamping."""
    cdef Py_ssize_t c
    for c in range(block.columns):
        if may_clamp(X, block, encoding, c):
            return True
    return False


cdef inline int finish_clamped_rows(
    const ArrayView* X, const Block* block, const Encoding* encoding, uint32_t* out
) noexcept nogil:
    """Correct the columns of a row-major tile for which clamping did not give the offsets.

    A column that cannot be clamped is searched, and the flags of those columns are returned. For a
    `mapped` column, clamping gave an index into the encoding's map, which holds the offset.
    """
    cdef Py_ssize_t mapped[TILE_COLUMNS]
    cdef Py_ssize_t n_mapped = 0
    cdef int flags = 0
    cdef Py_ssize_t _r, c
    for c in range(block.columns):
        if not encoding.coders[block.first + c].direct:
            flags |= search_column(X, block, c, encoding, out + c, block.columns)
        elif encoding.coders[block.first + c].mapped:
            mapped[n_mapped] = c
            n_mapped += 1
    if n_mapped:
        for _r in range(block.rows):
            for c in range(n_mapped):
                out[mapped[c]] = encoding.map[out[mapped[c]]]
            out += block.columns
    return flags


cdef inline Py_ssize_t offsets_room(Py_ssize_t rows) noexcept nogil:
    """Return how many offsets a tile may need, with the padding after each column."""
    return (rows + OFFSET_PADDING) * TILE_COLUMNS


cdef inline int read_offsets(
    const ArrayView* X, const Block* block, const Encoding* encoding, uint32_t* out, nbf_tile* tile
) noexcept nogil:
    """Write a block's table offsets to `out`, describe them in `tile`, and return the HAS_ flags.

    The tile is row-major if the block's rows are contiguous and can be clamped as whole numbers.
    Otherwise it is column-major. `out` must have `offsets_room(block.rows)` items.
    """
    cdef double spare[TILE_ROWS]
    cdef nbf_ranges ranges = ranges_from(encoding, block.first)
    cdef nbf_lines lines
    cdef const Coder* coder
    cdef Py_ssize_t r, c
    cdef uintptr_t ahead
    cdef int found  # by clamping: NBF_NOT_INT32 if it failed, and NBF_SIGN if a cell is negative
    cdef int flags = 0
    # Try to clamp the whole block at once, row by row.
    if has_vector_load(X) and lies_in_rows(X, block) and may_clamp_any(X, block, encoding):
        lines = rows_as_lines(X, block)
        found = int_loops(block.columns).clamp(&lines, &ranges, out)
        if not found & NBF_NOT_INT32:
            # Each block of these rows prefetches its own share of the rows below.
            ahead = <uintptr_t>address(X, block.row, 0)
            ahead += <uintptr_t>(block.rows * (X.row_step + source(block, 0) * X.size))
            tile[0] = nbf_tile(
                cells=out, rows=block.rows, columns=block.columns, row_step=block.columns,
                column_step=1, ahead=ahead, ahead_step=X.size,
            )
            return finish_clamped_rows(X, block, encoding, out) | (HAS_NEGATIVE if found else 0)

    # Otherwise go column by column: clamp each one if that works, and search it if not.
    cdef Py_ssize_t padding = OFFSET_PADDING * (block.rows > 1)  # a single row needs none
    tile[0] = nbf_tile(
        cells=out, rows=block.rows, columns=block.columns, row_step=1,
        column_step=block.rows + padding, ahead=<uintptr_t>out, ahead_step=0,
    )
    for c in range(block.columns):
        coder = &encoding.coders[block.first + c]
        found = NBF_NOT_INT32
        if block.rows >= INT_LANES and may_clamp(X, block, encoding, c):
            lines = column_as_line(X, block, c, spare)
            ranges = ranges_from(encoding, block.first + c)
            found = simd.wide.clamp(&lines, &ranges, out)
        if found & NBF_NOT_INT32:
            flags |= search_column(X, block, c, encoding, out, 1)
        else:
            flags |= HAS_NEGATIVE if found else 0
            if coder.mapped:
                for r in range(block.rows):
                    out[r] = encoding.map[out[r]]
        out += tile.column_step
    return flags


cdef inline int check_values(
    const double* values, Py_ssize_t n, const Rules* rules, double* out, uintptr_t ahead
) noexcept nogil:
    """Check `n` adjacent values against a model's rules, and return their HAS_ flags.

    If the rules have a threshold, the values are also binarised into `out`. Rules that refuse
    nothing leave the checks to the caller.
    """
    cdef Py_ssize_t i
    cdef int flags = 0
    cdef double least = 0 if rules.refused & HAS_NEGATIVE else -DBL_MAX
    # Look at the values one by one only if the quick test finds one that is out of range.
    if rules.refused and not simd.wide.within(values, n, least, ahead):
        for i in range(n):
            flags |= inspect(values[i])
    if rules.refused & HAS_NOT_BINARY:
        for i in range(n):
            flags |= HAS_NOT_BINARY * ((values[i] != 0) & (values[i] != 1))
    if has_threshold(rules):
        if rules.refused:
            ahead = <uintptr_t>out  # the test above has already prefetched from `ahead`
        simd.wide.binarise(values, n, rules.threshold, out, ahead)
    return flags


cdef inline int read_values(
    const ArrayView* X, const Block* block, const Rules* rules, bint padded, double* out,
    nbf_tile* tile,
) noexcept nogil:
    """Read a block as row-major doubles, describe them in `tile`, and return the HAS_ flags.

    The values are checked, and binarised if the rules have a threshold. The tile points into X if
    nothing had to be converted, and otherwise into `out`. If `padded`, each row can be read up to
    a multiple of four columns. The tile also tells the caller's loop which rows to prefetch.
    """
    cdef Py_ssize_t n_columns = block.columns
    cdef Py_ssize_t out_step = (n_columns + 3) & ~3 if padded else n_columns
    cdef bint needs_padding = out_step != n_columns
    cdef const char* start = address(X, block.row, source(block, 0))
    cdef const double* values = out
    cdef Py_ssize_t values_step = out_step
    cdef bint rows_are_contiguous = lies_in_rows(X, block)
    cdef bint block_is_contiguous = rows_are_contiguous and (
        X.row_step == n_columns * X.size or block.rows == 1
    )
    cdef const double* row
    cdef Py_ssize_t r, c
    cdef int flags = 0

    # Use the cells in place if possible. Otherwise convert them all at once, or row by row, or
    # column by column if the rows are scattered or short.
    if rows_are_contiguous and X.type == NBF_F64 and not needs_padding:
        values = <const double*>start
        values_step = X.row_step // 8
    elif block_is_contiguous and not needs_padding:
        widen(X.type, start, block.rows * n_columns, X.size, out, 1)
    elif rows_are_contiguous and n_columns >= 8:
        for r in range(block.rows):
            widen(X.type, start + r * X.row_step, n_columns, X.size, out + r * out_step, 1)
    else:
        for c in range(n_columns):
            prefetch_below(X, block, c)
            widen(
                X.type, address(X, block.row, source(block, c)), block.rows, X.row_step,
                out + c, out_step,
            )
    if needs_padding:
        for c in range(n_columns, out_step):
            for r in range(block.rows):
                out[r * out_step + c] = 0

    cdef Py_ssize_t block_bytes = block.rows * n_columns * X.size
    cdef uintptr_t below = <uintptr_t>start + <uintptr_t>max(block_bytes, LEAST_AHEAD)
    if values_step == out_step:
        flags = check_values(values, block.rows * out_step, rules, out, <uintptr_t>values)
    else:
        # The rows are in X and do not follow each other. Each prefetches the cells after its end.
        for r in range(block.rows):
            row = values + r * values_step
            flags |= check_values(
                row, n_columns, rules, out + r * out_step, <uintptr_t>row + 8 * n_columns
            )
    if has_threshold(rules):  # the binarised values are in `out`
        values = out
        values_step = out_step
    tile[0] = nbf_tile(
        cells=values, rows=block.rows, columns=n_columns, row_step=values_step, column_step=1,
        ahead=<uintptr_t>values, ahead_step=0,
    )
    if block_is_contiguous:
        tile.ahead = below
        tile.ahead_step = X.size
    return flags


cdef inline Py_ssize_t lookup_width(const Encoding* encoding) noexcept nogil:
    """Return how many columns a block takes, so that their part of the table fits the L1 cache."""
    # The scoring loop reads up to 12 doubles of a table row at a time. A block is allowed 24 KiB.
    cdef Py_ssize_t bytes_per_column = encoding.mean_table_rows * min(encoding.step, 12) * 8
    cdef Py_ssize_t columns_in_cache = (24 * 1024 // bytes_per_column) & ~7
    cdef Py_ssize_t most_columns = min(max(16, columns_in_cache), 32)
    # Share the columns evenly among the blocks, and round up to whole vectors.
    cdef Py_ssize_t n_blocks = tiles(encoding.count, most_columns)
    cdef Py_ssize_t columns_per_block = tiles(encoding.count, n_blocks)
    return tiles(columns_per_block, INT_LANES) * INT_LANES
