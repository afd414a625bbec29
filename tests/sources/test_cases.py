"""Rows that are not distinct, held-out cases are refused, and the advice leads to the right number."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from command_line import as_json, refusal, run
from sklearn.metrics import roc_auc_score

import fourfold as ff
from fourfold.sources.files import Files
from fourfold.sources.frames import Frame


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cases(seed=0, rows=60, **more):
    label = np.arange(rows) % 2
    score = (label / 2 + np.random.default_rng(seed).random(rows)) / 1.5
    return pd.DataFrame({"id": np.arange(rows), "label": label, "score": score, **more})


def stacked(column, values, rows=60):
    return pd.concat(
        [cases(seed, rows, **{column: value}) for seed, value in enumerate(values)], ignore_index=True
    )


def saved(frame, name="a.csv"):
    frame.to_csv(name, index=False)
    return name


def true_auc(rows):
    return pytest.approx(roc_auc_score(rows["label"], rows["score"]))


def offered(message, flag):
    return shlex.split(re.search(rf"""{flag} ("[^"]*"|'[^']*'|[\w,.]*\w)+""", message)[0])


def auc(*flags):
    return as_json("evaluate a.csv", *flags)["metrics"]["roc_auc"]


@pytest.mark.parametrize("column", ["model", "filter", "Model Name", ".config"])
def test_stacked_models(column):
    message = refusal(f"evaluate {saved(stacked(column, ['old', 'new']))}")
    assert auc(*offered(message, "--where"))["value"] == true_auc(cases(1))
    change = as_json("compare a.csv", *offered(message, "--model"), *offered(message, "--on"))["differences"][
        "new"
    ]
    assert change["roc_auc"]["value"] + roc_auc_score(cases(0)["label"], cases(0)["score"]) == true_auc(
        cases(1)
    )
    assert len(as_json("evaluate a.csv", "--by", column)["slices"]) == 2
    assert as_json("evaluate a.csv --cluster id")["rows"] == 120


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, saved, lambda frame: frame.to_dict("list")])
@pytest.mark.parametrize("call", [ff.evaluate, ff.find_slices])
def test_files_and_frames(form, call):
    with pytest.raises(ff.InputError, match=r"once for each 'model'.*model = 'new'"):
        call("label", y_score="score", data=form(stacked("model", ["old", "new"])[:-5]))


@pytest.mark.parametrize(
    "line", ["threshold --maximize f1", "summarize -o a.ffs", "plan roc_auc --margin 0.1 --pilot"]
)
def test_other_commands(line):
    assert "--model model" in refusal(f"{line} {saved(stacked('model', ['old', 'new']))}")


def test_large_parts_on_disk():
    for name, part in stacked("model", ["old", "new"], 40_000).groupby("model"):
        Path(f"out/model={name}").mkdir(parents=True)
        part.drop(columns="model").sample(frac=1, random_state=len(part) + ord(name[0])).to_parquet(
            f"out/model={name}/part.parquet"
        )
    with pytest.raises(ff.InputError, match="once for each 'model'"):
        ff.evaluate("label", y_score="score", data="out", memory_limit="10MB")


def test_a_case_that_takes_two_columns_to_name():
    rows = stacked("model", ["old", "new"])
    rows = rows.assign(user_id=rows["id"] // 6, item_id=rows["id"] % 6).drop(columns="id")
    assert "--on user_id,item_id" in refusal(f"evaluate {saved(rows)}")


def test_repeated_cross_validation():
    rows = stacked("repeat", [1, 2, 3])
    rows["fold"] = (rows["id"] // 2 + rows["repeat"] * (rows["id"] // 10)) % 5
    right = ff.evaluate("label", y_score="score", fold="fold", run="repeat", cluster="id", data=rows)[
        "roc_auc"
    ]
    for flags in ("", "--fold fold", "--fold fold --cluster id"):
        advice = re.search(r"Add (.*?)\.", refusal(f"evaluate {saved(rows)} {flags}"))[1]
        assert auc(*flags.split(), *re.sub(",| and", "", advice).split())["low"] == pytest.approx(right.low)
    saved(rows.assign(fold=rows["fold"] + 10 * rows["repeat"]).drop(columns="repeat"))
    assert "Add --cluster id." in refusal("evaluate a.csv --fold fold")


@pytest.mark.parametrize("column", ["split", "set", "partition"])
def test_training_rows(column):
    rows = cases(**{column: ["train"] * 30 + ["dev"] * 10 + ["test"] * 20})
    assert auc(*offered(refusal(f"evaluate {saved(rows)}"), "--where"))["value"] == true_auc(rows[40:])
    assert auc("--by", column)["value"] == true_auc(rows)
    assert auc("--where", f"{column} <> 'dev'")["value"] == true_auc(rows.drop(range(30, 40)))
    run(f"evaluate a.csv --by {column} --wrong-rows wrong.csv")


def test_training_rows_that_a_join_leaves_out():
    rows = cases(split=["train"] * 40 + ["test"] * 20)
    saved(rows.drop(columns="score"))
    assert "--where" in refusal(f"evaluate a.csv --on id --join {saved(rows[['id', 'score']], 'b.csv')}")
    saved(rows[["id", "score"]][40:], "b.csv")
    for flags in (["--missing", "drop"], ["--where", "split = 'test'"]):
        assert auc("--join", "b.csv", "--on", "id", *flags)["value"] == true_auc(rows[40:])


def test_rows_in_no_fold():
    rows = cases(fold=np.arange(60) // 20 - 1)
    assert auc(*offered(refusal(f"evaluate {saved(rows)} --fold fold"), "--where"))["value"] == true_auc(
        rows[20:]
    )


@pytest.mark.parametrize(
    "text",
    [
        '"","actual","predicted","Freq"\n1,0,0,90\n2,0,1,2\n3,1,0,5\n4,1,1,40\n',
        "label,pred,count\na,a,100\nb,b,20\nc,c,10\nd,a,7\n",
        "site,label,pred,n\nx,0,0,50\nx,0,1,2\nx,1,1,20\ny,0,0,40\ny,1,0,5\ny,1,1,20\n",
    ],
)
def test_a_table_of_counts(text):
    Path("a.csv").write_text(text)
    message = refusal("evaluate a.csv")
    accuracy = as_json("evaluate a.csv", *offered(message, "--count"))["metrics"]["accuracy"]
    assert accuracy["value"] == pytest.approx(130 / 137)
    assert as_json("evaluate a.csv", *offered(message, "--by"))["rows"] == text.count("\n") - 1


def test_repeats_in_a_command_without_runs():
    line = f"threshold {saved(stacked('repeat', [1, 2, 3]))} --maximize f1"
    assert as_json(line, *re.search(r"take only (.*)\.", refusal(line))[1].split())["rows"] == 180


def test_two_models_are_not_the_parts_of_one(anywhere):
    files = f"{saved(cases(0), 'old.csv')} {saved(cases(1)[::-1], 'new.csv')}"
    message = refusal(f"evaluate {files}")
    change = as_json(f"compare {files}", *offered(message, "--on"))["differences"]["new"]["roc_auc"]["value"]
    assert change + roc_auc_score(cases(0)["label"], cases(0)["score"]) == true_auc(cases(1))
    assert as_json(f"evaluate {files}", *offered(message, "--cluster"))["rows"] == 120


@pytest.mark.parametrize("labels", [(np.arange(60) % 2, np.arange(60) // 2 % 2), (np.arange(60) // 30,) * 2])
def test_parts_that_each_number_their_rows_from_0(labels):
    parts = [cases(seed).assign(label=own) for seed, own in enumerate(labels)]
    files = [saved(part, f"part{at}.csv") for at, part in enumerate(parts)]
    assert ff.evaluate("label", y_score="score", data=files)["roc_auc"].value == true_auc(pd.concat(parts))


def test_two_runs_are_not_the_parts_of_one():
    Path("qrels").write_text("1 0 a 1\n2 0 c 1\n")
    Path("old").write_text("1 Q0 a 1 2.0 old\n2 Q0 y 1 1.0 old\n")
    Path("new").write_text("1 Q0 b 1 2.0 new\n2 Q0 z 1 1.0 new\n")
    assert "runs 'old' and 'new'" in refusal("evaluate qrels --join old --join new")
    Path("both").write_text(Path("old").read_text() + Path("new").read_text())
    assert (
        as_json("compare qrels --join both --model run --metric mrr")["differences"]["new"]["mrr"]["value"]
        == -0.5
    )


@pytest.mark.parametrize(
    "rows",
    [
        cases(model=["Golf", "Polo", "Up"] * 20, count=range(60), fold=np.arange(60) % 5, split="train"),
        cases(split=["dev", "test", "test"] * 20, stage=["train", "bus", "tram"] * 20),
        cases(n=range(1, 61)).drop(columns="id"),
        # Customers with several cars, and answers of two models that each have a truth of their own
        cases(model=["Golf", "Polo", "Up"] * 20).assign(id=np.arange(60) // 6),
        stacked("model", ["old", "new"]).assign(label=np.arange(120) // 7 % 2),
    ],
)
def test_telling_names_without_the_structure(rows):
    for data in (rows, saved(rows)):
        assert ff.evaluate("label", y_score="score", data=data)["roc_auc"].value == true_auc(rows)


def test_nothing_more_is_read_without_a_sign(monkeypatch):
    monkeypatch.setattr(Files, "look", None)
    monkeypatch.setattr(Frame, "look", None)
    for data in (cases(site="x"), saved(cases(model="a").drop(columns="id"))):
        assert ff.evaluate("label", y_score="score", data=data).rows == 60


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        pl.from_pandas,
        pa.table,
        lambda frame: frame.to_dict("list"),
        lambda frame: pl.from_pandas(frame).cast({"id": pl.Categorical}),
        lambda frame: pa.table(frame.astype({"id": "category"})),
        lambda frame: pa.table({**frame, "id": pa.array(frame["id"].tolist(), pa.string_view())}),
    ],
)
def test_stacked_models_in_a_frame_of_more_rows_than_are_looked_at(form):
    rows = stacked("model", ["old", "new"], 6000).assign(id=lambda own: "case-" + own["id"].astype(str))
    with pytest.raises(ff.InputError, match="once for each 'model'"):
        ff.evaluate("label", y_score="score", data=form(rows.sample(frac=1, random_state=0)))
    distinct = rows.assign(id=rows["id"] + rows["model"])
    assert ff.evaluate("label", y_score="score", data=form(distinct))["roc_auc"].value == true_auc(rows)
