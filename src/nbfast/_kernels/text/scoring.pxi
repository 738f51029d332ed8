# Finds what a message adds to each class's score: the sum of its items' log-probabilities.

cdef enum:
    FEW_CLASSES = 4  # with up to so many, a table is kept dense too
    CLASSES_FOR_AN_ENTRY = 8  # so many are added by vector instructions in the time of one entry
    ITEMS_AT_A_TIME = 1024  # that are prefetched together, and between which Ctrl-C may come


# One n-gram type's log-probabilities: `base` by class, plus for item i the `values` from starts[i]
# to starts[i + 1], each in its own class. Where the base is -inf, the values stand in its place.
# An item that has an entry for every class has them in order.
cdef struct Table:
    Py_ssize_t size
    const Py_ssize_t* starts
    const int32_t* classes
    const double* values
    const double* base
    const double* dense  # with few classes, the values as a dense table; or NULL
    bint has_base  # a base is not 0
    bint vetoes  # a base is -inf


# All that scoring a message reads, and where its results go.
cdef struct Scoring:
    Table by_type[NGRAM_TYPES]
    const double* offsets
    Py_ssize_t n_classes
    double* out  # by message and class
    double* hits  # room for a double for each class


cdef inline void add_dense(
    const Table* table, Items items, Py_ssize_t n_classes, double* sums
) noexcept nogil:
    """Add the items' values from the dense table, with no branch on an item's number of entries.

    The sums are those that the entries would give. There are at most FEW_CLASSES classes.
    """
    cdef double kept[FEW_CLASSES]
    cdef Py_ssize_t i, k
    for k in range(n_classes):
        kept[k] = sums[k]
    for i in range(items.count):
        for k in range(n_classes):
            kept[k] += amount_of(items, i) * table.dense[items.numbers[i] * n_classes + k]
    for k in range(n_classes):
        sums[k] = kept[k]


cdef inline void add_entries(
    const Table* table, Items items, Py_ssize_t n_classes, double* sums
) noexcept nogil:
    """Add the items' values from their entries."""
    cdef Py_ssize_t i, e, first, end
    cdef double amount
    for i in range(items.count):  # a large table's entries are all fetched before any is needed
        NBF_PREFETCH(<uintptr_t>(table.values + table.starts[items.numbers[i]]))
        NBF_PREFETCH(<uintptr_t>(table.classes + table.starts[items.numbers[i]]))
    for i in range(items.count):
        amount = amount_of(items, i)
        first = table.starts[items.numbers[i]]
        end = table.starts[items.numbers[i] + 1]
        if end - first == n_classes:
            simd.wide.add_multiple(table.values + first, n_classes, amount, sums)
        else:
            for e in range(first, end):
                sums[table.classes[e]] += amount * table.values[e]


cdef inline double add_items(
    const Table* table, Items items, Py_ssize_t n_classes, double* sums, double* hits, Work* work
) except -1 nogil:
    """Add the items' log-probabilities to `sums`, and return how many they count for.

    `hits` is room for a double for each class. MessageScorer.hold has checked the table's indices.
    """
    cdef Py_ssize_t i, e, k, n = items.count
    cdef double total = n if items.amounts == NULL else 0
    cdef Items some
    if items.amounts != NULL:
        for i in range(n):
            total += items.amounts[i]
    if n_classes == 1:  # as a constant, it keeps the sums in registers
        add_dense(table, items, 1, sums)
    elif n_classes == 2:
        add_dense(table, items, 2, sums)
    elif n_classes == 3:
        add_dense(table, items, 3, sums)
    elif n_classes == FEW_CLASSES:
        add_dense(table, items, FEW_CLASSES, sums)
    else:
        i = 0
        while i < n:
            some = Items(items.numbers + i, NULL, min(n - i, <Py_ssize_t>ITEMS_AT_A_TIME))
            if items.amounts != NULL:
                some.amounts = items.amounts + i
            add_entries(table, some, n_classes, sums)
            spend(work, some.count * n_classes)
            i += some.count
    if not table.has_base:
        return total
    if not table.vetoes:
        for k in range(n_classes):
            sums[k] += total * table.base[k]
        return total
    # A class whose base is -inf is impossible unless it has an entry for every item.
    memset(hits, 0, n_classes * sizeof(double))
    for i in range(n):
        for e in range(table.starts[items.numbers[i]], table.starts[items.numbers[i] + 1]):
            hits[table.classes[e]] += 1
    for k in range(n_classes):
        if table.base[k] > -INFINITY:
            sums[k] += total * table.base[k]
        elif hits[k] < n:
            sums[k] = -INFINITY
    return total


cdef int score_found(Work* work, Py_ssize_t i, void* given) except -1 nogil:
    """Write the scores of the items that have been found to row i, and then clear those items."""
    cdef const Scoring* scoring = <const Scoring*>given
    cdef Py_ssize_t ngram_type, k, n = scoring.n_classes
    cdef double* sums = <double*>memset(scoring.out + i * n, 0, n * sizeof(double))
    cdef double total = 0
    cdef Items items
    for ngram_type in range(work.n_types):
        items = Items(<int32_t*>work.found[ngram_type].start, NULL, n_found(work, ngram_type))
        if ngram_type == TOKENS and work.amounts.size:
            items.amounts = <double*>work.amounts.start
        total += add_items(&scoring.by_type[ngram_type], items, n, sums, scoring.hits, work)
        work.found[ngram_type].size = 0
    work.amounts.size = 0
    if takes_ngrams(work.rule) and total > 0:
        total = 1 / sqrt(max(total, 1.0))
        for k in range(n):
            sums[k] = sums[k] * total + scoring.offsets[k]
    return 0


cdef tuple with_full_rows(
    const Py_ssize_t[::1] starts, const int32_t[::1] classes, const double[::1] values,
    Py_ssize_t n_classes, Py_ssize_t least,
):
    """Return a copy of some entries in which an item that has `least` or more has every class.

    Its classes are then in order, and the new entries are 0.
    """
    cdef Py_ssize_t i, e, k, at, n_entries, n_items = starts.shape[0] - 1
    cdef Py_ssize_t[::1] new_starts = np.zeros(n_items + 1, np.intp)
    for i in range(n_items):
        n_entries = starts[i + 1] - starts[i]
        new_starts[i + 1] = new_starts[i] + (n_classes if n_entries >= least else n_entries)
    cdef int32_t[::1] new_classes = np.empty(new_starts[n_items], np.int32)
    cdef double[::1] new_values = np.zeros(new_starts[n_items])
    for i in range(n_items):
        at = new_starts[i]
        if starts[i + 1] - starts[i] >= least:
            for k in range(n_classes):
                new_classes[at + k] = <int32_t>k
            for e in range(starts[i], starts[i + 1]):
                new_values[at + classes[e]] = values[e]
        else:
            for e in range(starts[i], starts[i + 1]):
                new_classes[at + e - starts[i]] = classes[e]
                new_values[at + e - starts[i]] = values[e]
    return new_starts, new_classes, new_values


@cython.final
cdef class MessageScorer:
    """What a text column adds to each class's score. It never changes, so threads may share it.

    `tables` has, for each n-gram type, ((starts, classes, values), base) with a table row for each
    item of its vocabulary. For n-grams the sum is divided by the root of the number of known items,
    and a message that has any gets the `offsets`.
    """

    cdef Scoring scoring  # without a place for results
    cdef list held
    cdef int rule
    cdef tuple vocabularies
    cdef readonly Py_ssize_t n_classes

    def __cinit__(self, int rule, tuple vocabularies not None, tuple tables not None, offsets):
        cdef Py_ssize_t ngram_type
        require(len(tables) == len(vocabularies) <= NGRAM_TYPES and len(offsets) > 0)
        find_composers()  # now, and not in a request
        self.rule = rule
        self.vocabularies = vocabularies
        self.n_classes = self.scoring.n_classes = len(offsets)
        self.held = []
        self.scoring.offsets = self.hold_doubles(offsets, self.n_classes)
        for ngram_type in range(len(tables)):
            (starts, classes, values), base = tables[ngram_type]
            require(len(starts) == len(vocabularies[ngram_type]) + 1)
            self.hold(&self.scoring.by_type[ngram_type], starts, classes, values, base)

    cdef const double* hold_doubles(self, array, Py_ssize_t size) except? NULL:
        cdef Float64Buffer buffer = hold_float64(array, size)
        self.held.append(buffer)
        return buffer.data

    cdef int hold(
        self, Table* table, const Py_ssize_t[::1] starts, const int32_t[::1] classes,
        const double[::1] values, base,
    ) except -1:
        """Check one n-gram type's entries, and point `table` at them in their quickest form."""
        cdef Py_ssize_t i, e, k, least, n = classes.shape[0], n_classes = self.n_classes
        table.size = starts.shape[0] - 1
        table.base = self.hold_doubles(base, n_classes)
        require(values.shape[0] == n)
        for i in range(table.size):
            require(0 <= starts[i] <= starts[i + 1] <= n)
        for e in range(n):
            require(0 <= classes[e] < n_classes)
        for k in range(n_classes):
            table.has_base |= table.base[k] != 0
            table.vetoes |= table.base[k] == -INFINITY
        if n_classes > FEW_CLASSES:
            # Where a base is -inf, an entry of 0 is not the same as none.
            least = n_classes if table.vetoes else 2 + n_classes // CLASSES_FOR_AN_ENTRY
            starts, classes, values = with_full_rows(starts, classes, values, n_classes, least)
        self.held.append((starts, classes, values))
        table.starts = &starts[0]
        table.classes = &classes[0] if n else NULL
        table.values = &values[0] if n else NULL
        if n_classes > FEW_CLASSES:
            return 0
        cdef Py_ssize_t size = table.size * n_classes * sizeof(double)
        cdef bytes memory = scratch(size)
        cdef double* dense = <double*>memset(start_of(memory), 0, size)
        for i in range(table.size):
            for e in range(starts[i], starts[i + 1]):
                dense[i * n_classes + classes[e]] = values[e]
        self.held.append(memory)
        table.dense = dense
        return 0

    def score(self, cells, const Py_ssize_t[::1] rows not None, skip, double[:, ::1] out not None):
        """Write the scores of the messages in some rows of a sequence to the rows of `out`.

        `skip(cell)` is called for a cell that is no message, and raises unless it is missing.
        """
        cdef bytes hits = scratch(self.n_classes * sizeof(double))
        cdef Scoring scoring = self.scoring
        cdef Work work
        require(out.shape[0] == rows.shape[0] and out.shape[1] == self.n_classes)
        scoring.out = &out[0, 0] if rows.shape[0] else NULL
        scoring.hits = <double*>start_of(hits)
        open_work(&work, self.rule, self.vocabularies, False)
        try:
            cut_all(cells, rows, skip, &work, score_found, &scoring)
        finally:
            close_work(&work)

    def score_one(self, message):
        """Return bytes that begin with one message's scores, or None if it is no message."""
        cdef bytes by_class = PyBytes_FromStringAndSize(NULL, 2 * self.n_classes * sizeof(double))
        cdef Scoring scoring = self.scoring
        cdef Work work
        scoring.out = <double*><char*>by_class
        scoring.hits = scoring.out + self.n_classes
        open_work(&work, self.rule, self.vocabularies, False)
        try:
            if not cut_one(message, &work):
                return None
            score_found(&work, 0, &scoring)
            return by_class
        finally:
            close_work(&work)
