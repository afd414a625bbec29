import os
from pathlib import Path

import pytest
from command_line import EXAMPLES, SMALL, as_json, refusal, run
from summary_cases import leaves, roughly

import fourfold as ff

pytestmark = pytest.mark.slow


def write_shards(text):
    header, *rows = text.splitlines(keepends=True)
    Path("days").mkdir()
    Path("whole.csv").write_text(text)
    for name, part in (("mon", rows[:4]), ("tue", rows[4:])):
        Path(f"{name}.csv").write_text("".join([header, *part]))


def summarize_shards(flags=""):
    for name in ("mon", "tue"):
        assert run(f"summarize {name}.csv -o days/{name}.ffs {flags}").stdout == ""


@pytest.fixture
def days():
    write_shards(SMALL)
    summarize_shards()


def results(line):
    found = as_json(line)
    return dict(leaves({key: found[key] for key in found.keys() - {"input", "options", "notes"}}))


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        (None, "--score score"),
        (None, "--score score --positive 0 --weight new"),
        ("breast_cancer.csv", "--label malignant --score simple --cluster id"),
        ("digits.csv", "--label digit --prediction bayes"),
        ("digits.csv", "--label digit --score 'p_*'"),
    ],
)
def test_merged_summaries_give_the_report_of_the_table(table, flags):
    write_shards(SMALL if table is None else (EXAMPLES / table).read_text())
    summarize_shards(flags)
    run("merge days/mon.ffs days/tue.ffs -o both")
    expected = roughly(results(f"evaluate whole.csv {flags}"))
    for given in ("both", "days", "'days/*.ffs'"):
        assert results(f"evaluate {given}") == expected


def test_the_library_reads_what_the_commands_write(days):
    assert run("merge days -o both.ffs").stderr == "Wrote both.ffs: a summary of 10 rows\n"
    assert ff.load("both.ffs").roc_auc == pytest.approx(19 / 25)


def test_thresholds_requirements_and_reports_apply_to_summaries(days):
    assert as_json("evaluate days --threshold 0.45")["confusion"] == {"tp": 4, "fp": 1, "fn": 1, "tn": 4}
    run("evaluate days --require 'recall >= 0.6' --html report.html")
    assert "0.76" in Path("report.html").read_text("utf-8")
    run("evaluate days --require 'recall > 0.6'", status=1)
    assert "Threshold: 0.45" in run("threshold days --maximize f1").stdout
    assert results("threshold days --min-recall 1") == results("threshold whole.csv --min-recall 1")


def test_notes_on_the_rows_are_told():
    piped = "label,prediction\nCat,cat\nDog,\nDog,cat\n"
    told = run("summarize - --missing drop --fold-case -o day.ffs", stdin=piped).stderr
    assert "Dropped 1 row" in told
    assert ff.load("day.ffs").rows == 2


@pytest.mark.parametrize(
    "line",
    [
        "summarize mon.csv -o mon.csv",
        "summarize mon.csv --join tue.csv --on id -o tue.csv",
        "merge days -o days/mon.ffs",
        "merge 'days/*' -o ./days/../days/tue.ffs",
        "merge days -o link.ffs",
        "evaluate days -o days/mon.ffs",
        "evaluate days --html link.ffs",
        "threshold days --maximize f1 -o days/tue.ffs",
    ],
)
def test_an_output_never_overwrites_an_input(line, days):
    os.link("days/mon.ffs", "link.ffs")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert "is also an input" in refusal(line)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("merge days labels.ffs -o out.ffs", "Cannot merge days/tue.ffs with labels.ffs"),
        ("merge days cut.ffs -o out.ffs", "cut.ffs is cut short"),
        ("merge days days/mon.ffs -o out.ffs", "given twice"),
        ("merge mon.csv -o out.ffs", "mon.csv is not a saved summary"),
        ("merge - -o out.ffs", "Name its file"),
        ("merge days", "Missing option"),
        ("summarize mon.csv --score score --prediction label -o out.ffs", "Make a summary of each"),
        ("summarize mon.csv --label site -o out.ffs", "--positive"),
        ("summarize days/mon.ffs -o out.ffs", "is a saved summary, not a table"),
        ("compare days", "is a saved summary, not a table"),
        ("evaluate cut.ffs", "cut.ffs is cut short"),
        ("evaluate days mon.csv", "days/mon.ffs is a saved summary, and mon.csv is not"),
        ("evaluate days --by site", "--by does not apply"),
        ("evaluate days --weight new", "--weight does not apply"),
        ("evaluate days --missing drop", "--missing does not apply"),
        ("evaluate days --wrong-rows wrong.csv", "--wrong-rows does not apply"),
        ("threshold days --maximize f1 --positive 0", "--positive does not apply"),
        ("threshold labels.ffs --maximize f1", "needs one score for each row"),
    ],
)
def test_refusals_leave_the_old_output(line, message, days):
    ff.Confusion(tp=1, fp=2, fn=3, tn=4).save("labels.ffs")
    Path("cut.ffs").write_bytes(Path("days/mon.ffs").read_bytes()[:-1])
    Path("out.ffs").write_text("old")
    assert message in refusal(line)
    assert Path("out.ffs").read_text() == "old"


def test_a_table_past_the_memory_limit_is_refused():
    Path("large.csv").write_text("label,score\n" + "1,0\n0,1\n" * 2_500_000)
    assert "Summarize fewer at a time" in refusal("summarize large.csv --memory-limit 200MB -o out.ffs")
    assert not Path("out.ffs").exists()
