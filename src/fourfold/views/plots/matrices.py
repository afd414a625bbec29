"""Draws confusion matrices, side by side for a comparison."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from fourfold.analysis.report import Report
from fourfold.errors import InputError, option
from fourfold.views.charts.shapes import COLOURS
from fourfold.views.contents.confusion import Matrix, matrix_of
from fourfold.views.document import short, short_names
from fourfold.views.plots.style import Prepared, as_typed, inches, literal
from fourfold.wording import numbers

MOST_NUMBERED = 20
SHADES = LinearSegmentedColormap.from_list("fourfold", ["#f6f8fa", COLOURS[0]])


def prepare(report: Report, label: str | None, *, shares: bool = False) -> Prepared:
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
    return (margin + side * len(matrices), margin + side), partial(_draw, matrices, shares)


def _draw(matrices: dict[str, Matrix], shares: bool, ax: Axes) -> None:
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
            size = (
                "medium" if len(true) <= 3 and len(count) < 10 else "small" if len(count) < 5 else "xx-small"
            )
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
    font: dict[str, Any] = {
        "fontsize": "medium" if len(true) <= 10 else "small" if len(true) <= 40 else "xx-small"
    }
    turn: dict[str, Any] = (
        {"rotation": 45 if numbered else 90, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    )
    ax.set_xticks(places, [literal(shown[name]) for name in names], **font, **turn)
    ax.set_yticks(np.arange(len(true)) + 0.5, [literal(shown[name]) for name in true], **font)
    ax.set(xlabel="Predicted", ylabel="True", xlim=(0, places[-1] + 0.5), ylim=(len(true), 0), aspect="equal")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.grid(False)
    as_typed([*titles, *ax.get_xticklabels(), *ax.get_yticklabels()])
