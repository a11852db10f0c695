"""The cross-validation optimum for one feature, from the evidence's bandwidth grid."""

from collections.abc import Iterator

import numpy as np

from statlssvm_fast._compiled.banded import MAX_SCALED_GAMMA
from statlssvm_fast._solvers import Parameters, SolverDispatcher
from statlssvm_fast._tuning.config import Search, TuningConfig
from statlssvm_fast._tuning.objective import Objective, TuningResult, select_best
from statlssvm_fast._tuning.optimizers.annealing import CHAIN_COUNT, minimize_annealing
from statlssvm_fast._tuning.optimizers.scipy_minimizers import minimize_simplex
from statlssvm_fast._tuning.search_space import SearchSpace
from statlssvm_fast._tuning.strategies import cross_validation
from statlssvm_fast._tuning.strategies.univariate import scan_bandwidth_grid

_MAX_MULTIMODAL_ROW_COUNT = 5000  # with more rows, the score is smooth in gamma


def _make_grid(solvers: SolverDispatcher, config: TuningConfig) -> list[list[Parameters]]:
    """Return a row of gammas for each bandwidth, from wide to narrow."""
    trials, training = scan_bandwidth_grid(solvers, config), solvers.training
    if config.tunable.has("bandwidth"):
        last = trials[-1]
        trials += [
            last.with_kernel_values(bandwidth=last.kernel.bandwidth * f) for f in (0.6, 0.36)
        ]
    if config.gamma:
        return [[trial._replace(gamma=config.gamma)] for trial in trials]
    lower, upper = np.array([len(training) / 10, MAX_SCALED_GAMMA]) / training.weight_sum
    factors = 0.02, 1, 50, 2500
    return [
        [trial._replace(gamma=min(max(trial.gamma, lower) * factor, upper)) for factor in factors]
        for trial in trials
    ]


def _select_annealed_starts(
    objective: Objective, trials: list[Parameters], config: TuningConfig
) -> list[TuningResult]:
    starts = sorted(trials, key=lambda trial: objective.measure(trial).value)[: CHAIN_COUNT - 1]
    step_count = cross_validation.get_annealing_step_count(config)
    chains = minimize_annealing(
        objective, starts, config.tunable, trials[-1].kernel.bandwidth, config.seed, step_count
    )
    chains = chains[: 1 if config.criterion.has_smooth_loss else 3]
    return [chain for chain in chains if chain.value < chains[0].value + 0.1]


def _select_local_minima(objective: Objective, grid: list[list[Parameters]]) -> list[TuningResult]:
    profile = [select_best(map(objective.measure, row)) for row in grid]
    values = [result.value for result in profile]
    threshold = min(values) + 0.03 + min(0.3, 50 / len(objective.training))
    minima = [
        k
        for k, value in enumerate(values)
        if value <= min(threshold, *values[max(k - 1, 0) : k + 2])
    ]
    return [profile[k] for k in sorted(minima, key=values.__getitem__)[:3]]


def _scan_bandwidth_gamma_ridge(
    objective: Objective, best: TuningResult, config: TuningConfig
) -> Iterator[TuningResult]:
    """A wider bandwidth with a larger gamma gives a similar fit, and that ridge has more minima."""
    space = SearchSpace(best.parameters, config.tunable, objective.training)
    for log_factor in (-0.2, 0.15, 0.3, 0.5):
        points = np.outer([5, 10, 16, 23, 31], [log_factor, 0]) + np.array([0, log_factor])
        trials = map(space.decode, np.clip(points, space.lower, space.upper))
        result = select_best(map(objective.measure, trials))
        if result.value < best.value + 1.5 / len(objective.training):
            yield result


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    return config.criterion.name != "evidence" and solvers.has_compiled_search(config.kernels[0])


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    objective, grid = cross_validation.make_objective(solvers, config), _make_grid(solvers, config)
    trials = [row[len(row) > 1] for row in grid]  # each bandwidth at the evidence's gamma

    def refine(start: TuningResult) -> TuningResult:
        return select_best([minimize_simplex(objective, start.parameters, config.tunable), start])

    if cross_validation.get_annealing_step_count(config):
        return [select_best(map(refine, _select_annealed_starts(objective, trials, config)))]
    is_multimodal = len(solvers.training) <= _MAX_MULTIMODAL_ROW_COUNT
    starts = _select_local_minima(
        objective, grid if is_multimodal else [[trial] for trial in trials]
    )
    best = select_best(map(refine, starts))
    if is_multimodal and {"gamma", "bandwidth"} <= config.tunable.names:
        best = select_best(
            [best, *map(refine, _scan_bandwidth_gamma_ridge(objective, best, config))]
        )
    return [best]
