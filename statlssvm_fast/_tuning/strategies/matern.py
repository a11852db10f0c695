"""The evidence's optimum for a Matérn kernel on one feature, from the compiled search."""

import math
from dataclasses import replace

from statlssvm_fast._kernels.stationary import MaternKernel
from statlssvm_fast._solvers import Parameters, SolverDispatcher
from statlssvm_fast._tuning.binned_models import count_bins, make_binned_models
from statlssvm_fast._tuning.config import Search, TuningConfig
from statlssvm_fast._tuning.model_search import get_min_deviance_reduction
from statlssvm_fast._tuning.objective import TuningResult
from statlssvm_fast._tuning.strategies.univariate import search_series

_BIN_COUNT = 1000


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    kernel = config.kernels[0]
    return (
        config.criterion.name == "evidence"
        and solvers.spec.rank is None
        and not config.has_correlated_errors
        and isinstance(kernel, MaternKernel)
        and len(kernel.bandwidth) == 1
    )


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    kernel, series = config.kernels[0], solvers.series
    assert isinstance(kernel, MaternKernel)
    tunes_rate = config.tunable.has("bandwidth")
    rbf = search_series(solvers, 0, 0).parameters
    bandwidth = (
        rbf.kernel.bandwidth[0] if tunes_rate else kernel.bandwidth[0] / kernel.relative_bandwidth
    )
    models = make_binned_models(series, count_bins(series.span, bandwidth, _BIN_COUNT))
    models = replace(models, tunes_rate=tunes_rate, tunes_gamma=config.gamma is None)
    start = models.convert_rbf(rbf).with_state_count(kernel.state_count)
    starts = [start.with_structure() for _ in range(16)]
    for index, other in enumerate(starts):
        other.vector[:2] += (index % 4 - 2) * 1.0, (index // 4 - 1) * 2.5
        if not tunes_rate:
            other.vector[0] = math.log(kernel.unit_rate * models.range / kernel.bandwidth[0])
        if config.gamma:
            other.vector[1] = math.log(config.gamma)
    best = models.optimize(models.select_best(starts), 0.004)
    is_significant = best.deviance < models.constant_deviance - get_min_deviance_reduction(
        models.source.row_count
    )
    if tunes_rate and not config.gamma and not is_significant:  # the guard of the rbf search
        best = replace(models, tunes_rate=False).optimize(start, 0.004)
    tuned = models.decode(best)
    parameters = Parameters(tuned.kernel if tunes_rate else kernel, config.gamma or tuned.gamma)
    return [TuningResult(parameters, converged=best.converged)]
