"""Graded answers, against counts made by hand and every choice of k attempts."""

import pickle
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_line import as_json, refusal, run

import fourfold as ff

OLD = {"a": [1, 0, 0, 0], "b": [1, 1], "c": [0, 0, 0], "d": [1, 1, 0]}
NEW = {"d": [1, 1], "c": [1, 0], "b": [1, 1], "a": [0, 1]}
OLD_MEAN, NEW_MEAN = (1 / 4 + 1 + 0 + 2 / 3) / 4, 3 / 4


def table(attempts, **constant):
    rows = [(task, n, each, task < "c") for task, own in attempts.items() for n, each in enumerate(own)]
    return pd.DataFrame(rows, columns=["task", "trial", "reward", "easy"]).assign(**constant)


LONG = pd.concat([table(OLD, model="old"), table(NEW, model="new")], ignore_index=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"old": table(OLD), "new": table(NEW), "long": LONG}.items():
        rows.to_csv(f"{name}.csv", index=False)


def test_the_estimators_are_means_over_every_choice_of_attempts():
    draw = np.random.default_rng(0)
    attempts = [(draw.random(draw.integers(3, 9)) < draw.random()).tolist() for _ in range(40)]
    for k in (1, 2, 3):
        result = ff.evaluate(outcome=attempts, k=k)
        for name, rule in {"pass_at_k": any, "pass_all_k": all}.items():
            expected = np.mean([np.mean([*map(rule, combinations(own, k))]) for own in attempts])
            assert result[name].value == pytest.approx(expected)
    assert result["mean"].value == pytest.approx(np.mean([*map(np.mean, attempts)]))


def test_many_attempts_do_not_overflow():
    attempts = np.zeros((2, 5000))
    attempts[:, 0] = 1
    assert ff.evaluate(outcome=attempts, metrics="pass_at_k(1000)")["pass_at_k(1000)"].value == pytest.approx(
        0.2
    )


FORMS = {
    "lists": {"outcome": [*OLD.values()]},
    "named lists": {"outcome": pd.Series(OLD), "query": [*OLD]},
    "columns": {"outcome": table(OLD).reward, "query": table(OLD).task},
    "booleans": {"outcome": table(OLD).reward.to_numpy() > 0, "query": table(OLD).task.tolist()},
    "words": {"outcome": table(OLD).reward.map({1: "PASS", 0: " fail"}), "query": table(OLD).task},
    "a label": {
        "outcome": table(OLD).reward.map({1: "safe", 0: "leak"}),
        "query": table(OLD).task,
        "positive": "safe",
    },
    "shuffled": {"outcome": "reward", "query": "task", "data": table(OLD).sample(frac=1, random_state=0)},
    "polars": {"outcome": "reward", "query": "task", "data": pl.DataFrame(table(OLD).to_dict("list"))},
    "file": {"outcome": "reward", "query": "task", "data": "old.csv"},
    "padded": {"outcome": np.array([[*own, np.nan, np.nan][:4] for own in OLD.values()]), "missing": "drop"},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_question_counts_once(form):
    result = ff.evaluate(**FORMS[form])
    assert (result.kind, result.rows, [*result]) == ("outcome", 4, ["mean"])
    assert result["mean"].value == pytest.approx(OLD_MEAN)
    assert result["mean"].low == pytest.approx(ff.evaluate(outcome=[1 / 4, 1, 0, 2 / 3])["mean"].low)
    assert "Each question counts once. Attempts at each: 2 to 4." in result.notes


@pytest.mark.parametrize(
    "cells", ["pass,fail,pass,pass", "True,False,True,True", "1,0.5,.5,1.0", "yes,no,yes,yes"]
)
def test_a_files_column(cells):
    Path("one.csv").write_text("\n".join(["grade", *cells.split(",")]))
    assert as_json("evaluate one.csv --outcome grade")["metrics"]["mean"]["value"] == 0.75


def test_a_files_passing_label():
    Path("one.csv").write_text("stars\n5\n4\n5\n1\n")
    assert "--positive" in refusal("evaluate one.csv --outcome stars")
    assert as_json("evaluate one.csv --outcome stars --positive 5")["metrics"]["mean"]["value"] == 0.5


def test_a_gap_is_dropped_or_failed_only_when_asked():
    attempts = [[1, None], [0, 1], [np.nan]]
    with pytest.raises(ff.InputError, match="no outcome at position 0"):
        ff.evaluate(outcome=attempts)
    dropped, failed = (ff.evaluate(outcome=attempts, missing=how) for how in ("drop", "invalid"))
    assert (dropped.rows, dropped["mean"].value, failed.rows) == (2, 0.75, 3)
    assert failed["mean"].value == pytest.approx(1 / 3)
    assert "Left out: 2 of 5 attempts with no outcome." in dropped.notes


PAIRS = {
    "lists": {"outcome": {"old": [*OLD.values()], "new": [NEW[task] for task in OLD]}},
    "own questions": {
        "outcome": {"old": table(OLD).reward, "new": table(NEW).reward},
        "query": {"old": table(OLD).task, "new": table(NEW).task},
    },
    "long": {"outcome": "reward", "query": "task", "model": "model", "data": LONG},
    "long, on": {"outcome": "reward", "on": "task", "model": "model", "data": "long.csv"},
    "files": {"outcome": "reward", "query": "task", "data": ["old.csv", "new.csv"]},
    "frames": {"outcome": "reward", "query": "task", "data": {"old": table(OLD), "new": table(NEW)}},
}


@pytest.mark.parametrize("form", PAIRS)
def test_models_are_paired_by_question(form):
    found = ff.compare(**PAIRS[form])["new"]["mean"]
    by_hand = ff.compare(outcome=pd.DataFrame({"old": [1 / 4, 1, 0, 2 / 3], "new": [1 / 2, 1, 1 / 2, 1]}))
    assert found.value == pytest.approx(NEW_MEAN - OLD_MEAN)
    assert found.low == pytest.approx(by_hand["new"]["mean"].low)
    assert ff.leaderboard(**PAIRS[form]).best == "new"


@pytest.mark.parametrize(
    "line",
    [
        "old.csv new.csv --outcome reward --query task",
        "old.csv new.csv --outcome reward --on task",
        "long.csv --model model --outcome reward --query task",
        "wide.csv --outcome old --outcome new",
        "wide.csv --outcome old,new",
        "wide.csv --outcome '*'",
        "wide.csv --outcome old=old --outcome new",
    ],
)
def test_the_commands(line):
    Path("wide.csv").write_text(f"old,new\n0.25,0.5\n1,1\n0,0.5\n{2 / 3},1\n")
    assert as_json(f"compare {line}")["differences"]["new"]["mean"]["value"] == pytest.approx(
        NEW_MEAN - OLD_MEAN
    )
    assert as_json(f"leaderboard {line}")["best"] == "new"
    run(f"compare {line} --require 'mean > 0.3'", status=1)


def test_a_question_that_one_model_lacks_is_an_error_unless_dropped():
    rows = {"outcome": "reward", "query": "task", "model": "model", "data": LONG.iloc[:-2]}
    with pytest.raises(ff.InputError, match=r"new has no outcome for 1 question \('a'\)"):
        ff.compare(**rows)
    result = ff.compare(**rows, missing="drop")
    assert (result.rows, result.models["old"]["mean"].value) == (3, pytest.approx(5 / 9))
    assert "Dropped for every model: 1 question that new lacks." in result.notes


def test_slices_weights_and_counts_are_of_questions():
    rows = table(OLD).assign(weight=lambda rows: 1 + 2 * rows.easy)
    named = ff.evaluate(outcome="reward", query="task", by="easy", weights="weight", data=rows)
    given = ff.evaluate(
        outcome=[*OLD.values()], by={"easy": [True, True, False, False]}, weights=[3, 3, 1, 1]
    )
    for result in (named, given):
        assert result["mean"].value == pytest.approx((3 / 4 + 3 + 2 / 3) / 8)
        assert [result.slices[key]["mean"].value for key in (True, False)] == pytest.approx([5 / 8, 1 / 3])
    counted, listed = ff.evaluate(outcome=[1, 0], counts=[42, 58]), ff.evaluate(outcome=[1] * 42 + [0] * 58)
    assert counted["mean"].high == pytest.approx(listed["mean"].high)
    assert "100 questions" in str(counted)


def test_copies_of_a_question_in_its_cluster_add_nothing():
    passed = np.arange(200) % 3 == 0
    alone = ff.evaluate(outcome=passed)["mean"]
    copied = ff.evaluate(outcome=passed.repeat(5), cluster=np.arange(200).repeat(5))["mean"]
    assert copied.high - copied.low == pytest.approx(alone.high - alone.low, rel=0.1)


def planted():
    draw = np.random.default_rng(1)
    rows = pd.DataFrame(
        {"task": np.arange(600), "topic": draw.choice(list("abcd"), 600), "size": draw.random(600)}
    )
    rows = rows.loc[rows.index.repeat(3)].reset_index(drop=True).assign(seconds=draw.random(1800))
    return rows.assign(
        old=draw.random(1800) < 0.8, new=draw.random(1800) < np.where(rows.topic == "c", 0.4, 0.8)
    )


def test_the_search_finds_a_planted_slice():
    (rows := planted()).drop(columns="old").to_csv("planted.csv", index=False)
    searches = [
        ff.find_slices(outcome="new", query="task", data="planted.csv"),
        ff.find_slices(
            outcome=rows.new, query=rows.task, features=rows[["topic", "size"]], metric="pass_all_k(2)"
        ),
        ff.find_slices(outcome=["old", "new"], query="task", features=["topic", "size"], data=rows),
    ]
    for found in searches:
        assert (found[0].where, found[0].rows) == ({"topic": "c"}, (rows.topic == "c").sum() // 3)
        assert "topic" in found.to_html()
    assert as_json("find-slices planted.csv --outcome new --query task")["features"] == ["topic", "size"]


def test_plans():
    """1.96² × 0.25 / 0.05² is 384."""
    halves = ff.evaluate(outcome=[0, 1] * 200)
    assert ff.plan("mean", pilot=halves, margin=0.05).queries == pytest.approx(384, rel=0.03)
    assert " questions to measure mean" in str(ff.plan("mean", pilot=halves, margin=0.05))
    assert ff.plan("mean", expected=0.5, margin=0.05).rows == pytest.approx(384, rel=0.03)
    planted().to_csv("planted.csv", index=False)
    line = "plan mean --pilot planted.csv --query task --difference 0.05 --outcome old --outcome new"
    pilot = ff.compare(outcome=["old", "new"], query="task", data="planted.csv")
    assert as_json(line)["queries"] == ff.plan("mean", pilot=pilot, difference=0.05).queries
    with pytest.raises(ff.InputError, match="pilot="):
        ff.plan("pass_at_k(2)", expected=0.5, margin=0.05)


def test_every_view():
    result = ff.evaluate(outcome="reward", query="task", by="easy", data="old.csv", k=2, interval="bootstrap")
    assert result.to_dict()["input"] == {
        "data": ["old.csv"],
        "outcome": "reward",
        "by": "easy",
        "query": "task",
    }
    assert result.flat()["pass_all_k"] == pytest.approx((1 + 1 / 3) / 4)
    assert result.gaps("mean", reference="False")["True"].value == pytest.approx(5 / 8 - 1 / 3)
    assert "4 questions, k = 2" in str(result)
    assert "quer" not in str(result) + result.methods()
    given = ff.evaluate(outcome=[*OLD.values()], cluster=list("xxyz"))
    for each in (result, given, ff.compare(**PAIRS["long"], by="easy")):
        assert "4 questions" in each.to_html()
        assert "4 questions" in each.methods()
        assert "\\u0000" not in str(each.to_dict()) + each.to_html()
        assert str(pickle.loads(pickle.dumps(each))) == str(each)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "or how well each answer went as outcome="),
        ({"data": "old.csv"}, "or how well each answer went as outcome="),
        ({"outcome": []}, "no rows"),
        ({"outcome": [[1], []]}, "no attempt at position 1"),
        ({"outcome": [0, 1, 7]}, "has 7 at position 2"),
        ({"outcome": [0, -0.1]}, "has -0.1 at position 1"),
        ({"outcome": ["pass", "maybe"]}, "has 'maybe' at position 1"),
        ({"outcome": ["a", "b"], "positive": "A"}, "No outcome is 'A'"),
        ({"outcome": [0, 1], "y_true": [0, 1]}, "takes the place of"),
        ({"outcome": [0, 1], "query": [1]}, "lengths differ"),
        ({"outcome": [0, 1], "cluster": [1]}, "lengths differ"),
        ({"outcome": [0, 1], "query": [1, None]}, "question in query is empty at position 1"),
        ({"outcome": [0, 1], "threshold": 0.5}, "threshold= does not apply"),
        ({"outcome": [0, 1], "metrics": "f1"}, "The metrics are mean, pass_at_k and pass_all_k"),
        ({"outcome": [0, 1], "metrics": {"own": len}}, "no truth or prediction"),
        ({"outcome": [0, 1], "k": 2}, "with query="),
        ({"outcome": {"a": [0], "b": [1]}}, "Give them to compare"),
        (FORMS["columns"] | {"k": 3}, "fewer for 1 question: 'b'. Use a k of at most 2"),
        ({"outcome": [[1, 0], [1, 0.5]], "query": ["x", "y"], "k": 2}, "partial credit for 1 question: 'y'"),
        (FORMS["file"] | {"cluster": "trial"}, "both about the question 'a'"),
        (FORMS["file"] | {"query": np.arange(12)}, "must name a column"),
        (FORMS["file"] | {"query": None}, "Add query='task'"),
        (FORMS["file"] | {"data": LONG}, "give compare or leaderboard model='model' and query='task'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.evaluate(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": [0, 1]}, "two or more models"),
        ({"outcome": {"a": [0, 1], "b": [1]}}, "cannot pair them"),
        ({"outcome": {"a": pd.Series([0, 1]), "b": pd.Series([0, 1], [1, 0])}}, "in another order"),
        (PAIRS["frames"] | {"query": None}, "Name the column of the questions"),
        (PAIRS["own questions"] | {"query": {"old": table(OLD).task}}, "no questions for the model 'new'"),
    ],
)
def test_refusals_to_compare(options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.compare(**options)


@pytest.mark.simulation
@pytest.mark.parametrize("rate", [0.03, 0.5, 0.97])
def test_intervals_cover_from_thirty_questions(rate):
    """Each question has a chance of its own, from a beta distribution whose parameters add to 1."""
    draw, square = np.random.default_rng(0), rate * (rate + 1) / 2
    truths = {"mean": rate, "pass_at_k": 2 * rate - square, "pass_all_k": square}
    samples = (draw.random((30, 4)) < draw.beta(rate, 1 - rate, (30, 1)) for _ in range(500))
    results = [ff.evaluate(outcome=each, k=2) for each in samples]
    for name, truth in truths.items():
        assert np.mean([each[name].low <= truth <= each[name].high for each in results]) >= 0.92
