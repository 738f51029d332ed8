/* Inner loops of scoring. dispatch.h includes this once for each instruction set.
 * `width` is a multiple of the vector's lanes. */

/* Adds a tile's terms to R rows by N vectors of scores, which stay in registers.
 * Several rows at once hide the latency of the additions, whose order is fixed.
 * term, R and N are constants after inlining. */
NBF_TARGET NBF_INLINE void V(panel)(int term, int R, int N, const nbf_tile *tile, ptrdiff_t row,
                                    const double *a, const double *b, ptrdiff_t width,
                                    double *scores, uintptr_t ahead, uintptr_t ahead_step) {
    const ptrdiff_t down = tile->row_step, across = tile->column_step, columns = tile->columns;
    const int looks_up = term <= NBF_WIDE_LOOKUP;
    const uint32_t *offsets = (const uint32_t *)tile->cells + row * down;
    const double *values = (const double *)tile->cells + (looks_up ? 0 : row * down);
    V(vec) sum[4][3];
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
    }
    for (c = 0; !looks_up && c < columns; c++) {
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
    NBF_UNROLL for (r = 0; r < R; r++)
        NBF_UNROLL for (n = 0; n < N; n++) V(store)(scores + r * width + n * V(lanes), sum[r][n]);
}

/* All rows for N vectors of classes, so that this slice of the table stays in cache.
 * R is the most rows whose sums and operands fit sixteen registers. */
NBF_TARGET NBF_INLINE void V(strip)(int term, int N, const nbf_tile *tile, const double *a,
                                    const double *b, ptrdiff_t width, double *scores,
                                    uintptr_t ahead_step) {
    const int R = term <= NBF_WIDE_LOOKUP || N < 3 ? 4 : term == NBF_PRODUCT ? 3 : 2;
    ptrdiff_t row = 0;
    for (; row + R <= tile->rows; row += R)
        V(panel)(term, R, N, tile, row, a, b, width, scores + row * width,
                 tile->ahead + (uintptr_t)(row * tile->columns) * ahead_step, R * ahead_step);
    for (; row < tile->rows; row++)
        V(panel)(term, 1, N, tile, row, a, b, width, scores + row * width, 0, 0);
}

NBF_TARGET NBF_INLINE void V(add_terms)(int term, const nbf_tile *tile, const double *a,
                                        const double *b, ptrdiff_t width, double *scores) {
    ptrdiff_t k = 0;
    while (k < width) {
        ptrdiff_t left = (width - k) / V(lanes), n = left == 4 ? 2 : left < 3 ? left : 3;
        uintptr_t step = k ? 0 : tile->ahead_step;
        if (n == 3) V(strip)(term, 3, tile, a + k, b + k, width, scores + k, step);
        else if (n == 2) V(strip)(term, 2, tile, a + k, b + k, width, scores + k, step);
        else V(strip)(term, 1, tile, a + k, b + k, width, scores + k, step);
        k += n * V(lanes);
    }
}

NBF_TARGET static void V(add_lookups)(const nbf_tile *tile, const double *table, ptrdiff_t width,
                                      double *scores) {
    /* The strips of a wide table lie too far apart for the hardware to fetch the next. */
    if (width > 48) V(add_terms)(NBF_WIDE_LOOKUP, tile, table, table, width, scores);
    else V(add_terms)(NBF_LOOKUP, tile, table, table, width, scores);
}

NBF_TARGET static void V(add_products)(const nbf_tile *tile, const double *table, ptrdiff_t width,
                                       double *scores) {
    V(add_terms)(NBF_PRODUCT, tile, table, table, width, scores);
}

/* Subtracts ((x - mean) * scale)^2. Expanding the square would cancel at a large offset. */
NBF_TARGET static void V(add_gaussians)(const nbf_tile *tile, const double *mean,
                                        const double *scale, ptrdiff_t width, double *scores) {
    V(add_terms)(NBF_GAUSSIAN, tile, mean, scale, width, scores);
}

/* A wide table's lines are far apart, so each is prefetched some entries before its turn. */
NBF_TARGET NBF_INLINE void V(sparse_strip)(int N, const nbf_entries *entries, const double *table,
                                           ptrdiff_t width, double *scores) {
    const uint32_t *indices = entries->indices;
    const double *values = entries->values;
    const uintptr_t values_ahead = entries->values_ahead;
    V(vec) sum[6];
    ptrdiff_t row, e;
    int n;
    for (row = 0; row < entries->rows; row++, scores += width) {
        const ptrdiff_t end = entries->starts[row + 1];
        NBF_UNROLL for (n = 0; n < N; n++) sum[n] = V(load)(scores + n * V(lanes));
        for (e = entries->starts[row]; e < end; e++) {
            const double *line = table + indices[e] * width;
            const double *later = table + indices[e + NBF_LOOKAHEAD] * width;
            V(vec) x = V(splat)(values[e]);
            NBF_PREFETCH(values_ahead + 8 * (uintptr_t)e);
            NBF_UNROLL for (n = 0; n < N * V(lanes); n += 8) NBF_PREFETCH(later + n);
            NBF_UNROLL for (n = 0; n < N; n++)
                sum[n] = V(add)(sum[n], V(mul)(x, V(load)(line + n * V(lanes))));
        }
        NBF_UNROLL for (n = 0; n < N; n++) V(store)(scores + n * V(lanes), sum[n]);
    }
}

NBF_TARGET static void V(add_entries)(const nbf_entries *entries, const double *table,
                                      ptrdiff_t width, double *scores) {
    ptrdiff_t k;
    if (width == 2 && V(lanes) == 2) {
        V(sparse_strip)(1, entries, table, 2, scores);
        return;
    }
    for (k = 0; k < width; k += 6 * V(lanes)) {
        switch ((width - k) / V(lanes)) {
        case 1: V(sparse_strip)(1, entries, table + k, width, scores + k); break;
        case 2: V(sparse_strip)(2, entries, table + k, width, scores + k); break;
        case 3: V(sparse_strip)(3, entries, table + k, width, scores + k); break;
        case 4: V(sparse_strip)(4, entries, table + k, width, scores + k); break;
        case 5: V(sparse_strip)(5, entries, table + k, width, scores + k); break;
        default: V(sparse_strip)(6, entries, table + k, width, scores + k);
        }
    }
}

/* Each row's largest score, and the first lane that has it, with no branch on the scores. */
NBF_TARGET static void V(find_tops)(const double *scores, ptrdiff_t rows, ptrdiff_t width,
                                    int32_t *places, double *tops) {
    static const double lanes[4] = {0, 1, 2, 3};
    const V(vec) to_end = V(sub)(V(splat)((double)(width - 1)), V(load)(lanes));
    ptrdiff_t row, k;
    if (width == 2) {
        for (row = 0; row < rows; row++, scores += 2) {
            places[row] = scores[1] > scores[0];
            tops[row] = scores[1] > scores[0] ? scores[1] : scores[0];
        }
        return;
    }
    for (row = 0; row < rows; row++, scores += width) {
        const double *half = scores + (width / V(lanes) / 2) * V(lanes), *end = scores + width;
        const V(vec) to_end_of_half = V(sub)(to_end, V(splat)((double)(half - scores)));
        V(vec) top = V(load)(scores), other = top, gone = V(splat)(0.0), most_left = gone;
        /* Two halves side by side, for the latency. With an odd count they overlap. */
        for (k = 0; half + k < end; k += V(lanes)) {
            top = V(max)(top, V(load)(scores + k));
            other = V(max)(other, V(load)(half + k));
        }
        top = V(max)(top, other);
        top = V(max_all)(top);
        for (k = 0; half + k < end; k += V(lanes)) {
            V(vec) tied = V(if_ge)(V(load)(scores + k), top, V(sub)(to_end, gone));
            other = V(if_ge)(V(load)(half + k), top, V(sub)(to_end_of_half, gone));
            tied = V(max)(tied, other);
            most_left = V(max)(most_left, tied);
            gone = V(add)(gone, V(splat)((double)V(lanes)));
        }
        most_left = V(max_all)(most_left);
        places[row] = (int32_t)(width - 1) - (int32_t)V(first)(most_left);
        tops[row] = V(first)(top);
    }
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
    v = V(mul)(v, V(if_gt)(given, lowest, V(pow2)(biased)));
    return V(mul)(v, V(splat)(1.0 / 18446744073709551616.0));
}

/* score = exp(score - its row's top). Each exp is one long chain, so two go side by side. */
NBF_TARGET static void V(exponentiate)(double *scores, ptrdiff_t rows, ptrdiff_t width,
                                       const double *tops) {
    ptrdiff_t row, k;
    for (row = 0; row < rows; row += 2) {
        const ptrdiff_t next = row + 1 < rows ? row + 1 : row;
        double *one = scores + row * width, *two = scores + next * width;
        for (k = 0; k < width; k += V(lanes)) {
            V(vec) a = V(exp)(V(sub)(V(load)(one + k), V(splat)(tops[row])));
            V(vec) b = V(exp)(V(sub)(V(load)(two + k), V(splat)(tops[next])));
            V(store)(one + k, a);
            V(store)(two + k, b);
        }
    }
}
