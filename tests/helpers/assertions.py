"""Comparisons of results with expected values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz

import statlssvm_fast as ls
from helpers.reference import Reference, compute_autocorrelations
from statlssvm_fast._solvers import SOLVERS


def assert_close(actual, expected, tolerance=1e-6):
    """Assert agreement within `tolerance`, relative to the largest expected value. NaN fails."""
    size = np.abs(np.asarray(expected)).max(initial=0) or 1
    assert np.shape(actual) == np.shape(expected)
    assert_allclose(actual, expected, rtol=0, atol=tolerance * size, equal_nan=False)


def compute_rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def is_covered(band, truth):
    return (band.lower <= truth) & (truth <= band.upper)


def assert_matches_reference(X, y, settings, solver, Z, tolerance=1e-6):
    fit, reference = ls.fit(X, y, solver=solver, **settings), Reference(X, y, **settings)
    assert (fit.solver, fit.exact) == (solver, True)
    assert_close(fit.fitted, y - reference.residuals, tolerance)
    assert_close(fit.predict(Z), reference.predict(Z), tolerance)
    if SOLVERS[solver].supports_smoother:
        assert_close(fit.smoother(Z), reference.compute_smoother(Z), tolerance)
    assert_close(fit.alpha, reference.alpha, tolerance)
    assert fit.intercept == pytest.approx(reference.intercept, rel=tolerance, abs=tolerance)
    assert fit.score == pytest.approx(reference.compute_evidence(), abs=tolerance)
    dof, sigma = reference.compute_dof_and_sigma()
    assert fit.dof == pytest.approx(dof, rel=tolerance)
    # Near interpolation, σ² is a ratio of two terms that vanish as (n − dof)².
    assert fit.sigma == pytest.approx(sigma, rel=tolerance / min(1, len(y) - dof) ** 2)


def assert_matches_generalized_least_squares(X, y, settings, solver, coefficients):
    fit, reference = (
        ls.fit(X, y, solver=solver, autoregression=coefficients, **settings),
        Reference(X, y, **settings),
    )
    n, root = len(y), np.sqrt(reference.weights)
    covariance = toeplitz(compute_autocorrelations(coefficients, n)) / np.outer(root, root)
    reference.bordered[:n, :n] = reference.compute_kernel_rows(X) + covariance / settings["gamma"]
    alpha, S = (
        np.linalg.solve(reference.bordered, np.append(y, 0))[:-1],
        reference.compute_smoother(X),
    )
    evidence = ((n - 1) * np.log(y @ alpha) + np.linalg.slogdet(reference.bordered)[1]) / n
    noise_dof, e = n - 2 * np.trace(S) + np.trace(S @ S), y - S @ y
    assert_close(fit.fitted, S @ y)
    assert_close(fit.alpha, alpha)
    assert_close(fit.smoother(X[:9] + 0.3), reference.compute_smoother(X[:9] + 0.3))
    expected = evidence, np.trace(S), np.sqrt(e @ np.linalg.solve(covariance, e) / noise_dof)
    assert (fit.score, fit.dof, fit.sigma) == pytest.approx(expected, rel=1e-5)
    points = np.reshape(X, (n, -1))[:6]
    assert_close(
        fit._model.factorize().compute_sampling_covariance(points[None])[0],
        S[:6] @ covariance @ S[:6].T,
        1e-5,
    )
