"""Lasting steps and trends over periods."""

import pickle

import numpy as np
import pytest

import fourfold as ff
from benchmarks.simulation.changes import FALLING, STEADY, weekly

MONDAY = np.datetime64("2025-01-06")


def of_weeks(found, positives=100, weeks=None, **options):
    """Each week has so many positives, of which some are found."""
    weeks = np.arange(len(found)) if weeks is None else np.array(weeks)
    counts = np.ravel([found, positives - np.array(found)], "F")
    options = {"by": ff.period(MONDAY + 7 * weeks.repeat(2), "week")} | options
    return ff.evaluate([1, 1] * len(found), [1, 0] * len(found), counts=counts, metrics="recall", **options)


STEP = [52, 54] * 6 + [41, 43] * 9


def test_a_step_is_dated_and_measured():
    (change,) = of_weeks(STEP).changes
    assert (change.metric, change.since, change.shape) == ("recall", "2025-03-31", "step")
    assert (change.before, change.after, change.difference.value) == pytest.approx((0.53, 0.42, -0.11))
    # Wider than for a date that was named in advance, and narrower than Bonferroni's for 28 candidates
    error = np.sqrt(0.53 * 0.47 / 1200 + 0.42 * 0.58 / 1800)
    assert 2.8 * error < change.difference.high + 0.11 < 3.12 * error
    assert change.difference.p_value < 0.001


def test_a_trend_goes_by_the_dates_and_not_by_their_order():
    weeks = [*range(10), *range(12, 30)]
    (change,) = of_weeks([40 + week for week in weeks], weeks=weeks).changes
    assert (change.shape, change.since) == ("trend", "2025-01-06")
    assert (change.before, change.after) == pytest.approx((0.40, 0.69))


@pytest.mark.parametrize(
    "found", [[50] * 30, [100] * 30, [80] * 29 + [10], [80] * 27 + [10, 80, 80], [20, 80, 85, 25, 15, 75, 90]]
)
def test_one_bad_week_or_a_wobble_is_no_lasting_change(found):
    result = of_weeks(found)
    assert result.changes == result.to_dict()["changes"] == []


@pytest.mark.parametrize(
    "result",
    [lambda: of_weeks([90, 90, 10]), lambda: of_weeks(STEP, interval=None), lambda: of_weeks(STEP, by=None)],
)
def test_json_has_no_changes_where_none_were_sought(result):
    assert result().changes == []
    assert "changes" not in result().to_dict()


def test_periods_are_tested_beside_other_columns():
    dates, sides = ff.period(MONDAY + 7 * np.arange(30).repeat(2), "week"), np.arange(60) // 2 % 2
    for options in (
        {"by": {"side": sides, "week": dates}},
        {"by": None, "by_each": {"side": sides, "week": dates}},
    ):
        result = of_weeks(STEP, **options)
        assert [(each.since, round(each.after, 9)) for each in result.changes] == [("2025-03-31", 0.42)]
        assert "The step" in result.to_html()


def test_the_change_leads_the_text_and_the_page():
    result = of_weeks(STEP)
    said = "Recall fell from 53% to 42% (plausibly by 6 to 16 points), from about the week of 2025-03-31."
    text, page = " ".join(str(result).split()), result.to_html()
    assert text.index(said) < text.index("Metrics")
    assert page.index(said) < page.index("The model finds") < page.index("The step")
    assert "may be chance" not in page
    assert pickle.loads(pickle.dumps(result)).changes == result.changes
    assert result.slices["2025-03-31"].changes == []


@pytest.mark.simulation
def test_few_steady_series_show_a_change_and_a_real_drop_is_found():
    rng = np.random.default_rng(0)
    assert sum(bool(weekly(rng, **design)) for design in STEADY.values() for _ in range(20)) <= 12
    drops = [weekly(rng, **next(iter(FALLING.values()))) for _ in range(50)]
    dated = [
        any(c.metric == "recall" and "2025-03-03" <= c.since <= "2025-04-28" for c in own) for own in drops
    ]
    assert sum(dated) >= 43
