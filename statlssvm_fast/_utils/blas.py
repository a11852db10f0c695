"""Temporary limits on the thread count of the loaded BLAS libraries.

MKL and OpenMP builds of OpenBLAS keep one limit per thread. The other libraries keep one per
process, so overlapping limits combine to the smallest, and the last to end restores the original.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


def _is_thread_local(library: Any) -> bool:
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and hasattr(
            library.dynlib, "omp_set_num_threads"
        )
    return bool(library.internal_api == "mkl")


@cache
def _find_libraries(thread_local: bool) -> list[Any]:
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in libraries if _is_thread_local(library) == thread_local]


def _get_thread_local_limit(library: Any) -> int:
    if library.internal_api == "mkl":
        return int(library.num_threads)
    return int(library.dynlib.omp_get_max_threads())


def _swap_thread_local_limit(library: Any, thread_count: int) -> int:
    """Set the calling thread's limit and return the value that restores it.

    threadpoolctl is bypassed because its older versions set these limits for the whole process.
    """
    if library.internal_api == "mkl":
        return int(library.dynlib.MKL_Set_Num_Threads_Local(thread_count))
    previous = _get_thread_local_limit(library)
    library.dynlib.omp_set_num_threads(thread_count)
    return previous


def _set_process_limit(library: Any, thread_count: int) -> None:
    # From threadpoolctl 3.8, `set_num_threads` makes the calling thread the owner of OpenBLAS's
    # limit and ignores all other threads. Here any thread may be the one that restores it.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(thread_count)


class _ProcessLimits:
    """The active limits of all calls, and the host program's own limit for each library."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.active: list[int] = []
        self.original: list[int] = []
        self.applied: list[int] = []

    def read_host_limits(self) -> list[int]:
        """Call with the lock held. A limit that differs from the applied one is the host's."""
        current = [library.num_threads for library in _find_libraries(thread_local=False)]
        if not self.active:
            return current
        return [
            original if count == applied else count
            for count, original, applied in zip(current, self.original, self.applied, strict=True)
        ]

    def replace(self, removed: list[int], added: list[int]) -> None:
        with self.lock:
            self.original = self.read_host_limits()
            for thread_count in removed:
                self.active.remove(thread_count)
            self.active += added
            self.applied = [min([count, *self.active]) for count in self.original]
            for library, count in zip(_find_libraries(False), self.applied, strict=True):
                if library.num_threads != count:
                    _set_process_limit(library, count)


_process_limits = _ProcessLimits()


def _reset_after_fork() -> None:
    """Restore the host's limits in a forked child, which has none of its parent's calls."""
    global _process_limits
    inherited, _process_limits = _process_limits, _ProcessLimits()
    if inherited.active:
        inherited.lock = threading.Lock()
        inherited.replace(list(inherited.active), [])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


def get_host_limits() -> list[int]:
    """Return each library's limit as the host program set it, such as through threadpoolctl."""
    with _process_limits.lock:
        limits = _process_limits.read_host_limits()
    return limits + [_get_thread_local_limit(library) for library in _find_libraries(True)]


class Limit:
    """A context manager that limits BLAS to `thread_count` threads. It never raises a limit."""

    def __init__(self, thread_count: int) -> None:
        self.thread_count = thread_count

    def __enter__(self) -> None:
        self._owner = _process_limits
        self._owner.replace([], [self.thread_count])
        self._restore_values = [
            _swap_thread_local_limit(
                library, min(self.thread_count, _get_thread_local_limit(library))
            )
            for library in _find_libraries(thread_local=True)
        ]

    def __exit__(self, *exception: object) -> None:
        for library, value in zip(_find_libraries(True), self._restore_values, strict=True):
            _swap_thread_local_limit(library, value)
        if self._owner is _process_limits:  # otherwise a fork has already removed the limit
            self._owner.replace([self.thread_count], [])

    @contextmanager
    def relax(self, thread_count: int) -> Iterator[None]:
        """Replace this active limit by `thread_count` for the duration of the context."""
        self.__exit__()
        try:
            with Limit(thread_count):
                yield
        finally:
            self.__enter__()
