/* Inner loops that check and encode input. dispatch.h includes this once for each
 * instruction set. */

/* Returns whether every value is finite and at least `low`. It takes two vectors a turn, to hide
 * the latency, and prefetches half as many bytes as it reads, from `ahead` on. */
NBF_TARGET static int V(within)(const double *x, ptrdiff_t n, double low, uintptr_t ahead) {
    const V(vec) least = V(splat)(low), most = V(splat)(DBL_MAX);
    V(vec) even = V(splat)(1.0), odd = even;
    double lanes[V(lanes)];
    ptrdiff_t i;
    int good = 1;
    for (i = 0; i + 2 * V(lanes) <= n; i += 2 * V(lanes)) {
        V(vec) a = V(load)(x + i), b = V(load)(x + i + V(lanes));
        NBF_PREFETCH(ahead + 4 * (uintptr_t)i);
        even = V(if_ge)(a, least, V(if_ge)(most, a, even));
        odd = V(if_ge)(b, least, V(if_ge)(most, b, odd));
    }
    for (; i < n; i++) good &= x[i] >= low && x[i] <= DBL_MAX;
    V(store)(lanes, V(mul)(even, odd));
    for (i = 0; i < V(lanes); i++) good &= lanes[i] != 0;
    return good;
}

/* Returns whether any x[i] is below low[i * step] or above high[i * step]. The step is 0 or 1. */
NBF_TARGET static int V(any_beyond)(const double *x, ptrdiff_t n, const double *low,
                                    const double *high, ptrdiff_t step) {
    const V(vec) one = V(splat)(1.0);
    V(vec) found = V(splat)(0.0);
    ptrdiff_t i;
    int rest = 0;
    for (i = 0; i + V(lanes) <= n; i += V(lanes)) {
        const V(vec) a = V(load)(x + i);
        const V(vec) least = step ? V(load)(low + i) : V(splat)(*low);
        const V(vec) most = step ? V(load)(high + i) : V(splat)(*high);
        NBF_PREFETCH((uintptr_t)(x + i) + 2048);
        found = V(max)(found, V(max)(V(if_gt)(least, a, one), V(if_gt)(a, most, one)));
    }
    for (; i < n; i++) rest |= x[i] < low[i * step] || x[i] > high[i * step];
    return rest || V(first)(V(max_all)(found)) > 0;
}

/* out[i] = base + step * (the number of keys below x[i]), unless the grid cannot tell and doubts[i]
 * is 1. Returns whether any is. n is at most 256. As three loops, all but the look-ups vectorise. */
NBF_TARGET static int V(find_intervals)(const nbf_grid *given, const double *x, ptrdiff_t n,
                                        uint32_t base, uint32_t step, uint32_t *out,
                                        uint8_t *doubts, uintptr_t ahead, uintptr_t ahead_step) {
    const nbf_grid grid = *given;
    uint32_t places[256 + 8], sums[256 + 8], any = 0;
    ptrdiff_t i, j;
    for (i = 0; i < n; i++) places[i] = (uint32_t)nbf_place(&grid, x[i]);
    for (j = 0; j < 8; j++) places[n + j] = 0;
    for (i = 0; i < n; i += 8) {
        NBF_PREFETCH(ahead + (uintptr_t)i * ahead_step);
        for (j = i; j < i + 8; j++) sums[j] = grid.squares[places[j] >> NBF_FRACTION_BITS];
    }
    for (i = 0; i < n; i++) {
        const uint32_t sum = sums[i] + (places[i] & NBF_FRACTION_MASK);
        const uint32_t square_has_several_keys = sum >> 31;
        /* The fraction is all ones if the value's is the same as that of its square's key. */
        const uint32_t is_too_near_a_key = ((sum & NBF_FRACTION_MASK) + 1) >> NBF_FRACTION_BITS;
        out[i] = base + step * (sum >> NBF_FRACTION_BITS);
        /* From here on, `sums` says which values need a search. */
        sums[i] = square_has_several_keys | is_too_near_a_key;
        any |= sums[i];
    }
    if (!any) return 0;
    for (i = 0; i < n; i++) doubts[i] = (uint8_t)sums[i];
    return 1;
}

/* Writes 1 for a value above the threshold and 0 otherwise, but NaN for one that is not finite:
 * that is what adding value - value does. Prefetches as many bytes as it reads. */
NBF_TARGET static void V(binarise)(const double *x, ptrdiff_t n, double threshold, double *out,
                                   uintptr_t ahead) {
    const V(vec) limit = V(splat)(threshold), one = V(splat)(1.0);
    ptrdiff_t i;
    for (i = 0; i + V(lanes) <= n; i += V(lanes)) {
        const V(vec) value = V(load)(x + i);
        NBF_PREFETCH(ahead + 8 * (uintptr_t)i);
        V(store)(out + i, V(add)(V(if_gt)(value, limit, one), V(sub)(value, value)));
    }
    for (; i < n; i++) out[i] = (x[i] > threshold) + (x[i] - x[i]);
}

/* Writes the offset that `ranges` give each cell, and returns NBF_NOT_INT32 and NBF_SIGN as
 * found.
 *
 * Here and in `extremes_as` a line holds at least one vector, and its last vector overlaps the
 * one before: doing a cell twice changes nothing, and there is no scalar tail. */
NBF_TARGET NBF_INLINE int V(clamp_as)(int type, const nbf_lines *given, const nbf_ranges *ranges,
                                      uint32_t *out) {
    const nbf_lines lines = *given;
    const nbf_ranges by = *ranges;
    V(ints) inexact = V(int_splat)(0), signs = inexact;
    ptrdiff_t start, line;
    for (start = 0; start < lines.length; start += V(int_lanes)) {
        const ptrdiff_t last = lines.length - V(int_lanes), i = start < last ? start : last;
        const V(ints) low = lines.across ? V(int_load)(by.low + i) : V(int_splat)(*by.low);
        const V(ints) high = lines.across ? V(int_load)(by.high + i) : V(int_splat)(*by.high);
        const V(ints) scale = lines.across ? V(int_load)(by.scale + i) : V(int_splat)(*by.scale);
        const V(ints) base = lines.across ? V(int_load)(by.base + i) : V(int_splat)(*by.base);
        NBF_TWICE for (line = 0; line < lines.count; line++) {
            V(ints) x = V(int_cells)(type, lines.cells + line * lines.step, i, &inexact);
            signs = V(int_or)(signs, x);
            x = V(int_max)(x, low);
            x = V(int_min)(x, high);
            V(int_store)(out + line * lines.length + i, V(int_scale)(x, scale, base));
        }
    }
    return (V(int_any)(inexact) ? NBF_NOT_INT32 : 0) | (V(int_any_negative)(signs) ? NBF_SIGN : 0);
}

/* Moves low[i] and high[i] to cover cell i of every line, and prefetches the lines that follow. */
NBF_TARGET NBF_INLINE int V(extremes_as)(int type, const nbf_lines *given, int32_t *low,
                                         int32_t *high) {
    const nbf_lines lines = *given;
    static const int sizes[] = {1, 1, 2, 2, 4, 8, 4, 8};
    uintptr_t ahead = (uintptr_t)lines.cells + (uintptr_t)(lines.count * lines.step);
    V(ints) inexact = V(int_splat)(0);
    ptrdiff_t start, line;
    for (start = 0; start < lines.length; start += V(int_lanes)) {
        const ptrdiff_t last = lines.length - V(int_lanes), i = start < last ? start : last;
        V(ints) least = V(int_load)(low + i), most = V(int_load)(high + i);
        NBF_TWICE for (line = 0; line < lines.count; line++) {
            V(ints) x = V(int_cells)(type, lines.cells + line * lines.step, i, &inexact);
            if (sizes[type] > 2) NBF_PREFETCH(ahead += (uintptr_t)(sizes[type] * V(int_lanes)));
            least = V(int_min)(least, x);
            most = V(int_max)(most, x);
        }
        V(int_store)(low + i, least);
        V(int_store)(high + i, most);
    }
    return V(int_any)(inexact) ? NBF_NOT_INT32 : 0;
}

NBF_TARGET static int V(clamp)(const nbf_lines *lines, const nbf_ranges *ranges, uint32_t *out) {
    NBF_FOR_TYPE(lines->type, V(clamp_as), lines, ranges, out)
}

NBF_TARGET static int V(extremes)(const nbf_lines *lines, int32_t *low, int32_t *high) {
    NBF_FOR_TYPE(lines->type, V(extremes_as), lines, low, high)
}
