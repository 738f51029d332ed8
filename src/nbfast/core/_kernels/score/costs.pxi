# Builds the tables of the first pass. A line is a row of a table, with a term for each class. A
# cost is how far a term lies below the largest in its line, plus an amount that is the same for all
# classes. So the best class has the least cost, and no sum of costs cancels: its rounding error is
# a share of the sum itself.

cdef double ROUNDOFF = 1.1 * 2.0 ** -24  # float32's, and a tenth more for the errors of errors
# Every cost includes this share of its term's size, so that the float64 pass's own rounding, which
# goes by those sizes, is a share of the cost too.
cdef double SIZE_SHARE = 2.0 ** -20
# With coefficients between these two, underflow costs a row less than UNDERFLOW in all.
cdef double SMALLEST = 2.0 ** -100, LARGEST = 2.0 ** 40, UNDERFLOW = 2.0 ** -60
cdef Py_ssize_t EXACT_CLASSES = 4  # fill a vector of float64, so across classes no type is quicker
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


cdef inline Extent extent_of_term(const Compiled* model, Py_ssize_t term) noexcept nogil:
    """Return the largest range and size among the lines of a column or a pair."""
    cdef const Encoding* encoding = model.encoding
    cdef Extent extent, most = Extent(0, 0, 0)
    cdef Py_ssize_t slot
    for slot in range(first_slot(encoding, term), first_slot(encoding, term + 1)):
        extent = extent_of(model.lookup + slot * model.width, model.n_classes)
        most.range, most.size = max(most.range, extent.range), max(most.size, extent.size)
    return most


cdef inline Py_ssize_t first_slot(const Encoding* encoding, Py_ssize_t term) noexcept nogil:
    """Return the first slot of a term. The pairs are numbered after the columns."""
    if term < encoding.count:
        return encoding.coders[term].first - 1
    if term < encoding.count + encoding.n_pairs:
        return encoding.pairs[term - encoding.count].base // encoding.step
    return encoding.slots


cdef void* zeros(list held, Py_ssize_t size) except NULL:
    """Allocate `size` zeroed bytes, which last as long as the list `held`."""
    held.append(scratch(size))
    return memset(start_of(held[len(held) - 1]), 0, size)


cdef inline float unit_for(double extent) noexcept nogil:
    """Return the cost of one uint16 unit, such that `extent` is at most MOST_UNITS of them."""
    return <float>max(extent / MOST_UNITS, SMALLEST)


cdef void quantise(
    const double* table, Py_ssize_t lines, const Compiled* model, float unit, Py_ssize_t step,
    uint16_t* out,
) noexcept nogil:
    """Write a table's costs in whole units, rounded down: each is less than a unit too small."""
    cdef Py_ssize_t line, k, n = model.n_classes
    cdef double top, per_unit = 1 / <double>unit
    for line in range(lines):
        top = extent_of(table + line * model.width, n).top
        for k in range(n):
            out[line * step + k] = <uint16_t><int>min(
                (top - table[line * model.width + k]) * per_unit, 65535.0
            )


cdef inline Py_ssize_t panel_offset(
    Py_ssize_t column, Py_ssize_t k, Py_ssize_t n_columns, Py_ssize_t n_classes
) noexcept nogil:
    """Return the index of the factor for a column and class k.

    Factors lie by panel of NBF_PANEL_CLASSES classes, then by column, then by class.
    """
    cdef Py_ssize_t first = k - k % NBF_PANEL_CLASSES
    cdef Py_ssize_t in_panel = min(n_classes - first, <Py_ssize_t>NBF_PANEL_CLASSES)
    return first * n_columns + column * in_panel + k - first


@cython.final
cdef class Costs:
    """One model's tables for the first pass: for dense rows, or else for `sparse` ones.

    The true cost of a class is within `error` + `relative` times its computed one, once the units
    that were rounded away, at most `dropped`, are added. For a sparse row `dropped` is for each
    unit of its values' sum. `usable` is False if a term is too large or too small for that to hold,
    or if no loop of the first pass would be quicker than the exact one.

    Vectors go across rows for products, Gaussians, and the look-ups that are in `runs`. They go
    across classes for sparse rows, and for the other look-ups, which `blocks` lists.
    """

    cdef const Compiled* model
    cdef object kernel
    cdef list held
    cdef double[::1] start
    cdef readonly bint across_rows, across_classes
    cdef RunTables runs
    cdef const float* factors
    cdef const double* centres
    cdef const Encoding* encoding  # with offsets into `units`
    cdef Py_ssize_t[:, ::1] blocks  # the first term of each, and the one after its last
    cdef const uint16_t* units
    cdef Py_ssize_t width, line_step
    cdef float unit
    cdef public double relative, error, dropped
    cdef readonly bint usable, sparse

    def __cinit__(self, kernel, encoder, bint sparse):
        """Build the tables. `encoder` is the model's, or None if it has no look-ups."""
        cdef const Compiled* model = model_of(kernel)
        cdef Py_ssize_t n = model.n_classes, columns = model.n_columns
        cdef double sizes = 0
        require((encoder is None) == (model.encoding == NULL) and not model.n_text_columns)
        require(not model.vetoes and 1 < n < 1 << 15 and (model.bounded or not model.linear.size))
        require(model.linear.size or not sparse)
        require(model.ferns == NULL and model.linear.starts == NULL)
        self.model = model
        self.kernel = kernel
        self.held = []
        self.sparse = sparse
        self.usable = True
        self.width = (n + 7) & ~7 if encoder is None or n <= 8 else (n + 15) & ~15
        self.start = np.zeros(n)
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
        self.make_start(sizes)
        self.usable &= self.relative < 0.02
        self.usable &= self.across_rows or n > EXACT_CLASSES or (sparse and n == 2)

    cdef int make_start(self, double sizes) except -1:
        """Add the bias to each class's starting cost. `sizes` is what `make_lookups` gave."""
        cdef const Compiled* model = self.model
        cdef Extent bias = extent_of(model.bias, model.n_classes)
        cdef Py_ssize_t k
        cdef double least = INFINITY
        for k in range(model.n_classes):
            self.start[k] += bias.top - model.bias[k]
            least = min(least, self.start[k])
        self.usable &= bias.size + sizes < LARGEST and least < INFINITY
        for k in range(model.n_classes):
            self.start[k] += SIZE_SHARE * (bias.size + sizes) - least
        return 0

    cdef double make_lookups(self, encoder) except -1:
        """Build the tables of look-ups, and return the most that a row's terms total in size."""
        cdef const Compiled* model = self.model
        cdef Py_ssize_t term, count = model.encoding.count
        cdef double sizes = 0, widest = 0, in_block = 0
        cdef Extent extent
        cdef list blocks = []
        self.runs = RunTables.of(model, self.start)
        self.across_rows = self.runs.n_terms > 0
        self.dropped = self.runs.dropped
        # A block of columns is summed in uint16, and its part of the table should fit the L1 cache.
        cdef Py_ssize_t column_bytes = 2 * min(self.width, 32) * model.encoding.mean_table_rows
        cdef Py_ssize_t most = min(max(16, 24576 // column_bytes & ~7), 64)
        most = (tiles(count, tiles(count, most)) + 7) & ~7
        for term in range(count + model.encoding.n_pairs):
            extent = extent_of_term(model, term)
            sizes += extent.size
            if self.runs.has_term[term]:
                continue
            first, end = blocks[len(blocks) - 1] if blocks else (0, -1)
            # Extend the last block if this term follows it and it has room. No block mixes columns
            # with pairs.
            if end == term != count and end - first < (most if term < count else TILE_PAIRS):
                blocks[len(blocks) - 1] = first, term + 1
                in_block += extent.range
            else:
                blocks.append((term, term + 1))
                in_block = extent.range
            widest = max(widest, in_block)
        if blocks:
            self.blocks = np.array(blocks, np.intp)
            self.across_classes = True
            self.make_units(encoder, widest)
        return sizes

    cdef int make_units(self, encoder, double widest) except -1:
        """Build the uint16 table of look-ups. `widest` is the most that a block can cost."""
        cdef const Compiled* model = self.model
        cdef Py_ssize_t n_terms = model.encoding.count + model.encoding.n_pairs - self.runs.n_terms
        self.held.append(encoder.with_step(self.width))
        self.encoding = encoding_of(self.held[len(self.held) - 1])
        self.unit = unit_for(min(widest, LARGEST))
        self.usable &= widest < LARGEST
        self.dropped += (n_terms + 1) * self.unit
        self.relative += self.blocks.shape[0] * ROUNDOFF
        cdef uint16_t* units = <uint16_t*>zeros(self.held, 2 * model.encoding.slots * self.width)
        quantise(model.lookup, model.encoding.slots, model, self.unit, self.width, units)
        self.units = units
        return 0

    cdef int make_sparse(self) except -1:
        """Build the table for sparse rows: uint16 costs, or differences for two classes."""
        cdef const Compiled* model = self.model
        cdef Py_ssize_t j, n = model.n_classes
        cdef double widest = 0, size = 0
        cdef Extent extent
        for j in range(model.linear.size):
            extent = extent_of(model.linear.table_rows + j * model.width, n)
            widest = max(widest, extent.range)
            size = max(size, extent.size)
        self.across_classes = True
        self.usable = size < LARGEST / 2
        self.dropped = SIZE_SHARE * size + SMALLEST
        if n == 2:
            return self.make_differences() if self.usable else 0
        self.line_step = 8
        while self.line_step < min(n, 32):  # so that no line lies across two of the cache's
            self.line_step *= 2
        self.line_step = max(self.line_step, self.width if n > 32 else 0)
        self.unit = unit_for(min(widest, LARGEST))
        self.dropped += 1.001 * self.unit
        cdef uint16_t* units = <uint16_t*>zeros(
            self.held, 2 * model.linear.size * self.line_step + 64
        )
        quantise(
            model.linear.table_rows, model.linear.size, model, self.unit, self.line_step, units
        )
        self.units = units
        return 0

    cdef int make_differences(self) except -1:
        """Tabulate what the second class costs more than the first, for each column."""
        cdef const Linear* linear = &self.model.linear
        cdef float* differences = <float*>zeros(self.held, 4 * linear.size)
        cdef const double* line
        cdef Py_ssize_t j
        for j in range(linear.size):
            line = linear.table_rows + j * self.model.width
            differences[j] = <float>(line[0] - line[1])
        self.factors = differences
        return 0

    cdef int make_linear(self) except -1:
        """Build the float32 factors by which a dense row's values are multiplied."""
        cdef const Compiled* model = self.model
        cdef Py_ssize_t j, k, n = model.n_classes, size = model.linear.size
        cdef float* factors = <float*>zeros(self.held, 4 * size * n)
        cdef const double* line
        cdef Extent extent
        for j in range(size):
            line = model.linear.table_rows + j * model.width
            extent = extent_of(line, n)
            self.usable &= extent.size < LARGEST / 4
            if self.usable:
                for k in range(n):
                    factors[panel_offset(j, k, size, n)] = <float>(
                        extent.top - line[k] + SIZE_SHARE * extent.size + SMALLEST
                    )
        self.factors = factors
        self.across_rows = True
        return 0

    cdef int make_gaussians(self) except -1:
        """Build each Gaussian's float32 scale and shift, and widen the bounds on the error.

        The cost is z^2, with z = (x - centre) * scale + shift. Below, u is ROUNDOFF.

        Rounding moves z by at most 3 u (|z| + 2 |shift|), and so z^2 by 6 u z^2 + 12 u |z shift|.
        As 2 |z shift| <= 32 z^2 + shift^2 / 32, that is within 200 u z^2 + u shift^2 / 5.
        """
        cdef const Gaussians* g = &self.model.gaussians
        cdef Py_ssize_t j, k, at, place, n = self.model.n_classes
        cdef float* factors = <float*>zeros(self.held, 8 * g.count * n)
        cdef double* centres = <double*>zeros(self.held, 8 * g.count)
        cdef double[::1] squares = np.zeros(n)
        cdef double shift, narrowest, most = 0
        for j in range(g.count):
            at = j * self.model.width
            narrowest = -1
            for k in range(n):  # the narrowest class would suffer the most from a shift
                if g.scale[at + k] > narrowest:
                    narrowest, centres[j] = g.scale[at + k], g.mean[at + k]
            for k in range(n):
                shift = (centres[j] - g.mean[at + k]) * g.scale[at + k]
                self.usable &= g.scale[at + k] == 0 or SMALLEST < g.scale[at + k] < LARGEST
                self.usable &= fabs(shift) < LARGEST
                if self.usable:
                    place = 2 * panel_offset(j, k, g.count, n)
                    factors[place], factors[place + 1] = <float>g.scale[at + k], <float>shift
                    squares[k] += shift * shift
                    most = max(most, squares[k])
        self.factors = factors
        self.centres = centres
        self.across_rows = True
        self.relative += 200 * ROUNDOFF
        self.error += ROUNDOFF * most / 5
        return 0
