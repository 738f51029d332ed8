# Classifies and normalises characters for the tokenisers, by the running Python's `unicodedata`.

cdef extern from "Python.h":
    Py_UCS4* PyUnicode_AsUCS4(object text, Py_UCS4* out, Py_ssize_t room, int zero) except NULL


# A character's traits are one integer: its kind in the bits of KIND, and then the flags below.
cdef enum:
    UNKNOWN, OTHER, SPACE, FORMAT, SYMBOL, MARK, UNSPACED_MARK
    WORD, HAN, UNSPACED  # letters, digits and _: in general; Han or kana; other unspaced scripts
    KIND = 15
    BEGINS = 16  # normalising never joins it to what comes before, nor moves it
    SIMPLE = 32  # it becomes one character, in the traits' upper bits, that composes with no other
    DROPPED = 64  # full folding leaves nothing of it
    TRAIT_BITS = 8  # what lies above these is the character that a SIMPLE one becomes
    FLAG_BYTES = 8  # of a country's flag
    # Normalising sorts a run of marks in quadratic time, so a longer one is cut.
    LONGEST_SORTED = 256

cdef tuple HAN_AND_KANA = (
    (0x3005, 0x3007), (0x3040, 0x30FF), (0x31F0, 0x31FF), (0x3400, 0x4DBF), (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF), (0x1AFF0, 0x1B16F), (0x20000, 0x3FFFF),
)
cdef tuple THAI_LAO_MYANMAR_AND_KHMER = (
    (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0xA9E0, 0xA9FF), (0xAA60, 0xAA7F),
)
# Unicode's Default_Ignorable_Code_Point, but for category Cf; and the Arabic tatweel.
cdef tuple IGNORABLE = (
    (0x034F, 0x034F), (0x0640, 0x0640), (0x115F, 0x1160), (0x17B4, 0x17B5), (0x180B, 0x180F),
    (0x2065, 0x2065), (0x3164, 0x3164), (0xFE00, 0xFE0F), (0xFFA0, 0xFFA0), (0xFFF0, 0xFFF8),
    (0xE0000, 0xE0FFF),
)

# Each code point is asked about when it is first met, under lower case ([0]) or full folding ([1]).
# Threads that race write the same value.
cdef uint32_t TRAITS[2][0x110000]
cdef frozenset composers = None


cdef object unicode_database():
    """Return the module `unicodedata`, which a program without text never has to import."""
    import unicodedata
    return unicodedata


cdef bint is_within(uint32_t point, tuple ranges) except -1:
    for low, high in ranges:
        if low <= point <= high:
            return True
    return False


cdef frozenset find_composers():
    """Return the characters that compose with one before them.

    The first call takes some milliseconds, and its result is kept.
    """
    global composers
    if composers is None:
        found = set()
        for point in range(0x20000):  # the planes beyond have Han and tags
            parts = unicode_database().decomposition(chr(point))
            if " " in parts and not parts.startswith("<"):
                found.add(chr(int(parts.split()[1], 16)))
        composers = frozenset(found)
    return composers


cdef bint composes(character) except -1:
    """Return whether normalising may join this character to the one before it.

    Hangul composes by a rule, which the database does not list, so it is tried directly.
    """
    for syllable in "\u1100\uac00":
        if len(unicode_database().normalize("NFC", syllable + character)) == 1:
            return True
    return character in find_composers()


cdef bint is_dropped(Py_UCS4 character) except -1:
    """Return whether full folding drops a character, which must be its own NFKD."""
    cdef uint32_t traits = TRAITS[1][<uint32_t>character]
    if traits:
        return traits & DROPPED != 0
    return unicode_database().category(character) == "Cf" or is_within(character, IGNORABLE)


cdef str folded(text):
    """Return the text fully folded: without what is ignorable, in one case and in NFKC.

    A dotted or dotless I gives i.
    """
    cdef str parts = unicode_database().normalize("NFKD", text.replace("\u0130", "i"))
    cdef str kept = "".join([c for c in parts if not is_dropped(c)])
    one_case = kept.casefold().replace("\u0131", "i").replace("i\u0307", "i")
    return unicode_database().normalize("NFKC", one_case)


cdef int look_up(uint32_t point, bint fully) except -1:
    """Work out a code point's traits, store them in TRAITS, and return them."""
    character = chr(point)
    cdef str category = unicode_database().category(character)
    cdef bint unspaced = is_within(point, THAI_LAO_MYANMAR_AND_KHMER)
    cdef int kind = OTHER
    if character.isalnum() or character == "_":
        kind = HAN if is_within(point, HAN_AND_KANA) else UNSPACED if unspaced else WORD
    elif category.startswith("M"):
        kind = UNSPACED_MARK if unspaced else MARK
    elif character.isspace():
        kind = SPACE
    elif category in ("Cf", "So"):
        kind = FORMAT if category == "Cf" else SYMBOL
    first = unicode_database().normalize("NFKD", character)[0]
    if fully and is_dropped(first):
        kind |= 0 if folded(character) else DROPPED
    elif not composes(first):
        kind |= 0 if unicode_database().combining(first) else BEGINS
        normal = folded(character) if fully else unicode_database().normalize("NFKC", character)
        lower = normal if fully else normal.lower()
        # Capital sigma is not SIMPLE, since its lower case depends on where it stands.
        if len(normal) == len(lower) == 1 and normal != "\u03a3":
            kind |= SIMPLE | ord(lower) << TRAIT_BITS
    TRAITS[fully][point] = kind
    return kind


cdef inline int traits_of(uint32_t point, bint fully) except -1:
    return TRAITS[fully][point] if TRAITS[fully][point] else look_up(point, fully)


cdef inline bint is_flag(const uint8_t* text) noexcept:
    """Return whether two regional indicators, U+1F1E6 to U+1F1FF, begin here."""
    return (
        memcmp(text, b"\xf0\x9f\x87", 3) == 0 and text[3] >= 0xA6
        and memcmp(text + 4, b"\xf0\x9f\x87", 3) == 0 and text[7] >= 0xA6
    )


cdef inline int kind_at(const uint8_t* text) except -1:
    """Return the kind of the character that begins here, in UTF-8 that is known to be valid."""
    cdef uint32_t point = text[0]
    if point >= 0xF0:
        point = (point & 7) << 18 | (text[1] & 63) << 12 | (text[2] & 63) << 6 | text[3] & 63
    elif point >= 0xE0:
        point = (point & 15) << 12 | (text[1] & 63) << 6 | text[2] & 63
    elif point >= 0x80:
        point = (point & 31) << 6 | text[1] & 63
    return traits_of(point, True) & KIND


cdef bint normalise(message, bint fully, Py_ssize_t most, Bytes* spare, Bytes* out) except -1:
    """Write a message's normalised UTF-8 to `out`, or return False past `most` bytes.

    If `fully`, it is spelt as `folded` spells it. Otherwise it is NFKC and lower case, with i for a
    dotted I, and format characters stay.

    Most characters are SIMPLE, and come from their traits. Python does the others, each from the
    last character that BEGINS to the next.
    """
    cdef Py_ssize_t i = 0, begun = 0, begun_at = 0, n = PyUnicode_GetLength(message)
    cdef bint has_sigma = False
    cdef int traits
    spare.size = out.size = 0
    reserve(spare, n * sizeof(Py_UCS4))
    reserve(out, CHARACTER_BYTES * n)
    cdef const uint32_t* points = <uint32_t*>PyUnicode_AsUCS4(message, <Py_UCS4*>spare.start, n, 0)
    while i < n:
        traits = traits_of(points[i], fully)
        if traits & DROPPED:
            i += 1
            continue
        if traits & BEGINS:
            begun = i
            begun_at = out.size
        # A mark is in order if it follows a character that begins.
        if traits & SIMPLE and i <= begun + 1 and TRAITS[fully][points[begun]] & BEGINS:
            out.size += write_utf_8(traits >> TRAIT_BITS, out.start + out.size)
            i += 1
            continue
        i += 1
        while i < min(n, begun + 1 + LONGEST_SORTED) and not traits_of(points[i], fully) & BEGINS:
            i += 1
        piece = PyUnicode_Substring(message, begun, i)
        if fully:
            piece = folded(piece)
        else:
            piece = unicode_database().normalize("NFKC", piece).replace("\u0130", "i")
            has_sigma |= "\u03a3" in piece
            piece = piece if has_sigma else piece.lower()
        encoded = piece.encode("utf-8", "surrogatepass")
        # Replace whatever has been written since the last character that BEGINS.
        out.size = begun_at
        append(out, <const char*><bytes>encoded, len(encoded))
        if out.size > most:
            return False
        reserve(out, CHARACTER_BYTES * (n - i))
        begun = i
        begun_at = out.size
        PyErr_CheckSignals()
    if has_sigma:  # its lower case depends on where in a word it stands
        spell((<bytes>out.start[:out.size]).decode("utf-8", "surrogatepass").lower(), out)
    memset(out.start + out.size, 0, PADDING)
    return True
