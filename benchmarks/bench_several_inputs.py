import numpy as np
import problems
import pytest
from peers import ours, r, scikit

import statlssvm_fast as ls


def mark_slow_sizes(*quick, slow):
    return [*quick, *(pytest.param(n, marks=pytest.mark.slow) for n in slow)]


@pytest.mark.parametrize("n", mark_slow_sizes(200, 500, 1000, slow=[2000, 4000]))
def test_bandwidth_per_input(compare, n):
    problem = problems.make_friedman(n)
    compare(
        "rbf with a bandwidth per input, against the GP (RMSE)",
        lambda: ours.fit(problem, kernel="rbf"),
        lambda: scikit.fit_gaussian_process(problem, per_input_bandwidth=True),
        problem.compute_rmse,
    )


@pytest.mark.parametrize("n", mark_slow_sizes(200, 500, 1000, slow=[2000, 4000]))
def test_shared_bandwidth(compare, n):
    problem = problems.make_friedman(n)
    compare(
        "rbf with a shared bandwidth, against the GP (RMSE)",
        lambda: ours.fit(problem, bandwidth="shared"),
        lambda: scikit.fit_gaussian_process(problem, per_input_bandwidth=False),
        problem.compute_rmse,
    )


@pytest.mark.parametrize("n", mark_slow_sizes(200, 500, 1000, slow=[2000, 4000]))
def test_kfold(compare, n):
    problem, folds = problems.make_friedman(n), np.arange(n) % 10
    compare(
        "10-fold with a shared bandwidth, against grid search (score on the same folds)",
        lambda: ls.fit(problem.X, problem.y, bandwidth="shared", folds=folds).score,
        lambda: scikit.run_grid_search(problem, folds),
        float,
    )


@pytest.mark.parametrize("split", mark_slow_sizes(0, slow=[1, 2]))
@pytest.mark.parametrize("name", ["yacht", "energy", "concrete", "airfoil", "wine_red"])
def test_real_tables(compare, name, split):
    problem = problems.load_table(name, split) or pytest.skip(
        f"{name}.csv is not under STATLSSVM_TABLES"
    )
    compare(
        "defaults on real tables, against the per-input GP (held-out RMSE)",
        lambda: ours.fit(problem),
        lambda: scikit.fit_gaussian_process(problem, per_input_bandwidth=True),
        problem.compute_rmse,
    )


@pytest.mark.skipif(not r.AVAILABLE, reason="needs R")
@pytest.mark.parametrize(
    ("peer", "n"), [("gam", 1000), ("bam", 10**4), ("bam", 10**5), ("bam", 10**6)]
)
def test_additive(compare, peer, n):
    problem = problems.make_additive(n)
    compare(
        "additive on five inputs, against mgcv (RMSE)",
        lambda: ours.fit(problem, kernel="additive"),
        r.run(peer, [problem]),
        problem.compute_rmse,
    )
