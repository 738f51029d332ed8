# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Rearranges sparse matrices. Each index is checked where it is used."""

from libc.stdint cimport int32_t, int64_t, uint64_t, uintptr_t

import numpy as np

from ..common cimport allow_interrupt, require
from ..vector cimport NBF_LOOKAHEAD, NBF_PREFETCH


ctypedef fused index:
    int32_t
    int64_t


def count_rows(const index[::1] rows, int64_t[::1] sizes):
    """Add each row's number of entries to `sizes`. Return False if a row is out of range."""
    cdef Py_ssize_t e
    cdef uint64_t row
    for e in range(rows.shape[0]):
        row = <uint64_t>rows[e]
        if row >= <uint64_t>sizes.shape[0]:
            return False
        sizes[row] += 1
        allow_interrupt(e, 1 << 20)
    return True


def scatter(
    const index[::1] rows, const index[::1] columns, bint compressed, const double[::1] values,
    int64_t[::1] next_place, index[::1] out_columns, double[::1] out_values,
):
    """Move each entry to the next free position of its row, as in a counting sort.

    `next_place` has that position for each row. Returns False if a row or a position is out of
    range.

    `columns` holds each entry's column or, if `compressed`, where each column's entries start.
    """
    cdef Py_ssize_t e, n = rows.shape[0], column = 0
    cdef uint64_t row, place
    require(values.shape[0] == n and out_columns.shape[0] == n and out_values.shape[0] == n)
    require(compressed or columns.shape[0] == n)
    for e in range(n):
        row = <uint64_t>rows[e]
        if row >= <uint64_t>next_place.shape[0]:
            return False
        place = <uint64_t>next_place[row]
        if place >= <uint64_t>n:
            return False
        next_place[row] += 1
        # The writes are scattered, so prefetch the destination of a later entry.
        row = <uint64_t>rows[min(e + NBF_LOOKAHEAD, n - 1)]
        if row < <uint64_t>next_place.shape[0]:
            NBF_PREFETCH(<uintptr_t>&out_values[0] + <uint64_t>next_place[row] * sizeof(double))
            NBF_PREFETCH(<uintptr_t>&out_columns[0] + <uint64_t>next_place[row] * sizeof(index))
        while compressed and column + 2 < columns.shape[0] and columns[column + 1] <= e:
            column += 1
        out_columns[place] = <index>column if compressed else columns[e]
        out_values[place] = values[e]
        allow_interrupt(e, 1 << 20)
    return True


def has_duplicates(const index[::1] starts, const index[::1] indices, Py_ssize_t limit):
    """Return whether a row of CSR, or a column of CSC, has an index twice, sorted or not."""
    cdef Py_ssize_t line, e, begin, end
    cdef Py_ssize_t[::1] last_line = None  # for each index; made only if a line is unsorted
    cdef uint64_t at
    cdef bint unsorted
    for line in range(starts.shape[0] - 1):
        begin = max(starts[line], 0)
        end = min(starts[line + 1], indices.shape[0])
        unsorted = False
        for e in range(begin + 1, end):
            unsorted |= indices[e] <= indices[e - 1]
        allow_interrupt(line, 1 << 12)
        if not unsorted:
            continue
        if last_line is None:
            last_line = np.full(limit, -1, np.intp)
        for e in range(begin, end):
            at = <uint64_t>indices[e]
            if at < <uint64_t>limit:
                if last_line[at] == line:
                    return True
                last_line[at] = line
    return False
