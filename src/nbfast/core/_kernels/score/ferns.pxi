# Adds a model's ferns to the scores of a block of rows, from the joint bins that the look-ups note.

@cython.final
@cython.internal
cdef class FernKernel:
    """A `FernTable` as the struct that the scoring kernels read."""

    cdef Ferns ferns
    cdef list held

    def __cinit__(self, table, Py_ssize_t n_classes):
        """Check and hold the table, whose column i must be the encoder's joint column i."""
        cdef Py_ssize_t count = len(table.tests), depth = table.tests.shape[1]
        starts, classes, values = table.entries
        require(count <= MOST_FERNS and 0 < depth <= MOST_FERN_TESTS)
        require(len(starts) == (count << depth) + 1 and len(table.offsets) == n_classes)
        require(0 <= starts.min() and starts.max() <= len(classes) == len(values) < 1 << 31)
        require(0 <= classes.min(initial=0) and classes.max(initial=0) < n_classes)
        # Each appended zero gives an address to an array that may be empty.
        cdef const double[::1] offsets = table.offsets, value_view = np.append(values, 0.0)
        cdef const int32_t[::1] start_view = starts.astype(np.int32)
        cdef const int32_t[::1] class_view = np.append(classes, [0]).astype(np.int32)
        self.held = [offsets, value_view, start_view, class_view]
        self.ferns.count = count
        self.ferns.depth = depth
        self.ferns.offsets = &offsets[0]
        self.ferns.starts = &start_view[0]
        self.ferns.classes = &class_view[0]
        self.ferns.values = &value_view[0]
        if count:
            self.set_tests(table.tests.reshape(-1, 3), [bins.size for bins in table.bins])
            self.set_stand_ins(table.stand_ins, [bins.size for bins in table.bins])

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


cdef inline void add_cell(
    const Ferns* ferns, Py_ssize_t table_row, double* scores
) noexcept nogil:
    cdef Py_ssize_t e
    for e in range(ferns.starts[table_row], ferns.starts[table_row + 1]):
        scores[ferns.classes[e]] += ferns.values[e]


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
    for fern in range(count):
        add_cell(ferns, (fern << ferns.depth) + cells[fern], scores)


cdef void add_averaged_ferns(
    const Ferns* ferns, Py_ssize_t n_columns, const uint8_t* bins, Py_ssize_t step, double* scores
) noexcept nogil:
    """Add each fern's mean over the stand-ins, for one row whose columns are `step` apart."""
    cdef uint16_t known[MOST_FERNS]
    cdef uint16_t cells[STAND_INS][MOST_FERNS]
    cdef const uint16_t* bits
    cdef Py_ssize_t i = 0, j, turn, fern, e, table_row, count = ferns.count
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
            table_row = (fern << ferns.depth) + (known[fern] | cells[turn][fern])
            for e in range(ferns.starts[table_row], ferns.starts[table_row + 1]):
                scores[ferns.classes[e]] += ferns.values[e] * (1.0 / STAND_INS)


cdef void add_ferns(
    const Compiled* model, Py_ssize_t rows, const uint8_t* bins, double* scores
) noexcept nogil:
    """Add the ferns to the scores of `rows` rows, whose joint bins lie column after column.

    A row is averaged over the stand-ins if it has bin 0 in a column that has them.
    """
    cdef Ferns ferns = model.ferns[0]  # a copy, which no store can alias
    cdef uint16_t cells[TILE_ROWS]
    cdef uint8_t has_unknown[TILE_ROWS]
    cdef const uint8_t* column
    cdef Py_ssize_t r, i, fern, width = model.width
    cdef Py_ssize_t n_columns = model.encoding.n_joint_columns if ferns.count else 0
    memset(has_unknown, 0, rows)
    for i in range(ferns.n_unknowable):
        column = bins + ferns.unknowable[i] * rows
        for r in range(rows):
            has_unknown[r] |= column[r] == 0
    for r in range(rows):
        add_scores(ferns.offsets, model.n_classes, scores + r * width)
        if has_unknown[r]:
            add_averaged_ferns(&ferns, n_columns, bins + r, rows, scores + r * width)
    if rows == 1:
        if ferns.count and not has_unknown[0]:
            add_ferns_of_row(&ferns, n_columns, bins, scores)
        return
    for fern in range(ferns.count):
        find_cells(ferns.tests + fern * ferns.depth, ferns.depth, bins, rows, rows, cells)
        for r in range(rows):
            if not has_unknown[r]:
                add_cell(&ferns, (fern << ferns.depth) + cells[r], scores + r * width)
