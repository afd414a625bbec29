"""How the text of a cell becomes a label, a number or a key."""

import csv
import io
import math

import numpy as np
import pytest
from table_reading import load, read, refusal, written

from fourfold.sources import loading
from fourfold.sources.scan import SAMPLE_ROWS


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Writes columns to a.csv."""
    monkeypatch.chdir(tmp_path)

    def write(**columns):
        text = io.StringIO()
        rows = zip(range(len(next(iter(columns.values())))), *columns.values(), strict=True)
        csv.writer(text).writerows([["n", *columns], *rows])
        return written(tmp_path / "a.csv", text.getvalue()).name

    return write


@pytest.mark.parametrize(
    ("truth", "predicted", "expected"),
    [
        (["1", "0.0", " 1"], ["1.0", "+0", "1,0"], [[1, 0, 1], [1, 0, 1]]),
        (["TRUE", "false", "Yes", "no"], ["1", "0.0", "NO", "true"], [[True, False] * 2, [True, False, False, True]]),
        (["1", "0"], ["yes", "False"], [[1, 0], [1, 0]]),
        (["None", "N/A", "007", "7"], ["7.0", "007", "NA", "null"],
         [["None", "N/A", "007", "7"], ["7", "007", None, "null"]]),
        (["250", "250.0", "V58.6"], ["250.00", "250", "250.0"],
         [["250", "250.0", "V58.6"], ["250.00", "250", "250.0"]]),
        (["250.0", "250.00"], ["250.00", "250.00"], [["250.0", "250.00"], ["250.00", "250.00"]]),
        (["1", "1.0", "B1"], ["1.0", "1", "B1.0"], [["1", "1", "B1"], ["1", "1", "B1.0"]]),
        (["('a', 'b')", "('a',)", "()"], ["{'b', 'a'}", "frozenset({'a'})", "set()"],
         [[("a", "b"), ("a",), ()], [("b", "a"), ("a",), ()]]),
        (["(1, 2)", "(np.int64(3),)"], ["{1}", "[3]"], [[(1, 2), (3,)], [(1,), (3,)]]),
        (["(none)", "(0, 5]", "(1)", "{}"], ["(a, b)"] * 4, [["(none)", "(0, 5]", "(1)", "{}"], ["(a, b)"] * 4]),
        (["['a', 'b']", "a", "c", "d"], ["a"] * 4, [[("a", "b"), ("a",), ("c",), ("d",)], [("a",)] * 4]),
        (["[]", "if", "for"], ["['if']", "if", "[]"], [["[]", "if", "for"], ["['if']", "if", "[]"]]),
        (["0", "1", "2"], ["0.0", "I think 1", "yes"], [[0, 1, 2], [0, "I think 1", "yes"]]),
        (["yes", "no", "no"], ["Yes", "Sorry", "sorry"], [[True, False, False], [True, "Sorry", "sorry"]]),
        (["yes", "no", "maybe"], ["no", "no", "no"], [["yes", "no", "maybe"], ["no"] * 3]),
        (["1.1", "1.10"], ["1.10", "1.1"], [["1.1", "1.10"], ["1.10", "1.1"]]),
        (["1e3", "2e5"], ["2e5", "2e5"], [["1e3", "2e5"], ["2e5", "2e5"]]),
        (["9007199254740993", "1"], ["9007199254740993", "0.5"], [[2**53 + 1, 1], [2**53 + 1, 0.5]]),
        (["猫", "caf\u00e9"], ["猫\u3000", "cafe\u0301"], [["猫", "café"], ["猫", "café"]]),
        (["a", "", " "], ["", "", ""], [["a", None, None], [None] * 3]),
        (["[PAD]", "[UNK]"], ["[UNK]", "[UNK]"], [["[PAD]", "[UNK]"], ["[UNK]", "[UNK]"]]),
        (
            ['["a","b, c"]', "['a', \"it's\"]", "['a' 'b']", "[]", ""],
            ["[a, b]", "[np.str_('a')]", "no idea", '["\\u732b"]', "[]"],
            [
                [("a", "b, c"), ("a", "it's"), ("a", "b"), (), None],
                [("a", "b"), ("a",), ("no idea",), ("猫",), ()],
            ],
        ),
        (["[1, 2]", "[3]"], ["[1.0 2.0]", '["3"]'], [[(1, 2), (3,)], [(1, 2), (3,)]]),
    ],
)  # fmt: skip
def test_labels_agree_across_columns(table, truth, predicted, expected):
    # By repr, since True == 1 == 1.0.
    assert repr(read(table(label=truth, pred=predicted), ["label", "pred"], [])) == repr(expected)


def test_plain_labels_are_a_plain_array(table):
    column = load(table(label=["1", "0"]), ["label"])[0].labels["label"]
    assert (column.name, column.levels, column.absent) == ("column 'label'", None, None)
    assert str(column.place(1)) == "row 2 of a.csv"


def test_levels_hold_only_labels_that_occur(table):
    assert load(table(label=["b", "a"]), ["label"])[0].labels["label"].levels == ["a", "b"]


@pytest.mark.parametrize(
    ("truth", "typed", "expected"),
    [
        (["0", "1"], ["1", "1.0", "Yes", True, "007", None], [1, 1, 1, 1, "007", None]),
        (["yes", "no"], ["1", "Yes", 0, "maybe"], [True, True, False, "maybe"]),
        (["007", "7", "a"], ["007", 7, " a", 8, "A"], ["007", "7", "a", 8, "A"]),
    ],
)
def test_typed_labels_take_the_form_of_the_column(table, truth, typed, expected):
    loaded, _ = load(table(label=truth), ["label"])
    assert repr([loaded.label(value) for value in typed]) == repr(expected)


def test_na_is_missing_among_numbers_and_refused_where_it_could_be_an_answer(table):
    assert read(table(label=["1", "0", "NA", "None"]), ["label"], []) == [[1, 0, None, None]]
    assert read(table(label=["[1, 2]", "NA"]), ["label"], []) == [[(1, 2), None]]
    assert "'N/A' at row 3 of a.csv, which may be" in refusal(
        table(label=["yes", "no", "N/A"]), ["label"], []
    )


@pytest.mark.parametrize("late", [["rare", ""], [f"class {n}" for n in range(300)] + [""]])
def test_labels_that_first_occur_far_down(table, late):
    labels = ["common"] * (SAMPLE_ROWS + 5) + late
    assert read(table(label=labels), ["label"], []) == [[label or None for label in labels]]


def test_too_many_labels_are_refused(table, monkeypatch):
    monkeypatch.setattr(loading, "MOST_LABELS", 20)
    assert "has 21 different values" in refusal(table(label=range(21)), ["label"], [])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["7%", "12.5 %", "0.5", "100%"], [0.07, 0.125, 0.5, 1]),
        (["0.5", "7%"], [0.5, 0.07]),
        (["0,5", "1,234", "12,5%", "-1,5e-3", "0.25"], [0.5, 1.234, 0.125, -0.0015, 0.25]),
        (["1,234.5", "1,234", "1,234,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "1\u202f234,5"], [1234.5, 1234, 1234.5]),
        (["1.234", "2.000"], [1.234, 2]),
        (["inf", "-Infinity", "\u22122", "\uff10.\uff15", "5e-324"], [math.inf, -math.inf, -2, 0.5, 5e-324]),
        (["", " ", "NA", "NaN", "#N/A", "null", "1"], [None] * 6 + [1]),
        (["TRUE", "false"], [1, 0]),
        (["9007199254740993", "-9007199254740992", ""], [2**53 + 1, -(2**53), None]),
        (["18446744073709551615", "1"], [2**64 - 1, 1]),
        (["1e17", "0.5", ""], [1e17, 0.5, None]),
        (["[0.25, 0.75]", "", "[1, 0]"], [[0.25, 0.75], None, [1, 0]]),
    ],
)
def test_numbers(table, texts, expected):
    assert read(table(score=texts), [], ["score"]) == [expected]


def test_every_digit_of_a_float_survives(table):
    scores = np.random.default_rng(0).standard_cauchy(3000).tolist()
    assert read(table(score=scores), [], ["score"]) == [scores]


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        (
            ["0.5"] * 50_000 + ["high", "low"],
            "Column 'score' has 'high' at row 50,001 of a.csv, which is not a",
        ),
        (["12", "1,234"], "'1,234' at row 2 of a.csv, which could be 1234 or 1.234"),
        (["0,5", "1.234"], "'1.234' at row 2 of a.csv, which could be 1234 or 1.234"),
        (["1", "1,2,3"], "not a number"),
        (["1", "5%%"], "not a number"),
        (["[1, 2]", "[1]"], "'[1]' at row 2 of a.csv. Each row needs a list of 2 numbers"),
    ],
)
def test_bad_numbers_are_located(table, texts, words):
    assert words in refusal(table(score=texts), [], ["score"])


def test_the_rest_of_the_file_settles_the_decimal_mark(table):
    assert read(table(score=["1,234"], other=["0,5"]), [], ["score"]) == [[1.234]]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["7", "-3", ""], [7, -3, None]),
        (["007", "7", " 7 ", "7.0", "A", "a", " "], ["007", "7", "7", "7.0", "A", "a", None]),
        (["7"] * (SAMPLE_ROWS + 1) + ["007"], ["7"] * (SAMPLE_ROWS + 1) + ["007"]),
        ([f"user {n % 40_000}" for n in range(50_000)],) * 2,
    ],
)
def test_keys_are_only_trimmed(table, texts, expected):
    assert read(table(user=texts), [], [], ["user"]) == [expected]
