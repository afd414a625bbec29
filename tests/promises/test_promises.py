"""Every release keeps the names, arguments, flags and JSON fields in the files here. Never remove an entry."""

import inspect
import runpy
from pathlib import Path

import pytest
from public_surface import SURFACES, current, recorded

import fourfold as ff
from fourfold.metrics.catalog import METRICS_BY_KIND
from fourfold.options import Options

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("surface", SURFACES)
def test_the_surface_is_as_recorded(surface):
    now, promised = current(surface), recorded(surface)
    assert sorted(promised - now) == [], "These were promised, and programs rely on them."
    assert sorted(now - promised) == [], "To promise these for good, run: python tests/public_surface.py"


def test_nothing_else_is_exported():
    names = {name for name, value in vars(ff).items() if name[0] != "_" and not inspect.ismodule(value)}
    assert names - set(ff.__all__) == {"TYPE_CHECKING"}


@pytest.mark.parametrize("function", [ff.evaluate, ff.compare])
def test_evaluate_and_compare_take_the_same_options(function):
    def defaults(taker):
        return {name: each.default for name, each in inspect.signature(taker).parameters.items()}

    assert defaults(function) == {
        "y_true": inspect.Parameter.empty,
        "y_pred": None,
        "y_score": None,
    } | defaults(Options)


def test_every_metric_has_a_function_and_a_binary_one_an_attribute():
    assert [name for named in METRICS_BY_KIND.values() for name in named if name not in ff.__all__] == []
    assert [
        n for n in METRICS_BY_KIND["binary"] if not hasattr(ff.Confusion, n) | hasattr(ff.Ranking, n)
    ] == []


def test_the_references_are_current():
    for page, write in runpy.run_path(str(DOCS / "make_reference.py"))["PAGES"].items():
        assert (DOCS / page).read_text("utf-8") == write(), "Run: python docs/make_reference.py"
