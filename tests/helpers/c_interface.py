"""Calls to the C interface through ctypes."""

import numpy as np

from statlssvm_fast import capi


def call_c(function, *arguments):
    status = function(*(a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments))
    if status:
        raise ValueError(f"{status}: {capi.message().decode()}")


def smooth_in_c(x, y, weights=None, parameters=(0.0, 0.0)):
    tuned, out = np.array(parameters), np.empty(len(x))
    call_c(capi.smooth, x, y, weights, len(x), tuned[:1], tuned[1:], x, len(x), out)
    return out, tuned
