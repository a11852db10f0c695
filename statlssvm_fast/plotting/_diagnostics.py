"""Four diagnostic plots of the residuals."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import ndtri

from statlssvm_fast._noise.correlation import compute_autocorrelation
from statlssvm_fast.plotting._axes_utils import (
    CURVE_COLOR,
    PlottableFit,
    get_marker_style,
    select_plotted_rows,
)


def _set_labels(ax: Any, x: str, y: str, title: str) -> None:
    ax.set(xlabel=x, ylabel=y)
    ax.set_title(title, fontsize="small")


def plot_diagnostics(fit: PlottableFit, axes: Any = None) -> Any:
    """Plot the residuals and their size against the fit, their quantiles and autocorrelation.

    Parameters
    ----------
    fit : Fit
    axes : four Axes, optional
        Those of a new figure by default.

    Returns
    -------
    ndarray of Axes
        Or `axes`, if given.

    Examples
    --------
    >>> ls.plotting.plot_diagnostics(ls.fit(x, y)).shape
    (2, 2)
    """
    if axes is None:
        _, axes = plt.subplots(2, 2, figsize=(8, 6.4), layout="constrained")
    if np.size(axes) != 4:
        raise ValueError(f"The diagnostics need 4 axes, but got {np.size(axes)}.")
    residual_ax, scale_ax, qq_ax, lag_ax = np.ravel(axes)
    rows = select_plotted_rows(fit.data)
    rows = rows[~fit.data.is_outlier[rows]]
    fitted, style = fit.data.fitted[rows], get_marker_style(len(rows)) | {"color": "0.3"}
    residuals = (fit.data.y[rows] - fitted) * np.sqrt(fit.data.weights[rows]) / (fit.sigma or 1.0)

    residual_ax.scatter(fitted, residuals, **style)
    residual_ax.axhline(0, color=CURVE_COLOR)
    _set_labels(residual_ax, "fitted value", "residual / sigma", "Residuals against fitted values")
    scale_ax.scatter(fitted, np.sqrt(np.abs(residuals)), **style)
    _set_labels(scale_ax, "fitted value", "√|residual / sigma|", "Scale against location")
    qq_ax.scatter(ndtri((np.arange(len(rows)) + 0.5) / len(rows)), np.sort(residuals), **style)
    qq_ax.axline((0, 0), slope=1, color=CURVE_COLOR)
    _set_labels(qq_ax, "normal quantile", "residual / sigma", "Normal Q–Q plot")

    ordered = fit.data.ordered_residuals / (fit.sigma or 1.0)
    lags = range(1, min(len(ordered), 21))
    lag_ax.axhspan(
        *np.array([-1.96, 1.96]) / len(ordered) ** 0.5, color=CURVE_COLOR, alpha=0.25, linewidth=0
    )
    lag_ax.vlines(lags, 0, [compute_autocorrelation(ordered, lag) for lag in lags], color="0.3")
    lag_ax.xaxis.get_major_locator().set_params(integer=True)
    _set_labels(lag_ax, "lag", "autocorrelation", "Residual autocorrelation")
    return axes
