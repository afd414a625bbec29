"""Draws one metric over time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from fourfold.analysis.estimates import Estimate
from fourfold.analysis.report import GroupReport, Report
from fourfold.arrays import Array
from fourfold.views.charts.periods import period_chart, stretches, undated
from fourfold.views.charts.shapes import GREY, Chart
from fourfold.views.document import short
from fourfold.views.plots.style import add_legend, as_typed, colour, dashes, inches, literal, tidy
from fourfold.wording import numbers


def prepare(
    report: Report, label: str | None, metric: str
) -> tuple[tuple[float, float], Callable[[Axes], None]]:
    def read(model: str, group: GroupReport) -> Estimate:
        return group.models[model].estimates[metric]

    models = [name for name, model in report.whole.models.items() if metric in model.estimates]
    chart = period_chart(report, metric, {name: partial(read, name) for name in models})
    legend = sum(0.6 + inches([line.label]) for line in chart.lines[:6])
    return (max(7.5, 4 + legend), 3.6), partial(_draw, chart, report, label)


def _moments(seconds: ArrayLike) -> Array:
    return np.asarray(seconds).astype(np.int64).astype("datetime64[s]")


def _draw(chart: Chart, report: Report, label: str | None, ax: Axes) -> None:
    # A second result on the same axes goes on with the next colours, and keeps the first in view.
    taken = sum(line.get_gid() == "model" for line in ax.lines)
    heights = [chart.y.low, chart.y.high, *(ax.get_ylim() if taken else ())]
    for line in chart.lines:
        ink, x, style = colour(line.style + taken), _moments(line.x), dashes(line.style + taken)
        words = literal(": ".join(filter(None, [short(label or "", 30), line.label])))
        ax.plot(x, line.y, color=ink, linestyle=style, linewidth=1.4, label=words, gid="model")
        if line.band:
            ax.fill_between(x, line.band.low, line.band.high, color=ink, alpha=0.16, linewidth=0)
        if alone := [each for each in stretches(line) if each.dotted]:
            x = _moments([each.x[0] for each in alone])
            ax.plot(x, [each.y[0] for each in alone], ".", color=ink)
            if bands := [each.band for each in alone if each.band]:
                ax.vlines(x, [b.low[0] for b in bands], [b.high[0] for b in bands], color=ink, alpha=0.5)
    for each in chart.guides:
        ax.axhline(each.y[0], color=GREY, linewidth=0.9, linestyle=":", label=each.label, gid="guide")
    if any(line.band for line in chart.lines):
        words = f"{numbers.percent(report.level)} interval"
        ax.add_line(Line2D([], [], color=GREY, linewidth=7, alpha=0.2, label=words, gid="guide"))
    if chart.flagged:
        x, y = np.array(chart.flagged).T
        ax.plot(_moments(x), y, "v", color="#222222", markersize=4.5, label="Clearly worse", gid="guide")
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    below = "\n".join(filter(None, [chart.x.label, undated(report)]))
    ax.set(xlabel=literal(below), ylabel=literal(chart.title), ylim=(min(heights), max(heights)))
    tidy(ax)
    add_legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=min(len(chart.lines) + 3, 6))
    as_typed([ax.xaxis.label, ax.yaxis.label])
