"""Prints the default fit's error and its band's coverage on steps, corners and peaks.

Usage: python benchmarks/shape_study.py [--runs 200] [accuracy real coverage correlated]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import geometric_mean

import numpy as np
import problems
import shapes
from coverage_study import FIRST_SEED, is_covered, print_header, print_row
from gallery import load_curves
from peers import r
from scipy.interpolate import make_smoothing_spline
from threadpoolctl import threadpool_limits

import statlssvm_fast as ls

ALL_SHAPES = shapes.SHAPES | shapes.UNSEEN_SHAPES
DESIGNS = {"n = 200": (200, False), "n = 200, skewed x": (200, True), "n = 2,000": (2000, False)}


def compute_rmse(batch, fitted):
    return np.sqrt(np.mean(np.square(np.subtract(fitted, [problem.truth for problem in batch]))))


def compare_errors(run_count, name):
    """Return our RMSE over the better peer's, for each design. mgcv's takes 0.2 s a fit."""
    ratios = []
    for row_count, is_skewed in DESIGNS.values():
        seeds = range(
            FIRST_SEED, FIRST_SEED + max(run_count // (10 if row_count == 200 else 40), 2)
        )
        batch = [shapes.make_problem(ALL_SHAPES[name], row_count, s, is_skewed) for s in seeds]
        peers = (
            r.run(peer, batch, seconds=0).results for peer in ("gam adaptive", "smooth.spline")
        )
        error = compute_rmse(batch, [ls.fit(problem.X, problem.y).fitted for problem in batch])
        ratios.append(error / min(compute_rmse(batch, fitted) for fitted in peers))
    return ratios


def report_accuracy(pool, run_count):
    print_header("RMSE ÷ the better peer's", *DESIGNS)
    ratios = list(pool.map(partial(compare_errors, run_count), ALL_SHAPES))
    for name, row in zip(
        [*ALL_SHAPES, "Geometric mean"],
        [*ratios, map(geometric_mean, zip(*ratios, strict=True))],
        strict=True,
    ):
        print_row(name, *(f"{ratio:.2f}" for ratio in row))
    print_header("RMSE ÷ the rbf kernel's", "n = 200")
    for name, function in problems.CURVES.items():
        batch = [shapes.make_problem(function, 200, FIRST_SEED + s) for s in range(run_count)]
        default, plain = (
            compute_rmse(batch, [ls.fit(p.X, p.y, kernel=kernel).fitted for p in batch])
            for kernel in ("auto", "rbf")
        )
        print_row(name, f"{default / plain:.3f}")


def predict_with_spline(x, y, points):
    knots, indices, counts = np.unique(x, return_inverse=True, return_counts=True)
    scale = 30 / np.ptp(knots)
    spline = make_smoothing_spline(
        (knots - knots[0]) * scale, np.bincount(indices, y) / counts, counts
    )
    return spline((points - knots[0]) * scale)


def compare_held_out_errors(curve):
    """Hold out the interior distinct x, in up to 10 interleaved folds."""
    _, x, y = curve
    x, y = x.to_numpy().astype(float), y.to_numpy(float)
    ranks, squares = np.unique(x, return_inverse=True)[1], np.zeros(2)
    for fold in range(10):
        is_held_out = (ranks % 10 == fold) & (ranks > 0) & (ranks < ranks.max())
        if is_held_out.any():
            kept, points = (x[~is_held_out], y[~is_held_out]), x[is_held_out]
            predictions = ls.fit(*kept).predict(points), predict_with_spline(*kept, points)
            squares += np.square(predictions - y[is_held_out]).sum(axis=1)
    return np.sqrt(squares[0] / squares[1])


def report_real(pool, run_count):
    print_header("Data set", "Held-out RMSE ÷ SciPy's smoothing spline")
    curves = list(load_curves(with_groups=False))
    for (name, *_), ratio in zip(curves, pool.map(compare_held_out_errors, curves), strict=True):
        print_row(name, f"{ratio:.2f}")


def simulate_band(name, row_count, correlation, derivative, seed):
    """Return whether the band covers, outside the gaps that hold a jump, and its mean width."""
    function, step = (problems.CURVES | ALL_SHAPES)[name], 1e-4
    x, y, *_ = shapes.make_problem(function, row_count, seed, correlation=correlation)
    grid = problems.make_grid(x)
    _, _, lower, upper = ls.fit(x, y).band(grid, derivative=derivative)
    stencil = [[0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1]][derivative]
    truth = sum(w * function(grid + k * step) for k, w in enumerate(stencil, -1) if w)
    is_in_gap = np.isin(x.searchsorted(grid), x.searchsorted(shapes.JUMPS.get(name, [])))
    covered = is_covered(lower, upper, truth / step**derivative) | is_in_gap
    return covered.all(), (upper - lower).mean()


def measure_band(pool, run_count, *settings):
    seeds = range(FIRST_SEED, FIRST_SEED + run_count)
    coverage, width = np.mean(
        list(pool.map(partial(simulate_band, *settings), seeds, chunksize=5)), axis=0
    )
    return f"{coverage:.0%}, {width:.3g}"


def report_coverage(pool, run_count):
    print_header("Coverage, width", "n = 200", "2,000", "20,000")
    for name in [*shapes.SHAPES, "hinge", "flare", "stairs", "cusp"]:
        counts = (200, run_count), (2000, run_count // 2), (20_000, run_count // 8)
        print_row(name, *(measure_band(pool, runs, name, n, 0, 0) for n, runs in counts))


def report_correlated(pool, run_count):
    cases = {"ρ = 0.3": (0.3, 0), "ρ = 0.8": (0.8, 0), "First derivative": (0, 1), "Second": (0, 2)}
    print_header("Coverage, width; n = 200", *cases)
    for name in ("sine", "bump", "waves", "step", "decay"):
        print_row(
            name, *(measure_band(pool, run_count // 2, name, 200, *case) for case in cases.values())
        )


def main():
    studies = {
        "accuracy": report_accuracy,
        "real": report_real,
        "coverage": report_coverage,
        "correlated": report_correlated,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("studies", nargs="*", default=list(studies))
    arguments = parser.parse_args()
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        for name in arguments.studies:
            studies[name](pool, arguments.runs)


if __name__ == "__main__":
    main()
