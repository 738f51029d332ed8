# Adds a model's ferns to the scores of a block of rows, from the joint bins that the look-ups note.

cdef enum:
    FEW_CLASSES = 8  # with up to so many, a cell's values fill one cache line


@cython.final
@cython.internal
cdef class FernKernel:
    """A `FernTable` as the struct that the scoring kernels read."""

    cdef Ferns ferns
    cdef list held

    def __cinit__(self, table, Py_ssize_t n_classes):
        """Check and hold the table, whose column i must be the encoder's joint column i."""
        cdef Py_ssize_t count = len(table.tests), depth = table.tests.shape[1]
        require(count <= MOST_FERNS and 0 < depth <= MOST_FERN_TESTS)
        require(len(table.offsets) == n_classes and table.entries.size == len(table.cells))
        cdef const double[::1] offsets = table.offsets
        self.held = [offsets]
        self.ferns.count = count
        self.ferns.depth = depth
        self.ferns.offsets = &offsets[0]
        self.ferns.n_classes = n_classes
        self.set_cells(table.cells)
        if n_classes <= FEW_CLASSES:
            self.set_dense(table.entries)
        else:
            self.set_entries(table.entries.starts, table.entries.classes, table.entries.values)
        if count:
            self.set_tests(table.tests.reshape(-1, 3), [bins.size for bins in table.bins])
            self.set_stand_ins(table.stand_ins, [bins.size for bins in table.bins])

    cdef int set_cells(self, const int32_t[::1] cells) except -1:
        """Check the cells that have rows, which ascend, and mark them in their groups."""
        cdef Py_ssize_t i, all_cells = self.ferns.count << self.ferns.depth
        cdef uint32_t[:, ::1] memory = np.zeros((all_cells // 32 + 1, 2), np.uint32)
        cdef CellGroup* groups = <CellGroup*>&memory[0, 0]
        for i in range(cells.shape[0]):
            require((cells[i - 1] if i else -1) < cells[i] < all_cells)
            if not groups[cells[i] >> 5].bits:
                groups[cells[i] >> 5].n_before = <uint32_t>i
            groups[cells[i] >> 5].bits |= 1U << (cells[i] & 31)
        self.held.append(memory)
        self.ferns.groups = groups
        return 0

    cdef int set_dense(self, entries) except -1:
        n_classes = self.ferns.n_classes
        cdef const double[:, ::1] dense = np.vstack([np.zeros(n_classes), entries.dense(n_classes)])
        self.held.append(dense)
        self.ferns.dense = &dense[0, 0]
        return 0

    cdef int set_entries(
        self, const Py_ssize_t[::1] starts, const int32_t[::1] classes, const double[::1] values
    ) except -1:
        """Check the cells' entries, and link those of each cell."""
        cdef Py_ssize_t i, e, place, n = classes.shape[0], n_cells = starts.shape[0] - 1
        require(values.shape[0] == n < 1 << 30 and starts[0] == 0 and starts[n_cells] == n)
        cdef bytes memory = scratch((n + 1) * sizeof(FernEntry))
        cdef FernEntry* linked = <FernEntry*>start_of(memory)
        cdef int32_t n_linked = <int32_t>n_cells + 1  # the later entries follow all the first ones
        linked[0] = FernEntry(0, 0, 0)
        for i in range(n_cells):
            require(starts[i] < starts[i + 1] <= n - (n_cells - 1 - i))
            place = i + 1
            for e in range(starts[i], starts[i + 1]):
                require(0 <= classes[e] < self.ferns.n_classes)
                linked[place] = FernEntry(values[e], classes[e], 0)
                if e + 1 < starts[i + 1]:
                    linked[place].next = n_linked
                    place = n_linked
                    n_linked += 1
        self.held.append(memory)
        self.ferns.entries = linked
        return 0

    cdef int set_stand_ins(self, stand_ins, list sizes) except -1:
        """Record the bins over which each column's unknown value is averaged.

        `stand_ins` has a row for each column, which is all 0 if the column has none.
        """
        require(stand_ins.shape == (len(sizes), STAND_INS) and (stand_ins.T <= sizes).all())
        columns = np.flatnonzero(stand_ins[:, 0])
        cdef const int32_t[::1] unknowable = np.append(columns, [0]).astype(np.int32)
        cdef const uint8_t[:, ::1] bins = stand_ins[unknowable.base].astype(np.uint8)
        self.held += [unknowable, bins]
        self.ferns.n_unknowable = len(columns)
        self.ferns.unknowable = &unknowable[0]
        self.ferns.stand_ins = &bins[0, 0]
        return 0

    cdef int set_tests(self, const int32_t[:, ::1] tests, list sizes) except -1:
        """Hold the tests, and tabulate the bits that each joint bin sets in each fern's cell."""
        cdef const Test* checked = checked_tests(tests, len(sizes))
        cdef const Py_ssize_t[::1] firsts = np.cumsum([0] + [n + 1 for n in sizes], dtype=np.intp)
        cdef uint16_t[:, ::1] bits = np.zeros((firsts[len(sizes)], self.ferns.count), np.uint16)
        cdef Py_ssize_t i, bin, first, depth = self.ferns.depth
        for i in range(tests.shape[0]):
            first = firsts[checked[i].column]
            for bin in range(firsts[checked[i].column + 1] - first):
                bits[first + bin, i // depth] |= (
                    passes(<uint8_t>bin, checked[i].low, checked[i].span) << depth - 1 - i % depth
                )
        self.held += [tests, firsts, bits]
        self.ferns.tests = checked
        self.ferns.firsts = &firsts[0]
        self.ferns.bits = &bits[0, 0]
        return 0


cdef inline uint32_t count_ones(uint32_t bits) noexcept nogil:
    """Return the number of bits that are set, which is summed in twos, fours and eights."""
    bits -= bits >> 1 & 0x55555555U
    bits = (bits & 0x33333333U) + (bits >> 2 & 0x33333333U)
    bits = (bits + (bits >> 4)) & 0x0F0F0F0FU
    return <uint32_t>(bits * 0x01010101U) >> 24


cdef inline uint32_t place_of(const Ferns* ferns, Py_ssize_t fern, uint32_t cell) noexcept nogil:
    """Return the place of a fern's cell among those that have rows, from 1 on, or else 0."""
    cell += <uint32_t>fern << ferns.depth
    cdef CellGroup group = ferns.groups[cell >> 5]
    cdef uint32_t up_to_cell = group.bits << (31 - (cell & 31))
    return (group.n_before + count_ones(up_to_cell)) * (up_to_cell >> 31)


cdef inline void add_cells(
    const Ferns* ferns, const uint16_t* cells, double share, double* scores
) noexcept nogil:
    """Add a share of one cell of each fern to a row's scores."""
    cdef uint32_t places[MOST_FERNS]
    cdef const FernEntry* entry
    cdef Py_ssize_t fern, k
    cdef double total
    for fern in range(ferns.count):
        places[fern] = place_of(ferns, fern, cells[fern])
    if ferns.dense != NULL:
        for k in range(ferns.n_classes):
            total = scores[k]
            for fern in range(ferns.count):
                total += ferns.dense[places[fern] * ferns.n_classes + k] * share
            scores[k] = total
        return
    for fern in range(ferns.count):  # all the first entries are fetched before any is needed
        NBF_PREFETCH(<uintptr_t>(ferns.entries + places[fern]))
    for fern in range(ferns.count):
        entry = ferns.entries + places[fern]
        scores[entry.class_index] += entry.value * share
        while entry.next:
            entry = ferns.entries + entry.next
            scores[entry.class_index] += entry.value * share


cdef inline void add_entries_to_rows(
    const Ferns* ferns, uint32_t* places, Py_ssize_t n_rows, Py_ssize_t width, double* scores
) noexcept nogil:
    """Add the entries of the cells at these places, which are overwritten, to a tile's rows.

    No processor could predict how many entries a cell has. So every row gets its first entry, then
    the rows that have a second get that, and so on.
    """
    cdef double* targets[TILE_ROWS]
    cdef FernEntry entry
    cdef Py_ssize_t i, n_left
    for i in range(n_rows):
        targets[i] = scores + i * width
        NBF_PREFETCH(<uintptr_t>(ferns.entries + places[i]))
    while n_rows:
        n_left = 0
        for i in range(n_rows):
            entry = ferns.entries[places[i]]
            targets[i][entry.class_index] += entry.value
            places[n_left] = entry.next
            targets[n_left] = targets[i]
            n_left += entry.next != 0
        n_rows = n_left


cdef inline void add_ferns_of_row(
    const Ferns* ferns, Py_ssize_t n_columns, const uint8_t* bins, double* scores
) noexcept nogil:
    """Add every fern's cell to the scores of a single row.

    There are no other rows to fill a vector with, so the vectors go across the ferns.
    """
    cdef uint16_t cells[MOST_FERNS]
    cdef const uint16_t* bits
    cdef Py_ssize_t j, fern, count = ferns.count
    for fern in range(count):
        cells[fern] = 0
    for j in range(n_columns):
        bits = ferns.bits + (ferns.firsts[j] + bins[j]) * count
        for fern in range(count):
            cells[fern] |= bits[fern]
    add_cells(ferns, cells, 1, scores)


cdef void add_averaged_ferns(
    const Ferns* ferns, Py_ssize_t n_columns, const uint8_t* bins, Py_ssize_t step, double* scores
) noexcept nogil:
    """Add each fern's mean over the stand-ins, for one row whose columns are `step` apart."""
    cdef uint16_t known[MOST_FERNS]
    cdef uint16_t cells[STAND_INS][MOST_FERNS]
    cdef const uint16_t* bits
    cdef Py_ssize_t i = 0, j, turn, fern, count = ferns.count
    cdef bint has_stand_ins
    memset(known, 0, sizeof(known))
    memset(cells, 0, sizeof(cells))
    for j in range(n_columns):
        has_stand_ins = i < ferns.n_unknowable and ferns.unknowable[i] == j
        if has_stand_ins and bins[j * step] == 0:
            for turn in range(STAND_INS):
                bits = ferns.bits + ferns.firsts[j] * count
                bits += ferns.stand_ins[i * STAND_INS + turn] * count
                for fern in range(count):
                    cells[turn][fern] |= bits[fern]
        else:
            bits = ferns.bits + (ferns.firsts[j] + bins[j * step]) * count
            for fern in range(count):
                known[fern] |= bits[fern]
        i += has_stand_ins
    for turn in range(STAND_INS):
        for fern in range(count):
            cells[turn][fern] |= known[fern]
        add_cells(ferns, cells[turn], 1.0 / STAND_INS, scores)


cdef void add_ferns(
    const Compiled* model, Py_ssize_t rows, const uint8_t* bins, double* scores
) noexcept nogil:
    """Add the ferns to the scores of `rows` rows, whose joint bins lie column after column.

    A row is averaged over the stand-ins if it has bin 0 in a column that has them.
    """
    cdef Ferns ferns = model.ferns[0]  # a copy, which no store can alias
    cdef uint16_t cells[TILE_ROWS]
    cdef uint32_t places[TILE_ROWS]
    cdef uint8_t has_unknown[TILE_ROWS]
    cdef const uint8_t* column
    cdef Py_ssize_t r, i, fern, width = model.width, n_classes = model.n_classes
    cdef Py_ssize_t n_columns = model.encoding.n_joint_columns if ferns.count else 0
    memset(has_unknown, 0, rows)
    for i in range(ferns.n_unknowable):
        column = bins + ferns.unknowable[i] * rows
        for r in range(rows):
            has_unknown[r] |= column[r] == 0
    for r in range(rows):
        add_scores(ferns.offsets, n_classes, scores + r * width)
        if has_unknown[r]:
            add_averaged_ferns(&ferns, n_columns, bins + r, rows, scores + r * width)
    if rows == 1:
        if ferns.count and not has_unknown[0]:
            add_ferns_of_row(&ferns, n_columns, bins, scores)
        return
    for fern in range(ferns.count):
        find_cells(ferns.tests + fern * ferns.depth, ferns.depth, bins, rows, rows, cells)
        for r in range(rows):
            places[r] = place_of(&ferns, fern, cells[r]) * (not has_unknown[r])
        if ferns.dense == NULL:
            add_entries_to_rows(&ferns, places, rows, width, scores)
        elif n_classes == 2:  # as a constant, it needs no inner loop
            for r in range(rows):
                add_scores(ferns.dense + places[r] * 2, 2, scores + r * width)
        else:
            for r in range(rows):
                add_scores(ferns.dense + places[r] * n_classes, n_classes, scores + r * width)
