/* The vector operations that every CPU of an architecture has: SSE2, NEON, or plain C.
 *
 * if_ge(a, b, x) is x where a >= b, else 0; if_gt likewise. NaN compares false.
 * max_all(x) has the largest lane in every lane, and first(x) is lane 0.
 * pow2(t) moves the low 12 bits of t into the sign and exponent.
 *
 * Those that begin with f are for float32: fma(a, b, c) is a * b + c, fused or not, and fleast and
 * fsum go over the lanes. Those with s are for twice as many uint16, and sadd saturates.
 * Those with b are for bytes: bcount(sum, a, b) adds 1 where a equals b, and bzeros has a bit for
 * each lane that is 0. */

enum { base_float_lanes = 4, base_byte_lanes = 16 };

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

typedef __m128 base_floats;
typedef __m128i base_shorts, base_bytes;
#define base_fload _mm_loadu_ps
#define base_fstore _mm_storeu_ps
#define base_fsplat _mm_set1_ps
#define base_fadd _mm_add_ps
#define base_fmin _mm_min_ps
#define base_fma(a, b, c) _mm_add_ps(_mm_mul_ps(a, b), c)
#define base_fif_gt(a, b, x) _mm_and_ps(_mm_cmpgt_ps(a, b), x)
#define base_funless_gt(a, b, x) _mm_andnot_ps(_mm_cmpgt_ps(a, b), x)
#define base_from_shorts(p) \
    _mm_cvtepi32_ps(_mm_unpacklo_epi16(_mm_loadl_epi64((const __m128i *)(const void *)(p)), base_szero()))
#define base_szero _mm_setzero_si128
#define base_sload(p) _mm_loadu_si128((const __m128i *)(const void *)(p))
#define base_sstore(p, x) _mm_storeu_si128((__m128i *)(void *)(p), x)
#define base_sadd _mm_adds_epu16
#define base_bload base_sload
#define base_bstore base_sstore
#define base_bsplat(x) _mm_set1_epi8((char)(x))
#define base_bcount(sum, a, b) _mm_sub_epi8(sum, _mm_cmpeq_epi8(a, b))
#define base_bzeros(x) ((uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(x, _mm_setzero_si128())))
NBF_INLINE float base_fleast(__m128 x) {
    x = _mm_min_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_min_ss(x, _mm_shuffle_ps(x, x, 1)));
}
NBF_INLINE float base_fsum(__m128 x) {
    x = _mm_add_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_add_ss(x, _mm_shuffle_ps(x, x, 1)));
}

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

typedef float32x4_t base_floats;
typedef uint16x8_t base_shorts;
typedef uint8x16_t base_bytes;
#define base_fload vld1q_f32
#define base_fstore vst1q_f32
#define base_fsplat vdupq_n_f32
#define base_fadd vaddq_f32
#define base_fmin vminq_f32
#define base_fma(a, b, c) vfmaq_f32(c, a, b)
#define base_fif_gt(a, b, x) vreinterpretq_f32_u32(vandq_u32(vreinterpretq_u32_f32(x), vcgtq_f32(a, b)))
#define base_funless_gt(a, b, x) \
    vreinterpretq_f32_u32(vbicq_u32(vreinterpretq_u32_f32(x), vcgtq_f32(a, b)))
#define base_fleast vminvq_f32
#define base_fsum vaddvq_f32
#define base_from_shorts(p) vcvtq_f32_u32(vmovl_u16(vld1_u16(p)))
#define base_szero() vdupq_n_u16(0)
#define base_sload vld1q_u16
#define base_sstore vst1q_u16
#define base_sadd vqaddq_u16
#define base_bload vld1q_u8
#define base_bstore vst1q_u8
#define base_bsplat(x) vdupq_n_u8((uint8_t)(x))
#define base_bcount(sum, a, b) vsubq_u8(sum, vceqq_u8(a, b))
NBF_INLINE uint32_t base_bzeros(uint8x16_t x) {
    const uint8x8_t places = vcreate_u8(0x8040201008040201);
    const uint8x16_t bits = vandq_u8(vceqzq_u8(x), vcombine_u8(places, places));
    return vaddv_u8(vget_low_u8(bits)) | (uint32_t)vaddv_u8(vget_high_u8(bits)) << 8;
}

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

typedef struct { float at[4]; } base_floats;
typedef struct { uint16_t at[8]; } base_shorts;
typedef struct { uint8_t at[16]; } base_bytes;
/* Defines a function that returns a vector whose lane i is `value`. */
#define NBF_LANEWISE(type, name, parameters, value)                      \
    NBF_INLINE type name parameters {                                    \
        type out;                                                        \
        size_t i;                                                        \
        for (i = 0; i < sizeof out / sizeof *out.at; i++) out.at[i] = value; \
        return out;                                                      \
    }
#define NBF_THREE(type) (type a, type b, type c)
NBF_LANEWISE(base_floats, base_fload, (const float *p), p[i])
NBF_LANEWISE(base_floats, base_fsplat, (float x), x)
NBF_LANEWISE(base_floats, base_fadd, (base_floats a, base_floats b), a.at[i] + b.at[i])
NBF_LANEWISE(base_floats, base_fmin, (base_floats a, base_floats b), a.at[i] < b.at[i] ? a.at[i] : b.at[i])
NBF_LANEWISE(base_floats, base_fma, NBF_THREE(base_floats), a.at[i] * b.at[i] + c.at[i])
NBF_LANEWISE(base_floats, base_fif_gt, NBF_THREE(base_floats), a.at[i] > b.at[i] ? c.at[i] : 0)
NBF_LANEWISE(base_floats, base_funless_gt, NBF_THREE(base_floats), a.at[i] > b.at[i] ? 0 : c.at[i])
NBF_LANEWISE(base_floats, base_from_shorts, (const uint16_t *p), p[i])
NBF_LANEWISE(base_shorts, base_szero, (void), 0)
NBF_LANEWISE(base_shorts, base_sload, (const uint16_t *p), p[i])
NBF_LANEWISE(base_shorts, base_sadd, (base_shorts a, base_shorts b),
             (uint16_t)(a.at[i] + b.at[i] > 65535 ? 65535 : a.at[i] + b.at[i]))
NBF_LANEWISE(base_bytes, base_bload, (const uint8_t *p), p[i])
NBF_LANEWISE(base_bytes, base_bsplat, (int x), (uint8_t)x)
NBF_LANEWISE(base_bytes, base_bcount, NBF_THREE(base_bytes), (uint8_t)(a.at[i] + (b.at[i] == c.at[i])))
NBF_INLINE void base_fstore(float *p, base_floats x) { memcpy(p, x.at, sizeof x); }
NBF_INLINE void base_sstore(uint16_t *p, base_shorts x) { memcpy(p, x.at, sizeof x); }
NBF_INLINE void base_bstore(uint8_t *p, base_bytes x) { memcpy(p, x.at, sizeof x); }
NBF_INLINE uint32_t base_bzeros(base_bytes x) {
    uint32_t bits = 0;
    int i;
    for (i = 0; i < 16; i++) bits |= (uint32_t)!x.at[i] << i;
    return bits;
}
NBF_INLINE float base_fsum(base_floats x) { return x.at[0] + x.at[1] + x.at[2] + x.at[3]; }
NBF_INLINE float base_fleast(base_floats x) {
    const float a = x.at[0] < x.at[1] ? x.at[0] : x.at[1], b = x.at[2] < x.at[3] ? x.at[2] : x.at[3];
    return a < b ? a : b;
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

/* Returns cell i as an int32, and makes *inexact non-zero if that is not its value. */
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
