"""Plots of a fit. Nothing here calls ``show`` or changes Matplotlib's settings."""

from statlssvm_fast.plotting._diagnostics import plot_diagnostics
from statlssvm_fast.plotting._fit import plot_fit

__all__ = ["plot_diagnostics", "plot_fit"]
