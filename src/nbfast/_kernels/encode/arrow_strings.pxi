# Turns the strings of an Arrow array into codes, through a cache that needs no Python string.

# The cache of recent strings has 2 ** bits places: few for a short column, since it must be zeroed.
cdef enum:
    RECENT_BITS = 11
    SHORT_COLUMN_BITS = 5
    SHORT_COLUMN = 1024


# One string of an array of views. A short one lies in the view itself, from `prefix` on.
cdef struct StringView:
    int32_t size, prefix, buffer, start


cdef enum:
    LONGEST_INLINE = 12  # bytes


# A string that was seen lately.
cdef struct Recent:
    uint64_t words[SHORT_WORDS]
    const uint8_t* text
    int32_t size, code_plus_one


cdef enum Layout:
    NARROW_OFFSETS, WIDE_OFFSETS, VIEWS


cdef dict STRINGS = {"u": NARROW_OFFSETS, "U": WIDE_OFFSETS, "vu": VIEWS}


# One string of an array, and the bytes that can be read from its start: fewer if it is damaged.
cdef struct Text:
    const uint8_t* start
    Py_ssize_t size, readable


cdef inline Py_ssize_t offset_at(const ArrowArray* array, Layout layout, Py_ssize_t at) noexcept:
    cdef int64_t large
    cdef int32_t small
    if layout == WIDE_OFFSETS:
        memcpy(&large, array.buffers[1] + at * sizeof(large), sizeof(large))
        return large
    memcpy(&small, array.buffers[1] + at * sizeof(small), sizeof(small))
    return small


cdef inline Py_ssize_t end_of(const ArrowArray* array, Layout layout) noexcept:
    """Return the size in bytes of the buffer that holds the strings, or their views."""
    cdef Py_ssize_t last = array.offset + array.length
    return last * sizeof(StringView) if layout == VIEWS else offset_at(array, layout, last)


cdef inline Text text_at(
    const ArrowArray* array, Layout layout, Py_ssize_t end, Py_ssize_t at
) noexcept:
    """Return string `at`, whose index includes the array's offset. `end` is from `end_of`.

    If the array points outside its data, the result's `readable` is less than its `size`.
    """
    cdef Py_ssize_t start, size
    cdef const uint8_t* data
    cdef StringView view
    if layout != VIEWS:
        data = array.buffers[2]
        start = offset_at(array, layout, at)
        size = offset_at(array, layout, at + 1) - <size_t>start
        data = data if data != NULL else <const uint8_t*>MASKS  # all the strings are empty
    else:
        memcpy(&view, array.buffers[1] + at * sizeof(StringView), sizeof(StringView))
        data = array.buffers[1]
        size = view.size
        start = at * sizeof(StringView) + sizeof(view.size)
        if size > LONGEST_INLINE:
            # The buffers are the nulls, the views, those of the strings, and their sizes.
            if not 0 <= view.buffer < array.n_buffers - 3:
                return Text(data, size, -1)
            data = array.buffers[2 + view.buffer]
            start = view.start
            end = (<const int64_t*>array.buffers[array.n_buffers - 1])[view.buffer]
    if not 0 <= start <= end or size < 0:
        return Text(data, size, min(size, 0) - 1)
    return Text(data + start, size, end - start)


cdef inline Recent recent_of(const uint8_t* text, Py_ssize_t size, int n_words) noexcept:
    """Return a cache entry with no code, for a string that fits `n_words` readable words."""
    cdef Recent recent
    recent.words[0] = word_of(text, size, 0)
    recent.words[1] = word_of(text, size, 1) if n_words > 1 else 0
    recent.words[2] = word_of(text, size, 2) if n_words > 2 else 0
    recent.words[3] = word_of(text, size, 3) if n_words > 2 else 0
    recent.text = text
    recent.size = <int32_t>size
    recent.code_plus_one = 0
    return recent


cdef inline Py_ssize_t place_of(const Recent* recent, uint64_t tail, int shift) noexcept:
    """Return a string's index in the cache. `tail` is a long string's last word, or else 0."""
    cdef uint64_t digest = (
        recent.words[0] + 3 * recent.words[1] + 5 * recent.words[2] + 9 * recent.words[3] + tail
    )
    return (digest ^ digest >> 29) * 0x9E3779B97F4A7C15ULL >> shift


cdef inline bint begin_alike(const Recent* a, const Recent* b, int n_words) noexcept:
    """Return whether two strings have the same size and the same first `n_words` words."""
    cdef uint64_t differences = a.words[0] ^ b.words[0] | <uint32_t>(a.size ^ b.size)
    if n_words > 1:
        differences |= a.words[1] ^ b.words[1]
    if n_words > 2:
        differences |= a.words[2] ^ b.words[2] | a.words[3] ^ b.words[3]
    return not differences


# The strings that were seen lately. Each may be at its own place or at the one beside it.
cdef struct Cache:
    Recent* recent
    int shift
    int n_words  # that the short strings in it need


cdef inline Py_ssize_t code_cached_as(
    const ArrowArray* given, Layout layout, int n_words, Cache cache, Py_ssize_t first,
    Py_ssize_t stop, int32_t* codes,
) noexcept:
    """Do the work of `code_cached`. `layout` and `n_words` are constants after inlining."""
    cdef const uint8_t* buffers[3]
    cdef ArrowArray array = given[0]  # copies, which `codes` cannot overwrite
    cdef Py_ssize_t i, at, end = end_of(&array, layout)
    cdef bint may_be_null = has_nulls(&array)
    cdef const Recent* found
    cdef Recent wanted
    cdef Text text
    if layout != VIEWS:
        buffers[0] = array.buffers[0]
        buffers[1] = array.buffers[1]
        buffers[2] = array.buffers[2]
        array.buffers = buffers
    for i in range(first, stop):
        if may_be_null and is_null(&array, array.offset + i):
            codes[i] = -1
            continue
        text = text_at(&array, layout, end, array.offset + i)
        if <size_t>text.size > <size_t>(8 * n_words) or text.readable < 8 * n_words:
            return i
        wanted = recent_of(text.start, text.size, n_words)
        at = place_of(&wanted, 0, cache.shift)
        found = cache.recent + at
        if not begin_alike(found, &wanted, n_words):
            found = cache.recent + (at ^ 1)
            if not begin_alike(found, &wanted, n_words):
                return i
        if not found.code_plus_one:
            return i
        codes[i] = found.code_plus_one - 1
    return stop


cdef inline Py_ssize_t code_cached_in(
    const ArrowArray* array, Layout layout, Cache cache, Py_ssize_t first, Py_ssize_t stop,
    int32_t* codes,
) noexcept:
    if cache.n_words <= 1:
        return code_cached_as(array, layout, 1, cache, first, stop, codes)
    if cache.n_words == 2:
        return code_cached_as(array, layout, 2, cache, first, stop, codes)
    return code_cached_as(array, layout, SHORT_WORDS, cache, first, stop, codes)


cdef Py_ssize_t code_cached(
    const ArrowArray* array, Layout layout, Cache cache, Py_ssize_t first, Py_ssize_t stop,
    int32_t* codes,
) noexcept:
    """Write codes until a string is long, or not in the cache, and return its place.

    The constants give each case a loop of its own, with no branch on a short string's size.
    """
    if layout == VIEWS:
        return code_cached_in(array, VIEWS, cache, first, stop, codes)
    if layout == WIDE_OFFSETS:
        return code_cached_in(array, WIDE_OFFSETS, cache, first, stop, codes)
    return code_cached_in(array, NARROW_OFFSETS, cache, first, stop, codes)


cdef inline void remember(Cache* cache, Py_ssize_t at, Recent recent) noexcept:
    """Put a string in the cache at `at`, and move the one that was there to the place beside."""
    cache.recent[at ^ 1], cache.recent[at] = cache.recent[at], recent
    if recent.size <= SHORT:
        cache.n_words = max(cache.n_words, (recent.size + 7) // 8)


@cython.final
cdef class Numbering:
    """Numbers values in the order in which they come.

    A small cache answers before `known`, which would need a Python string.
    """

    cdef DistinctValues known
    cdef Cache cache

    def __cinit__(self, int bits):
        self.known = DistinctValues()
        self.cache = Cache(<Recent*>calloc(1 << bits, sizeof(Recent)), 64 - bits, 0)
        if self.cache.recent == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.cache.recent)

    cdef inline int32_t code_of(self, value) except -1:
        return self.known.code_of(value)

    cdef int32_t code_at(self, const ArrowArray* array, Layout layout, Py_ssize_t i) except -2:
        """Return the code of an array's string i, however long or new it is, or -1 for a null."""
        cdef uint8_t padded[SHORT]
        cdef uint64_t tail = 0
        cdef Py_ssize_t probe
        cdef Recent* found
        if is_null(array, array.offset + i):
            return -1
        cdef Text text = text_at(array, layout, end_of(array, layout), array.offset + i)
        cdef const uint8_t* head = text.start
        if text.size > text.readable:
            damaged()
        if text.readable < SHORT:
            head = <const uint8_t*>memcpy(memset(padded, 0, SHORT), text.start, text.size)
        if text.size > SHORT:
            memcpy(&tail, text.start + text.size - 8, 8)
        cdef Recent wanted = recent_of(head, min(text.size, <Py_ssize_t>SHORT), SHORT_WORDS)
        cdef Py_ssize_t at = place_of(&wanted, tail, self.cache.shift)
        wanted.text = text.start
        wanted.size = <int32_t>min(text.size, INT32_MAX)
        if text.size < INT32_MAX:
            for probe in range(2):
                found = self.cache.recent + (at ^ probe)
                if found.code_plus_one and begin_alike(found, &wanted, SHORT_WORDS) and (
                    text.size <= SHORT or memcmp(found.text, text.start, text.size) == 0
                ):
                    return found.code_plus_one - 1
        wanted.code_plus_one = 1 + self.code_of(
            (<const char*>text.start)[:text.size].decode("utf-8")
        )
        remember(&self.cache, at, wanted)
        return wanted.code_plus_one - 1

    cdef int code_strings(self, const ArrowArray* array, Layout layout, int32_t* codes) except -1:
        """Write the code of every string: from the cache if it can, and else by `code_at`."""
        cdef Py_ssize_t end, i = 0
        while i < array.length:
            PyErr_CheckSignals()
            end = min(i + (1 << 16), array.length)
            while i < end:
                i = code_cached(array, layout, self.cache, i, end, codes)
                if i < end:
                    codes[i] = self.code_at(array, layout, i)
                    i += 1
        return 0
