from functools import partial

import numpy as np
import problems
import pytest
from peers import ours, r
from scipy.stats import qmc
from statsmodels.nonparametric.smoothers_lowess import lowess

import statlssvm_fast as ls


def fit_and_band(problem, **options):
    band = ls.fit(problem.X, problem.y).band(problems.make_grid(problem.X), **options)
    return np.array([band.lower, band.upper])


def make_contaminated(n):
    return problems.add_outliers(problems.make_curve("bump", n))


@pytest.mark.skipif(not r.AVAILABLE, reason="needs R")
@pytest.mark.parametrize("n", [200, 1000, 10**4, 10**5])
def test_fit_and_band(compare, n):
    problem = problems.make_curve("bump", n)
    compare(
        "fit and simultaneous band, against the faster of gam and bam (mean width)",
        lambda: fit_and_band(problem),
        min(r.run(peer, [problem]) for peer in ("gam band", "bam band")),
        lambda edges: np.diff(edges.reshape(2, -1), axis=0).mean(),
    )


@pytest.mark.parametrize("n", [1000, 10**4, 10**5])
@pytest.mark.parametrize("name", ["huber", "myriad"])
def test_robust_against_plain(compare, name, n):
    problem, clean = make_contaminated(n)[0], problems.make_curve("bump", n)
    compare(
        "robust fit with outliers, against our plain fit without them (RMSE)",
        lambda: ours.fit(problem, robust=name),
        lambda: ours.fit(clean),
        problem.compute_rmse,
    )


@pytest.mark.parametrize("n", [1000, 10**4, 10**5])
def test_robust_against_lowess(compare, n):
    problem = make_contaminated(n)[0]
    compare(
        "robust fit, against untuned lowess with its interpolation shortcut (RMSE)",
        lambda: ours.fit(problem, robust="myriad"),
        lambda: lowess(problem.y, problem.X, frac=0.1, delta=0.01, return_sorted=False),
        problem.compute_rmse,
    )


def smooth_bimodal_in_numpy(x, y):
    """Search half as many bandwidths as `ls.bimodal_smooth` does."""
    distances, fits = np.square(x[:, None] - x), []
    for bandwidth in np.ptp(x) * np.geomspace(0.5 / len(x) ** 0.5, 1, 14):
        squares = distances / bandwidth**2
        weights = squares * np.exp(-squares)
        fits.append(weights @ y / weights.sum(axis=1))
    return min(fits, key=lambda fitted: np.square(y - fitted).sum())


@pytest.mark.parametrize("n", [5000])
def test_bimodal(compare, n):
    x, y, *_ = problem = problems.make_autocorrelated("bump", n, 0.4)
    compare(
        "bimodal smoother with its search, against NumPy (RMSE)",
        lambda: ls.bimodal_smooth(x, y),
        lambda: smooth_bimodal_in_numpy(x, y),
        problem.compute_rmse,
    )


@pytest.mark.parametrize(("n", "d"), [(2**10, 8), (2**16, 2), (2**20, 8), (2**14, 250)])
def test_lattice(compare, n, d):
    sobol = qmc.Sobol(d, scramble=False)
    compare(
        "lattice, against SciPy's Sobol points",
        lambda: ls.lattice(n, d),
        lambda: sobol.reset().random(n),
    )


JOBS = {
    # variance="auto" could select a different model at each size.
    **{
        f"band, {variance}": (
            10**5,
            lambda n: problems.make_curve("bump", n),
            partial(fit_and_band, variance=variance),
        )
        for variance in ("constant", "local")
    },
    "robust": (
        10**5,
        lambda n: make_contaminated(n)[0],
        lambda problem: ours.fit(problem, robust="myriad"),
    ),
    "bimodal": (
        5000,
        lambda n: problems.make_curve("bump", n),
        lambda problem: ls.bimodal_smooth(problem.X, problem.y),
    ),
    "correlated": (
        5000,
        lambda n: problems.make_autocorrelated("bump", n, 0.7),
        lambda problem: ours.fit(problem, correlated=True),
    ),
    "lattice": (10**5, int, lambda n: ls.lattice(n, 8)),
}


@pytest.mark.parametrize("job", JOBS)
def test_ten_times_the_size(compare, job):
    size, make, run = JOBS[job]
    small, large = make(size), make(10 * size)
    compare("ten times the size, against the usual size", lambda: run(large), lambda: run(small))
