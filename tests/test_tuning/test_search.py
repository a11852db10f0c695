"""The optima that the searches reach, and the parameters that they leave fixed."""

import numpy as np
import pytest
from helpers.assertions import assert_close
from helpers.cases import KERNEL_NAMES
from helpers.data import evaluate_bump, evaluate_two_scales, make_curve_data, make_surface_data
from helpers.reference import Reference
from scipy.optimize import minimize

import statlssvm_fast as ls


def compute_grid_minimum(x, y, **options):
    bandwidths, gammas = np.geomspace(0.008, 5, 45), np.geomspace(0.01, 1e6, 30)
    return min(
        ls.fit(x, y, bandwidth=h, gamma=g, **options).score for h in bandwidths for g in gammas
    )


@pytest.mark.parametrize(
    "curve", [evaluate_bump, evaluate_two_scales, np.exp, lambda x: np.abs(x - 0.3) * 4]
)
@pytest.mark.parametrize("seed", range(3))
def test_evidence_is_no_worse_than_a_fine_grid(curve, seed):
    x, y = make_curve_data(250, seed, curve=curve)
    assert 250 * (ls.fit(x, y).score - compute_grid_minimum(x, y)) < 0.03


@pytest.mark.parametrize("curve", [evaluate_bump, evaluate_two_scales])
@pytest.mark.parametrize(
    "options",
    [{"criterion": "loo"}, {"criterion": "gcv"}, {"folds": 5}, {"loss": "mae"}, {"loss": "huber"}],
)
def test_cross_validation_is_no_worse_than_a_grid(curve, options):
    x, y = make_curve_data(150, curve=curve)
    assert ls.fit(x, y, **options).score < 1.005 * compute_grid_minimum(x, y, **options)


@pytest.mark.parametrize("name", ["rbf", "matern32", "matern52", "gauss4", "additive"])
@pytest.mark.parametrize("bandwidth", [None, "shared"])
@pytest.mark.parametrize("criterion", ["evidence", "loo"])
def test_several_inputs_reach_an_optimum(name, bandwidth, criterion):
    X, y = make_surface_data(100)
    fit = ls.fit(X, y, kernel=name, bandwidth=bandwidth, criterion=criterion)

    def compute_score(logs):
        perturbed = {
            "gamma": fit.gamma * np.exp(logs[0]),
            "bandwidth": fit.bandwidth * np.exp(logs[1:]),
        }
        return ls.fit(X, y, **fit.params | perturbed).score

    count = 2 if bandwidth else 3
    refined = minimize(
        compute_score, np.zeros(count), method="Powell", bounds=[(-0.3, 0.3)] * count
    ).fun
    gap = fit.score - refined if criterion == "evidence" else np.log(fit.score / refined)
    assert 100 * gap < 0.3


def test_score_is_the_evidence_of_the_tuned_parameters():
    X, y = make_surface_data(400, 3)
    fit = ls.fit(X, y)
    reference = Reference(X, y, fit.kernel, fit.bandwidth, fit.gamma)
    assert fit.score == pytest.approx(reference.compute_evidence(), abs=1e-7)
    assert_close(fit.alpha, reference.alpha)


def test_additive_with_correlated_inputs_is_the_same_on_either_solver():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 1)) + 0.4 * rng.normal(size=(500, 3))
    y = np.sin(2 * X[:, 0]) - np.abs(X[:, 1]) + 0.3 * rng.normal(size=500)
    dense, lowrank = (ls.fit(X, y, kernel="additive", solver=name) for name in ("dense", "lowrank"))
    assert_close(lowrank.fitted, dense.fitted, 1e-3)


def test_auto_chooses_the_kernel_by_the_criterion():
    rng = np.random.default_rng(0)
    X = rng.random((250, 2))
    smooth, rough = np.sin(5 * X[:, 0] + 3 * X[:, 1]), np.abs(X[:, 0] - X[:, 1])
    noise = 0.01 * rng.normal(size=250)
    assert ls.fit(X, smooth + noise).kernel == "rbf"
    assert ls.fit(X, rough + noise).kernel == "matern32"
    assert ls.fit(X, rough + noise, criterion="loo").kernel.startswith("matern")
    assert ls.fit(X, rough + noise, bandwidth=0.3).kernel == "rbf"
    assert ls.fit(X[:, 0], np.abs(X[:, 0] - 0.5) + noise).kernel == "rbf"


def test_shared_bandwidth_is_one_multiple_of_the_standard_deviations():
    X, y = make_surface_data(100, 3)
    X *= [1, 100, 1e-3]
    multiples = ls.fit(X, y, bandwidth="shared").bandwidth / X.std(axis=0)
    assert_close(multiples, np.full(3, multiples[0]), 1e-10)


@pytest.mark.parametrize("name", KERNEL_NAMES)
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("criterion", ["evidence", "gcv"])
def test_fixed_parameters_are_kept_and_free_ones_tuned(name, d, criterion):
    X, y = make_surface_data(80, d)
    options = {"kernel": name, "criterion": criterion}
    untuned = ls.fit(X, y, bandwidth=0.9, gamma=0.5, **options)
    gamma_tuned, bandwidth_tuned = (
        ls.fit(X, y, bandwidth=0.9, **options),
        ls.fit(X, y, gamma=0.5, **options),
    )
    assert list(gamma_tuned.bandwidth) == [0.9] * d
    assert bandwidth_tuned.gamma == 0.5
    assert gamma_tuned.score <= untuned.score
    assert name == "linear" or bandwidth_tuned.score < untuned.score


def test_amplitudes_are_ones_or_as_given_unless_tuned():
    X, y = make_surface_data(80)
    assert list(ls.fit(X, y, kernel="additive", bandwidth="shared").amplitude) == [1, 1]
    assert list(ls.fit(X, y, kernel="additive", amplitude=[2, 0]).amplitude) == [2, 0]


@pytest.mark.parametrize(
    ("n", "d", "options"),
    [
        (200, 1, {}),
        (40_000, 1, {}),
        (120, 1, {"criterion": "kfold"}),
        (400, 3, {}),
        (100, 2, {"criterion": "kfold", "bandwidth": "shared"}),
        (600, 3, {"kernel": "additive"}),
        (100, 3, {"kernel": "linear"}),
    ],
)
def test_fit_is_invariant_to_units_offsets_row_order_and_weight_scale(n, d, options):
    X, y = make_surface_data(n, d)
    expected = ls.fit(X, y, **options).fitted
    factors, order = np.array([1e-9, 1e12, 3])[:d], np.random.default_rng(0).permutation(n)
    assert_close(ls.fit(X * factors + 1e3 * factors, y, **options).fitted, expected, 1e-5)
    assert_close((ls.fit(X, 1e4 * y + 1e6, **options).fitted - 1e6) / 1e4, expected, 1e-5)
    assert_close(ls.fit(X, 1e200 * y, **options).fitted / 1e200, expected, 1e-5)
    assert_close(ls.fit(X[order], y[order], **options).fitted, expected[order], 1e-5)
    assert_close(ls.fit(X, y, weights=np.full(n, 1e-7), **options).fitted, expected, 1e-5)
