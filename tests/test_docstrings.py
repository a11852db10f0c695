"""The docstrings' examples run, and every public call documents its interface."""

import doctest
import importlib
import inspect
import pkgutil
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest

import statlssvm_fast as ls

MODULES = [
    ls,
    *(
        importlib.import_module(module.name)
        for module in pkgutil.walk_packages(ls.__path__, "statlssvm_fast.")
    ),
]


def find_public_calls():
    """Return the exported functions and classes, and the classes' methods, by dotted name."""
    calls = {}
    for module in MODULES:
        for name in [] if "._" in module.__name__ else getattr(module, "__all__", []):
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if callable(value):
                calls[path] = value
            if inspect.isclass(value):
                calls |= {
                    f"{path}.{method_name}": method
                    for method_name, method in inspect.getmembers(value, inspect.isfunction)
                    if not method_name.startswith("_") and method.__module__.startswith(ls.__name__)
                }
    return calls


def find_doctests():
    # A search by module would miss the methods of a class whose `__module__` is its public path.
    finder, doctests = doctest.DocTestFinder(), {}
    for module in MODULES:
        classes = [
            (f"{module.__name__}.{name}", value)
            for name, value in inspect.getmembers(module, inspect.isclass)
            if value.__module__ == module.__name__
        ]
        found = finder.find(module)
        for name, value in classes:
            found += finder.find(value, name, module=False)
        doctests |= {test.name: test for test in found if test.examples}
    return doctests


PUBLIC_CALLS, DOCTESTS = find_public_calls(), find_doctests()


def make_globals():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 200)
    y = np.sin(6 * x) + rng.normal(0, 0.1, 200)
    return {"ls": ls, "np": np, "x": x, "y": y, "X": rng.random((200, 2))}


@pytest.mark.parametrize("name", DOCTESTS)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STATLSSVM_DATA", str(tmp_path))  # prevents downloads
    test, report = DOCTESTS[name], []
    test.globs = make_globals()
    result = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    plt.close("all")
    assert not result.failed, "".join(report)


def test_every_public_example_is_collected():
    collected = {test.docstring for test in DOCTESTS.values()}
    documented = {name for name, call in PUBLIC_CALLS.items() if ">>>" in (call.__doc__ or "")}
    assert {"statlssvm_fast.fit", "statlssvm_fast.Fit.predict"} <= documented
    assert {name for name in documented if PUBLIC_CALLS[name].__doc__ not in collected} == set()


@pytest.mark.parametrize("name", PUBLIC_CALLS)
def test_public_call_has_the_required_sections(name):
    call = PUBLIC_CALLS[name]
    docstring = inspect.cleandoc(call.__doc__ or "")
    sections = set(re.findall(r"^(\w+)\n-{3,}$", docstring, re.MULTILINE))
    assert "Examples" in sections
    assert ">>>" in docstring
    if inspect.isclass(call) and issubclass(call, Exception):
        return
    signature = inspect.signature(call)
    if signature.parameters.keys() - {"self"}:
        # A result class, which callers never construct, lists its attributes instead.
        assert "Parameters" in sections or (inspect.isclass(call) and "Attributes" in sections)
    if not inspect.isclass(call) and signature.return_annotation not in (None, "None"):
        assert sections & {"Returns", "Yields"}
