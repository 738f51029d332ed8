# cython: language_level=3, wraparound=False, cdivision=True
# From a value to its slot: the one rule for batches and single rows, in training and scoring.

from .common cimport BY_CODE, BY_CUT, BY_VALUE, UNSEEN, Coder


cdef inline Py_ssize_t square_of(const Coder* coder, double value) noexcept nogil:
    """Never falls as the value rises, however it rounds. NaN gets 0."""
    cdef double place = (value - coder.origin) * coder.grid_scale
    place = place if place > 0 else 0
    return <int>(place if place < coder.last_square else coder.last_square)


cdef inline void find_slots_of(
    const Coder* coder, const double* values, Py_ssize_t count, Py_ssize_t* slots
) noexcept nogil:
    cdef const double* keys = coder.keys
    cdef Py_ssize_t i, half, first = coder.first, n = coder.size - (coder.mode == BY_CUT)
    cdef double code
    if coder.mode == BY_CODE:
        for i in range(count):
            code = values[i] - coder.origin
            slots[i] = -1 if code < 0 else <Py_ssize_t>code if code < n else n
    else:
        for i in range(count):
            slots[i] = 0 if coder.grid == NULL else coder.grid[square_of(coder, values[i])]
        n = n if coder.grid == NULL else coder.reach
        # Binary searches in step: none waits for its last load, and none has a branch.
        while n:
            half = max(1, n >> 1)
            for i in range(count):
                slots[i] += half & -<Py_ssize_t>(keys[slots[i] + half - 1] < values[i])
            n -= half
    if coder.mode == BY_VALUE:
        for i in range(count):
            if slots[i] < coder.size and keys[slots[i]] != values[i]:
                slots[i] = -1
    for i in range(count):
        slots[i] = first + 1 + slots[i] if values[i] == values[i] else 0


cdef inline Py_ssize_t slot_of(const Coder* coder, double value) noexcept nogil:
    cdef Py_ssize_t slot = 0
    find_slots_of(coder, &value, 1, &slot)
    return slot


cdef inline Coder coder_of(int mode, Py_ssize_t size, const double* keys) noexcept:
    """A column on its own, outside any table. BY_CODE has one key, the origin."""
    cdef double origin = keys[0] if mode == BY_CODE else 0
    return Coder(mode, False, False, 0, size, origin, keys, NULL, 0, 0, 0)


cdef inline Py_ssize_t level_of(const Coder* coder, double value) noexcept nogil:
    """The level of a value that is not NaN, or UNSEEN."""
    cdef Py_ssize_t level = slot_of(coder, value) - coder.first - 1
    return level if 0 <= level < coder.size else UNSEEN
