"""Draws one metric in each slice, with its interval."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from fourfold.analysis.parts import first_model
from fourfold.analysis.report import GroupReport, Report
from fourfold.errors import InputError, joined, option, shown
from fourfold.metrics.names import canonical
from fourfold.views.contents.slices import chosen_slices, slice_label, watched_first
from fourfold.views.document import Limit, short
from fourfold.views.plots.style import add_legend, as_typed, colour, inches, literal, marker, tidy
from fourfold.wording import numbers
from fourfold.wording.labels import metric_title

SHOWN = Limit(30, 30)


def prepare(
    report: Report, label: str | None, *, metric: str | None = None
) -> tuple[tuple[float, float], Callable[[Axes], None]]:
    if not report.slices:
        raise InputError(f"This result has no slices to plot. Name what to slice by with {option('by')}.")
    metric = _chosen_metric(report, metric)
    parts = chosen_slices(report, list(report.whole.models), SHOWN)
    height = 1.3 + len(parts) * (0.14 + 0.12 * len(report.whole.models))
    names = inches(short(slice_label(report, part), 30) for part in parts)
    legend = sum(0.6 + inches([short(name, 30)]) for name in list(report.whole.models)[:3])
    return (1.2 + names + max(4, legend + 1), height), partial(_draw, report, parts, metric, label)


def _flagged(part: GroupReport) -> list[str]:
    return [name for names in (part.worse or {}).values() for name in names]


def _chosen_metric(report: Report, asked: str | None) -> str:
    measured = list(first_model(report).estimates)
    if asked is None:
        flags = Counter(name for part in report.slices for name in _flagged(part))
        return flags.most_common(1)[0][0] if flags else watched_first(report, report.main or measured)[0]
    if (name := canonical(str(asked))) not in measured:
        raise InputError(f"{shown(asked)} was not measured. This result has {joined(measured)}.")
    return name


def _draw(report: Report, parts: Sequence[GroupReport], metric: str, label: str | None, ax: Axes) -> None:
    models = {
        name: model.estimates[metric]
        for name, model in report.whole.models.items()
        if metric in model.estimates
    }
    for style, (name, overall) in enumerate(models.items()):
        estimates = [part.models[name].estimates[metric] for part in parts]
        value, low, high = np.array([[each.value, each.low, each.high] for each in estimates], float).T
        y, ink = np.arange(len(parts)) + 0.7 * ((style + 0.5) / len(models) - 0.5), colour(style)
        ax.hlines(y, low, high, color=ink, linewidth=1.3)
        words = literal(short(name or label or "", 30))
        ax.plot(value, y, marker(style), color=ink, markersize=4.5, label=words, gid="model")
        if np.isfinite(overall.value):
            ax.axvline(overall.value, color=ink, linewidth=0.8, linestyle=":", label="All rows", gid="guide")
        for place in y[np.isnan(value)]:
            look = {"fontsize": "x-small", "color": ink, "va": "center"}
            ax.text(0.01, place, numbers.UNDEFINED, look, transform=ax.get_yaxis_transform())
    marks = ["▼ " * (metric in _flagged(part)) for part in parts]
    names = [
        f"{mark}{short(slice_label(report, part), 30)} ({part.rows:,})"
        for mark, part in zip(marks, parts, strict=True)
    ]
    ax.set_yticks(range(len(parts)), [literal(name) for name in names], fontsize="small")
    total, heading = len(report.slices), metric_title(short(metric))
    if any(overall.method for overall in models.values()):
        heading += f", with {numbers.percent(report.level)} intervals"
    heading += f"\n{len(parts)} of {total:,} slices" * (total > len(parts)) + "\n▼ clearly worse" * any(marks)
    columns = f"{short(', '.join(report.by), 24)} (rows)"
    ax.set(xlabel=literal(heading), ylabel=literal(columns), ylim=(len(parts) - 0.5, -0.5))
    ax.tick_params(axis="y", length=0)
    tidy(ax, grid="x")
    add_legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    as_typed([ax.xaxis.label, ax.yaxis.label, *ax.get_yticklabels()])
