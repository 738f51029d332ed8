# Adds the costs whose vectors go across classes: look-ups in large tables, and sparse rows.

@cython.final
cdef class AcrossClasses:
    """The costs of a tile of rows, by row and class, and the room in which they are found."""

    cdef Costs costs
    cdef float[:, ::1] by_row
    cdef bytes memory
    cdef float* first_row
    cdef uint32_t* offsets
    cdef float* values
    cdef uint8_t* pair_bins
    cdef int flags

    def __cinit__(self, Costs costs not None, Py_ssize_t rows):
        cdef Py_ssize_t k, room = max(offsets_room(rows), CHUNK_ENTRIES + NBF_LOOKAHEAD)
        self.costs = costs
        self.by_row = aligned_floats(rows, costs.width)
        self.memory = scratch(4 * (costs.width + room))
        self.first_row = <float*>start_of(self.memory)
        self.values = self.first_row + costs.width
        self.offsets = <uint32_t*>self.values  # a model has one or the other
        for k in range(costs.width):
            self.first_row[k] = INFINITY
        for k in range(costs.model.n_classes):
            self.first_row[k] = 0 if costs.across_rows else <float>costs.start[k]

    cdef inline void start(self, Py_ssize_t rows) noexcept nogil:
        """Set every row to the starting costs, by copies that double in length."""
        cdef Py_ssize_t done = 1, size = 4 * self.costs.width
        memcpy(&self.by_row[0, 0], self.first_row, size)
        while done < rows:
            memcpy(&self.by_row[done, 0], &self.by_row[0, 0], min(done, rows - done) * size)
            done *= 2

    cdef inline void add_tile(self, const nbf_tile* tile) noexcept nogil:
        """Add the uint16 costs at a tile's offsets, up to four vectors of classes at a time."""
        cdef const nbf_loops* loops = simd.wide if self.costs.width > 8 else simd.narrow
        cdef Py_ssize_t r, vectors, k = 0
        cdef nbf_unit_strip strip
        strip.tile = tile[0]
        strip.width = self.costs.width
        strip.unit = self.costs.unit
        strip.saturates = not self.costs.model.bounded
        while k < strip.width:
            vectors = min((strip.width - k) // loops.float_lanes, 4)
            strip.table = self.costs.units + k
            for r in range(tile.rows // NBF_UNIT_ROWS):
                r *= NBF_UNIT_ROWS
                loops.add_unit_lookups(&strip, r, vectors, &self.by_row[r, k])
            k = k + vectors * loops.float_lanes
            strip.tile.ahead_step = 0

    cdef inline void read_block(
        self, const Columns* X, const Block* block, nbf_tile* tile
    ) noexcept nogil:
        """Encode a block as one tile of offsets, even if its columns are separate arrays."""
        cdef const Encoding* encoding = self.costs.encoding
        cdef Block column = block[0]
        cdef Py_ssize_t c, step = block.rows + COLUMN_PADDING
        if not X.are_apart:
            self.flags |= read_offsets(X.views, block, encoding, self.offsets, tile)
            return
        for c in range(block.columns):
            column.first = block.first + c
            column.columns = 1
            self.flags |= read_offsets(
                view_for(X, source(block, c)), &column, encoding, self.offsets + c * step, tile
            )
        tile.cells = self.offsets
        tile.columns = block.columns

    cdef void add_columns(self, const Columns* X, Py_ssize_t row, Py_ssize_t rows) noexcept nogil:
        """Add the costs of the blocks of columns, and note their joint bins for the pairs."""
        cdef const Encoding* encoding = self.costs.encoding
        cdef Py_ssize_t b, first
        cdef nbf_tile tile
        cdef Block block
        for b in range(self.costs.blocks.shape[0]):
            first = self.costs.blocks[b, 0]
            if first < encoding.count:
                block = Block(row, rows, first, self.costs.blocks[b, 1] - first, encoding.sources)
                self.read_block(X, &block, &tile)
                note_bins(encoding, &block, &tile, self.pair_bins)
                self.add_tile(&tile)

    cdef void add_pairs(self, Py_ssize_t rows) noexcept nogil:
        """Add the costs of the blocks of pairs. All the columns must have been added."""
        cdef const Encoding* encoding = self.costs.encoding
        cdef Py_ssize_t b, first
        cdef nbf_tile tile
        cdef Block block
        for b in range(self.costs.blocks.shape[0]):
            first = self.costs.blocks[b, 0]
            if first >= encoding.count:
                block = Block(
                    0, rows, first - encoding.count, self.costs.blocks[b, 1] - first, NULL
                )
                read_pair_offsets(encoding, &block, self.pair_bins, self.offsets, &tile)
                self.add_tile(&tile)

    cdef void add_sparse(
        self, const SparseView* X, Py_ssize_t row, Py_ssize_t rows, double* totals, double* entries
    ) noexcept nogil:
        """Add the costs of some sparse rows.

        For the bound on the error, each row's values are summed in `totals`, and its roundings are
        counted in `entries`.
        """
        cdef const Compiled* model = self.costs.model
        cdef Py_ssize_t r, at, begin, count, line
        cdef nbf_unit_strip strip
        cdef uintptr_t ahead
        cdef Chunk chunk
        cdef Rules needed = needed_of(&model.rules)
        strip.table = self.costs.units
        strip.unit = self.costs.unit
        strip.classes = model.n_classes
        strip.line_step = self.costs.line_step
        open_chunks(X, row, &chunk)
        while chunk.next_row < row + rows:
            self.flags |= read_chunk(X, row + rows, &needed, &chunk)
            if self.flags & HAS_BAD_INDEX:
                return
            if simd.wide.narrow(chunk.values, 0, chunk.starts[chunk.rows], self.values):
                self.flags |= find_negative(chunk.values, chunk.starts[chunk.rows])
            for r in range(chunk.rows):
                at = chunk.first - row + r
                begin = chunk.starts[r]
                count = chunk.starts[r + 1] - begin
                ahead = chunk.values_ahead + 8 * begin
                entries[at] += count + 2
                for line in range(0 if needed.refused else 1 + count // 16):  # or the check has
                    NBF_PREFETCH(chunk.indices_ahead + 4 * begin + line * NBF_CACHE_LINE)
                if model.n_classes == 2:
                    totals[at] += simd.wide.add_differences(
                        self.costs.factors, chunk.indices + begin, self.values + begin, count,
                        &self.by_row[at, 0], ahead,
                    )
                else:
                    totals[at] += simd.wide.add_unit_entries(
                        &strip, chunk.indices + begin, self.values + begin, count,
                        &self.by_row[at, 0], ahead,
                    )
