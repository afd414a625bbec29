"""Intervals for ROC AUC and average precision. `python -m benchmarks.simulate coverage` checks the constants."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.means import NO_VARIANCE, or_delong
from fourfold.uncertainty.proportions import Confidence, Limits, variance_ratio, wilson, z_score
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes

Real = TypeVar("Real", float, Array)

# Until the sample shows otherwise, the AUC varies this many times as much as in Newcombe's model. That is
# about what happens where the scarcer class has twice the spread of the other.
AUC_PRIOR_RATIO = 1.5
AUC_PRIOR_EVENTS = 1.0
# Where a few badly ranked rows carry the variance, it rises toward 0.5 faster than the model's, by this share.
AUC_SKEW = 0.5
# The binomial variance counts as this many events, divided by the positives. It must fade that fast, since
# it is far too high for a low average precision.
PRECISION_PRIOR = 30.0
# For each standard error, how many unseen negatives may lie among the top scores: of a positive's weight,
# and of the weight beyond that. The second is smaller because one heavy negative can undo most of the value.
UNSEEN_LIGHT = 1.95
UNSEEN_HEAVY = 0.45
# A light negative on top costs little where precision is low anyway, and is unlikely where it is nearly
# perfect. Its allowance shrinks with these powers of the value and of its distance from 1.
LIGHT_POWERS = 0.8, 0.55
# Negatives that bring more than this share of the variance have a long tail, and the allowance grows this fast.
USUAL_NEGATIVE_SHARE, LONG_TAIL_GROWTH = 0.6, 6.0
# How much of the heavy allowance a paired test needs, for about 5% of false alarms
PAIRED_UNSEEN = 0.85


def _student(units: Array, level: float) -> Array:
    """About (t/z)²: a variance that was measured on few units is itself unsure."""
    return 1 + (z_score(level) ** 2 + 1) / (2 * units)


def _edge(is_within: Callable[[Real], Real], inner: Real, outer: Real) -> Real:
    """Bisects between a point that is within an interval and one that may not be."""
    for _ in range(44):
        middle = (inner + outer) / 2
        within = is_within(middle)
        inner, outer = inner + within * (middle - inner), middle + within * (outer - middle)
    return outer


def _newcombe(theta: Real, per_pair: Real, others: Real) -> Real:
    """The variance of the AUC in his method 5."""
    return per_pair * theta * (1 - theta) * (1 + others * ((1 - theta) / (2 - theta) + theta / (1 + theta)))


def _inverted(auc: Real, reach: Real, skew: Real, per_pair: Real, others: Real) -> tuple[Real, Real]:
    at_estimate = _newcombe(auc, per_pair, others)

    def is_within(theta: Real) -> Real:
        variance = _newcombe(theta, per_pair, others)
        rise = variance - at_estimate
        return (theta - auc) ** 2 <= reach * (variance + skew * (rise + abs(rise)) / 2)

    return _edge(is_within, auc, 0 * auc), _edge(is_within, auc, 0 * auc + 1)


def auc(found: Statistic, confidence: Confidence) -> Limits:
    """Newcombe's score interval, with his variance rescaled to the measured one, and never below it."""
    value, m, n = found.value, found.class_sizes.positives, found.class_sizes.negatives
    model = AUC_PRIOR_RATIO / (m * n), (m + n) / 2 - 1
    assumed, measured = (
        _newcombe(value, *model),
        found.known_variance * _student(found.units, confidence.level),
    )
    events = found.units * np.minimum(value, 1 - value)
    ratio = np.fmax(*(variance_ratio(measured, assumed, events, prior) for prior in (AUC_PRIOR_EVENTS, 0)))
    skew = AUC_SKEW * np.where(assumed > 0, np.minimum(measured / assumed, 1), 0)
    inputs: tuple[Array, ...] = value, z_score(confidence.level) ** 2 * ratio, skew, *model
    # On one number, plain floats are twenty times as fast as NumPy.
    low, high = _inverted(*(each.item() for each in inputs)) if value.size == 1 else _inverted(*inputs)
    return or_delong(
        Limits(np.reshape(low, value.shape), np.reshape(high, value.shape), "score"), found, confidence
    )


def _cost(precision: Array, weight: Array) -> Array:
    """What average precision loses to one more negative on top, if all its credit was earned there.

    The weight is in units of all the positives together.
    """
    return np.where(weight > 0, weight * np.log1p(np.divide(precision, weight)), 0.0)


def excess_weight(sizes: Sizes) -> Array:
    """How much more a typical negative weighs than a typical positive, in units of all the positives."""
    with np.errstate(all="ignore"):
        negative = np.divide(1 - sizes.prevalence, sizes.prevalence * sizes.negatives)
        return np.fmax(negative - np.divide(1, sizes.positives), 0)


def _heavy_error(precision: Array, sizes: Sizes) -> Array:
    """Down-sampling leaves few negatives among the top scores, and often none. No variance can show those."""
    return UNSEEN_HEAVY * _cost(precision, excess_weight(sizes))


def average_precision(found: Statistic, confidence: Confidence) -> Limits:
    """Wilson's interval at an equivalent size, reaching further down for the negatives that were not seen."""
    assert found.from_positives is not None
    assert found.from_negatives is not None
    value, m, level = found.value, found.class_sizes.positives, confidence.level
    measured = found.known_variance * _student(m, level)
    ratio = variance_ratio(measured, value * (1 - value) / m, m * (1 - value), PRECISION_PRIOR / m)
    low, high = wilson(value, m / ratio, level)
    light = UNSEEN_LIGHT * value ** LIGHT_POWERS[0] * (1 - value) ** LIGHT_POWERS[1]
    share = found.from_negatives / (found.from_positives + found.from_negatives + NO_VARIANCE)
    light *= 1 + LONG_TAIL_GROWTH * np.fmax(share - USUAL_NEGATIVE_SHARE, 0)
    unseen = light * _cost(value, 1 / m) + _heavy_error(value, found.class_sizes)
    return Limits(value - np.hypot(value - low, z_score(level) * unseen), high, "score")


def precision_understatement(first: Statistic, second: Statistic) -> Array:
    """A difference's variance misses the unseen heavy negatives in the same proportion as each model's own."""
    sizes, seen = first.class_sizes, first.known_variance + second.known_variance
    with np.errstate(all="ignore"):
        unseen = _heavy_error((first.value + second.value) / 2, sizes) ** 2
        is_heavy = excess_weight(sizes) * sizes.positives > 1e-6
        return np.where(is_heavy & (seen > NO_VARIANCE), 1 + PAIRED_UNSEEN * unseen / seen, 1.0)
