import numpy as np
import problems
import pytest
from peers import ours, r
from scipy.interpolate import make_lsq_spline

import statlssvm_fast as ls

needs_r = pytest.mark.skipif(not r.AVAILABLE, reason="needs R")


def make_mean_rmse(batch):
    return lambda fitted: np.mean(
        [problem.compute_rmse(values) for problem, values in zip(batch, fitted, strict=True)]
    )


@needs_r
@pytest.mark.parametrize("n", [200, 1000, 10**4, 10**5, 10**6])
@pytest.mark.parametrize("peer", ["bam", "smooth.spline"])
@pytest.mark.parametrize("name", ["sine", "bump"])
def test_one_curve(compare, name, peer, n):
    problem = problems.make_curve(name, n)
    compare(
        f"{name}, against {peer} (RMSE)",
        lambda: ours.fit(problem),
        r.run(peer, [problem]),
        problem.compute_rmse,
    )


@needs_r
@pytest.mark.parametrize("name", problems.CURVES)
def test_accuracy(compare, name):
    batch = [problems.make_curve(name, 200, seed) for seed in range(200)]
    runs = [r.run(peer, batch, seconds=0) for peer in ("gam", "smooth.spline")]
    compare(
        "200 curves of 200 points, against the more accurate of gam and smooth.spline (mean RMSE)",
        lambda: [ours.fit(problem) for problem in batch],
        min(runs, key=lambda run: make_mean_rmse(batch)(run.results)),
        make_mean_rmse(batch),
    )


@needs_r
@pytest.mark.parametrize("call", ["fit_many", "fit_columns"])
def test_many_curves(compare, call):
    if call == "fit_many":
        batch = [problems.make_curve("bump", 500, seed) for seed in range(1000)]
        arguments = [[(problem.X, problem.y) for problem in batch]]
    else:
        batch = problems.make_columns("bump", 500, 1000)
        arguments = [batch[0].X, np.column_stack([problem.y for problem in batch])]
    compare(
        "1,000 curves of 500 points, against a loop of smooth.spline (mean RMSE)",
        lambda: [fit.fitted for fit in getattr(ls, call)(*arguments)],
        r.run("smooth.spline", batch),
        make_mean_rmse(batch),
    )


@pytest.mark.parametrize("n", [10**7])
def test_ten_times_the_points(compare, n):
    large, small = problems.make_curve("bump", n), problems.make_curve("bump", n // 10)
    compare(
        "one input, against a tenth of the points", lambda: ours.fit(large), lambda: ours.fit(small)
    )


@pytest.mark.parametrize("m", [1, 10**6])
def test_predict(compare, m):
    x, y, *_ = problems.make_curve("bump", 1000)
    order, new = x.argsort(), np.random.default_rng(1).random(m)
    knots = np.concatenate([[0] * 3, np.linspace(0, 1, 28), [1] * 3])
    fit, spline = ls.fit(x, y), make_lsq_spline(x[order], y[order], knots)
    compare(
        "predict at m points, against SciPy's cubic B-spline",
        lambda: fit.predict(new),
        lambda: spline(new),
    )
