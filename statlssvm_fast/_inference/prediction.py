"""The quantiles of a new row's error, which need not be normal or symmetric."""

import math

import numpy as np
from scipy import special

from statlssvm_fast._inference.noise import NoiseModel
from statlssvm_fast._inference.tube import compute_pointwise_critical_value

_MIN_TAIL_ROW_COUNT = 2


def estimate_error_quantiles(noise: NoiseModel, level: float) -> tuple[float, float]:
    """Return how far below and above zero they are, in standard deviations.

    They are the standardized residuals' quantiles, shrunk towards Student's as James and Stein
    would: fully, unless they differ by more than their sampling error.
    """
    student, tail = compute_pointwise_critical_value(level, noise.dof), (1 - level) / 2
    residuals = noise.standardized_residuals
    if residuals is None or min(len(residuals), noise.residual_dof) * tail < _MIN_TAIL_ROW_COUNT:
        return student, student
    normal = -special.ndtri(tail)
    variance = tail * (1 - tail) * 2 * math.pi * math.exp(normal**2) / len(residuals)
    differences = np.quantile(residuals, [tail, 1 - tail], method="weibull") * [-1, 1] - normal
    shrinkage = max(0.0, 1 - 2 * variance / (np.square(differences).sum() + 1e-300))
    below, above = np.maximum(student + shrinkage * differences, 0)
    return float(below), float(above)
