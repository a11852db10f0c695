"""Single-pass scans of a table, for input validation; see data/columns.h."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc

from gil cimport release_gil_if_slow, restore_gil


cdef extern from "data/columns.h" nogil:
    bint compute_column_bounds(const double *, Py_ssize_t, Py_ssize_t, double *, double *)
    bint c_is_all_finite "is_all_finite" (const double *, Py_ssize_t)


def compute_ranges(const double[:, ::1] table):
    """Each column's maximum minus its minimum, or None if any entry is not finite."""
    cdef Py_ssize_t row_count = table.shape[0], column_count = table.shape[1], k
    if row_count == 0:
        return [0.0] * column_count
    cdef double *minima = <double *>PyMem_Malloc(2 * column_count * sizeof(double))
    if not minima:
        raise MemoryError
    cdef double *maxima = minima + column_count
    thread_state = release_gil_if_slow(row_count * column_count)
    cdef bint is_finite = compute_column_bounds(&table[0, 0], row_count, column_count, minima, maxima)
    restore_gil(thread_state)
    try:
        return [maxima[k] - minima[k] for k in range(column_count)] if is_finite else None
    finally:
        PyMem_Free(minima)


def is_all_finite(const double[:, ::1] table):
    cdef Py_ssize_t size = table.shape[0] * table.shape[1]
    thread_state = release_gil_if_slow(size / 4)
    cdef bint is_finite = c_is_all_finite(&table[0, 0], size)
    restore_gil(thread_state)
    return is_finite
