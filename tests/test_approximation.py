"""Least-squares and multiresolution approximation."""

import pickle

import numpy as np
import pandas as pd
import pytest
import pywt
from helpers.assertions import assert_close, compute_rmse
from helpers.data import evaluate_bump, make_curve_data
from helpers.reference import compute_kernel
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

import statlssvm_fast as ls
from statlssvm_fast.approximation import Fourier, Gaussians, Splines, Wavelets, lsa, msa


def make_design_matrix(basis, x, points):
    low, span = x.min(), np.ptp(x)
    if isinstance(basis, Splines):
        knots = np.r_[[low] * 3, np.linspace(low, x.max(), basis.count - 2), [x.max()] * 3]
        return BSpline(knots, np.eye(basis.count), 3)(points)
    if isinstance(basis, Gaussians):
        return compute_kernel(
            "rbf", points, np.linspace(low, x.max(), basis.count), span / (basis.count - 1)
        )
    angles = 2 * np.pi * (points - low) / span * (len(x) - 1) / len(x)
    harmonics = [f(k * angles) for k in range(1, basis.harmonics + 1) for f in (np.cos, np.sin)]
    return np.column_stack([np.ones(len(points)), *harmonics])


@pytest.mark.parametrize("basis", [Splines(4), Splines(21), Fourier(10), Gaussians(21)])
@pytest.mark.parametrize("n", [3, 12, 400, 30_000])
def test_least_squares_or_least_norm(basis, n):
    x, y = make_curve_data(n)
    result, new = lsa(x, y, basis), np.linspace(-0.1, 1.1, 50)
    expected = np.linalg.lstsq(make_design_matrix(basis, x, x), y)[0]
    assert_close(result.coefficients, expected, 1e-8)
    assert_close(
        pickle.loads(pickle.dumps(result)).predict(new),
        make_design_matrix(basis, x, new) @ expected,
    )
    assert result.predict([]).shape == (0,)


def test_splines_across_a_gap_and_on_ties():
    x, y = make_curve_data(20_000)
    for inputs in (x + 2 * (x > 0.5), np.round(4 * x), np.round(500 * x)):
        expected = np.linalg.lstsq(make_design_matrix(Splines(30), inputs, inputs), y)[0]
        assert_close(lsa(inputs, y, Splines(30)).coefficients, expected, 1e-7)


@pytest.mark.parametrize("gamma", [1.0, 25.0])
def test_lssvm_is_a_minimum_norm_lsa(gamma):
    x, y = make_curve_data(60)
    values, vectors = np.linalg.eigh(compute_kernel("rbf", x, x, 0.1))
    features = vectors * np.sqrt(values.clip(0))
    centered = features - features.mean(axis=0)
    system = np.hstack([centered, np.eye(60) / gamma**0.5])
    w, xi = np.split(lsa(x, y - y.mean(), lambda _: system).coefficients, 2)
    fit = ls.fit(x, y, bandwidth=0.1, gamma=gamma)
    assert_close(centered @ w + y.mean(), fit.fitted, 1e-9)
    assert_close(xi * gamma**0.5, fit.alpha, 1e-9)


@given(st.sampled_from(["haar", "db4", "sym8", "coif2"]), st.integers(0, 5), st.integers(2, 9))
def test_msa_is_the_lsa_on_scaling_functions(wavelet, level, count):
    rng = np.random.default_rng(count)
    x, y = rng.permutation(count << level) * 0.3 + 7, rng.normal(size=count << level)
    fast, direct = msa(x, y, wavelet, level), lsa(x, y, Wavelets(wavelet, level))
    assert_close(fast.coefficients, direct.coefficients, 1e-9)
    assert_close(fast.predict(x + 0.1), direct.predict(x + 0.1), 1e-9)


def test_msa_zeroes_the_details():
    x, y = np.arange(256), np.random.default_rng(0).normal(size=256)
    coarse, *details = pywt.wavedec(y, "db4", "periodization", 3)
    expected = pywt.waverec([coarse, *map(np.zeros_like, details)], "db4", "periodization")
    assert_close(msa(x, y, "db4", 3).predict(x), expected, 1e-12)


def test_any_length_and_calendar_months():
    dates, truth = (
        pd.date_range("1990", periods=301, freq="MS"),
        evaluate_bump(np.arange(301) / 301),
    )
    for result in (msa(dates, truth, "sym8", 3), lsa(dates, truth, Splines(25))):
        assert compute_rmse(result.predict(dates.as_unit("s")), truth) < 0.02


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, y: msa(x, y, "db4", 2), "evenly spaced"),
        (lambda x, y: msa(x, y, "bior2.2", 2), "orthogonal"),
        (lambda x, y: msa(x, y, "db4", 8), "at most 7"),
        (lambda x, y: lsa(x, y, Splines(3)), "at least 4"),
        (lambda x, y: lsa(x, y, Splines), "basis must be"),
        (lambda x, y: lsa(0 * x, y, Fourier(2)), "constant"),
        (lambda x, y: lsa(x, y[1:], Fourier(2)), "same number of rows"),
        (lambda x, y: lsa(x, y, lambda x: np.eye(3)), r"shape \(200, q\)"),
        (lambda x, y: lsa(x, y, lambda x: x * np.nan), "missing"),
        (lambda x, y: lsa(np.arange(10**6), np.zeros(10**6), Wavelets("haar", 1)), "GiB"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(*make_curve_data())
