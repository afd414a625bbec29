"""The values, against scikit-learn, brute force and fractions worked by hand."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from class_data import multiclass, multilabel, report
from sklearn import metrics as sk

import fourfold as ff

AVERAGES = ["macro", "micro", "weighted"]
COUNTED = {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "jaccard": sk.jaccard_score,
}
RANKED = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}


def close(value):
    return pytest.approx(float(value), rel=1e-12, abs=1e-14)


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def weighted(request):
    return request.param


@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("tied", [False, True])
def test_averages_match_scikit_learn(average, weighted, tied):
    truth, predicted, scores, weights = rows = multiclass(1, tied=tied)
    weights = weights if weighted else None
    ours, theirs = {"average": average, "weights": weights}, {"average": average, "sample_weight": weights}
    result = report(rows, beta=2, **ours)
    for name, oracle in COUNTED.items():
        expected = close(oracle(truth, predicted, **theirs))
        assert getattr(ff, name)(truth, predicted, **ours) == expected
        assert result[name].value == expected
    for name, oracle in RANKED.items():
        expected = close(oracle(np.eye(4)[truth], scores, **theirs))
        assert getattr(ff, name)(truth, scores, **ours) == expected
        assert result[name].value == expected
    expected = close(sk.fbeta_score(truth, predicted, beta=2, **theirs))
    assert ff.fbeta(truth, predicted, beta=2, **ours) == expected
    assert result["fbeta"].value == expected


@pytest.mark.parametrize("classes", [3, 7])
def test_whole_metrics_match_scikit_learn(classes, weighted):
    truth, predicted, scores, weights = rows = multiclass(2, classes=classes)
    weights = weights if weighted else None
    theirs = {"sample_weight": weights}
    of_labels = {
        "accuracy": sk.accuracy_score(truth, predicted, **theirs),
        "error_rate": sk.zero_one_loss(truth, predicted, **theirs),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, predicted, **theirs),
        "mcc": sk.matthews_corrcoef(truth, predicted, **theirs),
        "kappa": sk.cohen_kappa_score(truth, predicted, **theirs),
        "linear_kappa": sk.cohen_kappa_score(truth, predicted, weights="linear", **theirs),
        "quadratic_kappa": sk.cohen_kappa_score(truth, predicted, weights="quadratic", **theirs),
    }
    of_scores = {
        "log_loss": sk.log_loss(truth, scores, **theirs),
        "brier": sk.brier_score_loss(truth, scores, **theirs),
    }
    result = report(rows, weights=weights, metrics="all", k=2)
    for answers, summarise, values in ((predicted, ff.confusion, of_labels), (scores, ff.ranking, of_scores)):
        for name, value in values.items():
            assert getattr(ff, name)(truth, answers, weights=weights) == close(value), name
            assert getattr(summarise(truth, answers, weights=weights), name) == close(value), name
            assert result[name].value == close(value), name
    top = close(sk.top_k_accuracy_score(truth, scores, k=2, **theirs))
    assert ff.top_k_accuracy(truth, scores, k=2, weights=weights) == top
    assert result["top_k_accuracy"].value == top
    assert ff.hamming_loss(truth, predicted, weights=weights) == close(
        sk.hamming_loss(truth, predicted, **theirs)
    )
    matrix = ff.confusion(truth, predicted, weights=weights).matrix
    np.testing.assert_allclose(matrix, sk.confusion_matrix(truth, predicted, **theirs), rtol=1e-12)


@pytest.mark.parametrize("tied", [False, True])
def test_one_vs_one_auc(tied):
    truth, _, scores, weights = multiclass(3, tied=tied)
    assert ff.roc_auc_ovo(truth, scores) == close(sk.roc_auc_score(truth, scores, multi_class="ovo"))
    areas = []
    for own, other in itertools.permutations(range(4), 2):
        pair = np.isin(truth, [own, other])
        areas.append(sk.roc_auc_score(truth[pair] == own, scores[pair, own], sample_weight=weights[pair]))
    assert ff.roc_auc_ovo(truth, scores, weights=weights) == close(np.mean(areas))


@pytest.mark.parametrize("average", [*AVERAGES, "samples"])
def test_multilabel_matches_scikit_learn(average, weighted):
    truth, predicted, scores, weights = rows = multilabel(4)
    weights = weights if weighted else None
    ours, theirs = {"average": average, "weights": weights}, {"average": average, "sample_weight": weights}
    result = report(rows, **ours)
    for answers, oracles in ((predicted, COUNTED), (scores, RANKED)):
        for name, oracle in oracles.items():
            expected = close(oracle(truth, answers, **theirs))
            assert getattr(ff, name)(truth, answers, **ours) == expected, name
            assert result[name].value == expected, name
    for name, oracle in {"accuracy": sk.accuracy_score, "hamming_loss": sk.hamming_loss}.items():
        expected = close(oracle(truth, predicted, sample_weight=weights))
        assert getattr(ff, name)(truth, predicted, weights=weights) == expected
        assert result[name].value == expected


def test_multilabel_losses_are_means_of_the_binary_ones():
    truth, _, scores, _ = multilabel(5)
    for ours, oracle in ((ff.log_loss, sk.log_loss), (ff.brier, sk.brier_score_loss)):
        assert ours(truth, scores, average="macro") == close(oracle(truth.ravel(), scores.ravel()))
        with pytest.raises(ff.InputError, match="argmax"):
            ours(truth, scores)


@pytest.mark.parametrize(
    "name", ["specificity", "npv", "fpr", "fnr", "youden_j", "positive_likelihood_ratio"]
)
def test_any_count_metric_is_the_mean_of_its_binary_values(name):
    truth, predicted, _, _ = multiclass(6)
    metric, table = getattr(ff, name), ff.confusion(truth, predicted)
    binary = [metric(truth == label, predicted == label) for label in range(4)]
    assert metric(truth, predicted, average="macro") == close(np.mean(binary))
    assert getattr(table.average("weighted"), name) == close(np.average(binary, weights=np.bincount(truth)))
    assert [getattr(table[label], name) for label in table] == binary


@pytest.mark.parametrize("name", ["ks", "equal_error_rate", "calibration_error"])
def test_any_score_metric_is_the_mean_of_its_binary_values(name):
    truth, _, scores, _ = multiclass(7)
    binary = [getattr(ff, name)(truth == label, scores[:, label]) for label in range(4)]
    assert getattr(ff, name)(truth, scores, average="macro") == close(np.mean(binary))


@pytest.mark.parametrize("k", [1, 2, 3, 4, 9])
def test_top_k_is_the_mean_over_all_ways_to_break_ties(k):
    truth, _, scores, _ = multiclass(8, rows=30, tied=True)
    hits = [
        label in sorted(order, key=lambda column: -row[column])[:k]
        for label, row in zip(truth, scores, strict=True)
        for order in itertools.permutations(range(4))
    ]
    assert ff.top_k_accuracy(truth, scores, k=k) == close(Fraction(sum(hits), len(hits)))


def test_a_model_that_ties_all_classes_earns_chance():
    assert ff.top_k_accuracy([3, 3, 3, 0], np.full((4, 4), 0.25), k=1, classes=[0, 1, 2, 3]) == 0.25


def test_macro_f1_is_the_mean_of_f1_and_not_the_f1_of_means():
    assert ff.f1([0, 0, 0, 0, 1], [0, 1, 1, 1, 1], average="macro") == close(Fraction(2, 5))


def test_accuracy_counts_rows_and_balanced_accuracy_classes():
    truth, predicted = [0, 0, 0, 0, 1, 2], [0] * 6
    assert ff.accuracy(truth, predicted) == close(Fraction(2, 3))
    assert ff.balanced_accuracy(truth, predicted) == close(Fraction(1, 3))


def test_a_class_in_neither_column_is_left_out_and_named():
    with pytest.warns(ff.UndefinedMetricWarning, match="leaves out class 3"):
        assert ff.f1([0, 1, 2, 1], [0, 1, 2, 1], classes=[0, 1, 2, 3], average="macro") == 1


def test_a_label_with_no_positives_is_left_out_and_named():
    truth, scores = [[1, 0, 0], [0, 1, 0], [1, 1, 0]], [[0.9, 0.2, 0.1], [0.3, 0.8, 0.2], [0.7, 0.6, 0.3]]
    with pytest.warns(ff.UndefinedMetricWarning, match="leaves out class 2"):
        assert ff.average_precision(truth, scores, average="macro") == 1


def test_ignoring_a_class_never_pays():
    truth, predicted = list("aabbc"), list("aabbd")
    with pytest.warns(ff.UndefinedMetricWarning, match="no credit for class 'c'"):
        assert ff.precision(truth, predicted, average="macro") == 0.5
    with pytest.warns(ff.UndefinedMetricWarning, match="leaves out class 'd'"):
        assert ff.recall(truth, predicted, average="macro") == close(Fraction(2, 3))
    assert ff.f1(truth, predicted, average="macro") == 0.5


def test_rows_with_no_label_at_all_are_left_out_of_the_samples_average():
    with pytest.warns(ff.UndefinedMetricWarning, match="leaves out 1 row"):
        assert ff.f1([{"a", "b"}, set(), {"a"}], [{"a"}, set(), set()], average="samples") == close(
            Fraction(1, 3)
        )


def test_invalid_answers_are_wrong_and_make_no_class():
    truth, predicted = list("aabbcc"), ["a", "I think a", "b", "?", "c", "c"]
    options = {"classes": list("abc")}
    assert ff.accuracy(truth, predicted, **options) == close(Fraction(4, 6))
    assert ff.f1(truth, predicted, average="macro", **options) == close(Fraction(7, 9))
    assert ff.confusion(truth, predicted, **options).invalid == {"?": 1, "I think a": 1}
    # How the junk is spelled does not matter.
    assert ff.mcc(truth, predicted, **options) == close(sk.matthews_corrcoef(truth, list("a?b?cc")))
    # Each costs the worst mistake: 2/6 observed, against 2/6 + (3/6 + 2/6 + 2 × 3/6) / 6 by chance.
    assert ff.linear_kappa(truth, predicted, **options) == close(1 - Fraction(12, 23))


def test_two_text_labels_need_no_positive_where_it_would_change_nothing():
    truth, predicted = ["ok", "bad", "ok", "bad", "ok"], ["ok", "bad", "bad", "ok", "ok"]
    for metric in (ff.accuracy, ff.error_rate, ff.balanced_accuracy, ff.mcc, ff.kappa):
        assert metric(truth, predicted) == close(metric(truth, predicted, positive="bad"))


def test_two_columns_give_the_binary_losses():
    truth, _, scores, _ = multiclass(9, classes=2)
    assert ff.log_loss(truth, scores) == close(sk.log_loss(truth, scores[:, 1]))
    assert ff.brier(truth, scores) == close(sk.brier_score_loss(truth, scores[:, 1]))


def test_log_loss_is_not_clipped():
    scores = [[0.0, 1.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    assert ff.log_loss([0, 1, 2], scores) == math.inf
    assert "log_loss is infinite" in " ".join(ff.evaluate([0, 1, 2], y_score=scores).notes)


def test_a_grade_that_no_row_has_still_counts_as_distance():
    truth, predicted = [1, 2, 5, 5, 2], [2, 2, 5, 1, 5]
    expected = close(sk.cohen_kappa_score(truth, predicted, labels=[1, 2, 3, 4, 5], weights="quadratic"))
    assert ff.quadratic_kappa(truth, predicted) == expected
    words = np.array(["", "poor", "fair", "good", "fine", "best"])
    assert ff.quadratic_kappa(words[truth], words[predicted], classes=words[1:]) == expected


def test_perfect_answers_give_exactly_one_and_one_class_is_undefined():
    truth, _, _, weights = multiclass(10)
    for metric in (ff.mcc, ff.kappa, ff.quadratic_kappa, ff.accuracy, ff.balanced_accuracy):
        assert metric(truth, truth, weights=weights) == 1
    with pytest.warns(ff.UndefinedMetricWarning, match="only one class"):
        assert math.isnan(ff.mcc([0, 1, 2], [1, 1, 1], weights=[0.1, 0.7, 0.3]))


def test_light_rows_survive_beside_a_heavy_class():
    truth, predicted, weights = [0, 1, 2, 1], [0, 1, 2, 0], [1e20, 1, 1, 1]
    assert ff.confusion(truth, predicted, weights=weights)[0].specificity == close(Fraction(2, 3))
    # In the limit, 4 / √(6 × 4)
    assert ff.mcc(truth, predicted, weights=weights) == close(4 / math.sqrt(24))


def test_many_rows_cross_every_chunk():
    rng = np.random.default_rng(11)
    truth, predicted = rng.integers(0, 5, (2, 200_000))
    truth[-1] = predicted[-2] = 9
    np.testing.assert_array_equal(
        ff.confusion(truth, predicted).matrix, sk.confusion_matrix(truth, predicted)
    )
    truth, _, scores, _ = multiclass(12, rows=20_000, classes=11)
    assert ff.roc_auc(truth, scores, average="macro") == close(
        sk.roc_auc_score(truth, scores, multi_class="ovr")
    )
    assert ff.brier(truth, scores) == close(sk.brier_score_loss(truth, scores))


def test_rounding_never_takes_hamming_loss_past_one():
    random = np.random.default_rng(0)
    for _ in range(50):
        truth = random.integers(0, 2, (12, 7))
        assert 1 - 1e-15 < ff.hamming_loss(truth, 1 - truth, weights=random.random(12)) <= 1
