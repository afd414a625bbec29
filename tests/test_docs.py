"""Every example in the README, the docs and the docstrings runs, and prints what is shown."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import pytest
from manual import FLAGS, ROOT, as_case, examples, pages, run_examples

import fourfold

PAGES = pages()


@pytest.mark.slow
@pytest.mark.parametrize("page", [as_case(page) for page in PAGES if examples(page)])
def test_page(page, tmp_path):
    run_examples(examples(page), tmp_path)


def test_the_references_are_current():
    for page, write in runpy.run_path(str(ROOT / "docs/make_reference.py"))["PAGES"].items():
        assert (ROOT / "docs" / page).read_text("utf-8") == write(), "Run: python docs/make_reference.py"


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


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "examples/README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"],
    ids=lambda page: page.stem,
)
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


def test_the_citation_and_the_changelog_name_this_version():
    assert f"\nversion: {fourfold.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {fourfold.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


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
