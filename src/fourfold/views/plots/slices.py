"""Draws one metric in each slice, with its interval."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from fourfold.errors import InputError, option
from fourfold.views.charts import tables
from fourfold.views.charts.shapes import short
from fourfold.views.charts.tables import Report, models_of
from fourfold.views.plots.style import add_legend, as_typed, colour, inches, literal, marker, tidy
from fourfold.wording import numbers

MOST_SHOWN = 30


def prepare(report: Report, label: str | None) -> tuple[tuple[float, float], Callable[[Axes], None]]:
    if not report.get("slices"):
        raise InputError(f"This result has no slices to plot. Name what to slice by with {option('by')}.")
    parts = tables.chosen_slices(report, MOST_SHOWN)
    height = 1.3 + len(parts) * (0.14 + 0.12 * len(models_of(report)))
    names = inches(short(tables.slice_label(part), 30) for part in parts)
    legend = sum(0.6 + inches([short(name, 30)]) for name in list(models_of(report))[:3])
    return (1.2 + names + max(4, legend + 1), height), partial(_draw, report, parts, label)


def _draw(report: Report, parts: list[Report], label: str | None, ax: Axes) -> None:
    (metric,) = tables.slice_metrics(report, 1)
    models = {name: model for name, model in models_of(report).items() if metric in model["metrics"]}
    for style, (name, model) in enumerate(models.items()):
        estimates = [models_of(part)[name]["metrics"][metric] for part in parts]
        value, low, high = np.array([[e["value"], e["low"], e["high"]] for e in estimates], float).T
        y, ink = np.arange(len(parts)) + 0.7 * ((style + 0.5) / len(models) - 0.5), colour(style)
        ax.hlines(y, low, high, color=ink, linewidth=1.3)
        words = literal(short(name or label or "", 30))
        ax.plot(value, y, marker(style), color=ink, markersize=4.5, label=words, gid="model")
        if np.isfinite(overall := model["metrics"][metric]["value"]):
            ax.axvline(overall, color=ink, linewidth=0.8, linestyle=":", label="All rows", gid="guide")
        for place in y[np.isnan(value)]:
            look = {"fontsize": "x-small", "color": ink, "va": "center"}
            ax.text(0.01, place, numbers.UNDEFINED, look, transform=ax.get_yaxis_transform())
    marks = ["▼ " * (metric in tables.flagged(part)) for part in parts]
    names = [
        f"{mark}{short(tables.slice_label(part), 30)} ({part['rows']:,})"
        for mark, part in zip(marks, parts, strict=True)
    ]
    ax.set_yticks(range(len(parts)), [literal(name) for name in names], fontsize="small")
    total, heading = len(report["slices"]), short(metric)
    if any(model["metrics"][metric]["method"] for model in models.values()):
        heading += f", with {numbers.percent(report['level'])} intervals"
    heading += f"\n{len(parts)} of {total:,} slices" * (total > len(parts)) + "\n▼ clearly worse" * any(marks)
    columns = f"{short(tables.slice_columns(report), 24)} (rows)"
    ax.set(xlabel=literal(heading), ylabel=literal(columns), ylim=(len(parts) - 0.5, -0.5))
    ax.tick_params(axis="y", length=0)
    tidy(ax, grid="x")
    add_legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    as_typed([ax.xaxis.label, ax.yaxis.label, *ax.get_yticklabels()])
