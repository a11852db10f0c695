"""Preconditioned conjugate gradients, on kernel tiles made on the fly: n² time and linear memory.

The better of the two approximations preconditions the solve. It is also the surrogate for what
the solve does not compute: variances, leverages and the determinant.
"""

from collections.abc import Callable

import numpy as np
from numpy.linalg import LinAlgError

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._solvers.approximation_error import select_approximation
from statlssvm_fast._solvers.base import Factorization, Parameters, Predictor, Solver
from statlssvm_fast._solvers.dense import KernelExpansion
from statlssvm_fast._solvers.lowrank.solver import LowRankFactorization, LowRankSolver
from statlssvm_fast._solvers.neighbors import NeighborFactorization, NeighborSolver
from statlssvm_fast._utils import progress, threads
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.memory import TooLargeError
from statlssvm_fast._utils.typing import Array

MAX_ROW_COUNT = 300_000
_TOLERANCE = 1e-5  # on the residual, relative to the norm of the centered y
_MAX_ITERATIONS = 2000


class IterativeFactorization(Factorization):
    def __init__(
        self,
        solver: Solver,
        parameters: Parameters,
        surrogate: "LowRankFactorization | NeighborFactorization",
    ) -> None:
        super().__init__(solver, parameters)
        self._surrogate = surrogate

    @cached_property
    def _solution(self) -> tuple[Array, float]:
        """α and b. The unknown is V^-½ α, within the plane where α sums to zero."""
        from scipy.sparse.linalg import LinearOperator, cg

        training, (kernel, gamma, *_), n = self.training, self.parameters, len(self.training)
        root, invert = np.sqrt(training.row_weights), self._surrogate.make_preconditioner()
        normal, solved_ones = root / np.sqrt(training.weight_sum), invert(np.ones(n))

        def project(vector: Array) -> Array:
            return vector - normal * (normal @ vector)

        def multiply(vector: Array) -> Array:
            progress.report_step(f"iterating on {n:,} rows")
            return project(root * kernel.apply_square(training.X, root * vector) + vector / gamma)

        def precondition(vector: Array) -> Array:
            solved = invert(vector / root)
            return (solved - solved_ones * (solved.sum() / solved_ones.sum())) / root

        def make_operator(function: Callable[[Array], Array]) -> LinearOperator:
            return LinearOperator((n, n), function, dtype=float)

        with threads.use_serial_blas(relaxable=False):
            rhs = project(root * (training.y - training.center))
            solution, status = cg(
                make_operator(multiply), rhs, rtol=_TOLERANCE, maxiter=_MAX_ITERATIONS,
                M=make_operator(precondition),
            )  # fmt: skip
        if status:
            raise LinAlgError(
                f"The iterative solver did not converge in {_MAX_ITERATIONS:,} steps. Use a "
                'smaller gamma, solver="neighbours" or rank=.'
            )
        alpha, rows = root * solution, training.subsample_order[:1000]
        offsets = (training.y - alpha * self.noise_diagonal)[rows] - kernel.apply(
            training.X[rows], training.X, alpha
        )
        return alpha, float(np.average(offsets, weights=training.row_weights[rows]))

    def make_predictor(self) -> Predictor:
        return KernelExpansion(
            self.parameters.kernel, self.training.X, *self._solution, is_exact=False
        )

    @cached_property
    def evidence_terms(self) -> tuple[float, float]:
        return self._quadratic_form, self._surrogate.evidence_terms[1]

    @property
    def _quadratic_form(self) -> float:
        return float((self._solution[0] * (self.training.y - self.training.center)).sum())

    def estimate_noise_variance(self) -> float:
        """The restricted likelihood's estimate, which needs no trace."""
        return self._quadratic_form / self.parameters.gamma / (len(self.training) - 1)

    def compute_squared_residuals(self) -> tuple[TrainingData, Array]:
        return self._surrogate.compute_squared_residuals()

    def compute_residual_dof(self) -> float:
        return self._surrogate.compute_residual_dof()

    def compute_noise_dof(self) -> float:
        return len(self.training) - 1.0

    def compute_variance(self, X: Array, derivative: int = 0, axis: int = 0) -> Array:
        return self._surrogate.compute_variance(X, derivative, axis)


class IterativeSolver(Solver):
    name = "iterative"
    is_exact = False
    supports_smoother = False
    stores_alpha = True

    @classmethod
    def check(cls, training: TrainingData, kernel: Kernel) -> None:
        if len(training) > MAX_ROW_COUNT:
            raise TooLargeError(
                f"The iterative solver takes n² time, and so at most {MAX_ROW_COUNT:,} rows, but "
                f'n = {len(training):,}. Use solver="auto".'
            )

    def factorize(self, parameters: Parameters) -> Factorization:
        name, rank = select_approximation(self.training, parameters).spec
        solver = LowRankSolver if name == "lowrank" else NeighborSolver
        return IterativeFactorization(
            self, parameters, solver(self.training, rank=rank).factorize(parameters)
        )
