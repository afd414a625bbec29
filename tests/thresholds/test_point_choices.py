"""Choices without confidence, against brute force in exact fractions."""

import math
import pickle
import warnings
from fractions import Fraction

import numpy as np
import pytest

import fourfold as ff
from fourfold.thresholds import cuts

# Each is to be made highest. None is 0/0 while some row is called positive.
MEASURES = {
    "f1": lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn),
    "f2": lambda tp, fp, fn, tn: 5 * tp / (5 * tp + 4 * fn + fp),
    "youden_j": lambda tp, fp, fn, tn: tp / (tp + fn) - fp / (fp + tn),
    "accuracy": lambda tp, fp, fn, tn: (tp + tn) / (tp + fp + fn + tn),
    "saving": lambda tp, fp, fn, tn: -(fp / 10 + 3 * fn / 10),
    "precision": lambda tp, fp, fn, tn: tp / (tp + fp) if tp + fp else -1,
    "recall": lambda tp, fp, fn, tn: tp / (tp + fn),
    "specificity": lambda tp, fp, fn, tn: tn / (tn + fp),
    "alert_rate": lambda tp, fp, fn, tn: -(tp + fp) / (tp + fp + fn + tn),
    "alerts": lambda tp, fp, fn, tn: -(tp + fp),
}
COSTS = {"fp_cost": 0.1, "fn_cost": 0.3}
GOALS = [
    ("f1", {"maximize": "f1"}),
    ("f2", {"beta": 2}),
    ("youden_j", {"maximize": "youden_j"}),
    ("accuracy", {"maximize": "accuracy"}),
    ("saving", COSTS),
    ("saving", COSTS | {"max_alert_rate": 0.2}),
    ("recall", {"min_precision": 0.6}),
    ("recall", {"min_precision": 1}),
    ("specificity", {"min_recall": 0.8}),
    ("specificity", {"min_recall": 1}),
    ("precision", {"maximize": "precision", "min_recall": 0.3}),
    ("recall", {"min_specificity": 0.9}),
    ("recall", {"max_alert_rate": 0.3}),
    ("recall", {"max_alerts": 5}),
    ("recall", {"min_precision": 0.6, "min_recall": 0.5}),
    ("f1", {"maximize": "f1", "min_specificity": 0.7, "max_alerts": 12}),
]


def brute_force(truth, scores, masses, objective, options):
    """The best threshold and its cells, or None."""
    found = []
    for threshold in [*set(scores), *[math.inf] * (objective == "saving")]:
        cells = [Fraction(0)] * 4
        for positive, score, mass in zip(truth, scores, masses, strict=True):
            cells[2 * (score < threshold) + (not positive)] += mass
        if all(
            MEASURES[name[4:]](*cells) >= Fraction(str(limit)) * (1 if name.startswith("min_") else -1)
            for name, limit in options.items()
            if name.startswith(("min_", "max_"))
        ):
            tie = -threshold if objective in ("precision", "specificity") else threshold
            found.append((MEASURES[objective](*cells), tie, threshold, cells))
    return max(found)[2:] if found else None


@pytest.mark.parametrize("sampling", [None, "weights", "counts", "cluster"])
@pytest.mark.parametrize(("objective", "options"), GOALS)
def test_the_choice_is_that_of_brute_force(objective, options, sampling, monkeypatch):
    monkeypatch.setattr(cuts, "SPAN_BLOCKS", 4)
    rng = np.random.default_rng(0)
    for _ in range(25):
        rows = rng.integers(2, 30)
        truth = np.append([True, False], rng.random(rows - 2) < 0.4)
        scores, amounts = (rng.integers(0, 12, rows) + 3 * truth) / 16, rng.integers(1, 4, rows)
        masses = amounts.tolist() if sampling in ("weights", "counts") else [1] * rows
        expected = brute_force(truth.tolist(), scores.tolist(), masses, objective, options)
        ranking = ff.ranking(truth, scores, **({sampling: amounts} if sampling else {}))
        with warnings.catch_warnings(record=True, action="always") as caught:
            choice = ranking.choose_threshold(**options)
        assert [each.category for each in caught] == [ff.UnmetGoalWarning] * (expected is None)
        assert choice.met == (expected is not None)
        assert ranking.at(choice.closest_threshold) == choice.confusion
        if expected:
            table = choice.confusion
            assert (choice.threshold, [table.tp, table.fp, table.fn, table.tn]) == expected


@pytest.mark.parametrize("weight", [0.1, 1 / 3, 1e-200, 1e200])
def test_the_scale_of_weights_does_not_decide_a_goal_that_is_just_met(weight):
    truth, scores = [0, *[1] * 9, 0, 0], np.arange(12, 0, -1)
    ranking = ff.ranking(truth, scores, weights=np.full(12, weight))
    assert ranking.choose_threshold(min_precision=0.9).threshold == 3


def test_full_recall_keeps_a_very_light_positive():
    ranking = ff.ranking([1, 0, 1, 0], [4, 3, 2, 1], weights=[1, 1, 1e-14, 1])
    assert ranking.choose_threshold(min_recall=1).threshold == 2


RANKING = ff.ranking([0, 1, 1, 0, 1, 0, 0], [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3])


def test_an_unmet_goal_has_no_threshold_but_names_the_closest():
    said = r"No threshold gives precision >= 0.9. The closest is 0.7, with precision 0.6667\."
    with pytest.warns(ff.UnmetGoalWarning, match=said) as caught:
        choice = RANKING.choose_threshold(min_precision=0.9)
    assert caught[0].filename == __file__
    assert math.isnan(choice.threshold)
    assert (choice.met, choice.closest_threshold, choice.to_dict()["threshold"]) == (False, 0.7, None)
    with pytest.raises(ff.InputError, match="closest_threshold"):
        ff.evaluate(RANKING, threshold=choice)
    with pytest.raises(ff.InputError, match="nan"):
        ff.evaluate(RANKING, threshold=choice.threshold)


def test_in_a_conflict_precision_gives_way_to_recall():
    with pytest.warns(ff.UnmetGoalWarning, match="precision >= 0.65 together with recall >= 1"):
        assert RANKING.choose_threshold(min_precision=0.65, min_recall=1).closest_threshold == 0.5


def test_a_tie_at_the_top_can_be_over_budget():
    with pytest.warns(ff.UnmetGoalWarning, match="alerts <= 2. The closest is 1, with alerts 3"):
        ff.ranking([1, 1, 0, 0], [1, 1, 1, 0]).choose_threshold(max_alerts=2)


def test_calling_nothing_can_be_cheapest_unless_a_score_is_infinite():
    choice = RANKING.choose_threshold(fp_cost=100, fn_cost=1)
    assert (choice.threshold, choice.confusion) == (math.inf, ff.Confusion(tp=0, fp=0, fn=3, tn=4))
    assert "no row is called positive" in choice.notes[0]
    assert choice.to_dict()["metrics"]["cost"]["value"] == pytest.approx(3 / 7)
    forced = ff.ranking([0, 1], [math.inf, 0]).choose_threshold(fp_cost=100, fn_cost=1)
    assert forced.threshold == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say what the threshold is for"),
        ({"maximize": "roc_auc"}, "must be 'accuracy'"),
        ({"maximize": "recall"}, "Add a constraint"),
        ({"maximize": "fbeta"}, "fbeta needs beta="),
        ({"maximize": "f1", "beta": 2}, "applies to fbeta"),
        ({"maximize": "f1", "confidence": 0.95}, "there is none"),
        ({"maximize": "f1", "fp_cost": 1, "fn_cost": 1}, "only one"),
        ({"fn_cost": 5}, "Give fp_cost= too"),
        ({"fp_cost": 0, "fn_cost": 5}, "above 0"),
        ({"max_alerts": 3, "max_alert_rate": 0.1}, "one budget"),
        ({"min_precision": 90}, "at most 1"),
        ({"min_recall": math.nan}, "not nan"),
        ({"min_recall": 0.9, "confidence": 0.05}, "at least 0.5"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(ff.InputError, match=message):
        RANKING.choose_threshold(**options)


def test_one_class_is_refused():
    with pytest.raises(ff.InputError, match="no negatives"):
        ff.ranking([1, 1], [0.1, 0.2]).choose_threshold(maximize="f1")


@pytest.mark.parametrize(
    ("dtype", "lower", "upper", "text"),
    [
        (float, 0.31, 0.376543, "0.37"),
        (float, 0.3, 0.1 + 0.2, "0.30000000000000004"),
        (float, -0.2, -0.1234, "-0.13"),
        (float, -1.0, -0.0, "0"),
        (float, 10.0, 1234.56, "1234"),
        (float, 0.0, 5e-324, "5e-324"),
        (float, 1.0, 1.7976931348623157e308, "1e+308"),
        (float, -math.inf, -1.7976931348623157e308, "-1.7976931348623157e+308"),
        (float, 1.0, math.inf, "inf"),
        (np.float32, 0.69999, 0.7, "0.7"),
        (np.float32, 0.7, 0.70000005, "0.70000005"),
        (np.float16, 0.5, 0.5005, "0.5005"),
        (np.int64, 2**62, 2**62 + 1, "4611686018427387905"),
        (np.uint64, 2**64 - 2, 2**64 - 1, "18446744073709551615"),
        (bool, False, True, "1"),
    ],
)
def test_a_printed_threshold_has_the_digits_that_it_needs(dtype, lower, upper, text):
    ranking = ff.ranking([0, 1], np.array([lower, upper], dtype))
    choice = ranking.choose_threshold(maximize="f1")
    assert choice.to_dict()["printed_threshold"] == text
    assert f" {text} " in repr(choice)
    for threshold in (choice.threshold, int(text) if text.isdecimal() else float(text)):
        assert ranking.at(threshold) == ff.Confusion(tp=1, fp=0, fn=0, tn=1)


def test_only_the_rows_that_a_choice_was_tuned_on_are_marked_optimistic():
    truth, scores = [0, 1, 1, 0, 1, 0], [0.9, 0.8, 0.7, 0.6, 0.5, 0.4]
    choice = pickle.loads(pickle.dumps(ff.ranking(truth, scores).choose_threshold(maximize="f1")))

    def marked(result):
        return any("optimistic" in note for note in result.notes)

    same = ff.evaluate(truth, y_score=scores, threshold=choice)
    assert (same.confusion, same.to_dict()["threshold"]) == (choice.confusion, 0.5)
    assert marked(choice)
    assert marked(same)
    assert marked(ff.compare(truth, y_score={"a": scores[::-1], "b": scores}, threshold={"b": choice}))
    assert not marked(ff.evaluate([1, 0, 0, 1, 0, 1], y_score=scores, threshold=choice))
