"""Measures this library against a peer, and prints time, memory and error as ratios."""

import statistics
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import pytest
from threadpoolctl import threadpool_info

import statlssvm_fast as ls

SECONDS_PER_SIDE = 1.5
# OpenBLAS's threads spin for a while after a call, and would slow the next measurement.
COOLDOWN_SECONDS = 0.2


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: float | None
    results: Any


class ReportRow(NamedTuple):
    case: str
    ours: Measurement
    peer: Measurement
    errors: tuple[float, float] | None


_rows: dict[str, list[ReportRow]] = defaultdict(list)
_report_lines: list[str] = []


def pytest_addoption(parser):
    parser.addoption(
        "--full", action="store_true", help="include sizes at which peers take minutes"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        items[:] = [item for item in items if "slow" not in item.keywords]


def _time_call(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def _measure_peak_bytes(function: Callable[[], Any]) -> int:
    """Return the peak of NumPy's and Python's allocations, in a separate run."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _count_rounds(first_seconds: float) -> int:
    return max(3, min(2000, int(SECONDS_PER_SIDE / first_seconds)))


def _measure_peer(function: Callable[[], Any]) -> Measurement:
    time.sleep(COOLDOWN_SECONDS)
    seconds, results = _time_call(function)
    if seconds > 5:  # warm-up is negligible, and repeats would take too long
        return Measurement(seconds, None, results)
    times = [_time_call(function)[0] for _ in range(_count_rounds(seconds))]
    return Measurement(statistics.median(times), _measure_peak_bytes(function), results)


@pytest.fixture
def compare(benchmark, request):
    """compare(job, ours, peer, error): a peer is a function, or a run that has timed itself."""

    def run(job, ours, peer, error=None):
        time.sleep(COOLDOWN_SECONDS)
        benchmark.group = job
        results = benchmark.pedantic(ours, rounds=_count_rounds(_time_call(ours)[0]))
        our_run = Measurement(benchmark.stats["median"], _measure_peak_bytes(ours), results)
        peer_run = _measure_peer(peer) if callable(peer) else Measurement(*peer)
        errors = error and (error(our_run.results), error(peer_run.results))
        benchmark.extra_info.update(peer_seconds=peer_run.seconds, errors=errors)
        _rows[job].append(ReportRow(request.node.callspec.id, our_run, peer_run, errors))

    return run


@pytest.fixture
def add_report_line():
    """Return a function that adds a line to the report, for a figure that has no peer."""
    return _report_lines.append


def _format_row(row: ReportRow) -> str:
    ours, peer = row.ours, row.peer
    text = f"  {row.case:<24}{ours.seconds * 1e3:11.3f}{peer.seconds * 1e3:12.3f}"
    text += f"{peer.seconds / ours.seconds:8.1f}×{ours.peak_bytes / 2**20:9.1f}"
    text += f"{ours.peak_bytes / peer.peak_bytes:8.2f}" if peer.peak_bytes else f"{'':8}"
    return text + (
        f"{row.errors[0]:10.4g}{row.errors[0] / row.errors[1]:8.3f}" if row.errors else ""
    )


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    for line in _report_lines:
        write(line)
    blas = {
        (library.get("architecture"), library["num_threads"])
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    write(f"\nInstruction level {ls.SIMD_LEVEL}; BLAS kernels and threads {sorted(blas)}")
    write(
        f"{'ms':>37}{'peer ms':>12}{'faster':>9}{'MiB':>9}{'÷ peer':>8}{'error':>10}{'÷ peer':>8}"
    )
    for job, rows in _rows.items():
        write(job)
        for row in rows:
            write(_format_row(row))
        speed = statistics.geometric_mean(row.peer.seconds / row.ours.seconds for row in rows)
        errors = [row.errors[0] / row.errors[1] for row in rows if row.errors]
        write(
            f"  {'geometric mean':<47}{speed:8.1f}×"
            + (f"{statistics.geometric_mean(errors):35.3f}" if errors else "")
        )
