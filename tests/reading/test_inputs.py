import math
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fourfold as ff

TRUTH, PREDICTED, SCORES = [1, 0, 1, 1, 0, 0], [1, 1, 0, 1, 0, 0], [90, 70, 20, 70, 10, 30]
TABLE, AUC = ff.Confusion(tp=2, fp=1, fn=1, tn=2), 6.5 / 9


class ArrayProtocol:
    def __init__(self, values):
        self.values = np.array(values)

    def __array__(self, dtype=None, copy=None):
        return self.values


class Dlpack:
    def __init__(self, values):
        self.values = np.array(values)

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


def read_only(values):
    array = np.array(values)
    array.flags.writeable = False
    return array


def unaligned(values):
    array = np.zeros(8 * len(values) + 1, np.uint8)[1:].view(np.int64)
    array[:] = values
    return array


NUMERIC = {
    **{
        dtype: lambda v, dtype=dtype: np.array(v, dtype)
        for dtype in ["i1", "u1", "i2", ">i2", "u4", ">i8", "u8", "f2", "f4", ">f4", ">f8", "g", "O"]
    },
    "list": list,
    "tuple": tuple,
    "generator": iter,
    "decimals": lambda v: [Decimal(x) for x in v],
    "strided": lambda v: np.repeat(v, 3)[::3],
    "reversed": lambda v: np.array(v[::-1], float)[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "one column": lambda v: np.array(v)[:, None],
    "masked": np.ma.array,
    "array protocol": ArrayProtocol,
    "dlpack": Dlpack,
    **{
        f"pandas {dtype}": lambda v, dtype=dtype: pd.Series(v, dtype=dtype)
        for dtype in ["int64", "Int8", "Float32", "category", "int64[pyarrow]", "Sparse[int]", "object"]
    },
    "pandas index": pd.Index,
    "pandas array": pd.array,
    "pandas frame": pd.DataFrame,
    "polars": pl.Series,
    "polars decimal": lambda v: pl.Series(v).cast(pl.Decimal(5, 1)),
    "polars frame": pl.DataFrame,
    "arrow": pa.array,
    "arrow chunks": lambda v: pa.chunked_array([v[:2], v[2:]]),
    "arrow dictionary": lambda v: pa.array(v).dictionary_encode(),
}
TEXT = {
    "list": list,
    **{
        str(dtype): lambda v, dtype=dtype: np.array(v, dtype)
        for dtype in ["U", "S", "O", np.dtypes.StringDType()]
    },
    **{
        f"pandas {dtype}": lambda v, dtype=dtype: pd.Series(v, dtype=dtype)
        for dtype in ["object", "str", "string", "category", "string[pyarrow]"]
    },
    "unused category": lambda v: pd.Categorical(v, ["maybe", "yes", "no"]),
    "polars": pl.Series,
    "polars categorical": lambda v: pl.Series(v, dtype=pl.Categorical),
    "polars enum": lambda v: pl.Series(v, dtype=pl.Enum(["maybe", "yes", "no"])),
    "arrow": pa.array,
    "arrow chunks": lambda v: pa.chunked_array([v[:1], v[1:]]),
    "arrow dictionary": lambda v: pa.array(v).dictionary_encode(),
}
BOOLEAN = [list, np.array, pl.Series, pa.array, lambda v: pd.Series(v, dtype="boolean")]


@pytest.mark.parametrize("container", NUMERIC)
def test_numeric_containers(container):
    wrap = NUMERIC[container]
    assert ff.confusion(wrap(TRUTH), wrap(PREDICTED)) == ff.confusion(wrap(TRUTH), PREDICTED) == TABLE
    assert ff.roc_auc(wrap(TRUTH), wrap(SCORES), weights=wrap([2] * 6)) == AUC
    result = ff.evaluate(
        wrap(TRUTH), y_score=wrap(SCORES), threshold=70, cluster=wrap(SCORES), by=wrap(PREDICTED)
    )
    assert (result.confusion, result["roc_auc"].value, list(result.slices)) == (TABLE, AUC, [0, 1])


@pytest.mark.parametrize("container", TEXT)
def test_text_containers(container):
    truth, predicted = ([["no", "yes"][flag] for flag in flags] for flags in (TRUTH, PREDICTED))
    wrap = TEXT[container]
    assert ff.confusion(wrap(truth), wrap(predicted), positive="yes") == TABLE
    assert ff.confusion(wrap(truth), predicted, positive=np.str_("yes")) == TABLE
    assert ff.roc_auc(wrap(truth), SCORES, positive="no") == pytest.approx(1 - AUC)


@pytest.mark.parametrize("wrap", BOOLEAN)
def test_boolean_containers(wrap):
    truth, predicted = (wrap([bool(flag) for flag in flags]) for flags in (TRUTH, PREDICTED))
    assert ff.confusion(truth, predicted) == ff.confusion(TRUTH, predicted) == TABLE
    assert ff.roc_auc(truth, predicted) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "truth",
    [
        [1, 0, None, 1],
        [1, 0, pd.NA, 1],
        ["a", "b", math.nan, "a"],
        np.ma.array([1, 0, 7, 1], mask=[0, 0, 1, 0]),
        pd.Series([1, 0, None, 1], dtype="Int64"),
        pd.Series([True, False, None, True], dtype="boolean"),
        pd.Series(["a", "b", None, "a"], dtype="category"),
        pd.Series(["a", "b", None, "a"]),
        pl.Series([1, 0, None, 1]),
        pl.Series(["a", "b", None, "a"]),
        pa.array([True, False, None, True]),
        pa.array(["a", "b", None, "a"]),
    ],
)
def test_missing_labels_are_refused_or_dropped_and_reported(truth):
    options = {"positive": "a"} if "'a'" in repr(list(truth)) else {}
    with pytest.raises(
        ff.InputError, match=r"y_true has a missing value .* at position 2\. .*missing='drop'"
    ):
        ff.roc_auc(truth, [3, 2, 9, 1], **options)
    with pytest.warns(UserWarning, match="Dropped 1 row with a missing value"):
        assert ff.roc_auc(truth, [3, 2, 9, 1], missing="drop", **options) == 0.5
    result = ff.evaluate(truth, y_score=[3, 2, 9, 1], missing="drop", **options)
    assert (result.rows, result.notes[0]) == (3, "Dropped 1 row with a missing value.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y_score": [0.5, 0.2]}, "y_true has 4 rows and y_score has 2"),
        ({"weights": [1, 2]}, "y_true has 4 rows and weights has 2"),
        ({"y_true": [], "y_score": []}, "y_true has no rows"),
        ({"y_true": "label"}, "add data="),
        ({"y_true": None}, "needs to be a list"),
        ({"y_true": {1, 0}}, "needs to be a list"),
        ({"y_score": 0.5}, "needs to be a list"),
        ({"y_score": np.zeros((4, 2, 2))}, "shape"),
        ({"y_score": [0.5, "high", 0.1, 0.2]}, "'high' at position 1, which is not a number"),
        ({"y_score": [1j, 0, 0, 0]}, "complex"),
        ({"y_score": [Decimal(1), Decimal(1) + Decimal("1e-20"), 0, 0]}, "beyond the precision of float64"),
        ({"y_true": [1, "1", 0, 0]}, "label types differ: y_true has 1 at position 0, and y_true has '1'"),
        ({"y_true": [0.9, 0.2, 0.4, 0.3], "y_score": [1, 0, 1, 0]}, "true labels come first"),
        ({"y_true": [1, 2, 1, 2]}, "labels 1 and 2. Say which one is positive"),
        ({"y_true": [1, 0, -1, 0]}, "a binary problem has two"),
        ({"positive": 2}, "positive=2 matches no label"),
        ({"positive": "1"}, "positive='1' matches no label"),
        ({"y_true": ["a"] * 4, "positive": "A"}, "matches no label"),
        ({"positive": [1]}, "must be one label"),
        ({"weights": [1, math.nan, 1, 1]}, "weights has a missing value .* at position 1"),
        ({"weights": [1, 1, math.inf, 1]}, "infinite weight inf at position 2"),
        ({"weights": [1e308] * 4}, "Divide them all by a constant"),
        ({"counts": [1, 1.5, 1, 1]}, "fractional count 1.5 at position 1.* go in weights="),
        ({"weights": [0, 1, 1, 1], "y_true": [9, 1, 0, 2]}, "label 2 at position 3"),
        ({"missing": "skip"}, "must be 'error', 'drop', 'invalid' or 'unlabelled'"),
        ({"y_score": [math.nan] * 4, "missing": "drop"}, "Every row has a missing value"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ff.InputError, match=message):
        ff.roc_auc(**{"y_true": [1, 0, 1, 0], "y_score": [0.9, 0.2, 0.4, 0.3], **arguments})


@pytest.mark.parametrize("name", ["log_loss", "brier", "calibration_error", "calibration_slope"])
def test_probability_metrics_refuse_other_scores(name):
    with pytest.raises(ff.InputError, match=r"y_score has 1\.5 at position 1"):
        getattr(ff, name)([1, 0], [0.5, 1.5])
    with pytest.raises(ff.InputError, match=r"scores run from -0\.5 to 0\.5"):
        getattr(ff.ranking([1, 0], [0.5, -0.5]), name)


def test_a_row_of_no_weight_is_not_even_checked():
    assert ff.roc_auc([1, 0, 7, None], [0.9, 0.1, math.nan, 0.5], weights=[1, 1, 0, 0]) == 1


def test_a_batch_may_lack_the_positive_class():
    assert ff.confusion(["ok", "ok"], ["ok", "ok"], positive="fraud") == ff.Confusion(tp=0, fp=0, fn=0, tn=2)


def test_an_answer_outside_two_declared_classes_is_wrong():
    truth, answers = ["yes", "no", "yes", "no"], ["yes", "no", "Sure!", "Sure!"]
    with pytest.raises(ff.InputError, match=r"'Sure!' at position 2.*classes=\['no', 'yes'\]"):
        ff.evaluate(truth, answers, positive="yes")
    result = ff.evaluate(truth, answers, positive="yes", classes=["yes", "no"])
    assert result.confusion == ff.Confusion(tp=1, fp=1, fn=1, tn=1)
    assert "'Sure!' (2)" in result.notes[0]


def test_unrelated_pandas_indexes_match_by_position():
    assert ff.accuracy(pd.Series([1, 0], index=[7, 3]), pd.Series([1, 0])) == 1


def test_inputs_are_neither_changed_nor_kept():
    arrays = np.uint8(TRUTH), np.array([0.9, -0.0, 0.2, 0.7, 0.1, 0.3]), np.arange(1.0, 7), np.arange(6) // 2
    before = [array.tobytes() for array in arrays]
    ranking = ff.ranking(arrays[0], arrays[1], weights=arrays[2], cluster=arrays[3])
    report = ff.evaluate(
        arrays[0], y_score=arrays[1], weights=arrays[2], cluster=arrays[3], interval="bootstrap"
    )
    assert [array.tobytes() for array in arrays] == before
    expected = ff.evaluate(ranking)
    for array in (*arrays, ranking.pr_curve().thresholds):
        array[:] = 1
    assert ff.evaluate(ranking) == ff.evaluate(report.ranking) == expected


@pytest.mark.parametrize("count", [-1, math.nan, math.inf, "3", None])
def test_typed_counts_are_checked(count):
    with pytest.raises(ff.InputError, match="fp= must be a number at least 0"):
        ff.Confusion(tp=1, fp=count, fn=1, tn=1)
