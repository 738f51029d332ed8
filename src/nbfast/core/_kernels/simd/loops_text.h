/* Inner loops for text. dispatch.h includes this once for each instruction set. The first two go
 * on to the next multiple of NBF_TEXT_STEP bytes, so the text is padded with zeros. */

/* In place: ASCII letters go to lower case, and ASCII that is not in a word becomes 0.
 * Other bytes stay. Compilers turn the inner loop into vector instructions. */
NBF_TARGET static void V(fold_ascii)(uint8_t *text, ptrdiff_t n) {
    int i;
    for (; n > 0; n -= NBF_TEXT_STEP, text += NBF_TEXT_STEP) {
        for (i = 0; i < NBF_TEXT_STEP; i++) {
            const uint8_t byte = text[i], lower = byte | 0x20;
            const uint8_t stays = ((uint8_t)(byte - '0') < 10) | (byte == '_') | (byte >= 0x80);
            text[i] = (uint8_t)(lower - 'a') < 26 ? lower : stays ? byte : 0;
        }
    }
}

/* Writes the places at which runs of bytes other than 0 begin and end, and returns how many there
 * are. `inside` says that the byte before the text is in a run. */
NBF_TARGET static ptrdiff_t V(find_edges)(const uint8_t *text, ptrdiff_t n, int inside,
                                          uint16_t *edges) {
    uint32_t zeros, changes, before = !inside;
    ptrdiff_t at, count = 0;
    int i;
    for (at = 0; at < n; at += NBF_TEXT_STEP) {
        zeros = 0;
        for (i = 0; i < NBF_TEXT_STEP; i += V(byte_lanes))
            zeros |= V(bzeros)(V(bload)(text + at + i)) << i;
        for (changes = zeros ^ (zeros << 1 | before); changes; changes &= changes - 1)
            edges[count++] = (uint16_t)(at + nbf_lowest_bit(changes));
        before = zeros >> (NBF_TEXT_STEP - 1);
    }
    return count;
}

/* sums += amount * values, for n classes. Neither array is padded. */
NBF_TARGET static void V(add_multiple)(const double *values, ptrdiff_t n, double amount,
                                       double *sums) {
    const V(vec) factor = V(splat)(amount);
    ptrdiff_t k;
    for (k = 0; k + V(lanes) <= n; k += V(lanes))
        V(store)(sums + k, V(add)(V(load)(sums + k), V(mul)(factor, V(load)(values + k))));
    for (; k < n; k++) sums[k] += amount * values[k];
}
