# The hash table that numbers items, as UTF-8 bytes. A collision never merges two of them.
#
# Most items are short: four characters take 4 bytes in English, and 12 in Hindi or Chinese. Such an
# item is its own key, so finding it reads one bucket and no text. A longer one's key is its hash.

cdef enum:
    KEY_BYTES = 12
    LEAST_BUCKETS = 64
    MOST_BUCKETS = 1 << 30
    # A table is at most a quarter full up to the first of these sizes, half full up to the second,
    # and three quarters full beyond. Fewer collisions are only worth more buckets in a cache.
    BUCKETS_IN_NEAR_CACHE = 1 << 15
    BUCKETS_IN_FAR_CACHE = 1 << 20
    LOOKAHEAD = 8  # items, whose buckets are prefetched

# UTF-8 has neither 0xFE nor 0xFF. So 0xFF pads a short item's key, and 0xFE marks a long one's.
cdef uint32_t TAIL_OF_LONG = 0xFEFEFEFE


cdef struct Bucket:
    uint64_t head  # with `tail`, the key
    uint32_t tail
    int32_t number_plus_one  # 0 if the bucket is free


# An item that is to be looked up. Its text must be readable for BLOCK bytes past its end.
cdef struct Item:
    uint64_t head
    uint32_t tail, hash
    const uint8_t* text
    Py_ssize_t size


# Distinct items, numbered in the order in which they came. `open_table` must come first.
cdef struct ItemTable:
    Bytes text
    Bytes ends  # int64: where each item ends in `text`
    Bucket* buckets  # open addressing
    Py_ssize_t count, capacity, n_buckets


cdef inline uint32_t hash_of_key(uint64_t head, uint32_t tail) noexcept nogil:
    return finished(multiplied(head, KEYS + 4), tail)


cdef inline void describe(Item* item, const uint8_t* text, Py_ssize_t size) noexcept nogil:
    """Fill in the item that has this text."""
    cdef uint64_t head, head_mask
    cdef uint32_t tail, tail_mask
    if size <= KEY_BYTES:
        memcpy(&head, text, 8)
        memcpy(&tail, text + 8, 4)
        memcpy(&head_mask, MASKS + SHORT - size, 8)
        memcpy(&tail_mask, MASKS + SHORT - size + 8, 4)
        head |= ~head_mask
        tail |= ~tail_mask
    else:
        head = hash_of(text, size)
        tail = TAIL_OF_LONG
    item[0] = Item(head, tail, hash_of_key(head, tail), text, size)


cdef inline const uint8_t* text_of(
    const ItemTable* table, Py_ssize_t number, Py_ssize_t* size
) noexcept nogil:
    """Return the address of an item's UTF-8, and write its length to `size`."""
    cdef const int64_t* ends = <const int64_t*>table.ends.start
    cdef int64_t start = ends[number - 1] if number else 0
    size[0] = <Py_ssize_t>(ends[number] - start)
    return table.text.start + start


cdef inline void prefetch(const ItemTable* table, const Item* item) noexcept nogil:
    NBF_PREFETCH(<uintptr_t>(table.buckets + (item.hash & (table.n_buckets - 1))))


cdef inline Bucket* bucket_of(const ItemTable* table, const Item* item) noexcept nogil:
    """Return the bucket that has the item, or else the free one that it would get."""
    cdef Py_ssize_t size, at = item.hash & (table.n_buckets - 1)
    cdef Bucket* bucket
    cdef const uint8_t* text
    cdef uint64_t difference
    while True:
        bucket = table.buckets + at
        difference = bucket.head ^ item.head | bucket.tail ^ item.tail
        # One test ends the search for both known and unknown items, which come in no order.
        if not (difference & -<uint64_t>(bucket.number_plus_one != 0)):
            if item.size <= KEY_BYTES or not bucket.number_plus_one:
                return bucket
            text = text_of(table, bucket.number_plus_one - 1, &size)
            if size == item.size and memcmp(text, item.text, size) == 0:
                return bucket
        at = (at + 1) & (table.n_buckets - 1)


cdef inline Py_ssize_t capacity_of(Py_ssize_t n_buckets) noexcept nogil:
    return n_buckets // 4 * (
        1 + (n_buckets > BUCKETS_IN_NEAR_CACHE) + (n_buckets > BUCKETS_IN_FAR_CACHE)
    )


cdef int open_table(ItemTable* table, Py_ssize_t count) except -1 nogil:
    """Give a table room for `count` items. It may be in use, or else all zeros."""
    cdef Py_ssize_t i, at, n_buckets = LEAST_BUCKETS
    cdef Bucket* buckets = NULL
    cdef Bucket bucket
    while capacity_of(n_buckets) < count:
        n_buckets *= 2
    if n_buckets <= MOST_BUCKETS:
        buckets = <Bucket*>calloc(n_buckets, sizeof(Bucket))
    if buckets == NULL:
        return out_of_memory(n_buckets * sizeof(Bucket))
    for i in range(table.n_buckets):
        bucket = table.buckets[i]
        if bucket.number_plus_one:
            at = hash_of_key(bucket.head, bucket.tail) & (n_buckets - 1)
            while buckets[at].number_plus_one:
                at = (at + 1) & (n_buckets - 1)
            buckets[at] = bucket
    free(table.buckets)
    table.buckets = buckets
    table.n_buckets = n_buckets
    table.capacity = capacity_of(n_buckets)
    return 0


cdef int32_t add_item(ItemTable* table, const Item* item, Bucket* bucket) except -1 nogil:
    """Add an item for which `bucket_of` gave this free bucket, and return its number."""
    cdef int64_t end = table.text.size + item.size
    if table.count == table.capacity:
        open_table(table, table.count + 1)
        bucket = bucket_of(table, item)
    reserve(&table.ends, sizeof(end))  # first, so that a failure adds nothing
    append(&table.text, item.text, item.size)
    append(&table.ends, &end, sizeof(end))
    table.count += 1
    bucket[0] = Bucket(item.head, item.tail, <int32_t>table.count)
    return <int32_t>(table.count - 1)


cdef inline int32_t number_of(ItemTable* table, const Item* item, bint grow) except -2 nogil:
    """Return an item's number. An unknown item is added if `grow`, and otherwise gives -1."""
    cdef Bucket* bucket = bucket_of(table, item)
    if grow and not bucket.number_plus_one:
        return add_item(table, item, bucket)
    return bucket.number_plus_one - 1


cdef int copy_items(
    ItemTable* table, const ItemTable* source, const Py_ssize_t* chosen, Py_ssize_t n,
    Py_ssize_t* numbers,
) except -1 nogil:
    """Have a table learn the `n` chosen items of another, and write their numbers in it."""
    cdef Item ahead[LOOKAHEAD]
    cdef const uint8_t* text
    cdef Py_ssize_t i, size
    for i in range(n + LOOKAHEAD):
        if i >= LOOKAHEAD:
            numbers[i - LOOKAHEAD] = number_of(table, &ahead[i % LOOKAHEAD], True)
        if i < n:
            text = text_of(source, chosen[i], &size)
            describe(&ahead[i % LOOKAHEAD], text, size)
            prefetch(table, &ahead[i % LOOKAHEAD])
    return 0


@cython.final
cdef class Vocabulary:
    """Items, numbered in the order in which they came. It starts with room for `count` of them.

    Any number of threads may read one that is not growing. A model's own vocabulary only
    grows under the model's lock, and is first copied if its frozen tables hold it.
    """

    cdef ItemTable table

    def __cinit__(self, Py_ssize_t count=0):
        open_table(&self.table, count)

    def __dealloc__(self):
        free(self.table.text.start)
        free(self.table.ends.start)
        free(self.table.buckets)

    def __len__(self):
        return self.table.count

    def adopt(self, Vocabulary other not None, const Py_ssize_t[::1] chosen):
        """Learn the items that have these numbers in another vocabulary. Return those here."""
        cdef Py_ssize_t i, n = chosen.shape[0]
        require(other is not self)
        for i in range(n):
            require(0 <= chosen[i] < other.table.count)
        numbers = np.empty(n, np.intp)
        cdef Py_ssize_t[::1] out = numbers
        if n:
            with nogil:
                copy_items(&self.table, &other.table, &chosen[0], n, &out[0])
        return numbers

    def select(self, numbers):
        """Return a new vocabulary of the items with these numbers, in this order."""
        cdef Vocabulary selected = Vocabulary(len(numbers))
        selected.adopt(self, numbers)
        return selected

    def packed(self):
        """Return the items' UTF-8, end to end, and the size of each, as two arrays."""
        sizes = np.diff(array_of(&self.table.ends, np.int64), prepend=0)
        return array_of(&self.table.text, np.uint8), sizes

    def __getitem__(self, Py_ssize_t number):
        cdef Py_ssize_t size
        if not 0 <= number < self.table.count:
            raise IndexError(number)
        cdef const uint8_t* text = text_of(&self.table, number, &size)
        return string_of(text, size)


def number_integers(Vocabulary vocabulary not None, int32_t[::1] integers not None, bint grow):
    """Replace each integer by its number in a vocabulary that has integers as their four bytes.

    An unknown one is added if `grow`, and otherwise gives -1.
    """
    cdef Item ahead[LOOKAHEAD]
    cdef int32_t padded[LOOKAHEAD][3]  # KEY_BYTES for each
    cdef Py_ssize_t i, n = integers.shape[0]
    memset(padded, 0, sizeof(padded))
    for i in range(n + LOOKAHEAD):
        if i >= LOOKAHEAD:
            integers[i - LOOKAHEAD] = number_of(&vocabulary.table, &ahead[i % LOOKAHEAD], grow)
        if i < n:
            padded[i % LOOKAHEAD][0] = integers[i]
            describe(&ahead[i % LOOKAHEAD], <uint8_t*>padded[i % LOOKAHEAD], sizeof(int32_t))
            prefetch(&vocabulary.table, &ahead[i % LOOKAHEAD])
