"""Draws a chart on Matplotlib axes, in the look that all figures share, with users' text as it was typed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from textwrap import fill
from typing import Any, TypeAlias

import numpy as np
from matplotlib import dates, font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.ft2font import FT2Font
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, NullLocator
from numpy.typing import ArrayLike
from rich.cells import cell_len
from scipy.special import ndtr, ndtri

from fourfold.analysis.report import Report
from fourfold.arrays import Array
from fourfold.errors import InputError, shown
from fourfold.inputs.numbers import check_number
from fourfold.views.document import COLOURS, DASHES, GREY, Axis, Chart, Line, short, strip_limits
from fourfold.views.periods import period_chart, stretches, undated
from fourfold.wording import numbers

Limits: TypeAlias = tuple[float, float]

PROBIT_TICKS = (1e-5, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8)
# Keeps a line along the edge of the unit square clear of the frame.
MARGIN = 0.015
_CURSOR: dict[str, Any] = {"markersize": 6, "markeredgecolor": "white", "zorder": 3}
_BINS: dict[str, Any] = {"linestyle": "", "markersize": 3.5, "markerfacecolor": "white", "mew": 0.9}
# From a width and a height in inches, which a new figure takes
AxesFor: TypeAlias = Callable[[float, float], Axes]
MARKERS = "osD^vPXh"
ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}  # for a legend
# Axes narrower than this are of one column of a journal, and leave a legend little room.
COLUMN_INCHES = 3.0
LEGEND_LINE = 60  # characters


def draw_curves(
    chart: Chart,
    report: Report,
    label: str | None,
    axes: AxesFor,
    *,
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    bands: bool = True,
) -> Axes:
    # A mark on the default threshold of 0.5 would pass for a recommendation.
    chosen = report.design.chosen_thresholds
    marked = [*report.whole.models] * chosen if isinstance(chosen, bool) else ["", *chosen]
    cursors = [cursor for cursor in chart.cursors if cursor.own is not None and cursor.model in marked]
    lines = [
        line._replace(label=line.label and _named(label, line.label), band=line.band if bands else None)
        for line in chart.lines
    ]
    x, y = _between(chart.x, "xlim", xlim), _between(chart.y, "ylim", ylim)
    ax = axes(max(4.4, 1.4 + inches(line.label for line in lines)), 4.2)
    # The entries fit the triangle above a diagonal, where a frame would hide the curve.
    legend = {"loc": "upper left", "frameon": False} if chart.strip else {"loc": "best"}
    return _draw(ax, chart._replace(x=x, y=y, lines=lines, cursors=cursors), report, legend)


def draw_periods(report: Report, label: str | None, metric: str, models: list[str], axes: AxesFor) -> Axes:
    def moments(seconds: ArrayLike) -> Array:
        return np.asarray(seconds).astype(np.int64).astype("datetime64[s]")

    def dated(line: Line) -> Line:
        return line._replace(x=moments(line.x), band=line.band and line.band._replace(x=moments(line.x)))

    def days(seconds: float) -> float:
        return dates.date2num(moments(seconds))  # type: ignore[no-untyped-call]

    chart = period_chart(report, metric, models, of_differences=False)
    chart = chart._replace(
        x=Axis(f"{chart.x.label}\n{undated(report)}".strip(), days(chart.x.low), days(chart.x.high)),
        y=chart.y._replace(label=chart.title),
        lines=[dated(line)._replace(label=_named(label, line.label)) for line in chart.lines],
        guides=[*map(dated, chart.guides)],
        flagged=[(days(x), y) for x, y in chart.flagged],
    )
    ax = axes(max(7.5, 4 + sum(0.6 + inches([line.label]) for line in chart.lines[:6])), 3.6)
    ax.xaxis_date()
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    return _draw(ax, chart, report, ABOVE | {"ncols": min(len(chart.lines) + 3, 6)})


def _named(result: str | None, line: str) -> str:
    return ": ".join(filter(None, [short(result or "", 60), line])).removesuffix(": Model")


def _between(axis: Axis, name: str, limits: Limits | None) -> Axis:
    if limits is None:
        return axis
    if np.shape(limits) != (2,):
        raise InputError(f"{name}= must be two numbers, such as (0, 0.3), not {shown(limits)}.")
    least, most = 0 if axis.log or axis.probit else -np.inf, 1 if axis.probit else np.inf
    low = check_number(name, limits[0], least, most, ends="()")
    return axis._replace(low=low, high=check_number(name, limits[1], low, most, ends="()"))


def _draw(ax: Axes, chart: Chart, report: Report, legend: Mapping[str, object]) -> Axes:
    taken = styles_taken(ax)
    for name, axis in (("x", chart.x), ("y", chart.y)):
        _set_axis(ax, name, axis, widen=bool(taken))
    for line in chart.guides:
        style = ":" if line.style else (0, (3, 3))
        ax.plot(line.x, line.y, color=GREY, linewidth=0.9, linestyle=style, label=line.label, gid="guide")
    for line in chart.lines:
        _draw_line(ax, line._replace(style=line.style + taken), chart.wide)
    if chart.strip:
        _draw_strip(ax, chart, taken)
    is_shared = len({cursor.x[cursor.own] for cursor in chart.cursors}) == 1
    for _, number, x, y, own in chart.cursors:
        ink = colour(number + taken)
        if y is not None:
            ax.plot(x[own], y[own], marker(number + taken), color=ink, gid="threshold", **_CURSOR)
        elif np.isfinite(x[own]):
            ax.axvline(x[own].item(), color=GREY if is_shared else ink, linewidth=0.8, gid="threshold")
    _explain(ax, chart, report)
    if chart.flagged:
        x, y = np.array(chart.flagged).T
        ax.plot(x, y, "v", color="#222222", markersize=4.5, label="Clearly worse", gid="guide")
    tidy(ax)
    add_legend(ax, **legend)
    return ax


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

    def entry(words: str, **look: Any) -> None:
        ax.add_line(Line2D([], [], color=GREY, label=words, gid="guide", **look))

    if any(line.band for line in chart.lines):
        width, alpha = (1, 0.55) if chart.lines[0].dotted else (7, 0.2)
        entry(f"Pointwise {numbers.interval_head(report.level)}", linewidth=width, alpha=alpha)
    if not all(line.joined for line in chart.lines):
        entry("Groups of equal size", marker="o", **_BINS)
    if any(chart.x.low <= cursor.x[cursor.own] <= chart.x.high for cursor in chart.cursors):
        first, *others = {report.binary_models[cursor.model].threshold for cursor in chart.cursors}
        words = "Each model's threshold" if others or first is None else f"Threshold {numbers.exact(first)}"
        entry(words, linestyle="", marker="|" if chart.cursors[0].y is None else "o")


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
    ax.set(**{f"{name}label": literal(axis.label), f"{name}lim": (low, high)})
    if axis.footer:
        ruler.set_ticks([tick for tick in ruler.get_majorticklocs() if low <= tick <= high])
        ruler.set_minor_locator(NullLocator())
        bottom = low * (low / high) ** axis.footer if axis.log else low - axis.footer * (high - low)
        ax.set(**{f"{name}lim": (bottom, high)})


def _probit(rates: Array) -> Array:
    return ndtri(np.clip(rates, 1e-12, 1 - 1e-12))


def _draw_line(ax: Axes, line: Line, may_break: bool) -> None:
    ink, band, dashes = colour(line.style), line.band, DASHES[line.style % len(DASHES)]
    look: dict[str, Any] = {"linestyle": (0, dashes) if dashes and not line.filled else "-", "linewidth": 1.6}
    dots = np.full(len(line.x), line.dotted)
    if line.dotted:
        look |= {"marker": marker(line.style), "markersize": 4, "linewidth": 1.1}
    elif may_break:
        dots = np.isin(line.x, [part.x[0] for part in stretches(line) if part.dotted]) & np.isfinite(line.y)
        look |= {"marker": ".", "markevery": dots} if dots.any() else {}
    if line.filled:
        ax.fill_between(line.x, line.y, color=ink, alpha=0.3, linewidth=0)
    if band and not line.dotted:
        ax.fill_between(band.x, band.low, band.high, color=ink, alpha=0.14, linewidth=0)
    if band and dots.any():
        ax.vlines(band.x[dots], band.low[dots], band.high[dots], color=ink, alpha=0.55, linewidth=1)
    look |= {"gid": "model"} if line.joined else {"gid": "bins", **_BINS}
    ax.plot(line.x, line.y, color=ink, label=literal(line.label), **look)


def colour(style: int) -> str:
    return COLOURS[style % len(COLOURS)]


def marker(style: int) -> str:
    return MARKERS[style % len(MARKERS)]


def styles_taken(ax: Axes) -> int:
    """A second result on the same axes goes on with the next colours."""
    return len({line.get_color() for line in ax.lines if line.get_gid() == "model"})


def inches(labels: Iterable[str]) -> float:
    """Roughly how wide the longest is, so that a new figure leaves room for it."""
    return 0.075 * max((cell_len(each[:LEGEND_LINE]) for each in labels), default=0)


def literal(text: str) -> str:
    """Matplotlib reads $...$ as mathematics, and keeps a label that starts with _ out of the legend."""
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")


@cache
def _families_for(characters: frozenset[str], usual: str) -> list[str]:
    """Installed fonts that have the characters which the usual font lacks, such as Chinese ones."""

    def lacking(path: str, wanted: Iterable[str]) -> set[str]:
        font = FT2Font(path)
        return {character for character in wanted if not font.get_char_index(ord(character))}

    missing, families = lacking(usual, characters), []
    installed = font_manager.fontManager.ttflist
    regular = [font for font in installed if font.style == "normal" and font.weight == 400]
    for font in sorted(regular, key=lambda font: ("Sans" not in font.name, font.name)):
        if missing and "Last Resort" not in font.name and (left := lacking(font.fname, missing)) != missing:
            missing = left
            families.append(font.name)
    return families


def as_typed(texts: Iterable[Text]) -> None:
    """For texts that hold the output of `literal`, whatever the user's own settings are."""
    texts = list(texts)
    characters = frozenset(c for text in texts for c in text.get_text() if not c.isascii())
    fallbacks = _families_for(characters, font_manager.findfont(font_manager.FontProperties()))
    for text in texts:
        text.set(usetex=False, parse_math=True, fontfamily=[*rcParams["font.family"], *fallbacks])


def tidy(ax: Axes, grid: Any = "both") -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, color="#e6e8eb", linewidth=0.6)
    ax.set_axisbelow(True)
    as_typed([ax.xaxis.label, ax.yaxis.label])


def add_legend(ax: Axes, **placement: Any) -> None:
    """Of all that is on the axes, with the guides last and named once."""
    entries = [*zip(*ax.get_legend_handles_labels(), strict=True)]
    guides = {label: (each, label) for each, label in entries if each.get_gid() == "guide"}
    if entries := [*(entry for entry in entries if entry[0].get_gid() != "guide"), *guides.values()]:
        handles, labels = [each for each, _ in entries], [fill(label, LEGEND_LINE) for _, label in entries]
        size = "x-small" if ax.bbox.width / ax.figure.dpi < COLUMN_INCHES else "small"
        legend = ax.legend(handles, labels, fontsize=size, edgecolor="none", framealpha=0.7, **placement)
        as_typed(legend.get_texts())
