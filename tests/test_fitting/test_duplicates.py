"""Replicates of an exact function, accidental duplicates, and extreme weights."""

import dask.array as da
import numpy as np
import pytest
from helpers.assertions import assert_close, compute_rmse
from helpers.c_interface import smooth_in_c
from helpers.data import evaluate_bump, make_curve_data, make_surface_data

import statlssvm_fast as ls


def make_exact_table(level_count, feature_count, row_count):
    """Return sampled levels, and a y that is an arbitrary function of them."""
    rng = np.random.default_rng(0)
    X = rng.integers(level_count, size=(row_count, feature_count))
    return X, rng.normal(size=[level_count] * feature_count)[tuple(X.T)]


BITS = np.random.default_rng(0).integers(2, size=(3000, 2))

EXACT_FUNCTIONS = {
    "two levels": (np.tile([0.0, 1.0], 500), np.tile([0.0, 1.0], 500)),
    "two levels twice": ([0, 1, 0, 1], [5, 7, 5, 7]),
    "xor": (BITS, BITS[:, 0] ^ BITS[:, 1]),
    "weekdays": (np.arange(28) % 7, np.tile([5, 3, 9, 4, 8, 2, 7], 4)),
    "doses": (np.repeat([0.1, 0.3, 1, 3, 10], 3), np.repeat([2, 9, 4, 7, 1], 3)),
    "200 levels": make_exact_table(200, 1, 3000),
    "long series": make_exact_table(7, 1, 100_000),
    "long table": make_exact_table(2, 5, 60_000),
}


@pytest.mark.parametrize("name", EXACT_FUNCTIONS)
def test_exact_function_of_discrete_inputs_is_reproduced(name):
    assert ls.fit(*EXACT_FUNCTIONS[name]).r_squared > 0.99


@pytest.mark.parametrize(
    "options", [{"criterion": "loo"}, {"criterion": "kfold"}, {"robust": "huber"}]
)
def test_exact_function_with_other_options(options):
    assert ls.fit(*EXACT_FUNCTIONS["weekdays"], **options).r_squared > 0.99


@pytest.mark.parametrize("name", ["long series", "long table"])
def test_exact_function_from_dask_arrays(name):
    X, y = EXACT_FUNCTIONS[name]
    fit = ls.fit(da.from_array(X, (7000, -1)), da.from_array(y))
    assert compute_rmse(fit.predict(X), y) < 0.1 * y.std()


def test_noisy_binary_response_of_binary_inputs_in_a_long_table():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(60_000, 4))
    probability = 0.2 + 0.6 * (X[:, 0] ^ X[:, 1])
    assert compute_rmse(ls.fit(X, rng.random(60_000) < probability).fitted, probability) < 0.02


@pytest.mark.parametrize(("row_count", "repeat_count"), [(15, 2), (30, 40), (60, 10), (9000, 3)])
@pytest.mark.parametrize("is_grid", [False, True])
def test_stacked_noisy_tables_are_not_interpolated(row_count, repeat_count, is_grid):
    x, y = make_curve_data(row_count)
    if is_grid:
        x, repeat_count = np.linspace(0, 1, row_count), min(repeat_count, row_count // 5)
        y = evaluate_bump(x) + np.random.default_rng(1).normal(0, 0.3, row_count)
    stacked = ls.fit(np.tile(x, repeat_count), np.tile(y, repeat_count))
    assert_close(stacked.predict(x), ls.fit(x, y).fitted, 0.02)


def test_bootstrap_resample_is_not_interpolated():
    x = np.linspace(0, 1, 300)
    rng = np.random.default_rng(0)
    y, rows = evaluate_bump(x) + rng.normal(0, 0.3, 300), rng.integers(300, size=300)
    assert compute_rmse(ls.fit(x[rows], y[rows]).predict(x), evaluate_bump(x)) < 0.15


@pytest.mark.parametrize(("row_count", "repeat_count"), [(15_000, 3), (1000, 50)])
def test_stacked_dask_arrays_are_not_interpolated(row_count, repeat_count):
    x, y = make_curve_data(row_count)
    fit = ls.fit(*(da.from_array(np.tile(array, repeat_count), 9000) for array in (x, y)))
    assert compute_rmse(fit.predict(x), evaluate_bump(x)) < 1.2 * compute_rmse(
        ls.fit(x, y).fitted, evaluate_bump(x)
    )


def test_c_interface_applies_the_same_duplicate_rule():
    x, y = make_curve_data(60)
    x, y = np.concatenate([x, x, x[:1]]), np.concatenate([y, y, [y[0] + 0.2]])
    assert_close(smooth_in_c(x, y)[0], ls.fit(x, y, kernel="rbf").fitted, 1e-9)
    assert compute_rmse(smooth_in_c(x, y)[0], evaluate_bump(x)) < 0.2


@pytest.mark.parametrize("feature_count", [1, 2])
@pytest.mark.parametrize("heavy_count", [1, 5])
@pytest.mark.parametrize("options", [{}, {"bandwidth": 0.3, "gamma": 10}])
def test_extreme_weights_act_as_constraints(feature_count, heavy_count, options):
    X, y = make_surface_data(200, feature_count, noise=0.02)
    moderate, *extreme = (
        ls.fit(X, y, weights=np.where(np.arange(200) < heavy_count, weight, 1), **options)
        for weight in (1e6, 1e12, 1e16, 1e90)
    )
    assert moderate.r_squared > 0.99
    for fit in extreme:
        assert_close(fit.fitted, moderate.fitted, 0.01)
        assert np.abs(fit.residuals[:heavy_count]).max() < 1e-3
        assert_close(ls.fit(X, y, **fit.params).fitted, fit.fitted)


def test_extreme_weight_in_dask_arrays():
    (x, y), weights = make_curve_data(30_000), np.append(1e16, np.ones(29_999))
    fit = ls.fit(da.from_array(x, 7000), y, weights=weights)
    assert compute_rmse(fit.predict(x), ls.fit(x, y, weights=weights).fitted) < 1e-2
    assert compute_rmse(fit.predict(x), evaluate_bump(x)) < 0.1


@pytest.mark.parametrize(("n", "d"), [(150, 1), (15_000, 1), (100, 2)])
@pytest.mark.parametrize("criterion", ["evidence", "loo", "kfold"])
def test_duplicate_rows_are_not_interpolated(n, d, criterion):
    X, y = make_surface_data(n, d)
    distinct = ls.fit(X, y, criterion=criterion)
    triplicated = ls.fit(np.tile(X, (3, 1)), np.tile(y, 3), criterion=criterion)
    assert_close(triplicated.predict(X), distinct.fitted, 1e-3)


def test_ties_in_discrete_data_are_not_merged():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 12, 3000)
    probability = 0.5 + 0.4 * np.sin(x / 2)
    assert compute_rmse(ls.fit(x, rng.random(3000) < probability).fitted, probability) < 0.04


def test_wine_noise_estimate_is_unaffected_by_duplicates(read_table):
    wine = read_table("wine_red")
    assert ls.fit(wine.drop(columns="quality"), wine["quality"]).sigma > 0.45
