/* Inner loops of the first pass of `predict`, in float32 and uint16. dispatch.h includes this
 * once for each instruction set. Unlike the other loops these may fuse a multiplication with an
 * addition, and differ between instruction sets: first_pass.pyx allows for any rounding.
 * Costs are [row][class], with `width` floats in a line, a multiple of eight. */

/* out = x - centre; or without a centre x, which is binarised unless the threshold is NaN. */
NBF_TARGET static void V(narrow)(const double *x, const double *centre, double threshold,
                                 ptrdiff_t n, float *out) {
    ptrdiff_t c;
    if (centre) {
        for (c = 0; c < n; c++) out[c] = (float)(x[c] - centre[c]);
    } else if (threshold == threshold) {
        for (c = 0; c < n; c++) out[c] = (float)(x[c] > threshold ? 1.0 : 0.0);
    } else {
        for (c = 0; c < n; c++) out[c] = (float)x[c];
    }
}

/* Adds, to R rows by N vectors of costs, each value times its column's line; or if there is a
 * shift, (value * line + shift)^2. */
NBF_TARGET NBF_INLINE void V(rough_panel)(int squares, int R, int N, const nbf_rough *strip,
                                          ptrdiff_t row, float *costs) {
    const ptrdiff_t columns = strip->tile.columns, down = strip->tile.row_step, width = strip->width;
    const uintptr_t ahead_step = (uintptr_t)R * strip->tile.ahead_step;
    uintptr_t ahead = strip->tile.ahead + (uintptr_t)(row * columns) * strip->tile.ahead_step;
    const float *values = (const float *)strip->tile.cells + row * down;
    const float *line = (const float *)strip->table, *shift = squares ? strip->shift : line;
    V(floats) sum[8][3];
    ptrdiff_t c;
    int r, n;
    NBF_UNROLL for (r = 0; r < R; r++) NBF_UNROLL for (n = 0; n < N; n++) sum[r][n] = V(fsplat)(0);
    for (c = 0; c < columns; c++, line += width, shift += width) {
        NBF_PREFETCH(ahead += ahead_step);
        NBF_UNROLL for (r = 0; r < R; r++) {
            const V(floats) x = V(fsplat)(values[r * down + c]);
            NBF_UNROLL for (n = 0; n < N; n++) {
                V(floats) z = V(fload)(line + n * V(float_lanes));
                if (squares) z = V(fma)(x, z, V(fload)(shift + n * V(float_lanes)));
                sum[r][n] = V(fma)(squares ? z : x, z, sum[r][n]);
            }
        }
    }
    NBF_UNROLL for (r = 0; r < R; r++) NBF_UNROLL for (n = 0; n < N; n++) {
        float *cost = costs + r * width + n * V(float_lanes);
        V(fstore)(cost, V(fadd)(V(fload)(cost), sum[r][n]));
    }
}

/* For NBF_ROUGH_ROWS rows, and one or two vectors of classes; or three, if there is no shift. */
NBF_TARGET static void V(rough_values)(const nbf_rough *strip, ptrdiff_t row, ptrdiff_t vectors,
                                       float *costs) {
    ptrdiff_t r;
    if (vectors == 1 && strip->shift) V(rough_panel)(1, 8, 1, strip, row, costs);
    else if (vectors == 1) V(rough_panel)(0, 8, 1, strip, row, costs);
    else for (r = 0; r < NBF_ROUGH_ROWS; r += 4) {
        if (strip->shift) V(rough_panel)(1, 4, 2, strip, row + r, costs + r * strip->width);
        else if (vectors == 3) V(rough_panel)(0, 4, 3, strip, row + r, costs + r * strip->width);
        else V(rough_panel)(0, 4, 2, strip, row + r, costs + r * strip->width);
    }
}

/* Adds `unit` times the uint16 lines at the tile's offsets to four rows by 2 N vectors of costs.
 * A sum that saturates stands for a class that is impossible. */
NBF_TARGET NBF_INLINE void V(lookup_panel)(int N, ptrdiff_t across, const nbf_rough *strip,
                                           ptrdiff_t row, float *costs) {
    const ptrdiff_t columns = strip->tile.columns, down = strip->tile.row_step;
    const uintptr_t ahead_step = 4 * strip->tile.ahead_step;
    uintptr_t ahead = strip->tile.ahead + (uintptr_t)(row * columns) * strip->tile.ahead_step;
    const uint32_t *offsets = (const uint32_t *)strip->tile.cells + row * down;
    const uint16_t *table = (const uint16_t *)strip->table;
    const V(floats) unit = V(fsplat)(strip->unit), most = V(fsplat)(65534), huge = V(fsplat)(FLT_MAX);
    V(shorts) sum[4][2];
    uint16_t stored[2 * V(float_lanes)];
    ptrdiff_t c;
    int r, n, half;
    NBF_UNROLL for (r = 0; r < 4; r++) NBF_UNROLL for (n = 0; n < N; n++) sum[r][n] = V(szero)();
    NBF_OPAQUE(table);
    NBF_TWICE for (c = 0; c < columns; c++, offsets += across) {
        if (ahead_step > 8) NBF_PREFETCH(ahead += ahead_step);
        NBF_UNROLL for (r = 0; r < 4; r++) NBF_UNROLL for (n = 0; n < N; n++)
            sum[r][n] = V(sadd)(sum[r][n], V(sload)(table + offsets[r * down] + 2 * n * V(float_lanes)));
    }
    NBF_UNROLL for (r = 0; r < 4; r++) NBF_UNROLL for (n = 0; n < N; n++) {
        V(sstore)(stored, sum[r][n]);
        NBF_UNROLL for (half = 0; half < 2; half++) {
            float *cost = costs + r * strip->width + (2 * n + half) * V(float_lanes);
            V(floats) units = V(from_shorts)(stored + half * V(float_lanes));
            V(floats) total = V(fma)(units, unit, V(fload)(cost));
            V(fstore)(cost, strip->saturates ? V(fadd)(total, V(fif_gt)(units, most, huge)) : total);
        }
    }
}

/* For NBF_ROUGH_ROWS rows, and two or four vectors of classes. */
NBF_TARGET static void V(rough_lookups)(const nbf_rough *strip, ptrdiff_t row, ptrdiff_t vectors,
                                        float *costs) {
    const ptrdiff_t across = strip->tile.column_step;
    ptrdiff_t r;
    for (r = 0; r < NBF_ROUGH_ROWS; r += 4, costs += 4 * strip->width) {
        if (vectors == 4) V(lookup_panel)(2, across, strip, row + r, costs);
        else if (across == 1) V(lookup_panel)(1, 1, strip, row + r, costs);
        else V(lookup_panel)(1, across, strip, row + r, costs);
    }
}

NBF_TARGET NBF_INLINE float V(entries_strip)(int N, const nbf_rough *strip, const uint32_t *indices,
                                             const float *values, ptrdiff_t count, ptrdiff_t first,
                                             float *costs, uintptr_t ahead) {
    const uint16_t *table = (const uint16_t *)strip->table + first;
    const ptrdiff_t step = strip->line_step;
    V(floats) sum[4], total = V(fsplat)(0);
    ptrdiff_t e;
    int n;
    NBF_UNROLL for (n = 0; n < N; n++) sum[n] = total;
    NBF_TWICE for (e = 0; e < count; e++) {
        const uint16_t *line = table + indices[e] * step;
        const V(floats) x = V(fsplat)(values[e]);
        NBF_PREFETCH(ahead + 8 * (uintptr_t)e);
        NBF_PREFETCH(table + indices[e + NBF_LOOKAHEAD] * step);
        total = V(fadd)(total, x);
        NBF_UNROLL for (n = 0; n < N; n++)
            sum[n] = V(fma)(x, V(from_shorts)(line + n * V(float_lanes)), sum[n]);
    }
    NBF_UNROLL for (n = 0; n < N; n++) {
        float *cost = costs + first + n * V(float_lanes);
        V(fstore)(cost, V(fma)(sum[n], V(fsplat)(strip->unit), V(fload)(cost)));
    }
    return V(fleast)(total);
}

/* costs += unit * values[e] * the uint16 line indices[e], for one sparse row. Returns the sum of
 * the values. Lines may be shorter than a vector; the lanes beyond them get what follows. */
NBF_TARGET static float V(rough_entries)(const nbf_rough *strip, const uint32_t *indices,
                                         const float *values, ptrdiff_t count, float *costs,
                                         uintptr_t ahead) {
#define NBF_ENTRIES(N) total = V(entries_strip)(N, strip, indices, values, count, k, costs, ahead)
    float total = 0;
    ptrdiff_t k;
    for (k = 0; k < strip->classes; k += 4 * V(float_lanes)) {
        switch ((strip->classes - k - 1) / V(float_lanes)) {
        case 0: NBF_ENTRIES(1); break;
        case 1: NBF_ENTRIES(2); break;
        case 2: NBF_ENTRIES(3); break;
        default: NBF_ENTRIES(4);
        }
    }
    return total;
}

/* The least of a line of costs. */
NBF_TARGET static float V(least)(const float *costs, ptrdiff_t width) {
    V(floats) low = V(fload)(costs);
    ptrdiff_t k;
    for (k = V(float_lanes); k < width; k += V(float_lanes)) low = V(fmin)(low, V(fload)(costs + k));
    return V(fleast)(low);
}

/* The place of the one cost that is not above `limit`; negative unless there is just one.
 * Each such lane adds its place and a mark, so one horizontal sum gives both. */
NBF_TARGET static ptrdiff_t V(only_within)(const float *costs, ptrdiff_t width, float limit) {
    enum { MARK = 1 << 20 };
    static const float marked[8] = {MARK,     MARK + 1, MARK + 2, MARK + 3,
                                    MARK + 4, MARK + 5, MARK + 6, MARK + 7};
    V(floats) places = V(fload)(marked), sum = V(fsplat)(0);
    ptrdiff_t k;
    float found;
    for (k = 0; k < width; k += V(float_lanes)) {
        sum = V(fadd)(sum, V(funless_gt)(V(fload)(costs + k), V(fsplat)(limit), places));
        places = V(fadd)(places, V(fsplat)((float)V(float_lanes)));
    }
    found = V(fsum)(sum);
    return found < 2.0f * MARK ? (ptrdiff_t)found - MARK : -1;
}
