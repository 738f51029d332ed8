# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Fayyad and Irani's discretisation by minimum description length, from counts alone.

The information in a set of n rows, n_k of them in class k, is n times its entropy in bits:
n log n - sum(n_k log n_k). A stream runs this for each binned column after each row.
"""

from libc.math cimport log2, pow
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc

import numpy as np

cdef object empty = np.empty
cdef object intp = np.intp

cdef enum:
    TABULATED = 1 << 15

cdef double X_LOG_X[TABULATED]
cdef int32_t _n
for _n in range(1, TABULATED):
    X_LOG_X[_n] = _n * log2(<double>_n)


# The intervals that hold any rows, and room to work on them.
cdef struct Intervals:
    Py_ssize_t size, n_classes
    Py_ssize_t* places  # where each is among all the intervals
    double* counts      # a run of `size` for each class, then one of their sums
    bint tabulated      # all counts are whole, and their total is within X_LOG_X
    double unit         # the weight that a count of 1 stands for
    double* left        # [i]: the information from the start of i's range up to and with i
    double* right       # [i]: the information from i to the end of its range
    char* is_cut        # [i]: a bin ends with i


cdef inline void add_running_terms(
    const double* counts, Py_ssize_t n, Py_ssize_t step, bint tabulated, double sign, double* out
) noexcept nogil:
    """out[i] += sign * x log x, where x is the sum of the counts so far."""
    cdef Py_ssize_t i, whole = 0
    cdef double total = 0, term = 0
    if tabulated:
        for i in range(n):
            whole += <Py_ssize_t>counts[i * step]
            out[i * step] += sign * X_LOG_X[whole]
        return
    for i in range(n):
        if counts[i * step] > 0:
            total += counts[i * step]
            term = sign * total * log2(total)
        out[i * step] += term


cdef inline void sweep(
    const Intervals* intervals, Py_ssize_t first, Py_ssize_t n, Py_ssize_t step, double* out
) noexcept nogil:
    """The information of the first 1, 2, ... n intervals from `first` on, in either direction."""
    cdef Py_ssize_t i, k
    for i in range(n):
        out[first + i * step] = 0
    for k in range(intervals.n_classes + 1):
        add_running_terms(
            intervals.counts + k * intervals.size + first, n, step, intervals.tabulated,
            1 if k == intervals.n_classes else -1, out + first,
        )


cdef inline double weight_of(
    const Intervals* intervals, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    cdef const double* sums = intervals.counts + intervals.n_classes * intervals.size
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(begin, end):
        total += sums[i]
    return total


cdef inline double classes_in(
    const Intervals* intervals, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    cdef Py_ssize_t i, k, found = 0
    for k in range(intervals.n_classes):
        for i in range(begin, end):
            if intervals.counts[k * intervals.size + i] > 0:
                found += 1
                break
    return found


cdef Py_ssize_t best_split(
    const Intervals* intervals, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    """The first interval that goes right, or 0 if no split pays for its own description."""
    cdef const double* left = intervals.left
    cdef const double* right = intervals.right
    cdef double least = left[begin] + right[begin + 1], n = weight_of(intervals, begin, end)
    cdef Py_ssize_t i, split = begin + 1
    for i in range(begin + 2, end):
        least = min(least, left[i - 1] + right[i])
    while split < end - 1 and left[split - 1] + right[split] > least + 1e-12 * n:
        split += 1  # a tie takes the lowest cut
    cdef double entropy = left[end - 1] / n, k = classes_in(intervals, begin, end)
    cdef double gain = entropy - (left[split - 1] + right[split]) / n
    cdef double delta = (
        (log2(pow(3, k) - 2) if k < 100 else k * log2(3.0)) - k * entropy
        + classes_in(intervals, begin, split) * left[split - 1] / weight_of(intervals, begin, split)
        + classes_in(intervals, split, end) * right[split] / weight_of(intervals, split, end)
    )
    cdef double rows = n * intervals.unit
    return split if k > 1 and gain > max(1e-13, (log2(max(rows - 1, 1.0)) + delta) / rows) else 0


cdef Py_ssize_t split_all(Intervals* intervals) noexcept nogil:
    """Mark the cuts, and return their number. The leftmost range is always split first."""
    cdef Py_ssize_t begin = 0, end = intervals.size, split, n_cuts = 0
    if end:
        sweep(intervals, 0, end, 1, intervals.left)
        sweep(intervals, end - 1, end, -1, intervals.right)
    while begin < intervals.size:
        split = best_split(intervals, begin, end) if end - begin > 1 else 0
        if split:  # each side keeps the sweep that starts at its outer end
            intervals.is_cut[split - 1] = True
            sweep(intervals, split - 1, split - begin, -1, intervals.right)
            sweep(intervals, split, end - split, 1, intervals.left)
            end, n_cuts = split, n_cuts + 1
        else:
            begin, end = end, end + 1
            while end < intervals.size and not intervals.is_cut[end - 1]:
                end += 1
    return n_cuts


cdef void gather(const double[:, :] counts, Intervals* intervals) noexcept nogil:
    """Copy the intervals that hold rows. Large or fractional counts become shares of the total."""
    cdef Py_ssize_t i, k, n = 0, n_classes = counts.shape[1]
    cdef double count, line_total, total = 0
    cdef bint whole = True
    for i in range(counts.shape[0]):
        line_total = 0
        for k in range(n_classes):
            line_total += counts[i, k]
        intervals.places[n], intervals.left[n], intervals.is_cut[n] = i, line_total, False
        n += line_total > 0
        total += line_total
    intervals.size, intervals.n_classes = n, n_classes
    cdef double* sums = intervals.counts + n_classes * n
    for i in range(n):
        sums[i] = intervals.left[i]
        for k in range(n_classes):
            intervals.counts[k * n + i] = count = counts[intervals.places[i], k]
            whole &= 0 <= count < TABULATED and <int32_t>count == count
    intervals.tabulated, intervals.unit = whole and total < TABULATED, 1
    if not intervals.tabulated:
        intervals.unit = total
        for i in range((n_classes + 1) * n):
            intervals.counts[i] /= total


def mdl(const double[:, :] counts):
    """Merge neighbouring intervals, given as lines of counts by class, into bins.

    Returns the intervals after which to cut, and the counts of each bin.
    """
    cdef Py_ssize_t i, k, bin = 0, n = counts.shape[0], n_classes = counts.shape[1]
    cdef Py_ssize_t[::1] cut_view
    cdef double[:, ::1] bin_view
    cdef Intervals intervals
    intervals.left = <double*>malloc(8 * n * (n_classes + 5) + 8)
    if intervals.left == NULL:
        raise MemoryError
    try:
        intervals.right, intervals.counts = intervals.left + n, intervals.left + 4 * n
        intervals.places = <Py_ssize_t*>(intervals.left + 2 * n)
        intervals.is_cut = <char*>(intervals.left + 3 * n)
        gather(counts, &intervals)
        cut_view = cuts = empty(split_all(&intervals), intp)
        bin_view = bins = empty((cut_view.shape[0] + 1, n_classes))
        bin_view[:] = 0
        for i in range(intervals.size):
            for k in range(n_classes):
                bin_view[bin, k] += counts[intervals.places[i], k]
            if intervals.is_cut[i]:
                cut_view[bin] = intervals.places[i]
                bin += 1
        return cuts, bins
    finally:
        free(intervals.left)
