"""Warps and trends on every exact solver, against the dense formulas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers.assertions import assert_close
from helpers.cases import parametrize_solvers
from helpers.data import make_problem
from helpers.reference import Reference, compute_autocorrelations, compute_kernel
from scipy.linalg import toeplitz

import statlssvm_fast as ls

FOCI = (ls.Focus(2.4, 0.05, 0.1), ls.Focus(2.9, 0.2, 0.3))

for_each_solver = parametrize_solvers(
    lambda kernel: kernel.is_stationary and not len(kernel.amplitude), (1, 2), is_exact=True
)


def apply_warp(X, foci):
    result = X.copy()
    for center, width, strength, column in foci:
        result[:, column] += strength * np.arcsinh((X[:, column] - center) / width)
    return result


class UniversalKriging:
    """Solves [A H; H' 0], where H holds ones and, for a trend, the inputs."""

    def __init__(self, X, settings, foci, has_trend, coefficients=()):
        self.X, self.settings, self.foci, self.has_trend = X, settings, foci, has_trend
        root, H = settings["weights"] ** -0.5, self.make_design(X)
        self.noise = toeplitz(compute_autocorrelations(coefficients, len(X))) * np.outer(root, root)
        A = self.compute_kernel(X, X) + self.noise / settings["gamma"]
        self.inverse = np.linalg.inv(np.block([[A, H], [H.T, np.zeros((H.shape[1],) * 2)]]))

    def make_design(self, Z):
        return np.column_stack([np.ones(len(Z)), *(Z.T if self.has_trend else [])])

    def compute_kernel(self, Z, X):
        Z, X = apply_warp(Z, self.foci), apply_warp(X, self.foci)
        return compute_kernel(self.settings["kernel"], Z, X, self.settings["bandwidth"])

    def extend(self, Z):
        return np.hstack([self.compute_kernel(Z, self.X), self.make_design(Z)])

    def compute_smoother(self, Z):
        return self.extend(Z) @ self.inverse[:, : len(self.X)]

    def compute_covariance(self, Z):
        explained = self.extend(Z) @ self.inverse @ self.extend(Z).T
        return self.settings["gamma"] * (self.compute_kernel(Z, Z) - explained)


@for_each_solver
@pytest.mark.parametrize(("foci", "has_trend"), [(FOCI, False), ((), True), (FOCI, True)])
@pytest.mark.parametrize("coefficients", [(), (0.5, -0.2)])
@pytest.mark.simd
def test_solution(solver, name, d, foci, has_trend, coefficients):
    X, y, settings = make_problem(name, d, True, n=50)
    order = np.argsort(X[:, 0])
    X, y, Z = X[order], y[order], np.random.default_rng(2).uniform(1.7, 3.3, (12, d))
    options = {"warp": foci, "trend": has_trend, "autoregression": coefficients or None}
    fit = ls.fit(X, y, solver=solver, **settings, **options)
    reference = UniversalKriging(X, settings, foci, has_trend, coefficients)
    S, factorization = reference.compute_smoother(X), fit._model.factorize()
    assert_close(fit.smoother(Z), L := reference.compute_smoother(Z))
    assert_close(fit.predict(Z), L @ y)
    assert_close(fit.alpha, reference.inverse[:50, :50] @ y)
    fixed_effects = [fit.intercept, *(fit.trend if has_trend else [])]
    assert_close(fixed_effects, reference.inverse[50:, :50] @ y)
    residuals, noise_dof = y - S @ y, 50 - 2 * np.trace(S) + np.trace(S @ S)
    variance = residuals @ np.linalg.solve(reference.noise, residuals) / noise_dof
    assert (fit.dof, fit.sigma**2) == pytest.approx((np.trace(S), variance), rel=1e-5)
    assert_close(factorization.compute_variance(Z), reference.compute_covariance(Z).diagonal())
    assert_close(
        factorization.compute_sampling_covariance(Z[None])[0], L @ reference.noise @ L.T, 1e-5
    )


@pytest.mark.parametrize("name", ["rbf", "matern52"])
@pytest.mark.parametrize("has_trend", [False, True])
@pytest.mark.parametrize(("derivative", "stencil"), [(1, [-0.5, 0, 0.5]), (2, [1, -2, 1])])
def test_derivatives_are_in_the_callers_x(name, has_trend, derivative, stencil):
    X, y, settings = make_problem(name, 1, True, n=50)
    fit, step = ls.fit(X, y, warp=FOCI, trend=has_trend, **settings), 3e-4
    reference, weights = (
        UniversalKriging(X, settings, FOCI, has_trend),
        np.divide(stencil, step**derivative),
    )
    for point in (2.1, 2.37, 2.45, 3.1):
        Z = point + step * np.array([[-1.0], [0], [1]])
        value = fit.predict([point], derivative)[0]
        variance = fit._model.factorize().compute_variance(Z[1:2], derivative)[0]
        assert value == pytest.approx(weights @ reference.compute_smoother(Z) @ y, rel=2e-3)
        assert variance == pytest.approx(
            weights @ reference.compute_covariance(Z) @ weights, rel=2e-2
        )


@pytest.mark.parametrize("name", ["rbf", "matern32"])
@pytest.mark.parametrize(
    "options", [{"criterion": "loo"}, {"folds": np.arange(40) % 3}, {"lag": 2}]
)
def test_criteria_match_refits(name, options):
    X, y, settings = make_problem(name, 1, True, n=40)
    order = np.argsort(X[:, 0])
    X, y, weights, squares = X[order], y[order], settings["weights"], []
    for row in range(40):
        is_kept = np.abs(np.arange(40) - row) > options.get("lag", 0)
        if "folds" in options:
            is_kept = options["folds"] != options["folds"][row]
        refit = UniversalKriging(X[is_kept], settings | {"weights": weights[is_kept]}, FOCI, True)
        squares.append((y[row] - refit.compute_smoother(X[[row]])[0] @ y[is_kept]) ** 2)
    fit = ls.fit(X, y, warp=FOCI, trend=True, **settings, **options)
    assert fit.score == pytest.approx(np.average(squares, weights=weights), rel=1e-6)


def test_evidence_of_a_trend_is_that_at_its_best_prior_variance():
    X, y, settings = make_problem("matern32", 1, True, n=40)
    y, reference, scores = y + 20 * X[:, 0], None, []
    reference = Reference(X, y, **settings)
    A, ones = reference.A.copy(), np.ones(40)
    for variance in np.geomspace(1, 1e6, 400):
        bordered = np.block([[A + variance * X @ X.T, ones[:, None]], [ones, 0]])
        form = y @ np.linalg.solve(bordered, np.append(y, 0))[:-1]
        scores.append((39 * np.log(form) + np.linalg.slogdet(bordered)[1]) / 40)
    assert ls.fit(X, y, trend=True, **settings).score == pytest.approx(min(scores), abs=1e-5)


@pytest.mark.parametrize("solver", ["auto", "dense"])
def test_chosen_model_survives_params_files_and_pickles(solver, tmp_path):
    rng = np.random.default_rng(0)
    days = rng.permutation(400)
    errors = np.convolve(rng.normal(size=420), 0.6 ** np.arange(21), "valid")
    y = days / 8 + np.sin(days / 9) + 6 * (days > 250) + 0.3 * errors[days]
    frame = pd.DataFrame(
        {"unused": 1.0, "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")}
    )
    fit = ls.fit(frame, y, solver=solver)
    assert fit.warp[0].input == 1
    assert abs(fit.warp[0].center - pd.Timestamp("2020-09-07").timestamp()) < 3 * 86_400
    assert (fit.trend[0], len(fit.autoregression)) == (0, 1)
    for label in ("warp of day", "2020-09-0", "trend in day", "autoregression"):
        assert label in fit.summary()
    fit.save(tmp_path / "model")
    for other in (
        ls.fit(frame, y, **fit.params),
        ls.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(fit)),
    ):
        assert other.summary() == fit.summary()
        assert_close(other.alpha, fit.alpha)
        assert_close(other.band().upper, fit.band().upper)
