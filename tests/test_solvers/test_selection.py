"""The automatic choice of a solver."""

import pytest
from helpers.assertions import compute_rmse
from helpers.data import evaluate_surface, make_surface_data

import statlssvm_fast as ls
from statlssvm_fast import _solvers
from statlssvm_fast._utils import memory

FIXED_PARAMETERS = {"kernel": "matern52", "bandwidth": 0.5, "gamma": 20}


@pytest.mark.parametrize(
    ("n", "d", "options", "expected"),
    [
        (50, 1, {}, "banded"),
        (50, 1, {"kernel": "matern32"}, "state_space"),
        (100, 2, {}, "dense"),
        (3000, 2, {}, "lowrank"),
        (3000, 2, {"bandwidth": 0.02}, "dense"),
        (1000, 5, {"kernel": "additive"}, "lowrank"),
        (1000, 5, {"kernel": "linear"}, "lowrank"),
        (1000, 5, {}, "dense"),
    ],
)
def test_automatic_selection(n, d, options, expected):
    assert (
        ls.fit(*make_surface_data(n, d), **{"bandwidth": 0.5, "gamma": 10} | options).solver
        == expected
    )


@pytest.mark.parametrize(
    ("bandwidth", "gamma", "solver"),
    [(5, 100, "lowrank"), (0.03, 10, "neighbours"), (0.6, 100, "iterative")],
)
def test_selection_depends_on_bandwidth(bandwidth, gamma, solver):
    fit = ls.fit(*make_surface_data(9000, 8), bandwidth=bandwidth, gamma=gamma)
    assert (fit.solver, fit.exact) == (solver, False)


def test_selection_respects_available_memory(monkeypatch):
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 2**28)
    assert _solvers.SOLVERS["dense"].fits_in_memory(3500)
    X, y = make_surface_data(6000, 4)
    fit = ls.fit(X, y, **FIXED_PARAMETERS)
    assert fit.solver != "dense"
    assert compute_rmse(fit.fitted, evaluate_surface(X)) < 0.1


@pytest.mark.parametrize(
    ("d", "options"),
    [
        (1, {"solver": "dense"}),
        (6, {"criterion": "loo"}),
        (3, {"bandwidth": 0.01, "solver": "lowrank"}),
    ],
)
def test_oversized_problem_is_rejected_before_tuning(d, options):
    with pytest.raises(
        ls.TooLargeError, match=r"needs .* GiB of memory, and .* is available.*solver="
    ):
        ls.fit(*make_surface_data(200_000, d), **options)
