"""The validation of options, and the agreement of their declarations."""

import inspect
from typing import get_args

import numpy as np
import pytest
from helpers.cases import KERNEL_NAMES
from helpers.data import make_surface_data

import statlssvm_fast as ls
from statlssvm_fast._fitting.options import FitOptions, Options
from statlssvm_fast._solvers import SOLVERS
from statlssvm_fast._utils.typing import KernelName, SolverName
from statlssvm_fast.sklearn import LSSVMRegressor

X = np.random.default_rng(0).permutation(60)
Y = np.sin(X / 8) + 0.1 * np.random.default_rng(1).normal(size=60)


def replace_two_values(values, replacement):
    values = list(values)
    values[7] = values[30] = replacement
    return values


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": replace_two_values(np.ones(60), -2)}, "weights.*-2.0 in row 7"),
        ({"weights": np.zeros(60)}, "weights are all zero"),
        ({"weights": np.ones(3)}, r"weights has shape \(3,\)"),
        *(({"gamma": value}, f"gamma.*{value}") for value in (0, -1, np.nan, np.inf, "big", True)),
        *(({"bandwidth": value}, f"bandwidth.*{value}") for value in (0, -1, np.nan, "wide")),
        ({"bandwidth": [1, 2]}, r"bandwidth has shape \(2,\)"),
        ({"kernel": "poly"}, "'auto', 'rbf'"),
        ({"criterion": "aic"}, "'evidence', 'loo'"),
        ({"loss": "hinge"}, "'mse', 'mae'"),
        ({"loss": lambda e: np.nan}, "one finite number"),
        ({"loss": lambda e: e}, "one finite number"),
        ({"solver": "qr"}, "'dense', 'banded'"),
        ({"missing": "fill"}, "'raise', 'drop'"),
        ({"amplitude": 1}, "additive"),
        ({"kernel": "additive", "amplitude": -1}, "amplitude.*-1"),
        ({"criterion": "evidence", "loss": "mae"}, "no loss"),
        ({"criterion": "loo", "folds": 5}, "kfold"),
        ({"kernel": "linear", "bandwidth": "shared"}, "ignored"),
        ({"kernel": "matern32", "solver": "banded"}, "rbf kernel on one input"),
        ({"folds": 1}, "folds.*at least 2"),
        ({"folds": 61}, "folds=61"),
        ({"folds": np.zeros(60)}, "2 different labels"),
        ({"folds": [1, 2]}, "one label per row"),
        ({"folds": replace_two_values(["a"] * 60, None)}, "missing label"),
        ({"threads": 0}, "threads.*0"),
        ({"seed": 1.5}, "seed.*1.5"),
        ({"gamma": 1e30, "bandwidth": 50, "solver": "dense"}, "gamma=1e.30 is too large"),
        ({"gamma": 1e30, "bandwidth": 50}, "gamma=1e.30 is too large"),
        ({"gamma": 1e30, "bandwidth": 50, "solver": "lowrank"}, "gamma=1e.30 is too large"),
    ],
)
def test_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        ls.fit(X, Y, **options)


def test_unknown_keyword_lists_the_options():
    with pytest.raises(TypeError, match=r"'sigma'.*kernel, bandwidth"):
        ls.fit(X, Y, sigma=1)


def test_gauss4_is_rejected_beyond_three_inputs():
    with pytest.raises(ValueError, match="not positive semi-definite"):
        ls.fit(*make_surface_data(30, 4), kernel="gauss4")


def test_option_lists_agree():
    parameters = inspect.signature(ls.fit).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.kind == p.KEYWORD_ONLY}
    assert Options._field_defaults == defaults
    assert list(Options._fields) == list(FitOptions.__annotations__) == list(defaults)
    assert {*LSSVMRegressor().get_params(), "weights"} == set(defaults)


def test_literal_types_list_the_registered_names():
    assert set(get_args(KernelName)) == set(KERNEL_NAMES)
    assert set(get_args(SolverName)) == set(SOLVERS)
