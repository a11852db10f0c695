"""Stationary autoregressive errors along the rows, with correlation matrix Σ."""

from dataclasses import dataclass

import numpy as np

from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array

MAX_ORDER = 3


@dataclass(eq=False)
class Autoregression:
    """Given by its partial autocorrelations: any values in (−1, 1) are stationary."""

    partials: Array

    @classmethod
    def from_coefficients(cls, coefficients: Array) -> "Autoregression | None":
        """Invert the Durbin–Levinson recursion. Return None if the process is not stationary."""
        partials = []
        while len(coefficients):
            partials.append(last := coefficients[-1])
            if not abs(last) < 1:
                return None
            coefficients = (coefficients[:-1] + last * coefficients[:-1][::-1]) / (1 - last**2)
        return cls(np.array(partials[::-1]))

    @property
    def order(self) -> int:
        return len(self.partials)

    @cached_property
    def filters(self) -> Array:
        """Row min(i, order) weighs errors i, i − 1, ... into an innovation of variance one."""
        filters = np.zeros((self.order + 1, self.order + 1))
        filters[0, 0] = 1
        for k, partial in enumerate(self.partials, 1):
            previous = filters[k - 1, : k + 1]
            filters[k, : k + 1] = (previous - partial * previous[::-1]) / np.sqrt(1 - partial**2)
        return filters

    @property
    def coefficients(self) -> Array:
        """φ, in eᵢ = φ₁eᵢ₋₁ + φ₂eᵢ₋₂ + ... + an innovation."""
        return -self.filters[-1, 1:] / self.filters[-1, 0]

    def limit_persistence(self, limit: float) -> "Autoregression":
        """Lower the first partial autocorrelation until the coefficients sum to at most `limit`."""
        others = float(np.prod(1 - self.partials[1:]))  # one minus that sum is ∏(1 − partials)
        first = max(1 - (1 - limit) / others, -0.99)
        return (
            self
            if self.partials[0] <= first
            else Autoregression(np.append(first, self.partials[1:]))
        )

    def compute_log_determinant(self, row_count: int) -> float:
        counts = np.maximum(row_count - 1 - np.arange(self.order), 0)
        return float(counts @ np.log1p(-np.square(self.partials)))

    def compute_correlations(self, count: int) -> Array:
        """Return the autocorrelations at lags 0 to `count` − 1."""
        values = [1.0]
        for lag in range(1, count):
            first, *others = self.filters[min(lag, self.order)].tolist()
            value = -sum(a * b for a, b in zip(others, reversed(values), strict=False)) / first
            values.append(value if abs(value) > 1e-100 else 0.0)
        return np.array(values)

    def whiten(self, values: Array) -> Array:
        """W values, along the first axis, where WᵀW = Σ⁻¹."""
        result = self.filters[-1, 0] * values
        for lag in range(1, self.order + 1):
            result[lag:] += self.filters[-1, lag] * values[:-lag]
        for row in range(min(self.order, len(values))):
            result[row] = self.filters[row, row::-1] @ values[: row + 1]
        return result

    def apply_precision(self, values: Array) -> Array:
        """Σ⁻¹ values, along the first axis."""
        innovations = self.whiten(values)
        result = np.zeros_like(innovations)
        for row in range(min(self.order, len(values))):
            result[: row + 1] += np.multiply.outer(self.filters[row, row::-1], innovations[row])
        steady = innovations[self.order :]
        for lag, weight in enumerate(self.filters[-1]):
            result[self.order - lag :][: len(steady)] += weight * steady
        return result
