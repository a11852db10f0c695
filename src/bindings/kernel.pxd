"""The kernel description, as declared in simd/kernel.h."""

cdef extern from "simd/kernel.h" nogil:
    ctypedef enum KernelType:
        RBF, MATERN32, MATERN52, GAUSS4, PILOT, ADDITIVE

    ctypedef struct Kernel:
        KernelType type
        Py_ssize_t feature_count
        const double *inverse_bandwidth
        const double *amplitude
        int derivative
        Py_ssize_t axis
        double scale, offset


cdef inline KernelType get_kernel_type(str name) except *:
    return {
        "rbf": RBF, "matern32": MATERN32, "matern52": MATERN52, "gauss4": GAUSS4, "pilot": PILOT,
        "additive": ADDITIVE,
    }[name]
