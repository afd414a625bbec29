import csv
import io
import os
import re

import openpyxl
import pandas as pd
import pytest
from command_line import SMALL, refusal, run
from python_calamine import CalamineWorkbook

import fourfold as ff
from fourfold.output import RESULT_FILE
from fourfold.views.tidy import table_file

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
        ("-o out.parquet", "End its name with .txt, .md, .json, .csv, .tsv or .xlsx"),
        ("--html out.csv", "End its name with .html"),
        ("--wrong-rows w.json", "End its name with .csv, .tsv or .xlsx"),
        ("-o out.xlsx --format json", "Leave out --format"),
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


COMMANDS = {
    "evaluate": "evaluate small.csv --by site --gaps recall",
    "compare": "compare small.csv --score score --score new",
    "leaderboard": "leaderboard small.csv --score score --score new",
    "threshold": "threshold small.csv --maximize f1",
    "find-slices": "find-slices small.csv --score score --features site",
    "plan": "plan recall --expected 0.9 --prevalence 0.1 --margin 0.03",
    "table": "table --tp 1 --fp 2 --fn 3 --tn 4",
}


@pytest.mark.parametrize("line", COMMANDS.values(), ids=COMMANDS)
def test_the_name_chooses_the_format_and_the_next_run_replaces_it(folder, line):
    for _ in range(2):
        for suffix in ("txt", "md", "JSON", "csv", "tsv", "xlsx", "html"):
            run(f"{line} -o out.{suffix}")
    for name, form in (
        ("out.txt", "table"),
        ("out.md", "markdown"),
        ("out.JSON", "json"),
        ("out.csv", "csv"),
    ):
        assert (folder / name).read_text("utf-8") == run(f"{line} --format {form}").stdout
    assert (folder / "out.html").read_text("utf-8").lower().startswith("<!doctype html>")
    table = pd.read_csv("out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.tsv", sep="\t"), table)
    sheet = pd.read_excel("out.xlsx", engine="openpyxl")
    cells = dict(zip(sheet, openpyxl.load_workbook("out.xlsx").active.columns, strict=True))
    assert list(sheet) == list(table)
    for name in table.select_dtypes("number"):
        assert {cell.value for cell in cells[name][1:] if cell.data_type != "n"} <= {"inf"}
        assert sheet[name].tolist() == pytest.approx(table[name].tolist(), rel=1e-14, nan_ok=True)


@pytest.mark.parametrize(
    "line",
    [
        "evaluate small.csv --format methods --interval none",
        "evaluate small.csv --format json",
        "evaluate small.csv --format markdown --style paper",
        "evaluate small.csv --label site --prediction id --classes north,south,west",
        "evaluate small.csv --query site",
        "compare small.csv --score score --score new --format methods",
        "leaderboard small.csv --score score --score new --format methods",
        "find-slices small.csv --score new --score score --features site",
        "threshold small.csv --maximize f1 --format value",
    ],
)
def test_a_name_for_text_holds_any_format(folder, line):
    for name in ("out", "out.txt") * 2:
        run(f"{line} -o {name}")
        assert (folder / name).read_text("utf-8") == run(line).stdout


TEXTS = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "_x0041_", "1e5x", "a\x1bb"]


def test_text_stays_text_and_numbers_are_numbers(folder):
    rows = {"label": 1, "score": 0.25, "=site": TEXTS, "id": [2**60 + n for n in range(len(TEXTS))]}
    pd.DataFrame(rows).to_parquet("rows.parquet")
    line = "evaluate rows.parquet --by =site --id id --id =site --require 'recall > 0.5'"
    run(f"{line} -o out.xlsx --wrong-rows wrong.xlsx", status=1)
    run(f"{line} -o out.csv --wrong-rows wrong.csv", status=1)
    for name in ("out", "wrong"):
        cells = [cell for sheet in openpyxl.load_workbook(f"{name}.xlsx") for row in sheet for cell in row]
        assert not [cell.value for cell in cells if cell.data_type in ("f", "e")]
        with open(f"{name}.csv", newline="", encoding="utf-8") as file:
            texts = [text for row in csv.reader(file) for text in row if not re.fullmatch(r"-[\d.]+", text)]
        assert not [text for text in texts if text.startswith(("=", "+", "@", "-"))]
    heads, *wrong = (
        CalamineWorkbook.from_path("wrong.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    assert heads == ["file", "row", "true", "predicted", "score", "id", "=site"]
    wrong.sort()  # from the order of the slices to that of the rows
    assert wrong[1] == ["rows.parquet", 2, 1, "not 1", 0.25, str(2**60 + 1), TEXTS[1]]
    assert [row[-1] for row in wrong] == [*TEXTS[:-1], r"a\x1bb"]
    notes = pd.read_excel("out.xlsx", "Notes", engine="openpyxl")["Binary evaluation of score"].tolist()
    assert notes[0] == "Truth: label in rows.parquet"
    assert any(note.startswith("FAIL recall > 0.5") for note in notes)


def test_text_in_a_workbook_is_never_an_error_value():
    content = table_file("a.xlsx", {"site": ["#N/A", "#REF!"]}, RESULT_FILE)
    cells = openpyxl.load_workbook(io.BytesIO(content)).active["A"]
    assert [(cell.value, cell.data_type) for cell in cells[1:]] == [("#N/A", "s"), ("#REF!", "s")]


def other_files(folder):
    """Data in each format, under a fitting name and an unfitting one."""
    frame = pd.read_csv("small.csv")
    frame.to_excel("book.xlsx")
    frame.to_parquet("rows.bin")
    frame.to_json("rows.json", orient="table", indent=2)
    frame.to_json("line", orient="records")
    frame.assign(site="two\n\nparagraphs").to_csv("answers.txt", index=False)
    (folder / "titled.csv").write_text("Exported on Monday\n\n" + SMALL)
    (folder / "run.txt").write_text("q1 Q0 d1 1 2.5 mine\nq1 Q0 d2 2 1.5 mine\n")
    (folder / "rows.html").write_text(SMALL)
    (folder / "rows.ffs").write_text(SMALL)
    (folder / "train.py").write_text("import torch\n\nprint(1)\n")
    (folder / "README.md").write_text("# Notes\n\nA week of work.\n")
    (folder / "key").write_text("one line\n")
    (folder / "metrics.csv").write_text("metric,value,step\nloss,0.3,1\n")
    (folder / "labels.csv").write_text("1\n0\n1\n")
    return [path for path in folder.iterdir() if path.name != "small.csv"]


def test_no_output_replaces_data(folder):
    for path in other_files(folder):
        before = path.read_bytes()
        for line in (
            "evaluate small.csv -o",
            "evaluate small.csv --html",
            "evaluate small.csv --wrong-rows",
            "summarize small.csv -o",
            "threshold small.csv --maximize f1 -o",
        ):
            assert "would be overwritten" in refusal(line, path.name)
        result = ff.evaluate("label", y_score="score", data="small.csv")
        for write in (result.to_html, result.ranking.save):
            with pytest.raises(ff.InputError, match="would be overwritten"):
                write(path)
        assert path.read_bytes() == before


def test_an_output_replaces_only_its_own_kind(folder):
    run("evaluate small.csv -o r.csv --wrong-rows w.csv --html page")
    run("evaluate small.csv -o r.xlsx --wrong-rows w.xlsx")
    run("summarize small.csv -o day")
    for flags in (
        "-o w.csv",
        "-o w.xlsx",
        "--wrong-rows r.csv",
        "--wrong-rows r.xlsx",
        "-o page",
        "--html day",
    ):
        assert "from an earlier run" in refusal(f"evaluate small.csv {flags}")
    (folder / "empty").touch()
    run("evaluate small.csv -o empty --wrong-rows w.xlsx --html page")


def test_a_summary_is_not_saved_over_its_parts(folder):
    for name in ("a.ffs", "b.ffs"):
        run(f"summarize small.csv -o {name}")
    for summary in (ff.merge("*.ffs"), ff.load("a.ffs").at(0.5), ff.load("a.ffs") + ff.ranking([1], [0.5])):
        with pytest.raises(ff.InputError, match="is also an input"):
            summary.save(folder / "a.ffs")
    ff.load("a.ffs").save("a.ffs")
    assert ff.load("a.ffs").rows == 10
