"""The interval of a metric at an estimated threshold.

A threshold that gives one class a chosen rate is a quantile of that class's scores. Woodruff's limits for it are
read off the ROC curve, and need no estimate of its slope. They are squared and added to Wilson's for the other class.
"""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.operating_points import OperatingPoint, Stretch
from fourfold.uncertainty.proportions import (
    NO_VARIANCE,
    Confidence,
    Limits,
    equivalent_size,
    unseen_share,
    variance_ratio,
    wilson,
    z_score,
)
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes


def _along_curve(metric: OperatingPoint, stretch: Stretch, rates: Array) -> Array:
    known = metric.rates()
    place = np.interp(np.nan_to_num(rates), known, np.arange(len(known)))
    weights = np.maximum(1 - np.abs(place[..., None] - np.arange(len(known))), 0)
    return (weights * stretch.curve).sum(axis=-1)


def _free_limits(metric: OperatingPoint, stretch: Stretch, fixed: Array, free: Array, level: float) -> Array:
    """The free rate at the threshold's two limits, given the sizes of the two classes."""
    from scipy.special import ndtr, ndtri

    rate, z = metric.rate, z_score(level)
    # The binomial's quantiles, with Cornish and Fisher's term for its skew
    middle, margin = rate + (z**2 - 1) * (1 - 2 * rate) / (6 * fixed), z * np.sqrt(rate * (1 - rate) / fixed)
    limits = []
    for side, tail in ((-1, rate), (1, 1 - rate)):
        seen = _along_curve(metric, stretch, middle + side * margin)
        # The true threshold may lie beyond every row. There the curve is taken to go on as that of two normals.
        beyond, least = ndtri(unseen_share(fixed, level)) - ndtri(tail), np.minimum(0.5 / free, 0.5)
        extended = ndtr(ndtri(np.clip(seen, least, 1 - least)) + side * beyond)
        limits.append(np.where((beyond > 0) & (side * (extended - seen) > 0), extended, seen))
    return np.array(limits)


def operating_point(metric: OperatingPoint, found: Statistic, confidence: Confidence) -> Limits:
    assert found.detail is not None
    assert found.from_positives is not None
    assert found.from_negatives is not None
    value, stretch, sizes, rate = found.value, Stretch.of(found.detail), found.class_sizes, metric.rate
    order = slice(None, None, -1 if metric.fixed else 1)
    from_fixed, from_free = (found.from_positives, found.from_negatives)[order]
    # Those parts are of independent rows, whose sizes have been divided by `fewer` if there are clusters.
    fewer = 1 if found.clustering is None else found.clustering.rows / sizes.behind(metric)
    effect = np.where(
        from_fixed + from_free > NO_VARIANCE, found.known_variance / (from_fixed + from_free), fewer
    )
    fixed, free = (size * fewer for size in (sizes.positives, sizes.negatives)[order])
    trials = free
    if metric.reads_prevalence:
        of_prevalence = (value * (1 - value)) ** 2 / fixed
        from_fixed, from_free = np.maximum(from_fixed - of_prevalence, 0), from_free + of_prevalence
        # The rows called positive, with each negative at its own weight
        trials = np.minimum(
            rate * fixed / value, rate * free * stretch.prevalence / (1 - stretch.prevalence) / value
        )
    assumed = (metric.gain(stretch) * stretch.slope) ** 2 * rate * (1 - rate) / fixed
    fixed = fixed / effect / variance_ratio(from_fixed, assumed, fixed * min(rate, 1 - rate))
    ends = metric.of_free_rate(
        _free_limits(metric, stretch, fixed, free, confidence.level), stretch.prevalence
    )
    low, high = wilson(value, equivalent_size(value, from_free, trials) / effect, confidence.level)
    return Limits(
        value - np.hypot(value - low, np.maximum(value - ends.min(axis=0), 0)),
        value + np.hypot(high - value, np.maximum(ends.max(axis=0) - value, 0)),
        "woodruff-wilson",
    )


def slope_freedom(metric: OperatingPoint, sizes: Sizes) -> Array:
    """A paired test needs the curve's slope, which is read from the few rows near the threshold.

    Its degrees of freedom are twice the number of those.
    """
    rows = sizes.of_rows or sizes
    near = (
        (rows.positives, rows.negatives)[metric.fixed] * 2 * metric.WINDOW * metric.rate * (1 - metric.rate)
    )
    return np.maximum(2 * near, 1)
