"""The evidence's optimum for several features, tracked through nested subsamples of growing size.

Candidate kernels are optimized side by side until one is clearly worse.
"""

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._solvers import Parameters, SolverDispatcher
from statlssvm_fast._tuning.config import Search, TuningConfig, make_initial_parameters
from statlssvm_fast._tuning.criteria import compute_constant_deviance
from statlssvm_fast._tuning.objective import EvidenceObjective, Objective, TuningResult, select_best
from statlssvm_fast._tuning.optimizers.newton import minimize_newton
from statlssvm_fast._tuning.search_space import TunableFlags
from statlssvm_fast._tuning.strategies.local import get_tolerance, make_search_objective, refine
from statlssvm_fast._tuning.strategies.restarts import generate_narrower_starts

_GROWTH_FACTOR = 2.5
_MIN_STAGE_ROW_COUNT = 120
_EARLY_STAGE_TOLERANCE = 1.0
_MIN_CHECKED_STAGE_ROW_COUNT = 2000  # before a larger stage, check that the last one is feasible


def convert_parameters(parameters: Parameters, kernel: Kernel) -> Parameters:
    return parameters._replace(kernel=kernel.with_bandwidth_of(parameters.kernel))


def convert_to_other_kernels(parameters: Parameters, config: TuningConfig) -> list[Parameters]:
    others = (kernel for kernel in config.kernels if kernel.name != parameters.kernel.name)
    return [convert_parameters(parameters, kernel) for kernel in others]


def _make_stages(training: TrainingData, seed: int) -> list[TrainingData]:
    """Return nested random subsamples, ending with `training` itself."""
    stages, row_count = [training], len(training) / _GROWTH_FACTOR
    if row_count >= (min_row_count := max(_MIN_STAGE_ROW_COUNT, 10 * training.feature_count)):
        order = training.shuffle_rows(seed)
        while row_count >= min_row_count:
            stages.insert(0, training.take(order[: int(row_count)]))
            row_count /= _GROWTH_FACTOR
    return stages


def _get_pruning_margin(kernel: Kernel, best: TuningResult, row_count: int) -> float:
    """Return how far above the best deviance a kernel may be, and yet be best on more rows.

    On a subsample the evidence is biased towards rough kernels, so a smoother kernel gets
    `row_count / 60` more.
    """
    return 3 + (kernel.smoothness > best.parameters.kernel.smoothness) * row_count / 60


def optimize_candidates(
    objective: Objective,
    results: list[TuningResult],
    starts: list[Parameters],
    tunable: TunableFlags,
    tolerance: float,
    is_last_stage: bool,
) -> list[TuningResult]:
    """Add the optimum from each start to `results`; return those within the margin, best first."""

    def get_threshold(kernel: Kernel) -> float:
        best = select_best(results)
        return best.value + _get_pruning_margin(kernel, best, len(objective.training))

    for start in starts:
        abort_threshold = np.inf
        if results:
            abort_threshold = (
                select_best(results).value if is_last_stage else get_threshold(start.kernel)
            )
        results = [*results, minimize_newton(objective, start, tunable, tolerance, abort_threshold)]
    ranked = sorted(results, key=lambda result: result.value)
    return ranked[:1] + [r for r in ranked[1:] if r.value < get_threshold(r.parameters.kernel)]


def _restart_at_shorter_scales(
    objective: Objective, best: TuningResult, tunable: TunableFlags, tolerance: float
) -> TuningResult:
    for _ in range(objective.training.feature_count):
        for start in generate_narrower_starts(objective.training, best, tunable):
            result = minimize_newton(objective, start, tunable, tolerance, best.value)
            if result.value < best.value - 1:
                best = result
                break
        else:
            break
    return best


def _tune_progressively(solvers: SolverDispatcher, config: TuningConfig) -> list[TuningResult]:
    training, kernels, tunable = solvers.training, config.kernels, config.tunable
    initial = make_initial_parameters(training, config)
    spec = make_search_objective(solvers).solvers.spec

    def select_start(result: TuningResult) -> Parameters:
        """The bandwidths of a constant fit are arbitrary, and more rows may show a signal."""
        is_constant = result.parameters.gamma * training.weight_sum < 10
        return (
            convert_parameters(initial, result.parameters.kernel)
            if is_constant
            else result.parameters
        )

    results: list[TuningResult] = []
    for stage in _make_stages(training, config.seed):
        objective = EvidenceObjective(SolverDispatcher(stage, spec, is_searching=True))
        tolerance = get_tolerance(len(stage)) if stage is training else _EARLY_STAGE_TOLERANCE
        if results:
            if len(stage) > _MIN_CHECKED_STAGE_ROW_COUNT:
                SolverDispatcher(training, spec).check_parameters(results[0].parameters)
            results, starts = [], list(map(select_start, results))
        else:  # the smoothest and the roughest kernel start independently, against local minima
            results = [
                minimize_newton(objective, convert_parameters(initial, kernel), tunable, tolerance)
                for kernel in dict.fromkeys([kernels[0], kernels[-1]])
            ]
            start = select_start(select_best(results))
            starts = [convert_parameters(start, kernel) for kernel in kernels[1:-1]]
        settings = tunable, tolerance, stage is training
        results = optimize_candidates(objective, results, starts, *settings)
        if tunable.has("bandwidth"):
            best = _restart_at_shorter_scales(objective, results[0], tunable, tolerance)
            if best is not results[0]:
                starts = convert_to_other_kernels(best.parameters, config)
                results = optimize_candidates(objective, [best], starts, *settings)
    return results


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    return True


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    training = solvers.training
    tunable = config.tunable
    results = _tune_progressively(solvers, config)
    # Multiple-comparison guard: free bandwidths reduce the deviance of pure noise by nearly this.
    min_reduction = 6 + 2.5 * (1 if tunable.tied else training.feature_count)
    is_significant = results[0].value < compute_constant_deviance(training) - min_reduction
    if is_significant or not {"bandwidth", "gamma"} <= tunable.names:
        return results
    return [refine(solvers, make_initial_parameters(training, config), tunable.only("gamma"))]
