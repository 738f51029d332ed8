# Reads messages from wherever they lie, so that they can be cut without the GIL.
#
# A message is a string, a list, tuple or array of tokens, or a bag: a mapping from token to count.

cpdef enum:
    LONGEST_MESSAGE = 1 << 24  # characters

cdef enum:
    MOST_BYTES = CHARACTER_BYTES * LONGEST_MESSAGE  # of a message once it is normalised
    # Messages are gathered in blocks of up to so many, and of about so many characters.
    BLOCK_MESSAGES = 4096
    BLOCK_CHARACTERS = 1 << 19
    FEW_CHARACTERS = 2000  # these are cut sooner than the GIL could be given up and taken again

cdef tuple AMOUNT = (int, float, Real, np.bool_)  # the types of a bag's counts

cdef enum Form:
    NO_MESSAGE  # a cell that is missing, of a wrong type or too long
    ASCII  # `size` bytes at `start`
    UTF_8  # the same, but they may not be valid
    CODE_POINTS  # `size` of them in the work's `points`, after `offset` bytes
    READY_TOKENS  # `start` is a bag or a tuple of strings, which need the GIL


cdef struct Source:
    Form form
    const void* start
    Py_ssize_t size, offset


@cython.final
cdef class Utf8Strings:
    """A column's strings where they lie, as a sequence that has None for a null.

    `spans` has the address and the size of each, or two zeros for a null, and `owner` keeps those
    addresses valid. `invalid()` gives the error for a string that is not valid UTF-8.
    """

    cdef object owner, invalid
    cdef const Py_ssize_t[:, ::1] spans

    def __cinit__(self, owner, const Py_ssize_t[:, ::1] spans not None, invalid):
        require(spans.shape[1] == 2)
        self.owner = owner
        self.spans = spans
        self.invalid = invalid

    def __len__(self):
        return self.spans.shape[0]

    def __getitem__(self, Py_ssize_t row):
        if not 0 <= row < self.spans.shape[0]:
            raise IndexError(row)
        if not self.spans[row, 0]:
            return None
        try:
            return (<const char*>self.spans[row, 0])[:self.spans[row, 1]].decode("utf-8")
        except UnicodeDecodeError:
            raise self.invalid() from None

    cdef inline Source source_at(self, Py_ssize_t row) except *:
        require(0 <= row < self.spans.shape[0])
        cdef const void* start = <const void*>self.spans[row, 0]
        cdef Py_ssize_t size = self.spans[row, 1]
        return Source(UTF_8 if start != NULL and size <= MOST_BYTES else NO_MESSAGE, start, size, 0)


cdef Source source_of(cell, Work* work, list held) except *:
    """Return where a cell's message lies. That is in `work`, in the cell, or added to `held`."""
    cdef Source source = Source(NO_MESSAGE, NULL, 0, work.points.size)
    cdef tuple tokens
    if isinstance(cell, str):
        if PyUnicode_GetLength(cell) > LONGEST_MESSAGE:
            return source
        if isascii(cell):
            source.form = ASCII
            source.start = PyUnicode_AsUTF8AndSize(cell, &source.size)
        else:
            source.form = CODE_POINTS
            source.size = PyUnicode_GetLength(cell)
            append_points(cell, &work.points)
        return source
    if isinstance(cell, Mapping):
        return Source(READY_TOKENS, <void*>cell, 0, 0)
    if not (isinstance(cell, (list, tuple)) or (isinstance(cell, np.ndarray) and cell.ndim == 1)):
        return source
    tokens = tuple(cell)
    cdef Py_ssize_t length = -1
    for token in tokens:
        if not isinstance(token, str):
            return source
        length += PyUnicode_GetLength(token) + 1
    if length > LONGEST_MESSAGE:
        return source
    if takes_ngrams(work.rule):
        joined = " ".join(tokens)
        held.append(joined)
        return source_of(joined, work, held)
    held.append(tokens)
    return Source(READY_TOKENS, <void*>tokens, length, 0)


cdef int fill_amounts(Work* work, double amount) except -1:
    """Give this amount to the tokens that have none yet."""
    while work.amounts.size < n_found(work, TOKENS) * <Py_ssize_t>sizeof(double):
        append(&work.amounts, &amount, sizeof(double))
    return 0


cdef int take_token(token, Work* work) except -1:
    """Add a ready-made token to the work as it is, without normalising it."""
    spell(token, &work.text)
    emit(work, TOKENS, work.text.start, work.text.size)
    return number_waiting(work, TOKENS)


cdef bint take_tokens(const void* given, Work* work) except -1 with gil:
    """Add a tuple of tokens or a bag to the work. Return False if a bag's item is invalid."""
    cdef double amount
    tokens = <object>given
    if type(tokens) is tuple:
        for token in tokens:
            take_token(token, work)
        return True
    fill_amounts(work, 1)
    for token, count in list(tokens.items()):
        if not (isinstance(token, str) and isinstance(count, AMOUNT)):
            return False
        # Clamp an int first, since a huge one would overflow a double.
        amount = max(-1, min(count, 1e300)) if isinstance(count, int) else count
        if not 0 <= amount <= 1e100:
            return False
        if amount > 0:
            take_token(token, work)
            fill_amounts(work, amount)
    return True


cdef int cut_ascii(const uint8_t* text, Py_ssize_t size, Work* work) except -1 nogil:
    if takes_ngrams(work.rule):
        return cut_ngrams(work, text, size, True)
    overwrite(&work.text, text, size)
    return cut_ascii_words(work)


cdef bint cut_points(const uint32_t* points, Py_ssize_t n, Work* work) except -1 nogil:
    """Normalise a message and cut it. Return False if it is too long once it is normalised."""
    if work.rule == WORDS_OF_FORMAT_1:
        write_points(points, n, &work.text)
        lower_by_python(&work.text)
    elif not normalise(points, n, folds_fully(work.rule), MOST_BYTES, &work.spaced, &work.text):
        return False
    if takes_ngrams(work.rule):
        cut_ngrams(work, work.text.start, work.text.size, False)
    else:
        cut_words(work)
    return True


cdef bint cut(Source source, Work* work) except -1 nogil:
    """Add a message's items to the work. Return False if it is too long, or is no message."""
    cdef const uint8_t* text = <const uint8_t*>source.start
    cdef Py_ssize_t n
    if source.form == NO_MESSAGE:
        return False
    if source.form == READY_TOKENS:
        return take_tokens(source.start, work)
    spend(work, EFFORT_OF_AN_ITEM + source.size)
    if source.form == CODE_POINTS:
        return cut_points(<uint32_t*>(work.points.start + source.offset), source.size, work)
    if source.form == ASCII or is_all_ascii(text, source.size):
        if source.size > LONGEST_MESSAGE:
            return False
        cut_ascii(text, source.size, work)
        return True
    reserve(&work.points, source.size * sizeof(uint32_t))
    n = decode_strictly(text, source.size, <uint32_t*>work.points.start)
    return 0 <= n <= LONGEST_MESSAGE and cut_points(<uint32_t*>work.points.start, n, work)


cdef bint cut_one(cell, Work* work) except -1:
    """Do what `cut` does, for a Python object."""
    cdef list held = []
    return cut(source_of(cell, work, held), work)


# What is done once message i of a call has been cut, or has been found to be none.
ctypedef int (*Conclusion)(Work* work, Py_ssize_t i, void* results) except -1 nogil


cdef int cut_block(
    Source* sources, Py_ssize_t first, Py_ssize_t n, Work* work, Conclusion conclude, void* results
) except -1 nogil:
    """Cut and conclude `n` messages from number `first` on, and mark any that is NO_MESSAGE."""
    cdef Py_ssize_t i
    for i in range(n):
        if not cut(sources[i], work):
            sources[i].form = NO_MESSAGE
        conclude(work, first + i, results)
    return 0


cdef int cut_all(
    cells, const Py_ssize_t[::1] rows, skip, Work* work, Conclusion conclude, void* results
) except -1:
    """Cut the messages in some rows of a sequence, and call `conclude` after each.

    `skip(cell)` is called for a cell that is no message, and raises unless it is missing.
    """
    cdef bytes memory = scratch(min(rows.shape[0], <Py_ssize_t>BLOCK_MESSAGES) * sizeof(Source))
    cdef Source* sources = <Source*>start_of(memory)
    cdef Py_ssize_t i, n, n_characters, first = 0
    cdef bint needs_gil
    cdef list held
    while first < rows.shape[0]:
        held = []
        needs_gil = False
        n = n_characters = work.points.size = 0
        while first + n < rows.shape[0] and n < BLOCK_MESSAGES and n_characters < BLOCK_CHARACTERS:
            if type(cells) is Utf8Strings:
                sources[n] = (<Utf8Strings>cells).source_at(rows[first + n])
            else:
                cell = cells[rows[first + n]]
                held.append(cell)  # another thread may take it out of the sequence
                sources[n] = source_of(cell, work, held)
            needs_gil |= sources[n].form == READY_TOKENS
            n_characters += sources[n].size
            n += 1
        if needs_gil or n_characters < FEW_CHARACTERS:
            cut_block(sources, first, n, work, conclude, results)
        else:
            with nogil:
                cut_block(sources, first, n, work, conclude, results)
        for i in range(n):
            if sources[i].form == NO_MESSAGE:
                skip(cells[rows[first + i]])
        first += n
        if first < rows.shape[0]:
            answer_signals()
    return 0
