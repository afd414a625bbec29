"""Intervals for score metrics.

A score-type interval holds each true value from which the estimate would be within z standard errors. The
variance at such a value comes from a model, rescaled to the variance that was measured.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fourfold.metrics import probabilities, ranks
from fourfold.metrics.spans import ScoreMetric
from fourfold.uncertainty.influence import Reading
from fourfold.uncertainty.proportions import equivalent_size, variance_ratio, wilson, z_score


def score_limits(
    metric: ScoreMetric, reading: Reading, level: float, delong: bool = False
) -> tuple[Any, Any, str]:
    """The lower and upper limits, and the method's name."""
    with np.errstate(all="ignore"):
        if isinstance(metric, probabilities.Recalibration):
            (low, high), method = wald(reading.value, reading.variance, level), "sandwich"
        elif isinstance(metric, ranks.RocAuc):
            (low, high), method = _auc(reading, level), "score"
            if delong:
                low, high, method = _delong(reading, level, low, high)
        elif isinstance(metric, probabilities.LogLoss):
            (low, high), method = (
                mean_loss(reading.value, reading.variance, reading.sizes.rows, level),
                "score",
            )
        else:
            (low, high), method = _bounded(metric, reading, level), "score"
        return (
            np.clip(low, metric.bounds[0], reading.value),
            np.clip(high, reading.value, metric.bounds[1]),
            method,
        )


def wald(value: Any, variance: Any, level: float) -> tuple[Any, Any]:
    margin = z_score(level) * np.sqrt(variance)
    return value - margin, value + margin


def _delong(reading: Reading, level: float, low: Any, high: Any) -> tuple[Any, Any, Any]:
    """DeLong's interval, except where it would have no width."""
    usable = reading.variance > 1e-28
    plain_low, plain_high = wald(reading.value, reading.variance, level)
    return (
        np.where(usable, plain_low, low),
        np.where(usable, plain_high, high),
        np.where(usable, "delong", "score"),
    )


def invert(value: Any, variance_at: Callable[[Any], Any], level: float) -> tuple[Any, Any]:
    """The true values in [0, 1], on each side of an estimate, from which it is z standard errors away."""
    z_squared = z_score(level) ** 2
    inner = np.stack([value, value]).astype(float)
    outer = np.stack([np.zeros_like(inner[0]), np.ones_like(inner[0])])
    for _ in range(52):
        middle = (inner + outer) / 2
        within = (middle - value) ** 2 <= z_squared * variance_at(middle)
        inner, outer = np.where(within, middle, inner), np.where(within, outer, middle)
    return outer[0], outer[1]


def _auc(reading: Reading, level: float) -> tuple[Any, Any]:
    auc, (m, n, _) = reading.value, reading.sizes

    def newcombe(theta: Any) -> Any:
        shared = (1 - theta) / (2 - theta) + theta / (1 + theta)
        return theta * (1 - theta) * (1 + ((m + n) / 2 - 1) * shared) / (m * n)

    events = np.minimum(m, n) * np.minimum(auc, 1 - auc)
    ratio = variance_ratio(reading.variance, newcombe(auc), events)
    return invert(auc, lambda theta: ratio * newcombe(theta), level)


def _bounded(metric: ScoreMetric, reading: Reading, level: float) -> tuple[Any, Any]:
    """Wilson's interval, at the number of rows that would give a proportion the same variance."""
    top, sizes = metric.bounds[1], reading.sizes
    units = sizes.rows if metric.of_probabilities else np.minimum(sizes.positives, sizes.negatives)
    units = sizes.positives if isinstance(metric, ranks.AveragePrecision) else units
    share = reading.value / top
    low, high = wilson(share, equivalent_size(share, reading.variance / top**2, units), level)
    return low * top, high * top


def mean_loss(value: Any, variance: Any, units: Any, level: float) -> tuple[Any, Any]:
    """For a mean of losses with no upper bound, whose variance grows in step with the mean."""
    assumed = 2 / units
    spread = z_score(level) ** 2 * assumed * variance_ratio(variance, assumed * value, units * value)
    high = value + spread / 2 + np.sqrt(spread * (value + spread / 4))
    return value**2 / high, high
