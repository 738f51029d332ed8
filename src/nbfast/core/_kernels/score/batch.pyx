# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Computes the log-posterior and its argmax a block of rows at a time.

No matrix is made but the output. The functions that read X return the HAS_ flags of what it holds.

Batches, array rows and the C interface all run this code. For a dict or a list,
nbfast/_kernels/row/estimates.pxi adds the same terms in the same order, and concludes here. So
they all agree to the bit.
"""

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs, log
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.string cimport memset

import numpy as np

from ..common cimport (
    HAS_BAD_INDEX, HAS_NAN, HAS_OVERFLOW, MOST_FERN_TESTS, MOST_FERNS, MOST_JOINT_COLUMNS,
    STAND_INS, WANT_CLASS, WANT_JOINT, WANT_LOG_PROBA, ArrayView, CellGroup, Compiled, Encoding,
    FernEntry, Ferns, Gaussians, Linear, Rules, SharedGaussian, Test, encoding_of, model_of,
    require, round_up, scratch, start_of,
)
from ..encode.chunks cimport Chunk, SparseView, open_chunks, read_chunk, sparse_view_of
from ..encode.fern_cells cimport checked_tests, find_cells, passes
from ..encode.pair_slots cimport TILE_PAIRS, note_bins, read_pair_offsets
from ..encode.tiles cimport (
    TILE_COLUMNS, TILE_ROWS, Block, block_at, cell, check_sources, lookup_width, matrix_of,
    offsets_room, read_offsets, read_values, source, tiles, value_at, view_of,
)
from ..vector cimport (
    NBF_CACHE_LINE, NBF_GAUSSIAN, NBF_LOOKUP, NBF_MOST_LANES, NBF_PANEL_ROWS, NBF_PANEL_VECTORS,
    NBF_PREFETCH, NBF_PRODUCT, NBF_WIDE_LOOKUP, nbf_loops, nbf_panel, nbf_strip, nbf_tile, simd,
    use_simd,
)
from .row_terms cimport (
    RowFunctions, Totals, add_count, add_scores, add_totals, as_measurement, log_density,
    odds_of, subtract_squares,
)

use_simd(__package__)

include "../float64_buffer.pxi"
include "ferns.pxi"
include "tables.pxi"
include "terms.pxi"


cdef enum:
    FEW_SCORES = 12  # up to so many are compared without a call of the vector loops


# The class with the largest score, and that score.
cdef struct Best:
    Py_ssize_t index
    double score


cdef inline Best argmax(const double* by_class, Py_ssize_t n, Py_ssize_t width) noexcept nogil:
    """Return the first of the largest of `n` scores, which must be padded to `width` with -inf."""
    cdef Py_ssize_t k, best = 0, other
    cdef double largest = by_class[0], second
    if width > FEW_SCORES:
        largest = simd.wide.largest(by_class, width)
        best = min(simd.wide.find(by_class, width, largest), n - 1)  # only NaN is not found
        return Best(best, largest)
    # The better of each pair meets the best so far: in arithmetic, as a branch is mispredicted.
    best = by_class[1] > largest
    largest = by_class[1] if by_class[1] > largest else largest
    for k in range(1, (n + 1) >> 1):
        other = 2 * k + (by_class[2 * k + 1] > by_class[2 * k])
        second = by_class[2 * k + 1] if by_class[2 * k + 1] > by_class[2 * k] else by_class[2 * k]
        best = max(best, other & -<Py_ssize_t>(second > largest))
        largest = second if second > largest else largest
    return Best(best, largest)


cdef int resolve_infinite(const Compiled* model, double* by_class, Best* best) noexcept nogil:
    """Rewrite the scores of a row whose best is not finite, and decide again."""
    cdef int flags = HAS_OVERFLOW if model.bounded or best.score != best.score else 0
    cdef Py_ssize_t k
    for k in range(model.width):
        if best.score > 0:  # the classes that are certain share the probability
            by_class[k] = 0 if by_class[k] > DBL_MAX else -INFINITY
        else:  # every class is impossible
            by_class[k] = model.log_prior[k]
    best[0] = argmax(by_class, model.n_classes, model.width)
    return flags


cdef inline int decide(const Compiled* model, double* by_class, Best* best) noexcept nogil:
    """Find one row's maximum a posteriori class, and return the flags."""
    best[0] = argmax(by_class, model.n_classes, model.width)
    return 0 if fabs(best.score) <= DBL_MAX else resolve_infinite(model, by_class, best)


cdef int decide_rows(
    const Compiled* model, double[:, ::1] scores, Py_ssize_t[::1] classes
) noexcept nogil:
    """Write each row's best class. Only a row whose best is not finite goes through `decide`."""
    cdef Py_ssize_t r, n = model.n_classes, width = model.width
    cdef Best best, resolved
    cdef int flags = 0
    for r in range(scores.shape[0]):
        if width == 2:  # as constants, they leave one comparison
            best = argmax(&scores[r, 0], 2, 2)
        else:
            best = argmax(&scores[r, 0], n, width)
        classes[r] = best.index
        if not fabs(best.score) <= DBL_MAX:
            flags |= decide(model, &scores[r, 0], &resolved)
            classes[r] = resolved.index
    return flags


cdef inline void apply_vetoes(const Compiled* model, double* by_class) noexcept nogil:
    """Rule out each class whose second score is negative, and turn those scores into padding.

    See Bernoulli in _sklearn/sums.py for the model that has such scores.
    """
    cdef Py_ssize_t k
    for k in range(model.n_classes):
        if by_class[model.n_classes + k] < 0:
            by_class[k] = -INFINITY
        by_class[model.n_classes + k] = -INFINITY


cdef inline int begin_numbers(
    const Compiled* model, const ArrayView* X, Py_ssize_t row, double* by_class, int want,
    double* out
) noexcept nogil:
    """Subtract a row's best score from all its scores, so that no exp overflows.

    For WANT_JOINT, `out` gets the joint log-probabilities, with the shared Gaussians unless X is
    NULL. For WANT_LOG_PROBA it gets the shifted scores, which `normalise` finishes.
    """
    cdef Py_ssize_t j, k
    cdef const SharedGaussian* shared
    cdef Best best
    cdef double x, common = 0
    if want == WANT_JOINT:
        if X != NULL:
            for j in range(model.gaussians.n_shared):
                shared = &model.gaussians.shared[j]
                x = as_measurement(model, value_at(X, row, <Py_ssize_t>shared.source))
                common += log_density(x, shared.mean, shared.scale, shared.log_norm)
        for k in range(model.n_classes):
            out[k] = by_class[k] + common
    cdef int flags = decide(model, by_class, &best)
    cdef double top = best.score
    for k in range(model.width):
        by_class[k] -= top
    if want == WANT_LOG_PROBA:
        for k in range(model.n_classes):
            out[k] = by_class[k]
    return flags


cdef inline void normalise(const double* odds, Py_ssize_t n, int want, double* out) noexcept nogil:
    """Finish a row's probabilities or their logs in `out`, from its exponentiated scores.

    Two running sums halve the wait for the total.
    """
    cdef double even = 0, odd = 0
    cdef Py_ssize_t k
    for k in range((n + 1) >> 1):  # the padding after an odd number of classes is 0
        even = even + odds[2 * k]
        odd = odd + odds[2 * k + 1]
    cdef double scale = log(even + odd) if want == WANT_LOG_PROBA else 1 / (even + odd)
    if want == WANT_LOG_PROBA:
        for k in range(n):
            out[k] -= scale
    else:
        for k in range(n):
            out[k] = odds[k] * scale


cdef enum:
    # Rows of at least WIDE_ROW values, with at most SMALL_WIDTH scores, go in short blocks.
    WIDE_ROW = 32
    SMALL_WIDTH = 24
    SHORT_BLOCK = 48
    # A block has so many scores for each column of X, within these two limits.
    SCORES_PER_COLUMN = 1024
    LEAST_SCORES = 1 << 12
    MOST_SCORES = 1 << 17


cdef Py_ssize_t rows_in_block(const Compiled* model) noexcept:
    """Return how many rows to score together.

    Many rows make the most of a large table. With a small table, a short block keeps the input in
    the L1 cache.
    """
    cdef Py_ssize_t rows = TILE_ROWS, n_scores = SCORES_PER_COLUMN * model.n_columns
    if model.encoding == NULL and model.n_columns >= WIDE_ROW and model.width <= SMALL_WIDTH:
        rows = SHORT_BLOCK
    if model.linear.starts != NULL:  # no rows share the reading of a table of entries
        return min(rows, LEAST_SCORES // model.width)
    n_scores = min(max(n_scores, <Py_ssize_t>LEAST_SCORES), <Py_ssize_t>MOST_SCORES)
    return min(rows, n_scores // model.width)


cdef class Output:
    """Where a batch's answers go, and the room in which its blocks are scored."""

    cdef const Compiled* model
    cdef Py_ssize_t[::1] classes
    cdef double[:, ::1] numbers, scores
    cdef bytes memory
    cdef Scratch room
    cdef Py_ssize_t rows, block_rows
    cdef int want

    def __cinit__(self, kernel, int want, out):
        cdef const Compiled* model = model_of(kernel)
        self.model = model
        self.want = want
        self.rows = len(out)
        if want == WANT_CLASS:
            self.classes = out
        else:
            self.numbers = out
            require(self.numbers.shape[1] == model.n_classes)
        cdef Py_ssize_t rows = max(1, min(rows_in_block(model), self.rows))
        self.block_rows = rows
        self.scores = new_table(rows, model.n_classes << model.vetoes)
        cdef Py_ssize_t n_joint = model.encoding.n_joint_columns if model.encoding != NULL else 0
        self.memory = scratch(
            rows * TILE_COLUMNS * sizeof(double) + offsets_room(rows) * sizeof(uint32_t)
            + rows * n_joint
        )
        self.room.values = <double*>start_of(self.memory)
        self.room.offsets = <uint32_t*>(self.room.values + rows * TILE_COLUMNS)
        self.room.bins = <uint8_t*>(self.room.offsets + offsets_room(rows))

    cdef int write(
        self, double[:, ::1] scores, Py_ssize_t rows, const ArrayView* X, Py_ssize_t first_row
    ) noexcept nogil:
        """Write the answers for `rows` rows of `scores`, from output row `first_row` on."""
        cdef Compiled model = self.model[0]  # a copy, which no store can alias
        cdef Py_ssize_t r
        cdef int flags = 0, want = self.want
        if model.vetoes:
            for r in range(rows):
                apply_vetoes(&model, &scores[r, 0])
        if want == WANT_CLASS:
            return decide_rows(self.model, scores[:rows], self.classes[first_row:])
        for r in range(rows):
            flags |= begin_numbers(
                &model, X, first_row + r, &scores[r, 0], want, &self.numbers[first_row + r, 0]
            )
        if want != WANT_JOINT:
            simd.wide.exponentiate(&scores[0, 0], rows * model.width)
            for r in range(rows):
                normalise(&scores[r, 0], model.n_classes, want, &self.numbers[first_row + r, 0])
        return flags


cdef int score_blocks(ArrayView X, const double[:, :, ::1] messages, Output output) noexcept nogil:
    cdef const Compiled* model = output.model
    cdef Py_ssize_t row = 0, rows, t, r
    cdef int flags = 0
    while row < output.rows:
        rows = min(output.block_rows, output.rows - row)
        flags |= score_dense(model, Rows(&X, row, rows), output.room, &output.scores[0, 0])
        for t in range(model.n_text_columns):
            for r in range(rows):
                add_scores(&messages[t, row + r, 0], model.n_classes, &output.scores[r, 0])
        flags |= output.write(output.scores, rows, &X, row)
        row += rows
    return flags


def score_rows(const cell[:, :] X, const double[:, :, ::1] messages, kernel, int want, out):
    """Score dense rows. messages[t, row] holds the scores of text column t."""
    cdef Output output = Output(kernel, want, out)
    cdef int flags
    require(X.shape[0] == output.rows and X.shape[1] == output.model.n_columns)
    if output.model.n_text_columns:
        require(messages is not None and messages.shape[0] == output.model.n_text_columns)
        require(messages.shape[1] == output.rows and messages.shape[2] == output.model.n_classes)
    with nogil:
        flags = score_blocks(matrix_of(X), messages, output)
    return flags


cdef int score_sparse_blocks(SparseView X, Output output) noexcept nogil:
    cdef const Compiled* model = output.model
    cdef Py_ssize_t row = 0, rows
    cdef int flags = 0
    while row < output.rows:
        rows = min(output.block_rows, output.rows - row)
        start_scores(model, rows, &output.scores[0, 0])
        flags |= add_sparse(model, &X, row, rows, &output.scores[0, 0])
        flags |= output.write(output.scores, rows, NULL, row)
        row += rows
    return flags


def score_entries(starts, indices, values, kernel, int want, out):
    """Score the rows of a CSR matrix."""
    cdef Output output = Output(kernel, want, out)
    cdef Py_ssize_t n_columns = output.model.linear.size
    cdef SparseView X = sparse_view_of(starts, indices, values, n_columns)
    cdef int flags
    require(len(starts) == output.rows + 1 and n_columns > 0)
    with nogil:
        flags = score_sparse_blocks(X, output)
    return flags


cdef int add_column_chunks(
    const Compiled* model, SparseView X, Py_ssize_t first, Py_ssize_t count, double[:, ::1] sums
) noexcept nogil:
    """Add `count` columns of a CSC matrix to the rows' sums, as model columns from `first` on."""
    cdef Chunk chunk
    cdef Py_ssize_t c, e, column
    cdef int flags = 0
    open_chunks(&X, 0, &chunk)
    while chunk.next_row < count:
        flags |= read_chunk(&X, count, &model.rules, &chunk)
        if flags & HAS_BAD_INDEX:
            break
        for c in range(chunk.rows):
            column = first + chunk.first + c
            for e in range(chunk.starts[c], chunk.starts[c + 1]):
                add_count(model, column, chunk.values[e], &sums[chunk.indices[e], 0], NULL)
    return flags


def add_columns(starts, indices, values, Py_ssize_t first, kernel, double[:, ::1] sums):
    """Add the terms of a CSC matrix's columns, from `first` on, to every row's scores."""
    cdef const Compiled* model = model_of(kernel)
    cdef Py_ssize_t count = len(starts) - 1
    cdef SparseView X = sparse_view_of(starts, indices, values, sums.shape[0])
    cdef int flags
    require(sums.shape[1] == model.width and sums.shape[0] > 0)
    require(first >= 0 and 0 <= count <= model.linear.size - first)
    require(model.linear.table_rows != NULL)
    with nogil:
        flags = add_column_chunks(model, X, first, count, sums)
    return flags


def score_sums(double[:, ::1] sums, kernel, int want, out):
    """Finish the rows that `add_columns` summed."""
    cdef Output output = Output(kernel, want, out)
    cdef Py_ssize_t block, row
    cdef int flags = 0
    require(sums.shape[0] == output.rows and sums.shape[1] == output.model.width)
    with nogil:
        for block in range(tiles(output.rows, TILE_ROWS)):
            row = block * TILE_ROWS
            flags |= output.write(
                sums[row:], min(<Py_ssize_t>TILE_ROWS, output.rows - row), NULL, row
            )
    return flags


include "log_odds.pxi"


# Other extensions call the functions below through `RowFunctions`, in row_terms.pxd. They take no
# memoryview, since one takes as long to acquire as a row does to score.

cdef int score_dense_row(const Compiled* model, const ArrayView* X, double* scores) noexcept nogil:
    cdef double values[TILE_COLUMNS]
    cdef uint32_t offsets[TILE_COLUMNS]
    cdef uint8_t cells[MOST_JOINT_COLUMNS]
    cdef Scratch room = Scratch(&values[0], &offsets[0], &cells[0])
    return score_dense(model, Rows(X, 0, 1), room, scores)


cdef int score_sparse_row(
    const Compiled* model, const SparseView* X, Py_ssize_t row, double* scores
) noexcept nogil:
    start_scores(model, 1, scores)
    return add_sparse(model, X, row, 1, scores)


cdef int conclude_row(
    const Compiled* model, const ArrayView* X, double* scores, int want, void* out
) noexcept nogil:
    """Turn one row's scores into the answer that `want` asks for. This overwrites the scores."""
    cdef Best best
    cdef int flags
    if model.vetoes:
        apply_vetoes(model, scores)
    if want == WANT_CLASS:
        flags = decide(model, scores, &best)
        (<Py_ssize_t*>out)[0] = best.index
        return flags
    flags = begin_numbers(model, X, 0, scores, want, <double*>out)
    if want != WANT_JOINT:
        simd.wide.exponentiate(scores, model.width)
        normalise(scores, model.n_classes, want, <double*>out)
    return flags


cdef RowFunctions row_functions = RowFunctions(score_dense_row, score_sparse_row, conclude_row)
capsule = PyCapsule_New(&row_functions, "nbfast.rows", NULL)
