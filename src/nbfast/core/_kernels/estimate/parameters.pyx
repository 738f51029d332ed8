# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Estimates whole tables: smoothed counts, and normal densities. See formulas.pxd."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

import numpy as np

from ..common cimport (
    LOG_NORM, MEAN, N_PARAMETERS, SCALE, allow_interrupt, require, scratch, start_of,
)
from ..count.layout cimport PLANES, order_of
from .formulas cimport (
    NBF_NOISE, NBF_VARIANCE_FLOOR, Density, Normals, Order, Pooled, describe_classes, midpoint,
    share_of_m, to_density,
)

include "../float64_buffer.pxi"

NOISE = NBF_NOISE
VARIANCE_FLOOR = NBF_VARIANCE_FLOOR

# A table with more than LARGE_TABLE counts looks up the logs of those below SMALL_COUNTS.
cdef enum:
    LARGE_TABLE = 256
    SMALL_COUNTS = 64


def laplace(array, const double[::1] totals, Py_ssize_t levels, alpha, double weight, table=None):
    """Return table[l, k] = weight * log((array[l, k] + alpha) / (totals[k] + levels * alpha)).

    `alpha` is a number, or an array with one for each k. Totals of None are the sums of the counts.
    0 / 0 is 1 / levels. `weight` must not be 0.
    """
    cdef double[:, :] counts = array, out = counts
    cdef Py_ssize_t table_row, k, i, n = counts.shape[1]
    cdef bytes memory = scratch(2 * n * sizeof(double))
    cdef double* log_denominators = <double*>start_of(memory)
    cdef double* alphas = log_denominators + n
    cdef bint is_number = isinstance(alpha, (float, int))
    cdef Float64Buffer by_class = None if is_number else hold_float64(alpha, n)
    cdef double count, same = alpha if by_class is None else 0
    cdef double small_logs[SMALL_COUNTS]
    cdef bint keeps_logs = by_class is None and counts.shape[0] * n > LARGE_TABLE
    cdef Py_ssize_t n_small = SMALL_COUNTS if keeps_logs else 0
    if table is None:
        table = empty((counts.shape[0], n))
    if table is not array:
        out = table
    require(out.shape[0] == counts.shape[0] and out.shape[1] >= n)
    require(totals is None or totals.shape[0] == n)
    for k in range(n):
        log_denominators[k] = 0 if totals is None else totals[k]
        alphas[k] = same if by_class is None else by_class.data[k]
    if totals is None:
        for table_row in range(counts.shape[0]):
            for k in range(n):
                log_denominators[k] += counts[table_row, k]
    for k in range(n):
        log_denominators[k] = log(log_denominators[k] + levels * alphas[k])
    for i in range(n_small):  # most counts of a large table are small whole numbers
        small_logs[i] = log(i + same)
    for table_row in range(counts.shape[0]):
        allow_interrupt(table_row + 1, 1 << 10)
        for k in range(n):
            count = counts[table_row, k]
            if log_denominators[k] == -INFINITY:
                out[table_row, k] = -log(<double>levels) * weight
            elif 0 <= count < n_small and <int>count == count:
                out[table_row, k] = (small_logs[<int>count] - log_denominators[k]) * weight
            else:
                out[table_row, k] = (log(count + alphas[k]) - log_denominators[k]) * weight
    return table


def m_estimate(totals, double m):
    """Return Cestnik's pseudo-counts, which share `m` among the classes as `totals` do."""
    cdef Py_ssize_t k, n = len(totals)
    cdef Float64Buffer given = hold_float64(totals, n), out = new_float64(n)
    cdef double total = 0
    for k in range(n):
        total += given.data[k]
    for k in range(n):
        out.data[k] = share_of_m(m, given.data[k], total)
    return out.array()


def log_gains(double[::1] counts, const int32_t[::1] classes, alpha, double weight):
    """Turn counts[i] into weight * log((counts[i] + alpha) / alpha), by classes[i]'s `alpha`."""
    cdef Py_ssize_t i, k, n = len(alpha)
    cdef Float64Buffer alphas = hold_float64(alpha, n)
    cdef bytes memory = scratch(3 * n * sizeof(double))
    cdef double* log_alphas = <double*>start_of(memory)
    cdef double* of_one = log_alphas + n  # most counts are 1, and most of the others 2
    cdef double* of_two = of_one + n
    cdef double count, log_count
    require(classes.shape[0] == counts.shape[0])
    for k in range(n):
        log_alphas[k] = log(alphas.data[k])
        of_one[k] = log(1 + alphas.data[k])
        of_two[k] = log(2 + alphas.data[k])
    for i in range(counts.shape[0]):
        k = classes[i]
        count = counts[i]
        require(0 <= k < n)
        if count == 1 or count == 2:
            log_count = of_one[k] if count == 1 else of_two[k]
        else:
            log_count = log(count + alphas.data[k])
        counts[i] = (log_count - log_alphas[k]) * weight
    return counts.base


def midpoints(const double[:] low, const double[:] high):
    """Return a cut point between each pair of values: the lower one, if they are adjacent."""
    cdef Py_ssize_t i
    require(low.shape[0] == high.shape[0])
    cdef Float64Buffer cuts = new_float64(low.shape[0])
    for i in range(low.shape[0]):
        cuts.data[i] = midpoint(low[i], high[i])
    return cuts.array()


def class_moments(const double[:, :, ::1] moments, bint smoothed):
    """Return the means and the variances, by column and class; then the pooled ones, by column.

    A class with no value has 0 for both. If `smoothed` it has the pooled ones, and every
    variance includes the floor, as in NaiveBayes.
    """
    cdef Py_ssize_t j, n = moments.shape[1], n_classes = moments.shape[2]
    cdef bytes memory = order_of(tuple(range(n_classes)), n_classes)
    cdef Order class_order = Order(n_classes, <Py_ssize_t*>start_of(memory))
    cdef Pooled found
    require(moments.shape[0] == PLANES and n_classes > 0)
    by_class = empty((2, n, n_classes))
    by_column = empty((2, n, 1))
    cdef double[:, :, ::1] out = by_class, pooled = by_column
    for j in range(n):
        found = describe_classes(
            moments, j, class_order, smoothed, Normals(&out[0, j, 0], &out[1, j, 0])
        )
        pooled[0, j, 0] = found.mean
        pooled[1, j, 0] = found.variance
    return (*by_class, *by_column)


def densities(mean, variance, bytes possible not None, parameters):
    """Write mean, scale and log_norm, with which log N(x) = log_norm - ((x - mean) * scale)^2.

    They are the planes of `parameters`, by column and class. Returns which columns are shared:
    the same for every class that is `possible`.
    """
    cdef double[:, :, ::1] out = parameters
    cdef Py_ssize_t j, n = len(possible)
    shared = empty(out.shape[1], bool)
    cdef unsigned char[::1] is_shared = shared.view(np.uint8)
    cdef Density density
    require(out.shape[0] == N_PARAMETERS and 0 < n <= out.shape[2])
    parameters[<int>MEAN, :, :n], parameters[<int>SCALE, :, :n] = mean, variance
    for j in range(out.shape[1]):
        density = Density(&out[MEAN, j, 0], &out[SCALE, j, 0], &out[LOG_NORM, j, 0])
        is_shared[j] = to_density(density, 1, possible, n)
    return shared


def column_density(
    const double[:, :, ::1] moments, tuple class_order not None, double weight,
    bytes possible not None
):
    """Return one column's weighted density parameters, and whether the column is shared.

    This does the work of `class_moments`, smoothed, and then of `densities`.

    """
    cdef Py_ssize_t n = len(class_order)
    cdef bytes memory = order_of(class_order, moments.shape[2])
    cdef bytes parameters = PyBytes_FromStringAndSize(NULL, N_PARAMETERS * n * sizeof(double))
    cdef double* out = <double*><char*>parameters
    cdef Density density = Density(out + MEAN * n, out + SCALE * n, out + LOG_NORM * n)
    cdef Order classes = Order(n, <Py_ssize_t*>start_of(memory))
    require(moments.shape[0] == PLANES and moments.shape[1] == 1 and n == len(possible))
    describe_classes(moments, 0, classes, True, Normals(density.mean, density.scale))
    return parameters, to_density(density, weight, possible, n)
