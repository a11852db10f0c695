"""The optimum under a fixed warp or a trend: that on the warped rows, less their plane."""

from statlssvm_fast._solvers import SolverDispatcher
from statlssvm_fast._solvers.trend import fit_plane, subtract_plane
from statlssvm_fast._tuning.config import Search, TuningConfig
from statlssvm_fast._tuning.objective import TuningResult


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    return config.has_trend or config.warp is not None


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    if config.has_trend:
        rows = solvers.training.source.aggregate(solvers.training)
        solvers = solvers.with_training(subtract_plane(rows, *fit_plane(rows)))
    if config.warp:
        solvers = solvers.with_warp(config.warp)
    initial = config.initial and config.initial._replace(warp=None, has_trend=False)
    best = search(solvers, config._replace(warp=None, has_trend=False, initial=initial))[0]
    parameters = best.parameters._replace(warp=config.warp, has_trend=config.has_trend)
    return [TuningResult(parameters, converged=best.converged)]
