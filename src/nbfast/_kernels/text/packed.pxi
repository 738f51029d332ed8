# Strings as a model file holds them: their UTF-8 end to end, and the size of each.

cdef enum:
    # Levels with one plain spelling share a hash, so many of them would make a search slow.
    MOST_SPELT_ALIKE = 64


def pack(strings):
    """Return the strings' UTF-8, end to end, and the size of each, as two arrays."""
    encoded = [str.encode(string, "utf-8", "surrogatepass") for string in strings]
    return np.frombuffer(b"".join(encoded), np.uint8), np.array(list(map(len, encoded)), np.intp)


cdef object ends_in(text, sizes):
    """Return where each string ends. Raise ValueError unless each is valid UTF-8 on its own."""
    ends = sizes.cumsum(dtype=np.int64)
    if sizes.max(initial=0) > len(text) or (ends[len(ends) - 1] if len(ends) else 0) != len(text):
        raise ValueError("some strings do not have the sizes that are given")
    if text.max(initial=0) >= 0x80:
        # Decoding checks the whole. Then no string may begin with a continuation byte, 10xxxxxx.
        str(text.data, "utf-8", "surrogatepass")
        if (text[ends[ends < len(text)]] >> 6 == 2).any():
            raise ValueError("a string ends within a character")
    return ends


def vocabulary_of(text, sizes):
    """Rebuild a vocabulary from what `Vocabulary.packed` gave. A repeated token is left out."""
    cdef const int64_t[::1] ends = ends_in(text, sizes)
    cdef Py_ssize_t n = ends.shape[0]
    cdef Vocabulary vocabulary = Vocabulary(n)
    cdef bytes padded = text.tobytes() + bytes(PADDING)
    cdef Py_ssize_t[::1] numbers = np.arange(n + 1, dtype=np.intp)
    cdef ItemTable source  # which needs no buckets to be copied from
    if n:
        source.text.start = <uint8_t*><const char*>padded
        source.ends.start = <uint8_t*>&ends[0]
        copy_items(&vocabulary.table, &source, &numbers[0], n, &numbers[0])
    return vocabulary


@cython.final
cdef class PackedLevels:
    """A column's strings, numbered in their order. It never changes, and holds no Python string.

    So threads, a model and its scorers, and forked processes all share one. It is hashed by plain
    spelling, which finds a level exactly or by that. It raises ValueError if a level stands twice,
    and OverflowError past 4 GiB, or if so many are spelt alike that a search would be slow.
    """

    cdef const uint8_t[::1] bytes
    cdef const uint8_t* start
    cdef const uint32_t[::1] ends
    cdef uint64_t[::1] buckets  # open addressing; hash << 32 | number + 1, or 0 if free

    def __cinit__(self, text, sizes):
        self.ends = ends_in(text, sizes).astype(np.uint32)
        self.bytes = text
        self.start = b""
        if len(text):
            self.start = &self.bytes[0]
        if len(text) >> 32:
            raise OverflowError
        cdef Py_ssize_t i, size, count = self.ends.shape[0]
        cdef uint32_t[::1] hashes = np.zeros(count + LOOKAHEAD, np.uint32)
        cdef Bytes plain = Bytes(NULL, 0, 0)
        cdef const uint8_t* level
        require(count < MOST_BUCKETS)
        self.buckets = np.zeros(1 << int(3 * count // 2).bit_length(), np.uint64)
        try:
            for i in range(count):
                level = self.level(i, &size)
                spell_plainly(level, size, &plain)
                hashes[i] = hash_of(plain.start, plain.size)
                allow_interrupt(i, 1 << 16)
        finally:
            free(plain.start)
        for i in range(count):
            NBF_PREFETCH(<uintptr_t>&self.buckets[self.next_to(hashes[i + LOOKAHEAD])])
            self.place(i, hashes[i])

    def packed(self):
        """Return the levels in the form that `pack` gives."""
        return np.asarray(self.bytes), np.diff(self.ends, prepend=0)

    cdef inline const uint8_t* level(self, Py_ssize_t number, Py_ssize_t* size) noexcept:
        """Return the address of a level's UTF-8, and write its length to `size`."""
        cdef uint32_t start = self.ends[number - 1] if number else 0
        size[0] = <Py_ssize_t>(self.ends[number] - start)
        return self.start + start

    cdef inline Py_ssize_t next_to(self, uint64_t at) noexcept:
        """Return the bucket after `at`, wrapping around. For a hash, it is the first to try."""
        return (at + 1) & (self.buckets.shape[0] - 1)

    cdef inline bint is_level(self, Py_ssize_t at, const uint8_t* text, Py_ssize_t size) noexcept:
        """Return whether the occupied bucket `at` holds exactly this text."""
        cdef Py_ssize_t own_size
        cdef const uint8_t* own = self.level(<uint32_t>self.buckets[at] - 1, &own_size)
        return own_size == size and memcmp(own, text, size) == 0

    cdef int place(self, Py_ssize_t number, uint32_t hash) except -1:
        """Insert a level into the hash table, by linear probing."""
        cdef Py_ssize_t size, at = self.next_to(hash), n_alike = 0
        cdef const uint8_t* level = self.level(number, &size)
        while self.buckets[at]:
            if self.buckets[at] >> 32 == hash:
                n_alike += 1
                if self.is_level(at, level, size):
                    raise ValueError("a level stands twice")
                if n_alike == MOST_SPELT_ALIKE:
                    raise OverflowError
            at = self.next_to(at)
        self.buckets[at] = <uint64_t>hash << 32 | <uint64_t>(number + 1)
        return 0

    def __len__(self):
        return self.ends.shape[0]

    def __getitem__(self, Py_ssize_t number):
        cdef Py_ssize_t size
        if not 0 <= number < self.ends.shape[0]:
            raise IndexError(number)
        cdef const uint8_t* text = self.level(number, &size)
        return string_of(text, size)

    def __contains__(self, value):
        return self.get(value) is not None

    def items(self):
        return zip(self, range(len(self)))

    def get(self, value, default=None):
        """Return the number of the level that equals `value`, or `default`, as a dict would."""
        cdef Bytes exact = Bytes(NULL, 0, 0), plain = Bytes(NULL, 0, 0)
        cdef uint32_t hash
        cdef Py_ssize_t at
        if not isinstance(value, str):
            return default
        try:
            spell(value, &exact)
            spell_plainly(exact.start, exact.size, &plain)
            hash = hash_of(plain.start, plain.size)
            at = self.next_to(hash)
            while self.buckets[at]:
                if self.buckets[at] >> 32 == hash and self.is_level(at, exact.start, exact.size):
                    return <uint32_t>self.buckets[at] - 1
                at = self.next_to(at)
            return default
        finally:
            free(exact.start)
            free(plain.start)

    def spelt(self, str plain not None):
        """Return the numbers of the levels that have this plain spelling."""
        cdef Bytes wanted = Bytes(NULL, 0, 0)
        try:
            spell(plain, &wanted)
            hash = hash_of(wanted.start, wanted.size)
        finally:
            free(wanted.start)
        cdef Py_ssize_t at = self.next_to(hash)
        cdef list found = []
        while self.buckets[at]:
            number = <uint32_t>self.buckets[at] - 1
            if self.buckets[at] >> 32 == hash and trim(fold(self[number])) == plain:
                found.append(number)
            at = self.next_to(at)
        return found
