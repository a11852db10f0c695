import os
import subprocess
import sys
import textwrap

import matplotlib
import pandas as pd
import pytest
from helpers.paths import TABLES_DIRECTORY, TESTS_DIRECTORY
from hypothesis import settings

pytest.register_assert_rewrite("helpers.assertions")
matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture
def read_table():
    """Return a function that reads a public data set by name, or skips the test without it."""

    def read(name):
        candidates = TABLES_DIRECTORY.glob(f"*/{name}.csv")
        paths = [path for path in candidates if path.parent.name != "lssvmlab"]
        if not paths:
            pytest.skip(f"{name}.csv is not under STATLSSVM_TABLES")
        return pd.read_csv(paths[0])

    return read


@pytest.fixture
def upstream_data(monkeypatch):
    """Point ``datasets.load`` at local copies of the upstream files, or skip the test."""
    if not (TABLES_DIRECTORY / "upstream").is_dir():
        pytest.skip("STATLSSVM_TABLES has no directory named upstream")
    monkeypatch.setenv("STATLSSVM_DATA", str(TABLES_DIRECTORY / "upstream"))


@pytest.fixture
def run_python():
    """Return a function that runs code in a new interpreter and returns its standard output.

    The code can import `helpers`. Keywords are environment variables.
    """

    def run(code, **environment):
        process = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            cwd=TESTS_DIRECTORY,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout.strip()

    return run
