# cython: language_level=3, wraparound=False, cdivision=True
# The formulas of the estimates, for one count or one column. Whole tables and single rows share
# them, and so get the same bits.

from libc.float cimport DBL_MIN
from libc.math cimport log, sqrt

from ..count.layout cimport PEAK, Moment, moment_at


cdef extern from *:
    const double NBF_TWO_PI "6.283185307179586"
    # The error in a difference of sums of squares, relative to the larger, is 2^-46.
    const double NBF_NOISE "(1.0 / 70368744177664.0)"
    # In NaiveBayes, each class's variance includes this share of the whole column's.
    const double NBF_VARIANCE_FLOOR "1e-9"


cdef inline double log_laplace(
    double count, double total, double levels, double alpha
) noexcept nogil:
    """Return the log of Laplace's estimate, (count + alpha) / (total + levels * alpha)."""
    return log(count + alpha) - log(total + levels * alpha)


cdef inline double share_of_m(double m, double class_total, double total) noexcept nogil:
    """Return one class's pseudo-count in Cestnik's m-estimate.

    A class with no counts gets all of `m`, since any pseudo-count makes its estimate uniform.
    """
    return max(m * (class_total / total), DBL_MIN) if class_total > 0 else m


cdef inline double midpoint(double low, double high) noexcept nogil:
    """Return the cut point between two values, which is the lower one if they are adjacent."""
    cdef double middle = low / 2 + high / 2
    return middle if low <= middle < high else low


# For each of `count` classes, its id: see `order_of`.
cdef struct Order:
    Py_ssize_t count
    const Py_ssize_t* of_class


cdef struct Pooled:
    double mean, variance


cdef inline Pooled pool(const double[:, :, ::1] moments, Py_ssize_t j, Order class_order) noexcept:
    """Return a column's mean and variance over all classes. A constant's variance is exactly 0."""
    cdef double total = 0, squares = 0, heaviest = 0, origin = 0, offset = 0, rounding = 0, distance
    cdef Moment moment
    cdef Py_ssize_t k
    for k in range(class_order.count):
        moment = moment_at(moments, j, class_order.of_class[k])
        if moment.weight > 0:
            total = total + moment.weight
            squares = squares + moment.squares
            rounding = max(rounding, moments[PEAK, j, class_order.of_class[k]] / moment.weight)
        if moment.weight > heaviest:
            heaviest = moment.weight
            origin = moment.origin
    if total == 0:
        return Pooled(0, 0)
    # Means are measured from the heaviest class's origin, so that large values cost no digits.
    for k in range(class_order.count):
        moment = moment_at(moments, j, class_order.of_class[k])
        offset += moment.weight / total * (moment.origin - origin + moment.offset)
    cdef double between = 0
    for k in range(class_order.count):
        moment = moment_at(moments, j, class_order.of_class[k])
        distance = moment.origin - origin + moment.offset - offset
        between += moment.weight / total * distance * distance
    cdef double variance = squares / total + between
    # A variance within the rounding that `forget` leaves in the means counts as 0.
    if variance > NBF_NOISE * NBF_NOISE * rounding:
        return Pooled(origin + offset, variance)
    return Pooled(origin + offset, 0)


# One column's normal distributions: each of these has a number for each class.
cdef struct Normals:
    double* mean
    double* variance


cdef inline Pooled describe_classes(
    const double[:, :, ::1] moments, Py_ssize_t j, Order class_order, bint smoothed, Normals out
) noexcept:
    """Write one column's part of `class_moments`, and return its pooled mean and variance."""
    cdef Pooled pooled = pool(moments, j, class_order)
    cdef Moment moment
    cdef Py_ssize_t k
    for k in range(class_order.count):
        moment = moment_at(moments, j, class_order.of_class[k])
        if moment.weight > 0 and pooled.variance > 0:
            out.mean[k] = moment.origin + moment.offset
            out.variance[k] = moment.squares / moment.weight
        elif moment.weight > 0 or smoothed:
            out.mean[k] = pooled.mean
            out.variance[k] = pooled.variance
        else:
            out.mean[k] = out.variance[k] = 0
        if smoothed:
            out.variance[k] += NBF_VARIANCE_FLOOR * pooled.variance
    return pooled


# One column's log densities, log_norm - ((x - mean) * scale)^2: each has a number for each class.
cdef struct Density:
    double* mean
    double* scale
    double* log_norm


cdef inline bint to_density(
    Density density, double weight, const char* is_possible, Py_ssize_t n
) noexcept:
    """Turn one column's variances, given as its scales, into the parameters of `densities`.

    Return whether the column is shared: the same for all of the `n` classes that are possible.
    """
    cdef Py_ssize_t k, first = -1
    cdef double variance
    cdef bint shared = True
    for k in range(n):
        if is_possible[k]:
            first = k if first < 0 else first
            shared &= (
                density.mean[k] == density.mean[first] and density.scale[k] == density.scale[first]
            )
    if first < 0 or (shared and density.scale[first] == 0):  # a constant column adds nothing
        for k in range(n):
            density.mean[k] = density.scale[k] = density.log_norm[k] = 0
        return False
    for k in range(n):
        variance = max(density.scale[k], DBL_MIN)  # the narrowest spike that a double can describe
        density.log_norm[k] = -0.5 * (log(variance) + log(NBF_TWO_PI)) * weight
        density.scale[k] = sqrt(0.5 / variance) * sqrt(weight)
    if shared:
        for k in range(n):
            density.mean[k] = density.mean[first]
            density.scale[k] = density.scale[first]
            density.log_norm[k] = density.log_norm[first]
    return shared
