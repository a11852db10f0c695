"""The linear kernel u·u′, with u = (x − origin) / bandwidth."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels.base import BandwidthMode, Kernel, Term
from statlssvm_fast._utils import linalg
from statlssvm_fast._utils.typing import Array


@dataclass(eq=False)
class LinearKernel(Kernel):
    """With an intercept, `origin` changes no prediction. One near the data avoids cancellation."""

    origin: Array | float = 0.0

    name = "linear"
    hyperparameter_names = ()
    is_stationary = False
    is_local = False

    @property
    def terms(self) -> list[Term]:
        return []

    @property
    def has_low_rank(self) -> bool:
        return True

    def estimate_rank(self, extents: Array, row_count: int) -> float:
        return len(self.bandwidth)

    def with_origin(self, origin: Array) -> Self:
        return self.with_values(origin=origin)

    def initialize(self, training: TrainingData, mode: BandwidthMode) -> Self:
        bandwidth = self.bandwidth if mode == "fixed" else training.standard_deviations
        return self.with_values(bandwidth=bandwidth, origin=training.compute_mean(training.X))

    def compute_features(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        if derivative == 0:
            return (X - self.origin) / self.bandwidth
        features = np.zeros(X.shape)
        features[:, axis] = (derivative == 1) / self.bandwidth[axis]
        return features

    def compute_diagonal(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        return np.square(self.compute_features(X, derivative, axis)).sum(axis=1)

    def fill(
        self, X: Array, Z: Array, out: Array, derivative: int = 0, axis: int = 0, scale: float = 1
    ) -> None:
        linalg.gemm(
            self.compute_features(Z), self.compute_features(X, derivative, axis).T, out.T, scale
        )

    def apply(
        self, X: Array, Z: Array, coefficients: Array, derivative: int = 0, axis: int = 0
    ) -> Array:
        slopes = linalg.multiply(self.compute_features(Z).T, coefficients)
        return linalg.multiply(self.compute_features(X, derivative, axis), slopes)

    def compute_gradient_terms(self, X: Array, matrix: Array, vector: Array) -> tuple[Array, Array]:
        features = self.compute_features(X)
        traces = (features * linalg.multiply_symmetric(matrix, features)).sum(axis=0)
        products = (features * linalg.multiply(features.T, vector)).T
        return np.append(-2 * traces, traces.sum()), np.vstack(
            [-2 * products, products.sum(axis=0)]
        )
