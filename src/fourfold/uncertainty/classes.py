"""Intervals for metrics of many classes, from the variance that their influence values give."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics import probabilities, ranks
from fourfold.metrics.metric import Metric
from fourfold.uncertainty.proportions import clopper_pearson, equivalent_size, variance_ratio, wilson
from fourfold.uncertainty.scores import mean_loss, wald

# A row's placement among the others varies about half as much as a yes or no with the same mean.
AUC_TRIALS_PER_ROW = 2.0


class Measure(NamedTuple):
    """All that an estimate needs. Fields may be arrays over slices."""

    value: Any
    variance: Any
    units: Any  # the independent trials behind the value, which set the width where the rows do not vary
    no_skill: Any


def averaged_units(weights: Array, units: Array, rows: float) -> float:
    """The trials behind an average of proportions. In a macro average, the scarcest classes decide."""
    with np.errstate(all="ignore"):
        return float(np.minimum(1 / (weights**2 / np.maximum(units, 1)).sum(), rows))


def _mean_auc(value: Any, variance: Any, units: Any, level: float, delong: bool) -> tuple[Any, Any, Any]:
    """A mean of AUCs is steadier than any one of them, so the binary interval's guards would be too wide."""
    trials = AUC_TRIALS_PER_ROW * units
    ratio = variance_ratio(variance, value * (1 - value) / trials, units * np.minimum(value, 1 - value))
    plain = delong & (variance > 1e-28)
    limits = np.where(plain, wald(value, variance, level), wilson(value, trials / ratio, level))
    return np.maximum(limits[0], 0), np.minimum(limits[1], 1), np.where(plain, "delong", "score")


def measure_limits(metric: Metric, measure: Measure, level: float, interval: str) -> tuple[Any, Any, Any]:
    """The lower and upper limits, and the method's name."""
    value, variance, units, _ = measure
    floor, ceiling = metric.bounds
    with np.errstate(all="ignore"):
        if metric.name.startswith(ranks.roc_auc.name):
            return _mean_auc(value, variance, units, level, delong=interval == "delong")
        if metric.name == probabilities.log_loss.name:
            low, high = mean_loss(value, variance, units, level)
            return low, high, "score"
        assert math.isfinite(ceiling - floor)
        share = (value - floor) / (ceiling - floor)
        size = equivalent_size(share, variance / (ceiling - floor) ** 2, units)
        limits, method = wilson, np.array("score")
        if metric.name in ("accuracy", "error_rate"):
            limits, name = (clopper_pearson, "clopper-pearson") if interval == "exact" else (wilson, "wilson")
            plain = np.isclose(size, units, rtol=1e-9) & np.isclose(units, np.round(units), rtol=1e-9)
            method = np.where(plain, name, f"{name}-effective")
        low, high = (
            np.clip(floor + (ceiling - floor) * x, floor, ceiling) for x in limits(share, size, level)
        )
        return low, high, method
