/* Compiles the loops for each instruction set, and asks the CPU which it can run.
 *
 * The loops_*.h files are included once for each set. V(name) prefixes a name with that set, so
 * the same text uses the operations of vector_baseline*.h or of vector_avx2*.h. */
#include <float.h>
#include <string.h>

#include "loops.h"

#if defined(__GNUC__) || defined(__clang__)
#define NBF_INLINE static inline __attribute__((always_inline))
/* Hides how a pointer was made, or gcc redoes that sum for every cell. */
#define NBF_OPAQUE(pointer) __asm__("" : "+r"(pointer))
#define nbf_lowest_bit __builtin_ctz
#else
#include <intrin.h>
#define NBF_INLINE static __forceinline
#define NBF_OPAQUE(pointer) ((void)0)
NBF_INLINE int nbf_lowest_bit(uint32_t bits) {
    unsigned long place;
    _BitScanForward(&place, bits);
    return (int)place;
}
#endif

/* Has a vector made here and kept in a register, or gcc reorders the sums until they spill. */
#if defined(__GNUC__) && defined(__x86_64__) && defined(__SSE2__)
#define NBF_KEEP(vector) __asm__("" : "+x"(vector))
#else
#define NBF_KEEP(vector) ((void)0)
#endif

#if defined(__GNUC__) && !defined(__clang__)
#define NBF_UNROLL _Pragma("GCC unroll 16")
#define NBF_TWICE _Pragma("GCC unroll 2")
#else
#define NBF_UNROLL
#define NBF_TWICE
#endif

/* Calls an inlined loop with its cell type as a constant, which compiles it for each type. */
#define NBF_FOR_TYPE(type, loop, ...)                \
    switch (type) {                                  \
    case NBF_U8: return loop(NBF_U8, __VA_ARGS__);   \
    case NBF_I8: return loop(NBF_I8, __VA_ARGS__);   \
    case NBF_U16: return loop(NBF_U16, __VA_ARGS__); \
    case NBF_I16: return loop(NBF_I16, __VA_ARGS__); \
    case NBF_I32: return loop(NBF_I32, __VA_ARGS__); \
    case NBF_I64: return loop(NBF_I64, __VA_ARGS__); \
    case NBF_F32: return loop(NBF_F32, __VA_ARGS__); \
    default: return loop(NBF_F64, __VA_ARGS__);      \
    }

#define NBF_PANELS(term)                                                                  \
    {{V(term##_1_one), V(term##_1)}, {V(term##_2_one), V(term##_2)}, {V(term##_3_one), V(term##_3)}}

/* Initialises an nbf_loops. The order must be that of its fields in loops.h. */
#define NBF_LOOPS                                                                          \
    {V(lanes), V(byte_lanes),                                                              \
     {NBF_PANELS(lookup), NBF_PANELS(wide), NBF_PANELS(product), NBF_PANELS(gaussian)},    \
     V(add_entries), V(add_scaled), {V(add_moments), V(add_moments_with_nan)}, V(within), \
     V(any_beyond), V(find_intervals), V(binarise), V(exponentiate), V(largest), V(find),  \
     V(clamp), V(extremes), V(count_equal), V(float_lanes), V(has_lookup), V(to_bytes),    \
     V(transpose_bytes), V(transpose_doubles), V(narrow), V(find_bins), V(translate),      \
     V(pair_levels), V(split_runs), V(add_runs), V(add_values), V(find_least),             \
     V(add_unit_lookups), V(add_unit_entries), V(add_differences), V(least),               \
     V(only_within), V(fold_ascii), V(find_edges), V(add_multiple)}

#define V(name) base_##name
#define NBF_TARGET
#include "vector_baseline.h"
#include "vector_baseline_rows.h"
#include "loops_approximate.h"
#include "loops_bytes.h"
#include "loops_count.h"
#include "loops_read.h"
#include "loops_score.h"
#include "loops_text.h"
static const nbf_loops nbf_baseline = NBF_LOOPS;
#undef V
#undef NBF_TARGET

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define V(name) avx2_##name
#if defined(__GNUC__) || defined(__clang__)
#define NBF_TARGET __attribute__((target("avx2,fma")))
#else
#define NBF_TARGET
#endif
#include "vector_avx2.h"
#include "vector_avx2_rows.h"
#include "loops_approximate.h"
#include "loops_bytes.h"
#include "loops_count.h"
#include "loops_read.h"
#include "loops_score.h"
#include "loops_text.h"
static const nbf_loops nbf_avx2 = NBF_LOOPS;
#undef V

/* The AVX2 loops, or NULL unless both the CPU and the operating system support them. */
static const nbf_loops *nbf_avx2_loops(void) {
#if defined(__GNUC__) || defined(__clang__)
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &nbf_avx2 : NULL;
#else
    const int osxsave_avx_and_fma = 3 << 27 | 1 << 12;
    int info[4];
    __cpuid(info, 1);
    if ((info[2] & osxsave_avx_and_fma) != osxsave_avx_and_fma) return NULL;
    /* The operating system must save both the SSE and the AVX registers. */
    if ((_xgetbv(0) & 6) != 6) return NULL;
    __cpuidex(info, 7, 0);
    return info[1] & (1 << 5) ? &nbf_avx2 : NULL;
#endif
}
#else
static const nbf_loops *nbf_avx2_loops(void) { return NULL; }
#endif
