"""Figures with a row for each name: forest plots of slices and of a leaderboard, and confusion matrices."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.font_manager import FontProperties

from fourfold.analysis.report import GroupReport, Report
from fourfold.analysis.standings import Standings
from fourfold.errors import InputError, option
from fourfold.metrics.metric import LOWER, measured_name
from fourfold.views.contents.confusion import matrix_of
from fourfold.views.contents.pieces import watched_first
from fourfold.views.contents.slices import chosen_slices, group_sizes, slice_heading, slice_label
from fourfold.views.document import COLOURS, Figure, Limit, short, short_names
from fourfold.views.periods import period_lines
from fourfold.views.plots.drawing import (
    ABOVE,
    AxesFor,
    add_legend,
    as_typed,
    colour,
    draw_periods,
    inches,
    literal,
    marker,
    styles_taken,
    tidy,
)
from fourfold.wording import numbers
from fourfold.wording.labels import metric_title

SHOWN, MOST_MODELS, MOST_NUMBERED = Limit(30, 30), 50, 20
SHADES = LinearSegmentedColormap.from_list("fourfold", ["#f6f8fa", COLOURS[0]])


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
