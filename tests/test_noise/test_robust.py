"""Robust fits: the weight functions, outliers and discrete responses."""

import numpy as np
import pytest
from helpers.assertions import assert_close, compute_rmse
from helpers.data import evaluate_bump, evaluate_surface, make_curve_data, make_surface_data

import statlssvm_fast as ls

WEIGHT_FUNCTIONS = {
    "huber": lambda r: np.minimum(1, 1.345 / r),
    "hampel": lambda r: np.where(r < 2.5, 1, np.where(r < 3, (3 - r) / 0.5, 0)),
    "logistic": lambda r: np.tanh(r) / r,
    "myriad": lambda r: 2.385**2 / (2.385**2 + r**2),
}


def add_outliers(y, seed, noise=0.3):
    """Shift 15% of the rows by 8 to 3,000 standard deviations. Return y and their mask."""
    rng = np.random.default_rng([seed, 1])
    is_outlier = rng.random(len(y)) < 0.15
    sizes = rng.choice([-1, 1], len(y)) * np.exp(rng.uniform(np.log(8), np.log(3000), len(y)))
    return y + is_outlier * noise * sizes, is_outlier


@pytest.mark.parametrize("name", WEIGHT_FUNCTIONS)
@pytest.mark.parametrize("d", [1, 2])
def test_weights_are_a_fixed_point(name, d):
    X, y = make_surface_data(200, d)
    fit = ls.fit(X, add_outliers(y, 0)[0], robust=name)
    scale = 1.4826 * np.median(np.abs(fit.residuals - np.median(fit.residuals)))
    assert_close(fit.weights, WEIGHT_FUNCTIONS[name](np.abs(fit.residuals) / scale), 0.01)
    assert f"{(fit.weights < 0.5).sum()} rows below half weight" in fit.summary()
    assert fit.sigma == pytest.approx(0.2, rel=0.2)


@pytest.mark.parametrize(
    ("name", "max_rmse_ratio"),
    [("huber", 1.35), ("hampel", 1.1), ("logistic", 1.35), ("myriad", 1.1)],
)
@pytest.mark.simulation
def test_accuracy_and_coverage_with_and_without_outliers(name, max_rmse_ratio):
    runs, grid = [], np.linspace(0.01, 0.99, 80)
    for seed in range(100):
        x, y = make_curve_data(200, seed)
        contaminated, is_outlier = add_outliers(y, seed)
        fits = (
            ls.fit(x, contaminated, robust=name),
            ls.fit(x[~is_outlier], y[~is_outlier]),
            ls.fit(x, y, robust=name),
            ls.fit(x, y),
        )
        band = fits[0].band(grid)
        covered = ((band.lower <= evaluate_bump(grid)) & (evaluate_bump(grid) <= band.upper)).all()
        runs.append([*(compute_rmse(fit.predict(x), evaluate_bump(x)) for fit in fits), covered])
    robust, oracle, robust_on_clean, nonrobust, coverage = np.mean(runs, axis=0)
    assert robust < max_rmse_ratio * oracle
    assert robust_on_clean < 1.06 * nonrobust
    assert coverage >= 0.9


@pytest.mark.parametrize(
    ("n", "d", "options"),
    [
        (40, 1, {}),
        (40_000, 1, {}),
        (300, 1, {"criterion": "kfold"}),
        (300, 1, {"criterion": "block"}),
        (300, 1, {"correlated": True}),
        (300, 1, {"weights": np.arange(300) % 3 + 1}),
        (300, 1, {"bandwidth": 0.4, "gamma": 100}),
        (300, 3, {}),
        (1000, 2, {"kernel": "additive"}),
    ],
)
def test_combines_with_other_options(n, d, options):
    X, y = make_surface_data(n, d)
    contaminated, is_outlier = add_outliers(y, 0)
    inlier_options = options | (
        {"weights": options["weights"][~is_outlier]} if "weights" in options else {}
    )
    oracle = compute_rmse(
        ls.fit(X[~is_outlier], y[~is_outlier], **inlier_options).predict(X), evaluate_surface(X)
    )
    assert (
        compute_rmse(
            ls.fit(X, contaminated, robust="myriad", **options).fitted, evaluate_surface(X)
        )
        < 1.6 * oracle
    )


@pytest.mark.parametrize(("n", "width"), [(400, 0.03), (50_000, 0.005)])
def test_narrow_peak_is_preserved(n, width):
    x, y = make_curve_data(n, noise=0.05, curve=lambda x: 3 * np.exp(-(((x - 0.5) / width) ** 2)))
    assert ls.fit(x, y, robust="hampel").predict(0.5) == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("name", WEIGHT_FUNCTIONS)
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("value", [0, 7])
def test_mostly_constant_response_gives_that_constant(name, d, value):
    X, _ = make_surface_data(120, d)
    fit = ls.fit(X, add_outliers(np.full(120, value), 0)[0], robust=name)
    assert np.abs(fit.fitted - value).max() < 1e-6
    assert np.isfinite([*fit.band().upper, fit.sigma, fit.score]).all()


def test_ties_in_any_order_and_a_curve_without_noise():
    x, y = make_curve_data(600)
    x, y = np.round(x, 1), add_outliers(y, 0)[0]
    order = np.lexsort((y, x))
    assert_close(
        ls.fit(x[order], y[order], robust="huber").predict(x),
        ls.fit(x, y, robust="huber").fitted,
        1e-4,
    )
    x = np.linspace(0, 1, 200)
    assert_close(
        ls.fit(x, add_outliers(np.sin(6 * x), 0)[0], robust="hampel").fitted, np.sin(6 * x), 1e-3
    )


def test_unknown_weight_function():
    with pytest.raises(ValueError, match="'huber', 'hampel'"):
        ls.fit(*make_curve_data(), robust=True)


def make_discrete_response(name, x, rng):
    """Return y and its mean."""
    if name == "ratings":
        mean = 3 + 1.5 * np.sin(6 * x)
        return np.round(rng.normal(mean, 0.4)).clip(1, 5), mean
    if name == "counts":
        mean = np.exp(np.sin(6 * x) - 1)
        return rng.poisson(mean), mean
    mean = 1 / (1 + np.exp(-14 * (x - (0.75 if name == "binary" else 0.9))))
    return 1.0 * (rng.random(len(x)) < mean), mean


@pytest.mark.parametrize("name", WEIGHT_FUNCTIONS)
@pytest.mark.parametrize("response", ["ratings", "counts", "binary", "rare binary"])
@pytest.mark.parametrize("feature_count", [1, 2])
def test_discrete_response_is_fitted_within_its_range(name, response, feature_count):
    rng = np.random.default_rng(0)
    X = rng.random((500, feature_count))
    y, mean = make_discrete_response(response, X[:, 0], rng)
    fitted = ls.fit(X, y, robust=name).fitted
    assert compute_rmse(fitted, mean) < 0.2
    assert y.min() - 0.1 < fitted.min() < fitted.max() < y.max() + 0.1


@pytest.mark.parametrize("name", WEIGHT_FUNCTIONS)
@pytest.mark.parametrize("spike_count", [1, 30])
def test_equal_spikes_on_zeros_are_ignored(name, spike_count):
    x, y = make_curve_data(300)[0], np.where(np.arange(300) < spike_count, 100, 0)
    assert np.abs(ls.fit(x, y, robust=name).fitted).max() < 1e-6


def test_outliers_among_ratings_are_ignored_also_after_loading(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.random(500)
    y, mean = make_discrete_response("ratings", x, rng)
    y[::20] = 999
    fit = ls.fit(x, y, robust="hampel")
    assert compute_rmse(fit.fitted, mean) < 0.2
    fit.save(tmp_path / "model")
    assert ls.load(tmp_path / "model").sigma == pytest.approx(fit.sigma)


def test_two_close_outliers_between_wide_gaps_are_no_peak():
    rng = np.random.default_rng(0)
    x = np.arange(400.0)
    x[[197, 200, 201, 203, 204, 205]] = 197.97, 200.45, 200.55, 202.01, 202.02, 202.03
    y = np.sin(x / 60) + rng.normal(0, 0.1, 400)
    y[[199, 200, 201, 203, 204]] += 15, -13, -12, -150, 6
    fit = ls.fit(x, y, robust="myriad")
    assert np.abs(fit.fitted - np.sin(x / 60)).max() < 0.1
