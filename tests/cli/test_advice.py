"""Whatever a message recommends must be safe to follow."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from command_line import as_json, refusal

import fourfold as ff

Y = np.array([1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0])
P = np.array([0.95, 0.9, 0.8, 0.7, 0.4, 0.6, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05])
CALLED = (P >= 0.5).astype(int)
NOISE = np.array([0.1, 0.9, 0.3, 0.7, 0.5, 0.2, 0.8, 0.4, 0.6, 0.15, 0.85, 0.55])
SEX = np.arange(12) % 2


def words(flags, yes="Yes", no="No"):
    return np.where(flags, yes, no)


@pytest.fixture
def advice(folder):
    def of(columns, flags="", command="evaluate"):
        pd.DataFrame(columns).to_csv(folder / "a.csv", index=False)
        return refusal(f"{command} a.csv {flags}")

    return of


@pytest.mark.parametrize(
    "columns",
    [
        {"predict": CALLED, "p0": 1 - P, "p1": P, "label": Y},
        {"predict": words(CALLED), "No": 1 - P, "Yes": P, "churn": words(Y)},
        {".pred_class": words(CALLED), ".pred_No": 1 - P, ".pred_Yes": P, "churn": words(Y)},
        {"prob_ok": 1 - P, "prob_fraud": P, "status": words(Y, "fraud", "ok")},
        {"sex": SEX, "share": NOISE, "outcome": Y, "risk": P},
        {"p_up": 0.5 + P / 4, "outcome": Y == 1, "is_correct": Y == 1},
        {"safe": 1 - P, "risky": P, "died": Y},
        {"confidence": np.maximum(P, 1 - P), "m": P, "kind": words(Y, "spam", "ham")},
        {
            "truth": words(Y, "POSITIVE", "NEGATIVE"),
            "label": words(CALLED, "POSITIVE", "NEGATIVE"),
            "score": np.maximum(P, 1 - P),
        },
    ],
)
def test_following_the_suggested_command_gives_the_right_auc(advice, columns):
    suggestion = shlex.split(advice(columns).splitlines()[-1])
    assert as_json("", *suggestion[1:])["metrics"]["roc_auc"]["value"] == pytest.approx(34 / 35)


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        ({"label-pre": CALLED, "label_gt": Y}, "--label label_gt --prediction label-pre"),
        (
            {"predictedClass": CALLED, "sex": words(SEX, "F", "M"), "ill": Y},
            "--label ill --prediction predictedClass",
        ),
        ({"a": CALLED, "b": Y}, "--label COLUMN --score COLUMN"),
        ({"sex": SEX, "died": Y, "risk": P}, "--label died --score risk"),
        ({"sex": SEX, "end": words(Y, "b", "a"), "risk": P}, "--label end --score risk --positive LABEL"),
        ({"label": Y, "sex": SEX, "share": NOISE, "age": 90 * P + 0.5}, "--label label --score COLUMN"),
        ({"label": Y, "p0": 1 - P}, "--label label --score COLUMN"),
        ({"label": Y, "prob_healthy": 1 - P}, "--label label --score COLUMN"),
        ({"pet": words(Y, "cat", "dog"), "m": P}, "--label pet --score m --positive LABEL"),
        ({"pet": words(Y, "cat", "dog"), "p_cat": P, "p_dog": 1 - P}, "--label pet --score 'p_*'"),
    ],
)
def test_a_column_is_suggested_only_on_evidence(advice, columns, flags):
    assert advice(columns).endswith(f"fourfold evaluate a.csv {flags}\n")


def test_the_suggestion_keeps_the_other_flags(advice):
    columns = {"status": words(Y, "fraud", "ok"), "p_ok": 1 - P, "p_fraud": P, "w": SEX + 1}
    message = advice(columns, "--positive ok --weight w --fold-case")
    assert message.endswith("--label status --score p_ok --positive ok --weight w --fold-case\n")


def test_a_flag_about_scores_is_not_blamed_on_a_column_that_nobody_named(folder):
    pd.DataFrame({"label": Y, "pred": CALLED, "score": P}).to_csv("a.csv", index=False)
    assert as_json("evaluate a.csv --threshold 0.35")["metrics"]["recall"]["value"] == 1


def test_a_trec_file_alone_asks_for_the_other(folder):
    (folder / "run").write_text("1 Q0 a 1 0.5 mine\n")
    assert "--join QRELS" in refusal("evaluate run")


@pytest.mark.parametrize(
    ("yes", "no", "named"),
    [
        *[(yes, no, True) for yes, no in [("POSITIVE", "NEGATIVE"), ("Y", "N"), ("malignant", "benign")]],
        *[
            (yes, no, True)
            for yes, no in [("toxic", "non-toxic"), ("default", "no default"), ("spam", "ham")]
        ],
        *[(yes, no, False) for yes, no in [("cat", "dog"), (2, 1), ("F", "M"), ("LABEL_1", "LABEL_0")]],
    ],
)
def test_a_positive_class_is_suggested_only_on_evidence(yes, no, named):
    expected = re.escape(f"such as positive={yes!r}" if named else "with positive=LABEL")
    truth = words(Y, yes, no).tolist()
    with pytest.raises(ff.InputError, match=expected):
        ff.roc_auc(truth, P)
    with pytest.raises(ff.InputError, match=expected):
        _ = ff.confusion(truth, truth).recall


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        (Y, CALLED + 1),
        (Y, 2 * CALLED - 1),
        (2 * Y - 1, CALLED),
        (Y + 1, CALLED),
        (words(Y, "cat", "dog"), words(CALLED, "LABEL_1", "LABEL_0")),
    ],
)
def test_other_codes_are_not_called_wrong_answers(advice, truth, predicted):
    message = advice({"label": truth, "pred": predicted})
    assert "Recode one" in message
    assert "wrong answer" not in message


def test_a_stray_answer_may_still_count_as_wrong(advice):
    assert "--classes 0 --classes 1" in advice({"label": [*Y] * 3, "pred": [2, *CALLED[1:]] * 3})
    assert "wrong answer" not in advice({"label": [*Y] * 3, "pred": [2] * 36})


@pytest.mark.parametrize("ids", [{"id": range(12)}, {}])
def test_truth_and_answers_side_by_side_are_led_to_a_join(ids):
    pd.DataFrame(ids | {"label": Y}).to_csv("truth.csv", index=False)
    pd.DataFrame(ids | {"score": P}).to_csv("new.csv", index=False)
    on = re.search(r"as --join, with (.*)\.", refusal("evaluate truth.csv new.csv"))[1]
    found = as_json(f"evaluate truth.csv --join new.csv {on}")
    assert found["metrics"]["roc_auc"]["value"] == pytest.approx(34 / 35)


def test_trec_files_side_by_side_are_led_to_a_join(folder):
    (folder / "qrels").write_text("1 0 a 1\n")
    (folder / "run").write_text("1 Q0 a 1 2.0 new\n")
    assert "as --join." in refusal("evaluate qrels run")


def test_the_suggestion_for_a_file_of_truth_beside_those_of_models():
    for name, columns in {"truth": {"label": Y}, "old": {"score": P}, "new": {"score": Y / 2 + 0.2}}.items():
        pd.DataFrame({"id": range(12), **columns}).to_csv(f"{name}.csv", index=False)
    suggestion = shlex.split(refusal("compare truth.csv old.csv new.csv --on id").splitlines()[-1])
    (change,) = as_json("", *suggestion[1:])["differences"].values()
    assert change["roc_auc"]["value"] == pytest.approx(1 / 35)


def test_the_suggestion_for_a_pilot_is_a_plan():
    pd.DataFrame({"died": Y, "risk": P}).to_csv("a.csv", index=False)
    typed = "plan roc_auc --pilot a.csv --margin 0.05"
    suggestion = shlex.split(refusal(typed).splitlines()[-1])
    assert as_json("", *suggestion[1:]) == as_json(f"{typed} --label died --score risk")
