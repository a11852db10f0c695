"""The optimum of a cross-validation criterion, by local descent from the evidence's optima."""

import numpy as np

from statlssvm_fast._solvers import SOLVERS, Parameters, SolverDispatcher, cost_model
from statlssvm_fast._tuning.config import Search, TuningConfig, make_initial_parameters
from statlssvm_fast._tuning.criteria import EVIDENCE
from statlssvm_fast._tuning.objective import CrossValidationObjective, TuningResult, select_best
from statlssvm_fast._tuning.optimizers.annealing import DEFAULT_STEP_COUNT, minimize_annealing
from statlssvm_fast._tuning.optimizers.newton import minimize_newton
from statlssvm_fast._tuning.optimizers.scipy_minimizers import minimize_lbfgs, minimize_simplex
from statlssvm_fast._utils.typing import Indices


def make_objective(solvers: SolverDispatcher, config: TuningConfig) -> CrossValidationObjective:
    searching = SolverDispatcher(
        solvers.training, solvers.spec, True, config.criterion.has_gradient
    )
    return CrossValidationObjective(searching, config.criterion)


def get_annealing_step_count(config: TuningConfig) -> int:
    """Return 0 for no annealing."""
    return (
        config.anneal * DEFAULT_STEP_COUNT
        if config.criterion.has_smooth_loss
        else 3 * DEFAULT_STEP_COUNT
    )


def select_annealing_rows(solvers: SolverDispatcher, config: TuningConfig) -> Indices | None:
    """Return the subsample on which to anneal if an evaluation costs n³, and otherwise None."""
    training, row_count = solvers.training, cost_model.MAX_ANNEALED_DENSE_ROW_COUNT
    if len(training) < 1.3 * row_count or solvers.has_compiled_search(config.kernels[0]):
        return None
    if config.criterion.name == "block":
        return None  # its rows must stay adjacent
    rows = np.sort(training.shuffle_rows(config.seed)[:row_count])
    return None if training.folds is not None and not np.ptp(training.folds[rows]) else rows


def _anneal(
    objective: CrossValidationObjective, start: Parameters, config: TuningConfig
) -> list[Parameters]:
    """Return the starts of local descents: the best chains, or after a subsample only one."""
    training, annealed = objective.training, objective
    if (rows := select_annealing_rows(objective.solvers, config)) is not None:
        subsample = SolverDispatcher(training.take(rows), objective.solvers.spec, is_searching=True)
        annealed = CrossValidationObjective(subsample, config.criterion)
    min_bandwidth = np.minimum(start.kernel.bandwidth, training.spreads) / 30
    step_count = get_annealing_step_count(config)
    chains = minimize_annealing(
        annealed, [start], config.tunable, min_bandwidth, config.seed, step_count
    )
    if rows is None:
        return [chain.parameters for chain in chains[:3]]
    return [select_best(map(objective.measure, [start, chains[0].parameters])).parameters]


def _minimize_locally(
    objective: CrossValidationObjective, start: Parameters, config: TuningConfig
) -> TuningResult:
    training, criterion, tunable = objective.training, config.criterion, config.tunable
    if not criterion.has_smooth_loss:
        return minimize_simplex(objective, start, tunable)
    if SOLVERS[(spec := objective.solvers.select(start)).name].supports_cross_validation_gradient:
        # The information overstates the curvature along flat ridges, which need several bandwidths.
        tolerance = (1e-4 if tunable.tied else 2e-5) * len(training)
        analytic = CrossValidationObjective(SolverDispatcher(training, spec), criterion)
        result = minimize_newton(analytic, start, tunable, tolerance)
    else:
        result = minimize_lbfgs(objective, start, tunable)
    # A loss with kinks stalls a gradient method, but the simplex is fast only in few dimensions.
    if criterion.loss != "mse" and (training.feature_count < 3 or tunable.tied):
        return select_best([result, minimize_simplex(objective, result.parameters, tunable)])
    return result


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    return config.criterion.name != "evidence"


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    objective = make_objective(solvers, config)
    starts = [result.parameters for result in search(solvers, config._replace(criterion=EVIDENCE))]
    if config.criterion.name == "block":  # the evidence may have fitted the correlated errors
        starts.append(make_initial_parameters(solvers.training, config))
    if get_annealing_step_count(config):
        starts = [chain for start in starts for chain in _anneal(objective, start, config)]
    return [select_best(_minimize_locally(objective, start, config) for start in starts)]
