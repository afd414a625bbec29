"""Bins, periods and gaps of rows that are not loaded."""

import numpy as np
import pandas as pd
import pytest
from scale_cases import differences

import fourfold as ff

MASTER, SETTINGS = "local[1]", {}
BY = [
    ff.bins("age", [40, 65.5]),
    ff.period("when", "quarter"),
    [ff.period("when", "year"), ff.bins("n", [3])],
]


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    random, size = np.random.default_rng(0), 2000
    frame = pd.DataFrame({"y": random.integers(0, 2, size), "p": random.random(size)})
    frame["age"] = np.where(random.random(size) < 0.05, np.nan, random.uniform(18, 90, size))
    frame["n"] = random.integers(0, 6, size)
    frame["when"] = pd.Timestamp("2023-11-01") + pd.to_timedelta(random.integers(0, 10**7 * 3, size), "s")
    frame["when"] = frame["when"].astype("datetime64[us]")
    frame.to_parquet(path := tmp_path_factory.mktemp("dated") / "rows.parquet", row_group_size=500)
    return frame, path


def assert_same_slices(data, frame, by):
    found, expected = (ff.evaluate("y", y_score="p", by=by, data=each) for each in (data, frame))
    assert not list(differences(found.to_dict()["slices"], expected.to_dict()["slices"]))
    for metric in ("fpr", "f1", "roc_auc"):
        assert not list(differences(*(each.gaps(metric).to_dict()["gaps"] for each in (found, expected))))
    assert ("The charts show every period" in found.to_html()) == (by is not BY[0])
    for key, part in [*expected.slices.items()][::2]:
        assert [row["score"] for row in found.slices[key].mistakes(5)] == [
            row["score"] for row in part.mistakes(5)
        ]


@pytest.mark.parametrize("by", BY)
@pytest.mark.slow
def test_on_disk_they_are_those_of_memory(dated, on_disk, by):
    assert_same_slices(dated[1], dated[0], by)


@pytest.mark.spark
@pytest.mark.slow
def test_on_spark_they_are_those_of_memory(dated, spark):
    assert_same_slices(spark.read.parquet(str(dated[1])), dated[0], BY[2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": ff.bins("age", 4)}, "quantiles does not work .* List their edges"),
        ({"by": ff.bins("p", [0.5])}, "Bin a copy"),
        ({"by": np.zeros(2000)}, "An array in by= does not work .* Name a column"),
    ],
)
def test_what_needs_all_the_rows_is_refused_by_name(dated, on_disk, options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.evaluate("y", y_score="p", data=dated[1], **options)
