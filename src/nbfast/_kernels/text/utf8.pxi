# Buffers of bytes that grow, and strings as UTF-8 in them.

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL
    Py_UCS4* PyUnicode_AsUCS4(object text, Py_UCS4* out, Py_ssize_t room, int zero) except NULL


cdef object isascii = str.isascii

cdef enum:
    PADDING = NBF_TEXT_STEP  # room after a text, for the vector loops and the hash to read
    CHARACTER_BYTES = 4  # the most in UTF-8
    LEAST_ROOM = 256  # bytes that a buffer starts with


cdef struct Bytes:
    uint8_t* start
    Py_ssize_t size, room


cdef int out_of_memory(Py_ssize_t size) except -1 with gil:
    raise MemoryError(f"could not allocate {size} bytes")


cdef int enlarge(Bytes* buffer, Py_ssize_t room) except -1 nogil:
    room = max(room, 2 * buffer.room, <Py_ssize_t>LEAST_ROOM)
    cdef void* start = realloc(buffer.start, room)
    if start == NULL:
        return out_of_memory(room)
    buffer.start = <uint8_t*>start
    buffer.room = room
    return 0


cdef inline int reserve(Bytes* buffer, Py_ssize_t extra) except -1 nogil:
    """Make room for `extra` more bytes, and for PADDING beyond them."""
    cdef Py_ssize_t room = buffer.size + extra + PADDING
    return enlarge(buffer, room) if room > buffer.room else 0


cdef inline int append(Bytes* buffer, const void* source, Py_ssize_t size) except -1 nogil:
    reserve(buffer, size)
    memcpy(buffer.start + buffer.size, source, size)
    buffer.size += size
    return 0


cdef inline int overwrite(Bytes* buffer, const void* source, Py_ssize_t size) except -1 nogil:
    """Replace the contents of a buffer, and follow them with PADDING zeros."""
    buffer.size = 0
    append(buffer, source, size)
    memset(buffer.start + size, 0, PADDING)
    return 0


cdef int spell(text, Bytes* out) except -1:
    """Replace the contents of `out` with a string's UTF-8, followed by PADDING zeros."""
    cdef Py_ssize_t size
    cdef const char* start
    if isascii(text):
        start = PyUnicode_AsUTF8AndSize(text, &size)
        return overwrite(out, start, size)
    cdef bytes encoded = str.encode(text, "utf-8", "surrogatepass")
    return overwrite(out, <const char*>encoded, len(encoded))


cdef inline str string_of(const uint8_t* text, Py_ssize_t size):
    """Return the string that `spell` would give these bytes for."""
    return (<const char*>text)[:size].decode("utf-8", "surrogatepass")


cdef int append_points(text, Bytes* out) except -1:
    """Append a string's code points to `out`, as uint32."""
    cdef Py_ssize_t n = PyUnicode_GetLength(text)
    reserve(out, n * sizeof(uint32_t))
    PyUnicode_AsUCS4(text, <Py_UCS4*>(out.start + out.size), n, 0)
    out.size += n * sizeof(uint32_t)
    return 0


cdef inline bint is_all_ascii(const uint8_t* text, Py_ssize_t size) noexcept nogil:
    cdef uint8_t bits = 0
    cdef Py_ssize_t i
    for i in range(size):
        bits |= text[i]
    return bits < 0x80


cdef inline uint8_t ascii_lower(uint8_t byte) noexcept nogil:
    """Return the lower case of A to Z, and any other byte as it is, with no branch."""
    return byte | 0x20 * (<uint8_t>(byte - c"A") < 26)


cdef inline Py_ssize_t sequence_length(uint8_t lead) noexcept nogil:
    """Return the length in bytes of the UTF-8 character that begins with this byte."""
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef inline Py_ssize_t read_utf_8(const uint8_t* text, uint32_t* point) noexcept nogil:
    """Decode the character that begins here, without any check, and return its number of bytes."""
    cdef uint32_t lead = text[0]
    if lead < 0x80:
        point[0] = lead
        return 1
    if lead < 0xE0:
        point[0] = (lead & 31) << 6 | text[1] & 63
        return 2
    if lead < 0xF0:
        point[0] = (lead & 15) << 12 | (text[1] & 63) << 6 | text[2] & 63
        return 3
    point[0] = (lead & 7) << 18 | (text[1] & 63) << 12 | (text[2] & 63) << 6 | text[3] & 63
    return 4


cdef inline Py_ssize_t write_utf_8(uint32_t point, uint8_t* out) noexcept nogil:
    """Write a code point as UTF-8, and return the number of bytes."""
    if point < 0x80:
        out[0] = <uint8_t>point
        return 1
    if point < 0x800:
        out[0] = <uint8_t>(0xC0 | point >> 6)
        out[1] = 0x80 | point & 63
        return 2
    if point < 0x10000:
        out[0] = <uint8_t>(0xE0 | point >> 12)
        out[1] = 0x80 | point >> 6 & 63
        out[2] = 0x80 | point & 63
        return 3
    out[0] = <uint8_t>(0xF0 | point >> 18)
    out[1] = 0x80 | point >> 12 & 63
    out[2] = 0x80 | point >> 6 & 63
    out[3] = 0x80 | point & 63
    return 4


cdef int write_points(const uint32_t* points, Py_ssize_t n, Bytes* out) except -1 nogil:
    """Replace the contents of `out` with the UTF-8 of some code points."""
    cdef Py_ssize_t i
    out.size = 0
    reserve(out, CHARACTER_BYTES * n)
    for i in range(n):
        out.size += write_utf_8(points[i], out.start + out.size)
    return 0


cdef Py_ssize_t decode_strictly(const uint8_t* text, Py_ssize_t size, uint32_t* out) noexcept nogil:
    """Write the code points of some UTF-8 and return their number, or -1 if it is not valid."""
    cdef uint8_t again[CHARACTER_BYTES]
    cdef Py_ssize_t i, length, at = 0, n = 0
    cdef uint32_t point
    while at < size:
        if size - at < CHARACTER_BYTES and at + sequence_length(text[at]) > size:
            return -1
        if 0x80 <= text[at] < 0xC0:
            return -1
        length = read_utf_8(text + at, &point)
        # A character is valid if it is no surrogate, and if encoding it gives the same bytes.
        if point > 0x10FFFF or 0xD800 <= point <= 0xDFFF or write_utf_8(point, again) != length:
            return -1
        for i in range(length):
            if again[i] != text[at + i]:
                return -1
        out[n] = point
        n += 1
        at += length
    return n
