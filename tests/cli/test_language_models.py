"""Answers as a language model leaves them: in JSON Lines, nested, and often not one of the classes."""

import json

import numpy as np
import pytest
from command_line import as_json, refusal, run

import fourfold as ff

TRUTH = ["cat", "cat", "cat", "dog", "dog", "fox", "fox", "fox"]
ANSWERS = ["cat", None, "", "dog", " \n", "fox", "I cannot say", "dog"]
CLASSES = "--classes cat,dog,fox"


def save(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture(autouse=True)
def answers(folder):
    rows = enumerate(zip(TRUTH, ANSWERS, strict=True))
    save(
        folder / "run.jsonl",
        [{"id": n, "gold": t, "reply": a and {"text": a, "sure": n / 10}} for n, (t, a) in rows],
    )


def test_the_refusal_of_an_empty_answer_offers_to_count_it_as_wrong(folder):
    assert "--missing invalid" in refusal(f"evaluate run.jsonl --prediction reply.text {CLASSES}")
    assert "--missing invalid" not in refusal("evaluate run.jsonl --label reply.text --prediction gold")
    assert "List them as --classes" in refusal("evaluate run.jsonl --prediction reply.text --missing invalid")


def test_empty_answers_count_as_wrong():
    line = f"evaluate run.jsonl --prediction reply.text {CLASSES} --missing invalid"
    result = as_json(line)
    assert (result["rows"], result["metrics"]["accuracy"]["value"]) == (8, 3 / 8)
    assert result["invalid"] == [{"answer": "", "count": 3}, {"answer": "I cannot say", "count": 1}]
    assert "4 rows (50%): empty (3), 'I cannot say' (1)." in result["notes"][1]
    run(f"{line} --wrong-rows wrong.csv")
    assert np.loadtxt("wrong.csv", int, delimiter=",", skiprows=1, usecols=1).tolist() == [2, 3, 5, 7, 8]


@pytest.mark.parametrize("gap", [None, np.nan])
def test_an_empty_answer_is_wrong_for_either_of_two_classes(gap):
    result = ff.evaluate([1, 1, 0, 0, 0], [1, gap, gap, gap, 0], classes=[0, 1], missing="invalid")
    assert result.confusion == ff.Confusion(tp=1, fp=2, fn=1, tn=1)


def test_a_model_that_never_answers_is_always_wrong():
    models = {"a": TRUTH, "b": [None] * 8}
    assert (
        ff.compare(TRUTH, models, classes=["cat", "dog", "fox"], missing="invalid")["b"]["accuracy"].value
        == -1
    )


def test_a_missing_truth_is_still_an_error():
    with pytest.raises(ff.InputError, match="y_true has a missing value"):
        ff.evaluate([1, None, 0], [1, 0, None], classes=[0, 1], missing="invalid")


def test_stray_answers_do_not_bury_the_classes(folder):
    strays = ["ant", "bee", "eel", "elk"]
    save(folder / "s.jsonl", [{"gold": t, "pred": a} for t, a in zip(TRUTH, TRUTH[:4] + strays, strict=True)])
    table = run("evaluate s.jsonl").stdout.partition("Each class")[2].partition("Confusion matrix")[0]
    assert "Not listed: 4 classes with no true rows" in table
    assert [name for name in ("cat", "fox", *strays) if name in table] == ["cat", "fox"]


def test_the_columns_to_choose_from_include_nested_ones(folder):
    (folder / "run.jsonl").write_text((folder / "run.jsonl").read_text() * 3)
    assert "'reply.text' and 'reply.sure'" in refusal("evaluate run.jsonl")


def test_two_runs_are_compared_by_a_join(folder):
    save(folder / "best.jsonl", [{"id": n, "reply": {"text": t}} for n, t in enumerate(TRUTH)])
    assert "--on" in refusal("compare run.jsonl best.jsonl --prediction reply.text")
    models = "--prediction old=run.reply.text --prediction new=best.reply.text"
    result = as_json(f"compare run.jsonl --join best.jsonl --on id {models} {CLASSES} --missing invalid")
    assert result["differences"]["new"]["accuracy"]["value"] == 5 / 8


def test_nested_scores_bind_by_name_and_a_key_with_a_dot_comes_first(folder):
    scores = [{"dog": 0.1, "cat": 0.9}, {"dog": 0.8, "cat": 0.2}]
    save(
        folder / "p.jsonl",
        [{"a": {"b": "?"}, "a.b": t, "p": p} for t, p in zip(("cat", "dog"), scores, strict=True)],
    )
    assert (
        as_json("evaluate p.jsonl --label a.b --score 'p.*' --positive cat")["metrics"]["accuracy"]["value"]
        == 1
    )
