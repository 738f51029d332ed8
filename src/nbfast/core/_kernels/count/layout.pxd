# cython: language_level=3, wraparound=False, cdivision=True
# How statistics lie in memory: the planes of an array of moments, and the order of the classes.

from ..common cimport scratch, start_of


# An array of moments has the shape (planes, columns, classes). The first four planes are the fields
# of `Moment`. PEAK bounds the sums of squares ever subtracted from, and so their rounding.
cdef enum:
    WEIGHT, ORIGIN, OFFSET, SQUARES, PEAK, PLANES


# The statistics of one class's values in one column. Their mean is origin + offset, and `squares`
# is the sum of their squared deviations from it.
cdef struct Moment:
    double weight, origin, offset, squares


cdef inline Moment moment_at(
    const double[:, :, ::1] moments, Py_ssize_t j, Py_ssize_t class_id
) noexcept nogil:
    """Return one class's statistics in column j. A class id of -1 gives zeros."""
    if class_id < 0:
        return Moment(0, 0, 0, 0)
    return Moment(
        moments[WEIGHT, j, class_id], moments[ORIGIN, j, class_id], moments[OFFSET, j, class_id],
        moments[SQUARES, j, class_id],
    )


cdef inline bytes order_of(tuple class_order, Py_ssize_t width):
    """Return scratch memory with the ids in `class_order`. An id outside `width` becomes -1."""
    cdef bytes memory = scratch(sizeof(Py_ssize_t) * len(class_order))
    cdef Py_ssize_t* order = <Py_ssize_t*>start_of(memory)
    cdef Py_ssize_t k, class_id
    for k, class_id in enumerate(class_order):
        order[k] = class_id if 0 <= class_id < width else -1
    return memory


cdef inline Moment centred(Moment moment) noexcept:
    """Return the same statistics with the rounded mean as their origin.

    The offset keeps what the rounding lost, which the TwoSum algorithm finds exactly.
    """
    cdef double mean = moment.origin + moment.offset
    cdef double moved = mean - moment.origin
    cdef double rest = (moment.origin - (mean - moved)) + (moment.offset - moved)
    return Moment(moment.weight, mean, rest, moment.squares)


cdef inline Moment combined(Moment own, Moment other, int sign, double weight) noexcept:
    """Return the statistics of `own` with `other` added, or taken away if `sign` is -1.

    This is Chan, Golub and LeVeque's pairwise update, or its inverse. `weight` is the result's.
    """
    cdef double origin = own.origin if own.weight > 0 else other.origin
    cdef double distance = other.origin - origin + other.offset - own.offset
    cdef double move = sign * distance * (other.weight / weight if weight > 0 else 0)
    cdef double squares = own.squares + sign * other.squares + move * distance * own.weight
    return centred(Moment(weight, origin, own.offset + move, squares))
