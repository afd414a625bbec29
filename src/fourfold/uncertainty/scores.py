"""Intervals for the metrics of a binary model's scores, other than the areas in `ranked.py`.

A score-type interval holds each true value from which the estimate would be within z standard errors. The
variance at such a value comes from a model, rescaled to the variance that was measured.
"""

from __future__ import annotations

import math

import numpy as np

from fourfold.uncertainty.means import bounded, mean_loss, score_limit
from fourfold.uncertainty.proportions import (
    NO_VARIANCE,
    PRIOR_EVENTS,
    Confidence,
    Limits,
    equivalent_size,
    is_single,
    t_score,
    variance_ratio,
    wilson,
    z_score,
)
from fourfold.uncertainty.statistic import Statistic

# The widest of many gaps is too wide on average, by an amount that falls as size^(-2/3). This is its factor.
KS_BIAS = 1.2
# Noise in ten bins adds up to about this many standard errors of calibration error, even where there is none.
BINNED_NOISE = 2.0
# The same for the spline's four coefficients
SPLINE_NOISE = 1.0


def coefficient(found: Statistic, confidence: Confidence) -> Limits:
    """Student's interval with the robust variance. Where that shows no variation, any value is possible."""
    variance = found.known_variance
    margin = t_score(confidence.level, found.units - 1) * np.sqrt(variance)
    margin = np.where(is_single(found.units) | (variance < NO_VARIANCE), np.inf, margin)
    return Limits(found.value - margin, found.value + margin, "sandwich")


def widest_gap(found: Statistic, confidence: Confidence) -> Limits:
    value, size, limits = found.value, found.class_sizes.of_contrast, bounded(found, confidence)
    # The Kolmogorov-Smirnov test's critical value: a smaller gap could be all noise.
    noise = np.sqrt(math.log(2 / (1 - confidence.level)) / (2 * size))
    return limits._replace(
        low=np.where(value > noise, limits.low - KS_BIAS * (1 - value) * size ** (-2 / 3), 0.0),
        method="wilson-gap",
    )


def log_loss(found: Statistic, confidence: Confidence) -> Limits:
    return mean_loss(found, confidence, found.class_sizes.of_mean * found.value)


def brier(found: Statistic, confidence: Confidence) -> Limits:
    value, variance, sizes = found.value, found.known_variance, found.class_sizes
    assumed = value * (1 - value) / sizes.rows
    ratio = variance_ratio(variance, assumed, sizes.of_mean * np.minimum(value, 1 - value))
    # The cases that were not seen can only pull a mean toward the middle, so the other side needs no prior.
    of_low = np.where(value > 0.5, ratio, np.fmin(variance / assumed, ratio))
    lows, highs = wilson(value, sizes.rows / np.array([of_low, ratio]), confidence.level)
    return Limits(np.where(value > 0, lows[0], 0.0), highs[1], "wilson-brier")


def _gap(found: Statistic, confidence: Confidence, noise: float, name: str) -> Limits:
    """The variance allows for a few mistakes that were not seen, and the lower limit for the noise in the curve."""
    value, sizes = found.value, found.class_sizes
    guarded = np.sqrt(found.known_variance + PRIOR_EVENTS / (sizes.rows * sizes.of_mean))
    margin = z_score(confidence.level) * guarded
    low = np.sqrt(np.maximum(np.maximum(value - margin, 0) ** 2 - (noise * guarded) ** 2, 0))
    return Limits(low, value + margin, name)


def binned_gap(found: Statistic, confidence: Confidence) -> Limits:
    return _gap(found, confidence, BINNED_NOISE, "wald-binned")


def smooth_gap(found: Statistic, confidence: Confidence) -> Limits:
    return _gap(found, confidence, SPLINE_NOISE, "wald-spline")


def ratio(found: Statistic, confidence: Confidence) -> Limits:
    """Wilson's limits for the observed share, over the expected share."""
    assert found.detail is not None
    expected, sizes = found.detail, found.class_sizes
    size = equivalent_size(sizes.prevalence, found.known_variance * expected**2, sizes.of_mean)
    low, high = wilson(sizes.prevalence, size, confidence.level)
    return Limits(low / expected, high / expected, "wilson-ratio")


def skill(found: Statistic, confidence: Confidence) -> Limits:
    """The share of the loss that is left varies in step with its size. One unseen mistake is allowed for."""
    left, size = 1 - found.value, found.class_sizes.of_contrast
    slope = np.where(left > 0, found.known_variance / left, 0) + 1 / (size * (1 + size * np.minimum(left, 1)))
    most = score_limit(left, slope, confidence.level)
    return Limits(1 - most, 1 - left**2 / most, "score-skill")
