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
SEX = np.arange(12) % 2


def words(flags, yes="Yes", no="No"):
    return np.where(flags, yes, no)


def filled(line, *columns):
    return line.replace("COLUMN", "{}").format(*columns)


@pytest.fixture
def advice(folder):
    def of(columns, flags="", command="evaluate"):
        pd.DataFrame(columns).to_csv(folder / "a.csv", index=False)
        return refusal(f"{command} a.csv {flags}")

    return of


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        ({"a": CALLED, "b": Y}, "--label COLUMN --score COLUMN"),
        ({"label": Y, "p0": 1 - P, "p1": P}, "--label label --score COLUMN"),
        ({"sex": SEX, "died": Y, "score": P}, "--label COLUMN --score score"),
    ],
)
def test_only_columns_with_usual_names_are_filled_in(advice, columns, flags):
    assert advice(columns).endswith(f"fourfold evaluate a.csv {flags}\n")


def test_graded_answers_are_led_to_their_flag(advice):
    assert "need only --outcome" in advice({"task": range(12), "reward": Y})
    assert as_json("evaluate a.csv --outcome reward")["metrics"]["mean"]["value"] == pytest.approx(5 / 12)
    assert "--outcome" not in advice({"task": range(12), "reward": Y}, command="threshold")


def test_the_suggestion_keeps_the_other_flags(advice):
    columns = {"status": words(Y, "fraud", "ok"), "p_ok": 1 - P, "p_fraud": P, "w": SEX + 1}
    message = advice(columns, "--positive ok --weight w --fold-case")
    assert message.endswith(
        "evaluate a.csv --positive ok --weight w --fold-case --label COLUMN --score COLUMN\n"
    )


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
    line = refusal("compare truth.csv old.csv new.csv --on id").splitlines()[-1]
    suggestion = shlex.split(filled(line, "old.score", "new.score"))
    (change,) = as_json("", *suggestion[1:])["differences"].values()
    assert change["roc_auc"]["value"] == pytest.approx(1 / 35)


def test_the_suggestion_for_a_pilot_is_a_plan():
    pd.DataFrame({"died": Y, "risk": P}).to_csv("a.csv", index=False)
    typed = "plan roc_auc --pilot a.csv --margin 0.05"
    suggestion = shlex.split(filled(refusal(typed).splitlines()[-1], "died", "risk"))
    assert as_json("", *suggestion[1:]) == as_json(f"{typed} --label died --score risk")


def test_the_suggestion_for_models_in_long_form():
    rows = {"id": [*range(12)] * 2, "model": ["old"] * 12 + ["new"] * 12, "label": [*Y] * 2}
    pd.DataFrame(rows | {"score": [*P, *(Y / 2 + 0.2)]}).to_csv("a.csv", index=False)
    suggestion = shlex.split(refusal("compare a.csv").splitlines()[-1])
    assert as_json("", *suggestion[1:])["differences"]["new"]["roc_auc"]["value"] == pytest.approx(1 / 35)
