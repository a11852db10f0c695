"""Starting values for the foci of a warp: from the spacing of x, and from y."""

import math
from dataclasses import replace

import numpy as np

from statlssvm_fast._kernels.warp import Focus
from statlssvm_fast._noise.local_scale import estimate_noise_profile
from statlssvm_fast._solvers import SolverDispatcher
from statlssvm_fast._solvers.state_space import StateSpaceFactorization
from statlssvm_fast._solvers.warped import warp_rows
from statlssvm_fast._tuning.binned_models import FIRST_FOCUS, FOCUS_SIZE, BinnedModels, Candidate
from statlssvm_fast._utils.typing import Array

_MIN_UNEVENNESS = 0.2
_END_WIDTH_FACTOR = 0.25
QUANTILE_COUNT = 33
_NARROW_LOG_SHARE = -1.5


def find_spacing_focus(x: Array) -> Focus | None:
    """Return the focus that spaces the sorted quantiles `x` most evenly, if they are uneven."""
    ranks, extent = np.linspace(0, 1, len(x)), x[-1] - x[0]
    unevenness = np.abs((x - x[0]) / extent - ranks).max()
    if unevenness < _MIN_UNEVENNESS or len(x) < 4:
        return None
    centers = x[[0, len(x) // 2, -1]]
    min_width = max(np.diff(x).min() / 4, extent * 1e-100, 1e-295)
    widths = np.geomspace(min_width, extent / 2, 16)
    shares = np.array([1.0, 3.0, 10.0, 100.0])
    curves = np.arcsinh((x - centers[:, None, None]) / widths[:, None])
    lengths = curves[..., -1] - curves[..., 0]
    curves = (curves - curves[..., :1]) / lengths[..., None]
    warped = (x - x[0]) / extent + shares[:, None, None, None] * curves
    errors = np.square(warped / (1 + shares[:, None, None, None]) - ranks).sum(axis=-1)
    share, center, width = np.unravel_index(errors.argmin(), errors.shape)
    strength = shares[share] * extent / lengths[center, width]
    # Few rows lie in the tail beyond the first quantile, but the curve may keep its scale there.
    narrowing = 1 if center == 1 else _END_WIDTH_FACTOR
    return Focus(float(centers[center]), float(widths[width]) * narrowing, float(strength))


def make_residual_foci(models: BinnedModels, candidate: Candidate) -> Array:
    """Return narrow foci where the residuals most favor a jump, a corner or a spike."""
    parameters, x = models.decode(candidate), models.x
    training = warp_rows(models.training, parameters.warp) if parameters.warp else models.training
    fit = SolverDispatcher(training).factorize(parameters._replace(warp=None, has_trend=False))
    assert isinstance(fit, StateSpaceFactorization)
    jump, corner = np.abs(fit.adjoint_states[1:, :2]).argmax(axis=0)
    spike = np.abs(fit.alpha / np.sqrt(training.row_weights))[:-1].argmax()
    foci = []
    for index in map(int, (jump, corner, spike)):
        spacing = (x[min(index + 3, len(x) - 1)] - x[max(index - 2, 0)]) / 5
        center = (x[index] + x[index + 1]) / 2
        foci += [(center, math.log(factor * spacing), _NARROW_LOG_SHARE) for factor in (0.5, 2)]
    return np.array(foci)


def select_focus(models: BinnedModels, base: Candidate, foci: Array) -> Candidate:
    """Return `base` with the best of `foci` added."""
    structure = base.structure._replace(focus_count=base.structure.focus_count + 1)
    start = FIRST_FOCUS + FOCUS_SIZE * base.structure.focus_count
    vectors = np.empty((len(foci), len(base.vector)))
    vectors[:], vectors[:, start : start + FOCUS_SIZE] = base.vector, foci
    deviances = models.space.score(structure, vectors)
    return Candidate(structure, vectors[deviances.argmin()], deviances.min())


def _get_nearby_bins(models: BinnedModels, center: float) -> tuple[Array, float]:
    """Return the x of the bins around `center`, and their mean spacing."""
    nearest = int(models.x.searchsorted(center))
    x = models.x[max(nearest - 4, 0) : nearest + 4]
    return x, (x[-1] - x[0]) / (len(x) - 1)


def is_narrow(
    models: BinnedModels, candidate: Candidate, index: int, bin_count: float = 0.7
) -> bool:
    """Return whether the width of the focus `index` is under `bin_count` bins."""
    center, log_width, _ = candidate.get_focus(index)
    return log_width < math.log(bin_count * _get_nearby_bins(models, center)[1])


def shift_focus(models: BinnedModels, candidate: Candidate, index: int) -> Candidate:
    """Try a narrow focus in the nearby gaps between bins, which a gradient cannot reach."""
    if not is_narrow(models, candidate, index, 2):
        return candidate
    center, log_width, _ = candidate.get_focus(index)
    edges, spacing = _get_nearby_bins(models, center)
    starts = [candidate.with_structure() for _ in edges[1:]]
    for start, left, right in zip(starts, edges, edges[1:], strict=False):
        start.get_focus(index)[:2] = (left + right) / 2, min(log_width, math.log(spacing / 3))
    best = models.select_best(starts)
    if best.deviance > candidate.deviance + 2:
        return candidate
    return min(candidate, models.optimize(best), key=lambda result: result.deviance)


def reweight_for_noise(models: BinnedModels) -> BinnedModels:
    """Return bins in which neither noisy intervals nor single outliers can earn a focus."""
    x, y, weights = models.table
    factors = estimate_noise_profile(x, y, weights)
    if factors is None:
        return models
    return replace(models, table=np.array([x, y, weights / factors]))
