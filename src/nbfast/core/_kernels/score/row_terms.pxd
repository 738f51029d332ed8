# cython: language_level=3, wraparound=False, cdivision=True
# Adds one term to one row's scores, as the vector loops do for a tile. It also declares the
# functions for single rows that score/batch.pyx exports to first_pass.pyx and to
# nbfast/_kernels/model.pyx.

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN

from ..common cimport ArrayView, Compiled, Linear
from ..encode.chunks cimport SparseView


cdef struct RowFunctions:
    # Start one row's scores, and add all its terms but text.
    int (*score_dense)(const Compiled*, const ArrayView*, double*) noexcept nogil
    int (*score_sparse)(const Compiled*, const SparseView*, Py_ssize_t, double*) noexcept nogil
    # Write the class index (Py_ssize_t), or n_classes doubles. The array may be NULL.
    int (*conclude)(const Compiled*, const ArrayView*, double*, int, void*) noexcept nogil


cdef inline void add_scores(const double* table_row, Py_ssize_t n, double* scores) noexcept nogil:
    cdef Py_ssize_t k
    if n == 2:  # too few for the preamble of a vector loop
        scores[0], scores[1] = scores[0] + table_row[0], scores[1] + table_row[1]
        return
    for k in range(n):
        scores[k] += table_row[k]


# What a row's counts come to in a table of entries: their sum, and what they add to every class.
cdef struct Totals:
    double count, shared


cdef inline void add_count(
    const Compiled* model, Py_ssize_t column, double x, double* scores, Totals* totals
) noexcept nogil:
    """Add `x` times a column's row of the linear table to one row's scores.

    Unlike the vector loops, this takes zero times log 0 to be 0.

    The totals start as zeros, and `add_totals` ends the row.
    """
    cdef const Linear* table = &model.linear
    cdef Py_ssize_t e, k
    if x == 0:
        return
    if table.table_rows != NULL:
        for k in range(model.n_classes << model.vetoes):
            scores[k] += x * table.table_rows[column * model.width + k]
        return
    for e in range(table.starts[column], table.starts[column + 1]):
        scores[table.classes[e]] += x * table.gains[e]
    totals.count += x
    if table.by_column[column] > -INFINITY:
        totals.shared += x * table.by_column[column]
        return
    # Where `by_column` is -inf, a class that has no entry gets `without_entry` instead.
    e = table.starts[column]
    for k in range(model.n_classes):
        if e < table.starts[column + 1] and table.classes[e] == k:
            e += 1
        else:
            scores[k] += table.without_entry[k]


cdef inline void add_totals(const Compiled* model, Totals totals, double* scores) noexcept nogil:
    """Add the part of a row's scores that `add_count` put off. A dense table has none."""
    cdef const double* by_class = model.linear.by_class
    cdef Py_ssize_t k
    if by_class != NULL:
        for k in range(model.n_classes):
            scores[k] += totals.count * by_class[k] + totals.shared


cdef inline void subtract_squares(
    double x, const double* mean, const double* scale, Py_ssize_t n, double* scores
) noexcept nogil:
    """Subtract ((x - mean) * scale)^2 from the score of each of `n` classes."""
    cdef Py_ssize_t k
    cdef double z
    for k in range(n):
        z = (x - mean[k]) * scale[k]
        scores[k] -= z * z


cdef inline double as_measurement(const Compiled* model, double x) noexcept nogil:
    """Return the value of a Gaussian column, or NaN if it is a code, which has no density."""
    return NAN if model.gaussians.last_number < x < DBL_MAX else x


cdef inline double log_density(
    double x, double mean, double scale, double log_norm
) noexcept nogil:
    """Return the log of a normal density at `x`, or 0 if `x` is missing."""
    cdef double z = (x - mean) * scale
    return log_norm - z * z if x == x else 0


cdef inline double odds_of(double first, double second) noexcept nogil:
    """Return the difference of two log-probabilities, or 0 if both classes are impossible."""
    return first - second if first != second else 0
