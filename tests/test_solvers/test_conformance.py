"""Every registered solver against the dense formulas, as far as its capabilities declare."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
from helpers.assertions import (
    assert_close,
    assert_matches_generalized_least_squares,
    assert_matches_reference,
)
from helpers.cases import make_kernel, parametrize_solvers
from helpers.data import EDGE_CASE_LAYOUTS, make_curve_data, make_problem, make_surface_data
from helpers.reference import Reference, compute_kernel, compute_loss, compute_posterior_variance

import statlssvm_fast as ls
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._solvers import SOLVERS, Parameters, SolverDispatcher
from statlssvm_fast._solvers.base import SolverSpec
from statlssvm_fast._tuning.criteria import Criterion, compute_deviance, compute_deviance_gradient


def has_amplitudes(kernel):
    return len(kernel.amplitude) > 0


@parametrize_solvers(is_exact=True)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("gamma", [0.01, 30, 1e5])
@pytest.mark.simd
def test_solution(solver, name, d, weighted, gamma):
    X, y, settings = make_problem(name, d, weighted, gamma=gamma)
    points = np.random.default_rng(2).uniform(1.2, 3.8, (60, d))
    assert_matches_reference(X, y, settings, solver, np.vstack([points, X[:9] + 0.01]))


@parametrize_solvers(is_exact=True)
@pytest.mark.simd
def test_derivatives(solver, name, d):
    X, y, settings = make_problem(name, d, weighted=True)
    fit, reference = ls.fit(X, y, solver=solver, **settings), Reference(X, y, **settings)
    Z = np.random.default_rng(2).uniform(1.5, 3.5, (30, d))

    def differentiate(function):
        pairs = (
            (function(Z + 1e-5 * e, k), function(Z - 1e-5 * e, k)) for k, e in enumerate(np.eye(d))
        )
        return np.transpose([(up - down) / 2e-5 for up, down in pairs]).squeeze()

    assert_close(fit.predict(Z, 1), differentiate(lambda Z, k: reference.predict(Z)), 1e-5)
    assert_close(
        fit.predict(Z, 2), differentiate(lambda Z, k: fit.predict(Z, 1).reshape(30, d)[:, k]), 1e-5
    )


@parametrize_solvers(has_amplitudes, [2], is_exact=True)
@pytest.mark.simd
def test_derivatives_at_the_values_of_a_discrete_input(solver, name, d):
    X, y = make_surface_data(90, d)
    X[:, 0] = np.round(2 * X[:, 0])
    settings = {"kernel": name, "bandwidth": [1.0, 0.3], "gamma": 20}
    reference, step = Reference(X, y, **settings), np.array([1e-5, 0])
    expected = (reference.predict(X + step) - reference.predict(X - step)) / 2e-5
    assert_close(ls.fit(X, y, solver=solver, **settings).predict(X, 1)[:, 0], expected)


@parametrize_solvers(is_exact=True, supports_smoother=True)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.simd
def test_criteria_match_refits(solver, name, d, weighted):
    X, y, settings = make_problem(name, d, weighted, n=40)
    reference, labels = Reference(X, y, **settings), np.arange(40) ** 2 % 7
    penalty = (1 - reference.compute_dof_and_sigma()[0] / 40) ** 2
    for options, residuals, divisor in [
        ({"criterion": "loo"}, reference.compute_fold_residuals(np.arange(40)), 1),
        ({"folds": labels}, reference.compute_fold_residuals(labels), 1),
        ({"criterion": "gcv"}, reference.residuals, penalty),
    ]:
        for loss in ("mse", "mae", "huber", "linf", lambda e: np.mean(e**4)):
            expected = (
                loss(residuals)
                if callable(loss)
                else compute_loss(loss, residuals, reference.weights)
            )
            fit = ls.fit(X, y, solver=solver, loss=loss, **options, **settings)
            assert fit.score == pytest.approx(expected / divisor, rel=1e-6)


def compute_numerical_gradient(function, solvers, name, bandwidth, amplitude, gamma):
    """Return the factorization at these parameters, and the function's gradient in their logs."""
    d = len(bandwidth)
    logs = np.log([gamma, *bandwidth, *([] if amplitude is None else amplitude)])

    def factorize(logs):
        values = np.exp(logs)
        weights = None if amplitude is None else values[1 + d :]
        return solvers.factorize(
            Parameters(make_kernel(name, values[1 : 1 + d], weights), values[0])
        )

    steps = 1e-5 * np.eye(len(logs))
    gradient = [
        (function(factorize(logs + e)) - function(factorize(logs - e))) / 2e-5 for e in steps
    ]
    return factorize(logs), np.array(gradient)


@parametrize_solvers(lambda kernel: kernel.hyperparameter_names, supports_gradient=True)
@pytest.mark.simd
def test_evidence_gradient(solver, name, d):
    X, y, settings = make_problem(name, d, weighted=True, n=301)
    training, hyperparameters = (
        TrainingData(X, y, settings["weights"]),
        (settings["bandwidth"], settings.get("amplitude"), 30),
    )
    dense, expected = compute_numerical_gradient(
        compute_deviance, SolverDispatcher(training, SolverSpec("dense")), name, *hyperparameters
    )
    solvers = SolverDispatcher(training, SolverSpec(solver), is_searching=True)
    solvers.factorize(
        Parameters(make_kernel(name, hyperparameters[0] * 0.8), 1.0)
    )  # caches narrower features
    gradient, information = compute_deviance_gradient(solvers.factorize(dense.parameters))
    assert_close(gradient, expected, 1e-5)
    assert_close(information, compute_deviance_gradient(dense)[1], 1e-5)


@parametrize_solvers(
    lambda kernel: kernel.hyperparameter_names, [3], supports_cross_validation_gradient=True
)
@pytest.mark.parametrize(
    ("criterion", "folds"), [("loo", 1), ("gcv", 1), ("kfold", 5), ("kfold", 30)]
)
@pytest.mark.parametrize("loss", ["mse", "mae"])
@pytest.mark.simd
def test_cross_validation_gradient(solver, name, d, criterion, folds, loss):
    X, y, settings = make_problem(name, d, weighted=True)
    solvers = SolverDispatcher(
        TrainingData(X, y, settings["weights"], np.arange(70) % folds), SolverSpec(solver)
    )
    objective = Criterion(criterion, loss)
    factorization, expected = compute_numerical_gradient(
        objective.compute_value, solvers, name, settings["bandwidth"], settings.get("amplitude"), 30
    )
    assert_close(objective.compute_value_and_gradient(factorization)[1], expected, 1e-5)


@parametrize_solvers(
    lambda kernel: kernel.name == "rbf", [1], is_exact=True, supports_smoother=True
)
@pytest.mark.parametrize("layout", EDGE_CASE_LAYOUTS)
@pytest.mark.parametrize("bandwidth", [0.0005, 0.02, 3])
@pytest.mark.simd
def test_edge_case_layouts(solver, name, d, layout, bandwidth):
    x, y = make_curve_data(150)
    x = EDGE_CASE_LAYOUTS[layout](x)
    Z = np.concatenate(
        [x[:20], x[-2:], x[:20] + 3 * bandwidth, x[-20:] - 7 * bandwidth, [500, -1e15]]
    )
    assert_matches_reference(x, y, {"kernel": name, "bandwidth": bandwidth, "gamma": 50}, solver, Z)


@parametrize_solvers(is_exact=True, supports_smoother=True)
@pytest.mark.simd
def test_variances_match_the_dense_formulas(solver, name, d):
    X, y, settings = make_problem(name, d, weighted=True)
    factorization, reference = (
        ls.fit(X, y, solver=solver, **settings)._model.factorize(),
        Reference(X, y, **settings),
    )
    Z = np.random.default_rng(2).uniform(1.7, 3.3, (30, d))
    prior = compute_kernel(name, Z, Z, settings["bandwidth"], settings.get("amplitude")).diagonal()
    assert_close(
        factorization.compute_variance(Z),
        compute_posterior_variance(reference, reference.compute_kernel_rows(Z), prior, 1),
        1e-5,
    )

    root = np.sqrt(reference.weights)
    left = np.eye(len(y)) - root[:, None] * reference.compute_smoother(X) / root
    assert_close(factorization.compute_residual_variances(), np.square(left).sum(axis=1), 1e-5)
    rows = (reference.compute_smoother(X[:30]) / root).reshape(10, 3, -1)
    assert_close(
        factorization.compute_sampling_covariance(X[:30].reshape(10, 3, d)),
        rows @ rows.transpose(0, 2, 1),
        1e-5,
    )


@parametrize_solvers(lambda kernel: kernel.smoothness >= 2, is_exact=True)
@pytest.mark.parametrize("derivative", [1, 2])
def test_derivative_variance_matches_finite_differences(solver, name, d, derivative):
    X, y, settings = make_problem(name, d, weighted=True)
    factorization, reference = (
        ls.fit(X, y, solver=solver, **settings)._model.factorize(),
        Reference(X, y, **settings),
    )
    step = settings["bandwidth"][-1] / 300
    stencil = np.array([-0.5, 0, 0.5] if derivative == 1 else [1, -2, 1]) / step**derivative
    for point in np.random.default_rng(3).uniform(1.9, 3.1, (3, d)):
        Z = point + np.outer([-step, 0, step], np.eye(d)[-1])
        prior = (
            stencil
            @ compute_kernel(name, Z, Z, settings["bandwidth"], settings.get("amplitude"))
            @ stencil
        )
        expected = compute_posterior_variance(
            reference, (stencil @ reference.compute_kernel_rows(Z))[None], prior, 0
        )
        actual = factorization.compute_variance(point[None], derivative, d - 1)
        assert actual == pytest.approx(expected, rel=0.03, abs=1e-3 * (name == "linear") / step**2)


@parametrize_solvers(has_amplitudes, [3], supports_gradient=True)
def test_variance_of_a_centered_term(solver, name, d):
    X, y, settings = make_problem(name, d, weighted=True)
    factorization, reference = (
        ls.fit(X, y, solver=solver, **settings)._model.factorize(),
        Reference(X, y, **settings),
    )
    Z = np.tile(X[0], (70, 1))
    Z[:, 1] = X[:, 1]
    centering = np.eye(70) - 1 / 70
    prior = (
        centering
        @ compute_kernel(name, Z, Z, settings["bandwidth"], settings["amplitude"])
        @ centering
    )
    expected = compute_posterior_variance(
        reference, centering @ reference.compute_kernel_rows(Z), prior.diagonal(), 0
    )
    assert_close(factorization.compute_contrast_variance(Z, Z), expected, 1e-5)


@parametrize_solvers(is_exact=True, supports_smoother=True)
@pytest.mark.parametrize("coefficients", [[0.7], [-0.4, 0.3], [0.5, -0.2, 0.4]])
def test_fixed_autoregression_matches_the_dense_formulas(solver, name, d, coefficients):
    X, y, settings = make_problem(name, d, weighted=True, n=300)
    assert_matches_generalized_least_squares(
        np.sort(X, axis=0) if d == 1 else X, y, settings, solver, coefficients
    )


@parametrize_solvers(is_exact=True, supports_smoother=True)
@pytest.mark.parametrize("lag", [0, 1, 6])
def test_block_criterion_matches_refits(solver, name, d, lag):
    X, y, settings = make_problem(name, d, weighted=True, n=40)
    order = np.argsort(X[:, 0]) if d == 1 else np.arange(40)
    reference = Reference(X[order], y[order], **settings | {"weights": settings["weights"][order]})
    refits = (
        reference.refit_without(np.arange(max(i - lag, 0), min(i + lag + 1, 40))) for i in range(40)
    )
    residuals = np.array(
        [
            y[row] - refit.predict(X[row : row + 1])[0]
            for row, refit in zip(order, refits, strict=True)
        ]
    )
    fit = ls.fit(X, y, solver=solver, lag=lag, **settings)
    assert (fit.criterion, fit.lag) == ("block", lag)
    assert fit.score == pytest.approx(compute_loss("mse", residuals, reference.weights), rel=1e-6)


@parametrize_solvers(is_exact=False)
def test_approximate_solution_is_accurate_on_few_rows(solver, name, d):
    X, y, settings = make_problem(name, d, weighted=True)
    fit, reference = ls.fit(X, y, solver=solver, **settings), Reference(X, y, **settings)
    assert (fit.solver, fit.exact) == (solver, False)
    assert_close(fit.predict(X + 0.01), reference.predict(X + 0.01), 1e-4)


@parametrize_solvers(feature_counts=[1, 3])
def test_model_file_round_trip(solver, name, d, tmp_path):
    X, y, settings = make_problem(name, d, weighted=True)
    fit = ls.fit(X, y, solver=solver, **settings)
    fit.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as entries:
        assert ("alpha" in entries) == SOLVERS[solver].stores_alpha
    loaded = ls.load(tmp_path / "model.npz")
    assert (loaded.solver, loaded.exact) == (fit.solver, fit.exact)
    assert_close(loaded.predict(X + 0.01), fit.predict(X + 0.01), 1e-9)


@parametrize_solvers(is_accepted=False)
def test_unsupported_kernel_is_rejected(solver, name, d):
    X, y, settings = make_problem(name, d, weighted=False)
    with pytest.raises(ValueError, match=solver):
        ls.fit(X, y, solver=solver, **settings)


@parametrize_solvers(feature_counts=[1])
def test_features_are_available_exactly_as_declared(solver, name, d):
    X, y, settings = make_problem(name, d, weighted=False)
    fit_with = partial(ls.fit, X, y, solver=solver, **settings)
    fit, flags = fit_with(), SOLVERS[solver]
    assert ("simultaneous" in fit.band_kinds) == flags.supports_smoother
    for is_supported, call in [
        (flags.supports_smoother, fit.smoother),
        (flags.supports_smoother, fit.band),
        (flags.supports_smoother, fit.compute_critical_value),
        (flags.supports_rank_limit, partial(fit_with, rank=5)),
        (flags.is_exact, partial(fit_with, criterion="gcv")),
        (flags.is_exact, partial(fit_with, autoregression=[0.5])),
        (True, partial(fit.band, kind="pointwise")),
    ]:
        with nullcontext() if is_supported else pytest.raises(ValueError, match="solver"):
            call()
