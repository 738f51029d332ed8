# Finds what a message adds to each class's score: the sum of its items' log-probabilities.

cdef enum:
    FEW_CLASSES = 4  # with up to so many, every item has a dense row
    LEAST_DENSE_ROOM = 1 << 21  # values in a table's dense rows, or half its entries if more
    CLASSES_FOR_AN_ENTRY = 8  # so many are added by vector instructions in the time of one entry
    ITEMS_AT_A_TIME = 1024  # that are prefetched together, and between which Ctrl-C may come


# One n-gram type's log-probabilities: `base` by class, plus for item i the `values` from starts[i]
# to starts[i + 1], each in its own class. Where the base is -inf, the values stand in its place.
cdef struct Table:
    Py_ssize_t size
    const Py_ssize_t* starts
    const int32_t* classes
    const double* values
    const double* base
    # An item that has at least so many entries also has them in row dense_rows[i] of a dense table.
    Py_ssize_t least_for_dense
    const int32_t* dense_rows
    const double* dense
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
    """Add the items' values from their entries, or from their dense rows if they have any."""
    cdef Py_ssize_t i, e, first, end
    cdef double amount
    cdef const double* dense_row
    for i in range(items.count):  # a large table's entries are all fetched before any is needed
        NBF_PREFETCH(<uintptr_t>(table.dense_rows + items.numbers[i]))
        NBF_PREFETCH(<uintptr_t>(table.values + table.starts[items.numbers[i]]))
        NBF_PREFETCH(<uintptr_t>(table.classes + table.starts[items.numbers[i]]))
    for i in range(items.count):
        amount = amount_of(items, i)
        first = table.starts[items.numbers[i]]
        end = table.starts[items.numbers[i] + 1]
        if end - first >= table.least_for_dense:
            dense_row = table.dense + table.dense_rows[items.numbers[i]] * n_classes
            simd.wide.add_multiple(dense_row, n_classes, amount, sums)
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


cdef Py_ssize_t least_for_dense(const Table* table, Py_ssize_t n_classes) except -1:
    """Return how many entries an item needs to get a row of the dense table.

    The items that have the most are also the commonest, so they come first while there is room.
    """
    cdef Py_ssize_t i, least = n_classes + 1, size = 0
    cdef Py_ssize_t room = max(table.starts[table.size] // 2, <Py_ssize_t>LEAST_DENSE_ROOM)
    cdef Py_ssize_t[::1] n_items_with = np.zeros(n_classes + 1, np.intp)
    if n_classes <= FEW_CLASSES:
        return 0
    for i in range(table.size):
        n_items_with[min(table.starts[i + 1] - table.starts[i], n_classes)] += 1
    while least > 2 + n_classes // CLASSES_FOR_AN_ENTRY:
        size += n_items_with[least - 1] * n_classes
        if size > room:
            break
        least -= 1
    return least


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
        """Check one n-gram type's entries, and point `table` at them."""
        cdef Py_ssize_t i, e, k, n = classes.shape[0]
        table.size = starts.shape[0] - 1
        table.base = self.hold_doubles(base, self.n_classes)
        require(values.shape[0] == n)
        for i in range(table.size):
            require(0 <= starts[i] <= starts[i + 1] <= n)
        for e in range(n):
            require(0 <= classes[e] < self.n_classes)
        for k in range(self.n_classes):
            table.has_base |= table.base[k] != 0
            table.vetoes |= table.base[k] == -INFINITY
        self.held.append((starts, classes, values))
        table.starts = &starts[0]
        table.classes = &classes[0] if n else NULL
        table.values = &values[0] if n else NULL
        return self.make_dense(table)

    cdef int make_dense(self, Table* table) except -1:
        """Give a dense row to each item of a table that has enough entries."""
        cdef Py_ssize_t i, e, n_rows = 0, n_classes = self.n_classes
        cdef int32_t[::1] dense_rows = np.empty(table.size + 1, np.int32)
        table.least_for_dense = least_for_dense(table, n_classes)
        for i in range(table.size):
            dense_rows[i] = <int32_t>n_rows
            n_rows += table.starts[i + 1] - table.starts[i] >= table.least_for_dense
        cdef double[:, ::1] dense = np.zeros((n_rows + 1, n_classes))
        for i in range(table.size):
            if table.starts[i + 1] - table.starts[i] >= table.least_for_dense:
                for e in range(table.starts[i], table.starts[i + 1]):
                    dense[dense_rows[i], table.classes[e]] = table.values[e]
        self.held.append((dense_rows, dense))
        table.dense_rows = &dense_rows[0]
        table.dense = &dense[0, 0]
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
