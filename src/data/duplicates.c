#include "duplicates.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "banded/sort.h"

/* If a smaller fraction of the distinct rows differ in X, the ties in X provide an estimate of the noise. */
#define MIN_DISTINCT_POINT_FRACTION 0.9

enum { MAX_SCREENED_ROW_COUNT = 8192, MAX_IRREGULAR_LEVEL_COUNT = 12 };

typedef struct {
    const double *X, *y; /* rows are compared by X alone if y is NULL */
    ptrdiff_t feature_count;
} RowTable;

static uint64_t hash_value(uint64_t hash, double value) {
    uint64_t bits;
    value += 0.0; /* maps -0 to +0 */
    memcpy(&bits, &value, sizeof bits);
    hash = (hash ^ bits ^ bits >> 32) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

static uint64_t hash_row(RowTable table, ptrdiff_t row) {
    uint64_t hash = 1;
    for (ptrdiff_t k = 0, d = table.feature_count; k < d; k++) hash = hash_value(hash, table.X[row * d + k]);
    return table.y ? hash_value(hash, table.y[row]) : hash;
}

static int are_rows_equal(RowTable table, ptrdiff_t left, ptrdiff_t right) {
    for (ptrdiff_t k = 0, d = table.feature_count; k < d; k++)
        if (table.X[left * d + k] != table.X[right * d + k]) return 0;
    return !table.y || table.y[left] == table.y[right];
}

/* Counts the distinct rows among `rows` (all rows if NULL), and writes their group indices to
 * `groups` unless it is NULL. Returns -1 if an allocation fails. */
static ptrdiff_t count_distinct_rows(RowTable table, const ptrdiff_t *rows, ptrdiff_t count,
                                     ptrdiff_t *groups) {
    ptrdiff_t slot_count = 16, distinct_count = 0;
    while (slot_count < 2 * count) slot_count *= 2;
    ptrdiff_t *slots = calloc(slot_count, sizeof(ptrdiff_t)); /* row + 1, or 0 if empty */
    if (!slots) return -1;
    for (ptrdiff_t i = 0; i < count; i++) {
        ptrdiff_t row = rows ? rows[i] : i, slot = hash_row(table, row) & (slot_count - 1);
        while (slots[slot] && !are_rows_equal(table, slots[slot] - 1, row))
            slot = (slot + 1) & (slot_count - 1);
        if (groups) groups[row] = slots[slot] ? groups[slots[slot] - 1] : distinct_count;
        if (!slots[slot]) slots[slot] = row + 1, distinct_count++;
    }
    free(slots);
    return distinct_count;
}

/* The number of distinct rows if there are duplicates and X nearly determines y; otherwise 0.
 * Returns -1 if an allocation fails. */
static ptrdiff_t group_noise_free_ties(RowTable table, const ptrdiff_t *rows, ptrdiff_t count,
                                       ptrdiff_t *groups) {
    ptrdiff_t distinct_count = count_distinct_rows(table, rows, count, groups);
    if (distinct_count < 0 || distinct_count == count) return distinct_count < 0 ? -1 : 0;
    table.y = NULL;
    ptrdiff_t point_count = count_distinct_rows(table, rows, count, NULL);
    if (point_count < 0) return -1;
    return point_count < MIN_DISTINCT_POINT_FRACTION * distinct_count ? 0 : distinct_count;
}

/* group_noise_free_ties on a subsample that is selected by the hash of X, so tied rows stay together. */
static ptrdiff_t screen_subsample(RowTable table, ptrdiff_t row_count, ptrdiff_t *workspace) {
    RowTable points = {table.X, NULL, table.feature_count};
    uint64_t threshold = UINT64_MAX / row_count * (MAX_SCREENED_ROW_COUNT / 2);
    ptrdiff_t count = 0;
    for (ptrdiff_t row = 0; row < row_count && count < MAX_SCREENED_ROW_COUNT; row++)
        if (hash_row(points, row) < threshold) workspace[count++] = row;
    return group_noise_free_ties(table, workspace, count, NULL);
}

/* Whether, in each column, the gaps between values are integer multiples of the smallest gap. */
static Status test_regular_grid(RowTable table, ptrdiff_t row_count, const ptrdiff_t *groups,
                                ptrdiff_t group_count, int *is_grid) {
    Point *values = malloc(group_count * sizeof(Point));
    Status status = values ? OK : OUT_OF_MEMORY;
    *is_grid = 1;
    for (ptrdiff_t k = 0; k < table.feature_count && *is_grid && !status; k++) {
        for (ptrdiff_t row = 0; row < row_count; row++)
            values[groups[row]] = (Point){.x = table.X[row * table.feature_count + k]};
        status = sort_points(values, group_count);
        double step = INFINITY;
        for (ptrdiff_t i = 1; i < group_count; i++)
            if (values[i].x > values[i - 1].x) step = fmin(step, values[i].x - values[i - 1].x);
        for (ptrdiff_t i = 1; i < group_count; i++) {
            double multiple = (values[i].x - values[i - 1].x) / step;
            *is_grid &= multiple < 1000 && fabs(multiple - round(multiple)) < 1e-3;
        }
    }
    free(values);
    return status;
}

/* Whether X is a set of levels that were observed repeatedly. This is not identifiable from the data,
 * so the heuristic follows how each case arises. Concatenating or joining tables repeats many rows a few
 * times each, and concatenation repeats them equally. Levels are few relative to their multiplicity, and
 * usually lie on a regular grid; sampling from a grid gives unequal multiplicities. */
static Status test_replicates(RowTable table, ptrdiff_t row_count, const ptrdiff_t *groups,
                              ptrdiff_t group_count, int *are_replicates) {
    double multiplicity = (double)row_count / group_count;
    *are_replicates = group_count <= fmin(MAX_IRREGULAR_LEVEL_COUNT, 2 * multiplicity);
    if (*are_replicates) return OK;
    if (group_count > 4 * multiplicity) {
        if (multiplicity < 4) return OK;
        ptrdiff_t *sizes = calloc(group_count, sizeof(ptrdiff_t)), unequal_count = 0;
        if (!sizes) return OUT_OF_MEMORY;
        for (ptrdiff_t row = 0; row < row_count; row++) sizes[groups[row]]++;
        for (ptrdiff_t group = 0; group < group_count; group++)
            unequal_count += sizes[group] != sizes[group_count / 2];
        free(sizes);
        if (2 * unequal_count < group_count) return OK;
    }
    return test_regular_grid(table, row_count, groups, group_count, are_replicates);
}

Status find_duplicate_groups(const double *X, const double *y, ptrdiff_t row_count,
                             ptrdiff_t feature_count, ptrdiff_t *groups, ptrdiff_t *group_count) {
    RowTable table = {X, y, feature_count};
    ptrdiff_t count = row_count > 2 * MAX_SCREENED_ROW_COUNT ? screen_subsample(table, row_count, groups) : 1;
    if (count > 0) count = group_noise_free_ties(table, NULL, row_count, groups);
    int are_replicates = 0;
    Status status = count < 0 ? OUT_OF_MEMORY : OK;
    if (count > 0) status = test_replicates(table, row_count, groups, count, &are_replicates);
    *group_count = status || are_replicates ? 0 : count;
    return status;
}
