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
 * weight, origin, mean distance from the origin, and sum of squared deviations. NaN is skipped. */
NBF_TARGET static void V(add_moments)(const nbf_tile *tile, const int32_t *labels,
                                      const double *weights, double *moments, ptrdiff_t step) {
    const V(vec) zero = V(splat)(0.0), tiny = V(splat)(DBL_MIN);
    const ptrdiff_t columns = tile->columns, line = step / 4;
    const uintptr_t ahead_step = tile->ahead_step * V(lanes);
    ptrdiff_t row, c;
    for (row = 0; row < tile->rows; row++) {
        const double *cells = (const double *)tile->cells + row * tile->row_step;
        const V(vec) weight = V(splat)(weights ? weights[row] : 1.0);
        uintptr_t ahead = tile->ahead + (uintptr_t)(row * columns) * tile->ahead_step;
        double *at = moments + labels[row] * step;
        if (weights && weights[row] == 0) continue;
        for (c = 0; c < columns; c += V(lanes), at += V(lanes)) {
            V(vec) x = V(load)(cells + c), before = V(load)(at), mean = V(load)(at + 2 * line);
            V(vec) added = V(if_ge)(x, x, weight), after = V(add)(before, added);
            V(vec) origin = V(add)(V(load)(at + line), V(if_ge)(zero, before, V(if_ge)(x, x, x)));
            V(vec) gap = V(if_ge)(x, x, V(sub)(V(sub)(x, origin), mean));
            V(vec) move = V(mul)(gap, V(div)(added, V(max)(after, tiny)));
            V(vec) squares = V(add)(V(load)(at + 3 * line), V(mul)(V(mul)(before, move), gap));
            NBF_PREFETCH(ahead += ahead_step);
            V(store)(at, after);
            V(store)(at + line, origin);
            V(store)(at + 2 * line, V(add)(mean, move));
            V(store)(at + 3 * line, squares);
        }
    }
}
