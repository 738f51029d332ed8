/* The vector loops against plain C, for CPUs on which no Python is at hand. See .ci/cross. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "dispatch.h"

enum { ROWS = 11, COLUMNS = 12, MOST = 44, CLASSES = 3 };
static double x[ROWS * COLUMNS], a[COLUMNS * MOST], b[COLUMNS * MOST];
static double found[ROWS * MOST], wanted[ROWS * MOST];
static uint32_t offsets[ROWS * COLUMNS + NBF_LOOKAHEAD];

#define CHECK(condition) \
    if (!(condition)) printf("failed at line %d\n", __LINE__), exit(1)
#define EACH(i, n) for (int i = 0; i < (n); i++)

static double uniform(void) { return rand() / (RAND_MAX + 1.0); }

/* As add_tile in terms.pxi does. */
static void add_tile(const nbf_loops *loops, int term, nbf_tile tile, int width) {
    for (int k = 0, n; k < width; k += n * (int)loops->lanes) {
        nbf_strip strip = {tile, a + k, b + k, width};
        int row = 0;
        n = (width - k) / (int)loops->lanes < 3 ? (width - k) / (int)loops->lanes : 3;
        for (; row + NBF_PANEL_ROWS(term, n) <= ROWS; row += NBF_PANEL_ROWS(term, n))
            loops->panels[term][n - 1][1](&strip, row, found + row * width + k);
        for (; row < ROWS; row++) loops->panels[term][n - 1][0](&strip, row, found + row * width + k);
    }
}

static void check_scoring(const nbf_loops *loops, int width) {
    nbf_tile values = {x, ROWS, COLUMNS, COLUMNS, 1, 0, 0}, levels = values;
    levels.cells = offsets;
    EACH(i, ROWS * width) found[i] = wanted[i] = uniform();

    EACH(i, ROWS * COLUMNS) offsets[i] = (uint32_t)(rand() % COLUMNS);
    EACH(r, ROWS) loops->add_entries(offsets + r * COLUMNS, x + r * COLUMNS, COLUMNS, a, width,
                                     found + r * width, 0);
    EACH(i, ROWS * COLUMNS) offsets[i] *= (uint32_t)width;
    add_tile(loops, width % 8 ? NBF_LOOKUP : NBF_WIDE_LOOKUP, levels, width);
    add_tile(loops, NBF_PRODUCT, values, width);
    add_tile(loops, NBF_GAUSSIAN, values, width);
    EACH(r, ROWS) EACH(k, width) {
        const double *row = x + r * COLUMNS;
        double *sum = &wanted[r * width + k];
        EACH(c, COLUMNS) *sum += row[c] * a[offsets[r * COLUMNS + c] + k];
        EACH(c, COLUMNS) *sum += a[offsets[r * COLUMNS + c] + k];
        EACH(c, COLUMNS) *sum += row[c] * a[c * width + k];
        EACH(c, COLUMNS) {
            double z = (row[c] - a[c * width + k]) * b[c * width + k];
            *sum -= z * z;
        }
        CHECK(found[r * width + k] == *sum);
    }

    EACH(i, ROWS * width) found[i] = wanted[i] = rand() % 9 * -99.7; /* ties, and underflow */
    loops->exponentiate(found, ROWS * width - 2);
    EACH(i, ROWS * width - 2) CHECK(fabs(found[i] - exp(wanted[i])) <= 5e-16 * exp(wanted[i]) + 1e-323);
    EACH(r, ROWS) {
        const double *line = wanted + r * width;
        int best = 0;
        EACH(k, width) best = line[k] > line[best] ? k : best;
        CHECK(loops->largest(line, width) == line[best]);
        CHECK(loops->find(line, width, line[best]) == best && loops->find(line, width, 1) == width);
    }
}

static void check_counting(const nbf_loops *loops, int gaps) {
    double sums[CLASSES][COLUMNS] = {{0}}, moments[CLASSES][4][COLUMNS] = {{{0}}}, weights[ROWS];
    EACH(r, ROWS) weights[r] = 0.5 + uniform();
    EACH(r, ROWS) loops->add_scaled(x + r * COLUMNS, COLUMNS, weights[r], sums[r % CLASSES], 0, 0);
    if (gaps) x[1] = NAN;
    EACH(r, ROWS) loops->add_moments[gaps || r < CLASSES](x + r * COLUMNS, COLUMNS, weights[r],
                                                          moments[r % CLASSES][0], COLUMNS, 0, 0);
    EACH(k, CLASSES) EACH(c, COLUMNS) {
        double n = 0, sum = 0, squares = 0;
        for (int r = k; r < ROWS; r += CLASSES) {
            double cell = x[r * COLUMNS + c], w = weights[r];
            if (cell == cell) n += w, sum += w * cell, squares += w * cell * cell;
        }
        CHECK(moments[k][0][c] == n && (gaps || sums[k][c] == sum));
        CHECK(fabs(moments[k][1][c] + moments[k][2][c] - sum / n) < 1e-14);
        CHECK(fabs(moments[k][3][c] - (squares - sum * sum / n)) < 1e-14);
    }
    CHECK(loops->within(x, ROWS * COLUMNS, 0, 0) == !gaps);
    CHECK(!loops->any_beyond(x, COLUMNS, x, x, 1) && loops->any_beyond(x, COLUMNS, x, x, 0));
    x[1] = 0;
}

static void check_reading(const nbf_loops *loops) {
    int32_t low[COLUMNS], high[COLUMNS];
    uint32_t scale[COLUMNS], base[COLUMNS];
    nbf_ranges ranges = {low, high, scale, base};
    nbf_lines lines = {(const char *)found, NBF_F64, 1, ROWS, COLUMNS, 8 * COLUMNS};
    loops->binarise(x, ROWS * COLUMNS - 1, 0.5, found, 0);
    EACH(i, ROWS * COLUMNS - 1) CHECK(found[i] == (x[i] > 0.5));
    EACH(i, ROWS * COLUMNS) found[i] = i / COLUMNS - 2;
    EACH(c, COLUMNS) low[c] = -1, high[c] = 5, scale[c] = 4, base[c] = (uint32_t)(4 + c);
    CHECK(loops->clamp(&lines, &ranges, offsets) == NBF_SIGN);
    EACH(i, ROWS * COLUMNS) CHECK(offsets[i] == fmin(fmax(found[i], -1), 5) * 4 + 4 + i % COLUMNS);
    CHECK(loops->extremes(&lines, low, high) == 0);
    EACH(c, COLUMNS) CHECK(low[c] == -2 && high[c] == ROWS - 3);
    found[7] = 0.5;
    CHECK(loops->extremes(&lines, low, high) == NBF_NOT_INT32);
}

/* Keys at 1.5 and 3.25, 3.75: four squares of width 1, of which the last is crowded. */
static void check_intervals(const nbf_loops *loops) {
    const uint32_t squares[] = {0, 0xFFFF - 0x8000, 1 << 16, NBF_CROWDED};
    const nbf_grid grid = {squares, 0, 65536, 4 * 65536 - 1};
    const double values[] = {-9, 0.5, 1.25, 1.5, 1.75, 2.5, 3.5, 9, 1.25};
    const uint32_t below[] = {0, 0, 0, 0, 1, 1, 0, 0, 0};
    uint8_t doubts[9];
    CHECK(!loops->find_intervals(&grid, values, 3, 7, 2, offsets, doubts, 0, 0));
    CHECK(loops->find_intervals(&grid, values, 9, 7, 2, offsets, doubts, 0, 0));
    EACH(i, 9) CHECK(doubts[i] == (values[i] == 1.5 || values[i] > 3));
    EACH(i, 9) CHECK(doubts[i] || offsets[i] == 7 + 2 * below[i]);
}

/* With small whole numbers the first pass is exact, fused or not. */
static void check_across_classes(const nbf_loops *loops, int vectors) {
    enum { R = NBF_UNIT_ROWS, WIDTH = 32 };
    const int classes = vectors * (int)loops->float_lanes;
    static float values[R * COLUMNS + 8], differences[COLUMNS], costs[3][R * WIDTH];
    static uint16_t units[COLUMNS * WIDTH];
    nbf_unit_strip strip = {{offsets, R, COLUMNS, COLUMNS, 1, 0, 0}, units, WIDTH, WIDTH, classes, 2, 1};
    memset(costs, 0, sizeof costs);
    EACH(i, R * COLUMNS) values[i] = (float)(rand() % 7);
    EACH(i, R * COLUMNS + NBF_LOOKAHEAD) offsets[i] = (uint32_t)(rand() % COLUMNS);
    EACH(i, COLUMNS * WIDTH) units[i] = (uint16_t)(rand() % 50);
    EACH(c, COLUMNS) differences[c] = (float)(c - 5);
    EACH(r, R) {
        const uint32_t *indices = offsets + r * COLUMNS;
        const float *row = values + r * COLUMNS;
        float two[2] = {0, 0}, total = loops->add_differences(differences, indices, row, r + 3, two, 0);
        EACH(c, r + 3) total -= row[c], two[indices[c] > 5] -= row[c] * fabsf(differences[indices[c]]);
        CHECK(total == 0 && two[0] == 0 && two[1] == 0);
        loops->add_unit_entries(&strip, indices, row, COLUMNS, costs[0] + r * WIDTH, 0);
    }
    EACH(i, R * COLUMNS) offsets[i] *= WIDTH;
    loops->add_unit_lookups(&strip, 0, 2 * vectors, costs[1]);
    EACH(r, R) EACH(k, classes) {
        double sums[2] = {0};
        EACH(c, COLUMNS) {
            const double unit = 2 * units[offsets[r * COLUMNS + c] + k];
            sums[0] += values[r * COLUMNS + c] * unit, sums[1] += unit;
        }
        EACH(i, 2) CHECK(costs[i][r * WIDTH + k] == sums[i]);
    }
    EACH(k, WIDTH) costs[0][k] = (float)abs(k - 21);
    CHECK(loops->least(costs[0], WIDTH) == 0 && loops->only_within(costs[0], WIDTH, 0.5f) == 21);
    CHECK(loops->only_within(costs[0], WIDTH, 1) < 0 && loops->only_within(costs[0], WIDTH, -1) < 0);
}

enum { GROUP = NBF_ROW_GROUP };

static void check_runs(const nbf_loops *loops) {
    static uint8_t cells[GROUP * 16], runs[16][GROUP], map[48], tables[4][2][16], paired[GROUP];
    static float costs[GROUP];
    static double given[GROUP];
    EACH(i, GROUP * 16) cells[i] = (uint8_t)rand();
    loops->transpose_bytes(cells, 16, GROUP, runs[0], GROUP);
    EACH(r, GROUP) EACH(c, 16) CHECK(runs[c][r] == cells[r * 16 + c]);
    EACH(i, 48) map[i] = (uint8_t)(63 - i);
    EACH(i, 4 * 2 * 16) ((uint8_t *)tables)[i] = (uint8_t)(rand() % 64);
    EACH(r, GROUP) cells[r] = (uint8_t)(r * r), costs[r] = 1;
    loops->translate(cells, GROUP, map, 40, runs[0]);
    loops->split_runs(runs[0], GROUP, 4, GROUP);
    loops->add_runs(runs[0], GROUP, 4, tables[0][0], 2, GROUP, costs, 0, 0);
    EACH(r, GROUP) {
        const int level = map[cells[r] < 40 ? cells[r] : 40];
        CHECK(costs[r] == 1 + 2 * (tables[level / 16][0][level % 16] + 64 * tables[level / 16][1][level % 16]));
    }
    EACH(r, GROUP) runs[0][r] = (uint8_t)(r % 15), runs[1][r] = (uint8_t)(r % 17), given[r] = r;
    loops->pair_levels(runs[0], runs[1], GROUP, 17, paired);
    EACH(r, GROUP) CHECK(paired[r] == r % 15 * 17 + r % 17);
    CHECK(!loops->to_bytes(NBF_F64, (const char *)given, GROUP - 1, cells) && cells[GROUP - 2] == GROUP - 2);
    given[33] = NAN, given[34] = 0.5, given[35] = -1, given[36] = NBF_NAN_BYTE, given[37] = 253;
    CHECK(loops->to_bytes(NBF_F64, (const char *)given, GROUP, cells));
    CHECK(!memcmp(cells + 32, "\x20\xfe\xff\xff\xff\xfd\x26", 7));
}

/* The cuts are at 0, 2, 4 and so on. */
static void check_trees(const nbf_loops *loops, int depth) {
    static float tree[(1 << NBF_DEEPEST_TREE) + 8], values[2 * GROUP];
    uint8_t bins[2 * GROUP];
    const int last = (1 << depth) - 1;
    EACH(step, depth) EACH(i, 1 << step) tree[(1 << step) + i] = (float)(((2 * i + 1) << (depth - step)) - 2);
    EACH(r, 2 * GROUP) values[r] = (float)r;
    values[3] = NAN, values[5] = -INFINITY;
    CHECK(loops->find_bins(tree, depth, values, 2 * GROUP, 99, bins));
    EACH(r, 2 * GROUP) {
        const int in_doubt = r == 5 || (r % 2 == 0 && r / 2 < last), below = (r + 1) / 2;
        CHECK(bins[r] == (r == 3 ? 99 : in_doubt ? NBF_DOUBT : below < last ? below : last));
    }
}

static void check_values(const nbf_loops *loops, int classes, int squares) {
    enum { N = 7 };
    static double given[GROUP * N], centres[N] = {0, -1, 0, 0, -2, 0, -3};
    static float values[N][GROUP], table[2 * N * NBF_PANEL_CLASSES], costs[NBF_PANEL_CLASSES][GROUP];
    const nbf_tile tile = {given, GROUP, N, N, 1, 0, 0};
    const nbf_values by_column = {values[0], GROUP, N, GROUP, 0, 0};
    ptrdiff_t best[GROUP], listed = 0, n_doubtful;
    uint16_t doubtful[GROUP];
    memset(costs, 0, sizeof costs);
    EACH(i, GROUP * N) given[i] = rand() % 5;
    EACH(i, 2 * N * NBF_PANEL_CLASSES) table[i] = (float)(rand() % 3);
    CHECK(!loops->transpose_doubles(&tile, centres, values[0], GROUP));
    loops->add_values(&by_column, squares, classes, table, costs[0]);
    n_doubtful = loops->find_least(costs[0], GROUP, classes, GROUP, 1, 1.5f, best, doubtful);
    EACH(r, GROUP) {
        int n_near = 0;
        EACH(k, classes) {
            double sum = 0;
            EACH(c, N) {
                const float *factor = table + ((c * classes + k) << squares);
                const double term = (given[r * N + c] - centres[c]) * factor[0];
                sum += squares ? (term + factor[1]) * (term + factor[1]) : term;
            }
            CHECK(costs[k][r] == sum && costs[best[r]][r] <= sum);
            n_near += sum <= costs[best[r]][r] + 1.5;
        }
        if (n_near > 1) CHECK(listed < n_doubtful && doubtful[listed++] == r);
    }
    CHECK(listed == n_doubtful && !loops->narrow(given, 0, GROUP, costs[0]) && costs[0][9] == given[9]);
    given[12] = -1e-300;
    CHECK(loops->narrow(given, 0, GROUP, costs[0]) && loops->transpose_doubles(&tile, centres, values[0], GROUP));
}

static void check_bytes(const nbf_loops *loops) {
    uint8_t text[3 * NBF_TEXT_STEP] = "Hi_9 @[`{/: \xc3\xa9                  ACROSS", counts[NBF_COMPARED * 32];
    uint16_t edges[64], rows[] = {1, 0, 1}, expected[] = {0, 4, 12, 14, 32, 38};
    loops->fold_ascii(text, 38);
    CHECK(!memcmp(text, "hi_9\0\0\0\0\0\0\0\0\xc3\xa9", 15) && !memcmp(text + 32, "across", 7));
    CHECK(loops->find_edges(text, 39, 0, edges) == 6 && !memcmp(edges, expected, sizeof expected));
    double values[] = {1, 2, 3, 4, 5, 6, 7, 8}, sums[8] = {1, 1, 1, 1, 1, 1, 1, 1};
    loops->add_multiple(values, 7, 2, sums);
    EACH(k, 8) CHECK(sums[k] == (k < 7 ? 2 * k + 3 : 1));
    loops->count_equal(text, 32, rows, 3, 'c', counts, 0, 0);
    EACH(v, NBF_COMPARED) EACH(c, loops->byte_lanes)
        CHECK(counts[v * loops->byte_lanes + c] == (text[c] == 'c' + v) + 2 * (text[32 + c] == 'c' + v));
}

int main(void) {
    const nbf_loops *paths[2] = {&nbf_baseline, nbf_avx2_loops()};
    EACH(i, ROWS * COLUMNS) x[i] = uniform();
    EACH(i, COLUMNS * MOST) a[i] = uniform(), b[i] = uniform();
    check_scoring(&nbf_baseline, 2);
    for (int path = 0; path < 2 && paths[path]; path++) {
        for (int width = 4; width <= MOST; width += 4) check_scoring(paths[path], width);
        check_counting(paths[path], 0);
        check_counting(paths[path], 1);
        check_reading(paths[path]);
        check_intervals(paths[path]);
        check_across_classes(paths[path], 1);
        check_across_classes(paths[path], 2);
        check_runs(paths[path]);
        EACH(depth, NBF_DEEPEST_TREE + 1) check_trees(paths[path], depth);
        EACH(k, NBF_PANEL_CLASSES) EACH(squares, 2) check_values(paths[path], k + 1, squares);
        check_bytes(paths[path]);
        printf("%s: ok\n", path ? "avx2" : NBF_BASELINE);
    }
    return 0;
}
