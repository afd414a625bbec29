"""Results in a training script: flat keys, estimates as numbers, and completion."""

import inspect
import math
import posixpath
import re
import typing

import numpy as np
import pytest

import fourfold as ff

LABELS = [
    "<=50K",
    ">50K",
    "a/b",
    "a_b",
    "..",
    ".",
    "猫",
    "狗",
    "x" * 300,
    "x" * 301,
    "end.",
    "f1",
    "B-PER",
]


def test_keys_and_values_of_an_evaluation():
    result = ff.evaluate(ff.Confusion(tp=3, fp=0, fn=1, tn=4), metrics=["recall", "fbeta(0.5)"])
    assert result.flat() == {"recall": 0.75, "fbeta_0.5": 0.9375}
    flat = result.flat(prefix="val/", intervals=True)
    assert list(flat)[:3] == ["val/recall", "val/recall_low", "val/recall_high"]
    assert (flat["val/recall_low"], flat["val/recall_high"]) == (result["recall"].low, result["recall"].high)


def test_an_undefined_value_keeps_its_key():
    assert math.isnan(ff.evaluate([0, 1], [0, 0]).flat()["precision"])


def test_a_comparison_has_each_model_and_difference_in_each_slice():
    models = {"old": [1, 0, 0, 0], "new": [1, 0, 1, 0]}
    result = ff.compare([1, 0, 1, 0], models, metrics=["recall"], by={"site": list("aabb")})
    flat = result.flat()
    assert list(flat.items())[:3] == [("old/recall", 0.5), ("new/recall", 1), ("new/recall_difference", 0.5)]
    assert flat["new/recall_p_value"] == result["new"]["recall"].p_value
    assert flat["by_site/b/new/recall_difference"] == 1
    assert result.flat(intervals=True)["new/recall_difference_low"] == result["new"]["recall"].low


def test_a_threshold_choice():
    flat = ff.ranking([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1]).choose_threshold(maximize="f1").flat(prefix="t/")
    assert (flat["t/threshold"], flat["t/f1"]) == (0.4, 0.8)


def test_any_label_gives_keys_that_mlflow_takes():
    truth = LABELS * 2
    result = ff.evaluate(truth, truth[1:] + truth[:1], by={"a:b": ["(missing)", None] * len(LABELS)})
    flat = result.flat(prefix="val/", intervals=True)
    folders = {posixpath.dirname(key) for key in flat}
    for key, value in flat.items():
        # MLflow 3's rules, at their strictest, which is on Windows
        assert re.fullmatch(r"[/\w.\- ]{1,250}", key)
        assert posixpath.normpath(key) == key
        assert all(part == part.rstrip(". ") for part in key.split("/"))
        assert key not in folders
        assert type(value) is float
    # The Trainer blanks other characters on the way to MLflow.
    assert len({re.sub(r"[^0-9A-Za-z_\-. :/]", "_", key) for key in flat}) == len(flat)
    assert sum(bool(re.fullmatch("val/class/[^/]+/recall", key)) for key in flat) == len(LABELS)
    assert {"val/class/B-PER/recall", "val/micro/f1"} <= flat.keys()


def test_a_label_has_the_same_key_in_every_batch():
    first, second = (ff.evaluate(labels, labels).flat() for labels in (LABELS[:3], LABELS[1:4]))
    assert sum(key.startswith("class/") and key.endswith("/f1") for key in first.keys() & second.keys()) == 2


def test_no_number_takes_the_key_of_another():
    own = {"mine": lambda table: 1.0, "mine_low": lambda table: 2.0}
    with pytest.raises(ff.InputError, match="'mine_low'"):
        ff.evaluate([0, 1], [0, 1], metrics=own, interval=None).flat(intervals=True)


@pytest.mark.parametrize("kind", [ff.Estimate, ff.Difference])
def test_a_figure_orders_and_rounds_as_its_value(kind):
    found, wider = kind(0.8126, 0.7, 0.9), kind(0.8126, 0.6, 0.95)
    assert 0.8 < found < 1
    assert np.float32(0.9) > found >= np.int64(0)
    assert found <= wider <= found
    assert not found < wider
    assert max(kind(0.5), found, kind(0.1)) is found
    assert (round(found, 2), round(found), "%.3f" % found) == (0.81, 1, "0.813")  # noqa: UP031
    assert not kind(math.nan) >= 0
    with pytest.raises(TypeError):
        found < "0.9"  # noqa: B015


@pytest.mark.parametrize("kind", [ff.Estimate, ff.Difference])
def test_equality_hashing_and_formats_take_the_limits_too(kind):
    found, wider = kind(0.8126, 0.7, 0.9), kind(0.8126, 0.6, 0.95)
    assert found not in (wider, 0.8126)
    assert len({found, wider, kind(0.8126, 0.7, 0.9)}) == 2
    assert f"{found:.2f}" == "0.81 [0.70, 0.90]"


def test_keys_complete_in_ipython():
    truth, scores = ["a", "b", "c"], np.eye(3)
    assert ff.evaluate([0, 1], [0, 1], metrics=["f1", "mcc"])._ipython_key_completions_() == ["f1", "mcc"]
    assert ff.compare([0, 1], {"old": [0, 1], "new": [1, 1]})._ipython_key_completions_() == ["new"]
    assert ff.confusion(truth, truth)._ipython_key_completions_() == truth
    assert ff.ranking(truth, scores, classes=truth)._ipython_key_completions_() == truth


def parameters(function):
    """Their names, with those that `**options` stands for."""
    for name, each in inspect.signature(function).parameters.items():
        if each.kind is each.VAR_KEYWORD:
            yield from typing.get_args(eval(each.annotation, function.__globals__))[0].__annotations__
        else:
            yield name


def test_a_docstring_explains_every_argument_or_refers_to_evaluate():
    def explained(function):
        return set(re.findall(r"^    (\w+): ", inspect.getdoc(function), re.MULTILINE))

    for function in filter(inspect.isfunction, (getattr(ff, name) for name in ff.__all__)):
        text, taken = inspect.getdoc(function), set(parameters(function))
        # The few arguments of a small function may stand in its prose.
        known = explained(function) | set(re.findall(r"`(\w+)", text))
        assert taken - known <= (explained(ff.evaluate) if "`evaluate`" in text else set()), function


@pytest.mark.parametrize("columns", ["a", "ab", "abc"])
def test_slices_of_each_column_apart_are_keyed_by_column_and_value(columns):
    by_each = {column: list("xxyy") for column in columns}
    flat = ff.evaluate([1, 1, 1, 1], [1, 0, 1, 1], metrics=["recall"], by_each=by_each).flat()
    halves = {"x": 0.5, "y": 1}
    assert flat == {"recall": 0.75} | {f"by_{c}/{v}/recall": halves[v] for c in columns for v in halves}
