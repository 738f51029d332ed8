# Cuts normalised text into words or n-grams. docs/text.md describes the current rules, and
# docs/format.md the older ones.

cdef enum:
    GRAM = 4  # characters in a character n-gram
    PIECE_BYTES = 1024  # of ASCII text, whose words' edges are found in one step


cdef int cut_ascii_words(Work* work) except -1 nogil:
    """Cut ASCII text into words, which are runs of two or more word characters."""
    cdef uint16_t edges[PIECE_BYTES]
    cdef uint8_t* text = work.text.start
    cdef Py_ssize_t i, size, piece = 0
    cdef Py_ssize_t word = -1  # where the open word starts, or -1 between words
    simd.wide.fold_ascii(text, work.text.size)
    while piece <= work.text.size:  # the 0 after the text closes the last word
        size = min(work.text.size + 1 - piece, <Py_ssize_t>PIECE_BYTES)
        for i in range(simd.wide.find_edges(text + piece, size, word >= 0, edges)):
            if word < 0:
                word = piece + edges[i]
                continue
            if piece + edges[i] - word > 1:
                emit(work, TOKENS, text + word, piece + edges[i] - word)
            word = -1
        piece += PIECE_BYTES
    return number_waiting(work, TOKENS)


cdef inline int read_character(
    const uint8_t* text, int rule, Py_ssize_t* size
) except -1 nogil:
    """Return the kind of the character that begins here, and write its number of bytes to `size`.

    The text is valid UTF-8, and zeros follow it.
    """
    cdef uint32_t point
    size[0] = read_utf_8(text, &point)
    cdef int kind = traits_of(point, True) & KIND
    if kind == SYMBOL and folds_fully(rule) and is_flag(text):
        size[0] = FLAG_BYTES
    return kind


cdef int cut_words(Work* work) except -1 nogil:
    """Cut normalised text into words, overlapping pairs of Han or kana, and symbols.

    The text is compacted in place as characters are dropped: `at` reads, and `out` writes.
    """
    cdef uint8_t* at = work.text.start
    cdef uint8_t* end = at + work.text.size
    cdef uint8_t* out = at
    cdef uint8_t* start = at  # of the open word, or of the last Han character
    cdef Py_ssize_t size
    cdef Py_ssize_t in_word = 0, in_han = 0  # the characters so far in the open word or run of Han
    cdef int kind, rule = work.rule
    while at <= end:  # the 0 after the text closes the last run
        kind = read_character(at, rule, &size)
        if (kind == WORD) | ((kind == MARK) & (rule != WORDS_OF_FORMAT_1)) and in_word:
            if out != at:
                memmove(out, at, size)
            at += size
            out += size
            in_word += 1
            continue
        work.met_unspaced |= kind == UNSPACED
        if rule == WORDS_OF_FORMAT_1 or kind == UNSPACED:
            kind = WORD if kind >= WORD else OTHER
        if kind == FORMAT or (kind == MARK and in_han):
            at += size
            continue
        # This character ends a word of two or more characters, or follows a lone Han character.
        if (in_word > 1 and kind != WORD) or (in_han == 1 and kind != HAN):
            emit(work, TOKENS, start, out - start)
        if out != at:
            memmove(out, at, size)
        if kind == SYMBOL:
            emit(work, TOKENS, out, size)
        elif kind == HAN and in_han:
            emit(work, TOKENS, start, out + size - start)
        if not (kind == WORD and in_word):
            start = out
        in_word = in_word + 1 if kind == WORD else 0
        in_han = in_han + 1 if kind == HAN else 0
        at += size
        out += size
    return number_waiting(work, TOKENS)


cdef inline Py_ssize_t space_out(
    Work* work, const uint8_t* text, Py_ssize_t n_bytes, bint is_ascii
) except -1 nogil:
    """Write the two forms of a text that its n-grams are cut from, and return its number of tokens.

    In `collapsed`, each run of white space is one space, and so is each end of the text. In
    `spaced`, there is one space before and after each token, and `spaces` has their places, as
    int32. ASCII is put in lower case on the way. Other text must be normalised and padded.

    Spaces come in no order that a processor could predict. So each is always written, and is kept
    only if the pointer to it then advances.
    """
    work.collapsed.size = work.spaced.size = 0
    reserve(&work.collapsed, n_bytes + 2)
    reserve(&work.spaced, 2 * n_bytes + 1)
    reserve(&work.spaces, (n_bytes + 3) * sizeof(int32_t))
    cdef uint8_t* collapsed = work.collapsed.start
    cdef uint8_t* spaced = work.spaced.start
    cdef int32_t* spaces = <int32_t*>work.spaces.start
    cdef Py_ssize_t at = 0, size = 1, n_collapsed = 1, n_spaced = 0, n_tokens = 0
    cdef int kind, rule = work.rule
    cdef int open_kind = SPACE  # the kind that the open token began with
    cdef bint is_space, begins_token
    cdef uint8_t byte
    collapsed[0] = b" "
    while at < n_bytes:
        if is_ascii:
            kind = ASCII_KINDS[text[at] & 0x7F]
        else:
            kind = read_character(text + at, rule, &size)
            if kind == FORMAT:
                at += size
                continue
        is_space = kind == SPACE
        begins_token = (not is_space) & ((kind != WORD) | (open_kind != WORD))
        if not is_ascii and (kind == MARK or kind == UNSPACED_MARK):
            # A mark joins the open token. If there is none, it begins one as a letter would.
            begins_token = open_kind == SPACE
            kind = open_kind if not begins_token else WORD if kind == MARK else UNSPACED
        spaced[n_spaced] = b" "
        spaces[n_tokens] = <int32_t>n_spaced
        n_spaced += begins_token
        n_tokens += begins_token
        if is_ascii:
            byte = ASCII_FOLDED[text[at] & 0x7F]
            spaced[n_spaced] = collapsed[n_collapsed] = byte
        else:
            # A copy of fixed size needs no loop. The buffers' padding allows it.
            memcpy(spaced + n_spaced, text + at, FLAG_BYTES)
            memcpy(collapsed + n_collapsed, text + at, FLAG_BYTES)
            if is_space:
                collapsed[n_collapsed] = b" "
        n_spaced += size * (not is_space)
        n_collapsed += size * (not is_space) + (is_space & (open_kind != SPACE))
        open_kind = kind
        at += size
    spaced[n_spaced] = collapsed[n_collapsed] = b" "
    spaces[n_tokens] = <int32_t>n_spaced
    work.collapsed.size = n_collapsed + (open_kind != SPACE)
    return n_tokens


cdef inline Py_ssize_t find_characters(
    const uint8_t* text, Py_ssize_t size, int32_t* starts
) noexcept nogil:
    """Write where each character of some UTF-8 starts and the last ends. Return their number."""
    cdef Py_ssize_t at, n = 0
    for at in range(size):
        starts[n] = <int32_t>at
        n += text[at] >> 6 != 2  # 10xxxxxx continues a character
    starts[n] = <int32_t>size
    return n


cdef inline int cut_ngrams(
    Work* work, const uint8_t* text, Py_ssize_t n_bytes, bint is_ascii
) except -1 nogil:
    """Cut a text into tokens, pairs of neighbouring tokens, and runs of GRAM characters.

    A pair has a space between its tokens, and the text's start and end count as empty tokens.
    `is_ascii` is a constant after inlining, which gives ASCII loops of its own.
    """
    cdef Py_ssize_t i, first, end, n_tokens = space_out(work, text, n_bytes, is_ascii)
    cdef const uint8_t* spaced = work.spaced.start
    cdef const int32_t* spaces = <const int32_t*>work.spaces.start
    if not n_tokens:
        return 0
    for i in range(n_tokens):
        emit(work, TOKENS, spaced + spaces[i] + 1, spaces[i + 1] - spaces[i] - 1)
    number_waiting(work, TOKENS)

    for i in range(n_tokens + 1):
        first = spaces[i - 1] + 1 if i else 0
        end = spaces[i + 1] if i < n_tokens else spaces[i] + 1
        emit(work, TOKEN_PAIRS, spaced + first, end - first)
    number_waiting(work, TOKEN_PAIRS)

    cdef const uint8_t* collapsed = work.collapsed.start
    if is_ascii:
        for first in range(work.collapsed.size - GRAM + 1):
            emit(work, CHARACTERS, collapsed + first, GRAM)
        return number_waiting(work, CHARACTERS)
    cdef int32_t* starts = <int32_t*>work.spaces.start  # whose spaces are no longer needed
    for i in range(find_characters(collapsed, work.collapsed.size, starts) - GRAM + 1):
        emit(work, CHARACTERS, collapsed + starts[i], starts[i + GRAM] - starts[i])
    return number_waiting(work, CHARACTERS)
