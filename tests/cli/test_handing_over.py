"""Reports go to other people, so they hold no row's ID, query or free text, and no absolute path."""

import shlex

import numpy as np
import pandas as pd
import pytest
from command_line import as_json, run

import fourfold as ff
from fourfold.wording.labels import without_folders

pytestmark = pytest.mark.slow

ROWS = 240


@pytest.fixture
def home(folder):
    """Whatever must not be shown has SECRET in it."""
    (home := folder / "SECRET of a user with a name that is long enough to be cut" / "SECRET").mkdir(
        parents=True
    )
    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    label, pet = rows % 2, np.array(["cat", "dog", "fox"])[rows % 3]
    frame = pd.DataFrame(
        {
            "id": [f"SECRET-{row}" for row in rows],
            "patient": [f"SECRET{row // 2}@example.org" for row in rows],
            "query": [f"SECRET question {row // 6}" for row in rows],
            "text": [f"SECRET is what the note of row {row} says" for row in rows],
            "label": np.where(rows < 6, 0, label),
            "score": (label + 2 * rng.random(ROWS)) / 3,
            "new": (label + 3 * rng.random(ROWS)) / 4,
            "site": np.where(rows < 100, "north", "south"),
            "part": rows // 3 % 4,
            "pet": pet,
            "word": np.where(label, "yes", "no"),
        }
    )
    frame["answer"] = frame.pet.mask(rows % 7 == 0, frame.text).mask(rows % 11 == 0, frame.patient)
    frame["verdict"] = frame.word.mask(rows % 7 == 0, frame.text)
    frame.to_csv(home / "rows.csv", index=False)
    frame[["id", "query", "label"]][:-12].to_csv(home / "truth.csv", index=False)
    for name, score in (("old", frame.score), ("new", frame.new)):
        (home / name).mkdir()
        frame[["id", "query"]].assign(score=score)[12:].to_csv(home / name / "run.csv", index=False)
        ff.ranking(label, score, cluster=frame.patient).save(home / f"{name}.ffs")
    (home / "parts").mkdir()
    (home / "parts" / "titled.csv").write_text("Exported on Monday\n\n" + frame.to_csv(index=False))
    (home / "parts" / "empty.csv").touch()
    (home / "parts" / "_SUCCESS").touch()
    with pd.ExcelWriter(home / "book.xlsx") as book:
        frame.to_excel(book, sheet_name="rows", index=False)
        pd.DataFrame({"author": ["Ada"]}).to_excel(book, sheet_name="about")
    (home / "qrels").write_text("SECRET1 0 SECRETa 1\nSECRET2 0 SECRETb 1\nSECRET3 0 SECRETb 0\n")
    (home / "trec").write_text(
        "SECRET1 Q0 SECRETa 1 2 x\nSECRET1 Q0 SECRETc 2 1 x\nSECRET4 Q0 SECRETa 1 1 x\n"
    )
    return home


LINES = [
    "evaluate ~/rows.csv --score score --cluster patient --by site --gaps recall --require 'recall > 0'",
    "evaluate ~/rows.csv --score score --cluster patient --fold part",
    "evaluate ~/rows.csv --score score --query query --by site",
    "evaluate ~/rows.csv --score score --where \"site = 'north'\" --memory-limit 1GB",
    "evaluate ~/rows.csv --label pet --prediction answer --classes cat,dog,fox --by site",
    "evaluate ~/rows.csv --label word --prediction verdict --classes yes,no --positive yes",
    "evaluate ~/parts --score score",
    "evaluate ~/p*/*.csv --score score",
    "evaluate ~/parts/titled.csv ~/parts/_SUCCESS ~/parts/empty.csv ~/parts/titled.csv --score score",
    "evaluate ~/book.xlsx --score score",
    "evaluate ~/truth.csv --join ~/old/run.csv --on id --missing drop",
    "evaluate ~/truth.csv --join ~/old/run.csv --on query,id --query query",
    "evaluate ~/qrels --join ~/trec",
    "evaluate ~/*.ffs",
    "compare ~/rows.csv --score score --score new --cluster patient",
    "compare ~/truth.csv --join ~/old/run.csv --join ~/new/run.csv --on id --missing drop",
    "leaderboard ~/truth.csv --join ~/*/run.csv --on id --missing drop",
    "threshold ~/parts --score score --maximize f1",
    "threshold ~/old.ffs ~/new.ffs --maximize f1",
    "find-slices ~/parts --score score --cluster patient",
    "plan roc_auc --pilot ~/parts --score score --margin 0.02",
]


@pytest.mark.parametrize("line", LINES)
def test_no_report_holds_a_row_or_a_folder(line, home, folder):
    words = [word.replace("~", str(home)) for word in shlex.split(line)]
    run("", *words, "-o", "out.json", "--html", "out.html")
    run("", *words, "-o", "out.xlsx")
    sheets = pd.read_excel("out.xlsx", sheet_name=None, engine="openpyxl").values()
    texts = [(folder / name).read_text("utf-8") for name in ("out.json", "out.html")]
    for text in (*texts, *(sheet.to_csv() for sheet in sheets)):
        assert [each for each in text.splitlines() if "SECRET" in each or folder.name in each] == []


def test_files_are_still_told_apart(home, monkeypatch):
    monkeypatch.setenv("HOME", str(home))
    result = ff.evaluate("label", y_score="score", data="~/parts")
    assert "Skipped 1 line above the header of parts/titled.csv." in " ".join(result.notes)
    board = as_json("leaderboard --on id --missing drop --join", f"{home}/*/run.csv", str(home / "truth.csv"))
    assert board["input"]["data"] == ["truth.csv", "new/run.csv", "old/run.csv"]
    assert ff.evaluate(ff.merge(home / "*.ffs")).to_dict()["input"] == {"data": ["new.ffs", "old.ffs"]}


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["/home/ada/a.csv", "/data/b.csv"], ["a.csv", "b.csv"]),
        (["/x/y/a.csv", "a.csv", "../x/y/a.csv"], ["x/y/a.csv", "a.csv", "../x/y/a.csv"]),
        (["/x/out/", "/x/day=*/a.csv", "/*.csv"], ["out/", "day=*/a.csv", "*.csv"]),
        (["/x/a/*.csv", "/x/b/*.csv"], ["a/*.csv", "b/*.csv"]),
    ],
)
def test_an_absolute_path_keeps_only_its_telling_end(paths, names):
    assert without_folders(paths, paths) == names


def test_invalid_answers_are_quoted_only_if_they_look_like_labels():
    answers = ["cat.", "I cannot tell.", "ada@example.org", "MRN-00417", "It is a cat", "猫" * 31]
    result = ff.evaluate(["cat"] * 6, answers, classes=["cat", "dog", "fox"])
    found = {each["answer"]: each["count"] for each in result.to_dict()["invalid"]}
    assert found == {"free text": 4, "cat.": 1, "I cannot tell.": 1}
    assert "free text (4), 'I cannot tell.' (1), 'cat.' (1)." in " ".join(result.notes)
    assert {*result.confusion.invalid} == {*answers}
