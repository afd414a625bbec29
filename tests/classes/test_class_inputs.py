"""The shapes that labels and scores come in, and the refusals."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from class_data import assert_same, multiclass, multilabel
from scipy import sparse
from sklearn import metrics as sk

import fourfold as ff

ANIMALS = np.array(["cat", "cow", "crab", "crow"])


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda v: v.astype(np.int8) - 2,
        lambda v: v.astype(np.uint64) + 2**63,
        lambda v: v * 10**12,
        lambda v: v * 1.0,
        lambda v: np.repeat(v, 2)[::2],
        lambda v: ANIMALS[v],
        lambda v: pd.Series(ANIMALS[v], dtype=pd.CategoricalDtype(["unused", *ANIMALS[::-1]])),
        lambda v: pl.Series(ANIMALS[v]),
        lambda v: pa.array(ANIMALS[v]),
    ],
)
def test_labels_of_any_type_give_one_matrix(convert):
    truth, predicted, _, _ = multiclass(1)
    table = ff.confusion(convert(truth), convert(predicted))
    np.testing.assert_array_equal(table.matrix, sk.confusion_matrix(truth, predicted))


@pytest.mark.parametrize("spelling", ["{}", "p_{}", "P({})", "{}_score", "prob.{}"])
@pytest.mark.parametrize("names", [ANIMALS, np.array([1, 10, 11, -2])], ids=["text", "numbers"])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_bind_by_name(spelling, names, frame):
    truth, _, scores, _ = multiclass(2)
    table = frame({spelling.format(names[place]): scores[:, place] for place in (2, 0, 3, 1)})
    expected = pytest.approx(sk.log_loss(truth, scores))
    assert ff.log_loss(names[truth], table) == expected
    assert ff.log_loss(names[truth], table, classes=names) == expected


def test_a_named_column_is_a_class_even_with_no_true_row():
    scores = pd.DataFrame({"p_Cow": [0.5, 0.1], "p_Cat": [0.25, 0.8], "p_Crab": [0.25, 0.1]})
    ranked = ff.ranking(["cow", "cat"], scores)
    assert set(ranked.classes) == {"cat", "cow", "Crab"}
    assert ranked.log_loss == pytest.approx(-math.log(0.4) / 2)


def test_classes_give_the_order_of_unnamed_columns():
    truth, classes = ["low", "mid", "high", "low"], ["low", "mid", "high"]
    scores = (0.1 + 0.7 * np.eye(3))[[0, 1, 2, 0]]
    for matrix in (scores, pd.DataFrame(scores), pd.DataFrame(scores, columns=["a", "b", "c"])):
        assert ff.log_loss(truth, matrix, classes=classes) == pytest.approx(-math.log(0.8))
    # Sorting the labels would pair "high" with the first column.
    with pytest.raises(ff.InputError, match=r"no names.*classes="):
        ff.log_loss(truth, scores)


def test_numbers_bind_to_unnamed_columns_in_order():
    truth, _, scores, _ = multiclass(3)
    assert ff.log_loss(truth * 2 + 1, scores) == pytest.approx(sk.log_loss(truth, scores))
    some = truth > 0
    result = ff.evaluate(truth[some], y_score=scores[some])
    assert result["log_loss"].value == pytest.approx(sk.log_loss(truth[some], scores[some], labels=range(4)))
    assert result.ranking.classes == [0, 1, 2, 3]


def test_ranking_metrics_take_scores_that_are_not_probabilities():
    truth, _, scores, _ = multiclass(4)
    expected = pytest.approx(sk.roc_auc_score(truth, scores, multi_class="ovr"))
    for other, why in ((np.round(1e9 * scores), "y_score has"), (scores / 2, "sum to 0.5, not 1")):
        result = ff.evaluate(truth, y_score=other)
        assert result["roc_auc"].value == expected
        assert "log_loss" not in result
        assert why in result.notes[0]
        with pytest.raises(ff.InputError, match=why):
            ff.log_loss(truth, other)


def test_rounded_probabilities_are_used_as_they_are():
    assert ff.log_loss([0, 1, 2], np.full((3, 3), 0.33)) == pytest.approx(-math.log(0.33))


def as_lists(matrix):
    return [ANIMALS[row == 1].tolist() for row in matrix]


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        lambda m: m == 1,
        lambda m: m * 1.0,
        sparse.csr_matrix,
        sparse.coo_array,
        lambda m: pd.DataFrame(m, columns=ANIMALS),
        lambda m: pd.Series(list(m)),
        lambda m: [np.flatnonzero(row) for row in m],
        as_lists,
        lambda m: [set(row) for row in as_lists(m)],
        lambda m: [row + row for row in as_lists(m)],
        lambda m: pd.Series(as_lists(m)),
        lambda m: pl.Series(as_lists(m)),
        lambda m: pa.array(as_lists(m)),
    ],
)
def test_label_sets_in_any_form_give_the_same_tables(convert):
    truth, predicted, _, weights = multilabel(5)
    weights[3] = 0
    table = ff.confusion(convert(truth), convert(predicted), weights=weights)
    expected = sk.multilabel_confusion_matrix(truth, predicted, sample_weight=weights)
    np.testing.assert_allclose([table[label].matrix for label in table], expected)


def test_forms_of_label_sets_mix():
    truth, predicted, scores, _ = multilabel(6)
    expected = ff.evaluate(truth, predicted, scores, classes=ANIMALS)
    named = pd.DataFrame(scores, columns=[f"p_{name}" for name in ANIMALS]).iloc[:, ::-1]
    assert_same(ff.evaluate(as_lists(truth), as_lists(predicted), named), expected)
    assert_same(ff.evaluate(pd.DataFrame(truth, columns=ANIMALS), as_lists(predicted), scores), expected)
    flags = pd.DataFrame(truth, columns=[f"is_{name}" for name in ANIMALS])
    assert ff.roc_auc(flags, named, average="macro") == expected["roc_auc"].value


def test_lists_that_happen_to_be_equally_long_are_still_lists():
    assert ff.f1([[0], [1, 2]], [[0, 2], [1, 2]], average="micro") == pytest.approx(6 / 7)
    assert ff.f1([["a"], ["b", "c"]], [["a"], ["b"]], average="micro") == pytest.approx(4 / 5)
    assert ff.hamming_loss([["a"], ["b", "c"]], [[], []]) == 0.5
    assert ff.hamming_loss([[], []], [["a"], ["b", "c"]]) == 0.5


def test_an_invalid_label_makes_its_row_wrong():
    table = ff.confusion([{"a"}, {"a", "b"}], [{"a", "zebra"}, {"a", "b"}], classes=["a", "b"])
    assert (table.accuracy, table.average("samples").precision, table.invalid) == (0.5, 0.75, {"zebra": 1})


def test_files_give_what_arrays_give(tmp_path):
    truth, predicted, scores, _ = multiclass(7)
    columns = {f"p_{name}": scores[:, place] for place, name in enumerate(ANIMALS)}
    pd.DataFrame({"is": ANIMALS[truth], "said": ANIMALS[predicted], **columns}).to_csv(tmp_path / "one.csv")
    result = ff.evaluate("is", "said", list(columns)[::-1], data=tmp_path / "one.csv")
    assert_same(result, ff.evaluate(ANIMALS[truth], ANIMALS[predicted], scores, classes=ANIMALS))

    truth, predicted, _, _ = multilabel(7)
    pl.DataFrame({"is": as_lists(truth), "said": as_lists(predicted)}).write_ndjson(tmp_path / "many.jsonl")
    assert_same(
        ff.evaluate("is", "said", data=tmp_path / "many.jsonl"),
        ff.evaluate(truth, predicted, classes=ANIMALS),
    )


@pytest.mark.slow
def test_twenty_thousand_classes_need_no_square():
    rng = np.random.default_rng(8)
    truth = np.tile(np.arange(20_000), 3)
    predicted = np.where(rng.random(len(truth)) < 0.8, truth, rng.permutation(truth))
    tracemalloc.start()
    table = ff.confusion(truth, predicted)
    values = table.average("macro").f1, table.quadratic_kappa
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 10
    assert values[0] == pytest.approx(sk.f1_score(truth, predicted, average="macro"))
    chance = truth.var() + predicted.var() + (truth.mean() - predicted.mean()) ** 2
    assert values[1] == pytest.approx(1 - np.mean((truth - predicted) ** 2) / chance)
    result = ff.evaluate(table)
    assert result.to_dict()["confusion"] is None
    assert len(str(result).splitlines()) < 120
    with pytest.raises(ff.InputError, match="most_confused"):
        table.matrix  # noqa: B018


IDS = np.arange(100_001)
SCORES = np.full((3, 3), 1 / 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ff.f1([0, 1, 2, 3], [0, 1, 2, 3]), "4 classes.*average='macro'"),
        (lambda: ff.f1([0, 1, 1, 0], [0, 1, 2, 0]), "third label: y_pred has the label 2 at position 2"),
        (lambda: ff.f1([0, 1, 2], [0, 1, 2], positive=1), "a binary problem has two"),
        (lambda: ff.evaluate([0, 1, 1] * 10, [0, 1, 2] * 10), "a binary problem has two"),
        (lambda: ff.roc_auc([0, 1, 2], [0.1, 0.2, 0.3]), "a binary problem has two"),
        (lambda: ff.f1(["a", "b"], ["a", "b"]), "Say which one is positive"),
        (lambda: ff.confusion(["a", "b"], ["a", "b"]).f1, "positive=LABEL"),
        (lambda: ff.f1([0, 1], [0, 1], positive=1, average="macro"), "Leave one out"),
        (lambda: ff.f1([0, 1, 2], [0, 1, 2], average="samples"), "'macro', 'micro' or 'weighted'"),
        (lambda: ff.accuracy([0, 1, 2], [0, 1, 2], average="macro"), "does not apply"),
        (lambda: ff.log_loss([0, 1, 2], SCORES, average="macro"), "does not apply"),
        (lambda: ff.roc_auc([0, 1, 2], SCORES), "needs an average"),
        (lambda: ff.roc_auc([0, 1, 1], SCORES[:, :2]), "needs an average"),
        (lambda: ff.top_k_accuracy([0, 1, 2], [1, 2, 3], k=1), "a column for each class"),
        (lambda: ff.top_k_accuracy([0, 1, 2], SCORES, k=0), "k= must be a whole number"),
        (
            lambda: ff.confusion(["cat", "dog", "Dog"], ["cat"] * 3, classes=["cat", "dog"]),
            "'Dog' at position 2",
        ),
        (lambda: ff.accuracy([0, 1, 2], ["0", "1", "2"]), "types differ"),
        (lambda: ff.accuracy([0, 1, 2], [0.1, 0.9, 1.5]), "scores, not labels"),
        (lambda: ff.accuracy([0, 1, 2], SCORES), "y_score="),
        (lambda: ff.evaluate([0.1, 0.5, 0.9], [0, 1, 1]), "The true labels come first"),
        (lambda: ff.evaluate(IDS, IDS), "100,001 distinct labels, and the limit is 100,000"),
        (lambda: ff.accuracy(IDS % 3, IDS), "y_pred has 100,001.*classes="),
        (lambda: ff.quadratic_kappa(["lo", "mid", "hi"], ["lo", "mid", "hi"]), "List them in order"),
        (lambda: ff.log_loss([0, 1, 2], SCORES, classes=[0, 1, 2, 3]), "3 columns, but there are 4 classes"),
        (lambda: ff.log_loss([0, 1, 5], pd.DataFrame(SCORES, columns=["p0", "p1", "p2"])), "do not cover"),
        (
            lambda: ff.log_loss(list("abc"), pd.DataFrame(SCORES, columns=list("bax")), classes=list("abc")),
            "'b' names a class, but stands in the place of 'a'",
        ),
        (lambda: ff.log_loss([0, 1, 2], SCORES * [[1], [np.nan], [1]]), "missing value.*position 1"),
        (lambda: ff.evaluate([0, 1, 2], y_score=SCORES, threshold=0.5), "threshold= does not apply"),
        (lambda: ff.evaluate([0, 1, 2], [0, 1, 2], metrics=["roc_auc"]), "needs a score for each class"),
        (lambda: ff.accuracy(np.eye(3), SCORES), "y_pred has 0.33.*only 0 and 1"),
        (lambda: ff.accuracy(np.eye(3), np.eye(3)[:, :2]), "2 columns, but there are 3"),
        (lambda: ff.accuracy(sparse.eye(3) * 2, sparse.eye(3)), "only 0 and 1"),
        (
            lambda: ff.accuracy([["a"], ["b", None]], [["a"], []]),
            "missing value among the labels at position 1",
        ),
        (lambda: ff.accuracy([["a"], None, []], [["a"], [], []]), "missing value.*position 1"),
        (lambda: ff.accuracy([["a"], ["b", "x"]], [["a"], []], classes=["a", "b"]), "'x' at position 1"),
        (lambda: ff.accuracy([set(), set()], [set(), set()]), "No row has any label"),
        (lambda: ff.f1(np.eye(3), np.eye(3), positive=1), "positive= is for two classes"),
        (lambda: ff.quadratic_kappa(np.eye(3), np.eye(3)), "one label for each row"),
        (lambda: ff.top_k_accuracy(np.eye(3), SCORES / 2, k=1), "one label for each row"),
        (lambda: ff.evaluate(np.eye(3), y_score=[1, 2, 3]), "a column for each label"),
        (
            lambda: ff.accuracy(*(pd.DataFrame(np.eye(2), columns=list(names)) for names in ("ab", "ac"))),
            "do not match",
        ),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(ff.InputError, match=message):
        call()


def test_label_sets_of_another_type_than_the_classes_blame_the_classes():
    with pytest.raises(ff.InputError, match="y_true has 'dog' at position 0, and classes= has 0"):
        ff.ranking([{"dog"}, {"cat"}], [[0.1, 0.9], [0.8, 0.3]], classes=[0, 1])
