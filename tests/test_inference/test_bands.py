"""The coverage, invariances and options of bands."""

import numpy as np
import pandas as pd
import pytest
from helpers.assertions import assert_close, is_covered
from helpers.cases import KERNEL_NAMES
from helpers.data import evaluate_bump, evaluate_surface, make_curve_data, make_surface_data

import statlssvm_fast as ls

GRID = np.linspace(0.01, 0.99, 80)


@pytest.mark.parametrize(
    "curve", [evaluate_bump, lambda x: 2 * x, lambda x: np.tanh(15 * (x - 0.5))]
)
@pytest.mark.parametrize("growth", [0, 6])
@pytest.mark.simulation
def test_coverage_with_constant_and_growing_noise(curve, growth):
    simultaneous, pointwise, thirds = [], [], []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        x = rng.random(200)
        fit = ls.fit(x, curve(x) + 0.3 * (1 + growth * x) / (1 + growth / 2) * rng.normal(size=200))
        new = curve(GRID) + 0.3 * (1 + growth * GRID) / (1 + growth / 2) * rng.normal(
            size=len(GRID)
        )
        simultaneous.append(is_covered(fit.band(GRID), curve(GRID)).all())
        pointwise.append(is_covered(fit.band(GRID, kind="pointwise"), curve(GRID)).mean())
        thirds.append(
            [
                part.mean()
                for part in np.array_split(is_covered(fit.band(GRID, kind="prediction"), new), 3)
            ]
        )
    assert np.mean(simultaneous) >= 0.9  # 93%, minus the sampling error of 150 runs
    assert np.mean(pointwise) >= 0.93
    assert np.abs(np.mean(thirds, axis=0) - 0.95).max() < 0.022


def test_only_local_variance_follows_growing_noise():
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    fit = ls.fit(x, evaluate_bump(x) + 0.1 * (1 + 6 * x) * rng.normal(size=2000))
    for variance, ratio in (("constant", 1), ("local", 4), ("auto", 4)):
        band = fit.band([0.1, 0.9], kind="prediction", variance=variance)
        left, right = band.upper - band.lower
        assert right / left == pytest.approx(ratio, rel=0.2)


@pytest.mark.parametrize(("derivative", "bias"), [(1, "auto"), (2, "auto"), (0, "double")])
@pytest.mark.simulation
def test_coverage_of_derivatives_and_of_double_smoothing(derivative, bias):
    truth = 5.0**derivative * np.sin(5 * GRID + derivative * np.pi / 2)
    fits = (
        ls.fit(*make_curve_data(200, seed, curve=lambda x: np.sin(5 * x))) for seed in range(60)
    )
    assert (
        np.mean(
            [
                is_covered(fit.band(GRID, derivative=derivative, bias=bias), truth).all()
                for fit in fits
            ]
        )
        >= 0.9
    )


@pytest.mark.simulation
def test_coverage_of_a_surface():
    Z = np.random.default_rng(99).random((300, 2))
    fits = (ls.fit(*make_surface_data(150, 2, seed)) for seed in range(50))
    assert np.mean([is_covered(fit.band(Z), evaluate_surface(Z)).all() for fit in fits]) >= 0.9


def test_components_sum_to_the_fit_and_cover():
    terms, covered = [lambda x: np.sin(6 * x), np.square, np.zeros_like], []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.random((450, 3))
        truths = [term(x) - term(x).mean() for term, x in zip(terms, X.T, strict=True)]
        fit = ls.fit(X, sum(truths) + 0.3 * rng.normal(size=450), kernel="additive")
        components = fit.components()
        assert_close(sum(band.center for band in components) + fit.fitted.mean(), fit.fitted)
        covered.append([is_covered(*pair).mean() for pair in zip(components, truths, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.9


@pytest.mark.parametrize("name", KERNEL_NAMES)
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize(
    "options", [{}, {"variance": "local"}, {"bias": "double"}, {"derivative": 1}]
)
def test_bands_are_nested_and_follow_the_units(name, d, options):
    X, y = make_surface_data(80, d)
    fit = ls.fit(X, y, kernel=name)
    simultaneous, pointwise = fit.band(**options), fit.band(kind="pointwise", **options)
    assert simultaneous.center.shape == ((80, 2) if d == 2 and "derivative" in options else (80,))
    assert (
        simultaneous.upper - simultaneous.lower >= pointwise.upper - pointwise.lower - 1e-9
    ).all()
    assert (fit.band(level=0.99, **options).upper > simultaneous.upper).all()
    rescaled = ls.fit(1e6 * X - 5, 1e4 * y + 1e6, kernel=name).band(**options)
    expected = simultaneous.upper * 1e-2 if "derivative" in options else simultaneous.upper * 1e4
    assert_close(rescaled.upper - 1e6 * ("derivative" not in options), expected, 1e-3)


def test_band_with_dates_dropped_rows_and_duplicates():
    x, y = make_curve_data()
    when = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(np.round(x * 1e6), unit="s"))
    band = ls.fit(when, np.append(np.nan, y[1:]), missing="drop").band()
    assert np.array_equal(band.x, when.to_numpy())
    assert np.isnan(band.upper[0])
    assert_close(band.upper[1:], ls.fit(x[1:], y[1:]).band().upper, 1e-3)
    for kind in ("simultaneous", "prediction"):
        assert_close(
            ls.fit(np.tile(x, 3), np.tile(y, 3)).band(x, kind=kind).upper,
            ls.fit(x, y).band(kind=kind).upper,
            1e-4,
        )


@pytest.mark.parametrize("d", [1, 2])
def test_band_widens_far_away_and_is_finite_on_degenerate_data(d):
    X, y = make_surface_data(60, d)
    band = ls.fit(X, y).band(np.array([[0.5] * d, [1e6] * d]))
    assert np.diff(band.upper - band.lower) > 0.5
    assert ls.fit(X, y).band([]).lower.shape == (0,)
    far = np.vstack([X[1:], [1e9] * d])
    for data in (
        (X, np.ones(60)),
        (X, X.sum(axis=1)),
        (X[:2], y[:2]),
        (X[:3], y[:3]),
        (0 * X, y),
        (X.round(), y),
        (far, y),
    ):
        for options in (
            {},
            {"variance": "local", "kind": "prediction"},
            {"bias": "double"},
            {"derivative": 1},
        ):
            band = ls.fit(*data).band(**options)
            assert np.isfinite(band[1:]).all()
            assert (band.lower <= band.upper).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "level.*95"),
        ({"kind": "wide"}, "'simultaneous', 'pointwise'"),
        ({"variance": "big"}, "'constant', 'local'"),
        ({"bias": "none"}, "'auto', 'double'"),
        ({"derivative": 3}, "0, 1 or 2"),
        ({"kind": "prediction", "derivative": 1}, "no derivative"),
        ({"derivative": 2, "bias": "double"}, "matern32"),
        ({"X": [np.nan]}, "missing"),
    ],
)
def test_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        ls.fit(*make_curve_data(40), kernel="matern32").band(**options)
