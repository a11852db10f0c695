"""The criteria, written once on the solver interface. Lower is better."""

from typing import Any, NamedTuple

import numpy as np

from statlssvm_fast._compiled import criteria as compiled
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._noise.robust import compute_robust_scale
from statlssvm_fast._solvers.base import Factorization
from statlssvm_fast._utils import memory, threads
from statlssvm_fast._utils.typing import Array, Indices, Loss


def compute_named_loss(
    name: str, residuals: Array, weights: Array | None = None, huber_delta: float | None = None
) -> tuple[float, Array]:
    """Return the loss and its gradient. Huber's loss is linear beyond `huber_delta`."""
    if name == "huber" and huber_delta is None:
        huber_delta = 1.345 * compute_robust_scale(residuals)
    return compiled.compute_loss(name, residuals, weights, huber_delta or 0.0)


def compute_deviance(factorization: Any) -> float:
    """n times the evidence: twice the negative restricted log likelihood."""
    n = factorization.row_count
    return n * compiled.compute_evidence(n, *factorization.evidence_terms)


def compute_constant_deviance(training: TrainingData) -> float:
    """The deviance of a constant fit."""
    n, quadratic_form = len(training), training.sum_squares(training.y - training.center)
    return n * compiled.compute_evidence(
        n, quadratic_form, np.log(training.weight_sum) - training.log_weight_sum
    )


def compute_deviance_gradient(factorization: Factorization) -> tuple[Array, Array]:
    """Return the gradient and average information in log γ and the log hyperparameters."""
    n, (quadratic_form, _) = factorization.row_count, factorization.evidence_terms
    gradient, information = compiled.compute_evidence_gradient(
        n, quadratic_form, *factorization.compute_gradient_terms()
    )
    return n * gradient, n * information


def _make_sparse_matrix(values: Array, columns: Indices) -> Any:
    """The matrix whose row i holds values[i] in columns[i]."""
    from scipy.sparse import csr_array

    return csr_array((values, columns, np.arange(len(values) + 1)))


class Criterion(NamedTuple):
    """A tuning criterion. The training y times `unit` is in the caller's units."""

    name: str
    loss: Loss | None = None
    unit: float = 1.0
    lag: int | None = None

    @property
    def has_gradient(self) -> bool:
        return isinstance(self.loss, str) and self.name != "block"

    @property
    def has_smooth_loss(self) -> bool:
        """Whether the mean loss is smooth enough for a gradient-based search."""
        return self.loss in ("mse", "mae", "huber")

    def compute_score(self, factorization: Factorization) -> float:
        """Return the criterion's value in the caller's units."""
        if self.name == "evidence":
            n = factorization.row_count
            return (compute_deviance(factorization) + 2 * (n - 1) * np.log(self.unit)) / n
        return self.convert_units(self.compute_value(factorization))

    def convert_units(self, value: float) -> float:
        power = 0 if callable(self.loss) else 1 if self.loss in ("mae", "linf") else 2
        with np.errstate(over="ignore"):
            return float(value * np.float64(self.unit) ** power)

    def compute_value(self, factorization: Factorization) -> float:
        """Return the cross-validation score, in the units of the training y."""
        residuals = self._compute_residuals(factorization)
        value, _ = self.compute_loss(residuals, factorization.training.weights)
        return self._penalize(factorization, value)

    def compute_value_and_gradient(self, factorization: Factorization) -> tuple[float, Array]:
        """Also return the gradient in the log parameters. The loss must be a named one."""
        n, residuals = len(factorization.training), self._compute_residuals(factorization)
        loss, loss_gradient = self.compute_loss(residuals, factorization.training.weights)
        value, columns = self._penalize(factorization, loss), np.arange(n)
        if self.name == "gcv":
            # e = Dα and n − tr S = tr(DP), where D falls as γ rises.
            loss_gradient *= self._penalize(factorization, 1.0)
            alpha_weights = loss_gradient * factorization.noise_diagonal
            left = factorization.noise_diagonal
            right = np.full(n, 2 * value / factorization.compute_residual_dof())
            direct = 2 * value - (loss_gradient * residuals).sum()
        else:
            # A held-out block has r = (P_BB)⁻¹α_B, so ∂r = (P_BB)⁻¹(∂α_B − ∂P_BB r).
            if self.name == "kfold":
                assert factorization.training.folds is not None
                alpha_weights = factorization.solve_folds(loss_gradient)
                columns = factorization.training.folds
            else:
                alpha_weights = loss_gradient / factorization.compute_precision_diagonals(0)[:, 0]
            left, right, direct = alpha_weights, residuals, 0.0
        gradient = factorization.compute_precision_gradient(
            alpha_weights, _make_sparse_matrix(left, columns), _make_sparse_matrix(-right, columns)
        )
        gradient[0] += direct
        return value, gradient

    def _compute_residuals(self, factorization: Factorization) -> Array:
        if self.name == "gcv":
            return factorization.residuals
        if self.name == "kfold":
            return factorization.compute_fold_residuals()
        if not self.lag:
            return factorization.alpha / factorization.compute_precision_diagonals(0)[:, 0]
        n, size = len(factorization.training), 2 * self.lag + 1
        memory.require_memory(
            2 * n * size, f"Leaving out blocks of {size} rows", "Use a smaller lag."
        )
        band, alpha = factorization.compute_precision_diagonals(size - 1), factorization.alpha
        return np.concatenate(
            threads.run_parallel(
                lambda rows: compiled.compute_block_residuals(band, alpha, rows.start, rows.stop),
                threads.split_rows(n, 2 * size**3),
            )
        )

    def _penalize(self, factorization: Factorization, loss: float) -> float:
        if self.name == "gcv":
            return compiled.compute_gcv(
                len(factorization.training), loss, factorization.compute_residual_dof()
            )
        return loss

    def compute_loss(self, residuals: Array, weights: Array | None) -> tuple[float, Array]:
        assert self.loss is not None
        if isinstance(self.loss, str):
            return compute_named_loss(self.loss, residuals, weights)
        value = self.loss(residuals * self.unit)
        if np.ndim(value) != 0 or not np.isreal(value) or value is None or not np.isfinite(value):
            raise ValueError(f"loss must return one finite number, but returned {value!r}.")
        return float(value), np.zeros(0)


EVIDENCE = Criterion("evidence")
