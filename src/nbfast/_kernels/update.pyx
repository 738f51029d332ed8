# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Adds and subtracts counts, and commits an update in one step."""

from libc.math cimport fabs, floor

include "guards.pxi"

# What subtraction may leave of a fractional count that should be zero, relative to the
# largest count ever subtracted from: sums of a million weights differ so much by their order.
# A count that has kept a millionth of itself is real, however large the others are.
ROUNDING = 1e-10
cdef double rounding = ROUNDING


cdef int check_totals(const double[::1] totals) except -1:
    cdef Py_ssize_t k
    for k in range(totals.shape[0]):
        if not totals[k] < 1e300:  # leaves room to sum over classes
            raise ValueError(
                "X or sample_weight holds values so large that their sums overflow; scale them down"
            )
    return 0


def summarise(const double[:, ::1] counts, double[::1] totals):
    """Add each class's counts to `totals`, and return how many lines are not all zero."""
    cdef Py_ssize_t line, k, live = 0
    cdef bint seen
    require(totals.shape[0] == counts.shape[1])
    for line in range(counts.shape[0]):
        seen = False
        for k in range(counts.shape[1]):
            totals[k] += counts[line, k]
            seen |= counts[line, k] != 0
        live += seen
    check_totals(totals)
    return live


def combine(
    const double[:, ::1] counts, const Py_ssize_t[::1] lines, const double[:, ::1] change,
    int sign, double peak, double[:, ::1] out, double[::1] totals,
):
    """out[i] = counts[lines[i]] + sign * change[i], and `totals` follow.

    Returns the change in the number of lines that are not all zero, the new peak, and the
    first i at which a count would go below zero, or -1.
    """
    cdef Py_ssize_t i, k, line, n = counts.shape[1], live = 0
    cdef double old, new
    cdef bint was_seen, is_seen, exact
    require(change.shape[1] == n and out.shape[1] == n and totals.shape[0] == n)
    require(out.shape[0] == change.shape[0] and (lines is None or lines.shape[0] == out.shape[0]))
    for i in range(change.shape[0]):
        line = i if lines is None else lines[i]
        require(0 <= line < counts.shape[0])
        was_seen = is_seen = False
        for k in range(n):
            old = counts[line, k]
            new = old + sign * change[i, k]
            if new < old:
                peak = max(peak, old)
                exact = old == floor(old) and new == floor(new) and old < 9e15
                if not exact and fabs(new) <= min(rounding * peak, 1e-6 * old):
                    new = 0
                if new < 0:
                    return 0, peak, i
            out[i, k] = new
            totals[k] = max(totals[k] + (new - old), 0.0)
            was_seen |= old != 0
            is_seen |= new != 0
        live += is_seen - was_seen
    check_totals(totals)
    return live, peak, -1


def commit(list writes):
    """Do each `target[key] = value`. No bytecode runs here, so Ctrl-C cannot come between them."""
    for target, key, value in writes:
        target[key] = value
