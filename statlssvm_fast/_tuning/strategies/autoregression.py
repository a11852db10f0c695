"""The evidence's optimum under autoregressive errors, whose order is chosen by AIC."""

import numpy as np

from statlssvm_fast._compiled.banded import MAX_SCALED_GAMMA
from statlssvm_fast._compiled.model_search import MAX_CORRELATION
from statlssvm_fast._noise.autoregression import MAX_ORDER, Autoregression
from statlssvm_fast._noise.correlation import compute_autocorrelation
from statlssvm_fast._solvers import Parameters, SolverDispatcher
from statlssvm_fast._tuning.config import Search, TuningConfig, make_initial_parameters
from statlssvm_fast._tuning.objective import (
    Evaluation,
    EvidenceObjective,
    TuningResult,
    select_best,
)
from statlssvm_fast._tuning.optimizers.scipy_minimizers import minimize_lbfgs
from statlssvm_fast._tuning.search_space import TunableFlags
from statlssvm_fast._tuning.strategies import local
from statlssvm_fast._tuning.strategies.univariate import scan_bandwidth_grid

_MIN_CORRELATION_LENGTH_COUNT = 100
_MAX_START_COUNT = 6
_MAX_ALTERNATION_COUNT = 6


class _WhitenedObjective(EvidenceObjective):
    """Whitening multiplies the weights by the filter's gain, which lowers the bound on gamma."""

    def __init__(self, solvers: SolverDispatcher, tunable: TunableFlags) -> None:
        super().__init__(solvers)
        self.tunable = tunable
        # Errors that persist over much of the series would take the place of the curve.
        row_count = self.training.total_row_count
        self.max_persistence = max(MAX_CORRELATION, 1 - _MIN_CORRELATION_LENGTH_COUNT / row_count)

    def _compute(self, parameters: Parameters) -> Evaluation:
        kernel, gamma, correlation, *_ = parameters
        if correlation and self.tunable.has("correlation"):
            correlation = correlation.limit_persistence(self.max_persistence)
            parameters = parameters._replace(correlation=correlation)
        if correlation and self.tunable.has("gamma"):
            gain = np.square(correlation.filters[-1]).sum() * self.training.weight_sum
            max_gamma = MAX_SCALED_GAMMA / (gain * kernel.compute_mean_variance(self.training))
            parameters = parameters._replace(gamma=min(gamma, max_gamma))
        return super()._compute(parameters)

    def refine(self, start: Parameters) -> TuningResult:
        tunable = self.tunable
        if self.training.feature_count == 1 or not tunable.has("bandwidth"):
            return minimize_lbfgs(self, start, tunable)
        # Several bandwidths have an analytic gradient, so they alternate with the errors.
        result = self.measure(start)
        for _ in range(_MAX_ALTERNATION_COUNT):
            previous_value = result.value
            kernel_step = local.refine(
                self.solvers, result.parameters, tunable.without("correlation")
            )
            result = minimize_lbfgs(
                self, kernel_step.parameters, tunable.only("gamma", "correlation")
            )
            has_stalled = result.value > min(previous_value, kernel_step.value) - 0.5
            if has_stalled or not tunable.has("correlation"):
                return result
        return result._replace(converged=False)

    def raise_order(self, parameters: Parameters) -> TuningResult:
        """Add a partial autocorrelation, which is estimated from the innovations."""
        factorization = self.solvers.factorize(parameters)
        partials = parameters.correlation.partials if parameters.correlation else np.zeros(0)
        innovations = factorization.whiten(factorization.residuals)
        partial = np.clip(compute_autocorrelation(innovations, len(partials) + 1), -0.99, 0.99)
        correlation = Autoregression(np.append(partials, partial))
        return self.measure(parameters._replace(correlation=correlation))


def compute_aic(result: TuningResult) -> float:
    correlation = result.parameters.correlation
    return result.value + (2 * correlation.order if correlation else 0)


def _select_order(
    objective: _WhitenedObjective, best: TuningResult, starts: list[Parameters]
) -> TuningResult:
    """Raise the order of `starts`, which is that of `best`, and return the lowest AIC."""
    first = best.parameters.correlation.order + 1 if best.parameters.correlation else 1
    for order in range(first, min(MAX_ORDER, len(objective.training) // 8) + 1):
        results = sorted(map(objective.raise_order, starts), key=lambda result: result.value)
        # The estimate of the first order from the residuals is biased, so it is always refined.
        if order == 1 or compute_aic(results[0]) < compute_aic(best) + 1.5:
            results[0] = objective.refine(results[0].parameters)
            best = min(best, results[0], key=compute_aic)
        starts = [result.parameters for result in results[:_MAX_START_COUNT]]
    return best


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    return config.has_correlated_errors


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    """The training rows are in the order along which the errors are correlated."""
    objective = _WhitenedObjective(solvers, config.tunable)
    independent = config.with_independent_errors()
    if config.initial:
        best = objective.refine(config.initial)
        is_open = config.initial.correlation and config.tunable.has("correlation")
        return [_select_order(objective, best, [best.parameters]) if is_open else best]
    initial = make_initial_parameters(solvers.training, independent)
    best = search(solvers, independent)[0] if independent.tunable.names else TuningResult(initial)
    # Under independence, correlated errors are fitted as signal, so smoother fits start better.
    starts = [best.parameters]
    if config.tunable.has("bandwidth"):
        has_grid = solvers.has_compiled_search(config.kernels[0])
        starts += scan_bandwidth_grid(solvers, independent) if has_grid else [initial]
    if config.correlation:
        trials = (
            objective.measure(start._replace(correlation=config.correlation)) for start in starts
        )
        return [objective.refine(select_best(trials).parameters)]

    best = objective.measure(best.parameters)._replace(converged=best.converged)
    return [_select_order(objective, best, starts)]
