"""The library inside a larger program: processes, threads and global state."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from helpers.assertions import assert_close
from helpers.data import make_curve_data, make_surface_data
from threadpoolctl import threadpool_info

import statlssvm_fast as ls

JOBS = [
    (make_curve_data(100_000), {}),
    (make_curve_data(300), {"robust": "huber", "threads": 1}),
    (make_surface_data(400, 3), {"threads": 2}),
    (make_surface_data(3000, 3), {"kernel": "additive"}),
]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn", "threads"])
def test_fits_in_other_processes_and_threads(method):
    expected, blas = [ls.fit(*data, **options).fitted for data, options in JOBS], threadpool_info()
    if method == "threads":
        pool = ThreadPoolExecutor(8)
    else:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context(method))
    with pool:
        futures = [pool.submit(ls.fit, *data, **options) for data, options in 2 * JOBS]
        for future, fitted in zip(futures, 2 * expected, strict=True):
            assert_close(future.result(timeout=120).fitted, fitted)
    assert threadpool_info()[: len(blas)] == blas


def test_global_state_is_unchanged(run_python):
    code = """
        import pickle, random, warnings, numpy as np
        # These libraries add filters of their own when they are first imported.
        import scipy.optimize, scipy.sparse.linalg, scipy.spatial, scipy.special, matplotlib.pyplot
        matplotlib.use("svg")

        def get_state():
            subnormal = np.array([5e-324] * 9) * 3  # another floating-point mode gives zero
            rounded = np.array([1.0, -1.0]) / 3
            return pickle.dumps([
                random.getstate(), np.random.get_state(), repr(warnings.filters), np.geterr(),
                matplotlib.get_backend(), repr(matplotlib.rcParams), subnormal, rounded,
            ])

        before = get_state()
        import statlssvm_fast as ls
        from helpers.data import make_curve_data, make_surface_data
        ls.fit(*make_curve_data(), robust="myriad").plot()
        ls.fit(*make_surface_data(), solver="iterative").plot()
        ls.toolbox.tunelssvm(ls.toolbox.initlssvm(*make_surface_data()))
        print(get_state() == before)
    """
    assert run_python(code) == "True"
