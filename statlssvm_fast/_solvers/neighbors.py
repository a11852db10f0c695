"""Each point is fitted from its nearest rows alone: linear time, for narrow or rough kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from statlssvm_fast._compiled.neighbors import compute_local_weights
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._solvers.base import Factorization, Parameters, Predictor, Solver
from statlssvm_fast._solvers.dense import DenseSolver
from statlssvm_fast._utils import threads
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array, Indices

NEIGHBOR_COUNT = 128
_PREDECESSOR_COUNT = 24
_PROBE_ROW_COUNT = 5000
_INTERCEPT_ROW_COUNT = 800
_POINTS_PER_BLOCK = 256
# The relative distance error of the approximate search, which is several times faster than exact.
_KDTREE_EPS = 1.0


@dataclass(eq=False)
class Neighborhoods:
    """Local linear systems on the nearest training rows. Distances are in bandwidths."""

    training: TrainingData
    parameters: Parameters

    @cached_property
    def _noise(self) -> Array:
        return 1 / (self.parameters.gamma * self.training.row_weights)

    def _scale_points(self, X: Array) -> Array:
        with np.errstate(over="ignore"):
            return ((X - self.training.X[0]) / self.parameters.kernel.bandwidth).clip(-1e150, 1e150)

    def _build_tree(self, X: Array) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._scale_points(X), leafsize=32, copy_data=False)

    @cached_property
    def _tree(self) -> Any:
        # In subsample order, so that ties break independently of the input order.
        return self._build_tree(self.training.X[self.training.subsample_order])

    def _find_nearest(self, tree: Any, X: Array, count: int) -> Indices:
        indices = tree.query(self._scale_points(X), min(count, tree.n), _KDTREE_EPS)[1]
        return indices.reshape(len(X), -1)

    def _solve(self, X: Array, nearest: Indices, derivative: int, axis: int) -> tuple[Array, Array]:
        """Return the weights of the neighbors' y, and the posterior variance over σ²."""
        kernel, gamma, *_ = self.parameters
        weights, explained = compute_local_weights(
            kernel.name, 1 / kernel.bandwidth, self.training.X, self._noise, X,
            np.ascontiguousarray(nearest), derivative, axis,
        )  # fmt: skip
        prior = kernel.get_prior_variance(derivative, axis)
        return weights, gamma * np.maximum(prior - explained, 1e-16 * prior)

    def _run_in_blocks(self, count: int, run_block: Callable[[slice], None]) -> None:
        threads.run_parallel(
            run_block, threads.split_rows(count, 1e6, _POINTS_PER_BLOCK), calls_blas=True
        )

    def fit_at(
        self,
        X: Array,
        intercept: float,
        derivative: int = 0,
        axis: int = 0,
        without: Indices | None = None,
        count: int = NEIGHBOR_COUNT,
    ) -> tuple[Array, Array]:
        """The fit and its variance over σ². ``without`` names a row to leave out for each point."""
        values, variances, tree = np.empty(len(X)), np.empty(len(X)), self._tree

        def run_block(rows: slice) -> None:
            nearest = self.training.subsample_order[self._find_nearest(tree, X[rows], count)]
            if without is not None:
                nearest = _pack_rows(nearest, nearest != without[rows, None])
            weights, variances[rows] = self._solve(X[rows], nearest, derivative, axis)
            values[rows] = np.einsum("ij,ij->i", weights, self.training.y[nearest] - intercept)

        self._run_in_blocks(len(X), run_block)
        return values if derivative else values + intercept, variances

    def inverse_factor(self) -> tuple[Any, float]:
        """Vecchia's sparse U with UᵀU near A⁻¹, and log det A by it.

        Each row is predicted from the nearest of those before it in a random order.
        """
        from scipy.sparse import csr_array

        training, order, n = self.training, self.training.subsample_order, len(self.training)
        X, gamma = training.X[order], self.parameters.gamma
        columns = np.repeat(order[:, None], _PREDECESSOR_COUNT + 1, axis=1)
        entries = np.zeros(columns.shape)

        def fill(start: int, stop: int) -> None:
            tree = self._build_tree(X[:stop])

            def run_block(part: slice) -> None:
                rows = slice(start + part.start, start + part.stop)
                indices = self._find_nearest(tree, X[rows], _PREDECESSOR_COUNT * 4 // 3)
                is_earlier = indices < np.arange(rows.start, rows.stop)[:, None]
                nearest = _pack_rows(order[indices], is_earlier)[:, :_PREDECESSOR_COUNT]
                weights, variances = self._solve(X[rows], nearest, 0, 0)
                columns[rows, 1 : 1 + nearest.shape[1]] = nearest.clip(0)
                entries[rows, 0], entries[rows, 1 : 1 + nearest.shape[1]] = 1, -weights
                entries[rows] /= np.sqrt(variances / gamma + self._noise[order[rows]])[:, None]

            self._run_in_blocks(stop - start, run_block)

        start = 0
        while start < n:  # in each range, at least three quarters of the tree are predecessors
            fill(start, start := min(n, max(_PREDECESSOR_COUNT, start * 4 // 3)))
        starts = np.arange(n + 1) * columns.shape[1]
        factor = csr_array((entries.ravel(), columns.ravel(), starts), shape=(n, n))
        return factor, -2 * np.log(entries[:, 0]).sum()


def _pack_rows(rows: Indices, mask: np.ndarray) -> Indices:
    """Move the entries that `mask` selects to the front of each row, and pad with -1."""
    order = np.argsort(~mask, axis=1, kind="stable")
    return np.take_along_axis(np.where(mask, rows, -1), order, axis=1)


@dataclass(eq=False)
class NeighborPredictor(Predictor):
    """It has a small discontinuity wherever the set of nearest rows changes."""

    local: Neighborhoods
    intercept: float
    is_exact = False
    calls_blas = True

    def predict(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        return self.local.fit_at(X, self.intercept, derivative, axis)[0]


class NeighborFactorization(Factorization):
    """Sums over the rows are estimated from a few thousand of them, each held out in turn."""

    def __init__(self, solver: Solver, parameters: Parameters) -> None:
        super().__init__(solver, parameters)
        self.local = Neighborhoods(self.training, parameters)

    @cached_property
    def _intercept(self) -> float:
        subsample = self.training.take(self.training.subsample_order[:_INTERCEPT_ROW_COUNT])
        return DenseSolver(subsample).factorize(self.parameters).make_predictor().intercept

    def make_predictor(self) -> Predictor:
        return NeighborPredictor(self.local, self._intercept)

    @cached_property
    def inverse_factor(self) -> tuple[Any, float]:
        return self.local.inverse_factor()

    def make_preconditioner(self) -> Callable[[Array], Array]:
        factor = self.inverse_factor[0]
        return lambda vector: factor.T @ (factor @ vector)

    @cached_property
    def evidence_terms(self) -> tuple[float, float]:
        (factor, log_determinant), training = self.inverse_factor, self.training
        ones, values = factor @ np.ones(len(training)), factor @ (training.y - training.center)
        weight = np.square(ones).sum()
        values -= ones * (ones * values).sum() / weight
        return np.square(values).sum(), log_determinant + np.log(weight)

    @cached_property
    def _probe(self) -> tuple[TrainingData, Array, Array]:
        """A subsample, its squared held-out residuals over their variances, and each 1 − Sᵢᵢ."""
        rows = self.training.subsample_order[:_PROBE_ROW_COUNT]
        probe = self.training.take(rows)
        values, variances = self.local.fit_at(probe.X, self._intercept, without=rows)
        variances += 1 / probe.row_weights
        return probe, np.square(probe.y - values) / variances, 1 / (probe.row_weights * variances)

    def compute_squared_residuals(self) -> tuple[TrainingData, Array]:
        probe, squares, _ = self._probe
        return probe, squares.copy()

    def estimate_noise_variance(self) -> float:
        return float(self._probe[1].mean())

    def compute_residual_dof(self) -> float:
        return float(len(self.training) * self._probe[2].mean())

    def compute_noise_dof(self) -> float:
        """Return those of `estimate_noise_variance`, which uses only the probe rows."""
        return max(len(self._probe[0]) - 1.0, 1.0)

    def compute_variance(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        return self.local.fit_at(X, 0.0, derivative, axis)[1]


class NeighborSolver(Solver):
    name = "neighbours"
    is_exact = False
    supports_smoother = False

    @classmethod
    def accepts(cls, kernel: Kernel) -> bool:
        return kernel.is_local

    @classmethod
    def check(cls, training: TrainingData, kernel: Kernel) -> None:
        if not cls.accepts(kernel):
            raise ValueError(
                'solver="neighbours" needs a kernel that decays with distance, which '
                f'{kernel.name!r} does not. Use solver="auto".'
            )

    def factorize(self, parameters: Parameters) -> NeighborFactorization:
        return NeighborFactorization(self, parameters)
