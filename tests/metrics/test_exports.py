"""What `fourfold` exports agrees with the lists of metrics and options."""

import ast
import importlib
import inspect

import pytest

import fourfold as ff
from fourfold.metrics.catalog import METRICS_BY_KIND
from fourfold.options import Options


def test_nothing_else_is_exported():
    names = {name for name, value in vars(ff).items() if name[0] != "_" and not inspect.ismodule(value)}
    assert names - set(ff.__all__) == {"TYPE_CHECKING"}


def test_type_checkers_see_every_export():
    """They read the imports, which never run."""
    seen = set()
    for node in ast.walk(ast.parse(inspect.getsource(ff))):
        for each in node.names if isinstance(node, ast.ImportFrom) else ():
            seen |= {*vars(importlib.import_module(node.module))} if each.name == "*" else {each.asname}
    assert set(ff.__all__) <= seen


@pytest.mark.parametrize("function", [ff.evaluate, ff.compare])
def test_evaluate_and_compare_take_the_same_options(function):
    def defaults(taker):
        return {name: each.default for name, each in inspect.signature(taker).parameters.items()}

    expected = {"y_true": None, "y_pred": None, "y_score": None} | defaults(Options)
    del expected["columns"]  # it is found from the metrics
    del expected["present"]  # only the calls themselves set it
    if function is ff.evaluate:
        del expected["model"]  # it tells several models apart
    assert defaults(function) == expected


def test_every_metric_has_a_function_and_a_binary_one_an_attribute():
    assert [name for named in METRICS_BY_KIND.values() for name in named if name not in ff.__all__] == []
    assert [
        n for n in METRICS_BY_KIND["binary"] if not hasattr(ff.Confusion, n) | hasattr(ff.Ranking, n)
    ] == []
