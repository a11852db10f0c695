"""The default model of one input: its kernel, warp, trend and errors."""

import numpy as np
import pandas as pd
import pytest
from helpers.assertions import compute_rmse, is_covered
from helpers.data import make_autoregressive_noise
from matplotlib import cbook
from scipy.interpolate import make_smoothing_spline

import statlssvm_fast as ls


def fit_spline(x, y):
    """Return SciPy's smoothing spline, with ties averaged and x scaled to [0, 30]."""
    knots, indices, counts = np.unique(x, return_inverse=True, return_counts=True)
    scale = 30 / np.ptp(knots)
    spline = make_smoothing_spline(
        (knots - knots[0]) * scale, np.bincount(indices, y) / counts, counts
    )
    return lambda points: spline((points - knots[0]) * scale)


@pytest.mark.parametrize("function", [lambda x: np.sin(6 * x), lambda x: 8 * (x - 0.4) ** 2])
@pytest.mark.parametrize("row_count", [200, 30_000])
def test_smooth_curves_keep_the_plain_rbf_fit(function, row_count):
    plain_count = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.random(row_count)
        y = function(x) + rng.normal(0, 0.3, row_count)
        plain_count += np.array_equal(
            ls.fit(x, y).predict(x[:9]), ls.fit(x, y, kernel="rbf").predict(x[:9])
        )
    assert plain_count >= 18


@pytest.mark.parametrize(
    ("function", "max_ratio"),
    [
        (lambda x: np.tanh(30 * (x - 0.5)), 0.75),
        (lambda x: 2 * x / (0.05 + x), 0.75),
        (lambda x: 1.5 * (x > 0.6) + np.sin(3 * x), 0.6),
        (lambda x: np.sin(4 * x) + 2.5 * np.exp(-2000 * (x - 0.3) ** 2), 0.75),
        (lambda x: 1.5 * np.floor(2.9 * x), 0.65),
    ],
)
@pytest.mark.parametrize("row_count", [200, 20_000])
def test_warps_beat_one_bandwidth_on_steps_and_peaks(function, max_ratio, row_count):
    errors = []
    for seed in range(12 if row_count < 1000 else 3):
        rng = np.random.default_rng(seed)
        x = rng.random(row_count)
        y = function(x) + rng.normal(0, 0.3, row_count)
        fits = ls.fit(x, y), ls.fit(x, y, kernel="rbf")
        errors.append([compute_rmse(fit.fitted, function(x)) for fit in fits])
    default, plain = np.mean(errors, axis=0)
    assert default < max_ratio * plain


@pytest.mark.parametrize("sign", [1, -1])
def test_doses_over_six_decades(sign):
    x = np.repeat(np.logspace(-3, 3, 13), 3)
    truth, errors = 100 * x / (x + 0.3), []
    for seed in range(10):
        y = truth + np.random.default_rng(seed).normal(0, 3, len(x))
        errors.append(compute_rmse(ls.fit(sign * x, y).fitted, truth))
    assert np.mean(errors) < 2


def test_lognormal_input():
    errors, covered = [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(0, 2, 2000)
        fit = ls.fit(x, np.log(x) + rng.normal(0, 0.3, 2000))
        errors.append(compute_rmse(fit.fitted, np.log(x)))
        covered.append(is_covered(fit.band(), np.log(x)).all())
    assert np.quantile(errors, 0.9) < 0.03
    assert np.mean(covered) >= 0.8


@pytest.mark.parametrize("name", ["eckerle4", "dnase"])
def test_held_out_doses_are_predicted_as_well_as_by_a_spline(name, read_table):
    x, y = read_table(name).to_numpy(float).T[-2:]
    errors = []
    for value in np.unique(x)[1:-1]:
        kept = x != value
        predictions = (
            ls.fit(x[kept], y[kept]).predict([value])[0],
            fit_spline(x[kept], y[kept])(value),
        )
        errors.append(y[~kept, None] - predictions)
    default, spline = np.sqrt(np.square(np.vstack(errors)).mean(axis=0))
    assert default < 1.15 * spline


def test_every_dnase_run_is_monotone(read_table):
    for _, run in read_table("dnase").groupby("Run"):
        curve = ls.fit(run["conc"], run["density"]).predict(np.linspace(0.05, 12.5, 300))
        assert (np.diff(curve) > 0).all()


def test_rise_and_decay_on_eleven_uneven_times():
    x = np.array([0, 0.25, 0.57, 1.12, 2.02, 3.82, 5.1, 7.03, 9.05, 12.12, 24.37])
    truth = 10 * (np.exp(-0.08 * x) - np.exp(-1.6 * x))
    for seed in range(12):
        assert ls.fit(x, truth + np.random.default_rng(seed).normal(0, 0.5, 11)).r_squared > 0.9


def test_co2_forecast_follows_the_trend(read_table):
    co2 = read_table("co2")
    dates, y = pd.to_datetime(co2["date"]), co2["co2"].to_numpy()
    fit = ls.fit(dates[:-52], y[:-52])
    band = fit.band(dates[-52:], kind="prediction")
    assert fit.trend[0] * 31_557_600 == pytest.approx(1.3, abs=0.2)
    assert compute_rmse(band.center, y[-52:]) < 4
    assert np.mean((band.lower < y[-52:]) & (y[-52:] < band.upper)) >= 0.85


def test_melbourne_has_correlated_errors(read_table):
    table = read_table("melbourne_temperature")
    fit = ls.fit(pd.to_datetime(table["date"]), table["min_temp"])
    assert 20 < fit.dof < 100
    assert 0.3 < fit.autoregression[0] < 0.7


@pytest.mark.parametrize("row_count", [400, 40_000])
@pytest.mark.parametrize("correlation", [0, 0.4, 0.8])
def test_correlated_errors_are_found_in_shuffled_rows(correlation, row_count):
    rng = np.random.default_rng(0)
    x = np.arange(row_count) / row_count
    y = np.sin(6 * x) + 0.3 * make_autoregressive_noise(row_count, correlation, rng)
    order = rng.permutation(row_count)
    fit = ls.fit(x[order], y[order])
    found = 0 if fit.autoregression is None else fit.autoregression[0]
    assert found == pytest.approx(correlation, abs=2.5 / row_count**0.5)
    assert fit.dof < 16
    assert compute_rmse(fit.fitted, np.sin(6 * x[order])) < 3 / row_count**0.5
    assert ls.fit(x, y, correlated=False).autoregression is None


@pytest.mark.parametrize(
    "options", [{}, {"correlated": True}, {"correlated": True, "kernel": "rbf"}]
)
def test_fit_follows_a_random_walk(options):
    prices = cbook.get_sample_data("goog.npz")["price_data"]
    assert ls.fit(prices["date"], prices["close"], **options).r_squared > 0.9
    for seed in range(4):
        y = np.cumsum(np.random.default_rng(seed).normal(size=3000))
        assert ls.fit(np.arange(3000), y, **options).r_squared > 0.7


@pytest.mark.parametrize("kind", ["outlier", "uneven noise"])
def test_noise_earns_no_narrow_focus(kind):
    x, ratios = np.linspace(0, 1, 300), []
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(0, 0.2, 300)
        noise *= 0.2 + 4 * x**4 if kind == "uneven noise" else 1
        noise[100 + seed] += 3 * (kind == "outlier")
        fits = (ls.fit(x, np.sin(6 * x) + noise, kernel=name) for name in ("auto", "rbf"))
        ratios.append([compute_rmse(fit.fitted, np.sin(6 * x)) for fit in fits])
    default, plain = np.mean(ratios, axis=0)
    assert default < 1.1 * plain


def test_additive_terms_get_their_own_warps():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(1500), rng.lognormal(0, 1.5, 1500), rng.random(1500)])
    truth = np.sin(6 * X[:, 0]) + np.log(X[:, 1]) + np.tanh(40 * (X[:, 2] - 0.5))
    y = truth + rng.normal(0, 0.3, 1500)
    fit, plain = ls.fit(X, y, kernel="additive"), ls.fit(X, y, kernel="additive", warp=False)
    assert {focus.input for focus in fit.warp} == {1, 2}
    assert compute_rmse(fit.fitted, truth) < 0.6 * compute_rmse(plain.fitted, truth)
    centers = sum(band.center for band in fit.components())
    assert centers + fit.fitted.mean() == pytest.approx(fit.fitted, abs=1e-6)


@pytest.mark.parametrize(
    "options", [{"kernel": "rbf"}, {"gamma": 10}, {"bandwidth": 0.1}, {"criterion": "gcv"}]
)
def test_other_options_turn_the_choices_off(options):
    x = np.linspace(0, 1, 200)
    y = 5 * x + 2 * (x > 0.5) + 0.2 * make_autoregressive_noise(200, 0.7, np.random.default_rng(0))
    fit = ls.fit(x, y, **options)
    assert (fit.kernel, fit.warp, fit.trend, fit.autoregression) == ("rbf", None, None, None)
    assert ls.fit(x, y, warp=True, **options).warp[0].center == pytest.approx(0.5, abs=0.02)
    assert ls.fit(x, y, trend=True, **options).trend[0] > 3
    assert ls.fit(x, y, warp=False).warp is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"warp": "yes"}, "sequence of Focus"),
        ({"warp": [(0.5, 0, 1)]}, "width > 0"),
        ({"warp": [(0.5, 1, 1, 2)]}, "input 2"),
        ({"warp": [(0.5, 1, 1)] * 9}, "more than 8"),
        ({"warp": True}, "one input"),
        ({"trend": 1}, "trend must be"),
        ({"correlated": "yes"}, "correlated must be"),
        ({"correlated": "date"}, "one date column"),
        ({"trend": True, "kernel": "linear"}, "ignored"),
        ({"solver": "state_space"}, "one input"),
    ],
)
def test_invalid_options(options, message):
    X = np.random.default_rng(0).random((30, 2))
    with pytest.raises(ValueError, match=message):
        ls.fit(X, X[:, 0], **options)


@pytest.mark.parametrize("solver", ["banded", "state_space", "dense", "lowrank"])
@pytest.mark.parametrize("correlation", [0, 0.7])
def test_named_solver_restricts_only_the_kernel(solver, correlation):
    rng = np.random.default_rng(1)
    x, order = np.linspace(0, 1, 300), rng.permutation(300)
    y = np.sin(6 * x) + 0.3 * make_autoregressive_noise(300, correlation, rng)
    fit = ls.fit(x[order], y[order], solver=solver)
    assert (fit.solver, fit.autoregression is not None) == (solver, correlation > 0)
    assert compute_rmse(fit.predict(x), np.sin(6 * x)) < 0.15


@pytest.mark.parametrize("row_count", [200, 20_000])
def test_noise_free_corner_has_independent_errors(row_count):
    x = np.random.default_rng(0).random(row_count)
    fit = ls.fit(x, np.abs(x - 0.4))
    assert fit.autoregression is None
    assert np.abs(fit.residuals).max() < 1e-4


@pytest.mark.parametrize("kernel", ["auto", "additive"])
@pytest.mark.parametrize("correlation", [0, 0.7])
def test_errors_are_correlated_along_the_only_date_column(kernel, correlation, tmp_path):
    rng = np.random.default_rng(0)
    days, price = rng.permutation(300), rng.random(300)
    truth = np.sin(days / 60) + np.sin(5 * price)
    y = truth + 0.3 * make_autoregressive_noise(300, correlation, rng)[days]
    frame = pd.DataFrame({"price": price, "day": pd.to_datetime(days, unit="D")})
    fit = ls.fit(frame, y, kernel=kernel)
    found = 0 if fit.autoregression is None else fit.autoregression.sum()
    assert found == pytest.approx(correlation, abs=0.15)
    assert compute_rmse(fit.fitted, truth) < 0.17
    fit.save(tmp_path / "model")
    for other in (ls.fit(frame, y, **fit.params), ls.load(tmp_path / "model")):
        assert other.alpha == pytest.approx(fit.alpha, abs=1e-6 * np.abs(fit.alpha).max())
