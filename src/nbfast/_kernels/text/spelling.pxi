# Finds the plain spelling of a value, which is `trim(fold(value))`, and what a column's reading is
# inferred from: the values' hashes and their patterns of digits.

cdef tuple QUOTES = (
    ("\u2018", "'"), ("\u2019", "'"), ("\u201a", "'"),
    ("\u201c", '"'), ("\u201d", '"'), ("\u201e", '"'),
)


def trim(text):
    """Return a string without its padding, with single spaces and with straight quotes.

    Padding is the white space around it, and a final period after a letter.
    """
    cdef str inner = " ".join(str.split(text))
    cdef Py_ssize_t last = len(inner) - 1
    if not isascii(inner):
        for curly, straight in QUOTES:
            inner = inner.replace(curly, straight)
    return inner[:last] if last > 0 and inner[last] == "." and inner[last - 1].isalpha() else inner


cdef inline bint is_ascii_space(uint8_t byte) noexcept:
    """Return whether `str.split` takes this ASCII byte as white space."""
    return 9 <= byte <= 13 or 28 <= byte <= 32


cdef inline bint is_ascii_letter(uint8_t byte) noexcept:
    return b"a" <= ascii_lower(byte) <= b"z"


cdef int spell_plainly(const uint8_t* text, Py_ssize_t size, Bytes* out) except -1:
    """Write the plain spelling of some UTF-8 to `out`.

    ASCII is done here, with no Python string, and must come out as `trim` and `fold` would give it.
    """
    cdef Py_ssize_t i, length = 0
    for i in range(size):
        if text[i] >= 0x80:
            return spell(trim(fold(string_of(text, size))), out)
    while size and is_ascii_space(text[size - 1]):
        size -= 1
    if size > 1 and text[size - 1] == b"." and is_ascii_letter(text[size - 2]):
        size -= 1
    out.size = 0
    reserve(out, size)
    for i in range(size):
        if not is_ascii_space(text[i]):
            out.start[length] = ascii_lower(text[i])
            length += 1
        elif length and out.start[length - 1] != b" ":
            out.start[length] = b" "
            length += 1
    out.size = length
    memset(out.start + length, 0, PADDING)
    return 0


def hash_spellings(list values not None):
    """Return a number from 0 to 1 for each value, which depends only on its plain spelling.

    It is the same in every process and on every platform, so that samples which are drawn by it
    agree. The hash is FNV-1a, and then the last steps of SplitMix64.
    """
    values = values[:]
    hashes = np.empty(len(values))
    cdef double[::1] out = hashes
    cdef Bytes given = Bytes(NULL, 0, 0), plain = Bytes(NULL, 0, 0)
    cdef Py_ssize_t i, j
    cdef uint64_t hash
    try:
        for i, value in enumerate(values):
            if type(value) is int and value.bit_length() > 9999:  # which str would refuse
                value = hex(value)
            spell(str(value), &given)
            spell_plainly(given.start, given.size, &plain)
            hash = 0xCBF29CE484222325ULL
            for j in range(plain.size):
                hash = (hash ^ plain.start[j]) * 0x100000001B3ULL
            hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9ULL
            hash = (hash ^ hash >> 27) * 0x94D049BB133111EBULL
            # Divide the top 53 bits by 2^53.
            out[i] = (hash >> 11) / 9007199254740992.0
            allow_interrupt(i + 1, 1 << 12)
        return hashes
    finally:
        free(given.start)
        free(plain.start)


def digit_patterns(strings):
    """Return each string with 1 in place of its ASCII digits, so that `$4,750` gives `$1,111`.

    Strings of one pattern have one form. For that, a run of digits keeps its first if that is a
    zero or follows a letter, as in `007` and `m2`.
    """
    cdef Bytes text = Bytes(NULL, 0, 0)
    cdef Py_ssize_t i
    cdef uint8_t byte, before
    cdef list patterns = []
    try:
        for string in strings:
            spell(string, &text)
            before = b" "
            for i in range(text.size):
                byte = text.start[i]
                if b"0" <= byte <= b"9":
                    if b"0" <= before <= b"9" or not (byte == b"0" or is_ascii_letter(before)):
                        text.start[i] = b"1"
                before = byte
            patterns.append(string_of(text.start, text.size))
        return patterns
    finally:
        free(text.start)
