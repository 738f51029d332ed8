# Cuts one message into items, by one of the rules. docs/text.md describes the current rules, and
# docs/format.md the older ones.

# The rules. Those named after a format are for models that were saved in that older format.
cpdef enum:
    WORDS_OF_FORMAT_1 = 1
    WORDS_OF_FORMAT_2 = 2
    NGRAMS_OF_FORMAT_2 = 3
    WORDS = 4
    NGRAMS = 5
    LONGEST_MESSAGE = 1 << 24  # characters


cdef inline bint takes_ngrams(int rule) noexcept:
    return rule == NGRAMS or rule == NGRAMS_OF_FORMAT_2


cdef inline bint folds_fully(int rule) noexcept:
    """Return whether the rule uses full folding. Such a rule also takes a flag as one symbol."""
    return rule >= WORDS


# The n-gram types. A rule for words has only the first.
cdef enum:
    TOKENS, TOKEN_PAIRS, CHARACTERS, NGRAM_TYPES


cdef enum:
    MOST_BYTES = CHARACTER_BYTES * LONGEST_MESSAGE  # of a message once it is normalised
    GRAM = 4      # characters in a character n-gram
    QUEUE_SIZE = 1024  # items that are hashed before any is looked up, so that no look-up waits


cdef struct Item:
    const uint8_t* text
    Py_ssize_t size
    uint32_t hash


# One call's buffers, and what it has found: the int32 numbers of each n-gram type's items. A bag is
# a mapping from token to count. `amounts` are doubles that say how much each token counts. They are
# kept from the first bag on; until then each token counts once.
cdef struct Work:
    Bytes text, tokens, amounts
    Bytes found[NGRAM_TYPES]
    bint grows, met_unspaced
    Py_ssize_t n_waiting
    Item waiting[QUEUE_SIZE]


cdef inline void open_work(Work* work, bint grows) noexcept:
    """Initialise `work`, except for the large array `waiting`. `close_work` must follow."""
    memset(work, 0, <char*>work.waiting - <char*>work)
    work.grows = grows


cdef inline void close_work(Work* work) noexcept:
    cdef int ngram_type
    free(work.text.start)
    free(work.tokens.start)
    free(work.amounts.start)
    for ngram_type in range(NGRAM_TYPES):
        free(work.found[ngram_type].start)


cdef inline Py_ssize_t n_found(const Work* work, Py_ssize_t ngram_type) noexcept:
    return work.found[ngram_type].size // sizeof(int32_t)


cdef int number_waiting(Work* work, Vocabulary known, int ngram_type) except -1:
    """Look up the waiting items in `known`, and append their numbers to those found.

    Items that are unknown are left out, unless the vocabulary grows.
    """
    cdef Py_ssize_t i, n = work.n_waiting, count = 0
    cdef Item* items = work.waiting
    cdef Bytes* found = &work.found[ngram_type]
    reserve(found, n * sizeof(int32_t))
    cdef int32_t* numbers = <int32_t*>(found.start + found.size)
    for i in range(n):
        items[i].hash = hash_of(items[i].text, items[i].size)
        NBF_PREFETCH(<uintptr_t>known.buckets + sizeof(uint64_t) * known.home_of(items[i].hash))
    for i in range(n):
        numbers[count] = known.number_of(items[i].text, items[i].size, items[i].hash, work.grows)
        count += numbers[count] >= 0
    found.size = found.size + count * sizeof(int32_t)
    work.n_waiting = 0
    return 0


cdef inline int emit(
    Work* work, Vocabulary known, int ngram_type, const uint8_t* start, const uint8_t* end
) except -1:
    """Queue the bytes from `start` to `end` as an item, and look up the queue if it is full.

    The bytes must stay as they are until `number_waiting` has run.
    """
    work.waiting[work.n_waiting].text, work.waiting[work.n_waiting].size = start, end - start
    work.n_waiting += 1
    if work.n_waiting == QUEUE_SIZE:
        number_waiting(work, known, ngram_type)
        PyErr_CheckSignals()
    return 0


cdef int cut_ascii_words(Work* work, Vocabulary known) except -1:
    """Cut ASCII text into words, which are runs of two or more word characters.

    The 0 after the text closes the last word. `start` is -1 between words.
    """
    cdef uint16_t edges[QUEUE_SIZE]
    cdef uint8_t* text = work.text.start
    cdef Py_ssize_t piece, i, n, count, size, start = -1
    simd.wide.fold_ascii(text, work.text.size)
    for piece in range(work.text.size // QUEUE_SIZE + 1):
        piece = piece * QUEUE_SIZE
        count = 0
        size = min(work.text.size + 1 - piece, <Py_ssize_t>QUEUE_SIZE)
        n = simd.wide.find_edges(text + piece, size, start >= 0, edges)
        for i in range(n):
            if start < 0:
                start = piece + edges[i]
            else:
                size = piece + edges[i] - start
                work.waiting[count].text, work.waiting[count].size = text + start, size
                count = count + (size > 1)
                start = -1
        work.n_waiting = count
        number_waiting(work, known, TOKENS)
        if piece:
            PyErr_CheckSignals()
    return 0


cdef int cut_words(Work* work, Vocabulary known, int rule) except -1:
    """Cut normalised text into words, overlapping pairs of Han or kana, and symbols.

    The text is compacted in place as characters are dropped: `at` reads, and `out` writes.
    """
    cdef uint8_t* at = work.text.start
    cdef uint8_t* end = at + work.text.size
    cdef uint8_t* out = at
    cdef uint8_t* start = at  # of the word, or of the last Han character
    cdef Py_ssize_t i, n, in_word = 0, in_han = 0  # characters
    cdef int kind
    while at <= end:  # the 0 after the text closes the last run
        n = sequence_length(at[0])
        kind = kind_at(at)
        if kind == SYMBOL and folds_fully(rule) and is_flag(at):
            n = FLAG_BYTES
        if kind == MARK and in_word and rule != WORDS_OF_FORMAT_1:
            kind = WORD
        if kind == WORD and in_word and out == at:  # the usual case, with nothing to do
            at = at + n
            out = out + n
            in_word = in_word + 1
            continue
        work.met_unspaced |= kind == UNSPACED
        if rule == WORDS_OF_FORMAT_1 or kind == UNSPACED:
            kind = WORD if kind >= WORD else OTHER
        if kind == FORMAT or (kind == MARK and in_han):
            at += n
            continue
        # This character ends a word of two or more characters, or follows a lone Han character.
        if (in_word > 1 and kind != WORD) or (in_han == 1 and kind != HAN):
            emit(work, known, TOKENS, start, out)
        for i in range(n):
            out[i] = at[i]
        if kind == SYMBOL or (kind == HAN and in_han):
            emit(work, known, TOKENS, start if kind == HAN else out, out + n)
        if kind == HAN or not (kind == WORD and in_word):
            start = out
        in_word = in_word + 1 if kind == WORD else 0
        in_han = in_han + 1 if kind == HAN else 0
        at = at + n
        out = out + n
    return number_waiting(work, known, TOKENS)


cdef int space_out(Work* work, int rule) except -1:
    """Collapse each run of white space in the text to one space, and end the text with one.

    The text must begin with a space already.

    `tokens` gets the same text with one space before and after each token.
    """
    cdef Py_ssize_t i, n
    cdef uint8_t byte
    cdef int kind, token = SPACE  # the kind that the open token began with
    work.tokens.size = 0
    reserve(&work.tokens, 2 * work.text.size + 2)
    cdef uint8_t* at = work.text.start + 1
    cdef uint8_t* end = work.text.start + work.text.size
    cdef uint8_t* out = at
    cdef uint8_t* spaced = work.tokens.start
    while at < end:
        n = sequence_length(at[0])
        kind = kind_at(at)
        if kind == SYMBOL and folds_fully(rule) and at + FLAG_BYTES <= end and is_flag(at):
            n = FLAG_BYTES
        if kind == SPACE:
            out[0] = b" "
            out = out + (token != SPACE)
            token = SPACE
        elif kind != FORMAT:
            if kind == MARK or kind == UNSPACED_MARK:
                kind = token if token != SPACE else WORD if kind == MARK else UNSPACED
                # A mark joins the open token, if there is one. The space is always written, and is
                # kept only if `spaced` advances.
                spaced[0] = b" "
                spaced += token == SPACE
            else:
                spaced[0] = b" "
                spaced += not (kind == WORD and token == WORD)
            byte = ascii_lower(at[0])  # which ASCII is not in yet
            # A copy of fixed size needs no loop. The buffers' padding allows it.
            memcpy(spaced, at, FLAG_BYTES)
            if out != at:
                for i in range(n):
                    out[i] = at[i]
            out[0] = spaced[0] = byte
            out = out + n
            spaced = spaced + n
            token = kind
        at += n
    out[0] = spaced[0] = b" "
    work.text.size = out + (token != SPACE) - work.text.start
    work.tokens.size = spaced + 1 - work.tokens.start
    return 0


cdef int cut_ngrams(Work* work, tuple vocabularies, int rule) except -1:
    """Cut the text into tokens, pairs of neighbouring tokens, and runs of GRAM characters.

    A pair has a space between its tokens, and the text's start and end count as empty tokens.
    """
    cdef Vocabulary known
    cdef const uint8_t* spaces[2]  # the last two that were passed
    cdef const uint8_t* at
    cdef const uint8_t* end
    cdef int ngram_type
    space_out(work, rule)
    for ngram_type in range(TOKENS, TOKEN_PAIRS + 1):
        known = <Vocabulary>vocabularies[ngram_type]
        at = work.tokens.start
        end, spaces[0], spaces[1] = at + work.tokens.size, at - 1, at
        while spaces[1] + 1 < end:
            at = spaces[1] + 1
            while at[0] != b" ":
                at += 1
            # A token starts after the last space, and a pair after the one before that.
            emit(work, known, ngram_type, spaces[1 - ngram_type] + 1, at)
            spaces[0], spaces[1] = spaces[1], at
        if ngram_type == TOKEN_PAIRS and work.tokens.size > 1:
            emit(work, known, ngram_type, spaces[0] + 1, end)
        number_waiting(work, known, ngram_type)
    known = <Vocabulary>vocabularies[<int>CHARACTERS]
    end = work.text.start + work.text.size
    at = work.text.start
    cdef const uint8_t* first = at
    cdef Py_ssize_t characters = 0
    while at < end:
        at = at + sequence_length(at[0])
        characters = characters + 1
        if characters >= GRAM:
            emit(work, known, CHARACTERS, first, at)
            first += sequence_length(first[0])
    return number_waiting(work, known, CHARACTERS)


cdef bint cut_string(message, int rule, tuple vocabularies, Work* work) except -1:
    """Normalise a string and add its items to the work. Return False if it is too long."""
    cdef bint is_ascii = isascii(message)
    if PyUnicode_GetLength(message) > LONGEST_MESSAGE:
        return False
    if is_ascii:
        spell(message, &work.text)
    elif rule == WORDS_OF_FORMAT_1:
        spell(str.lower(message), &work.text)
    elif not normalise(message, folds_fully(rule), MOST_BYTES, &work.tokens, &work.text):
        return False
    if takes_ngrams(rule):
        # `space_out` needs a space before the text, and room for one after it.
        memmove(work.text.start + 1, work.text.start, work.text.size)
        work.text.start[0], work.text.size = b" ", work.text.size + 1
        reserve(&work.text, 1)
        cut_ngrams(work, vocabularies, rule)
    elif is_ascii:
        cut_ascii_words(work, <Vocabulary>vocabularies[<int>TOKENS])
    else:
        cut_words(work, <Vocabulary>vocabularies[<int>TOKENS], rule)
    return True


cdef int take_token(token, Vocabulary known, Work* work) except -1:
    """Add a ready-made token to the work as it is, without normalising it."""
    spell(token, &work.text)
    emit(work, known, TOKENS, work.text.start, work.text.start + work.text.size)
    return number_waiting(work, known, TOKENS)


cdef int fill_amounts(Work* work, double amount) except -1:
    """Give this amount to the items that have none yet."""
    while work.amounts.size < n_found(work, TOKENS) * <Py_ssize_t>sizeof(double):
        append(&work.amounts, &amount, sizeof(double))
    return 0


cdef bint take_bag(bag, Vocabulary known, Work* work) except -1:
    """Add a mapping from token to count to the work. Return False if an item is invalid."""
    cdef double amount
    fill_amounts(work, 1)
    for token, count in list(bag.items()):
        if not (isinstance(token, str) and isinstance(count, AMOUNT)):
            return False
        # Clamp an int first, since a huge one would overflow a double.
        amount = max(-1, min(count, 1e300)) if isinstance(count, int) else count
        if not 0 <= amount <= 1e100:
            return False
        if amount > 0:
            take_token(token, known, work)
            fill_amounts(work, amount)
    return True


cdef bint cut(message, int rule, tuple vocabularies, Work* work) except -1:
    """Add a message's items to the work. Return False if it is too long, or is no message.

    A message is a string, a bag, or a list, tuple or array of tokens.
    """
    cdef Py_ssize_t length = -1
    if isinstance(message, str):
        return cut_string(message, rule, vocabularies, work)
    if isinstance(message, Mapping):
        return take_bag(message, <Vocabulary>vocabularies[<int>TOKENS], work)
    if not isinstance(message, (list, tuple)) and not (
        isinstance(message, np.ndarray) and message.ndim == 1
    ):
        return False
    cdef tuple tokens = tuple(message)
    for token in tokens:
        if not isinstance(token, str):
            return False
        length += PyUnicode_GetLength(token) + 1
    if length > LONGEST_MESSAGE:
        return False
    if takes_ngrams(rule):
        return cut_string(" ".join(tokens), rule, vocabularies, work)
    for token in tokens:
        take_token(token, <Vocabulary>vocabularies[<int>TOKENS], work)
    return True
