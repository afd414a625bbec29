"""Each row of a file, sheet or folder is counted, and counted once."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from command_line import as_json
from command_line import refusal as command_refusal
from table_reading import read, refusal, saved, workbook, written

import fourfold as ff

TRUTH = [1, 0, 1, 1, 0, 0, 1, 0, 1, 0, 0, 1]
SCORES = [0.91, 0.12, 0.83, 0.34, 0.55, 0.26, 0.77, 0.08, 0.69, 0.41, 0.19, 0.62]
TABLE = [("label", "score"), *zip(TRUTH, SCORES, strict=True)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text_file(content, name="a.csv"):
    return str(written(Path(name), content))


def rows(data, truth="label", predicted="pred"):
    return ff.evaluate(truth, predicted, data=data, metrics=["accuracy"]).rows


@pytest.mark.parametrize("delimiter", ["\t", "|"])
@pytest.mark.parametrize("before", [0, 300])
@pytest.mark.parametrize(
    "texts", [['"Never again', "fine", 'a 12"'], ['"Wow" she said', "fine", "dull"], ['"', "word", '"']]
)
def test_quotes_in_a_file_that_quotes_nothing_are_text(anywhere, delimiter, before, texts):
    texts = ["plain"] * before + texts
    lines = [("text", "label", "pred"), *((text, "1", str(at % 2)) for at, text in enumerate(texts))]
    name = text_file("".join(delimiter.join(line) + "\n" for line in lines))
    assert rows(name) == len(texts)
    assert read(name, [], [], ["text"]) == [texts]


@pytest.mark.parametrize("order", [["text", "label", "pred"], ["label", "pred", "text"]])
@pytest.mark.parametrize("text", ["two\nlines", 'said "no"', "a\ttab", '"\n"'])
def test_quotes_that_a_writer_added_are_not(order, text):
    frame = pd.DataFrame({"text": [text, "plain", text], "label": [1, 0, 1], "pred": [1, 1, 0]})
    frame[order].to_csv("a.tsv", sep="\t", index=False)
    assert read("a.tsv", ["label"], [], ["text"]) == [[1, 0, 1], [text, "plain", text]]


@pytest.mark.parametrize(
    "content",
    [
        "x1.jpg,1,0.8\nx2.jpg,0,0.1\nx3.jpg,1,0.7\n",
        "x1.jpg,417,903\nx2.jpg,5,5\nx3.jpg,12,12\n",
        "x1.jpg,owl,hen\nx2.jpg,hen,hen\nx3.jpg,owl,owl\n",
        "x1.jpg,true,false\nx2.jpg,false,false\nx3.jpg,true,true\n",
    ],
)
def test_a_first_row_is_not_taken_for_the_header(content):
    assert "it has no header" in command_refusal(f"evaluate {text_file(content)}")
    assert len(read(ff.source("a.csv", columns=["id", "label", "x"]), ["label"], [])[0]) == 3
    assert "it has no header" in refusal(workbook(data=[line.split(",") for line in content.split()]))


def test_rows_above_a_shuffled_header_are_no_title():
    assert "'1,0.8' above its header" in refusal(text_file("1,0.8\nlabel,score\n0,0.1\n1,0.7\n"))
    assert read(text_file("Threshold,0.5\nlabel,score\nowl,0.1\nhen,0.7\n")) == [["owl", "hen"], [0.1, 0.7]]


def test_numbers_can_name_columns():
    assert read(text_file("kind,0,1\nowl,0.2,0.8\nhen,1,0\n"), ["kind"], ["1"]) == [["owl", "hen"], [0.8, 0]]
    assert read(text_file("kind,0.5,0.7\nowl,1,0\nhen,1,1\n"), ["0.7"], []) == [[0, 1]]
    confirmed = ff.source(text_file("0,1\n1,0.5\n0,0.25\n"), columns=["0", "1"])
    assert read(confirmed, ["0"], ["1"]) == [[1, 0], [0.5, 0.25]]


def test_a_repeated_header_and_a_rule_are_no_rows(anywhere):
    assert rows(text_file("bird,seen\nowl,owl\nhen,owl\nbird,seen\nemu,emu\n"), "bird", "seen") == 3
    assert rows(text_file("| bird | seen |\n|:---|---:|\n| 1 | 1 |\n| 0 | 1 |\n"), "bird", "seen") == 2
    assert rows(text_file("X,Z\nX,X\nX,Z\nQ,Z\nZ,Z\n"), "X", "Z") == 4


def test_a_repeated_header_in_another_order(anywhere):
    text = "label,pred\ncat,cat\ndog,dog\npred,label\ncat,dog\n"
    with pytest.raises(ff.InputError, match="header comes again"):
        rows(text_file(text))
    assert rows(text_file("y,pred\ny,y\nn,y\nmaybe,n\n"), "y") == 3


@pytest.mark.parametrize("copy", ["run.parquet", "run.csv.bak", "run (1).csv", "sent/final.csv"])
def test_a_copy_beside_its_original(copy):
    for name in ("run.csv", copy):
        saved(f"out/{name}", label=TRUTH, score=SCORES)
    assert "looks like a copy of" in refusal("out")
    assert read("out/run.csv") == [TRUTH, SCORES]


def test_parts_that_agree_by_chance_are_no_copies():
    for day in ("monday", "tuesday"):
        saved(f"few/{day}.csv", label=TRUTH, pred=TRUTH[::-1])
        saved(f"quiet/{day}.csv", label=[0] * 500 + [1], pred=[0] * 501)
    assert (rows("few"), rows("quiet")) == (24, 1002)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_files_that_a_stream_did_not_log(kind):
    kept = saved(f"out/day=1/part-1-b.{kind}", label=TRUTH, score=SCORES)
    written(Path("out/_spark_metadata/9.compact"), "v1\n" + json.dumps({"path": f"s3://lake/{kept}"}))
    assert read("out") == [TRUTH, SCORES]
    saved(f"out/day=1/part-1-a.{kind}", label=[0], score=[0.5])
    assert f"_spark_metadata lacks part-1-a.{kind}" in refusal("out")
    assert "_spark_metadata" in refusal("out/day=1/*")


@pytest.mark.parametrize("removed", [True, False], ids=["overwritten", "unfinished"])
def test_files_that_databricks_did_not_keep(removed):
    saved("out/part-0-tid-52-x.csv", label=TRUTH, score=SCORES)
    log = {"added": ["part-0-tid-52-x.csv"], "removed": ["part-0-tid-7-x.csv"] * removed}
    written(Path("out/_committed_52"), json.dumps(log))
    for job in [52] if removed else [52, 7]:
        written(Path(f"out/_started_{job}"), "")
    assert read("out") == [TRUTH, SCORES]
    saved("out/part-0-tid-7-x.csv", label=[0], score=[0.5])
    assert "no _committed file keeps part-0-tid-7-x.csv" in refusal("out")


@pytest.mark.parametrize("header", [("label", "score"), ("y_true", "y_prob")])
def test_sheets_that_fit_equally_need_a_choice(header):
    workbook(dev=TABLE, test=[header, *TABLE[1:5]], readme=[("Made by", "us")])
    assert "several sheets that could be meant: 'dev' and 'test'." in command_refusal("evaluate a.xlsx")
    assert as_json("evaluate a.xlsx --sheet test")["rows"] == 4


def test_the_one_sheet_that_fits_needs_no_name():
    data = [("ill", "risk"), *TABLE[1:]]
    name = workbook(log=[("Step", "Loss"), *TABLE[1:] * 2], blank=data[:1], cases=data, old=TABLE[:5])
    assert ff.evaluate("ill", y_score="risk", data=name).rows == 12
    assert as_json("evaluate a.xlsx")["rows"] == 4


def test_a_merged_cell_stands_in_each_of_its_rows(anywhere):
    body = [("east", 1, 0.9), (None, 0, 0.2), (), (None, 1, 0.4), (None, 1, 0.7), ("west", 0, 0.1)]
    sheet = [(), (None, "Results"), *((None, *row) for row in [("ward", "label", "score"), *body])]
    name = workbook(merged=["B2:D2", "B4:B7"], data=sheet)
    slices = ff.evaluate("label", y_score="score", by="ward", data=name).slices
    assert {ward: part.rows for ward, part in slices.items()} == {"east": 3, "west": 1, None: 1}


def open_document(first_cell, second_cell):
    def cell(text, more=""):
        return (
            f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'
        )

    lines = [cell("ward") + cell("label"), cell("east", first_cell) + cell("owl"), second_cell + cell("hen")]
    table = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="data">{table}</table:table>')
    return "a.ods"


def test_merged_cells_of_an_open_document_are_refused():
    assert read(open_document("", "<table:table-cell/>"), [], [], ["ward"]) == [["east", None]]
    merged = open_document('table:number-rows-spanned="2"', "<table:covered-table-cell/>")
    assert "merged across rows" in refusal(merged, ["label"], [])
