"""Releases the GIL only for long-running loops.

If threads release it around every short loop, context switches dominate their run time.
"""

from cpython.pystate cimport PyThreadState


cdef extern from "Python.h" nogil:
    PyThreadState *PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState *)


cdef inline PyThreadState *release_gil_if_slow(double estimated_nanoseconds) noexcept nogil:
    """The caller must not access any Python object until `restore_gil`."""
    return PyEval_SaveThread() if estimated_nanoseconds > 30000 else NULL


cdef inline void restore_gil(PyThreadState *thread_state) noexcept nogil:
    if thread_state:
        PyEval_RestoreThread(thread_state)
