"""Constant, noise-free and very small data, and zero weights."""

import numpy as np
import pytest
from helpers.assertions import assert_close
from helpers.cases import KERNEL_NAMES
from helpers.data import make_surface_data
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import statlssvm_fast as ls

COUNTS = np.random.default_rng(0).permutation(60)
Y = np.sin(COUNTS / 8) + 0.1 * np.random.default_rng(1).normal(size=60)


@pytest.mark.parametrize("name", ["auto", *KERNEL_NAMES])
@pytest.mark.parametrize("d", [1, 3])
def test_constant_column_is_ignored(name, d):
    X, y = make_surface_data(80, d)
    wide = np.insert(X, 1, 7, axis=1)
    fit, expected = ls.fit(wide, y, kernel=name), ls.fit(X, y, kernel=name)
    assert_close(fit.predict(wide + np.eye(d + 1)[1]), expected.fitted)
    assert fit.bandwidth[1] == np.inf
    assert not fit.predict(wide, 1)[:, 1].any()
    assert_close(ls.fit(wide, y, **fit.params).fitted, expected.fitted)


@pytest.mark.parametrize(("name", "d"), [("rbf", 1), ("rbf", 2), ("linear", 2), ("additive", 2)])
def test_integer_weights_match_repeated_rows(name, d):
    X, y = make_surface_data(80, d)
    counts = np.arange(80) % 4
    fit = ls.fit(X, np.where(counts, y, 1e9), weights=counts > 0, kernel=name)
    assert_close(fit.fitted, ls.fit(X[counts > 0], y[counts > 0], kernel=name).predict(X))
    assert not fit.alpha[counts == 0].any()
    fixed = {"kernel": name, "gamma": 3, "bandwidth": None if name == "linear" else 0.3}
    repeated = ls.fit(X.repeat(counts, axis=0), y.repeat(counts), **fixed)
    assert_close(ls.fit(X, y, weights=counts, **fixed).fitted, repeated.predict(X))


@pytest.mark.parametrize(
    "options", [{}, {"criterion": "loo"}, {"kernel": "additive"}, {"solver": "dense"}]
)
@pytest.mark.parametrize(("n", "d"), [(60, 1), (60, 2), (500, 2)])
def test_constant_line_and_noise_free_curve(options, n, d):
    X, _ = make_surface_data(n, d)
    inside = 0.1 + 0.8 * X
    for curve in (
        lambda X: np.full(len(X), 0.7),
        lambda X: 1 + 2 * X.sum(1),
        lambda X: np.sin(5 * X).sum(1),
    ):
        fit = ls.fit(X, curve(X), **options)
        assert_close(fit.predict(inside), curve(inside), 1e-3)
        assert 0 <= fit.sigma < 1e-3
        assert np.isfinite([fit.score, fit.dof]).all()


@pytest.mark.parametrize("n", [90, 60_000])
def test_three_distinct_values_give_the_group_means(n):
    x = np.arange(n) % 3
    y = np.array([1.0, 5, 2])[x] + 0.1 * np.random.default_rng(0).normal(size=n)
    fit = ls.fit(x, y)
    assert_close(fit.predict([0, 1, 2]), np.array([y[x == k].mean() for k in range(3)]), 1e-3)


@pytest.mark.parametrize("name", KERNEL_NAMES)
def test_constant_inputs_give_the_mean(name):
    fit = ls.fit(np.ones((60, 2)), Y, kernel=name)
    assert_close(fit.predict([[1, 1], [5, 9]]), np.full(2, Y.mean()))
    assert (fit.dof, fit.sigma) == pytest.approx((1, Y.std(ddof=1)))
    assert_close(ls.fit(np.ones((60, 2)), Y, **fit.params).fitted, fit.fitted)


@pytest.mark.parametrize(("n", "d"), [(60, 1), (60, 2), (3000, 2)])
def test_prediction_at_distant_points_and_at_no_points(n, d):
    fit = ls.fit(*make_surface_data(n, d))
    assert_close(fit.predict(np.array([[1e9] * d, [-1e308] * d])), np.full(2, fit.intercept))
    assert fit.predict([]).shape == (0,)
    assert fit.predict(np.empty((0, d)), 1).shape == ((0,) if d == 1 else (0, d))
    assert fit.smoother(np.empty((0, d))).shape == (0, n)


@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize("d", [1, 4])
@pytest.mark.parametrize("criterion", ["evidence", "loo", "gcv", "kfold"])
def test_two_or_three_rows(n, d, criterion):
    X, y = make_surface_data(n, d)
    fit = ls.fit(X, y, criterion=criterion)
    assert np.abs(fit.residuals).max() <= np.ptp(y)
    assert "nan" not in fit.summary()


@given(
    st.integers(2, 12).flatmap(
        lambda n: st.tuples(
            arrays(float, (n, 3), elements=st.floats(-1e6, 1e6, width=32)),
            arrays(float, n, elements=st.floats(-1e6, 1e6, width=32)),
        )
    ),
    st.integers(1, 3),
    st.sampled_from(["auto", *KERNEL_NAMES]),
    st.sampled_from(["evidence", "loo", "gcv", "kfold"]),
)
def test_any_small_table_gives_a_finite_fit(data, d, name, criterion):
    X, y = data
    fit = ls.fit(X[:, :d], y, kernel=name, criterion=criterion)
    assert np.isfinite(
        [*fit.fitted, *fit.predict(X[:, :d] + 1), fit.sigma, fit.dof, fit.score]
    ).all()
