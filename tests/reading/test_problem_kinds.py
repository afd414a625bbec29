"""The kind of problem follows from the labels and the metrics asked for, by one rule at every entry point."""

import numpy as np
import pytest

import fourfold as ff


def accumulated(truth, predicted=None, scores=None, **options):
    seen = ff.Accumulator(**options)
    for row in range(len(truth)):
        seen.update(*(each and each[row : row + 1] for each in (truth, predicted, scores)))
    return seen.summary()


@pytest.mark.parametrize(
    ("rows", "refusal"),
    [
        (([0, 1, 1, 0] * 10, [0, 1, 2, 0] * 10), "a third beside 0 and 1"),
        (([*"abba"] * 3, [*"abca"] * 3), "a third beside 'a' and 'b'"),
        (([*"abba"], [*"abaa"]), "Say which one is positive"),
    ],
)
def test_only_a_metric_of_one_class_needs_a_binary_problem(rows, refusal):
    for function in (ff.evaluate, ff.precision):
        with pytest.raises(ff.InputError, match=refusal):
            function(*rows)
    classes = sorted({*rows[0], *rows[1]})
    alike = ff.evaluate(*rows, metrics=["accuracy", "mcc"])
    assert ff.confusion(*rows).classes == accumulated(*rows).classes == alike.confusion.classes == classes
    assert ff.accuracy(*rows) == alike["accuracy"].value == 0.75
    assert ff.recall(*rows, classes=classes, average="micro") == 0.75


def test_a_few_rows_may_lack_a_class():
    assert ff.evaluate([0, 1, 1, 0], [0, 1, 2, 0]).confusion.classes == [0, 1, 2]


@pytest.mark.parametrize("negative", [0, -1, False])
def test_two_labels_that_imply_a_positive(negative):
    rows = [negative, 1, 1], [negative, 1, negative]
    table = ff.Confusion(tp=1, fp=0, fn=1, tn=1)
    assert ff.evaluate(*rows).confusion == ff.confusion(*rows) == accumulated(*rows) == table
    macro = {"average": "macro"}
    for summary in (
        ff.evaluate(*rows, **macro).confusion,
        ff.confusion(*rows, **macro),
        accumulated(*rows, **macro),
    ):
        assert summary.classes == [negative, 1]
        assert summary.recall == 0.75


@pytest.mark.parametrize("truth", [[1, 0, 1, 0], [True, False, True, False], [1, -1, 1, -1]])
def test_two_columns_of_probabilities_are_binary(truth):
    both = [[1 - p, p] for p in (0.875, 0.625, 0.375, 0.125)]
    assert ff.roc_auc(truth, both) == ff.ranking(truth, both).roc_auc == 0.75
    assert accumulated(truth, scores=both).roc_auc == 0.75
    assert ff.evaluate(truth, y_score=both).confusion == ff.Confusion(tp=1, fp=1, fn=1, tn=1)
    assert accumulated(truth, scores=both, metrics=["f1"]) == ff.Confusion(tp=1, fp=1, fn=1, tn=1)
    assert ff.roc_auc(truth, np.log(both) + 3, score_type="logit") == 0.75
    assert (
        ff.evaluate(truth, y_score=np.log(both) + np.c_[[3, -1, 0, 2]], metrics=["accuracy"]).confusion.tp
        == 1
    )
    assert len(ff.ranking(truth, both, average="macro").classes) == 2
    assert ff.top_k_accuracy(truth, both, k=1) == 0.5


def test_two_columns_of_named_classes_need_the_positive_or_an_average():
    truth, both, classes = [*"abab"], [[p, 1 - p] for p in (0.9, 0.6, 0.4, 0.1)], ["a", "b"]
    for function in (ff.roc_auc, lambda *rows, **options: ff.evaluate(rows[0], None, rows[1], **options)):
        with pytest.raises(ff.InputError, match="Say which one is positive"):
            function(truth, both, classes=classes)
    assert (
        ff.roc_auc(truth, both, positive="a")
        == ff.roc_auc(truth, both, classes=classes, average="macro")
        == 0.75
    )
    assert ff.brier(truth, both, classes=classes) == pytest.approx((0.01 + 0.36 + 0.36 + 0.01) / 4)
