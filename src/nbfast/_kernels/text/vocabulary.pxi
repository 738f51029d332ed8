# The hash table that numbers tokens, as UTF-8 bytes. Bytes are compared, so a collision merges no
# two. The hash's keys are drawn for each process, so that nobody can craft tokens that collide.
# Hashes are never saved.

import os

cdef enum:
    MULTIPLIED = 16  # bytes; a longer token gets SipHash-1-3 (Aumasson and Bernstein)

# The first six keys are for short tokens, and the last two for SipHash.
cdef uint64_t KEYS[8]
cdef bytes _random = os.urandom(64)
memcpy(KEYS, <const char*>_random, 64)


cdef inline uint64_t rotate(uint64_t word, int bits) noexcept nogil:
    return word << bits | word >> (64 - bits)


cdef inline void sip_round(uint64_t* v) noexcept nogil:
    v[0] += v[1]
    v[2] += v[3]
    v[1] = rotate(v[1], 13) ^ v[0]
    v[3] = rotate(v[3], 16) ^ v[2]
    v[0] = rotate(v[0], 32) + v[3]
    v[2] += v[1]
    v[1] = rotate(v[1], 17) ^ v[2]
    v[3] = rotate(v[3], 21) ^ v[0]
    v[2] = rotate(v[2], 32)


cdef inline void absorb(uint64_t* v, uint64_t word) noexcept nogil:
    v[3] ^= word
    sip_round(v)
    v[0] ^= word


cdef inline uint64_t siphash(const uint8_t* text, Py_ssize_t size) noexcept nogil:
    cdef uint64_t v[4]
    cdef uint64_t word
    cdef Py_ssize_t i
    v[0], v[1] = KEYS[6] ^ 0x736F6D6570736575ULL, KEYS[7] ^ 0x646F72616E646F6DULL
    v[2], v[3] = KEYS[6] ^ 0x6C7967656E657261ULL, KEYS[7] ^ 0x7465646279746573ULL
    for i in range(size >> 3):
        memcpy(&word, text + 8 * i, 8)
        absorb(v, word)
    absorb(v, word_of(text + (size & ~7), size & 7, 0) ^ (<uint64_t>size << 56))
    v[2] ^= 0xFF
    for i in range(3):
        sip_round(v)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


cdef inline uint32_t hash_of(const uint8_t* text, Py_ssize_t size) noexcept nogil:
    """Return the hash of a token, which must be readable for MULTIPLIED bytes past its end.

    A short token gets Thorup's pair-multiply-shift, which is strongly universal. The last steps are
    one-to-one, and break up the even spacing that would make long runs of full buckets.
    """
    if size > MULTIPLIED:
        return <uint32_t>siphash(text, size)
    cdef uint64_t a = word_of(text, size, 0), b = word_of(text, size, 1)
    cdef uint32_t hash = <uint32_t>((
        (<uint32_t>a + KEYS[0]) * ((a >> 32) + KEYS[1])
        + (<uint32_t>b + KEYS[2]) * ((b >> 32) + KEYS[3])
        + size * KEYS[4] + KEYS[5]
    ) >> 32)
    hash = (hash ^ hash >> 15) * 0x2C1B3C6DU
    return hash ^ hash >> 15


cdef inline bint same_text(const uint8_t* a, const uint8_t* b, Py_ssize_t size) noexcept nogil:
    """Return whether two tokens of one size are equal. Both must be padded as for `hash_of`."""
    if size > MULTIPLIED:
        return memcmp(a, b, size) == 0
    return not (
        word_of(a, size, 0) ^ word_of(b, size, 0) | word_of(a, size, 1) ^ word_of(b, size, 1)
    )


cdef enum:
    LEAST_BUCKETS = 64
    CACHED_BUCKETS = 1 << 16
    MOST_BUCKETS = 1 << 30
    LOOKAHEAD = 8  # tokens, whose buckets are prefetched


@cython.final
cdef class Vocabulary:
    """Tokens, numbered in the order in which they came.

    Any number of threads may read one that is not growing. A model's own vocabulary only
    grows under the model's lock, and is first copied if its frozen tables hold it.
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
        """Return the address of a token's UTF-8, and write its length to `size`."""
        cdef int64_t start = (<int64_t*>self.ends.start)[number - 1] if number else 0
        size[0] = <Py_ssize_t>((<int64_t*>self.ends.start)[number] - start)
        return self.text.start + start

    cdef inline Py_ssize_t home_of(self, uint32_t hash) noexcept:
        """Return the first bucket to try for a token with this hash."""
        return hash & (self.n_buckets - 1)

    cdef inline void place(self, uint32_t hash, Py_ssize_t number) noexcept:
        """Put a token's number in the first free bucket from its home on. There must be one."""
        cdef Py_ssize_t at = self.home_of(hash)
        while self.buckets[at]:
            at = (at + 1) & (self.n_buckets - 1)
        self.buckets[at] = <uint64_t>hash << 32 | <uint64_t>(number + 1)

    cdef int make_room(self, Py_ssize_t count) except -1:
        """Grow the hash table, if need be, to hold `count` tokens.

        It is at most a quarter full while it fits a cache, where fewer collisions are worth more
        buckets, and at most half full beyond that.
        """
        cdef Py_ssize_t number, n_buckets = max(<Py_ssize_t>LEAST_BUCKETS, self.n_buckets)
        cdef void* buckets = NULL
        while (4 if n_buckets < CACHED_BUCKETS else 2) * count > n_buckets:
            n_buckets *= 2
        if n_buckets == self.n_buckets:
            return 0
        if n_buckets <= MOST_BUCKETS:
            buckets = calloc(n_buckets, sizeof(uint64_t))
        if buckets == NULL:
            raise MemoryError(f"could not grow a vocabulary of {self.count} tokens")
        free(self.buckets)
        self.buckets = <uint64_t*>buckets
        self.n_buckets = n_buckets
        for number in range(self.count):
            self.place((<uint32_t*>self.hashes.start)[number], number)
        return 0

    cdef inline int32_t number_of(
        self, const uint8_t* text, Py_ssize_t size, uint32_t hash, bint grow
    ) except -2:
        """Return a token's number. An unknown token is added if `grow`, and otherwise gives -1."""
        cdef Py_ssize_t known_size, at = self.home_of(hash)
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
        """Add a token that is not yet known, and return its number."""
        cdef int64_t end = self.text.size + size
        self.make_room(self.count + 1)
        reserve(&self.ends, sizeof(end))  # first, so that a failure adds nothing
        reserve(&self.hashes, sizeof(hash))
        append(&self.text, text, size)
        append(&self.ends, &end, sizeof(end))
        append(&self.hashes, &hash, sizeof(hash))
        self.place(hash, self.count)
        self.count += 1
        return <int32_t>(self.count - 1)

    cdef int32_t take(self, Vocabulary other, Py_ssize_t number, bint grow) except -2:
        """Return the number here of one of another vocabulary's tokens, as `number_of` does."""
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

    def select(self, const Py_ssize_t[::1] numbers):
        """Return a new vocabulary of the tokens with these numbers, in this order."""
        cdef Vocabulary selected = Vocabulary()
        cdef const uint32_t* hashes = <uint32_t*>self.hashes.start
        cdef Py_ssize_t i, ahead
        selected.make_room(numbers.shape[0])
        for i in range(numbers.shape[0]):
            ahead = numbers[min(i + LOOKAHEAD, numbers.shape[0] - 1)]
            if 0 <= ahead < self.count:
                NBF_PREFETCH(<uintptr_t>(selected.buckets + selected.home_of(hashes[ahead])))
            selected.take(self, numbers[i], True)
        return selected

    def packed(self):
        """Return the tokens' UTF-8, end to end, and the size of each, as two arrays."""
        sizes = np.diff(array_of(&self.ends, np.int64), prepend=0)
        return array_of(&self.text, np.uint8), sizes

    def __getitem__(self, Py_ssize_t number):
        cdef Py_ssize_t size
        if not 0 <= number < self.count:
            raise IndexError(number)
        cdef const uint8_t* text = self.token(number, &size)
        return (<bytes>text[:size]).decode("utf-8", "surrogatepass")
