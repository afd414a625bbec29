"""Draws each model's interval, the best at the top."""

from __future__ import annotations

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from fourfold.analysis.standings import Standings
from fourfold.metrics.metric import LOWER
from fourfold.views.document import short, short_names
from fourfold.views.plots import Prepared
from fourfold.views.plots.style import add_legend, as_typed, colour, inches, literal, tidy
from fourfold.wording import numbers

MOST_DRAWN = 50


def prepare(board: Standings) -> Prepared:
    names = list(board.models)[:MOST_DRAWN]
    width = 4.8 + inches(short(name, 40) for name in names)
    return (width, 1.3 + 0.2 * len(names)), partial(_draw, board, names)


def _draw(board: Standings, names: list[str], ax: Axes) -> None:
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
