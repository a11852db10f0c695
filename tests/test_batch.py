"""`fit_many` and `fit_columns`."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers.assertions import assert_close
from helpers.data import make_curve_data, make_surface_data

import statlssvm_fast as ls

PAIRS = [*(make_curve_data(50 + seed, seed) for seed in range(20)), make_surface_data()]


@pytest.fixture(scope="module", params=["default", "threads", "processes"])
def executor(request):
    make_executor = {
        "default": nullcontext,
        "threads": lambda: ThreadPoolExecutor(3),
        "processes": lambda: ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
    }[request.param]
    with make_executor() as pool:
        yield pool


def test_fit_many_matches_separate_fits(executor):
    fits = ls.fit_many(iter(PAIRS), executor=executor, kernel="rbf")
    for fit, pair in zip(fits, PAIRS, strict=True):
        assert_close(fit.fitted, ls.fit(*pair, kernel="rbf").fitted)
    assert ls.fit_many([], executor=executor) == []


def test_invalid_pair_is_reported_and_other_fits_are_kept(executor):
    pairs = [*PAIRS[:3], ([1, 2, np.nan], [1, 2, 3]), PAIRS[3]]
    with pytest.raises(ValueError, match="Pair 3: X has 1 missing"):
        ls.fit_many(pairs, executor=executor)
    results = ls.fit_many([*pairs, 5], executor=executor, errors="return")
    assert [isinstance(result, ls.Fit) for result in results] == [True] * 3 + [False, True, False]
    assert "Pair 5" in str(results[5])


def test_invalid_options_raise_even_if_errors_are_returned():
    with pytest.raises(ValueError, match="kernel"):
        ls.fit_many(PAIRS, errors="return", kernel="poly")
    with pytest.raises(ValueError, match="'raise', 'return'"):
        ls.fit_many(PAIRS, errors="skip")


@pytest.mark.parametrize(
    ("d", "options"),
    [(1, {}), (2, {}), (1, {"criterion": "gcv"}), (2, {"gamma": 3, "bandwidth": 1})],
)
def test_fit_columns_matches_separate_fits(d, options):
    X, _ = make_surface_data(20, d)
    Y = np.sin(X[:, :1] * np.arange(25)) + 0.1 * np.random.default_rng(0).normal(size=(20, 25))
    for fit, y in zip(ls.fit_columns(X, Y, **options), Y.T, strict=True):
        assert_close(fit.fitted, ls.fit(X, y, **options).fitted)


def test_columns_keep_their_names_and_their_own_missing_rows():
    x, y = make_curve_data()
    Y = pd.DataFrame({"a": y, "b": np.append(np.nan, y[1:])})
    with pytest.raises(ValueError, match="Column 'b' of Y"):
        ls.fit_columns(x, Y)
    a, b = ls.fit_columns(x, Y, missing="drop")
    assert (np.isnan(a.fitted).sum(), np.isnan(b.fitted).sum()) == (0, 1)
    assert "fit of b" in b.summary()


def test_progress_counts_the_fits(executor, capsys):
    ls.fit_many(PAIRS, executor=executor, progress=True)
    assert "21/21" in capsys.readouterr().err


@pytest.mark.parametrize("wrap", [np.asarray, pl.Series])
def test_generator_may_reuse_its_buffer(executor, wrap):
    x, buffer = np.linspace(0, 1, 50), np.empty(50)

    def generate_pairs():
        for slope in range(5):
            buffer[:] = slope * x
            yield x, wrap(buffer)

    fits = ls.fit_many(generate_pairs(), executor=executor)
    assert_close([fit.predict(1)[0] for fit in fits], np.arange(5.0), 1e-4)
