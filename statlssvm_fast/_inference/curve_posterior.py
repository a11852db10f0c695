"""The posterior for one feature: a mixture over the models that the default search compares.

Markov chains sample each Matérn model, with one focus more than the evidence supports. The rbf
kernel is integrated over a grid of bandwidths.

A posterior covers on average over its prior, whereas a band must cover each curve, including one
whose corner the noise hides. So the prior favors the rough kernel, and each draw is undersmoothed.
"""

import math
from dataclasses import replace

import numpy as np

from statlssvm_fast._compiled.model_search import CHAIN_COUNT, MAX_CORRELATION, UNIFORMS_PER_STEP
from statlssvm_fast._inference.noise import NoiseModel
from statlssvm_fast._inference.posterior import BANDWIDTH_FACTOR, Component, Posterior
from statlssvm_fast._kernels.stationary import MaternKernel
from statlssvm_fast._kernels.warp import Focus, Warp
from statlssvm_fast._solvers import EXACT, Parameters, SolverDispatcher
from statlssvm_fast._solvers.warped import warp_rows
from statlssvm_fast._tuning.binned_models import FIRST_FOCUS, LOG_RATE, BinnedModels, Candidate
from statlssvm_fast._tuning.long_series import WINDOW_SIZE, decorrelate, get_variance_inflation
from statlssvm_fast._tuning.model_search import ModelChoices, ModelSearch, ScoredModel
from statlssvm_fast._tuning.strategies.univariate import search_series

# benchmarks/coverage_study.py sets the next four, for the smallest width that still covers.
_PRIOR_DEVIANCES = {2: (-3.5, 3.0, math.inf), 3: (-1.0, 0.0, 0.0)}
"""By state count and derivative: what is added to a Matérn model's score."""
_FOCUS_WIDTH_FACTOR = 0.35
# Of a warped model, in the first of these that the data allow. Any less, and a warp stands in for
# the curve's shape. A fraction of it is added evenly, to keep the curve flexible far from a focus.
_MIN_WARPED_RATES = 3.0, 1.0, 0.02
_ADDED_RATE_FRACTION = 0.15

_MAX_BOUND_DEVIANCE = 7.0
_MIN_DERIVATIVE_FOCUS_WIDTH = 0.05  # in ranges of x
_DRAW_COUNT = 2 * CHAIN_COUNT
_STEP_COUNTS = 32, 16  # before each of a chain's draws
_MIN_RESIDUAL_DOF = 5
_INTERPOLATION_PENALTY = 10.0  # on the rbf kernel, whose gamma has no prior
_MIN_WEIGHT = 0.03
_MIN_SCALED_GAMMA = 1.0  # a signal with the variance of the mean; a weaker one makes no difference
_CORRELATION_PENALTY = 3.0
_MAX_CORRELATED_ROW_COUNT = WINDOW_SIZE // 2
_LOG_BANDWIDTH_FACTORS = np.array([0, -0.2, -0.5, -1.0])


def _group_models(results: list[ScoredModel], derivative: int) -> list[tuple[float, ScoredModel]]:
    """Return the best model of each kernel and kind of structure, with its weight, best first."""
    groups: dict[tuple, ScoredModel] = {}
    for result in sorted(results, key=lambda result: result.score):
        structure = result.candidate.structure
        if not result.rbf:
            score = result.score + _PRIOR_DEVIANCES[structure.state_count][derivative]
            groups.setdefault((structure[0], *structure[2:]), result._replace(score=score))
        elif not structure.free_focus_count:  # no chain would sample its foci
            groups.setdefault(structure[2:], result)
    models = sorted(groups.values(), key=lambda model: model.score)
    weights = np.exp([(models[0].score - model.score) / 2 for model in models])
    is_kept = weights > _MIN_WEIGHT
    weights /= weights[is_kept].sum()
    return [(weights[k], models[k]) for k in np.flatnonzero(is_kept)]


def _undersmooth(
    models: BinnedModels, draw: Candidate, derivative: int, min_rate: float
) -> Parameters:
    """The last focus of `draw` is the one that the evidence does not support."""
    if derivative:  # at a narrow focus, which may be anywhere, the derivatives have no bound
        focus = draw.get_focus(-1)
        focus[1] = max(focus[1], math.log(models.range * _MIN_DERIVATIVE_FOCUS_WIDTH))
    parameters = models.decode(draw)
    kernel, warp, factor, strength_factor = (
        parameters.kernel,
        parameters.warp,
        BANDWIDTH_FACTOR,
        1.0,
    )
    assert warp
    assert isinstance(kernel, MaternKernel)
    if draw.structure.free_focus_count > 1:
        added_rate = (
            _ADDED_RATE_FRACTION
            * min_rate
            * kernel.bandwidth[0]
            / (kernel.unit_rate * models.range)
        )
        factor = strength_factor = 1 / (1 + added_rate)
    foci = [Focus(c, w * _FOCUS_WIDTH_FACTOR, s * strength_factor) for c, w, s, _ in warp.foci]
    narrowed = parameters.with_kernel_values(bandwidth=kernel.bandwidth * factor)
    return narrowed._replace(warp=Warp(tuple(foci)))


def _sample_matern(
    binned: BinnedModels,
    weight: float,
    mode: Candidate,
    rejected: Candidate | None,
    derivative: int,
) -> list[Component]:
    """The first component has no weight, and stands for the mode."""
    start = mode.with_focus((binned.x[0], math.log(binned.range / 10), -1.0))
    if rejected and rejected.structure[1:3] == start.structure[1:3]:
        start.vector[FIRST_FOCUS:] = rejected.vector[FIRST_FOCUS:]
    start = binned.optimize(start, 0.5)
    # Beyond this rate the process is hardly different from noise.
    max_rate = max(binned.count / 2, 2 * math.exp(start.vector[LOG_RATE]))
    for min_rate in _MIN_WARPED_RATES[0 if mode.structure.free_focus_count else -1 :]:
        models = replace(
            binned, min_warped_rate=min_rate, max_rate=max_rate, min_scaled_gamma=_MIN_SCALED_GAMMA
        )
        bounded = models.optimize(start, 0.5)
        if bounded.deviance < start.deviance + _MAX_BOUND_DEVIANCE:
            break
    draws = [start := bounded]
    count = max(1, round(_DRAW_COUNT * weight))
    vectors, generator = np.tile(start.vector, (CHAIN_COUNT, 1)), np.random.default_rng(0)
    for chain, end in ((1, 0), (3, -1)):  # the ends hide a change of scale most easily
        Candidate(start.structure, vectors[chain]).get_focus(-1)[:] = (
            models.x[end],
            math.log(models.range / 50),
            -1,
        )
    for step_count in _STEP_COUNTS[: math.ceil(count / CHAIN_COUNT) * (count > 1)]:
        uniforms = generator.random((step_count, CHAIN_COUNT, UNIFORMS_PER_STEP))
        models.space.advance_chains(start.structure, vectors, uniforms)
        draws += [Candidate(start.structure, vector) for vector in vectors.copy()]
    weights = [weight] if count == 1 else [0.0] + [weight / count] * count
    return [
        Component(w, _undersmooth(models, d, derivative, min_rate))
        for w, d in zip(weights, draws, strict=False)
    ]


def _integrate_rbf(models: BinnedModels, weight: float, model: ScoredModel) -> list[Component]:
    assert model.rbf
    parameters, training = model.rbf, models.training
    if parameters.has_trend:
        return [Component(weight, parameters)]
    series = models.source.make_series(
        warp_rows(training, parameters.warp) if parameters.warp else training
    )
    components = []
    for bandwidth in parameters.kernel.bandwidth[0] * np.exp(_LOG_BANDWIDTH_FACTORS):
        gamma = max(series.search(bandwidth, 0)[1], _MIN_SCALED_GAMMA / models.total_weight)
        narrowed = parameters.with_kernel_values(bandwidth=np.array([bandwidth]))
        components.append((series.deviance, narrowed._replace(gamma=gamma)))
    deviances = np.array([deviance for deviance, _ in components])
    weights = np.exp((deviances.min() - deviances) / 2) * [0.3, 0.25, 0.4, 0.5]
    weights *= weight / weights.sum()
    return [
        Component(w, p) for w, (_, p) in zip(weights, components, strict=True) if w > 0.02 * weight
    ]


class CurvePosteriors:
    """One model search, from which the posterior for each derivative follows."""

    def __init__(self, noise: NoiseModel, may_be_correlated: bool) -> None:
        training, self._dof = noise.training.source.aggregate(noise.training), noise.posterior_dof
        names, correlation = {"kernel", "warp", "trend"}, noise.parameters.correlation
        is_short = len(training) <= _MAX_CORRELATED_ROW_COUNT
        is_sampled = is_short and may_be_correlated
        if correlation:
            is_sampled = (
                is_short
                and correlation.order == 1
                and 0 < correlation.partials[0] <= MAX_CORRELATION
            )
            # The dof of the long-run variance. Chains that sample it include part of its error.
            effective_count = len(training) / max(get_variance_inflation(correlation), 1)
            self._dof = min(self._dof, max(effective_count / (1 if is_sampled else 2), 3))
            if not is_sampled:
                training = decorrelate(
                    SolverDispatcher(training).series, correlation, noise.variance
                )
        if is_sampled:
            names.add("correlation")
        solvers = SolverDispatcher(training)
        choices = ModelChoices(
            frozenset(names), correlation_penalty=_CORRELATION_PENALTY, tests_correlation=is_short
        )
        search = ModelSearch(solvers.series, search_series(solvers, 0, 0).parameters, choices)
        search.run()
        self._models, self._results, self._rejected = search.models, search.results, search.rejected
        if noise.residual_dof < _MIN_RESIDUAL_DOF:
            # Few rows cannot rule out zero noise, where a prior flat in log gamma has most weight.
            self._models = replace(self._models, has_noise_prior=True)
            self._results = [
                result._replace(score=result.score + _INTERPOLATION_PENALTY * bool(result.rbf))
                for result in self._results
            ]
        self._noise_variance = noise.variance if noise.profile else None
        self._rows = replace(rows := search.models.training, y=rows.y + solvers.series.center)

    def make_posterior(self, derivative: int) -> Posterior:
        components: list[Component] = []
        for weight, model in _group_models(self._results, derivative):
            if model.rbf:
                components += _integrate_rbf(self._models, weight, model)
            else:
                components += _sample_matern(
                    self._models, weight, model.candidate, self._rejected, derivative
                )
        if self._noise_variance:
            components = [c._replace(noise_variance=self._noise_variance) for c in components]
        return Posterior(self._rows, EXACT, components, self._dof)
