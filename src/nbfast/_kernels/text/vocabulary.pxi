# Tokens as UTF-8 bytes, and their numbers. Bytes are compared, so a collision merges no two.

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL


cdef object isascii = str.isascii

cdef enum:
    PADDING = NBF_TEXT_STEP  # room after a text, for the vector loops and the hash to read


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


cdef int spell(text, Bytes* out) except -1:
    """Write a string to `out` as it is, with zeros after it."""
    cdef Py_ssize_t size
    cdef const char* start
    if isascii(text):
        start = PyUnicode_AsUTF8AndSize(text, &size)
    else:
        encoded = str.encode(text, "utf-8", "surrogatepass")
        start, size = <bytes>encoded, len(encoded)
    out.size = 0
    append(out, start, size)
    memset(out.start + size, 0, PADDING)
    return 0


@cython.final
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

    def __cinit__(self, tokens=()):
        cdef Bytes spelt = Bytes(NULL, 0, 0)
        try:
            for token in tokens:
                spell(token, &spelt)
                self.number_of(spelt.start, spelt.size, hash_of(spelt.start, spelt.size), True)
        finally:
            free(spelt.start)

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

    cdef int32_t take(self, Vocabulary other, Py_ssize_t number, bint grow) except -2:
        cdef Py_ssize_t size
        if not 0 <= number < other.count:
            raise IndexError(number)
        cdef const uint8_t* text = other.token(number, &size)
        return self.number_of(text, size, (<uint32_t*>other.hashes.start)[number], grow)

    def adopt(self, Vocabulary other not None, Py_ssize_t count):
        """Learn another vocabulary's first `count` tokens, and return their numbers here."""
        cdef Py_ssize_t i
        numbers = np.empty(count, np.intp)
        cdef Py_ssize_t[::1] view = numbers
        for i in range(count):
            view[i] = self.take(other, i, True)
        return numbers

    def find(self, Vocabulary other not None):
        """The number here of each of another vocabulary's tokens, or -1."""
        return np.array([self.take(other, i, False) for i in range(other.count)], np.intp)

    def select(self, const Py_ssize_t[::1] numbers):
        """A new vocabulary of these tokens, in this order."""
        cdef Vocabulary selected = Vocabulary()
        cdef Py_ssize_t i
        for i in range(numbers.shape[0]):
            selected.take(self, numbers[i], True)
        return selected

    def __getitem__(self, Py_ssize_t number):
        cdef Py_ssize_t size
        if not 0 <= number < self.count:
            raise IndexError(number)
        cdef const uint8_t* text = self.token(number, &size)
        return (<bytes>text[:size]).decode("utf-8", "surrogatepass")
