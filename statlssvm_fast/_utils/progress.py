"""The progress bar of the current call. By default it is created only after a delay."""

import sys
import threading
import time
from concurrent.futures import CancelledError
from contextvars import ContextVar
from functools import cache
from typing import Any

_DISPLAY_DELAY_SECONDS = 2.0

_current: ContextVar["Progress | CancellationToken | None"] = ContextVar("progress", default=None)


@cache
def get_bar_class() -> Any:
    """Return a tqdm class that starts no monitor thread and creates no multiprocessing lock.

    Creating that lock would fix the process's multiprocessing start method.
    """
    from tqdm import tqdm

    return type("ProgressBar", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})


def _can_display(is_requested: bool) -> bool:
    """Return whether stderr is open and, unless a bar was requested, a terminal or a notebook."""
    stream = sys.stderr
    if stream is None or getattr(stream, "closed", False):
        return False
    is_notebook = type(stream).__module__.startswith("ipykernel")
    return is_requested or is_notebook or getattr(stream, "isatty", bool)()


class Progress:
    """While entered, shows the steps reported by this thread.

    `enabled` is True for an immediate bar, False for none, and None for a bar on a terminal or in
    a notebook once the work has run for two seconds.
    """

    def __init__(self, enabled: bool | None, total: int | None = None, unit: str = "step") -> None:
        self.enabled, self.total, self.unit = enabled, total, unit
        self.done = 0
        self.activity = "fitting"
        self.bar: Any = None

    def __enter__(self) -> "Progress":
        self.start_time = time.time()
        self.token = _current.set(None if self.enabled is False else self)
        if self.enabled:
            self.draw()
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self.token)
        if self.bar is not None:
            self.draw()
            self.bar.close()

    def step(self, activity: str) -> None:
        if self.total is None:
            self.done, self.activity = self.done + 1, activity
        self.draw()

    def draw(self) -> None:
        if self.bar is None:
            if not self.enabled and time.time() - self.start_time < _DISPLAY_DELAY_SECONDS:
                return
            if not _can_display(bool(self.enabled)):
                return
            self.bar = get_bar_class()(
                desc=self.activity, total=self.total, unit=self.unit, miniters=0
            )
            self.bar.start_t = self.start_time
        self.bar.set_description_str(self.activity, refresh=False)
        self.bar.update(self.done - self.bar.n)


class CancellationToken:
    """Replaces `Progress` on a worker thread, and raises there once the call is cancelled."""

    stopped = False

    def bind_to_thread(self) -> None:
        _current.set(self)

    def step(self, activity: str) -> None:
        self.draw()

    def draw(self) -> None:
        if self.stopped:
            raise CancelledError


def report_step(activity: str) -> None:
    """Count one step of a search."""
    if (current := _current.get()) is not None:
        current.step(activity)


def refresh() -> None:
    """Update the elapsed time, and check for cancellation, within a long step."""
    if (current := _current.get()) is not None:
        current.draw()
