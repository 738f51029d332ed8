# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Numbers the distinct values of a column, in the order in which they first appear."""

cimport cython
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from numbers import Number

import numpy as np

from ...core._kernels.common cimport MISSING, allow_interrupt, require, scratch, start_of
from .usual_strings cimport parse_usual

include "distinct_values.pxi"

cdef object frombuffer = np.frombuffer
cdef object UINT8 = np.dtype("u1"), FLOAT32 = np.dtype("f4"), FLOAT64 = np.dtype("f8")
cdef tuple NUMBER_TYPES = (np.number, int, np.bool_, Number)


# The cache of recent items has 2 ** bits places: few for a short column, since it must be zeroed.
cdef enum:
    RECENT_BITS = 12
    SHORT_COLUMN_BITS = 6
    SHORT_COLUMN = 1024


# An item that was seen lately, and its code.

cdef struct Recent:
    uint64_t digest
    const uint8_t* item
    int32_t code


cdef inline uint64_t digest_of(const uint8_t* item, Py_ssize_t size) noexcept:
    """Return a quick hash of an item, which is one-to-one for items of one size up to 8 bytes."""
    cdef uint64_t digest = 0, word
    cdef uint32_t half
    while size >= 8:
        memcpy(&word, item, 8)
        digest = (digest << 23 | digest >> 41) * 0x2545F4914F6CDD1DULL + word
        item = item + 8
        size = size - 8
    if size >= 4:
        memcpy(&half, item, 4)
        digest = (digest << 32 | digest >> 32) ^ half
        item = item + 4
        size = size - 4
    while size:
        size -= 1
        digest = (digest << 8 | digest >> 56) ^ item[size]
    return digest


cdef inline int factorize_sized(
    const uint8_t[:, :] items, Py_ssize_t size, int32_t[::1] codes, Recent* cache, int bits,
    dict known,
) except -1:
    """Write each item's code, from the cache or else from `known`, which gains the new items."""
    cdef const uint8_t* item
    cdef Recent* recent
    cdef uint64_t digest
    cdef Py_ssize_t i
    for i in range(items.shape[0]):
        item = &items[i, 0]
        digest = digest_of(item, size)
        recent = cache + (digest * 0x9E3779B97F4A7C15ULL >> (64 - bits))
        if (
            recent.item == NULL or recent.digest != digest
            or (size > 8 and memcmp(recent.item, item, size))
        ):
            recent[0] = Recent(digest, item, known.setdefault(item[:size], len(known)))
            PyErr_CheckSignals()
        codes[i] = recent.code
    return 0


def factorize_items(const uint8_t[:, :] items, int32_t[::1] codes):
    """Factorise rows of bytes, and return the distinct ones.

    A dict does the work, so crafted values cannot slow it; a small cache of recent items
    answers before it for columns with few values, as labels are.
    """
    cdef Py_ssize_t size = items.shape[1]
    cdef int bits = RECENT_BITS if items.shape[0] > SHORT_COLUMN else SHORT_COLUMN_BITS
    cdef bytes cache = scratch(sizeof(Recent) << bits)
    cdef dict known = {}
    require(codes.shape[0] == items.shape[0] and size > 0 and (size == 1 or items.strides[1] == 1))
    memset(start_of(cache), 0, sizeof(Recent) << bits)
    if size == 8:  # the usual labels; as a constant, the size leaves one load
        factorize_sized(items, 8, codes, <Recent*>start_of(cache), bits, known)
    else:
        factorize_sized(items, size, codes, <Recent*>start_of(cache), bits, known)
    return list(known)


def recode(int32_t[::1] codes, const int32_t[::1] new):
    """Replace each code with new[code], in place."""
    cdef Py_ssize_t i
    cdef bint fits = True
    with nogil:
        for i in range(codes.shape[0]):
            if 0 <= codes[i] < new.shape[0]:
                codes[i] = new[codes[i]]
            else:
                fits = False
    require(fits)


ctypedef fused level_number:
    uint8_t
    float
    double


cdef void take_numbers(
    const int32_t[::1] codes, const level_number* numbers, size_t last, level_number* out
) noexcept nogil:
    """Write numbers[code] for each code. A negative or too large code gets numbers[last]."""
    cdef Py_ssize_t i
    for i in range(codes.shape[0]):
        out[i] = numbers[min(<size_t>codes[i], last)]


cdef bint has_missing(const int32_t[::1] codes) noexcept nogil:
    cdef uint32_t signs = 0
    cdef Py_ssize_t i
    for i in range(codes.shape[0]):
        signs |= <uint32_t>codes[i]
    return signs >> 31


def number_levels(const int32_t[::1] codes, list levels not None, numbers, search):
    """Return the number of each row's level, or NaN for a missing value.

    The array has the narrowest type that holds them. `numbers` maps a level to its number, and
    `search` is called for a level that it lacks.
    """
    cdef Py_ssize_t i, n = len(levels), n_rows = codes.shape[0]
    cdef bytes memory = scratch((n + 1) * (sizeof(double) + sizeof(float)))
    cdef double* found = <double*>start_of(memory)
    cdef float* floats = <float*>(found + n + 1)
    cdef uint8_t* small = <uint8_t*>floats
    cdef bint are_bytes = n_rows > SHORT_COLUMN and not has_missing(codes), are_floats = True
    get = numbers.get
    for i, level in enumerate(levels[:n]):
        number = NAN if level is None else get(level)
        found[i] = search(level) if number is None else number
        found[i] = NAN if found[i] == MISSING else found[i]
        are_bytes &= 0 <= found[i] < 256
        are_floats &= not found[i] > 1 << 24
    found[n] = NAN
    cdef bytearray out = PyByteArray_FromStringAndSize(
        NULL, n_rows * (1 if are_bytes else 4 if are_floats else 8)
    )
    cdef char* start = out
    if are_bytes:
        for i in range(n + 1):
            small[i] = <uint8_t>found[i] if i < n else 0
        take_numbers(codes, small, n, <uint8_t*>start)
    elif are_floats:
        for i in range(n + 1):
            floats[i] = <float>found[i]
        take_numbers(codes, floats, n, <float*>start)
    else:
        take_numbers(codes, found, n, <double*>start)
    return frombuffer(out, UINT8 if are_bytes else FLOAT32 if are_floats else FLOAT64)


def all_strings(cells):
    """Return whether every cell is a str, and of no subclass."""
    for cell in cells:
        if type(cell) is not str:
            return False
    return True


def parse_usual_strings(list cells not None, int usual):
    """Return the number of each cell that is one of the `usual` strings, and NaN for any other."""
    numbers = np.full(len(cells), NAN)
    cdef double[::1] out = numbers
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        out[i] = parse_usual(cells[i] if i < len(cells) else None, usual)
        allow_interrupt(i + 1, 1 << 16)
    return numbers


def are_numbers(cells):
    """Return whether every cell is a number, so that it is safe to give them to NumPy.

    That rules out strings, and sequences, which may nest without end.
    """
    for cell in cells:
        if not (type(cell) is float or type(cell) is int or isinstance(cell, NUMBER_TYPES)):
            return False
    return True


def factorize_objects(cells, int32_t[::1] codes):
    """Factorise by equality, and return the distinct cells. NaN gets the code -1.

    Raises TypeError for a cell that has no hash, and for a tuple, whose hash may take for ever.
    """
    cdef Py_ssize_t i = 0
    cdef DistinctValues known = DistinctValues()
    for cell in cells:
        require(i < codes.shape[0])
        if isinstance(cell, float) and cell != cell:
            codes[i] = -1
        elif isinstance(cell, tuple):
            raise TypeError("a cell is a tuple")
        else:
            codes[i] = known.code_of(cell)
        i += 1
        allow_interrupt(i, 1 << 16)
    require(i == codes.shape[0])
    return known.values
