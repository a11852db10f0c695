"""Cholesky on the whole kernel matrix: any kernel and any inputs, in n³ time and n² memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import matmul_toeplitz

from statlssvm_fast._compiled import lapack
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._solvers.base import Factorization, GradientTerms, Parameters, Predictor, Solver
from statlssvm_fast._utils import linalg, memory
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array

MAX_ROW_COUNT = 30_000
_PANEL_WIDTH = 128

_ADVICE = (
    'solver="auto" takes any number of rows if it tunes by the evidence, and the errors are '
    'independent. Otherwise "banded" takes the rbf kernel on one input, and "lowrank" takes '
    'kernel="additive", kernel="linear", or the rbf kernel on two or three inputs.'
)


@dataclass(eq=False)
class KernelExpansion(Predictor):
    """k(x)ᵀα + b"""

    kernel: Kernel
    centers: Array
    coefficients: Array
    intercept: float
    is_exact: bool = True

    def get_alpha(self) -> Array:
        return self.coefficients

    def predict(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        values = self.kernel.apply(X, self.centers, self.coefficients, derivative, axis)
        if not derivative:
            values += self.intercept
        return values

    def evaluate_term_at_rows(self, axis: int) -> Array:
        term = list(self.kernel.terms)[axis]
        points = term.select_columns(self.centers)
        return term.amplitude * term.kernel.apply(points, points, self.coefficients)


class DenseFactorization(Factorization):
    def __init__(self, solver: Solver, parameters: Parameters) -> None:
        super().__init__(solver, parameters)
        solution = lapack.solve_dense(self._factor, self.training.y, self.training.center)
        self.alpha, self._solved_ones, self._intercept, self._intercept_weight = solution[:4]
        self.evidence_terms = solution[4:]
        if not self.parameters.correlation:
            self.residuals = self.alpha * self.noise_diagonal

    def _iterate_noise_panels(self) -> Iterator[tuple[slice, slice, Array]]:
        """The lower triangle of D under correlated errors."""
        assert self.parameters.correlation
        n, root = len(self.training), np.sqrt(self.noise_diagonal)
        lagged = np.append(
            np.zeros(_PANEL_WIDTH - 1), self.parameters.correlation.compute_correlations(n)
        )
        toeplitz = np.lib.stride_tricks.sliding_window_view(lagged, _PANEL_WIDTH)[:, ::-1]
        for panel, _ in linalg.iterate_panels(n, _PANEL_WIDTH):
            below = slice(panel.start, None)
            correlations = toeplitz[: n - panel.start, : len(root[panel])]
            yield below, panel, correlations * root[panel] * root[below, None]

    @cached_property
    def _factor(self) -> Array:
        matrix = self.parameters.kernel.compute_triangle(self.training.X)
        if self.parameters.correlation:
            for below, panel, noise in self._iterate_noise_panels():
                matrix[below, panel] = np.tril(matrix[below, panel]) + noise
        else:
            linalg.get_diagonal(matrix)[:] += self.noise_diagonal
        linalg.factorize_cholesky(matrix)
        return matrix

    @cached_property
    def _precision(self) -> Array:
        """The lower triangle of P. It overwrites the factor."""
        matrix = self._factor
        del self._factor
        linalg.invert(matrix)
        linalg.syrk(self._solved_ones[:, None], matrix, -1 / self._intercept_weight, 1)
        return matrix

    def make_predictor(self) -> Predictor:
        kernel = self.parameters.kernel
        return KernelExpansion(kernel, self.training.X, self.alpha.copy(), self._intercept)

    def compute_residual_dof(self) -> float:
        on_diagonal = float((self.noise_diagonal * self._precision.diagonal()).sum())
        if not self.parameters.correlation:
            return on_diagonal
        panels = self._iterate_noise_panels()
        lower = sum(
            (np.tril(self._precision[below, panel]) * noise).sum() for below, panel, noise in panels
        )
        return float(2 * lower - on_diagonal)

    def compute_noise_dof(self) -> float:
        if self.parameters.correlation:
            return super().compute_noise_dof()
        return float(self.compute_residual_variances().sum())

    def compute_residual_variances(self) -> Array:
        precision, root = self._precision, np.sqrt(self.noise_diagonal)
        variances = -np.square(precision.diagonal() * self.noise_diagonal)
        for panel, _ in linalg.iterate_panels(len(root), _PANEL_WIDTH):
            below = slice(panel.start, None)
            squares = np.square(np.tril(precision[below, panel]) * root[panel] * root[below, None])
            variances[below] += squares.sum(axis=1)
            variances[panel] += squares.sum(axis=0)
        return variances

    def _iterate_blocks(self, count: int, group_size: int = 1) -> Iterator[slice]:
        """Yield blocks of points whose kernel rows need little memory relative to the factor."""
        size = max(linalg.get_panel_width(max(len(self.training), 4000)) // 2 // group_size, 1)
        return (block for block, _ in linalg.iterate_panels(count, size))

    def _compute_posterior(self, rows: Array, prior: Array, constant: float) -> Array:
        """Return the posterior variance over σ² of functionals that map 1 to `constant`."""
        deficit = constant - linalg.multiply(rows, self._solved_ones)
        linalg.apply_triangular(self._factor, rows.T, solve=True)
        residual = np.maximum(prior - np.einsum("ij,ij->i", rows, rows), 1e-16 * np.abs(prior))
        return self.parameters.gamma * (residual + np.square(deficit) / self._intercept_weight)

    def compute_variance(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        kernel, result = self.parameters.kernel, np.empty(len(X))
        for block in self._iterate_blocks(len(X)):
            rows = kernel.compute_matrix(X[block], self.training.X, None, derivative, axis)
            result[block] = self._compute_posterior(
                rows, kernel.compute_diagonal(X[block], derivative, axis), not derivative
            )
        return result

    def compute_contrast_variance(self, X: Array, baseline: Array) -> Array:
        kernel, result = self.parameters.kernel, np.empty(len(X))
        weights = np.full(len(baseline), 1 / len(baseline))
        mean_row = kernel.apply(self.training.X, baseline, weights)
        prior = kernel.compute_diagonal(X) - 2 * kernel.apply(X, baseline, weights)
        prior += kernel.apply(baseline, baseline, weights).mean()
        for block in self._iterate_blocks(len(X)):
            result[block] = self._compute_posterior(
                kernel.compute_matrix(X[block], self.training.X) - mean_row, prior[block], 0
            )
        return result

    def compute_sampling_covariance(
        self, groups: Array, derivative: int = 0, axis: int = 0
    ) -> Array:
        count, size, feature_count = groups.shape
        result = np.empty((count, size, size))
        for block in self._iterate_blocks(count, size):
            points = groups[block].reshape(-1, feature_count)
            rows = self._compute_smoother_rows(points, derivative, axis)
            rows *= np.sqrt(self.noise_diagonal * self.parameters.gamma)
            colored: Any = rows
            if self.parameters.correlation:
                correlations = self.parameters.correlation.compute_correlations(len(self.training))
                colored = matmul_toeplitz(correlations, rows.T).T
            shape = -1, size, len(self.training)
            result[block] = np.einsum("mgn,mhn->mgh", rows.reshape(shape), colored.reshape(shape))
        return result

    def compute_precision_diagonals(self, width: int) -> Array:
        n = len(self.training)
        band = np.zeros((n, width + 1))
        for offset in range(min(n, width + 1)):
            band[: n - offset, offset] = self._precision.diagonal(-offset)
        return band

    def compute_smoother(self, X: Array) -> Array:
        return self._compute_smoother_rows(X)

    def _compute_smoother_rows(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        rows = self.parameters.kernel.compute_matrix(X, self.training.X, None, derivative, axis)
        linalg.apply_triangular(self._factor, rows.T, solve=True)
        linalg.apply_triangular(self._factor, rows.T, solve=True, transposed=True)
        deficit = ((not derivative) - rows.sum(axis=1)) / self._intercept_weight
        linalg.gemm(self._solved_ones[:, None], deficit[None, :], rows.T, 1, 1)
        return rows

    def compute_fold_residuals(self) -> Array:
        return self.solve_folds(self.alpha)

    def solve_folds(self, vector: Array) -> Array:
        solution = np.empty(len(vector))
        for rows, factor in zip(self.training.fold_rows, self._fold_factors, strict=True):
            solution[rows] = linalg.solve_cholesky(factor, vector[rows])
        return solution

    @cached_property
    def _fold_factors(self) -> list[Array]:
        factors = [self._precision.T[np.ix_(rows, rows)].T for rows in self.training.fold_rows]
        for factor in factors:
            linalg.factorize_cholesky(factor)
        return factors

    def compute_gradient_terms(self) -> GradientTerms:
        precision = self._precision
        traces, vectors = self.parameters.kernel.compute_gradient_terms(
            self.training.X, precision, self.alpha
        )
        vectors = np.vstack([-self.residuals, vectors[:-1]])
        products = linalg.multiply(vectors, linalg.multiply_symmetric(precision, vectors.T))
        return GradientTerms(
            np.append(-self.compute_residual_dof(), traces[:-1]),
            linalg.multiply(vectors, self.alpha),
            products.T,
        )

    def compute_precision_gradient(self, alpha_weights: Array, left: Any, right: Any) -> Array:
        # As ∂P = −P ∂A P, the gradient is −tr(W ∂A) for one symmetric W, built here.
        precision, n = self._precision, len(self.training)
        weights = np.zeros((n, n), order="F")
        thin_left, thin_right = alpha_weights[:, None], self.alpha[:, None]
        if left.shape[1] <= n // 8:
            thin_left = np.hstack([thin_left, left.toarray()])
            thin_right = np.hstack(
                [thin_right, linalg.multiply_symmetric(precision, right.toarray())]
            )
        else:
            middle = left @ right.T
            middle = ((middle + middle.T) / 2).tocsr()
            linalg.symmetrize(precision)
            width = min(256, linalg.get_panel_width(n), n // 4 + 1)
            for panel, _ in linalg.iterate_panels(n, width):
                below = slice(panel.start, None)
                linalg.gemm(precision[below], middle @ precision[:, panel], weights[below, panel])
        thin_left = linalg.multiply_symmetric(precision, thin_left)
        linalg.syr2k(thin_left, np.asfortranarray(thin_right), weights, 0.5, 1)
        traces, _ = self.parameters.kernel.compute_gradient_terms(
            self.training.X, weights, self.alpha
        )
        return np.append((self.noise_diagonal * weights.diagonal()).sum(), -traces[:-1])


class DenseSolver(Solver):
    name = "dense"
    supports_gradient = True
    supports_cross_validation_gradient = True
    stores_alpha = True

    @staticmethod
    def _count_values(row_count: int) -> float:
        """Return the float64 count of P, a cross-validation gradient's matrix and its panels."""
        return 2.2 * row_count**2

    @classmethod
    def fits_in_memory(cls, row_count: int) -> bool:
        return row_count <= MAX_ROW_COUNT and memory.fits_in_memory(cls._count_values(row_count))

    @classmethod
    def check(cls, training: TrainingData, kernel: Kernel) -> None:
        if not cls.fits_in_memory(n := len(training)):
            limit = f"It takes at most {MAX_ROW_COUNT:,} rows. " * (n > MAX_ROW_COUNT)
            operation = f"The dense solver on {n:,} rows"
            raise memory.make_memory_error(cls._count_values(n), operation, limit + _ADVICE)

    @classmethod
    def estimate_cost(
        cls, training: TrainingData, kernel: Kernel, requires_gradient: bool
    ) -> float:
        return len(training) ** 3 if cls.fits_in_memory(len(training)) else math.inf

    def factorize(self, parameters: Parameters) -> Factorization:
        return DenseFactorization(self, parameters)
