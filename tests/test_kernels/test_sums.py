"""A sum of different kernels on groups of columns, which the compiled loops do not fuse."""

import numpy as np
import pytest
from helpers.assertions import assert_close
from helpers.cases import make_kernel
from helpers.data import make_surface_data
from helpers.reference import compute_kernel, compute_numerical_gradient_terms

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels.base import Term
from statlssvm_fast._kernels.sums import SumKernel
from statlssvm_fast._solvers import SOLVERS, Parameters, SolverDispatcher, SolverSpec

TERMS = [("matern52", slice(0, 2)), ("rbf", slice(2, 3)), ("gauss4", slice(3, 5))]
BANDWIDTH, AMPLITUDE = np.array([0.5, 0.8, 0.3, 0.6, 1.1]), np.array([1.5, 0.4, 0.7])
(X, Y), Z = make_surface_data(45, 5), make_surface_data(20, 5, seed=1)[0]

# The terms start at other values, so that every test also covers `with_values`.
KERNEL = SumKernel(
    [Term(columns, 1.0, make_kernel(name, np.ones(5)[columns])) for name, columns in TERMS]
).with_values(bandwidth=BANDWIDTH, amplitude=AMPLITUDE)


def compute_sum(left, right, bandwidth=BANDWIDTH, amplitude=AMPLITUDE):
    return sum(
        factor * compute_kernel(name, left[:, columns], right[:, columns], bandwidth[columns])
        for (name, columns), factor in zip(TERMS, amplitude, strict=True)
    )


def test_values_match_the_formula():
    square = compute_sum(X, X)
    assert_close(KERNEL.compute_matrix(Z, X, scale=3), 3 * compute_sum(Z, X), 1e-13)
    assert_close(KERNEL.compute_square(X), square, 1e-13)
    assert_close(np.tril(KERNEL.compute_triangle(X)), np.tril(square), 1e-13)
    assert_close(KERNEL.compute_diagonal(X), square.diagonal(), 1e-13)
    assert_close(KERNEL.apply(Z, X, Y), compute_sum(Z, X) @ Y, 1e-13)
    assert_close(KERNEL.apply_square(X, Y), square @ Y, 1e-13)


@pytest.mark.parametrize("derivative", [1, 2])
@pytest.mark.parametrize("axis", range(5))
def test_derivatives_match_finite_differences(derivative, axis):
    step = 1e-3
    stencil = np.array([-0.5, 0, 0.5] if derivative == 1 else [1, -2, 1]) / step**derivative
    offsets = np.outer([-step, 0, step], np.eye(5)[axis])
    expected = np.tensordot(stencil, [compute_sum(Z + offset, X) for offset in offsets], 1)
    assert_close(KERNEL.compute_matrix(Z, X, None, derivative, axis), expected, 1e-4)
    assert_close(KERNEL.apply(Z, X, Y, derivative, axis), expected @ Y, 1e-4)
    variance = stencil @ compute_sum(offsets, offsets) @ stencil
    assert_close(KERNEL.compute_diagonal(Z, derivative, axis), np.full(len(Z), variance), 0.01)


def test_gradient_terms_match_finite_differences():
    def compute_matrix(values):
        return values[8] * compute_sum(X, X, values[:5], values[5:8])

    matrix = np.cov(np.random.default_rng(0).normal(size=(45, 60)))
    expected = compute_numerical_gradient_terms(
        compute_matrix, [*BANDWIDTH, *AMPLITUDE, 1], matrix, Y
    )
    traces, products = KERNEL.compute_gradient_terms(X, np.asfortranarray(np.tril(matrix)), Y)
    assert_close(traces, expected[0])
    assert_close(products, expected[1])


@pytest.mark.parametrize("solver", [name for name in SOLVERS if SOLVERS[name].accepts(KERNEL)])
def test_solvers_match_the_dense_formula(solver):
    ones = np.ones((45, 1))
    bordered = np.block([[compute_sum(X, X) + np.eye(45) / 20, ones], [ones.T, 0]])
    *alpha, intercept = np.linalg.solve(bordered, np.append(Y, 0))
    solvers = SolverDispatcher(TrainingData(X, Y), SolverSpec(solver))
    predictor = solvers.factorize(Parameters(KERNEL, 20.0)).make_predictor()
    tolerance = 1e-6 if SOLVERS[solver].is_exact else 1e-4
    assert_close(predictor.predict(Z), compute_sum(Z, X) @ alpha + intercept, tolerance)
