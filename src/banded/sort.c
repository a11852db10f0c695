/* A bucket sort. The C library's qsort would take as long as an entire small fit. */
#include "sort.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { INSERTION_SORT_THRESHOLD = 24, MAX_BUCKET_COUNT = 1 << 14, MAX_RECURSION_DEPTH = 8 };

static int compare_points(const void *a, const void *b) {
    double left = ((const Point *)a)->x, right = ((const Point *)b)->x;
    return (left > right) - (left < right);
}

/* Moves every point to within INSERTION_SORT_THRESHOLD of its sorted index. */
static Status partition_points(Point *points, Point *scratch, ptrdiff_t count, int depth) {
    double min_x = points[0].x, max_x = min_x;
    int is_sorted = 1;
    for (ptrdiff_t i = 1; i < count; i++) {
        is_sorted &= points[i].x >= points[i - 1].x;
        min_x = points[i].x < min_x ? points[i].x : min_x;
        max_x = points[i].x > max_x ? points[i].x : max_x;
    }
    if (is_sorted) return OK;
    ptrdiff_t bucket_count = 2 * count < MAX_BUCKET_COUNT ? 2 * count : MAX_BUCKET_COUNT;
    double scale = (bucket_count - 0.5) / (max_x - min_x);
    if (depth == MAX_RECURSION_DEPTH || !isfinite(scale)) {
        qsort(points, count, sizeof(Point), compare_points);
        return OK;
    }
    ptrdiff_t *ends = calloc(bucket_count + 1, sizeof(ptrdiff_t));
    if (!ends) return OUT_OF_MEMORY;
    memcpy(scratch, points, count * sizeof(Point));
    for (ptrdiff_t i = 0; i < count; i++) ends[(ptrdiff_t)((scratch[i].x - min_x) * scale) + 1]++;
    for (ptrdiff_t bucket = 1; bucket < bucket_count; bucket++) ends[bucket] += ends[bucket - 1];
    for (ptrdiff_t i = 0; i < count; i++)
        points[ends[(ptrdiff_t)((scratch[i].x - min_x) * scale)]++] = scratch[i];
    Status status = OK;
    for (ptrdiff_t bucket = 0, start = 0; bucket < bucket_count && !status; start = ends[bucket++])
        if (ends[bucket] - start > INSERTION_SORT_THRESHOLD)
            status = partition_points(points + start, scratch, ends[bucket] - start, depth + 1);
    free(ends);
    return status;
}

Status sort_points(Point *points, ptrdiff_t count) {
    if (count > INSERTION_SORT_THRESHOLD) {
        Point *scratch = malloc(count * sizeof(Point));
        Status status = scratch ? partition_points(points, scratch, count, 0) : OUT_OF_MEMORY;
        free(scratch);
        if (status) return status;
    }
    for (ptrdiff_t i = 1; i < count; i++) {
        if (points[i - 1].x <= points[i].x) continue;
        Point key = points[i];
        ptrdiff_t j = i;
        for (; j > 0 && points[j - 1].x > key.x; j--) points[j] = points[j - 1];
        points[j] = key;
    }
    return OK;
}
