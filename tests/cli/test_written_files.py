import csv
import os

import pytest
from command_line import SMALL, refusal, run

pytestmark = pytest.mark.slow


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_output_holds_what_would_be_printed(folder):
    assert run("evaluate small.csv -o out.txt").stdout == ""
    assert (folder / "out.txt").read_text("utf-8") == run("evaluate small.csv").stdout


def test_report_and_plots_are_written_even_if_a_requirement_fails(folder):
    run("evaluate small.csv --html r.html --plot roc.png --plot pr=a=b.pdf --require 'f1 > 0.9'", status=1)
    assert (folder / "r.html").read_text("utf-8").lower().startswith("<!doctype html>")
    assert (folder / "roc.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "a=b.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    "flags",
    [
        "small.csv -o small.csv",
        "small.csv --html ./sub/../small.csv",
        "small.csv --wrong-rows soft.csv",
        "soft.csv -o small.csv",
        "small.csv -o hard.csv",
        "'sm*.csv' -o small.csv",
        "sub -o sub/part.csv",
        "sub/part.csv --join small.csv --on id -o small.csv",
        "small.csv --plot roc=soft.png",
    ],
)
def test_an_input_is_never_overwritten(folder, flags):
    (folder / "sub").mkdir()
    (folder / "sub" / "part.csv").write_text(SMALL)
    os.symlink("small.csv", "soft.csv")
    os.symlink("small.csv", "soft.png")
    os.link("small.csv", "hard.csv")
    assert "is also an input" in refusal(f"evaluate {flags}")
    assert (folder / "small.csv").read_text() == (folder / "sub" / "part.csv").read_text() == SMALL


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-o out --html ./out", "is also another output"),
        ("--html r.html -o nowhere/out", "there is no folder nowhere"),
        ("--html .", "it is a folder"),
        ("--html ''", "needs a file name"),
        ("--html r.html --plot figure.png", "--plot KIND=FILE"),
        ("--plot roc.jpg", ".png, .svg or .pdf"),
        ("--html r.html --plot roc.png --plot slices.png", "--by"),
        ("--html r.html --wrong-rows w.csv --require 'recall > 80'", "80%"),
        ("--wrong-rows w.csv --id nope", "no column 'nope'"),
        ("--wrong-rows w.csv --query site", "one true class"),
        ("--wrong-rows w.csv --wrong-limit 0", "1 or more"),
        ("--id id", "--wrong-rows FILE"),
    ],
)
def test_a_refused_run_writes_nothing(folder, flags, expected):
    assert expected in refusal(f"evaluate small.csv {flags}")
    assert os.listdir(folder) == ["small.csv"]


def test_wrong_rows_come_most_confident_first(folder):
    done = run("evaluate small.csv --wrong-rows wrong.csv --id id")
    assert "Wrote wrong.csv: 3 wrong rows" in done.stderr
    assert (folder / "wrong.csv").read_text() == (
        "file,row,true,predicted,score,id\n"
        "small.csv,5,1,0,0.15,e\nsmall.csv,6,0,1,0.7,f\nsmall.csv,4,1,0,0.45,d\n"
    )
    done = run("evaluate - --wrong-rows wrong.csv --wrong-limit 2", stdin=SMALL)
    assert "the 2 most confident of 3 wrong rows" in done.stderr
    assert [row["row"] for row in rows_of(folder / "wrong.csv")] == ["5", "6"]


def test_wrong_rows_keep_their_place_across_files_and_dropped_rows(folder):
    (folder / "more.csv").write_text("id,label,score\n" + "x,1,\n" * 1200 + "=cmd(),0,0.99\n,0,0.98\n")
    run("evaluate small.csv more.csv --missing drop --wrong-rows wrong.csv --id id")
    assert [(row["file"], row["row"], row["id"]) for row in rows_of(folder / "wrong.csv")[:3]] == [
        ("more.csv", "1201", "'=cmd()"),
        ("more.csv", "1202", ""),
        ("small.csv", "5", "e"),
    ]


def test_other_scores_are_ordered_by_their_distance_from_the_threshold(folder):
    (folder / "margins.csv").write_text("label,score\nyes,9\nno,12\nyes,3\nno,inf\nno,1\n")
    assert "--threshold" in refusal("evaluate margins.csv --wrong-rows wrong.csv")
    run("evaluate margins.csv --wrong-rows wrong.csv --threshold 10")
    assert [row["score"] for row in rows_of(folder / "wrong.csv")] == ["inf", "3.0", "12.0", "9.0"]


def test_wrong_labels_carry_the_id_of_a_join(folder):
    (folder / "answers.csv").write_text("id,prediction\nb,0\na,1\nf,1\n")
    run(
        "evaluate small.csv --join answers.csv --on id --missing drop --prediction prediction --wrong-rows w.csv"
    )
    assert [(row["id"], row["predicted"]) for row in rows_of(folder / "w.csv")] == [("b", "0"), ("f", "1")]
