/* The arguments of the SIMD kernel loops. */
#pragma once

#include <stddef.h>

/* PILOT is (d + 2 - r^2) / 2 exp(-r^2 / 2): a fourth-order kernel for any feature count d. */
typedef enum { RBF, MATERN32, MATERN52, GAUSS4, PILOT, ADDITIVE } KernelType;

typedef struct {
    KernelType type;
    ptrdiff_t feature_count;
    const double *inverse_bandwidth; /* per feature */
    const double *amplitude;         /* per feature; ADDITIVE only */
    int derivative;                  /* of order 0, 1 or 2, in the first argument; not for ADDITIVE */
    ptrdiff_t axis;                  /* the index of the feature that is differentiated */
    double scale, offset;            /* a value is output as scale k + offset; a derivative is not */
} Kernel;

/* The destination of a block of kernel values. */
typedef struct {
    double *values;
    ptrdiff_t stride;           /* between the rows of `values` */
    int upper;                  /* entries left of the diagonal may be skipped */
    int mirrored;               /* with `upper`: also write each entry to its transposed position */
    const double *coefficients; /* if not NULL, values[i] += the dot product of row i with these */
    double *column_sums;        /* with `upper` and `coefficients`: column_sums[j] += the dot product of
                                 * column j; both products then exclude the diagonal */
} KernelOutput;

/* Padding columns that each row of a GradientPass's arrays must have. They must hold finite values. */
#define GRADIENT_PADDING 8

/* One pass over the pairs i < j, for the derivatives dK of the kernel matrix in the log of each
 * bandwidth and, last, in the log of a factor on the whole kernel. Below, n is `row_count`, d is
 * `feature_count`, and m is n + GRADIENT_PADDING. Both outputs exclude the diagonal's contribution. */
typedef struct {
    KernelType type;
    ptrdiff_t row_count, feature_count;
    const double *scaled_x; /* (d, m): x / bandwidth */
    const double *matrix;   /* (n, n): W; only the part right of the diagonal is read */
    const double *vector;   /* (m) */
    double *traces;         /* (d + 1): += tr(W dK) */
    double *products;       /* (d + 1, m): += dK vector */
} GradientPass;
