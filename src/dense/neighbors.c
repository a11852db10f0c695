#include "neighbors.h"

#include <stdlib.h>
#include <string.h>

#include "dense.h"
#include "lapack.h"
#include "simd/loops.h"

Status compute_local_weights(const Kernel *kernel, const double *X, const double *noise, const double *points,
                             ptrdiff_t point_count, const ptrdiff_t *neighbors, int max_count,
                             double *weights, double *explained_variances) {
    ptrdiff_t d = kernel->feature_count, stride = max_count;
    double *matrix = malloc((stride * (stride + d) + 1) * sizeof(double));
    if (!matrix) return OUT_OF_MEMORY;
    double *local_X = matrix + stride * stride;
    Kernel gram_kernel = {kernel->type, d, kernel->inverse_bandwidth, .scale = 1, .offset = SUBNORMAL_GUARD};
    KernelOutput gram = {.values = matrix, .stride = stride, .upper = 1}, rhs = {.stride = stride};
    int failed = 0, info = 0, increment = 1;
    for (ptrdiff_t i = 0; i < point_count; i++, neighbors += stride) {
        int n = 0;
        for (; n < max_count && neighbors[n] >= 0; n++)
            memcpy(local_X + n * d, X + neighbors[n] * d, d * sizeof(double));
        if (n == 0) continue;
        double *w = rhs.values = weights + i * stride;
        failed = simd->compute_kernel_block(&gram_kernel, local_X, n, local_X, n, &gram) ||
                 simd->compute_kernel_block(kernel, points + i * d, 1, local_X, n, &rhs);
        if (failed) break;
        for (ptrdiff_t j = 0; j < n; j++) matrix[j * stride + j] += noise[neighbors[j]];
        scipy_lapack.dpotrf("L", &n, matrix, &max_count, &info);
        if (info) break;
        scipy_lapack.dtrsv("L", "N", "N", &n, matrix, &max_count, w, &increment);
        explained_variances[i] = scipy_lapack.ddot(&n, w, &increment, w, &increment);
        scipy_lapack.dtrsv("L", "T", "N", &n, matrix, &max_count, w, &increment);
    }
    free(matrix);
    return failed ? OUT_OF_MEMORY : info ? NOT_POSITIVE_DEFINITE : OK;
}
