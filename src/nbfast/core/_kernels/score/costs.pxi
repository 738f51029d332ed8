# Builds the tables of the first pass, and the bounds on its rounding errors.
#
# A term is a column or a pair of columns. A look-up is a term that is scored by reading one row of
# a table, and a slot is the index of that row. To tell it from a row of X, a row of a table is
# called a line. It holds a score for each class.
#
# The first pass adds costs in place of scores. A cost is how far a score lies below the largest in
# its line, plus an amount that is the same for all classes. So the best class has the least cost,
# and no sum of costs cancels: its rounding error is a share of the sum itself.

# The relative error of one rounding to float32, and a tenth more for the errors of errors.
cdef double ROUNDOFF = 1.1 * 2.0 ** -24
# Every cost includes this share of its score's magnitude. The float64 pass's own rounding is in
# proportion to those magnitudes, and so it becomes a share of the cost too.
cdef double MAGNITUDE_SHARE = 2.0 ** -20
# With coefficients between SMALLEST and LARGEST, underflow costs a row less than UNDERFLOW in all.
cdef double SMALLEST = 2.0 ** -100
cdef double LARGEST = 2.0 ** 40
cdef double UNDERFLOW = 2.0 ** -60
# This many classes fit one vector of float64, so across classes no narrower type is quicker.
cdef Py_ssize_t EXACT_CLASSES = 4
# The most that a sum of finite uint16 costs may reach. 65535 marks a class that is impossible.
cdef double MOST_UNITS = 65000


# A summary of the finite scores in one line.
cdef struct Extent:
    double top        # the largest score
    double range      # the largest score less the smallest
    double magnitude  # the largest absolute value


cdef inline Extent extent_of(const double* line, Py_ssize_t n_classes) noexcept nogil:
    """Return the extent of a line's finite scores, which is all zeros if it has none."""
    cdef double top = -INFINITY
    cdef double bottom = INFINITY
    cdef Py_ssize_t k
    for k in range(n_classes):
        top = max(top, line[k])
        bottom = min(bottom, line[k] if line[k] > -INFINITY else INFINITY)
    if top == -INFINITY:
        return Extent(top=0, range=0, magnitude=0)
    return Extent(top=top, range=top - bottom, magnitude=max(fabs(top), fabs(bottom)))


cdef inline Extent extent_of_term(const Compiled* model, Py_ssize_t term) noexcept nogil:
    """Return the largest range and magnitude among a look-up's lines. `top` is left at 0."""
    cdef const Encoding* encoding = model.encoding
    cdef Extent largest = Extent(top=0, range=0, magnitude=0)
    cdef Extent extent
    cdef Py_ssize_t slot
    for slot in range(first_slot(encoding, term), first_slot(encoding, term + 1)):
        extent = extent_of(model.lookup + slot * model.width, model.n_classes)
        largest.range = max(largest.range, extent.range)
        largest.magnitude = max(largest.magnitude, extent.magnitude)
    return largest


cdef inline Py_ssize_t first_slot(const Encoding* encoding, Py_ssize_t term) noexcept nogil:
    """Return the first slot of a look-up. The pairs are numbered after the columns.

    One past the last look-up, this is the number of slots, so `term + 1` always gives an end.
    """
    if term < encoding.count:
        # The slot for a missing value comes just before the one that the coder calls `first`.
        return encoding.coders[term].first - 1
    if term < encoding.count + encoding.n_pairs:
        return encoding.pairs[term - encoding.count].base // encoding.step
    return encoding.slots


cdef void* zeros(list owner, Py_ssize_t size) except NULL:
    """Allocate `size` zeroed bytes, which last as long as the list `owner`."""
    owner.append(scratch(size))
    return memset(start_of(owner[len(owner) - 1]), 0, size)


cdef inline float unit_for(double largest_cost) noexcept nogil:
    """Return the cost of one uint16 unit, such that `largest_cost` is at most MOST_UNITS units."""
    return <float>max(largest_cost / MOST_UNITS, SMALLEST)


cdef void quantise(
    const double* table, Py_ssize_t n_lines, const Compiled* model, float unit,
    Py_ssize_t out_step, uint16_t* out,
) noexcept nogil:
    """Convert a table of scores to costs in whole units, in lines that are `out_step` apart.

    Costs are rounded down, so each is less than a unit too small. A score of minus infinity
    becomes 65535.
    """
    cdef Py_ssize_t n_classes = model.n_classes
    cdef double per_unit = 1 / <double>unit
    cdef Py_ssize_t line, k
    cdef double top, cost
    for line in range(n_lines):
        top = extent_of(table + line * model.width, n_classes).top
        for k in range(n_classes):
            cost = top - table[line * model.width + k]
            out[line * out_step + k] = <uint16_t><int>min(cost * per_unit, 65535.0)


cdef inline Py_ssize_t panel_offset(
    Py_ssize_t column, Py_ssize_t k, Py_ssize_t n_columns, Py_ssize_t n_classes
) noexcept nogil:
    """Return the index of the factor for a column and class k.

    A panel is a group of up to NBF_PANEL_CLASSES classes that one loop scores together. Factors
    are stored by panel, then by column, then by class.
    """
    cdef Py_ssize_t first_class = k - k % NBF_PANEL_CLASSES
    cdef Py_ssize_t panel_classes = min(n_classes - first_class, <Py_ssize_t>NBF_PANEL_CLASSES)
    return first_class * n_columns + column * panel_classes + k - first_class


@cython.final
cdef class Costs:
    """The tables that the first pass needs for one model, for either dense or sparse rows.

    The true cost of a class is within `error` + `relative` times its computed one, once the units
    that were rounded away, at most `dropped`, are added. For a sparse row `dropped` is for each
    unit of its values' sum. `usable` is False if a score is too large or too small for that to
    hold, or if no loop of the first pass would be quicker than the exact one.

    A vector holds either several rows of one class ("across rows") or several classes of one row
    ("across classes"). Vectors go across rows for products, Gaussians, and the look-ups that are
    in `runs`. They go across classes for sparse rows, and for the look-ups that `blocks` lists.
    """

    cdef const Compiled* model
    cdef object kernel  # owns `model`
    cdef list owned  # keeps alive what the other pointers point to
    cdef double[::1] start  # each class's cost before any column is added
    cdef readonly bint across_rows, across_classes
    cdef RunTables runs
    cdef const float* factors  # for products, for Gaussians, or for two classes of sparse rows
    cdef const double* centres  # what is subtracted from each Gaussian column
    cdef const Encoding* encoding  # with offsets into `units`
    # A block is some consecutive look-ups whose costs are summed in uint16. Each row of this array
    # holds the first term of a block, and the one after its last.
    cdef Py_ssize_t[:, ::1] blocks
    cdef const uint16_t* units  # the costs that go across classes, in multiples of `unit`
    cdef Py_ssize_t width  # the number of classes, padded to whole vectors
    cdef Py_ssize_t line_step  # from one line of `units` to the next, for sparse rows
    cdef float unit
    cdef public double relative, error, dropped
    cdef readonly bint usable, sparse

    def __cinit__(self, kernel, encoder, bint sparse):
        """Build the tables for a `KernelModel`. `encoder` is None if it has no look-ups."""
        cdef const Compiled* model = model_of(kernel)
        cdef Py_ssize_t n_classes = model.n_classes
        cdef Py_ssize_t n_terms = model.n_columns
        cdef bint has_lookups = encoder is not None
        cdef double lookup_magnitude = 0
        require(has_lookups == (model.encoding != NULL))
        # The caller must score any other kind of model by the exact pass alone.
        require(not model.n_text_columns and not model.vetoes)
        require(1 < n_classes < 1 << 15)
        require(model.bounded or not model.linear.size)
        require(model.linear.size or not sparse)
        require(model.ferns == NULL and model.linear.starts == NULL)
        self.model = model
        self.kernel = kernel
        self.owned = []
        self.sparse = sparse
        self.usable = True
        # The widest vector holds 8 float32 costs, or 16 of the uint16 costs of look-ups.
        if has_lookups and n_classes > 8:
            self.width = (n_classes + 15) & ~15
        else:
            self.width = (n_classes + 7) & ~7
        self.start = np.zeros(n_classes)

        if has_lookups:
            n_terms += model.encoding.n_pairs
        if sparse:
            # Each row adds to this a rounding for each of its own entries, when it is scored.
            self.relative = 12 * ROUNDOFF
        else:
            # A sum runs over a tile's columns, and then over the tiles. Each addition may round.
            self.relative = (min(n_terms, <Py_ssize_t>TILE_COLUMNS) + n_terms / 8.0 + 12) * ROUNDOFF
        self.error = UNDERFLOW

        if has_lookups:
            lookup_magnitude = self.make_lookups(encoder)
        if model.gaussians.count:
            self.make_gaussians()
        if sparse:
            self.make_sparse()
        elif model.linear.size:
            self.make_linear()
        self.make_start(lookup_magnitude)

        # `limit_of` in first_pass.pyx settles no row unless the relative error is this small.
        self.usable &= self.relative < 0.02
        cdef bint is_quicker = (
            self.across_rows or n_classes > EXACT_CLASSES or (sparse and n_classes == 2)
        )
        self.usable &= is_quicker

    cdef int make_start(self, double lookup_magnitude) except -1:
        """Add the cost of the model's bias to each class's starting cost.

        `lookup_magnitude` is the most that the magnitudes of one row's look-ups can total.
        """
        cdef const Compiled* model = self.model
        cdef Extent bias = extent_of(model.bias, model.n_classes)
        cdef double magnitude = bias.magnitude + lookup_magnitude
        cdef double least = INFINITY
        cdef Py_ssize_t k
        for k in range(model.n_classes):
            self.start[k] += bias.top - model.bias[k]
            least = min(least, self.start[k])
        self.usable &= magnitude < LARGEST and least < INFINITY
        # `RunTables` may have left a start negative. Subtracting the least leaves none that is.
        for k in range(model.n_classes):
            self.start[k] += MAGNITUDE_SHARE * magnitude - least
        return 0

    cdef double make_lookups(self, encoder) except -1:
        """Build the tables of look-ups, and return the most that a row's can total in magnitude.

        `RunTables` takes those that are quicker across rows. The rest are grouped into blocks.
        """
        cdef const Compiled* model = self.model
        cdef Py_ssize_t n_columns = model.encoding.count
        cdef double total_magnitude = 0
        cdef double block_range = 0
        cdef double largest_block_range = 0
        cdef list blocks = []
        cdef Py_ssize_t term, most_terms
        cdef bint extends_block
        cdef Extent extent
        self.runs = RunTables.build(model, self.start)
        self.across_rows = self.runs.n_terms > 0
        self.dropped = self.runs.dropped

        # A block's part of the table should fit the L1 cache, and is allowed 24 KiB. The loop reads
        # up to 32 uint16 costs of a line at a time.
        cdef Py_ssize_t bytes_per_column = 2 * min(self.width, 32) * model.encoding.mean_table_rows
        cdef Py_ssize_t columns_in_cache = (24 * 1024 // bytes_per_column) & ~7
        cdef Py_ssize_t most_columns = min(max(16, columns_in_cache), 64)
        # Share the columns evenly among the blocks, and round up to whole vectors.
        cdef Py_ssize_t n_blocks = tiles(n_columns, most_columns)
        most_columns = (tiles(n_columns, n_blocks) + 7) & ~7

        for term in range(n_columns + model.encoding.n_pairs):
            extent = extent_of_term(model, term)
            total_magnitude += extent.magnitude
            if self.runs.has_term[term]:
                continue
            extends_block = False
            # The first pair starts a new block, so that no block mixes columns with pairs.
            if blocks and term != n_columns:
                first, end = blocks[len(blocks) - 1]
                most_terms = most_columns if term < n_columns else <Py_ssize_t>TILE_PAIRS
                extends_block = end == term and end - first < most_terms
            if extends_block:
                blocks[len(blocks) - 1] = (first, term + 1)
                block_range += extent.range
            else:
                blocks.append((term, term + 1))
                block_range = extent.range
            largest_block_range = max(largest_block_range, block_range)
        if blocks:
            self.blocks = np.array(blocks, np.intp)
            self.across_classes = True
            self.make_units(encoder, largest_block_range)
        return total_magnitude

    cdef int make_units(self, encoder, double largest_cost) except -1:
        """Build the uint16 table of look-ups. No block's finite costs exceed `largest_cost`."""
        cdef const Compiled* model = self.model
        cdef Py_ssize_t n_terms = model.encoding.count + model.encoding.n_pairs - self.runs.n_terms
        # The lines of this table have their own length, so it needs its own offsets.
        units_encoder = encoder.with_step(self.width)
        self.owned.append(units_encoder)
        self.encoding = encoding_of(units_encoder)
        self.unit = unit_for(min(largest_cost, LARGEST))
        self.usable &= largest_cost < LARGEST
        # Each term loses less than a unit, and each block's sum is rounded as it joins the total.
        self.dropped += (n_terms + 1) * self.unit
        self.relative += self.blocks.shape[0] * ROUNDOFF
        cdef uint16_t* units = <uint16_t*>zeros(self.owned, 2 * model.encoding.slots * self.width)
        quantise(model.lookup, model.encoding.slots, model, self.unit, self.width, units)
        self.units = units
        return 0

    cdef int make_sparse(self) except -1:
        """Build the table for sparse rows: uint16 costs, or float32 differences for two classes."""
        cdef const Compiled* model = self.model
        cdef Py_ssize_t n_classes = model.n_classes
        cdef Py_ssize_t n_columns = model.linear.size
        cdef double largest_range = 0
        cdef double magnitude = 0
        cdef Py_ssize_t j
        cdef Extent extent
        for j in range(n_columns):
            extent = extent_of(model.linear.table_rows + j * model.width, n_classes)
            largest_range = max(largest_range, extent.range)
            magnitude = max(magnitude, extent.magnitude)
        self.across_classes = True
        self.usable = magnitude < LARGEST / 2
        # These tables leave the share of the magnitude out of the costs, so it counts as dropped.
        self.dropped = MAGNITUDE_SHARE * magnitude + SMALLEST
        if n_classes == 2:
            if self.usable:
                self.make_differences()
            return 0

        if n_classes > 32:
            self.line_step = self.width
        else:
            # A power of two, so that no line of the table straddles two cache lines.
            self.line_step = 8
            while self.line_step < n_classes:
                self.line_step *= 2
        self.unit = unit_for(min(largest_range, LARGEST))
        self.dropped += 1.001 * self.unit
        # The 64 spare bytes let a vector load run past the end of the last line.
        cdef uint16_t* units = <uint16_t*>zeros(self.owned, 2 * n_columns * self.line_step + 64)
        quantise(model.linear.table_rows, n_columns, model, self.unit, self.line_step, units)
        self.units = units
        return 0

    cdef int make_differences(self) except -1:
        """Tabulate how much more the second class costs than the first, for each column."""
        cdef const Linear* linear = &self.model.linear
        cdef float* differences = <float*>zeros(self.owned, linear.size * sizeof(float))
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
        cdef Py_ssize_t n_classes = model.n_classes
        cdef Py_ssize_t n_columns = model.linear.size
        cdef float* factors = <float*>zeros(self.owned, n_columns * n_classes * sizeof(float))
        cdef const double* line
        cdef Py_ssize_t j, k
        cdef Extent extent
        for j in range(n_columns):
            line = model.linear.table_rows + j * model.width
            extent = extent_of(line, n_classes)
            # A factor is at most a little over twice the magnitude, and must be below LARGEST.
            self.usable &= extent.magnitude < LARGEST / 4
            if self.usable:
                for k in range(n_classes):
                    factors[panel_offset(j, k, n_columns, n_classes)] = <float>(
                        extent.top - line[k] + MAGNITUDE_SHARE * extent.magnitude + SMALLEST
                    )
        self.factors = factors
        self.across_rows = True
        return 0

    cdef int make_gaussians(self) except -1:
        """Build each Gaussian's float32 scale and shift, and widen the bounds on the error.

        The cost is z^2, with z = (x - centre) * scale + shift. All the classes share a column's
        centre, and a class's shift makes up for the distance from there to its own mean.

        Let u be ROUNDOFF. Rounding moves z by at most 3 u (|z| + 2 |shift|), and so z^2 by
        6 u z^2 + 12 u |z shift|. As 2 |z shift| <= 32 z^2 + shift^2 / 32, that is within
        200 u z^2 + u shift^2 / 5.
        """
        cdef const Gaussians* gaussians = &self.model.gaussians
        cdef Py_ssize_t n_classes = self.model.n_classes
        cdef Py_ssize_t n_columns = gaussians.count
        cdef float* factors = <float*>zeros(self.owned, 2 * n_columns * n_classes * sizeof(float))
        cdef double* centres = <double*>zeros(self.owned, n_columns * sizeof(double))
        cdef double[::1] squared_shifts = np.zeros(n_classes)  # summed over the columns
        cdef double most_squared_shifts = 0
        cdef const double* means
        cdef const double* scales
        cdef double shift, largest_scale
        cdef Py_ssize_t j, k, offset
        for j in range(n_columns):
            means = gaussians.mean + j * self.model.width
            scales = gaussians.scale + j * self.model.width
            # Centre on the narrowest class, which would suffer the most from a shift.
            largest_scale = -1
            for k in range(n_classes):
                if scales[k] > largest_scale:
                    largest_scale = scales[k]
                    centres[j] = means[k]
            for k in range(n_classes):
                shift = (centres[j] - means[k]) * scales[k]
                self.usable &= scales[k] == 0 or SMALLEST < scales[k] < LARGEST
                self.usable &= fabs(shift) < LARGEST
                if self.usable:
                    offset = 2 * panel_offset(j, k, n_columns, n_classes)
                    factors[offset] = <float>scales[k]
                    factors[offset + 1] = <float>shift
                    squared_shifts[k] += shift * shift
                    most_squared_shifts = max(most_squared_shifts, squared_shifts[k])
        self.factors = factors
        self.centres = centres
        self.across_rows = True
        self.relative += 200 * ROUNDOFF
        self.error += ROUNDOFF * most_squared_shifts / 5
        return 0
