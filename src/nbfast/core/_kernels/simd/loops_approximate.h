/* Inner loops of the first pass of `predict`, in float32 and uint16. dispatch.h includes this
 * once for each instruction set. Unlike the other loops these may fuse a multiplication with an
 * addition, and differ between instruction sets: first_pass.pyx allows for any rounding. */

/* Across rows. Costs are [class][row], and the rows are a multiple of NBF_ROW_GROUP. */

/* Adds to one class's costs `unit` times what some runs look up, in groups of NBF_RUN_GROUP. Each
 * run's table is the low six bits of its costs, then the high six, so a group adds up in bytes.
 * The caller sees that the sum fits uint16. Prefetches `ahead_step` bytes for each group of two
 * vectors of rows. */
NBF_TARGET static void V(add_runs)(const uint8_t *runs, ptrdiff_t step, ptrdiff_t n_runs,
                                   const uint8_t *tables, float unit, ptrdiff_t rows, float *costs,
                                   uintptr_t ahead, uintptr_t ahead_step) {
    V(shorts) sum[2][2];
    V(bytes) low[2], high[2];
    ptrdiff_t r, first;
    int i, v;
    for (r = 0; r < rows; r += 2 * V(byte_lanes)) {
        const uint8_t *run = runs + r, *table = tables;
        sum[0][0] = sum[0][1] = sum[1][0] = sum[1][1] = V(szero)();
        for (first = 0; first < n_runs; first += NBF_RUN_GROUP) {
            NBF_PREFETCH(ahead += ahead_step);
            NBF_UNROLL for (i = 0; i < NBF_RUN_GROUP; i++, run += step, table += 2 * NBF_RUN_LEVELS) {
                const V(bytes) lows = V(btable)(table), highs = V(btable)(table + NBF_RUN_LEVELS);
                NBF_UNROLL for (v = 0; v < 2; v++) {
                    V(bytes) index = V(bload)(run + v * V(byte_lanes));
                    NBF_KEEP(index);
                    low[v] = i ? V(badd)(low[v], V(blookup)(lows, index)) : V(blookup)(lows, index);
                    high[v] = i ? V(badd)(high[v], V(blookup)(highs, index)) : V(blookup)(highs, index);
                    NBF_KEEP(low[v]);
                    NBF_KEEP(high[v]);
                }
            }
            NBF_UNROLL for (v = 0; v < 2; v++) V(sadd_digits)(sum[v], low[v], high[v]);
        }
        NBF_UNROLL for (v = 0; v < 2; v++) NBF_UNROLL for (i = 0; i < 4; i++) {
            float *cost = costs + r + v * V(byte_lanes) + i * V(float_lanes);
            V(fstore)(cost, V(fma)(V(quarter)(sum[v], i), V(fsplat)(unit), V(fload)(cost)));
        }
    }
}

/* Does `add_values` for N classes. `squares` and N are constants after inlining, so the sums of
 * two vectors of rows can stay in registers. */
NBF_TARGET NBF_INLINE void V(value_panel)(int squares, int N, const nbf_values *values,
                                          const float *table, float *costs) {
    const ptrdiff_t columns = values->columns, step = values->step;
    const uintptr_t ahead_step = values->ahead_step;
    uintptr_t ahead = values->ahead;
    V(floats) sum[NBF_PANEL_CLASSES][2];
    ptrdiff_t r, c;
    int k, v;
    for (r = 0; r < values->rows; r += 2 * V(float_lanes)) {
        const float *x = values->cells + r, *factor = table;
        NBF_UNROLL for (k = 0; k < N; k++) sum[k][0] = sum[k][1] = V(fsplat)(0);
        for (c = 0; c < columns; c++, x += step) {
            const V(floats) both[2] = {V(fload)(x), V(fload)(x + V(float_lanes))};
            NBF_PREFETCH(ahead += ahead_step);
            NBF_UNROLL for (k = 0; k < N; k++, factor += 1 + squares) NBF_UNROLL for (v = 0; v < 2; v++) {
                V(floats) z = V(fsplat)(factor[0]);
                if (squares) z = V(fma)(both[v], z, V(fsplat)(factor[1]));
                sum[k][v] = V(fma)(squares ? z : both[v], z, sum[k][v]);
            }
        }
        NBF_UNROLL for (k = 0; k < N; k++) NBF_UNROLL for (v = 0; v < 2; v++) {
            float *cost = costs + k * step + r + v * V(float_lanes);
            V(fstore)(cost, V(fadd)(V(fload)(cost), sum[k][v]));
        }
    }
}

/* Adds to the costs of up to NBF_PANEL_CLASSES classes each value times a factor, or if `squares`,
 * (value * scale + shift)^2. `table` has those by column and class. */
NBF_TARGET static void V(add_values)(const nbf_values *values, int squares, int classes,
                                     const float *table, float *costs) {
#define NBF_VALUES(N) \
    squares ? V(value_panel)(1, N, values, table, costs) : V(value_panel)(0, N, values, table, costs)
    switch (classes) {
    case 1: NBF_VALUES(1); break;
    case 2: NBF_VALUES(2); break;
    case 3: NBF_VALUES(3); break;
    case 4: NBF_VALUES(4); break;
    default: NBF_VALUES(NBF_PANEL_CLASSES);
    }
}

/* Writes each row's class of least cost. It is in doubt unless every other costs more than
 * factor * least + margin, which a NaN never does. Lists the rows in doubt, and returns how many. */
NBF_TARGET static ptrdiff_t V(find_least)(const float *costs, ptrdiff_t step, ptrdiff_t classes,
                                          ptrdiff_t rows, float factor, float margin,
                                          ptrdiff_t *best, uint16_t *doubtful) {
    ptrdiff_t r, k, n_doubtful = 0;
    int v;
    for (r = 0; r < rows; r += 2 * V(float_lanes)) {
        V(floats) least[2], next[2], place[2], class_id = V(fsplat)(0);
        uint32_t doubts = 0;
        NBF_UNROLL for (v = 0; v < 2; v++)
            least[v] = V(fload)(costs + r + v * V(float_lanes)), next[v] = V(fsplat)(FLT_MAX), place[v] = class_id;
        for (k = 1; k < classes; k++) {
            class_id = V(fadd)(class_id, V(fsplat)(1));
            NBF_UNROLL for (v = 0; v < 2; v++) {
                const V(floats) cost = V(fload)(costs + k * step + r + v * V(float_lanes));
                place[v] = V(fmax)(place[v], V(fif_gt)(least[v], cost, class_id));
                next[v] = V(fmin)(next[v], V(fmax)(least[v], cost));
                least[v] = V(fmin)(least[v], cost);
            }
        }
        NBF_UNROLL for (v = 0; v < 2; v++) {
            const V(floats) limit = V(fma)(least[v], V(fsplat)(factor), V(fsplat)(margin));
            V(fstore_indices)(best + r + v * V(float_lanes), place[v]);
            doubts |= V(fnot_above)(next[v], limit) << v * V(float_lanes);
        }
        for (; doubts; doubts &= doubts - 1) doubtful[n_doubtful++] = (uint16_t)(r + nbf_lowest_bit(doubts));
    }
    return n_doubtful;
}

/* Across classes. Costs are [row][class], with `width` floats for a row, a multiple of eight. */

/* Adds `unit` times the uint16 lines at the tile's offsets to four rows by 2 N vectors of costs.
 * A sum that saturates stands for a class that is impossible. */
NBF_TARGET NBF_INLINE void V(lookup_panel)(int N, ptrdiff_t across, const nbf_unit_strip *strip,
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

/* Adds a tile's look-ups to the costs of NBF_UNIT_ROWS rows, for two or four vectors of classes. */
NBF_TARGET static void V(add_unit_lookups)(const nbf_unit_strip *strip, ptrdiff_t row, ptrdiff_t vectors,
                                           float *costs) {
    const ptrdiff_t across = strip->tile.column_step;
    ptrdiff_t r;
    for (r = 0; r < NBF_UNIT_ROWS; r += 4, costs += 4 * strip->width) {
        if (vectors == 4) V(lookup_panel)(2, across, strip, row + r, costs);
        else if (across == 1) V(lookup_panel)(1, 1, strip, row + r, costs);
        else V(lookup_panel)(1, across, strip, row + r, costs);
    }
}

/* Does `add_unit_entries` for N vectors of classes, from class `first` on. */
NBF_TARGET NBF_INLINE float V(entries_strip)(int N, const nbf_unit_strip *strip, const uint32_t *indices,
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
NBF_TARGET static float V(add_unit_entries)(const nbf_unit_strip *strip, const uint32_t *indices,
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

/* Adds one sparse row to the costs of two classes, and returns the sum of its values. The table
 * has what the second class costs more than the first. Negative differences are charged to the
 * first, so that no sum cancels. The values must be readable for a vector past their end. */
NBF_TARGET static float V(add_differences)(const float *table, const uint32_t *indices,
                                           const float *values, ptrdiff_t count, float *costs,
                                           uintptr_t ahead) {
    static const float lanes[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    const V(floats) zero = V(fsplat)(0);
    V(floats) left = V(fsplat)((float)count), below = zero, above = zero, total = zero;
    ptrdiff_t e;
    for (e = 0; e < count; e += V(float_lanes)) {
        const V(floats) x = V(fif_gt)(left, V(fload)(lanes), V(fload)(values + e));
        const V(floats) difference = V(fgather)(table, indices + e);
        NBF_PREFETCH(ahead + 8 * (uintptr_t)e);
        below = V(fma)(x, V(fmin)(difference, zero), below);
        above = V(fma)(x, V(fmax)(difference, zero), above);
        total = V(fadd)(total, x);
        left = V(fadd)(left, V(fsplat)(-(float)V(float_lanes)));
    }
    costs[0] -= V(fsum)(below);
    costs[1] += V(fsum)(above);
    return V(fsum)(total);
}

/* Returns the least of a line of costs. */
NBF_TARGET static float V(least)(const float *costs, ptrdiff_t width) {
    V(floats) low = V(fload)(costs);
    ptrdiff_t k;
    for (k = V(float_lanes); k < width; k += V(float_lanes)) low = V(fmin)(low, V(fload)(costs + k));
    return V(fleast)(low);
}

/* Returns the index of the one cost that is not above `limit`, or a negative number unless there
 * is just one. Each such lane adds its index and a mark, so one horizontal sum gives both the
 * index and the count. */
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
