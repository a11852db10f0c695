"""Shared plotting utilities: the protocol of a fit, row selection, grids and axis labels."""

from datetime import UTC
from typing import Any, Protocol

import matplotlib.dates
import numpy as np

from statlssvm_fast._band import Band
from statlssvm_fast._fit_data import FitData
from statlssvm_fast._kernels.warp import Focus
from statlssvm_fast._utils.typing import Array, BandKind, Indices

# Names come from the user, so a "$" in one is a dollar sign and does not start a formula.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
CURVE_COLOR = "C0"
_MAX_MARKER_COUNT = 20_000


class PlottableFit(Protocol):
    """The public members of `Fit` that the plots use. `Fit.plot` imports this package."""

    @property
    def data(self) -> FitData: ...
    @property
    def bandwidth(self) -> Array: ...
    @property
    def warp(self) -> tuple[Focus, ...] | None: ...
    @property
    def amplitude(self) -> Array | None: ...
    @property
    def sigma(self) -> float: ...
    @property
    def band_kinds(self) -> tuple[BandKind, ...]: ...
    def predict(self, X: Any) -> Array: ...
    def band(self, X: Any, level: float, *, kind: Any) -> Band: ...
    def components(self, X: Any, level: float) -> list[Band]: ...


def select_plotted_rows(data: FitData) -> Indices:
    if len(data.y) > _MAX_MARKER_COUNT:
        return np.random.default_rng(0).choice(len(data.y), _MAX_MARKER_COUNT, replace=False)
    return np.arange(len(data.y))


def get_marker_style(count: int) -> dict[str, Any]:
    return {
        "s": float(np.clip(2500 / count**0.9, 2, 18)),
        "alpha": float(np.clip(12 / count**0.5, 0.2, 0.7)),
        "linewidths": 0,
        "rasterized": count > 2000,
    }


def convert_to_coordinates(data: FitData, column: int, values: Array) -> Any:
    """Return dates for a column of dates. Durations stay in seconds, which Matplotlib can draw."""
    is_duration = data.kinds[column] == "duration"
    return values if is_duration else np.asarray(data.decode_column(column, values))


def label_axis(axis: Any, data: FitData, column: int) -> None:
    if data.kinds[column] == "date":
        locator = matplotlib.dates.AutoDateLocator(tz=UTC)  # not rcParams["timezone"]
        axis.set_major_locator(locator)
        axis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator, tz=UTC))
    suffix = (
        " (s)" if data.kinds[column] == "duration" else " (UTC)" if data.time_zones[column] else ""
    )
    axis.set_label_text(data.names[column] + suffix, **AS_TEXT)


def make_even_grid(data: FitData, column: int, count: int) -> Array:
    low, high = data.X[:, column].min(), data.X[:, column].max()
    return np.linspace(low, high, count) if high > low else np.linspace(low - 0.5, low + 0.5, count)


def make_curve_grid(fit: PlottableFit, column: int, grain: int | None) -> Array:
    """The default grid resolves the bandwidth, and includes quantiles in case of outliers in x."""
    if grain is not None:
        return make_even_grid(fit.data, column, grain)
    values = fit.data.X[:, column]
    count = int(np.clip(6 * np.ptp(values) / fit.bandwidth[column], 200, 20_000))
    quantiles = np.quantile(values[select_plotted_rows(fit.data)], np.linspace(0, 1, 100))
    grids = [make_even_grid(fit.data, column, count), quantiles]
    for center, width, strength, index in fit.warp or ():
        if index == column:
            bounds = np.array([values.min(), values.max()])
            center -= fit.data.origins[column]
            ends = np.arcsinh((bounds - center) / width)
            count = int(np.clip(6 * strength * np.ptp(ends) / fit.bandwidth[column], 100, 5000))
            grids.append(
                np.clip(center + width * np.sinh(np.linspace(ends[0], ends[1], count)), *bounds)
            )
    return np.unique(np.concatenate(grids))


def repeat_medians(data: FitData, count: int) -> Array:
    return np.tile(np.median(data.X, axis=0), (count, 1))
