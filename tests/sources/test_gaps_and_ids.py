"""A writer's mark for a gap is no class or ID, and an ID is one ID however a program wrote it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import as_json
from command_line import refusal as command_refusal
from table_reading import read, refusal, saved, written

import fourfold as ff


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text_file(content, name="a.csv"):
    return str(written(Path(name), content))


def judged(data, **options):
    result = ff.evaluate("label", "pred", data=data, metrics=["accuracy"], **options)
    return result.rows, result["accuracy"].value


def sizes(data, by):
    slices = ff.evaluate("label", "pred", data=data, by=by, metrics=["accuracy"]).slices
    return {key if key is None else str(key): part.rows for key, part in slices.items()}


def with_ids(ids, name="a.csv"):
    labels = [at % 2 for at in range(len(ids))]
    return saved(name, label=labels, pred=labels, id=ids)


@pytest.mark.parametrize(
    "content",
    [
        '"label","pred"\n"ER","ER"\nNA,NA\n"PR","ER"\n"NA","NA"\n,\n"PR","PR"\n',
        "label\tpred\nowl\towl\n\\N\t\\N\nhen\towl\nemu\temu\nhen\then\n",
        "label,pred\nowl,owl\n#N/A,#N/A\nhen,owl\nemu,emu\nhen,hen\n",
        "label,pred\nowl,owl\nowl,NA\nhen,owl\nemu,emu\nhen,hen\n",
        "\n".join(
            f'{{"label": {true}, "pred": {called}}}'
            for true, called in [['"a"', '"a"'], ["NaN"] * 2, ['"b"', '"a"'], ['"c"'] * 2, ['"b"'] * 2]
        ),
    ],
)
def test_marks_among_text_labels_are_gaps(anywhere, content):
    with pytest.raises(ff.InputError, match=r"missing value .* at row 2 of"):
        judged(text_file(content))
    assert judged("a.csv", missing="drop") == (4, 0.75)


@pytest.mark.parametrize(
    ("mark", "first", "second"),
    [("NA", "owl", "hen"), ("NULL", "owl", "hen"), ("?", "owl", "hen"), (".", 1, 2)],
)
def test_a_label_that_may_be_a_gap_has_two_ways_out(anywhere, mark, first, second):
    saved("a.csv", label=[first, second, mark, second, first], pred=[first, second, first, first, first])
    message = " ".join(command_refusal("evaluate a.csv").split())
    assert f"{mark!r} at row 3 of a.csv" in message
    assert "--na" in message
    assert "--classes" in message
    as_gap = as_json(f"evaluate a.csv --na '{mark}' --missing drop --positive {first} --metric accuracy")
    as_class = as_json(f"evaluate a.csv --classes '{first},{second},{mark}' --metric accuracy")
    assert [each["metrics"]["accuracy"]["value"] for each in (as_gap, as_class)] == [3 / 4, 3 / 5]


@pytest.mark.parametrize(
    "labels", [["NA", "EU", "SA"], ["?", ",", "O"], ["-", "+", "0"], ["None", "low", "high"]]
)
def test_labels_that_are_like_their_fellows_are_classes(anywhere, labels):
    assert judged(saved("a.csv", label=labels * 2, pred=labels[1:] * 3))[0] == 6


def test_a_question_mark_that_is_predicted_is_a_class():
    assert judged(saved("a.csv", label=["?", "owl", "hen", "?"], pred=["?", "owl", "hen", "hen"])) == (
        4,
        0.75,
    )


@pytest.mark.parametrize("odd", ["['a', 'b", "not read"])
def test_other_text_among_true_lists_is_refused(odd):
    name = saved("a.csv", label=["['a', 'b']", "['b']", odd, "[]"])
    assert f"{odd!r} at row 3 of a.csv, where other rows have lists" in refusal(name, ["label"], [])


def test_the_odd_cell_among_lists_of_scores_is_named():
    name = saved("a.csv", label=[0, 1, 1], score=["[0.9, 0.1]", "[0.2, 0.8]", "failed"])
    assert "'failed' at row 3" in refusal(name)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["NA"] * 4 + [1, 2, "None", "nan"], {"1": 1, "2": 1, None: 6}),
        (["P1", "NA", "P2", "P1"], {"P1": 2, "P2": 1, None: 1}),
        (["Oslo", "\\N", "#N/A", "NULL"], {"Oslo": 1, None: 3}),
        (["NA"] * 4 + ["KE", "nan"], {"NA": 4, "KE": 1, "nan": 1}),
        (["None", "5mg", "5mg", "10mg"], {"None": 1, "5mg": 2, "10mg": 1}),
        ([7, 8, 7, 8, "7.0", "8.0"], {"7": 3, "8": 3}),
        (["1.0", "1.5", "1.0", "2.0"], {"1.0": 2, "1.5": 1, "2.0": 1}),
        (["250", "250.0", "250.00", "250"], {"250": 2, "250.0": 1, "250.00": 1}),
        (["250", "250.0", "V58", "250"], {"250": 2, "250.0": 1, "V58": 1}),
    ],
)
def test_gaps_and_spellings_among_slices(anywhere, ids, expected):
    assert sizes(with_ids(ids), "id") == expected


def test_a_gap_is_no_cluster(anywhere):
    with pytest.raises(ff.InputError, match=r"missing value .* at row 2 of"):
        judged(with_ids([1, "NA", 2, "NA", 3, 3]), cluster="id")


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_long_ids_that_went_through_a_float_are_refused(anywhere, name):
    ids = [5.0] * 3 + [float(2**61 + 3 * at) for at in range(5)]
    with pytest.raises(ff.InputError, match="lost its last digits"):
        judged(with_ids(ids, name), cluster="id")


def test_rounded_ids_in_arrays_and_from_excel():
    labels = [0, 1, 0, 1]
    for ids in (
        np.arange(4) + 2.0**60,
        np.float32(np.arange(4) + 2**25 + 1),
        pd.Series([2**60, 5, 6, None])[:3],
    ):
        with pytest.raises(ff.InputError, match="lost its last digits"):
            ff.evaluate(labels[: len(ids)], labels[: len(ids)], cluster=ids)
    with pytest.raises(ff.InputError, match=r"'4\.00638E\+12', a float"):
        sizes(with_ids(["4.00638E+12", "4.00639E+12"]), "id")
    assert len(ff.evaluate(labels, labels, by=[1e18, 2.0**53 - 1, np.inf, 0.5]).slices) == 4
    assert len(sizes(with_ids(["1.234567890120000000e+11", "1e+12"]), "id")) == 2


@pytest.mark.parametrize("mark", ".,")
def test_three_digits_beside_whole_numbers_in_a_semicolon_file(anywhere, mark):
    name = text_file(f"label;score\n0;870\n0;15\n0;9\n1;2{mark}400\n")
    with pytest.raises(ff.InputError, match=r"row 4 of a\.csv, which could be 2400 or 2\.400"):
        ff.evaluate("label", y_score="score", data=name)
    assert read(text_file(f"label;score\n0;870\n1;2{mark}4000\n"))[1] == [870, 2.4]
    assert read(text_file(f"label;score;other\n0;870;0{mark}5\n1;2{mark}400;1\n"))[1] == [870, 2.4]


def test_ids_that_a_float_wrote_join_with_integers():
    saved("truth.csv", user=[1, 1, 2, 2], item=[5, 6, 5, 7], label=[0, 1, 1, 0])
    saved("run.csv", user=[2.0, 2.0, 1.0, 1.0], item=[7.0, 5.0, 5.0, 6.0], score=[0.1, 0.7, 0.9, 0.2])
    assert read("truth.csv", join="run.csv", on="user,item")[1] == [0.9, 0.2, 0.7, 0.1]
    ranked = as_json("evaluate truth.csv --join run.csv --on user,item --query user")
    assert ranked["metrics"]["mrr"]["value"] == (1 / 2 + 1) / 2


def test_ids_that_lost_their_zeros_are_not_left_unmatched():
    saved("truth.csv", id=["120", "031", "9"], label=[0, 1, 1])
    saved("run.csv", id=[31, 120, 9], score=[0.7, 0.1, 0.6])
    message = refusal("truth.csv", join="run.csv", on="id", drop_unmatched=True)
    assert "'031' at row 2 of truth.csv and '31' at row 1 of run.csv may be one ID" in message
    saved("truth.csv", id=["031", "31", "9"], label=[0, 1, 1])
    assert read("truth.csv", join="run.csv", on="id", drop_unmatched=True) == [[1, 1], [0.7, 0.6]]


def test_rounded_ids_are_not_joined():
    saved("truth.csv", id=[2**60 + 256, 1], label=[0, 1])
    saved("run.parquet", id=[float(2**60 + 257), 1.0], score=[0.7, 0.1])
    assert "lost its last digits" in refusal("truth.csv", join="run.parquet", on="id")
