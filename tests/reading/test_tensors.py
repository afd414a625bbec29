"""Tensors go straight in, and agree with torchmetrics."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from summary_cases import assert_same
from tensor_cases import CASES, CLASSES, images, tokens

import fourfold as ff

FROZEN = json.loads((Path(__file__).parent / "references" / "torchmetrics.json").read_text())
OF_LABELS = ["precision", "recall", "f1", "jaccard"]
every_case = pytest.mark.parametrize("name", CASES)


def assert_agrees(result, expected):
    assert {each: result[each].value for each in expected} == pytest.approx(expected, abs=1e-6)


def fed(name, **more):
    make, options = CASES[name]
    seen = ff.Accumulator(**options, **more)
    for truth, logits in zip(*(np.array_split(each, 3) for each in make()), strict=True):
        seen.update(truth, y_score=logits)
    return seen


@every_case
def test_reports(name):
    (truth, logits), options = CASES[name][0](), CASES[name][1]
    assert_agrees(ff.evaluate(truth, y_score=logits, metrics=[*FROZEN[name]], **options), FROZEN[name])


@every_case
def test_functions(name):
    (truth, logits), options = CASES[name][0](), CASES[name][1]
    average = {} if name == "lesions" else {"average": "macro"}
    for each in {"roc_auc", "average_precision", "log_loss", "calibration_error"} & FROZEN[name].keys():
        own = options | (average if each in ("roc_auc", "average_precision") else {})
        assert getattr(ff, each)(truth, logits, **own) == pytest.approx(FROZEN[name][each], abs=1e-6)
    predicted = logits if name in ("tokens", "images") else logits >= 0
    for each in OF_LABELS:
        found = getattr(ff, each)(truth, predicted, ignore=options["ignore"], **average)
        assert found == pytest.approx(FROZEN[name][each], abs=1e-6)


@every_case
def test_batches_with_scores_or_with_counts_alone(name):
    assert_agrees(ff.evaluate(fed(name), metrics=[*FROZEN[name]]), FROZEN[name])
    assert_agrees(ff.evaluate(fed(name, metrics=OF_LABELS)), {each: FROZEN[name][each] for each in OF_LABELS})


def test_counts_do_not_grow_with_the_batches():
    (truth, logits), seen, sizes = images(), ff.Accumulator(metrics=["iou"], ignore=255), []
    for batch in range(1200):
        seen.update(truth, y_score=logits)
        sizes += [len(pickle.dumps(seen))] if batch % 20 == 0 else []
    assert max(sizes[30:]) < 1.2 * max(sizes[:30])
    assert seen.rows == 1200 * (truth != 255).sum()


@pytest.mark.parametrize("dtype", ["i1", "u1", "i8", "u8", "f4"])
def test_counted_pixels_give_the_summary_of_all_of_them(dtype):
    truth, logits = images()
    truth, void = truth.astype(dtype), np.array(255).astype(dtype)
    weights, seen = np.array([2.0] * 3 + [1] * 3), ff.Accumulator(metrics=["iou"], ignore=void)
    seen.update(truth[:3], y_score=logits[:3], weights=weights[:3])
    seen.update(truth[3:], y_score=logits[3:], weights=weights[3:])
    assert_same(seen.summary(), ff.confusion(truth, logits, ignore=void, weights=weights))
    truth[4, 2, 2] = 9
    with pytest.raises(ff.InputError, match="at position 4"):
        seen.update(truth, y_score=logits, weights=weights)


@pytest.mark.parametrize("shape", [(3, CLASSES, 2, 7), (3, CLASSES, 20, 31)])
def test_a_tie_goes_to_the_first_class(shape):
    logits = np.random.default_rng(0).integers(0, 3, shape).astype(np.float32)
    assert ff.accuracy(logits.argmax(axis=1), logits) == 1


def test_the_class_axis_is_asked_for_only_in_doubt():
    truth, logits = (each[:, :CLASSES] for each in tokens())
    with pytest.raises(ff.InputError, match="class_axis=1 or class_axis=2"):
        ff.accuracy(truth, logits, ignore=-100)
    right = (logits.argmax(axis=2) == truth)[truth != -100].mean()
    assert ff.accuracy(truth, logits, ignore=-100, class_axis=-1) == right
    assert ff.accuracy(truth, logits.swapaxes(1, 2), ignore=-100, class_axis=1) == right


def test_the_first_axis_is_the_cluster():
    truth, logits = tokens()
    result = ff.evaluate(truth, y_score=logits, ignore=-100, score_type="logit")
    kept, sentences = truth != -100, np.indices(truth.shape)[0]
    by_hand = ff.evaluate(truth[kept], y_score=logits[kept], cluster=sentences[kept], score_type="logit")
    assert result.flat(intervals=True) == pytest.approx(by_hand.flat(intervals=True))


def test_a_gap_among_the_logits_is_an_error_unless_it_is_ignored():
    truth, logits = images()
    before = ff.accuracy(truth, logits, ignore=255)
    logits[:, 2][truth == 255] = np.nan
    assert ff.accuracy(truth, logits, ignore=255) == before
    logits[4, 2] = np.nan
    with pytest.raises(ff.InputError, match=r"missing value .* at position 4"):
        ff.accuracy(truth, logits, ignore=255)
