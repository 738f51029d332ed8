# cython: language_level=3, wraparound=False, cdivision=True
# A message's items of one type of n-gram, as the scorers of text and the row model take them.

from libc.stdint cimport int32_t


# The numbers of the items, and how much each counts.
cdef struct Items:
    const int32_t* numbers
    const double* amounts  # NULL if each counts once
    Py_ssize_t count


cdef inline double amount_of(Items items, Py_ssize_t i) noexcept nogil:
    return items.amounts[i] if items.amounts != NULL else 1
