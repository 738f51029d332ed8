/* The vector operations of the loops that go across rows: for NEON, and otherwise in plain C.
 *
 * bload_rows(p, step) has 16 bytes of a row, and in wider vectors those of the row 16 further on;
 * fload_rows is the same for four doubles less their centres, and the row four further on. zip_low
 * and zip_high interleave the low and high halves of each 16 bytes. blookup(btable(p), index) is
 * p[index] for an index below 16; bindex(x, first) is x - first if that is one, and otherwise looks
 * up 0. sadd_digits adds low + 64 * high to a vector of rows, and quarter(sum, i) gives those back.
 *
 * Places are int32, one for each float. The tests give all ones. pdescend(place, x, cut) is
 * 2 * place + (x > cut), and fpick(table, size, place) is table[place]. */

#if defined(__aarch64__) || defined(_M_ARM64)
enum { base_has_lookup = 1 };
#define base_bzip_low vzip1q_u8
#define base_bzip_high vzip2q_u8
#define base_badd vaddq_u8
#define base_bsub vsubq_u8
#define base_bmin vminq_u8
#define base_btimes(x, factor) vmulq_u8(x, base_bsplat(factor))
#define base_blookup vqtbl1q_u8
#define base_fmax vmaxq_f32
#define base_fzip_low vzip1q_f32
#define base_fzip_high vzip2q_f32

NBF_INLINE void base_sadd_digits(uint16x8_t sum[2], uint8x16_t low, uint8x16_t high) {
    sum[0] = vmlal_u8(vaddw_u8(sum[0], vget_low_u8(low)), vget_low_u8(high), vdup_n_u8(64));
    sum[1] = vmlal_high_u8(vaddw_high_u8(sum[1], low), high, vdupq_n_u8(64));
}
NBF_INLINE float32x4_t base_quarter(const uint16x8_t sum[2], int i) {
    return vcvtq_f32_u32(i & 1 ? vmovl_high_u16(sum[i >> 1]) : vmovl_u16(vget_low_u16(sum[i >> 1])));
}
NBF_INLINE uint32_t base_fnot_above(float32x4_t a, float32x4_t b) {
    static const uint32_t bits[4] = {1, 2, 4, 8};
    return vaddvq_u32(vbicq_u32(vld1q_u32(bits), vcgtq_f32(a, b)));
}
NBF_INLINE float32x4_t base_fload_rows(const double *x, ptrdiff_t step, const double *centre) {
    const float32x2_t low = vcvt_f32_f64(vsubq_f64(vld1q_f64(x), vld1q_f64(centre)));
    return (void)step, vcvt_high_f32_f64(low, vsubq_f64(vld1q_f64(x + 2), vld1q_f64(centre + 2)));
}

typedef uint32x4_t base_places;
#define base_pzero() vdupq_n_u32(0)
#define base_por vorrq_u32
#define base_pany(x) (vmaxvq_u32(x) != 0)
#define base_pequal vceqq_f32
#define base_pinfinite(x) vcagtq_f32(x, vdupq_n_f32(FLT_MAX))
#define base_pif_nan(x, place) vbicq_u32(vdupq_n_u32((uint32_t)(place)), vceqq_f32(x, x))
#define base_pdescend(place, x, cut) vsubq_u32(vaddq_u32(place, place), vcgtq_f32(x, cut))

NBF_INLINE float32x4_t base_fpick(const float *table, int size, uint32x4_t place) {
    const uint8_t *bytes = (const uint8_t *)table;
    uint8x16_t index = vreinterpretq_u8_u32(vmlaq_n_u32(vdupq_n_u32(0x03020100), place, 0x04040404));
    uint8x16_t found = vqtbl1q_u8(vld1q_u8(bytes), index);
    int i;
    NBF_UNROLL for (i = 4; i < size; i += 4) {
        index = vsubq_u8(index, vdupq_n_u8(16));
        found = vqtbx1q_u8(found, vld1q_u8(bytes + 4 * i), index);
    }
    return vreinterpretq_f32_u8(found);
}
NBF_INLINE void base_pstore_bytes(uint8_t *out, const uint32x4_t x[4]) {
    const uint16x8_t low = vmovn_high_u32(vmovn_u32(x[0]), x[1]);
    vst1q_u8(out, vmovn_high_u16(vmovn_u16(low), vmovn_high_u32(vmovn_u32(x[2]), x[3])));
}

#else
enum { base_has_lookup = 0 };

/* A function of two vectors, by the arrays a and b of their lanes. */
#define NBF_BY_LANE(type, lane, store, load, name, value)    \
    NBF_INLINE type name(type first, type second) {          \
        enum { n = sizeof(type) / sizeof(lane) };            \
        lane a[n], b[n], out[n];                             \
        int i;                                               \
        store(a, first), store(b, second);                   \
        for (i = 0; i < n; i++) out[i] = (lane)(value);      \
        return load(out);                                    \
    }
#define NBF_BY_BYTE(name, value) NBF_BY_LANE(base_bytes, uint8_t, base_bstore, base_bload, name, value)
#define NBF_BY_FLOAT(name, value) NBF_BY_LANE(base_floats, float, base_fstore, base_fload, name, value)
NBF_BY_BYTE(base_bzip_low, (i & 1 ? b : a)[i / 2])
NBF_BY_BYTE(base_bzip_high, (i & 1 ? b : a)[8 + i / 2])
NBF_BY_BYTE(base_badd, a[i] + b[i])
NBF_BY_BYTE(base_bsub, a[i] - b[i])
NBF_BY_BYTE(base_bmin, a[i] < b[i] ? a[i] : b[i])
NBF_BY_BYTE(base_bmul, a[i] * b[i])
NBF_BY_BYTE(base_blookup, b[i] < 16 ? a[b[i]] : 0)
#define base_btimes(x, factor) base_bmul(x, base_bsplat(factor))

#if defined(__SSE2__) || defined(_M_X64)
#define base_fmax _mm_max_ps
#define base_fzip_low _mm_unpacklo_ps
#define base_fzip_high _mm_unpackhi_ps
#define base_fnot_above(a, b) ((uint32_t)_mm_movemask_ps(_mm_cmpngt_ps(a, b)))
NBF_INLINE __m128 base_fload_rows(const double *x, ptrdiff_t step, const double *centre) {
    const __m128 low = _mm_cvtpd_ps(_mm_sub_pd(base_load(x), base_load(centre)));
    return (void)step, _mm_movelh_ps(low, _mm_cvtpd_ps(_mm_sub_pd(base_load(x + 2), base_load(centre + 2))));
}
#else
NBF_BY_FLOAT(base_fmax, a[i] > b[i] ? a[i] : b[i])
NBF_BY_FLOAT(base_fzip_low, (i & 1 ? b : a)[i / 2])
NBF_BY_FLOAT(base_fzip_high, (i & 1 ? b : a)[2 + i / 2])
NBF_INLINE uint32_t base_fnot_above(base_floats a, base_floats b) {
    uint32_t bits = 0;
    int i;
    for (i = 0; i < 4; i++) bits |= (uint32_t)!(a.at[i] > b.at[i]) << i;
    return bits;
}
NBF_LANEWISE(base_floats, base_fload_rows, (const double *x, ptrdiff_t step, const double *centre),
             ((void)step, (float)(x[i] - centre[i])))
#endif

NBF_INLINE void base_sadd_digits(base_shorts sum[2], base_bytes low, base_bytes high) {
    uint8_t lows[16], highs[16];
    uint16_t added[16];
    int i;
    base_bstore(lows, low), base_bstore(highs, high);
    for (i = 0; i < 16; i++) added[i] = (uint16_t)(lows[i] + 64 * highs[i]);
    for (i = 0; i < 2; i++) sum[i] = base_sadd(sum[i], base_sload(added + 8 * i));
}
NBF_INLINE base_floats base_quarter(const base_shorts sum[2], int i) {
    uint16_t stored[8];
    base_sstore(stored, sum[i >> 1]);
    return base_from_shorts(stored + 4 * (i & 1));
}

typedef struct { int32_t at[4]; } base_places;
/* A function that gives places, from the arrays a and b of the lanes of two vectors of floats. */
#define NBF_PLACES(name, parameters, first, second, value)  \
    NBF_INLINE base_places name parameters {                \
        base_places out;                                    \
        float a[4], b[4];                                   \
        int i;                                              \
        base_fstore(a, first), base_fstore(b, second);      \
        for (i = 0; i < 4; i++) out.at[i] = value;          \
        return out;                                         \
    }
NBF_PLACES(base_pzero, (void), base_fsplat(0), base_fsplat(0), 0)
NBF_PLACES(base_por, (base_places x, base_places y), base_fsplat(0), base_fsplat(0), x.at[i] | y.at[i])
NBF_PLACES(base_pequal, (base_floats x, base_floats y), x, y, -(a[i] == b[i]))
NBF_PLACES(base_pinfinite, (base_floats x), x, x, -(a[i] > FLT_MAX || a[i] < -FLT_MAX))
NBF_PLACES(base_pif_nan, (base_floats x, int place), x, x, a[i] == b[i] ? 0 : place)
NBF_PLACES(base_pdescend, (base_places place, base_floats x, base_floats cut), x, cut,
           2 * place.at[i] + (a[i] > b[i]))
NBF_INLINE int base_pany(base_places x) { return (x.at[0] | x.at[1] | x.at[2] | x.at[3]) != 0; }
NBF_INLINE base_floats base_fpick(const float *table, int size, base_places place) {
    const float found[4] = {table[place.at[0]], table[place.at[1]], table[place.at[2]], table[place.at[3]]};
    return (void)size, base_fload(found);
}
NBF_INLINE void base_pstore_bytes(uint8_t *out, const base_places x[4]) {
    int i;
    for (i = 0; i < 16; i++) out[i] = (uint8_t)x[i / 4].at[i % 4];
}
#endif

#define base_bload_rows(p, step) base_bload(p)
#define base_btable base_bload
#define base_bindex(x, first) base_bsub(x, base_bsplat(first))

NBF_INLINE void base_fstore_indices(ptrdiff_t *out, base_floats x) {
    float stored[4];
    int i;
    base_fstore(stored, x);
    for (i = 0; i < 4; i++) out[i] = (ptrdiff_t)stored[i];
}

/* Returns cell i as `to_bytes` writes it, and makes *special non-zero unless that is its value. */
NBF_INLINE int32_t base_int_byte(int type, const char *cells, ptrdiff_t i, int32_t *special) {
    const double real = type == NBF_F64 ? ((const double *)cells)[i] : type == NBF_F32 ? ((const float *)cells)[i] : 0;
    int32_t inexact = 0, whole = base_int_cells(type, cells, i, &inexact);
    inexact |= (uint32_t)whole >= NBF_NAN_BYTE;
    *special |= inexact;
    return real != real ? NBF_NAN_BYTE : inexact ? NBF_DOUBT : whole;
}
NBF_INLINE void base_int_store_bytes(uint8_t *out, const int32_t x[4]) {
    int i;
    for (i = 0; i < 4; i++) out[i] = (uint8_t)x[i];
}

NBF_INLINE base_floats base_fgather(const float *table, const uint32_t *indices) {
    float found[base_float_lanes];
    int i;
    for (i = 0; i < base_float_lanes; i++) found[i] = table[indices[i]];
    return base_fload(found);
}

NBF_INLINE base_floats base_fbit_or(base_floats a, base_floats b) {
    uint32_t x[base_float_lanes], y[base_float_lanes];
    int i;
    memcpy(x, &a, sizeof x), memcpy(y, &b, sizeof y);
    for (i = 0; i < base_float_lanes; i++) x[i] |= y[i];
    memcpy(&a, x, sizeof x);
    return a;
}

NBF_INLINE int base_fany_sign(base_floats a) {
    uint32_t x[base_float_lanes];
    memcpy(x, &a, sizeof x);
    return (int)((x[0] | x[1] | x[2] | x[3]) >> 31);
}
