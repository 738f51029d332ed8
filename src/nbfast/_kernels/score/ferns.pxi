# Adds a model's ferns to the scores of a block of rows, from the joint bins that the look-ups note.

@cython.final
@cython.internal
cdef class FernKernel:
    """A `FernTable` as the struct that the scoring kernels read."""

    cdef Ferns ferns
    cdef list held

    def __cinit__(self, table, Py_ssize_t n_classes):
        """Column i of the table is the encoder's joint column i."""
        cdef Py_ssize_t count = len(table.tests), depth = table.tests.shape[1]
        starts, classes, values = table.entries
        require(count <= MOST_FERNS and 0 < depth <= MOST_FERN_TESTS)
        require(len(starts) == (count << depth) + 1 and len(table.offsets) == n_classes)
        require(0 <= starts.min() and starts.max() <= len(classes) == len(values) < 1 << 31)
        require(0 <= classes.min(initial=0) and classes.max(initial=0) < n_classes)
        cdef const double[::1] offsets = table.offsets, value_view = np.append(values, 0.0)
        cdef const int32_t[::1] start_view = starts.astype(np.int32)
        cdef const int32_t[::1] class_view = np.append(classes, [0]).astype(np.int32)
        self.held = [offsets, value_view, start_view, class_view]
        self.ferns.count, self.ferns.depth, self.ferns.offsets = count, depth, &offsets[0]
        self.ferns.starts, self.ferns.classes = &start_view[0], &class_view[0]
        self.ferns.values = &value_view[0]
        if count:
            self.set_tests(table.tests.reshape(-1, 3), [bins.size for bins in table.bins])

    cdef int set_tests(self, const int32_t[:, ::1] tests, list sizes) except -1:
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
        self.ferns.tests, self.ferns.firsts, self.ferns.bits = checked, &firsts[0], &bits[0, 0]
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
    """One row has no other rows to fill a vector with, so its vectors go across the ferns."""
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


cdef void add_ferns(
    const Compiled* model, Py_ssize_t rows, const uint8_t* bins, double* scores
) noexcept nogil:
    cdef Ferns ferns = model.ferns[0]  # a copy, which no store can alias
    cdef uint16_t cells[TILE_ROWS]
    cdef Py_ssize_t r, fern, width = model.width
    for r in range(rows):
        add_scores(ferns.offsets, model.n_classes, scores + r * width)
    if rows == 1 and ferns.count:
        add_ferns_of_row(&ferns, model.encoding.n_joint_columns, bins, scores)
        return
    for fern in range(ferns.count):
        find_cells(ferns.tests + fern * ferns.depth, ferns.depth, bins, rows, rows, cells)
        for r in range(rows):
            add_cell(&ferns, (fern << ferns.depth) + cells[r], scores + r * width)
