"""Formats, compression, encodings, paths and sets of files."""

import bz2
import gzip
import io
import json
import lzma
import os
import sys
import threading

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from table_reading import load, read, refusal, written

import fourfold as ff
from fourfold.sources import open_table

CSV = b"Title\n\nlabel,score\n1,0.9\n0,0.25\n"
CLEAN = [[1, 0], [0.9, 0.25]]
FRAME = pd.DataFrame({"label": CLEAN[0], "score": CLEAN[1]})
JSON_LINES = FRAME.to_json(orient="records", lines=True)
RECORDS = FRAME.to_dict("records")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


FILES = {
    "a.csv.gz": gzip.compress(CSV),
    "a.csv.zst": zstandard.compress(CSV),
    "irregular.csv.zst": zstandard.compress(CSV + b"  \r\n"),
    "frames.csv.zst": zstandard.ZstdCompressor(write_checksum=True).compress(CSV[:9]) + zstandard.compress(CSV[9:]),
    "a.csv.bz2": bz2.compress(CSV),
    "a.csv.xz": lzma.compress(CSV),
    "not compressed.gz": CSV,
    "a.parquet": FRAME.to_parquet(),
    "parquet with no suffix": FRAME.to_parquet(),
    "a.jsonl": JSON_LINES,
    "marked.jsonl.gz": gzip.compress(("\ufeff" + JSON_LINES).encode()),
    "carriage returns.jsonl": JSON_LINES.replace("\n", "\r"),
    "carriage returns.jsonl.gz": gzip.compress(("\ufeff" + JSON_LINES.replace("\n", "\r")).encode()),
    "a.jsonl.zst": zstandard.compress(JSON_LINES.encode()),
    "a.json.zst": zstandard.compress(json.dumps(RECORDS).encode()),
    "mixed types.jsonl": '{"label": "1", "score": "90%"}\n\n{"score": 0.25, "label": 0.0, "more": [1]}\n',
    "indented.jsonl": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "wrapped.json": json.dumps({"model": "a", "rows": RECORDS}),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "by id.json": json.dumps({"7": RECORDS[0], "8": RECORDS[1]}),
    **{f"{form}.json": FRAME.to_json(orient=form) for form in ("records", "columns", "split", "index", "table")},
    "a.xlsx": workbook(data=[["Title"], [], [None, "label", "score"], [None, 1, 0.9], [], [None, 0.0, "0,25"]]),
}  # fmt: skip


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.slow
def test_formats(tmp_path, name):
    assert read(written(tmp_path / name, FILES[name])) == CLEAN


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.zst", "a.parquet", "a.jsonl", "a.xlsx"])
def test_standard_input(monkeypatch, name):
    content = FILES[name]
    stream = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    assert read("-") == CLEAN


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo("pipe")
    writer = threading.Thread(target=written, args=(tmp_path / "pipe", CSV))
    writer.start()
    assert read("pipe") == CLEAN
    writer.join()


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress, bz2.compress, lzma.compress])
@pytest.mark.slow
def test_half_a_compressed_file_is_refused(tmp_path, compress):
    scores = np.random.default_rng(0).random(20_000)
    packed = compress(("label,score\n" + "".join(f"1,{score}\n" for score in scores)).encode())
    assert read(written(tmp_path / "whole", packed))[1] == scores.tolist()
    assert "cut short" in refusal(written(tmp_path / "part", packed[: len(packed) * 3 // 4]))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.parquet", FILES["a.parquet"][:-20], "a.parquet is damaged or cut short"),
        ("a.xlsx", FILES["a.xlsx"][:-200], "a workbook that is damaged"),
        ("a.xlsx", workbook(s=[["label", "score"], [1, 0.5], ["Total", 0.5]]), "sums up the others"),
        ("a.jsonl", JSON_LINES + '{"label": 1, "sco', "a.jsonl is not valid JSON"),
        ("a.jsonl", JSON_LINES + '{"label": 1, "score": "high"}', "'high' at row 3 of a.jsonl"),
        ("a.jsonl", "```json\n" + JSON_LINES, "starts with '```json', which is not JSON"),
        ("a.json", '{\n"label": [1,\n', "a.json is not valid JSON at line 2"),
        ("a.json", '{"label": [1, 0], "score": [1]}', "differ in length"),
        ("a.json", json.dumps({"dev": RECORDS, "test": RECORDS}), "several tables: 'dev' and 'test'"),
        ("a.json", "[[1, 0.5], [0, 0.2]]", "holds no table"),
        ("a.npy", b"\x93NUMPY\x01\x00", "a.npy is a NumPy file"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_faults_are_named(tmp_path, name, content, words):
    message = refusal(written(tmp_path / name, content).name)
    assert words in message
    assert str(tmp_path) not in message


@pytest.mark.parametrize(
    ("encoding", "label"),
    [("gbk", "垃圾邮件"), ("utf-16", "猫"), ("utf-16-le", "a"), ("windows-1252", "caf\u00e9")],
)
@pytest.mark.parametrize("clean_rows", [0, 5000])
@pytest.mark.slow
def test_encodings(tmp_path, encoding, label, clean_rows):
    path = written(
        tmp_path / "a.csv", ("label,score\r\n" + "x,1\r\n" * clean_rows + f"{label},1\r\n").encode(encoding)
    )
    assert read(path, encoding=encoding)[0] == ["x"] * clean_rows + [label]
    assert "is not UTF-8 text. Name its encoding, such as encoding='gbk'" in refusal(path)


def test_a_wrong_encoding_is_named(tmp_path):
    path = written(tmp_path / "a.csv", "label,score\n猫,1\n")
    assert "is not ascii text" in refusal(path, encoding="ascii")
    assert "not 'klingon'" in refusal(path, encoding="klingon")


def test_parquet_keeps_its_types():
    scores, ranks = np.array([0.7, 0.1], np.float32), [2**62 + 1, None]
    columns = {
        "label": ["1.0", "0"],
        "pred": [True, None],
        "score": scores,
        'ra"nk': ranks,
        "all": [[1, 2], [3, 4]],
    }
    pq.write_table(pa.table(columns), "a.parquet")
    assert load("a.parquet", numbers=["score"])[0].numbers["score"].values.dtype == np.float32
    assert read("a.parquet", ["label", "pred"], ["score", 'ra"nk', "all"]) == [
        [1, 0], [1, None], scores.tolist(), ranks, [[1, 2], [3, 4]],
    ]  # fmt: skip


def test_parquet_columns_that_differ_only_by_case():
    pq.write_table(pa.table({"Score": [1], "score": [2]}), "a.parquet")
    assert read("a.parquet", [], ["score", "Score"]) == [[2], [1]]


def test_stored_numbers_agree_with_text_labels():
    pq.write_table(pa.table({"label": ["1", "other"], "pred": [1.0, 2.0]}), "a.parquet")
    assert read("a.parquet", ["label", "pred"], []) == [["1", "other"], ["1", "2"]]


def test_lists_of_labels(tmp_path):
    lists = [["a", 'b", c'], [], None]
    pq.write_table(pa.table({"label": lists}), "a.parquet")
    written(tmp_path / "a.json", json.dumps([{"label": labels} for labels in lists]))
    for name in ("a.parquet", "a.json"):
        assert read(name, numbers=[]) == [[("a", 'b", c'), (), None]]


def test_a_workbook_says_which_sheet_it_read(tmp_path):
    written(tmp_path / "a.xlsx", workbook(About=[["Made", "today"]], Data=[["id", "label"], [1.0, "007"]]))
    loaded, notes = load("a.xlsx", ["label"], keys=["id"])
    assert (loaded.labels["label"].value(0), loaded.keys["id"].value(0)) == ("007", 1)
    assert notes == ["Read the sheet 'Data' of a.xlsx, not 'About'."]


def test_a_workbook_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert 'pip install "fourfold[excel]"' in refusal(written(tmp_path / "a.xlsx", FILES["a.xlsx"]))


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet"])
@pytest.mark.parametrize(
    "name",
    # Other systems forbid the second list's names.
    ["a[1]", "it's {b} 结果", "~", "label=7/a"]
    + ["a*", "a?", '"a"', "a\\1", "a\udcff"] * (sys.platform == "linux"),
    ids=ascii,
)
def test_odd_names_mean_that_file(tmp_path, name, suffix):
    written(tmp_path / f"a1.{suffix}", "label,score\n9,9\n")
    written(tmp_path / f"{name}.{suffix}", FILES[f"a.{suffix}"])
    assert read(f"{name}.{suffix}") == CLEAN


def test_several_files_line_up_by_name(tmp_path):
    written(tmp_path / "part2.csv", "label,score,user\n1,0.5,7\n")
    written(tmp_path / "part3.csv", "")
    written(tmp_path / "part10.csv", "User;Score;LABEL\n007;0,25;0.0\n;1;\n")
    pd.DataFrame({"score": [0.75], "user": [7], "label": [1.0]}).to_parquet("last.parquet")
    given = ["part*.csv", tmp_path / "last.parquet", "part2.csv"]
    assert read(given, keys=["user"]) == [[1, 0, None, 1], [0.5, 0.25, 1, 0.75], ["7", "007", None, "7"]]
    loaded, notes = load(given, ["label"])
    assert [str(loaded.labels["label"].place(row)) for row in (0, 1, 2)] == [
        "row 1 of part2.csv", "row 1 of part10.csv", "row 2 of part10.csv",
    ]  # fmt: skip
    assert notes == ["part2.csv was named more than once, and read once.", "There is nothing in 'part3.csv'."]
    with open_table(given[:1]) as table:
        assert (table.origin, table.columns) == (["part*.csv"], ["label", "score", "user"])


def test_a_file_that_lacks_a_column_is_named(tmp_path):
    written(tmp_path / "a.csv", CSV)
    written(tmp_path / "b.csv", "label,p\n1,1\n")
    assert refusal("*.csv").startswith("b.csv has no column 'score'.")


def test_a_partitioned_folder(tmp_path):
    FRAME.to_parquet("out", partition_cols=["label"])
    written(tmp_path / "out" / "_SUCCESS", "done")
    written(tmp_path / "out" / ".part.crc", b"\xff")
    assert read("out") == [[0, 1], [0.25, 0.9]]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("a.csv", "There is no file 'a.csv'."),
        ("*.csv", "No file matches *.csv."),
        (".", "There are no data files in ."),
        ("unknown://a.csv", "reads only local files"),
    ],
)
def test_paths_that_name_no_file(path, words):
    assert words in refusal(path)


@pytest.mark.parametrize("encoding", ["utf-16", "gbk", "utf-8-sig"])
@pytest.mark.parametrize("text", ["y,p\n猫,猫\n狗,猫\n", '{"y": "猫", "p": "猫"}\n{"y": "狗", "p": "猫"}\n'])
def test_zstd_holds_any_encoding(tmp_path, text, encoding):
    (path := tmp_path / "a.zst").write_bytes(zstandard.compress(text.encode(encoding)))
    result = ff.evaluate("y", "p", positive="猫", data=path, encoding=encoding)
    assert result.confusion == ff.Confusion(tp=1, fp=1, fn=0, tn=0)
