"""The search over the models of one feature: kernel, warp, trend and correlated errors.

Matérn models find the structure, since they are the fastest to evaluate. The rbf kernel then
competes with the same structure. Each part of a model must reduce the deviance by its penalty.
"""

import math
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from statlssvm_fast._compiled.banded import Series
from statlssvm_fast._compiled.model_search import MAX_FOCUS_COUNT
from statlssvm_fast._kernels import RbfKernel
from statlssvm_fast._kernels.warp import Warp
from statlssvm_fast._noise.local_scale import is_noise_free
from statlssvm_fast._solvers import Parameters, SolverDispatcher
from statlssvm_fast._solvers.trend import subtract_plane
from statlssvm_fast._solvers.warped import warp_rows
from statlssvm_fast._tuning import foci
from statlssvm_fast._tuning.binned_models import (
    ALL_POINTS,
    LOG_RATE,
    Candidate,
    count_bins,
    make_binned_models,
)
from statlssvm_fast._tuning.criteria import compute_deviance
from statlssvm_fast._utils import progress
from statlssvm_fast._utils.typing import Array

# In deviance. A candidate's deviance already includes 2 log(range / width) for each free focus.
FOCUS_PENALTY = 2.0
CORRELATION_PENALTY = 8.0
TREND_PENALTY = 5.0
_MATERN_PENALTY = 0.5
_SPACING_FOCUS_PENALTY = 1.0
_UNRESOLVED_RBF_PENALTY = 6.0
_KERNEL_MARGIN = 4.0  # another kernel rarely gains more on the same structure

_MAX_SPANNED_TIME = 8.0  # a Matérn process keeps some correlation over this gap times its rate
_NOISE_FREE_LEAD = 50.0
_MAX_REBINNING_COUNT = 3
_MAX_RBF_BIN_COUNT = 5000  # beyond this, a search for the rbf kernel takes most of the time
_BIN_COUNT = 128
_GRID_FOCUS_COUNT = 20
_BINS_PER_FOCUS = 6

_get_deviance, _get_score = attrgetter("deviance"), attrgetter("score")


class ModelChoices(NamedTuple):
    """What the search may vary, as in `TuningConfig.choices`, and what every model has."""

    names: frozenset[str]
    warp: Warp | None = None
    has_trend: bool = False
    correlation_penalty: float = CORRELATION_PENALTY
    tests_correlation: bool = False
    """Whether to try correlated errors even if the rbf kernel's fit shows no sign of them."""


class ScoredModel(NamedTuple):
    score: float
    """The deviance plus the penalties."""
    candidate: Candidate
    """The Matérn model with this structure."""
    rbf: Parameters | None = None
    """If the kernel is the rbf kernel, its parameters."""


def _penalize_gaps(x: Array, bandwidth: float, matern: Candidate) -> float:
    """The evidence cannot see that the rbf kernel oscillates in a gap, which `matern` may span."""
    gaps = np.diff(x)
    max_gap = _MAX_SPANNED_TIME * (x[-1] - x[0]) / math.exp(matern.vector[LOG_RATE])
    ratio = min(gaps.max(where=gaps < max_gap, initial=0) / bandwidth, 10)
    return _UNRESOLVED_RBF_PENALTY * ratio**4 * (ratio > 1)


def get_min_deviance_reduction(row_count: float) -> float:
    """Return what any model but a wide rbf kernel must gain over a constant.

    Noise gains that once in a few hundred fits. Few rows offer fewer bandwidths to try.
    """
    return min(10.0, 1 + 2.5 * math.log(row_count))


def may_be_correlated(series: Series, bandwidth: float, choices: ModelChoices) -> bool:
    """Return whether to try correlated errors, given the bandwidth from the last search."""
    has_sign = series.has_residual_signal or series.may_hide_correlation(bandwidth)
    is_allowed = "correlation" in choices.names and series.can_be_correlated
    return is_allowed and (choices.tests_correlation or has_sign)


class ModelSearch:
    """`rbf` is the evidence's optimum for the rbf kernel, from the last search of `series`."""

    def __init__(self, series: Series, rbf: Parameters, choices: ModelChoices) -> None:
        self.rbf, self.choices, bandwidth = rbf, choices, rbf.kernel.bandwidth[0]
        self.results: list[ScoredModel] = []
        self.rejected: Candidate | None = None
        """The best model with one focus more than the evidence supports."""
        self.fixed_warp = choices.warp
        if "warp" in choices.names and series.row_count >= _BINS_PER_FOCUS:
            focus = foci.find_spacing_focus(series.get_quantiles(foci.QUANTILE_COUNT))
            self.fixed_warp = focus and Warp((focus,))

        self._series, self.may_be_correlated = series, may_be_correlated(series, bandwidth, choices)
        if self.may_be_correlated:  # correlated errors need all the rows
            self.models = make_binned_models(series, ALL_POINTS)
            self.may_be_correlated = self._can_gain_from_correlation()
        if not self.may_be_correlated:
            count = count_bins(series.span, bandwidth, _BIN_COUNT)
            self.models = make_binned_models(series, count, self.fixed_warp)
        self.weighted = foci.reweight_for_noise(self.models)

    def _can_gain_from_correlation(self) -> bool:
        models = self.models
        if is_noise_free(*models.table[:2]):
            return False
        if models.count <= 2 * _BIN_COUNT:  # bins would save no time
            return True
        independent = models.optimize(models.convert_rbf(self.rbf), 0.5)
        gain = self._score(independent) - models.add_correlation(independent).deviance
        return gain > max(self.choices.correlation_penalty - _KERNEL_MARGIN, 1.5)

    def _penalize(self, candidate: Candidate) -> float:
        structure, choices = candidate.structure, self.choices
        return (
            FOCUS_PENALTY * structure.free_focus_count
            + _SPACING_FOCUS_PENALTY * (structure.fixed_focus_count > 0 and not choices.warp)
            + choices.correlation_penalty * structure.has_correlation
            + TREND_PENALTY * (structure.has_trend and not choices.has_trend)
        )

    def _score(self, candidate: Candidate) -> float:
        score = candidate.deviance + self._penalize(candidate) + _MATERN_PENALTY
        # A process that varies from row to row stands in for correlated errors.
        if self.may_be_correlated and candidate.vector[LOG_RATE] > math.log(self.models.count / 2):
            return score + CORRELATION_PENALTY
        return score

    def _score_plain_rbf(self, matern: Candidate) -> float:
        bandwidth, models = self.rbf.kernel.bandwidth[0], self.models
        series = models.source.make_series(models.training)
        series.search(bandwidth, self.rbf.gamma)
        return series.deviance + _penalize_gaps(models.x, bandwidth, matern)

    def _tune_rbf(self, candidate: Candidate) -> ScoredModel:
        models, structure = self.models, candidate.structure
        parameters, training = models.decode(candidate), models.training
        if parameters.has_trend:
            training = subtract_plane(training, training.X[0], np.array([candidate.slope]))
        if parameters.warp:
            training = warp_rows(training, parameters.warp)
        series = models.source.make_series(training)
        try:
            bandwidth, gamma, _ = series.search(0, 0)
        except LinAlgError:  # rounding has merged the warped x
            return ScoredModel(math.inf, candidate, parameters)
        parameters = parameters._replace(kernel=RbfKernel(np.array([bandwidth])), gamma=gamma)
        score = series.deviance
        if parameters.has_trend:
            score = compute_deviance(SolverDispatcher(models.training).factorize(parameters))
        for index in range(structure.fixed_focus_count, structure.focus_count):
            score += 2 * (math.log(models.range) - candidate.get_focus(index)[1])
        score += _penalize_gaps(training.X[:, 0], bandwidth, candidate) + self._penalize(candidate)
        return ScoredModel(score, candidate, parameters)

    def _add_kernels(self, candidate: Candidate, with_rbf: bool = True) -> ScoredModel:
        """Score every kernel on the structure of the optimized `candidate`. Return the best."""
        is_smooth = candidate.structure.state_count == 3
        other = self.models.optimize(candidate.with_state_count(2 if is_smooth else 3))
        smooth, rough = (candidate, other) if is_smooth else (other, candidate)
        results = [ScoredModel(self._score(model), model) for model in (smooth, rough)]
        is_rough = smooth.deviance > rough.deviance + 3 and "kernel" in self.choices.names
        is_large = self.models.count > _MAX_RBF_BIN_COUNT
        if with_rbf and not (is_rough or is_large or candidate.structure.has_correlation):
            results.append(self._tune_rbf(smooth))
        self.results += results
        return min(results, key=_get_score)

    def _add_focus(self, base: Candidate) -> tuple[Candidate, float]:
        """Return the optimum with one more focus, and its gain after allowing for uneven noise."""
        models, weighted, structure = self.models, self.weighted, base.structure
        if weighted is not models:
            base = weighted.optimize(base)
        trials = (
            models.space.make_grid_foci(_GRID_FOCUS_COUNT),
            foci.make_residual_foci(weighted, base),
        )
        starts = [foci.select_focus(weighted, base, rows) for rows in trials]
        threshold = max(base.deviance, min(map(_get_deviance, starts)))
        starts = [start for start in starts if start.deviance <= threshold]
        if structure.fixed_focus_count:
            starts.append(base.with_structure(fixed_focus_count=0))
        optima = [weighted.optimize(start, 0.2) for start in starts]
        has_stalled = min(map(_get_deviance, optima)) > base.deviance - 2 * _KERNEL_MARGIN
        if has_stalled and not structure.focus_count and base.vector[LOG_RATE] > 2.5:
            # A narrow bandwidth may stand in for one step, and so hide it from the residuals.
            (smooth := base.with_structure()).vector[LOG_RATE] = 0.5
            start = foci.select_focus(weighted, smooth, foci.make_residual_foci(weighted, smooth))
            optima.append(weighted.optimize(start, 0.2))
        best = foci.shift_focus(weighted, min(optima, key=self._score), -1)
        if weighted is models:
            return best, math.inf
        return foci.shift_focus(models, models.optimize(best), -1), base.deviance - best.deviance

    def _add_foci(self, best: ScoredModel, target: float = math.inf) -> ScoredModel:
        """Add foci while each gains its penalty, and could lead to a score below `target`."""
        max_count = self.models.count // _BINS_PER_FOCUS + (self.fixed_warp is not None)
        max_count = min(max_count, MAX_FOCUS_COUNT - 1) * ("warp" in self.choices.names)
        while best.candidate.structure.focus_count < max_count:
            progress.report_step("searching for a warp")
            result_count = len(self.results)
            self.rejected, weighted_gain = self._add_focus(best.candidate)
            gain = best.candidate.deviance - self.rejected.deviance
            if gain < FOCUS_PENALTY - _KERNEL_MARGIN or weighted_gain < FOCUS_PENALTY:
                break
            if (result := self._add_kernels(self.rejected)).score >= best.score:
                del self.results[result_count:]
                break
            best, improvement, self.rejected = result, best.score - result.score, None
            if best.score - 2 * improvement > target:
                break
        return best

    def _add_trend(self, candidate: Candidate) -> None:
        if "trend" in self.choices.names and candidate.slope_z_square > 2:
            trended = self.models.optimize_from_scan(candidate.with_structure(has_trend=True))
            if trended.deviance < candidate.deviance - TREND_PENALTY / 2:
                self._add_kernels(trended)

    def _score_bases(self) -> ScoredModel:
        """Score the models that have no free focus and independent errors. Return the best."""
        choices = self.choices
        start = self.models.convert_rbf(self.rbf).with_structure(has_trend=choices.has_trend)
        if self.weighted is not self.models:
            # A far higher rate would let a warp imitate the uneven noise.
            rate = math.exp(self.weighted.optimize_from_scan(start).vector[LOG_RATE])
            self.models = replace(self.models, max_rate=min(self.models.max_rate, 4 * rate + 20))
        if not choices.warp:
            plain = self.models.optimize_from_scan(start)
            if not choices.has_trend:
                self.results.append(ScoredModel(self._score_plain_rbf(plain), plain, self.rbf))
            self._add_kernels(plain, with_rbf=choices.has_trend)
        if self.fixed_warp:
            for focus in self.fixed_warp.foci:
                start = start.with_focus(self.models.encode_focus(focus), is_fixed=True)
            self._add_kernels(self.models.optimize_from_scan(start))
        return min(self.results, key=_get_score)

    def run(self) -> ScoredModel:
        """Return the best model. `results` then holds all that were scored."""
        base, choices, target = self._score_bases(), self.choices, math.inf
        if (
            base.rbf
            and base.candidate.deviance > base.score + self.models.count / 2 + _NOISE_FREE_LEAD
        ):
            # Only a trend can close the gap to the rbf kernel on a smooth curve without noise.
            self._add_trend(base.candidate)
            return min(self.results, key=_get_score)
        if self.may_be_correlated:
            correlated = self.models.add_correlation(base.candidate)
            if self._score(correlated) < base.score + _KERNEL_MARGIN:
                target = self._add_foci(self._add_kernels(correlated)).score
        best = self._add_foci(base, target)
        if self.may_be_correlated and best is not base:
            correlated = self.models.add_correlation(best.candidate)
            if self._score(correlated) < min(best.score, target) + _KERNEL_MARGIN:
                self._add_kernels(correlated)
        self._add_trend(min(self.results, key=_get_score).candidate)
        best = min(self.results, key=_get_score)
        threshold = self.models.constant_deviance - get_min_deviance_reduction(
            self.models.source.row_count
        )
        is_plain = best.candidate.deviance > threshold and not (choices.warp or choices.has_trend)
        return self.results[0] if is_plain else self._resolve_foci(best)

    def _resolve_foci(self, best: ScoredModel) -> ScoredModel:
        """While a focus is as narrow as the bins around it, bin along the warp and retune."""
        for _ in range(_MAX_REBINNING_COUNT):
            candidate, structure = best.candidate, best.candidate.structure
            free = range(structure.fixed_focus_count, structure.focus_count)
            is_binned = self._series.is_binned or self.models.count < self._series.point_count
            if not (is_binned and any(foci.is_narrow(self.models, candidate, k) for k in free)):
                break
            self._series.sort()
            warp, count = self.models.decode(candidate).warp, min(self.models.count, 512)
            self.models, self.results = make_binned_models(self._series, count, warp), []
            candidate = self.models.optimize(candidate)
            for index in free:
                candidate = foci.shift_focus(self.models, candidate, index)
            best = self._add_kernels(candidate)
        return best
