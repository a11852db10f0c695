"""The solver interface. All statistics are written on it, whichever solver implements it.

Throughout, D = diag(1/(γv)), A = K + D, s = 1ᵀA⁻¹1 and P = A⁻¹ − A⁻¹11ᵀA⁻¹/s, so that α = Py
and the smoother is S = I − DP. Under correlated errors with precision Q, D is Q⁻¹/γ.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from statlssvm_fast._data.source import StatisticKind
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._kernels.warp import Warp
from statlssvm_fast._noise import whitening
from statlssvm_fast._noise.autoregression import Autoregression
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array, Indices

_LOG_GAMMA_STEP = 1e-3
_MIN_RESOLVED_NOISE_DOF = 1e-14


class Parameters(NamedTuple):
    """Everything that a search can tune. `correlation` is None for independent errors."""

    kernel: Kernel
    gamma: float
    correlation: Autoregression | None = None
    robust_constant: float | None = None
    warp: Warp | None = None
    has_trend: bool = False

    def with_kernel_values(self, **values: Any) -> "Parameters":
        return self._replace(kernel=self.kernel.with_values(**values))


class SolverSpec(NamedTuple):
    """A solver's name, "auto", or "exact" for the fastest exact one; and a limit on the rank."""

    name: str = "exact"
    rank: int | None = None


class Predictor(ABC):
    """A fitted function. It is small, and threads may share it."""

    intercept: float
    is_exact: bool = True
    """Whether it equals the dense solution up to rounding."""
    calls_blas: ClassVar[bool] = False

    def get_alpha(self) -> Array | None:
        """Return α if the predictor stores it. Otherwise α follows from the residuals."""
        return None

    @abstractmethod
    def predict(self, X: Array, derivative: int = 0, axis: int = 0) -> Array: ...

    def evaluate_term_at_rows(self, index: int) -> Array:
        """Return one term of a sum at the training rows, up to a constant."""
        raise NotImplementedError


class GradientTerms(NamedTuple):
    """For log γ and the log of each kernel hyperparameter, with u = ∂A α."""

    traces: Array
    """tr(P ∂A)"""
    quadratic_forms: Array
    """αᵀu"""
    products: Array
    """uᵀPu, for each pair of parameters"""


class Factorization(ABC):
    """The solved linear system at given parameters.

    A solver's capability flags state which of the optional methods it implements.
    """

    evidence_terms: tuple[float, float]
    """yᵀα, and log det A + log s."""
    is_final = True
    """False if a solver in search mode has traded accuracy for reuse."""

    def __init__(self, solver: "Solver", parameters: Parameters) -> None:
        self.solver, self.training, self.parameters = solver, solver.training, parameters
        self.row_count = self.training.source.count_rows(self.training)

    @abstractmethod
    def make_predictor(self) -> Predictor: ...

    @abstractmethod
    def compute_residual_dof(self) -> float:
        """Return n − tr S."""

    @abstractmethod
    def compute_variance(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        """Return the posterior variance of the fit over σ², as (m,)."""

    def with_gamma(self, gamma: float) -> "Factorization":
        return self.solver.factorize(self.parameters._replace(gamma=gamma))

    def refit(self, training: TrainingData) -> "Factorization":
        """Solve for training data that differ only in y."""
        solver = type(self.solver)(training, self.solver.is_searching, self.solver.rank)
        return solver.factorize(self.parameters)

    def apply_precision(self, values: Array) -> Array:
        return whitening.apply_precision(self.training, self.parameters.correlation, values)

    def whiten(self, values: Array) -> Array:
        return whitening.whiten(self.training, self.parameters.correlation, values)

    @cached_property
    def noise_diagonal(self) -> Array:
        """The diagonal of D."""
        return 1 / (self.parameters.gamma * self.training.row_weights)

    @cached_property
    def residuals(self) -> Array:
        return self.training.y - self.make_predictor().predict(self.training.X)

    @cached_property
    def alpha(self) -> Array:
        return self.parameters.gamma * self.apply_precision(self.residuals)

    @cached_property
    def _perturbed(self) -> list["Factorization"]:
        gammas = self.parameters.gamma * np.exp([-_LOG_GAMMA_STEP, _LOG_GAMMA_STEP])
        return list(map(self.with_gamma, gammas))

    def differentiate_in_gamma(self, compute: Callable[[Any], Any], power: int = 0) -> Any:
        """Return ∂(γ^power × compute(self)) / ∂log γ, over γ^power, by a central difference.

        Such derivatives give quantities that are quadratic in S, which a band of A⁻¹ does not.
        """
        low, high = map(compute, self._perturbed)
        factor = math.exp(power * _LOG_GAMMA_STEP)
        return (high * factor - low / factor) / (2 * math.sinh(_LOG_GAMMA_STEP))

    def compute_dof(self) -> float:
        """Return tr S."""
        return float(self.row_count - self.compute_residual_dof())

    def compute_noise_dof(self) -> float:
        """Return n − 2 tr S + tr S²."""
        # If rounding dominates the difference, the fit interpolates and these bounds are tight.
        upper = self.compute_residual_dof()
        estimate = self.differentiate_in_gamma(lambda other: other.compute_residual_dof(), 1)
        return float(min(max(estimate, upper**2 / self.row_count), upper))

    def estimate_noise_variance(self) -> float:
        """Return σ², for a row of weight one."""
        dof = self.compute_noise_dof()
        if dof < _MIN_RESOLVED_NOISE_DOF and self.parameters.gamma * self.training.total_weight > 1:
            # Near interpolation both terms are lost to rounding, but their ratio has a limit.
            return self.with_gamma(self.parameters.gamma / 100).estimate_noise_variance()
        return self._sum_squared_residuals() / dof

    def _sum_squared_residuals(self) -> float:
        return self.training.source.sum_squared_residuals(self)

    def compute_squared_residuals(self) -> tuple[TrainingData, Array]:
        """Return the rows, or a subsample, and a square for each whose expectation is σ² there."""
        if self.training.is_subsample:  # its rows are not adjacent, and have little leverage
            return self.training, np.square(self.training.standardize(self.residuals))
        squares = np.square(self.whiten(self.residuals))
        if self.parameters.correlation or self.compute_dof() < 1e-3 * self.row_count:
            return self.training, squares
        return self.training, squares / self.compute_residual_variances()

    def compute_residual_variances(self) -> Array:
        """Return each weighted residual's variance over σ², for independent errors."""

        def complement_leverages(factorization: Factorization) -> Array:
            diagonal = factorization.compute_precision_diagonals(0)[:, 0]
            return diagonal * factorization.noise_diagonal

        upper = complement_leverages(self)
        return np.clip(self.differentiate_in_gamma(complement_leverages, 1), upper**2, upper)

    def compute_fold_residuals(self) -> Array:
        """Return each row's residual when its fold is held out. The default refits each fold."""
        predicted = np.empty(len(self.training))
        for rows, X, solver in self.solver.fold_splits:
            predicted[rows] = solver.factorize(self.parameters).make_predictor().predict(X)
        return self.training.y - predicted

    # With `supports_smoother`:

    def compute_smoother(self, X: Array) -> Array:
        """Return the weight of each y in each prediction, as (m, n)."""
        raise NotImplementedError

    def compute_precision_diagonals(self, width: int) -> Array:
        """Return (n, width + 1), with P[i, i + k] at (i, k) and zeros past the last row."""
        raise NotImplementedError

    def compute_sampling_covariance(
        self, groups: Array, derivative: int = 0, axis: int = 0
    ) -> Array:
        """Return the fit's covariance over new noise and σ², as (m, g, g) for points (m, g, d)."""
        raise NotImplementedError

    # With `supports_gradient`:

    def compute_gradient_terms(self) -> GradientTerms:
        raise NotImplementedError

    def compute_contrast_variance(self, X: Array, baseline: Array) -> Array:
        """Return `compute_variance` of the fit minus its mean over the points `baseline`."""
        raise NotImplementedError

    # With `supports_cross_validation_gradient`:

    def solve_folds(self, vector: Array) -> Array:
        """Return (P_BB)⁻¹ vector_B for each fold B."""
        raise NotImplementedError

    def compute_precision_gradient(self, alpha_weights: Array, left: Any, right: Any) -> Array:
        """Return the gradient of alpha_weightsᵀα + tr(leftᵀ P right), for sparse left and right."""
        raise NotImplementedError


class Solver(ABC):
    """Factorizes one training set at any parameters, and caches what they have in common.

    `is_searching` announces many nearby parameters, whose solutions need only be comparable.
    """

    name: ClassVar[str]
    is_exact: ClassVar[bool] = True
    """An exact solver also takes correlated errors."""
    supports_smoother: ClassVar[bool] = True
    """Needed for cross-validation, simultaneous bands and `Fit.smoother`."""
    supports_gradient: ClassVar[bool] = False
    supports_cross_validation_gradient: ClassVar[bool] = False
    supports_rank_limit: ClassVar[bool] = False
    calls_threaded_blas: ClassVar[bool] = True
    stores_alpha: ClassVar[bool] = False
    """Whether the predictor is a kernel expansion, which a model file restores without solving."""
    statistic: ClassVar[StatisticKind | None] = None
    """What the solver can read in place of the rows."""

    def __init__(
        self, training: TrainingData, is_searching: bool = False, rank: int | None = None
    ) -> None:
        self.training, self.is_searching, self.rank = training, is_searching, rank
        self.spec = SolverSpec(self.name, rank)

    @classmethod
    def accepts(cls, kernel: Kernel) -> bool:
        """Return whether the solver implements this kind of kernel."""
        return True

    @classmethod
    def check(cls, training: TrainingData, kernel: Kernel) -> None:
        """Raise if the solver cannot take the problem at any values of its parameters."""
        return None

    @classmethod
    def check_parameters(cls, training: TrainingData, kernel: Kernel) -> None:
        """Raise, without solving, if these values make the problem too large."""
        return None

    @classmethod
    def estimate_cost(
        cls, training: TrainingData, kernel: Kernel, requires_gradient: bool
    ) -> float:
        """Return the cost of an exact solve, on the scale where a dense one costs n³.

        `requires_gradient` asks for a cross-validation gradient. Infinity excludes the solver.
        """
        return math.inf

    @abstractmethod
    def factorize(self, parameters: Parameters) -> Factorization:
        """Raises `LinAlgError` if gamma is too large for double precision."""

    @cached_property
    def fold_splits(self) -> list[tuple[Indices, Array, "Solver"]]:
        """Each fold's rows, their X, and a solver for all the other rows."""
        return [
            (rows, self.training.X[rows], type(self)(others, self.is_searching, self.rank))
            for rows, others in self.training.fold_splits
        ]


def convert_covariances_to_precision(factorization: Factorization, covariances: Array) -> Array:
    """Return `compute_precision_diagonals` from the same diagonals of the posterior covariance."""
    weights, row_count = factorization.training.row_weights, len(factorization.training)
    for offset in range(min(row_count, covariances.shape[1])):
        covariances[: row_count - offset, offset] *= -weights[offset:]
    covariances[:, 0] = np.maximum(1 + covariances[:, 0], 1e-15)  # the rounding floor of 1 − Sᵢᵢ
    covariances /= factorization.noise_diagonal[:, None]
    return covariances
