"""A warp on any solver: the rows are transformed, and derivatives follow by the chain rule."""

from dataclasses import dataclass, replace

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels.warp import Warp
from statlssvm_fast._solvers.base import Factorization, Predictor
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array

_DIFFERENCE_STEP = 1e-3  # in bandwidths


def warp_rows(training: TrainingData, warp: Warp) -> TrainingData:
    rows = training.source.aggregate(training)
    X = warp.apply(rows.X)
    if X.shape[1] == 1 and (X[1:] < X[:-1]).any() and (rows.X[1:] >= rows.X[:-1]).all():
        X = np.maximum.accumulate(X)  # rounding must not unsort the rows
    return replace(rows, X=X)


@dataclass(eq=False)
class WarpedPredictor(Predictor):
    inner: Predictor
    warp: Warp
    intercept: float
    is_exact: bool

    calls_blas = True

    def predict(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        values = self.inner.predict(warped := self.warp.apply(X), derivative, axis)
        if not derivative:
            return values
        first, second = self.warp.differentiate(X, axis)
        if derivative == 1:
            return values * first
        return values * first * first + self.inner.predict(warped, 1, axis) * second

    def evaluate_term_at_rows(self, index: int) -> Array:
        return self.inner.evaluate_term_at_rows(index)


class WarpedFactorization(Factorization):
    """`inner` is the factorization of `warp_rows`."""

    def __init__(self, training: TrainingData, inner: Factorization, warp: Warp) -> None:
        super().__init__(inner.solver, inner.parameters._replace(warp=warp))
        self.training, self.inner, self.warp = training, inner, warp
        self.is_final = inner.is_final

    @cached_property
    def evidence_terms(self) -> tuple[float, float]:
        return self.inner.evidence_terms

    def with_gamma(self, gamma: float) -> Factorization:
        return WarpedFactorization(self.training, self.inner.with_gamma(gamma), self.warp)

    def refit(self, training: TrainingData) -> Factorization:
        inner = self.inner.refit(replace(training, X=self.inner.training.X))
        return WarpedFactorization(training, inner, self.warp)

    def make_predictor(self) -> Predictor:
        inner, has_rows = self.inner.make_predictor(), not self.training.is_subsample
        return WarpedPredictor(inner, self.warp, inner.intercept, inner.is_exact and has_rows)

    def compute_residual_dof(self) -> float:
        return self.inner.compute_residual_dof()

    def compute_noise_dof(self) -> float:
        return self.inner.compute_noise_dof()

    def estimate_noise_variance(self) -> float:
        return self.inner.estimate_noise_variance()

    def compute_fold_residuals(self) -> Array:
        return self.inner.compute_fold_residuals()

    def compute_precision_diagonals(self, width: int) -> Array:
        return self.inner.compute_precision_diagonals(width)

    def compute_smoother(self, X: Array) -> Array:
        return self.inner.compute_smoother(self.warp.apply(X))

    def compute_contrast_variance(self, X: Array, baseline: Array) -> Array:
        return self.inner.compute_contrast_variance(self.warp.apply(X), self.warp.apply(baseline))

    def compute_variance(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        variance = self.inner.compute_variance(warped := self.warp.apply(X), derivative, axis)
        if not derivative:
            return variance
        first, second = self.warp.differentiate(X, axis)
        if derivative == 1:
            return variance * first * first
        # The covariance of the first two derivatives is half the slope of the first one's variance.
        step = _DIFFERENCE_STEP * self.parameters.kernel.bandwidth[axis]
        offset = step * np.eye(X.shape[1])[axis]
        low, high = (self.inner.compute_variance(warped + s * offset, 1, axis) for s in (-1, 1))
        cross = first * first * second * (high - low) / (2 * step)
        return np.maximum(variance * first**4 + cross + (low + high) / 2 * second * second, 0)

    def compute_sampling_covariance(
        self, groups: Array, derivative: int = 0, axis: int = 0
    ) -> Array:
        """For a second derivative, the term in the warp's own curvature is omitted."""
        points = groups.reshape(-1, groups.shape[2])
        warped = self.warp.apply(points).reshape(groups.shape)
        scales = self.warp.differentiate(points, axis)[0].reshape(groups.shape[:2]) ** derivative
        covariances = self.inner.compute_sampling_covariance(warped, derivative, axis)
        return covariances * scales[:, :, None] * scales[:, None, :]
