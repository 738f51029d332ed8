# cython: language_level=3, wraparound=False, cdivision=True
# The term of a pair of columns, for scoring and for choosing pairs. docs/model.md has the formula.
from libc.math cimport log


cdef inline double pair_log_ratio(
    double both, double first, double second, double total
) noexcept nogil:
    """Return the smoothed log of a count over what it would be if two columns were independent."""
    return log((both + 1) / (first * (second / max(total, 1.0)) + 1))
