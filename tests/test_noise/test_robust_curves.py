"""Robust fits of one input: runs of outliers, narrow peaks and uneven noise."""

import numpy as np
import pytest
from helpers.assertions import compute_rmse

import statlssvm_fast as ls

WEIGHT_FUNCTIONS = ["huber", "hampel", "logistic", "myriad"]


def make_run_data(length=12, period=150, shift=-5.0, variant=""):
    """Return x, y, the curve and the mask of the runs. The first run starts at the first row."""
    rng, index = np.random.default_rng(0), np.arange(1500)
    x = np.sort(rng.uniform(0, 1500, 1500)) if variant == "uneven" else 1.0 * index
    curve, is_run = np.sin(x / 120), index % period < length
    y = curve + rng.normal(0, 0.1, 1500)
    if variant == "alternating":
        shift = shift * (-1) ** (index // period)
    elif variant == "scattered":
        shift = shift * rng.uniform(0.3, 3, 1500)
    elif variant == "stuck":
        shift = shift - y
    elif variant == "isolated":
        y += (rng.random(1500) < 0.1) * rng.normal(0, 15, 1500)
    return x, y + is_run * shift, curve, is_run


def make_peak_data(n=300, width=0.015, height=1.0, is_even=True, seed=0):
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 1, n) if is_even else rng.random(n)
    curve = x + height * np.exp(-0.5 * ((x - 0.6) / width) ** 2)
    return x, curve + rng.normal(0, 0.005, n), curve


def make_uneven_noise_data(n=500, seed=0, decimals=15):
    rng = np.random.default_rng(seed)
    x = rng.random(n).round(decimals)
    return x, np.sin(6 * x) + rng.normal(0, 0.05 + 0.6 * x**2)


@pytest.mark.parametrize("name", WEIGHT_FUNCTIONS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"length": 5},
        {"length": 30, "period": 100},
        {"length": 100, "period": 600, "shift": 1.0},
        {"period": 1500},
        *({"variant": v} for v in ("uneven", "alternating", "scattered", "stuck", "isolated")),
    ],
    ids=str,
)
def test_runs_of_outliers_are_ignored(name, settings):
    x, y, curve, _ = make_run_data(**settings)
    assert compute_rmse(ls.fit(x, y, robust=name).fitted, curve) < 0.03


@pytest.mark.parametrize("options", [{"kernel": "rbf"}, {"bandwidth": 200, "gamma": 100}])
def test_runs_get_zero_weight_in_any_row_order(options):
    order = np.random.default_rng(1).permutation(1500)
    x, y, curve, is_run = (values[order] for values in make_run_data())
    fit = ls.fit(x, y, robust="huber", **options)
    assert compute_rmse(fit.fitted, curve) < 0.03
    assert not fit.weights[is_run].any()
    assert fit.sigma == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize(
    "evaluate_curve",
    [
        lambda x: x > 0.9,
        lambda x: x * 5 % 1 < 0.5,
        lambda x: abs(x - 0.5) < 0.1,
        lambda x: x * 6 % 1,
    ],
    ids=["step", "square wave", "plateau", "sawtooth"],
)
def test_jumps_of_the_curve_are_not_runs(evaluate_curve):
    x = np.linspace(0, 0.999, 600)
    curve = 1.0 * evaluate_curve(x)
    y = curve + np.random.default_rng(0).normal(0, 0.05, 600)
    assert (
        np.mean(np.abs(ls.fit(x, y, robust="hampel").fitted - curve) > 0.3) <= 0.03
    )  # 2 rows a jump


@pytest.mark.parametrize("name", WEIGHT_FUNCTIONS)
@pytest.mark.parametrize("kernel", ["auto", "rbf"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"seed": 2},
        {"height": -1.0, "width": 0.007},
        {"is_even": False},
        {"n": 50, "width": 0.05},
        {"n": 3000, "width": 0.0015},
    ],
    ids=str,
)
def test_clean_narrow_peak_is_fitted_as_by_a_plain_fit(name, kernel, settings):
    x, y, curve = make_peak_data(**settings)
    robust_error, plain_error = (
        np.abs(ls.fit(x, y, kernel=kernel, robust=robust).fitted - curve).max()
        for robust in (name, None)
    )
    assert robust_error < 2 * plain_error


def test_peak_is_kept_beside_a_run_of_its_height():
    x, y, curve = make_peak_data()
    y[60:72] += 1
    y[[20, 178, 250]] -= 3
    assert np.abs(ls.fit(x, y, robust="hampel").fitted - curve).max() < 0.03


@pytest.mark.parametrize("name", WEIGHT_FUNCTIONS)
@pytest.mark.parametrize("settings", [{"n": 200}, {}, {"n": 3000}, {"decimals": 1}], ids=str)
def test_uneven_noise_is_not_downweighted(name, settings):
    fractions = []
    for seed in range(5):
        x, y = make_uneven_noise_data(seed=seed, **settings)
        fractions.append(np.mean(ls.fit(x, y, robust=name).weights[x > 0.8] < 0.5))
    # The logistic function halves the weight of 5.5% of normal errors.
    assert np.mean(fractions) < (0.1 if name == "logistic" else 0.05)


def test_outliers_in_low_noise_are_rejected_also_after_loading(tmp_path):
    x, y = make_uneven_noise_data()
    rows = np.flatnonzero(x < 0.2)[::10]
    y[rows] += 0.4
    fit = ls.fit(x, y, robust="hampel")
    assert not fit.weights[rows].any()
    fit.save(tmp_path / "model")
    assert ls.load(tmp_path / "model").sigma == pytest.approx(fit.sigma, rel=1e-9)


def test_reweighting_converges_where_the_scale_alternates():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.random(200)
        y = np.sin(6 * x) + (0.05 + 0.5 * (x > 0.7)) * rng.normal(size=200)
        assert ls.fit(x, y, robust="hampel").converged
