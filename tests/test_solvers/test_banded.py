"""The banded solver on long series and at extreme parameters."""

import numpy as np
import pytest
from helpers.assertions import assert_close, assert_matches_generalized_least_squares
from helpers.data import EDGE_CASE_LAYOUTS, evaluate_bump, make_correlated_series, make_curve_data
from helpers.reference import Reference
from hypothesis import given
from hypothesis import strategies as st

import statlssvm_fast as ls


@given(st.integers(2, 60), st.floats(-7, 2), st.floats(-5, 11), st.integers(0, 1000))
@pytest.mark.simd
def test_banded_at_any_size_and_parameters(n, log_bandwidth, log_gamma, seed):
    x, y = make_curve_data(n, seed)
    settings = {"kernel": "rbf", "bandwidth": np.exp(log_bandwidth), "gamma": np.exp(log_gamma)}
    Z = np.linspace(-0.5, 1.5, 41)
    assert_close(ls.fit(x, y, **settings).predict(Z), Reference(x, y, **settings).predict(Z))


@pytest.mark.parametrize("layout", EDGE_CASE_LAYOUTS)
@pytest.mark.parametrize("bandwidth", [0.0002, 0.004, 0.1])
@pytest.mark.simd
def test_long_series_equals_its_weighted_distinct_rows(layout, bandwidth):
    # Repeated rows make a series that is long enough to be binned, yet has a dense solution.
    x, y = make_curve_data(400)
    x, counts = EDGE_CASE_LAYOUTS[layout](x), np.random.default_rng(0).integers(1, 200, 400)
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(400), counts))
    fit = ls.fit(x[rows], y[rows], bandwidth=bandwidth, gamma=20)
    reference = Reference(x, y, "rbf", bandwidth, 20, weights=counts)
    assert_close(fit.predict(x + bandwidth), reference.predict(x + bandwidth))
    assert fit.dof == pytest.approx(reference.compute_dof_and_sigma()[0], rel=1e-6)


@pytest.mark.parametrize("distribution", ["uniform", "standard_cauchy"])
@pytest.mark.simd
def test_banded_and_lowrank_agree_on_many_rows(distribution):
    rng = np.random.default_rng(0)
    x = getattr(rng, distribution)(size=40_000)
    y, weights = evaluate_bump(x / 5) + rng.normal(size=len(x)), rng.uniform(0.5, 2, len(x))
    banded, lowrank = (
        ls.fit(x, y, bandwidth=x.std() / 20, gamma=5, weights=weights, solver=solver)
        for solver in ("banded", "lowrank")
    )
    assert_close(banded.fitted, lowrank.fitted)
    assert (banded.dof, banded.sigma) == pytest.approx((lowrank.dof, lowrank.sigma), rel=1e-6)
    assert banded.score == pytest.approx(lowrank.score, abs=1e-8)


@pytest.mark.parametrize("layout", EDGE_CASE_LAYOUTS)
@pytest.mark.parametrize("bandwidth", [0.0005, 0.03])
@pytest.mark.simd
def test_autoregression_spans_ties_and_gaps(layout, bandwidth):
    x, y = make_curve_data(120)
    settings = {"kernel": "rbf", "bandwidth": bandwidth, "gamma": 5}
    assert_matches_generalized_least_squares(
        np.sort(EDGE_CASE_LAYOUTS[layout](x)), y, settings, "banded", [0.5, 0.1, 0.2]
    )


def test_solvers_agree_on_a_long_correlated_series():
    x, y = make_correlated_series([0.6], 30_000)
    banded, lowrank = (
        ls.fit(x, y, bandwidth=0.05, gamma=3, autoregression=[0.6, 0.1], solver=name)
        for name in ("banded", "lowrank")
    )
    assert_close(banded.fitted, lowrank.fitted)
    assert banded.score == pytest.approx(lowrank.score, abs=1e-8)
