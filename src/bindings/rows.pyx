"""The rules for duplicate rows and extreme weights; see data/duplicates.h and data/weights.h."""

from gil cimport release_gil_if_slow, restore_gil

import numpy as np


cdef extern from "data/duplicates.h" nogil:
    int c_find_duplicate_groups "find_duplicate_groups" (
        const double *, const double *, Py_ssize_t, Py_ssize_t, Py_ssize_t *, Py_ssize_t *)

cdef extern from "data/weights.h" nogil:
    enum: C_RANKED_WEIGHT_COUNT "RANKED_WEIGHT_COUNT"
    double c_compute_weight_cap "compute_weight_cap" (const double *, Py_ssize_t, double)


RANKED_WEIGHT_COUNT = C_RANKED_WEIGHT_COUNT


def find_duplicate_groups(const double[:, ::1] X, const double[::1] y):
    """Each row's group index, or None if there are no accidental duplicates."""
    groups = np.empty(y.shape[0], np.intp)
    cdef Py_ssize_t[::1] group_view = groups
    cdef Py_ssize_t group_count = 0
    thread_state = release_gil_if_slow(10 * X.shape[0] * X.shape[1])
    cdef int status = c_find_duplicate_groups(
        &X[0, 0], &y[0], X.shape[0], X.shape[1], &group_view[0], &group_count)
    restore_gil(thread_state)
    if status:
        raise MemoryError
    return groups if group_count else None


def compute_weight_cap(const double[::1] weights, double gamma):
    """The largest weight that may be passed to a solver. `gamma` is 0 if it is to be tuned."""
    return c_compute_weight_cap(&weights[0], weights.shape[0], gamma)
