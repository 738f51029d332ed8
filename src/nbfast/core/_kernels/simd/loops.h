/* The table of vector inner loops, and the arguments that they share.
 *
 * The loops check nothing: the .pyx code that calls them has checked every index.
 * Outside loops_approximate.h each sum runs over columns in order, in one lane, with no fused
 * multiply-add, so every instruction set gives the same bits. */
#ifndef NBF_LOOPS_H
#define NBF_LOOPS_H

#include <stddef.h>
#include <stdint.h>

#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(_MSC_VER)
#pragma fp_contract(off)
#endif

/* The doubles and the bytes in the widest vector of any path, and the bytes in a cache line. */
enum { NBF_MOST_LANES = 4, NBF_MOST_BYTE_LANES = 32, NBF_CACHE_LINE = 64 };

/* Cell types. Those up to NBF_F64 have a vector load. */
enum { NBF_U8, NBF_I8, NBF_U16, NBF_I16, NBF_I32, NBF_I64, NBF_F32, NBF_F64, NBF_U32, NBF_U64 };

/* What `clamp` and `extremes` found. After NBF_NOT_INT32 their output is meaningless. */
enum { NBF_NOT_INT32 = 1, NBF_SIGN = 2 };

/* A block of uint32 table offsets or of doubles; doubles have a column_step of 1. */
typedef struct {
    const void *cells;
    ptrdiff_t rows, columns, row_step, column_step;
    /* Input that is read next. A loop prefetches ahead_step bytes of it for each cell,
     * so that memory is fetched while arithmetic runs. */
    uintptr_t ahead, ahead_step;
} nbf_tile;

/* Runs of adjacent cells of the caller's array: rows if `across`, else one column. */
typedef struct {
    const char *cells;
    int type, across;
    ptrdiff_t count, length, step;
} nbf_lines;

/* For each column: offset = min(max(cell, low), high) * scale + base, modulo 2^32. */
typedef struct {
    const int32_t *low, *high;
    const uint32_t *scale, *base;
} nbf_ranges;

/* A grid divides the range of a column's sorted keys into equal intervals, called squares; the
 * first and the last are open. A value's place is its square, with 16 bits of fraction. A square
 * holds the number of keys before it, times 2^16, plus 0xFFFF less the fraction of its own key
 * if it has one, or NBF_CROWDED if it has several. So adding a value's fraction carries if the
 * value lies above that key. */
#define NBF_CROWDED 0x80000000u
enum { NBF_FRACTION_BITS = 16, NBF_FRACTION_MASK = 0xFFFF };
typedef struct {
    const uint32_t *squares;
    double origin, scale, last;
} nbf_grid;

/* Returns a value's place in the grid. The place never falls as the value rises, however it
 * rounds. NaN gets 0. */
static inline int32_t nbf_place(const nbf_grid *grid, double value) {
    double place = (value - grid->origin) * grid->scale;
    place = place > 0 ? place : 0;
    return (int32_t)(place < grid->last ? place : grid->last);
}

/* What a panel adds: the line at each offset; the same, with prefetching; each value times its
 * column's line; or minus ((value - table) * scale)^2. */
enum { NBF_LOOKUP, NBF_WIDE_LOOKUP, NBF_PRODUCT, NBF_GAUSSIAN };

/* A tile, and the first class's place in tables whose lines have `width` doubles. */
typedef struct {
    nbf_tile tile;
    const double *table, *scale;
    ptrdiff_t width;
} nbf_strip;

/* Adds the terms of some rows from `row` on to some vectors of their scores. */
typedef void (*nbf_panel)(const nbf_strip *, ptrdiff_t row, double *scores);

/* The most vectors of classes in a panel, and in one pass over a sparse row. */
enum { NBF_PANEL_VECTORS = 3, NBF_SPARSE_VECTORS = 6 };

/* The most rows whose sums and operands fit sixteen registers. */
#define NBF_PANEL_ROWS(term, vectors) \
    ((term) <= NBF_WIDE_LOOKUP || (vectors) < NBF_PANEL_VECTORS ? 4 : (term) == NBF_PRODUCT ? 3 : 2)

/* Where vectors go across rows, a tile has a multiple of NBF_ROW_GROUP rows. A run is a byte for
 * each of them, which looks up one of NBF_RUN_LEVELS levels. */
enum { NBF_ROW_GROUP = 2 * NBF_MOST_BYTE_LANES, NBF_RUN_LEVELS = 16, NBF_RUN_GROUP = 4 };
/* The columns that `transpose_bytes` takes, the most steps in a tree of `find_bins`, and the
 * most classes that `add_values` takes. */
enum { NBF_BYTE_COLUMNS = 16, NBF_DEEPEST_TREE = 6, NBF_PANEL_CLASSES = 5 };
/* The bytes that mark a NaN, and a cell that must be read again as a double. */
enum { NBF_NAN_BYTE = 254, NBF_DOUBT = 255 };

/* Floats by column and row. `step` is from one column to the next, and from one class's costs to
 * the next. A loop prefetches `ahead_step` bytes for each column of two vectors of rows. */
typedef struct {
    const float *cells;
    ptrdiff_t rows, columns, step;
    uintptr_t ahead, ahead_step;
} nbf_values;

/* Where the first pass goes across classes: a tile of offsets, and a table of uint16 costs. */
typedef struct {
    nbf_tile tile;
    const void *table;
    ptrdiff_t width, line_step, classes;
    float unit;
    int saturates;
} nbf_unit_strip;
enum { NBF_UNIT_ROWS = 8 };

/* The values that `count_equal` looks for at once, and the bytes that a text loop takes a turn. */
enum { NBF_COMPARED = 6, NBF_TEXT_STEP = NBF_MOST_BYTE_LANES };

/* The indices of a sparse row are readable for this many items past its end. */
enum { NBF_LOOKAHEAD = 16 };

/* Each loop is described where it is defined. `ahead` is input to prefetch. */
typedef struct {
    ptrdiff_t lanes;           /* doubles in a vector */
    ptrdiff_t byte_lanes;
    /* By term, vectors less 1, and one row or NBF_PANEL_ROWS. */
    nbf_panel panels[NBF_GAUSSIAN + 1][NBF_PANEL_VECTORS][2];
    void (*add_entries)(const uint32_t *indices, const double *values, ptrdiff_t n,
                        const double *table, ptrdiff_t width, double *scores, uintptr_t ahead);
    int (*add_scaled)(const double *x, ptrdiff_t n, double weight, double *sums, uintptr_t ahead,
                      uintptr_t ahead_step);
    /* Without NaNs, and with. */
    void (*add_moments[2])(const double *x, ptrdiff_t n, double weight, double *moments,
                           ptrdiff_t plane, uintptr_t ahead, uintptr_t ahead_step);
    int (*within)(const double *x, ptrdiff_t n, double low, uintptr_t ahead);
    int (*any_beyond)(const double *x, ptrdiff_t n, const double *low, const double *high,
                      ptrdiff_t step);
    int (*find_intervals)(const nbf_grid *grid, const double *x, ptrdiff_t n, uint32_t base,
                          uint32_t step, uint32_t *out, uint8_t *doubts, uintptr_t ahead,
                          uintptr_t ahead_step);
    void (*binarise)(const double *x, ptrdiff_t n, double threshold, double *out, uintptr_t ahead);
    void (*exponentiate)(double *x, ptrdiff_t n);
    double (*largest)(const double *x, ptrdiff_t n);
    ptrdiff_t (*find)(const double *x, ptrdiff_t n, double least);
    int (*clamp)(const nbf_lines *, const nbf_ranges *, uint32_t *out);
    int (*extremes)(const nbf_lines *, int32_t *low, int32_t *high);
    void (*count_equal)(const uint8_t *cells, ptrdiff_t row_step, const uint16_t *rows, ptrdiff_t n,
                        int first, uint8_t *counts, uintptr_t ahead, uintptr_t ahead_step);
    ptrdiff_t float_lanes;
    int has_lookup; /* one instruction looks up a vector of bytes */
    int (*to_bytes)(int type, const char *cells, ptrdiff_t n, uint8_t *out);
    void (*transpose_bytes)(const uint8_t *cells, ptrdiff_t row_step, ptrdiff_t rows, uint8_t *out,
                            ptrdiff_t out_step);
    int (*transpose_doubles)(const nbf_tile *, const double *centre, float *out, ptrdiff_t out_step);
    int (*narrow)(const double *x, double centre, ptrdiff_t n, float *out);
    int (*find_bins)(const float *tree, int depth, const float *x, ptrdiff_t n, int missing,
                     uint8_t *out);
    void (*translate)(const uint8_t *x, ptrdiff_t n, const uint8_t *map, int last, uint8_t *out);
    void (*pair_levels)(const uint8_t *a, const uint8_t *b, ptrdiff_t n, int stride, uint8_t *out);
    void (*split_runs)(uint8_t *runs, ptrdiff_t n, int n_runs, ptrdiff_t step);
    void (*add_runs)(const uint8_t *runs, ptrdiff_t step, ptrdiff_t n_runs, const uint8_t *tables,
                     float unit, ptrdiff_t rows, float *costs, uintptr_t ahead, uintptr_t ahead_step);
    void (*add_values)(const nbf_values *, int squares, int classes, const float *table, float *costs);
    ptrdiff_t (*find_least)(const float *costs, ptrdiff_t step, ptrdiff_t classes, ptrdiff_t rows,
                            float factor, float margin, ptrdiff_t *best, uint16_t *doubtful);
    void (*add_unit_lookups)(const nbf_unit_strip *, ptrdiff_t row, ptrdiff_t vectors, float *costs);
    float (*add_unit_entries)(const nbf_unit_strip *, const uint32_t *indices, const float *values,
                              ptrdiff_t n, float *costs, uintptr_t ahead);
    float (*add_differences)(const float *table, const uint32_t *indices, const float *values,
                             ptrdiff_t n, float *costs, uintptr_t ahead);
    float (*least)(const float *costs, ptrdiff_t width);
    ptrdiff_t (*only_within)(const float *costs, ptrdiff_t width, float limit);
    void (*fold_ascii)(uint8_t *text, ptrdiff_t n);
    ptrdiff_t (*find_edges)(const uint8_t *text, ptrdiff_t n, int inside, uint16_t *edges);
    void (*add_multiple)(const double *values, ptrdiff_t n, double amount, double *sums);
} nbf_loops;

/* `narrow` is always the baseline: its vectors fit two classes, or a few columns. */
typedef struct {
    const nbf_loops *wide, *narrow;
} nbf_dispatch;

#if defined(__GNUC__) || defined(__clang__)
#define NBF_PREFETCH(address) __builtin_prefetch((const void *)(address))
#elif defined(_M_X64)
#include <xmmintrin.h>
#define NBF_PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define NBF_PREFETCH(address) ((void)(address))
#endif

#endif
