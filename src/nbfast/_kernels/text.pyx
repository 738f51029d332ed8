# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""The tokeniser and the vocabulary. Tokens are UTF-8 bytes here, never Python objects."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uintptr_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memset

import numpy as np

from .vector cimport NBF_PREFETCH, NBF_TEXT_STEP, simd, use_simd

use_simd(__package__)

include "words.pxi"
include "hashes.pxi"


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL


cdef object isascii = str.isascii

cdef enum:
    PADDING = NBF_TEXT_STEP  # zeros after a text, for the vector loops and the hash to read
    PIECE = 1024  # bytes of a message that are searched for words at a time


cdef struct Bytes:
    uint8_t* start
    Py_ssize_t size, room


cdef inline int reserve(Bytes* buffer, Py_ssize_t extra) except -1:
    """Make room for `extra` more bytes, and for PADDING beyond them."""
    cdef Py_ssize_t room = buffer.size + extra + PADDING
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


# Whether a code point matches the regular expression \w: 0 not asked yet, 1 no, 2 yes. Asking
# the running Python keeps its Unicode version. Threads that race write the same value.
cdef uint8_t IS_WORD[0x110000]


cdef inline Py_ssize_t sequence_length(uint8_t lead) noexcept:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef int clear_non_words(uint8_t* text, Py_ssize_t size) except -1:
    """Turn the bytes of each character that is neither ASCII nor in a word into 0."""
    cdef Py_ssize_t i = 0, j, n
    cdef uint32_t point
    while i < size:
        if text[i] < 0x80:
            i += 1
            continue
        n = sequence_length(text[i])
        point = text[i] & (0x7F >> n)
        for j in range(1, n):
            point = point << 6 | text[i + j] & 0x3F
        if not IS_WORD[point]:
            IS_WORD[point] = 2 if chr(point).isalnum() else 1
        if IS_WORD[point] == 1:
            memset(text + i, 0, n)
        i += n
    return 0


cdef int fold(message, Bytes* out) except -1:
    """Write a message to `out` in lower case, with 0 for each byte that is not in a word."""
    cdef bint is_ascii = isascii(message)
    cdef const char* text
    cdef Py_ssize_t size
    if is_ascii:
        text = PyUnicode_AsUTF8AndSize(message, &size)
    else:
        encoded = str.lower(message).encode("utf-8", "surrogatepass")
        text, size = <bytes>encoded, len(encoded)
    out.size = 0
    append(out, text, size)
    memset(out.start + size, 0, PADDING)
    simd.wide.fold_ascii(out.start, size)
    return 0 if is_ascii else clear_non_words(out.start, size)


cdef struct Word:
    const uint8_t* text
    Py_ssize_t size
    uint32_t hash


cdef inline Py_ssize_t find_words(
    const Bytes* folded, Py_ssize_t piece, Py_ssize_t* open_run, Word* words
) noexcept:
    """The runs of two or more characters other than 0 that end in a piece of a message.

    `open_run` is where a run began that goes on from the piece before, or -1.
    """
    cdef uint16_t edges[PIECE]
    cdef Py_ssize_t i, size, count = 0, start = open_run[0]
    cdef Py_ssize_t n = simd.wide.find_edges(
        folded.start + piece, min(folded.size + 1 - piece, <Py_ssize_t>PIECE), start >= 0, edges
    )
    for i in range(n):
        if start < 0:
            start = piece + edges[i]
        else:
            size = piece + edges[i] - start
            words[count].text, words[count].size = folded.start + start, size
            count += size > sequence_length(folded.start[start])
            start = -1
    open_run[0] = start
    return count


cdef int spell(token, Bytes* out) except -1:
    """Write a ready-made token to `out` as it is."""
    cdef Py_ssize_t size
    cdef const char* text
    if isascii(token):
        text = PyUnicode_AsUTF8AndSize(token, &size)
    else:
        encoded = str.encode(token, "utf-8", "surrogatepass")
        text, size = <bytes>encoded, len(encoded)
    out.size = 0
    append(out, text, size)
    memset(out.start + size, 0, PADDING)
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
        while self.count and self.buckets[at]:
            if self.buckets[at] >> 32 == hash:
                number = <int32_t>(self.buckets[at] & 0x7FFFFFFF) - 1
                known = self.token(number, &known_size)
                if known_size == size and same_text(known, text, size):
                    return number
            at = (at + 1) & (self.n_buckets - 1)
        return self.add(text, size, hash) if grow else -1

    cdef int32_t add(self, const uint8_t* text, Py_ssize_t size, uint32_t hash) except -1:
        cdef int64_t end = self.text.size + size
        # While the buckets fit a cache, fewer collisions are worth more of them.
        if (4 if self.n_buckets < 1 << 16 else 2) * self.count >= self.n_buckets:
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
        self, const uint8_t* text, Py_ssize_t size, uint32_t hash, bint grow, Py_ssize_t limit,
        Bytes* out,
    ) except -1:
        cdef int32_t number = self.number_of(text, size, hash, grow)
        if number >= 0 and (grow or number < limit):
            append(out, &number, 4)
        return 0

    cdef int emit_words(
        self, const Bytes* folded, bint grow, Py_ssize_t limit, Bytes* out
    ) except -1:
        """Hash all the words of a piece before any is looked up, so that no look-up waits."""
        cdef Word words[PIECE]
        cdef Py_ssize_t piece, i, n, open_run = -1
        for piece in range(folded.size // PIECE + 1):  # the 0 after the end closes the last run
            n = find_words(folded, piece * PIECE, &open_run, words)
            for i in range(n):
                words[i].hash = hash_of(words[i].text, words[i].size)
                NBF_PREFETCH(<uintptr_t>self.buckets + 8 * (words[i].hash & (self.n_buckets - 1)))
            for i in range(n):
                self.emit(words[i].text, words[i].size, words[i].hash, grow, limit, out)
            if piece:
                PyErr_CheckSignals()
        return 0

    cdef bint split(
        self, message, bint grow, Py_ssize_t limit, Bytes* spare, Bytes* out
    ) except -1:
        """Add a message's token numbers to `out`. False if it is no string or list of strings."""
        if isinstance(message, str):
            fold(message, spare)
            self.emit_words(spare, grow, limit, out)
            return True
        if not isinstance(message, (list, tuple)) and not (
            isinstance(message, np.ndarray) and message.ndim == 1
        ):
            return False
        for token in tuple(message):
            if not isinstance(token, str):
                return False
            spell(token, spare)
            self.emit(spare.start, spare.size, hash_of(spare.start, spare.size), grow, limit, out)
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
