"""Bins, periods, columns taken apart, and the order of slices."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_line import as_json, refusal
from sklearn import metrics as sk

import fourfold as ff


@pytest.fixture(scope="module")
def frame():
    random, size = np.random.default_rng(0), 3000
    y = random.integers(0, 2, size)
    return pd.DataFrame(
        {
            "y": y,
            "p": 1 / (1 + np.exp(-random.normal(2 * y - 1))),
            "age": np.where(random.random(size) < 0.02, np.nan, random.uniform(18, 90, size).round(1)),
            "sex": random.choice(["F", "M"], size),
            "centre": random.choice(list("ABCDE"), size),
            "when": pd.Timestamp("2023-12-20") + pd.to_timedelta(random.integers(0, 300 * 86400, size), "s"),
            "w": random.uniform(0.5, 2, size),
        }
    )


@pytest.fixture(scope="module")
def csv(frame, tmp_path_factory):
    frame.to_csv(path := tmp_path_factory.mktemp("named") / "rows.csv", index=False)
    return path


def sizes(result):
    return {key: part.rows for key, part in result.slices.items()}


def sliced(by, rows=None):
    y = np.arange(rows or len(by)) % 2
    return sizes(ff.evaluate(y, y, by=by))


def test_bins_hold_their_lower_edge_and_agree_with_pandas(frame):
    result = ff.evaluate("y", y_score="p", by=ff.bins("age", [40, 65]), weights="w", data=frame)
    assert list(result.slices) == ["< 40", "[40, 65)", ">= 65", None]
    groups = frame.groupby(pd.cut(frame.age, [0, 40, 65, 100], right=False), observed=True, dropna=False)
    for part, (_, rows) in zip(result.slices.values(), groups, strict=True):
        assert part["roc_auc"].value == pytest.approx(sk.roc_auc_score(rows.y, rows.p, sample_weight=rows.w))
    assert result.to_dict()["input"]["by"] == "age:40,65"


def test_an_edge_is_read_at_the_precision_of_its_column():
    assert sliced(ff.bins(np.array([0.6, 0.7, 0.8], np.float32), [0.7]), 3) == {"< 0.7": 1, ">= 0.7": 2}


def test_quantile_bins_are_equal_have_round_edges_and_keep_ties_together():
    assert sliced(ff.bins(np.arange(100) * 1.01 + 0.3, 4), 100) == dict.fromkeys(
        ["< 25", "[25, 50)", "[50, 76)", ">= 76"], 25
    )
    assert sliced(ff.bins([0] * 9 + [5], 4), 10) == {"< 2": 9, ">= 2": 1}
    assert sliced(ff.bins([3, 3], 4), 2) == {"all": 2}


def test_quantile_bins_of_counted_rows_are_those_of_repeated_rows():
    x, y, counts = np.arange(8.0), np.arange(8) % 2, np.array([9, 1, 1, 1, 1, 1, 1, 3])
    repeated = ff.evaluate(y.repeat(counts), y.repeat(counts), by=ff.bins(x.repeat(counts), 3))
    assert list(ff.evaluate(y, y, counts=counts, by=ff.bins(x, 3)).slices) == list(repeated.slices)


@pytest.mark.parametrize(
    ("unit", "code", "form"),
    [
        ("hour", "h", "%Y-%m-%d %H:00"),
        ("day", "D", "%Y-%m-%d"),
        ("week", "W", "%Y-%m-%d"),
        ("month", "M", "%Y-%m"),
        ("quarter", "Q", None),
        ("year", "Y", "%Y"),
    ],
)
def test_periods_agree_with_pandas(frame, csv, unit, code, form):
    periods = frame.when.dt.to_period(code)
    names = periods.dt.start_time.dt.strftime(form) if form else periods.dt.strftime("%Y-Q%q")
    expected = list(names.value_counts().sort_index().items())
    for data in (frame, pl.from_pandas(frame), csv):
        result = ff.evaluate("y", y_score="p", by=ff.period("when", unit), data=data, interval=None)
        assert list(sizes(result).items()) == expected


def test_a_period_reads_the_local_clock_and_keeps_missing_dates():
    local = pd.Series(
        pd.to_datetime(["2024-03-31 23:30", None, "2024-04-01 00:30"]).tz_localize("Asia/Tokyo")
    )
    assert sliced(ff.period(local, "month"), 3) == {"2024-03": 1, "2024-04": 1, None: 1}
    days = [datetime.date(1969, 12, 28), datetime.date(1969, 12, 29)]
    assert list(sliced(ff.period(days, "week"), 2)) == ["1969-12-22", "1969-12-29"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ff.bins([1, 2], [3, 2]), "rising order"),
        (lambda: ff.bins([1, 2], 1), "from 2 to 100"),
        (lambda: ff.bins([1, 2], 2.5), "list of edges"),
        (lambda: ff.bins(["a", "b"], 2), "not a number"),
        (lambda: ff.period(["2024-01-01"] * 2, "weekly"), "no period 'weekly'"),
        (lambda: ff.period(["2024-01-01", "03/04/2024"], "day"), "'03/04/2024' at position 1"),
        (lambda: ff.period(["2024-01-01", "2024-04-31"], "day"), "not a date"),
        (lambda: ff.period([20240101, 1704067200], "day"), "not a date"),
    ],
)
def test_bad_bins_and_periods_are_refused(make, message):
    with pytest.raises(ff.InputError, match=message):
        sliced(make(), 2)


def test_slices_keep_their_own_order_and_their_released_keys(tmp_path):
    grades = pd.Categorical(["high", "low", "mid", None], ["low", "mid", "high"], ordered=True)
    assert list(sliced(pd.Series(grades))) == ["low", "mid", "high", None]
    assert list(sliced(pl.Series(["high", "low"], dtype=pl.Enum(["low", "high"])))) == ["low", "high"]
    (path := tmp_path / "doses.csv").write_text("y,p,dose\n1,1,10.5\n0,0,2.5\n1,1,-1\n")
    assert list(ff.evaluate("y", "p", by="dose", data=path).slices) == ["-1", "2.5", "10.5"]


def test_a_printed_report_shows_every_period_and_numbered_week_in_order(frame):
    days = str(ff.evaluate("y", y_score="p", by=ff.period("when", "day"), data=frame, metrics="accuracy"))
    printed = [line[:10] for line in days.splitlines() if line.startswith("202")]
    assert printed == sorted(set(frame.when.dt.strftime("%Y-%m-%d")))
    week = (frame.when - frame.when.min()).dt.days // 7
    weeks = str(ff.evaluate(frame.y, y_score=frame.p, by=week, metrics="accuracy")).split("Slices by")[1]
    assert [int(line.split()[0]) for line in weeks.splitlines() if line[:1].isdigit()] == list(range(43))


def test_columns_apart_give_the_figures_of_separate_reports(frame):
    options = {"y_score": "p", "data": frame, "weights": "w", "cluster": "centre"}
    columns = {"sex": "sex", "age": ff.bins("age", [50])}
    result = ff.evaluate("y", by_each=list(columns.values()), **options)
    assert list(result.slices) == [
        ("sex", "F"),
        ("sex", "M"),
        ("age", "< 50"),
        ("age", ">= 50"),
        ("age", None),
    ]
    for name, column in columns.items():
        for key, alone in ff.evaluate("y", by=column, **options).slices.items():
            for metric, found in alone.items():
                assert vars(result.slices[name, key][metric]) == pytest.approx(vars(found), nan_ok=True)
    assert [part["slice"] for part in result.to_dict()["slices"]][1:3] == [{"sex": "M"}, {"age": "< 50"}]
    assert set(result.to_pandas()["slice"].dropna()) >= {"sex=F", "age >= 50"}
    assert "sex: F" in str(result)


def test_columns_apart_share_one_correction_and_each_slice_meets_its_own_rest():
    def flagged(wrong, **by):
        right = np.r_[np.arange(200) >= wrong, np.arange(200) >= 20].astype(int)
        result = ff.evaluate(np.ones(400, int), right, metrics="recall", **by)
        return [key for key, part in result.slices.items() if part.worse]

    side, noise = np.repeat(["a", "b"], 200), {f"n{k}": np.arange(400) % 20 for k in range(10)}
    least = next(wrong for wrong in range(20, 200) if flagged(wrong, by=side))
    assert flagged(least, by_each={"side": side}) == [("side", "a")]
    assert flagged(least, by_each={"side": side, **noise}) == []
    assert flagged(90, by_each={"side": side, **noise}) == [("side", "a")]


def test_an_array_goes_beside_data(frame, csv):
    expected = sizes(ff.evaluate("y", y_score="p", by="sex", data=frame))
    for by in (frame.sex, frame.sex.to_numpy(), frame.sex.tolist(), {"sex": frame.sex}):
        assert sizes(ff.evaluate("y", y_score="p", by=by, data=csv)) == expected
    mixed = ff.evaluate("y", y_score="p", by=["sex", (frame.age > 50).rename("old")], data=frame)
    assert mixed.by == json.loads(json.dumps(mixed.to_dict()))["input"]["by"] == ["sex", "old"]
    with pytest.raises(ff.InputError, match="lengths differ"):
        ff.evaluate("y", y_score="p", by=np.arange(5), data=frame)
    with pytest.raises(ff.InputError, match="Give one of them"):
        ff.evaluate("y", y_score="p", by="sex", by_each="centre", data=frame)


@pytest.mark.slow
def test_the_flags_give_what_the_library_does(frame, csv):
    flags = f"evaluate {csv} --label y --score p"
    for typed, by in {
        "--by age:40,65": {"by": [ff.bins("age", [40, 65])]},
        "--by age:65,": {"by": [ff.bins("age", [65])]},
        "--by age:4 --by sex": {"by": [ff.bins("age", 4), "sex"]},
        "--by-each sex,age:40,65,centre,when:year": {
            "by_each": ["sex", ff.bins("age", [40, 65]), "centre", ff.period("when", "year")]
        },
        "--by-each sex,centre --by-each when:month": {
            "by_each": ["sex", "centre", ff.period("when", "month")]
        },
    }.items():
        expected = ff.evaluate("y", y_score="p", data=csv, **by).to_dict()
        assert as_json(f"{flags} {typed}")["slices"] == expected["slices"]
    assert "After the colon" in refusal(f"{flags} --by when:weekly")
