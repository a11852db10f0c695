"""Bands from the posterior, on data that one bandwidth and normal noise do not describe."""

import numpy as np
import pytest
from helpers.assertions import assert_close, compute_rmse, is_covered
from helpers.data import make_autoregressive_noise, make_curve_data, make_surface_data
from scipy.stats import qmc

import statlssvm_fast as ls

GRID = np.linspace(0.01, 0.99, 100)


def measure_coverage(function, run_count, make_data, truth=None, **options):
    covered = []
    for seed in range(run_count):
        x, y = make_data(function, np.random.default_rng(seed))
        grid = np.linspace(x.min(), x.max(), 100)
        covered.append(
            is_covered(ls.fit(x, y).band(grid, **options), (truth or function)(grid)).all()
        )
    return np.mean(covered)


def draw_normal_data(function, rng, row_count=200):
    x = rng.random(row_count)
    return x, function(x) + rng.normal(0, 0.3, row_count)


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize(
    "options", [{}, {"kernel": "rbf", "criterion": "gcv"}, {"robust": "huber"}]
)
def test_band_agrees_with_predict_and_standard_error(d, options):
    X, y = make_surface_data(150, d)
    fit, Z = ls.fit(X, y * (1 + X[:, 0]), **options), np.linspace(-0.2, 1.2, 30 * d).reshape(-1, d)
    pointwise, prediction = fit.band(Z, kind="pointwise"), fit.band(Z, kind="prediction")
    for band in (fit.band(Z), pointwise, prediction):
        assert_close(band.center, fit.predict(Z), 1e-12)
    factors = (pointwise.upper - pointwise.center) / fit.standard_error(Z)
    assert_close(factors, np.full(30, factors[0]))
    assert 1.96 < factors[0] < 2.2
    assert ((prediction.lower < pointwise.lower) & (pointwise.upper < prediction.upper)).all()


def test_band_covers_the_truth_around_an_oversmoothed_fit():
    x, y = make_curve_data(300, curve=lambda x: np.sin(12 * x))
    assert is_covered(ls.fit(x, y, bandwidth=0.5, gamma=1).band(GRID), np.sin(12 * GRID)).all()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.tanh(30 * (x - 0.5)),
        lambda x: 4 * np.abs(x - 0.4),
        lambda x: 2 * x / (0.05 + x),
        lambda x: np.sin(4 * x) + 2.5 * np.exp(-2000 * (x - 0.3) ** 2),
    ],
)
@pytest.mark.parametrize("row_count", [200, 20_000])
@pytest.mark.simulation
def test_coverage_of_steps_corners_and_peaks(function, row_count):
    run_count = 80 if row_count == 200 else 20
    coverage = measure_coverage(function, run_count, lambda *a: draw_normal_data(*a, row_count))
    assert coverage >= 0.85  # 92%, minus the sampling error


@pytest.mark.parametrize("correlation", [0.4, 0.8])
@pytest.mark.simulation
def test_coverage_under_correlated_noise(correlation):
    def make_data(function, rng):
        x = np.linspace(0, 1, 300)
        return x, function(x) + 0.3 * make_autoregressive_noise(300, correlation, rng)

    assert measure_coverage(lambda x: np.sin(6 * x), 60, make_data) >= 0.85


@pytest.mark.simulation
def test_coverage_of_the_second_derivative_of_a_saturation_curve():
    def differentiate_twice(x):
        return -0.8 / (x + 0.2) ** 3

    coverage = measure_coverage(
        lambda x: 2 * x / (x + 0.2), 80, draw_normal_data, differentiate_twice, derivative=2
    )
    assert coverage >= 0.82  # 88%, minus the sampling error


@pytest.mark.simulation
def test_coverage_of_a_line_on_four_rows():
    assert measure_coverage(lambda x: 2 * x, 200, lambda *a: draw_normal_data(*a, 4)) >= 0.9


@pytest.mark.parametrize("kind", ["binary", "counts", "zero stretch"])
@pytest.mark.simulation
def test_coverage_where_y_is_constant_over_a_stretch(kind):
    def compute_mean(x):
        if kind == "zero stretch":
            return 8 * np.maximum(x - 0.5, 0) ** 2
        return (1 if kind == "binary" else 6) / (1 + np.exp(-14 * (x - 0.75)))

    def make_data(function, rng):
        mean = function(x := rng.random(2000))
        if kind == "zero stretch":
            return x, mean * rng.normal(1, 0.3, 2000)
        return x, (rng.random(2000) < mean) * 1.0 if kind == "binary" else rng.poisson(mean)

    assert measure_coverage(compute_mean, 60, make_data) >= 0.82  # 88%, minus the sampling error


def test_bands_stay_narrow_between_few_doses(read_table):
    dnase, rng = read_table("dnase"), np.random.default_rng(0)
    doses, points = np.repeat([0, 0.1, 0.3, 1, 3], 40), rng.random(10)
    for x, y in (
        (dnase["conc"], dnase["density"]),
        (doses, 2 * doses / (doses + 0.2) + rng.normal(0, 0.3, 200)),
        (points, np.sin(6 * points)),
    ):
        band = ls.fit(x, y).band(np.linspace(x.min(), x.max(), 200))
        assert np.median(band.upper - band.lower) < 0.5 * np.ptp(y)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_band_holds_an_extrapolated_line(noise):
    x, points = np.linspace(0, 1, 50), np.array([-1, 50])
    fit = ls.fit(x, 100 + 5 * x + np.random.default_rng(0).normal(0, noise, 50))
    assert is_covered(fit.band(points), 100 + 5 * points).all()


@pytest.mark.simulation
def test_prediction_band_has_equal_tails_under_skewed_noise():
    tails = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.random(2500)
        y = np.exp(np.sin(4 * x)) * rng.lognormal(0, 0.6, 2500)
        band = ls.fit(x[:500], y[:500]).band(x[500:], 0.9, kind="prediction")
        tails.append([np.mean(y[500:] < band.lower), np.mean(y[500:] > band.upper)])
    assert np.mean(tails, axis=0) == pytest.approx([0.05, 0.05], abs=0.02)


def compute_branin(unit):
    a, b = 15 * unit[:, 0] - 5, 15 * unit[:, 1]
    square = (b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6) ** 2
    return square + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


@pytest.mark.parametrize("row_count", [20, 150])
def test_standard_error_of_a_noise_free_surrogate(row_count):
    Z, covered = np.random.default_rng(0).random((400, 2)), []
    for seed in range(8):
        X = qmc.LatinHypercube(2, rng=seed).random(row_count)
        fit = ls.fit(X, compute_branin(X))
        errors, band = fit.predict(Z) - compute_branin(Z), fit.band(Z)
        covered.append(np.mean(np.abs(errors) < 1.96 * fit.standard_error(Z)))
        assert np.median(band.upper - band.center) < 20 * compute_rmse(errors, 0)
    assert np.mean(covered) >= 0.9


@pytest.mark.simulation
def test_component_band_covers_the_effect_of_a_rare_level():
    covered = []
    for seed in range(50):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.random(1000), np.arange(1000) < 19])
        effect = 0.3 * X[:, 1]
        fit = ls.fit(X, np.sin(6 * X[:, 0]) + effect + rng.normal(size=1000), kernel="additive")
        covered.append(is_covered(fit.components(X[:1])[1], effect[0] - effect.mean())[0])
    assert np.mean(covered) >= 0.86  # 90%, minus the sampling error


@pytest.mark.parametrize("function", [np.sin, lambda x: 2.0 * (x > 3)])
def test_standard_error_of_many_points_is_that_of_few(function):
    rng = np.random.default_rng(0)
    x, points = 6 * rng.random(3000), rng.uniform(-1, 7, 30_000)
    fit = ls.fit(x, function(x) + rng.normal(0, 0.3, 3000))
    assert fit.standard_error(points)[:2000] == pytest.approx(
        fit.standard_error(points[:2000]), rel=0.03
    )
