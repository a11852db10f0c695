"""The registry of solvers, and the choice between them."""

from numpy.linalg import LinAlgError

from statlssvm_fast._compiled.banded import Series
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._kernels.warp import Warp
from statlssvm_fast._solvers import cost_model
from statlssvm_fast._solvers.approximation_error import select_approximation
from statlssvm_fast._solvers.banded import BandedSolver
from statlssvm_fast._solvers.base import Factorization, Parameters, Predictor, Solver, SolverSpec
from statlssvm_fast._solvers.dense import DenseSolver, KernelExpansion
from statlssvm_fast._solvers.iterative import IterativeSolver
from statlssvm_fast._solvers.lowrank.features import MAX_RANK, estimate_rank
from statlssvm_fast._solvers.lowrank.solver import LowRankSolver
from statlssvm_fast._solvers.neighbors import NeighborSolver
from statlssvm_fast._solvers.state_space import StateSpaceSolver
from statlssvm_fast._solvers.trend import TrendFactorization
from statlssvm_fast._solvers.warped import WarpedFactorization, warp_rows
from statlssvm_fast._utils.typing import Array
from statlssvm_fast._utils.validation import check_choice, check_count

SOLVERS: dict[str, type[Solver]] = {
    solver.name: solver
    for solver in (
        DenseSolver, BandedSolver, StateSpaceSolver, LowRankSolver, IterativeSolver, NeighborSolver
    )
}  # fmt: skip


AUTOMATIC, EXACT = SolverSpec("auto"), SolverSpec("exact")
STREAMING = SolverSpec(LowRankSolver.name)
"""Exact in one pass over the rows, for a kernel of low rank."""


def make_rank_limited_spec(rank: int) -> SolverSpec:
    return STREAMING._replace(rank=min(rank, MAX_RANK))


def resolve_solver(name: str, rank: int | None, criterion: str, is_correlated: bool) -> SolverSpec:
    """Check the options `solver` and `rank` against each other and against the model."""
    requires_exact = criterion != "evidence" or is_correlated
    if name == "auto" and rank is None:
        return EXACT if requires_exact else AUTOMATIC
    check_choice("solver", name, ("auto", *SOLVERS))
    solver = SOLVERS.get(name, LowRankSolver)
    if requires_exact and not solver.is_exact:
        raise ValueError(
            f'solver={name!r} takes only criterion="evidence", with independent errors. '
            'Use solver="auto".'
        )
    if rank is not None:
        if not solver.supports_rank_limit:
            raise ValueError(f'rank needs solver="lowrank", but solver is {name!r}.')
        if is_correlated:
            raise ValueError("correlated=True needs an exact solver, so it cannot take rank.")
        if (rank := check_count("rank", rank, 1)) > MAX_RANK:
            raise ValueError(f"rank must be at most {MAX_RANK:,}, but is {rank:,}.")
    return SolverSpec(solver.name, rank)


def has_linear_time_solver(kernel: Kernel) -> bool:
    """Return whether the kernel is on one feature, and has a solver that reads its bins."""
    return BandedSolver.accepts(kernel) or StateSpaceSolver.accepts(kernel)


def select_streaming_solver(kernel: Kernel) -> SolverSpec:
    """Return the solver for several features that are available only as moments."""
    return STREAMING._replace(rank=None if kernel.has_low_rank else cost_model.STREAMING_RANK_LIMIT)


def require_smoother(spec: SolverSpec, result: str, alternative: str) -> None:
    if not SOLVERS[spec.name].supports_smoother:
        raise ValueError(
            f"The {spec.name} solver cannot give {result}. {alternative} with rank=, or with "
            'solver="dense" if the rows are few enough.'
        )


class SolverDispatcher:
    """Factorizes one training set, by the solver of `spec` or by the best one at each call."""

    def __init__(
        self,
        training: TrainingData,
        spec: SolverSpec = EXACT,
        is_searching: bool = False,
        requires_gradient: bool = False,
    ) -> None:
        self.training, self.spec = training, spec
        self.is_searching, self.requires_gradient = is_searching, requires_gradient
        self._solvers: dict[SolverSpec, Solver] = {}
        self._warped: tuple[Warp, SolverDispatcher] | None = None

    @property
    def may_approximate(self) -> bool:
        name, rank = self.spec
        return (
            name == "auto" or rank is not None or (name in SOLVERS and not SOLVERS[name].is_exact)
        )

    @property
    def fits_dense_matrix(self) -> bool:
        return DenseSolver.fits_in_memory(len(self.training))

    def select_candidates(self, kernels: list[Kernel]) -> list[Kernel]:
        """Return those of `kernels`, from smooth to rough, between which a search may choose."""
        if self.spec.name in SOLVERS:
            solver = SOLVERS[self.spec.name]
            accepted = [kernel for kernel in kernels if solver.accepts(kernel)] or kernels[:1]
            return accepted[:1] if self.spec == STREAMING else accepted
        needs_dense = self.spec == EXACT and not has_linear_time_solver(kernels[-1])
        if needs_dense and kernels[0].has_low_rank and not self.fits_dense_matrix:
            return kernels[:1]
        return kernels

    def has_compiled_search(self, kernel: Kernel) -> bool:
        """Return whether `series` can tune and solve this kernel in linear time."""
        return BandedSolver.accepts(kernel) and self.training.source.supports("bins")

    @property
    def series(self) -> Series:
        """Training data with one feature, as the compiled search takes it."""
        solver = self._get_solver(SolverSpec(BandedSolver.name))
        assert isinstance(solver, BandedSolver)
        return solver.series

    def calls_threaded_blas(self, kernel: Kernel) -> bool:
        if self.spec.name in SOLVERS:
            return SOLVERS[self.spec.name].calls_threaded_blas
        return not has_linear_time_solver(kernel)

    def check(self, kernel: Kernel) -> None:
        """Raise, before any search, if no values of the parameters would make a fit possible."""
        if self.spec.name in SOLVERS:
            SOLVERS[self.spec.name].check(self.training, kernel)
        elif self.spec == EXACT and not (kernel.has_low_rank or has_linear_time_solver(kernel)):
            DenseSolver.check(self.training, kernel)

    def check_parameters(self, parameters: Parameters) -> None:
        """Raise, without solving, if the parameters make the problem too large."""
        name, rank = self.select(parameters)
        if rank is None:
            SOLVERS[name].check_parameters(self.training, parameters.kernel)

    def _select_exact(self, kernel: Kernel) -> SolverSpec:
        training = self.training
        if self.has_compiled_search(kernel):  # no other solver is within a factor of ten
            return SolverSpec(BandedSolver.name)
        if StateSpaceSolver.accepts(kernel) and training.source.supports("bins"):
            return SolverSpec(StateSpaceSolver.name)
        costs = {
            name: solver.estimate_cost(training, kernel, self.requires_gradient)
            for name, solver in SOLVERS.items()
            if solver.accepts(kernel) and training.source.supports(solver.statistic)
        }
        return SolverSpec(min(costs, key=costs.__getitem__))

    def _select_automatic(self, parameters: Parameters) -> SolverSpec:
        """Return an exact solver while that is fast, and then the fastest that loses little."""
        kernel, row_count = parameters.kernel, len(self.training)
        exact = self._select_exact(kernel)
        if exact.name != DenseSolver.name and exact != STREAMING:
            return exact
        if row_count <= cost_model.MAX_AUTOMATIC_DENSE_ROW_COUNT and self.fits_dense_matrix:
            return exact
        if exact == STREAMING and (
            estimate_rank(kernel, self.training) <= cost_model.MAX_AUTOMATIC_EXACT_RANK
        ):
            return exact
        if not kernel.is_local:
            return make_rank_limited_spec(MAX_RANK) if exact == STREAMING else exact
        approximation = select_approximation(self.training, parameters)
        # The loss that justifies the iterative solver grows as its time does.
        growth = (row_count / cost_model.MAX_AUTOMATIC_DENSE_ROW_COUNT) ** 2
        if (
            approximation.loss > cost_model.NEGLIGIBLE_APPROXIMATION_LOSS * growth
            and row_count <= cost_model.MAX_AUTOMATIC_ITERATIVE_ROW_COUNT
        ):
            return SolverSpec(IterativeSolver.name)
        return approximation.spec

    def select(self, parameters: Parameters) -> SolverSpec:
        """Return the solver that `factorize` uses at these parameters."""
        if self.spec == AUTOMATIC:
            return self._select_automatic(parameters)
        return self._select_exact(parameters.kernel) if self.spec == EXACT else self.spec

    def _get_solver(self, spec: SolverSpec, kernel: Kernel | None = None) -> Solver:
        if spec not in self._solvers:
            if kernel:
                SOLVERS[spec.name].check(self.training, kernel)
            self._solvers[spec] = SOLVERS[spec.name](self.training, self.is_searching, spec.rank)
        return self._solvers[spec]

    def with_training(self, training: TrainingData) -> "SolverDispatcher":
        return SolverDispatcher(training, self.spec, self.is_searching, self.requires_gradient)

    def with_warp(self, warp: Warp) -> "SolverDispatcher":
        """Return the dispatcher of the warped rows."""
        if not self._warped or self._warped[0] is not warp:
            self._warped = warp, self.with_training(warp_rows(self.training, warp))
        return self._warped[1]

    def factorize(self, parameters: Parameters) -> Factorization:
        if parameters.has_trend:
            return TrendFactorization(
                self.training,
                parameters,
                lambda rows, rest: self.with_training(rows).factorize(rest),
            )
        if warp := parameters.warp:
            inner = self.with_warp(warp).factorize(parameters._replace(warp=None))
            return WarpedFactorization(self.training, inner, warp)
        try:
            return self._get_solver(self.select(parameters), parameters.kernel).factorize(
                parameters
            )
        except LinAlgError:
            raise LinAlgError(
                f"gamma={parameters.gamma:g} is too large for these rows and weights: the system "
                "is singular in double precision. Use a smaller gamma, or gamma=None to tune it."
            ) from None

    def restore(self, parameters: Parameters, alpha: Array | None, intercept: float) -> Predictor:
        """Return the predictor of a saved solution. With `alpha`, nothing is solved."""
        if alpha is None:
            return self.factorize(parameters).make_predictor()
        is_exact = SOLVERS[self.spec.name].is_exact
        return KernelExpansion(parameters.kernel, self.training.X, alpha, intercept, is_exact)
