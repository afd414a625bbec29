"""Forest plots: an interval for each slice, or for each model of a leaderboard."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import repeat

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text

from fourfold.analysis.report import GroupReport, Report, challengers, first_model
from fourfold.analysis.standings import Standings
from fourfold.errors import InputError, option
from fourfold.metrics.metric import LOWER, measured_name
from fourfold.views.charts.periods import period_lines
from fourfold.views.contents.pieces import has_intervals, watched_first
from fourfold.views.contents.slices import chosen_slices, group_sizes, slice_heading, slice_label
from fourfold.views.document import Limit, short, short_names
from fourfold.views.plots.curves import over_time
from fourfold.views.plots.style import Prepared, add_legend, as_typed, colour, inches, literal, marker, tidy
from fourfold.wording import numbers
from fourfold.wording.labels import metric_title

SHOWN = Limit(30, 30)
MOST_MODELS = 50


def of_slices(report: Report, label: str | None, *, metric: str | None = None) -> Prepared:
    """One metric in each slice, with its rows, events and printed estimate."""
    if not report.slices:
        raise InputError(f"This result has no slices to plot. Name what to slice by with {option('by')}.")
    metric = _chosen_metric(report, metric)
    # Periods among other subgroups are rows like those, and many models in each of many lines cannot be told apart.
    if period_lines(report) and (report.is_over_time or not (report.arrangement.each or challengers(report))):
        return over_time(report, label, metric)
    parts = chosen_slices(report, list(report.whole.models), SHOWN)
    height = 1.3 + (len(parts) + 1) * (0.07 + 0.17 * len(report.whole.models))
    names = inches(short(slice_label(report, part), 30) for part in parts)
    legend = sum(0.6 + inches([short(name, 30)]) for name in list(report.whole.models)[:2])
    return (3.6 + names + max(3.4, legend + 1), height), partial(_draw_slices, report, parts, metric, label)


def _flagged(part: GroupReport) -> list[str]:
    return [name for names in (part.worse or {}).values() for name in names]


def _chosen_metric(report: Report, asked: str | None) -> str:
    measured = list(first_model(report).estimates)
    if asked is None:
        flags = Counter(name for part in report.slices for name in _flagged(part))
        return flags.most_common(1)[0][0] if flags else watched_first(report, report.main or measured)[0]
    return measured_name(asked, measured)


def _columns(report: Report, groups: Sequence[GroupReport]) -> dict[str, list[str]]:
    sizes = group_sizes(report, groups).items()
    return {
        head.replace("positives", "events").replace(" ", "\n").capitalize(): cells for head, cells in sizes
    }


def _points(texts: Iterable[str]) -> float:
    """The width of a column of small type, with its gutter."""
    lines = (line for text in texts for line in text.splitlines())
    return FontProperties(size="small").get_size_in_points() * (0.64 * max(map(len, lines)) + 1.2)


def _write(ax: Axes, text: str, edge: int, offset: float, y: float | None, ink: str | None = None) -> Text:
    """Some points outside the left edge (0) or the right one (1). With no `y`, it heads a column."""
    return ax.annotate(
        text,
        (edge, 1 if y is None else y),
        (offset, 4 * (y is None)),
        xycoords="axes fraction" if y is None else ax.get_yaxis_transform(),
        textcoords="offset points",
        ha="left" if edge else "right",
        va="bottom" if y is None else "center",
        fontsize="small",
        fontweight="bold" if y is None else "normal",
        color=ink,
        annotation_clip=False,
    )


def _draw_slices(
    report: Report, parts: Sequence[GroupReport], metric: str, label: str | None, ax: Axes
) -> None:
    groups, places = [*parts, report.whole], np.append(np.arange(len(parts)), len(parts) + 0.3)
    models = [name for name, model in report.whole.models.items() if metric in model.estimates]
    # A second result on the same axes goes on with the next colours, and leaves the first's columns alone.
    taken, texts = sum(line.get_gid() == "model" for line in ax.lines), []
    for number, name in enumerate(models):
        estimates = [group.models[name].estimates[metric] for group in groups]
        value, low, high = np.array([[each.value, each.low, each.high] for each in estimates], float).T
        y, ink = places + 0.8 * ((number + 0.5) / len(models) - 0.5), colour(number + taken)
        ax.hlines(y, low, high, color=ink, linewidth=1.3)
        words = literal(short(name or label or "", 30))
        ax.plot(
            value[:-1], y[:-1], marker(number + taken), color=ink, markersize=4.5, label=words, gid="model"
        )
        if np.isfinite(value[-1]):
            ax.plot(value[-1], y[-1], "D", color=ink, markersize=6)
            ax.axvline(value[-1], color=ink, linewidth=0.8, linestyle=":")
        for place, each in zip(y.tolist(), [] if taken else estimates, strict=False):
            printed = " ".join(numbers.with_interval(each.value, each.low, each.high)).strip()
            texts.append(_write(ax, printed, 1, 8, place, ink if models[1:] else None))
    # Above the columns' heads, over which it reaches in a narrow figure
    add_legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), borderaxespad=1.8, ncols=2)
    if taken:
        return
    title, offset = metric_title(short(metric, 40)), 6.0
    texts.append(_write(ax, literal(title), 1, 8, None))
    for head, cells in reversed(_columns(report, groups).items()):
        texts += [
            _write(ax, *each) for each in zip([head, *cells], repeat(0), repeat(-offset), [None, *places])
        ]
        offset += _points([head, *cells])
    texts.append(_write(ax, literal(short(slice_heading(report), 24)), 0, -offset, None))
    marks = ["▼ " * (metric in _flagged(part)) for part in parts]
    names = [mark + short(slice_label(report, part), 30) for mark, part in zip(marks, parts, strict=True)]
    ax.set_yticks(places, [*map(literal, names), "All rows"], fontsize="small")
    changes = np.flatnonzero(np.diff(report.arrangement.partitions([part.key for part in parts])))
    for place in [*changes + 0.5, len(parts) - 0.35]:
        ax.axhline(place, color="#c9ced4", linewidth=0.6)
    if has_intervals(report):
        title += f", with {numbers.interval_head(report.level)}s"
    total = len(report.slices)
    title += f"\n{len(parts)} of {total:,} slices" * (total > len(parts)) + "\n▼ clearly worse" * any(marks)
    ax.set(xlabel=literal(title), ylim=(places[-1] + 0.6, -0.6))
    ax.tick_params(axis="y", length=0, pad=offset)
    # At a journal's column width, little is left between the columns of text.
    ax.locator_params(axis="x", nbins=3)
    tidy(ax, grid="x")
    as_typed([ax.xaxis.label, *ax.get_yticklabels(), *texts])


def of_leaderboard(board: Standings) -> Prepared:
    """The best is at the top."""
    names = list(board.models)[:MOST_MODELS]
    width = 4.8 + inches(short(name, 40) for name in names)
    return (width, 1.3 + 0.2 * len(names)), partial(_draw_leaderboard, board, names)


def _draw_leaderboard(board: Standings, names: list[str], ax: Axes) -> None:
    estimates = [board.models[name].estimates[board.metric] for name in names]
    value, low, high = np.array([[each.value, each.low, each.high] for each in estimates]).T
    is_contender = np.array([board.models[name].is_contender for name in names])
    for words, chosen, ink, face in (
        ("Contender", is_contender, colour(0), colour(0)),
        ("Clearly behind", ~is_contender, "0.5", "white"),
    ):
        if len(y := np.flatnonzero(chosen & np.isfinite(value))):
            ax.hlines(y, low[y], high[y], color=ink, linewidth=1.3)
            ax.plot(
                value[y], y, "o", color=ink, markerfacecolor=face, markersize=4.5, label=words, gid="model"
            )
    ax.axvline(value[0], color=colour(0), linewidth=0.8, linestyle=":")
    for place in np.flatnonzero(~np.isfinite(value)).tolist():
        look = {"fontsize": "x-small", "color": "0.4", "va": "center"}
        ax.text(0.01, place, numbers.number(value[place]), look, transform=ax.get_yaxis_transform())
    heading = short(board.metric) + " (lower is better)" * (board.metrics[board.metric].better == LOWER)
    if estimates[0].method:
        heading += f", with {numbers.percent(board.level)} intervals that hold for the winner"
    if len(board.models) > len(names):
        heading += f"\nThe first {len(names)} of {len(board.models):,} models"
    ax.set_yticks(range(len(names)), [*map(literal, short_names(names, 40).values())], fontsize="small")
    ax.set(xlabel=literal(heading), ylim=(len(names) - 0.5, -0.5))
    ax.tick_params(axis="y", length=0)
    tidy(ax, grid="x")
    add_legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    as_typed([ax.xaxis.label, *ax.get_yticklabels()])
