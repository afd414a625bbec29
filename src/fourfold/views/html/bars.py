"""Places a value, its interval and a mark to judge it by on a small bar."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from fourfold.metrics.metric import Metric

Figures = dict[str, Any]  # an estimate or a difference
Scale = tuple[float, float]


class Bar(NamedTuple):
    """In percent of the bar's width."""

    value: float
    low: float | None
    high: float | None
    mark: float | None


def _finite(group: Iterable[Figures]) -> list[float]:
    values = (each.get(key) for each in group for key in ("value", "low", "high", "no_skill"))
    return [value for value in values if value is not None and math.isfinite(value)]


def whole_range(metric: Metric | None, group: Iterable[Figures]) -> Scale:
    """The metric's range, or, on a side where it has no bound, a little more than the figures need."""
    low, high = (-math.inf, math.inf) if metric is None else metric.bounds
    values = [0, *_finite(group)]
    return low if math.isfinite(low) else 1.2 * min(values), high if math.isfinite(high) else 1.2 * max(
        values
    )


def around_zero(group: Iterable[Figures]) -> Scale:
    reach = 1.1 * max(map(abs, _finite(group)), default=0) or 1
    return -reach, reach


def bar(figures: Figures, scale: Scale, mark: float | None) -> Bar | None:
    low, high = scale

    def place(value: float | None) -> float | None:
        if value is None or math.isnan(value) or not 0 < high - low < math.inf:
            return None
        return round(100 * min(max((value - low) / (high - low), 0), 1), 1)

    value, *limits = (place(figures[key]) for key in ("value", "low", "high"))
    return None if value is None else Bar(value, limits[0], limits[1], place(mark))
