"""The thread pool and the BLAS thread limits."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from helpers.data import make_curve_data, make_surface_data
from threadpoolctl import threadpool_info, threadpool_limits

import statlssvm_fast as ls
from statlssvm_fast._compiled import lapack
from statlssvm_fast._utils import blas, linalg, threads


def get_blas_thread_counts():
    return [
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    ]


def test_threads_limit_blas_during_the_call_only():
    before, observed = get_blas_thread_counts(), set()

    def loss(residuals):
        observed.update([*get_blas_thread_counts(), threads.get_thread_budget()])
        return np.mean(residuals**2)

    fixed = {"loss": loss, "bandwidth": 0.1}
    ls.fit(*make_curve_data(), threads=1, **fixed)
    ls.fit_many([make_curve_data()] * 3, threads=2, **fixed)
    assert observed == {1}
    assert get_blas_thread_counts() == before


def test_omp_num_threads_caps_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.get_thread_budget() == 1


def test_worker_exception_propagates_to_the_caller():
    with threads.limit_threads(3), pytest.raises(ZeroDivisionError):
        threads.run_parallel(lambda k: 1 / (k - 40), range(100))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_pool_works_in_a_forked_child(run_python):
    code = """
        import os, threading, numpy as np, statlssvm_fast as ls
        X = np.random.default_rng(0).random((2000, 3))
        expected = ls.kernel_matrix(X, threads=2)
        if os.fork() == 0:
            same = np.array_equal(ls.kernel_matrix(X, threads=2), expected)
            os._exit(0 if same and threading.active_count() > 1 else 1)
        print(os.wait()[1])
    """
    assert run_python(code) == "0"


def test_blas_limit_is_restored_when_calls_end_in_any_order():
    before, first_entered, second_entered = get_blas_thread_counts(), Event(), Event()

    def enter_first():
        with threads.limit_threads(1):
            first_entered.set()
            second_entered.wait()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(enter_first)
        first_entered.wait()
        with threads.limit_threads(1):
            second_entered.set()
            future.result()
            assert set(get_blas_thread_counts()) == {1}
        assert get_blas_thread_counts() == before
        with threadpool_limits(1):  # the pool's thread is alive, and must not own the limit
            assert set(get_blas_thread_counts()) == {1}


def test_a_limit_that_the_host_changes_during_a_call_is_kept():
    before = get_blas_thread_counts()
    host_limit = threadpool_limits(1)
    with threads.limit_threads(1):
        host_limit.restore_original_limits()
    assert get_blas_thread_counts() == before


@pytest.mark.parametrize(("row_count", "is_parallel"), [(300, False), (2000, True)])
def test_only_large_matrices_get_blas_threads(row_count, is_parallel, monkeypatch):
    observed = set()

    def record_threads(matrix):
        observed.update(get_blas_thread_counts())
        lapack.potrf(matrix)

    monkeypatch.setattr(linalg, "potrf", linalg._parallelize_large_calls(record_threads))
    assert ls.fit(*make_surface_data(row_count, 4), bandwidth=0.5, gamma=1).dof > 1
    assert observed == {threads.get_thread_budget() if is_parallel else 1}


def test_thread_local_blas_is_limited_on_every_worker(monkeypatch):
    class FakeMkl(threading.local):
        internal_api, local_limit = "mkl", 0
        dynlib = property(lambda self: self)
        num_threads = property(lambda self: self.local_limit or 8)

        def MKL_Set_Num_Threads_Local(self, count):
            previous, self.local_limit = self.local_limit, count
            return previous

    library, barrier = FakeMkl(), threading.Barrier(2, timeout=60)
    monkeypatch.setattr(blas, "_find_libraries", lambda thread_local: [library] * thread_local)

    def read_limit(_):
        barrier.wait()  # so that each thread runs one task
        return library.num_threads

    with threads.limit_threads(2):
        assert threads.run_parallel(read_limit, [0, 1], calls_blas=True) == [1, 1]
    assert library.local_limit == 0


@pytest.mark.parametrize(
    "schedule",
    [
        "atexit.register(fit)",
        "threading.Thread(target=lambda: (threading.main_thread().join(), fit())).start()",
    ],
)
def test_threaded_fit_works_during_shutdown(run_python, schedule):
    code = f"""
        import atexit, threading, statlssvm_fast as ls
        from helpers.data import make_surface_data
        def fit():
            print(ls.fit(*make_surface_data(1500, 4), bandwidth=1, gamma=1, threads=2).solver)
        {schedule}
    """
    assert run_python(code) == "dense"


def test_threadpoolctl_limits_the_thread_pool(run_python):
    with threadpool_limits(1):
        assert threads.get_thread_budget() == 1
    code = """
        import threading, numpy as np, statlssvm_fast as ls, threadpoolctl
        with threadpoolctl.threadpool_limits(1):
            ls.kernel_matrix(np.arange(3000))
            ls.fit_many([(np.arange(9), np.arange(9) % 3)] * 8)
        print(threading.active_count())
    """
    assert run_python(code) == "1"
