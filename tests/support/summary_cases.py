"""Rows of every shape and sampling design, for the tests of batches and of saved summaries."""

import itertools
import warnings

import numpy as np
import pytest

import fourfold as ff

ANIMALS = np.array(["cat", "dog", "fox"])
DESIGNS = ["plain", "weights", "counts", "cluster", "weights+counts", "weights+counts+cluster"]
DESIGNS += ["weights+strata", "cluster+strata"]


def _shapes(random, rows):
    """For each shape: the columns, sorted so that early rows lack classes, and the options."""
    two, three = np.sort(random.integers(0, 2, rows)), np.sort(random.integers(0, 3, rows))
    late = np.arange(rows) > rows // 2

    def guessed(truth, size):
        return np.where(late & (random.random(rows) < 0.5), random.integers(0, size, rows), truth)

    scores, matrix = (random.random(rows) + two) / 2, random.dirichlet(np.ones(3), rows)
    sets = random.random((rows, 3)) < matrix + 0.1
    answers = np.array(["cat", "dog", "fox", "no idea"])[guessed(three, 4)]
    return {
        "binary": ({"y_true": two, "y_pred": guessed(two, 2)}, {}),
        "booleans": ({"y_true": two > 0, "y_pred": guessed(two, 2) > 0}, {}),
        "minus_one": ({"y_true": 1 - 2 * two, "y_pred": 1 - 2 * guessed(two, 2)}, {}),
        "one_and_two": ({"y_true": 1 + two, "y_pred": 1 + guessed(two, 2)}, {"positive": 1}),
        "binary_text": ({"y_true": ANIMALS[two], "y_pred": ANIMALS[guessed(two, 2)]}, {"positive": "dog"}),
        "binary_invalid": (
            {"y_true": ANIMALS[two], "y_pred": answers},
            {"positive": "dog", "classes": ["cat", "dog"]},
        ),
        "classes": ({"y_true": three, "y_pred": guessed(three, 3)}, {}),
        "classes_around_zero": ({"y_true": three - 1, "y_pred": guessed(three, 3) - 1}, {}),
        "classes_as_floats": ({"y_true": three * 1.0, "y_pred": guessed(three, 3)}, {}),
        "classes_text": ({"y_true": ANIMALS[2 - three], "y_pred": ANIMALS[2 - guessed(three, 3)]}, {}),
        "classes_invalid": (
            {"y_true": ANIMALS[three], "y_pred": answers},
            {"classes": ["fox", "cat", "dog"]},
        ),
        "scores": ({"y_true": two, "y_score": scores}, {}),
        "tied_float32": ({"y_true": two * 1.0, "y_score": scores.round(1).astype(np.float32)}, {}),
        "integer_scores": (
            {"y_true": ANIMALS[two], "y_score": (scores * 9).astype(int) + 2**60},
            {"positive": "cat"},
        ),
        "matrix": ({"y_true": three, "y_score": matrix}, {}),
        "matrix_from_one": ({"y_true": 3 - three, "y_score": matrix}, {}),
        "matrix_text": ({"y_true": ANIMALS[three], "y_score": matrix}, {"classes": ["fox", "cat", "dog"]}),
        "multilabel": ({"y_true": sets, "y_pred": matrix > 0.3}, {}),
        "multilabel_scores": ({"y_true": sets, "y_score": matrix}, {}),
    }


SHAPES = list(_shapes(np.random.default_rng(0), 4))
every_case = pytest.mark.parametrize(("shape", "design"), list(itertools.product(SHAPES, DESIGNS)))


def case(shape, design="plain", rows=60):
    random = np.random.default_rng(1)
    columns, options = _shapes(random, rows)[shape]
    sampling = {
        # Eighths add up without rounding, in any order.
        "weights": random.integers(1, 20, rows) / 8,
        "counts": random.integers(1, 4, rows),
        "cluster": np.array([f"user {n}" for n in random.integers(0, 25, rows)]),
    }
    sampling["strata"] = np.array([f"area {name[-1]}" for name in sampling["cluster"]])
    return columns | {name: sampling[name] for name in design.split("+") if name != "plain"}, options


def one_call(columns, options):
    return (ff.confusion if "y_pred" in columns else ff.ranking)(**columns, **options)


def pieces(columns, size):
    rows = len(columns["y_true"])
    return [{name: c[start : start + size] for name, c in columns.items()} for start in range(0, rows, size)]


def accumulated(batches, **options):
    seen = ff.Accumulator(**options)
    for batch in batches:
        seen.update(**batch)
    return seen


def leaves(value, path=""):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, f"{path}/{key}")
    else:
        yield path, value


def report(summary):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ff.UndefinedMetricWarning)
        return dict(leaves(ff.evaluate(summary).to_dict() | {"input": None}))


def roughly(values):
    return {
        path: pytest.approx(value, rel=1e-7, abs=1e-9) if isinstance(value, float) else value
        for path, value in values.items()
    }


def assert_same(found, expected):
    """The same counts, and the same report: intervals, labels and notes included."""
    assert type(found) is type(expected)
    assert found == expected
    assert found.rows == expected.rows
    assert report(found) == roughly(report(expected))
