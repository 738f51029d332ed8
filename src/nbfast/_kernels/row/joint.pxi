# The row model's view of pairs and ferns. They read a row as `bins`, which has each column's joint
# bin by position: numbered from 1, with 0 for any other value.

FERN_PRIOR_ROWS = 0.25  # the m of the m-estimate that shrinks a cell's counts towards the prior


@cython.final
@cython.internal
cdef class JointColumn:
    """The `JointBins` of one column. `tested_levels` are those that count even without counts."""

    cdef object bins
    cdef Float64Buffer cuts  # or None, if the bins are levels
    cdef dict bin_of_level
    cdef tuple tested_levels

    def __cinit__(self, bins, bint is_tested):
        self.bins = bins
        self.tested_levels = ()
        if hasattr(bins, "cuts"):
            self.cuts = hold_float64(np.array(bins.cuts, float), len(bins.cuts))
        else:
            self.bin_of_level = {level: number for number, level in enumerate(bins.levels)}
            self.tested_levels = bins.levels if is_tested else ()

    cdef inline int bin_of(self, const Cell* cell) except -1:
        if self.cuts is not None:
            return 1 + keys_below(self.cuts.data, self.cuts.view.len // sizeof(double), cell.number)
        value = <object>cell.value
        found = self.bin_of_level.get(value)
        if found is None and value is not None:
            found = self.bins.bin_of(value)
        return 0 if found is None else 1 + found


cdef class RowJoint:
    """A joint term in the row model."""

    cdef Summed counts

    cdef int note(self, const uint8_t* bins, Py_ssize_t class_id, RowUpdate update) except -1:
        """Note the changes that one row makes to the counts."""
        raise NotImplementedError

    cdef bint counts_row(self, const uint8_t* bins) noexcept:
        """Return whether the term counts a row that other rows of its class may lack."""
        return False

    cdef int add(self, const uint8_t* bins, Context* context, double* scores) except -1:
        raise NotImplementedError


@cython.final
cdef class RowPair(RowJoint):
    """A `Pair` term, of the columns at these two positions."""

    cdef CountsCore table
    cdef Py_ssize_t first, second, n_firsts, n_seconds
    cdef double weight

    def __cinit__(self, term, tuple columns not None, double weight):
        self.counts = self.table = term.counts
        self.first, self.second = columns
        self.n_firsts, self.n_seconds = [bins.size for bins in term.bins]
        self.weight = weight
        require(self.table.size == self.n_firsts * self.n_seconds)

    cdef bint counts_row(self, const uint8_t* bins) noexcept:
        return 0 < bins[self.first] <= self.n_firsts and 0 < bins[self.second] <= self.n_seconds

    cdef inline Py_ssize_t table_row_of(self, const uint8_t* bins) noexcept:
        return (bins[self.first] - 1) * self.n_seconds + bins[self.second] - 1

    cdef int note(self, const uint8_t* bins, Py_ssize_t class_id, RowUpdate update) except -1:
        return update.note(self.table_row_of(bins), class_id, 1) if self.counts_row(bins) else 0

    cdef inline double first_margin(self, Py_ssize_t first_bin, Py_ssize_t class_id) noexcept:
        cdef Py_ssize_t start = first_bin * self.n_seconds
        return self.table.sum_of(start, start + self.n_seconds, class_id)

    cdef inline double second_margin(self, Py_ssize_t second_bin, Py_ssize_t class_id) noexcept:
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.n_firsts):
            total += self.table.count_at(i * self.n_seconds + second_bin, class_id)
        return total

    cdef int add(self, const uint8_t* bins, Context* context, double* scores) except -1:
        cdef Py_ssize_t k, class_id
        if not self.counts_row(bins):
            return 0
        for k in range(context.classes.count):
            class_id = context.classes.of_class[k]
            scores[k] += self.weight * pair_log_ratio(
                self.table.count_at(self.table_row_of(bins), class_id),
                self.first_margin(bins[self.first] - 1, class_id),
                self.second_margin(bins[self.second] - 1, class_id), self.table.total_of(class_id),
            )
        return 0

    def log_ratios(self, tuple class_order not None):
        """Return the unweighted term, by the first column's bin, the second's and the class."""
        cdef Py_ssize_t i, j, k, class_id, table_row, n = len(class_order)
        cdef Float64Buffer out = new_float64((self.n_firsts, self.n_seconds, n))
        cdef Float64Buffer seconds = new_float64(self.n_seconds)
        for k, class_id in enumerate(class_order):
            for j in range(self.n_seconds):
                seconds.data[j] = self.second_margin(j, class_id)
            for i in range(self.n_firsts):
                first = self.first_margin(i, class_id)
                for j in range(self.n_seconds):
                    table_row = i * self.n_seconds + j
                    out.data[table_row * n + k] = pair_log_ratio(
                        self.table.count_at(table_row, class_id), first, seconds.data[j],
                        self.table.total_of(class_id),
                    )
        return out.array()


@cython.final
cdef class RowFerns(RowJoint):
    """The `Ferns` term, of the columns at these positions."""

    cdef SparseCore cells
    cdef object keys, table_rows_array
    cdef int32_t[::1] table_rows  # of the row in hand, by fern
    cdef const int32_t[:, :, ::1] tests  # as the term has them, but with the columns' positions
    cdef const uint8_t[:, ::1] stand_ins
    cdef const Py_ssize_t[::1] columns
    cdef const double[::1] weights
    cdef list offsets
    cdef Py_ssize_t n_columns

    def __cinit__(self, term, tuple columns not None, Py_ssize_t n_columns):
        self.counts = self.cells = term.counts
        self.keys = term.counts.keys
        self.table_rows = self.table_rows_array = zeros(len(term.tests), np.int32)
        self.columns = positions = np.array(columns, np.intp)
        tests = np.array(term.tests, np.int32)
        tests[..., 0] = positions[tests[..., 0]]
        self.tests = tests
        self.stand_ins = np.ascontiguousarray(term.stand_ins, np.uint8)
        self.weights = term.weights
        self.offsets = term.offsets.tolist()
        self.n_columns = n_columns
        require(len(self.weights) == len(tests) and len(self.stand_ins) == len(columns))

    cdef int find_table_rows(self, const uint8_t* bins, bint grow) except -1:
        """Set `table_rows` to those of a row's cells. Unless `grow`, an empty cell gets -1."""
        cdef const Test* test
        cdef Py_ssize_t fern, i
        cdef int32_t cell
        for fern in range(self.tests.shape[0]):
            cell = <int32_t>fern  # and each test appends one bit
            for i in range(self.tests.shape[1]):
                test = <const Test*>&self.tests[fern, i, 0]
                cell = 2 * cell + passes(bins[test.column], test.low, test.span)
            self.table_rows[fern] = cell
        number_integers(self.keys, self.table_rows_array, grow)
        return 0

    cdef int note(self, const uint8_t* bins, Py_ssize_t class_id, RowUpdate update) except -1:
        cdef Py_ssize_t fern
        self.find_table_rows(bins, True)
        for fern in range(self.tests.shape[0]):
            update.note(self.table_rows[fern], class_id, 1)
        return 0

    cdef int add_cells(
        self, const uint8_t* bins, double share, Context* context, double* scores
    ) except -1:
        cdef Py_ssize_t fern
        self.find_table_rows(bins, False)
        for fern in range(self.tests.shape[0]):
            add_gains(self.cells, self.table_rows[fern], self.weights[fern], share, context, scores)
        return 0

    cdef int add(self, const uint8_t* bins, Context* context, double* scores) except -1:
        cdef Py_ssize_t i, k, turn
        for k in range(context.classes.count):
            scores[k] += offset_of(self.offsets, context.classes.of_class[k])
        write_alphas(context.totals, FERN_PRIOR_ROWS, True, context)
        cdef list unknown = [
            i for i in range(self.columns.shape[0])
            if self.stand_ins[i, 0] and not bins[self.columns[i]]
        ]
        if not unknown:
            self.add_cells(bins, 1, context, scores)
            return 0
        cdef bytes memory = scratch(self.n_columns)
        cdef uint8_t* with_stand_ins = <uint8_t*>memcpy(start_of(memory), bins, self.n_columns)
        for turn in range(STAND_INS):
            for i in unknown:
                with_stand_ins[self.columns[i]] = self.stand_ins[i, turn]
            self.add_cells(with_stand_ins, 1.0 / STAND_INS, context, scores)
        return 0
