"""Intervals for metrics that behave like a mean: over rows, over classes or over queries."""

from __future__ import annotations

from functools import partial

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.clusters import Clustering, ClusterMoments
from fourfold.uncertainty.proportions import (
    NO_VARIANCE,
    Confidence,
    Limits,
    about_t,
    equivalent_size,
    variance_ratio,
    wilson,
    z_score,
)
from fourfold.uncertainty.statistic import Statistic

# Until the sample shows otherwise, a loss varies this many times its mean. An exponential loss has 2, and an
# overconfident model's mistakes cost more.
LOSS_DISPERSION = 3.0


def trials_of(found: Statistic) -> Array:
    return found.units if found.trials is None else found.trials


def bounded(found: Statistic, confidence: Confidence) -> Limits:
    """Wilson's interval, at the number of rows that would give a proportion the same variance."""
    size = equivalent_size(found.value, found.known_variance, trials_of(found))
    return Limits(*wilson(found.value, size, confidence.level), "wilson-scaled")


def proportion(found: Statistic, confidence: Confidence) -> Limits:
    units = trials_of(found)
    size = equivalent_size(found.value, found.known_variance, units)
    plain = np.isclose(size, units, rtol=1e-9) & np.isclose(units, np.round(units), rtol=1e-9)
    limits, name = confidence.for_proportions
    return Limits(*limits(found.value, size, confidence.level), np.where(plain, name, f"{name}-effective"))


def mean_of_queries(found: Statistic, confidence: Confidence) -> Limits:
    """Most queries score between the ends, so the binomial variance counts only as one query that is all wrong."""
    assert found.ceiling is not None
    level, top = confidence.level, np.where(found.ceiling > 0, found.ceiling, 1)
    share, variance = np.minimum(found.value / top, 1), found.known_variance / top**2
    events = np.where(variance > NO_VARIANCE, np.minimum(share, 1 - share) ** 2 / variance, 0)
    measured = variance * (about_t(level, found.units) / z_score(level)) ** 2
    low, high = wilson(
        share, found.units / variance_ratio(measured, share * (1 - share) / found.units, events, 1), level
    )
    return Limits(low * top, high * top, "wilson-queries")


def score_limit(value: Array, slope: Array, level: float) -> Array:
    """The upper limit, if the variance is `slope` times the true value."""
    spread = z_score(level) ** 2 * slope
    return value + spread / 2 + np.sqrt(spread * (value + spread / 4))


def positive(found: Statistic, confidence: Confidence) -> Limits:
    """For amounts from 0 up, on any scale. Where none was seen, or they do not vary, any value is possible."""
    value, variance = found.value, found.known_variance
    # The amounts that carry the mean may be few, and then show its variance poorly.
    student = about_t(confidence.level, np.minimum(value**2 / variance + 1, found.units)) / z_score(
        confidence.level
    )
    high = np.where(
        variance > NO_VARIANCE * value**2,
        score_limit(value, variance / value * student**2, confidence.level),
        np.inf,
    )
    return Limits(value**2 / high, high, "score-loss")


def mean_loss(found: Statistic, confidence: Confidence, events: Array | None = None) -> Limits:
    """For a mean of losses with no upper bound, whose variance grows in step with the mean.

    `events` is how many rows' worth of loss inform the variance.
    """
    value, variance, units = found.value, found.known_variance, trials_of(found)
    assumed = LOSS_DISPERSION / units
    guarded = assumed * variance_ratio(variance, assumed * value, units * value if events is None else events)
    upper = partial(score_limit, value, level=confidence.level)
    # The two roots multiply to the value squared. Losses that were not seen cannot lower the mean.
    measured = variance / value
    return Limits(
        np.where(value > 0, value**2 / upper(measured), 0.0), upper(np.fmax(guarded, measured)), "score-loss"
    )


def rate_limits(
    rate: Array, share: Array, squares: Array, by_cluster: Array | None, level: float
) -> tuple[Array, Array]:
    """Of the rate of positives in bins, each with a share of the mass.

    `squares` are of the rows' shares, for positives and negatives. `by_cluster` has the clusters', and their products.
    """

    def varying(
        of_positives: Array, of_negatives: Array, crossed: Array | float = 0.0
    ) -> tuple[Array, Array]:
        variance = (1 - rate) ** 2 * of_positives + rate**2 * of_negatives - 2 * rate * (1 - rate) * crossed
        return variance / share**2, share**2 / (of_positives + of_negatives + 2 * crossed)

    with np.errstate(all="ignore"):
        row_variance, rows = varying(*squares)
        size = equivalent_size(rate, row_variance, rows)
        if by_cluster is not None:
            variance, clusters = varying(*by_cluster)
            moments = ClusterMoments.of_equals(variance, clusters)
            found = Clustering(variance, moments, row_variance, rows, clusters, np.ones(1))
            size /= found.design_effect(np.minimum(rate, 1 - rate), Confidence(level))
        return wilson(rate, size, level)
