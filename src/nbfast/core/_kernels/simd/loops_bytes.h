/* Inner loops that turn a tile of X into a run of bytes or floats for each column, so that vectors
 * go across rows. dispatch.h includes this once for each instruction set.
 * A tile's number of rows is a multiple of NBF_ROW_GROUP. */

NBF_TARGET NBF_INLINE int V(cells_to_bytes)(int type, const char *cells, ptrdiff_t n, uint8_t *out) {
    const ptrdiff_t step = 4 * V(int_lanes);
    V(ints) inexact = V(int_splat)(0), whole[4], bits;
    ptrdiff_t i;
    int v;
    for (i = 0; i + step <= n; i += step) { /* with less care, while all are whole and below 128 */
        NBF_UNROLL for (v = 0; v < 4; v++) whole[v] = V(int_cells)(type, cells, i + v * V(int_lanes), &inexact);
        bits = V(int_or)(V(int_or)(whole[0], whole[1]), V(int_or)(whole[2], whole[3]));
        /* (bits | 127) - 127 is 0 only if no bit above the lowest seven is set. */
        bits = V(int_scale)(V(int_or)(bits, V(int_splat)(127)), V(int_splat)(1), V(int_splat)(-127));
        if (V(int_any)(V(int_or)(inexact, bits))) break;
        V(int_store_bytes)(out + i, whole);
    }
    for (inexact = V(int_splat)(0); i < n; i += step) {
        const ptrdiff_t at = i + step <= n ? i : n - step;
        NBF_UNROLL for (v = 0; v < 4; v++)
            whole[v] = V(int_byte)(type, cells, at + v * V(int_lanes), &inexact);
        V(int_store_bytes)(out + at, whole);
    }
    return V(int_any)(inexact);
}

/* Writes each of n adjacent cells as a byte: itself if it is a whole number below NBF_NAN_BYTE,
 * NBF_NAN_BYTE if it is NaN, and otherwise NBF_DOUBT. Returns whether any got one of those two
 * marks. n is at least NBF_ROW_GROUP / 2. */
NBF_TARGET static int V(to_bytes)(int type, const char *cells, ptrdiff_t n, uint8_t *out) {
    NBF_FOR_TYPE(type, V(cells_to_bytes), cells, n, out)
}

/* out[c * out_step + r] = cells[r * row_step + c], for NBF_BYTE_COLUMNS columns. */
NBF_TARGET static void V(transpose_bytes)(const uint8_t *cells, ptrdiff_t row_step, ptrdiff_t rows,
                                          uint8_t *out, ptrdiff_t out_step) {
    V(bytes) a[NBF_BYTE_COLUMNS], b[NBF_BYTE_COLUMNS];
    ptrdiff_t r;
    int i, round;
    for (r = 0; r < rows; r += V(byte_lanes)) {
        NBF_UNROLL for (i = 0; i < 16; i++) a[i] = V(bload_rows)(cells + (r + i) * row_step, row_step);
        NBF_UNROLL for (round = 0; round < 2; round++) { /* four perfect shuffles transpose */
            NBF_UNROLL for (i = 0; i < 8; i++)
                b[2 * i] = V(bzip_low)(a[i], a[i + 8]), b[2 * i + 1] = V(bzip_high)(a[i], a[i + 8]);
            NBF_UNROLL for (i = 0; i < 8; i++)
                a[2 * i] = V(bzip_low)(b[i], b[i + 8]), a[2 * i + 1] = V(bzip_high)(b[i], b[i + 8]);
        }
        NBF_UNROLL for (i = 0; i < 16; i++) V(bstore)(out + i * out_step + r, a[i]);
    }
}

/* out[c * out_step + r] = x[r * row_step + c] - centre[c], for four columns or more.
 * Returns whether any has its sign bit set. */
NBF_TARGET static int V(transpose_doubles)(const nbf_tile *tile, const double *centre, float *out,
                                           ptrdiff_t out_step) {
    const ptrdiff_t n = tile->columns, down = tile->row_step, rows = tile->rows;
    const uintptr_t ahead_step = 2 * V(float_lanes) * tile->ahead_step;
    uintptr_t ahead = tile->ahead;
    const double *cells = (const double *)tile->cells;
    V(floats) a[4], b[4], signs = V(fsplat)(0);
    ptrdiff_t r, next;
    int i;
    for (r = 0; r < rows; r += V(float_lanes)) for (next = 0; next < n; next += 4) {
        const ptrdiff_t c = next + 4 <= n ? next : n - 4;
        const double *x = cells + r * down + c;
        NBF_PREFETCH(ahead += ahead_step);
        NBF_PREFETCH(ahead += ahead_step);
        NBF_UNROLL for (i = 0; i < 4; i++) a[i] = V(fload_rows)(x + i * down, down, centre + c);
        signs = V(fbit_or)(signs, V(fbit_or)(V(fbit_or)(a[0], a[1]), V(fbit_or)(a[2], a[3])));
        NBF_UNROLL for (i = 0; i < 2; i++)
            b[2 * i] = V(fzip_low)(a[i], a[i + 2]), b[2 * i + 1] = V(fzip_high)(a[i], a[i + 2]);
        NBF_UNROLL for (i = 0; i < 2; i++) {
            V(fstore)(out + (c + 2 * i) * out_step + r, V(fzip_low)(b[i], b[i + 2]));
            V(fstore)(out + (c + 2 * i + 1) * out_step + r, V(fzip_high)(b[i], b[i + 2]));
        }
    }
    return V(fany_sign)(signs);
}

/* out = x - centre. Returns whether any has its sign bit set. */
NBF_TARGET static int V(narrow)(const double *x, double centre, ptrdiff_t n, float *out) {
    uint32_t bits, signs = 0;
    ptrdiff_t i;
    for (i = 0; i < n; i++) {
        const float value = (float)(x[i] - centre);
        memcpy(&bits, &value, sizeof bits);
        out[i] = value, signs |= bits;
    }
    return (int)(signs >> 31);
}

/* Does `find_bins` for a depth that is a constant after inlining, so that the descent unrolls. */
NBF_TARGET NBF_INLINE int V(walk)(int depth, const float *tree, const float *x, ptrdiff_t n,
                                  int missing, uint8_t *out) {
    V(places) place[4], doubts = V(pzero)();
    ptrdiff_t r;
    int v, step;
    for (r = 0; r < n; r += 4 * V(float_lanes)) {
        NBF_UNROLL for (v = 0; v < 4; v++) {
            const V(floats) value = V(fload)(x + r + v * V(float_lanes));
            V(places) doubt = V(pinfinite)(value);
            place[v] = V(pzero)();
            NBF_UNROLL for (step = 0; step < depth; step++) {
                const V(floats) cut = V(fpick)(tree + (1 << step), 1 << step, place[v]);
                doubt = V(por)(doubt, V(pequal)(value, cut));
                place[v] = V(pdescend)(place[v], value, cut);
            }
            place[v] = V(por)(V(por)(place[v], doubt), V(pif_nan)(value, missing));
            doubts = V(por)(doubts, doubt);
        }
        V(pstore_bytes)(out + r, place);
    }
    return V(pany)(doubts);
}

/* Writes the number of cuts below each value, by a binary tree whose step s has its 2^s cuts
 * from tree[2^s] on. NaN gets `missing`. Rounding to float32 keeps order, so only a value that
 * equals a cut, or is infinite, may differ from its double: it gets NBF_DOUBT. Returns whether
 * any did. */
NBF_TARGET static int V(find_bins)(const float *tree, int depth, const float *x, ptrdiff_t n,
                                   int missing, uint8_t *out) {
    switch (depth) {
    case 0: return V(walk)(0, tree, x, n, missing, out);
    case 1: return V(walk)(1, tree, x, n, missing, out);
    case 2: return V(walk)(2, tree, x, n, missing, out);
    case 3: return V(walk)(3, tree, x, n, missing, out);
    case 4: return V(walk)(4, tree, x, n, missing, out);
    case 5: return V(walk)(5, tree, x, n, missing, out);
    default: return V(walk)(NBF_DEEPEST_TREE, tree, x, n, missing, out);
    }
}

/* out = map[min(x, last)]. The map is padded to a multiple of NBF_RUN_LEVELS. */
NBF_TARGET static void V(translate)(const uint8_t *x, ptrdiff_t n, const uint8_t *map, int last,
                                    uint8_t *out) {
    ptrdiff_t r;
    int first;
    for (r = 0; r < n; r += V(byte_lanes)) {
        const V(bytes) index = V(bmin)(V(bload)(x + r), V(bsplat)(last));
        V(bytes) found = V(blookup)(V(btable)(map), V(bindex)(index, 0));
        for (first = NBF_RUN_LEVELS; first <= last; first += NBF_RUN_LEVELS)
            found = V(badd)(found, V(blookup)(V(btable)(map + first), V(bindex)(index, first)));
        V(bstore)(out + r, found);
    }
}

/* Writes each row's level of a pair, a * stride + b, which must be below 256. */
NBF_TARGET static void V(pair_levels)(const uint8_t *a, const uint8_t *b, ptrdiff_t n, int stride,
                                      uint8_t *out) {
    ptrdiff_t r;
    for (r = 0; r < n; r += V(byte_lanes))
        V(bstore)(out + r, V(badd)(V(btimes)(V(bload)(a + r), stride), V(bload)(b + r)));
}

/* Turns the levels in the first of some runs, `step` apart, into each run's indices: of its own
 * NBF_RUN_LEVELS levels, with any other level looking up 0. */
NBF_TARGET static void V(split_runs)(uint8_t *runs, ptrdiff_t n, int n_runs, ptrdiff_t step) {
    ptrdiff_t r;
    int i;
    for (r = 0; r < n; r += V(byte_lanes)) {
        const V(bytes) levels = V(bload)(runs + r);
        for (i = 0; i < n_runs; i++) V(bstore)(runs + i * step + r, V(bindex)(levels, i * NBF_RUN_LEVELS));
    }
}
