# Adds the costs whose vectors go across rows: look-ups by byte, products and Gaussians.

cdef double NO_CENTRES[TILE_COLUMNS]


@cython.final
cdef class AcrossRows:
    """The costs of a tile of rows, by class and row, and the room in which they are found.

    A row-major X is transposed TILE_COLUMNS columns at a time, once one of them is needed.
    """

    cdef Costs costs
    cdef const Compiled* model
    cdef const Columns* X
    cdef float[:, ::1] by_class
    cdef Py_ssize_t row, rows, step
    cdef bytes memory
    cdef float* floats
    cdef double* spare
    cdef uint8_t* bytes
    cdef uint8_t* runs
    cdef uint8_t* pair_bins
    cdef Py_ssize_t first_in_floats, first_in_bytes  # the columns that are transposed, or -1
    cdef bint bytes_are_plain
    cdef Ahead ahead
    cdef int flags

    def __cinit__(self, Costs costs not None, Py_ssize_t rows):
        self.costs = costs
        self.model = costs.model
        self.step = rows + NBF_CACHE_LINE // 2  # which keeps the columns out of one cache set
        self.by_class = aligned_floats(self.model.n_classes, self.step)
        cdef Py_ssize_t floats = min(self.model.n_columns, <Py_ssize_t>TILE_COLUMNS) * self.step
        cdef Py_ssize_t spare = max(ROWS_AT_ONCE * TILE_COLUMNS, bytes_room(self.step) // 8)
        cdef Py_ssize_t runs = costs.runs.most_runs * self.step if costs.runs is not None else 0
        self.memory = scratch(4 * floats + 8 * spare + bytes_room(self.step) + runs)
        self.floats = <float*>start_of(self.memory)
        self.spare = <double*>(self.floats + floats)
        self.bytes = <uint8_t*>(self.spare + spare)
        self.runs = self.bytes + bytes_room(self.step)

    cdef void start(self, const Columns* X, Py_ssize_t row, Py_ssize_t rows) noexcept nogil:
        """Begin a tile: set its rows to the starting costs, and note what to prefetch."""
        cdef float[:, ::1] by_class = self.by_class
        cdef const ArrayView* matrix = X.views
        cdef Py_ssize_t k, r
        cdef float cost
        self.X = X
        self.row = row
        self.rows = rows
        self.first_in_floats = self.first_in_bytes = -1
        self.ahead.next = <uintptr_t>matrix.cells + (row + rows) * matrix.row_step
        self.ahead.end = self.ahead.next
        if not X.are_apart and matrix.row_step == matrix.columns * matrix.size:
            self.ahead.end += min(rows * matrix.row_step, <Py_ssize_t>MOST_AHEAD)
        for k in range(by_class.shape[0]):
            cost = <float>self.costs.start[k]
            for r in range(rows):
                by_class[k, r] = cost

    cdef inline void prefetch(self, Py_ssize_t size) noexcept nogil:
        """Prefetch up to `size` more bytes of the next tile."""
        cdef uintptr_t at = self.ahead.next, end = min(at + size, self.ahead.end)
        while at < end:
            NBF_PREFETCH(at)
            at += NBF_CACHE_LINE
        self.ahead.next = at

    cdef void add_values(
        self, Py_ssize_t count, const Py_ssize_t* sources, const double* centres
    ) noexcept nogil:
        """Add the costs of `count` columns: Gaussians if there are `centres`, else products."""
        cdef bint squares = centres != NULL
        cdef Py_ssize_t across, panel, k, n = self.model.n_classes
        cdef Py_ssize_t n_panels = tiles(n, NBF_PANEL_CLASSES)
        cdef Py_ssize_t turns = self.rows // (2 * simd.wide.float_lanes)
        cdef nbf_values values
        cdef Block block
        for across in range(tiles(count, TILE_COLUMNS)):
            block = block_at(self.row, self.rows, across, TILE_COLUMNS, count, sources)
            self.flags |= read_floats(
                self.X, &block, &self.model.rules,
                centres + block.first if squares else &NO_CENTRES[0], self.floats, self.step,
                self.spare, &self.ahead,
            )
            values = nbf_values(self.floats, self.rows, block.columns, self.step, 0, 0)
            if self.ahead.next < self.ahead.end:
                values.ahead_step = tiles(simd.wide.float_lanes * self.X.views.size, n_panels)
            for panel in range(n_panels):
                k = panel * NBF_PANEL_CLASSES
                values.ahead = self.ahead.next
                self.ahead.next += turns * block.columns * values.ahead_step
                simd.wide.add_values(
                    &values, squares, <int>min(n - k, <Py_ssize_t>NBF_PANEL_CLASSES),
                    self.costs.factors + (panel_offset(block.first, k, count, n) << squares),
                    &self.by_class[k, 0],
                )

    cdef void add_runs(self) noexcept nogil:
        """Add the costs of the look-ups by byte, one block of terms at a time."""
        cdef const RunBlock* block
        cdef const ByteTerm* term
        cdef uint8_t* levels
        cdef Py_ssize_t b, i, k, n = self.model.n_classes
        cdef Py_ssize_t turns = self.rows // (2 * simd.wide.byte_lanes)
        # Each turn of the look-ups prefetches a line at most, and the terms do the rest.
        cdef Py_ssize_t left = max(<Py_ssize_t>(self.ahead.end - self.ahead.next), 0)
        cdef Py_ssize_t all_turns = turns * (n - 1) * self.costs.runs.n_runs // NBF_RUN_GROUP
        cdef Py_ssize_t in_turn = min(left // all_turns, <Py_ssize_t>NBF_CACHE_LINE)
        cdef Py_ssize_t burst = (left - in_turn * all_turns) // self.costs.runs.n_terms
        for b in range(self.costs.runs.n_blocks):
            block = &self.costs.runs.blocks[b]
            levels = self.runs
            for i in range(block.first, block.end):
                term = &self.costs.runs.terms[i]
                self.prefetch(burst)
                if term.index < self.model.encoding.count:
                    self.find_levels(term, levels)
                else:
                    self.find_pair_levels(term, levels)
                if term.n_runs > 1:
                    simd.wide.split_runs(levels, self.rows, term.n_runs, self.step)
                levels += term.n_runs * self.step
            for k in range(1, n):
                simd.wide.add_runs(
                    self.runs, self.step, block.n_runs,
                    block.tables + (k - 1) * block.n_runs * RUN_TABLE_BYTES, block.unit, self.rows,
                    &self.by_class[k, 0], self.ahead.next, in_turn,
                )
                self.ahead.next += in_turn * turns * block.n_runs // NBF_RUN_GROUP

    cdef inline void find_pair_levels(self, const ByteTerm* term, uint8_t* levels) noexcept nogil:
        cdef const Pair* pair = &self.model.encoding.pairs[term.index - self.model.encoding.count]
        simd.wide.pair_levels(
            self.pair_bins + pair.first * self.rows, self.pair_bins + pair.second * self.rows,
            self.rows, pair.stride, levels,
        )

    cdef inline void find_levels(self, const ByteTerm* column, uint8_t* levels) noexcept nogil:
        """Write each row's level in a column, and note its joint bin if the column is paired.

        Small whole numbers find their levels in a table, and others by the column's tree.
        """
        cdef const Encoding* encoding = self.model.encoding
        cdef Py_ssize_t j = encoding.sources[column.index]
        cdef bint is_found = False
        if column.tree == NULL or self.begins_with_bytes(j):
            is_found = self.look_up_bytes(column, j, levels)
        if not is_found and simd.wide.find_bins(
            column.tree, column.depth, self.floats_of(j), self.rows,
            column.special_levels[MISSING_VALUE], levels
        ):
            self.settle_doubts(column, j, levels, levels)
        if column.pair_bin_of_level != NULL:
            simd.wide.translate(
                levels, self.rows, column.pair_bin_of_level, column.n_levels - 1,
                self.pair_bins + encoding.places[column.index] * self.rows,
            )

    cdef inline bint begins_with_bytes(self, Py_ssize_t j) noexcept nogil:
        """Guess from the tile's first four rows whether column j holds small whole numbers."""
        cdef const ArrayView* view = view_for(self.X, j)
        cdef Py_ssize_t r
        cdef double value
        for r in range(0 if view.type == NBF_U8 else 4):
            value = value_at(view, self.row + r, j)
            if value < 0 or value >= NBF_NAN_BYTE or is_fraction(value):
                return False
        return True

    cdef inline bint look_up_bytes(
        self, const ByteTerm* column, Py_ssize_t j, uint8_t* levels
    ) noexcept nogil:
        """Write the levels of column j by a table of bytes, and return whether that was done.

        It is not done if some cell is not a byte and the column has a tree to find its level.
        """
        cdef Bytes found = self.bytes_of(j)
        cdef Py_ssize_t r, rows = self.rows
        cdef uint8_t missing = column.special_levels[MISSING_VALUE]
        cdef bint has_doubts = not found.are_plain and memchr(found.cells, NBF_DOUBT, rows) != NULL
        if has_doubts and column.tree != NULL:
            return False
        simd.wide.translate(found.cells, rows, column.level_of_byte, column.last_byte, levels)
        if not found.are_plain and memchr(found.cells, NBF_NAN_BYTE, rows) != NULL:
            self.flags |= HAS_NAN
            for r in range(rows):
                levels[r] = missing if found.cells[r] == NBF_NAN_BYTE else levels[r]
        if has_doubts:
            self.settle_doubts(column, j, found.cells, levels)
        return True

    cdef void settle_doubts(
        self, const ByteTerm* column, Py_ssize_t j, const uint8_t* marks, uint8_t* levels
    ) noexcept nogil:
        """Check each cell that is marked NBF_DOUBT, and find its level in float64."""
        cdef const Coder* coder = &self.model.encoding.coders[column.index]
        cdef const uint8_t* mark = <const uint8_t*>memchr(marks, NBF_DOUBT, self.rows)
        cdef Py_ssize_t r
        cdef double value
        while mark != NULL:
            r = mark - marks
            value = value_at(view_for(self.X, j), self.row + r, j)
            levels[r] = level_of_slot(column, coder, slot_of(coder, value))
            self.flags |= inspect(value)
            self.flags |= HAS_FRACTION * (coder.mode == BY_CODE and is_fraction(value))
            mark = <const uint8_t*>memchr(mark + 1, NBF_DOUBT, self.rows - r - 1)

    cdef inline Block block_around(self, Py_ssize_t j) noexcept nogil:
        """Return the tile's block of up to TILE_COLUMNS columns that includes column j."""
        return block_at(
            self.row, self.rows, j // TILE_COLUMNS, TILE_COLUMNS, self.model.n_columns, NULL
        )

    cdef inline Bytes bytes_of(self, Py_ssize_t j) noexcept nogil:
        """Return column j as bytes. If its block can be transposed, that is done only once."""
        cdef Block block = self.block_around(j)
        if self.first_in_bytes != block.first:
            if not transposes_bytes(self.X, &block):
                self.first_in_bytes = -1
                return column_bytes(view_for(self.X, j), &block, j - block.first, self.bytes)
            self.first_in_bytes = block.first
            self.bytes_are_plain = read_bytes(
                self.X.views, &block, self.bytes, self.step, <uint8_t*>self.spare
            ).are_plain
        return Bytes(self.bytes + (j - block.first) * self.step, self.bytes_are_plain)

    cdef inline const float* floats_of(self, Py_ssize_t j) noexcept nogil:
        """Return column j as float32. If its block can be transposed, that is done only once."""
        cdef Rules unchecked = Rules(0, NAN)  # `find_bins` doubts whatever may be refused
        cdef Block block = self.block_around(j)
        if not transposes(self.X, &block):
            block.first = j
            block.columns = 1
        if self.first_in_floats != block.first:
            self.first_in_floats = block.first
            read_floats(
                self.X, &block, &unchecked, NO_CENTRES, self.floats, self.step, self.spare,
                &self.ahead,
            )
        return self.floats + (j - block.first) * self.step
