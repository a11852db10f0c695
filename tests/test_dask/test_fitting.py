"""Dask arrays and executors, on worker processes that communicate over loopback."""

import os
import pickle

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers.assertions import assert_close, compute_rmse
from helpers.data import evaluate_bump, make_curve_data, make_surface_data
from scipy.signal import lfilter

import statlssvm_fast as ls

ROW_COUNT = 40_000

CASES = {
    "result input": (1, {}, {"bandwidth": 0.1, "gamma": 5}),
    "additive": (3, {"kernel": "additive"}, {"bandwidth": 0.4, "gamma": 5}),
    "linear": (3, {"kernel": "linear"}, {"gamma": 5}),
    "two inputs": (2, {"solver": "lowrank"}, {"bandwidth": 0.4, "gamma": 5}),
    "rank limit": (5, {"rank": 60}, {"bandwidth": 0.7, "gamma": 5}),
}


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def make_dask_arrays(*arrays, chunk_size=7000):
    return [da.from_array(array, (chunk_size, 2)[: array.ndim]) for array in arrays]


@pytest.mark.parametrize("case", CASES)
def test_equals_the_fit_in_memory(case, client, tmp_path):
    feature_count, options, fixed = CASES[case]
    (X, y), Z = (
        make_surface_data(ROW_COUNT, feature_count),
        make_surface_data(50, feature_count, 1)[0],
    )
    weights = np.random.default_rng(0).uniform(0.5, 2, ROW_COUNT) * (np.arange(ROW_COUNT) >= 7000)
    y[9000] = np.nan
    y += 100
    options = options | {"weights": weights, "missing": "drop"}
    with client.as_current():
        fit, tuned = (ls.fit(*make_dask_arrays(X, y), **options, **extra) for extra in (fixed, {}))
    in_memory = ls.fit(X, y, **options, **fixed)
    fit.save(tmp_path / "fit")
    for result in (fit, ls.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert (result.solver, result.exact) == (in_memory.solver, in_memory.exact)
        assert_close(result.predict(Z) - 100, in_memory.predict(Z) - 100)
        assert (result.score, result.dof, result.sigma) == pytest.approx(
            (in_memory.score, in_memory.dof, in_memory.sigma), rel=1e-5
        )
        assert_close(*(f.band(Z, variance="constant").upper - 100 for f in (result, fit)))
    expected = ls.fit(X, y, **options)
    assert tuned.score == pytest.approx(expected.score, abs=2 / ROW_COUNT)
    assert compute_rmse(tuned.predict(Z), expected.predict(Z)) < 0.01 * expected.sigma
    widths = (f.band(Z, variance="constant").upper - f.predict(Z) for f in (tuned, expected))
    # Only the band of rows in memory averages over the parameters.
    assert 0.5 < next(widths).mean() / next(widths).mean() < 1.3
    assert f"{ROW_COUNT - 7001:,}" in tuned.summary()


def test_result_is_unaffected_by_a_killed_worker(client, tmp_path):
    x, y = make_curve_data(ROW_COUNT)
    marker_path = str(tmp_path / "killed")

    def exit_once(block, block_id=None):
        if block_id == (3,) and not os.path.exists(marker_path):
            os.mkdir(marker_path)
            os._exit(1)
        return block

    X, Y = make_dask_arrays(x, y)
    with client.as_current():
        fit = ls.fit(X, Y.map_blocks(exit_once, meta=y[:0]))
    assert os.path.exists(marker_path)
    assert_close(fit.predict(x), ls.fit(x, y).fitted, 1e-4)


def test_fit_many_on_the_clients_executor(client):
    pairs = [make_curve_data(100, seed) for seed in range(4)]
    fits = ls.fit_many([*pairs, ([1], [2])], executor=client.get_executor(), errors="return")
    assert [fit.gamma for fit in fits[:4]] == [ls.fit(*pair).gamma for pair in pairs]
    assert "Pair 4" in str(fits[4])


def test_short_scale_triggers_finer_bins():
    x, y = make_curve_data(200_000, curve=lambda x: x + np.sin(9000 * x))
    assert_close(
        ls.fit(*make_dask_arrays(x, y, chunk_size=30_000)).predict(x), ls.fit(x, y).fitted, 1e-3
    )


def test_prediction_is_lazy():
    X, y = make_surface_data(300)
    fit = ls.fit(X, y)
    for derivative in (0, 1):
        lazy = fit.predict(make_dask_arrays(X, chunk_size=70)[0], derivative)
        assert_close(lazy.compute(), fit.predict(X, derivative), 1e-9)


def test_dates_unknown_chunk_sizes_and_few_rows():
    x, y = make_curve_data(500)
    dates = np.datetime64("2020", "s") + (x * 1e7).astype("m8[s]")
    X, Y = make_dask_arrays(dates, y, chunk_size=99)
    fit = ls.fit(X[Y < 1], Y[Y < 1])
    assert_close(fit.predict(dates), ls.fit(dates[y < 1], y[y < 1]).predict(dates), 1e-3)


def test_heteroscedastic_noise():
    x, y = make_curve_data(ROW_COUNT)
    y = evaluate_bump(x) + (y - evaluate_bump(x)) * (0.2 + x)
    fit = ls.fit(*make_dask_arrays(x, y))
    _, _, lower, upper = fit.band(x, kind="prediction")
    assert 0.94 < ((lower < y) & (y < upper))[x > 0.7].mean() < 0.96
    with pytest.raises(ValueError, match="weights="):
        fit.band(x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, y: ls.fit(x, y).fitted, r"predict\(X\)"),
        (lambda x, y: ls.fit(x, y, robust="huber"), "compute"),
        (lambda x, y: ls.fit(x, y[1:]), "same number of rows"),
        (lambda x, y: ls.fit(x, y, weights=0 * y), "n = 0"),
        (lambda x, y: ls.fit(x, da.where(da.arange(200) == 120, np.nan, y)), "row 100.*row 20"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(*make_dask_arrays(*make_curve_data(), chunk_size=50))


def make_long_series(noise, row_count=100_000):
    rng = np.random.default_rng(0)
    x, innovations = np.sort(rng.random(row_count)), rng.normal(0, 0.1, row_count)
    coefficient = {"none": 0, "autoregressive": 0.7, "random walk": 1}[noise]
    return x, evaluate_bump(x) + (noise != "none") * lfilter([1], [1, -coefficient], innovations)


def fit_counting_passes(x, y):
    reads = []

    def record_read(block, block_id=None):
        reads.append(block_id)
        return block

    X, Y = make_dask_arrays(x, y, chunk_size=30_000)
    fit = ls.fit(X, Y.map_blocks(record_read, meta=y[:0]))
    return fit, reads.count((1,))


@pytest.mark.parametrize("noise", ["none", "autoregressive", "random walk"])
def test_any_noise_takes_at_most_five_passes(noise, tmp_path):
    x, y = make_long_series(noise)
    fit, pass_count = fit_counting_passes(x, y)
    assert 0 < pass_count <= 5
    fit.save(tmp_path / "model")
    for result in (fit, ls.load(tmp_path / "model")):
        assert_close(result.predict(x), ls.fit(x, y).fitted, 1e-4)


def test_search_stops_at_the_finest_bins(monkeypatch):
    monkeypatch.setattr("statlssvm_fast._dask.chunks.MAX_POINT_COUNT", 2**18)
    monkeypatch.setattr("statlssvm_fast._dask.fitting._MAX_BINS_PER_SPAN", 2**13)
    x, y = make_long_series("none", 200_000)
    fit, pass_count = fit_counting_passes(x, y)
    assert pass_count <= 5
    assert_close(fit.predict(x), y, 1e-4)
    with pytest.raises(ls.TooLargeError, match="wider bandwidth"):
        fit_counting_passes(*make_long_series("random walk", 200_000))


@pytest.mark.parametrize("kind", ["step", "trend", "correlated"])
def test_chunks_get_the_model_of_the_fit_in_memory(kind, tmp_path):
    rng = np.random.default_rng(0)
    x, noise = np.sort(rng.random(ROW_COUNT)), rng.normal(0, 0.3, ROW_COUNT)
    y = {
        "step": np.tanh(60 * (x - 0.5)) + noise,
        "trend": 40 * x + np.sin(90 * x) + noise,
        "correlated": np.sin(6 * x) + lfilter([1], [1, -0.6], noise),
    }[kind]
    fit, in_memory = ls.fit(*make_dask_arrays(x, y)), ls.fit(x, y)
    for name, expected in (("warp", "step"), ("trend", "trend"), ("autoregression", "correlated")):
        assert (getattr(fit, name) is not None) == (kind == expected)
    grid = np.linspace(0, 1, 300)
    assert (
        np.abs(fit.predict(grid) - in_memory.predict(grid)) < in_memory.standard_error(grid)
    ).all()
    assert fit.sigma == pytest.approx(in_memory.sigma, rel=0.01)
    fit.save(tmp_path / "model")
    band = ls.load(tmp_path / "model").band(grid)
    assert_close(band.upper, fit.band(grid).upper)
    assert np.mean(band.upper - band.center) == pytest.approx(
        np.mean(in_memory.band(grid).upper - in_memory.predict(grid)), rel=0.2
    )


@pytest.mark.parametrize("factor", [0.01, 0.9])
def test_saved_statistics_give_the_band_at_any_undersmoothing_factor(factor, tmp_path, monkeypatch):
    X, y = make_surface_data(ROW_COUNT)
    fit = ls.fit(*make_dask_arrays(X, y), bandwidth=0.4, gamma=5)
    expected = fit.band(X[:9], variance="constant")
    fit.save(tmp_path / "model")
    monkeypatch.setattr("statlssvm_fast._inference.posterior.BANDWIDTH_FACTOR", factor)
    assert_close(ls.load(tmp_path / "model").band(X[:9], variance="constant").upper, expected.upper)
