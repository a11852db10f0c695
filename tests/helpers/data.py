"""Seeded test data. `n` is the row count and `d` the feature count."""

import numpy as np
from scipy.signal import lfilter

from helpers.cases import make_kernel


def evaluate_bump(x):
    return np.sin(2 * np.pi * x) + np.exp(-100 * (x - 0.6) ** 2)


def make_curve_data(n=200, seed=0, noise=0.3, curve=evaluate_bump):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, curve(x) + noise * rng.normal(size=n)


def evaluate_surface(X):
    return np.sin(4 * X[:, 0]) * (1 + X[:, -1]) + X[:, -1] ** 2


def make_surface_data(n=120, d=2, seed=0, noise=0.2):
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X, evaluate_surface(X) + noise * rng.normal(size=n)


def evaluate_two_scales(x):
    return 3 * np.sin(3 * x) + 0.5 * np.sin(70 * x)


def make_problem(name, d, weighted, n=70, gamma=30.0):
    X, y = make_surface_data(n, d)
    rng = np.random.default_rng(1)
    settings = {"kernel": name, "bandwidth": rng.uniform(0.15, 0.3, d) * d, "gamma": gamma}
    if "amplitude" in make_kernel(name, np.ones(d)).hyperparameter_names:
        settings["amplitude"] = rng.uniform(0.2, 2, d)
    if weighted:
        settings["weights"] = rng.uniform(0.1, 3, n)
    return X + 2, y + 5, settings


EDGE_CASE_LAYOUTS = {
    "ties": lambda x: np.round(x, 1),
    "gap": lambda x: x + 1e3 * (x > 0.5),
    "outliers": lambda x: np.append(x[2:], [-1e7, 1e12]),
    "clustered": lambda x: x**8,
    "offset": lambda x: x + 1.7e9,
}


def make_autoregressive_errors(coefficients, n, seed):
    values = lfilter(
        [1],
        np.append(1, -np.array(coefficients)),
        np.random.default_rng([seed, 2]).normal(size=n + 200),
    )
    return 0.3 * values[200:] / values.std()


def make_correlated_series(coefficients, n=500, seed=0):
    x = np.sort(np.random.default_rng(seed).random(n))
    return x, evaluate_bump(x) + make_autoregressive_errors(coefficients, n, seed)


def make_autoregressive_noise(n, correlation, rng):
    """Return AR(1) errors of variance 1."""
    innovations = rng.normal(size=n + 200)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], innovations)[200:]
