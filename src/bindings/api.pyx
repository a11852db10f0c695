"""Exports the function table of the C interface, after initializing the core."""

from cpython.pycapsule cimport PyCapsule_New

from dispatch cimport initialize_core


cdef extern from *:
    """
    #include "statlssvm.h"
    extern const StatLSSVM statlssvm_table;
    """
    const void *table_address "&statlssvm_table"


initialize_core()
table = PyCapsule_New(<void *>table_address, b"statlssvm", NULL)
ADDRESS = <size_t>table_address
