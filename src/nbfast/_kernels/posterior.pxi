# The log-posterior of a block of rows, and the decision. A batch, the one-row scorer and
# the C interface all run this code, which is why they agree to the bit.

from libc.math cimport INFINITY

include "tiles.pxi"
include "entries.pxi"


cpdef enum:
    WANT_CLASS = 0
    WANT_JOINT = 1
    WANT_LOG_PROBA = 2
    WANT_PROBA = 3


# Room for one block: rows * width scores, rows * TILE_COLUMNS values, and offsets_room(rows).
cdef struct Room:
    double* scores
    double* values
    uint32_t* offsets


cdef inline const nbf_loops* class_loops(const Model* model) noexcept nogil:
    return simd.wide if model.width > 2 else simd.narrow


cdef inline void start_scores(const Model* model, Py_ssize_t rows, double* scores) noexcept nogil:
    cdef Py_ssize_t i, width = model.width
    cdef Py_ssize_t done = 1
    for i in range(width):
        scores[i] = model.bias[i]
    while done < rows:  # doubling makes long copies, however few the classes
        for i in range(min(done, rows - done) * width):
            scores[done * width + i] = scores[i]
        done *= 2


cdef inline void add_entry(
    const Model* model, const Linear* linear, Py_ssize_t j, double x, double* scores
) noexcept nogil:
    """One term, with the care that the vector loops leave out: zero times log 0 is 0."""
    cdef Py_ssize_t k
    if x != 0:
        for k in range(model.n_classes << model.vetoes):
            scores[k] += x * linear.lines[j * model.width + k]


cdef inline int add_sparse(
    const Model* model, const Linear* linear, const Sparse* X, Py_ssize_t row, Py_ssize_t rows,
    double* scores,
) noexcept nogil:
    cdef Chunk chunk
    cdef double* first
    cdef Py_ssize_t r, e
    cdef int saw = 0
    open_chunks(X, row, &chunk)
    while chunk.next_row < row + rows:
        saw |= read_chunk(X, row + rows, &model.rules, &chunk)
        if saw & SAW_BAD_INDEX:
            break
        first = scores + (chunk.first - row) * model.width
        if model.bounded:
            class_loops(model).add_entries(&chunk.entries, linear.lines, model.width, first)
            continue
        for r in range(chunk.entries.rows):
            for e in range(chunk.starts[r], chunk.starts[r + 1]):
                add_entry(
                    model, linear, chunk.indices[e], chunk.entries.values[e],
                    first + r * model.width,
                )
    return saw


cdef inline int add_counts(
    const Model* model, const Matrix* X, Py_ssize_t row, Py_ssize_t rows, Room* room
) noexcept nogil:
    cdef const Linear* linear = &model.linear
    cdef nbf_tile tile
    cdef Block block
    cdef Py_ssize_t across, r, c
    cdef int saw = 0
    for across in range(tiles(linear.size, TILE_COLUMNS)):
        block = block_at(row, rows, across, TILE_COLUMNS, linear.size, NULL)
        saw |= read_values(X, &block, &model.rules, False, False, room.values, &tile)
        if model.bounded:
            class_loops(model).add_products(
                &tile, linear.lines + block.first * model.width, model.width, room.scores
            )
            continue
        for r in range(rows):
            for c in range(tile.columns):
                add_entry(
                    model, linear, block.first + c,
                    (<const double*>tile.cells)[r * tile.row_step + c],
                    room.scores + r * model.width,
                )
    return saw


cdef inline double log_density(
    double x, double mean, double scale, double log_norm
) noexcept nogil:
    cdef double z = (x - mean) * scale
    return log_norm - z * z if x == x else 0


cdef inline void add_line(const double* line, Py_ssize_t n, double* scores) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        scores[k] += line[k]


cdef inline void subtract_squares(
    double x, const double* mean, const double* scale, Py_ssize_t n, double* scores
) noexcept nogil:
    cdef Py_ssize_t k
    cdef double z
    for k in range(n):
        z = (x - mean[k]) * scale[k]
        scores[k] -= z * z


cdef inline void redo_with_gaps(
    const Model* model, const Matrix* X, Py_ssize_t row, double* scores
) noexcept nogil:
    cdef const Gaussians* g = &model.gaussians
    cdef Py_ssize_t j, k, at
    cdef double x
    for k in range(model.width):
        scores[k] = model.log_prior[k]
    for j in range(g.count):
        x = value_at(X, row, g.sources[j])
        if x == x:
            add_line(g.log_norm + j * model.width, model.n_classes, scores)
    for j in range(g.count):
        x, at = value_at(X, row, g.sources[j]), j * model.width
        if x == x:
            subtract_squares(x, g.mean + at, g.scale + at, model.n_classes, scores)


cdef inline int add_gaussians(
    const Model* model, const Matrix* X, Py_ssize_t row, Py_ssize_t rows, Room* room
) noexcept nogil:
    cdef const Gaussians* g = &model.gaussians
    cdef nbf_tile tile
    cdef Block block
    cdef Py_ssize_t across, r, width = model.width
    cdef int saw = 0
    for across in range(tiles(g.count, TILE_COLUMNS)):
        block = block_at(row, rows, across, TILE_COLUMNS, g.count, g.sources)
        saw |= read_values(X, &block, &model.rules, False, False, room.values, &tile)
        class_loops(model).add_gaussians(
            &tile, g.mean + block.first * width, g.scale + block.first * width, width, room.scores
        )
    if saw & SAW_NAN:
        for r in range(rows):
            if room.scores[r * width] != room.scores[r * width]:
                redo_with_gaps(model, X, row + r, room.scores + r * width)
    return saw


cdef inline int add_lookups(
    const Model* model, const Matrix* X, Py_ssize_t row, Py_ssize_t rows, Room* room
) noexcept nogil:
    cdef const Encoding* encoding = model.encoding
    cdef Py_ssize_t across, width = lookup_width(encoding) if rows > 1 else TILE_COLUMNS
    cdef nbf_tile tile
    cdef Block block
    cdef int saw = 0
    for across in range(tiles(encoding.count, width)):
        block = block_at(row, rows, across, width, encoding.count, encoding.sources)
        saw |= read_offsets(X, &block, encoding, room.offsets, &tile)
        class_loops(model).add_lookups(&tile, model.lookup, model.width, room.scores)
    return saw


cdef inline int score_dense(
    const Model* model, const Matrix* X, Py_ssize_t row, Py_ssize_t rows, Room* room
) noexcept nogil:
    """Start the scores, and add every term but text. X must have the model's columns."""
    cdef int saw = 0
    start_scores(model, rows, room.scores)
    if model.gaussians.count:  # first, since a row with gaps starts again
        saw |= add_gaussians(model, X, row, rows, room)
    if model.encoding != NULL:
        saw |= add_lookups(model, X, row, rows, room)
    if model.linear.size:
        saw |= add_counts(model, X, row, rows, room)
    return saw


cdef inline void apply_vetoes(const Model* model, Py_ssize_t rows, double* scores) noexcept nogil:
    cdef Py_ssize_t _r, k
    for _r in range(rows if model.vetoes else 0):
        for k in range(model.n_classes):
            if scores[model.n_classes + k] < 0:
                scores[k] = -INFINITY
            scores[model.n_classes + k] = -INFINITY
        scores += model.width


# Each row's maximum a posteriori class (the first, in a tie) and its score.
cdef struct Decisions:
    int32_t best[TILE_ROWS]
    double tops[TILE_ROWS]


cdef inline int decide(
    const Model* model, Py_ssize_t rows, double* scores, Decisions* out
) noexcept nogil:
    """The argmax. Rewrites the scores of a row whose best is not finite."""
    cdef Py_ssize_t r, k
    cdef double* line
    cdef int saw = 0
    class_loops(model).find_tops(scores, rows, model.width, out.best, out.tops)
    if simd.wide.within(out.tops, rows, -DBL_MAX, <uintptr_t>scores):
        return 0
    for r in range(rows):
        if fabs(out.tops[r]) <= DBL_MAX:
            continue
        if model.bounded or out.tops[r] != out.tops[r]:
            saw = SAW_OVERFLOW
        line = scores + r * model.width
        for k in range(model.width):
            if out.tops[r] > 0:  # the classes that are certain share the probability
                line[k] = 0 if line[k] > DBL_MAX else -INFINITY
            else:  # every class is impossible
                line[k] = model.log_prior[k]
        class_loops(model).find_tops(line, 1, model.width, &out.best[r], &out.tops[r])
    return saw


cdef inline void write_joint(
    const Model* model, const Matrix* X, Py_ssize_t row, Py_ssize_t rows, const double* scores,
    double* out,
) noexcept nogil:
    cdef const double* line
    cdef Py_ssize_t r, j, k
    cdef double common
    for r in range(rows):
        common = 0
        for j in range(model.gaussians.n_shared):
            line = model.gaussians.shared + 4 * j
            common += log_density(
                value_at(X, row + r, <Py_ssize_t>line[0]), line[1], line[2], line[3]
            )
        for k in range(model.n_classes):
            out[r * model.n_classes + k] = scores[r * model.width + k] + common


cdef inline void write_posterior(
    const Model* model, Py_ssize_t rows, double* scores, double* tops, bint logs, double* out
) noexcept nogil:
    """Softmax, with the best score subtracted first, so that it sums to 1 at any magnitude."""
    cdef Py_ssize_t r, k, n = model.n_classes, width = model.width
    cdef double* totals = tops
    cdef double total
    for r in range(rows if logs else 0):
        for k in range(n):
            out[r * n + k] = scores[r * width + k] - tops[r]
    class_loops(model).exponentiate(scores, rows, width, tops)
    for r in range(rows):
        totals[r] = scores[r * width]
    for k in range(1, n):  # rows on the inside, so that no addition waits for the last
        for r in range(rows):
            totals[r] += scores[r * width + k]
    for r in range(rows):
        if logs:
            total = log(totals[r])
            for k in range(n):
                out[r * n + k] -= total
        else:
            total = 1 / totals[r]
            for k in range(n):
                out[r * n + k] = scores[r * width + k] * total


cdef inline int conclude(
    const Model* model, const Matrix* X, Py_ssize_t row, Py_ssize_t rows, double* scores,
    int want, void* out,
) noexcept nogil:
    """Write `rows` class indices (Py_ssize_t), or lines of n_classes doubles, to `out`."""
    cdef Decisions decisions
    cdef Py_ssize_t r
    cdef int32_t last = <int32_t>(model.n_classes - 1)  # only NaN could point past it
    apply_vetoes(model, rows, scores)
    if want == WANT_JOINT:
        write_joint(model, X, row, rows, scores, <double*>out)
    cdef int saw = decide(model, rows, scores, &decisions)
    if want == WANT_CLASS:
        for r in range(rows):
            (<Py_ssize_t*>out)[r] = min(decisions.best[r], last)
    elif want != WANT_JOINT:
        write_posterior(model, rows, scores, decisions.tops, want == WANT_LOG_PROBA, <double*>out)
    return saw
