"""What each option does beyond its first number, and what it refuses."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from command_line import as_json, refusal
from meaning_cases import CHANCE, CHANCES, LOGITS, MARGIN, SETS, TAGS, THREE, TOP, TWO, WORDS
from sklearn import metrics as sk

import fourfold as ff


def test_saturated_logits_lose_neither_loss_nor_order():
    assert ff.log_loss([1, 0], np.float32([-800, -800]), score_type="logit") == 400
    logits = [[900, 0, 0], [800, 0, 0], [0, 0, 50]]
    assert ff.log_loss([0, 1, 2], logits, score_type="logit") == pytest.approx(800 / 3)
    assert ff.ranking([0, 1, 2], logits, score_type="logit")[0].roc_auc == 1


@pytest.mark.parametrize(("truth", "logits", "chances"), [(TWO, MARGIN, CHANCE), (THREE, LOGITS, CHANCES)])
def test_logits_give_the_report_of_their_probabilities(truth, logits, chances):
    found = ff.evaluate(truth, y_score=logits, score_type="logit", metrics="all").flat(intervals=True)
    expected = ff.evaluate(truth, y_score=chances, metrics="all").flat(intervals=True)
    assert found == pytest.approx(expected, rel=1e-6, nan_ok=True)


def test_low_scores_keep_their_units():
    ranked = ff.ranking([1, 1, 0, 1, 0], np.uint8([1, 2, 3, 4, 5]), score_type="lower")
    assert ranked.at(3) == ff.Confusion(tp=2, fp=1, fn=1, tn=1)
    assert ranked.choose_threshold(min_recall=1).threshold == 4
    assert ranked.roc_curve().thresholds[1:].tolist() == [1, 2, 3, 4, 5]
    assert "score <= 3" in str(ff.evaluate(ranked, threshold=3))
    missed = ff.evaluate([1, 0, 1, 1], y_score=[1, 8, 6, 7], score_type="lower", threshold=3).mistakes()
    assert [each["score"] for each in missed] == [7, 6]
    assert ff.mrr([0, 1, 0], [1, 2, 3], query=[7, 7, 7], score_type="lower") == 1 / 2


def test_each_model_may_have_its_own_type():
    versus = ff.compare(TWO, y_score={"old": CHANCE, "new": -MARGIN}, score_type={"new": "lower"})
    assert versus["new"]["roc_auc"].value == 0


def test_the_top_label_by_hand():
    truth, said, sure = list("abcab"), list("abbac"), [0.95, 0.95, 0.95, 0.65, 0.25]
    result = ff.evaluate(truth, said, sure, score_type="confidence")
    assert result["calibration_error"].value == pytest.approx((0.85 + 0.35 + 0.25) / 5)
    assert result["confidence_auc"].value == pytest.approx(4 / 6)
    assert "Accuracy by share answered" in result.to_html()
    axes = result.plot("answered", ax=pytest.importorskip("matplotlib.figure").Figure().subplots())
    line = next(line for line in axes.lines if line.get_label() == "Model" or len(line.get_xdata()) == 3)
    assert line.get_xydata() == pytest.approx(np.array([[3 / 5, 2 / 3], [4 / 5, 3 / 4], [1, 3 / 5]]))


def test_probabilities_of_many_classes_have_top_label_calibration():
    expected = ff.calibration_error(TOP == THREE, CHANCES.max(axis=1))
    assert ff.evaluate(THREE, y_score=CHANCES)["calibration_error"].value == pytest.approx(expected)


def test_a_comparison_is_of_the_rows_that_all_answered():
    answers = {"old": list("aa??bb"), "new": list("?abbba")}
    versus = ff.compare(list("aaabbb"), y_pred=answers, positive="a", abstain="?")
    assert versus["new"]["answer_rate"].value == pytest.approx(1 / 6)
    assert versus["new"]["accuracy"].value == pytest.approx(-1 / 3)


def test_refusing_a_whole_class_leaves_the_kind_of_problem():
    result = ff.evaluate(list("aabbc"), list("acbb?"), abstain="?")
    assert (result.kind, result["accuracy"].value) == ("multiclass", 3 / 4)
    assert ff.evaluate(list("abb"), list("?bb"), abstain="?", positive="a")["specificity"].value == 1


def test_a_threshold_for_each_label(tmp_path):
    cuts, names = {"a": 0.1, "c": 0.7}, ["a", "b", "c"]
    expected = pytest.approx(sk.f1_score(SETS, CHANCES >= [0.1, 0.5, 0.7], average="macro"))
    assert ff.evaluate(SETS, y_score=CHANCES, classes=names, threshold=cuts)["f1"].value == expected
    assert ff.ranking(SETS, CHANCES, classes=names).at(cuts).average("macro").f1 == expected
    versus = ff.compare(SETS, y_score={"old": CHANCES, "new": CHANCES}, classes=names, threshold=cuts)
    assert versus.models["new"]["f1"].value == expected
    seen = ff.Accumulator(classes=names, metrics=["f1"], threshold=cuts)
    seen.update(SETS, y_score=CHANCES)
    assert ff.evaluate(seen)["f1"].value == expected
    rows = pd.DataFrame(CHANCES, columns=["p_a", "p_b", "p_c"])
    rows.assign(label=["|".join(np.compress(row, names)) for row in SETS]).to_csv(tmp_path / "a.csv")
    line = (
        f"evaluate {tmp_path / 'a.csv'} --score p_* --label-separator | --threshold a=0.1 --threshold c=0.7"
    )
    assert as_json(line)["metrics"]["f1"]["value"] == expected


def test_scikit_learns_names():
    weights, truth, said = np.arange(1, 61), WORDS[TWO], WORDS[(MARGIN > 0) * 1]
    named = {"pos_label": "fraud", "sample_weight": weights}
    assert ff.f1(truth, said, **named) == pytest.approx(sk.f1_score(truth, said, **named))
    assert ff.average_precision(truth, -MARGIN, **named) == pytest.approx(
        sk.average_precision_score(truth, -MARGIN, **named)
    )


def test_ragged_sequences_in_lists_frames_and_files(tmp_path):
    cuts, path = [2, 2, 9, 30], tmp_path / "a.jsonl"
    columns = {"label": TAGS[THREE], "score": LOGITS}
    columns = {name: [part.tolist() for part in np.split(values, cuts)] for name, values in columns.items()}
    path.write_text(
        "".join(json.dumps({"label": a, "score": b}) + "\n" for a, b in zip(*columns.values(), strict=True))
    )
    options = {"flatten": True, "score_type": "logit", "classes": TAGS}
    results = [
        ff.evaluate("label", y_score="score", data=data, **options) for data in (pd.DataFrame(columns), path)
    ]
    for result in (ff.evaluate(columns["label"], y_score=columns["score"], **options), *results):
        assert result["log_loss"].value == pytest.approx(sk.log_loss(THREE, CHANCES))


@pytest.mark.parametrize(
    ("row", "message"), [('"[[0,1],[1,1]]","[[0,1],[1,1]]"', "one list"), ('"[0,1]",[0.1 0.9]', "as JSON")]
)
def test_cells_that_cannot_be_flattened(row, message, tmp_path):
    (tmp_path / "a.csv").write_text(f"label,score\n{row}\n")
    assert message in refusal(f"evaluate {tmp_path / 'a.csv'} --flatten")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ff.roc_auc(TWO, MARGIN, score_type="logits"), "must be 'probability', 'logit'"),
        (lambda: ff.roc_auc(TWO, MARGIN, score_type="probability"), r"in \[0, 1\]"),
        (lambda: ff.roc_auc(TWO, CHANCE, score_type="confidence"), "y_pred"),
        (lambda: ff.brier(TWO, CHANCE, score_type="higher"), "only their order"),
        (lambda: ff.log_loss([0, 1], [[math.inf, 0], [0, 1]], score_type="logit"), "no softmax"),
        (lambda: ff.ranking(TWO, CHANCE) + ff.ranking(TWO, CHANCE, score_type="lower"), "score_type"),
        (lambda: ff.accuracy([0, 1, -100], [0, 1, 1], ignore="-100"), "as it is written"),
        (lambda: ff.accuracy([9, 9], [0, 1], ignore=9), "nothing is left"),
        (lambda: ff.accuracy(["a", "b"], ["a", "Refuse"], abstain="refuse"), "as it is written"),
        (lambda: ff.accuracy(THREE, TOP, background=0), "no average"),
        (lambda: ff.accuracy([[0, 1], [1]], [[0], [1, 1]], flatten=True), "one answer"),
        (lambda: ff.f1(TWO, TWO, positive=1, pos_label=1), "Give one"),
        (lambda: ff.evaluate(SETS, y_score=CHANCES, threshold={"cat": 0.5}), "the labels are"),
        (lambda: ff.Accumulator(threshold=0.5), "keeps the scores"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ff.InputError, match=message):
        call()


def test_a_class_whose_rows_are_all_unanswered_is_still_a_class():
    found = ff.evaluate([0, 0, 1, 1, 2, 2], [0, 1, 1, 1, 9, 9], abstain=9)
    assert found.confusion.classes == [0, 1, 2]
    assert (found["accuracy"].value, found["answer_rate"].value) == pytest.approx((3 / 4, 4 / 6))
