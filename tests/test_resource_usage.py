"""Bounds on memory and on interpreter overhead."""

import gc
import sys
import tracemalloc

import numpy as np
import psutil
import pytest
from helpers.data import make_curve_data, make_surface_data

import statlssvm_fast as ls


@pytest.mark.parametrize("criterion", ["evidence", "loo", "gcv", "kfold"])
def test_tuning_peak_memory_is_below_four_matrices(criterion):
    X, y = make_surface_data(500, 16)
    ls.fit(X[:50], y[:50], criterion=criterion)  # excludes lazy imports from the peak
    tracemalloc.start()
    ls.fit(X, y, kernel="rbf", criterion=criterion)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 8 * 500**2


def test_small_fit_makes_few_python_calls():
    """At 200 rows the time of a fit is mostly interpreter overhead."""
    (x, y), events = make_curve_data(200, curve=lambda x: np.sin(6 * x)), []
    ls.fit(x, y)
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        ls.fit(x, y)
    finally:
        sys.setprofile(None)
    assert events.count("call") <= 145


@pytest.mark.measures_memory
def test_repeated_fits_leak_no_memory():
    (x, y), process, sizes = make_curve_data(12), psutil.Process(), []
    for count in (2000, 100_000):
        for _ in range(count):
            ls.fit(x, y).predict(x)
        gc.collect()
        sizes.append(process.memory_info().rss)
    assert sizes[1] - sizes[0] < 2**20  # the smallest allocation, leaked per fit, totals 1.5 MiB
