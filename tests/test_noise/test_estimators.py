"""The bimodal smoother, the correlation lag and the noise variance."""

import numpy as np
import pytest
from helpers.assertions import assert_close, compute_rmse
from helpers.data import EDGE_CASE_LAYOUTS, make_correlated_series, make_curve_data

import statlssvm_fast as ls


def compute_bimodal_reference(x, y, bandwidth):
    squares = np.square((x[:, None] - x) / bandwidth)
    nearest = np.where(squares > 0, squares, np.inf).min(axis=1, keepdims=True)
    weights = squares * np.exp(np.minimum(nearest - squares, 0))
    return weights @ y / weights.sum(axis=1)


@pytest.mark.parametrize("layout", ["ties", "gap", "clustered", "offset"])
@pytest.mark.parametrize("bandwidth", [1e-5, 0.004, 0.05, 3])
@pytest.mark.simd
def test_bimodal_smoother_matches_the_formula(layout, bandwidth):
    x, y = make_curve_data(1500)
    x = EDGE_CASE_LAYOUTS[layout](x)
    x[0] = x.max() + 40
    assert_close(
        ls.bimodal_smooth(x, y, bandwidth), compute_bimodal_reference(x, y, bandwidth), 1e-8
    )


@pytest.mark.simd
def test_bimodal_bandwidth_is_optimal_above_its_lower_bound():
    x, y = make_correlated_series([0.3], 400)
    errors = [
        compute_rmse(compute_bimodal_reference(x, y, h), y)
        for h in np.geomspace(np.ptp(x) / 40, 1, 200)
    ]
    assert compute_rmse(ls.bimodal_smooth(x, y), y) == pytest.approx(min(errors), rel=1e-3)


def test_lag_grows_with_the_correlation():
    lags = [
        np.median(
            [ls.correlation_lag(*make_correlated_series([rho], 600, seed)) for seed in range(15)]
        )
        for rho in (0, 0.3, 0.7, 0.9)
    ]
    assert lags[0] == 1 < lags[1] < lags[2] <= lags[3]


def test_noise_variance_matches_halls_formula():
    x, y = make_curve_data(5000)
    z = y[np.argsort(x)]
    expected = np.mean((0.809 * z[:-2] - 0.5 * z[1:-1] - 0.309 * z[2:]) ** 2)
    assert ls.noise_variance(x, y) == pytest.approx(expected) == pytest.approx(0.09, rel=0.06)


@pytest.mark.parametrize("function", [ls.bimodal_smooth, ls.correlation_lag, ls.noise_variance])
def test_invalid_input(function):
    for x, y, message in [
        ([1], [1], "n = 1"),
        (np.eye(5), np.ones(5), "one input"),
        (range(5), [1, 2, 3, 4, np.nan], "missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(x, y)
