# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Grows a fern, counts its cells, and leaves rows out of them. docs/model.md has the formulas."""

cimport cython
from libc.math cimport log1p
from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memcmp, memcpy, memset

import numpy as np

from ...core._kernels.common cimport MOST_FERN_TESTS, Test, require, scratch, start_of
from ...core._kernels.encode.fern_cells cimport checked_tests, find_cells, passes
from ...core._kernels.encode.tiles cimport TILE_ROWS, tiles

include "fern_growth.pxi"


def fern_cells(const uint8_t[:, ::1] bins, const int32_t[:, ::1] tests):
    """Return the cell of one fern that each row falls in. `bins` is columns by rows."""
    cdef const Test* checked = checked_tests(tests, bins.shape[0])
    cdef Py_ssize_t tile, row, n_rows = bins.shape[1]
    cdef uint16_t[::1] cells = np.empty(n_rows, np.uint16)
    require(tests.shape[0] <= MOST_FERN_TESTS)
    with nogil:
        for tile in range(tiles(n_rows, TILE_ROWS)):
            row = tile * TILE_ROWS
            find_cells(
                checked, tests.shape[0], &bins[0, row], n_rows,
                min(n_rows - row, <Py_ssize_t>TILE_ROWS), &cells[row],
            )
    return cells.base


cdef int check_rows(
    const uint16_t[::1] cells, Py_ssize_t n_cells, const int32_t[::1] class_ids,
    Py_ssize_t n_classes,
) except -1:
    cdef Py_ssize_t r
    cdef bint fits = True
    require(cells.shape[0] == class_ids.shape[0] < 1 << 31)
    with nogil:
        for r in range(cells.shape[0]):
            fits &= (cells[r] < n_cells) & (<size_t>class_ids[r] < <size_t>n_classes)
    return require(fits)


cdef void sort_by_cell(
    const uint16_t[::1] cells, int32_t[::1] ends, int32_t[::1] order
) noexcept nogil:
    """Write the rows' numbers to `order`, sorted by cell, and where each cell ends to `ends`.

    This is a counting sort, and `ends` must start as zeros.
    """
    cdef Py_ssize_t r, cell
    cdef int32_t size, total = 0
    for r in range(cells.shape[0]):
        ends[cells[r]] += 1
    for cell in range(ends.shape[0]):
        size, ends[cell] = ends[cell], total
        total += size
    for r in range(cells.shape[0]):
        order[ends[cells[r]]] = <int32_t>r
        ends[cells[r]] += 1


def count_cells(
    const uint16_t[::1] cells, Py_ssize_t n_cells, const int32_t[::1] class_ids,
    const double[::1] weights, Py_ssize_t n_classes,
):
    """Return the rows' weight by cell and class, without zeros, as (starts, classes, counts)."""
    check_rows(cells, n_cells, class_ids, n_classes)
    require(weights.shape[0] == cells.shape[0])
    cdef Py_ssize_t most = min(cells.shape[0], n_cells * n_classes)
    cdef int32_t[::1] ends = np.zeros(n_cells, np.int32), order = np.empty(len(cells), np.int32)
    cdef int32_t[::1] classes = np.empty(most, np.int32)
    cdef Py_ssize_t[::1] starts = np.zeros(n_cells + 1, np.intp)
    cdef Py_ssize_t[::1] entry_of = np.full(n_classes, -1, np.intp)
    cdef double[::1] counts = np.zeros(most)
    cdef Py_ssize_t cell, i, r, k, n = 0
    with nogil:
        sort_by_cell(cells, ends, order)
        for cell in range(n_cells):
            for i in range(ends[cell - 1] if cell else 0, ends[cell]):
                r = order[i]
                k = class_ids[r]
                if weights[r] > 0:
                    # The class has no entry yet, or its last one belongs to an earlier cell.
                    if entry_of[k] < starts[cell]:
                        entry_of[k], classes[n], n = n, <int32_t>k, n + 1
                    counts[entry_of[k]] += weights[r]
            starts[cell + 1] = n
    return starts.base, classes.base[:n], counts.base[:n]


def leave_out(
    const uint16_t[::1] cells, taken, const float[::1] factors, entries,
    const double[::1] per_count, float[:, ::1] out,
):
    """Write each row's evidence from one fern, with the row itself left out of the counts.

    out[k, row] = factors[row] * ln(1 + per_count[k] * the count of class k in the row's cell).

    The counts are one fern's `entries`, less what `taken` has for the row. `out` starts as zeros.
    """
    cdef const Py_ssize_t[::1] starts = entries.starts, taken_starts = taken.starts
    cdef const int32_t[::1] classes = entries.classes, taken_classes = taken.classes
    cdef const double[::1] counts = entries.values, taken_weights = taken.values
    cdef Py_ssize_t r, e, t, k, n_rows = cells.shape[0], n_classes = per_count.shape[0]
    cdef float evidence
    # Tabulate each entry's evidence, and its evidence with one row less, which is the usual case.
    scaled = np.maximum(entries.values - [[0], [1]], 0) * per_count.base[entries.classes]
    cdef const float[:, ::1] logs = np.log1p(scaled).astype(np.float32)
    require(cells.base.max(initial=0) < starts.shape[0] - 1)
    require(out.shape[0] == n_classes and out.shape[1] == taken.size == len(factors) == n_rows)
    require(entries.classes.min(initial=0) >= 0 and classes.shape[0] == counts.shape[0])
    require(0 <= entries.starts.min() and entries.starts.max() <= counts.shape[0])
    require(0 <= taken.starts.min() and taken.starts.max() <= len(taken_classes))
    require(len(taken_classes) == len(taken_weights))
    with nogil:
        for r in range(n_rows):
            if not factors[r]:
                continue
            for e in range(starts[cells[r]], starts[cells[r] + 1]):
                k = classes[e]
                evidence = logs[0, e]
                for t in range(taken_starts[r], taken_starts[r + 1]):
                    if taken_classes[t] == k and taken_weights[t] == 1:
                        evidence = logs[1, e]
                    elif taken_classes[t] == k:
                        evidence = log1p(max(counts[e] - taken_weights[t], 0.0) * per_count[k])
                out[k, r] = factors[r] * evidence
