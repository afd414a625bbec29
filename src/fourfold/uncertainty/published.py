"""The textbook intervals of `interval="published"` and `interval="delong"`."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.metric import Family, Metric
from fourfold.uncertainty.methods import JACKKNIFED
from fourfold.uncertainty.proportions import NO_VARIANCE, Limits, bessel, t_score, wilson, z_score
from fourfold.uncertainty.statistic import Statistic


def _rao_scott(value: Array, variance: Array, units: Array, level: float) -> Limits:
    """Wilson's, at the number of rows that would have this variance."""
    size = np.where(variance > NO_VARIANCE, value * (1 - value) / variance, units)
    plain = np.isclose(size, units, rtol=1e-9) & np.isclose(units, np.round(units), rtol=1e-9)
    return Limits(*wilson(value, size, level), np.where(plain, "wilson", "wilson-rao-scott"))


def _logit(metric: Metric, value: Array, variance: Array, units: Array, level: float) -> Limits:
    """Where that would have no width, Wilson's, since nothing in the range varies more than a proportion."""
    floor, width = metric.bounds[0], metric.bounds[1] - metric.bounds[0]
    share, usable = (
        (value - floor) / width,
        (variance > NO_VARIANCE) & (value > floor) & (value < floor + width),
    )
    factor = np.exp(np.minimum(z_score(level) * np.sqrt(variance) / width / (share * (1 - share)), 700))
    limits = share / (share + (1 - share) * factor), share / (share + (1 - share) / factor)
    low, high = floor + width * np.where(usable, limits, wilson(share, units, level))
    return Limits(
        low,
        high,
        np.where(usable, "logit-delong" if metric.test == "delong" else "logit-delta", "wilson-bound"),
    )


def published_limits(metric: Metric, found: Statistic, level: float) -> Limits:
    value, variance, units, z = found.value, found.variance, found.units, z_score(level)
    freedom = units - 1
    if (own := found.clustering) is not None:
        # The step to Student's t is part of the design effect (Korn and Graubard).
        variance = np.maximum(own.jackknife * (t_score(level, own.freedom) / z) ** 2, own.row_variance)
        variance = np.where(own.freedom < 0.5, own.row_variance * own.rows / units, variance)
        freedom = np.where(np.isinf(own.freedom), freedom, np.inf)
    error = np.where(variance > NO_VARIANCE, np.sqrt(variance), np.inf)
    if metric.family is Family.PROPORTION:
        limits = _rao_scott(value, variance, units, level)
    elif metric.bounds == (0, np.inf):
        usable = np.isfinite(factor := np.exp(z * error / value)) & np.isfinite(value)
        limits = Limits(
            np.where(usable, value / factor, 0), np.where(usable, value * factor, np.inf), "log-delta"
        )
    elif metric.by_student or np.isinf(metric.bounds).any():
        margin = t_score(level, freedom) * error
        limits = Limits(value - margin, value + margin, "sandwich")
    else:
        limits = _logit(metric, value, variance, units, level)
    if own is None:
        return limits
    names = np.asarray(limits.method, object)
    return limits._replace(method=np.where(np.isinf(own.freedom), names, names + f"+{JACKKNIFED}"))


def delong_limits(found: Statistic, otherwise: Limits, level: float) -> Limits:
    """Except where they would have no width."""
    variance, own = found.variance, found.clustering
    if own is not None:
        variance = variance * np.where(np.isinf(own.freedom), 1, bessel(own.number))
    usable, margin = variance > NO_VARIANCE, z_score(level) * np.sqrt(variance)
    low, high = np.where(usable, (found.value - margin, found.value + margin), otherwise[:2])
    return Limits(low, high, np.where(usable, "delong", np.asarray(otherwise.method)))
