import re

import pandas as pd
import pytest
from command_line import SMALL, as_json, refusal, run

import fourfold as ff

BOTH = "compare small.csv --score score --score new"


@pytest.fixture(autouse=True)
def perfect_answers(folder):
    rows = pd.read_csv(folder / "small.csv")
    rows.assign(called=rows.label).to_csv(folder / "small.csv", index=False)


def thresholds(line):
    return {name: model["threshold"] for name, model in as_json(line)["models"].items()}


def test_json_is_what_the_library_gives():
    assert as_json(BOTH) == ff.compare("label", y_score=["score", "new"], data="small.csv").to_dict()


def test_the_table_has_the_verdict_both_values_and_the_change():
    done = run(BOTH)
    assert done.stderr == "Going by the column names: --label label\n"
    assert "new shows no clear difference from score" in done.stdout
    # Three rows change, all for the better: McNemar's exact p is 2 / 2**3.
    assert re.search(r"^accuracy +0\.7000 +1\.0000 +\+0\.3000 +\[.*\] +0\.25$", done.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("flags", "baseline"),
    [
        ("--score new --score score", "new"),
        ("--score new,score", "new"),
        ("--score score --prediction called=called", "score"),
        ("--prediction called=called --score score", "called"),
    ],
)
def test_the_first_model_is_the_baseline(flags, baseline):
    assert as_json(f"compare small.csv {flags}")["baseline"] == baseline


def test_one_name_joins_a_models_scores_and_labels():
    models = as_json("compare small.csv --score a=score --score b=new --prediction a=called")["models"]
    assert models["a"]["metrics"]["accuracy"]["value"] == 1
    assert models["a"]["metrics"]["roc_auc"]["value"] == 19 / 25


def test_a_column_whose_name_has_an_equals_sign_is_that_column(folder):
    (folder / "grid.csv").write_text(SMALL.replace("score,new", "C=1,C=10"))
    line = "compare grid.csv --score C=1 --score C=10 --threshold C=10=0.25"
    assert thresholds(line) == {"C=1": 0.5, "C=10": 0.25}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--threshold 0.3", {"score": 0.3, "new": 0.3}),
        ("--threshold new=0.3", {"score": 0.5, "new": 0.3}),
        ("--threshold new=0.3 --threshold 0.7", {"score": 0.7, "new": 0.3}),
        ("--threshold 0.3 --threshold 0.7", {"score": 0.3, "new": 0.7}),
        ("--prediction called --threshold 0.3", {"score": 0.3, "new": 0.3, "called": None}),
    ],
)
def test_thresholds(flags, expected):
    assert thresholds(f"{BOTH} {flags}") == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--score score", "two or more models"),
        ("--score score --score score", "given twice"),
        ("--score score --score new --threshold old=0.3", "the models are 'score' and 'new'"),
        ("--score score --score new --threshold new=high", "NAME=number"),
        ("--score score --score new --threshold new=0.1 --threshold new=0.2", "Give each once"),
        ("--score score --score new --threshold 0.1 --threshold 0.2 --threshold 0.3", "Give each once"),
        ("--prediction a=called --prediction b=called --threshold 0.3", "applies to scores"),
    ],
)
def test_bad_input_names_the_cause(flags, expected):
    assert expected in refusal(f"compare small.csv {flags}")
