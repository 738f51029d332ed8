/* Inner loops of counting. dispatch.h includes this once for each instruction set.
 * Vectors run along a row, whose length is padded to a multiple of four.
 * `weights` may be NULL, and `step` is the distance between classes. */

NBF_TARGET static void V(add_sums)(const nbf_tile *tile, const int32_t *labels,
                                   const double *weights, double *sums, ptrdiff_t step) {
    const ptrdiff_t columns = tile->columns;
    const uintptr_t ahead_step = tile->ahead_step * V(lanes);
    ptrdiff_t row, c;
    for (row = 0; row < tile->rows; row++) {
        const double *x = (const double *)tile->cells + row * tile->row_step;
        const V(vec) weight = V(splat)(weights ? weights[row] : 1.0);
        uintptr_t ahead = tile->ahead + (uintptr_t)(row * columns) * tile->ahead_step;
        double *sum = sums + labels[row] * step;
        for (c = 0; c < columns; c += V(lanes)) {
            NBF_PREFETCH(ahead += ahead_step);
            V(store)(sum + c, V(add)(V(load)(sum + c), V(mul)(weight, V(load)(x + c))));
        }
    }
}

/* West's weighted form of Welford's update, on distances from the class's first value,
 * so that a large offset costs no digits. A class has four lines of step / 4 doubles:
 * weight, origin, mean distance from the origin, and sum of squared deviations.
 * With `gaps` NaN is skipped, so each column has its own weight, and its own division. */
NBF_TARGET NBF_INLINE void V(add_row_moments)(int gaps, const double *cells, ptrdiff_t columns,
                                              double row_weight, double *at, ptrdiff_t line,
                                              uintptr_t ahead, uintptr_t ahead_step) {
    const V(vec) weight = V(splat)(row_weight), tiny = V(splat)(DBL_MIN);
    V(vec) before = V(splat)(*at), after = V(add)(before, weight);
    V(vec) share = V(div)(weight, V(max)(after, tiny));
    ptrdiff_t c;
    for (c = 0; c < columns; c += V(lanes), at += V(lanes)) {
        V(vec) x = V(load)(cells + c), origin = V(load)(at + line), mean = V(load)(at + 2 * line);
        V(vec) gap, move;
        if (gaps) {
            V(vec) added = V(if_ge)(x, x, weight);
            before = V(load)(at);
            after = V(add)(before, added);
            share = V(div)(added, V(max)(after, tiny));
            origin = V(add)(origin, V(if_ge)(V(splat)(0.0), before, V(if_ge)(x, x, x)));
            V(store)(at + line, origin);
        }
        gap = V(sub)(V(sub)(x, origin), mean);
        if (gaps) gap = V(if_ge)(x, x, gap);
        move = V(mul)(gap, share);
        NBF_PREFETCH(ahead += ahead_step);
        V(store)(at, after);
        V(store)(at + 2 * line, V(add)(mean, move));
        V(store)(at + 3 * line, V(add)(V(load)(at + 3 * line), V(mul)(V(mul)(before, move), gap)));
    }
}

NBF_TARGET static void V(add_moments)(const nbf_tile *given, const int32_t *labels,
                                      const double *weights, double *moments, ptrdiff_t step,
                                      int gaps) {
    const nbf_tile tile = *given;
    const uintptr_t ahead_step = tile.ahead_step * V(lanes);
    ptrdiff_t row;
    for (row = 0; row < tile.rows; row++) {
        const double *cells = (const double *)tile.cells + row * tile.row_step;
        const double weight = weights ? weights[row] : 1.0;
        uintptr_t ahead = tile.ahead + (uintptr_t)(row * tile.columns) * tile.ahead_step;
        double *at = moments + labels[row] * step;
        if (weight == 0) continue;
        if (gaps || *at == 0) /* a class's first row sets the origins */
            V(add_row_moments)(1, cells, tile.columns, weight, at, step / 4, ahead, ahead_step);
        else
            V(add_row_moments)(0, cells, tile.columns, weight, at, step / 4, ahead, ahead_step);
    }
}
