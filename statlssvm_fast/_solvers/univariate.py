"""What the linear-time solvers for one feature derive from the covariances of nearby points."""

from abc import abstractmethod

import numpy as np

from statlssvm_fast._solvers.base import Factorization, convert_covariances_to_precision
from statlssvm_fast._utils.typing import Array


class UnivariateFactorization(Factorization):
    @abstractmethod
    def _compute_process_covariances(self, groups: Array, lag_count: int, derivative: int) -> Array:
        """Return `_compute_covariances` for a known intercept."""

    @abstractmethod
    def _compute_intercept_term(self, X: Array, derivative: int = 0) -> Array:
        """Return t(X), where the intercept adds t(x) t(z) to the covariance of x and z."""

    def _compute_covariances(self, groups: Array, lag_count: int, derivative: int = 0) -> Array:
        """(m, g, lag_count): the posterior covariance over σ² of each point and later ones."""
        groups, size = np.ascontiguousarray(groups), groups.shape[1]
        result = self._compute_process_covariances(groups, lag_count, derivative)
        term = self._compute_intercept_term(groups.reshape(-1, 1), derivative).reshape(groups.shape)
        for k in range(min(lag_count, size)):
            result[:, : size - k, k] += term[:, k:] * term[:, : size - k]
        return result

    def compute_variance(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        values = self._compute_covariances(X, 1, derivative).ravel()
        return np.maximum(values, 0, out=values)

    def compute_sampling_covariance(
        self, groups: Array, derivative: int = 0, axis: int = 0
    ) -> Array:
        # H⁻¹GH⁻¹ is H⁻¹ minus its derivative in log γ.
        size = groups.shape[1]
        rows, columns = np.indices((size, size))
        band = -self.differentiate_in_gamma(
            lambda other: other._compute_covariances(groups[:, :, 0], size, derivative), -1
        )
        return band[:, np.minimum(rows, columns), np.abs(rows - columns)]

    def compute_precision_diagonals(self, width: int) -> Array:
        X = self.training.X
        if not width:
            return convert_covariances_to_precision(self, self.compute_variance(X)[:, None])
        return convert_covariances_to_precision(self, self._compute_covariances(X.T, width + 1)[0])
