"""Searches that stop at an iteration limit."""

import pickle

import numpy as np
import pytest
import scipy.optimize
from helpers.data import make_surface_data

import statlssvm_fast as ls


@pytest.mark.parametrize(
    ("limit", "options"),
    [
        ("_tuning.optimizers.newton._MAX_STEP_COUNT", {}),
        ("_tuning.optimizers.newton._MAX_STEP_COUNT", {"criterion": "loo", "kernel": "rbf"}),
        ("_fitting.irls._MAX_ITERATION_COUNT", {"robust": "huber"}),
    ],
)
def test_iteration_limit_is_reported(limit, options, monkeypatch, tmp_path):
    monkeypatch.setattr(f"statlssvm_fast.{limit}", 1)
    fit = ls.fit(*make_surface_data(), **options)
    fit.save(tmp_path / "model")
    for result in (fit, ls.load(tmp_path / "model"), pickle.loads(pickle.dumps(fit))):
        assert result.converged is False
        assert "did not converge" in result.summary()


@pytest.mark.parametrize("options", [{"criterion": "gcv"}, {"correlated": True}])
def test_iteration_limit_of_a_scipy_minimizer_is_reported(options, monkeypatch):
    minimize = scipy.optimize.minimize

    def minimize_once(*arguments, options, **keywords):
        return minimize(*arguments, options=options | {"maxiter": 1}, **keywords)

    monkeypatch.setattr(scipy.optimize, "minimize", minimize_once)
    x = np.linspace(0, 1, 300)
    noise = np.convolve(np.random.default_rng(0).normal(size=304), np.full(5, 0.1), "valid")
    assert not ls.fit(x, np.sin(6 * x) + noise, **options).converged
