# cython: language_level=3, wraparound=False, cdivision=True
# Maps a value to its slot. Batches and single rows share this rule, in training and in scoring.

from libc.stdint cimport uint32_t

from ..common cimport BY_CODE, BY_CUT, BY_VALUE, MISSING, UNSEEN, Coder
from ..vector cimport NBF_FRACTION_BITS, nbf_grid, nbf_place


cdef enum:
    SCANNED = 6  # keys that are quicker to compare one by one than to halve
    MOST_GRID_KEYS = 0x7FFF  # what a square can hold, above its fraction and below NBF_CROWDED


cdef inline Py_ssize_t keys_below(const double* keys, Py_ssize_t n, double value) noexcept nogil:
    """Return how many of the `n` sorted keys are below `value`.

    A binary search is followed by a short scan. No branch depends on the value.
    """
    cdef Py_ssize_t i, half, at = 0, below = 0
    while n > SCANNED:
        half = n >> 1
        at += half & -<Py_ssize_t>(keys[at + half - 1] < value)
        n -= half
    for i in range(<Py_ssize_t>SCANNED):
        if i < n:
            below += keys[at + i] < value
    return at + below


cdef inline Py_ssize_t count_keys(const Coder* coder) noexcept nogil:
    """Return how many keys a coder searches: there is one cut point fewer than levels."""
    return coder.size - (coder.mode == BY_CUT)


cdef inline Py_ssize_t slot_of(const Coder* coder, double value) noexcept nogil:
    """Return the slot of any value, even an unseen one or NaN. See `Coder` for the numbering."""
    cdef Py_ssize_t level = 0, n = count_keys(coder)
    cdef double code
    cdef uint32_t square
    if coder.mode == BY_CODE:
        code = value - coder.origin
        level = <Py_ssize_t>UNSEEN if code < 0 else <Py_ssize_t>code if code < n else n
    else:
        # A grid narrows the search to `reach` keys, which include those of the value's square.
        if coder.grid.squares != NULL:
            square = coder.grid.squares[nbf_place(&coder.grid, value) >> NBF_FRACTION_BITS]
            level = square >> NBF_FRACTION_BITS & MOST_GRID_KEYS
            level = min(level, n - coder.reach)
            n = coder.reach
        level += keys_below(coder.keys + level, n, value)
        if coder.mode == BY_VALUE and level < coder.size and coder.keys[level] != value:
            level = UNSEEN
    return coder.first + 1 + (level if value == value else <Py_ssize_t>MISSING)


cdef inline Coder coder_of(int mode, Py_ssize_t size, const double* keys) noexcept:
    """Return a coder for a column outside any table. BY_CODE has one key, the origin."""
    cdef double origin = keys[0] if mode == BY_CODE else 0
    return Coder(mode, False, False, 0, size, origin, keys, nbf_grid(NULL, 0, 0, 0), 0)


cdef inline Py_ssize_t level_of(const Coder* coder, double value) noexcept nogil:
    """Return the level of a value that is not NaN, or UNSEEN."""
    cdef Py_ssize_t level = slot_of(coder, value) - coder.first - 1
    return level if 0 <= level < coder.size else UNSEEN
