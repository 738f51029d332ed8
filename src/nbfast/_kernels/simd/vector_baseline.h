/* The vector operations that every CPU of an architecture has: SSE2, NEON, or plain C.
 *
 * if_ge(a, b, x) is x where a >= b, else 0; if_gt likewise. NaN compares false.
 * max_all(x) has the largest lane in every lane, and first(x) is lane 0.
 * pow2(t) moves the low 12 bits of t into the sign and exponent. */

#if defined(__SSE2__) || defined(_M_X64)
#include <emmintrin.h>
#define NBF_BASELINE "sse2"
enum { base_lanes = 2 };
typedef __m128d base_vec;
#define base_load _mm_loadu_pd
#define base_store _mm_storeu_pd
#define base_splat _mm_set1_pd
#define base_add _mm_add_pd
#define base_sub _mm_sub_pd
#define base_mul _mm_mul_pd
#define base_div _mm_div_pd
#define base_max _mm_max_pd
#define base_max_all(x) _mm_max_pd(x, _mm_shuffle_pd(x, x, 1))
#define base_first _mm_cvtsd_f64
#define base_if_ge(a, b, x) _mm_and_pd(_mm_cmpge_pd(a, b), x)
#define base_if_gt(a, b, x) _mm_and_pd(_mm_cmpgt_pd(a, b), x)
#define base_pow2(t) _mm_castsi128_pd(_mm_slli_epi64(_mm_castpd_si128(t), 52))

#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>
#define NBF_BASELINE "neon"
enum { base_lanes = 2 };
typedef float64x2_t base_vec;
#define base_load vld1q_f64
#define base_store vst1q_f64
#define base_splat vdupq_n_f64
#define base_add vaddq_f64
#define base_sub vsubq_f64
#define base_mul vmulq_f64
#define base_div vdivq_f64
#define base_max vmaxq_f64
#define base_max_all(x) vpmaxq_f64(x, x)
#define base_first(x) vgetq_lane_f64(x, 0)
#define base_keep(mask, x) vreinterpretq_f64_u64(vandq_u64(mask, vreinterpretq_u64_f64(x)))
#define base_if_ge(a, b, x) base_keep(vcgeq_f64(a, b), x)
#define base_if_gt(a, b, x) base_keep(vcgtq_f64(a, b), x)
#define base_pow2(t) vreinterpretq_f64_u64(vshlq_n_u64(vreinterpretq_u64_f64(t), 52))

#else
#define NBF_BASELINE "scalar"
enum { base_lanes = 1 };
typedef double base_vec;
#define base_load(p) (*(p))
#define base_store(p, x) (*(p) = (x))
#define base_splat(x) (x)
#define base_add(a, b) ((a) + (b))
#define base_sub(a, b) ((a) - (b))
#define base_mul(a, b) ((a) * (b))
#define base_div(a, b) ((a) / (b))
#define base_max(a, b) ((a) > (b) ? (a) : (b))
#define base_max_all(x) (x)
#define base_first(x) (x)
#define base_if_ge(a, b, x) ((a) >= (b) ? (x) : 0.0)
#define base_if_gt(a, b, x) ((a) > (b) ? (x) : 0.0)
NBF_INLINE double base_pow2(double t) {
    uint64_t bits;
    memcpy(&bits, &t, sizeof bits);
    bits <<= 52;
    memcpy(&t, &bits, sizeof bits);
    return t;
}
#endif

/* SSE2 lacks the 32-bit minimum, maximum and product, so integers go one at a time. */
enum { base_int_lanes = 1 };
typedef int32_t base_ints;
#define base_int_load(p) ((int32_t)*(p))
#define base_int_store(p, x) (*(p) = (x))
#define base_int_splat(x) ((int32_t)(x))
#define base_int_min(a, b) ((a) < (b) ? (a) : (b))
#define base_int_max(a, b) ((a) > (b) ? (a) : (b))
#define base_int_or(a, b) ((a) | (b))
#define base_int_scale(x, scale, base) ((int32_t)((uint32_t)(x) * (uint32_t)(scale) + (uint32_t)(base)))
#define base_int_any(x) ((x) != 0)
#define base_int_any_negative(x) ((x) < 0)

/* Cell i as an int32. Makes *inexact non-zero if that is not its value. */
NBF_INLINE int32_t base_int_cells(int type, const char *cells, ptrdiff_t i, int32_t *inexact) {
    double real;
    int32_t whole;
    switch (type) {
    case NBF_U8: return ((const uint8_t *)cells)[i];
    case NBF_I8: return ((const int8_t *)cells)[i];
    case NBF_U16: return ((const uint16_t *)cells)[i];
    case NBF_I16: return ((const int16_t *)cells)[i];
    case NBF_I32: return ((const int32_t *)cells)[i];
    case NBF_I64: {
        int64_t wide = ((const int64_t *)cells)[i];
        *inexact |= wide != (int32_t)wide;
        return (int32_t)wide;
    }
    case NBF_F32: real = ((const float *)cells)[i]; break;
    default: real = ((const double *)cells)[i];
    }
    whole = real >= INT32_MIN && real <= INT32_MAX ? (int32_t)real : 0;
    *inexact |= whole != real;
    return whole;
}
