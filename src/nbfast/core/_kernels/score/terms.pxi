# Adds the terms of a block of rows to their scores, which are `model.width` doubles apart. The
# order is fixed: Gaussians, look-ups, pairs, ferns, linear terms, text; each by column.
# `add_summands` in nbfast/_kernels/row/estimates.pxi keeps the same order.

cdef enum:
    WIDE_TABLE = 48  # doubles in a table row, beyond which the hardware does not fetch the next


# Room for one block: rows * TILE_COLUMNS values, offsets_room(rows) offsets, and each row's cells
# of the joint columns.
cdef struct Scratch:
    double* values
    uint32_t* offsets
    uint8_t* bins


# The `count` rows of X from `first` on, which are scored together.
cdef struct Rows:
    const ArrayView* X
    Py_ssize_t first, count


cdef inline const nbf_loops* class_loops(const Compiled* model) noexcept nogil:
    """Return the loops whose vectors fit a row of this model's scores."""
    return simd.wide if model.width > NARROW_LANES else simd.narrow


cdef inline void start_scores(
    const Compiled* model, Py_ssize_t rows, double* scores
) noexcept nogil:
    """Set every row's scores to the model's bias."""
    cdef Py_ssize_t i, width = model.width
    cdef Py_ssize_t done = 1
    for i in range(width):
        scores[i] = model.bias[i]
    while done < rows:  # doubling makes long copies, however few the classes
        for i in range(min(done, rows - done) * width):
            scores[done * width + i] = scores[i]
        done *= 2


cdef inline void add_tile(
    const Compiled* model, int term, const nbf_tile* tile, const double* table,
    const double* scale, double* scores,
) noexcept nogil:
    """Add a tile's terms, of the kind that `term` names, to the scores of its rows.

    It does up to three vectors of classes for all the rows, and then the next, so that this strip
    of the table stays in the cache. A panel adds to several rows at once, to hide the latency of
    the additions. Only Gaussians read `scale`.
    """
    cdef const nbf_loops* loops = class_loops(model)
    cdef Py_ssize_t k = 0, row, rows, vectors, left = model.width // loops.lanes
    cdef nbf_strip strip = nbf_strip(tile[0], table, scale, model.width)
    cdef nbf_panel panel
    while left:
        # Two and two are quicker than three and one.
        vectors = 2 if left == NBF_PANEL_VECTORS + 1 else min(left, <Py_ssize_t>NBF_PANEL_VECTORS)
        strip.table = table + k
        strip.scale = scale + k
        row = 0
        rows = NBF_PANEL_ROWS(term, vectors)
        panel = loops.panels[term][vectors - 1][1]
        while row + rows <= tile.rows:
            panel(&strip, row, scores + row * model.width + k)
            row += rows
        for row in range(row, tile.rows):
            loops.panels[term][vectors - 1][0](&strip, row, scores + row * model.width + k)
        strip.tile.ahead_step = 0  # the first strip has prefetched the next rows
        k = k + vectors * loops.lanes
        left = left - vectors


cdef inline bint has_vector_products(const Compiled* model) noexcept nogil:
    """Return whether the linear table is dense and finite, as the vector loops require."""
    return model.bounded and model.linear.table_rows != NULL


cdef int add_sparse(
    const Compiled* model, const SparseView* X, Py_ssize_t row, Py_ssize_t rows, double* scores
) noexcept nogil:
    """Add the linear terms of at most TILE_ROWS sparse rows, and return the flags."""
    cdef const Linear* linear = &model.linear
    cdef const nbf_loops* loops = class_loops(model)
    cdef Py_ssize_t r, e, begin, width = model.width
    cdef Chunk chunk
    cdef Totals totals[TILE_ROWS]
    cdef double* table_row
    cdef int flags = 0
    if not has_vector_products(model):
        memset(totals, 0, rows * sizeof(Totals))
    open_chunks(X, row, &chunk)
    while chunk.next_row < row + rows:
        flags |= read_chunk(X, row + rows, &model.rules, &chunk)
        if flags & HAS_BAD_INDEX:
            break
        for r in range(chunk.rows):
            begin = chunk.starts[r]
            table_row = scores + (chunk.first - row + r) * width
            if has_vector_products(model):
                loops.add_entries(
                    chunk.indices + begin, chunk.values + begin, chunk.starts[r + 1] - begin,
                    linear.table_rows, width, table_row,
                    chunk.values_ahead + begin * sizeof(double),
                )
                continue
            for e in range(begin, chunk.starts[r + 1]):
                add_count(
                    model, chunk.indices[e], chunk.values[e], table_row,
                    &totals[chunk.first - row + r],
                )
    for r in range(0 if has_vector_products(model) else rows):
        add_totals(model, totals[r], scores + r * width)
    return flags


cdef inline int add_linear(
    const Compiled* model, Rows rows, Scratch room, double* scores
) noexcept nogil:
    """Add the linear terms of dense rows, and return the flags."""
    cdef Py_ssize_t across, r, c, width = model.width
    cdef const double* table_rows
    cdef Totals totals[TILE_ROWS]
    cdef nbf_tile tile
    cdef Block block
    cdef int flags = 0
    if not has_vector_products(model):
        memset(totals, 0, rows.count * sizeof(Totals))
    for across in range(tiles(model.linear.size, TILE_COLUMNS)):
        block = block_at(rows.first, rows.count, across, TILE_COLUMNS, model.linear.size, NULL)
        flags |= read_values(rows.X, &block, &model.rules, False, room.values, &tile)
        if has_vector_products(model):
            table_rows = model.linear.table_rows + block.first * width
            add_tile(model, NBF_PRODUCT, &tile, table_rows, table_rows, scores)
            continue
        for r in range(rows.count):
            for c in range(tile.columns):
                add_count(
                    model, block.first + c, (<const double*>tile.cells)[r * tile.row_step + c],
                    scores + r * width, &totals[r],
                )
    for r in range(0 if has_vector_products(model) else rows.count):
        add_totals(model, totals[r], scores + r * width)
    return flags


cdef void redo_with_missing(
    const Compiled* model, const ArrayView* X, Py_ssize_t row, double* scores
) noexcept nogil:
    """Score a row's Gaussian terms again, leaving out its missing values and its codes.

    The bias has every column's log_norm, so this starts from the prior instead.
    """
    cdef const Gaussians* g = &model.gaussians
    cdef Py_ssize_t j, k, at
    cdef double x
    for k in range(model.width):
        scores[k] = model.log_prior[k]
    for j in range(g.count):
        x = as_measurement(model, value_at(X, row, g.sources[j]))
        if x == x:
            add_scores(g.log_norm + j * model.width, model.n_classes, scores)
    for j in range(g.count):
        x = as_measurement(model, value_at(X, row, g.sources[j]))
        at = j * model.width
        if x == x:
            subtract_squares(x, g.mean + at, g.scale + at, model.n_classes, scores)


cdef inline int add_gaussians(
    const Compiled* model, Rows rows, Scratch room, double* scores
) noexcept nogil:
    """Add the Gaussian terms, and return the flags. The scores must hold only the bias."""
    cdef const Gaussians* g = &model.gaussians
    cdef Py_ssize_t across, r, at, width = model.width
    cdef nbf_tile tile
    cdef Block block
    cdef int flags = 0
    for across in range(tiles(g.count, TILE_COLUMNS)):
        block = block_at(rows.first, rows.count, across, TILE_COLUMNS, g.count, g.sources)
        flags |= read_values(rows.X, &block, &model.rules, False, room.values, &tile)
        at = block.first * width
        add_tile(model, NBF_GAUSSIAN, &tile, g.mean + at, g.scale + at, scores)
    # A missing value has made its row's scores NaN.
    cdef bint may_have_codes = g.last_number < DBL_MAX
    if flags & HAS_NAN or may_have_codes:
        for r in range(rows.count):
            if may_have_codes or scores[r * width] != scores[r * width]:
                redo_with_missing(model, rows.X, rows.first + r, scores + r * width)
    return flags


cdef inline int add_lookups(
    const Compiled* model, Rows rows, Scratch room, double* scores
) noexcept nogil:
    """Add the looked-up terms of the columns and then of the pairs, and return the flags.

    This leaves the rows' joint bins in `room.bins`, where the ferns read them.
    """
    cdef const Encoding* encoding = model.encoding
    cdef Py_ssize_t across, width = lookup_width(encoding) if rows.count > 1 else TILE_COLUMNS
    cdef int term = NBF_WIDE_LOOKUP if model.width > WIDE_TABLE else NBF_LOOKUP
    cdef nbf_tile tile
    cdef Block block
    cdef int flags = 0
    for across in range(tiles(encoding.count, width)):
        block = block_at(rows.first, rows.count, across, width, encoding.count, encoding.sources)
        flags |= read_offsets(rows.X, &block, encoding, room.offsets, &tile)
        note_bins(encoding, &block, &tile, room.bins)
        add_tile(model, term, &tile, model.lookup, model.lookup, scores)
    width = <Py_ssize_t>TILE_PAIRS if rows.count > 1 else <Py_ssize_t>TILE_COLUMNS
    for across in range(tiles(encoding.n_pairs, width)):
        block = block_at(rows.first, rows.count, across, width, encoding.n_pairs, NULL)
        read_pair_offsets(encoding, &block, room.bins, room.offsets, &tile)
        add_tile(model, term, &tile, model.lookup, model.lookup, scores)
    return flags


cdef inline int score_dense(
    const Compiled* model, Rows rows, Scratch room, double* scores
) noexcept nogil:
    """Start the scores, and add every term but text. X must have the model's columns."""
    cdef int flags = 0
    start_scores(model, rows.count, scores)
    if model.gaussians.count:  # first, since a row with missing values starts again
        flags |= add_gaussians(model, rows, room, scores)
    if model.encoding != NULL:
        flags |= add_lookups(model, rows, room, scores)
    if model.ferns != NULL:
        add_ferns(model, rows.count, room.bins, scores)
    if model.linear.size:
        flags |= add_linear(model, rows, room, scores)
    return flags
