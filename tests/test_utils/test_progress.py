"""The progress bar and Ctrl-C."""

import io

import numpy as np
import pytest
from helpers.data import make_surface_data

import statlssvm_fast as ls
from statlssvm_fast._utils import progress


@pytest.mark.parametrize(
    "call",
    [
        "ls.fit(*make_surface_data(12_000, 5), bandwidth=1, gamma=1, solver='dense')",
        "ls.fit(*make_surface_data(30_000, 5), bandwidth=0.1, gamma=1, solver='iterative')",
        "ls.fit(*make_surface_data(30_000, 5), bandwidth=0.1, gamma=1, solver='neighbours').fitted",
        "ls.fit_many([make_surface_data(5000, 6)] * 4)",
        "ls.fit(np.arange(3e6), np.random.default_rng(0).normal(size=3_000_000).cumsum())",
    ],
)
def test_ctrl_c_interrupts_long_calls(run_python, call):
    code = f"""
        import os, signal, threading, traceback, numpy as np, statlssvm_fast as ls
        from helpers.data import make_surface_data
        from statlssvm_fast._utils import progress

        # Send the signal at the first progress update, so that timing cannot affect the test.
        def interrupt(self):
            progress.Progress.draw = lambda self: None
            os.kill(os.getpid(), signal.SIGINT)

        progress.Progress.draw = interrupt
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped", ls.fit(*make_surface_data()).solver)
    """
    assert run_python(code) == "stopped dense"


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("enabled", "stream", "delay_seconds", "is_shown"),
    [
        (None, FakeTerminal, 0, True),
        (None, FakeTerminal, 1e6, False),
        (None, io.StringIO, 0, False),
        (True, io.StringIO, 1e6, True),
        (False, FakeTerminal, 0, False),
    ],
)
def test_progress_bar(monkeypatch, enabled, stream, delay_seconds, is_shown):
    monkeypatch.setattr("sys.stderr", output := stream())
    monkeypatch.setattr(progress, "_DISPLAY_DELAY_SECONDS", delay_seconds)
    ls.fit(*make_surface_data(), progress=enabled)
    assert bool(output.getvalue()) == is_shown


@pytest.mark.parametrize("stream", ["sys.stderr", "None"])
def test_progress_bar_has_no_side_effects(run_python, stream):
    code = f"""
        import multiprocessing, sys, threading, warnings, statlssvm_fast as ls
        from helpers.data import make_surface_data
        from statlssvm_fast._utils import progress
        progress._DISPLAY_DELAY_SECONDS, sys.stderr = 0, {stream}
        warnings.simplefilter("error")
        ls.fit(*make_surface_data())
        print("tqdm" in sys.modules)
        ls.fit(*make_surface_data(), progress=True)
        print(multiprocessing.get_start_method(allow_none=True), threading.active_count())
    """
    assert run_python(code).split() == ["False", "None", "1"]


def test_notebook_shows_a_text_bar(monkeypatch):
    notebook_stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr("sys.stderr", notebook_stream)
    monkeypatch.setattr(progress, "_DISPLAY_DELAY_SECONDS", 0)
    ls.fit(*make_surface_data())
    assert "tuning" in notebook_stream.getvalue()


def test_lazy_results_respect_progress_false(monkeypatch):
    monkeypatch.setattr("sys.stderr", output := FakeTerminal())
    monkeypatch.setattr(progress, "_DISPLAY_DELAY_SECONDS", 0)
    fit = ls.fit(*make_surface_data(), criterion="loo", progress=False)
    assert np.isfinite([fit.score, *fit.band().upper]).all()
    assert not output.getvalue()
