"""Critical values from the volume-of-tube formula."""

import numpy as np
import pytest
from helpers.data import make_curve_data, make_surface_data
from scipy import stats
from scipy.optimize import brentq

import statlssvm_fast as ls
from statlssvm_fast._inference.tube import compute_simultaneous_critical_value


def test_tube_solves_the_formula_for_one_input():
    x, y = make_curve_data()
    fit = ls.fit(x, y)
    rows = fit.smoother(np.linspace(x.min(), x.max(), 2000))
    rows /= np.linalg.norm(rows, axis=1)[:, None]
    kappa = np.linalg.norm(np.diff(rows, axis=0), axis=1).sum()
    expected = brentq(
        lambda c: 2 * stats.t.sf(c, 30) + kappa / np.pi * (1 + c * c / 30) ** -15 - 0.05, 1, 9
    )
    assert compute_simultaneous_critical_value(fit._model.factorize(), 0.95, 30) == pytest.approx(
        expected, rel=1e-3
    )


@pytest.mark.parametrize(
    ("d", "name"), [(1, "rbf"), (2, "rbf"), (2, "matern52"), (3, "rbf"), (2, "additive")]
)
def test_tube_is_near_the_simulated_maximum(d, name):
    X, y = make_surface_data(200, d)
    fit, rng = ls.fit(X, y, kernel=name, bandwidth=0.2 * d, gamma=10), np.random.default_rng(0)
    axes = np.linspace(X.min(axis=0), X.max(axis=0), round(4000 ** (1 / d))).T
    rows = fit.smoother(np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, d))
    rows /= np.linalg.norm(rows, axis=1)[:, None]
    simulated = np.quantile(np.abs(rows @ rng.normal(size=(200, 3000))).max(axis=0), 0.95)
    assert compute_simultaneous_critical_value(fit._model.factorize(), 0.95, 1e6) == pytest.approx(
        simulated, rel=0.04
    )
