"""The error of tuned fits, on simulated and public data."""

import numpy as np
import pandas as pd
import pytest
from helpers.assertions import compute_rmse
from helpers.data import (
    evaluate_bump,
    evaluate_surface,
    evaluate_two_scales,
    make_curve_data,
    make_surface_data,
)

import statlssvm_fast as ls
from statlssvm_fast._solvers import cost_model


@pytest.mark.parametrize(
    "options", [{}, {"solver": "dense"}, {"kernel": "matern52"}, {"kernel": "gauss4"}]
)
def test_two_scales_on_one_input(options):
    x, y = make_curve_data(400, curve=evaluate_two_scales)
    assert compute_rmse(ls.fit(x, y, **options).fitted, evaluate_two_scales(x)) < 0.15


@pytest.mark.parametrize(
    ("n", "cycles", "size"), [(5000, 200, 0.4), (100_000, 3000, 0.5), (100_000, 60, 0.05)]
)
@pytest.mark.simd
def test_short_scale_is_resolved_in_a_long_series(n, cycles, size):
    def curve(x):
        return 3 * x**2 + size * np.sin(2 * np.pi * cycles * x)

    x, y = make_curve_data(n, curve=curve)
    assert compute_rmse(ls.fit(x, y).fitted, curve(x)) < 0.5 * size


@pytest.mark.parametrize(
    "fine_component",
    [lambda X: np.sin(70 * X[:, 0]), lambda X: 1.5 * np.sin(25 * X[:, 0]) * np.sin(25 * X[:, 1])],
)
def test_two_scales_on_two_inputs(fine_component):
    rng = np.random.default_rng(0)
    X = rng.random((900, 2))
    truth = 4 * np.sin(3 * X[:, 0]) + X[:, 1] + 0.5 * fine_component(X)
    assert compute_rmse(ls.fit(X, truth + 0.2 * rng.normal(size=900)).fitted, truth) < 0.14


@pytest.mark.parametrize(("n", "d"), [(200, 1), (30_000, 1), (200, 2), (150, 8)])
def test_pure_noise_gives_a_nearly_constant_fit(n, d):
    magnitudes = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        magnitudes.append(ls.fit(rng.random((n, d)), rng.normal(size=n)).fitted.std() * n**0.5)
    assert np.median(magnitudes) < 1.5
    assert max(magnitudes) < 5


def test_irrelevant_inputs_get_wide_bandwidths():
    X, y = make_surface_data(300, 5)
    fit = ls.fit(X, y, kernel="rbf")
    assert fit.bandwidth[1:4].min() > 4 * fit.bandwidth[[0, 4]].max()


@pytest.mark.parametrize("n", [250, 3000])
@pytest.mark.parametrize("seed", range(3))
def test_additive_terms_get_their_own_scale_and_amplitude(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 4))
    truth = np.sin(14 * X[:, 0]) + 2 * X[:, 1] + 4 * (X[:, 2] - 0.5) ** 2
    fit = ls.fit(X, truth + 0.3 * rng.normal(size=n), kernel="additive")
    assert fit.bandwidth[0] < 0.5 * fit.bandwidth[1:3].min()
    assert fit.amplitude[3] < 0.02 * fit.amplitude[:3].min()
    assert (
        compute_rmse(fit.fitted, truth) < 0.3 * (35 / n) ** 0.5
    )  # about 15 dof, plus sampling error


@pytest.mark.parametrize("n", [300, 50_000])
@pytest.mark.parametrize("distance", [50, 1e9, -1e18])
def test_rmse_is_stable_with_a_distant_outlier_or_gap(n, distance):
    x, y = make_curve_data(n)
    baseline = compute_rmse(ls.fit(x, y).fitted, evaluate_bump(x))
    assert (
        compute_rmse(ls.fit(np.append(x, distance), np.append(y, 0)).predict(x), evaluate_bump(x))
        < 1.1 * baseline
    )
    if distance > 0:
        split = ls.fit(np.append(x, x + distance), np.append(y, y))
        baseline = compute_rmse(ls.fit(x, y, kernel="rbf").fitted, evaluate_bump(x))
        assert compute_rmse(split.predict(x), evaluate_bump(x)) < 1.1 * baseline


@pytest.mark.parametrize(("n", "name"), [(200, "auto"), (1500, "rbf"), (1500, "additive")])
def test_rmse_is_stable_with_a_distant_outlier_in_several_inputs(n, name):
    X, y = make_surface_data(n)
    baseline = compute_rmse(ls.fit(X, y, kernel=name).fitted, evaluate_surface(X))
    fit = ls.fit(np.vstack([X, [1e9, 0.5]]), np.append(y, 0), kernel=name)
    assert compute_rmse(fit.predict(X), evaluate_surface(X)) < 1.2 * baseline


def test_co2_fit_resolves_annual_cycle(read_table):
    co2 = read_table("co2")
    dates, is_held_out = (
        pd.to_datetime(co2["date"]),
        np.random.default_rng(0).random(len(co2)) < 0.2,
    )
    fit = ls.fit(dates[~is_held_out], co2["co2"][~is_held_out])
    assert compute_rmse(fit.predict(dates[is_held_out]), co2["co2"][is_held_out]) < 0.45


def test_electricity_demand_fit_resolves_daily_cycle(read_table):
    demand = read_table("vic_elec_demand")
    assert ls.fit(pd.to_datetime(demand["time"]), demand["demand"]).r_squared > 0.95


def make_two_scale_data(n, seed=0):
    """Return a trend plus an oscillation that a small random subsample cannot resolve."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, 3))
    truth = 3 * X[:, 2] + np.sin(60 * X[:, 0]) * np.sin(60 * X[:, 1])
    return X, truth + 0.3 * rng.normal(size=n), truth


def test_composite_likelihood_resolves_the_short_scale():
    (X, y, _), (Z, _, truth) = make_two_scale_data(12_000), make_two_scale_data(500, 1)
    assert compute_rmse(ls.fit(X, y).predict(Z), truth) < 0.3
    assert compute_rmse(ls.fit(X[:800], y[:800]).predict(Z), truth) > 0.45


def test_rmse_is_stable_across_tuning_threshold(monkeypatch):
    (X, y), Z = make_surface_data(1500, 4), make_surface_data(500, 4, 1)[0]
    exact = compute_rmse(ls.fit(X, y).predict(Z), evaluate_surface(Z))
    monkeypatch.setattr(cost_model, "MAX_FULLY_TUNED_ROW_COUNT", 1000)
    assert compute_rmse(ls.fit(X, y).predict(Z), evaluate_surface(Z)) < 1.05 * exact
