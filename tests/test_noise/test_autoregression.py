"""Fits with correlated errors."""

import numpy as np
import pytest
from helpers.assertions import assert_close, compute_rmse
from helpers.data import (
    evaluate_bump,
    evaluate_surface,
    make_autoregressive_errors,
    make_correlated_series,
    make_curve_data,
    make_surface_data,
)

import statlssvm_fast as ls


@pytest.mark.parametrize("coefficients", [[], [0.7], [0.5, 0.3], [-0.5]])
def test_autoregression_coefficients_are_recovered(coefficients):
    estimated = ls.fit(*make_correlated_series(coefficients, 4000), correlated=True).autoregression
    assert (
        np.abs(np.append(estimated, [0] * 3)[:3] - np.append(coefficients, [0] * 3)[:3]).max()
        < 0.06
    )


@pytest.mark.parametrize(
    ("options", "run_count"), [({"correlated": True}, 30), ({"criterion": "block"}, 8)]
)
@pytest.mark.parametrize("rho", [0.4, 0.7])
@pytest.mark.simulation
def test_accuracy_and_coverage(options, run_count, rho):
    results, grid = [], np.linspace(0.01, 0.99, 80)
    for seed in range(run_count):
        x, y = make_correlated_series([rho], seed=seed)
        fit, naive = ls.fit(x, y, **options), ls.fit(x, y, criterion="loo")
        band = fit.band(grid)
        covered = ((band.lower <= evaluate_bump(grid)) & (evaluate_bump(grid) <= band.upper)).all()
        results.append(
            [
                compute_rmse(fit.fitted, evaluate_bump(x)),
                compute_rmse(naive.fitted, evaluate_bump(x)),
                covered,
            ]
        )
    error, naive_error, coverage = np.mean(results, axis=0)
    assert error < 0.5 * naive_error
    assert coverage >= 0.87  # 90%, minus the sampling error


@pytest.mark.parametrize("options", [{"correlated": True}, {"criterion": "block"}])
def test_one_input_is_taken_in_order_of_x(options):
    x, y = make_correlated_series([0.6], 200)
    order = np.random.default_rng(0).permutation(200)
    assert_close(
        ls.fit(x[order], y[order], **options).fitted, ls.fit(x, y, **options).fitted[order]
    )
    for data in ((x, 0 * y), (x[:3], y[:3]), (x[:2], y[:2]), (0 * x, y)):
        assert np.isfinite(ls.fit(*data, **options).band().upper).all()


@pytest.mark.parametrize("name", ["auto", "additive"])
def test_several_inputs_are_taken_in_the_order_given(name):
    X, _ = make_surface_data(450)
    truth = np.sin(4 * X[:, 0]) + X[:, 1] ** 2 if name == "additive" else evaluate_surface(X)
    y = truth + make_autoregressive_errors([0.9], 450, 0)
    fit, independent = ls.fit(X, y, kernel=name, correlated=True), ls.fit(X, y, kernel=name)
    assert fit.autoregression[0] == pytest.approx(0.9, abs=0.1)
    assert (fit.fitted - truth).std() < 0.7 * (independent.fitted - truth).std()
    assert "correlated=True" in independent.summary()
    assert ls.fit(X[:150], y[:150], kernel=name, criterion="block").lag > 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"correlated": True, "criterion": "loo"}, "evidence"),
        ({"lag": 2, "criterion": "gcv"}, "block"),
        ({"lag": -1}, "lag.*-1"),
        ({"lag": 100}, "202 rows"),
        ({"autoregression": [1.1]}, "stationary"),
        ({"correlated": "yes"}, "True or False"),
    ],
)
def test_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        ls.fit(*make_curve_data(), **options)
