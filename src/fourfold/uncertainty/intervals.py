"""Gives each metric the interval of the family that it declares."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Family, Metric
from fourfold.metrics.operating_points import OperatingPoint
from fourfold.uncertainty import families
from fourfold.uncertainty.families import operating_point
from fourfold.uncertainty.methods import AVERAGED, CLUSTERED, JACKKNIFED
from fourfold.uncertainty.proportions import NO_VARIANCE, Confidence, Limits, z_score
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import TableIntervals, Tables, covariance

# Each is given a statistic of independent rows. A bounded metric is first brought to the range from 0 to 1.
_METHODS: dict[Family, Callable[[Statistic, Confidence], Limits]] = {
    Family.AUC: families.auc,
    Family.AVERAGE_PRECISION: families.average_precision,
    Family.WIDEST_GAP: families.widest_gap,
    Family.LOG_LOSS: families.log_loss,
    Family.BRIER: families.brier,
    Family.BINNED_GAP: families.binned_gap,
    Family.SMOOTH_GAP: families.smooth_gap,
    Family.RATIO: families.ratio,
    Family.SKILL: families.skill,
    Family.COEFFICIENT: families.coefficient,
    Family.PROPORTION: families.proportion,
    Family.MEAN_AUC: families.auc,
    Family.MEAN_LOSS: families.mean_loss,
    Family.MEAN_OF_QUERIES: families.mean_of_queries,
    Family.GENERAL: families.bounded,
}
# These are biased upward by their noise, and no published interval that is made from sums allows for that.
UNPUBLISHED = (Family.WIDEST_GAP, Family.BINNED_GAP, Family.SMOOTH_GAP)
_AUCS = (Family.AUC, Family.MEAN_AUC)
NO_LIMITS = Limits(np.array(np.nan), np.array(np.nan), None)


def _published(metric: Metric, found: Statistic, confidence: Confidence) -> Limits:
    if metric.family is Family.PROPORTION or (
        metric.family is Family.TABLE and getattr(metric, "among", None)
    ):
        return families.rao_scott(found, confidence.level)
    if metric.bounds == (0, np.inf):
        return families.log(found, confidence.level)
    if metric.family is Family.MEAN_OF_QUERIES or np.isinf(metric.bounds).any():
        return families.student(found, confidence.level)
    return families.logit(
        found, confidence.level, "logit-delong" if metric.family in _AUCS else "logit-delta"
    )


def _method(metric: Metric, confidence: Confidence) -> Callable[[Statistic, Confidence], Limits]:
    if confidence.published:
        return partial(_published, metric)
    if metric.family is Family.GENERAL and np.isinf(metric.bounds).any():
        return families.positive if metric.bounds == (0, np.inf) else families.coefficient
    return partial(operating_point, metric) if isinstance(metric, OperatingPoint) else _METHODS[metric.family]


def _with_part(name: Array | str | None, part: str) -> Array | str:
    return f"{name}+{part}" if isinstance(name, str) else np.char.add(np.asarray(name), f"+{part}")


def _design_effect(metric: Metric, found: Statistic, confidence: Confidence) -> Array:
    assert found.clustering is not None
    below, above = found.value - metric.bounds[0], metric.bounds[1] - found.value
    # The size of a gap is near 0 for want of a gap, and not for want of mistakes.
    room = above if metric.family in UNPUBLISHED else np.minimum(below, above)
    return found.clustering.design_effect(room, confidence)


def _as_rows(metric: Metric, found: Statistic, confidence: Confidence) -> Statistic:
    """The statistic of independent rows that would vary as much as these clusters."""
    if (clustering := found.clustering) is None:
        return found
    effect = _design_effect(metric, found, confidence)
    # The guards for unseen rows fade with the size. Unless a cluster acts as one row, it hides no large surprise.
    whole = confidence.published or metric.family is Family.PROPORTION
    fewer = effect if whole else np.maximum(effect, 1) ** np.minimum(effect / clustering.worst, 1)
    sizes = found.sizes and found.sizes.of_rows and found.sizes.of_rows.divided(fewer)
    variance = np.where(
        clustering.row_variance > NO_VARIANCE, clustering.row_variance * effect, found.known_variance
    )
    more = clustering.worst / fewer
    return found._replace(
        variance=variance, units=found.units * more, trials=families.trials_of(found) * more, sizes=sizes
    )


def _in_range(metric: Metric, found: Statistic, method: Callable[[Statistic], Limits]) -> Limits:
    floor, width = metric.bounds[0], metric.bounds[1] - metric.bounds[0]
    if metric.bounds == (0, 1) or np.isinf(width):
        return method(found)
    shares = found._replace(value=(found.value - floor) / width, variance=found.known_variance / width**2)
    low, high, name = method(shares)
    return Limits(floor + width * low, floor + width * high, name)


def _limits(metric: Metric, found: Statistic, confidence: Confidence) -> Limits:
    method = _method(metric, confidence)
    of_rows = _as_rows(metric, found, confidence)
    allowance = None if confidence.published else found.allowance
    if allowance is not None:
        of_rows = of_rows._replace(variance=of_rows.known_variance * (1 + allowance.hidden))
    low, high, name = _in_range(metric, of_rows, lambda own: method(own, confidence))
    value, z = found.value, z_score(confidence.level)
    if allowance is not None:
        low = np.minimum(low, value - z * allowance.below) + np.minimum(allowance.shift, 0)
        high = np.maximum(high, value + z * allowance.above) + np.maximum(allowance.shift, 0)
        name = np.where(np.any(allowance, axis=0), _with_part(name, AVERAGED), np.asarray(name))
    if found.clustering is not None:
        name = _with_part(name, JACKKNIFED if confidence.published else CLUSTERED)
    if confidence.interval == "delong" and metric.family in _AUCS:
        # Except where it would have no width
        usable, margin = found.known_variance > NO_VARIANCE, z * np.sqrt(found.known_variance)
        low, high = np.where(usable, (value - margin, value + margin), (low, high))
        name = np.where(usable, "delong", np.asarray(name))
    ceiling = metric.bounds[1] if found.ceiling is None else found.ceiling
    return Limits(np.maximum(low, metric.bounds[0]), np.minimum(high, ceiling), name)


def _of_tables(
    metrics: list[CountMetric], statistics: Mapping[str, Statistic], tables: Tables, confidence: Confidence
) -> list[Limits]:
    shares, level, exact = tables.shares, confidence.level, confidence.interval == "exact"
    if tables.squares is None and not confidence.published:
        return TableIntervals(shares, tables.gram, level, exact).of_all(metrics)
    limits = []
    for metric in metrics:
        found = statistics[metric.name]
        if confidence.published:
            gradient = metric.gradient(shares)
            limits.append(
                _limits(
                    metric, found._replace(variance=covariance(gradient, tables.gram, gradient)), confidence
                )
            )
            continue
        gram = tables.of_rows.gram * _design_effect(metric, found, confidence)[..., None, None]
        ((low, high, name),) = TableIntervals(shares, gram, level, exact).of_all([metric])
        limits.append(Limits(low, high, _with_part(name, CLUSTERED)))
    return limits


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
    without = (Family.TABLE, Family.NONE, Family.BOOTSTRAP, *(UNPUBLISHED if confidence.published else ()))
    with np.errstate(all="ignore"):
        if of_tables:
            assert tables is not None
            limits = _of_tables(of_tables, statistics, tables, confidence)
            found |= zip((metric.name for metric in of_tables), limits, strict=True)
        for name, metric in metrics.items():
            if metric.family not in without:
                found[name] = _limits(metric, statistics[name], confidence)
    return found
