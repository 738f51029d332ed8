# cython: language_level=3, wraparound=False, cdivision=True
# Reads a block of the caller's array, in its own dtype and layout, as a tile of table offsets or of
# doubles. Offsets are clamped as they are made, so they are valid even if another thread changes
# the array.
#
# A block says which rows and columns to read, and a tile holds the result. The readers take at most
# TILE_ROWS rows and TILE_COLUMNS columns at once, which their buffers on the stack rely on. A
# reader that returns an int returns the HAS_ flags of the values that it read.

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
    LEAST_AHEAD = 2048  # bytes, from what is read to what is prefetched
    INT_LANES = 8  # the most that any path has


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
    cdef Py_ssize_t j
    require(sources.shape[0] > 0)
    for j in range(sources.shape[0]):
        require((sources[j - 1] if j else -1) < sources[j] < n_columns)
    return 0


cdef inline int type_of(bint real, bint signed, Py_ssize_t size) noexcept nogil:
    """Return the NBF_ tag of a type of number that has `size` bytes."""
    if real:
        return NBF_F32 if size == 4 else NBF_F64
    if signed:
        return NBF_I8 if size == 1 else NBF_I16 if size == 2 else NBF_I32 if size == 4 else NBF_I64
    return NBF_U8 if size == 1 else NBF_U16 if size == 2 else NBF_U32 if size == 4 else NBF_U64


cdef inline ArrayView matrix_of(const cell[:, :] X) noexcept nogil:
    """Return a typed memoryview as an `ArrayView`, whose steps are in bytes."""
    cdef ArrayView matrix
    matrix.cells = <const char*>&X[0, 0] if X.shape[0] and X.shape[1] else NULL
    matrix.size = sizeof(cell)
    matrix.type = type_of(
        cell is float or cell is double,
        cell is int8_t or cell is int16_t or cell is int32_t or cell is int64_t,
        sizeof(cell),
    )
    matrix.rows = X.shape[0]
    matrix.columns = X.shape[1]
    matrix.row_step = X.strides[0]
    matrix.column_step = X.strides[1]
    return matrix


cdef inline bint fill_view(const Py_buffer* buffer, ArrayView* view) noexcept:
    """Describe a buffer in `view`, or return False unless it is an array of native numbers.

    It may have one dimension or two. One dimension is taken as one row.
    """
    cdef char code = buffer.format[0] if buffer.format[0] and not buffer.format[1] else 0
    cdef Py_ssize_t last = buffer.ndim - 1
    if not 0 <= last <= 1 or code not in b"fdbhilqBHILQ?":
        return False
    view[0] = ArrayView(
        <const char*>buffer.buf, type_of(code in b"fd", code in b"bhilq", buffer.itemsize),
        buffer.itemsize, buffer.shape[0] if last else 1, buffer.shape[last],
        buffer.strides[0] if last else 0, buffer.strides[last],
    )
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
    return X.cells + row * X.row_step + column * X.column_step


cdef inline void widen_as(
    const cell* cells, Py_ssize_t n, Py_ssize_t step, double* out, Py_ssize_t out_step
) noexcept nogil:
    cdef Py_ssize_t i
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


# Some rows of some columns. `sources` are ascending; NULL means first, first + 1, ...
cdef struct Block:
    Py_ssize_t row, rows, first, columns
    const Py_ssize_t* sources


cdef inline Py_ssize_t tiles(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """Return how many tiles of `size` items it takes to cover `count` items."""
    return (count + size - 1) // size


cdef inline Block block_at(
    Py_ssize_t row, Py_ssize_t rows, Py_ssize_t tile, Py_ssize_t width, Py_ssize_t count,
    const Py_ssize_t* sources,
) noexcept nogil:
    """Return the block at position `tile`, when `count` columns are taken `width` at a time."""
    return Block(row, rows, tile * width, min(width, count - tile * width), sources)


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
    cdef Py_ssize_t line, length = block.rows * X.size
    if X.row_step == X.size:
        for line in range(0, length, 64):
            NBF_PREFETCH(start + length + line)


cdef inline const nbf_loops* int_loops(Py_ssize_t length) noexcept nogil:
    """Return the widest integer loops whose vector is sure to fit a line of `length` cells."""
    return simd.wide if length >= INT_LANES else simd.narrow


cdef inline nbf_lines rows_as_lines(const ArrayView* X, const Block* block) noexcept nogil:
    return nbf_lines(
        address(X, block.row, source(block, 0)), X.type, True, block.rows, block.columns, X.row_step
    )


cdef inline nbf_lines column_as_line(
    const ArrayView* X, const Block* block, Py_ssize_t c, double* spare
) noexcept nogil:
    """Return column c as one line for the integer loops, converted into `spare` if need be."""
    cdef const char* cells = address(X, block.row, source(block, c))
    prefetch_below(X, block, c)
    if X.row_step == X.size and X.type <= NBF_F64:
        return nbf_lines(cells, X.type, False, 1, block.rows, 0)
    widen(X.type, cells, block.rows, X.row_step, spare, 1)
    return nbf_lines(<const char*>spare, NBF_F64, False, 1, block.rows, 0)


cdef inline nbf_ranges ranges_from(const Encoding* encoding, Py_ssize_t j) noexcept nogil:
    """Return the encoding's ranges from column j on."""
    cdef const nbf_ranges* r = &encoding.ranges
    return nbf_ranges(r.low + j, r.high + j, r.scale + j, r.base + j)


cdef inline void search_cuts(
    const Coder* coder, const double* values, Py_ssize_t n, Py_ssize_t step, uint32_t* out,
    uintptr_t ahead, uintptr_t ahead_step,
) noexcept nogil:
    """Write the offset of each value, for cut points that have a grid. The caller handles NaN."""
    cdef uint8_t doubts[TILE_ROWS]
    cdef const uint8_t* doubt = doubts
    cdef Py_ssize_t r
    cdef uint32_t base = <uint32_t>((coder.first + 1) * step)
    if not simd.wide.find_intervals(
        &coder.grid, values, n, base, <uint32_t>step, out, doubts, ahead, ahead_step
    ):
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
    """Write the offsets of the block's column c, `out_step` apart, and return the flags.

    This is the general way, which takes any value. Clamping is quicker, but takes only whole
    numbers.
    """
    cdef double values[TILE_ROWS]
    cdef Coder coder = encoding.coders[block.first + c]  # a copy, which `out` cannot overwrite
    cdef Py_ssize_t r, rows = block.rows, step = encoding.step, j = source(block, c)
    cdef uint32_t missing = <uint32_t>((coder.first - 1) * step)
    cdef int flags = 0
    # Between them, the columns of a row-major array prefetch the rows below.
    cdef uintptr_t ahead = <uintptr_t>address(X, block.row, 0) + rows * (X.row_step + j * X.size)
    cdef uintptr_t ahead_step = X.size if X.column_step == X.size else 0
    widen(X.type, address(X, block.row, j), rows, X.row_step, values, 1)
    if coder.mode == BY_CUT and coder.grid.squares != NULL and rows >= INT_LANES and out_step == 1:
        search_cuts(&coder, values, rows, step, out, ahead, ahead_step)
    else:
        for r in range(rows):
            NBF_PREFETCH(ahead + r * ahead_step)
            out[r * out_step] = <uint32_t>(slot_of(&coder, values[r]) * step)
    if coder.mode == BY_CODE:
        for r in range(rows):
            flags |= inspect(values[r]) | HAS_FRACTION * is_fraction(values[r])
    elif rows == 1 or not simd.wide.within(values, rows, -DBL_MAX, <uintptr_t>out):
        for r in range(rows):
            flags |= inspect(values[r])
            out[r * out_step] = out[r * out_step] if values[r] == values[r] else missing
    return flags


cdef inline bint may_clamp(
    const ArrayView* X, const Block* block, const Encoding* encoding, Py_ssize_t c
) noexcept nogil:
    """Return whether to try encoding column c as whole numbers, by clamping to its range.

    A column that begins with a fraction is searched without such a try.
    """
    if not encoding.coders[block.first + c].direct:
        return False
    return X.type < NBF_F32 or not is_fraction(value_at(X, block.row, source(block, c)))


cdef inline bint clamps_rows(
    const ArrayView* X, const Block* block, const Encoding* encoding
) noexcept nogil:
    """Return whether any of the block's columns may be encoded by clamping."""
    cdef Py_ssize_t c
    for c in range(block.columns):
        if may_clamp(X, block, encoding, c):
            return True
    return False


cdef inline int finish_rows(
    const ArrayView* X, const Block* block, const Encoding* encoding, uint32_t* out
) noexcept nogil:
    """Redo the columns of a clamped row-major tile that need the map or a search."""
    cdef Py_ssize_t mapped[TILE_COLUMNS]
    cdef Py_ssize_t _r, c, n_mapped = 0
    cdef int flags = 0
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
    return (rows + 16) * TILE_COLUMNS


cdef inline int read_offsets(
    const ArrayView* X, const Block* block, const Encoding* encoding, uint32_t* out, nbf_tile* tile
) noexcept nogil:
    """Write a block's table offsets to `out`, describe them in `tile`, and return the flags.

    The tile is row-major if the block's rows are contiguous and can be clamped as whole numbers.
    Otherwise it is column-major. `out` must have `offsets_room(block.rows)` items.
    """
    cdef double spare[TILE_ROWS]
    cdef nbf_ranges ranges = ranges_from(encoding, block.first)
    cdef nbf_lines lines
    cdef const Coder* coder
    cdef Py_ssize_t r, c
    cdef int found, flags = 0
    if X.type <= NBF_F64 and lies_in_rows(X, block) and clamps_rows(X, block, encoding):
        lines = rows_as_lines(X, block)
        found = int_loops(block.columns).clamp(&lines, &ranges, out)
        if not found & NBF_NOT_INT32:
            # Between them, these rows' blocks prefetch the rows below.
            tile[0] = nbf_tile(
                out, block.rows, block.columns, block.columns, 1,
                <uintptr_t>address(X, block.row, 0)
                + <uintptr_t>(block.rows * (X.row_step + source(block, 0) * X.size)),
                X.size,
            )
            return finish_rows(X, block, encoding, out) | (HAS_NEGATIVE if found else 0)
    # The padding keeps the columns out of one cache set.
    tile[0] = nbf_tile(
        out, block.rows, block.columns, 1, block.rows + 16 * (block.rows > 1), <uintptr_t>out, 0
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
    """Check a run of values, and binarise it into `out` if the rules have a threshold.

    Rules that refuse nothing leave the checks to the caller.
    """
    cdef Py_ssize_t i
    cdef int flags = 0
    cdef double least = 0 if rules.refused & HAS_NEGATIVE else -DBL_MAX
    if rules.refused and not simd.wide.within(values, n, least, ahead):
        for i in range(n):
            flags |= inspect(values[i])
    if rules.refused & HAS_NOT_BINARY:
        for i in range(n):
            flags |= HAS_NOT_BINARY * ((values[i] != 0) & (values[i] != 1))
    if has_threshold(rules):
        ahead = <uintptr_t>out if rules.refused else ahead  # which the check has prefetched
        simd.wide.binarise(values, n, rules.threshold, out, ahead)
    return flags


cdef inline int read_values(
    const ArrayView* X, const Block* block, const Rules* rules, bint padded, double* out,
    nbf_tile* tile,
) noexcept nogil:
    """Give a block as checked, row-major doubles: in place if it is that already, else in `out`.

    If `padded`, each row can be read up to a multiple of four columns. The caller's loop
    prefetches the next rows.
    """
    cdef Py_ssize_t r, c, n = block.columns
    cdef Py_ssize_t step = (n + 3) & ~3 if padded else n
    cdef const char* start = address(X, block.row, source(block, 0))
    cdef const double* values = out
    cdef Py_ssize_t values_step = step
    cdef bint in_rows = lies_in_rows(X, block)
    cdef bint one_run = in_rows and (X.row_step == n * X.size or block.rows == 1)
    cdef int flags = 0
    if in_rows and X.type == NBF_F64 and step == n:
        values = <const double*>start
        values_step = X.row_step // 8
    elif one_run and step == n:
        widen(X.type, start, block.rows * n, X.size, out, 1)
    elif in_rows and n >= 8:
        for r in range(block.rows):
            widen(X.type, start + r * X.row_step, n, X.size, out + r * step, 1)
    else:
        for c in range(n):
            prefetch_below(X, block, c)
            widen(
                X.type, address(X, block.row, source(block, c)), block.rows, X.row_step,
                out + c, step,
            )
    if step != n:
        for c in range(n, step):
            for r in range(block.rows):
                out[r * step + c] = 0
    cdef uintptr_t below = <uintptr_t>start + <uintptr_t>max(block.rows * n * X.size, LEAST_AHEAD)
    if values_step == step:
        flags = check_values(values, block.rows * step, rules, out, <uintptr_t>values)
    else:
        for r in range(block.rows):
            flags |= check_values(
                values + r * values_step, n, rules, out + r * step,
                <uintptr_t>(values + r * values_step) + 8 * n,
            )
    if has_threshold(rules):
        values = out
        values_step = step
    tile[0] = nbf_tile(values, block.rows, n, values_step, 1, <uintptr_t>values, 0)
    if one_run:
        tile.ahead = below
        tile.ahead_step = X.size
    return flags


cdef inline Py_ssize_t lookup_width(const Encoding* encoding) noexcept nogil:
    """Return how many columns a block takes, so that their part of the table fits the L1 cache."""
    # A panel reads up to 12 doubles of a table row at a time, and a block is allowed 24 KiB.
    cdef Py_ssize_t column_bytes = encoding.mean_table_rows * min(encoding.step, 12) * 8
    cdef Py_ssize_t most = min(max(16, 24576 // column_bytes & ~7), 32)
    # Share the columns evenly among the blocks, and round up to whole vectors.
    return tiles(tiles(encoding.count, tiles(encoding.count, most)), INT_LANES) * INT_LANES
