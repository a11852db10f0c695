cdef extern from "state_space/types.h" nogil:
    enum: C_MAX_FOCUS_COUNT "MAX_FOCUS_COUNT"

    ctypedef struct Focus:
        double center, width, strength

    ctypedef struct CBins "Bins":
        Py_ssize_t count
        double *x
        double *y
        double *weights
        double row_count, within_square_sum
