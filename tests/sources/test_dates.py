"""Dates as people and programs write them, cut into periods."""

import os
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
from command_line import as_json
from command_line import refusal as command_refusal
from table_reading import read, refusal, saved

import fourfold as ff


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dated(dates):
    labels = [at % 2 for at in range(len(dates))]
    return pd.DataFrame({"label": labels, "pred": labels, "at": dates})


def in_file(dates, name="a.csv"):
    dated(dates).to_parquet(name) if name.endswith(".parquet") else dated(dates).to_csv(name, index=False)
    return name


def sizes(data, unit, format=None):
    by = "at" if unit is None else ff.period("at", unit, format)
    slices = ff.evaluate("label", "pred", data=data, by=by, metrics=["accuracy"]).slices
    return [(name, part.rows) for name, part in slices.items()]


@pytest.mark.parametrize(
    ("written", "unit", "expected"),
    [
        (20250709, "day", "2025-07-09"),
        (20250709.0, "day", "2025-07-09"),
        ("2025/7/9 8:05", "hour", "2025-07-09 08:00"),
        ("2025-07-09T23:30:00.123456789-08:00", "hour", "2025-07-09 23:00"),
        ("2025-07-09 23:30:00 UTC", "hour", "2025-07-09 23:00"),
        ("09.07.2025 17:45", "hour", "2025-07-09 17:00"),
        ("7/19/2025 12:15:00 AM", "hour", "2025-07-19 00:00"),
        ("Jul 9, 2025, 3:04 pm", "hour", "2025-07-09 15:00"),
        ("9 July 2025", "week", "2025-07-07"),
        ("09-Jul-25", "day", "2025-07-09"),
        ("09JUL2025:10:00:00", "hour", "2025-07-09 10:00"),
        ("2025年7月9日", "day", "2025-07-09"),
        ("07/07/2025", "day", "2025-07-07"),
        ("2025-07", "month", "2025-07"),
        (202507, "quarter", "2025-Q3"),
        ("Jul-25", "month", "2025-07"),
        ("2025Q3", "quarter", "2025-Q3"),
        ("2025-07-07/2025-07-13", "week", "2025-07-07"),
        (2025, "year", "2025"),
    ],
)
def test_dates_with_one_reading(anywhere, written, unit, expected):
    dates = [written, written, None, written]
    assert sizes(in_file(dates), unit) == sizes(dated(dates), unit) == [(expected, 3), (None, 1)]


@pytest.mark.parametrize("unit", ["month", "hour"])
def test_one_late_date_settles_the_order_of_all(anywhere, unit):
    expected = {"month": ["2025-02", "2025-03"], "hour": ["2025-02-01 14:00", "2025-03-20 00:00"]}[unit]
    for dates in (["01/02/2025 14:30"] * 5 + ["20/03/2025"], ["2/1/25 2:30 PM"] * 5 + ["3/20/25"]):
        assert sizes(in_file(dates), unit) == [*zip(expected, [5, 1], strict=True)]


def test_dates_with_two_readings_need_a_format(anywhere):
    name = in_file(["01/02/2025 9:00"] * 4 + ["01/03/2025 9:00"] * 2)
    with pytest.raises(ff.InputError, match=r"row 1 of a\.csv.*format='%d/%m/%Y' or format='%m/%d/%Y'"):
        sizes(name, "month")
    assert sizes(name, "month", "%d/%m/%Y") == [("2025-02", 4), ("2025-03", 2)]
    assert sizes(name, "month", "%m/%d/%Y %H:%M") == [("2025-01", 6)]
    assert ":month:%d/%m/%Y" in command_refusal("evaluate a.csv --by at:month")
    assert len(as_json("evaluate a.csv --by 'pred,at:month:%d/%m/%Y %H:%M'")["slices"]) == 4


def test_a_format_is_the_only_reading(anywhere):
    assert sizes(in_file(["2025-01-02", "2025-25-02"]), "month", "%Y-%d-%m") == [("2025-02", 2)]
    with pytest.raises(ff.InputError, match="at row 2 of"):
        sizes(in_file(["2025-01-02", "2025-02-25"]), "month", "%Y-%d-%m")


@pytest.mark.parametrize(
    ("dates", "unit", "place"),
    [
        (["2025-07-09", "2025-07"], "week", 2),
        (["2025Q3", "2025Q4"], "month", 1),
        (["2025-07-09", "2025719"], "day", 2),
        (["20/03/2025", "01/03/2025", "03/21/2025", "22/03/2025"], "day", 3),
        (["2025-07-09", "2025-07-09 25:00"], "day", 2),
    ],
)
def test_text_that_does_not_tell_the_period(anywhere, dates, unit, place):
    with pytest.raises(
        ff.InputError, match=f"row {place} of a.csv, which is not a date that tells its {unit}"
    ):
        sizes(in_file(dates), unit)


@pytest.mark.parametrize("format", ["dd/mm/yyyy", "%d/%m", "%Y %Y", "%Y %Q", 7])
def test_bad_formats(format):
    with pytest.raises(ff.InputError, match="format needs"):
        ff.period("at", "day", format)


def test_slices_that_are_dates_come_in_order_of_time():
    assert [name for name, _ in sizes(in_file(["Feb-26", "Dec-25", "Jan-26"]), None)] == [
        "Dec-25", "Jan-26", "Feb-26",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("frequency", "unit"),
    [("Y", "year"), ("Q", "quarter"), ("M", "month"), ("W", "week"), ("D", "day"), ("h", "hour")],
)
def test_periods_of_pandas(anywhere, frequency, unit):
    periods = pd.PeriodIndex(["1969-11-05 07:00", "2025-07-09 10:00", "2025-07-09 10:00"], freq=frequency)
    expected = sizes(dated(periods.start_time), unit)
    for data in (dated(periods), in_file(periods), in_file(periods, "a.parquet")):
        assert sizes(data, unit) == expected


def test_periods_that_cannot_be_read_matter_only_if_asked_for():
    name = in_file(pd.period_range("2025-01", periods=2, freq="Q-MAR"), "a.parquet")
    assert read(name, ["label"], []) == [[0, 1]]
    assert refusal(name, [], [], ["at"]).startswith(
        "Column 'at' of a.parquet has periods of the kind 'Q-MAR'"
    )


@pytest.mark.parametrize(
    ("zone", "writer"),
    [("Asia/Kathmandu", "pandas"), ("-03:30", "pandas"), ("America/Denver", "polars"), ("UTC", "polars")],
)
def test_zoned_times_in_parquet_keep_their_clock(anywhere, zone, writer):
    times = pd.to_datetime(["2025-06-30 23:50"] * 3 + ["2025-07-01 00:10"]).tz_localize(zone)
    in_file(times, "a.parquet") if writer == "pandas" else pl.from_pandas(dated(times)).write_parquet(
        "a.parquet"
    )
    assert sizes("a.parquet", "hour") == [("2025-06-30 23:00", 3), ("2025-07-01 00:00", 1)]


def test_zoned_times_read_as_pandas_prints_them():
    times = pd.date_range("2025-11-02 00:00", periods=4, freq="h", tz="America/Denver")  # 01:00 comes twice
    saved("a.parquet", at=times)
    assert read("a.parquet", [], [], ["at"]) == [[*map(str, times)]]


def test_several_zones():
    times = pd.to_datetime(["2025-07-01 02:00"] * 2, utc=True)
    frame = dated(times.tz_convert("America/Denver")).assign(logged=times)
    frame.to_parquet("a.parquet")
    assert sizes("a.parquet", "day") == [("2025-06-30", 2)]
    pl.from_pandas(frame).write_parquet("a.parquet")
    assert "one of the zones 'America/Denver' and 'UTC'" in refusal("a.parquet", [], [], ["at"])


@pytest.mark.slow
def test_the_zone_of_the_machine_plays_no_part():
    in_file(pd.to_datetime(["2025-06-30 23:50"] * 2, utc=True), "a.parquet")
    command = [sys.executable, "-m", "fourfold", "evaluate", "a.parquet", "--by", "at:day"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TZ": "Asia/Tokyo"})
    assert "2025-06-30" in done.stdout
    assert "2025-07-01" not in done.stdout
