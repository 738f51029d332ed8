# cython: language_level=3, wraparound=False, cdivision=True, auto_pickle=False
# cython: freethreading_compatible=True
"""Scores a batch, a block of rows at a time: no rows-by-classes matrix but the output."""

include "guards.pxi"
include "posterior.pxi"


cdef class Output:
    """Where a batch's answers go, and the room in which its blocks are scored."""

    cdef Py_ssize_t[::1] classes
    cdef double[:, ::1] numbers
    cdef Memory memory
    cdef Room room
    cdef Py_ssize_t rows, block_rows
    cdef int want

    def __cinit__(self, tables, int want, out):
        cdef const Model* model = model_of(tables)
        self.want, self.rows = want, len(out)
        if want == WANT_CLASS:
            self.classes = out
        else:
            self.numbers = out
            require(self.numbers.shape[1] == model.n_classes)
        # Many rows make the most of a large table; with a small one the input fits the L1 cache.
        cdef Py_ssize_t rows = TILE_ROWS
        if model.encoding == NULL and model.n_columns >= 32 and model.width <= 24:
            rows = 48
        cdef Py_ssize_t most_scores = min(max(4096, 1024 * model.n_columns), 131072)
        rows = self.block_rows = max(1, min(rows, self.rows, most_scores // model.width))
        cdef Py_ssize_t scores = (rows * model.width + 7) & ~7
        self.memory = Memory(8 * (scores + rows * TILE_COLUMNS) + 4 * offsets_room(rows))
        self.room.scores = <double*>self.memory.start
        self.room.values = self.room.scores + scores
        self.room.offsets = <uint32_t*>(self.room.values + rows * TILE_COLUMNS)

    cdef int write(
        self, const Model* model, const Matrix* X, Py_ssize_t row, Py_ssize_t rows
    ) noexcept nogil:
        cdef void* out
        if self.want == WANT_CLASS:
            out = &self.classes[row]
        else:
            out = &self.numbers[row, 0]
        return conclude(model, X, row, rows, self.room.scores, self.want, out)


cdef int score_blocks(
    const Model* model, Matrix X, const int64_t[:, ::1] token_starts, const int32_t[::1] tokens,
    Output output,
) noexcept nogil:
    cdef Py_ssize_t row = 0, rows, t
    cdef Sparse text
    cdef int saw = 0
    while row < output.rows:
        rows = min(output.block_rows, output.rows - row)
        saw |= score_dense(model, &X, row, rows, &output.room)
        for t in range(model.n_texts if tokens.shape[0] else 0):
            text = tokens_of(&token_starts[t, 0], &tokens[0], tokens.shape[0], model.texts[t].size)
            saw |= add_sparse(model, &model.texts[t], &text, row, rows, output.room.scores)
        saw |= output.write(model, &X, row, rows)
        row += rows
    return saw


cdef int score_sparse_blocks(const Model* model, Sparse X, Output output) noexcept nogil:
    cdef Py_ssize_t row = 0, rows
    cdef int saw = 0
    while row < output.rows:
        rows = min(output.block_rows, output.rows - row)
        start_scores(model, rows, output.room.scores)
        saw |= add_sparse(model, &model.linear, &X, row, rows, output.room.scores)
        saw |= output.write(model, NULL, row, rows)
        row += rows
    return saw


def score_rows(
    const cell[:, :] X, const int64_t[:, ::1] token_starts, const int32_t[::1] tokens,
    tables, int want, out,
):
    """Score dense rows. Line t of `token_starts` cuts `tokens` into text column t's messages."""
    cdef const Model* model = model_of(tables)
    cdef Output output = Output(tables, want, out)
    cdef int saw
    require(X.shape[0] == output.rows and X.shape[1] == model.n_columns)
    require(token_starts.shape[0] == model.n_texts)
    require(model.n_texts == 0 or token_starts.shape[1] == output.rows + 1)
    with nogil:
        saw = score_blocks(model, matrix_of(X), token_starts, tokens, output)
    return saw


def score_entries(
    const index[::1] starts, const index[::1] indices, const cell[:, :] values,
    tables, int want, out,
):
    """Score the rows of a CSR matrix, whose data is the one row of `values`."""
    cdef const Model* model = model_of(tables)
    cdef Output output = Output(tables, want, out)
    cdef int saw
    require(starts.shape[0] == output.rows + 1 and values.shape[0] == 1 and model.linear.size > 0)
    with nogil:
        saw = score_sparse_blocks(
            model, sparse_of(starts, indices, matrix_of(values), model.linear.size), output
        )
    return saw


cdef int add_column_chunks(
    const Model* model, Sparse X, Py_ssize_t first, Py_ssize_t count, double[:, ::1] sums
) noexcept nogil:
    cdef Chunk chunk
    cdef Py_ssize_t c, e
    cdef int saw = 0
    open_chunks(&X, 0, &chunk)
    while chunk.next_row < count:
        saw |= read_chunk(&X, count, &model.rules, &chunk)
        if saw & SAW_BAD_INDEX:
            break
        for c in range(chunk.entries.rows):
            for e in range(chunk.starts[c], chunk.starts[c + 1]):
                add_entry(
                    model, &model.linear, first + chunk.first + c, chunk.entries.values[e],
                    &sums[chunk.indices[e], 0],
                )
    return saw


def add_columns(
    const index[::1] starts, const index[::1] indices, const cell[:, :] values, Py_ssize_t first,
    tables, double[:, ::1] sums,
):
    """Add the terms of a CSC matrix's columns, from `first` on, to every row's scores."""
    cdef const Model* model = model_of(tables)
    cdef Py_ssize_t count = starts.shape[0] - 1
    cdef int saw
    require(values.shape[0] == 1 and sums.shape[1] == model.width and sums.shape[0] > 0)
    require(first >= 0 and 0 <= count <= model.linear.size - first)
    with nogil:
        saw = add_column_chunks(
            model, sparse_of(starts, indices, matrix_of(values), sums.shape[0]), first, count, sums
        )
    return saw


def score_sums(double[:, ::1] sums, tables, int want, out):
    """Finish the rows that `add_columns` summed."""
    cdef const Model* model = model_of(tables)
    cdef Output output = Output(tables, want, out)
    cdef Py_ssize_t block, row
    cdef int saw = 0
    require(sums.shape[0] == output.rows and sums.shape[1] == model.width and model.linear.size)
    with nogil:
        for block in range(tiles(output.rows, TILE_ROWS)):
            row = block * TILE_ROWS
            output.room.scores = &sums[row, 0]
            saw |= output.write(model, NULL, row, min(<Py_ssize_t>TILE_ROWS, output.rows - row))
    return saw
