# Grows a fern a test at a time, on a sample of rows called its choosers. The candidates for a test
# are tried together, one in each lane of the inner loops. A row's rivals are the other classes that
# the model so far finds likely for it. docs/model.md has the formula of the gain.

cpdef enum:
    CANDIDATES = 32


# Sums over some rows: of them all, and of those that pass each candidate.
cdef struct CandidateSums:
    float total
    float passed[CANDIDATES]


# The sums of one class in one cell. `rows` counts its rows, `rivalled` sums the posteriors of
# their rivals, and `rival` sums its own posterior in the rows of which it is a rival.
cdef struct ClassInCell:
    Py_ssize_t class_id
    CandidateSums rows, rivalled, rival


cdef inline void add_to(CandidateSums* sums, const float* answers, float amount) noexcept nogil:
    """Add `amount` to the total, and to the sum of each candidate whose answer is 1."""
    cdef Py_ssize_t c
    sums.total += amount
    for c in range(<Py_ssize_t>CANDIDATES):
        sums.passed[c] += amount * answers[c]


cdef inline void add_gains(
    const ClassInCell* own, const float* evidence, double* gains
) noexcept nogil:
    """Add what one class in one cell contributes to each candidate's gain.

    evidence[n + 1] is that of n rows of the class, so evidence[n] has one of them left out.
    """
    cdef Py_ssize_t c, yes, no
    for c in range(<Py_ssize_t>CANDIDATES):
        yes = <Py_ssize_t>own.rows.passed[c]
        no = <Py_ssize_t>own.rows.total - yes
        gains[c] += (
            own.rivalled.passed[c] * evidence[yes] - own.rival.passed[c] * evidence[yes + 1]
            + (own.rivalled.total - own.rivalled.passed[c]) * evidence[no]
            - (own.rival.total - own.rival.passed[c]) * evidence[no + 1]
        )


@cython.final
cdef class Choosers:
    """The rows on which a round's ferns grow. It never changes, so threads share it.

    `bins` is rows by columns. `rivals` are entries by row: other classes, and how much each weighs.
    evidence[k, n + 1] is the evidence of n rows of class k, and evidence[k, 0] is 0.
    """

    cdef const uint8_t[:, ::1] bins
    cdef const int32_t[::1] class_ids, rival_classes
    cdef const Py_ssize_t[::1] rival_starts
    cdef const float[::1] rival_shares
    cdef const float[:, ::1] evidence

    def __cinit__(self, bins, class_ids, rivals, evidence):
        self.bins = bins
        self.class_ids = class_ids
        self.evidence = evidence
        self.rival_starts, self.rival_classes, self.rival_shares = rivals
        classes = np.append(class_ids, rivals.classes)
        require(len(bins) == len(class_ids) == len(rivals.starts) - 1 < 1 << 24)
        require(0 <= classes.min() and classes.max() < len(evidence))
        require(np.bincount(class_ids).max() + 2 <= evidence.shape[1])
        require(0 <= rivals.starts.min() and rivals.starts.max() <= len(rivals.classes))
        require(len(rivals.classes) == len(rivals.values))


@cython.final
cdef class Growth:
    """One fern while it grows.

    Only cells that can add to a gain are kept: those with two rows or more, of which one has a
    rival. `rows` has theirs, cell after cell, and `ends` says where each cell ends.
    """

    cdef Choosers choosers
    cdef int32_t[::1] rows, ends, next_rows, next_ends, place_of_class
    cdef uint8_t[:, ::1] answers
    cdef Py_ssize_t n_cells
    cdef bytes memory
    cdef ClassInCell* classes

    def __cinit__(self, Choosers choosers not None):
        cdef Py_ssize_t n = choosers.bins.shape[0], n_classes = choosers.evidence.shape[0]
        self.choosers = choosers
        self.n_cells = 1
        self.rows = np.arange(n, dtype=np.int32)
        self.ends = np.full(n, n, np.int32)
        self.next_rows, self.next_ends = np.empty((2, n + 1), np.int32)
        self.place_of_class = np.full(n_classes, -1, np.int32)
        self.answers = np.empty((n, CANDIDATES), np.uint8)
        self.memory = scratch(min(n, n_classes) * sizeof(ClassInCell))
        self.classes = <ClassInCell*>start_of(self.memory)

    cdef void answer(self, const Test* candidates) noexcept nogil:
        """Write to `answers` whether each kept row passes each of the CANDIDATES tests."""
        cdef Py_ssize_t i, j, c, n = self.ends[self.n_cells - 1] if self.n_cells else 0
        cdef Py_ssize_t columns[CANDIDATES]
        cdef uint8_t lows[CANDIDATES]
        cdef uint8_t spans[CANDIDATES]
        cdef const uint8_t[:, ::1] bins = self.choosers.bins
        cdef const int32_t* rows = &self.rows[0]
        cdef uint8_t* answers = &self.answers[0, 0]
        cdef const uint8_t* row
        for c in range(<Py_ssize_t>CANDIDATES):
            columns[c] = candidates[c].column
            lows[c] = <uint8_t>candidates[c].low
            spans[c] = <uint8_t>candidates[c].span
        for c in range(<Py_ssize_t>CANDIDATES // 4):  # a few columns at a time, from registers
            c *= 4
            for i in range(n):
                row = &bins[rows[i], 0]
                for j in range(c, c + 4):
                    answers[i * CANDIDATES + j] = row[columns[j]]
        for i in range(n):
            for c in range(<Py_ssize_t>CANDIDATES):
                answers[c] = passes(answers[c], lows[c], spans[c])
            answers += <Py_ssize_t>CANDIDATES

    cdef Py_ssize_t list_classes(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        """Start empty sums for each class in a cell's rows, and return their number."""
        cdef Py_ssize_t i, k, n = 0
        for i in range(begin, end):
            k = self.choosers.class_ids[self.rows[i]]
            if self.place_of_class[k] < 0:
                memset(&self.classes[n], 0, sizeof(ClassInCell))
                self.place_of_class[k] = <int32_t>n
                self.classes[n].class_id = k
                n += 1
        return n

    cdef void add_row(self, Py_ssize_t i) noexcept nogil:
        """Add kept row i to the sums of its class and of its rivals.

        A rival that has no row in the cell has no evidence there, whichever test is taken.
        """
        cdef Py_ssize_t c, e, place, row = self.rows[i]
        cdef ClassInCell* own = self.classes + self.place_of_class[self.choosers.class_ids[row]]
        cdef const uint8_t* given = &self.answers[i, 0]
        cdef float answers[CANDIDATES]
        cdef float total = 0
        for c in range(<Py_ssize_t>CANDIDATES):
            answers[c] = given[c]
        add_to(&own.rows, answers, 1)
        for e in range(self.choosers.rival_starts[row], self.choosers.rival_starts[row + 1]):
            place = self.place_of_class[self.choosers.rival_classes[e]]
            total += self.choosers.rival_shares[e]
            if place >= 0:
                add_to(&self.classes[place].rival, answers, self.choosers.rival_shares[e])
        if total:
            add_to(&own.rivalled, answers, total)

    cdef void find_gains(self, double* gains) noexcept nogil:
        """Write each candidate's gain, summed over the cells. `answer` must have run."""
        cdef Py_ssize_t cell, i, n_classes, begin = 0
        cdef const ClassInCell* own
        memset(gains, 0, CANDIDATES * sizeof(double))
        for cell in range(self.n_cells):
            n_classes = self.list_classes(begin, self.ends[cell])
            for i in range(begin, self.ends[cell]):
                self.add_row(i)
            for i in range(n_classes):
                own = self.classes + i
                self.place_of_class[own.class_id] = -1
                if own.rival.total or (own.rivalled.total and own.rows.total > 1):
                    add_gains(own, &self.choosers.evidence[own.class_id, 0], gains)
            begin = self.ends[cell]

    cdef void split(self, Py_ssize_t candidate) noexcept nogil:
        """Split every cell by one candidate's answers, and keep the halves that can still gain."""
        cdef const Py_ssize_t* starts = &self.choosers.rival_starts[0]
        cdef Py_ssize_t cell, answer, i, row, end, begin = 0, n_rows = 0, n_cells = 0
        cdef bint is_taken, has_rival
        for cell in range(self.n_cells):
            for answer in range(2):
                end = n_rows
                has_rival = False
                for i in range(begin, self.ends[cell]):
                    row = self.rows[i]
                    is_taken = self.answers[i, candidate] == answer
                    self.next_rows[end] = <int32_t>row  # and the next overwrites it, unless taken
                    has_rival |= is_taken & (starts[row + 1] > starts[row])
                    end += is_taken
                if has_rival and end - n_rows > 1:
                    self.next_ends[n_cells] = <int32_t>end
                    n_cells += 1
                    n_rows = end
            begin = self.ends[cell]
        memcpy(&self.rows[0], &self.next_rows[0], n_rows * sizeof(int32_t))
        memcpy(&self.ends[0], &self.next_ends[0], n_cells * sizeof(int32_t))
        self.n_cells = n_cells


cdef inline bint is_among(Test test, const Test* tests, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if memcmp(&tests[i], &test, sizeof(Test)) == 0:
            return True
    return False


def grow_fern(Choosers choosers, const int32_t[:, ::1] candidates, int32_t[:, ::1] fern):
    """Choose a fern's tests in turn, each from the next CANDIDATES rows of `candidates`.

    Each is the candidate of the largest gain that the fern does not have yet, if there is any. Rows
    of `fern` that get no test stay as they are.
    """
    cdef const Test* drawn = checked_tests(candidates, choosers.bins.shape[1])
    cdef Test* tests = <Test*>checked_tests(fern, choosers.bins.shape[1])
    cdef Growth growth = Growth(choosers)
    cdef double gains[CANDIDATES]
    cdef Py_ssize_t _level, c, best, size = 0
    require(candidates.shape[0] == CANDIDATES * fern.shape[0])
    with nogil:
        for _level in range(fern.shape[0]):
            growth.answer(drawn)
            growth.find_gains(gains)
            best = -1
            for c in range(<Py_ssize_t>CANDIDATES):
                if (best < 0 or gains[c] > gains[best]) and not is_among(drawn[c], tests, size):
                    best = c
            if best >= 0:
                tests[size] = drawn[best]
                size += 1
                growth.split(best)
            drawn += <Py_ssize_t>CANDIDATES
