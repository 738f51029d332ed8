/* The operations of vector_baseline.h, for AVX2. */
#include <immintrin.h>

enum { avx2_lanes = 4 };
typedef __m256d avx2_vec;
#define avx2_load _mm256_loadu_pd
#define avx2_store _mm256_storeu_pd
#define avx2_splat _mm256_set1_pd
#define avx2_add _mm256_add_pd
#define avx2_sub _mm256_sub_pd
#define avx2_mul _mm256_mul_pd
#define avx2_div _mm256_div_pd
#define avx2_max _mm256_max_pd
#define avx2_first(x) _mm_cvtsd_f64(_mm256_castpd256_pd128(x))
#define avx2_if_ge(a, b, x) _mm256_and_pd(_mm256_cmp_pd(a, b, _CMP_GE_OQ), x)
#define avx2_if_gt(a, b, x) _mm256_and_pd(_mm256_cmp_pd(a, b, _CMP_GT_OQ), x)
#define avx2_pow2(t) _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_castpd_si256(t), 52))

NBF_TARGET NBF_INLINE __m256d avx2_max_all(__m256d x) {
    x = _mm256_max_pd(x, _mm256_permute2f128_pd(x, x, 1));
    return _mm256_max_pd(x, _mm256_permute_pd(x, 5));
}

enum { avx2_float_lanes = 8 };
typedef __m256 avx2_floats;
typedef __m256i avx2_shorts;
#define avx2_fload _mm256_loadu_ps
#define avx2_fstore _mm256_storeu_ps
#define avx2_fsplat _mm256_set1_ps
#define avx2_fadd _mm256_add_ps
#define avx2_fmin _mm256_min_ps
#define avx2_fma _mm256_fmadd_ps
#define avx2_fif_gt(a, b, x) _mm256_and_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ), x)
#define avx2_funless_gt(a, b, x) _mm256_andnot_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ), x)
#define avx2_from_shorts(p) \
    _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(const void *)(p))))
#define avx2_szero _mm256_setzero_si256
#define avx2_sload avx2_int_load
#define avx2_sstore avx2_int_store
#define avx2_sadd _mm256_adds_epu16

NBF_TARGET NBF_INLINE float avx2_fleast(__m256 all) {
    __m128 x = _mm_min_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1));
    x = _mm_min_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_min_ss(x, _mm_movehdup_ps(x)));
}

NBF_TARGET NBF_INLINE float avx2_fsum(__m256 all) {
    __m128 x = _mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1));
    x = _mm_add_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_add_ss(x, _mm_movehdup_ps(x)));
}

enum { avx2_byte_lanes = 32 };
typedef __m256i avx2_bytes;
#define avx2_bload avx2_int_load
#define avx2_bstore avx2_int_store
#define avx2_bsplat(x) _mm256_set1_epi8((char)(x))
#define avx2_bcount(sum, a, b) _mm256_sub_epi8(sum, _mm256_cmpeq_epi8(a, b))
#define avx2_bzeros(x) ((uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(x, _mm256_setzero_si256())))

enum { avx2_int_lanes = 8 };
typedef __m256i avx2_ints;
#define avx2_int_load(p) _mm256_loadu_si256((const __m256i *)(const void *)(p))
#define avx2_int_store(p, x) _mm256_storeu_si256((__m256i *)(void *)(p), x)
#define avx2_int_splat(x) _mm256_set1_epi32((int32_t)(x))
#define avx2_int_min _mm256_min_epi32
#define avx2_int_max _mm256_max_epi32
#define avx2_int_or _mm256_or_si256
#define avx2_int_scale(x, scale, base) _mm256_add_epi32(_mm256_mullo_epi32(x, scale), base)
#define avx2_int_any(x) (!_mm256_testz_si256(x, x))
#define avx2_int_any_negative(x) (_mm256_movemask_ps(_mm256_castsi256_ps(x)) != 0)

/* Returns four doubles as int32, and makes *inexact non-zero if that changes any of them. */
NBF_TARGET NBF_INLINE __m128i avx2_truncate(const double *cells, __m256i *inexact) {
    __m256d real = _mm256_loadu_pd(cells);
    __m128i whole = _mm256_cvttpd_epi32(real);
    __m256d differs = _mm256_cmp_pd(_mm256_cvtepi32_pd(whole), real, _CMP_NEQ_UQ);
    *inexact = _mm256_or_si256(*inexact, _mm256_castpd_si256(differs));
    return whole;
}

NBF_TARGET NBF_INLINE __m256i avx2_int_cells(int type, const char *cells, ptrdiff_t i,
                                             __m256i *inexact) {
    switch (type) {
    case NBF_U8: return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(cells + i)));
    case NBF_I8: return _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)(cells + i)));
    case NBF_U16: return _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(cells + 2 * i)));
    case NBF_I16: return _mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)(cells + 2 * i)));
    case NBF_I32: return avx2_int_load(cells + 4 * i);
    case NBF_I64: {
        __m256 a = _mm256_castsi256_ps(avx2_int_load(cells + 8 * i));
        __m256 b = _mm256_castsi256_ps(avx2_int_load(cells + 8 * i + 32));
        /* Separate the cells' low and high 32 bits. A cell fits int32 if the high bits only
         * repeat the sign. The shuffles work within halves, so the permutation restores the
         * order. */
        __m256i low = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88));
        __m256i high = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xDD));
        *inexact = _mm256_or_si256(*inexact, _mm256_xor_si256(high, _mm256_srai_epi32(low, 31)));
        return _mm256_permute4x64_epi64(low, 0xD8);
    }
    case NBF_F32: {
        __m256 real = _mm256_loadu_ps((const float *)cells + i);
        __m256i whole = _mm256_cvttps_epi32(real);
        __m256 differs = _mm256_cmp_ps(_mm256_cvtepi32_ps(whole), real, _CMP_NEQ_UQ);
        *inexact = _mm256_or_si256(*inexact, _mm256_castps_si256(differs));
        return whole;
    }
    default: {
        __m128i a = avx2_truncate((const double *)cells + i, inexact);
        __m128i b = avx2_truncate((const double *)cells + i + 4, inexact);
        return _mm256_inserti128_si256(_mm256_castsi128_si256(a), b, 1);
    }
    }
}
