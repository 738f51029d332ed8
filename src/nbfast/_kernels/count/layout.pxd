# cython: language_level=3, wraparound=False, cdivision=True
# How statistics lie in memory: the planes of an array of moments, and the order of the classes.

from ..common cimport scratch, start_of


# An array of moments is planes by columns by lanes.
cdef enum:
    WEIGHT, ORIGIN, OFFSET, SQUARES, PEAK, PLANES


# One class's values in one column. Their mean is origin + offset.
cdef struct Moment:
    double weight, origin, offset, squares


cdef inline Moment moment_at(
    const double[:, :, ::1] moments, Py_ssize_t j, Py_ssize_t lane
) noexcept nogil:
    if lane < 0:
        return Moment(0, 0, 0, 0)
    return Moment(
        moments[WEIGHT, j, lane], moments[ORIGIN, j, lane], moments[OFFSET, j, lane],
        moments[SQUARES, j, lane],
    )


cdef inline bytes order_of(tuple lanes, Py_ssize_t width):
    """Scratch memory with, for each class in order, the lane of its counts, or -1 for none."""
    cdef bytes memory = scratch(sizeof(Py_ssize_t) * len(lanes))
    cdef Py_ssize_t* order = <Py_ssize_t*>start_of(memory)
    cdef Py_ssize_t k, lane
    for k, lane in enumerate(lanes):
        order[k] = lane if 0 <= lane < width else -1
    return memory
