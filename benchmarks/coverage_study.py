"""Prints the coverage and width of our and mgcv's 95% bands as Markdown tables.

Usage: python benchmarks/coverage_study.py [--runs 200] [curves robust correlated several manual]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import geometric_mean

import numpy as np
import problems
from peers import r
from threadpoolctl import threadpool_limits

import statlssvm_fast as ls

FIRST_SEED = 100_000  # none of these seeds was used to choose a setting


def is_covered(lower, upper, truth):
    return (lower <= truth) & (truth <= upper)


def measure_simultaneous_band(fit, name, x):
    """Return whether the simultaneous band covers the curve, and its mean width."""
    grid = problems.make_grid(x)
    _, _, lower, upper = fit.band(grid)
    return is_covered(lower, upper, problems.CURVES[name](grid)).all(), (upper - lower).mean()


def simulate_curve(make_problem, name, seed):
    x, y, *_ = make_problem(name, 200, seed)
    fit, grid = ls.fit(x, y), problems.make_grid(x)
    truth = problems.CURVES[name](grid)
    noise = (
        problems.compute_growing_noise(grid)
        if make_problem is problems.make_heteroscedastic
        else problems.NOISE
    )
    new = truth + noise * np.random.default_rng([seed, 2]).normal(size=len(grid))
    predicted = is_covered(*fit.band(grid, kind="prediction")[2:], new)
    pointwise = is_covered(*fit.band(grid, kind="pointwise")[2:], truth).mean()
    return (
        *measure_simultaneous_band(fit, name, x),
        pointwise,
        *(part.mean() for part in np.array_split(predicted, 3)),
    )


def measure_mgcv_band(make_problem, name, seeds):
    batch = [make_problem(name, 200, seed) for seed in seeds]
    lower, upper = np.hsplit(r.run("gam band", batch, seconds=0).results, 2)
    truths = [problems.CURVES[name](problems.make_grid(problem.X)) for problem in batch]
    return is_covered(lower, upper, truths).all(axis=1).mean(), (upper - lower).mean()


def simulate_robust(weighting, seed):
    name = list(problems.SIX_CURVES)[seed % 6]
    problem = problems.make_curve(name, 200, seed)
    (x, contaminated, *_), clean = problems.add_outliers(problem, seed)
    fits = [
        ls.fit(x, contaminated, robust=weighting),
        ls.fit(x[clean], contaminated[clean]),
        ls.fit(x, problem.y, robust=weighting),
        ls.fit(x, problem.y),
    ]
    return measure_simultaneous_band(fits[0], name, x)[0], *(
        problem.compute_rmse(fit.predict(x)) for fit in fits
    )


def simulate_correlated(options, rho, seed):
    name = list(problems.SIX_CURVES)[seed % 6]
    x, y, *_ = problem = problems.make_autocorrelated(name, 500, rho, seed)
    fit, naive = ls.fit(x, y, **options), ls.fit(x, y, criterion="loo")
    return (
        measure_simultaneous_band(fit, name, x)[0],
        problem.compute_rmse(fit.fitted),
        problem.compute_rmse(naive.fitted),
    )


def simulate_surface(name, seed):
    X, y, truth, mesh = problems.make_surface(name, 300, seed)
    return is_covered(*ls.fit(X, y).band(mesh)[2:], truth).all()


def simulate_additive(seed):
    X, y, *_ = problems.make_additive(400, seed)
    truths = (
        term(x) - term(x).mean() for term, x in zip(problems.ADDITIVE_TERMS, X.T, strict=True)
    )
    bands = ls.fit(X, y, kernel="additive").components()
    return [is_covered(*band[2:], truth).mean() for band, truth in zip(bands, truths, strict=True)]


def simulate_toolbox(name, seed):
    x, y, truth, _ = problems.make_curve(name, 200, seed)
    lower, upper = ls.toolbox.cilssvm(ls.toolbox.tunelssvm(ls.toolbox.initlssvm(x, y))).T
    return is_covered(lower, upper, truth).all(), (upper - lower).mean()


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def report_curves(average_runs, pool, seeds):
    for make_problem, noise in (
        (problems.make_curve, "Constant noise"),
        (problems.make_heteroscedastic, "Growing noise"),
    ):
        print_header(
            noise, "Whole curve", "mgcv", "Width", "÷ mgcv", "Pointwise", "Prediction, by third"
        )
        peers = (
            pool.map(partial(measure_mgcv_band, make_problem, seeds=seeds), problems.CURVES)
            if r.AVAILABLE
            else [(np.nan, np.nan)] * len(problems.CURVES)
        )
        ratios = []
        for name, (peer_coverage, peer_width) in zip(problems.CURVES, peers, strict=True):
            coverage, width, pointwise, *thirds = average_runs(simulate_curve, make_problem, name)
            ratios.append(width / peer_width)
            print_row(
                name, f"{coverage:.1%}", f"{peer_coverage:.1%}", f"{width:.3f}",
                f"{ratios[-1]:.2f}", f"{pointwise:.1%}",
                ", ".join(f"{100 * third:.1f}" for third in thirds),
            )  # fmt: skip
        if r.AVAILABLE:
            print(f"\nWidth ÷ mgcv, geometric mean: {geometric_mean(ratios[:6]):.3f} on six,")
            print(f"{geometric_mean(ratios):.3f} on all.")


def report_robust(average_runs, pool, seeds):
    print_header(
        "Weights", "Whole curve", "RMSE ÷ plain fit to the clean rows", "RMSE ÷ plain, no outliers"
    )
    for weighting in ("huber", "hampel", "logistic", "myriad"):
        coverage, contaminated, oracle, clean, plain = average_runs(simulate_robust, weighting)
        print_row(
            weighting, f"{coverage:.1%}", f"{contaminated / oracle:.2f}", f"{clean / plain:.2f}"
        )


def report_correlated(average_runs, pool, seeds):
    print_header("Option", "ρ", "Whole curve", "RMSE ÷ leave-one-out's")
    for option, value in (("correlated", "auto"), ("correlated", True), ("criterion", "block")):
        for rho in (0.4, 0.7):
            coverage, error, naive = average_runs(simulate_correlated, {option: value}, rho)
            print_row(f"`{option}={value!r}`", str(rho), f"{coverage:.1%}", f"{error / naive:.2f}")


def report_several(average_runs, pool, seeds):
    print_header("Several inputs", "Coverage")
    for name in problems.SURFACES:
        print_row(f"{name}, whole surface", f"{average_runs(simulate_surface, name):.1%}")
    print_row(
        "five additive terms, pointwise",
        ", ".join(f"{fraction:.1%}" for fraction in average_runs(simulate_additive)),
    )


def report_manual(average_runs, pool, seeds):
    print_header("`cilssvm`", "Whole curve", "Width")
    for name in problems.SIX_CURVES:
        coverage, width = average_runs(simulate_toolbox, name)
        print_row(name, f"{coverage:.1%}", f"{width:.3f}")


def main():
    studies = {
        "curves": report_curves,
        "robust": report_robust,
        "correlated": report_correlated,
        "several": report_several,
        "manual": report_manual,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("studies", nargs="*", default=list(studies))
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.runs)
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:

        def average_runs(run, *settings):
            return np.mean(list(pool.map(partial(run, *settings), seeds, chunksize=10)), axis=0)

        for name in arguments.studies:
            studies[name](average_runs, pool, seeds)


if __name__ == "__main__":
    main()
