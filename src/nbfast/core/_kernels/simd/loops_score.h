/* Inner loops of scoring. dispatch.h includes this once for each instruction set.
 * `width` is a multiple of the vector's lanes. */

/* Adds a tile's terms to R rows by N vectors of scores, which stay in registers.
 * Several rows at once hide the latency of the additions, whose order is fixed.
 * term, R and N are constants after inlining. Expanding a Gaussian's square would cancel at a
 * large offset. */
NBF_TARGET NBF_INLINE void V(panel)(int term, int R, int N, const nbf_strip *strip, ptrdiff_t row,
                                    double *scores) {
    const nbf_tile *tile = &strip->tile;
    const double *a = strip->table, *b = strip->scale;
    const ptrdiff_t width = strip->width;
    const uintptr_t ahead_step = (uintptr_t)R * tile->ahead_step;
    uintptr_t ahead = tile->ahead + (uintptr_t)(row * tile->columns) * tile->ahead_step;
    const ptrdiff_t down = tile->row_step, across = tile->column_step, columns = tile->columns;
    const int looks_up = term <= NBF_WIDE_LOOKUP;
    const uint32_t *offsets = (const uint32_t *)tile->cells + row * down;
    const double *values = (const double *)tile->cells + (looks_up ? 0 : row * down);
    V(vec) sum[4][NBF_PANEL_VECTORS];
    ptrdiff_t c;
    int r, n;
    NBF_UNROLL for (r = 0; r < R; r++)
        NBF_UNROLL for (n = 0; n < N; n++) sum[r][n] = V(load)(scores + r * width + n * V(lanes));
    NBF_OPAQUE(a);
    if (looks_up) {
        for (c = 0; c < columns; c++, offsets += across) {
            if (R > 1 && N > 1) NBF_PREFETCH(ahead += ahead_step);
            NBF_UNROLL for (r = 0; r < R; r++) {
                const double *line = a + offsets[r * down];
                if (term == NBF_WIDE_LOOKUP) NBF_PREFETCH((uintptr_t)line + 16 * N * V(lanes) + 56);
                NBF_UNROLL for (n = 0; n < N; n++)
                    sum[r][n] = V(add)(sum[r][n], V(load)(line + n * V(lanes)));
            }
        }
    } else {
        for (c = 0; c < columns; c++) {
            if (R > 1) NBF_PREFETCH(ahead += ahead_step);
            NBF_UNROLL for (r = 0; r < R; r++) {
                V(vec) x = V(splat)(values[r * down + c]);
                NBF_UNROLL for (n = 0; n < N; n++) {
                    V(vec) first = V(load)(a + c * width + n * V(lanes));
                    if (term == NBF_PRODUCT) {
                        sum[r][n] = V(add)(sum[r][n], V(mul)(x, first));
                    } else {
                        V(vec) z = V(mul)(V(sub)(x, first), V(load)(b + c * width + n * V(lanes)));
                        sum[r][n] = V(sub)(sum[r][n], V(mul)(z, z));
                    }
                }
            }
        }
    }
    NBF_UNROLL for (r = 0; r < R; r++)
        NBF_UNROLL for (n = 0; n < N; n++) V(store)(scores + r * width + n * V(lanes), sum[r][n]);
}

#define NBF_PANEL(name, term, R, N)                                                        \
    NBF_TARGET static void V(name)(const nbf_strip *strip, ptrdiff_t row, double *scores) { \
        V(panel)(term, R, N, strip, row, scores);                                          \
    }
#define NBF_PANEL_PAIR(name, term, N) \
    NBF_PANEL(name##_##N##_one, term, 1, N) NBF_PANEL(name##_##N, term, NBF_PANEL_ROWS(term, N), N)
#define NBF_ALL_PANELS(name, term) \
    NBF_PANEL_PAIR(name, term, 1) NBF_PANEL_PAIR(name, term, 2) NBF_PANEL_PAIR(name, term, 3)

NBF_ALL_PANELS(lookup, NBF_LOOKUP)
NBF_ALL_PANELS(wide, NBF_WIDE_LOOKUP)
NBF_ALL_PANELS(product, NBF_PRODUCT)
NBF_ALL_PANELS(gaussian, NBF_GAUSSIAN)

/* Does `add_entries` for N vectors of classes. A wide table's lines are far apart, so each is
 * prefetched some entries before its turn. */
NBF_TARGET NBF_INLINE void V(sparse_strip)(int N, const uint32_t *indices, const double *values,
                                           ptrdiff_t count, const double *table, ptrdiff_t width,
                                           double *scores, uintptr_t ahead) {
    V(vec) sum[NBF_SPARSE_VECTORS];
    ptrdiff_t e;
    int n;
    NBF_UNROLL for (n = 0; n < N; n++) sum[n] = V(load)(scores + n * V(lanes));
    for (e = 0; e < count; e++) {
        const double *line = table + indices[e] * width;
        const double *later = table + indices[e + NBF_LOOKAHEAD] * width;
        V(vec) x = V(splat)(values[e]);
        NBF_PREFETCH(ahead + sizeof(double) * (uintptr_t)e);
        NBF_UNROLL for (n = 0; n < N * V(lanes); n += 8) NBF_PREFETCH(later + n);
        NBF_UNROLL for (n = 0; n < N; n++)
            sum[n] = V(add)(sum[n], V(mul)(x, V(load)(line + n * V(lanes))));
    }
    NBF_UNROLL for (n = 0; n < N; n++) V(store)(scores + n * V(lanes), sum[n]);
}

/* scores += values[e] * the table's line indices[e], for one sparse row. */
NBF_TARGET static void V(add_entries)(const uint32_t *indices, const double *values, ptrdiff_t n,
                                      const double *table, ptrdiff_t width, double *scores,
                                      uintptr_t ahead) {
#define NBF_STRIP(N, width) V(sparse_strip)(N, indices, values, n, table + k, width, scores + k, ahead)
    ptrdiff_t k = 0;
    if (width == 2 && V(lanes) == 2) {
        NBF_STRIP(1, 2);
        return;
    }
    for (; k < width; k += NBF_SPARSE_VECTORS * V(lanes)) {
        switch ((width - k) / V(lanes)) {
        case 1: NBF_STRIP(1, width); break;
        case 2: NBF_STRIP(2, width); break;
        case 3: NBF_STRIP(3, width); break;
        case 4: NBF_STRIP(4, width); break;
        case 5: NBF_STRIP(5, width); break;
        default: NBF_STRIP(NBF_SPARSE_VECTORS, width);
        }
    }
}

/* Returns the largest of n values. Two halves, which may overlap, go side by side to hide the
 * latency. */
NBF_TARGET static double V(largest)(const double *x, ptrdiff_t n) {
    const ptrdiff_t half = n / V(lanes) / 2 * V(lanes);
    V(vec) top = V(load)(x), other = top;
    ptrdiff_t k;
    for (k = 0; half + k < n; k += V(lanes)) {
        top = V(max)(top, V(load)(x + k));
        other = V(max)(other, V(load)(x + half + k));
    }
    top = V(max)(top, other);
    top = V(max_all)(top);
    return V(first)(top);
}

/* Returns the first index whose value is at least `least`, or n. A branch on the values would be
 * mispredicted, so each lane keeps the largest distance to the end at which it has seen one. */
NBF_TARGET static ptrdiff_t V(find)(const double *x, ptrdiff_t n, double least) {
    static const double lanes[NBF_MOST_LANES] = {0, 1, 2, 3};
    const ptrdiff_t half = n / V(lanes) / 2 * V(lanes);
    const V(vec) limit = V(splat)(least), gap = V(splat)((double)half);
    V(vec) to_end = V(sub)(V(splat)((double)n), V(load)(lanes)), most = V(splat)(0.0);
    ptrdiff_t k;
    for (k = 0; half + k < n; k += V(lanes)) {
        V(vec) early = V(if_ge)(V(load)(x + k), limit, to_end);
        V(vec) late = V(if_ge)(V(load)(x + half + k), limit, V(sub)(to_end, gap));
        early = V(max)(early, late);
        most = V(max)(most, early);
        to_end = V(sub)(to_end, V(splat)((double)V(lanes)));
    }
    most = V(max_all)(most);
    return n - (ptrdiff_t)V(first)(most);
}

/* exp(x) for x <= 0, to 2 ulp: exp(x) = 2^k exp(r) with |r| <= ln 2 / 2, and exp(r) by
 * Taylor's series, its odd and even terms apart to halve the latency. The C library's exp
 * would cost more than the scoring. 2^k is applied in two steps, to reach subnormal results. */
NBF_TARGET NBF_INLINE V(vec) V(exp)(V(vec) given) {
    static const double taylor[12] = {
        1.0 / 6227020800.0, 1.0 / 479001600.0, 1.0 / 39916800.0, 1.0 / 3628800.0,
        1.0 / 362880.0,     1.0 / 40320.0,     1.0 / 5040.0,     1.0 / 720.0,
        1.0 / 120.0,        1.0 / 24.0,        1.0 / 6.0,        1.0 / 2.0};
    /* Adding 1.5 * 2^52 rounds to an integer, and leaves k + 1023 + 64 in the low bits. */
    const V(vec) rounder = V(splat)(6755399441055744.0 + 1087.0), lowest = V(splat)(-746.0);
    V(vec) v = V(max)(given, lowest);
    /* The factor is 1 / ln 2. Below, ln 2 is split in two, so that k times the first is exact. */
    V(vec) biased = V(add)(V(mul)(v, V(splat)(1.4426950408889634)), rounder);
    V(vec) k = V(sub)(biased, rounder);
    V(vec) r = V(sub)(V(sub)(v, V(mul)(k, V(splat)(0.6931471803691238))),
                      V(mul)(k, V(splat)(1.9082149292705877e-10)));
    V(vec) square = V(mul)(r, r), odd = V(splat)(taylor[0]), even = V(splat)(taylor[1]);
    int t;
    NBF_UNROLL for (t = 2; t < 12; t += 2) {
        odd = V(add)(V(mul)(odd, square), V(splat)(taylor[t]));
        even = V(add)(V(mul)(even, square), V(splat)(taylor[t + 1]));
    }
    v = V(add)(V(add)(V(mul)(V(add)(V(mul)(odd, r), even), square), r), V(splat)(1.0));
    /* Multiply by 2^(k + 64), or by 0 where exp underflows, and then by 2^-64. */
    v = V(mul)(v, V(if_gt)(given, lowest, V(pow2)(biased)));
    return V(mul)(v, V(splat)(1.0 / 18446744073709551616.0));
}

/* x = exp(x), for an even n. Each exp is one long chain, so two vectors go side by side. */
NBF_TARGET static void V(exponentiate)(double *x, ptrdiff_t n) {
    double last[V(lanes)] = {0};
    ptrdiff_t k;
    for (k = 0; k + 2 * V(lanes) <= n; k += 2 * V(lanes)) {
        V(vec) a = V(exp)(V(load)(x + k)), b = V(exp)(V(load)(x + k + V(lanes)));
        V(store)(x + k, a);
        V(store)(x + k + V(lanes), b);
    }
    if (k + V(lanes) <= n) {
        V(store)(x + k, V(exp)(V(load)(x + k)));
        k += V(lanes);
    }
    if (k < n) { /* half a vector */
        V(store)(last, V(exp)(V(splat)(x[k])));
        x[k] = last[0];
        V(store)(last, V(exp)(V(splat)(x[k + 1])));
        x[k + 1] = last[0];
    }
}
