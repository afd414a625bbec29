"""CSV as people really save it."""

import csv
import io
import random
import re

import pytest
from table_reading import load, read, refusal, written

CLEAN = [[1, 0, 0], [0.9, 0.25, 0.07]]

SAME_AS_CLEAN = {
    "plain": "label,score\n1,0.9\n0,0.25\n0,0.07\n",
    "no last line end": "label,score\n1,0.9\n0,0.25\n0,0.07",
    "byte-order mark": '\ufeff"label",score\n1,0.9\n0,0.25\n0,0.07\n',
    "CRLF": "label,score\r\n1,0.9\r\n0,0.25\r\n0,0.07\r\n",
    "CR": "label,score\r1,0.9\r0,0.25\r0,0.07\r",
    "mixed line ends": "label,score\r\n1,0.9\n0,0.25\r\n0,0.07\n",
    "tabs": "label\tscore\n1\t0.9\n0\t0.25\n0\t0.07\n",
    "pipes": "label|score\n1|0.9\n0|0.25\n0|0.07\n",
    "spaces as delimiter": '"label" "score"\n1 0.9\n0 0.25\n0 0.07\n',
    "decimal commas": "label;score\n1;0,9\n0;0,25\n0;0,07\n",
    "sep line": "sep=;\nlabel;score\n1;0,9\n0;0,25\n0;0,07\n",
    "title": "Results\n\nlabel,score\n1,0.9\n0,0.25\n0,0.07\n",
    "padded title": "Results,,\n,,\nid,label,score\na,1,0.9\nb,0,0.25\nc,0,0.07\n,,\n",
    "title with a comma": "Model A, second run\nlabel,score\n1,0.9\n0,0.25\n0,0.07\n",
    "title on two lines": '"Model\nA",\nlabel,score\n1,0.9\n0,0.25\n0,0.07\n',
    "title with another line end": "Results\nlabel,score\r\n1,0.9\r\n0,0.25\r\n0,0.07\r\n",
    "header on two lines": '"case\nnumber",label,score\r\n1,1,0.9\r\n2,0,0.25\r\n3,0,0.07\r\n',
    "empty rows": "\n\nlabel,score\n1,0.9\n\n,\n0,0.25\n   \n , \n0,0.07\n\n",
    "spaces": " label , score \n 1 , 0.9 \n0\u00a0,\u00a00.25\n0,\t0.07\n",
    "spaces before quotes": 'label,   "score"\n  "1",   "0.9"\n"0" , 0.25\n0,0.07\n',
    "other case": "LABEL,Score\n1,0.9\n0,0.25\n0,0.07\n",
    "trailing delimiter": "label,score\n1,0.9,\n0,0.25,\n0,0.07,\n",
    "trailing delimiter in the header": "label,score,\n1,0.9\n0,0.25\n0,0.07\n",
    "pandas index": ",label,score\n0,1,0.9\n1,0,0.25\n2,0,0.07\n",
    "savetxt": "# label,score\n1.000000e+00,9.0e-01\n0.000000e+00,2.5e-01\n0.000000e+00,7.0e-02\n",
    "concatenated": "label,score\n1,0.9\nlabel,score\n0,0.25\n\ufefflabel,score\n0,0.07\n",
    "Spark's escapes": 'label,text,score\n1,"say \\"a\\", b",0.9\n0,b,0.25\n0,c,0.07\n',
    "a long cell": f"label,text,score\n1,{'x' * 3_000_000},0.9\n0,b,0.25\n0,c,0.07\n",
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_reads_like_a_clean_file(tmp_path, form):
    assert read(written(tmp_path / "a.csv", SAME_AS_CLEAN[form])) == CLEAN


def test_a_skipped_title_is_noted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "a.csv", "季度报告\nBy the team\n\n类别,把握\n猫,0.5\n")
    loaded, notes = load("a.csv", ["类别"], ["把握"])
    assert loaded.labels["类别"].value(0) == "猫"
    assert notes == ["Skipped 2 lines above the header of a.csv."]


def test_a_title_as_wide_as_a_table_with_unusual_names(tmp_path):
    path = written(tmp_path / "a.csv", "Exported,2024-01-01\n\noutcome,risk\n1,0.5\n")
    assert read(path, ["outcome"], ["risk"]) == [[1], [0.5]]


def test_hash_and_apostrophe_are_ordinary_characters(tmp_path):
    path = written(tmp_path / "a.csv", "label,score\n#a,0.5\n'b,0.25\nc',1\n")
    assert read(path) == [["#a", "'b", "c'"], [0.5, 0.25, 1]]


@pytest.mark.parametrize("names", [("label", "score"), ("outcome", "risk")])
def test_rows_before_wider_rows_are_not_taken_for_a_title(tmp_path, names):
    path = written(tmp_path / "a.csv", ",".join(names) + "\n1,0.5\n0,0.2\n" + "1,0.3,x\n" * 9)
    assert f"Row 3 of {path} has 3 values, but the header names 2 columns" in refusal(
        path, names[:1], names[1:]
    )


def test_a_row_that_equals_the_header_is_data_if_it_could_be_labels(tmp_path):
    assert read(written(tmp_path / "a.csv", "A,B\nA,B\nB,B\n"), ["A", "B"], []) == [["A", "B"], ["B", "B"]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,label,score\n1,1,0.5\n\n2,0\n3,1,0.2\n", "Row 2 of a.csv has 2 values"),
        ('label,score\nb,0.1\n"a,0.5\nb,0.2\n', "Row 2 of a.csv has a quote that is not closed"),
        ('label,score\n"a,0.5\nb,0.2\n"c",0.3\n', "Row 1 of a.csv has a quote that is not closed"),
        ("1,0.5\n0,0.2\n", "so it has no header"),
        ("id,label,score\n1,1,0.5\n2,0,0.2\nTotal,1,0.7\n", "The last row of a.csv ('Total') sums up"),
        ("label,score,score\n1,0.5,0.6\n", "a.csv has 2 columns named 'score'"),
        ("label,Score,SCORE\n1,0.5,0.6\n", "could be any of the columns 'Score' and 'SCORE'"),
        ("label,scroe\n1,0.5\n", "Did you mean 'scroe'? Its columns are 'label' and 'scroe'."),
        (" \n", "a.csv is empty."),
        (",,\n,,\n", "a.csv is empty."),
    ],
)
def test_faults_are_named(tmp_path, monkeypatch, content, words):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "a.csv", content)
    assert words in refusal("a.csv")


def test_a_class_may_be_called_total(tmp_path):
    assert read(written(tmp_path / "a.csv", "label,score\ndate,0.5\ntotal,0.25\n"))[0] == ["date", "total"]


def test_a_header_alone_gives_no_rows(tmp_path):
    assert read(written(tmp_path / "a.csv", "label,score,id\n"), keys=["id"]) == [[], [], []]


def test_names_and_values_never_become_sql(tmp_path):
    odd = "x'); DROP TABLE t; --\""
    text = io.StringIO()
    csv.writer(text).writerows([["score", odd], [0.5, odd + "1"], [1, "nul\0inside"]])
    assert read(written(tmp_path / "a.csv", text.getvalue()), [], ["score"], [odd]) == [
        [0.5, 1],
        [odd + "1", "nul\0inside"],
    ]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_whatever_the_csv_module_writes_is_read_back(tmp_path, seed):
    chance = random.Random(seed)

    def word():
        return "k" + "".join(chance.choices("ab#'\",;\t|\n \\中", k=chance.randint(0, 3))) + "z"

    rows = [[word(), round(chance.random(), 3), word()] for _ in range(chance.choice([1, 2, 10, 300]))]
    title = chance.choice([[], [["Title"]], [["Title", "", ""], ["", "", ""]], [["Run", "7"], []]])
    text = io.StringIO()
    writer = csv.writer(text, delimiter=chance.choice(",;\t|"), quoting=chance.choice([0, csv.QUOTE_ALL]))
    writer.writerows([*title, ["aa", "bb", "cc"], *rows])
    ends = chance.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n", "\r\r\n"]])
    path = written(tmp_path / "a.txt", re.sub("\r\n", lambda _: chance.choice(ends), text.getvalue()))
    middle, first, last = read(path, [], ["bb"], ["aa", "cc"])
    assert [list(row) for row in zip(first, middle, last, strict=True)] == rows
