"""Draws charts, forest plots and confusion matrices on Matplotlib axes, with users' text as it was typed."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from textwrap import fill
from typing import Any, TypeAlias

import numpy as np
from matplotlib import dates, font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, NullLocator
from numpy.typing import ArrayLike
from rich.cells import cell_len
from scipy.special import ndtr, ndtri

from fourfold.analysis.report import GroupReport, Report
from fourfold.analysis.standings import Standings
from fourfold.arrays import Array
from fourfold.errors import InputError, option, shown
from fourfold.inputs.numbers import check_number
from fourfold.metrics.metric import LOWER, measured_name
from fourfold.views.charts import period_chart, period_lines, stretches, undated
from fourfold.views.contents.confusion import matrix_of
from fourfold.views.contents.pieces import watched_first
from fourfold.views.contents.slices import chosen_slices, group_sizes, slice_heading, slice_label
from fourfold.views.document import (
    COLOURS,
    DASHES,
    GREY,
    Axis,
    Chart,
    Figure,
    Limit,
    Line,
    short,
    short_names,
    strip_limits,
)
from fourfold.wording import numbers
from fourfold.wording.labels import metric_title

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
SHOWN, MOST_MODELS, MOST_NUMBERED = Limit(30, 30), 50, 20
SHADES = LinearSegmentedColormap.from_list("fourfold", ["#f6f8fa", COLOURS[0]])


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


def draw_slices(report: Report, label: str | None, axes: AxesFor, *, metric: str | None = None) -> Axes:
    """One metric in each slice, with its rows, events and printed estimate."""
    if not report.slices:
        raise InputError(f"This result has no slices to plot. Name what to slice by with {option('by')}.")
    metric = _chosen_metric(report, metric)
    models = [name for name, model in report.whole.models.items() if metric in model.estimates]
    # Periods among other subgroups are rows like those, and many models in each of many lines cannot be told apart.
    if period_lines(report) and (report.is_over_time or not (report.arrangement.each or report.challengers)):
        return draw_periods(report, label, metric, models, axes)
    parts = chosen_slices(report, list(report.whole.models), SHOWN)
    names = ["▼ " * (metric in _flagged(part)) + short(slice_label(report, part), 30) for part in parts]
    legend = sum(0.6 + inches([short(name, 30)]) for name in models[:2])
    ax = axes(
        3.6 + inches(names) + max(3.4, legend + 1), 1.3 + (len(parts) + 1) * (0.07 + 0.17 * len(models))
    )
    groups, places = [*parts, report.whole], [*range(len(parts)), len(parts) + 0.3]
    taken = styles_taken(ax)  # a second result leaves the first's columns alone
    for number, name in enumerate(models):
        estimates = [group.models[name].estimates[metric] for group in groups]
        value, low, high = np.array([[each.value, each.low, each.high] for each in estimates], float).T
        y, ink = np.add(places, 0.8 * ((number + 0.5) / len(models) - 0.5)), colour(number + taken)
        ax.hlines(y, low, high, color=ink, linewidth=1.3)
        words, symbol = literal(short(name or label or "", 30)), marker(number + taken)
        ax.plot(value[:-1], y[:-1], symbol, color=ink, markersize=4.5, label=words, gid="model")
        if np.isfinite(value[-1]):
            ax.plot(value[-1], y[-1], "D", color=ink, markersize=6)
            ax.axvline(value[-1], color=ink, linewidth=0.8, linestyle=":")
        for place, each in zip(y.tolist(), [] if taken else estimates, strict=False):
            _write(ax, " ".join(Figure(each).texts).strip(), 8, place, ink if models[1:] else None)
    # Above the columns' heads, over which it reaches in a narrow figure
    add_legend(ax, borderaxespad=1.8, ncols=2, **ABOVE)
    if taken:
        return ax
    title, offset = metric_title(short(metric, 40)), 6.0
    _write(ax, title, 8)
    for noun, cells in reversed(group_sizes(report, groups).items()):
        head = noun.replace("positives", "events").capitalize().split()
        for text, row in zip(["\n".join(head), *cells], [None, *places], strict=True):
            _write(ax, text, -offset, row)
        # The width of a column of small type, with its gutter
        offset += FontProperties(size="small").get_size_in_points() * (
            0.64 * max(map(len, head + cells)) + 1.2
        )
    _write(ax, short(slice_heading(report), 24), -offset)
    changes = np.flatnonzero(np.diff(report.arrangement.partitions([part.key for part in parts])))
    for place in [*changes + 0.5, len(parts) - 0.35]:
        ax.axhline(place, color="#c9ced4", linewidth=0.6)
    title += f", with {numbers.interval_head(report.level)}s" * report.has_intervals
    title += f"\n{len(parts)} of {len(report.slices):,} slices" * (len(report.slices) > len(parts))
    title += "\n▼ clearly worse" * any(metric in _flagged(part) for part in parts)
    # At a journal's column width, little is left between the columns of text.
    ax.locator_params(axis="x", nbins=3)
    ax.tick_params(axis="y", pad=offset)
    return _name_rows(ax, places, [*names, "All rows"], title)


def _flagged(part: GroupReport) -> list[str]:
    return [name for names in (part.worse or {}).values() for name in names]


def _chosen_metric(report: Report, asked: str | None) -> str:
    measured = list(report.first_model.estimates)
    if asked is None:
        flags = Counter(name for part in report.slices for name in _flagged(part))
        return flags.most_common(1)[0][0] if flags else watched_first(report, report.main or measured)[0]
    return measured_name(asked, measured)


def _write(ax: Axes, text: str, offset: float, y: float | None = None, ink: str | None = None) -> None:
    """Some points beyond the right edge or, if negative, the left one. With no `y`, it heads a column."""
    look: dict[str, Any] = {"ha": "left" if offset > 0 else "right", "textcoords": "offset points"}
    edge, write = int(offset > 0), partial(ax.annotate, literal(text), size="small", annotation_clip=False)
    if y is None:
        write((edge, 1), (offset, 4), "axes fraction", va="bottom", fontweight="bold", **look)
    else:
        write((edge, y), (offset, 0), ax.get_yaxis_transform(), va="center", color=ink, **look)


def _name_rows(ax: Axes, places: Sequence[float], names: Iterable[str], title: str) -> Axes:
    """The first is at the top."""
    ax.set_yticks(places, [*map(literal, names)], fontsize="small")
    ax.set(xlabel=literal(title), ylim=(places[-1] + 0.6, -0.6))
    ax.tick_params(axis="y", length=0)
    tidy(ax, grid="x")
    as_typed([*ax.get_yticklabels(), *ax.texts])
    return ax


def draw_leaderboard(board: Standings, axes: AxesFor) -> Axes:
    names, models = short_names([*board.models][:MOST_MODELS], 40), [*board.models.values()][:MOST_MODELS]
    ax = axes(4.8 + inches(names.values()), 1.3 + 0.2 * len(names))
    estimates = [model.estimates[board.metric] for model in models]
    value, low, high = np.array([[each.value, each.low, each.high] for each in estimates]).T
    is_contender = np.array([model.is_contender for model in models])
    for words, chosen, ink, face in (
        ("Contender", is_contender, colour(0), colour(0)),
        ("Clearly behind", ~is_contender, "0.5", "white"),
    ):
        if len(y := np.flatnonzero(chosen & np.isfinite(value))):
            ax.hlines(y, low[y], high[y], color=ink, linewidth=1.3)
            ax.plot(value[y], y, "o", color=ink, mfc=face, markersize=4.5, label=words, gid="model")
    ax.axvline(value[0], color=colour(0), linewidth=0.8, linestyle=":")
    for place in np.flatnonzero(~np.isfinite(value)).tolist():
        look = {"fontsize": "x-small", "color": "0.4", "va": "center"}
        ax.text(0.01, place, numbers.number(value[place]), look, transform=ax.get_yaxis_transform())
    title = short(board.metric) + " (lower is better)" * (board.metrics[board.metric].better == LOWER)
    title += f", with {numbers.interval_head(board.level)}s that hold for the winner" * bool(
        estimates[0].method
    )
    title += f"\nThe first {len(names)} of {len(board.models):,} models" * (len(board.models) > len(names))
    add_legend(ax, ncols=2, **ABOVE)
    return _name_rows(ax, range(len(names)), names.values(), title)


def draw_matrices(report: Report, label: str | None, axes: AxesFor, *, shares: bool = False) -> Axes:
    """Side by side for a comparison."""
    models = report.whole.models.items()
    matrices = {name or label or "": matrix for name, model in models if (matrix := matrix_of(model.details))}
    if not matrices:
        raise InputError(
            f"This result has no confusion matrix to plot. Scores outside [0, 1] need {option('threshold')}."
            if report.kind == "binary"
            else "A confusion matrix is plotted for up to 100 classes, with one class to a row of the data."
        )
    classes = max(len(matrix.predicted) for matrix in matrices.values())
    side = max(2.4, 0.45 * classes if classes <= MOST_NUMBERED else max(7, 0.12 * classes))
    margin = 0.8 + inches(short(name, 24) for matrix in matrices.values() for name in matrix.true)
    ax = axes(margin + side * len(matrices), margin + side)
    left, places, names, titles = 0.0, [], [], []
    true = next(iter(matrices.values())).true
    numbered = len(true) <= MOST_NUMBERED
    for name, matrix in matrices.items():
        shades, width = matrix.shades, len(matrix.predicted)
        x, y = left + np.arange(width + 1), np.arange(len(true) + 1)
        ax.pcolormesh(x, y, shades, cmap=SHADES, vmin=0, vmax=1, edgecolor="white", linewidth=1.0 * numbered)
        for (row, column), shade in np.ndenumerate(shades) if numbered else ():
            mass, whole = matrix.counts[row][column], sum(matrix.counts[row])
            count = f"{mass / whole:.0%}" if shares and whole else numbers.count(mass)
            ink = "white" if shade > 0.75 else "#111111" if shade else "#8a929c"
            size = "small" if len(count) < 5 else "xx-small"
            size = "medium" if len(true) <= 3 and len(count) < 10 else size
            ax.text(left + column + 0.5, row + 0.5, count, ha="center", va="center", color=ink, fontsize=size)
        if name:
            place = (left + width / 2, 0)
            words = literal(short_names(matrices, 30)[name])
            titles.append(ax.annotate(words, place, (0, 5), textcoords="offset points", ha="center"))
        places += list(x[:-1] + 0.5)
        names += matrix.predicted
        left += width * 1.12
    shown = short_names([*true, *names], 24)
    slanted = inches(names) > max(1.8 / len(true), 0.25)
    size = "medium" if len(true) <= 10 else "small" if len(true) <= 40 else "xx-small"
    turn: dict[str, Any] = {"rotation": 45 if numbered else 90, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(
        places, [literal(shown[name]) for name in names], fontsize=size, **(turn if slanted else {})
    )
    ax.set_yticks(np.arange(len(true)) + 0.5, [literal(shown[name]) for name in true], fontsize=size)
    ax.set(xlabel="Predicted", ylabel="True", xlim=(0, places[-1] + 0.5), ylim=(len(true), 0), aspect="equal")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.grid(False)
    as_typed([*titles, *ax.get_xticklabels(), *ax.get_yticklabels()])
    return ax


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
