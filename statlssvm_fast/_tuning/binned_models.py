"""The Matérn models of one feature, which compiled code scores and optimizes on its bins."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statlssvm_fast._compiled.banded import MAX_SCALED_GAMMA, MIN_SCALED_GAMMA, Series
from statlssvm_fast._compiled.model_search import MAX_CORRELATION, ModelSpace
from statlssvm_fast._data.binned import BinnedRows, make_binned_data
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Matern32Kernel, Matern52Kernel
from statlssvm_fast._kernels.stationary import MaternKernel
from statlssvm_fast._kernels.warp import Focus, Warp
from statlssvm_fast._noise.autoregression import Autoregression
from statlssvm_fast._noise.local_scale import is_noise_free
from statlssvm_fast._solvers import Parameters
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array

# The layout of a parameter vector, as in src/search/model_search.h.
LOG_RATE, LOG_GAMMA, CORRELATION_LOGIT, FIRST_FOCUS = range(4)
FOCUS_SIZE = 3

MATERN_KERNELS = {2: Matern32Kernel, 3: Matern52Kernel}
_SCAN_RATE_FRACTIONS = np.repeat(np.linspace(0, 1, 5), 3)
_SCAN_LOG_GAMMAS = np.tile(np.log([1, 30, 1000]), 5)
_BINS_PER_BANDWIDTH = 8
_MAX_LACK_OF_FIT_Z = 4.0
_MAX_INITIAL_BIN_COUNT = 1500
ALL_POINTS = 2**40


class Structure(NamedTuple):
    state_count: int = 3
    focus_count: int = 0
    fixed_focus_count: int = 0
    has_correlation: bool = False
    has_trend: bool = False

    @property
    def free_focus_count(self) -> int:
        return self.focus_count - self.fixed_focus_count


class Candidate(NamedTuple):
    structure: Structure
    vector: Array
    deviance: float = math.inf
    slope: float = 0.0
    """Of a trend, whether or not the structure has one."""
    slope_z_square: float = 0.0
    converged: bool = True

    def get_focus(self, index: int) -> Array:
        """Return a view of the center, the log width and the log share."""
        start = FIRST_FOCUS + FOCUS_SIZE * (index % self.structure.focus_count)
        return self.vector[start : start + FOCUS_SIZE]

    def with_structure(self, **changes: int | bool) -> "Candidate":
        return Candidate(self.structure._replace(**changes), self.vector.copy())  # type: ignore[arg-type]

    def with_focus(self, focus: "Array | tuple[float, ...]", is_fixed: bool = False) -> "Candidate":
        count, fixed_count = self.structure.focus_count, self.structure.fixed_focus_count
        result = self.with_structure(
            focus_count=count + 1, fixed_focus_count=fixed_count + is_fixed
        )
        result.get_focus(count)[:] = focus
        return result

    def with_state_count(self, state_count: int) -> "Candidate":
        """Return a start for another kernel, with about the same fit."""
        result = self.with_structure(state_count=state_count)
        result.vector[LOG_RATE] += 0.7 * (state_count - self.structure.state_count)
        return result


@dataclass(eq=False)
class BinnedModels:
    """Deviances are comparable only between instances with the same bins."""

    table: Array
    """x, y and the weights, as rows."""
    source: BinnedRows
    max_rate: float
    min_warped_rate: float = 0.02
    min_scaled_gamma: float = MIN_SCALED_GAMMA
    tunes_rate: bool = True
    tunes_gamma: bool = True
    has_noise_prior: bool = False

    def __post_init__(self) -> None:
        self.x, self.count = self.table[0], self.table.shape[1]
        self.range, self.total_weight = float(self.x[-1] - self.x[0]), float(self.table[2].sum())
        self.max_gamma = MAX_SCALED_GAMMA / self.total_weight
        self.space = ModelSpace(
            self.table, self.source.row_count, self.source.within_square_sum, self.max_rate,
            self.min_scaled_gamma / self.total_weight, self.max_gamma, self.min_warped_rate,
            self.tunes_rate, self.tunes_gamma, self.has_noise_prior,
        )  # fmt: skip

    @cached_property
    def training(self) -> TrainingData:
        return make_binned_data(self.table, self.source)

    @cached_property
    def constant_deviance(self) -> float:
        _, y, weights = self.table
        square_sum = np.einsum("i,i", weights, np.square(y - np.average(y, weights=weights)))
        square_sum += self.source.within_square_sum + 1e-300
        return (self.source.row_count - 1) * math.log(square_sum) + math.log(self.total_weight)

    def optimize(self, start: Candidate, tolerance: float = 0.05) -> Candidate:
        vector = start.vector.copy()
        tolerance *= max(1, self.count / 1000)  # the parameters are then known well enough anyway
        return Candidate(
            start.structure, vector, *self.space.optimize(start.structure, vector, tolerance)
        )

    def select_best(self, starts: list[Candidate]) -> Candidate:
        """Return the one of lowest deviance. They must have the same structure."""
        deviances = self.space.score(starts[0].structure, np.array([c.vector for c in starts]))
        return starts[deviances.argmin()]._replace(deviance=deviances.min())

    def optimize_from_scan(self, start: Candidate) -> Candidate:
        """Optimize from the best of `start` and a grid of rates and gammas."""
        vectors = np.tile(start.vector, (16, 1))
        vectors[1:, LOG_RATE] = _SCAN_RATE_FRACTIONS * math.log(self.max_rate / 4)
        vectors[1:, LOG_GAMMA] = _SCAN_LOG_GAMMAS + math.log(
            self.source.row_count / self.total_weight
        )
        best = self.space.score(start.structure, vectors).argmin()
        return self.optimize(Candidate(start.structure, vectors[best]))

    def add_correlation(self, base: Candidate) -> Candidate:
        """Return the optimum with correlated errors, from one without them."""
        start = base.with_structure(has_correlation=True)
        self.space.scan_correlations(start.structure, start.vector)
        first = self.optimize(start)
        if first.deviance > base.deviance - 2:
            return first
        return min(first, self.optimize_from_scan(first), key=lambda result: result.deviance)

    def make_default_start(self) -> Candidate:
        return Candidate(Structure(), self.space.convert_rbf(self.range, 1 / self.total_weight))

    def encode(self, parameters: Parameters) -> Candidate:
        """Return the candidate of a Matérn model with AR(1) errors and no warp."""
        kernel, gamma, correlation, *_ = parameters
        assert isinstance(kernel, MaternKernel)
        assert correlation
        result = self.make_default_start().with_structure(
            state_count=kernel.state_count, has_correlation=True
        )
        odds = correlation.partials[0] / (MAX_CORRELATION - correlation.partials[0])
        result.vector[:FIRST_FOCUS] = np.log(
            [kernel.unit_rate * self.range / kernel.bandwidth[0], gamma, odds]
        )
        return result

    def convert_rbf(self, rbf: Parameters) -> Candidate:
        """Return a Matérn model whose fit is about that of the rbf kernel."""
        return Candidate(Structure(), self.space.convert_rbf(rbf.kernel.bandwidth[0], rbf.gamma))

    def encode_focus(self, focus: Focus) -> tuple[float, ...]:
        ends = np.arcsinh((self.x[[0, -1]] - focus.center) / focus.width)
        share = max(focus.strength * (ends[1] - ends[0]) / self.range, 1e-15)
        return focus.center, math.log(focus.width), math.log(share)

    def decode(self, candidate: Candidate) -> Parameters:
        structure = candidate.structure
        rate, gamma, correlation, foci = self.space.decode(structure, candidate.vector)
        kind = MATERN_KERNELS[structure.state_count]
        return Parameters(
            kind(np.array([kind.unit_rate / rate])),
            min(gamma, self.max_gamma),
            Autoregression(np.array([correlation])) if structure.has_correlation else None,
            None,
            Warp(tuple([Focus(*focus) for focus in foci])) if foci else None,
            structure.has_trend,
        )


def count_bins(span: float, bandwidth: float, min_count: int) -> int:
    """Return how many bins resolve the rbf kernel's `bandwidth`."""
    return int(min(max(min_count, _BINS_PER_BANDWIDTH * span / bandwidth), ALL_POINTS // 2))


def _make_bins(series: Series, resolved_count: int, warp: Warp | None) -> tuple[Array, BinnedRows]:
    """Return bins so many that neither twice as many nor `resolved_count` explain more of y."""
    foci, count = warp.tables[0] if warp else None, min(resolved_count, _MAX_INITIAL_BIN_COUNT)
    while True:
        finer_count = max(2 * count, resolved_count)
        if series.is_binned and finer_count > series.point_count:
            series.sort()
        if 2 * count >= series.point_count or resolved_count == ALL_POINTS:
            table, row_count, square_sum = series.make_bins(series.point_count)
            return table, BinnedRows(row_count, square_sum)
        table, row_count, square_sum = series.make_bins(count, foci)
        finer_count = min(finer_count, max(2 * count, series.row_count // 4))
        finer, finer_row_count, finer_square_sum = series.make_bins(finer_count, foci)
        dof = finer_row_count - finer.shape[1]
        added_dof = row_count - table.shape[1] - dof
        if dof > 0 and added_dof > 0:
            z = _MAX_LACK_OF_FIT_Z * math.sqrt(2 / added_dof + 2 / dof)
            if (square_sum - finer_square_sum) * dof <= (1 + z) * finer_square_sum * added_dof:
                return table, BinnedRows(row_count, square_sum)
        if count >= _MAX_INITIAL_BIN_COUNT and not series.is_binned:
            points, row_count, _ = series.make_bins(series.point_count)
            if row_count == points.shape[1] and is_noise_free(*points[:2]):
                # No bins are fine enough, but one row from each is.
                table[:2] = points[
                    :2, points[0].searchsorted(table[0]).clip(0, points.shape[1] - 1)
                ]
                return table, BinnedRows(table.shape[1], 0.0)
        count *= 3


def make_binned_models(series: Series, min_count: int, warp: Warp | None = None) -> BinnedModels:
    table, source = _make_bins(series, min_count, warp)
    gap_count = (table[0, -1] - table[0, 0]) / series.spacing if series.spacing else 0
    return BinnedModels(table, source, max_rate=2 * max(table.shape[1], gap_count))
