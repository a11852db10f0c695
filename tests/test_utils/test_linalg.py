"""Dense linear algebra in panels."""

import numpy as np
import pytest
from helpers.assertions import assert_close

from statlssvm_fast._compiled import lapack
from statlssvm_fast._utils import linalg


def test_panels_give_the_same_factor_and_inverse(monkeypatch):
    monkeypatch.setattr(linalg, "_FLOPS_PER_PANEL", 1)
    root = np.random.default_rng(0).normal(size=(203, 300))
    matrix = np.asfortranarray(root @ root.T)
    linalg.factorize_cholesky(matrix)
    assert_close(np.tril(matrix), np.linalg.cholesky(root @ root.T), 1e-12)
    linalg.invert(matrix)
    linalg.symmetrize(matrix)
    assert_close(matrix, np.linalg.inv(root @ root.T), 1e-11)


@pytest.mark.parametrize("order", ["C", "F"])
def test_syrk_splits_wide_matrices(order):
    rng, n = np.random.default_rng(0), lapack.MAX_SYRK_ORDER + 1
    factor = np.asarray(rng.normal(size=(n, 5)), order=order)
    matrix = np.ones((n, n), order="F")
    lapack.syrk(factor, matrix, -1, 2)
    for row in (0, n // 2 - 1, n // 2, n - 1):
        assert_close(matrix[row, : row + 1], 2 - factor[: row + 1] @ factor[row], 1e-12)
