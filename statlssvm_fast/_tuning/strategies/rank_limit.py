"""The exact model's optimum on a subsample, adjusted to what the limited rank can represent."""

import numpy as np

from statlssvm_fast._solvers import SolverDispatcher
from statlssvm_fast._tuning.config import Search, TuningConfig
from statlssvm_fast._tuning.objective import EvidenceObjective, TuningResult
from statlssvm_fast._tuning.optimizers.scipy_minimizers import minimize_simplex
from statlssvm_fast._tuning.search_space import SearchSpace, TunableFlags
from statlssvm_fast._tuning.strategies.composite_likelihood import INITIAL_ROW_COUNT


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    return solvers.spec.rank is not None


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    training, rank = solvers.training, solvers.spec.rank or 0
    small, large = (
        training.take(training.draw_subsample(int(row_count), config.seed))
        for row_count in (np.clip(2 * rank, INITIAL_ROW_COUNT, 2000), max(3000, 4 * rank))
    )
    start = search(SolverDispatcher(small), config)[0].parameters
    tunable = TunableFlags(config.tunable.names - {"amplitude"}, tied=frozenset(["bandwidth"]))
    objective = EvidenceObjective(SolverDispatcher(large, solvers.spec))
    space = SearchSpace(start, tunable, training)
    return [minimize_simplex(objective, start, tunable, 0.25, 1 / len(large), space)]
