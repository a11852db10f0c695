"""Imports, the version, and the dependencies between the modules."""

import ast
import importlib.metadata
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from helpers.paths import PROJECT_ROOT

import statlssvm_fast as ls


def test_import_and_fit_load_no_optional_library(run_python):
    code = """
        import sys, statlssvm_fast as ls
        ls.fit([1, 2, 3, 4], [1, 3, 2, 5])
        lazy = {"matplotlib", "pandas", "polars", "sklearn", "dask", "narwhals", "scipy.optimize"}
        print(sorted(lazy & set(sys.modules)))
    """
    assert run_python(code) == "[]"


def test_import_works_at_the_root_of_the_checkout(run_python):
    code = f"""
        import os
        os.chdir({str(PROJECT_ROOT)!r})
        import statlssvm_fast as ls
        print(ls.fit.__name__)
    """
    assert run_python(code) == "fit"


def test_version_matches_the_distribution():
    assert ls.__version__ == importlib.metadata.version("statlssvm_fast")


def parse_modules():
    """Return the syntax tree of each Python module of the package, by its dotted name."""
    directory = Path(ls.__file__).parent
    return {
        ".".join(path.relative_to(directory.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): ast.parse(path.read_text(encoding="utf-8"))
        for path in directory.rglob("*.py")
    }


def find_module_level_imports(node):
    """Yield the import statements that run when the module is imported."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    elif not isinstance(node, ast.FunctionDef):
        for child in ast.iter_child_nodes(node):
            yield from find_module_level_imports(child)


def test_modules_have_no_import_cycle():
    modules, graph = parse_modules(), {}
    for name, tree in modules.items():
        graph[name] = set()
        for statement in find_module_level_imports(tree):
            assert not getattr(statement, "level", 0), f"{name} has a relative import"
            parent = getattr(statement, "module", None)
            for alias in statement.names:
                target = f"{parent}.{alias.name}" if parent else alias.name
                graph[name].add(target if target in modules else parent)
        graph[name] &= modules.keys()
    assert "statlssvm_fast._api" in graph["statlssvm_fast"]
    TopologicalSorter(graph).prepare()  # raises CycleError, which lists the cycle


@pytest.mark.parametrize("adapter", ["plotting", "toolbox"])
def test_adapters_use_only_public_members_of_fit(adapter):
    fit = ls.fit([1, 2, 3], [1, 3, 2])
    private = {name for name in [*dir(fit), *dir(fit.data)] if re.match("_[^_]", name)}
    attributes = {
        node.attr
        for name, tree in parse_modules().items()
        if name.startswith(f"statlssvm_fast.{adapter}")
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
    }
    assert private
    assert attributes
    assert attributes & private == set()
