"""Small inputs of kinds that evaluation tools have got wrong."""

import math

import numpy as np
import pandas as pd
import pytest

import fourfold as ff

INF, NAN = math.inf, math.nan
FRAUD = ["fraud", "ok", "fraud", "ok", "ok"], [0.9, 0.2, 0.5, 0.6, 0.1]

VALUES = {
    "a tie is half a win": (
        "roc_auc",
        [1, 0, 1, 0, 0, 1, 0],
        [0.6, 0.2, 0.2, 0.6, 0.1, 0.9, 0.6],
        {},
        8.5 / 12,
    ),
    "a tie is one threshold": ("average_precision", [1, 1, 0, 0, 1, 0], [0.7] * 4 + [0.3, 0.1], {}, 8 / 15),
    "tiny gaps are gaps": ("roc_auc", [0, 1, 0, 1], [1e-15, 3e-15, 2e-15, 4e-15], {}, 1),
    "zeros of both signs tie": ("roc_auc", [1, 0, 1, 0], [0.0, -0.0, 0.0, -0.0], {}, 0.5),
    "large counts do not overflow": (
        "mcc",
        np.repeat(np.int32([1, 1, 0, 0]), [90000, 20000, 10000, 70000]),
        np.repeat(np.int32([1, 0, 1, 0]), [90000, 20000, 10000, 70000]),
        {},
        61 / math.sqrt(11 * 10 * 9 * 8),
    ),
    "small weights do not underflow": (
        "mcc",
        [1, 1, 0, 0],
        [1, 0, 1, 0],
        {"weights": [6e-90, 2e-90, 1e-90, 5e-90]},
        3**-0.5,
    ),
    "nothing is binned": (
        "roc_auc",
        [0, 0, 1, 0, 1, 1],
        [4e-4, 11e-4, 19e-4, 23e-4, 31e-4, 42e-4],
        {},
        8 / 9,
    ),
    "nothing is flipped": ("roc_auc", [1, 1, 0, 0, 0], [0.1, 0.45, 0.4, 0.6, 0.7], {}, 1 / 6),
    "no weight is no row": (
        "average_precision",
        [0, 1, 0, 1],
        [0.95, 0.8, 0.5, 0.3],
        {"weights": [0, 2, 1, 1]},
        11 / 12,
    ),
    "all wrong is defined": ("f1", [1, 1, 0, 0, 0], [0, 0, 1, 1, 0], {}, 0),
    "a named positive class": ("roc_auc", *FRAUD, {"positive": "fraud"}, 5 / 6),
    "nullable integers": (
        "f1",
        pd.Series([1, 0, 1, 1], dtype="Int64"),
        pd.Series([1, 0, 0, 1], dtype="Int64"),
        {},
        0.8,
    ),
    "infinities rank and tie": ("roc_auc", [1, 1, 1, 0, 0], [INF, -0.5, -INF, -INF, -2.0], {}, 0.75),
    "a constant earns the prevalence": ("average_precision", [0, 0, 1, 0, 0, 0, 0, 0], [0.4] * 8, {}, 0.125),
}
ERRORS = {
    "negative weight -1.0 at position 1": (
        "roc_auc",
        [1, 1, 0, 0],
        [0.9, 0.2, 0.5, 0.4],
        {"weights": [2, -1.0, 1, 1]},
    ),
    "total weight is zero": ("accuracy", [1, 0, 1], [1, 0, 0], {"weights": [0.0, 0.0, 0.0]}),
    "labels 'fraud' and 'ok'. Say which one is positive, such as positive='fraud'": ("roc_auc", *FRAUD, {}),
    "label types differ": ("accuracy", ["1", "0", "1"], [1, 0, 1], {}),
    "label 2 at position 2": ("roc_auc", [0, 1, 2, 0, 1], [0.3, 0.8, 0.1, 0.4, 0.7], {}),
    "0.9 at position 0, so it seems to hold scores": ("accuracy", [1, 0, 1, 0], [0.9, 0.1, 0.8, 0.2], {}),
    "indexes of y_true and y_pred have the same entries in another order": (
        "accuracy",
        pd.Series([1, 1, 0, 0], index=[10, 11, 12, 13]),
        pd.Series([0, 0, 1, 1], index=[13, 12, 11, 10]),
        {},
    ),
    "y_true has a missing value .* at position 2": (
        "accuracy",
        [1.0, 0.0, NAN, 1.0],
        [1.0, 0.0, 1.0, 0.0],
        {},
    ),
    "y_score has a missing value .*NaN.* at position 0": ("roc_auc", [1, 0, 1, 0], [NAN, 0.6, 0.4, 0.2], {}),
}


def report(name, truth, answers, options):
    argument = "y_score" if name in ("roc_auc", "average_precision") else "y_pred"
    return ff.evaluate(truth, **{argument: answers}, **options)


@pytest.mark.parametrize("case", VALUES)
def test_value(case):
    name, truth, answers, options, expected = VALUES[case]
    assert getattr(ff, name)(truth, answers, **options) == pytest.approx(expected, abs=1e-15)
    assert report(name, truth, answers, options)[name].value == pytest.approx(expected, abs=1e-15)


@pytest.mark.parametrize("message", ERRORS)
def test_error(message):
    name, truth, answers, options = ERRORS[message]
    with pytest.raises(ff.InputError, match=message):
        getattr(ff, name)(truth, answers, **options)
    with pytest.raises(ff.InputError, match=message):
        report(name, truth, answers, options)


@pytest.mark.parametrize(
    ("name", "truth", "answers", "reason"),
    [
        ("roc_auc", [1, 1, 1], [0.2, 0.5, 0.7], "there are no negatives"),
        ("f1", [0, 0, 0, 0], [0, 0, 0, 0], "there are no positives and no predicted positives"),
    ],
)
def test_undefined(name, truth, answers, reason):
    with pytest.warns(ff.UndefinedMetricWarning, match=f"{name} is undefined: {reason}"):
        assert math.isnan(getattr(ff, name)(truth, answers))
    result = report(name, truth, answers, {})
    assert result.to_dict()["metrics"][name]["value"] is None
    assert any(name in note and reason in note for note in result.notes)


def test_float32_weights_add_up_in_float64():
    assert (
        ff.confusion([1, 1, 1, 1, 0], [1, 1, 1, 1, 0], weights=np.float32([2**24, 1, 1, 1, 1])).tp
        == 2**24 + 3
    )


def test_perfect_separation_is_exactly_one():
    assert (
        ff.roc_auc([1, 1, 1, 0, 0, 0], [0.9, 0.8, 0.7, 0.3, 0.2, 0.1], weights=[0.1, 0.2, 0.3, 0.7, 0.1, 0.3])
        == 1
    )


def test_one_class_still_has_four_cells():
    assert ff.confusion([0, 0, 0], [0, 0, 0]).matrix.tolist() == [[3, 0], [0, 0]]


def test_batches_pool_their_rows():
    assert (ff.ranking([0, 0], [0.8, 0.9]) + ff.ranking([1, 1], [1.1, 1.3])).roc_auc == 1
    assert (ff.confusion([1, 0], [1, 0]) + ff.confusion([1, 0, 0, 0], [1, 1, 1, 1])).precision == 0.4


@pytest.mark.parametrize(
    ("truth", "scores", "threshold"),
    [
        ([1, 1, 1, 0, 0], [0.9, 0.5, 0.2, 0.5, 0.1], 0.5),
        ([1, 1, 0], np.float32([0.9, 0.7, 0.2]), 0.7),
        ([1, 1, 0], np.float32([0.9, 0.7, 0.2]), np.float64(0.7)),
        ([1, 1, 0], np.float16([0.9, 0.1, 0.05]), 0.1),
        ([1, 1, 1], np.int64([2**62 + 2, 2**62 + 1, 2**62]), 2**62 + 1),
        ([1, 1, 1], np.uint8([3, 2, 1]), 1.5),
        ([1, 1, 1], np.float32([INF, INF, 1e38]), 1e300),
    ],
)
def test_a_score_at_the_threshold_is_positive(truth, scores, threshold):
    assert ff.ranking(truth, scores).at(threshold).tp == 2
    assert ff.evaluate(truth, y_score=scores, threshold=threshold).confusion.tp == 2
