"""Robust k-fold cross-validation, which tunes the weight function's constant with the rest.

Each fold's fit is reweighted without that fold: weights from a fit to all rows would leak the
held-out responses, and reward interpolation. The cost is the loss of all held-out residuals.
"""

from typing import NamedTuple

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._fitting.problem import Problem, assign_folds, find_duplicate_groups
from statlssvm_fast._fitting.robust import reweight, tune_on_inliers
from statlssvm_fast._noise import robust
from statlssvm_fast._solvers import EXACT, Parameters, SolverDispatcher
from statlssvm_fast._tuning.config import TuningConfig
from statlssvm_fast._tuning.criteria import EVIDENCE
from statlssvm_fast._tuning.objective import Evaluation, Objective, compute_log_score, select_best
from statlssvm_fast._tuning.optimizers.annealing import minimize_annealing
from statlssvm_fast._tuning.optimizers.scipy_minimizers import minimize_simplex
from statlssvm_fast._tuning.search_space import SearchSpace
from statlssvm_fast._tuning.strategies.cross_validation import select_annealing_rows
from statlssvm_fast._utils import threads
from statlssvm_fast._utils.typing import Array, Indices

_REWEIGHTING_TOLERANCE = 1e-2


class RobustTuningResult(NamedTuple):
    """In the caller's features and units."""

    gamma: float
    bandwidth: Array
    constant: float | None
    cost: float


class _RobustObjective(Objective):
    """The log cost. Every reweighting starts from the robust fit `fitted`."""

    def __init__(
        self, training: TrainingData, fitted: Array, problem: Problem, min_scale: float
    ) -> None:
        super().__init__(training)
        self.fitted, self.problem, self.min_scale = fitted, problem, min_scale
        self._folds = training.fold_splits

    def compute_cost(self, parameters: Parameters) -> float:
        training, residuals = self.training, np.empty(len(self.training))
        function = robust.WeightFunction(
            self.problem.options.robust or "", parameters.robust_constant
        )

        def hold_out(fold: tuple[Indices, TrainingData]) -> None:
            rows, others = fold
            likelihood = robust.RobustLikelihood(
                others, function, self.min_scale, _REWEIGHTING_TOLERANCE
            )
            result = reweight(likelihood, parameters, EXACT, np.delete(self.fitted, rows))
            predictor = result.factorization.make_predictor()
            residuals[rows] = training.y[rows] - predictor.predict(training.X[rows])

        # Short solves hold the GIL for most of their time.
        is_parallel = len(training) > (20_000 if training.feature_count == 1 else 300)
        with threads.limit_threads(None if is_parallel else 1):
            threads.run_parallel(hold_out, self._folds, calls_blas=True)
        return self.problem.criterion.compute_loss(residuals, training.weights)[0]

    def _compute(self, parameters: Parameters) -> Evaluation:
        return Evaluation(parameters, compute_log_score(self.compute_cost(parameters)))


def _search(objective: _RobustObjective, start: Parameters, config: TuningConfig) -> Parameters:
    training, problem, annealed = objective.training, objective.problem, objective
    start = start._replace(
        robust_constant=robust.DEFAULT_CONSTANTS.get(problem.options.robust or "")
    )
    tunable = config.tunable.adding("robust_constant")
    if (rows := select_annealing_rows(SolverDispatcher(training), config)) is not None:
        annealed = _RobustObjective(
            training.take(rows), objective.fitted[rows], problem, objective.min_scale
        )
    chains = minimize_annealing(annealed, [start], tunable, start.kernel.bandwidth / 4, config.seed)
    best = select_best(map(objective.measure, [start, chains[0].parameters])).parameters
    return minimize_simplex(
        objective, best, tunable, space=SearchSpace(start, tunable, training)
    ).parameters


def tune_by_robust_cross_validation(problem: Problem) -> RobustTuningResult:
    """Tune what the options leave free, and with it the constant. Otherwise only score."""
    (dataset, options), solvers = problem, SolverDispatcher(problem.dataset.training)
    config = problem.make_tuning_config(solvers)
    min_scale = robust.compute_scale_floor(dataset.training)
    training = assign_folds(dataset.training, options, find_duplicate_groups(solvers, options))
    by_evidence = options._replace(criterion="evidence", loss=None, folds=None), min_scale
    # The start depends on the data alone, so that a cost is the same whenever it is computed.
    pilot = TuningConfig.for_kernel(config.kernels[0])._replace(bandwidth_mode="separate")
    fitted = tune_on_inliers(dataset.training, pilot, *by_evidence).fitted
    objective = _RobustObjective(training, fitted, problem, min_scale)
    solution = tune_on_inliers(
        dataset.training, config._replace(criterion=EVIDENCE), *by_evidence
    ).solution
    parameters = solution.parameters._replace(robust_constant=options.robust_constant)
    if config.tunable.names and not training.is_degenerate:
        parameters = _search(objective, parameters, config)
    return RobustTuningResult(
        parameters.gamma,
        dataset.expand_features(parameters.kernel.bandwidth, np.inf),
        parameters.robust_constant,
        config.criterion.convert_units(objective.compute_cost(parameters)),
    )
