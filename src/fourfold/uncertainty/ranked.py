"""Intervals for ROC AUC and average precision. `python -m benchmarks.simulate plain small` checks the constants."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.means import trials_of
from fourfold.uncertainty.proportions import (
    NO_VARIANCE,
    Confidence,
    Limits,
    about_t,
    unseen_share,
    variance_ratio,
    wilson,
    z_score,
)
from fourfold.uncertainty.published import logit_limits
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes

# The binomial variance counts as this many events, divided by the positives. It must fade that fast, since
# it is far too high for a low average precision.
PRECISION_PRIOR = 30.0
# For each standard error, how many unseen negatives may lie among the top scores: of a positive's weight,
# and of the weight beyond that. The second is smaller because one heavy negative can undo most of the value.
UNSEEN_LIGHT = 2.5
UNSEEN_HEAVY = 0.45
# How much of the heavy allowance a paired test needs, for about 5% of false alarms
PAIRED_UNSEEN = 0.85


def auc(found: Statistic, confidence: Confidence) -> Limits:
    """The logit interval, reaching further toward 0.5 for rows that rank at random and were not seen."""
    value, error, units, level = (
        found.value,
        np.sqrt(found.known_variance),
        trials_of(found),
        confidence.level,
    )
    # Where all scores are tied, the rows that were not seen could move the value either way.
    error = np.where((error**2 > NO_VARIANCE) | (value != 0.5), error, unseen_share(units, level) / 4)
    low, high = logit_limits(value, about_t(level, units) * error)
    unseen = unseen_share(units, level) * (value - 0.5)
    inward = value - np.copysign(np.hypot(z_score(level) * error, unseen), unseen)
    return Limits(
        np.fmin(np.fmin(low, value), inward), np.fmax(np.fmax(high, value), inward), "guarded-delong"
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
    """Wilson's interval at an equivalent size, reaching further down for badly ranked rows that were not seen."""
    assert found.from_positives is not None
    assert found.from_negatives is not None
    value, sizes, level = found.value, found.class_sizes, confidence.level
    m, p, z = sizes.positives, sizes.prevalence, z_score(level)
    measured = found.known_variance * (1 + (z**2 + 1) / (2 * m))  # about (t / z)²
    ratio = variance_ratio(measured, value * (1 - value) / m, m * (1 - value), PRECISION_PRIOR / m)
    low, high = wilson(value, m / ratio, level)
    # A positive that ranks at random among the negatives still earns this precision.
    at_random = np.fmin(p * np.log(p) / (p - 1), 1)
    positives = unseen_share(m, level) * value * (1 - at_random)
    # The more of the variance negatives bring, the longer their tail. It is short where the value is near 1.
    share = found.from_negatives / (found.from_positives + found.from_negatives + NO_VARIANCE)
    light = UNSEEN_LIGHT * share * np.sqrt(1 - value) * _cost(value, 1 / m)
    reach = np.maximum((value - low) ** 2, z**2 * found.known_variance + positives**2)
    reach += z**2 * (light**2 + _heavy_error(value, sizes) ** 2)
    return Limits(value - np.sqrt(reach), high, "guarded-precision")


def precision_understatement(first: Statistic, second: Statistic) -> Array:
    """A difference's variance misses the unseen heavy negatives in the same proportion as each model's own."""
    sizes, seen = first.class_sizes.of_rows or first.class_sizes, first.known_variance + second.known_variance
    with np.errstate(all="ignore"):
        unseen = _heavy_error((first.value + second.value) / 2, sizes) ** 2
        is_heavy = excess_weight(sizes) * sizes.positives > 1e-6
        return np.where(is_heavy & (seen > NO_VARIANCE), 1 + PAIRED_UNSEEN * unseen / seen, 1.0)
