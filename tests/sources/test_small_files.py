"""Files that are read in one query give what they give one by one."""

import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_reading import load, read, refusal, written

from fourfold.sources import files, loading

HEADER = "label,score\n"
USUAL = HEADER + "1,0.5\n0,0.25\n"


def as_csv(folder, *contents):
    for number, content in enumerate(contents):
        written(folder / f"{number}.csv", content)
    return folder


def as_parquet(folder, *tables):
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), folder / f"{number}.parquet")
    return folder


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_the_queries_are_fewer_than_the_files_and_rows_keep_their_order_and_place(
    tmp_path, kind, monkeypatch, queries
):
    monkeypatch.setattr(files, "MOST_FILES", 20)
    parts = [[100.0 * file + row for row in range(file % 4)] for file in range(45)]
    if kind == "csv":
        as_csv(tmp_path, *(HEADER + "".join(f"1,{score}\n" for score in part) for part in parts))
    else:
        as_parquet(tmp_path, *({"score": pa.array(part, pa.float64())} for part in parts))
    scores = load(tmp_path, numbers=["score"])[0].numbers["score"]
    assert len(queries) < 20
    assert scores.values.tolist() == [score for part in parts for score in part]
    for row, score in enumerate(scores.values.astype(int)):
        assert scores.place(row) == (str(tmp_path / f"{score // 100}.{kind}"), score % 100 + 1)


@pytest.mark.parametrize(
    ("odd", "labels", "scores"),
    [
        ("label,score\r\n1,0.1\r\n0,0.2\r\n", [1, 0], [0.1, 0.2]),
        ("label,score\r1,0.1\r0,0.2", [1, 0], [0.1, 0.2]),
        ("\ufeff" + HEADER + "1,0.1", [1], [0.1]),
        ("score,label\n0.1,1\n", [1], [0.1]),
        ("label;score\n1;0,1\n", [1], [0.1]),
        (HEADER + "7,10%\n0,N/A\n", [7, 0], [0.1, None]),
        (HEADER + '1,0.1\n  \n"0" ,0.2\n', [1, 0], [0.1, 0.2]),
        (HEADER + "1,3\n" * 150 + '1,"0,5"\n0,"1,234"\n', [1] * 151 + [0], [3] * 150 + [0.5, 1.234]),
    ],
    ids=["CRLF", "CR", "BOM", "order", "semicolons", "spellings", "irregular", "late decimal comma"],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_a_file_that_is_written_another_way(tmp_path, odd, labels, scores, is_first):
    before = 0 if is_first else 2
    as_csv(tmp_path, *[USUAL] * before, odd, USUAL, USUAL)
    assert read(tmp_path) == [
        [1, 0] * before + labels + [1, 0] * 2,
        [0.5, 0.25] * before + scores + [0.5, 0.25] * 2,
    ]


def test_one_file_does_not_settle_what_a_comma_means_in_another(tmp_path):
    as_csv(tmp_path, HEADER + '1,"1,234.5"\n', HEADER + '1,"1,234"\n')
    assert "1.csv, which could be 1234 or 1.234" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("bad", "cause"), [("1,high\n", "not a number"), ("1,0.1,2\n", "3 values"), ('1,"0.1\n', "quote")]
)
def test_an_error_names_the_file_and_its_row(tmp_path, bad, cause):
    message = refusal(as_csv(tmp_path, USUAL, USUAL + bad, USUAL))
    assert f"ow 3 of {tmp_path / '1.csv'}" in message
    assert cause in message


def test_parquet_files_keep_their_own_types_and_columns(tmp_path):
    whole, fractions = {"label": [1], "score": [1]}, {"label": [0], "score": [0.4]}
    numbered = {"label": [1], "score": [0.7], "FILE_INDEX": [9]}
    as_parquet(
        tmp_path, whole, whole, fractions, fractions, {"score": [0.6], "label": [1]}, numbered, numbered
    )
    scores = load(tmp_path, numbers=["score"])[0].numbers["score"]
    assert scores.values.tolist() == [1, 1, 0.4, 0.4, 0.6, 0.7, 0.7]
    assert scores.place(6) == (str(tmp_path / "6.parquet"), 1)


def test_a_damaged_or_misnamed_file_among_parquet_files(tmp_path):
    as_parquet(tmp_path, *[{"label": [1], "score": [0.5]}] * 3)
    whole = (middle := tmp_path / "1.parquet").read_bytes()
    written(middle, HEADER + "0,0.1\n")
    assert read(tmp_path) == [[1, 0, 1], [0.5, 0.1, 0.5]]
    written(middle, whole[:-9])
    assert refusal(tmp_path).startswith(f"{middle} is damaged")


def test_a_file_that_changes_during_the_query(tmp_path, monkeypatch):
    def meddling(*arguments, **options):
        os.utime(tmp_path / "1.csv", (0, 0))
        return loading.load(*arguments, **options)

    monkeypatch.setattr(files, "load", meddling)
    assert "1.csv changed while it was being read" in refusal(as_csv(tmp_path, USUAL, USUAL, USUAL))
