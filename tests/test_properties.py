"""Properties of fits over many data shapes, checked against oracles outside the library."""

import multiprocessing
import threading

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from helpers.assertions import assert_close, compute_rmse
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_info

import statlssvm_fast as ls
from statlssvm_fast import capi

# Each maps uniform numbers to inputs.
INPUT_SHAPES = {
    "uniform": lambda u: u,
    "two levels": lambda u: np.floor(2 * u),
    "seven levels": lambda u: np.floor(7 * u),
    "rounded": lambda u: np.round(u, 2),
    "tied at zero": lambda u: np.maximum(u - 0.4, 0),
    "skewed": lambda u: -np.log1p(-u),
}

SIGNALS = {
    "constant": lambda u: 0 * u,
    "line": lambda u: 2 * u,
    "sine": lambda u: np.sin(6 * u),
    "step": lambda u: 2.0 * (u > 0.6),
}

RESPONSE_SHAPES = {
    "noise-free": lambda mean, rng: mean,
    "normal": lambda mean, rng: rng.normal(mean, 0.3),
    "ratings": lambda mean, rng: np.round(rng.normal(3 + mean, 0.4)).clip(1, 5),
    "counts": lambda mean, rng: rng.poisson(np.exp(mean - 0.5)).astype(float),
    "binary": lambda mean, rng: 1.0 * (rng.logistic(2 * mean - 1) > 0),
    "skewed": lambda mean, rng: mean + rng.lognormal(0, 0.6, len(mean)),
}


def make_table(row_count, feature_count, input_shape, signal, response_shape, seed):
    rng = np.random.default_rng(seed)
    X = INPUT_SHAPES[input_shape](rng.random((row_count, feature_count)))
    scaled = X / INPUT_SHAPES[input_shape](np.float64(0.99))
    return X, RESPONSE_SHAPES[response_shape](SIGNALS[signal](scaled.mean(axis=1)), rng)


@st.composite
def draw_shapes(draw, row_counts, max_feature_count=2):
    """Draw the arguments of `make_table`. Several inputs get fewer rows, to bound the time."""
    row_count = draw(st.sampled_from(row_counts))
    feature_count = draw(st.integers(1, max_feature_count if row_count <= 300 else 1))
    names = [
        draw(st.sampled_from(list(choices))) for choices in (INPUT_SHAPES, SIGNALS, RESPONSE_SHAPES)
    ]
    return row_count, feature_count, *names, draw(st.integers(0, 1000))


def compute_baseline_error(X, y, X_test, y_test):
    """Return the lowest held-out RMSE of the mean, a line and nearest neighbors."""
    neighbors = [KNeighborsRegressor(count) for count in (1, int(len(y) ** 0.5))]
    models = [DummyRegressor(), LinearRegression(), *neighbors]
    return min(compute_rmse(model.fit(X, y).predict(X_test), y_test) for model in models)


def assert_near_best_baseline(row_count, *shape):
    X, y = make_table(row_count + 500, *shape)
    X, X_test, y, y_test = X[:row_count], X[row_count:], y[:row_count], y[row_count:]
    interior = ((X.min(axis=0) <= X_test) & (X_test <= X.max(axis=0))).all(axis=1)
    X_test, y_test = X_test[interior], y_test[interior]
    tolerance = y_test.std() * (0.05 + 1 / row_count**0.5)
    baseline = compute_baseline_error(X, y, X_test, y_test)
    assert compute_rmse(ls.fit(X, y).predict(X_test), y_test) <= 1.5 * baseline + tolerance


@settings(max_examples=300)
@given(draw_shapes([30, 100, 300, 1000, 3000]))
def test_held_out_error_is_near_the_best_baseline(shape):
    assume(shape[3:5] != ("step", "noise-free"))  # the next test has that shape
    assert_near_best_baseline(*shape)


@pytest.mark.parametrize(
    "shape",
    [
        (3000, 1, "skewed", "step", "noise-free", 1003),
        pytest.param(
            (100, 2, "seven levels", "step", "noise-free", 499),
            marks=pytest.mark.xfail(strict=True, reason="several inputs have no warp"),
        ),
    ],
)
def test_held_out_error_is_near_the_best_baseline_at_a_jump(shape):
    assert_near_best_baseline(*shape)


def test_held_out_error_is_near_the_best_baseline_over_decades():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 4, (800, 1))
    y = np.log(X[:, 0]) + rng.normal(0, 0.3, 800)
    baseline = compute_baseline_error(X[:300], y[:300], X[300:], y[300:])
    assert compute_rmse(ls.fit(X[:300], y[:300]).predict(X[300:]), y[300:]) <= 1.5 * baseline


@settings(max_examples=200)
@given(
    draw_shapes([2, 3, 5, 12, 30, 100, 300, 3000]),
    st.sampled_from(["huber", "hampel", "logistic", "myriad"]),
)
def test_robust_fit_stays_within_the_range_of_y(shape, robust):
    X, y = make_table(*shape)
    fitted = ls.fit(X, y, robust=robust).fitted
    margin = 0.25 * np.ptp(y) + 1e-12  # a linear smoother overshoots at a step
    assert y.min() - margin <= fitted.min() <= fitted.max() <= y.max() + margin


def make_columns(X):
    return {f"x{k}": column for k, column in enumerate(X.T)}


def make_dask_frame(X, y):
    frame = dd.from_pandas(pd.DataFrame(make_columns(X) | {"y": y}), npartitions=3)
    return frame.drop(columns="y"), frame.y


CONTAINERS = {
    "lists": lambda X, y: (X.tolist(), y.tolist()),
    "pandas": lambda X, y: (pd.DataFrame(X), pd.Series(y)),
    "polars": lambda X, y: (pl.DataFrame(X, orient="row"), pl.Series(y)),
    "arrow table": lambda X, y: (pa.table(make_columns(X)), pa.chunked_array([y])),
    "arrow batch": lambda X, y: (pa.record_batch(make_columns(X)), pa.array(y)),
    "xarray": lambda X, y: (xr.DataArray(X), xr.DataArray(y)),
    "dask arrays": lambda X, y: (da.from_array(X, (len(y) // 3 + 1, -1)), da.from_array(y)),
    "dask frame": make_dask_frame,
    "pandas and dask": lambda X, y: (pd.DataFrame(X), da.from_array(y, len(y) // 2 + 1)),
}


@pytest.mark.parametrize("container", CONTAINERS)
@settings(max_examples=15)
@given(draw_shapes([2, 3, 12, 100, 3000], max_feature_count=3), st.integers(1, 2))
def test_containers_match_numpy(container, shape, repeat_count):
    X, y = (np.concatenate([array] * repeat_count) for array in make_table(*shape))
    assert_close(ls.fit(*CONTAINERS[container](X, y)).predict(X), ls.fit(X, y).fitted, 1e-9)


@settings(max_examples=200)
@given(draw_shapes([3, 5, 12, 100, 3000], 1), st.integers(1, 3), st.sampled_from([None, 2, 1e16]))
def test_c_interface_matches_numpy(shape, repeat_count, first_weight):
    X, y = (np.concatenate([array] * repeat_count) for array in make_table(*shape))
    weights = first_weight and np.append(first_weight, np.ones(len(y) - 1))
    parameters, fitted = np.zeros(2), np.empty(len(y))
    status = capi.smooth(
        X.ctypes.data, y.ctypes.data, first_weight and weights.ctypes.data, len(y),
        parameters.ctypes.data, parameters[1:].ctypes.data, X.ctypes.data, len(y),
        fitted.ctypes.data,
    )  # fmt: skip
    assert status == capi.OK
    assert_close(fitted, ls.fit(X, y, kernel="rbf", weights=weights).fitted, 1e-5)


def get_process_state():
    limits = {library["filepath"]: library["num_threads"] for library in threadpool_info()}
    thread_names = {thread.name for thread in threading.enumerate()}
    return (
        limits,
        multiprocessing.get_start_method(allow_none=True),
        {name for name in thread_names if not name.startswith("statlssvm")},
    )


@settings(max_examples=200)
@given(
    draw_shapes([1, 2, 3, 4, 5, 8, 30, 120], max_feature_count=3),
    st.sampled_from(
        [
            {},
            {"robust": "hampel"},
            {"correlated": True},
            {"criterion": "loo"},
            {"criterion": "block"},
            {"kernel": "additive"},
            {"kernel": "matern32", "threads": 1},
            {"kernel": "linear", "progress": True},
        ]
    ),
)
def test_calls_emit_no_warning_and_leave_the_process_unchanged(shape, options):
    X, y = make_table(*shape)
    limits, start_method, thread_names = get_process_state()
    if len(y) == 1:
        with pytest.raises(ValueError, match="at least 2 rows"):
            ls.fit(X, y, **options)
    else:  # the pytest configuration turns every warning into an error
        fit = ls.fit(X, y, **options)
        assert "nan" not in fit.summary()
        for band_options in ({}, {"kind": "prediction"}, {"variance": "local"}, {"derivative": 1}):
            assert np.isfinite(fit.band(**band_options)[1:]).all()
    after = get_process_state()
    assert after[:2] == (limits, start_method)
    assert after[2] <= thread_names
