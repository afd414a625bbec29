"""Every example in the README, the docs and the docstrings runs, and prints what is shown."""

import doctest
import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from local_spark import spark_for_tests

import fourfold

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(python|pycon|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def run_console(block):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command, shown in COMMAND.findall(block):
        done = subprocess.run(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env=os.environ | {"PATH": path, "COLUMNS": "80", "NO_COLOR": "1"},
        )
        assert "Traceback" not in done.stdout
        if shown.strip():
            assert doctest.OutputChecker().check_output(shown, done.stdout, FLAGS), (
                f"$ {command}\n{done.stdout}"
            )
        else:
            assert done.returncode == 0, f"$ {command}\n{done.stdout}"


@pytest.fixture
def start_spark():
    """A page's `getOrCreate()` then finds a session on loopback."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(spark_for_tests("local[2]"))


def pages_with_examples():
    for page in PAGES:
        if BLOCK.search(text := page.read_text("utf-8")):
            yield pytest.param(
                page, id=page.stem, marks=[pytest.mark.spark] * ("import SparkSession" in text)
            )


@pytest.mark.slow
@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_page(page, tmp_path, monkeypatch, start_spark):
    text = page.read_text("utf-8")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, block in BLOCK.findall(text):
        if "import SparkSession" in block:
            start_spark()
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "console":
            run_console(block)
        else:
            test = doctest.DocTestParser().get_doctest(block, names, page.name, page.name, 0)
            assert doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed == 0
            names = test.globs


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link or picture within the project."""
    for target in re.findall(r"(?:\]\(|<img src=\")(?!https?:)([^)\"\s]+)", prose(page)):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples/README.md"], ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    dead = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert dead == []


def test_the_readme_lists_every_page():
    readme, *manual = (page.resolve() for page in PAGES)
    assert {*manual} - {file for file, _ in links(readme)} == set()


def modules_with_examples():
    for found in pkgutil.walk_packages(fourfold.__path__, "fourfold."):
        source = Path(found.module_finder.find_spec(found.name).origin)
        if source.suffix == ".py" and ">>>" in source.read_text("utf-8"):
            yield found.name


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_docstrings(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # some examples write files
    result = doctest.testmod(importlib.import_module(name), optionflags=FLAGS)
    assert result.attempted > 0
    assert result.failed == 0
