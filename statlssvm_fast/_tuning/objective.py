"""The function that a search minimizes. It handles failures, progress and the evaluation count."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

from numpy.linalg import LinAlgError

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._solvers import Parameters, Predictor, SolverDispatcher, SolverSpec
from statlssvm_fast._tuning.criteria import Criterion, compute_deviance, compute_deviance_gradient
from statlssvm_fast._utils import progress
from statlssvm_fast._utils.typing import Array

FAILED_VALUE = 1e100
"""The value at parameters whose system is singular."""

evaluation_counter: ContextVar[list[int] | None] = ContextVar("evaluation_counter", default=None)


class TuningResult(NamedTuple):
    parameters: Parameters
    value: float = math.inf
    converged: bool = True
    """False if an iteration limit ended the local search that produced `parameters`."""
    predictor: Predictor | None = None
    final_spec: SolverSpec | None = None
    """The solver that made `predictor`, if no further solve would improve it."""
    evaluation_count: int = 0
    """Set by `tune`, for the whole search."""

    def discard_predictor(self) -> "TuningResult":
        """For a result that was found on other rows than the final ones."""
        return TuningResult(self.parameters, converged=self.converged)


def select_best(results: Iterable[TuningResult]) -> TuningResult:
    """Return the result of lowest value. A tie goes to the first, so rounding cannot decide."""
    best, *others = results
    for result in others:
        if result.value < best.value - 1e-9:
            best = result
    return best


def count_evaluations(count: int) -> None:
    if counter := evaluation_counter.get():
        counter[0] += count


class Evaluation(NamedTuple):
    parameters: Parameters
    value: float
    state: Any = None
    """What `compute_gradient` needs, such as the factorization."""


class Objective(ABC):
    deviance_scale = 1.0
    """The factor that puts differences of the value on the scale of a deviance."""

    def __init__(self, training: TrainingData) -> None:
        self.training = training

    @abstractmethod
    def _compute(self, parameters: Parameters) -> Evaluation: ...

    def evaluate(self, parameters: Parameters, may_fail: bool = True) -> Evaluation:
        progress.report_step(f"tuning {parameters.kernel.name} on {len(self.training):,} rows")
        count_evaluations(1)
        try:
            return self._compute(parameters)
        except LinAlgError:
            if not may_fail:
                raise
            return Evaluation(parameters, FAILED_VALUE)

    def measure(self, parameters: Parameters) -> TuningResult:
        """Evaluate, and release the factorization."""
        return TuningResult(*self.evaluate(parameters)[:2])

    def compute_gradient(self, evaluation: Evaluation) -> tuple[Array, Array]:
        """Return the deviance's gradient in the log parameters, and an estimate of its Hessian."""
        return compute_deviance_gradient(evaluation.state)

    def make_result(self, evaluation: Evaluation) -> TuningResult:
        return TuningResult(evaluation.parameters, evaluation.value)


class EvidenceObjective(Objective):
    """The deviance."""

    def __init__(self, solvers: SolverDispatcher) -> None:
        super().__init__(solvers.training)
        self.solvers = solvers

    def _compute(self, parameters: Parameters) -> Evaluation:
        factorization = self.solvers.factorize(parameters)
        return Evaluation(parameters, compute_deviance(factorization), factorization)

    def make_result(self, evaluation: Evaluation) -> TuningResult:
        parameters, value, factorization = evaluation
        final_spec = factorization.solver.spec if factorization.is_final else None
        return TuningResult(parameters, value, True, factorization.make_predictor(), final_spec)


def compute_log_score(score: float) -> float:
    """Return a monotone logarithm of a score, which a user's loss may make zero or negative."""
    return math.copysign(math.log(abs(score) + 1e-300) - math.log(1e-300), score)


class CrossValidationObjective(Objective):
    """The log of a cross-validation score."""

    def __init__(self, solvers: SolverDispatcher, criterion: Criterion) -> None:
        super().__init__(solvers.training)
        self.solvers, self.criterion, self.deviance_scale = solvers, criterion, len(self.training)

    def _compute(self, parameters: Parameters) -> Evaluation:
        factorization = self.solvers.factorize(parameters)
        score = self.criterion.compute_value(factorization)
        return Evaluation(parameters, compute_log_score(score), factorization)

    def compute_gradient(self, evaluation: Evaluation) -> tuple[Array, Array]:
        # n log(score) resembles the deviance, whose information costs little more.
        score, gradient = self.criterion.compute_value_and_gradient(evaluation.state)
        information = super().compute_gradient(evaluation)[1]
        return self.deviance_scale * gradient / (score + 1e-300), information / 2
