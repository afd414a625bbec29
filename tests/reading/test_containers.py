"""Values keep their identity and their side of a threshold, whatever holds them."""

import json
import math
import pickle
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier

import fourfold as ff
from fourfold.inputs.containers import as_column
from fourfold.inputs.numbers import widened
from fourfold.sources.table import cells_of

BIG = 2**60
PROBABILITIES = np.array([[0.7, 0.2, 0.1], [0.5, 0.4, 0.1], [0, 0.25, 0.75], [0.3, 0.6, 0.1]])
CLASSES = [0, 1, 2, 0]


class Tensor:
    """As PyTorch's: hashed by identity, and no array until it is detached."""

    class device:
        type = "cpu"

    def __init__(self, values, dtype="torch.float32"):
        self.values, self.dtype = np.asarray(values), dtype

    def __array__(self, dtype=None, copy=None):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad.")

    def detach(self):
        return self

    def float(self):
        return Tensor(self.values.astype(np.float32))

    def numpy(self):
        return self.values


def bfloat16(values):
    """0.7 is 179/256, and the value below it 178/256."""
    return Tensor(np.array(values) / 256, "torch.bfloat16")


def objects(cells):
    return pd.Series(np.fromiter(cells, object))


@pytest.mark.parametrize("hold", [list, objects, lambda cells: objects(cells).to_numpy()])
@pytest.mark.parametrize("scalar", [Tensor, np.array])
def test_scalar_tensors_count_by_value(hold, scalar):
    truth, predicted = (hold(map(scalar, labels)) for labels in ([0, 1, 2, 1], [0, 1, 2, 2]))
    scores = hold(map(scalar, [0.1, 0.9, 0.5, 0.3]))
    assert ff.roc_auc([0, 1], hold(map(scalar, [[0.1], [0.9]]))) == 1
    assert ff.accuracy(truth, predicted) == 0.75
    assert ff.evaluate("y", "p", data={"y": truth, "p": predicted})["accuracy"].value == 0.75
    assert ff.roc_auc([0, 1, 0, 1], scores) == 0.75


@pytest.mark.parametrize(
    ("first", "second", "other"),
    [
        (BIG, BIG + 1, math.nan),
        (BIG, BIG + 1, 0.5),
        (BIG, BIG + 1, 2.0),
        (2**63, 2**63 + 1, -1),
        (2**80, 2**80 + 1, None),
        (np.uint64(BIG), np.int64(BIG + 1), math.nan),
        (Decimal(BIG), Decimal(BIG + 1), None),
    ],
)
@pytest.mark.parametrize("hold", [list, objects])
@pytest.mark.filterwarnings("ignore:Dropped", "ignore:.*quer")
def test_long_integers_stay_apart(hold, first, second, other):
    ids = hold([first, first, second, second, other])
    assert ff.grouped_auc([0, 1, 0, 1, 1], [1, 2, 3, 4, 5], query=ids, missing="drop") == 1
    assert ff.accuracy(hold([first, second, other]), hold([second, first, other]), missing="drop") < 0.5


def test_long_integer_scores_are_ranked_or_refused():
    with pytest.warns(UserWarning, match="Dropped 1 row"):
        assert ff.roc_auc([0, 1, 1], [BIG, BIG + 1, math.nan], missing="drop") == 1
    assert ff.roc_auc([0, 1, 0], [BIG, BIG + 1, 1.0]) == 1
    with pytest.raises(ff.InputError, match="beyond the precision of float64"):
        ff.roc_auc([0, 1, 0], [BIG, BIG + 1, 0.5])
    with pytest.raises(ff.InputError, match=r"integers above 2\^53"):
        ff.roc_auc([0, 1], pd.DataFrame({0: [BIG, BIG + 1], 1: [0.5, 0.2]}), average="macro")


def test_batches_of_signed_and_unsigned_labels():
    seen = ff.Accumulator()
    seen.update(np.uint64([BIG, BIG + 1]), np.uint64([BIG + 1, BIG]))
    seen.update(np.int64([-1]), np.int64([-1]))
    assert seen.summary().accuracy == 1 / 3


@pytest.mark.parametrize("narrow", [np.float16, np.float32])
def test_widening_keeps_the_order_and_every_short_threshold(narrow):
    thresholds = np.arange(1, 1000) / 1000
    at = thresholds.astype(narrow)
    scores = np.unique([at, np.nextafter(at, narrow(0)), np.nextafter(at, narrow(2)), -at])
    wide = widened(scores, np.dtype(float))
    assert np.array_equal(wide.astype(narrow), scores)
    assert np.array_equal(wide[:, None] >= thresholds, scores[:, None] >= at)


@pytest.mark.parametrize(
    "scores",
    [
        [np.float32(0.7), 0.69],
        objects([np.float32(0.7), np.float32(0.69)]),
        pd.Series(np.float32([0.7, 0.69]), dtype="category"),
        pa.array(np.float16([0.7, 0.69])),
        bfloat16([179, 178]),
        [bfloat16(179), bfloat16(178)],
        objects([bfloat16(179), bfloat16(178)]),
    ],
)
def test_a_score_of_the_threshold_passes_it(scores):
    expected = ff.Confusion(tp=1, fp=0, fn=0, tn=1)
    assert ff.evaluate([1, 0], y_score=scores, threshold=0.7).confusion == expected
    assert ff.ranking([1, 0], scores).at(0.7) == expected
    seen = ff.Accumulator()
    for batch in (scores, scores, np.array([0.7, 0.69999999])):
        seen.update([1, 0], y_score=batch)
        assert seen.summary().at(0.7).accuracy == 1
    assert (ff.ranking([1, 0], scores) + ff.ranking([1, 0], [0.7, 0.69999999])).at(0.7).accuracy == 1


@pytest.mark.parametrize(
    "scores",
    [
        pd.DataFrame({0: np.float32([0.7, 0.69]), 1: [0.69, 0.7]}),
        pa.array([[0.7, 0.69], [0.69, 0.7]], pa.list_(pa.float32())),
        pl.Series([[0.7, 0.69], [0.69, 0.7]], dtype=pl.Array(pl.Float32, 2)),
        [np.float32([0.7, 0.69]), np.array([0.69, 0.7])],
        bfloat16([[179, 178], [178, 179]]),
        [bfloat16([179, 178]), bfloat16([178, 179])],
    ],
)
def test_a_label_score_of_the_threshold_passes_it(scores):
    assert ff.evaluate(np.eye(2, dtype=int), y_score=scores, threshold=0.7)["accuracy"].value == 1


def vector(row):
    if row.all():
        return {"type": 1, "size": None, "indices": None, "values": row.tolist()}
    return {"type": 0, "size": 3, "indices": np.flatnonzero(row).tolist(), "values": row[row > 0].tolist()}


ROWS_OF_SCORES = {
    "arrays": lambda rows: pd.Series(rows),
    "lists": lambda rows: pd.Series([row if row is None else row.tolist() for row in rows]),
    "tuples": lambda rows: pd.Series([row if row is None else tuple(row) for row in rows]),
    "tensors": lambda rows: objects(row if row is None else Tensor(row) for row in rows),
    "arrow": pa.array,
    "pandas arrow": lambda rows: pd.Series(pa.array(rows), dtype=pd.ArrowDtype(pa.list_(pa.float64()))),
    "polars": lambda rows: pl.from_arrow(pa.array(rows)),
    "arrow tensors": lambda rows: pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.float64(), [3]), pa.array(rows, pa.list_(pa.float64(), 3))
    ),
    "arrow vectors": lambda rows: pa.array([row if row is None else vector(row) for row in rows]),
    "pandas vectors": lambda rows: pd.Series([row if row is None else vector(row) for row in rows]),
}


@pytest.mark.parametrize("form", ROWS_OF_SCORES)
def test_a_column_with_a_list_of_scores_in_each_row(form):
    expected = pytest.approx(metrics.log_loss(CLASSES, PROBABILITIES))
    assert ff.log_loss(CLASSES, ROWS_OF_SCORES[form]([*PROBABILITIES])) == expected
    data = {"y": [1, *CLASSES], "p": ROWS_OF_SCORES[form]([None, *PROBABILITIES])}
    assert ff.evaluate("y", y_score="p", data=data, missing="drop")["log_loss"].value == expected
    with pytest.raises(ff.InputError, match=r"missing value .* at position 0"):
        ff.log_loss(data["y"], data["p"])


def test_the_scores_of_a_multi_output_model():
    random = np.random.default_rng(0)
    x, y = random.random((60, 2)), random.integers(2, size=(60, 3))
    parts = RandomForestClassifier(5, random_state=0).fit(x[:30], y[:30]).predict_proba(x)
    expected = np.mean([metrics.roc_auc_score(y[:, at], part[:, 1]) for at, part in enumerate(parts)])
    assert ff.roc_auc(y, parts, average="macro") == pytest.approx(expected)
    with pytest.raises(ff.InputError, match="If they are batches"):
        ff.roc_auc(CLASSES * 2, [PROBABILITIES, PROBABILITIES], average="macro")


GRADES = ["none", "mild", "moderate", "severe"]


@pytest.mark.parametrize(
    "rated",
    [
        lambda labels: pd.Series(pd.Categorical(labels, GRADES, ordered=True)),
        lambda labels: pl.Series(labels, dtype=pl.Enum(GRADES)),
        lambda labels: pa.array(pd.Categorical(labels, GRADES, ordered=True)),
    ],
)
def test_ordered_categoricals_are_ratings(rated):
    first, second = ["none", "mild", "severe", "severe", "mild"], ["mild", "mild", "severe", "none", "none"]
    expected = pytest.approx(metrics.cohen_kappa_score(first, second, labels=GRADES, weights="quadratic"))
    assert ff.quadratic_kappa(rated(first), rated(second)) == expected
    assert ff.confusion(rated(first), second).quadratic_kappa == expected
    data = {"a": rated(first), "b": rated(second)}
    assert ff.evaluate("a", "b", data=data, metrics=["quadratic_kappa"])["quadratic_kappa"].value == expected
    with pytest.raises(ff.InputError, match="needs the order"):
        ff.quadratic_kappa(pd.Categorical(first, GRADES), second)


IDS = [uuid.UUID(int=n * 2**120 + 255).bytes for n in (200, 200, 201, 201)]


@pytest.mark.parametrize(
    "ids",
    [
        IDS,
        np.array(IDS),
        np.array(IDS, "V16"),
        [uuid.UUID(bytes=each) for each in IDS],
        pa.array(IDS, pa.uuid()),
        pd.Series(pa.array(IDS, pa.uuid()), dtype=pd.ArrowDtype(pa.uuid())),
        pa.array(IDS, pa.binary_view()),
        pa.array(pd.period_range("2020", periods=2, freq="M").repeat(2)),
        pl.Series(IDS),
        pl.Series([2**100, 2**100, 2**100 + 1, 2**100 + 1], dtype=pl.Int128),
        pd.Series([(0.5, 1.5), (0.5, 1.5), (0.5, 2.5), (0.5, 2.5)]),
    ],
)
def test_ids_of_any_type(ids):
    assert ff.grouped_auc([0, 1, 0, 1], [1, 2, 3, 4], query=ids) == 1
    data = {"y": [0, 1, 0, 1], "s": [1, 2, 3, 4], "id": ids}
    result = ff.evaluate("y", y_score="s", data=data, by="id")
    assert [each["roc_auc"].value for each in result.slices.values()] == [1, 1]
    assert len(json.loads(json.dumps(result.to_dict()))["slices"]) == 2


def test_what_cannot_be_read_is_an_input_error():
    class Lazy:
        def __array__(self, dtype=None, copy=None):
            raise RuntimeError("It has not been computed.\nMore lines")

    for scores in (Lazy(), [Lazy(), Lazy()], objects([Lazy(), Lazy()])):
        with pytest.raises(ff.InputError, match=r"y_score cannot be read from .* not been computed\. Pass"):
            ff.roc_auc([0, 1], scores)
    column = type("Column", (), {"__module__": "pyspark.sql.column", "__getattr__": lambda self, _: self})()
    with pytest.raises(ff.InputError, match=r"y_true is a Spark Column.* data="):
        ff.roc_auc(column, column)
    with pytest.raises(ff.InputError, match=r"y_score is a Spark Column"):
        ff.roc_auc([0, 1], column)


@pytest.mark.parametrize("argument", ["y_pred", "y_score"])
def test_threads_share_an_accumulator(argument):
    random = np.random.default_rng(0)
    truth, scores = random.integers(2, size=(300, 500)), random.random((300, 500))
    answers = scores if argument == "y_score" else (scores > 0.5).astype(int)
    seen = ff.Accumulator()

    def work(batch):
        seen.update(truth[batch] if batch % 7 else truth[batch].tolist(), **{argument: answers[batch]})
        if batch % 50 == 0:
            assert pickle.loads(pickle.dumps(seen)).summary().rows % 500 == seen.summary().rows % 500 == 0

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(300)))
    finally:
        sys.setswitchinterval(interval)
    assert seen.rows == truth.size
    assert seen.summary() == (ff.ranking if argument == "y_score" else ff.confusion)(
        truth.ravel(), answers.ravel()
    )


@pytest.mark.parametrize("last", ["ham", "spam", "junk", "NA"])
def test_an_array_of_text_is_read_to_its_end(last):
    truth = ["spam", "ham"] * 20 + [last]
    predicted = ["spam", "ham"] * 19 + ["ham", "ham", last]
    assert ff.accuracy(np.array(truth), np.array(predicted)) == ff.accuracy(truth, predicted) == 40 / 41


@pytest.mark.parametrize("distinct", [3, 4000])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Date, pl.Datetime("ms", "Asia/Tokyo")])
def test_a_long_polars_column_keeps_every_value(dtype, gaps, distinct):
    numbers = pl.Series(np.random.default_rng(0).integers(0, distinct, 8000))
    values = (numbers if dtype.is_temporal() else "id-" + numbers.cast(str)).cast(dtype)
    values = values.set(numbers == 1, None) if gaps and dtype == pl.String else values
    values = values.shift(2) if gaps else values
    assert cells_of(as_column(values, "by")) == values.to_list()
