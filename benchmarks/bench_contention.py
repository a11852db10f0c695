"""Small fits while other processes occupy every core."""

import os
import statistics
import subprocess
import sys
import time

import problems
import pytest

import statlssvm_fast as ls


@pytest.fixture(scope="module")
def busy_cores():
    command = [sys.executable, "-c", "import time\nwhile time.process_time() < 300: pass"]
    processes = [subprocess.Popen(command) for _ in range(os.cpu_count())]
    yield
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.usefixtures("busy_cores")
@pytest.mark.parametrize("n", [100, 300, 600, 1000, 1350])
def test_default_thread_count(add_report_line, n):
    X, y, *_ = problems.make_friedman(n)
    seconds = {None: [], 1: []}
    for _ in range(max(5, 6000 // n)):  # interleaved, since the load on a core drifts
        for threads, times in seconds.items():
            start = time.perf_counter()
            ls.fit(X[:, :5], y, threads=threads)
            times.append(time.perf_counter() - start)
    default, serial = map(statistics.median, seconds.values())
    add_report_line(f"{n} × 5 on busy cores: {default / serial:.2f} times the time with threads=1")
