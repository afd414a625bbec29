"""A parameter in a metric's name."""

import numpy as np
import pytest
from scored_rows import assert_same_limits, scored_rows
from sklearn import metrics as sk

import fourfold as ff

TRUTH, OLD, NEW = scored_rows(300)
NAMED = ["gini", "recall_at_specificity(0.9)", "fbeta(2)", "fbeta(0.5)", "partial_auc(0.2)"]


def test_several_arguments_stand_in_one_report():
    result = ff.evaluate(TRUTH, y_score=NEW, metrics=["fbeta(2.0)", "fbeta( .5 )", "fbeta"], beta=3)
    assert list(result) == ["fbeta(2)", "fbeta(0.5)", "fbeta"]
    expected = [sk.fbeta_score(TRUTH, NEW >= 0.5, beta=beta) for beta in (2, 0.5, 3)]
    assert [estimate.value for estimate in result.values()] == pytest.approx(expected)
    assert result["fbeta(2.0)"] == ff.evaluate(TRUTH, y_score=NEW, beta=2)["fbeta"]


def test_names_of_queries_and_classes():
    query = np.arange(300) // 10
    result = ff.evaluate(TRUTH, y_score=NEW, query=query, metrics=["ndcg_at_k(3)", "grouped_auc(equal)"])
    expected = sk.ndcg_score(TRUTH.reshape(30, 10), NEW.reshape(30, 10), k=3)
    assert result["ndcg_at_k(3)"].value == pytest.approx(expected)
    assert result["grouped_auc(equal)"].value == ff.grouped_auc(TRUTH, NEW, query=query, weight_by="equal")
    truth, scores = np.arange(300) % 4, np.random.default_rng(0).random((300, 4))
    result = ff.evaluate(truth, y_score=scores, metrics=["top_k_accuracy(2)", "fbeta(2)"])
    assert result["top_k_accuracy(2)"].value == pytest.approx(sk.top_k_accuracy_score(truth, scores, k=2))
    by_class = sk.fbeta_score(truth, scores.argmax(axis=1), beta=2, average=None)
    assert [each["fbeta(2)"].value for each in result.per_class.values()] == pytest.approx(by_class)


def test_they_work_in_slices_comparisons_and_gates():
    by, models = np.arange(300) % 3, {"old": OLD, "new": NEW}
    result = ff.compare(TRUTH, y_score=models, by=by, metrics=NAMED)
    alone = ff.compare(
        TRUTH[by == 1], y_score={name: each[by == 1] for name, each in models.items()}, metrics=NAMED
    )
    assert_same_limits(result.slices[1]["new"], alone["new"], ("value", "low", "high", "p_value"))
    assert_same_limits(result.slices[1].models["new"], alone.models["new"])
    assert result.models["new"].check("recall_at_specificity(0.90).low > 0.3", "gini > 0.5")
    assert not result.check("recall_at_specificity(0.9) > 0.9")


def test_gini_is_the_auc_on_another_scale():
    result = ff.compare(TRUTH, y_score={"old": OLD, "new": NEW}, metrics=["gini", "roc_auc"])
    gini, auc = result.models["new"].values()
    assert [gini.value, gini.low, gini.high] == pytest.approx(
        [2 * x - 1 for x in (auc.value, auc.low, auc.high)]
    )
    gini, auc = result["new"].values()
    assert [gini.low, gini.high, gini.p_value] == pytest.approx([2 * auc.low, 2 * auc.high, auc.p_value])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("recall_at_specificity", r"in its name, such as metrics=\['recall_at_specificity\(0.9\)'\]"),
        ("recall_at_specificity(90)", r"must be a number in \(0, 1\)"),
        ("fbeta(two)", "must be a number"),
        ("f1(2)", "takes no parameter"),
        ("net_benefit(1)", "threshold must be a number in"),
        ("fbet(2)", "Did you mean fbeta"),
    ],
)
def test_a_wrong_argument_is_refused(name, message):
    with pytest.raises(ff.InputError, match=message):
        ff.evaluate(TRUTH, y_score=NEW, metrics=[name])
