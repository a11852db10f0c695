"""Sums of kernels on disjoint, consecutive groups of columns, each with its own amplitude."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from statlssvm_fast._compiled.banded import MAX_SCALED_GAMMA, MIN_SCALED_GAMMA
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels.base import Hyperparameter, Kernel, Term
from statlssvm_fast._kernels.stationary import RbfKernel
from statlssvm_fast._kernels.tiled import TiledKernel
from statlssvm_fast._utils.typing import Array

MAX_TERM_BANDWIDTH = 2.0
"""In ranges of a feature. A wider term is a line, whose amplitude offsets its bandwidth."""


class SumKernel(Kernel):
    """Σₖ aₖ kₖ(x, x′), for stationary kₖ."""

    name = "additive"
    hyperparameter_names = ("bandwidth", "amplitude")
    is_local = False

    def __init__(self, terms: Sequence[Term]) -> None:
        super().__init__(np.concatenate([term.kernel.bandwidth for term in terms]))
        self._terms, self._amplitude = list(terms), np.array([term.amplitude for term in terms])

    @property
    def terms(self) -> list[Term]:
        return self._terms

    @property
    def amplitude(self) -> Array:
        return self._amplitude

    @property
    def has_low_rank(self) -> bool:
        return all(term.kernel.has_low_rank for term in self.terms)

    def estimate_rank(self, extents: Array, row_count: int) -> float:
        return sum(
            term.kernel.estimate_rank(extents[term.columns], row_count) for term in self.terms
        )

    def with_values(self, **values: Any) -> Self:
        bandwidth = values.get("bandwidth", self.bandwidth)
        amplitudes = values.get("amplitude", self.amplitude)
        return type(self)(
            [
                Term(columns, amplitude, kernel.with_values(bandwidth=bandwidth[columns]))
                for (columns, _, kernel), amplitude in zip(self.terms, amplitudes, strict=True)
            ]
        )

    def get_hyperparameters(
        self, training: TrainingData, gamma: float, tunable: frozenset[str]
    ) -> list[Hyperparameter]:
        (bandwidth,) = super().get_hyperparameters(training, gamma, tunable)
        if "amplitude" in tunable:
            bandwidth = bandwidth._replace(upper=training.ranges * MAX_TERM_BANDWIDTH)
        unit = np.full(len(self.terms), 1 / (gamma * training.total_weight))
        bounds = MIN_SCALED_GAMMA * unit, MAX_SCALED_GAMMA * unit / len(self.terms)
        return [bandwidth, Hyperparameter("amplitude", self.amplitude, *bounds, 1, is_scale=True)]

    def _select_terms(self, derivative: int, axis: int) -> Iterator[tuple[Term, int]]:
        """Yield the terms that contribute to the derivative, with the index of `axis` in each."""
        for term in self.terms:
            if not derivative or term.columns.start <= axis < term.columns.stop:
                yield term, axis - term.columns.start if derivative else 0

    def compute_diagonal(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        result = np.zeros(len(X))
        for (columns, amplitude, kernel), index in self._select_terms(derivative, axis):
            result += amplitude * kernel.compute_diagonal(X[:, columns], derivative, index)
        return result

    def fill(
        self, X: Array, Z: Array, out: Array, derivative: int = 0, axis: int = 0, scale: float = 1
    ) -> None:
        out[...] = 0
        for term, index in self._select_terms(derivative, axis):
            left, right = term.select_columns(X), term.select_columns(Z)
            matrix = term.kernel.compute_matrix(left, right, None, derivative, index)
            out += scale * term.amplitude * matrix

    def apply(
        self, X: Array, Z: Array, coefficients: Array, derivative: int = 0, axis: int = 0
    ) -> Array:
        result = np.zeros(len(X))
        for term, index in self._select_terms(derivative, axis):
            left, right = term.select_columns(X), term.select_columns(Z)
            result += term.amplitude * term.kernel.apply(
                left, right, coefficients, derivative, index
            )
        return result

    def compute_gradient_terms(self, X: Array, matrix: Array, vector: Array) -> tuple[Array, Array]:
        size = len(self.bandwidth) + len(self.terms) + 1
        traces, products = np.empty(size), np.empty((size, len(X)))
        for index, term in enumerate(self.terms, len(self.bandwidth)):
            parts = term.kernel.compute_gradient_terms(term.select_columns(X), matrix, vector)
            for total, part in zip((traces, products), parts, strict=True):
                total[term.columns], total[index] = (
                    term.amplitude * part[:-1],
                    term.amplitude * part[-1],
                )
        for total in (traces, products):
            total[-1] = total[len(self.bandwidth) : -1].sum(axis=0)
        return traces, products


class _FusedRbfSum(SumKernel, TiledKernel):
    """One rbf term per column. The compiled loops sum its values, but not its derivatives."""

    def fill(
        self, X: Array, Z: Array, out: Array, derivative: int = 0, axis: int = 0, scale: float = 1
    ) -> None:
        implementation: Any = SumKernel if derivative else TiledKernel
        implementation.fill(self, X, Z, out, derivative, axis, scale)

    def apply(
        self, X: Array, Z: Array, coefficients: Array, derivative: int = 0, axis: int = 0
    ) -> Array:
        implementation: Any = SumKernel if derivative else TiledKernel
        return implementation.apply(self, X, Z, coefficients, derivative, axis)


def make_additive_kernel(bandwidth: Array) -> SumKernel:
    """Return Σₖ exp(−(uₖ − u′ₖ)²/2), with every amplitude at one."""
    columns = [slice(k, k + 1) for k in range(len(bandwidth))]
    return _FusedRbfSum([Term(column, 1.0, RbfKernel(bandwidth[column])) for column in columns])
