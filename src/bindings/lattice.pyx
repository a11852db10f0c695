"""The base-2 lattice sequence."""

from libc.stdint cimport uint32_t

from dispatch cimport initialize_core


cdef extern from "simd/lattice_vector.h" nogil:
    enum: LATTICE_DIMENSION_COUNT, LATTICE_POINT_COUNT
    const uint32_t *lattice_vector

cdef extern from "simd/reverse_bits.h" nogil:
    uint32_t reverse_bits(uint32_t)

cdef extern from "simd/loops.h" nogil:
    void generate_lattice "simd->generate_lattice" (
        const uint32_t *, Py_ssize_t, uint32_t, Py_ssize_t, double *)


initialize_core()
MAX_DIMENSION_COUNT, MAX_POINT_COUNT = LATTICE_DIMENSION_COUNT, LATTICE_POINT_COUNT


def fill_points(uint32_t start, double[:, ::1] out):
    with nogil:
        generate_lattice(lattice_vector, out.shape[1], start, out.shape[0], &out[0, 0])


def reverse_bits_in_place(uint32_t[::1] values):
    """Reverses the bits of each value, in place."""
    for i in range(values.shape[0]):
        values[i] = reverse_bits(values[i])
