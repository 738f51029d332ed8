# cython: language_level=3, wraparound=False, cdivision=True
# The value of an n-gram for a class, as a weighted sum of four estimates. docs/model.md has the
# formulas. Whole tables and single rows share this code, and so get the same bits.

from libc.math cimport floor, frexp, ldexp, log
from libc.stdint cimport int64_t

cdef enum:
    LAPLACE, M_ESTIMATE, JELINEK_MERCER, SHARE_OF_ITEM, N_ESTIMATES


# What the values of all the items of one n-gram type depend on.
cdef struct Mixture:
    double weights[N_ESTIMATES]
    double alpha, log_alpha  # Laplace's pseudo-count
    double m, log_m  # that times the number of classes that have rows
    const double* class_totals
    double total


cdef inline Mixture mixture_of(
    weights, double alpha, Py_ssize_t n_with_rows, const double* class_totals, Py_ssize_t n_classes
) except *:
    cdef Mixture mixture
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t>N_ESTIMATES):
        mixture.weights[i] = weights[i]
    mixture.alpha = alpha
    mixture.log_alpha = log(alpha)
    mixture.m = alpha * max(n_with_rows, 1)
    mixture.log_m = log(mixture.m)
    mixture.class_totals = class_totals
    mixture.total = 0
    for i in range(n_classes):
        mixture.total += class_totals[i]
    return mixture


cdef inline double sum_in_any_order(const double* counts, Py_ssize_t n) noexcept nogil:
    """Return the sum of some positive counts, with the same bits in whatever order they come.

    Fractions are summed as integers, in a unit so small that the sum just fits 62 bits.
    """
    cdef double total = 0, largest = 0
    cdef bint are_whole = True
    cdef int bits_of_largest, bits_of_n, shift
    cdef int64_t units = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += counts[i]
        largest = max(largest, counts[i])
        are_whole &= counts[i] == floor(counts[i])
    if n <= 2 or (are_whole and largest * n < 9e15):  # below 2 ** 53, whole numbers add exactly
        return total
    frexp(largest, &bits_of_largest)
    frexp(n, &bits_of_n)
    shift = 62 - bits_of_largest - bits_of_n
    for i in range(n):
        units += <int64_t>ldexp(counts[i], shift)
    return ldexp(<double>units, -shift)


cdef inline double mixed_value(
    const Mixture* mixture, double count, Py_ssize_t k, double item_total, double log_item_total
) noexcept nogil:
    """Return an item's value for class k, given its positive counts there and in all classes.

    Each log of a ratio is taken as a difference, since the ratio could overflow.
    """
    cdef const double* weights = &mixture.weights[0]
    # This is the count that the item would have if the class were as large as all together.
    cdef double scaled = count / max(mixture.class_totals[k], count) * mixture.total
    cdef double value = weights[<int>SHARE_OF_ITEM] * (count / (item_total + 1))
    if weights[<int>LAPLACE]:
        value += weights[<int>LAPLACE] * (log(mixture.alpha + count) - mixture.log_alpha)
    if weights[<int>M_ESTIMATE]:
        value += weights[<int>M_ESTIMATE] * (log(mixture.m + scaled) - mixture.log_m)
    if weights[<int>JELINEK_MERCER]:
        value += weights[<int>JELINEK_MERCER] * (log(item_total + scaled) - log_item_total)
    return value
