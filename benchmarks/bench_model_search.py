"""The default search where one rbf bandwidth is not enough, and the Matérn kernels."""

import numpy as np
import pytest
import shapes
from peers import r

import statlssvm_fast as ls

needs_r = pytest.mark.skipif(not r.AVAILABLE, reason="needs R")


@needs_r
@pytest.mark.parametrize("n", [200, 10**4])
@pytest.mark.parametrize("name", ["steep step", "jump"])
def test_warped_curve(compare, name, n):
    problem = shapes.make_problem(shapes.SHAPES[name], n, 0)
    compare(
        "a curve that needs a warp, against mgcv's adaptive smooth (RMSE)",
        lambda: ls.fit(problem.X, problem.y).fitted,
        r.run("gam adaptive", [problem], seconds=0.5),
        problem.compute_rmse,
    )


def fit_with_celerite(x, y):
    from celerite2 import GaussianProcess, terms
    from scipy.optimize import minimize

    def make_process(logs):
        sigma, rho, noise = np.exp(logs)
        process = GaussianProcess(terms.Matern32Term(sigma=sigma, rho=rho), mean=y.mean())
        process.compute(x, yerr=noise, quiet=True)
        return process

    start = np.log([y.std(), np.ptp(x) / 5, y.std() / 2])
    result = minimize(lambda logs: -make_process(logs).log_likelihood(y), start, method="L-BFGS-B")
    return make_process(result.x).predict(y)


@pytest.mark.parametrize("n", [200, 10**4, 10**6])
def test_matern(compare, n):
    pytest.importorskip("celerite2")
    problem = shapes.make_problem(shapes.SHAPES["bump"], n, 0)
    compare(
        "tuned matern32, against celerite2 (RMSE)",
        lambda: ls.fit(problem.X, problem.y, kernel="matern32").fitted,
        lambda: fit_with_celerite(problem.X, problem.y),
        problem.compute_rmse,
    )


@pytest.mark.parametrize("kind", ["jump", "random walk", "noise-free"])
def test_ten_times_the_rows(compare, kind):
    def make_job(n):
        x, y, truth, _ = shapes.make_problem(
            shapes.SHAPES["jump" if kind == "jump" else "sine"], n, 0
        )
        y = {"jump": y, "random walk": np.cumsum(y - truth), "noise-free": truth}[kind]
        return lambda: ls.fit(x, y).band(np.linspace(0, 1, 200))

    compare("fit and band on 300,000 rows, against a tenth", make_job(300_000), make_job(30_000))
