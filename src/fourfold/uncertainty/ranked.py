"""Intervals for ROC AUC and average precision. `python -m benchmarks.simulate coverage` checks the constants."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fourfold.uncertainty.influence import Reading, Sizes
from fourfold.uncertainty.proportions import variance_ratio, wilson, z_score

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


def _student(units: Any, level: float) -> Any:
    """About (t/z)²: a variance that was measured on few units is itself unsure."""
    return 1 + (z_score(level) ** 2 + 1) / (2 * units)


def _invert(value: Any, variance_at: Callable[[Any], Any], level: float) -> tuple[Any, Any]:
    """The true values in [0, 1], on each side of an estimate, from which it is z standard errors away."""
    z_squared = z_score(level) ** 2
    inner = np.stack([value, value]).astype(float)
    outer = np.stack([np.zeros_like(inner[0]), np.ones_like(inner[0])])
    for _ in range(52):
        middle = (inner + outer) / 2
        within = (middle - value) ** 2 <= z_squared * variance_at(middle)
        inner, outer = np.where(within, middle, inner), np.where(within, outer, middle)
    return outer[0], outer[1]


def auc_limits(reading: Reading, level: float) -> tuple[Any, Any]:
    """Newcombe's score interval, with his variance rescaled to the measured one, and never below it."""
    auc, m, n = reading.value, reading.sizes.positives, reading.sizes.negatives
    fewest = np.minimum(m, n)

    def assumed(theta: Any) -> Any:
        shared = (1 - theta) / (2 - theta) + theta / (1 + theta)
        return AUC_PRIOR_RATIO * theta * (1 - theta) * (1 + ((m + n) / 2 - 1) * shared) / (m * n)

    measured, events = reading.variance * _student(fewest, level), fewest * np.minimum(auc, 1 - auc)
    ratio = np.fmax(
        *(variance_ratio(measured, assumed(auc), events, prior) for prior in (AUC_PRIOR_EVENTS, 0))
    )
    at_estimate = assumed(auc)
    skew = AUC_SKEW * np.clip(np.nan_to_num(np.divide(measured, at_estimate), posinf=0), 0, 1)

    def variance_at(theta: Any) -> Any:
        variance = assumed(theta)
        return ratio * (variance + skew * np.maximum(variance - at_estimate, 0))

    return _invert(auc, variance_at, level)


def _cost(precision: Any, weight: Any) -> Any:
    """What average precision loses to one more negative on top, if all its credit was earned there.

    The weight is in units of all the positives together.
    """
    return np.where(weight > 0, weight * np.log1p(np.divide(precision, weight)), 0.0)


def excess_weight(sizes: Sizes) -> Any:
    """How much more a typical negative weighs than a typical positive, in units of all the positives."""
    with np.errstate(all="ignore"):
        negative = np.divide(1 - sizes.prevalence, sizes.prevalence * sizes.negatives)
        return np.fmax(negative - np.divide(1, sizes.positives), 0)


def has_heavy_negatives(sizes: Sizes) -> bool:
    return bool(excess_weight(sizes) * sizes.positives > 1e-6)


def _heavy_error(precision: Any, sizes: Sizes) -> Any:
    """Down-sampling leaves few negatives among the top scores, and often none. No variance can show those."""
    return UNSEEN_HEAVY * _cost(precision, excess_weight(sizes))


def precision_limits(reading: Reading, level: float) -> tuple[Any, Any]:
    """Wilson's interval at an equivalent size, reaching further down for the negatives that were not seen."""
    value, m = reading.value, reading.sizes.positives
    measured, prior = reading.variance * _student(m, level), np.divide(PRECISION_PRIOR, m)
    low, high = wilson(
        value, m / variance_ratio(measured, value * (1 - value) / m, m * (1 - value), prior), level
    )
    light = UNSEEN_LIGHT * value ** LIGHT_POWERS[0] * (1 - value) ** LIGHT_POWERS[1]
    share = np.divide(reading.from_negatives, reading.from_positives + reading.from_negatives + 1e-28)
    light *= 1 + LONG_TAIL_GROWTH * np.fmax(share - USUAL_NEGATIVE_SHARE, 0)
    unseen = light * _cost(value, np.divide(1, m)) + _heavy_error(value, reading.sizes)
    return value - np.hypot(value - low, z_score(level) * unseen), high


def precision_understatement(first: Reading, second: Reading) -> float:
    """A difference's variance misses the unseen heavy negatives in the same proportion as each model's own."""
    seen = first.variance + second.variance
    unseen = _heavy_error((first.value + second.value) / 2, first.sizes) ** 2
    return float(1 + PAIRED_UNSEEN * unseen / seen) if seen > 1e-28 else 1.0
