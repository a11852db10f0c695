"""The thread budget of a call, and a thread pool that survives ``fork``."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from statlssvm_fast._utils import blas, cgroups, progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in multiply-adds. Below the minimum, waking a thread costs more than it
# saves; the maximum keeps a compiled call short enough for Ctrl-C.
_MIN_PARALLEL_WORK = 4e6
_MAX_WORK_PER_CALL = 2e9

_NO_LIMIT = nullcontext()
_requested: ContextVar[int | None] = ContextVar("threads", default=None)
_serial_blas_limit: ContextVar[blas.Limit | None] = ContextVar("serial_blas_limit", default=None)


def get_thread_budget() -> int:
    """Return the number of threads that the current call may use."""
    if (requested := _requested.get()) is not None:
        return requested
    cpu_count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    cpu_count = min(cpu_count, int(cap)) if cap.isdigit() and int(cap) > 0 else cpu_count
    return min([cpu_count, *cgroups.read_cpu_quotas(), *blas.get_host_limits()])


@cache
def _get_pool() -> futures.Executor:
    return futures.ThreadPoolExecutor(os.cpu_count(), "statlssvm")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_pool.cache_clear)


@contextmanager
def _set_variable(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def _apply_limits(thread_count: int, blas_limit: blas.Limit, relaxable: bool) -> Iterator[None]:
    with (
        _set_variable(_requested, thread_count),
        _set_variable(_serial_blas_limit, blas_limit if relaxable else None),
        blas_limit,
    ):
        yield


def limit_threads(threads: int | None) -> AbstractContextManager[None]:
    """Limit this call's parallel loops, and BLAS, to `threads` threads."""
    if threads is None or threads == _requested.get():
        return _NO_LIMIT
    return _apply_limits(threads, blas.Limit(threads), relaxable=False)


def use_serial_blas(relaxable: bool = True) -> AbstractContextManager[None]:
    """Run BLAS on one thread, except under `use_parallel_blas` if `relaxable` is true.

    BLAS threads spin-wait for each other. On small matrices they gain nothing, and when other
    processes occupy the cores they make each call wait for a scheduler time slice.
    """
    if _requested.get() == 1 or (relaxable and _serial_blas_limit.get()):
        return _NO_LIMIT
    return _apply_limits(get_thread_budget(), blas.Limit(1), relaxable)


@contextmanager
def use_parallel_blas() -> Iterator[None]:
    """Give BLAS the call's thread budget, for an operation on a large matrix."""
    serial_limit, thread_count = _serial_blas_limit.get(), get_thread_budget()
    with serial_limit.relax(thread_count) if serial_limit and thread_count > 1 else _NO_LIMIT:
        yield


def split_rows(row_count: int, work_per_row: float, most_rows: int | None = None) -> list[slice]:
    """Return row slices to distribute over the threads."""
    work = row_count * work_per_row
    parts = 1 if work < _MIN_PARALLEL_WORK else get_thread_budget()
    if parts > 1 and work > 16 * _MIN_PARALLEL_WORK:
        parts *= 4  # smaller tasks balance the load between the threads
    size = max(1, -(-row_count // max(parts, int(work / _MAX_WORK_PER_CALL))))
    size = min(size, most_rows or size)
    return [slice(start, min(start + size, row_count)) for start in range(0, row_count, size)]


def split_triangle(row_count: int, work_per_pair: float) -> list[slice]:
    """Return row slices with equal numbers of entries in the upper triangle."""
    parts = len(split_rows(row_count, row_count * work_per_pair / 2))
    fractions = [math.sqrt(part / parts) for part in range(parts + 1)] if row_count else []
    edges = sorted({row_count - int(row_count * fraction) for fraction in fractions})
    return [slice(*pair) for pair in pairwise(edges)]


def run_parallel(
    function: Callable[[Item], Result], items: Sequence[Item], *, calls_blas: bool = False
) -> list[Result]:
    """``[function(item) for item in items]``, on the pool's threads and the calling thread."""
    if len(items) == 1:
        return [function(items[0])]
    results: list[Any] = [None] * len(items)
    pending = iter(range(len(items)))
    cancellation = progress.CancellationToken()

    def process_items() -> None:
        token = _requested.set(1)
        try:
            for index in pending:
                results[index] = function(items[index])
                progress.refresh()
        finally:
            _requested.reset(token)
            for _ in pending:  # after an exception, drain the queue to stop the other threads
                pass

    def run_worker() -> None:
        cancellation.bind_to_thread()
        with blas.Limit(1) if calls_blas else _NO_LIMIT:  # some libraries keep a limit per thread
            process_items()

    worker_count = min(get_thread_budget(), len(items)) - 1
    with limit_threads(1 if calls_blas and worker_count > 0 else None):
        workers = []
        try:
            # At interpreter shutdown no thread can start, and the caller does all the work.
            with suppress(RuntimeError):
                for _ in range(worker_count):
                    workers.append(_get_pool().submit(run_worker))
            process_items()
            for worker in workers:
                if not worker.cancel():
                    worker.result()
        except BaseException:
            cancellation.stopped = True
            futures.wait([worker for worker in workers if not worker.cancel()])
            raise
    return results
