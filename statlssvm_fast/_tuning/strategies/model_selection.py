"""The choice of a model for one feature, by the evidence."""

import math

from statlssvm_fast._kernels import AUTOMATIC_KERNELS
from statlssvm_fast._solvers import Parameters, SolverDispatcher
from statlssvm_fast._tuning import long_series
from statlssvm_fast._tuning.binned_models import LOG_RATE
from statlssvm_fast._tuning.config import Search, TuningConfig
from statlssvm_fast._tuning.model_search import (
    CORRELATION_PENALTY,
    TREND_PENALTY,
    ModelChoices,
    ModelSearch,
    may_be_correlated,
)
from statlssvm_fast._tuning.objective import TuningResult
from statlssvm_fast._tuning.strategies.univariate import search_series

_AIC_PENALTY = 2.0
_MAX_SHORT_ROW_COUNT = 2 * long_series.WINDOW_SIZE


def _search(solvers: SolverDispatcher, rbf: Parameters, choices: ModelChoices) -> TuningResult:
    if solvers.series.row_count > _MAX_SHORT_ROW_COUNT:
        choices = choices._replace(names=choices.names - {"correlation"})
    search = ModelSearch(solvers.series, rbf, choices)
    best = search.run()
    return TuningResult(
        best.rbf or search.models.decode(best.candidate), converged=best.candidate.converged
    )


def _search_long_series(
    solvers: SolverDispatcher, rbf: Parameters, choices: ModelChoices
) -> TuningResult | None:
    """Return None unless the series is long and its errors are correlated."""
    series = solvers.series
    if series.row_count <= _MAX_SHORT_ROW_COUNT or not may_be_correlated(
        series, rbf.kernel.bandwidth[0], choices
    ):
        return None
    if not (found := long_series.fit_correlated_rows(series)):
        return None
    rows, best = found
    parameters = rows.decode(best)
    assert parameters.correlation
    bin_count = long_series.count_independent_bins(rows.count, parameters.correlation)
    if math.exp(best.vector[LOG_RATE]) < bin_count / 4:
        variance = SolverDispatcher(rows.training).factorize(parameters).evidence_terms[0] / (
            parameters.gamma * rows.count
        )
        bins = SolverDispatcher(long_series.decorrelate(series, parameters.correlation, variance))
        choices = choices._replace(names=choices.names - {"correlation"})
        result = _search(bins, search_series(bins, 0, 0).parameters, choices)
        return result._replace(
            parameters=result.parameters._replace(correlation=parameters.correlation)
        )
    # The curve is too rough for bins. A warp would need a search on all the rows.
    optima = [best, rows.optimize(best.with_state_count(2))]
    best = min(optima, key=lambda candidate: candidate.deviance)
    if choices.has_trend or ("trend" in choices.names and best.slope_z_square > 2):
        trended = rows.optimize_from_scan(best.with_structure(has_trend=True))
        best = (
            trended
            if choices.has_trend or trended.deviance < best.deviance - TREND_PENALTY
            else best
        )
    return TuningResult(rows.decode(best), converged=best.converged)


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    return bool(config.choices)


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    rbf, names, penalty = search_series(solvers, 0, 0), config.choices, CORRELATION_PENALTY
    is_correlated = config.has_correlated_errors
    has_all_kernels = len(config.kernels) == len(AUTOMATIC_KERNELS)
    is_complete = has_all_kernels and not is_correlated  # nothing is left to tune afterwards
    if is_complete and not (config.warp or config.has_trend):
        kernel, gamma, *_ = rbf.parameters
        if solvers.series.is_plain(kernel.bandwidth[0], gamma):
            return [rbf]
    if is_correlated:
        names, penalty = names | {"correlation"}, _AIC_PENALTY
    choices = ModelChoices(names, config.warp, config.has_trend, penalty, is_correlated)
    result = _search_long_series(solvers, rbf.parameters, choices) or _search(
        solvers, rbf.parameters, choices
    )
    parameters = result.parameters._replace(warp=config.warp or result.parameters.warp)
    if is_complete:
        return [TuningResult(parameters, converged=rbf.converged and result.converged)]

    kernels = tuple(kernel for kernel in config.kernels if kernel.name == parameters.kernel.name)
    adds_correlation = parameters.correlation and not is_correlated
    structure = config._replace(
        kernels=kernels or config.kernels[:1],
        tunable=config.tunable.adding("correlation") if adds_correlation else config.tunable,
        warp=parameters.warp,
        has_trend=parameters.has_trend,
        choices=frozenset(),
    )
    if kernels and parameters.correlation and not config.correlation:
        structure = structure._replace(initial=parameters)
    if adds_correlation:
        sorted_solvers = solvers.with_training(solvers.training.sort_by_x())
        return [search(sorted_solvers, structure)[0].discard_predictor()]
    return search(solvers, structure)
