# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""The tokeniser and the vocabulary. Tokens are UTF-8 bytes here, never Python objects."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memset

import numpy as np

include "siphash.pxi"


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL


cdef struct Bytes:
    uint8_t* start
    Py_ssize_t size, room


cdef inline int reserve(Bytes* buffer, Py_ssize_t extra) except -1:
    """Make room for `extra` more bytes, and the 8 that the hash reads beyond them."""
    cdef Py_ssize_t room = buffer.size + extra + 8
    cdef void* start
    if room > buffer.room:
        room = max(room, 2 * buffer.room, 256)
        start = realloc(buffer.start, room)
        if start == NULL:
            raise MemoryError(f"could not allocate {room} bytes")
        buffer.start, buffer.room = <uint8_t*>start, room
    return 0


cdef inline int append(Bytes* buffer, const void* source, Py_ssize_t size) except -1:
    reserve(buffer, size)
    memcpy(buffer.start + buffer.size, source, size)
    buffer.size += size
    return 0


# An ASCII word character in lower case, and 0 for any other.
cdef uint8_t FOLDED[128]
for _code in range(128):
    FOLDED[_code] = ord(chr(_code).lower()) if chr(_code).isalnum() or _code == 95 else 0

# Whether a code point matches the regular expression \w: 0 not asked yet, 1 no, 2 yes. Asking
# the running Python keeps its Unicode version. Threads that race write the same value.
cdef uint8_t IS_WORD[0x110000]


cdef inline Py_ssize_t sequence_length(uint8_t lead) noexcept:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef int fold(message, Bytes* out) except -1:
    """Write a message to `out` in lower case, with 0 for each byte that is not in a word."""
    cdef Py_ssize_t i = 0, j, n, size
    cdef const uint8_t* text
    cdef uint32_t point
    out.size = 0
    if str.isascii(message):
        text = <const uint8_t*>PyUnicode_AsUTF8AndSize(message, &size)
        reserve(out, size)
        for i in range(size):
            out.start[i] = FOLDED[text[i]]
    else:
        encoded = str.lower(message).encode("utf-8", "surrogatepass")
        text, size = <bytes>encoded, len(encoded)
        reserve(out, size)
        while i < size:
            n = sequence_length(text[i])
            if n == 1:
                out.start[i] = FOLDED[text[i]]
            else:
                point = text[i] & (0x7F >> n)
                for j in range(1, n):
                    point = point << 6 | text[i + j] & 0x3F
                if not IS_WORD[point]:
                    IS_WORD[point] = 2 if chr(point).isalnum() else 1
                for j in range(n):
                    out.start[i + j] = text[i + j] if IS_WORD[point] == 2 else 0
            i += n
    memset(out.start + size, 0, 8)
    out.size = size
    return 0


cdef int spell(token, Bytes* out) except -1:
    """Write a ready-made token to `out` as it is."""
    cdef Py_ssize_t size
    cdef const char* text
    if str.isascii(token):
        text = PyUnicode_AsUTF8AndSize(token, &size)
    else:
        encoded = str.encode(token, "utf-8", "surrogatepass")
        text, size = <bytes>encoded, len(encoded)
    out.size = 0
    append(out, text, size)
    memset(out.start + size, 0, 8)
    return 0


cdef class Vocabulary:
    """Tokens, numbered in the order in which they came.

    Any number of threads may read one that is not growing. A model's own vocabulary only
    grows under the model's lock, and its frozen tables hold a copy.
    """

    cdef Bytes text
    cdef Bytes ends    # int64: where each token ends in `text`
    cdef Bytes hashes  # uint32
    cdef uint64_t* buckets  # open addressing; hash << 32 | number + 1, or 0 if free
    cdef Py_ssize_t count, n_buckets

    def __dealloc__(self):
        free(self.text.start)
        free(self.ends.start)
        free(self.hashes.start)
        free(self.buckets)

    def __len__(self):
        return self.count

    cdef inline const uint8_t* token(self, Py_ssize_t number, Py_ssize_t* size) noexcept:
        cdef int64_t start = (<int64_t*>self.ends.start)[number - 1] if number else 0
        size[0] = <Py_ssize_t>((<int64_t*>self.ends.start)[number] - start)
        return self.text.start + start

    cdef inline void place(self, uint32_t hash, Py_ssize_t number) noexcept:
        cdef Py_ssize_t at = hash & (self.n_buckets - 1)
        while self.buckets[at]:
            at = (at + 1) & (self.n_buckets - 1)
        self.buckets[at] = <uint64_t>hash << 32 | <uint64_t>(number + 1)

    cdef int rehash(self) except -1:
        cdef Py_ssize_t number, n_buckets = max(64, 2 * self.n_buckets)
        cdef void* buckets = calloc(n_buckets, 8) if n_buckets <= 1 << 30 else NULL
        if buckets == NULL:
            raise MemoryError(f"could not grow a vocabulary of {self.count} tokens")
        free(self.buckets)
        self.buckets, self.n_buckets = <uint64_t*>buckets, n_buckets
        for number in range(self.count):
            self.place((<uint32_t*>self.hashes.start)[number], number)
        return 0

    cdef inline int32_t number_of(
        self, const uint8_t* text, Py_ssize_t size, uint32_t hash, bint grow
    ) except -2:
        cdef Py_ssize_t known_size, at = hash & (self.n_buckets - 1)
        cdef const uint8_t* known
        cdef int32_t number
        cdef int64_t end = self.text.size + size
        while self.count and self.buckets[at]:
            if self.buckets[at] >> 32 == hash:
                number = <int32_t>(self.buckets[at] & 0x7FFFFFFF) - 1
                known = self.token(number, &known_size)
                if known_size == size and memcmp(known, text, size) == 0:
                    return number
            at = (at + 1) & (self.n_buckets - 1)
        if not grow:
            return -1
        if 2 * self.count >= self.n_buckets:
            self.rehash()
        reserve(&self.ends, 8)  # first, so that a failure adds nothing
        reserve(&self.hashes, 4)
        append(&self.text, text, size)
        append(&self.ends, &end, 8)
        append(&self.hashes, &hash, 4)
        self.place(hash, self.count)
        self.count += 1
        return <int32_t>(self.count - 1)

    cdef inline int emit(
        self, const uint8_t* text, Py_ssize_t size, bint grow, Py_ssize_t limit, Bytes* out
    ) except -1:
        cdef int32_t number = self.number_of(text, size, <uint32_t>siphash(text, size), grow)
        if number >= 0 and (grow or number < limit):
            append(out, &number, 4)
            if out.size & 0x3FFFF == 0:
                PyErr_CheckSignals()
        return 0

    cdef bint split(
        self, message, bint grow, Py_ssize_t limit, Bytes* spare, Bytes* out
    ) except -1:
        """Add a message's token numbers to `out`. False if it is no string or list of strings."""
        cdef Py_ssize_t start, end = 0
        if isinstance(message, str):
            fold(message, spare)
            while end < spare.size:
                start = end
                while spare.start[end]:
                    end += 1
                if end - start > sequence_length(spare.start[start]):  # two characters or more
                    self.emit(spare.start + start, end - start, grow, limit, out)
                end += 1
            return True
        if not isinstance(message, (list, tuple)) and not (
            isinstance(message, np.ndarray) and message.ndim == 1
        ):
            return False
        for token in tuple(message):
            if not isinstance(token, str):
                return False
            spell(token, spare)
            self.emit(spare.start, spare.size, grow, limit, out)
        return True

    def encode(self, messages, bint grow, Py_ssize_t limit, skip):
        """Return where each message starts, and the numbers of all their tokens.

        Unless `grow`, tokens that are unknown, or numbered `limit` or more, are left out.
        `skip(cell)` is called for a cell that is not text, and raises unless it is missing.
        """
        cdef Bytes spare = Bytes(NULL, 0, 0), out = Bytes(NULL, 0, 0)
        cdef tuple cells = tuple(messages)
        cdef Py_ssize_t i
        starts = np.zeros(len(cells) + 1, np.int64)
        cdef int64_t[::1] view = starts
        try:
            reserve(&out, 0)
            for i in range(len(cells)):
                if not self.split(cells[i], grow, limit, &spare, &out):
                    skip(cells[i])
                view[i + 1] = out.size // 4
                if i & 0xFFF == 0:
                    PyErr_CheckSignals()
            return starts, np.frombuffer(out.start[:out.size], np.int32)
        finally:
            free(spare.start)
            free(out.start)

    def encode_one(self, message, bint grow, Py_ssize_t limit):
        """The numbers of one message's tokens as int32 bytes, or None if it is not text."""
        cdef Bytes spare = Bytes(NULL, 0, 0), out = Bytes(NULL, 0, 0)
        try:
            reserve(&out, 0)
            return out.start[:out.size] if self.split(message, grow, limit, &spare, &out) else None
        finally:
            free(spare.start)
            free(out.start)

    cdef int32_t take(self, Vocabulary other, Py_ssize_t number) except -2:
        cdef Py_ssize_t size
        if not 0 <= number < other.count:
            raise IndexError(number)
        cdef const uint8_t* text = other.token(number, &size)
        return self.number_of(text, size, (<uint32_t*>other.hashes.start)[number], True)

    def adopt(self, Vocabulary other not None, Py_ssize_t count):
        """Learn another vocabulary's first `count` tokens, and return their numbers here."""
        cdef Py_ssize_t i
        numbers = np.empty(count, np.intp)
        cdef Py_ssize_t[::1] view = numbers
        for i in range(count):
            view[i] = self.take(other, i)
        return numbers

    def select(self, const Py_ssize_t[::1] numbers):
        """A new vocabulary of these tokens, in this order."""
        cdef Vocabulary selected = Vocabulary()
        cdef Py_ssize_t i
        for i in range(numbers.shape[0]):
            selected.take(self, numbers[i])
        return selected

    def __getitem__(self, Py_ssize_t number):
        cdef Py_ssize_t size
        if not 0 <= number < self.count:
            raise IndexError(number)
        cdef const uint8_t* text = self.token(number, &size)
        return (<bytes>text[:size]).decode("utf-8", "surrogatepass")
