"""The kernel interface. Points are the rows of C-contiguous float64 arrays."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._utils.typing import Array

BandwidthMode: TypeAlias = Literal["fixed", "separate", "shared", "isotropic"]

# In ranges of a feature. At this bandwidth the feature has no effect at any gamma.
_MAX_RELATIVE_BANDWIDTH = 1e6


class Hyperparameter(NamedTuple):
    """A vector of positive parameters, which a search varies on a logarithmic scale."""

    name: str
    values: Array
    lower: Array
    upper: Array
    power: float
    """As the parameter's effect vanishes, the kernel becomes linear in this power of it."""
    is_scale: bool = False
    """Whether a common factor on `values` is equivalent to that factor on gamma."""


class Term(NamedTuple):
    """One summand of a kernel: ``amplitude * kernel`` on some columns."""

    columns: slice
    amplitude: float
    kernel: "Kernel"

    def select_columns(self, X: Array) -> Array:
        return np.ascontiguousarray(X[:, self.columns])


@dataclass(eq=False)
class Kernel(ABC):
    """A kernel at given hyperparameters. Instances are never modified."""

    bandwidth: Array

    name: ClassVar[str]
    hyperparameter_names: ClassVar[tuple[str, ...]] = ("bandwidth",)
    """The tunable hyperparameters."""
    is_stationary: ClassVar[bool] = True
    is_local: ClassVar[bool] = True
    """Whether k(x, z) decays to zero with the distance along any one feature."""
    smoothness: ClassVar[float] = math.inf
    """The number of derivatives that have a finite prior variance."""
    relative_bandwidth: ClassVar[float] = 1.0
    """The bandwidth that gives about the same curve as the rbf kernel at bandwidth 1."""
    max_feature_count: ClassVar[float] = math.inf
    """Beyond this the kernel is not positive semi-definite."""

    @property
    def amplitude(self) -> Array:
        """The weights of the terms of a sum; empty for any other kernel."""
        return np.zeros(0)

    @property
    def terms(self) -> list[Term]:
        """The summands that need landmarks. A kernel with explicit features has none."""
        return [Term(slice(None), 1.0, self)]

    @property
    def has_low_rank(self) -> bool:
        """Whether the kernel matrix has a low numerical rank at typical bandwidths."""
        return False

    def estimate_rank(self, extents: Array, row_count: int) -> float:
        """Estimate the numerical rank on `row_count` points in a box with sides `extents`."""
        return row_count

    def with_values(self, **values: Any) -> Self:
        return replace(self, **values)

    def with_origin(self, origin: Array) -> Self:
        """Return the kernel with coordinates measured from `origin`."""
        return self

    def with_bandwidth_of(self, other: "Kernel") -> "Kernel":
        """Return this kind of kernel at the bandwidth that gives about the curve of `other`."""
        if other.name == self.name:
            return other
        factor = self.relative_bandwidth / other.relative_bandwidth
        return self.with_values(bandwidth=other.bandwidth * factor)

    def initialize(self, training: TrainingData, mode: BandwidthMode) -> Self:
        """Return the kernel at which a search starts: its bandwidth follows the data's scale."""
        if mode == "fixed":
            return self
        first = self.terms[0].kernel
        width = first.relative_bandwidth * np.sqrt(len(first.bandwidth))
        spreads, deviations = training.spreads, training.standard_deviations
        if mode == "isotropic":  # the features of largest spread dominate the distances
            typical = spreads.max() * np.sqrt(np.square(spreads / spreads.max()).mean())
            return self.with_values(bandwidth=np.full(len(spreads), width * typical))
        if mode == "shared":
            return self.with_values(bandwidth=width * deviations * np.median(spreads / deviations))
        return self.with_values(bandwidth=width * spreads)

    def get_hyperparameters(
        self, training: TrainingData, gamma: float, tunable: frozenset[str]
    ) -> list[Hyperparameter]:
        """Return the hyperparameters with their bounds, in the order of the gradient."""
        lower = training.extents / (4 * training.total_row_count)
        upper = training.ranges * _MAX_RELATIVE_BANDWIDTH
        return [Hyperparameter("bandwidth", self.bandwidth, lower, upper, power=-2)]

    @abstractmethod
    def compute_diagonal(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        """Return k(x, x) for each row, with the derivative taken in both arguments."""

    def get_prior_variance(self, derivative: int = 0, axis: int = 0) -> float:
        """Return `compute_diagonal` of a stationary kernel, which is the same at every point."""
        return float(self.compute_diagonal(self.bandwidth[None], derivative, axis)[0])

    def compute_mean_variance(self, training: TrainingData) -> float:
        """Return the mean of k(x, x) over the training rows."""
        X = training.X[:1] if self.is_stationary else training.X
        return float(self.compute_diagonal(X).mean()) or 1.0

    @abstractmethod
    def fill(
        self, X: Array, Z: Array, out: Array, derivative: int = 0, axis: int = 0, scale: float = 1
    ) -> None:
        """Write scale × k(X, Z), or its derivative in X along `axis`, to the rows of `out`."""

    @abstractmethod
    def apply(
        self, X: Array, Z: Array, coefficients: Array, derivative: int = 0, axis: int = 0
    ) -> Array:
        """Return ``compute_matrix(X, Z) @ coefficients`` without storing the matrix."""

    @abstractmethod
    def compute_gradient_terms(self, X: Array, matrix: Array, vector: Array) -> tuple[Array, Array]:
        """Return tr(matrix ∂K), and ∂K vector as rows, for the log of each hyperparameter.

        A last entry is for the log of a factor on the whole kernel. Only the lower triangle of the
        symmetric, column-major `matrix` is read.
        """

    def compute_matrix(
        self,
        X: Array,
        Z: Array,
        out: Array | None = None,
        derivative: int = 0,
        axis: int = 0,
        scale: float = 1.0,
    ) -> Array:
        result = np.empty((len(X), len(Z))) if out is None else out
        self.fill(X, Z, result, derivative, axis, scale)
        return result

    def compute_square(self, X: Array, out: Array | None = None, scale: float = 1.0) -> Array:
        """Return scale × k(X, X)."""
        return self.compute_matrix(X, X, out, scale=scale)

    def compute_triangle(self, X: Array) -> Array:
        """Return a column-major matrix whose lower triangle is k(X, X); the rest is undefined."""
        return self.compute_square(X).T

    def apply_square(self, X: Array, coefficients: Array) -> Array:
        """Return ``apply(X, X, coefficients)``."""
        return self.apply(X, X, coefficients)
