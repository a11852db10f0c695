"""Functions of r = ‖u − u′‖, with u = x / bandwidth per feature."""

import math
from typing import ClassVar

import numpy as np

from statlssvm_fast._compiled import kernels as compiled
from statlssvm_fast._kernels.tiled import WORK_PER_EXP, TiledKernel
from statlssvm_fast._utils import threads
from statlssvm_fast._utils.typing import Array


class StationaryKernel(TiledKernel):
    unit_variances: ClassVar[tuple[float, float, float]]
    """The prior variance of the function and of its first two derivatives, at bandwidth 1."""

    def get_prior_variance(self, derivative: int = 0, axis: int = 0) -> float:
        return self.unit_variances[derivative] / self.bandwidth[axis] ** (2 * derivative)

    def compute_diagonal(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        return np.full(len(X), self.get_prior_variance(derivative, axis))

    def compute_gradient_terms(self, X: Array, matrix: Array, vector: Array) -> tuple[Array, Array]:
        row_count, feature_count = X.shape
        padded = np.zeros((feature_count + 1, row_count + compiled.GRADIENT_PADDING))
        # The median of a few rows cannot be an outlier, so it is a safe origin.
        origin = np.sort(X[:: max(1, row_count // 4)], axis=0)[min(2, row_count - 1)]
        padded[:-1, :row_count] = ((X - origin) / self.bandwidth).T
        padded[-1, :row_count] = vector

        def sum_pairs(rows: slice) -> tuple[Array, Array]:
            traces, products = np.zeros(feature_count + 1), np.zeros(padded.shape)
            compiled.add_gradient_terms(
                self.name, padded[:-1], matrix.T, padded[-1], traces, products,
                rows.start, rows.stop,
            )  # fmt: skip
            return traces, products[:, :row_count]

        parts = threads.split_triangle(row_count, 4 * feature_count + WORK_PER_EXP)
        (traces, products), *others = threads.run_parallel(sum_pairs, parts)
        for other_traces, other_products in others:
            traces += other_traces
            products += other_products
        traces[-1] += self.get_prior_variance() * matrix.trace()  # the loop skips the diagonal
        products[-1] += self.get_prior_variance() * vector
        return traces, products


class MaternKernel(StationaryKernel):
    """A polynomial times exp(−`unit_rate` r). On one feature it has `state_count` Markov states."""

    state_count: ClassVar[int]
    unit_rate: ClassVar[float]


class Matern32Kernel(MaternKernel):
    """(1 + √3 r) exp(−√3 r)"""

    name = "matern32"
    state_count, unit_rate = 2, math.sqrt(3)
    smoothness = 1
    relative_bandwidth = 3.0
    unit_variances = 1.0, 3.0, math.inf


class Matern52Kernel(MaternKernel):
    """(1 + √5 r + 5r²/3) exp(−√5 r)"""

    name = "matern52"
    state_count, unit_rate = 3, math.sqrt(5)
    smoothness = 2
    relative_bandwidth = 1.8
    unit_variances = 1.0, 5 / 3, 25.0


class _GaussianFamilyKernel(StationaryKernel):
    """A polynomial in r times exp(−r²/2). Its eigenvalues decay faster than exponentially."""

    @property
    def has_low_rank(self) -> bool:
        return len(self.bandwidth) <= 3

    def estimate_rank(self, extents: Array, row_count: int) -> float:
        """An empirical fit to the ranks of pivoted Cholesky factorizations."""
        feature_count, spans = len(extents), np.minimum(extents / self.bandwidth, 1e6)
        if feature_count > 6:
            return row_count
        axis_ranks = np.minimum(2.45 * spans + 6.5, 1 + 9 * spans**0.25)
        axis_ranks = np.where(spans > 1, 2.45 * spans + 7.5, axis_ranks)
        pair_count = feature_count * (feature_count - 1) / 2
        return min(row_count, float(axis_ranks.prod()) * 0.78 ** (pair_count * 1.6))


class RbfKernel(_GaussianFamilyKernel):
    """exp(−r²/2)"""

    name = "rbf"
    unit_variances = 1.0, 1.0, 3.0


class Gauss4Kernel(_GaussianFamilyKernel):
    """½(3 − r²) exp(−r²/2)"""

    name = "gauss4"
    relative_bandwidth = 1.3
    max_feature_count = 3
    unit_variances = 1.5, 2.5, 10.5


class PilotKernel(_GaussianFamilyKernel):
    """½(d + 2 − r²) exp(−r²/2): of fourth order and positive semi-definite for any d features."""

    name = "pilot"
    relative_bandwidth = 1.3
    unit_variances = 1.0, 2.0, 9.0  # plus d/2 times those of the rbf kernel

    def get_prior_variance(self, derivative: int = 0, axis: int = 0) -> float:
        rbf_variance = RbfKernel(self.bandwidth).get_prior_variance(derivative, axis)
        return super().get_prior_variance(derivative, axis) + len(self.bandwidth) / 2 * rbf_variance
