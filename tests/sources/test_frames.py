import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from table_reading import read, refusal

from fourfold.sources import open_table
from fourfold.sources.table import guess_columns

COLUMNS = {
    "True Label": [" 1", "Yes", None],
    "tags": [["a", "b"], [], None],
    "score": [0.5, None, 1.0],
    "scores": [[0.5, 0.5], [1.0, 0.0], [0.0, 1.0]],
}


@pytest.mark.parametrize(
    ("frame", "origin"),
    [
        (dict, "dict of columns"),
        (pd.DataFrame, "pandas DataFrame"),
        (pl.DataFrame, "Polars DataFrame"),
        (pl.LazyFrame, "Polars LazyFrame"),
        (pa.table, "Arrow Table"),
        (pa.record_batch, "Arrow RecordBatch"),
    ],
)
def test_frames_are_taken_as_they_are(frame, origin):
    data = frame(COLUMNS)
    with open_table(data) as table:
        assert (table.origin, table.columns) == ([origin], list(COLUMNS))
        assert table.resolve("truelabel") == "True Label"
    assert read(data, ["true label", "tags"], ["score", "scores"]) == [
        [" 1", "Yes", None], [("a", "b"), (), None], [0.5, None, 1.0], COLUMNS["scores"],
    ]  # fmt: skip


def test_columns_named_by_numbers():
    assert read(pd.DataFrame([[1, 0.5]]), [0], ["1"]) == [[1], [0.5]]


def test_faults_are_named():
    assert "lengths differ" in refusal({"label": [1, 0], "score": [0.5]})
    assert "has no column 'score'" in refusal({"label": [1, 0]})
    assert "needs a file's path" in refusal([1, 2])
    assert "needs a file's path" in refusal(pd.Series([1, 2]))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["id", "Label", "score"], ("Label", "score", None)),
        (["y_true", "Y Pred", "y-prob"], ("y_true", "y-prob", "Y Pred")),
        (["label", "target", "score"], (None, "score", None)),
        (["真实标签", "old_score", "new_score"], ("真实标签", None, None)),
    ],
)
def test_only_unmistakable_names_are_guessed(columns, expected):
    assert tuple(map(guess_columns(columns).get, ["y_true", "y_score", "y_pred"])) == expected
