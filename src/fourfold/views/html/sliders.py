"""What a threshold slider shows at each stop, already printed, so that the page's script only looks it up."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fourfold.metrics.counts import CELLS
from fourfold.views.charts.data import Picture
from fourfold.views.charts.shapes import Chart, printed
from fourfold.views.charts.tables import row_shades
from fourfold.views.html import svg
from fourfold.wording import numbers

# The confusion matrix has a row of TP and FN above a row of FP and TN.
READING_ORDER = [0, 2, 1, 3]


class Slider(NamedTuple):
    number: int
    start: int
    stops: dict[str, list[str]]  # what each part of the page shows, from the lowest threshold up

    def now(self, part: str) -> str:
        return self.stops[part][self.start]


def shade(share: Any) -> str:
    """One of eleven tints. Only an empty cell has the first."""
    return str(int(np.ceil(share * 10)))


def slider_of(number: int, name: str, picture: Picture, charts: dict[str, Chart]) -> Slider:
    stops = {"threshold": [numbers.exact(threshold) for threshold in picture.thresholds]}
    shades = row_shades(picture.cells[:, READING_ORDER].reshape(-1, 2, 2)).reshape(-1, 4)[:, READING_ORDER]
    for cell, counts, shares in zip(CELLS, picture.cells.T.tolist(), shades.T, strict=True):
        stops[cell], stops[f"{cell}.shade"] = list(map(numbers.count, counts)), list(map(shade, shares))
    for metric in picture.moving:
        pairs = [printed(*figures) for figures in np.transpose(picture.series[metric]).tolist()]
        stops[metric], stops[f"{metric}.interval"] = map(list, zip(*pairs, strict=True))
    for kind, chart in charts.items():
        stops |= {f"{kind}.place": svg.places(chart, each) for each in chart.cursors if each.model == name}
    last = len(picture.thresholds) - 1
    start = last // 2 if picture.own is None else last - picture.own
    return Slider(number, start, {part: shown[::-1] for part, shown in stops.items()})
