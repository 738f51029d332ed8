# Buffers of bytes that grow, and strings as UTF-8 in them.

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL


cdef object isascii = str.isascii

cdef enum:
    PADDING = NBF_TEXT_STEP  # room after a text, for the vector loops and the hash to read
    CHARACTER_BYTES = 4  # the most in UTF-8
    LEAST_ROOM = 256  # bytes that a buffer starts with


cdef struct Bytes:
    uint8_t* start
    Py_ssize_t size, room


cdef inline int reserve(Bytes* buffer, Py_ssize_t extra) except -1:
    """Make room for `extra` more bytes, and for PADDING beyond them."""
    cdef Py_ssize_t room = buffer.size + extra + PADDING
    cdef void* start
    if room > buffer.room:
        room = max(room, 2 * buffer.room, <Py_ssize_t>LEAST_ROOM)
        start = realloc(buffer.start, room)
        if start == NULL:
            raise MemoryError(f"could not allocate {room} bytes")
        buffer.start = <uint8_t*>start
        buffer.room = room
    return 0


cdef inline int append(Bytes* buffer, const void* source, Py_ssize_t size) except -1:
    reserve(buffer, size)
    memcpy(buffer.start + buffer.size, source, size)
    buffer.size += size
    return 0


cdef int spell(text, Bytes* out) except -1:
    """Replace the contents of `out` with a string's UTF-8, followed by PADDING zeros."""
    cdef Py_ssize_t size
    cdef const char* start
    if isascii(text):
        start = PyUnicode_AsUTF8AndSize(text, &size)
    else:
        encoded = str.encode(text, "utf-8", "surrogatepass")
        start = <bytes>encoded
        size = len(encoded)
    out.size = 0
    append(out, start, size)
    memset(out.start + size, 0, PADDING)
    return 0


cdef inline uint8_t ascii_lower(uint8_t byte) noexcept:
    """Return the lower case of A to Z, and any other byte as it is, with no branch."""
    return byte | 0x20 * (<uint8_t>(byte - c"A") < 26)


cdef inline Py_ssize_t sequence_length(uint8_t lead) noexcept:
    """Return the length in bytes of the UTF-8 character that begins with this byte."""
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef inline Py_ssize_t write_utf_8(uint32_t point, uint8_t* out) noexcept:
    """Write a code point as UTF-8, and return the number of bytes."""
    cdef Py_ssize_t i, n = 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    for i in range(n - 1, 0, -1):
        out[i], point = 0x80 | point & 0x3F, point >> 6
    # The first of n bytes begins with n ones, which the shift brings into the low byte.
    out[0] = <uint8_t>(point if n == 1 else 0xF00 >> n | point)
    return n
