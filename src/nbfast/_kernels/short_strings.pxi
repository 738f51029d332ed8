# Short strings as whole words, so that they are hashed and compared without a loop or a branch.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    SHORT_WORDS = 4
    SHORT = 8 * SHORT_WORDS  # bytes

# Read from n bytes before its middle, this is a mask for the first n bytes of a string.
cdef bytes _masks = b"\xff" * SHORT + b"\0" * SHORT
cdef const char* MASKS = _masks


cdef inline uint64_t word_of(const uint8_t* text, Py_ssize_t size, int i) noexcept nogil:
    """Return 8-byte word i of a string of at most SHORT bytes, padded with zeros.

    The whole word must be readable, even where it lies past the string's end.
    """
    cdef uint64_t word, mask
    memcpy(&word, text + 8 * i, 8)
    memcpy(&mask, MASKS + SHORT - size + 8 * i, 8)
    return word & mask
