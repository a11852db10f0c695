"""Ridge regression on a few features that reproduce the kernel: n r² time and r² memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._noise.autoregression import Autoregression
from statlssvm_fast._noise.whitening import apply_precision
from statlssvm_fast._solvers import cost_model
from statlssvm_fast._solvers.base import (
    Factorization,
    GradientTerms,
    Parameters,
    Predictor,
    Solver,
    convert_covariances_to_precision,
)
from statlssvm_fast._solvers.lowrank.features import (
    MAX_RANK,
    FeatureMap,
    check_expected_rank,
    estimate_rank,
)
from statlssvm_fast._solvers.lowrank.moments import Moments, compute_moments
from statlssvm_fast._utils import linalg, memory, threads
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array

# A search divides the features' bandwidth by this factor, so that it rarely recomputes them.
_SEARCH_MARGIN = 1.3
_MAX_PRECONDITIONER_SIZE = 10**8  # in float64 values


@dataclass(eq=False)
class LowRankPredictor(Predictor):
    """b(x)ᵀc + intercept where the basis covers x. Elsewhere, it is the sum over all rows."""

    training: TrainingData
    parameters: Parameters
    basis: FeatureMap
    loadings: Array
    coefficients: Array
    intercept: float
    calls_blas = True

    def __post_init__(self) -> None:
        self.is_exact = not self.basis.capped

    def predict(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        if X is self.training.X and self.basis.terms and not derivative:
            terms = map(self.evaluate_term_at_rows, range(len(self.basis.terms)))
            return sum(terms, np.array(self.intercept))
        values = np.empty(len(X))
        uncovered: list[list[np.ndarray]] = [[] for _ in self.basis.terms]

        def fill(rows: slice) -> None:
            features, misses = self.basis.features(X[rows], derivative, axis)
            values[rows] = linalg.multiply(features, self.coefficients)
            for blocks, (indices, _) in zip(uncovered, misses, strict=True):
                blocks.append(rows.start + indices)

        threads.run_parallel(fill, self.basis.split_rows(len(X)), calls_blas=True)
        if len(X) and self.is_exact and not self.training.is_subsample:
            for k, blocks in enumerate(uncovered):
                if len(rows := np.concatenate(blocks)):
                    values[rows] += self._compute_remainder(k, X[rows], derivative, axis)
        return values if derivative else values + self.intercept

    def evaluate_term_at_rows(self, axis: int) -> Array:
        return self.basis.combine(axis, self.training.X, self.coefficients)

    @cached_property
    def _dual(self) -> tuple[Array, Array]:
        """α, and the coefficients TTᵀBᵀα of that part of k(x)ᵀα which the features span."""
        training = self.training
        residuals = training.y - self.predict(training.X)
        alpha = self.parameters.gamma * apply_precision(
            training, self.parameters.correlation, residuals
        )
        projected = np.zeros(self.basis.rank)
        for rows in self.basis.split_rows(len(training)):
            projected += linalg.multiply(self.basis.features(training.X[rows])[0].T, alpha[rows])
        return alpha, linalg.multiply(self.loadings, linalg.multiply(self.loadings.T, projected))

    def _compute_remainder(self, k: int, X: Array, derivative: int, axis: int) -> Array:
        """Return the part of k(x)ᵀα that term k's features omit. α's rounding error cancels."""
        alpha, projection = self._dual
        term, columns = list(self.parameters.kernel.terms)[k], self.basis.columns[k]
        values = term.amplitude * term.kernel.apply(
            term.select_columns(X),
            term.select_columns(self.training.X),
            alpha,
            derivative,
            self.basis.get_term_axis(axis),
        )
        for rows in self.basis.split_rows(len(X)):
            features, _ = self.basis.features(X[rows], derivative, axis)
            values[rows] -= linalg.multiply(features[:, columns], projection[columns])
        return values


class LowRankFactorization(Factorization):
    """With Φ = BT the centered features of this kernel, H = ΦᵀVΦ + I/γ = LLᵀ."""

    def __init__(
        self, solver: Solver, parameters: Parameters, basis: FeatureMap, moments: Moments
    ) -> None:
        super().__init__(solver, parameters)
        self._basis, self._moments = basis, moments
        self.is_final = np.array_equal(basis.kernel.bandwidth, parameters.kernel.bandwidth)
        self._term_loadings = basis.loadings(parameters.kernel)
        self._loadings = np.zeros(
            (basis.rank, sum(part.shape[1] for _, part in self._term_loadings)), order="F"
        )
        start = 0
        for columns, part in self._term_loadings:
            self._loadings[columns, start : start + part.shape[1]] = part
            start += part.shape[1]
        gamma, training, correlation = parameters.gamma, self.training, parameters.correlation
        self._projected_gram = linalg.multiply(self._loadings.T, moments.gram)
        self._factor = linalg.multiply(self._projected_gram, self._loadings)
        linalg.get_diagonal(self._factor)[:] += 1 / gamma
        linalg.factorize_cholesky(self._factor)
        whitened = linalg.solve_triangular(
            self._factor, linalg.multiply(self._loadings.T, moments.cross)
        )
        self._weights = linalg.solve_triangular(self._factor, whitened, transposed=True)
        self._coefficients = linalg.multiply(self._loadings, self._weights)
        residual = moments.squares - np.square(whitened).sum()
        self.evidence_terms = (
            gamma * max(residual, 1e-16 * moments.squares),
            (
                2 * np.log(self._factor.diagonal()).sum()
                + math.log(moments.weight)
                + (len(whitened) + 1 - self.row_count) * math.log(gamma)
                - training.log_weight_sum
                + (correlation.compute_log_determinant(len(training)) if correlation else 0)
            ),
        )

    def make_predictor(self) -> Predictor:
        intercept = self._moments.mean_y - (self._moments.means * self._coefficients).sum()
        solution = self._loadings, self._coefficients, intercept
        return LowRankPredictor(self.training, self.parameters, self._basis, *solution)

    def make_preconditioner(self) -> Callable[[Array], Array]:
        """Invert the features' kernel matrix plus the unexplained diagonal, by Woodbury."""
        X, kernel = self.training.X, self.parameters.kernel
        rank = min(self._basis.rank, _MAX_PRECONDITIONER_SIZE // len(X))
        features = np.empty((len(X), rank), order="F")

        def fill(rows: slice) -> None:
            block = self._basis.features(X[rows])[0]
            for columns, part in self._term_loadings:
                block[:, columns] *= part.diagonal()
            features[rows] = block[:, :rank]

        threads.run_parallel(fill, self._basis.split_rows(len(X)), calls_blas=True)
        unexplained = kernel.compute_diagonal(X) - np.einsum("ij,ij->i", features, features)
        root = np.sqrt(self.noise_diagonal + unexplained.clip(0))
        features /= root[:, None]
        inner = np.eye(rank, order="F")
        linalg.syrk(features.T, inner, 1, 1)
        linalg.factorize_cholesky(inner)

        def precondition(vector: Array) -> Array:
            weights = linalg.solve_cholesky(inner, linalg.multiply(features.T, vector / root))
            return (vector / root - linalg.multiply(features, weights)) / root

        return precondition

    @cached_property
    def _shrinkage(self) -> Array:
        """H⁻¹/γ, whose eigenvalues are those of I − S on the span of the features."""
        matrix = self._factor.copy(order="F")
        linalg.invert(matrix)
        linalg.symmetrize(matrix)
        return matrix / self.parameters.gamma

    def _count_residual_dof(self, power_trace: float) -> float:
        return max(self.row_count - 1 - len(self._factor) + power_trace, 1e-14)

    def compute_residual_dof(self) -> float:
        return self._count_residual_dof(self._shrinkage.trace())

    def compute_noise_dof(self) -> float:
        return self._count_residual_dof(np.square(self._shrinkage).sum())

    @cached_property
    def _whitener(self) -> Array:
        return linalg.solve_triangular(self._factor, self._loadings.T).T

    def _whiten_features(self, features: Array, constant: float = 1.0) -> Array:
        """Rows ψ with ψᵢᵀψⱼ the posterior covariance over σ².

        The features are those of functionals that take the value ``constant`` on the function 1.
        """
        whitened = np.empty((len(features), len(self._factor) + 1), order="F")
        linalg.gemm(features - constant * self._moments.means, self._whitener, whitened[:, :-1])
        whitened[:, -1] = constant / math.sqrt(self._moments.weight)
        return whitened

    def _compute_posterior(
        self, X: Array, derivative: int, axis: int, baseline: Array | None = None
    ) -> Array:
        result, (kernel, gamma, *_) = np.empty(len(X)), self.parameters

        def fill(rows: slice) -> None:
            features, uncovered = self._basis.features(X[rows], derivative, axis)
            if baseline is not None:
                features -= baseline
            whitened = self._whiten_features(features, baseline is None and not derivative)
            result[rows] = np.einsum("ij,ij->i", whitened, whitened)
            # The prior variance that the features omit is not reduced by the data.
            for term, (indices, fraction) in zip(kernel.terms, uncovered, strict=False):
                if len(indices):
                    prior = term.kernel.get_prior_variance(
                        derivative, self._basis.get_term_axis(axis)
                    )
                    result[rows.start + indices] += gamma * term.amplitude * prior * fraction

        threads.run_parallel(fill, self._basis.split_rows(len(X)), calls_blas=True)
        return result

    def compute_variance(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        return self._compute_posterior(X, derivative, axis)

    def compute_contrast_variance(self, X: Array, baseline: Array) -> Array:
        sums = threads.run_parallel(
            lambda rows: self._basis.features(baseline[rows])[0].sum(axis=0),
            self._basis.split_rows(len(baseline)),
            calls_blas=True,
        )
        return self._compute_posterior(X, 0, 0, np.sum(sums, axis=0) / len(baseline))

    def compute_sampling_covariance(
        self, groups: Array, derivative: int = 0, axis: int = 0
    ) -> Array:
        count, size, feature_count = groups.shape
        result = np.empty((count, size, size))
        for block in self._basis.split_rows(count):
            points = groups[block].reshape(-1, feature_count)
            features, _ = self._basis.features(points, derivative, axis)
            whitened = self._whiten_features(features, not derivative)
            solved = linalg.solve_triangular(self._factor, whitened[:, :-1].T, transposed=True).T
            posterior, penalty = (
                np.einsum("mgr,mhr->mgh", *[rows.reshape(-1, size, rows.shape[1])] * 2)
                for rows in (whitened, solved)
            )
            result[block] = posterior - penalty / self.parameters.gamma
        return result

    def compute_precision_diagonals(self, width: int) -> Array:
        X = self.training.X
        covariances = np.zeros((len(X), width + 1))

        def fill(rows: slice) -> None:
            features, _ = self._basis.features(X[rows.start : rows.stop + width])
            block = self._whiten_features(features)
            for k in range(min(len(block), width + 1)):
                products = np.einsum("ij,ij->i", block[: len(block) - k], block[k:])
                products = products[: rows.stop - rows.start]
                covariances[rows.start : rows.start + len(products), k] = products

        threads.run_parallel(fill, self._basis.split_rows(len(X)), calls_blas=True)
        return convert_covariances_to_precision(self, covariances)

    def compute_smoother(self, X: Array) -> Array:
        training, basis, gamma = self.training, self._basis, self.parameters.gamma
        value_count = 3 * (len(training) + len(X)) * basis.rank
        memory.require_memory(value_count, "The smoother", "Use predict or band instead.")
        row_features, (features, uncovered) = basis.features(training.X)[0], basis.features(X)
        whitened = self._whiten_features(row_features)
        result = linalg.multiply(whitened, self._whiten_features(features).T).T
        rows = np.unique(np.concatenate([[], *(rows for rows, _ in uncovered)])).astype(int)
        if len(rows) and not basis.capped:
            # Apply P to the part of k(x) that the features omit.
            projection = linalg.multiply(
                self._loadings, linalg.multiply(self._loadings.T, features[rows].T)
            )
            unexplained = self.parameters.kernel.compute_matrix(
                X[rows], training.X
            ).T - linalg.multiply(row_features, projection)
            explained = linalg.multiply(whitened.T, self.apply_precision(unexplained))
            result[rows] += gamma * (unexplained - linalg.multiply(whitened, explained)).T
        return self.apply_precision(result.T).T

    def compute_gradient_terms(self) -> GradientTerms:
        # Each ∂A is BCBᵀ. For γ it is K, which differs from −D by A, and the evidence does not
        # change with a factor on A.
        (kernel, gamma, *_), basis, moments = self.parameters, self._basis, self._moments
        explained = linalg.solve_triangular(self._factor, self._projected_gram)
        precision = gamma * (moments.gram - linalg.multiply(explained.T, explained))  # BᵀPB
        fitted_cross = linalg.multiply(self._projected_gram.T, self._weights)
        alpha = gamma * (moments.cross - fitted_cross)  # Bᵀα

        traces = np.zeros(1 + len(kernel.bandwidth) + len(kernel.amplitude))
        vectors = np.zeros((len(traces), basis.rank))
        index = 1
        for columns, term_basis, term in zip(
            basis.columns, basis.terms, kernel.terms, strict=False
        ):
            for derivative in term_basis.slopes(term):
                traces[index] = (precision[columns, columns] * derivative).sum()
                vectors[index, columns] = linalg.multiply(derivative, alpha[columns])
                index += 1
        dofs, start = 1 - self._shrinkage.diagonal(), 0
        traces[0], vectors[0] = dofs.sum(), self._coefficients
        for columns, part in self._term_loadings if len(kernel.amplitude) else ():
            traces[index] = dofs[start : start + part.shape[1]].sum()
            vectors[index, columns] = self._coefficients[columns]
            index, start = index + 1, start + part.shape[1]
        products = linalg.multiply(vectors, linalg.multiply(precision, vectors.T))
        return GradientTerms(traces, linalg.multiply(vectors, alpha), products.T)


class LowRankSolver(Solver):
    name = "lowrank"
    supports_gradient = True
    supports_rank_limit = True
    statistic = "moments"

    _cached: tuple[FeatureMap, Moments] | None = None
    _cached_correlation: Autoregression | None = None

    @classmethod
    def check_parameters(cls, training: TrainingData, kernel: Kernel) -> None:
        check_expected_rank(kernel, training)

    @classmethod
    def estimate_cost(
        cls, training: TrainingData, kernel: Kernel, requires_gradient: bool
    ) -> float:
        row_count, rank = len(training), estimate_rank(kernel, training)
        if not kernel.terms and rank < min(row_count, MAX_RANK):  # no landmarks to select
            return row_count * rank**2
        if row_count < cost_model.MIN_LOW_RANK_ROW_COUNT or not kernel.has_low_rank:
            return math.inf
        rows_per_rank = (
            cost_model.ROWS_PER_RANK_OF_SUM if len(kernel.amplitude) else cost_model.ROWS_PER_RANK
        )
        if requires_gradient:
            rows_per_rank *= cost_model.GRADIENT_FREE_SLOWDOWN
        # Above the limit, it is chosen only where no other solver can run.
        return row_count * (rank * rows_per_rank) ** 2 * (1 if rank <= MAX_RANK else 1e9)

    def factorize(self, parameters: Parameters) -> "LowRankFactorization":
        kernel, _, correlation, *_ = parameters
        # In a search, uncapped features are also valid for every wider bandwidth.
        is_reusable = self.is_searching and self.rank is None
        is_valid = False
        if self._cached and self._cached_correlation is correlation:
            cached, compare = self._cached[0].kernel, np.less_equal if is_reusable else np.equal
            is_valid = cached.name == kernel.name and bool(
                compare(cached.bandwidth, kernel.bandwidth).all()
            )
        if not (self._cached and is_valid):
            bandwidth = kernel.bandwidth
            if is_reusable and self._cached:  # the first evaluation may be the last, so it is exact
                bandwidth = bandwidth / _SEARCH_MARGIN
                if len(kernel.amplitude):  # wide terms cost little, and change much in a search
                    bandwidth = np.minimum(bandwidth, self.training.extents / 3)
            basis_kernel = kernel.with_values(bandwidth=bandwidth)
            self._cached = self.training.source.get_moments(
                compute_moments, basis_kernel, self.training, self.rank, correlation
            )
            self._cached_correlation = correlation
        return LowRankFactorization(self, parameters, *self._cached)
