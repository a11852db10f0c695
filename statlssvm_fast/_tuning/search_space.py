"""The tunable parameters of the kernel and the noise, as one vector that is free of units."""

from typing import Any, NamedTuple

import numpy as np

from statlssvm_fast._compiled.banded import MAX_SCALED_GAMMA, MIN_SCALED_GAMMA
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels.base import Hyperparameter
from statlssvm_fast._noise.autoregression import Autoregression
from statlssvm_fast._solvers import Parameters
from statlssvm_fast._utils.typing import Array

_MAX_PARTIAL_AUTOCORRELATION = 0.999
_ROBUST_CONSTANT_FACTORS = 0.4, 4.0
_ANNEALING_LOG_RADIUS = 10.0


class TunableFlags(NamedTuple):
    """The names of the tuned parameters. Those in `tied` share one factor between their values."""

    names: frozenset[str]
    tied: frozenset[str] = frozenset()

    def has(self, name: str) -> bool:
        return name in self.names

    def only(self, *names: str) -> "TunableFlags":
        return self._replace(names=self.names.intersection(names))

    def adding(self, *names: str) -> "TunableFlags":
        return self._replace(names=self.names.union(names))

    def without(self, *names: str) -> "TunableFlags":
        return self._replace(names=self.names.difference(names))


def _list_hyperparameters(
    parameters: Parameters, tunable: TunableFlags, training: TrainingData
) -> list[Hyperparameter]:
    """Return the positive parameters, in the order of a factorization's gradient."""
    kernel, gamma, _, robust_constant, *_ = parameters
    unit = np.array([1 / (training.total_weight * kernel.compute_mean_variance(training))])
    bounds = MIN_SCALED_GAMMA * unit, MAX_SCALED_GAMMA * unit
    result = [Hyperparameter("gamma", np.array([gamma]), *bounds, power=1, is_scale=True)]
    result += kernel.get_hyperparameters(training, gamma, tunable.names)
    if robust_constant is not None:
        constant = np.array([robust_constant])
        lower, upper = np.outer(_ROBUST_CONSTANT_FACTORS, constant)
        result.append(Hyperparameter("robust_constant", constant, lower, upper, power=1))
    return result


class SearchSpace:
    """Coordinates are the logs of factors on the positive parameters of `start`, followed by the
    scaled inverse hyperbolic tangents of its partial autocorrelations.
    """

    def __init__(self, start: Parameters, tunable: TunableFlags, training: TrainingData) -> None:
        self._start, self._training = start, training
        self._hyperparameters = _list_hyperparameters(start, tunable, training)
        self._values = np.concatenate([entry.values for entry in self._hyperparameters])
        ends = np.cumsum([len(entry.values) for entry in self._hyperparameters]).tolist()
        self._slices = [slice(*pair) for pair in zip([0, *ends], ends, strict=False)]

        pairs = zip(self._hyperparameters, self._slices, strict=True)
        tuned = [(entry, indices) for entry, indices in pairs if entry.name in tunable.names]
        # Only one set of scale parameters is identifiable: tuned amplitudes replace gamma.
        scales = [pair for pair in tuned if pair[0].is_scale][-1:]
        identity, coordinates = np.eye(len(self._values)), []
        for entry, indices in scales + [pair for pair in tuned if not pair[0].is_scale]:
            rows = identity[indices]
            lower = entry.lower / entry.values
            upper = entry.upper / entry.values
            if entry.name in tunable.tied:
                coordinates.append((rows.sum(axis=0), lower.min(), upper.max(), entry.power))
            else:
                coordinates += zip(rows, lower, upper, [entry.power] * len(rows), strict=True)
        directions, lower_factors, upper_factors, powers = (
            list(zip(*coordinates, strict=True)) or [()] * 4
        )

        self.directions = np.reshape(directions, (-1, len(self._values)))
        """Each log coordinate's effect on the log of each positive parameter."""
        self.powers = np.array(powers, float)
        self.lower, self.upper = np.log(lower_factors), np.log(upper_factors)
        self.origin = np.clip(0, self.lower, self.upper)
        if start.correlation and "correlation" in tunable.names:
            # In this unit a partial autocorrelation is about as well determined as a bandwidth.
            self._angle_unit = min(1.0, 4 / np.sqrt(len(training)))
            angles = np.arctanh(start.correlation.partials) / self._angle_unit
            bound = np.full(
                len(angles), np.arctanh(_MAX_PARTIAL_AUTOCORRELATION) / self._angle_unit
            )
            self.origin = np.append(self.origin, angles)
            self.lower, self.upper = np.append(self.lower, -bound), np.append(self.upper, bound)

    def decode(self, point: Array) -> Parameters:
        logs, angles = point[: len(self.directions)], point[len(self.directions) :]
        values = self._values * np.exp(logs @ self.directions)
        pairs = zip(self._hyperparameters, self._slices, strict=True)
        named = {entry.name: values[indices] for entry, indices in pairs}
        gamma, constant = named.pop("gamma"), named.pop("robust_constant", None)
        return Parameters(
            self._start.kernel.with_values(**named),
            float(gamma[0]),
            Autoregression(np.tanh(self._angle_unit * angles))
            if len(angles)
            else self._start.correlation,
            None if constant is None else float(constant[0]),
        )

    def _project(self, values: Array) -> Array:
        logs = np.log(values.clip(1e-300)) - np.log(self._values.clip(1e-300))
        return self.directions @ logs / self.directions.sum(axis=1)

    def encode(self, parameters: Parameters) -> Array:
        """Return the nearest point within the bounds, for independent errors."""
        entries = _list_hyperparameters(parameters, TunableFlags(frozenset()), self._training)
        point = self._project(np.concatenate([entry.values for entry in entries]))
        return np.clip(point, self.lower, self.upper)

    def compute_annealing_box(self, min_bandwidth: Array) -> tuple[Array, Array]:
        """Return finite bounds around typical values. They always contain the start."""
        training, (kernel, gamma, *_) = self._training, self._start
        typical: dict[str, Any] = {
            "gamma": len(training) / training.weight_sum / kernel.compute_mean_variance(training),
            "bandwidth": training.spreads,
            "amplitude": 1 / gamma,
        }
        center = self._project(
            np.concatenate(
                [
                    np.broadcast_to(typical.get(name, values), values.shape)
                    for name, values, *_ in self._hyperparameters
                ]
            )
        )
        floor = self.encode(self._start.with_kernel_values(bandwidth=min_bandwidth))
        lower = np.maximum(
            center - _ANNEALING_LOG_RADIUS, np.where(self.powers < 0, floor, self.lower)
        )
        lower = np.minimum(np.maximum(self.lower, lower), self.origin - 1e-3)
        return lower, np.maximum(
            np.minimum(self.upper, center + _ANNEALING_LOG_RADIUS), self.origin
        )
