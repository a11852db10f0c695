"""Coupled simulated annealing with variance control (Xavier-de-Souza et al. 2010).

Each chain takes Cauchy steps. The chains share one probability of accepting a worse point, most
of which goes to the chain of highest value: the best chains refine while the worst explore.
"""

from collections.abc import Callable, Sequence

import numpy as np

from statlssvm_fast._solvers import Parameters
from statlssvm_fast._tuning.objective import Objective, TuningResult
from statlssvm_fast._tuning.search_space import SearchSpace, TunableFlags
from statlssvm_fast._utils.typing import Array

CHAIN_COUNT = 5
DEFAULT_STEP_COUNT = 6
_TARGET_VARIANCE = 0.99 * (CHAIN_COUNT - 1) / CHAIN_COUNT**2  # 99% of the largest possible
_TEMPERATURE_ADJUSTMENT = 0.05
_INITIAL_STEP_SIZE = 0.25  # as a fraction of the box


def run_annealing(
    function: Callable[[Array], float],
    lower: Array,
    upper: Array,
    seed: int,
    step_count: int,
    starts: Sequence[Array] = (),
) -> list[tuple[Array, float]]:
    """Return each chain's best point and value, best first. Chains without a start are random."""
    rng, sides = np.random.default_rng(seed), upper - lower
    points = lower + sides * rng.random((CHAIN_COUNT, len(sides)))
    for chain, start in enumerate(starts[:CHAIN_COUNT]):
        points[chain] = start
    values = np.array([function(point) for point in points])
    best_points, best_values = points.copy(), values.copy()
    temperature = float(np.median(values) - values.min()) or 1.0

    for step in range(1, step_count + 1):
        probabilities = np.exp((values - values.max()) / temperature)
        probabilities /= probabilities.sum()
        temperature *= 1 + _TEMPERATURE_ADJUSTMENT * np.sign(probabilities.var() - _TARGET_VARIANCE)
        trials = points + sides * _INITIAL_STEP_SIZE / step * rng.standard_cauchy(points.shape)
        trials = upper - np.abs((trials - lower) % (2 * sides) - sides)  # reflected at the bounds
        trial_values = np.array([function(trial) for trial in trials])
        accepted = (trial_values <= values) | (rng.random(CHAIN_COUNT) < probabilities)
        points[accepted], values[accepted] = trials[accepted], trial_values[accepted]
        improved = values < best_values
        best_points[improved], best_values[improved] = points[improved], values[improved]
    order = np.argsort(best_values, kind="stable")
    return [(best_points[chain], float(best_values[chain])) for chain in order]


def minimize_annealing(
    objective: Objective,
    starts: Sequence[Parameters],
    tunable: TunableFlags,
    min_bandwidth: Array,
    seed: int,
    step_count: int = DEFAULT_STEP_COUNT,
) -> list[TuningResult]:
    """Return each chain's best parameters, best first. The starts share one kind of kernel."""
    space = SearchSpace(starts[0], tunable, objective.training)
    chains = run_annealing(
        lambda point: objective.evaluate(space.decode(point)).value,
        *space.compute_annealing_box(min_bandwidth), seed, step_count,
        list(map(space.encode, starts)),
    )  # fmt: skip
    return [TuningResult(space.decode(point), value) for point, value in chains]
