"""The forest plot, the charts over time, and the worst slice in words."""

import html
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest

import fourfold as ff


def drawn(result, **options):
    figure = Figure(layout="constrained", figsize=(9, 5))
    ax = result.plot("slices", ax=figure.add_subplot(), **options)
    figure.draw_without_rendering()
    return ax


def lines_on(ax):
    return [line for line in ax.lines if line.get_gid() == "model"]


def findings(result):
    block = result.to_html().split("bullets findings")[1].split("</ul>")[0]
    return [html.unescape(item) for item in re.findall("<li>(.*?)</li>", block)]


def of_tables(tables, by=lambda names: names, **options):
    """From each slice's tp, fn, fp and tn."""
    cells = np.concatenate([np.repeat(range(4), table) for table in tables.values()])
    names = np.repeat(list(tables), [sum(table) for table in tables.values()])
    return ff.evaluate(cells < 2, cells % 2 == 0, by={"site": by(names)}, **options)


def wilson(hits, trials):
    return binomtest(hits, trials).proportion_ci(method="wilson")


def test_the_forest_plot_prints_rows_events_and_estimates_beside_the_overall_value():
    ax = drawn(of_tables({"a": (30, 10, 5, 55), "b": (1000, 200, 9, 1), "c": (0, 0, 1, 6)}), metric="recall")
    rows = {}
    for text in sorted(ax.texts, key=lambda text: text.get_window_extent().x0):
        rows.setdefault(None if text.xycoords == "axes fraction" else text.xy[1], []).append(text.get_text())
    assert rows.pop(None) == ["site", "Rows", "Events", "Recall"]
    assert [rows[place] for place in ax.get_yticks()] == [
        ["100", "40", "0.750 [{:.3f}, {:.3f}]".format(*wilson(30, 40))],
        ["1,210", "1,200", "0.833 [{:.3f}, {:.3f}]".format(*wilson(1000, 1200))],
        ["7", "0", "undefined"],
        ["1,317", "1,240", "0.831 [{:.3f}, {:.3f}]".format(*wilson(1030, 1240))],
    ]
    boxes = [text.get_window_extent() for text in (*ax.texts, *ax.get_yticklabels())]
    assert all(box.count_overlaps(boxes) == 1 and ax.figure.bbox.containsx(box.x1) for box in boxes)


def test_weighted_events_say_so_and_many_classes_have_none():
    heads = [
        {text.get_text() for text in drawn(ff.evaluate(y, y, by=list("aab"), weights=[1, 2, 3.5])).texts}
        for y in ([0, 1, 1], [0, 1, 2])
    ]
    assert "Weighted\nevents" in heads[0]
    assert not any("vents" in text for text in heads[1])


def test_numbers_keep_their_order_in_the_forest_plot():
    ax = drawn(of_tables({week: (9, 1, 1, week) for week in range(1, 41)}))
    assert [text.get_text() for text in ax.get_yticklabels()][:-1] == [*map(str, range(1, 41))]


WEEKS = {
    "2024-01-03": (80, 20, 5, 95),
    "2024-01-10": (85, 15, 5, 95),
    "2024-01-17": (0, 0, 5, 95),
    "2024-01-24": (30, 70, 5, 95),
    "2024-02-07": (90, 10, 5, 95),
    "2024-02-14": (75, 25, 5, 95),
}


def weekly(names):
    return ff.period(names, "week")


def test_a_line_over_time_breaks_where_a_period_has_no_value_or_no_rows():
    ax = drawn(of_tables(WEEKS, weekly), metric="recall")
    (line,) = lines_on(ax)
    np.testing.assert_allclose(line.get_ydata(), [0.8, 0.85, np.nan, 0.3, np.nan, 0.9, 0.75])
    assert str(line.get_xdata()[0]).startswith("2024-01-01")
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((wilson(80, 100).low, wilson(85, 100).high))
    assert ax.get_ylim()[0] < wilson(30, 100).low
    assert [each.get_ydata().tolist() for each in ax.lines if each.get_label() == "Clearly worse"] == [[0.3]]


def test_the_page_draws_every_period_and_lists_the_worst_and_the_latest():
    days = np.datetime64("2023-01-01") + np.arange(400)
    tables = {str(day): (2, 38, 2, 38) if at == 7 else (36, 4, 2, 38) for at, day in enumerate(days)}
    page = of_tables(tables, lambda names: ff.period(names, "day"), metrics="recall").to_html()
    chart = page.split('id="chart-time-0-0"')[1].split("</figure>")[0]
    assert len(re.search('class="line" points="(.*?)"', chart)[1].split()) == 400
    assert chart.count('class="band"') == chart.count('class="flagged"') == 1
    assert re.findall(r'<th scope="row"[^>]*>\s*(20[-\d]+)', page) == [*map(str, [days[7], *days[-49:]])]


def test_periods_crossed_with_a_column_make_a_line_for_each_value():
    frame = pd.DataFrame({"day": ["2024-02-01", "2024-01-01", None] * 4, "shop": ["$x$"] * 6 + ["<y>"] * 6})
    frame = frame.assign(y=1, called=[1, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0])
    result = ff.evaluate("y", "called", by=["shop", ff.period("day", "month")], data=frame, metrics="recall")
    ax = drawn(pickle.loads(pickle.dumps(result)))
    assert [line.get_ydata().tolist() for line in lines_on(ax)] == [[0.5, 1], [0, 0.5]]
    assert "4 rows with no date" in ax.get_xlabel()
    assert "4 rows with no date" in (page := result.to_html())
    assert "<y>" not in page


@pytest.mark.parametrize("options", [{}, {"interval": None}, {"metrics": "log_loss"}])
@pytest.mark.parametrize("days", [[1] * 6, [1, 1, 1, 9, 9, 9], [1, 2, 3, 4, 8, None]])
def test_few_and_empty_periods_are_drawn_without_a_fault(days, options):
    dates, y = [day and f"2024-01-0{day}" for day in days], [0, 1, 0, 1, 1, 0]
    for result in (
        ff.evaluate(y, y_score=[0, 0, 0, 1, 0.5, 1], by=dates, **options),
        ff.compare(y, y_score={"a": [0.5] * 6, "b": y}, by=dates, **options),
    ):
        assert lines_on(drawn(result))
        assert not re.search(r"\bnan\b", result.to_html().split("<main>")[1].split("<script")[0])
        assert ("chart-time" in result.to_html()) == (len(set(days)) > 1)


def test_the_page_opens_with_the_worst_slice_which_is_not_a_tiny_unlucky_one():
    tables = {"big": (900, 100, 50, 950), "weak": (100, 100, 10, 190), "tiny": (4, 8, 1, 19)}
    low, high = wilson(100, 200)
    assert findings(of_tables(tables))[0] == (
        f"The model is weakest in site=weak (400 rows): it finds 50.0% of positives (plausibly {low:.1%} to "
        f"{high:.1%}), against {1004 / 1212:.1%} overall. 1 more of the 3 slices is clearly worse too."
    )
    assert "weakest in the week of 2024-01-22 (200 rows)" in findings(of_tables(WEEKS, weekly))[0]


def test_a_loss_of_recall_that_buys_specificity_is_told_as_such():
    said = findings(of_tables({"a": (900, 100, 300, 700), "b": (400, 600, 20, 980)}))[0]
    assert "site=b" in said
    assert "In return it clears 98.0% of negatives" in said


def test_slices_that_are_alike_are_not_called_weak():
    tables = {"a": (80, 20, 5, 95), "b": (78, 22, 5, 95)}
    *general, last = findings(of_tables(tables))
    assert "site" not in "".join(general)
    assert last.startswith("Of the 2 slices, none is clearly worse")
    assert "site=b" in last
    assert "none is" not in findings(of_tables(tables, interval=None))[-1]


def test_of_many_flagged_slices_the_worst_is_listed_though_it_is_small():
    tables = {f"good{n}": (990, 10, 1, 9) for n in range(20)} | {
        f"poor{n}": (210, 90, 1, 9) for n in range(25)
    }
    listed = str(of_tables(tables | {"worst": (5, 45, 1, 9)}, metrics="recall")).split("Slices by")[1]
    assert listed.splitlines()[3].startswith("worst")


def test_a_comparison_says_where_the_challenger_falls_behind():
    right, site = np.ones(400, int), np.repeat(["a", "b"], 200)
    models = {"old": right, "new": right * (np.arange(400) < 340), "same": right}
    *_, new, same = findings(ff.compare(right, models, by={"site": site}, metrics="recall"))
    assert new.startswith(
        "new falls furthest behind old in site=b (200 rows): the difference in recall is -0.300"
    )
    assert same == "same is not clearly worse than old in any of the 2 slices."
    tiny = ff.compare(
        right, {"old": right, "same": right}, by={"site": np.arange(400) // 2}, metrics="recall"
    )
    assert findings(tiny)[-1].endswith("of the 200 slices, but some or all were too small to test.")


def test_a_frames_dates_print_without_a_time_and_keep_their_keys():
    dates = pd.Series(pd.to_datetime(["2024-01-02", "2024-01-01"]), dtype="datetime64[ns]")
    result = ff.evaluate([0, 1], [0, 1], by=dates, metrics="accuracy")
    assert re.findall(r"^2024\S*", str(result), re.M) == ["2024-01-01", "2024-01-02"]
    assert list(result.slices) == ["2024-01-01T00:00:00.000000000", "2024-01-02T00:00:00.000000000"]
