"""Gives each metric the interval of the family that it declares."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Family, Metric
from fourfold.uncertainty import means, ranked, scores
from fourfold.uncertainty.proportions import Confidence, Limits
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import TableIntervals, Tables

# Each is given a statistic, which for a bounded metric is first brought to the range from 0 to 1.
_METHODS: dict[Family, Callable[[Statistic, Confidence], Limits]] = {
    Family.AUC: ranked.auc,
    Family.AVERAGE_PRECISION: ranked.average_precision,
    Family.WIDEST_GAP: scores.widest_gap,
    Family.LOG_LOSS: scores.log_loss,
    Family.BRIER: scores.brier,
    Family.BINNED_GAP: scores.binned_gap,
    Family.COEFFICIENT: scores.coefficient,
    Family.PROPORTION: means.proportion,
    Family.MEAN_AUC: means.mean_auc,
    Family.MEAN_LOSS: means.mean_loss,
    Family.BOUNDED: means.bounded,
}
NO_LIMITS = Limits(np.array(np.nan), np.array(np.nan), None)


class _Range(NamedTuple):
    floor: float
    width: float

    def inward(self, found: Statistic) -> Statistic:
        assert found.variance is not None
        return found._replace(
            value=(found.value - self.floor) / self.width, variance=found.variance / self.width**2
        )

    def outward(self, share: Array) -> Array:
        return self.floor + self.width * share


def _limits(metric: Metric, found: Statistic, confidence: Confidence) -> Limits:
    (floor, ceiling), method = metric.bounds, _METHODS[metric.family]
    if metric.bounds == (0, 1) or np.isinf(ceiling - floor):
        low, high, name = method(found, confidence)
    else:
        scale = _Range(floor, ceiling - floor)
        low, high, name = method(scale.inward(found), confidence)
        low, high = scale.outward(low), scale.outward(high)
    return Limits(np.maximum(low, floor), np.minimum(high, ceiling), name)


def limits_of(
    metrics: Mapping[str, Metric],
    statistics: Mapping[str, Statistic],
    tables: Tables | None,
    confidence: Confidence | None,
) -> dict[str, Limits]:
    """By formula. A metric that only the bootstrap can serve has none, nor has any if `confidence` is None."""
    found = dict.fromkeys(metrics, NO_LIMITS)
    if confidence is None:
        return found
    of_tables = [m for m in metrics.values() if m.family is Family.TABLE and isinstance(m, CountMetric)]
    if of_tables:
        assert tables is not None
        intervals = TableIntervals(tables.shares, tables.gram, confidence.level, confidence.exact)
        found |= zip((metric.name for metric in of_tables), intervals.of_all(of_tables), strict=True)
    with np.errstate(all="ignore"):
        for name, metric in metrics.items():
            if found[name] is NO_LIMITS and metric.family is not Family.BOOTSTRAP:
                found[name] = _limits(metric, statistics[name], confidence)
    return found
