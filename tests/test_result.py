"""The members of `Fit`, and their round trips through params, pickles and files."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers.assertions import assert_close
from helpers.data import make_curve_data, make_surface_data
from sklearn.metrics import r2_score

import statlssvm_fast as ls

MEMBERS = [
    "fitted", "residuals", "alpha", "weights", "intercept", "gamma", "bandwidth", "score",
    "dof", "sigma",
]  # fmt: skip


def make_edge_case_frame():
    X, y = make_surface_data(90)
    X[5, 1] = np.nan
    time = pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(X[:, 0] * 100, unit="D")
    return pd.DataFrame({"time": time, "flat": 1, "größe": X[:, 1]}), pd.Series(y, name="out")


CASES = {
    "banded": (*make_curve_data(), {}),
    "dense": (*make_surface_data(), {"criterion": "kfold", "seed": 4}),
    "lowrank": (*make_surface_data(900), {"kernel": "rbf", "solver": "lowrank"}),
    "additive": (*make_surface_data(600, 3), {"kernel": "additive"}),
    "dense additive": (*make_surface_data(90, 3), {"kernel": "additive"}),
    "linear": (*make_surface_data(), {"kernel": "linear", "folds": list("abc") * 40}),
    "correlated": (*make_curve_data(), {"autoregression": [0.4, 0.1]}),
    "block": (*make_curve_data(80), {"criterion": "block"}),
    "custom loss": (*make_curve_data(), {"loss": lambda e: np.abs(e).mean()}),
    "huge y": (make_surface_data()[0], 1e100 * make_surface_data()[1], {}),
    "edge cases": (*make_edge_case_frame(), {"missing": "drop", "weights": np.arange(90) % 3}),
}


@pytest.fixture(scope="module", params=CASES)
def fitted_case(request):
    X, y, options = CASES[request.param]
    return X, y, ls.fit(X, y, **options)


def assert_same_fit(fit, expected, X):
    for name in MEMBERS:
        value, expected_value = np.nan_to_num(
            [getattr(fit, name), getattr(expected, name)], posinf=0
        )
        assert_close(value, expected_value)
    for name in ("kernel", "solver", "criterion"):
        assert getattr(fit, name) == getattr(expected, name)
    assert_close(fit.predict(X[:5], 1), expected.predict(X[:5], 1))


def test_params_reproduce_the_fit_without_tuning(fitted_case, monkeypatch):
    X, y, fit = fitted_case
    monkeypatch.setattr("statlssvm_fast._fitting.pipeline.tune", None)
    assert_same_fit(ls.fit(X, y, **fit.params), fit, X)


def test_pickle(fitted_case):
    X, _, fit = fitted_case
    assert_same_fit(pickle.loads(pickle.dumps(fit)), fit, X)


def test_save_and_load(fitted_case, tmp_path):
    X, _, fit = fitted_case
    fit.save(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    loaded = ls.load(tmp_path / "model")
    assert_same_fit(loaded, fit, X)
    assert loaded.summary().splitlines()[:5] == fit.summary().splitlines()[:5]


@pytest.mark.parametrize(
    "options", [{}, {"correlated": True}, {"solver": "dense"}, {"weights": np.arange(200) % 3}]
)
def test_robust_fit_round_trips_through_file_and_params(options, tmp_path):
    x, y = make_curve_data()
    y[::9] += 20
    fit = ls.fit(x, y, robust="hampel", **options)
    fit.save(tmp_path / "model")
    loaded = ls.load(tmp_path / "model")
    assert_same_fit(loaded, fit, x)
    assert_close(loaded.band().upper, fit.band().upper)
    assert loaded.summary() == fit.summary()
    assert_close(ls.fit(x, y, **fit.params).fitted, fit.fitted)


def test_smoother_times_y_is_the_prediction(fitted_case):
    X, y, fit = fitted_case
    assert_close(fit.smoother(X[:5]) @ np.asarray(y), fit.predict(X[:5]))


def test_fit_is_immutable(fitted_case):
    fit = fitted_case[2]
    with pytest.raises(AttributeError, match="immutable"):
        fit.fitted = 0
    for name in ("fitted", "residuals", "alpha", "weights", "bandwidth"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(fit, name)[0] = 0


def test_many_threads_can_share_a_fit(fitted_case):
    X, _, fit = fitted_case
    restored = pickle.loads(pickle.dumps(fit))
    with ThreadPoolExecutor(6) as pool:
        for prediction, dof in pool.map(
            lambda _: (restored.predict(X[:5]), restored.dof), range(12)
        ):
            assert_close(prediction, fit.predict(X[:5]))
            assert dof == pytest.approx(fit.dof)


def test_the_same_seed_gives_the_same_folds():
    x, y = make_curve_data()
    scores = [
        ls.fit(x, y, criterion="kfold", bandwidth=0.1, gamma=5, seed=seed).score
        for seed in (1, 1, 2, np.random.default_rng(5), np.random.default_rng(5))
    ]
    assert scores[0] == scores[1] != scores[2] != scores[3] == scores[4]


def test_loss_function_keeps_its_name(tmp_path):
    def quartic(residuals):
        return np.mean(residuals**4)

    x, y = make_curve_data(60)
    fit = ls.fit(x, y, loss=quartic)
    fit.save(tmp_path / "model")
    for restored in (ls.load(tmp_path / "model"), pickle.loads(pickle.dumps(fit))):
        assert f"loo (quartic) = {fit.score:.6g}" in pickle.loads(pickle.dumps(restored)).summary()
        refit = ls.fit(x, y, **restored.params)
        assert_close(refit.fitted, fit.fitted)
        with pytest.raises(ValueError, match="'quartic' was not saved"):
            _ = refit.score


def test_r_squared_is_weighted_and_skips_dropped_rows(fitted_case):
    _, y, fit = fitted_case
    weights, y = np.nan_to_num(fit.weights), np.asarray(y)
    scale = np.abs(y).max()
    expected = r2_score(y / scale, np.nan_to_num(fit.fitted) / scale, sample_weight=weights)
    assert fit.r_squared == pytest.approx(expected)


def test_ordinary_fits_converge(fitted_case):
    assert fitted_case[2].converged is True
    assert "converge" not in fitted_case[2].summary()


def test_data_holds_the_used_rows(fitted_case):
    X, y, fit = fitted_case
    data, rows = fit.data, np.flatnonzero(np.nan_to_num(fit.weights))
    if fit.criterion == "block" or fit.autoregression is not None:
        rows = rows[np.argsort(X[rows])]
    assert data.row_count == len(data.X) == len(rows)
    assert_close(data.y, np.asarray(y)[rows])
    assert_close(data.fitted, fit.fitted[rows])
    assert_close(fit.predict(data.make_inputs(data.X)), data.fitted)
