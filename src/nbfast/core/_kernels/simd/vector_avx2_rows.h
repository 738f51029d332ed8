/* The operations of vector_baseline_rows.h, for AVX2. */

enum { avx2_has_lookup = 1 };
#define avx2_half(p) _mm_loadu_si128((const __m128i *)(const void *)(p))
#define avx2_halves(low, high) _mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1)
#define avx2_bload_rows(p, step) avx2_halves(avx2_half(p), avx2_half((p) + 16 * (step)))
#define avx2_bzip_low _mm256_unpacklo_epi8
#define avx2_bzip_high _mm256_unpackhi_epi8
#define avx2_badd _mm256_add_epi8
#define avx2_bsub _mm256_sub_epi8
#define avx2_bmin _mm256_min_epu8
#define avx2_btimes(x, factor) _mm256_mullo_epi16(x, _mm256_set1_epi16((short)(factor)))
#define avx2_btable(p) _mm256_broadcastsi128_si256(avx2_half(p))
#define avx2_blookup _mm256_shuffle_epi8
/* Adding 0x70 sets the top bit of any index from 16 on, for which a look-up gives 0. */
#define avx2_bindex(x, first) _mm256_adds_epu8(avx2_bsub(x, avx2_bsplat(first)), avx2_bsplat(0x70))

NBF_TARGET NBF_INLINE void avx2_sadd_digits(__m256i sum[2], __m256i low, __m256i high) {
    const __m256i weights = _mm256_set1_epi16(64 << 8 | 1);
    sum[0] = _mm256_add_epi16(sum[0], _mm256_maddubs_epi16(avx2_bzip_low(low, high), weights));
    sum[1] = _mm256_add_epi16(sum[1], _mm256_maddubs_epi16(avx2_bzip_high(low, high), weights));
}

NBF_TARGET NBF_INLINE __m256 avx2_quarter(const __m256i sum[2], int i) {
    const __m256i both = sum[i & 1];
    const __m128i half = i & 2 ? _mm256_extracti128_si256(both, 1) : _mm256_castsi256_si128(both);
    return _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(half));
}

#define avx2_fmax _mm256_max_ps
#define avx2_fgather(t, i) \
    _mm256_setr_ps(t[(i)[0]], t[(i)[1]], t[(i)[2]], t[(i)[3]], t[(i)[4]], t[(i)[5]], t[(i)[6]], t[(i)[7]])
#define avx2_fbit_or _mm256_or_ps
#define avx2_fany_sign(x) (_mm256_movemask_ps(x) != 0)
#define avx2_fzip_low _mm256_unpacklo_ps
#define avx2_fzip_high _mm256_unpackhi_ps
#define avx2_fnot_above(a, b) ((uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_NGT_UQ)))

NBF_TARGET NBF_INLINE __m256 avx2_fload_rows(const double *x, ptrdiff_t step, const double *centre) {
    const __m128 low = _mm256_cvtpd_ps(_mm256_sub_pd(avx2_load(x), avx2_load(centre)));
    const __m128 high = _mm256_cvtpd_ps(_mm256_sub_pd(avx2_load(x + 4 * step), avx2_load(centre)));
    return _mm256_insertf128_ps(_mm256_castps128_ps256(low), high, 1);
}

NBF_TARGET NBF_INLINE void avx2_fstore_indices(ptrdiff_t *out, __m256 x) {
    const __m256i whole = _mm256_cvttps_epi32(x);
    avx2_int_store(out, _mm256_cvtepi32_epi64(_mm256_castsi256_si128(whole)));
    avx2_int_store(out + 4, _mm256_cvtepi32_epi64(_mm256_extracti128_si256(whole, 1)));
}

typedef __m256i avx2_places;
#define avx2_where(a, b, test) _mm256_castps_si256(_mm256_cmp_ps(a, b, test))
#define avx2_pzero _mm256_setzero_si256
#define avx2_por _mm256_or_si256
#define avx2_pany avx2_int_any
#define avx2_pequal(a, b) avx2_where(a, b, _CMP_EQ_OQ)
#define avx2_pinfinite(x) \
    avx2_where(_mm256_andnot_ps(avx2_fsplat(-0.0f), x), avx2_fsplat(FLT_MAX), _CMP_GT_OQ)
#define avx2_pif_nan(x, place) _mm256_and_si256(avx2_where(x, x, _CMP_UNORD_Q), avx2_int_splat(place))
#define avx2_pdescend(place, x, cut) \
    _mm256_sub_epi32(_mm256_add_epi32(place, place), avx2_where(x, cut, _CMP_GT_OQ))

NBF_TARGET NBF_INLINE __m256 avx2_pick_of_16(const float *table, __m256i place) {
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(avx2_fload(table), place),
                            _mm256_permutevar8x32_ps(avx2_fload(table + 8), place),
                            _mm256_castsi256_ps(_mm256_slli_epi32(place, 28)));
}

NBF_TARGET NBF_INLINE __m256 avx2_fpick(const float *table, int size, __m256i place) {
    if (size == 1) return avx2_fsplat(table[0]);
    if (size <= 4) return _mm256_permutevar_ps(_mm256_castsi256_ps(avx2_btable(table)), place);
    if (size == 8) return _mm256_permutevar8x32_ps(avx2_fload(table), place);
    if (size == 16) return avx2_pick_of_16(table, place);
    return _mm256_blendv_ps(avx2_pick_of_16(table, place), avx2_pick_of_16(table + 16, place),
                            _mm256_castsi256_ps(_mm256_slli_epi32(place, 27)));
}

/* Packing works within each half, so the groups of four bytes come out shuffled. */
#define avx2_in_order(x) _mm256_permutevar8x32_epi32(x, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
#define avx2_pack(pack, x) avx2_in_order(pack(_mm256_packs_epi32(x[0], x[1]), _mm256_packs_epi32(x[2], x[3])))
#define avx2_pstore_bytes(out, x) avx2_bstore(out, avx2_pack(_mm256_packs_epi16, x))
#define avx2_int_store_bytes(out, x) avx2_bstore(out, avx2_pack(_mm256_packus_epi16, x))

/* Converts the eight cells from index i on to bytes, one in each 32-bit lane. A whole number from
 * 0 to NBF_NAN_BYTE - 1 stays as it is, a NaN becomes NBF_NAN_BYTE, and anything else becomes
 * NBF_DOUBT. Sets bits in `special` if any cell got one of those two marks. */
NBF_TARGET NBF_INLINE __m256i avx2_int_byte(int type, const char *cells, ptrdiff_t i, __m256i *special) {
    __m256i whole;                  /* each cell as an int32 */
    __m256i inexact = avx2_pzero(); /* not 0 where `whole` cannot be trusted */
    __m256i is_nan = avx2_pzero();  /* -1 for a NaN, and otherwise 0 */
    __m256i in_range, is_byte, doubt, bytes;
    if (type == NBF_I64 || type == NBF_F64) {
        /* For 64-bit cells avx2_int_cells says whether any is inexact, but not which. So find that
         * here, from the high 32 bits of each 64 in `first` and `second`. An int64 needs no
         * preparation: it can be a byte only if those bits are 0. */
        __m256i first = avx2_int_load(cells + 8 * i);
        __m256i second = avx2_int_load(cells + 8 * i + 32);
        __m256i ignored = avx2_pzero();
        __m256 high_bits;
        whole = avx2_int_cells(type, cells, i, &ignored);
        if (type == NBF_F64) {
            const __m256d x = _mm256_castsi256_pd(first);
            const __m256d y = _mm256_castsi256_pd(second);
            /* Narrowing to float32 keeps a NaN, and puts each cell in its own 32-bit lane. */
            const __m256 narrowed =
                _mm256_insertf128_ps(_mm256_castps128_ps256(_mm256_cvtpd_ps(x)), _mm256_cvtpd_ps(y), 1);
            is_nan = avx2_where(narrowed, narrowed, _CMP_UNORD_Q);
            /* Replace each double by all ones if it is a fraction or NaN, and otherwise by 0. */
            first = _mm256_castpd_si256(_mm256_cmp_pd(x, _mm256_round_pd(x, _MM_FROUND_TO_ZERO), _CMP_NEQ_UQ));
            second = _mm256_castpd_si256(_mm256_cmp_pd(y, _mm256_round_pd(y, _MM_FROUND_TO_ZERO), _CMP_NEQ_UQ));
        }
        /* The shuffle works within each half of a vector, so the permutation restores the order. */
        high_bits = _mm256_shuffle_ps(_mm256_castsi256_ps(first), _mm256_castsi256_ps(second),
                                      _MM_SHUFFLE(3, 1, 3, 1));
        inexact = _mm256_permute4x64_epi64(_mm256_castps_si256(high_bits), _MM_SHUFFLE(3, 1, 2, 0));
    } else {
        whole = avx2_int_cells(type, cells, i, &inexact);
        if (type == NBF_F32) {
            const __m256 x = avx2_fload((const float *)cells + i);
            is_nan = avx2_where(x, x, _CMP_UNORD_Q);
        }
    }
    /* The minimum is unsigned, so a negative number is out of range too. */
    in_range = _mm256_cmpeq_epi32(_mm256_min_epu32(whole, avx2_int_splat(NBF_NAN_BYTE - 1)), whole);
    is_byte = _mm256_and_si256(in_range, _mm256_cmpeq_epi32(inexact, avx2_pzero()));
    doubt = _mm256_andnot_si256(is_byte, avx2_int_splat(NBF_DOUBT));
    *special = avx2_por(*special, doubt);
    /* NBF_DOUBT has all eight bits set, so it both overwrites a byte and masks one. */
    bytes = _mm256_and_si256(avx2_por(whole, doubt), avx2_int_splat(NBF_DOUBT));
    /* A NaN is NBF_DOUBT so far, and adding -1 makes it NBF_NAN_BYTE. */
    return _mm256_add_epi32(bytes, is_nan);
}
