"""The fit with its data: a curve, a contour, a surface, or a panel per additive term."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np

from statlssvm_fast._fit_data import FitData
from statlssvm_fast._utils.typing import Array, BandKind
from statlssvm_fast._utils.validation import check_choice, check_count, is_integer
from statlssvm_fast.plotting._axes_utils import (
    AS_TEXT,
    CURVE_COLOR,
    PlottableFit,
    convert_to_coordinates,
    get_marker_style,
    label_axis,
    make_curve_grid,
    make_even_grid,
    repeat_medians,
    select_plotted_rows,
)

_OUTLIER_STYLE: dict[str, Any] = {
    "marker": "x",
    "color": "C3",
    "s": 22,
    "linewidths": 1,
    "label": "down-weighted",
}


def _draw_rows(fit: PlottableFit, ax: Any, column: int, heights: Array, span: Array) -> None:
    """Draw the rows. Outliers far outside the inliers and `span` are clipped and marked."""
    data = fit.data
    rows = select_plotted_rows(data)
    x, y = convert_to_coordinates(data, column, data.X[rows, column]), heights[rows]
    is_outlier = fit.data.is_outlier[rows]
    ax.scatter(x[~is_outlier], y[~is_outlier], color="0.3", **get_marker_style(len(rows)))
    if is_outlier.any():
        visible = np.append(y[~is_outlier], span)
        margin = 0.6 * np.ptp(visible)
        clipped = np.clip(y, visible.min() - margin, visible.max() + margin)
        if (inside := is_outlier & (clipped == y)).any():
            ax.scatter(x[inside], y[inside], **_OUTLIER_STYLE)
        for marker, is_clipped in (("^", y > clipped), ("v", y < clipped)):
            if is_clipped.any():
                is_first = marker == "^" or not (y > clipped).any()
                label = "down-weighted, off the scale" if is_first else None
                style = _OUTLIER_STYLE | {"marker": marker, "label": label}
                ax.scatter(x[is_clipped], clipped[is_clipped], **style)
    label_axis(ax.xaxis, data, column)


def _draw_curve(
    fit: PlottableFit, ax: Any, column: int, grain: int | None, band: str | None, level: float
) -> None:
    data, grid = fit.data, make_curve_grid(fit, column, grain)
    points = repeat_medians(data, len(grid))
    points[:, column] = grid
    x = convert_to_coordinates(data, column, grid)
    curve = fit.predict(data.make_inputs(points))
    span = curve
    if band:
        _, _, lower, upper = fit.band(data.make_inputs(points), level, kind=band)
        label, span = f"{100 * level:g}% {band} band", np.append(lower, upper)
        ax.fill_between(x, lower, upper, color=CURVE_COLOR, alpha=0.25, linewidth=0, label=label)
    _draw_rows(fit, ax, column, data.y, span)
    ax.plot(x, curve, color=CURVE_COLOR, label="fit")
    ax.set_ylabel(data.response_name or "y", **AS_TEXT)
    ax.legend(fontsize="small", framealpha=0.7, loc="best" if len(data.y) < 5000 else "upper right")


def _draw_terms(
    fit: PlottableFit, axes: Any, columns: list[int], grain: int | None, band: bool, level: float
) -> Any:
    data = fit.data
    if axes is None:
        width = min(len(columns), 2 if len(columns) == 4 else 3)
        height = -(-len(columns) // width)
        figure = plt.figure(figsize=(3.6 * width, 3 * height), layout="constrained")
        axes = [figure.add_subplot(height, width, 1)]
        axes += [
            figure.add_subplot(height, width, k + 1, sharey=axes[0]) for k in range(1, len(columns))
        ]
    axes = np.ravel(axes)
    if len(axes) < len(columns):
        raise ValueError(f"{len(columns)} terms need as many axes, but ax holds {len(axes)}.")
    grids = [make_curve_grid(fit, column, grain) for column in columns]
    rows, count = select_plotted_rows(data), max(map(len, grids))
    points = np.vstack([repeat_medians(data, count), data.X[rows]])
    for column, grid in zip(columns, grids, strict=True):
        points[: len(grid), column] = grid
    terms = fit.components(data.make_inputs(points), level)
    for ax, column, grid in zip(axes, columns, grids, strict=False):
        x = convert_to_coordinates(data, column, grid)
        (center, lower, upper) = (part[: len(grid)] for part in terms[column][1:])
        partial_residuals = data.y - data.fitted
        partial_residuals[rows] += terms[column].center[count:]
        if band:
            ax.fill_between(x, lower, upper, color=CURVE_COLOR, alpha=0.25, linewidth=0)
        _draw_rows(fit, ax, column, partial_residuals, center)
        ax.plot(x, center, color=CURVE_COLOR)
        ax.set_ylabel(f"effect on {data.response_name or 'y'}", **AS_TEXT)
    return axes


def _draw_surface(fit: PlottableFit, ax: Any, columns: Sequence[int], grain: int) -> None:
    data, rows = fit.data, select_plotted_rows(fit.data)
    mesh = np.meshgrid(*(make_even_grid(data, column, grain) for column in columns))
    points = repeat_medians(data, grain**2)
    points[:, columns] = np.stack(mesh, axis=-1).reshape(-1, 2)
    heights = fit.predict(data.make_inputs(points)).reshape(grain, grain)

    def convert_to_floats(column: int, values: Array) -> Array:
        coordinates = convert_to_coordinates(data, column, values)
        return (
            matplotlib.dates.date2num(coordinates) if coordinates.dtype.kind == "M" else coordinates
        )

    grid = [convert_to_floats(column, values) for column, values in zip(columns, mesh, strict=True)]
    scatter = [convert_to_floats(column, data.X[rows, column]) for column in columns]
    response, style = data.response_name or "y", get_marker_style(len(rows))
    if ax.name == "3d":
        ax.plot_surface(*grid, heights, cmap="viridis", alpha=0.8, linewidth=0)
        ax.scatter(*scatter, data.y[rows], color="0.15", **style)
        ax.set_zlabel(response, **AS_TEXT)
        ax.set_box_aspect(None, zoom=0.88)
    else:
        filled = ax.contourf(*grid, heights, levels=14, cmap="viridis")
        ax.scatter(*scatter, color="white", edgecolors="0.15", **(style | {"linewidths": 0.4}))
        ax.figure.colorbar(filled, ax=ax).set_label(response, **AS_TEXT)
    if (is_outlier := fit.data.is_outlier[rows]).any():
        levels = [data.y[rows][is_outlier]] if ax.name == "3d" else []
        ax.scatter(*(values[is_outlier] for values in scatter), *levels, **_OUTLIER_STYLE)
    for axis, column in zip((ax.xaxis, ax.yaxis), columns, strict=True):
        label_axis(axis, data, column)


def _resolve_columns(data: FitData, inputs: Any) -> list[int]:
    names, columns = data.names, []
    for item in [inputs] if np.ndim(inputs) == 0 else inputs:
        if not (item in names or (is_integer(item) and 0 <= item < len(names))):
            raise ValueError(
                f"inputs holds {item!r}; use names from {list(names)}, or their positions."
            )
        columns.append(names.index(item) if item in names else int(item))
    if not columns or len(set(columns)) < len(columns):
        raise ValueError(f"inputs must name different inputs, but is {inputs!r}.")
    return columns


def _select_relevant_columns(fit: PlottableFit, count: int) -> list[int]:
    """Return up to `count` non-constant columns with the largest ratio of spread to bandwidth."""
    data = fit.data
    relevance = data.spreads / fit.bandwidth
    order = np.argsort(-relevance, kind="stable")
    return sorted(order[: min(count, np.count_nonzero(relevance) or 1)].tolist())


def plot_fit(
    fit: PlottableFit,
    ax: Any = None,
    *,
    kind: Literal["auto", "curve", "contour", "surface", "terms"] = "auto",
    inputs: str | int | Iterable[str | int] | None = None,
    grain: int | None = None,
    band: BandKind | bool | None = True,
    level: float = 0.95,
) -> Any:
    """Draw the fit with its data.

    Parameters
    ----------
    fit : Fit
    ax : Axes, optional
        Those of a new figure by default. For additive terms, a sequence of them.
    kind : {"auto", "curve", "contour", "surface", "terms"}
        "auto" is "terms" for an additive fit, a curve for one input, and a contour for two, or a
        surface on 3-D axes.
    inputs : names or indices, optional
        By default all terms, or the inputs with the shortest bandwidths for their spread. The
        other inputs are held at their medians.
    grain : int, optional
        The number of grid points along each input.
    band : bool or {"simultaneous", "pointwise", "prediction"}
        True is a simultaneous band about a curve, and pointwise bands about terms.
    level : float
        The band's confidence level.

    Returns
    -------
    Axes
        An array of them for additive terms.

    Examples
    --------
    >>> ls.plotting.plot_fit(ls.fit(x, y), band="pointwise").get_xlabel()
    'x'
    """
    check_choice("kind", kind, ("auto", "curve", "contour", "surface", "terms"))
    grain = None if grain is None else check_count("grain", grain, 2)
    data, is_3d = fit.data, getattr(ax, "name", None) == "3d"
    active_count = np.isfinite(fit.bandwidth).sum()
    if kind == "auto" and fit.amplitude is not None and active_count > 1 and not is_3d:
        kind = "terms"
    max_count = {"curve": 1, "terms": len(data.names)}.get(kind, 2)
    if inputs is None:
        columns = _select_relevant_columns(fit, max_count)
    else:
        columns = _resolve_columns(data, inputs)
    if kind == "auto":
        kind = "curve" if len(columns) == 1 else "surface" if is_3d else "contour"
    if isinstance(band, str) and kind != "curve" and (kind, band) != ("terms", "pointwise"):
        raise ValueError(f'band={band!r} needs kind="curve", but kind is {kind!r}.')
    if kind == "terms":
        return _draw_terms(fit, ax, columns, grain, bool(band), level)

    if len(columns) != (expected := 1 if kind == "curve" else 2):
        raise ValueError(f"kind={kind!r} draws {expected} of the inputs: name them with inputs=.")
    if ax is None:
        ax = plt.figure(layout="constrained").add_subplot(
            projection="3d" if kind == "surface" else None
        )
    elif (kind == "surface") != is_3d:
        raise ValueError(f'Only kind="surface" has axes with projection="3d"; kind is {kind!r}.')
    if kind == "curve":
        # For out-of-core data, a band is thinner than the line.
        default = fit.band_kinds[0] if data.row_count == len(data.y) else None
        _draw_curve(fit, ax, columns[0], grain, default if band is True else band or None, level)
    else:
        _draw_surface(fit, ax, columns, grain or 80)
    if len(columns) < active_count:
        ax.set_title("other inputs at their medians", fontsize="small")
    return ax
