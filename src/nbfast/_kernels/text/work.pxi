# The state of one call that cuts messages: its buffers, and the numbers of the items that it finds.

# The tokenising rules. Those named after a format are for models that were saved in that format.
cpdef enum:
    WORDS_OF_FORMAT_1 = 1
    WORDS_OF_FORMAT_2 = 2
    NGRAMS_OF_FORMAT_2 = 3
    WORDS = 4
    NGRAMS = 5


cdef inline bint takes_ngrams(int rule) noexcept nogil:
    return rule == NGRAMS or rule == NGRAMS_OF_FORMAT_2


cdef inline bint folds_fully(int rule) noexcept nogil:
    """Return whether the rule uses full folding. Such a rule also takes a flag as one symbol."""
    return rule >= WORDS


# The n-gram types. A rule for words has only the first.
cdef enum:
    TOKENS, TOKEN_PAIRS, CHARACTERS, NGRAM_TYPES


cdef enum:
    QUEUE_SIZE = 512  # items that are prefetched before any is looked up, so that no look-up waits
    # Ctrl-C is answered after so much effort, which takes about a tenth of a second. Its unit is
    # one addition to a class's score.
    EFFORT_BETWEEN_PAUSES = 1 << 27
    EFFORT_OF_AN_ITEM = 32


cdef struct Work:
    int rule
    bint grows  # whether unknown items join the tables, or are left out
    bint met_unspaced  # whether words were cut from a script that needs n-grams
    Py_ssize_t n_types, effort, n_waiting
    ItemTable* tables[NGRAM_TYPES]
    Bytes found[NGRAM_TYPES]  # int32: the numbers of each type's items
    # Doubles that say how much each token counts. They are kept from the first bag on, which is a
    # mapping from token to count. Until then each token counts once.
    Bytes amounts
    Bytes points  # uint32: the code points of messages that are not ASCII
    Bytes text  # the message that is being cut, normalised
    Bytes collapsed, spaced, spaces  # see `space_out`
    Item waiting[QUEUE_SIZE]


cdef int open_work(Work* work, int rule, tuple vocabularies, bint grows) except -1:
    """Initialise `work`, except for the large array `waiting`. `close_work` must follow.

    The caller keeps the vocabularies alive.
    """
    cdef Py_ssize_t ngram_type
    require(len(vocabularies) == (NGRAM_TYPES if takes_ngrams(rule) else 1))
    memset(work, 0, <char*>work.waiting - <char*>work)
    work.rule = rule
    work.grows = grows
    work.n_types = len(vocabularies)
    for ngram_type in range(work.n_types):
        require(type(vocabularies[ngram_type]) is Vocabulary)
        work.tables[ngram_type] = &(<Vocabulary>vocabularies[ngram_type]).table
    return 0


cdef inline void close_work(Work* work) noexcept:
    cdef Py_ssize_t ngram_type
    free(work.amounts.start)
    free(work.points.start)
    free(work.text.start)
    free(work.collapsed.start)
    free(work.spaced.start)
    free(work.spaces.start)
    for ngram_type in range(work.n_types):
        free(work.found[ngram_type].start)


cdef inline Py_ssize_t n_found(const Work* work, Py_ssize_t ngram_type) noexcept nogil:
    return work.found[ngram_type].size // sizeof(int32_t)


cdef int answer_signals() except -1 with gil:
    """Raise if Ctrl-C has come. Only the main thread hears it, and its helpers see its error."""
    if getattr(current_thread(), "errors_of_call", None):
        raise InterruptedError
    return PyErr_CheckSignals()


cdef inline int spend(Work* work, Py_ssize_t effort) except -1 nogil:
    """Note some effort, and let Ctrl-C stop the call if enough has been spent."""
    work.effort += effort
    if work.effort < EFFORT_BETWEEN_PAUSES:
        return 0
    work.effort = 0
    return answer_signals()


cdef int number_waiting(Work* work, int ngram_type) except -1 nogil:
    """Look up the waiting items, and append their numbers to those found."""
    cdef Py_ssize_t i, n = work.n_waiting, count = 0
    cdef Bytes* found = &work.found[ngram_type]
    cdef ItemTable table = work.tables[ngram_type][0]  # a copy, which stays in registers
    reserve(found, n * sizeof(int32_t))
    cdef int32_t* numbers = <int32_t*>(found.start + found.size)
    if work.grows:
        for i in range(n):
            numbers[i] = number_of(work.tables[ngram_type], &work.waiting[i], True)
        count = n
    else:
        for i in range(n):
            numbers[count] = bucket_of(&table, &work.waiting[i]).number_plus_one - 1
            count += numbers[count] >= 0
    found.size += count * sizeof(int32_t)
    work.n_waiting = 0
    return spend(work, EFFORT_OF_AN_ITEM * n)


cdef inline int emit(
    Work* work, int ngram_type, const uint8_t* start, Py_ssize_t size
) except -1 nogil:
    """Queue some bytes as an item, and look up the queue if it is full.

    The bytes must stay as they are until `number_waiting` has run.
    """
    cdef Item* item = &work.waiting[work.n_waiting]
    describe(item, start, size)
    prefetch(work.tables[ngram_type], item)
    work.n_waiting += 1
    return number_waiting(work, ngram_type) if work.n_waiting == QUEUE_SIZE else 0
