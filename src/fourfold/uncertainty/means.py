"""Intervals for metrics that behave like a mean: over rows, over classes or over queries."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.proportions import (
    Confidence,
    Limits,
    equivalent_size,
    variance_ratio,
    wilson,
    z_score,
)
from fourfold.uncertainty.statistic import Statistic

# A row's placement among the others varies about half as much as a yes or no with the same mean.
AUC_TRIALS_PER_ROW = 2.0
# Until the sample shows otherwise, a loss varies this many times its mean. An exponential loss has 2, and an
# overconfident model's mistakes cost more.
LOSS_DISPERSION = 3.0
# A variance below this is rounding alone.
NO_VARIANCE = 1e-28


def averaged_units(weights: Array, units: Array, rows: Array) -> Array:
    """The trials behind an average of proportions. In a macro average, the scarcest classes decide."""
    with np.errstate(all="ignore"):
        return np.minimum(1 / (weights**2 / np.maximum(units, 1)).sum(axis=-1), rows)


def _trials(found: Statistic) -> Array:
    return found.units if found.trials is None else found.trials


def bounded(found: Statistic, confidence: Confidence) -> Limits:
    """Wilson's interval, at the number of rows that would give a proportion the same variance."""
    size = equivalent_size(found.value, found.known_variance, _trials(found))
    return Limits(*wilson(found.value, size, confidence.level), "score")


def proportion(found: Statistic, confidence: Confidence) -> Limits:
    units = _trials(found)
    size = equivalent_size(found.value, found.known_variance, units)
    plain = np.isclose(size, units, rtol=1e-9) & np.isclose(units, np.round(units), rtol=1e-9)
    limits, name = confidence.for_proportions
    return Limits(*limits(found.value, size, confidence.level), np.where(plain, name, f"{name}-effective"))


def or_delong(default: Limits, found: Statistic, confidence: Confidence) -> Limits:
    """DeLong's interval if it was asked for, except where it would have no width."""
    if not confidence.delong:
        return default
    usable, margin = (
        found.known_variance > NO_VARIANCE,
        z_score(confidence.level) * np.sqrt(found.known_variance),
    )
    return Limits(
        np.where(usable, found.value - margin, default.low),
        np.where(usable, found.value + margin, default.high),
        np.where(usable, "delong", str(default.method)),
    )


def mean_auc(found: Statistic, confidence: Confidence) -> Limits:
    """A mean of AUCs is steadier than any one of them, so the binary interval's guards would be too wide."""
    value, units = found.value, _trials(found)
    trials = AUC_TRIALS_PER_ROW * units
    ratio = variance_ratio(
        found.known_variance, value * (1 - value) / trials, units * np.minimum(value, 1 - value)
    )
    return or_delong(Limits(*wilson(value, trials / ratio, confidence.level), "score"), found, confidence)


def mean_loss(found: Statistic, confidence: Confidence, events: Array | None = None) -> Limits:
    """For a mean of losses with no upper bound, whose variance grows in step with the mean.

    `events` is how many rows' worth of loss inform the variance.
    """
    value, variance, units = found.value, found.known_variance, _trials(found)
    assumed = LOSS_DISPERSION / units
    guarded = assumed * variance_ratio(variance, assumed * value, units * value if events is None else events)

    def upper(slope: Array) -> Array:
        spread = z_score(confidence.level) ** 2 * slope
        return value + spread / 2 + np.sqrt(spread * (value + spread / 4))

    # The two roots multiply to the value squared. Losses that were not seen cannot lower the mean.
    measured = variance / value
    return Limits(
        np.where(value > 0, value**2 / upper(measured), 0.0), upper(np.fmax(guarded, measured)), "score"
    )
