"""The low-rank solver's landmarks and rank limit."""

import numpy as np
from helpers.assertions import assert_close
from helpers.data import make_surface_data
from helpers.reference import compute_kernel

import statlssvm_fast as ls

FIXED_PARAMETERS = {"kernel": "matern52", "bandwidth": 0.5, "gamma": 20}


def test_landmarks_cover_rows_outside_the_initial_subsample():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(2500, 2))
    y = np.sin(X[:, 0]) + np.log(X[:, 1]) + 0.1 * rng.normal(size=len(X))
    for name in ("additive", "rbf"):
        lowrank, dense = (
            ls.fit(X, y, kernel=name, bandwidth=1.5, gamma=100, solver=solver)
            for solver in ("lowrank", "dense")
        )
        assert_close(lowrank.fitted, dense.fitted)
        assert_close(lowrank.predict(X + 0.5), dense.predict(X + 0.5))


def test_rank_limited_fit_matches_nystroem():
    (X, y), Z = make_surface_data(500, 3), make_surface_data(30, 3, 1)[0] * 2
    fit = ls.fit(X, y, rank=40, **FIXED_PARAMETERS)
    landmarks = fit._model.predictor.basis.terms[0].landmarks
    assert len(landmarks) == 40

    def compute_nystroem_kernel(A, B):
        left, middle, right = (
            compute_kernel("matern52", P, landmarks, 0.5) for P in (A, landmarks, B)
        )
        return left @ np.linalg.solve(middle, right.T)

    ones = np.ones((500, 1))
    *alpha, b = np.linalg.solve(
        np.block([[compute_nystroem_kernel(X, X) + np.eye(500) / 20, ones], [ones.T, 0]]), [*y, 0]
    )
    assert_close(fit.predict(Z), compute_nystroem_kernel(Z, X) @ alpha + b)
    assert_close(fit.smoother(Z) @ y, fit.predict(Z))
    assert ls.fit(X[:, :2], y, bandwidth=1, gamma=20, rank=400).exact
