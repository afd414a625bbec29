"""Intervals, comparisons, slices and notes."""

import json

import numpy as np
import pytest
from class_data import Rows, assert_same, multiclass, multilabel, numbers, report
from scipy import stats
from sklearn import metrics as sk

import fourfold as ff
from fourfold.measure.memory.reading import read_answers
from fourfold.metrics.catalog import METRICS_BY_KIND
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.reading.inputs import Model
from fourfold.reading.tables import load
from fourfold.uncertainty.bootstrap import Resampler

CASES = pytest.mark.parametrize(
    ("make", "average"),
    [(make, average) for make in (multiclass, multilabel) for average in ("macro", "micro", "weighted")]
    + [(multilabel, "samples")],
)


def answers_of(rows, **options):
    options = Options(metrics="all", k=2 if rows.truth.ndim == 1 else None, **options)
    return read_answers(load(rows.truth, [Model("", rows.predicted, rows.scores)], options), options)[0]


def values_of(rows, **options):
    answers = answers_of(rows, **options)
    found, _ = answers.measured(answers.units())
    return {name: float(statistic.value) for name, statistic in found.metrics.items()}


@CASES
def test_influence_is_the_derivative_by_a_rows_weight(make, average):
    rows = make(1, rows=600 if average != "samples" else 60)
    if make is multiclass:
        rows.predicted[5:9] = 77
    declared = {"classes": range(4), "average": average}
    answers = answers_of(rows, weights=rows.weights, **declared)
    influences, metrics = answers.measured(answers.units()), answers.plan.selection.metrics
    names, step = list(influences.statistics.metrics), 1e-6
    for row in (4, 5, 20, 33):
        nudge = np.eye(len(rows.truth))[row] * step * rows.weights.sum()
        up, down = (
            [*values_of(rows, weights=rows.weights + way * nudge, **declared).values()] for way in (1, -1)
        )
        for name, slope in zip(names, np.subtract(up, down) / (2 * step), strict=True):
            # Score metrics divide by n - 1, and an average over classes takes a step of one whole row.
            averaged = average in ("macro", "weighted") and isinstance(metrics[name], CountMetric)
            of_scores = METRICS_BY_KIND["multiclass"].get(name, Metric).of_scores
            slack = 0.03 if of_scores or averaged or name == "balanced_accuracy" else 1e-6
            assert influences.of_rows(name)[row] == pytest.approx(slope, rel=slack, abs=slack / 5), name


@CASES
@pytest.mark.parametrize("clustered", [False, True])
def test_a_replicate_is_the_metric_of_the_rows_drawn(make, average, clustered):
    rows = make(2)
    cluster = np.arange(len(rows.truth)) // 2 if clustered else None
    answers = answers_of(rows, average=average, weights=rows.weights, cluster=cluster)
    metrics, resampler = list(answers.plan.selection.metrics.values()), Resampler(answers.sampling, 3, seed=5)
    replicates = answers.replicates(metrics, Options(replicates=3, seed=5))
    drawn = values_of(rows, average=average, weights=rows.weights, counts=resampler.replicate(2).counts)
    assert {name: values[2] for name, values in replicates.items()} == pytest.approx(drawn, rel=1e-6)


@pytest.mark.parametrize("make", [multiclass, multilabel])
def test_formula_and_bootstrap_agree_on_many_rows(make):
    rows = make(3, rows=1500)
    by_formula, resampled = report(rows), report(rows, interval="bootstrap", replicates=300)
    for name, estimate in by_formula.items():
        assert resampled[name].method == "bootstrap"
        assert resampled[name].high - resampled[name].low == pytest.approx(
            estimate.high - estimate.low, rel=0.2
        )


@pytest.mark.parametrize(("interval", "method"), [("auto", "wilson"), ("exact", "exact")])
def test_accuracy_has_the_interval_of_a_proportion(interval, method):
    rows = multiclass(4)
    expected = stats.binomtest(int((rows.truth == rows.predicted).sum()), 120).proportion_ci(method=method)
    estimate = report(rows, interval=interval)["accuracy"]
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("shift", [0, 1], ids=["perfect", "hopeless"])
@pytest.mark.parametrize("interval", ["auto", "delong", "bootstrap"])
def test_intervals_have_width_and_stay_in_range(shift, interval):
    truth = np.arange(12) % 3
    scores = 0.1 + 0.7 * np.eye(3)[(truth + shift) % 3]
    for labels in (truth, np.eye(3)[truth]):
        result = ff.evaluate(labels, y_score=scores, metrics="all", interval=interval, replicates=30)
        for key, (value, low, high) in numbers(result).items():
            floor, ceiling = METRICS_BY_KIND[result.kind][key if isinstance(key, str) else key[1]].bounds
            assert np.isnan(value) or floor <= low <= value <= high <= ceiling, key
            assert np.isnan(value) or high - low > 1e-6, key


@pytest.mark.simulation
def test_macro_intervals_cover_the_truth():
    rng, names = np.random.default_rng(11), ["f1", "roc_auc"]

    def draw(rows):
        truth = rng.choice(3, rows, p=[0.6, 0.3, 0.1])
        return truth, rng.normal(size=(rows, 3)) + 1.5 * np.eye(3)[truth]

    truth, scores = draw(200_000)
    exact = [
        sk.f1_score(truth, scores.argmax(axis=1), average="macro"),
        sk.roc_auc_score(np.eye(3)[truth], scores),
    ]
    covered = []
    for _ in range(300):
        truth, scores = draw(150)
        found = ff.evaluate(truth, y_score=scores, score_type="higher", metrics=names)
        covered.append(
            [found[n].low <= value <= found[n].high for n, value in zip(names, exact, strict=True)]
        )
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.035)


def test_accuracy_is_compared_by_mcnemar():
    truth = np.arange(60) % 3
    old, new = truth.copy(), truth.copy()
    old[:12], new[9:14] = (truth[:12] + 1) % 3, (truth[9:14] + 2) % 3
    difference = ff.compare(truth, y_pred={"old": old, "new": new})["new"]["accuracy"]
    assert (difference.value, difference.method) == (pytest.approx(7 / 60), "mcnemar-exact")
    assert difference.p_value == pytest.approx(stats.binomtest(2, 11).pvalue)


@pytest.mark.parametrize("make", [multiclass, multilabel])
def test_paired_differences_agree_with_the_bootstrap(make):
    rows = make(5, rows=1200)
    blurred = (rows.scores + rows.scores[::-1]) / 2
    arguments = {"y_score": {"old": blurred, "new": rows.scores}, "metrics": ["f1", "roc_auc", "brier"]}
    by_formula = ff.compare(rows.truth, **arguments)["new"]
    resampled = ff.compare(rows.truth, interval="bootstrap", replicates=300, **arguments)["new"]
    for name, difference in by_formula.items():
        width = resampled[name].high - resampled[name].low
        assert difference.high - difference.low == pytest.approx(width, rel=0.2)
    assert by_formula["roc_auc"].p_value < 0.001


@pytest.mark.parametrize("make", [multiclass, multilabel])
def test_a_slice_is_the_evaluation_of_its_rows(make):
    rows = make(6)
    group = np.arange(len(rows.truth)) % 3
    for key, part in report(rows, by=group, weights=rows.weights).slices.items():
        chosen = Rows(*(column[group == key] for column in rows))
        assert_same(part, report(chosen, weights=chosen.weights))


def test_a_slice_lists_its_own_classes_and_a_bad_one_is_flagged():
    truth = np.arange(300) % 5
    predicted, group = np.where(truth == 4, 3, truth), np.where(truth < 3, "good", "bad")
    result = ff.evaluate(truth, predicted, by=group)
    assert [part.worse for part in result.slices.values()] == [["accuracy"], []]
    assert result.to_dict()["slices"][0]["confusion"] == {
        "classes": [3, 4],
        "matrix": [[60, 0], [60, 0]],
        "invalid": [0, 0],
    }


def test_a_function_of_the_summary_is_bootstrapped():
    rows = multiclass(7)
    result = ff.evaluate(
        rows.truth, rows.predicted, metrics={"worst": lambda t: min(t[c].recall for c in t)}, replicates=50
    )
    assert result["worst"].value == pytest.approx(
        sk.recall_score(rows.truth, rows.predicted, average=None).min()
    )
    assert result["worst"].low < result["worst"].high


def test_the_json_of_many_classes():
    truth, predicted = list("aaabbc"), ["a", "b", "b", "b", "no idea", "a"]
    data = json.loads(
        json.dumps(ff.evaluate(truth, predicted, classes=list("abc")).to_dict(), allow_nan=False)
    )
    assert (data["kind"], data["average"], data["classes"]) == ("multiclass", "macro", list("abc"))
    assert data["confusion"]["matrix"] == [[1, 2, 0], [0, 1, 0], [1, 0, 0]]
    assert data["confusion"]["invalid"] == [0, 1, 0]
    assert data["most_confused"] == [
        {"true": "a", "predicted": "b", "count": 2},
        {"true": "c", "predicted": "a", "count": 1},
    ]
    assert data["invalid"] == [{"answer": "no idea", "count": 1}]
    assert data["per_class"][1]["confusion"] == {"tp": 1, "fp": 2, "fn": 1, "tn": 2}
    assert data["per_class"][2]["metrics"]["precision"]["value"] is None
    assert data["averages"]["macro"]["f1"] == data["metrics"]["f1"]
    assert data["averages"]["weighted"]["recall"]["value"] == pytest.approx(1 / 3)


def test_baselines_are_what_a_constant_model_scores():
    truth = multiclass(8).truth
    result = ff.evaluate(truth, y_score=np.tile(np.bincount(truth) / len(truth), (len(truth), 1)), k=2)
    for name in (
        "accuracy",
        "balanced_accuracy",
        "roc_auc",
        "average_precision",
        "log_loss",
        "brier",
        "top_k_accuracy",
    ):
        assert result[name].no_skill == pytest.approx(result[name].value), name


@pytest.mark.parametrize(
    ("truth", "predicted", "options", "note"),
    [
        ("aaaabc", "aaaaaa", {}, "no better than always answering the commonest class, 'a'"),
        (
            "aaaabc",
            "aaaaaa",
            {},
            "Never predicted, so counted as 0 in the average of precision: classes 'b' and 'c'",
        ),
        (
            "abcc",
            "abc?",
            {},
            "0 in macro precision and F1, and left out of recall and the ranking metrics: class '?'",
        ),
        ("abcc", "abc?", {"classes": list("abc")}, "count as wrong in 1 row (25%): '?' (1)"),
        ("abcc", "abc?", {"classes": list("abc"), "weights": [1, 1, 1, 7]}, "in 70% of the weight"),
        ("abc", "abc", {"classes": list("abcd")}, "left out of every average: class 'd'"),
        ("abc", "abc", {}, "fewer than 10 rows of classes 'a', 'b' and 'c'"),
        (range(500), range(500), {}, "that no other row has"),
    ],
)
def test_notes(truth, predicted, options, note):
    assert note in " ".join(ff.evaluate(list(truth), list(predicted), **options).notes)


def test_a_sound_report_has_no_notes():
    assert report(multiclass(9, rows=400)).notes == []


def test_multilabel_scores_get_a_threshold_only_if_they_are_probabilities():
    truth, _, scores, _ = multilabel(10)
    for threshold, used in ((None, 0.5), (0.7, 0.7)):
        result = ff.evaluate(truth, y_score=scores, threshold=threshold)
        assert result["f1"].value == pytest.approx(sk.f1_score(truth, scores >= used, average="macro"))
    result = ff.evaluate(truth, y_score=scores * 9, by=np.arange(80) % 2)
    assert list(result) == ["roc_auc", "average_precision"]
    assert "No threshold was used" in str(result)


def test_a_report_averages_whatever_the_functions_do():
    truth, called = [0, 1, 2] * 4, [0, 1, 1] * 4
    # Youden's J is 1, 0.5 and 0 for the three classes.
    assert ff.evaluate(truth, called, metrics=["youden_j"])["youden_j"].value == pytest.approx(0.5)
    rows = multiclass(1, rows=200)
    found = ff.evaluate(rows.truth, y_score=rows.scores, metrics=["ks"])["ks"]
    assert (found.value, found.method) == (
        pytest.approx(ff.ks(rows.truth, rows.scores, average="macro")),
        None,
    )


def test_a_slice_of_background_alone_warns_of_nothing():
    found = ff.evaluate([0, 0, 1, 2], [0, 0, 1, 2], background=0, average="micro", by=[1, 1, 2, 2])
    assert np.isnan(found.slices[1]["balanced_accuracy"].no_skill)


@pytest.mark.parametrize("average", ["macro", "micro"])
@pytest.mark.parametrize("make", [multiclass, multilabel])
def test_every_average_of_scores_is_that_of_its_function_in_each_slice(make, average):
    rows, names = (
        make(2, rows=300),
        ["gini", "ks", "oe_ratio", "ici", "calibration_slope", "equal_error_rate"],
    )
    by, rest = np.arange(300) % 3, {"average": average, "classes": range(4)}
    models = {"old": rows.scores, "new": rows.scores[::-1]}
    found = ff.compare(rows.truth, y_score=models, metrics=names, by=by, cluster=np.arange(300) // 9, **rest)
    for name in names:
        expected = getattr(ff, name)(rows.truth[by == 1], rows.scores[by == 1], **rest)
        assert found.slices[1].models["old"][name].value == pytest.approx(expected), name
    assert "oe_ratio" in found.to_html()
