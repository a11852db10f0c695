#include "landmarks.h"

#include "lapack.h"
#include "simd/loops.h"

ptrdiff_t compute_features(const Kernel *kernel, const double *landmarks, const double *inverse, int rank,
                           const char *x, const ptrdiff_t *x_strides, int count, double prior_variance,
                           double tolerance, double *deficits, double *out) {
    ptrdiff_t d = kernel->feature_count, uncovered_count = 0;
    /* The kernel is differentiated in the landmarks, which negates a derivative of odd order. */
    double sign = kernel->derivative == 1 ? -1 : 1, precision = 1 / prior_variance, *packed_x = deficits;
    for (ptrdiff_t k = 0; k < d; k++)
        for (ptrdiff_t i = 0; i < count; i++)
            packed_x[i * d + k] = *(const double *)(x + i * x_strides[0] + k * x_strides[1]);
    KernelOutput output = {.values = out, .stride = count};
    if (simd->compute_kernel_block(kernel, landmarks, rank, packed_x, count, &output)) return -1;
    scipy_lapack.dtrmm("R", "L", "T", "N", &count, &rank, &sign, (double *)inverse, &rank, out, &count);
    for (ptrdiff_t i = 0; i < count; i++) deficits[i] = 1;
    for (ptrdiff_t k = 0; k < rank; k++, out += count)
        for (ptrdiff_t i = 0; i < count; i++) deficits[i] -= precision * out[i] * out[i];
    for (ptrdiff_t i = 0; i < count; i++) uncovered_count += deficits[i] > tolerance;
    return uncovered_count;
}
