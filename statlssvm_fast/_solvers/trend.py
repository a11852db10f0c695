"""A linear trend on any solver. Like the intercept, its slopes have no penalty.

With the centered features as the columns of Z, G = ZᵀPZ and the solver's own P, the slopes are
G⁻¹ZᵀPy, and the kernel fits what they leave.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._solvers.base import Factorization, Parameters, Predictor
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array


def _evaluate_line(X: Array, origin: Array, slopes: Array, derivative: int, axis: int) -> Array:
    if derivative:
        return np.full(len(X), slopes[axis] if derivative == 1 else 0.0)
    return np.einsum("ij,j->i", X - origin, slopes)


def fit_plane(training: TrainingData) -> tuple[Array, Array]:
    """Return the mean of X, and the slopes of y by weighted least squares."""
    origin = training.compute_mean(training.X)
    columns = training.standardize((training.X - origin) / training.ranges)
    products = np.einsum("ij,i->j", columns, training.standardize(training.y - training.center))
    slopes = np.linalg.pinv(np.einsum("ij,ik->jk", columns, columns), 1e-13) @ products
    return origin, slopes / training.ranges


def subtract_plane(training: TrainingData, origin: Array, slopes: Array) -> TrainingData:
    return replace(training, y=training.y - _evaluate_line(training.X, origin, slopes, 0, 0))


@dataclass(eq=False)
class TrendPredictor(Predictor):
    inner: Predictor
    origin: Array
    slopes: Array
    intercept: float
    is_exact: bool

    calls_blas = True

    def predict(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        line = _evaluate_line(X, self.origin, self.slopes, derivative, axis)
        return self.inner.predict(X, derivative, axis) + line


class TrendFactorization(Factorization):
    """`factorize` solves training data at parameters that have no trend."""

    def __init__(
        self,
        training: TrainingData,
        parameters: Parameters,
        factorize: Callable[[TrainingData, Parameters], Factorization],
    ) -> None:
        self._factorize, self._rows = factorize, training.source.aggregate(training)
        rows = self._rows
        self._origin, initial_slopes = fit_plane(rows)
        columns = ((rows.X - self._origin) / rows.ranges).T.copy()
        column_data = [replace(rows, y=column) for column in columns]
        first = factorize(column_data[0], parameters._replace(has_trend=False))
        self._fits = [first, *map(first.refit, column_data[1:])]
        super().__init__(first.solver, parameters)
        self.training = training

        solved = np.array([fit.alpha for fit in self._fits])
        gram = np.einsum("ji,ki->jk", solved, columns)
        eigenvalues, vectors = np.linalg.eigh((gram + gram.T) / 2)
        is_identified = eigenvalues > max(1e-12 * eigenvalues[-1], 0)
        self._root = vectors[:, is_identified] / np.sqrt(eigenvalues[is_identified])
        """R, with G⁻¹ = RRᵀ."""
        self._solved = np.einsum("jr,ji->ri", self._root, solved)
        remainder = subtract_plane(rows, self._origin, initial_slopes).y - rows.center
        correction = self._root @ np.einsum("ri,i->r", self._solved, remainder)
        self._slopes = initial_slopes + correction / rows.ranges
        self._explained = float((scaled := self._slopes * rows.ranges) @ gram @ scaled)
        self.inner = first.refit(subtract_plane(rows, self._origin, self._slopes))

    @cached_property
    def evidence_terms(self) -> tuple[float, float]:
        """For the best Zellner prior on the slopes, so that models without a trend compare."""
        (form, log_determinant), rank = self.inner.evidence_terms, len(self._solved)
        dof = self.row_count - 1 - rank
        if not rank or dof < 1 or self._explained * dof <= form * rank:
            return form + self._explained, log_determinant
        form = max(form, 1e-30 * self._explained)
        ratio = self._explained * dof / (form * rank)
        return form * (dof + rank) / dof, log_determinant + rank * math.log(ratio)

    def with_gamma(self, gamma: float) -> Factorization:
        parameters = self.parameters._replace(gamma=gamma)
        return TrendFactorization(self.training, parameters, self._factorize)

    def make_predictor(self) -> Predictor:
        inner = self.inner.make_predictor()
        intercept = inner.intercept - float(self._slopes @ self._origin)
        is_exact = inner.is_exact and self._rows is self.training
        return TrendPredictor(inner, self._origin, self._slopes, intercept, is_exact)

    @cached_property
    def _predictors(self) -> list[Predictor]:
        return [fit.make_predictor() for fit in self._fits]

    def _compute_terms(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        """Return T, (m, rank), where the slopes add γTTᵀ to the posterior covariance over σ²."""
        units = np.diag(1 / self._rows.ranges)
        unexplained = [
            _evaluate_line(X, self._origin, unit, derivative, axis)
            - predictor.predict(X, derivative, axis)
            for unit, predictor in zip(units, self._predictors, strict=True)
        ]
        return np.einsum("ji,jr->ir", unexplained, self._root)

    def compute_residual_dof(self) -> float:
        used = np.einsum("ir,ri", self._compute_terms(self._rows.X), self._solved)
        return max(self.inner.compute_residual_dof() - used, 1e-14)

    def _sum_squared_residuals(self) -> float:
        return self._rows.source.sum_squared_residuals(self.inner)

    def compute_variance(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        squares = np.square(self._compute_terms(X, derivative, axis)).sum(axis=1)
        return self.inner.compute_variance(X, derivative, axis) + self.parameters.gamma * squares

    def compute_sampling_covariance(
        self, groups: Array, derivative: int = 0, axis: int = 0
    ) -> Array:
        def compute_products(other: TrendFactorization) -> Array:
            terms = other._compute_terms(groups.reshape(-1, groups.shape[2]), derivative, axis)
            terms = terms.reshape(*groups.shape[:2], -1)
            return other.parameters.gamma * np.einsum("mgr,mhr->mgh", terms, terms)

        covariances = self.inner.compute_sampling_covariance(groups, derivative, axis)
        return covariances - self.differentiate_in_gamma(compute_products, -1)

    def compute_smoother(self, X: Array) -> Array:
        return self.inner.compute_smoother(X) + self._compute_terms(X) @ self._solved

    def compute_precision_diagonals(self, width: int) -> Array:
        result, row_count = self.inner.compute_precision_diagonals(width), len(self._rows)
        for k in range(min(width + 1, row_count)):
            products = self._solved[:, : row_count - k] * self._solved[:, k:]
            result[: row_count - k, k] -= products.sum(axis=0)
        result[:, 0] = np.maximum(result[:, 0], 1e-15 / self.noise_diagonal)
        return result

    def compute_fold_residuals(self) -> Array:
        residuals = self.training.y.copy()
        for rows, others in self.training.fold_splits:
            factorization = TrendFactorization(others, self.parameters, self._factorize)
            residuals[rows] -= factorization.make_predictor().predict(self.training.X[rows])
        return residuals
