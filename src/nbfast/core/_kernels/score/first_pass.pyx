# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""A first pass for `predict`, in float32 and small integers.

It settles a row only if one class leads by more than a proven bound on the rounding of both this
pass and the float64 one. Any other row is scored by score/batch.pyx, so no label ever changes.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.math cimport INFINITY, NAN, fabs, floor
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uintptr_t
from libc.string cimport memchr, memcmp, memcpy, memset

import numpy as np

from ..common cimport (
    BY_CODE, BY_CUT, HAS_BAD_INDEX, HAS_FRACTION, HAS_NAN, MISSING, WANT_CLASS, ArrayView, Coder,
    Compiled, Encoding, Gaussians, Linear, Pair, Rules, encoding_of, model_of, require, round_up,
    scratch, start_of,
)
from ..encode.chunks cimport (
    CHUNK_ENTRIES, Chunk, SparseView, open_chunks, read_chunk, sparse_view_of,
)
from ..encode.column_tiles cimport (
    ROWS_AT_ONCE, Ahead, Bytes, Columns, bytes_room, column_bytes, find_negative, needed_of,
    read_bytes, read_floats, transposes, transposes_bytes, view_for,
)
from ..encode.pair_slots cimport COLUMN_PADDING, TILE_PAIRS, note_bins, read_pair_offsets
from ..encode.slots cimport count_keys, slot_of
from ..encode.tiles cimport (
    TILE_COLUMNS, TILE_ROWS, Block, address, block_at, inspect, is_fraction, offsets_room,
    read_offsets, source, tiles, value_at, view_of, widen,
)
from ..vector cimport (
    NBF_CACHE_LINE, NBF_DEEPEST_TREE, NBF_DOUBT, NBF_LOOKAHEAD, NBF_NAN_BYTE,
    NBF_PANEL_CLASSES, NBF_PREFETCH, NBF_ROW_GROUP, NBF_RUN_GROUP, NBF_RUN_LEVELS, NBF_U8,
    NBF_UNIT_ROWS, nbf_loops, nbf_tile, nbf_unit_strip, nbf_values, extension_of, simd, struct_of,
    use_simd,
)
from .row_terms cimport RowFunctions

use_simd(__package__)
cdef const RowFunctions* row_functions = <RowFunctions*>struct_of(
    __package__, "batch", "nbfast.rows"
)
cdef object score_rows = extension_of(__package__, "batch").score_rows

cdef enum:
    MOST_AHEAD = 1 << 18  # bytes that are prefetched, which the L2 cache should hold
    MOST_CELLS_ASIDE = 1 << 14


cdef object aligned_floats(Py_ssize_t rows, Py_ssize_t columns):
    """Return an uninitialised float32 matrix that starts on a cache line."""
    cdef bytearray memory = PyByteArray_FromStringAndSize(
        NULL, 4 * rows * columns + NBF_CACHE_LINE
    )
    cdef Py_ssize_t skipped = -<Py_ssize_t><char*>memory & (NBF_CACHE_LINE - 1)
    return np.ndarray((rows, columns), np.float32, memory, skipped)


include "costs.pxi"
include "run_tables.pxi"
include "across_rows.pxi"
include "across_classes.pxi"


cdef inline float limit_of(double least, double relative, double margin) noexcept nogil:
    """Return the cost that all other classes must exceed for the cheapest to be surely the best.

    Another's true cost is at least its own times (1 - relative), less the error, and the best one's
    is at most its own times (1 + relative), plus the error and what was dropped. A NaN or an
    overflow gives a limit that no cost exceeds.
    """
    cdef double limit = least * (1 + 2.2 * relative) + 1.1 * margin
    return <float>limit if limit < 1e37 and relative < 0.02 else <float>INFINITY


cdef Py_ssize_t rows_in_tile(Costs costs, Py_ssize_t group) noexcept:
    """Return how many rows a tile has, which is a multiple of `group`.

    Their costs should fit the L1 cache, unless there are many columns to add.
    """
    cdef Py_ssize_t most_costs = min(max(8192, 1024 * costs.model.n_columns), 131072)
    return max(min(most_costs // costs.width, <Py_ssize_t>TILE_ROWS) & -group, group)


@cython.final
cdef class Pass:
    """One run over a slice of rows. It writes their classes to `best`."""

    cdef Costs costs
    cdef const Compiled* model
    cdef Py_ssize_t[::1] best
    cdef AcrossRows across_rows
    cdef AcrossClasses across_classes
    cdef bytes memory
    cdef double* scores
    cdef double* aside
    cdef Py_ssize_t rows_aside[TILE_ROWS]
    cdef Py_ssize_t n_aside, most_aside
    cdef uint16_t doubtful[TILE_ROWS]
    cdef Py_ssize_t row_group, tile_rows, rechecked
    cdef int flags

    def __cinit__(self, Costs costs not None, best):
        cdef const Compiled* model = costs.model
        require(costs.usable)
        self.costs = costs
        self.model = model
        self.best = best
        self.row_group = <Py_ssize_t>NBF_ROW_GROUP if costs.across_rows else NBF_UNIT_ROWS
        cdef Py_ssize_t rows = min(
            rows_in_tile(costs, self.row_group), round_up(len(best), self.row_group)
        )
        cdef Py_ssize_t n_joint = model.encoding.n_joint_columns if model.encoding != NULL else 0
        self.most_aside = max(min(MOST_CELLS_ASIDE // model.n_columns, rows), 1)
        cdef Py_ssize_t cells = 0 if costs.sparse else self.most_aside * model.n_columns
        self.tile_rows = rows
        self.memory = scratch(8 * (model.width + cells) + rows * n_joint)
        self.scores = <double*>start_of(self.memory)
        self.aside = self.scores + model.width
        if costs.across_rows:
            self.across_rows = AcrossRows(costs, rows)
            self.across_rows.pair_bins = <uint8_t*>(self.aside + cells)
        if costs.across_classes:
            self.across_classes = AcrossClasses(costs, rows)
            self.across_classes.pair_bins = <uint8_t*>(self.aside + cells)

    cdef int all_flags(self) noexcept:
        return (
            self.flags | (self.across_rows.flags if self.costs.across_rows else 0)
            | (self.across_classes.flags if self.costs.across_classes else 0)
        )

    cdef void add_costs(self, const Columns* X, Py_ssize_t row, Py_ssize_t rows) noexcept nogil:
        """Compute the costs of a tile of dense rows.

        All the columns come before any pair, which needs their bins.
        """
        cdef const Compiled* model = self.model
        if self.costs.across_classes:
            self.across_classes.start(rows)
            self.across_classes.add_columns(X, row, rows)
        if self.costs.across_rows:
            self.across_rows.start(X, row, rows)
            if model.encoding != NULL and self.costs.runs.n_terms:
                self.across_rows.add_runs()
            if model.gaussians.count:
                self.across_rows.add_values(
                    model.gaussians.count, model.gaussians.sources, self.costs.centres
                )
            if model.linear.size:
                self.across_rows.add_values(model.linear.size, NULL, NULL)
        if self.costs.across_classes:
            self.across_classes.add_pairs(rows)

    cdef Py_ssize_t settle_across_rows(self, Py_ssize_t row, Py_ssize_t rows) noexcept nogil:
        """Write each row's class. List those in doubt, and return how many they are."""
        cdef float[:, ::1] by_class = self.across_rows.by_class, by_row
        cdef Py_ssize_t k, r
        if self.costs.across_classes:
            by_row = self.across_classes.by_row
            for k in range(by_class.shape[0]):
                for r in range(rows):
                    by_class[k, r] += by_row[r, k]
        # The limit is that of `limit_of`, and a little more since it is itself found in float32.
        return simd.wide.find_least(
            &by_class[0, 0], by_class.shape[1], by_class.shape[0], rows,
            <float>(1 + 2.5 * self.costs.relative),
            <float>(1.2 * (2 * self.costs.error + self.costs.dropped)), &self.best[row],
            self.doubtful,
        )

    cdef Py_ssize_t settle_across_classes(
        self, Py_ssize_t row, Py_ssize_t rows, const double* totals, const double* entries
    ) noexcept nogil:
        """Write each row's class from costs that lie by row, and return how many are in doubt.

        Those rows are listed in `doubtful`. `totals` and `entries` come from `add_sparse`, and are
        NULL for dense rows. Each step has its own loop, so that the CPU can overlap the rows.
        """
        cdef const float* by_row = &self.across_classes.by_row[0, 0]
        cdef Py_ssize_t* best = &self.best[row]
        cdef Py_ssize_t r, n_doubtful = 0, width = self.costs.width
        cdef double relative = self.costs.relative, error = 2 * self.costs.error
        cdef float limits[TILE_ROWS]
        for r in range(rows):
            limits[r] = simd.wide.least(by_row + r * width, width)
        for r in range(rows):
            limits[r] = limit_of(
                limits[r], relative + (entries[r] * ROUNDOFF if entries != NULL else 0),
                error + (totals[r] if totals != NULL else 1) * self.costs.dropped,
            )
        for r in range(rows):
            best[r] = simd.wide.only_within(by_row + r * width, width, limits[r])
            self.doubtful[n_doubtful] = <uint16_t>r
            n_doubtful += best[r] < 0
        return n_doubtful

    cdef inline bint pays(self, Py_ssize_t rows_done) noexcept nogil:
        """Return whether the pass still saves time: at most about one row in 8 was in doubt."""
        return 8 * self.rechecked <= rows_done + 128

    cdef int set_aside(self, const Columns* X, Py_ssize_t r) except -1 nogil:
        """Copy a row that is in doubt while it is in the cache. Such rows are scored together."""
        cdef Py_ssize_t j, n = self.model.n_columns
        cdef double* row = self.aside + self.n_aside * n
        if X.are_apart:
            for j in range(n):
                row[j] = value_at(&X.views[j], r, j)
        else:
            widen(X.views.type, address(X.views, r, 0), n, X.views.column_step, row, 1)
        self.rows_aside[self.n_aside] = r
        self.n_aside = self.n_aside + 1
        self.rechecked = self.rechecked + 1
        if self.n_aside == self.most_aside:
            with gil:
                self.recheck()
        return 0

    cdef int recheck(self) except -1:
        """Score the rows that were set aside exactly, and write their classes."""
        cdef Py_ssize_t i, skipped = <char*>self.aside - <char*>self.memory
        rows = np.ndarray((self.n_aside, self.model.n_columns), float, self.memory, skipped)
        found = np.empty(self.n_aside, np.intp)
        self.flags |= score_rows(rows, None, self.costs.kernel, WANT_CLASS, found)
        for i, class_id in enumerate(found.tolist()):
            self.best[self.rows_aside[i]] = class_id
        self.n_aside = 0
        return 0

    cdef Py_ssize_t run_dense(self, const Columns* X) except -1 nogil:
        """Settle dense rows for as long as the pass pays, and return how many are done."""
        cdef Py_ssize_t i, n_doubtful, rows, row, done = 0
        while done < X.rows and X.rows >= self.row_group and self.pays(done):
            rows = min(self.tile_rows, max((X.rows - done) & -self.row_group, self.row_group))
            row = min(done, X.rows - rows)  # the last tile overlaps the one before
            self.add_costs(X, row, rows)
            if self.costs.across_rows:
                n_doubtful = self.settle_across_rows(row, rows)
            else:
                n_doubtful = self.settle_across_classes(row, rows, NULL, NULL)
            done = row + rows
            for i in range(n_doubtful):
                if not self.pays(done):
                    return row + self.doubtful[i]
                self.set_aside(X, row + self.doubtful[i])
        return done

    cdef Py_ssize_t run_sparse(self, const SparseView* X) noexcept nogil:
        """Settle sparse rows for as long as the pass pays, and return how many are done."""
        cdef Py_ssize_t i, r, rows, row = 0
        cdef double totals[TILE_ROWS]
        cdef double entries[TILE_ROWS]
        while row < self.best.shape[0] and self.pays(row):
            rows = min(self.tile_rows, self.best.shape[0] - row)
            memset(totals, 0, 8 * rows)
            memset(entries, 0, 8 * rows)
            self.across_classes.start(rows)
            self.across_classes.add_sparse(X, row, rows, totals, entries)
            if self.across_classes.flags & HAS_BAD_INDEX:
                return row
            for i in range(self.settle_across_classes(row, rows, totals, entries)):
                r = row + self.doubtful[i]
                if not self.pays(row + rows):
                    return r
                self.flags |= row_functions.score_sparse(self.model, X, r, self.scores)
                self.flags |= row_functions.conclude(
                    self.model, NULL, self.scores, WANT_CLASS, &self.best[r]
                )
                self.rechecked += 1
            row += rows
        return row


def settle_rows(X, Costs costs, best):
    """Write the class of dense rows, for as long as the first pass pays.

    X is a matrix, or a tuple of columns. Returns how many of the first rows are done, and the
    flags of what X holds.
    """
    cdef Pass run = Pass(costs, best)
    cdef tuple arrays = X if type(X) is tuple else (X,)
    cdef bytes memory = scratch(len(arrays) * sizeof(ArrayView))
    cdef ArrayView* views = <ArrayView*>start_of(memory)
    cdef Columns columns = Columns(views, arrays is X, len(best))
    cdef Py_ssize_t j, done
    require(not costs.sparse and len(arrays) > 0)
    for j in range(len(arrays)):
        views[j] = view_of(arrays[j])
        if columns.are_apart:
            require(views[j].rows == 1)
            # Stand the array up as a column. With a step of 0, any column index reads it.
            views[j].rows = views[j].columns
            views[j].row_step = views[j].column_step
            views[j].columns = len(arrays)
            views[j].column_step = 0
        require(views[j].rows == columns.rows and views[j].columns == run.model.n_columns)
    with nogil:
        done = run.run_dense(&columns)
    if run.n_aside:
        run.recheck()
    return done, run.all_flags()


def settle_entries(starts, indices, values, Costs costs, best):
    """Write the class of a CSR matrix's rows, for as long as the first pass pays.

    Returns how many of the first rows are done, and the flags of what they hold.
    """
    cdef Pass run = Pass(costs, best)
    cdef SparseView view = sparse_view_of(starts, indices, values, run.model.linear.size)
    cdef Py_ssize_t done
    require(len(starts) == len(best) + 1 and costs.sparse)
    with nogil:
        done = run.run_sparse(&view)
    return done, run.all_flags()
