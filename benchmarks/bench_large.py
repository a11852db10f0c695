import subprocess
import sys
import time
from pathlib import Path

import dask.array as da
import numpy as np
import problems
import pytest
from distributed import Client, LocalCluster
from peers import ours, scikit

import statlssvm_fast as ls

TABLES = ["kin8nm", "ccpp", "california_housing", "protein"]


def load_table_or_skip(name):
    return problems.load_table(name) or pytest.skip(f"{name}.csv is not under STATLSSVM_TABLES")


def measure_peak_gibibytes(problem):
    """Return a new process's peak resident size, which includes compiled code's allocations."""
    code = f"import problems; from peers import ours; ours.fit(problems.{problem})\n"
    code += "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
    return int(output) / 2**20


@pytest.mark.parametrize("name", TABLES)
def test_against_nystroem(compare, name):
    problem = load_table_or_skip(name)
    compare(
        "defaults on large tables, against one untuned Nystroem fit (held-out RMSE)",
        lambda: ours.fit(problem),
        lambda: scikit.fit_nystroem(problem),
        problem.compute_rmse,
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLES)
def test_accuracy_and_band(add_report_line, name):
    problem = load_table_or_skip(name)
    fit = ls.fit(problem.X, problem.y)
    error = problem.compute_rmse(fit.predict(problem.X_new))
    _, _, lower, upper = fit.band(problem.X_new, kind="prediction")
    nystroem = min(
        problem.compute_rmse(scikit.fit_nystroem(problem, width)) for width in (0.5, 1, 3, 12)
    )
    trees = problem.compute_rmse(scikit.fit_boosted_trees(problem))
    coverage = np.mean((lower <= problem.truth) & (problem.truth <= upper))
    peak = measure_peak_gibibytes(f"load_table({name!r})")
    add_report_line(
        f"{name}: {fit.solver}; RMSE {error / nystroem:.3f} of the best Nystroem's, and "
        f"{error / trees:.3f} of the trees'; the prediction band covers {coverage:.1%}; "
        f"peak {peak:.2f} GiB"
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["friedman", "rough"])
def test_a_million_rows(compare, add_report_line, name):
    large, small = (getattr(problems, f"make_{name}")(n) for n in (10**6, 10**5))
    compare(
        "10⁶ rows of 8 inputs, against 10⁵ (RMSE)",
        lambda: large.compute_rmse(ours.fit(large)),
        lambda: small.compute_rmse(ours.fit(small)),
        float,
    )
    add_report_line(
        f"{name} at 10⁶ rows: peak {measure_peak_gibibytes(f'make_{name}(10**6)'):.2f} GiB"
    )


@pytest.mark.slow
def test_beyond_memory(add_report_line):
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    rng, n, grid = da.random.default_rng(0), 3 * 10**8, np.linspace(0, 1, 1000)
    x = rng.random(n, chunks=2 * 10**6)
    y = da.sin(9 * x) + rng.standard_normal(n, chunks=x.chunks)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="1GiB", **settings) as cluster,
        Client(cluster),
    ):
        start = time.perf_counter()
        error = np.sqrt(np.mean((ls.fit(x, y).predict(grid) - np.sin(9 * grid)) ** 2))
        seconds = time.perf_counter() - start
    add_report_line(f"3 × 10⁸ points on two workers of 1 GiB: {seconds:.0f} s, RMSE {error:.1e}")
