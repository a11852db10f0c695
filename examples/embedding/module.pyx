"""A Cython module that cross-validates without the GIL."""

from statlssvm cimport STATLSSVM_MATERN52, StatLSSVM, statlssvm_import

import numpy as np

cdef const StatLSSVM *ls = statlssvm_import()


def compute_loo_residuals(
    const double[:, ::1] X, const double[::1] y, const double[::1] bandwidth, double gamma
):
    if y.shape[0] != X.shape[0] or bandwidth.shape[0] != X.shape[1]:
        raise ValueError("X must have shape (len(y), len(bandwidth)).")
    cdef double[::1] out = np.empty(y.shape[0])
    with nogil:
        status = ls.held_out(STATLSSVM_MATERN52, &bandwidth[0], X.shape[1], &X[0, 0], &y[0], NULL,
                             y.shape[0], gamma, 0, &out[0])
    if status:
        raise ValueError(ls.message().decode())
    return np.asarray(out)
