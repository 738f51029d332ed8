# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Counts pairs of columns, and finds what each would gain. docs/model.md has the formulas."""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from ...core._kernels.common cimport MOST_PAIR_BINS, require
from .pair_ratio cimport pair_log_ratio


cdef enum:
    SIDE = MOST_PAIR_BINS + 1  # bin 0 stands for a value that is in none


def count_pairs(
    const int32_t[:, ::1] bins, const Py_ssize_t[:, ::1] pairs, const int32_t[::1] class_ids,
    const double[::1] weights, double[:, ::1] counts,
):
    """Add each row's weight to counts[start + a * stride + b, class], for its bins a and b.

    A row of `pairs` is (first column, second column, start, stride). A negative bin is none.
    """
    cdef Py_ssize_t r, p, a, b, table_row, n_rows = bins.shape[0]
    cdef size_t n_table_rows = counts.shape[0], n_classes = counts.shape[1]
    cdef double weight
    cdef bint fits = True
    require(pairs.shape[1] == 4 and class_ids.shape[0] == n_rows == weights.shape[0])
    for p in range(pairs.shape[0]):
        require(0 <= pairs[p, 0] < bins.shape[1] and 0 <= pairs[p, 1] < bins.shape[1])
    with nogil:
        for r in range(n_rows):
            weight = weights[r]
            for p in range(pairs.shape[0]):
                a = bins[r, pairs[p, 0]]
                b = bins[r, pairs[p, 1]]
                table_row = pairs[p, 2] + a * pairs[p, 3] + b
                if a < 0 or b < 0:
                    continue
                if <size_t>table_row < n_table_rows and <size_t>class_ids[r] < n_classes:
                    counts[table_row, class_ids[r]] += weight
                else:
                    fits = False
    require(fits)


cdef inline double left_out(
    double both, double first, double second, double total, double own
) noexcept nogil:
    """Return the term of one pair of bins in one class, without a row of weight `own`.

    This is I' in docs/model.md, where the count `both` is O, its margins `first` and `second` are A
    and B, and the class's `total` is N.
    """
    return pair_log_ratio(
        max(both - own, 0.0), max(first - own, 0.0), max(second - own, 0.0), total - own
    )


def leave_out(
    const double[:, :, ::1] counts, const double[:, ::1] firsts, const double[:, ::1] seconds,
    const double[::1] totals, const Py_ssize_t[::1] table_rows, taken, double[:, :] out,
):
    """Write to out[row, k] a pair's term with some weight left out of class k: see `left_out`.

    `taken` has those classes and weights, as Entries by row. `firsts`, `seconds` and `totals` are
    the margins of `counts`. A row whose table row is negative is skipped.
    """
    cdef const Py_ssize_t[::1] starts = taken.starts
    cdef const int32_t[::1] classes = taken.classes
    cdef const double[::1] weights = taken.values
    cdef Py_ssize_t r, e, a, b, k, stride = counts.shape[1], n = counts.shape[2]
    require(firsts.shape[0] == counts.shape[0] and seconds.shape[0] == stride)
    require(firsts.shape[1] == seconds.shape[1] == totals.shape[0] == out.shape[1] == n)
    require(table_rows.shape[0] == starts.shape[0] - 1 == out.shape[0])
    require(0 <= taken.starts.min() and taken.starts.max() <= len(classes) == len(weights))
    for r in range(table_rows.shape[0]):
        if table_rows[r] < 0:
            continue
        a = table_rows[r] // stride
        b = table_rows[r] % stride
        for e in range(starts[r], starts[r + 1]):
            k = classes[e]
            require(a < counts.shape[0] and 0 <= k < n)
            out[r, k] = left_out(
                counts[a, b, k], firsts[a, k], seconds[b, k], totals[k], weights[e]
            )


# One class's counts of a pair of columns, by the pair bin of the first and of the second.
cdef struct PairTable:
    double counts[SIDE][SIDE]


cdef inline double gain_of(
    const PairTable* table, Py_ssize_t rows, Py_ssize_t columns, double own
) noexcept nogil:
    """Return one class's part of a pair's gain: the sum of each count times its `left_out`."""
    cdef double firsts[SIDE]
    cdef double seconds[SIDE]
    cdef double both, total = 0, gain = 0
    cdef Py_ssize_t a, b
    memset(seconds, 0, sizeof(seconds))
    for a in range(1, rows + 1):
        firsts[a] = 0
        for b in range(1, columns + 1):
            firsts[a] += table.counts[a][b]
            seconds[b] += table.counts[a][b]
        total += firsts[a]
    for a in range(1, rows + 1):
        for b in range(1, columns + 1):
            both = table.counts[a][b]
            if both > 0:
                gain += both * left_out(both, firsts[a], seconds[b], total, min(own, both))
    return gain


cdef inline uint8_t largest(const uint8_t[:, ::1] bins, Py_ssize_t j) noexcept nogil:
    """Return the largest bin of column j."""
    cdef uint8_t most = 0
    cdef Py_ssize_t r
    for r in range(bins.shape[1]):
        most = max(most, bins[j, r])
    return most


def pair_gains(
    const uint8_t[:, ::1] bins, const Py_ssize_t[::1] starts, const double[::1] weights,
    const double[::1] own, Py_ssize_t first, double[::1] gains,
):
    """Write to gains[j] the gain of pairing column `first` with each column j before it.

    `bins` is columns by rows, with 0 for none. The rows are sorted by class, and `starts` cuts
    them. own[k] is the weight of one of class k's rows.
    """
    cdef PairTable table
    cdef Py_ssize_t j, k, r, n_rows = bins.shape[1], rows, columns
    require(0 <= first < bins.shape[0] == gains.shape[0] and weights.shape[0] == n_rows > 0)
    require(starts.shape[0] == own.shape[0] + 1)
    for k in range(own.shape[0]):
        require(0 <= starts[k] <= starts[k + 1] <= n_rows)
    cdef bint fits = True
    with nogil:
        rows = largest(bins, first)
        for j in range(first):
            columns = largest(bins, j)
            gains[j] = 0
            fits &= max(rows, columns) < SIDE
            if not fits:
                break
            for k in range(own.shape[0]):
                memset(&table, 0, (rows + 1) * SIDE * sizeof(double))
                for r in range(starts[k], starts[k + 1]):
                    table.counts[bins[first, r]][bins[j, r]] += weights[r]
                gains[j] += gain_of(&table, rows, columns, own[k])
    require(fits)
