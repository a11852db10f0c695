#include "bins.h"

#include <math.h>

#include "simd/loops.h"

static double warp_value(const Focus *foci, int focus_count, double x) {
    if (focus_count) simd->apply_warp(foci, focus_count, &x, 1, &x);
    return x;
}

/* Appends the bin of `count` points. Returns the weighted sum of squares of y that its line explains. */
static double append_bin(const Point *points, ptrdiff_t count, Bins *out) {
    double origin = points->x, width = points[count - 1].x - origin, scale = count > 1 ? 1 / width : 0;
    double weight = 0, x_sum = 0, x_square_sum = 0, y_sum = 0, cross_sum = 0;
    for (const Point *point = points; point < points + count; point++) {
        double offset = (point->x - origin) * scale;
        weight += point->weight;
        x_sum += point->weight * offset;
        x_square_sum += point->weight * offset * offset;
        y_sum += point->y_sum;
        cross_sum += point->y_sum * offset;
    }
    double x_mean = x_sum / weight, y_mean = y_sum / weight, spread = x_square_sum - x_sum * x_mean;
    out->x[out->count] = origin + width * fmin(fmax(x_mean, 0), 1);
    out->y[out->count] = y_mean;
    out->weights[out->count++] = weight;
    if (!(spread > 1e-9 * weight)) return y_sum * y_mean;
    out->row_count--;
    cross_sum -= y_sum * x_mean;
    return y_sum * y_mean + cross_sum / spread * cross_sum;
}

void merge_points(const AggregatedPoints *data, ptrdiff_t group_size, ptrdiff_t max_count, const Focus *foci,
                  int focus_count, Bins *out) {
    const Point *points = data->points;
    ptrdiff_t group_count = data->count / group_size;
    double length =
        warp_value(foci, focus_count, points[data->count - 1].x) - warp_value(foci, focus_count, points->x);
    double index_scale = 0.5 * max_count / group_count, x_scale = 0.5 * max_count / length, explained = 0;
    out->count = 0;
    out->row_count = (double)data->totals.row_count;
    for (ptrdiff_t start = 0, stop; start < group_count; start = stop) {
        stop = start + 1;
        if (out->count == max_count) {
            stop = group_count;
        } else if (group_count > max_count) { /* bisect for the first group at a distance of one bin */
            double origin = warp_value(foci, focus_count, points[start * group_size].x);
            for (ptrdiff_t upper = fmin(group_count, start + 1 + 1 / index_scale); stop < upper;) {
                ptrdiff_t middle = (stop + upper) / 2;
                double distance = warp_value(foci, focus_count, points[middle * group_size].x) - origin;
                if ((middle - start) * index_scale + distance * x_scale < 1 - 1e-7) stop = middle + 1;
                else upper = middle;
            }
        }
        explained += append_bin(points + start * group_size, (stop - start) * group_size, out);
    }
    double total = data->totals.y_square_sum;
    out->within_square_sum = out->row_count > out->count ? fmax(total - explained, 1e-15 * total) : 0;
}
