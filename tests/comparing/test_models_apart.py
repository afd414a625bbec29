"""Models in long form, or in a file each, give what their columns side by side give."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import as_json, refusal, run

import fourfold as ff

RNG = np.random.default_rng(0)
LABEL = np.arange(80) % 2
SCORES = {name: (gap * LABEL + RNG.random(80)) / 2 for name, gap in {"main": 0.2, "branch": 0.7}.items()}
CASES = pd.DataFrame({"id": [f"c{k}" for k in range(80)], "label": LABEL, "site": ["n"] * 30 + ["s"] * 50})
EACH = {name: CASES.assign(score=scores) for name, scores in SCORES.items()}
LONG = pd.concat([EACH["main"].assign(model="main"), EACH["branch"][::-1].assign(model="branch")])
WIDE = ff.compare(LABEL, y_score=SCORES)["branch"]["roc_auc"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in {
        **EACH,
        "long": LONG,
        "truth": CASES,
        "answers": LONG[["id", "model", "score"]],
    }.items():
        frame.to_csv(f"{name}.csv", index=False)


def assert_same(got, expected=WIDE):
    got = got if isinstance(got, dict) else {name: getattr(got, name) for name in ("value", "low", "p_value")}
    assert (got["value"], got["low"], got["p_value"]) == pytest.approx(
        (expected.value, expected.low, expected.p_value)
    )


def change(line, model="branch", metric="roc_auc"):
    return as_json(f"compare {line}")["differences"][model][metric]


@pytest.mark.parametrize(
    "options",
    [
        {"data": LONG, "model": "model"},
        {"data": "long.csv", "model": "model"},
        {"data": ["main.csv", "branch.csv"]},
        {"data": EACH},
        {"data": CASES, "join": "answers.csv", "model": "model"},
        {"data": "answers.csv", "join": CASES, "model": "model"},
    ],
)
def test_in_python(options):
    assert_same(ff.compare("label", y_score="score", on="id", **options)["branch"]["roc_auc"])
    board = ff.leaderboard("label", y_score="score", on="id", **options)
    assert (board.best, board.contenders) == ("branch", ["branch"])


@pytest.mark.parametrize(
    "line",
    [
        "main.csv branch.csv --on id",
        "main.csv branch.csv --on row_number",
        "long.csv --model model --on id --score score",
        "truth.csv --join answers.csv --model model --on id",
        "truth.csv --join main.csv --join branch.csv --on id --label label --score score",
    ],
)
def test_on_the_command_line(line):
    assert_same(change(line))
    assert "branch" in run(f"leaderboard {line}").stdout


@pytest.mark.parametrize("files", ["long.csv", "main.csv branch.csv"])
def test_the_suggested_command_tells_the_models_apart(files):
    assert_same(change(refusal(f"compare {files}").rpartition("fourfold compare")[2]))
    assert as_json(refusal(f"leaderboard {files}").rpartition("fourfold ")[2])["best"] == "branch"


def test_a_gate_against_main():
    run("compare main.csv branch.csv --on id --require 'roc_auc.low > 0'")
    run("compare branch.csv main.csv --on id --require 'roc_auc.low > -0.01'", status=1)


def test_another_baseline():
    got = change("long.csv --model model --on id --score branch=branch.score --score main=main.score", "main")
    assert got["value"] == pytest.approx(-WIDE.value)


@pytest.mark.parametrize(
    "line", ["main.csv branch.csv", "long.csv --model model", "truth.csv --join main.csv --join branch.csv"]
)
def test_with_a_condition(line):
    south = ff.compare(LABEL[30:], y_score={name: scores[30:] for name, scores in SCORES.items()})
    assert_same(change(f"{line} --on id --where \"site = 's'\""), south["branch"]["roc_auc"])


def test_a_folder_of_parts_for_each_model():
    for name, frame in EACH.items():
        Path(name).mkdir()
        frame[:50].to_parquet(f"{name}/part-0.parquet"), frame[50:].to_parquet(f"{name}/part-1.parquet")
    assert_same(change("main branch --on id"))


def test_tables_that_do_not_agree_are_refused():
    EACH["branch"].assign(label=1 - LABEL).to_csv("other.csv", index=False)
    assert "disagree on 'label'" in refusal("compare main.csv other.csv --on id")
    LONG[:-2].to_csv("short.csv", index=False)
    assert "branch.score" in refusal("compare short.csv --model model --on id")
    assert as_json("compare short.csv --model model --on id --missing drop")["rows"] == 78
    assert "has 1 value" in refusal("compare long.csv --model model --on id --where \"model = 'main'\"")


def test_trec_runs():
    Path("qrels.txt").write_text("1 0 a 1\n2 0 c 1\n")
    Path("old.txt").write_text("1 Q0 z 1 2.0 old\n1 Q0 a 2 1.0 old\n2 Q0 y 1 1.0 old\n")
    Path("new.txt").write_text("1 Q0 a 1 2.0 new\n2 Q0 x 1 2.0 new\n2 Q0 c 2 1.0 new\n")
    got = change("qrels.txt --join old.txt --join new.txt --metric mrr", "new", "mrr")
    assert got["value"] == (1 + 1 / 2) / 2 - (1 / 2 + 0) / 2


class TestLineByLine:
    LINE = "evaluate truth.csv --join scores.csv --on row_number"

    def auc(self, more=""):
        return as_json(f"{self.LINE} {more}")["metrics"]["roc_auc"]["value"]

    def test_it_is_offered_and_right(self):
        EACH["main"][["score"]].to_csv("scores.csv", index=False)
        assert "--on row_number" in refusal("evaluate truth.csv --join scores.csv")
        assert self.auc() == ff.roc_auc(LABEL, SCORES["main"])

    @pytest.mark.parametrize("first", [0, 30])
    def test_answers_for_all_rows_or_for_those_kept(self, first):
        EACH["main"][["score"]][first:].to_csv("scores.csv", index=False)
        assert self.auc("--where \"site = 's'\"") == ff.roc_auc(LABEL[30:], SCORES["main"][30:])

    def test_a_lost_line_is_refused(self):
        EACH["main"][["score"]][1:].to_csv("scores.csv", index=False)
        assert "80 rows and scores.csv has 79" in refusal(f"{self.LINE} --missing drop")
