"""Cells such as art|food."""

from pathlib import Path

import pandas as pd
import pytest
from command_line import as_json, refusal
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import fourfold as ff

TRUE = [["art", "food"], ["art"], ["food", "sport"], [], ["sport"], []]
PREDICTED = [["food", "art"], ["art", "sport"], ["food"], ["art"], [], []]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frame(separator):
    return pd.DataFrame({"label": map(separator.join, TRUE), "pred": map(separator.join, PREDICTED)})


def evaluated(path, separator="|", na=None, **options):
    return ff.evaluate("label", "pred", data=ff.source(path, label_separator=separator, na=na), **options)


@pytest.mark.parametrize("path", ["a.csv", "a.parquet", "a.jsonl"])
@pytest.mark.parametrize(
    ("written", "named"), [("|", "|"), (" | ", "|"), (", ", ","), (";", ";"), (" ", " ")]
)
def test_separated_labels_are_sets(path, written, named):
    rows = frame(written)
    {
        "a.csv": lambda: rows.to_csv(path, index=False),
        "a.parquet": lambda: rows.to_parquet(path),
        "a.jsonl": lambda: rows.to_json(path, orient="records", lines=True),
    }[path]()
    result, code = evaluated(path, named), MultiLabelBinarizer().fit(TRUE).transform
    assert (result.kind, result.rows) == ("multilabel", 6)
    assert result["accuracy"].value == pytest.approx(2 / 6)
    assert result["f1"].value == pytest.approx(f1_score(code(TRUE), code(PREDICTED), average="macro"))


def test_numbers_and_stray_separators():
    Path("a.csv").write_text("label,pred\n1|2|,2|1.0\n3,|3\n1,2\n")
    assert evaluated("a.csv")["accuracy"].value == pytest.approx(2 / 3)


def test_a_code_for_a_missing_value_is_no_empty_set():
    Path("a.csv").write_text("label,pred\na|b,a\n?,a\nb,b\n")
    assert evaluated("a.csv", na="?", missing="drop").rows == 2


def test_the_flag_applies_to_both_tables_of_a_join():
    frame("|")[["label"]].to_csv("a.csv", index_label="id")
    frame("|")[["pred"]].to_csv("b.csv", index_label="id")
    found = as_json("evaluate a.csv --join b.csv --on id --label-separator '|'")
    assert found["metrics"]["accuracy"]["value"] == pytest.approx(2 / 6)
    assert "needs text" in refusal("evaluate a.csv --label-separator ''")


def test_the_disk_refuses_them():
    Path("a.csv").write_text("label,pred\n" + "a|b,a\nb,b\n" * 400_000)
    with pytest.raises(ff.InputError, match="Multi-label input does not work"):
        evaluated("a.csv", memory_limit="50MB")
