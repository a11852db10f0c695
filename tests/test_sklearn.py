"""The scikit-learn estimator."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers.assertions import assert_close
from helpers.data import make_surface_data
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

import statlssvm_fast as ls
from statlssvm_fast.sklearn import LSSVMRegressor


def test_check_estimator_with_nothing_skipped(run_python):
    code = """
        from sklearn.utils.estimator_checks import check_estimator
        from statlssvm_fast.sklearn import LSSVMRegressor
        print({result["status"] for result in check_estimator(LSSVMRegressor())})
    """
    assert run_python(code, SCIPY_ARRAY_API="1") == "{'passed'}"
    check_dataframe_column_names_consistency("LSSVMRegressor", LSSVMRegressor())


def test_parameters_match_fit_options():
    options = inspect.signature(ls.fit).parameters.values()
    expected = {
        option.name: option.default for option in options if option.kind == option.KEYWORD_ONLY
    }
    del expected["weights"]
    assert LSSVMRegressor().get_params() == expected


def test_pipeline_grid_search_and_jobs():
    X, y = make_surface_data(100)
    pipeline = make_pipeline(StandardScaler(), clone(LSSVMRegressor(criterion="gcv")))
    grid = {"lssvmregressor__kernel": ["linear", "rbf"]}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"lssvmregressor__kernel": "rbf"}
    assert_close(search.predict(X), ls.fit(X, y, kernel="rbf", criterion="gcv").fitted, 1e-3)


@pytest.mark.parametrize("library", [pd, pl])
def test_names_dates_weights_and_missing_rows(library):
    X, y = make_surface_data(80)
    dates = np.datetime64("2020", "ms") + (X[:, 0] * 1e9).astype("m8[ms]")
    frame, weights = library.DataFrame({"when": dates, "size": X[:, 1]}), np.linspace(1, 2, 80)
    y[3] = np.nan
    model = LSSVMRegressor(missing="drop").fit(frame, y, sample_weight=weights)
    assert model.feature_names_in_.tolist() == ["when", "size"]
    assert "bandwidth of size" in model.fit_.summary()
    assert_close(
        model.predict(frame), ls.fit(frame, y, weights=weights, missing="drop").predict(frame)
    )


def test_masked_values_are_rejected():
    X, y = make_surface_data(30)
    with pytest.raises(ValueError, match="missing"):
        LSSVMRegressor().fit(np.ma.masked_greater(X, 0.9), y)


def test_rows_and_integer_column_labels_are_matched_by_position():
    X, y = make_surface_data(60)
    expected, index = ls.fit(X, y).fitted, np.arange(60)[::-1]
    reset_index = FunctionTransformer(lambda frame: frame.reset_index(drop=True))
    pipeline = make_pipeline(reset_index, LSSVMRegressor()).fit(
        pd.DataFrame(X, index, [7, 3]),
        pd.Series(y, index),
        lssvmregressor__sample_weight=pd.Series(1.0, index),
    )
    for labels in ([7, 3], [3, 7], [0, 1]):
        assert_close(pipeline.predict(pd.DataFrame(X, columns=labels)), expected)


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_cross_validation_with_missing_values(container):
    X, y = make_surface_data(200)
    X[::17, 1] = np.nan
    model = LSSVMRegressor(missing="drop")
    errors = cross_val_score(model, container(X), y, scoring="neg_root_mean_squared_error")
    assert -errors.mean() < 0.3
    y[5::23] = np.nan
    assert cross_val_score(model, container(X), y, error_score="raise").min() > 0.8
    complete = ~np.isnan(X[:, 1] + y)
    imputed = [X[0, 0], np.median(X[complete, 1])]
    assert_close(model.fit(container(X), y).predict(X[:1]), model.fit_.predict(imputed))


@pytest.mark.parametrize("make_seed", [lambda: None, np.random.RandomState])
def test_seed_accepts_the_values_of_random_state(make_seed):
    model = LSSVMRegressor(criterion="kfold", bandwidth=0.5, gamma=5, seed=make_seed())
    assert len({model.fit(*make_surface_data(40)).fit_.params["seed"] for _ in range(3)}) > 1


def test_return_std_is_the_standard_error():
    (X, y), Z = make_surface_data(40), make_surface_data(5, seed=1)[0]
    values, errors = LSSVMRegressor().fit(X, y).predict(Z, return_std=True)
    assert_close(values, (fit := ls.fit(X, y)).predict(Z))
    assert_close(errors, fit.standard_error(Z))
