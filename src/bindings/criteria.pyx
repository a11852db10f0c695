"""The formulas of the tuning criteria; see search/criteria.h."""

import numpy as np


cdef extern from "search/criteria.h" nogil:
    ctypedef enum LossType:
        MSE, MAE, HUBER, LINF

    double c_compute_evidence "compute_evidence" (double, double, double)
    void c_compute_evidence_gradient "compute_evidence_gradient" (
        double, double, Py_ssize_t, const double *, const double *, const double *, double *, double *)
    double c_compute_gcv "compute_gcv" (double, double, double)
    double c_compute_loss "compute_loss" (
        LossType, const double *, const double *, Py_ssize_t, double, double *)
    int c_compute_block_residuals "compute_block_residuals" (
        const double *, const double *, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t, double *, double *)


LOSSES = {"mse": MSE, "mae": MAE, "huber": HUBER, "linf": LINF}


def compute_evidence(double row_count, double quadratic_form, double log_determinant):
    return c_compute_evidence(row_count, quadratic_form, log_determinant)


def compute_evidence_gradient(double row_count, double quadratic_form, const double[::1] traces,
                              const double[::1] derivative_forms, const double[:, ::1] products):
    """The gradient and the average information."""
    cdef Py_ssize_t count = traces.shape[0]
    gradient, information = np.empty(count), np.empty((count, count))
    cdef double[::1] gradient_view = gradient
    cdef double[:, ::1] information_view = information
    c_compute_evidence_gradient(row_count, quadratic_form, count, &traces[0], &derivative_forms[0],
                                &products[0, 0], &gradient_view[0], &information_view[0, 0])
    return gradient, information


def compute_gcv(double row_count, double loss, double residual_dof):
    return c_compute_gcv(row_count, loss, residual_dof)


def compute_loss(str name, const double[::1] residuals, const double[::1] weights, double huber_delta):
    """The loss, and its derivative in each residual."""
    cdef LossType loss_type = LOSSES[name]
    cdef Py_ssize_t n = residuals.shape[0]
    cdef const double *weight_data = NULL
    if weights is not None:
        weight_data = &weights[0]
    gradient = np.empty(n)
    cdef double[::1] gradient_view = gradient
    with nogil:
        loss = c_compute_loss(loss_type, &residuals[0], weight_data, n, huber_delta, &gradient_view[0])
    return loss, gradient


def compute_block_residuals(const double[:, ::1] band, const double[::1] alpha, Py_ssize_t start,
                            Py_ssize_t stop):
    """The leave-block-out residuals of the rows in [start, stop). `band` has 2 lag + 1 diagonals of P."""
    cdef Py_ssize_t width = band.shape[1]
    result = np.empty(stop - start)
    cdef double[::1] out = result, workspace = np.empty(width * (width + 1))
    with nogil:
        failed = c_compute_block_residuals(
            &band[0, 0], &alpha[0], alpha.shape[0], width // 2, start, stop, &workspace[0], &out[0])
    if failed:
        raise np.linalg.LinAlgError(f"A diagonal block of P is not positive definite for lag={width // 2}.")
    return result
