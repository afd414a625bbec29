"""Draws a chart on Matplotlib axes: the curves of scores, or one metric over time."""

from __future__ import annotations

from functools import partial
from typing import Any, TypeAlias

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from fourfold.analysis.details import BinaryDetails
from fourfold.analysis.report import Report
from fourfold.arrays import Array
from fourfold.errors import InputError, shown
from fourfold.inputs.numbers import check_number
from fourfold.views.charts.periods import period_chart, stretches, undated
from fourfold.views.charts.shapes import GREY, Axis, Chart, Cursor, Line, strip_limits
from fourfold.views.document import short
from fourfold.views.plots.style import (
    Prepared,
    add_legend,
    as_typed,
    colour,
    dashes,
    inches,
    literal,
    marker,
    tidy,
)
from fourfold.wording import numbers

Limits: TypeAlias = tuple[float, float]

PROBIT_TICKS = (1e-5, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8)
# Keeps a line along the edge of the unit square clear of the frame.
MARGIN = 0.015


def prepare(
    chart: Chart,
    report: Report,
    label: str | None,
    *,
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    bands: bool = True,
) -> Prepared:
    chart = chart._replace(
        x=_between(chart.x, "xlim", xlim),
        y=_between(chart.y, "ylim", ylim),
        lines=[line if bands else line._replace(band=None) for line in chart.lines],
        cursors=[cursor for cursor in chart.cursors if _has_chosen_threshold(report, cursor.model)],
    )
    legend = inches(short(label or "", 60) + line.label for line in chart.lines)
    return (max(4.4, 1.4 + legend), 4.2), partial(_draw, chart, report, label)


def _has_chosen_threshold(report: Report, model: str) -> bool:
    """A mark on the default of 0.5 would pass for a recommendation."""
    chosen = report.design.chosen_thresholds
    return chosen if isinstance(chosen, bool) else model in chosen or report.kind != "binary" or not model


def _between(axis: Axis, name: str, limits: Limits | None) -> Axis:
    if limits is None:
        return axis
    if np.shape(limits) != (2,):
        raise InputError(f"{name}= must be two numbers, such as (0, 0.3), not {shown(limits)}.")
    least, most = 0 if axis.log or axis.probit else -np.inf, 1 if axis.probit else np.inf
    low = check_number(name, limits[0], least, most, ends="()")
    return axis._replace(low=low, high=check_number(name, limits[1], low, most, ends="()"))


def _draw(chart: Chart, report: Report, label: str | None, ax: Axes) -> None:
    # A second result on the same axes goes on with the next colours, and keeps the first in view.
    taken = len({line.get_color() for line in ax.lines if line.get_gid() == "model"})
    for name, axis in (("x", chart.x), ("y", chart.y)):
        _set_axis(ax, name, axis, widen=bool(taken))
    for line in chart.guides:
        style = ":" if line.style else (0, (3, 3))
        ax.plot(line.x, line.y, color=GREY, linewidth=0.9, linestyle=style, label=line.label, gid="guide")
    for line in chart.lines:
        words = line.label if label is None or not line.label else f"{short(label, 60)}: {line.label}"
        _draw_line(ax, line._replace(style=line.style + taken, label=literal(words.removesuffix(": Model"))))
    if chart.strip:
        _draw_strip(ax, chart, taken)
    places = {cursor.x[cursor.own] for cursor in chart.cursors if cursor.own is not None}
    for cursor in chart.cursors:
        _draw_cursor(ax, cursor._replace(style=cursor.style + taken), shared=len(places) == 1)
    _explain(ax, chart, report)
    tidy(ax)
    # The entries fit the triangle above a diagonal, where a frame would hide the curve.
    add_legend(ax, **({"loc": "upper left", "frameon": False} if chart.strip else {"loc": "best"}))


def _draw_strip(ax: Axes, chart: Chart, taken: int) -> None:
    low, high = strip_limits(chart.y)
    for line in chart.strip:
        look: dict[str, Any] = {"color": colour(line.style + taken), "transform": ax.get_xaxis_transform()}
        heights = (line.y - low) / (high - low)
        ax.fill_between(line.x, -low / (high - low), heights, alpha=0.3, linewidth=0, **look)
        ax.plot(line.x, heights, linewidth=0.6, gid="strip", **look)
    for height, words in () if taken else ((0.5, "Pos."), (-0.5, "Neg.")):
        place = -0.015, (height - low) / (high - low)
        ax.text(*place, words, transform=ax.transAxes, ha="right", va="center", fontsize="small")


def _explain(ax: Axes, chart: Chart, report: Report) -> None:
    """Legend entries for the bands and the threshold's mark, so that the figure stands without a caption."""
    if any(line.band for line in chart.lines):
        width, alpha = (1, 0.55) if chart.lines[0].dotted else (7, 0.2)
        words = f"Pointwise {numbers.percent(report.level)} interval"
        ax.add_line(Line2D([], [], color=GREY, linewidth=width, alpha=alpha, label=words, gid="guide"))
    if not all(line.joined for line in chart.lines):
        look: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 3.5, "markerfacecolor": "white"}
        ax.add_line(Line2D([], [], color=GREY, label="Groups of equal size", gid="guide", **look))
    marked = [cursor for cursor in chart.cursors if cursor.own is not None]
    if any(chart.x.low <= cursor.x[cursor.own] <= chart.x.high for cursor in marked):
        models = [report.whole.models[cursor.model].details for cursor in marked]
        thresholds = {
            each.threshold
            for each in models
            if isinstance(each, BinaryDetails) and each.threshold is not None
        }
        words = (
            f"Threshold {numbers.exact(*thresholds)}" if len(thresholds) == 1 else "Each model's threshold"
        )
        symbol = "|" if marked[0].y is None else "o"
        ax.add_line(Line2D([], [], color=GREY, linestyle="", marker=symbol, label=words, gid="guide"))


def _set_axis(ax: Axes, name: str, axis: Axis, widen: bool) -> None:
    ruler = getattr(ax, f"{name}axis")
    margin = 0 if axis.probit or axis.log else MARGIN * (axis.high - axis.low)
    low, high = axis.low - margin, axis.high + margin
    if widen:
        low = low if axis.footer else min(low, *ruler.get_view_interval())
        high = max(high, *ruler.get_view_interval())
    if axis.probit:
        getattr(ax, f"set_{name}scale")("function", functions=(_probit, ndtr))
        ruler.set_ticks(PROBIT_TICKS, [f"{tick * 100:g}%" for tick in PROBIT_TICKS], usetex=False)
        ruler.set_minor_locator(NullLocator())
    if axis.log:
        getattr(ax, f"set_{name}scale")("log")
    if axis.mirrored:
        ruler.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(round(value / high, 12) * high):g}"))
    ax.set(**{f"{name}label": axis.label, f"{name}lim": (low, high)})
    if axis.footer:
        ruler.set_ticks([tick for tick in ruler.get_majorticklocs() if low <= tick <= high])
        ruler.set_minor_locator(NullLocator())
        bottom = low * (low / high) ** axis.footer if axis.log else low - axis.footer * (high - low)
        ax.set(**{f"{name}lim": (bottom, high)})


def _probit(rates: Array) -> Array:
    return ndtri(np.clip(rates, 1e-12, 1 - 1e-12))


def _draw_line(ax: Axes, line: Line) -> None:
    ink, band = colour(line.style), line.band
    look: dict[str, Any] = {"linestyle": "-" if line.filled else dashes(line.style), "linewidth": 1.6}
    if line.dotted:
        look |= {"marker": marker(line.style), "markersize": 4, "linewidth": 1.1}
    if not line.joined:
        look |= {"linestyle": "", "markersize": 3.5, "markerfacecolor": "white", "markeredgewidth": 0.9}
    if line.filled:
        ax.fill_between(line.x, line.y, color=ink, alpha=0.3, linewidth=0)
    if band is not None and line.dotted:
        ax.vlines(band.x, band.low, band.high, color=ink, alpha=0.55, linewidth=1)
    elif band is not None:
        ax.fill_between(band.x, band.low, band.high, color=ink, alpha=0.14, linewidth=0)
    ax.plot(line.x, line.y, color=ink, label=line.label, gid="model" if line.joined else "bins", **look)


def _draw_cursor(ax: Axes, cursor: Cursor, shared: bool) -> None:
    if cursor.own is None:
        return
    x, ink = cursor.x[cursor.own], colour(cursor.style)
    if cursor.y is not None:
        look: dict[str, Any] = {"markersize": 6, "markeredgecolor": "white", "zorder": 3}
        ax.plot(x, cursor.y[cursor.own], marker(cursor.style), color=ink, gid="threshold", **look)
    elif np.isfinite(x):
        ax.axvline(x, color=GREY if shared else ink, linewidth=0.8, gid="threshold")


def over_time(report: Report, label: str | None, metric: str) -> Prepared:

    models = [name for name, model in report.whole.models.items() if metric in model.estimates]
    chart = period_chart(report, metric, models, of_differences=False)
    legend = sum(0.6 + inches([line.label]) for line in chart.lines[:6])
    return (max(7.5, 4 + legend), 3.6), partial(_draw_periods, chart, report, label)


def _moments(seconds: ArrayLike) -> Array:
    return np.asarray(seconds).astype(np.int64).astype("datetime64[s]")


def _draw_periods(chart: Chart, report: Report, label: str | None, ax: Axes) -> None:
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
