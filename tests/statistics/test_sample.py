"""The rows that `sample` chooses stand for all the rows, wherever they come from, and its command evaluates them."""

import shlex
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from command_line import as_json, refusal, run
from local_spark import spark_for_tests
from sklearn.metrics import f1_score, recall_score

import fourfold as ff

ROWS = 3000


def scored(rows=ROWS):
    random = np.random.default_rng(0)
    truth, digit = random.random(rows) < 0.1, random.choice(3, rows, p=[0.9, 0.08, 0.02])
    old, new = (random.normal(gap * truth) * gap - gap**2 / 2 - 2.2 for gap in (2, 2.5))
    chances = np.exp(2 * random.normal(2 * np.eye(3)[digit]) + [3, 0, 0])
    columns = {"id": np.arange(rows), "fraud": truth * 1, "digit": digit, "logit": old, "distance": -old}
    columns |= {"old": 1 / (1 + np.exp(-old)), "new": 1 / (1 + np.exp(-new)), "guess": chances.argmax(axis=1)}
    columns |= {"word": np.where(truth, "spam", "ham"), "said": np.where(old > 0, "spam", "ham")}
    columns |= {"llm": np.where(new > 0, "Yes", "No"), "country": random.choice(["DE", "FR"], rows)}
    return pd.DataFrame(columns | {f"p_{at}": chances[:, at] / chances.sum(axis=1) for at in range(3)})


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (frame := scored()).to_csv("scored.csv", index=False)
    return frame


def chosen(data, size=200, **options):
    return ff.sample(size=size, data=data, **options or {"y_score": "old"}).to_pandas()


def test_every_row_is_drawn_as_often_as_its_weight_says():
    scores, totals, trials = np.linspace(0, 0.6, 120), np.zeros(120), 150
    for seed in range(trials):
        todo = ff.sample(y_score=scores, size=60, seed=seed).to_pandas()
        assert (len(todo), todo["row"].nunique(), todo["weight"].sum()) == (60, 60, pytest.approx(120))
        totals[todo["row"]] += todo["weight"]
    assert abs(totals / trials - 1).max() < 0.45  # four standard errors of the rarest


def test_rows_made_with_the_same_seed_are_still_drawn_by_chance():
    luck = np.random.default_rng(0).random(200_000)
    todo = ff.sample(y_score=luck, size=500, seed=0).to_pandas()
    assert np.average(todo["score"], weights=todo["weight"]) == pytest.approx(0.5, abs=0.02)
    assert todo["weight"].max() < 400 / 0.3


def test_the_rows_are_whole_shuffled_and_seeded(rows):
    todo = chosen(rows)
    pd.testing.assert_frame_equal(todo[rows.columns], rows.loc[todo["id"]].reset_index(drop=True))
    assert [*todo.columns[-3:]] == ["label", "stratum", "weight"]
    assert todo["label"].isna().all()
    assert abs(todo[["id", "stratum"]].corrwith(pd.Series(range(200)))).max() < 0.25
    assert todo.equals(chosen(rows))
    assert {*todo["id"]} != {*chosen(rows, y_score="old", seed=1)["id"]}


def test_only_the_order_of_the_scores_matters(rows):
    expected = chosen(rows)[["id", "weight"]]
    for options in (
        {"y_score": "logit", "score_type": "logit"},
        {"y_score": "logit", "threshold": 0},
        {"y_score": "distance", "score_type": "lower", "threshold": 0},
    ):
        assert chosen(rows, **options)[["id", "weight"]].equals(expected)


@pytest.mark.parametrize("size", [20, ROWS - 1, ROWS])
def test_any_size_is_met_exactly(rows, size):
    todo = chosen(rows, size, y_score=["old", "new"], judge="guess")
    assert (todo["id"].nunique(), todo["weight"].sum()) == (size, pytest.approx(ROWS))


def test_more_classes_than_labels_and_one_score_for_all():
    for answers in (
        {"y_pred": np.arange(5000) % 1000},
        {"y_score": np.zeros(5000)},
        {"judge": [None, 1] * 2500},
    ):
        todo = ff.sample(**answers, size=100).to_pandas()
        assert (len(todo), todo["weight"].sum()) == (100, pytest.approx(5000))
        assert todo["stratum"].value_counts().min() >= 2


def test_labels_go_where_two_models_disagree(rows):
    def disputed(frame):
        return ((frame["old"] >= 0.5) != (frame["new"] >= 0.5)).mean()

    assert disputed(chosen(rows, y_score=["old", "new"])) > 3 * disputed(rows)


def test_every_container_gives_the_same_rows(rows):
    rows.to_parquet("scored.parquet")
    for at in range(3):
        rows[1000 * at : 1000 * (at + 1)].iloc[:, :: 1 - 2 * (at % 2)].to_csv(f"part{at}.csv", index=False)
    others = [pl.from_pandas(rows), pl.from_pandas(rows).lazy(), pa.table(rows), rows.to_dict("list")]
    for data in ("scored.csv", "scored.parquet", "part*.csv", *others):
        pd.testing.assert_frame_equal(chosen(data), chosen(rows))
    rows[["id", "country"]][::-1].to_csv("more.csv", index=False)
    joined = chosen(rows[["id", "old"]], y_score="old", join="more.csv", on="id")
    assert joined[["id", "country"]].equals(chosen(rows)[["id", "country"]])


def test_a_frame_keeps_an_index_that_names_its_rows(rows):
    assert chosen(rows.set_index("id")[::-1])["id"].equals(chosen(rows[::-1])["id"])


@pytest.mark.parametrize("name", ["big.csv", "big.parquet"])
def test_the_disk_gives_the_rows_of_memory(name, monkeypatch):
    frame = scored(150_000)[["id", "old", "llm", "country"]]
    duckdb.from_df(frame).query("t", f"COPY t TO '{name}'")
    options = {"y_score": "old", "judge": "llm"}
    expected = chosen(frame[frame["country"] == "DE"].reset_index(drop=True), **options)
    monkeypatch.setattr("fourfold.measure.distributed.disk.default_limit", lambda: 3_000_000)
    monkeypatch.delattr("fourfold.measure.drawing.in_memory")
    pd.testing.assert_frame_equal(chosen(ff.source(name, where="country = 'DE'"), **options), expected)


@pytest.mark.spark
def test_spark_gives_whole_rows_that_stand_for_all(rows):
    with spark_for_tests("local[2]") as spark:
        todo = chosen(spark.createDataFrame(rows).repartition(3), y_score="p_*", judge="llm")
    pd.testing.assert_frame_equal(todo[rows.columns], rows.loc[todo["id"]].reset_index(drop=True))
    assert todo["id"].nunique() == 200
    assert todo.groupby("guess")["weight"].sum().round().tolist() == rows.groupby("guess").size().tolist()


def read(path):
    return {
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
        "xlsx": partial(pd.read_excel, engine="openpyxl"),
    }[path.split(".")[1]](path)


def labelled(flags, truth, path="todo.csv"):
    """The filled-in rows, and the result of the command that was printed."""
    command = run(f"sample scored.csv --size 300 -o {path} {flags}").stdout.splitlines()[-1]
    todo = read(path)
    todo["label"] = todo.pop(truth)
    getattr(todo, "to_" + path.split(".")[1].replace("xlsx", "excel"))(path, index=False)
    return todo, as_json(shlex.join(shlex.split(command)[1:]))


@pytest.mark.parametrize(
    ("flags", "path"),
    [
        ("--score old", "todo.csv"),
        ("--score old --judge new", "todo.xlsx"),
        ("--score logit --score-type logit --where \"country = 'DE'\"", "todo.parquet"),
        ("--score distance --score-type lower --threshold 0", "todo.csv"),
    ],
)
def test_the_printed_command_evaluates_the_file(flags, path):
    todo, result = labelled(flags, "fraud", path)
    expected = recall_score(todo["label"], todo["old"] >= 0.5, sample_weight=todo["weight"])
    assert result["metrics"]["recall"]["value"] == pytest.approx(expected)
    assert {*todo["country"]} == ({"DE"} if "where" in flags else {"DE", "FR"})


def test_the_printed_command_for_words():
    todo, result = labelled("--prediction said --score old --positive spam", "word")
    expected = f1_score(todo["label"], todo["said"], pos_label="spam", sample_weight=todo["weight"])
    assert result["metrics"]["f1"]["value"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "flags", ["--prediction guess", "--score 'p_*'", "--score p_0 --score p_1 --score p_2"]
)
def test_the_printed_command_for_many_classes(flags):
    todo, result = labelled(flags, "digit")
    expected = f1_score(todo["label"], todo["guess"], average="macro", sample_weight=todo["weight"])
    assert result["metrics"]["f1"]["value"] == pytest.approx(expected)


def test_the_printed_command_for_a_judge_alone():
    todo, result = labelled("--judge llm", "fraud")
    assert result["metrics"]["mean"]["value"] == pytest.approx(
        np.average(todo["label"], weights=todo["weight"])
    )


def test_the_printed_command_for_two_models():
    todo, result = labelled("--score old --score b=new --threshold b=0.3", "fraud")
    expected = f1_score(todo["label"], todo["new"] >= 0.3, sample_weight=todo["weight"])
    assert result["models"]["b"]["metrics"]["f1"]["value"] == pytest.approx(expected)


def test_the_margins_are_about_those_that_come(rows):
    todo = ff.sample(y_score="old", y_true="fraud", size=600, data=rows)
    result = ff.evaluate(**todo.arguments, data=todo.to_pandas())
    for name, margin in todo.margins.items():
        assert margin == pytest.approx((result[name].high - result[name].low) / 2, rel=0.25)


@pytest.mark.parametrize("path", ["todo.csv", "todo.parquet", "todo.xlsx"])
def test_a_float32_stays_on_its_side_of_the_threshold(path):
    frame = pd.DataFrame({"p": np.float32([0.7, 1e-6] * 20), "label": [1, 0] * 20})
    frame.to_parquet("short.parquet")
    for at, data in enumerate([frame, pl.from_pandas(frame), pa.table(frame), "short.parquet"]):
        ff.sample(y_score="p", threshold=0.7, size=20, data=data).save(f"{at}{path}")
        assert {*read(f"{at}{path}")["p"]} == {0.7, 1e-6}


def test_cells_keep_their_spelling_and_run_no_formula(tmp_path):
    (tmp_path / "odd.csv").write_text("code;text;s;weight\n" + "007;=1+1;-1,5e-7;3\n1.10;b;0,5;4\n" * 10)
    assert "'input_weight'" in run("sample odd.csv --score s --threshold 0 --size 20 -o todo.csv").stdout
    header, *lines = (tmp_path / "todo.csv").read_text().splitlines()
    assert header == "code,text,s,input_weight,label,stratum,weight"
    assert {*lines} == {"007,'=1+1,-1.5e-07,3,,1,1.0", "1.10,b,0.5,4,,2,1.0"}


@pytest.mark.parametrize("path", ["todo.csv", "todo.parquet", "todo.xlsx"])
def test_a_file_that_may_hold_labels_is_never_overwritten(path):
    run(line := f"sample scored.csv --score old --size 50 -o {path}")
    assert "may hold labels" in refusal(line)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate --score old",
        "evaluate --score old --strata stratum",
        "evaluate --score old --by stratum",
        "evaluate --outcome fraud",
        "compare --score old --score new",
        "leaderboard --score old,new",
        "threshold --score old --maximize f1",
        "find-slices --score old",
        "summarize --score old -o saved.ffs",
        "plan recall --margin 0.1 --score old --pilot",
    ],
)
def test_chosen_rows_are_never_taken_for_a_plain_sample(rows, command):
    chosen(rows).drop(columns="label").to_csv("todo.csv", index=False)
    assert "--weight weight" in refusal(f"{command} todo.csv" + " --label fraud" * ("outcome" not in command))


def test_nor_in_a_frame_or_a_join_unless_that_is_meant(rows):
    todo = chosen(rows).drop(columns="label")
    for tables in (
        {"data": todo},
        {"data": todo[["id", "fraud"]], "join": todo.drop(columns="fraud"), "on": "id"},
    ):
        with pytest.raises(ff.InputError, match="weights='weight' and strata='stratum'"):
            ff.evaluate("fraud", y_score="old", **tables)
    plain = recall_score(todo["fraud"], todo["old"] >= 0.5)
    for options in ({"data": todo, "by": "weight"}, {"data": todo.assign(weight=2.0)}):
        assert ff.evaluate("fraud", y_score="old", **options)["recall"].value == pytest.approx(plain)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--size 50", "Give --score, --prediction or --judge"),
        ("--score old --size 5", "--size must be a whole number from 20"),
        ("--score old --size 5000", "more than the 3,000 rows"),
        ("--score logit --size 50", "from which score a row is positive, as --threshold"),
        ("--score old --score-type higher --size 50", "from which score a row is positive, as --threshold"),
        ("--score logit,old,new --size 50", "--score-type logit"),
        ("--score 'p_*' --threshold 0.3 --size 50", "needs one column of scores"),
        ("--score said --size 50", "not a number"),
        ("--prediction said --size 50", "such as --positive spam"),
        ("--prediction said --positive eggs --size 50", "such as --positive spam"),
        ("--prediction old --size 50", "If they are scores, give --score"),
        ("--prediction guess --threshold 1 --size 50", "no scores are given"),
        ("--score old --label old --size 50", "cannot also hold the truth"),
        ("--score old --score new --threshold other=0.2 --size 50", "no model with scores"),
    ],
)
def test_bad_input_is_refused(flags, message):
    assert message in " ".join(refusal(f"sample scored.csv -o todo.csv {flags}").split())


def test_rows_that_come_back_unlabelled_leave_their_weight_to_their_stratum(rows):
    todo = ff.sample(y_score="old", size=400, data=rows)
    back = todo.to_pandas()
    back["label"] = back["fraud"].where((back.index < 100) | (back["old"] > 0.2))
    result = ff.evaluate(**todo.arguments, data=back)
    by_stratum = back.groupby("stratum").agg({"label": "mean", "weight": "sum"})
    expected = np.average(by_stratum["label"], weights=by_stratum["weight"])
    assert ff.evaluate(**todo.arguments, data=back, metrics="prevalence")[
        "prevalence"
    ].value == pytest.approx(expected)
    assert "stand for the others of the same stratum" in " ".join(result.notes)


@pytest.mark.parametrize(
    "given",
    [
        {"y_score": 5},
        {"y_score": "old"},
        {"y_pred": np.eye(30)},
        {"y_score": np.ones(30), "y_true": np.ones(30)},
    ],
)
def test_what_is_no_column_is_refused(given):
    with pytest.raises(ff.InputError, match=r"has no rows|one predicted label|must name a column"):
        ff.sample(**given, size=20)


def test_rows_that_could_not_be_evaluated_are_refused(rows):
    with pytest.raises(ff.InputError, match="empty in some rows"):
        chosen(rows.assign(old=rows["old"].where(rows["id"] > 0)))
    with pytest.raises(ff.InputError, match="so it is a sample"):
        chosen(chosen(rows), 50)
    with pytest.raises(ff.InputError, match="for formulas"):
        ff.sample(["+", "-"] * 20, positive="+", size=20).save("todo.csv")
