"""Kernel matrices and products against the dense formulas."""

import numpy as np
import pandas as pd
import pytest
from helpers.assertions import assert_close
from helpers.cases import KERNEL_NAMES, STATIONARY_KERNEL_NAMES, make_kernel
from helpers.data import make_surface_data
from helpers.reference import compute_kernel
from hypothesis import given
from hypothesis import strategies as st

import statlssvm_fast as ls
from statlssvm_fast._kernels.stationary import PilotKernel

pytestmark = pytest.mark.simd


@pytest.mark.parametrize("name", KERNEL_NAMES)
@pytest.mark.parametrize(
    ("m", "n", "d"),
    [(1, 1, 1), (3, 15, 2), (4, 16, 3), (5, 17, 8), (9, 513, 1), (700, 1030, 5), (37, 300, 130)],
)
def test_matches_the_formula(name, m, n, d):
    rng = np.random.default_rng(m)
    X, Z, h = rng.normal(size=(m, d)), rng.normal(size=(n, d)), rng.uniform(0.3, 2, d) * d**0.5
    assert_close(
        ls.kernel_matrix(X, Z, kernel=name, bandwidth=h), compute_kernel(name, X, Z, h), 1e-13
    )


@pytest.mark.parametrize("name", KERNEL_NAMES)
@pytest.mark.parametrize(("n", "d"), [(1, 1), (70, 2), (333, 20), (601, 33)])
def test_square_matrix_is_symmetric_and_matches_the_formula(name, n, d):
    X = np.random.default_rng(n).normal(size=(n, d))
    K = ls.kernel_matrix(X, kernel=name, bandwidth=d**0.5)
    assert_close(K, compute_kernel(name, X, X, d**0.5), 1e-13)
    assert name == "linear" or np.array_equal(K, K.T)


@pytest.mark.parametrize("name", STATIONARY_KERNEL_NAMES)
@pytest.mark.parametrize("d", [1, 3, 64])
def test_precision_at_large_offsets_and_between_distant_clusters(name, d):
    X = np.random.default_rng(d).normal(size=(60, d)) + 1e9
    for shift in (0, 3e8):
        X[30:] += shift
        h = 0.7 * d**0.5
        assert_close(
            ls.kernel_matrix(X, kernel=name, bandwidth=h), compute_kernel(name, X, X, h), 1e-13
        )


def test_exponential_is_accurate_down_to_underflow():
    x = np.linspace(0, 37, 5001)
    np.testing.assert_allclose(ls.kernel_matrix([0], x)[0], np.exp(-x * x / 2), rtol=3e-13)


@pytest.mark.parametrize("name", STATIONARY_KERNEL_NAMES)
def test_distances_that_overflow_give_zero(name):
    K = ls.kernel_matrix([-1e308, 0, 1e308], kernel=name, bandwidth=1e-200)
    assert np.array_equal(K, K[0, 0] * np.eye(3))


@given(
    st.sampled_from(KERNEL_NAMES),
    st.integers(1, 40),
    st.integers(1, 40),
    st.integers(1, 10),
    st.floats(-4, 4),
    st.integers(0, 1000),
)
def test_any_shape_and_bandwidth(name, m, n, d, log_bandwidth, seed):
    rng = np.random.default_rng(seed)
    X, Z, h = rng.normal(size=(m, d)), rng.normal(size=(n, d)), np.exp(log_bandwidth)
    expected = compute_kernel(name, X, Z, h)
    error = np.abs(ls.kernel_matrix(X, Z, kernel=name, bandwidth=h) - expected).max()
    assert error <= 1e-12 * max(1, np.abs(expected).max())


def test_result_is_independent_of_thread_count():
    X = np.random.default_rng(0).normal(size=(1500, 3))
    assert np.array_equal(ls.kernel_matrix(X, threads=1), ls.kernel_matrix(X, threads=3))


@pytest.mark.parametrize("name", ["rbf", "linear"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_out_may_alias_the_input(name, order):
    X = np.random.default_rng(0).normal(size=(20, 20)).copy(order)
    expected = compute_kernel(name, X, X, 4)
    assert ls.kernel_matrix(X, kernel=name, bandwidth=4, out=X) is X
    assert_close(X, expected, 1e-13)


@pytest.mark.parametrize("name", KERNEL_NAMES)
def test_no_rows(name):
    assert ls.kernel_matrix(np.empty((0, 2)), np.ones((3, 2)), kernel=name).shape == (0, 3)
    assert ls.kernel_matrix(np.ones((3, 2)), np.empty((0, 2)), kernel=name).shape == (3, 0)


def test_named_columns_and_dates():
    X = pd.DataFrame({"a": [0.0, 1.0], "day": pd.to_datetime(["2020-01-01", "2020-01-03"])})
    K = ls.kernel_matrix(X, X[["day", "a"]], bandwidth=[1, pd.Timedelta(days=1)])
    assert K[0, 1] == pytest.approx(np.exp(-2.5))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kernel": "poly"}, "'rbf', 'matern32'"),
        ({"bandwidth": -1}, "bandwidth.*-1"),
        ({"bandwidth": [1, 2, 3]}, r"\(3,\).*2 columns"),
        ({"Z": np.ones((4, 3))}, r"\(4, 3\).*\(m, 2\)"),
        ({"Z": [[1, np.nan]]}, "Column 1 of Z has 1 missing"),
        ({"out": np.empty((3, 4))}, r"shape \(3, 3\)"),
        ({"out": np.empty((3, 3), np.float32)}, "float32"),
        ({"out": np.broadcast_to(0.0, (3, 3))}, "read-only"),
    ],
)
def test_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        ls.kernel_matrix(np.ones((3, 2)), **arguments)


def test_oversized_matrix_is_rejected():
    with pytest.raises(ls.TooLargeError, match="GiB"):
        ls.kernel_matrix(np.zeros(3_000_000))


@pytest.mark.parametrize("name", KERNEL_NAMES)
@pytest.mark.parametrize("n", [1, 7, 257, 1500])
def test_apply_square_matches_the_formula(name, n):
    X, y = make_surface_data(n, 3)
    bandwidth = np.array([0.2, 0.5, 1])
    expected = compute_kernel(name, X, X, bandwidth) @ y
    assert_close(make_kernel(name, bandwidth).apply_square(X, y), expected, 1e-12)


def test_pilot_kernel_is_of_fourth_order():
    X, _ = make_surface_data(20, 5)
    squares = np.square(X[:, None] - X).sum(axis=2)
    assert_close(
        PilotKernel(np.ones(5)).compute_matrix(X, X),
        (7 - squares) / 2 * np.exp(-squares / 2),
        1e-13,
    )
