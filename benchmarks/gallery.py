"""Draws the default fit and band on one sheet, for real curves and for few, uneven points.

Usage: python benchmarks/gallery.py gallery.png
"""

import sys
from collections.abc import Iterator

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from problems import TABLES

import statlssvm_fast as ls

# The input, the response, and the column of the groups, if any.
REAL_CURVES = {
    "co2": ("date", "co2", None),
    "wmap": ("ell", "cl", None),
    "ethanol": ("equivalence_ratio", "nox", None),
    "global_temp": ("year", "anomaly", None),
    "melbourne_temperature": ("date", "min_temp", None),
    "air_passengers": ("time", "value", None),
    "uk_driver_deaths": ("time", "value", None),
    "discoveries": ("time", "value", None),
    "menarche": ("Age", "Menarche", None),
    "eckerle4": ("wavelength", "transmittance", None),
    "dnase": ("conc", "density", "Run"),
    "chick_weight": ("Time", "weight", "Chick"),
}
GROUPS_PER_TABLE = 5


def load_curves(with_groups: bool = True) -> Iterator[tuple[str, pd.Series, pd.Series]]:
    for name, (x, y, group) in REAL_CURVES.items():
        if (path := next(TABLES.glob(f"*/{name}.csv"), None)) is None:
            continue
        frame = pd.read_csv(path, parse_dates=["date"] if x == "date" else None)
        if name == "menarche":
            frame[y] /= frame["Total"]
        yield name, frame[x], frame[y]
        if group and with_groups:
            parts = list(frame.groupby(group))
            for key, part in parts[:: len(parts) // GROUPS_PER_TABLE][:GROUPS_PER_TABLE]:
                yield f"{name} {key}", part[x], part[y]
    for path in sorted(TABLES.glob("manual/*.csv")):
        if (frame := pd.read_csv(path)).shape[1] == 2:
            yield path.stem, frame.iloc[:, 0], frame.iloc[:, 1]


def generate_small_curves() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    times = np.array([0, 0.25, 0.57, 1.12, 2.02, 3.82, 5.1, 7.03, 9.05, 12.12, 24.37])
    nights = np.sort(np.repeat(rng.uniform(0, 100, 12), 4) + rng.random(48))
    gap = np.append(rng.uniform(0, 0.3, 12), rng.uniform(0.75, 1, 12))
    cases = {
        "rise and decay": (times, lambda x: 10 * (np.exp(-0.08 * x) - np.exp(-1.6 * x)), 0.4),
        "log doses": (np.repeat(np.logspace(-3, 3, 13), 3), lambda x: 100 * x / (x + 0.3), 3),
        "five doses": (np.repeat([0, 0.1, 0.3, 1, 3], 10), lambda x: 2 * x / (x + 0.2), 0.3),
        "light curve": (nights, lambda x: np.exp(-x / 30) / (1 + np.exp(20 - x)), 0.01),
        "gap": (gap, lambda x: np.sin(4 * x), 0.1),
        "eight points": (rng.random(8), lambda x: np.exp(2 * x), 0.3),
        "noise-free sine": (rng.random(10), lambda x: np.sin(6 * x), 0),
        "pure noise": (rng.random(25) ** 2, np.zeros_like, 1),
        "lognormal x": (rng.lognormal(0, 2, 50), np.log, 0.3),
        "short step": (rng.random(30), lambda x: 1.0 * (x > 0.4), 0.08),
        "one outlier": (np.linspace(0, 1, 50), lambda x: np.sin(6 * x) + 4 * (x == x[30]), 0.1),
        "far point": (np.append(rng.random(20), 8), lambda x: np.tanh(3 * x), 0.05),
    }
    for name, (x, function, sigma) in cases.items():
        yield name, x, function(x) + sigma * rng.normal(size=len(x))


def describe_model(fit: ls.Fit) -> str:
    parts = [fit.kernel, f"{fit.dof:.1f} dof"]
    parts += [f"{len(fit.warp)} foci"] if fit.warp else []
    parts += ["trend"] if fit.trend is not None else []
    return ", ".join(parts + (["AR"] if fit.autoregression is not None else []))


def main() -> None:
    curves = [*load_curves(), *generate_small_curves()]
    row_count = -(-len(curves) // 7)
    figure, axes = plt.subplots(row_count, 7, figsize=(26, 3 * row_count), layout="constrained")
    for ax, (name, x, y) in zip(axes.flat, curves, strict=False):
        fit = ls.fit(x, y)
        fit.plot(ax)
        ax.set(title=f"{name}\n{describe_model(fit)}", xlabel="", ylabel="")
        ax.legend().remove()
    figure.savefig(sys.argv[1], dpi=75)


if __name__ == "__main__":
    main()
