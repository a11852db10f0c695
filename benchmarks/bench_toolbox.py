import numpy as np
import problems
import pytest
from peers import scikit
from scipy.interpolate import make_lsq_spline

import statlssvm_fast as ls
from statlssvm_fast import toolbox as tb
from statlssvm_fast.approximation import Splines, lsa


def make_problem(feature_count, n):
    X, y, *_ = problem = (
        problems.make_curve("bump", n) if feature_count == 1 else problems.make_friedman(n)
    )
    return problem._replace(X=X.reshape(len(y), -1))


@pytest.mark.parametrize("feature_count", [1, 8])
def test_tunelssvm(compare, feature_count):
    problem = make_problem(feature_count, 1000)
    compare(
        "tunelssvm at n = 1,000, against grid search (10-fold score, on other folds)",
        lambda: tb.tunelssvm(tb.initlssvm(problem.X, problem.y)).CVcost,
        lambda: scikit.run_grid_search(problem, np.arange(1000) % 10),
        float,
    )


@pytest.mark.parametrize(("feature_count", "n"), [(1, 200), (8, 1000)])
@pytest.mark.parametrize("call", ["trainlssvm", "simlssvm", "kernel_matrix"])
def test_overhead(compare, call, feature_count, n):
    X, y, *_ = make_problem(feature_count, n)
    model, fit = tb.initlssvm(X, y, 10, 0.3), ls.fit(X, y, gamma=10, bandwidth=0.3)
    trained = tb.trainlssvm(model)
    calls = {
        "trainlssvm": (lambda: tb.trainlssvm(model), lambda: ls.fit(X, y, gamma=10, bandwidth=0.3)),
        "simlssvm": (lambda: tb.simlssvm(trained, X), lambda: fit.predict(X)),
        "kernel_matrix": (
            lambda: tb.kernel_matrix(X, "gauss_kernel", 0.3),
            lambda: ls.kernel_matrix(X, bandwidth=0.3),
        ),
    }
    compare("the toolbox, against the native call", *calls[call])


@pytest.mark.parametrize("count", [20, 500])
def test_lsa(compare, count):
    x = np.sort(problems.make_curve("bump", 10**6).X)
    y, knots = np.sin(9 * x), np.pad(np.linspace(x[0], x[-1], count - 2), 3, "edge")
    compare(
        "lsa on `count` splines at n = 10⁶, against make_lsq_spline at its fastest",
        lambda: lsa(x, y, Splines(count)),
        lambda: make_lsq_spline(x, y, knots, method="norm-eq"),
    )
