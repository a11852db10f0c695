"""Prints how often tunelssvm's cost is within 1% of the minimum on a fine grid.

Usage: python benchmarks/tuning_study.py
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import problems
from threadpoolctl import threadpool_limits

from statlssvm_fast import toolbox as tb

SEEDS = range(100_000, 100_020)


def compute_excess_cost(costfun, seed):
    """The grid is the manual's box, for gam and for h from the spacing of the points upwards."""
    x, y, *_ = problem = problems.make_curve(list(problems.SIX_CURVES)[seed % 6], 200, seed)
    if costfun == "rcrossval":
        y = problems.add_outliers(problem, seed)[0].y
    model = tb.tunelssvm(tb.initlssvm(x, y), costfun)
    tuned_cost, costs, size = model.CVcost, [], 14 if costfun == "rcrossval" else 40
    for model.gam in np.exp(np.linspace(-10, 10, size)):
        for model.bandwidth in np.geomspace(0.005, 10, size):
            costs.append(getattr(tb, costfun)(model))
    return tuned_cost / min(costs) - 1


if __name__ == "__main__":
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        for name in ("crossval", "leaveoneout", "gcrossval", "crossval2lp1", "rcrossval"):
            gaps = np.array(list(pool.map(partial(compute_excess_cost, name), SEEDS)))
            print(f"{name}: {(gaps < 0.01).sum()} of {len(gaps)}; at worst {gaps.max():+.2%}")
