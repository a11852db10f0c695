"""The C interface as ctypes functions, which Numba can call in ``nopython`` and ``nogil`` code.

``statlssvm.h``, under ``get_include()``, describes each. Pass an array as ``array.ctypes.data``,
and NULL as 0. The functions other than `message` return `OK` or an error status.

Examples
--------
>>> from statlssvm_fast import capi
>>> out = np.empty((4, 1))
>>> capi.lattice(4, 1, 0, out.ctypes.data) == capi.OK
True
>>> out.ravel().tolist()
[0.0, 0.5, 0.25, 0.75]
"""

from ctypes import CFUNCTYPE, Structure, c_char_p, c_double, c_int, c_ssize_t, c_void_p
from typing import Any

from statlssvm_fast._compiled.api import ADDRESS

RBF, MATERN32, MATERN52, GAUSS4, ADDITIVE = range(5)
OK, BAD_ARGUMENT, TOO_LARGE, SINGULAR = range(4)


def _make_prototype(type_codes: str) -> Any:
    """Each code is one argument's type: i for int, n for size, d for double, p for pointer."""
    types: dict[str, Any] = {"i": c_int, "n": c_ssize_t, "d": c_double, "p": c_void_p}
    return CFUNCTYPE(c_int, *(types[code] for code in type_codes))


class _FunctionTable(Structure):
    _fields_ = (
        ("version", c_int),
        ("message", CFUNCTYPE(c_char_p)),
        ("kernel_matrix", _make_prototype("ipnpnpnp")),
        ("fit", _make_prototype("ipnpppndpp")),
        ("predict", _make_prototype("ipnppndpnp")),
        ("held_out", _make_prototype("ipnpppndnp")),
        ("smooth", _make_prototype("pppnpppnp")),
        ("bimodal", _make_prototype("ppnpp")),
        ("lattice", _make_prototype("nnnp")),
    )


_table = _FunctionTable.from_address(ADDRESS)
version, message, kernel_matrix, fit, predict, held_out, smooth, bimodal, lattice = (
    getattr(_table, field[0]) for field in _FunctionTable._fields_
)
