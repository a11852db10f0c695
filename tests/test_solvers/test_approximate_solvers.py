"""The approximate solvers against the dense one."""

import pickle

import numpy as np
import pytest
from helpers.assertions import assert_close, compute_rmse
from helpers.cases import KERNEL_NAMES
from helpers.data import evaluate_surface, make_surface_data
from helpers.reference import Reference

import statlssvm_fast as ls

FIXED_PARAMETERS = {"kernel": "matern52", "bandwidth": 0.5, "gamma": 20}
APPROXIMATE_OPTIONS = [{"solver": "iterative"}, {"solver": "neighbours"}, {"rank": 200}]


@pytest.mark.parametrize("name", KERNEL_NAMES)
@pytest.mark.parametrize(("bandwidth", "gamma"), [(0.05, 10), (0.3, 100), (2, 1e5)])
def test_iterative_equals_dense(name, bandwidth, gamma):
    (X, y), Z = make_surface_data(900, 3), make_surface_data(50, 3, 1)[0]
    weights = np.random.default_rng(0).uniform(0.01, 3, 900)
    options = {"kernel": name, "bandwidth": bandwidth, "gamma": gamma, "weights": weights}
    fit, dense = (ls.fit(X, y + 9, solver=solver, **options) for solver in ("iterative", "dense"))
    assert (fit.solver, fit.exact) == ("iterative", False)
    assert_close(fit.fitted - 9, dense.fitted - 9, 1e-4)
    assert_close(fit.predict(Z) - 9, dense.predict(Z) - 9, 1e-4)


def test_neighbor_solver_is_exact_when_all_rows_are_neighbors():
    (X, y), Z = make_surface_data(100, 3), make_surface_data(30, 3, 1)[0] * 2
    fit, reference = (
        ls.fit(X, y, solver="neighbours", **FIXED_PARAMETERS),
        Reference(X, y, **FIXED_PARAMETERS),
    )
    assert_close(fit.predict(Z), reference.predict(Z), 1e-9)
    assert_close(fit.predict(Z, 1), ls.fit(X, y, **FIXED_PARAMETERS).predict(Z, 1), 1e-9)
    assert fit.predict([1e200, 0, 0]) == fit.intercept


@pytest.mark.parametrize("options", APPROXIMATE_OPTIONS)
def test_statistics_are_near_the_dense_ones(options, tmp_path):
    (X, y), Z = make_surface_data(1500, 3), make_surface_data(200, 3, 1)[0]
    fit, dense = ls.fit(X, y, **FIXED_PARAMETERS, **options), ls.fit(X, y, **FIXED_PARAMETERS)
    assert compute_rmse(fit.predict(Z), dense.predict(Z)) < 0.03
    assert fit.sigma == pytest.approx(dense.sigma, rel=0.05)
    assert fit.score == pytest.approx(dense.score, abs=0.06)
    assert 0.6 < fit.dof / dense.dof < 1.5
    assert "approximate" in fit.summary()
    fit.save(tmp_path / "fit")
    order = np.random.default_rng(0).permutation(1500)
    others = ls.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))
    for other in (*others, ls.fit(X[order], y[order], **fit.params)):
        assert (other.solver, other.exact) == (fit.solver, False)
        assert_close(other.predict(Z), fit.predict(Z), 1e-4)
    scaled = ls.fit(1e6 * X + 3, 50 * y - 7, **fit.params | {"bandwidth": 5e5})
    assert_close((scaled.predict(1e6 * Z + 3) + 7) / 50, fit.predict(Z), 1e-4)


@pytest.mark.parametrize("options", APPROXIMATE_OPTIONS)
def test_bands_cover_under_heteroscedastic_noise(options):
    rng = np.random.default_rng(0)
    X = rng.random((5000, 3))
    y = evaluate_surface(X) + (0.05 + 0.4 * X[:, 1]) * rng.normal(size=5000)
    fit, Z = ls.fit(X[:2000], y[:2000], **FIXED_PARAMETERS, **options), X[2000:]
    _, _, lower, upper = fit.band(Z, kind="prediction")
    inside = (lower < y[2000:]) & (y[2000:] < upper)
    assert 0.93 < inside[Z[:, 1] < 0.5].mean() < 0.98
    assert 0.93 < inside[Z[:, 1] > 0.5].mean() < 0.97
    _, _, lower, upper = fit.band(Z[:500], kind="pointwise")
    assert ((lower < evaluate_surface(Z[:500])) & (evaluate_surface(Z[:500]) < upper)).mean() > 0.93


@pytest.mark.parametrize("options", APPROXIMATE_OPTIONS)
def test_robust_fits(options):
    X, y = make_surface_data(1200, 3)
    y[::10] += 300
    assert (
        compute_rmse(
            ls.fit(X, y, robust="hampel", **FIXED_PARAMETERS, **options).fitted, evaluate_surface(X)
        )
        < 0.07
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, X, y: fit.band(X), 'kind="pointwise"'),
        (lambda fit, X, y: fit.smoother(X), "cannot give the smoother.*rank="),
        (lambda fit, X, y: ls.fit(X, y, solver="iterative", criterion="loo"), "evidence"),
        (lambda fit, X, y: ls.fit(X, y, solver="neighbours", kernel="linear"), "decays"),
        (lambda fit, X, y: ls.fit(X, y, solver="dense", rank=5), "lowrank"),
        (lambda fit, X, y: ls.fit(X, y, rank=10**6), "at most 4,000"),
        (lambda fit, X, y: ls.fit(X, y, rank=5, correlated=True), "exact solver"),
    ],
)
def test_errors_name_a_supported_alternative(call, message):
    X, y = make_surface_data(200)
    with pytest.raises(ValueError, match=message):
        call(ls.fit(X, y, solver="neighbours", **FIXED_PARAMETERS), X, y)


@pytest.mark.parametrize("options", APPROXIMATE_OPTIONS)
@pytest.mark.parametrize("n", [2, 3, 30])
def test_few_rows_and_constant_y(options, n):
    X, y = make_surface_data(n)
    assert np.isfinite(ls.fit(X, y, **options).band(X, kind="prediction").upper).all()
    assert_close(ls.fit(X, 0 * y + 3, **options).fitted, 0 * y + 3)
