"""DuckDB and SQLite files, and frames that give an Arrow stream."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from command_line import as_json, refusal

import fourfold as ff

# Three of the four pairs are in order.
ROWS = "(1, 1, 0.9), (2, 1, 0.4), (3, 0, 0.6), (4, 0, 0.1)"
QUERY = f"SELECT id, label, score::DOUBLE AS score FROM (VALUES {ROWS}) t(id, label, score)"


@pytest.fixture(params=[sqlite3, duckdb], ids=["sqlite", "duckdb"])
def database(request, tmp_path, monkeypatch):
    """Makes `a b?.db` from statements."""
    monkeypatch.chdir(tmp_path)

    def make(*statements):
        with closing(request.param.connect("made.db")) as connection:
            for statement in statements:
                connection.execute(statement)
            connection.commit()
        os.rename("made.db", name := "a #1.db")
        return name

    return make


def table(name, columns="id, label, score", rows=ROWS):
    typed = ", ".join(f"{column} DOUBLE" for column in columns.split(", "))
    return f"CREATE TABLE {name} ({typed})", f"INSERT INTO {name} VALUES {rows}"


def auc(data, truth="label", score="score"):
    return ff.evaluate(truth, y_score=score, data=data)["roc_auc"].value


def test_the_one_table_that_fits_is_read_and_the_file_is_untouched(database):
    path = database(
        *table("users", "id, age, score"), *table('"my ""rows"""'), *table("trial", "id, ill, risk")
    )
    before = Path(path).read_bytes()
    assert auc(path) == auc(path, "ill", "risk") == 0.75
    assert as_json("evaluate --label ill --score risk", path)["metrics"]["roc_auc"]["value"] == 0.75
    assert as_json("evaluate", path)["rows"] == 4
    assert Path(path).read_bytes() == before
    assert os.listdir() == [path]


def test_several_that_fit_are_refused(database):
    path = database(*table("train", rows="(1, 1, 1), (2, 0, 0)"), *table("test"))
    with pytest.raises(ff.InputError, match=r"'train'.* table="):
        auc(path)
    assert auc(ff.source(path, table="TEST")) == 0.75
    assert "has no table 'tset'" in refusal("evaluate --table tset", path)


def test_views_and_a_join_within_one_file(database):
    views = "CREATE VIEW truth AS SELECT id, label FROM t", "CREATE VIEW answers AS SELECT id, score FROM t"
    path = database(*table("t"), *views)
    got = as_json("evaluate --table truth --table answers --on id", path, "--join", path)
    assert got["metrics"]["roc_auc"]["value"] == 0.75
    Path("truth.csv").write_text("id,label\n4,0\n3,0\n2,1\n1,1\n")
    got = as_json("evaluate truth.csv --table answers --on id --join", path)
    assert got["metrics"]["roc_auc"]["value"] == 0.75


def test_two_tables_are_two_models(database):
    path = database(*table("old"), *table("new", rows=ROWS.replace("0.4", "0.8")))
    data = [ff.source(path, table=name) for name in ("old", "new")]
    assert ff.compare("label", y_score="score", on="id", data=data)["new"]["roc_auc"].value == 0.25
    change = as_json("compare --table old --table new --on id", path)["differences"]["new"]
    assert change["roc_auc"]["value"] == 0.25


def test_a_row_of_nulls_is_a_gap(database):
    with pytest.raises(ff.InputError, match=r"row 5 of a #1\.db \(t\)"):
        auc(database(*table("t", rows=f"{ROWS}, (NULL, NULL, NULL)")))


def test_what_cannot_be_read_is_refused(database):
    path = database(*table("t"))
    Path("cut.db").write_bytes(Path(path).read_bytes()[:600])
    assert "cut.db" in refusal("evaluate cut.db")
    Path("a.csv").write_text("label,score\n1,0.5\n")
    assert "--table is for a database" in refusal("evaluate a.csv --table t")


class Stream:
    def __init__(self, table):
        self._reader = table.to_reader()

    def __arrow_c_stream__(self, requested_schema=None):
        return self._reader.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize(
    "form", [lambda relation: relation, lambda r: pa.table(r).to_reader(), lambda r: Stream(pa.table(r))]
)
def test_streams(form):
    with duckdb.connect() as connection:
        relation = connection.sql(f"SELECT *, ['a', 'b'][id % 2 + 1]::ENUM('a', 'b') AS site FROM ({QUERY})")
        result = ff.evaluate("label", y_score="score", by="site", data=form(relation))
    assert result["roc_auc"].value == 0.75
    assert [*result.slices] == ["a", "b"]


def test_a_single_column_is_no_stream_of_rows():
    with pytest.raises(ff.InputError, match="frame with columns"):
        auc(pa.chunked_array([[1, 2]]))


def test_a_database_that_the_caller_has_open(tmp_path):
    with duckdb.connect(path := tmp_path / "a.db") as connection:
        connection.execute(f"CREATE TABLE scored AS {QUERY}")
        with pytest.raises(ff.InputError, match=r"open for writing|Close any program that has it open"):
            auc(path)
        assert auc(connection.table("scored")) == 0.75
    assert auc(path) == 0.75


class Dataset:
    """Hugging Face's, as far as it is used. Only its Arrow format leaves out the rows that were filtered."""

    __module__ = "datasets.arrow_dataset"
    column_names, num_rows = ("label", "score"), 4

    def with_format(self, kind):
        return {"arrow": pa.table(duckdb.sql(QUERY))}[kind]


def test_a_hugging_face_dataset():
    assert auc(Dataset()) == 0.75
    splits = type("DatasetDict", (dict,), {"__module__": "datasets.dataset_dict"})(
        train=Dataset(), test=Dataset()
    )
    with pytest.raises(ff.InputError, match="the splits 'train' and 'test'"):
        auc(splits)
