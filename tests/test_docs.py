"""The manual's code and the examples run, and the manual names what the library has."""

import inspect
import re
import subprocess
import sys

import pytest
from helpers.paths import PROJECT_ROOT

import statlssvm_fast as ls
from statlssvm_fast import toolbox

PAGES = {
    path.name: path
    for path in [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
}


def read_page(page):
    return PAGES[page].read_text(encoding="utf-8")


def extract_code(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", read_page(page), re.DOTALL))


def run_and_list_images(script, directory):
    process = subprocess.run(
        [sys.executable, script], cwd=directory, capture_output=True, text=True, timeout=240
    )
    assert process.returncode == 0, process.stderr
    return {path.name for path in directory.glob("*.png")}


@pytest.mark.parametrize("page", [page for page in PAGES if extract_code(page)])
def test_page_code_runs_and_writes_its_images(page, tmp_path):
    if "import numba" in extract_code(page):
        pytest.importorskip("numba", exc_type=ImportError)
    script = tmp_path / "page.py"
    script.write_text(extract_code(page), encoding="utf-8")
    expected = set(re.findall(r"\(images/(.*?)\)", read_page(page)))
    assert run_and_list_images(script, tmp_path) == expected


@pytest.mark.parametrize("name", ["quickstart", "three_methods"])
def test_examples(name, tmp_path):
    assert run_and_list_images(PROJECT_ROOT / "examples" / f"{name}.py", tmp_path) == {
        f"{name}.png"
    }


@pytest.mark.usefixtures("upstream_data")
def test_example_plots_every_dataset(tmp_path):
    images = run_and_list_images(PROJECT_ROOT / "examples" / "manual_data.py", tmp_path)
    assert images == {f"{name}.png" for name in ls.datasets.NAMES}


def test_relative_links_resolve():
    links = [
        path.parent / target
        for page, path in PAGES.items()
        for target in re.findall(r"\]\(([\w./-]+)[#)]", read_page(page))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_every_public_name_is_in_the_manual():
    options = inspect.signature(ls.fit).parameters.keys() - {"unknown"}
    members = {name for name in [*dir(ls.Fit), *dir(ls.FitData)] if not name.startswith("_")}
    assert {*ls.__all__, *options, *members} - set(re.findall(r"\w+", read_page("api.md"))) == set()
    functions = set(toolbox.__all__) - {"Model"}
    assert functions - set(re.findall(r"`(\w+)", read_page("matlab.md"))) == set()
