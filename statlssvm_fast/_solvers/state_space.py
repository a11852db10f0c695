"""The Matérn kernels on one input, exactly, in linear time.

``src/state_space/types.h`` has the method.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from statlssvm_fast._compiled.state_space import StateSpaceFactor, evaluate_curve
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._kernels.stationary import MaternKernel
from statlssvm_fast._solvers.base import Factorization, Parameters, Predictor, Solver
from statlssvm_fast._solvers.univariate import UnivariateFactorization
from statlssvm_fast._utils import memory
from statlssvm_fast._utils.arrays import argsort_stable
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array, Indices

_NUMBERS_PER_ROW = 60
_MAX_UNCHECKED_ROW_COUNT = 100_000
_MAX_CACHED_KNOT_COUNT = 20_000  # with more, a binary search for unsorted points misses the cache


@dataclass(eq=False)
class StatePredictor(Predictor):
    knots: Array
    rate: float
    coefficients: Array
    intercept: float
    is_exact: bool = True

    def predict(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        x = np.ascontiguousarray(X[:, 0])
        if len(self.knots) > _MAX_CACHED_KNOT_COUNT and (x[1:] < x[:-1]).any():
            values, order = np.empty(len(x)), np.argsort(x)
            values[order] = self.predict(x[order, None], derivative)
            return values
        intervals = self.knots.searchsorted(x, "right")
        values = evaluate_curve(self.knots, self.rate, self.coefficients, x, intervals, derivative)
        if not derivative:
            values += self.intercept
        return values


class StateSpaceFactorization(UnivariateFactorization):
    solver: "StateSpaceSolver"

    def __init__(
        self, solver: "StateSpaceSolver", parameters: Parameters, factor: Any = None
    ) -> None:
        super().__init__(solver, parameters)
        rows, kernel, gamma = solver.rows, parameters.kernel, parameters.gamma
        assert isinstance(kernel, MaternKernel)
        self._rate = kernel.unit_rate / kernel.bandwidth[0]
        filters = parameters.correlation.filters if parameters.correlation else None
        self._factor = factor or StateSpaceFactor(
            solver.knots, solver.deviations * gamma**-0.5, kernel.state_count, self._rate, filters
        )
        self._whitened_ones = ones = self._factor.whiten(np.ones(len(rows)))
        self._innovations = self._factor.whiten(solver.sort(rows.y) - rows.center)
        self._intercept_weight = np.einsum("i,i", ones, ones)
        shift = np.einsum("i,i", ones, self._innovations) / self._intercept_weight
        self._innovations -= shift * ones
        self._intercept = rows.center + shift

    @cached_property
    def evidence_terms(self) -> tuple[float, float]:
        rows, gamma = self.solver.rows, self.parameters.gamma
        form = np.einsum("i,i", self._innovations, self._innovations)
        log_determinant = self._factor.log_determinant + math.log(self._intercept_weight)
        if rows.source.is_binned:
            log_determinant += np.log(rows.row_weights).sum() - rows.log_weight_sum
            log_determinant -= (rows.total_row_count - len(rows)) * math.log(gamma)
        return form + gamma * rows.source.get_within_square_sum(), log_determinant

    def refit(self, training: TrainingData) -> Factorization:
        solver = StateSpaceSolver(training)
        solver.__dict__ |= {k: getattr(self.solver, k) for k in ("order", "knots", "deviations")}
        return StateSpaceFactorization(solver, self.parameters, self._factor)

    @cached_property
    def _solution(self) -> tuple[Array, Array]:
        return self._factor.smooth(self._innovations)

    def make_predictor(self) -> Predictor:
        is_exact = self.solver.rows is self.training
        coefficients = self._solution[1]
        return StatePredictor(
            self.solver.knots, self._rate, coefficients, self._intercept, is_exact
        )

    @cached_property
    def alpha(self) -> Array:
        return self.solver.unsort(self._solution[0])

    @cached_property
    def residuals(self) -> Array:
        if self.parameters.correlation or self.solver.rows is not self.training:
            return self.training.y - self.make_predictor().predict(self.training.X)
        return self.alpha * self.noise_diagonal

    @property
    def adjoint_states(self) -> Array:
        """(n, state count), in order of x: the evidence for a step in each state at each row."""
        coefficients = self._solution[1]
        return coefficients[:-1, coefficients.shape[1] // 2 :]

    @cached_property
    def _intercept_residual(self) -> tuple[Array, Predictor]:
        """A⁻¹1, and one minus the curve that it defines."""
        solved_ones, coefficients = self._factor.smooth(-self._whitened_ones)
        return -solved_ones, StatePredictor(self.solver.knots, self._rate, coefficients, 1.0)

    def _compute_intercept_term(self, X: Array, derivative: int = 0) -> Array:
        term = self._intercept_residual[1].predict(X, derivative)
        term *= math.sqrt(self.parameters.gamma / self._intercept_weight)
        return term

    def _compute_process_covariances(self, groups: Array, lag_count: int, derivative: int) -> Array:
        x = groups.ravel()
        intervals = self.solver.knots.searchsorted(x, "right")
        result = self._factor.compute_covariances(
            x, intervals, groups.shape[1], lag_count, derivative
        )
        result *= self.parameters.gamma
        return result.reshape(*groups.shape, lag_count)

    def compute_residual_dof(self) -> float:
        solved_ones, residual = self._intercept_residual
        errors = residual.predict(self.solver.knots[:, None])  # D A⁻¹1
        intercept_part = np.einsum("i,i", solved_ones, errors) / self._intercept_weight
        trace = self._factor.compute_noise_trace() - intercept_part
        return max(trace + (self.row_count - len(errors)), 1e-14)

    def compute_smoother(self, X: Array) -> Array:
        solver, (solved_ones, residual) = self.solver, self._intercept_residual
        rows = self.parameters.kernel.compute_matrix(X, solver.knots[:, None])
        for row, share in zip(rows, residual.predict(X) / self._intercept_weight, strict=True):
            solved = self._factor.smooth(self._factor.whiten(row))[0]
            row[:] = solver.unsort(solved + share * solved_ones)
        return rows


class StateSpaceSolver(Solver):
    name = "state_space"
    calls_threaded_blas = False
    statistic = "bins"

    @classmethod
    def accepts(cls, kernel: Kernel) -> bool:
        return isinstance(kernel, MaternKernel) and len(kernel.bandwidth) == 1

    @classmethod
    def check(cls, training: TrainingData, kernel: Kernel) -> None:
        if not cls.accepts(kernel):
            raise ValueError(
                'solver="state_space" takes a Matérn kernel on one input, but got '
                f'kernel={kernel.name!r} on {training.feature_count}. Use solver="auto".'
            )
        if (row_count := len(training.y)) > _MAX_UNCHECKED_ROW_COUNT:
            memory.require_memory(
                row_count * _NUMBERS_PER_ROW,
                f"The state-space solver on {row_count:,} rows",
                'Use kernel="rbf", or Dask arrays.',
            )

    @classmethod
    def estimate_cost(
        cls, training: TrainingData, kernel: Kernel, requires_gradient: bool
    ) -> float:
        return len(training)

    @cached_property
    def rows(self) -> TrainingData:
        return self.training.source.aggregate(self.training)

    @cached_property
    def order(self) -> Indices | None:
        """Of `rows` by x, or None if they are in that order."""
        x = self.rows.X[:, 0]
        return argsort_stable(x) if (x[1:] < x[:-1]).any() else None

    def sort(self, values: Array) -> Array:
        return values if self.order is None else values[self.order]

    def unsort(self, values: Array) -> Array:
        if self.order is None:
            return values
        result = np.empty_like(values)
        result[self.order] = values
        return result

    @cached_property
    def knots(self) -> Array:
        return np.ascontiguousarray(self.sort(self.rows.X[:, 0]))

    @cached_property
    def deviations(self) -> Array:
        return self.sort(self.rows.row_weights) ** -0.5

    def factorize(self, parameters: Parameters) -> Factorization:
        return StateSpaceFactorization(self, parameters)
