# The tables of the first pass. A cost is how far a term lies below the largest in its line, plus
# an amount that is the same for all classes. So the best class has the least cost, and no sum of
# costs cancels: its rounding error is a share of the sum itself.

cdef double ROUNDOFF = 1.1 * 2.0 ** -24  # float32's, and a tenth more for the errors of errors
# Every cost includes this share of its term's size, so that the float64 pass's own rounding, which
# goes by those sizes, is a share of the cost too.
cdef double SIZE_SHARE = 2.0 ** -20
# With coefficients between these two, underflow costs a row less than UNDERFLOW in all.
cdef double SMALLEST = 2.0 ** -100, LARGEST = 2.0 ** 40, UNDERFLOW = 2.0 ** -60
cdef double MOST_UNITS = 65000  # what a sum of finite uint16 costs may reach; 65535 is impossible


# The finite terms of one line: the largest, how far below it they reach, and the largest in size.
cdef struct Extent:
    double top, range, size


cdef inline Extent extent_of(const double* line, Py_ssize_t n) noexcept nogil:
    cdef double top = -INFINITY, bottom = INFINITY
    cdef Py_ssize_t k
    for k in range(n):
        top = max(top, line[k])
        bottom = min(bottom, line[k] if line[k] > -INFINITY else INFINITY)
    if top == -INFINITY:
        return Extent(0, 0, 0)
    return Extent(top, top - bottom, max(fabs(top), fabs(bottom)))


cdef inline Extent extent_of_slots(
    const Compiled* model, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    """The largest range and size among these lines of the look-up table."""
    cdef Extent extent, most = Extent(0, 0, 0)
    cdef Py_ssize_t slot
    for slot in range(begin, end):
        extent = extent_of(model.lookup + slot * model.width, model.n_classes)
        most.range, most.size = max(most.range, extent.range), max(most.size, extent.size)
    return most


cdef inline float unit_for(double extent) noexcept nogil:
    return <float>max(extent / MOST_UNITS, SMALLEST)


cdef void quantise(
    const double* table, Py_ssize_t lines, const Compiled* model, float unit, Py_ssize_t step,
    uint16_t* out,
) noexcept nogil:
    """Costs in whole units, rounded down: each is less than one unit too small."""
    cdef Py_ssize_t line, k, n = model.n_classes
    cdef double top, per_unit = 1 / <double>unit
    for line in range(lines):
        top = extent_of(table + line * model.width, n).top
        for k in range(n):
            out[line * step + k] = <uint16_t><int>min(
                (top - table[line * model.width + k]) * per_unit, 65535.0
            )


cdef class Costs:
    """One model's tables for the first pass: for dense rows, or else for `sparse` ones.

    The true cost of a class is within `error` + `relative` times its computed one, once the units
    that were rounded away, at most `dropped`, are added. For a sparse row `dropped` is for each
    unit of its values' sum. `usable` is False if a term is too large or too small for that to hold.
    """

    cdef const Compiled* model
    cdef list held
    cdef Py_ssize_t width, line_step, lookup_columns
    cdef float unit
    cdef const float* start
    cdef const Encoding* encoding
    cdef const uint16_t* units
    cdef const float* lines
    cdef const float* shift
    cdef const double* centre
    cdef public double relative, error, dropped
    cdef readonly bint usable, sparse

    def __cinit__(self, kernel, encoder, bint sparse):
        """`encoder` is the model's, if it has one."""
        cdef const Compiled* model = model_of(kernel)
        cdef Py_ssize_t k, n = model.n_classes, columns = model.n_columns
        cdef double sizes = 0
        require((encoder is None) == (model.encoding == NULL) and not model.n_computed)
        require(not model.vetoes and 1 < n < 1 << 20 and (model.bounded or not model.linear.size))
        require(model.linear.size or not sparse)
        self.model, self.held, self.sparse, self.usable = model, [kernel], sparse, True
        self.width = (n + 7) & ~7 if encoder is None or n <= 8 else (n + 15) & ~15
        columns += model.encoding.n_pairs if encoder is not None else 0
        # A sum runs over a tile's columns, and then over the tiles.
        self.relative = (min(columns, <Py_ssize_t>TILE_COLUMNS) + columns / 8.0 + 12) * ROUNDOFF
        if sparse:  # each row adds its own entries
            self.relative = 12 * ROUNDOFF
        self.error = UNDERFLOW
        if encoder is not None:
            sizes = self.make_lookups(encoder)
        if model.gaussians.count:
            self.make_gaussians()
        if sparse:
            self.make_sparse()
        elif model.linear.size:
            self.make_linear()
        cdef Extent bias = extent_of(model.bias, n)
        cdef float* start = <float*>self.zeros(4 * self.width)
        for k in range(self.width):
            start[k] = INFINITY
            if k < n and model.bias[k] > -INFINITY:
                start[k] = <float>min(
                    bias.top - model.bias[k] + SIZE_SHARE * (bias.size + sizes), LARGEST * LARGEST
                )
        self.start = start
        self.usable &= self.relative < 0.02 and bias.size + sizes < LARGEST

    cdef void* zeros(self, Py_ssize_t size) except NULL:
        self.held.append(scratch(size))
        return memset(start_of(self.held[len(self.held) - 1]), 0, size)

    cdef double make_lookups(self, encoder) except -1:
        """Returns the most that a row's terms can add up to in size."""
        cdef const Compiled* model = self.model
        cdef Py_ssize_t j, begin, end
        cdef Py_ssize_t count = model.encoding.count, n_pairs = model.encoding.n_pairs
        cdef double widest = 0, sizes = 0, block = 0
        cdef const Pair* pairs = model.encoding.pairs
        cdef const Coder* coder
        cdef Extent extent
        self.held.append(encoder.with_step(self.width))
        self.encoding = encoding_of(self.held[len(self.held) - 1])
        # A block of columns is summed in uint16, and its part of the table should fit the L1 cache.
        cdef Py_ssize_t column_bytes = 2 * min(self.width, 32) * model.encoding.mean_table_rows
        cdef Py_ssize_t most = min(max(16, 24576 // column_bytes & ~7), 64)
        self.lookup_columns = (tiles(count, tiles(count, most)) + 7) & ~7
        for j in range(count):
            coder = &model.encoding.coders[j]
            extent = extent_of_slots(model, coder.first - 1, coder.first + 1 + coder.size)
            block = extent.range + (block if j % self.lookup_columns else 0)
            widest, sizes = max(widest, block), sizes + extent.size
        for j in range(n_pairs):
            begin = pairs[j].base // model.width
            end = pairs[j + 1].base // model.width if j + 1 < n_pairs else model.encoding.slots
            extent = extent_of_slots(model, begin, end)
            block = extent.range + (block if j % TILE_PAIRS else 0)
            widest, sizes = max(widest, block), sizes + extent.size
        self.unit = unit_for(min(widest, LARGEST))
        self.usable &= widest < LARGEST
        self.dropped = (count + n_pairs + 1) * self.unit
        cdef uint16_t* units = <uint16_t*>self.zeros(2 * model.encoding.slots * self.width)
        quantise(model.lookup, model.encoding.slots, model, self.unit, self.width, units)
        self.units = units
        return sizes

    cdef int make_sparse(self) except -1:
        cdef const Compiled* model = self.model
        cdef Py_ssize_t j, n = model.n_classes
        cdef double widest = 0, size = 0
        cdef Extent extent
        for j in range(model.linear.size):
            extent = extent_of(model.linear.table_rows + j * model.width, n)
            widest, size = max(widest, extent.range), max(size, extent.size)
        self.line_step = 8
        while self.line_step < min(n, 32):  # so that no line lies across two of the cache's
            self.line_step *= 2
        self.line_step = max(self.line_step, self.width if n > 32 else 0)
        self.unit = unit_for(min(widest, LARGEST))
        self.usable &= size < LARGEST / 2
        self.dropped = 1.001 * self.unit + SIZE_SHARE * size
        cdef uint16_t* units = <uint16_t*>self.zeros(2 * model.linear.size * self.line_step + 64)
        quantise(
            model.linear.table_rows, model.linear.size, model, self.unit, self.line_step, units
        )
        self.units = units
        return 0

    cdef int make_linear(self) except -1:
        cdef const Compiled* model = self.model
        cdef float* lines = <float*>self.zeros(4 * model.linear.size * self.width)
        cdef const double* line
        cdef Py_ssize_t j, k
        cdef Extent extent
        for j in range(model.linear.size):
            line = model.linear.table_rows + j * model.width
            extent = extent_of(line, model.n_classes)
            self.usable &= extent.size < LARGEST / 4
            for k in range(model.n_classes if self.usable else 0):
                lines[j * self.width + k] = <float>(
                    extent.top - line[k] + SIZE_SHARE * extent.size + SMALLEST
                )
        self.lines = lines
        return 0

    cdef int make_gaussians(self) except -1:
        """The cost is z^2, with z = (x - centre) * scale + shift.

        Rounding moves z by at most 3 u (|z| + 2 |shift|), and so z^2 by 6 u z^2 + 12 u |z shift|.
        As 2 |z shift| <= 32 z^2 + shift^2 / 32, that is within 200 u z^2 + u shift^2 / 5.
        """
        cdef const Gaussians* g = &self.model.gaussians
        cdef Py_ssize_t j, k, at, n = self.model.n_classes
        cdef float* scales = <float*>self.zeros(4 * g.count * self.width)
        cdef float* shifts = <float*>self.zeros(4 * g.count * self.width)
        cdef double* centre = <double*>self.zeros(8 * g.count)
        cdef double* squares = <double*>self.zeros(8 * n)
        cdef double shift, narrowest, most = 0
        for j in range(g.count):
            at, narrowest = j * self.model.width, -1
            for k in range(n):  # the narrowest class would suffer the most from a shift
                if g.scale[at + k] > narrowest:
                    narrowest, centre[j] = g.scale[at + k], g.mean[at + k]
            for k in range(n):
                shift = (centre[j] - g.mean[at + k]) * g.scale[at + k]
                self.usable &= g.scale[at + k] == 0 or SMALLEST < g.scale[at + k] < LARGEST
                self.usable &= fabs(shift) < LARGEST
                if self.usable:
                    scales[j * self.width + k] = <float>g.scale[at + k]
                    shifts[j * self.width + k] = <float>shift
                    squares[k] += shift * shift
                    most = max(most, squares[k])
        self.lines, self.shift, self.centre = scales, shifts, centre
        self.relative += 200 * ROUNDOFF
        self.error += ROUNDOFF * most / 5
        return 0
