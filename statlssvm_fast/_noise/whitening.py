"""The errors' precision Q = V^½ Σ⁻¹ V^½, with row weights V and correlation matrix Σ."""

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._noise.autoregression import Autoregression
from statlssvm_fast._utils.typing import Array


def whiten(training: TrainingData, correlation: Autoregression | None, values: Array) -> Array:
    """Transform `values` along the first axis so that errors are independent, of equal variance."""
    values = training.standardize(values)
    return correlation.whiten(values) if correlation else values


def apply_precision(
    training: TrainingData, correlation: Autoregression | None, values: Array
) -> Array:
    """Return Q values, along the first axis."""
    if correlation:
        return training.standardize(correlation.apply_precision(training.standardize(values)))
    return values if training.weights is None else (training.weights * values.T).T
