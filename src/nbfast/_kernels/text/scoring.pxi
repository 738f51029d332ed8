# Finds what a message adds to each class's score: the sum of its items' log-probabilities.

cdef enum:
    FEW_CLASSES = 4  # with up to so many, a table is kept dense too


# One n-gram type's log-probabilities: `base` by class, plus for item i the `values` from starts[i]
# to starts[i + 1], each in its own class. Where the base is -inf, the values stand in its place.
cdef struct Table:
    Py_ssize_t size
    const Py_ssize_t* starts
    const int32_t* classes
    const double* values
    const double* base
    const double* dense  # with few classes, the values as a dense table; or NULL
    bint vetoes  # a base is -inf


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


cdef inline double add_items(
    const Table* table, Items items, Py_ssize_t n_classes, double* sums, double* hits
) noexcept nogil:
    """Add the items' log-probabilities to `sums`, and return how many they count for.

    `hits` is room for a double for each class. MessageScorer.hold has checked the table's indices.
    """
    cdef Py_ssize_t i, e, k, n = items.count
    cdef double amount, total = n if items.amounts == NULL else 0
    if items.amounts != NULL:
        for i in range(n):
            total += items.amounts[i]
    if n_classes == 2:  # as a constant, it keeps the sums in registers
        add_dense(table, items, 2, sums)
    elif n_classes <= FEW_CLASSES:
        add_dense(table, items, n_classes, sums)
    else:
        for i in range(n):  # a large table's entries are all fetched before any is needed
            NBF_PREFETCH(<uintptr_t>(table.values + table.starts[items.numbers[i]]))
            NBF_PREFETCH(<uintptr_t>(table.classes + table.starts[items.numbers[i]]))
        for i in range(n):
            amount = amount_of(items, i)
            for e in range(table.starts[items.numbers[i]], table.starts[items.numbers[i] + 1]):
                sums[table.classes[e]] += amount * table.values[e]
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


@cython.final
cdef class MessageScorer:
    """What a text column adds to each class's score. It never changes, so threads may share it.

    `tables` has, for each n-gram type, ((starts, classes, values), base) with a table row for each
    item of its vocabulary. For n-grams the sum is divided by the root of the number of known items,
    and a message that has any gets the `offsets`.
    """

    cdef Table ngram_types[NGRAM_TYPES]
    cdef list held
    cdef const double* offset
    cdef readonly int rule
    cdef readonly tuple vocabularies, tables
    cdef readonly object offsets
    cdef readonly Py_ssize_t n_classes

    def __cinit__(self, int rule, tuple vocabularies not None, tuple tables not None, offsets):
        cdef Py_ssize_t ngram_type
        check_vocabularies(rule, vocabularies)
        require(len(tables) == len(vocabularies) and len(offsets) > 0)
        find_composers()  # now, and not in a request
        self.rule = rule
        self.vocabularies = vocabularies
        self.tables = tables
        self.n_classes = len(offsets)
        self.offsets = offsets
        self.held = []
        self.offset = self.hold_doubles(offsets, self.n_classes)
        for ngram_type in range(len(tables)):
            (starts, classes, values), base = tables[ngram_type]
            require(len(starts) == len(vocabularies[ngram_type]) + 1)
            self.hold(&self.ngram_types[ngram_type], starts, classes, values, base)

    cdef const double* hold_doubles(self, array, Py_ssize_t size) except? NULL:
        cdef Float64Buffer buffer = hold_float64(array, size)
        self.held.append(buffer)
        return buffer.data

    cdef int hold(
        self, Table* table, const Py_ssize_t[::1] starts, const int32_t[::1] classes, values, base
    ) except -1:
        """Check one n-gram type's entries and point `table` at them.

        With few classes, this also makes the dense copy.
        """
        cdef Py_ssize_t i, e, k, n = classes.shape[0]
        table.size = starts.shape[0] - 1
        table.starts = &starts[0]
        table.classes, table.values = &classes[0] if n else NULL, self.hold_doubles(values, n)
        table.base = self.hold_doubles(base, self.n_classes)
        for i in range(table.size):
            require(0 <= starts[i] <= starts[i + 1] <= n)
        for e in range(n):
            require(0 <= classes[e] < self.n_classes)
        for k in range(self.n_classes):
            table.vetoes |= table.base[k] == -INFINITY
        if self.n_classes > FEW_CLASSES:
            return 0
        cdef Py_ssize_t size = table.size * self.n_classes * sizeof(double)
        cdef bytes memory = scratch(size)
        cdef double* dense = <double*>memset(start_of(memory), 0, size)
        for i in range(table.size):
            for e in range(starts[i], starts[i + 1]):
                dense[i * self.n_classes + classes[e]] = table.values[e]
        self.held.append(memory)
        table.dense = dense
        return 0

    cdef bint score_message(self, message, Work* work, double* sums, double* hits) except -1:
        """Write one message's scores to `sums`, or zeros and return False if it is no message."""
        cdef Py_ssize_t ngram_type, k, n = self.n_classes
        cdef Items items
        cdef double total = 0
        work.amounts.size = 0
        for ngram_type in range(<Py_ssize_t>NGRAM_TYPES):
            work.found[ngram_type].size = 0
        memset(sums, 0, n * sizeof(double))
        if not cut(message, self.rule, self.vocabularies, work):
            return False
        for ngram_type in range(len(self.tables)):
            items = Items(<int32_t*>work.found[ngram_type].start, NULL, n_found(work, ngram_type))
            if work.amounts.size and ngram_type == TOKENS:
                items.amounts = <double*>work.amounts.start
            total += add_items(&self.ngram_types[ngram_type], items, n, sums, hits)
        if takes_ngrams(self.rule) and total > 0:
            total = 1 / sqrt(max(total, 1.0))
            for k in range(n):
                sums[k] = sums[k] * total + self.offset[k]
        return True

    def score(self, messages, skip, double[:, ::1] out):
        """Write each message's scores to a row of `out`.

        `skip(cell)` is called for a cell that is no message, and raises unless it is missing.
        """
        cdef tuple cells = tuple(messages)
        cdef bytes hits = scratch(self.n_classes * sizeof(double))
        cdef Py_ssize_t i
        cdef Work work
        require(out.shape[0] == len(cells) and out.shape[1] == self.n_classes)
        open_work(&work, False)
        try:
            for i in range(len(cells)):
                if not self.score_message(cells[i], &work, &out[i, 0], <double*>start_of(hits)):
                    skip(cells[i])
                allow_interrupt(i, 1 << 10)
        finally:
            close_work(&work)

    def score_one(self, message):
        """Return bytes that begin with one message's scores, or None if it is no message."""
        cdef bytes by_class = PyBytes_FromStringAndSize(NULL, 2 * self.n_classes * sizeof(double))
        cdef double* sums = <double*><char*>by_class
        cdef Work work
        open_work(&work, False)
        try:
            is_message = self.score_message(message, &work, sums, sums + self.n_classes)
            return by_class if is_message else None
        finally:
            close_work(&work)
