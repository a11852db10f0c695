"""Curves with steps, corners and peaks, and the designs on which the studies sample them."""

import numpy as np
from problems import NOISE, Curve, Problem
from scipy.signal import lfilter


def compute_spectrum(x: np.ndarray) -> np.ndarray:
    peaks = (3, 0.2, 0.01), (2, 0.26, 0.015), (4, 0.55, 0.008), (1.5, 0.8, 0.03)
    return sum(height / (1 + ((x - center) / width) ** 2) for height, center, width in peaks)


SHAPES: dict[str, Curve] = {
    "sine": lambda x: np.sin(2 * np.pi * x),
    "bump": lambda x: np.sin(2 * np.pi * x) + np.exp(-100 * (x - 0.6) ** 2),
    "step": lambda x: np.tanh(15 * (x - 0.5)),
    "steep step": lambda x: np.tanh(30 * (x - 0.5)),
    "kink": lambda x: 4 * np.abs(x - 0.4),
    "root": lambda x: 2 * np.sqrt(x),
    "saturation": lambda x: 2 * x / (0.05 + x),
    "jump": lambda x: 1.5 * (x > 0.6) + np.sin(3 * x),
    "spike": lambda x: np.sin(4 * x) + 2.5 * np.exp(-2000 * (x - 0.3) ** 2),
    "doppler": lambda x: 3 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)),
    "heavisine": lambda x: 0.6 * (4 * np.sin(4 * np.pi * x) - np.sign(x - 0.3) - np.sign(0.72 - x)),
    "spectrum": compute_spectrum,
}
# No constant of the library was chosen on these. Keep it so: they check the others' results.
UNSEEN_SHAPES: dict[str, Curve] = {
    "hinge": lambda x: 6 * np.maximum(x - 0.55, 0),
    "plateau": lambda x: 2 * np.exp(-(((x - 0.5) / 0.25) ** 10)),
    "flare": lambda x: 3 * np.exp(-8 * np.abs(x - 0.25)) / (1 + np.exp(-150 * (x - 0.25))),
    "growth": lambda x: 4 * np.exp(9 * (x - 1)),
    "ringing": lambda x: 2.5 * np.exp(-5 * x) * np.sin(40 * x),
    "stairs": lambda x: 1.5 * np.floor(2.9 * x),
    "cusp": lambda x: 3 * np.abs(x - 0.65) ** 0.6,
    "resonance": lambda x: 0.12 * (x - 0.45) / ((x - 0.45) ** 2 + 0.03**2),
    "two peaks": lambda x: 2 * np.exp(-30 * (x - 0.3) ** 2) + 2 * np.exp(-900 * (x - 0.8) ** 2),
    "arch": lambda x: 4 * np.sqrt(x * (1 - x)),
    "logarithm": lambda x: 0.7 * np.log(x + 0.005),
    "slope and wave": lambda x: 3 * x + 0.5 * np.sin(20 * x),
}
JUMPS = {"jump": [0.6], "heavisine": [0.3, 0.72], "stairs": [1 / 2.9, 2 / 2.9]}


def make_problem(
    function: Curve, row_count: int, seed: int, is_skewed: bool = False, correlation: float = 0.0
) -> Problem:
    """x is sorted: uniform on [0, 1], or the square of that. The errors are AR(1) along it."""
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(row_count)) ** (1 + is_skewed)
    innovations = rng.normal(size=row_count + 200)
    errors = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], innovations)[200:]
    return Problem(x, function(x) + NOISE * errors, function(x))
