"""The posterior for several features: draws from a normal approximation in the parameters."""

import numpy as np
from numpy.linalg import LinAlgError

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._inference.noise import NoiseModel
from statlssvm_fast._inference.posterior import Component, Posterior, undersmooth
from statlssvm_fast._solvers import SOLVERS, Parameters, SolverDispatcher, cost_model
from statlssvm_fast._tuning.config import TuningConfig
from statlssvm_fast._tuning.objective import Objective
from statlssvm_fast._tuning.search_space import SearchSpace, TunableFlags
from statlssvm_fast._tuning.strategies.local import make_search_objective, refine
from statlssvm_fast._utils.typing import Array

_MAX_SHRINK_COUNT = 4
_UNPENALIZED_SCALED_GAMMA = 1e4
_DRAW_COUNTS = (1000, 8), (2000, 4)  # by the largest row count; 2 beyond


def _admit_weak_signal(training: TrainingData, parameters: Parameters) -> Parameters:
    """A constant fit or term has an arbitrary bandwidth. Give it one at which it can vary."""
    kernel, gamma, *_ = parameters
    floor, bandwidth = 1 / training.total_weight, np.minimum(kernel.bandwidth, training.extents / 2)
    if len(kernel.amplitude):
        is_constant = gamma * kernel.amplitude < floor
        return parameters.with_kernel_values(
            bandwidth=np.where(is_constant, bandwidth, kernel.bandwidth),
            amplitude=np.where(is_constant, floor / gamma, kernel.amplitude),
        )
    if gamma >= floor:
        return parameters
    return parameters.with_kernel_values(bandwidth=bandwidth)._replace(gamma=floor)


def _convert_draw(space: SearchSpace, draw: Array, deviations: Array) -> Array:
    """Return a point of `space`. A parameter near zero effect is half-normal in that effect."""
    effects = draw * space.powers
    is_weak = deviations * np.abs(space.powers) > 1
    logs = np.where(is_weak, np.log1p(np.abs(effects)), effects)
    return np.clip(logs / space.powers, space.lower, space.upper)


def _draw_parameters(
    objective: Objective, mode: Parameters, tunable: TunableFlags
) -> list[Parameters]:
    space = SearchSpace(mode, tunable, objective.training)
    evaluation = objective.evaluate(mode, may_fail=False)
    information = space.directions @ objective.compute_gradient(evaluation)[1] @ space.directions.T
    value, size = evaluation.value, len(space.origin)
    del evaluation
    scales = np.sqrt(np.abs(information.diagonal())) + 1e-100
    eigenvalues, vectors = np.linalg.eigh(information / np.outer(scales, scales))
    root = (vectors * np.sqrt(2 / np.maximum(eigenvalues, 0.05))) @ vectors.T / scales[:, None]
    deviations = np.sqrt(np.square(root).sum(axis=1))

    # Rows of a Hadamard matrix, in antithetic pairs, approximate the covariance with few draws.
    count = next((count for rows, count in _DRAW_COUNTS if len(objective.training) <= rows), 2)
    signs = np.array(
        [[(-1) ** (row & (k + 1)).bit_count() for k in range(size)] for row in range(count // 2)]
    )
    draws = []
    for direction in np.vstack([signs, -signs]):
        point = _convert_draw(space, root @ direction, deviations)
        for _ in range(_MAX_SHRINK_COUNT):  # the approximation may be too wide
            increase = objective.measure(parameters := space.decode(point)).value - value
            if increase < 2 * size + 2:
                draws.append(parameters)
                break
            point *= max(np.sqrt(size / increase), 0.5)
    return draws


def _can_draw(solvers: SolverDispatcher, parameters: Parameters) -> bool:
    """Return whether the evidence has a gradient, and a few more factorizations are affordable."""
    training = solvers.training
    if training.is_degenerate or len(training) < 3 or training.is_subsample:
        return False
    if solvers.may_approximate or parameters.has_trend or parameters.correlation:
        return False
    solver = SOLVERS[solvers.select(parameters).name]
    is_affordable = bool(solver.statistic) or len(training) <= cost_model.MAX_FULLY_TUNED_ROW_COUNT
    return solver.supports_gradient and is_affordable


def _draw_components(solvers: SolverDispatcher, parameters: Parameters) -> list[Component]:
    warp, tunable = parameters.warp, TuningConfig.for_kernel(parameters.kernel).tunable
    solvers = solvers.with_warp(warp) if warp else solvers
    try:
        mode = refine(solvers, parameters._replace(warp=None), tunable).parameters
        mode = _admit_weak_signal(solvers.training, mode)
        draws = _draw_parameters(make_search_objective(solvers), mode, tunable) or [mode]
    except LinAlgError:
        return []
    weights = [0.0] + [1 / len(draws)] * len(draws)
    return [
        Component(weight, undersmooth(solvers.training, draw)._replace(warp=warp))
        for weight, draw in zip(weights, [mode, *draws], strict=True)
    ]


def make_laplace_posterior(noise: NoiseModel) -> Posterior:
    """Without draws, the only component is at the fit's own parameters."""
    training, parameters, solvers = noise.training, noise.parameters, noise.make_solvers()
    if not parameters.kernel.is_stationary:  # the same plane, without shrinkage
        min_gamma = _UNPENALIZED_SCALED_GAMMA / training.total_weight
        parameters = parameters._replace(gamma=max(parameters.gamma, min_gamma))
    elif _can_draw(solvers, parameters) and (components := _draw_components(solvers, parameters)):
        return Posterior(training, noise.spec, components, noise.posterior_dof)
    else:
        parameters = _admit_weak_signal(training, parameters)
        if noise.spec.rank is None:  # a limited rank cannot represent a narrower kernel
            parameters = undersmooth(training, parameters)
    return Posterior(training, noise.spec, [Component(1.0, parameters, noise.variance)], noise.dof)
