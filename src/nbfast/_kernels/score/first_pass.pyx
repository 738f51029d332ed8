# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""A first pass for `predict`, in float32 and uint16.

It settles a row only if one class leads by more than a proven bound on the rounding of both this
pass and the float64 one. Any other row is scored by score/batch.pyx, so no label ever changes.
"""

from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from ..common cimport (
    HAS_BAD_INDEX, WANT_CLASS, ArrayView, Coder, Compiled, Encoding, Gaussians, Pair, Rules,
    encoding_of, model_of, require, scratch, start_of,
)
from ..encode.chunks cimport (
    CHUNK_ENTRIES, Chunk, SparseView, open_chunks, read_chunk, sparse_view_of,
)
from ..encode.pair_slots cimport TILE_PAIRS, note_bins, read_pair_offsets
from ..encode.tiles cimport (
    TILE_COLUMNS, TILE_ROWS, Block, block_at, offsets_room, read_offsets, read_values, tiles,
    view_of,
)
from ..vector cimport NBF_ROUGH_ROWS, nbf_loops, nbf_rough, nbf_tile, simd, struct_of, use_simd
from .row_terms cimport RowFunctions

use_simd(__package__)
cdef const RowFunctions* score_pyx = <RowFunctions*>struct_of(__package__, "batch", "nbfast.rows")

include "costs.pxi"


cdef inline float limit_of(double least, double relative, double margin) noexcept nogil:
    """The class that costs `least` is the best, whatever the rounding, if all others exceed this.

    Another's true cost is at least its own times (1 - relative), less the error, and the best one's
    is at most its own times (1 + relative), plus the error and what was dropped. A NaN or an
    overflow gives a limit that no cost exceeds.
    """
    cdef double limit = least * (1 + 2.2 * relative) + 1.1 * margin
    return <float>limit if limit < 1e37 and relative < 0.02 else <float>INFINITY


cdef class Pass:
    """One run over a slice of rows, and the room in which it works."""

    cdef Costs costs
    cdef const Compiled* model
    cdef Py_ssize_t[::1] best
    cdef float[:, ::1] sums
    cdef bytes memory
    cdef double* scores
    cdef double* values
    cdef float* narrowed
    cdef uint32_t* offsets
    cdef uint8_t* bins
    cdef Py_ssize_t block_rows, rechecked
    cdef int flags

    def __cinit__(self, Costs costs not None, best, bint in_rows):
        cdef const Compiled* model = costs.model
        cdef Py_ssize_t rows = TILE_ROWS
        require(costs.usable)
        self.costs, self.model, self.best = costs, model, best
        if model.encoding == NULL and in_rows and model.n_columns >= 32:
            rows = 32 if costs.width <= 32 else 64  # so that the input stays in the L1 cache
        cdef Py_ssize_t most_sums = min(max(8192, 1024 * model.n_columns), 131072)
        rows = self.block_rows = max(min(rows, most_sums // costs.width) & ~7, 8)
        self.sums = np.empty((rows, costs.width), np.float32)
        cdef Py_ssize_t cells = max(rows * TILE_COLUMNS, CHUNK_ENTRIES)
        cdef Py_ssize_t paired = rows * model.encoding.n_paired if model.encoding != NULL else 0
        self.memory = scratch(12 * cells + 4 * offsets_room(rows) + 8 * model.width + paired)
        self.values = <double*>start_of(self.memory)
        self.narrowed = <float*>(self.values + cells)
        self.offsets = <uint32_t*>(self.narrowed + cells)
        self.scores = <double*>(self.offsets + offsets_room(rows))
        self.bins = <uint8_t*>(self.scores + model.width)

    cdef inline void start(self, Py_ssize_t rows) noexcept nogil:
        cdef Py_ssize_t done = 1, size = 4 * self.costs.width
        memcpy(&self.sums[0, 0], self.costs.start, size)
        while done < rows:
            memcpy(&self.sums[done, 0], &self.sums[0, 0], min(done, rows - done) * size)
            done *= 2

    cdef inline void settle(
        self, Py_ssize_t row, Py_ssize_t rows, const float* limits
    ) noexcept nogil:
        """Write each row's class, or a negative number. In a loop of its own, the rows overlap."""
        cdef const float* sums = &self.sums[0, 0]
        cdef Py_ssize_t* best = &self.best[row]
        cdef Py_ssize_t r, width = self.costs.width
        for r in range(rows):
            best[r] = simd.wide.only_within(sums + r * width, width, limits[r])

    cdef inline bint pays(self, Py_ssize_t rows_done) noexcept nogil:
        """A row that is scored twice costs several times what a batch's row does."""
        return 8 * self.rechecked <= rows_done + 128

    cdef inline void conclude(self, const ArrayView* row, Py_ssize_t* best) noexcept nogil:
        self.flags |= score_pyx.conclude(self.model, row, self.scores, WANT_CLASS, best)
        self.rechecked += 1

    cdef void recheck(self, const ArrayView* X, Py_ssize_t r) noexcept nogil:
        cdef ArrayView row = X[0]
        row.cells, row.rows = X.cells + r * X.row_step, 1
        self.flags |= score_pyx.score_dense(self.model, &row, self.scores)
        self.conclude(&row, &self.best[r])

    cdef inline void add_offsets(self, const nbf_tile* tile) noexcept nogil:
        cdef const nbf_loops* loops = simd.wide if self.costs.width > 8 else simd.narrow
        cdef Py_ssize_t r, vectors, k = 0
        cdef nbf_rough strip
        strip.tile, strip.width, strip.unit = tile[0], self.costs.width, self.costs.unit
        strip.saturates = not self.model.bounded
        while k < strip.width:
            vectors = min((strip.width - k) // loops.float_lanes, 4)
            strip.table = self.costs.units + k
            for r in range(tile.rows // NBF_ROUGH_ROWS):
                r *= NBF_ROUGH_ROWS
                loops.rough_lookups(&strip, r, vectors, &self.sums[r, k])
            k, strip.tile.ahead_step = k + vectors * loops.float_lanes, 0

    cdef void add_lookups(self, const ArrayView* X, Py_ssize_t row, Py_ssize_t rows) noexcept nogil:
        cdef const Encoding* encoding = self.costs.encoding
        cdef Py_ssize_t across, columns = self.costs.lookup_columns
        cdef nbf_tile tile
        cdef Block block
        for across in range(tiles(encoding.count, columns)):
            block = block_at(row, rows, across, columns, encoding.count, encoding.sources)
            self.flags |= read_offsets(X, &block, encoding, self.offsets, &tile)
            note_bins(encoding, &block, &tile, self.bins)
            self.add_offsets(&tile)
        for across in range(tiles(encoding.n_pairs, TILE_PAIRS)):
            block = block_at(row, rows, across, TILE_PAIRS, encoding.n_pairs, NULL)
            read_pair_offsets(encoding, &block, self.bins, self.offsets, &tile)
            self.add_offsets(&tile)

    cdef void add_values(
        self, const ArrayView* X, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t count,
        const Py_ssize_t* sources,
    ) noexcept nogil:
        """Add the linear terms, or the Gaussian ones."""
        cdef const nbf_loops* loops = simd.wide
        cdef const double* centre = self.costs.centre
        cdef Py_ssize_t across, k, r, vectors, at, n, most_vectors = 3 if centre == NULL else 2
        cdef nbf_rough strip
        cdef nbf_tile tile
        cdef Block block
        cdef double threshold = self.model.rules.threshold  # `narrow` applies it, at no cost
        cdef Rules checks = Rules(self.model.rules.refused, NAN)
        strip.width = self.costs.width
        for across in range(tiles(count, TILE_COLUMNS)):
            block = block_at(row, rows, across, TILE_COLUMNS, count, sources)
            self.flags |= read_values(X, &block, &checks, False, True, self.values, &tile)
            n = tile.columns
            if centre == NULL and tile.row_step == n:
                loops.narrow(<const double*>tile.cells, NULL, threshold, rows * n, self.narrowed)
            else:
                for r in range(rows):
                    loops.narrow(
                        <const double*>tile.cells + r * tile.row_step,
                        centre + block.first if centre != NULL else NULL, threshold, n,
                        self.narrowed + r * n,
                    )
            strip.tile, k = nbf_tile(self.narrowed, rows, n, n, 1, tile.ahead, tile.ahead_step), 0
            while k < self.model.n_classes:
                vectors = min(tiles(self.model.n_classes - k, loops.float_lanes), most_vectors)
                at = block.first * strip.width + k
                strip.table = self.costs.lines + at
                strip.shift = self.costs.shift + at if centre != NULL else NULL
                for r in range(rows // NBF_ROUGH_ROWS):
                    r *= NBF_ROUGH_ROWS
                    loops.rough_values(&strip, r, vectors, &self.sums[r, k])
                k, strip.tile.ahead_step = k + vectors * loops.float_lanes, 0

    cdef Py_ssize_t run_dense(self, const ArrayView* X) noexcept nogil:
        cdef const Compiled* model = self.model
        cdef float[:, ::1] sums = self.sums
        cdef Py_ssize_t[::1] best = self.best
        cdef double relative = self.costs.relative
        cdef double margin = 2 * self.costs.error + self.costs.dropped
        cdef float limits[TILE_ROWS]
        cdef Py_ssize_t r, rows, row = 0
        while X.rows - row >= NBF_ROUGH_ROWS and self.pays(row):
            rows = min(self.block_rows, (X.rows - row) & ~7)
            self.start(rows)
            if model.gaussians.count:
                self.add_values(X, row, rows, model.gaussians.count, model.gaussians.sources)
            if model.encoding != NULL:
                self.add_lookups(X, row, rows)
            if model.linear.size:
                self.add_values(X, row, rows, model.linear.size, NULL)
            for r in range(rows):
                limits[r] = simd.wide.least(&sums[r, 0], sums.shape[1])
            for r in range(rows):
                limits[r] = limit_of(limits[r], relative, margin)
            self.settle(row, rows, limits)
            for r in range(row, row + rows):
                if best[r] < 0:
                    if not self.pays(row + rows):
                        return r
                    self.recheck(X, r)
            row += rows
        return row

    cdef Py_ssize_t run_sparse(self, const SparseView* X) noexcept nogil:
        cdef const Compiled* model = self.model
        cdef Py_ssize_t r, at, begin, rows, row = 0, n = model.n_classes
        cdef double totals[TILE_ROWS]
        cdef double entries[TILE_ROWS]
        cdef float limits[TILE_ROWS]
        cdef nbf_rough strip
        cdef Chunk chunk
        strip.table, strip.unit, strip.classes = self.costs.units, self.costs.unit, n
        strip.line_step = self.costs.line_step
        while row < self.best.shape[0] and self.pays(row):
            rows = min(self.block_rows, self.best.shape[0] - row)
            self.start(rows)
            memset(totals, 0, 8 * rows)
            memset(entries, 0, 8 * rows)
            open_chunks(X, row, &chunk)
            while chunk.next_row < row + rows:
                self.flags |= read_chunk(X, row + rows, &model.rules, &chunk)
                if self.flags & HAS_BAD_INDEX:
                    return row
                simd.wide.narrow(chunk.values, NULL, NAN, chunk.starts[chunk.rows], self.narrowed)
                for r in range(chunk.rows):
                    at, begin = chunk.first - row + r, chunk.starts[r]
                    entries[at] += chunk.starts[r + 1] - begin + 2
                    totals[at] += simd.wide.rough_entries(
                        &strip, chunk.indices + begin, self.narrowed + begin,
                        chunk.starts[r + 1] - begin, &self.sums[at, 0],
                        chunk.values_ahead + 8 * begin,
                    )
            for r in range(rows):
                limits[r] = limit_of(
                    simd.wide.least(&self.sums[r, 0], self.costs.width),
                    self.costs.relative + entries[r] * ROUNDOFF,
                    2 * self.costs.error + totals[r] * self.costs.dropped,
                )
            self.settle(row, rows, limits)
            for r in range(rows):
                if self.best[row + r] < 0:
                    if not self.pays(row + rows):
                        return row + r
                    self.flags |= score_pyx.score_sparse(model, X, row + r, self.scores)
                    self.conclude(NULL, &self.best[row + r])
            row += rows
        return row


def settle_rows(X, Costs costs, best):
    """Write the class of dense rows, for as long as the first pass pays.

    Returns how many of the first rows are done, and the flags of what X holds.
    """
    cdef ArrayView view = view_of(X)
    cdef Pass run = Pass(costs, best, view.column_step == view.size)
    cdef Py_ssize_t done
    require(view.rows == len(best) and view.columns == run.model.n_columns and not costs.sparse)
    with nogil:
        done = run.run_dense(&view)
    return done, run.flags


def settle_entries(starts, indices, values, Costs costs, best):
    """The same for the rows of a CSR matrix."""
    cdef Pass run = Pass(costs, best, False)
    cdef SparseView view = sparse_view_of(starts, indices, values, run.model.linear.size)
    cdef Py_ssize_t done
    require(len(starts) == len(best) + 1 and costs.sparse)
    with nogil:
        done = run.run_sparse(&view)
    return done, run.flags
