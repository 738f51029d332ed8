/* Inner loops of counting. dispatch.h includes this once for each instruction set.
 * Vectors run along one row, whose length is padded to a multiple of four. Each loop prefetches
 * `ahead_step` bytes of input for each cell. */

/* sums += weight * x. Returns whether every value is finite and not negative. */
NBF_TARGET static int V(add_scaled)(const double *x, ptrdiff_t n, double weight, double *sums,
                                    uintptr_t ahead, uintptr_t ahead_step) {
    const V(vec) factor = V(splat)(weight), zero = V(splat)(0.0), most = V(splat)(DBL_MAX);
    V(vec) good = V(splat)(-1.0);
    ptrdiff_t c;
    NBF_TWICE for (c = 0; c < n; c += V(lanes)) {
        const V(vec) value = V(load)(x + c);
        NBF_PREFETCH(ahead += ahead_step * V(lanes));
        V(store)(sums + c, V(add)(V(load)(sums + c), V(mul)(factor, value)));
        good = V(if_ge)(value, zero, V(if_ge)(most, value, good));
    }
    return V(first)(V(max_all)(good)) < 0;
}

/* Adds one row to a class's moments, by West's weighted form of Welford's update. It works on
 * distances from the class's first value, so that a large offset costs no digits. A class has
 * four planes, `line` doubles apart: weight, origin, mean distance from the origin, and sum of
 * squared deviations. With `skip_nan` NaN is skipped, so each column has its own weight, and its
 * own division. */
NBF_TARGET NBF_INLINE void V(add_row_moments)(int skip_nan, const double *cells, ptrdiff_t columns,
                                              double row_weight, double *at, ptrdiff_t line,
                                              uintptr_t ahead, uintptr_t ahead_step) {
    const V(vec) weight = V(splat)(row_weight), tiny = V(splat)(DBL_MIN);
    V(vec) before = V(splat)(*at), after = V(add)(before, weight);
    V(vec) share = V(div)(weight, V(max)(after, tiny));
    ptrdiff_t c;
    for (c = 0; c < columns; c += V(lanes), at += V(lanes)) {
        V(vec) x = V(load)(cells + c), origin = V(load)(at + line), mean = V(load)(at + 2 * line);
        V(vec) gap, move;
        if (skip_nan) {
            V(vec) added = V(if_ge)(x, x, weight);
            before = V(load)(at);
            after = V(add)(before, added);
            share = V(div)(added, V(max)(after, tiny));
            /* A column that has no weight yet takes this value as its origin, unless it is NaN. */
            origin = V(add)(origin, V(if_ge)(V(splat)(0.0), before, V(if_ge)(x, x, x)));
            V(store)(at + line, origin);
        }
        gap = V(sub)(V(sub)(x, origin), mean);
        if (skip_nan) gap = V(if_ge)(x, x, gap);
        move = V(mul)(gap, share);
        NBF_PREFETCH(ahead += ahead_step * V(lanes));
        V(store)(at, after);
        V(store)(at + 2 * line, V(add)(mean, move));
        V(store)(at + 3 * line, V(add)(V(load)(at + 3 * line), V(mul)(V(mul)(before, move), gap)));
    }
}

NBF_TARGET static void V(add_moments)(const double *x, ptrdiff_t n, double weight, double *at,
                                      ptrdiff_t line, uintptr_t ahead, uintptr_t ahead_step) {
    V(add_row_moments)(0, x, n, weight, at, line, ahead, ahead_step);
}

NBF_TARGET static void V(add_moments_with_nan)(const double *x, ptrdiff_t n, double weight,
                                               double *at, ptrdiff_t line, uintptr_t ahead,
                                               uintptr_t ahead_step) {
    V(add_row_moments)(1, x, n, weight, at, line, ahead, ahead_step);
}

/* counts[v][c] = how many of these rows, at most 255, hold first + v in column c: for NBF_COMPARED
 * values and one vector of columns. The values and their counters fill the registers. */
NBF_TARGET static void V(count_equal)(const uint8_t *cells, ptrdiff_t row_step, const uint16_t *rows,
                                      ptrdiff_t n, int first, uint8_t *counts, uintptr_t ahead,
                                      uintptr_t ahead_step) {
    V(bytes) sum[NBF_COMPARED], value[NBF_COMPARED];
    ptrdiff_t i;
    int v;
    NBF_UNROLL for (v = 0; v < NBF_COMPARED; v++) sum[v] = V(bsplat)(0), value[v] = V(bsplat)(first + v);
    for (i = 0; i < n; i++) {
        const V(bytes) x = V(bload)(cells + rows[i] * row_step);
        NBF_PREFETCH(ahead += ahead_step);
        NBF_UNROLL for (v = 0; v < NBF_COMPARED; v++) sum[v] = V(bcount)(sum[v], x, value[v]);
    }
    NBF_UNROLL for (v = 0; v < NBF_COMPARED; v++) V(bstore)(counts + v * V(byte_lanes), sum[v]);
}
