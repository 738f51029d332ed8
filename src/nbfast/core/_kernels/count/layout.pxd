# cython: language_level=3, wraparound=False, cdivision=True
# How statistics lie in memory: the planes of an array of moments, and the order of the classes.

from ..common cimport scratch, start_of


# An array of moments is planes by columns by classes.
cdef enum:
    WEIGHT, ORIGIN, OFFSET, SQUARES, PEAK, PLANES


# One class's values in one column. Their mean is origin + offset.
cdef struct Moment:
    double weight, origin, offset, squares


cdef inline Moment moment_at(
    const double[:, :, ::1] moments, Py_ssize_t j, Py_ssize_t class_id
) noexcept nogil:
    if class_id < 0:
        return Moment(0, 0, 0, 0)
    return Moment(
        moments[WEIGHT, j, class_id], moments[ORIGIN, j, class_id], moments[OFFSET, j, class_id],
        moments[SQUARES, j, class_id],
    )


cdef inline bytes order_of(tuple class_order, Py_ssize_t width):
    """Scratch memory with, for each class in order, its id, or -1 for none."""
    cdef bytes memory = scratch(sizeof(Py_ssize_t) * len(class_order))
    cdef Py_ssize_t* order = <Py_ssize_t*>start_of(memory)
    cdef Py_ssize_t k, class_id
    for k, class_id in enumerate(class_order):
        order[k] = class_id if 0 <= class_id < width else -1
    return memory


cdef inline Moment centred(Moment moment) noexcept:
    """With the mean as the origin, and what rounding took from it as the offset (TwoSum)."""
    cdef double mean = moment.origin + moment.offset
    cdef double moved = mean - moment.origin
    cdef double rest = (moment.origin - (mean - moved)) + (moment.offset - moved)
    return Moment(moment.weight, mean, rest, moment.squares)


cdef inline Moment combined(Moment own, Moment other, int sign, double weight) noexcept:
    """Chan, Golub and LeVeque's pairwise update, or its inverse. `weight` is the result's."""
    cdef double origin = own.origin if own.weight > 0 else other.origin
    cdef double distance = other.origin - origin + other.offset - own.offset
    cdef double move = sign * distance * (other.weight / weight if weight > 0 else 0)
    cdef double squares = own.squares + sign * other.squares + move * distance * own.weight
    return centred(Moment(weight, origin, own.offset + move, squares))
