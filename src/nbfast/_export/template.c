/* A naive Bayes model, written by nbfast. It needs only C99 and its library.
 *
 *     int NAME_predict(const NAME_cell row[NAME_n_columns], double joint[NAME_n_classes]);
 *
 * returns the place of the row's label in NAME_labels, and writes the joint log-probabilities
 * unless `joint` is NULL. It returns -1 for a row that nbfast would refuse. The row has a cell for
 * each of NAME_columns, in that order. Any number of threads may call it.
 * Do not compile it with -ffast-math. */
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* A string has `text` in UTF-8, and needs its `size` in bytes only if it holds a zero.
 * In a column of numbers that was trained on strings, it may be a plain number or a marker ("NA").
 * Any other cell has a `text` of NULL, and a `number`: NAN if missing, and 0 or 1 for a boolean. */
typedef struct {
    double number;
    const char *text;
    size_t size;
} NAME_cell;

int NAME_predict(const NAME_cell *row, double *joint);

/* A column that is looked up: by its `size` sorted levels from `key` on, by one cut point fewer, or
 * by its code. Its levels' lines begin at `line`, and those of a missing value and
 * of an unseen one follow them. */
enum { NAME_by_level, NAME_by_cut, NAME_by_code };
typedef struct {
    long column, way, size, key, line, takes_strings, takes_numbers;
} NAME_lookup;

/* Two look-ups. The line of their bins a and b is line + a * stride + b. */
typedef struct {
    long first, second, stride, line;
} NAME_pair;

/* A row passes a test of a fern if its bin in a look-up is from `low` to `high`. */
typedef struct {
    long lookup, low, high;
} NAME_test;

/* A string that training saw in a column of numbers, and the number to look up for it. */
typedef struct {
    long column;
    NAME_cell text;
    double number;
    int is_missing;
} NAME_spelling;

/* Every array has a spare last item, since C has no empty ones. */
DATA

static size_t NAME_size_of(const NAME_cell *cell) {
    return cell->size ? cell->size : strlen(cell->text);
}

/* Numbers come before strings, and strings go by their bytes. */
static int NAME_compare(const NAME_cell *a, const NAME_cell *b) {
    size_t first, second;
    int order;
    if (!a->text && !b->text) return (a->number > b->number) - (a->number < b->number);
    if (!a->text || !b->text) return a->text ? 1 : -1;
    first = NAME_size_of(a), second = NAME_size_of(b);
    order = memcmp(a->text, b->text, first < second ? first : second);
    return order ? order : (first > second) - (first < second);
}

static int NAME_is_missing(const NAME_cell *cell) {
    long i;
    if (!cell->text && isnan(cell->number)) return 1;
    for (i = 0; i < NAME_n_markers; i++)
        if (NAME_compare(cell, &NAME_markers[i]) == 0) return 1;
    return 0;
}

static int NAME_is_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

static char NAME_lower(char c) { return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c; }

/* A string without the white space around it, and without a final period after a letter. */
static NAME_cell NAME_without_padding(const NAME_cell *cell) {
    NAME_cell inner = *cell;
    inner.size = NAME_size_of(cell);
    while (inner.size && NAME_is_space(inner.text[0])) inner.text++, inner.size--;
    while (inner.size && NAME_is_space(inner.text[inner.size - 1])) inner.size--;
    if (inner.size > 1 && inner.text[inner.size - 1] == '.') {
        const char before = NAME_lower(inner.text[inner.size - 2]);
        inner.size -= before >= 'a' && before <= 'z';
    }
    if (!inner.size) inner.text = "";
    return inner;
}

/* One cell of a row. In a column of numbers that was trained on strings, a string becomes the
 * number that it stands for, or NAN for a marker. Any other string stays, to be refused, and so
 * does one with a decimal point if the locale has none. */
static NAME_cell NAME_read(const NAME_cell *row, long column) {
    const NAME_cell *cell = row + column;
    NAME_cell inner, number = {0, NULL, 0};
    char lower[128], *end;
    long i;
    if (!cell->text || !NAME_numbers_as_strings[column] || NAME_is_missing(cell)) return *cell;
    inner = NAME_without_padding(cell);
    for (i = 0; i < NAME_n_spellings; i++) {
        const NAME_spelling *known = &NAME_spellings[i];
        if (known->column != column) continue;
        number.number = known->is_missing ? NAN : known->number;
        if (!NAME_compare(cell, &known->text) || !NAME_compare(&inner, &known->text)) return number;
    }
    if (inner.size >= sizeof lower) return *cell;
    for (i = 0; i < (long)inner.size; i++) lower[i] = NAME_lower(inner.text[i]);
    lower[inner.size] = 0;
    inner.text = lower;
    number.number = NAN;
    for (i = 0; i < NAME_n_markers_among_numbers; i++)
        if (NAME_compare(&inner, &NAME_markers_among_numbers[i]) == 0) return number;
    number.number = strtod(lower, &end);
    return strspn(lower, "0123456789+-.e") == inner.size && !*end ? number : *cell;
}

static int NAME_is_refused(const NAME_cell *cell, long takes_strings, long takes_numbers) {
    if (NAME_is_missing(cell)) return !NAME_takes_missing;
    if (cell->text) return !takes_strings;
    if (NAME_only_binary) return cell->number != 0 && cell->number != 1;
    return !takes_numbers || isinf(cell->number) || (cell->number < 0 && !NAME_takes_negatives);
}

static long NAME_exact_line_of(const NAME_lookup *lookup, const NAME_cell *cell) {
    const NAME_cell *keys = NAME_keys + lookup->key;
    const long unseen = lookup->line + lookup->size + 1;
    long low = 0, high = lookup->size - (lookup->way == NAME_by_cut);
    if (NAME_is_missing(cell)) return lookup->line + lookup->size;
    if (lookup->way == NAME_by_code)
        return cell->number < (double)lookup->size ? lookup->line + (long)cell->number : unseen;
    while (low < high) {
        const long middle = low + (high - low) / 2;
        if (NAME_compare(&keys[middle], cell) < 0) low = middle + 1;
        else high = middle;
    }
    if (lookup->way == NAME_by_level && (low == lookup->size || NAME_compare(&keys[low], cell)))
        return unseen;
    return lookup->line + low;
}

static long NAME_line_of(const NAME_lookup *lookup, const NAME_cell *cell) {
    const long line = NAME_exact_line_of(lookup, cell);
    NAME_cell inner;
    if (line <= lookup->line + lookup->size || !cell->text) return line;
    inner = NAME_without_padding(cell);
    return NAME_exact_line_of(lookup, &inner);
}

/* Products pass through a volatile, so that no compiler fuses them with the sum that follows. */
static void NAME_add(double *scores, const double *line, double factor) {
    long k;
    for (k = 0; k < NAME_n_scores && factor != 0; k++) {
        volatile double term = factor * line[k];
        scores[k] += term;
    }
}

static double NAME_square(double x, double mean, double scale) {
    const double z = (x - mean) * scale;
    volatile double square = z * z;
    return square;
}

/* Each of these adds some terms to the scores, and returns 0 if the row is refused.
 * A Gaussian column has three lines: mean, scale and the log of the normalising factor. */
static int NAME_add_gaussians(const NAME_cell *row, double *scores) {
    long i, k;
    for (i = 0; i < NAME_n_gaussians; i++) {
        const NAME_cell cell = NAME_read(row, NAME_gaussian_columns[i]);
        if (NAME_is_refused(&cell, 0, 1)) return 0;
        NAME_add(scores, NAME_gaussians[3 * i + 2], !NAME_is_missing(&cell));
    }
    for (i = 0; i < NAME_n_gaussians; i++) {
        const NAME_cell cell = NAME_read(row, NAME_gaussian_columns[i]);
        if (NAME_is_missing(&cell)) continue;
        for (k = 0; k < NAME_n_classes; k++)
            scores[k] -= NAME_square(cell.number, NAME_gaussians[3 * i][k], NAME_gaussians[3 * i + 1][k]);
    }
    return 1;
}

/* Only the cells that add anything are listed, in order and numbered through all the ferns. */
static void NAME_add_cells(const short *bins, double share, double *scores) {
    const NAME_test *test = NAME_tests;
    long fern, i;
    for (fern = 0; fern < NAME_n_ferns; fern++) {
        long cell = fern, low = 0, high = NAME_n_cells;
        for (i = 0; i < NAME_depth; i++, test++)
            cell = 2 * cell + (test->low <= bins[test->lookup] && bins[test->lookup] <= test->high);
        while (low < high) {
            const long middle = low + (high - low) / 2;
            if (NAME_cells[middle] < cell) low = middle + 1;
            else high = middle;
        }
        if (low == NAME_n_cells || NAME_cells[low] != cell) continue;
        for (i = NAME_starts[low]; i < NAME_starts[low + 1]; i++)
            scores[NAME_classes[i]] += NAME_evidence[i] * share;
    }
}

/* A value that the ferns cannot test is averaged over its column's stand-ins, if that has any. */
static void NAME_add_ferns(const short *bins, double *scores) {
    short filled[NAME_n_lookups + 1] = {0};
    long i, turn, n_turns = 1;
    for (i = 0; i < NAME_n_offsets; i++) scores[i] += NAME_offsets[i];
    for (i = 0; i < NAME_n_lookups; i++)
        if (bins[i] < 0 && NAME_stand_ins[i][0] >= 0) n_turns = NAME_n_stand_ins;
    for (turn = 0; turn < n_turns; turn++) {
        for (i = 0; i < NAME_n_lookups; i++) filled[i] = bins[i] < 0 ? NAME_stand_ins[i][turn] : bins[i];
        NAME_add_cells(filled, 1.0 / (double)n_turns, scores);
    }
}

static int NAME_add_lookups(const NAME_cell *row, double *scores) {
    short bins[NAME_n_lookups + 1] = {0};
    long i;
    for (i = 0; i < NAME_n_lookups; i++) {
        const NAME_lookup *lookup = &NAME_lookups[i];
        const NAME_cell cell = NAME_read(row, lookup->column);
        long line;
        if (NAME_is_refused(&cell, lookup->takes_strings, lookup->takes_numbers)) return 0;
        line = NAME_line_of(lookup, &cell);
        bins[i] = NAME_bins[line];
        NAME_add(scores, NAME_lines[line], 1);
    }
    for (i = 0; i < NAME_n_pairs; i++) {
        const NAME_pair *pair = &NAME_pairs[i];
        const long a = bins[pair->first], b = bins[pair->second];
        if (a >= 0 && b >= 0) NAME_add(scores, NAME_lines[pair->line + a * pair->stride + b], 1);
    }
    NAME_add_ferns(bins, scores);
    return 1;
}

static int NAME_add_linear(const NAME_cell *row, double *scores) {
    long i;
    for (i = 0; i < NAME_n_linear; i++) {
        const double x = row[i].number;
        if (NAME_is_refused(row + i, 0, 1)) return 0;
        NAME_add(scores, NAME_linear[i], NAME_has_threshold ? x > NAME_threshold : x);
    }
    return 1;
}

/* The Gaussian columns that are the same for all classes, and so have no say in the label. */
static double NAME_common(const NAME_cell *row) {
    double common = 0;
    long i;
    for (i = 0; i < NAME_n_shared; i++) {
        const NAME_cell cell = NAME_read(row, NAME_shared_columns[i]);
        if (!NAME_is_missing(&cell))
            common += NAME_shared[i][2] - NAME_square(cell.number, NAME_shared[i][0], NAME_shared[i][1]);
    }
    return common;
}

int NAME_predict(const NAME_cell *row, double *joint) {
    double scores[NAME_n_scores], common;
    int k, best = 0;
    memcpy(scores, NAME_start, sizeof scores);
    if (!NAME_add_gaussians(row, scores) || !NAME_add_lookups(row, scores)) return -1;
    if (!NAME_add_linear(row, scores)) return -1;
    common = NAME_common(row);
    for (k = 0; k < NAME_n_classes; k++) {
        /* Where a class has a second score, a negative one makes it impossible. */
        const int second = NAME_n_scores - NAME_n_classes + k;
        if (second != k && scores[second] < 0) scores[k] = -INFINITY;
        if (scores[k] > scores[best]) best = k;
        if (joint) joint[k] = scores[k] + common;
    }
    if (isnan(scores[best]) || (isinf(scores[best]) && NAME_is_bounded)) return -1;
    return scores[best] == -INFINITY ? NAME_fallback : best;
}
