"""What a threshold slider shows at each stop, already printed, so that the page's script only looks it up."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.counts import CELLS
from fourfold.views.charts.shapes import Chart, row_shades
from fourfold.views.document import Curves, Slider
from fourfold.views.html import svg
from fourfold.wording import numbers

# The confusion matrix has a row of TP and FN above a row of FP and TN.
READING_ORDER = [0, 2, 1, 3]


class Stops(NamedTuple):
    number: int  # the slider's, on the page
    start: int
    parts: dict[str, list[str]]  # what each part of the page shows, from the lowest threshold up

    def now(self, part: str) -> str:
        return self.parts[part][self.start]


def shade(share: float) -> str:
    """One of eleven tints. Only an empty cell has the first."""
    return str(math.ceil(share * 10))


def stops_of(curves: Curves) -> dict[str, Stops]:
    """By model."""
    return {
        slider.model: _stops(number, slider, curves.charts) for number, slider in enumerate(curves.sliders)
    }


def _stops(number: int, slider: Slider, charts: Mapping[str, Chart]) -> Stops:
    picture = slider.picture
    parts = {"threshold": [numbers.exact(threshold) for threshold in picture.thresholds]}
    shades = row_shades(picture.cells[:, READING_ORDER].reshape(-1, 2, 2)).reshape(-1, 4)[:, READING_ORDER]
    for cell, counts, shares in zip(CELLS, picture.cells.T.tolist(), shades.T, strict=True):
        parts[cell], parts[f"{cell}.shade"] = list(map(numbers.count, counts)), list(map(shade, shares))
    for metric in picture.moving:
        pairs = [
            numbers.with_interval(value, low, high, places=numbers.places_off_round(value, 3))
            for value, low, high in np.transpose(picture.series[metric]).tolist()
        ]
        parts[metric], parts[f"{metric}.interval"] = map(list, zip(*pairs, strict=True))
    for kind, chart in charts.items():
        parts |= {
            f"{kind}.place": svg.places(chart, each) for each in chart.cursors if each.model == slider.model
        }
    if picture.score_type is ScoreType.LOWER:
        return Stops(number, slider.start, parts)
    start = len(picture.thresholds) - 1 - slider.start
    return Stops(number, start, {part: shown[::-1] for part, shown in parts.items()})
