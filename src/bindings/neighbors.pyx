"""The LS-SVM on the nearest rows of each point; see dense/neighbors.h."""

from dispatch cimport initialize_core
from kernel cimport Kernel, get_kernel_type

import numpy as np


cdef extern from "dense/neighbors.h" nogil:
    enum: OUT_OF_MEMORY
    int c_compute_local_weights "compute_local_weights" (
        const Kernel *, const double *, const double *, const double *, Py_ssize_t, const Py_ssize_t *, int,
        double *, double *)


initialize_core()


def compute_local_weights(str name, const double[::1] inverse_bandwidth, const double[:, ::1] X,
                          const double[::1] noise, const double[:, ::1] points,
                          const Py_ssize_t[:, ::1] neighbors, int derivative=0, Py_ssize_t axis=0):
    """For each point, w = inv(K + D) k on its neighbors, and k'w. D has the diagonal `noise`.

    A row of `neighbors` may be padded at the end with -1; the corresponding weights are zero.
    """
    cdef Kernel kernel = Kernel(
        get_kernel_type(name), X.shape[1], &inverse_bandwidth[0], NULL, derivative, axis, 1, 0)
    weights, explained_variances = np.zeros((points.shape[0], neighbors.shape[1])), np.zeros(points.shape[0])
    cdef double[:, ::1] weight_view = weights
    cdef double[::1] variance_view = explained_variances
    with nogil:
        status = c_compute_local_weights(
            &kernel, &X[0, 0], &noise[0], &points[0, 0], points.shape[0], &neighbors[0, 0],
            neighbors.shape[1], &weight_view[0, 0], &variance_view[0])
    if status == OUT_OF_MEMORY:
        raise MemoryError
    if status:
        raise np.linalg.LinAlgError("The system on a point's neighbors is singular: use a smaller gamma.")
    return weights, explained_variances
