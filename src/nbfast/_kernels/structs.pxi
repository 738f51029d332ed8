# The structs that tables.pyx fills and the other extensions read.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport log
from libc.stdint cimport int32_t, uint32_t


cdef extern from "loops.h" nogil:
    ctypedef struct nbf_ranges:
        const int32_t* low
        const int32_t* high
        const uint32_t* scale
        const uint32_t* base


# What a kernel found in its input. Kernels return a set of these, and Python words the error.
cpdef enum:
    SAW_NAN = 1
    SAW_INFINITY = 2
    SAW_NEGATIVE = 4
    SAW_FRACTION = 8
    SAW_NOT_BINARY = 16
    SAW_BAD_INDEX = 32
    SAW_OVERFLOW = 64
    SAW_UNSEEN = 128


cpdef enum:
    BY_CODE = 0   # the level is the value less an origin, truncated
    BY_VALUE = 1  # the level is the value's place among sorted keys
    BY_CUT = 2    # the level is the number of cut points below the value


# In place of a level.
cpdef enum:
    UNSEEN = -1
    MISSING = -2


# What a model accepts. Values are binarised unless the threshold is NaN.
cdef struct Rules:
    int refused
    double threshold


# A slot is a line of a table. Slot 0 is for missing cells. A column's levels are slots
# first + 1 to first + size; first and first + size + 1 are for unseen values.
cdef struct Column:
    int mode
    bint direct  # whole numbers find their slot by the encoder's ranges, without a search
    bint mapped  # the ranges give an index into the encoder's map, which holds the offset
    Py_ssize_t first, size
    double origin
    const double* keys


# An offset is a slot times `step`.
cdef struct Encoding:
    Py_ssize_t count, slots, step
    const Py_ssize_t* sources  # ascending columns of X
    const Column* columns
    nbf_ranges ranges
    const uint32_t* map


cdef struct Gaussians:
    Py_ssize_t count
    const Py_ssize_t* sources
    const double* mean
    const double* scale     # sqrt(1 / (2 variance)), times the root of the column's weight
    const double* log_norm  # already in the bias; a row with gaps adds these one by one
    # Columns that are the same for all classes only enter the joint probability, where
    # they cannot drown the others: lines of (column of X, mean, scale, log_norm).
    Py_ssize_t n_shared
    const double* shared


cdef struct Linear:
    Py_ssize_t size
    const double* lines


cdef struct Model:
    Py_ssize_t n_classes, n_columns, width
    Rules rules
    bint bounded  # no term is infinite, so an infinite score is an overflow
    bint vetoes   # a negative score in lane n_classes + k makes class k impossible
    const double* log_prior
    const double* bias
    const Encoding* encoding
    const double* lookup
    Gaussians gaussians
    Linear linear
    Py_ssize_t n_texts
    const Linear* texts


cdef inline const Model* model_of(tables) except NULL:
    return <const Model*>PyCapsule_GetPointer(tables.capsule, "nbfast.model")


cdef inline const Encoding* encoding_of(encoder) except NULL:
    return <const Encoding*>PyCapsule_GetPointer(encoder.capsule, "nbfast.encoding")


cdef inline void find_slots_of(
    const Column* column, const double* values, Py_ssize_t count, Py_ssize_t* slots
) noexcept nogil:
    cdef const double* keys = column.keys
    cdef Py_ssize_t i, half, first = column.first, n = column.size - (column.mode == BY_CUT)
    cdef double code
    if column.mode == BY_CODE:
        for i in range(count):
            code = values[i] - column.origin
            slots[i] = -1 if code < 0 else <Py_ssize_t>code if code < n else n
    else:
        # Binary searches in step: none waits for its last load, and none has a branch.
        for i in range(count):
            slots[i] = 0
        while n:
            half = max(1, n >> 1)
            for i in range(count):
                slots[i] += half & -<Py_ssize_t>(keys[slots[i] + half - 1] < values[i])
            n -= half
    for i in range(count if column.mode == BY_VALUE else 0):
        if slots[i] < column.size and keys[slots[i]] != values[i]:
            slots[i] = -1
    for i in range(count):
        slots[i] = first + 1 + slots[i] if values[i] == values[i] else 0


cdef inline Py_ssize_t slot_of(const Column* column, double value) noexcept nogil:
    cdef Py_ssize_t slot = 0
    find_slots_of(column, &value, 1, &slot)
    return slot


cdef inline Column column_of(int mode, Py_ssize_t size, const double[::1] keys) noexcept:
    """A column on its own, outside any table. BY_CODE has one key, the origin."""
    cdef const double* first = &keys[0] if keys.shape[0] else NULL
    return Column(mode, False, False, 0, size, first[0] if mode == BY_CODE else 0, first)


cdef inline Py_ssize_t level_of(const Column* column, double value) noexcept nogil:
    """The level of a value that is not NaN, or UNSEEN."""
    cdef Py_ssize_t level = slot_of(column, value) - column.first - 1
    return level if 0 <= level < column.size else UNSEEN
