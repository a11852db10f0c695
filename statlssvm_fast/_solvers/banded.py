"""The rbf kernel on one input, exactly, in linear time. ``src/banded/types.h`` has the method."""

import math
from dataclasses import dataclass

import numpy as np

from statlssvm_fast._compiled.banded import BandedFactor, PiecewisePolynomial, Series
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel, RbfKernel
from statlssvm_fast._solvers.base import (
    Factorization,
    Parameters,
    Predictor,
    Solver,
)
from statlssvm_fast._solvers.univariate import UnivariateFactorization
from statlssvm_fast._utils import memory, threads
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array

_WORK_PER_POINT = 50
_MIN_PARALLEL_POINT_COUNT = 80_000
_VALUES_PER_NODE = 48
_MEMORY_CHECK_THRESHOLD_ROWS = 10_000


def evaluate(function: PiecewisePolynomial, X: Array) -> Array:
    values = np.empty(len(X))
    if len(X) < _MIN_PARALLEL_POINT_COUNT:  # avoid the overhead of the thread budget
        function.evaluate(X, values)
        return values
    threads.run_parallel(
        lambda rows: function.evaluate(X[rows], values[rows]),
        threads.split_rows(len(X), _WORK_PER_POINT),
    )
    return values


@dataclass(eq=False)
class PiecewisePredictor(Predictor):
    function: PiecewisePolynomial
    intercept: float

    def predict(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        if derivative:
            return self._derivative.predict(X, derivative - 1)
        return evaluate(self.function, X)

    @cached_property
    def _derivative(self) -> "PiecewisePredictor":
        return PiecewisePredictor(self.function.differentiate(), 0.0)


class BandedFactorization(UnivariateFactorization):
    def __init__(self, solver: "BandedSolver", parameters: Parameters) -> None:
        super().__init__(solver, parameters)
        kernel, gamma, correlation, *_ = parameters
        series = solver.row_series if correlation else solver.series
        self._factor = BandedFactor(series, kernel.bandwidth[0], gamma, correlation)
        self.evidence_terms = self._factor.quadratic_form, self._factor.log_determinant

    def make_predictor(self) -> Predictor:
        return PiecewisePredictor(self._factor.make_curve(), self._factor.intercept)

    def _compute_inverse_band(self, max_cell_distance: int = 0) -> Array:
        memory.require_memory(
            self._factor.node_count * (2 * max_cell_distance + 65),
            f"Leverages at a bandwidth of {self.parameters.kernel.bandwidth[0]:g}",
            "Use a wider bandwidth.",
        )
        return self._factor.compute_inverse_band(max_cell_distance)

    @cached_property
    def _inverse_band(self) -> Array:
        return self._compute_inverse_band()

    @cached_property
    def _intercept_residual(self) -> Predictor:
        return PiecewisePredictor(self._factor.make_intercept_residual(), 1.0)

    def _compute_intercept_term(self, X: Array, derivative: int = 0) -> Array:
        term = self._intercept_residual.predict(X, derivative)
        term /= math.sqrt(self._factor.intercept_weight)
        return term

    def compute_residual_dof(self) -> float:
        dof = self._factor.compute_dof(self._inverse_band, self.parameters.gamma)
        return max(self.row_count - dof, 1e-14)

    def compute_variance(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        if derivative:
            return super().compute_variance(X, derivative)
        values = evaluate(self._factor.make_variance(self._inverse_band), X)
        values += np.square(self._compute_intercept_term(X))
        return np.maximum(values, 0, out=values)

    def _compute_process_covariances(self, groups: Array, lag_count: int, derivative: int) -> Array:
        size = groups.shape[1]
        lags = range(min(lag_count, size))
        cells = self._factor.locate_cells(groups.ravel()).reshape(groups.shape)
        distance = max(np.abs(cells[:, k:] - cells[:, : size - k]).max(initial=0) for k in lags)
        inverse = self._compute_inverse_band(distance) if distance else self._inverse_band
        return self._factor.compute_covariances(inverse, groups, lag_count, derivative)

    def compute_smoother(self, X: Array) -> Array:
        rows = np.empty((len(X), len(self.training)))
        row_terms = self._compute_intercept_term(self.training.X)
        for row, x, term in zip(rows, X[:, 0], self._compute_intercept_term(X), strict=True):
            self._factor.make_equivalent_kernel(x, 0).evaluate(self.training.X, row)
            row += term * row_terms
        return self.apply_precision(rows.T).T


class BandedSolver(Solver):
    name = "banded"
    calls_threaded_blas = False
    statistic = "bins"

    @classmethod
    def accepts(cls, kernel: Kernel) -> bool:
        return type(kernel) is RbfKernel and len(kernel.bandwidth) == 1

    @classmethod
    def check(cls, training: TrainingData, kernel: Kernel) -> None:
        if not cls.accepts(kernel):
            raise ValueError(
                f'solver="banded" takes the rbf kernel on one input, but got '
                f'kernel={kernel.name!r} on {training.feature_count}. Use solver="auto".'
            )

    @classmethod
    def estimate_cost(
        cls, training: TrainingData, kernel: Kernel, requires_gradient: bool
    ) -> float:
        return len(training)

    @cached_property
    def series(self) -> Series:
        return self.training.source.make_series(self.training)

    @cached_property
    def row_series(self) -> Series:
        """Whitening reads the rows, and not only their sums."""
        rows = self.training.source.aggregate(self.training)
        return Series(rows.X, rows.y, rows.weights) if rows.source.is_binned else self.series

    def factorize(self, parameters: Parameters) -> Factorization:
        if self.training.total_row_count > _MEMORY_CHECK_THRESHOLD_ROWS:
            bandwidth = parameters.kernel.bandwidth[0]
            memory.require_memory(
                self.series.count_nodes(bandwidth) * _VALUES_PER_NODE,
                f"The banded solver at a bandwidth of {bandwidth:g}",
                "Use a wider bandwidth.",
            )
        return BandedFactorization(self, parameters)
