# Classifies characters for the tokenisers, by the running Python's `unicodedata`.

# The kinds of character.
cdef enum:
    UNKNOWN  # its traits have not been looked up yet
    OTHER  # such as punctuation
    SPACE
    FORMAT  # category Cf, which is invisible
    SYMBOL  # category So, which has the emoji
    MARK  # a combining mark
    UNSPACED_MARK  # one of a script that has no spaces between its words
    WORD  # a letter, a digit or _, unless it is of one of the next two kinds
    HAN  # Han or kana
    UNSPACED  # a letter or digit of Thai, Lao, Myanmar or Khmer


# A character's traits are one integer: its kind in the bits of KIND, and then these flags.
cdef enum:
    KIND = 15
    BEGINS = 16  # normalising never joins it to what comes before, nor moves it
    SIMPLE = 32  # it becomes one character, in the traits' upper bits, that composes with no other
    DROPPED = 64  # full folding leaves nothing of it
    TRAIT_BITS = 8  # what lies above these is the character that a SIMPLE one becomes


cdef enum:
    FLAG_BYTES = 8  # of a country's flag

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


cdef int kind_of(uint32_t point) except -1:
    character = chr(point)
    cdef str category = unicode_database().category(character)
    cdef bint is_unspaced = is_within(point, THAI_LAO_MYANMAR_AND_KHMER)
    if character.isalnum() or character == "_":
        if is_within(point, HAN_AND_KANA):
            return HAN
        return UNSPACED if is_unspaced else WORD
    if category.startswith("M"):
        return UNSPACED_MARK if is_unspaced else MARK
    if character.isspace():
        return SPACE
    if category == "Cf":
        return FORMAT
    return SYMBOL if category == "So" else OTHER


cdef int look_up(uint32_t point, bint fully) except -1 with gil:
    """Work out a code point's traits, store them in TRAITS, and return them."""
    character = chr(point)
    cdef int traits = kind_of(point)
    first = unicode_database().normalize("NFKD", character)[0]
    if fully and is_dropped(first):
        if not folded(character):
            traits |= DROPPED
    elif not composes(first):
        if not unicode_database().combining(first):
            traits |= BEGINS
        normal = folded(character) if fully else unicode_database().normalize("NFKC", character)
        lower = normal if fully else normal.lower()
        # Capital sigma is not SIMPLE, since its lower case depends on where it stands.
        if len(normal) == len(lower) == 1 and normal != "\u03a3":
            traits |= SIMPLE | ord(lower) << TRAIT_BITS
    TRAITS[fully][point] = traits
    return traits


cdef inline int traits_of(uint32_t point, bint fully) except -1 nogil:
    cdef int traits = TRAITS[fully][point]
    return traits if traits else look_up(point, fully)


cdef inline bint is_flag(const uint8_t* text) noexcept nogil:
    """Return whether two regional indicators, U+1F1E6 to U+1F1FF, begin here."""
    return (
        memcmp(text, b"\xf0\x9f\x87", 3) == 0 and text[3] >= 0xA6
        and memcmp(text + 4, b"\xf0\x9f\x87", 3) == 0 and text[7] >= 0xA6
    )


# The kind of each ASCII character, and its lower case, with a plain space for any white space.
cdef uint8_t ASCII_KINDS[128]
cdef uint8_t ASCII_FOLDED[128]


cdef int describe_ascii() except -1:
    cdef int point
    for point in range(128):
        character = chr(point)
        if character.isspace():
            ASCII_KINDS[point] = SPACE
            ASCII_FOLDED[point] = b" "
        else:
            ASCII_KINDS[point] = WORD if character.isalnum() or character == "_" else OTHER
            ASCII_FOLDED[point] = ascii_lower(point)
    return 0


describe_ascii()
