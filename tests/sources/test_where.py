"""`where=` keeps the rows that pandas keeps, in every format."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from command_line import as_json, refusal, run
from sklearn.metrics import roc_auc_score

import fourfold as ff

FORMATS = ["csv", "parquet", "jsonl", "xlsx", "sqlite", "duckdb"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def visits(rows=120):
    rng = np.random.default_rng(0)
    label = np.arange(rows) % 2
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "label": label,
            "score": (label + 2 * rng.random(rows)).round(4) / 4,
            "country": rng.choice(["DE", "FR", "it's"], rows),
            "age": rng.integers(5, 110, rows),
            "limit": rng.integers(5, 110, rows),
            "day": (pd.Timestamp("2026-09-01") + pd.to_timedelta(np.arange(rows) % 60, "D")).strftime(
                "%Y-%m-%d"
            ),
            "zip": rng.choice(["007", "7", "70"], rows),
            "new": rng.random(rows) < 0.5,
        }
    )


def saved(frame, name):
    kind = name.rpartition(".")[2]
    if kind == "sqlite":
        with closing(sqlite3.connect(name)) as database:
            frame.to_sql("visits", database, index=False)
    elif kind == "duckdb":
        with duckdb.connect(name) as database:
            database.from_df(frame).create("visits")
    elif kind == "jsonl":
        frame.to_json(name, orient="records", lines=True)
    else:
        getattr(frame, f"to_{kind.replace('xlsx', 'excel')}")(name, index=False)
    return name


def scored(path, where, **options):
    return ff.evaluate("label", y_score="score", data=ff.source(path, where=where), **options)


def assert_same(result, rows):
    assert result.rows == len(rows)
    assert result["roc_auc"].value == pytest.approx(roc_auc_score(rows["label"], rows["score"]))


def kept(text, where):
    """The values of the last column in the rows that are kept."""
    Path("a.csv").write_text("label,pred,x\n" + "".join(f"1,1,{cell}\n" for cell in text.split("|")))
    source = ff.source("a.csv", where=where)
    return sorted(map(str, ff.evaluate("label", "pred", data=source, by="x", metrics=["accuracy"]).slices))


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format(kind):
    rows = visits()
    path = saved(rows, f"a.{kind}")
    where = "country = 'DE' and day >= '2026-10-01' and age > 9"
    expected = rows.query("country == 'DE' and day >= '2026-10-01' and age > 9")
    assert_same(result := scored(path, where), expected)
    assert f"Kept {len(expected)} of 120 rows, where {where}." in result.notes


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("age between 9 and 70", "9 <= age <= 70"),
        ('age > "limit"', "age > limit"),
        ("AGE >= '20'", "age >= 20"),
        ("abs(age - 50) < 20 or id % 7 = 0", "30 < age < 70 or id % 7 == 0"),
        ("country in ('FR', 'it''s') -- two of them", "country != 'DE'"),
        ("zip = '007'", "zip == '007'"),
        ("zip like '7%' and age < 100", "zip != '007' and age < 100"),
        ("month(day) = 10", "day >= '2026-10'"),
        ("day < date '2026-10-01' - interval 3 day", "day < '2026-09-28'"),
        ("day > current_date - 100000 and day < now() + interval 100 year", "age > 0"),
        ("not new", "not new"),
        ("new = true;", "new"),
    ],
)
def test_conditions(kind, where, query):
    assert_same(scored(saved(visits(), f"a.{kind}"), where), visits().query(query))


@pytest.mark.parametrize(
    ("cells", "where", "expected"),
    [
        ("9|10|NA|", "x > 9", ["10"]),
        ('"1,5"|"0,5"|"1.200,5"', "x > 1", ["1,5", "1.200,5"]),
        ("2026/9/5|2026/10/5 9:05", "x >= '2026-10-01'", ["2026/10/5 9:05"]),
        ("20260905|20261005", "x = '2026-10-05'", ["20261005"]),
        ("30.09.2026|01.10.2026", "x >= '2026-10-01'", ["01.10.2026"]),
        (
            "2026-09-30T23:30:00-05:00|2026-10-01T00:30:00+09:00",
            "x < '2026-10-01'",
            ["2026-09-30T23:30:00-05:00"],
        ),
        ("2026-09|2026-10", "x >= '2026-10'", ["2026-10"]),
        ("v1|v2|2026-10-01", "x = '2026-10-01'", ["2026-10-01"]),
        ("9007199254740992|9007199254740993", "x = 9007199254740993", ["9007199254740993"]),
        ("yes|no", "x", ["yes"]),
        (" DE |FR", "x = 'DE'", ["DE"]),
        ("3|many|70", "try_cast(x as int) > 5", ["70"]),
    ],
)
def test_text_is_read_as_what_it_is_compared_with(cells, where, expected):
    assert kept(cells, where) == expected


def test_a_cell_that_leaves_the_condition_open_is_refused_and_the_advice_works():
    with pytest.raises(ff.InputError, match=r"number in column 'x', which has 'many' at row 2 .*na='many'"):
        kept("3|many|70", "x > 5")
    assert ff.evaluate("label", "pred", data=ff.source("a.csv", where="x > 5", na="many")).rows == 1
    with pytest.raises(ff.InputError, match="date in column 'x', which has '03/04/2026'"):
        kept("03/04/2026|05/06/2026", "x > '2026-05-01'")
    assert kept("03/04/2026|05/06/2026", "strptime(x, '%d/%m/%Y') > '2026-05-01'") == ["05/06/2026"]


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("true; copy (select 1) to 'written.csv'", "cannot be used"),
        ("age > 1; select 1", "goes on after"),
        ("age > 1 limit 5", "goes on after"),
        ("age > 1 union select 1", "goes on after"),
        ("age > 1) or (true", "syntax error"),
        ("id in (select id from 'a.csv')", "own values"),
        ("json_serialize_plan('from \"a.csv\"') <> ''", "own values"),
        ("age > 0 and RANDOM() < 0.5", "own values"),
        ("age > avg(age) over ()", "own values"),
        ("age > avg(age)", "cannot be used"),
        ("nothing(age)", "nothing does not exist"),
        ("country::int = 1", "Could not convert"),
        ("country = DE", "no column 'DE'.*single quotes"),
        ("country = 'de'", "None of the 120 rows"),
        ("false", "names no column"),
    ],
)
def test_what_is_no_condition_on_a_row_is_refused(where, cause):
    with pytest.raises(ff.InputError, match=cause):
        scored(saved(visits(), "a.csv"), where)
    assert not Path("written.csv").exists()


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("limit", [None, "60MB"])
def test_many_rows_in_memory_and_on_disk(kind, limit):
    rows = visits(600_000)[["id", "label", "score"]]
    rows.loc[[4, 100_001], "score"] = np.nan
    path = saved(rows, f"a.{kind}")
    with pytest.raises(ff.InputError, match=f"row 100,002 of a.{kind}"):
        scored(path, "id % 4 > 0", memory_limit=limit)
    result = scored(path, "id % 4 > 0 and score is not null", memory_limit=limit)
    assert_same(result, rows.query("id % 4 > 0").dropna())
    assert result.notes[0].startswith("Kept 449,999 of 600,000 rows")


def test_mistakes_name_the_rows_of_the_file():
    Path("a.csv").write_text("label,pred,site\n1,0,a\n?,?,a\n1,1,b\n0,1,b\n0,0,b\n")
    run("evaluate a.csv --where \"site = 'b'\" --wrong-rows wrong.csv")
    assert pd.read_csv("wrong.csv")["row"].tolist() == [4]


def test_parts_partitions_and_irregular_files():
    rows = visits()
    for country, part in rows.groupby("country"):
        Path(f"out/country={country}").mkdir(parents=True)
        saved(part.drop(columns="country"), f"out/country={country}/part.csv")
    assert_same(scored("out", "country <> 'FR' and age > 30"), rows.query("country != 'FR' and age > 30"))
    text = rows.to_csv(index=False)
    Path("twice.csv").write_text(text + "   \n" + text.replace("\n", "\r\n"))
    assert_same(scored("twice.csv", "age > 30"), pd.concat([rows, rows]).query("age > 30"))


def test_nested_values_and_one_file_under_two_conditions():
    lines = [{"label": k % 2, "pred": 1, "meta": {"size": k}} for k in range(12)]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    ends = [ff.source("a.jsonl", where=where) for where in ("meta.size < 2", "meta.size > 8")]
    assert ff.evaluate("label", "pred", data=ends).rows == 5


@pytest.mark.parametrize(
    "line",
    [
        "evaluate",
        "threshold --maximize f1",
        "find-slices",
        "compare --score a=score --score b=age",
        "leaderboard --score score,age",
        "summarize -o a.ffs",
        "plan roc_auc --margin 0.01 --pilot",
    ],
)
def test_every_command(line):
    done = run(f"{line} {saved(visits(), 'a.csv')} --where 'id >= 20'")
    assert "Kept 100 of 120 rows" in done.output


def test_frames_are_pointed_to_their_own_filter():
    with pytest.raises(ff.InputError, match=r"\.filter\(\) in Spark"):
        ff.source(visits(), where="age > 5")


class TestJoins:
    @pytest.fixture(autouse=True)
    def tables(self, folder):
        saved(visits()[["id", "label", "country"]], "truth.csv")
        saved(visits()[["id", "score", "age"]][::-1], "answers.csv")

    @pytest.mark.parametrize(
        "where", ["country == 'DE'", "age > 50", "id < 70", "country == 'DE' and age > 50"]
    )
    def test_a_condition_is_about_the_joined_rows(self, where):
        got = as_json("evaluate truth.csv --join answers.csv --on id --where", where)
        rows = visits().query(where)
        assert got["rows"] == len(rows)
        assert got["metrics"]["roc_auc"]["value"] == pytest.approx(
            roc_auc_score(rows["label"], rows["score"])
        )

    def test_ids_that_no_condition_explains_are_still_unmatched(self):
        saved(visits()[["id", "score"]][1:], "answers.csv")
        assert "1 ID of truth.csv is not in" in refusal(
            "evaluate truth.csv --join answers.csv --on id --where label=0"
        )

    def test_choosing_a_model_does_not_excuse_the_cases_that_it_skipped(self):
        rows = visits()[["id", "score"]]
        saved(pd.concat([rows.assign(model="old"), rows[3:].assign(model="new")]), "answers.csv")
        assert "3 IDs" in refusal("evaluate truth.csv --join answers.csv --on id --where \"model = 'new'\"")

    def test_a_part_is_about_one_table_and_a_shared_name_is_spelled_out(self):
        line = "evaluate truth.csv --join answers.csv --on id --where"
        assert "one table" in refusal(line, "label = 1 or age > 5")
        saved(visits()[["id", "score"]].assign(country="US"), "answers.csv")
        assert "'truth.country' or 'answers.country'" in refusal(line, "country = 'DE'")
        assert as_json(line, "truth.country = 'DE'")["rows"] == (visits()["country"] == "DE").sum()

    def test_search_results_that_are_cut_short_leave_their_judgements(self):
        Path("qrels.txt").write_text("1 0 a 1\n1 0 b 1\n2 0 c 1\n")
        Path("run.txt").write_text("1 Q0 a 1 2.0 r\n1 Q0 b 2 1.0 r\n2 Q0 c 2 1.0 r\n")
        line = "evaluate qrels.txt --join run.txt --metric recall_at_k --where"
        assert as_json(line, "rank <= 1")["metrics"]["recall_at_k"]["value"] == (1 / 2 + 0) / 2
        assert as_json(line, "query = 2")["metrics"]["recall_at_k"]["value"] == 1


@pytest.mark.parametrize("day", ["20261001", "2026-10-01"])
@pytest.mark.parametrize("date", ["2026-10-01", "2026/10/1", "2026-10"])
def test_a_date_without_quotes_is_not_taken_for_a_sum(day, date):
    with pytest.raises(ff.InputError, match="without quotes"):
        scored(saved(visits().assign(day=day), "a.csv"), f"day >= {date}")


@pytest.mark.parametrize("format", ["%d/%m/%Y", "%m-%d-%y", "%b-%y", "%d %b %Y"])
def test_dates_are_never_ordered_as_text(format):
    rows, first = visits(), pd.Timestamp("2026-10-01")
    days = pd.to_datetime(rows["day"])
    path = saved(rows.assign(day=days.dt.strftime(format)), "a.csv")
    with pytest.raises(ff.InputError, match="condition"):
        scored(path, f"day >= '{first:{format}}'")
    with pytest.raises(ff.InputError, match=r"strptime\(\)\.$"):
        scored(path, "day >= '2026-10-01'")
    assert_same(scored(path, f"strptime(day, '{format}') >= '2026-10-01'"), rows[days >= first])
