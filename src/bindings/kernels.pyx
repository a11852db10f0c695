"""Kernel values and their derivatives in the parameters, on one thread with the GIL released.

Callers validate the shapes, and partition the rows between threads.
"""

from dispatch cimport initialize_core
from kernel cimport Kernel, KernelType, get_kernel_type

import numpy as np


cdef extern from "simd/loops.h" nogil:
    enum: C_GRADIENT_PADDING "GRADIENT_PADDING"

    ctypedef struct KernelOutput:
        double *values
        Py_ssize_t stride
        int upper, mirrored
        const double *coefficients
        double *column_sums

    ctypedef struct GradientPass:
        KernelType type
        Py_ssize_t row_count, feature_count
        const double *scaled_x
        const double *matrix
        const double *vector
        double *traces
        double *products

    const char *simd_level "simd->level"
    int compute_kernel_block "simd->compute_kernel_block" (
        const Kernel *, const double *, Py_ssize_t, const double *, Py_ssize_t, const KernelOutput *)
    void c_add_gradient_terms "simd->add_gradient_terms" (const GradientPass *, Py_ssize_t, Py_ssize_t)

cdef extern from "dense/dense.h":
    double C_SUBNORMAL_GUARD "SUBNORMAL_GUARD"

cdef extern from "dense/landmarks.h" nogil:
    Py_ssize_t c_compute_features "compute_features" (
        const Kernel *, const double *, const double *, int, const char *, const Py_ssize_t *, int, double,
        double, double *, double *)


initialize_core()
SIMD_LEVEL = simd_level.decode()
GRADIENT_PADDING, SUBNORMAL_GUARD = C_GRADIENT_PADDING, C_SUBNORMAL_GUARD


def fill_block(str name, const double[::1] inverse_bandwidth, const double[::1] amplitude,
               const double[:, ::1] x, const double[:, ::1] z, double[:, :] out,
               const double[::1] coefficients=None, int derivative=0, Py_ssize_t axis=0, bint upper=False,
               bint mirrored=False, double scale=1, double offset=0):
    """out = scale k(x, z) + offset or, given `coefficients`, out[:, 0] += k(x, z) @ coefficients.

    Each row of `out` is contiguous. With `upper`, entries left of the diagonal may be skipped. With
    `upper` and `mirrored`, `out` is square, and each entry is also written to its transposed position.
    With `coefficients`, `upper` and `mirrored`, x is a prefix of the rows of z, and `out` is one contiguous
    column of length len(z). It accumulates the products of the off-diagonal entries and their transposes.
    """
    if x.shape[0] == 0 or z.shape[0] == 0:
        return
    cdef Kernel kernel = Kernel(
        get_kernel_type(name), x.shape[1], &inverse_bandwidth[0], NULL, derivative, axis, scale, offset)
    cdef KernelOutput output = KernelOutput(&out[0, 0], out.strides[0] // 8, upper, mirrored, NULL, NULL)
    if amplitude is not None:
        kernel.amplitude = &amplitude[0]
    if coefficients is not None:
        output.coefficients = &coefficients[0]
        if mirrored:
            output.mirrored, output.column_sums = False, &out[0, 0]
    with nogil:
        failed = compute_kernel_block(&kernel, &x[0, 0], x.shape[0], &z[0, 0], z.shape[0], &output)
    if failed:
        raise MemoryError


def add_gradient_terms(str name, const double[:, ::1] scaled_x, const double[:, ::1] matrix,
                       const double[::1] vector, double[::1] traces, double[:, ::1] products,
                       Py_ssize_t start, Py_ssize_t stop):
    """Accumulates the rows in [start, stop) of a GradientPass; see simd/kernel.h."""
    cdef GradientPass gradient_pass = GradientPass(
        get_kernel_type(name), matrix.shape[0], scaled_x.shape[0], &scaled_x[0, 0], &matrix[0, 0],
        &vector[0], &traces[0], &products[0, 0])
    with nogil:
        c_add_gradient_terms(&gradient_pass, start, stop)


def compute_features(str name, const double[::1] inverse_bandwidth, const double[:, ::1] landmarks,
                     const double[::1, :] inverse, const double[:, :] x, double[:, ::1] out, int derivative,
                     Py_ssize_t axis, double prior_variance, double tolerance):
    """out = inverse @ k(landmarks, x), for a lower triangular `inverse`, differentiated in x.

    Returns each column's deficit, 1 - squared norm / `prior_variance`, or None if no deficit exceeds
    `tolerance`. The steps are fused into one call, since many short calls contend for the GIL.
    """
    cdef Kernel kernel = Kernel(
        get_kernel_type(name), x.shape[1], &inverse_bandwidth[0], NULL, derivative, axis, 1, 0)
    deficits = np.empty(out.shape[1] * x.shape[1])
    cdef double[::1] deficit_view = deficits
    with nogil:
        uncovered_count = c_compute_features(
            &kernel, &landmarks[0, 0], &inverse[0, 0], out.shape[0], <const char *>&x[0, 0], x.strides,
            out.shape[1], prior_variance, tolerance, &deficit_view[0], &out[0, 0])
    if uncovered_count < 0:
        raise MemoryError
    return deficits[:out.shape[1]] if uncovered_count else None
