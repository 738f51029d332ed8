# Takes the log-odds of two classes apart by term, from the tiles and tables that score a row.

cdef enum:
    SPLIT_ROWS = 64  # in a block, so that their part of the output stays in the cache


# Two classes, and the array of rows by terms to which their odds are added.
cdef struct Split:
    Py_ssize_t first, second, step
    const Py_ssize_t* places  # in the array, of each column, and then of each pair or the ferns
    double* out


cdef void split_offsets(
    const Compiled* model, Split split, const Block* block, const nbf_tile* tile, Py_ssize_t base
) noexcept nogil:
    """Add the log-odds of a tile of look-ups. Its kind of term starts at `base` in `places`."""
    cdef const uint32_t* offsets = <const uint32_t*>tile.cells
    cdef const double* table_row
    cdef Py_ssize_t r, c
    for r in range(tile.rows):
        for c in range(tile.columns):
            table_row = model.lookup + offsets[r * tile.row_step + c * tile.column_step]
            split.out[(block.row + r) * split.step + split.places[base + source(block, c)]] += (
                odds_of(table_row[split.first], table_row[split.second])
            )


cdef void split_values(
    const Compiled* model, Split split, const Block* block, const nbf_tile* tile
) noexcept nogil:
    """Add the log-odds of a tile of Gaussian terms, or of linear ones if the model has none."""
    cdef Gaussians g = model.gaussians
    cdef Py_ssize_t r, c, a, b
    cdef double x, odds
    for r in range(tile.rows):
        for c in range(tile.columns):
            x = (<const double*>tile.cells)[r * tile.row_step + c]
            a = (block.first + c) * model.width + split.first
            b = a - split.first + split.second
            if g.count:
                x = as_measurement(model, x)
                odds = odds_of(
                    log_density(x, g.mean[a], g.scale[a], g.log_norm[a]),
                    log_density(x, g.mean[b], g.scale[b], g.log_norm[b]),
                )
            else:
                odds = odds_of(model.linear.table_rows[a], model.linear.table_rows[b])
                odds = x * odds if x != 0 else 0
            split.out[(block.row + r) * split.step + split.places[source(block, c)]] += odds


cdef void split_block(const Compiled* model, Rows rows, Scratch room, Split split) noexcept nogil:
    """Add the log-odds of every column and pair for some rows, and note their joint bins."""
    cdef const Encoding* encoding = model.encoding
    cdef Py_ssize_t across, n_values = model.gaussians.count or model.linear.size
    cdef nbf_tile tile
    cdef Block block
    for across in range(tiles(n_values, TILE_COLUMNS)):
        block = block_at(
            rows.first, rows.count, across, TILE_COLUMNS, n_values, model.gaussians.sources
        )
        read_values(rows.X, &block, &model.rules, False, room.values, &tile)
        split_values(model, split, &block, &tile)
    if encoding == NULL:
        return
    for across in range(tiles(encoding.count, TILE_COLUMNS)):
        block = block_at(
            rows.first, rows.count, across, TILE_COLUMNS, encoding.count, encoding.sources
        )
        read_offsets(rows.X, &block, encoding, room.offsets, &tile)
        note_bins(encoding, &block, &tile, room.bins)
        split_offsets(model, split, &block, &tile, 0)
    for across in range(tiles(encoding.n_pairs, TILE_COLUMNS)):
        block = block_at(rows.first, rows.count, across, TILE_COLUMNS, encoding.n_pairs, NULL)
        read_pair_offsets(encoding, &block, room.bins, room.offsets, &tile)
        split_offsets(model, split, &block, &tile, model.n_columns)


cdef void split_ferns(
    const Compiled* model, Rows rows, const uint8_t* bins, double[:, ::1] scores, Split split
) noexcept nogil:
    """Add the log-odds of all the ferns as one term. `scores` is overwritten."""
    cdef Py_ssize_t r
    memset(&scores[0, 0], 0, rows.count * model.width * sizeof(double))
    add_ferns(model, rows.count, bins, &scores[0, 0])
    for r in range(rows.count):
        split.out[(rows.first + r) * split.step + split.places[model.n_columns]] += (
            scores[r, split.first] - scores[r, split.second]
        )


def split_odds(
    X, kernel, Py_ssize_t first, Py_ssize_t second, const Py_ssize_t[::1] places, double[:, ::1] out
):
    """Add to out[row, places[j]] what column j says for the first class against the second.

    The pairs, or the ferns, follow the columns in `places`. Text is left out, and X is not checked.
    """
    cdef ArrayView view = view_of(X)
    cdef Output output = Output(kernel, WANT_CLASS, np.empty(view.rows, np.intp))
    cdef const Compiled* model = output.model
    cdef Py_ssize_t j, row = 0, n_pairs = model.encoding.n_pairs if model.encoding != NULL else 0
    require(0 <= first < model.n_classes and 0 <= second < model.n_classes)
    require(view.rows == out.shape[0] > 0 and view.columns == model.n_columns)
    require(model.linear.starts == NULL)
    require(places.shape[0] == model.n_columns + n_pairs + (model.ferns != NULL))
    for j in range(places.shape[0]):
        require(0 <= places[j] < out.shape[1])
    cdef Split split = Split(first, second, out.shape[1], &places[0], &out[0, 0])
    with nogil:
        while row < view.rows:
            j = min(output.block_rows, view.rows - row, <Py_ssize_t>SPLIT_ROWS)
            split_block(model, Rows(&view, row, j), output.room, split)
            if model.ferns != NULL:
                split_ferns(model, Rows(&view, row, j), output.room.bins, output.scores, split)
            row += j
