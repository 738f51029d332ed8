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

cdef enum:
    MOST_CELLS = 1 << 16  # of one fern, as a uint16 numbers them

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


def count_cells(
    const uint16_t[::1] cells, const Py_ssize_t[::1] by_class, const int32_t[::1] class_ids,
    const double[::1] weights,
):
    """Return the cells that have rows, and their weight by class as (starts, classes, counts).

    `by_class` lists the rows to count in the order of their classes. So a cell's entry for the
    class in hand, if it has one, is its latest.
    """
    cdef Py_ssize_t i, n_rows = by_class.shape[0]
    require(cells.shape[0] == class_ids.shape[0] == weights.shape[0] and n_rows < 1 << 30)
    require(0 <= by_class.base.min(initial=0) and by_class.base.max(initial=-1) < cells.shape[0])
    # Entries are numbered from 1, and each has the number of the one before it in its cell.
    cdef int32_t[::1] latest = np.zeros(MOST_CELLS, np.int32)
    cdef int32_t[::1] earlier = np.empty(n_rows + 2, np.int32)
    cdef int32_t[::1] first_row = np.empty(n_rows + 2, np.int32)
    cdef double[::1] sums = np.zeros(n_rows + 2)
    cdef int32_t e, class_id = -1, n_before_class = 0, n_entries = 0
    cdef Py_ssize_t row
    cdef bint is_new
    with nogil:
        for i in range(n_rows):
            row = by_class[i]
            if class_ids[row] != class_id:
                class_id = class_ids[row]
                n_before_class = n_entries
            # New entries come in no order, so one is always prepared, and is kept if it is needed.
            e = latest[cells[row]]
            earlier[n_entries + 1] = e
            first_row[n_entries + 1] = <int32_t>row
            is_new = e <= n_before_class
            n_entries += is_new
            e += is_new * (n_entries - e)
            latest[cells[row]] = e
            sums[e] += weights[row]

    cdef uint16_t[::1] filled = np.empty(n_entries, np.uint16)
    cdef Py_ssize_t[::1] starts = np.zeros(n_entries + 1, np.intp)
    cdef int32_t[::1] classes = np.empty(n_entries, np.int32)
    cdef double[::1] counts = np.empty(n_entries)
    cdef Py_ssize_t n_cells = 0, n_written = 0
    with nogil:
        for i in range(1, n_entries + 1):
            if earlier[i]:  # the cell has been listed, at its first entry
                continue
            filled[n_cells] = cells[first_row[i]]
            e = latest[filled[n_cells]]
            while e:
                classes[n_written] = class_ids[first_row[e]]
                counts[n_written] = sums[e]
                n_written += 1
                e = earlier[e]
            n_cells += 1
            starts[n_cells] = n_written
    return filled.base[:n_cells], (starts.base[:n_cells + 1], classes.base, counts.base)


def leave_out(
    const uint16_t[::1] cells, taken, const float[::1] factors, filled, entries,
    const double[::1] per_count, float[:, ::1] out,
):
    """Write each row's evidence from one fern, with the row itself left out of the counts.

    out[k, row] = factors[row] * ln(1 + per_count[k] * the count of class k in the row's cell).

    The counts are the `entries` of the fern's `filled` cells, less what `taken` has for the row.
    `out` starts as zeros.
    """
    cdef const Py_ssize_t[::1] starts = entries.starts, taken_starts = taken.starts
    cdef const int32_t[::1] classes = entries.classes, taken_classes = taken.classes
    cdef const double[::1] counts = entries.values, taken_weights = taken.values
    cdef Py_ssize_t r, e, t, k, table_row, n_rows = cells.shape[0], n_classes = per_count.shape[0]
    cdef float evidence
    # Tabulate each entry's evidence, and its evidence with one row less, which is the usual case.
    scaled = np.maximum(entries.values - [[0], [1]], 0) * per_count.base[entries.classes]
    cdef const float[:, ::1] logs = np.log1p(scaled).astype(np.float32)
    cdef int32_t[::1] table_row_of = np.full(MOST_CELLS, -1, np.int32)
    table_row_of.base[filled] = np.arange(entries.size)
    require(out.shape[0] == n_classes and out.shape[1] == taken.size == len(factors) == n_rows)
    require(entries.classes.min(initial=0) >= 0 and classes.shape[0] == counts.shape[0])
    require(0 <= entries.starts.min() and entries.starts.max() <= counts.shape[0])
    require(0 <= taken.starts.min() and taken.starts.max() <= len(taken_classes))
    require(len(taken_classes) == len(taken_weights))
    with nogil:
        for r in range(n_rows):
            table_row = table_row_of[cells[r]]
            if not factors[r] or table_row < 0:
                continue
            for e in range(starts[table_row], starts[table_row + 1]):
                k = classes[e]
                evidence = logs[0, e]
                for t in range(taken_starts[r], taken_starts[r + 1]):
                    if taken_classes[t] == k and taken_weights[t] == 1:
                        evidence = logs[1, e]
                    elif taken_classes[t] == k:
                        evidence = log1p(max(counts[e] - taken_weights[t], 0.0) * per_count[k])
                out[k, r] = factors[r] * evidence
