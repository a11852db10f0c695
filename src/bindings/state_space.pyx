"""The state-space solver; state_space/types.h describes the method."""

cimport cython
from libc.string cimport memcpy

from bins cimport Focus
from dispatch cimport initialize_core
from gil cimport release_gil_if_slow, restore_gil

import numpy as np


cdef extern from "state_space/factor.h" nogil:
    ctypedef struct Transition:
        pass

    ctypedef struct Whitening:
        int order
        double filter[4][4]

    ctypedef struct CFactor "StateSpaceFactor":
        int state_count
        Whitening whitening
        double rate
        Py_ssize_t row_count
        const double *x
        const double *deviations
        Transition *transitions
        double *gains
        double log_determinant

    ctypedef struct StateCurve:
        int state_count
        double rate
        Py_ssize_t row_count
        const double *x
        const double *coefficients

    int factorize_rows(CFactor *, double *)
    void compute_innovations(const CFactor *, const double *, double *)
    void smooth_innovations(const CFactor *, const double *, double *, double *)
    double compute_adjoint_covariances(const CFactor *, double *)
    void c_evaluate_curve "evaluate_curve" (
        const StateCurve *, const double *, const Py_ssize_t *, Py_ssize_t, int, double *)
    int compute_state_covariances(
        const CFactor *, const double *, const double *, const double *, const Py_ssize_t *, Py_ssize_t,
        Py_ssize_t, Py_ssize_t, int, double *)

cdef extern from "simd/loops.h" nogil:
    void c_apply_warp "simd->apply_warp" (const Focus *, int, const double *, Py_ssize_t, double *)


initialize_core()


def apply_warp(const double[:, ::1] foci, const double[::1] x):
    """The warped `x`. Each row of `foci` holds a center, a width and a strength."""
    cdef double[::1] out = np.empty(x.shape[0])
    thread_state = release_gil_if_slow(5 * x.shape[0])
    c_apply_warp(<const Focus *>&foci[0, 0], foci.shape[0], &x[0], x.shape[0], &out[0])
    restore_gil(thread_state)
    return out.base


def evaluate_curve(const double[::1] knots, double rate, const double[:, ::1] coefficients,
                   const double[::1] points, const Py_ssize_t[::1] intervals, int derivative):
    """A curve from `StateSpaceFactor.smooth`. `intervals` counts the knots at or below each point."""
    cdef StateCurve curve = StateCurve(
        coefficients.shape[1] // 2, rate, knots.shape[0], &knots[0], &coefficients[0, 0])
    cdef double[::1] out = np.empty(points.shape[0])
    thread_state = release_gil_if_slow(30 * points.shape[0])
    c_evaluate_curve(&curve, &points[0], &intervals[0], points.shape[0], derivative, &out[0])
    restore_gil(thread_state)
    return out.base


@cython.final
cdef class StateSpaceFactor:
    """A = LL' for rows sorted by `x`, whose errors have the standard `deviations`. Not thread-safe."""

    cdef CFactor factor
    cdef object arrays
    cdef double[:, :, ::1] covariances  # of the states, and of the adjoint states
    cdef bint has_covariances

    def __cinit__(self, const double[::1] x, const double[::1] deviations, int state_count, double rate,
                  const double[:, ::1] filters):
        cdef CFactor *factor = &self.factor
        cdef Py_ssize_t n = x.shape[0]
        factor.state_count, factor.rate, factor.row_count = state_count, rate, n
        if filters is not None:
            factor.whitening.order = filters.shape[0] - 1
            for row in range(filters.shape[0]):
                memcpy(factor.whitening.filter[row], &filters[row, 0], filters.shape[1] * sizeof(double))
        cdef Py_ssize_t gain_count = n * (state_count + factor.whitening.order + 1)
        cdef double[::1] workspace = np.empty(gain_count + n * (sizeof(Transition) // sizeof(double)))
        self.arrays = x.base, deviations.base, workspace.base
        factor.x, factor.deviations = &x[0], &deviations[0]
        factor.gains, factor.transitions = &workspace[0], <Transition *>&workspace[gain_count]
        thread_state = release_gil_if_slow(40 * n)
        cdef int status = factorize_rows(factor, NULL)
        restore_gil(thread_state)
        if status:
            raise np.linalg.LinAlgError("An innovation's variance is not positive.")

    @property
    def log_determinant(self):
        return self.factor.log_determinant

    def whiten(self, const double[::1] values):
        """The innovations inv(L) values."""
        cdef double[::1] out = np.empty(self.factor.row_count)
        thread_state = release_gil_if_slow(10 * out.shape[0])
        compute_innovations(&self.factor, &values[0], &out[0])
        restore_gil(thread_state)
        return out.base

    def smooth(self, const double[::1] innovations):
        """alpha = inv(L') innovations, and the coefficients of the curve k(x)'alpha."""
        cdef double[::1] alpha = np.empty(self.factor.row_count)
        cdef double[:, ::1] coefficients = np.empty((alpha.shape[0] + 1, 2 * self.factor.state_count))
        thread_state = release_gil_if_slow(20 * alpha.shape[0])
        smooth_innovations(&self.factor, &innovations[0], &alpha[0], &coefficients[0, 0])
        restore_gil(thread_state)
        return alpha.base, coefficients.base

    def compute_noise_trace(self):
        """tr(inv(A) D)"""
        thread_state = release_gil_if_slow(30 * self.factor.row_count)
        cdef double trace = compute_adjoint_covariances(&self.factor, NULL)
        restore_gil(thread_state)
        return trace

    def compute_covariances(self, const double[::1] points, const Py_ssize_t[::1] intervals,
                            Py_ssize_t group_size, Py_ssize_t lag_count, int derivative):
        """(m, lag_count): of each point and those after it in its group, for a known intercept."""
        cdef Py_ssize_t size = self.factor.state_count + self.factor.whitening.order
        cdef double[:, ::1] out = np.zeros((points.shape[0], lag_count))
        if not self.has_covariances:
            self.covariances = np.empty((2, self.factor.row_count, size * size))
        thread_state = release_gil_if_slow(60 * (self.factor.row_count + points.shape[0] * lag_count))
        if not self.has_covariances:
            factorize_rows(&self.factor, &self.covariances[0, 0, 0])
            compute_adjoint_covariances(&self.factor, &self.covariances[1, 0, 0])
            self.has_covariances = True
        cdef int status = compute_state_covariances(
            &self.factor, &self.covariances[0, 0, 0], &self.covariances[1, 0, 0], &points[0], &intervals[0],
            points.shape[0], group_size, lag_count, derivative, &out[0, 0])
        restore_gil(thread_state)
        if status:
            raise MemoryError("The state-space solver ran out of memory.")
        return out.base
