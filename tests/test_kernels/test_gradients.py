"""Each kernel's gradient terms against finite differences of the dense formula."""

import numpy as np
import pytest
from helpers.assertions import assert_close
from helpers.cases import KERNEL_NAMES, make_kernel
from helpers.data import make_surface_data
from helpers.reference import compute_kernel, compute_numerical_gradient_terms

pytestmark = pytest.mark.simd


def assert_gradient_terms_match(kernel, X, vector, origin=0):
    d = X.shape[1]

    def compute_matrix(values):
        centered = X - origin
        return values[-1] * compute_kernel(
            kernel.name, centered, centered, values[:d], values[d:-1]
        )

    matrix = np.cov(np.random.default_rng(0).normal(size=(len(X), 60)))
    values = [*kernel.bandwidth, *kernel.amplitude, 1]
    expected = compute_numerical_gradient_terms(compute_matrix, values, matrix, vector)
    traces, products = kernel.compute_gradient_terms(X, np.asfortranarray(np.tril(matrix)), vector)
    assert_close(traces, expected[0])
    assert_close(products, expected[1])


@pytest.mark.parametrize("name", KERNEL_NAMES)
@pytest.mark.parametrize("d", [1, 3])
def test_gradient_terms_match_finite_differences(name, d):
    assert_gradient_terms_match(
        make_kernel(name, np.linspace(0.3, 0.9, d)), *make_surface_data(37, d)
    )


def test_linear_gradient_terms_use_the_origin():
    origin = np.array([100.2, 99.5, 101.0])
    X, y = make_surface_data(37, 3)
    kernel = make_kernel("linear", np.array([0.3, 2, 0.9])).with_origin(origin)
    assert_gradient_terms_match(kernel, X + 100, y, origin)
