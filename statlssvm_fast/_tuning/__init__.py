"""Hyperparameter tuning: an ordered table of strategies, of which the first applicable runs."""

from typing import Protocol

from statlssvm_fast._solvers import SolverDispatcher
from statlssvm_fast._tuning.config import Search, TuningConfig
from statlssvm_fast._tuning.objective import TuningResult, evaluation_counter
from statlssvm_fast._tuning.strategies import (
    autoregression,
    composite_likelihood,
    cross_validation,
    local,
    matern,
    model_selection,
    progressive_sampling,
    rank_limit,
    term_warps,
    transformed,
    univariate,
    univariate_cross_validation,
)


class TuningStrategy(Protocol):
    def is_applicable(self, solvers: SolverDispatcher, config: TuningConfig) -> bool: ...

    def run(
        self, solvers: SolverDispatcher, config: TuningConfig, search: Search
    ) -> list[TuningResult]:
        """Return the competitive optima, best first. `search` solves a simpler subproblem."""


STRATEGIES: tuple[TuningStrategy, ...] = (
    term_warps,
    model_selection,
    transformed,
    univariate,
    matern,
    autoregression,
    univariate_cross_validation,
    cross_validation,
    rank_limit,
    composite_likelihood,
    local,
    progressive_sampling,
)


def search(solvers: SolverDispatcher, config: TuningConfig) -> list[TuningResult]:
    for strategy in STRATEGIES:
        if strategy.is_applicable(solvers, config):
            return strategy.run(solvers, config, search)
    raise AssertionError("The last strategy applies to every problem.")


def tune(solvers: SolverDispatcher, config: TuningConfig) -> TuningResult:
    """Return the best parameters. Tuned amplitudes are normalized to a maximum of one."""
    token = evaluation_counter.set(counter := [0])
    try:
        best = search(solvers, config)[0]._replace(evaluation_count=counter[0])
    finally:
        evaluation_counter.reset(token)
    if not {"amplitude", "gamma"} <= config.tunable.names:
        return best
    kernel, gamma, *_ = best.parameters
    largest = float(kernel.amplitude.max())
    parameters = best.parameters.with_kernel_values(amplitude=kernel.amplitude / largest)
    # A stored α belongs to the previous gamma.
    is_reusable = best.predictor is not None and best.predictor.get_alpha() is None
    return best._replace(
        parameters=parameters._replace(gamma=gamma * largest),
        final_spec=best.final_spec if is_reusable else None,
    )
