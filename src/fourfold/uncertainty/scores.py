"""Intervals for score metrics.

A score-type interval holds each true value from which the estimate would be within z standard errors. The
variance at such a value comes from a model, rescaled to the variance that was measured.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fourfold.metrics import probabilities, ranks
from fourfold.metrics.spans import ScoreMetric
from fourfold.uncertainty.influence import Reading
from fourfold.uncertainty.proportions import (
    PRIOR_EVENTS,
    equivalent_size,
    is_single,
    variance_ratio,
    wilson,
    z_score,
)
from fourfold.uncertainty.ranked import auc_limits, precision_limits

# Until the sample shows otherwise, a loss varies this many times its mean. An exponential loss has 2, and an
# overconfident model's mistakes cost more.
LOSS_DISPERSION = 3.0
# The widest of many gaps is too wide on average, by an amount that falls as size^(-2/3). This is its factor.
KS_BIAS = 1.2
# Noise in ten bins adds up to about this many standard errors of calibration error, even where there is none.
CALIBRATION_NOISE = 2.0


def score_limits(
    metric: ScoreMetric, reading: Reading, level: float, delong: bool = False
) -> tuple[Any, Any, str]:
    """The lower and upper limits, and the method's name."""
    method: Any = "score"
    with np.errstate(all="ignore"):
        if isinstance(metric, probabilities.Recalibration):
            (low, high), method = _sandwich(reading, level), "sandwich"
        elif metric.name in _LIMITS:
            low, high = _LIMITS[metric.name](reading, level)
        else:
            low, high = _bounded(reading, level, metric.bounds[1])
        if delong and isinstance(metric, ranks.RocAuc):
            low, high, method = _delong(reading, level, low, high)
        return (
            np.clip(low, metric.bounds[0], reading.value),
            np.clip(high, reading.value, metric.bounds[1]),
            method,
        )


def wald(value: Any, variance: Any, level: float) -> tuple[Any, Any]:
    margin = z_score(level) * np.sqrt(variance)
    return value - margin, value + margin


def _sandwich(reading: Reading, level: float) -> tuple[Any, Any]:
    """Student's interval with the robust variance. Where that shows no variation, any value is possible."""
    from scipy.special import stdtrit

    units = np.minimum(reading.sizes.positives, reading.sizes.negatives)
    margin = -stdtrit(np.maximum(units - 1, 1), (1 - level) / 2) * np.sqrt(reading.variance)
    margin = np.where(is_single(units) | (reading.variance < 1e-28), np.inf, margin)
    return reading.value - margin, reading.value + margin


def _delong(reading: Reading, level: float, low: Any, high: Any) -> tuple[Any, Any, Any]:
    """DeLong's interval, except where it would have no width."""
    usable = reading.variance > 1e-28
    plain_low, plain_high = wald(reading.value, reading.variance, level)
    return (
        np.where(usable, plain_low, low),
        np.where(usable, plain_high, high),
        np.where(usable, "delong", "score"),
    )


def _bounded(reading: Reading, level: float, top: float = 1.0) -> tuple[Any, Any]:
    """Wilson's interval, at the number of rows that would give a proportion the same variance."""
    share, units = reading.value / top, np.minimum(reading.sizes.positives, reading.sizes.negatives)
    low, high = wilson(share, equivalent_size(share, reading.variance / top**2, units), level)
    return low * top, high * top


def _ks(reading: Reading, level: float) -> tuple[Any, Any]:
    size, (low, high) = reading.sizes.of_contrast, _bounded(reading, level)
    # The Kolmogorov-Smirnov test's critical value: a smaller gap could be all noise.
    noise = np.sqrt(math.log(2 / (1 - level)) / (2 * size))
    return np.where(reading.value > noise, low - KS_BIAS * (1 - reading.value) * size ** (-2 / 3), 0.0), high


def _brier(reading: Reading, level: float) -> tuple[Any, Any]:
    value, rows = reading.value, reading.sizes.rows
    assumed = value * (1 - value) / rows
    ratio = variance_ratio(reading.variance, assumed, reading.sizes.of_mean * np.minimum(value, 1 - value))
    # The cases that were not seen can only pull a mean toward the middle, so the other side needs no prior.
    measured = np.fmin(reading.variance / assumed, ratio)
    low, _ = wilson(value, rows / np.where(value > 0.5, ratio, measured), level)
    return np.where(value > 0, low, 0.0), wilson(value, rows / ratio, level)[1]


def _calibration_error(reading: Reading, level: float) -> tuple[Any, Any]:
    """The variance allows for a few mistakes that were not seen, and the lower limit for the noise in the bins."""
    value, sizes = reading.value, reading.sizes
    guarded = np.sqrt(reading.variance + np.divide(PRIOR_EVENTS, sizes.rows * sizes.of_mean))
    margin = z_score(level) * guarded
    low = np.sqrt(np.maximum(np.maximum(value - margin, 0) ** 2 - (CALIBRATION_NOISE * guarded) ** 2, 0))
    return low, value + margin


def mean_loss(value: Any, variance: Any, units: Any, level: float, events: Any = None) -> tuple[Any, Any]:
    """For a mean of losses with no upper bound, whose variance grows in step with the mean.

    `events` is how many rows' worth of loss inform the variance.
    """
    assumed = LOSS_DISPERSION / units
    guarded = assumed * variance_ratio(variance, assumed * value, units * value if events is None else events)

    def upper(slope: Any) -> Any:
        spread = z_score(level) ** 2 * slope
        return value + spread / 2 + np.sqrt(spread * (value + spread / 4))

    # The two roots multiply to the value squared. Losses that were not seen cannot lower the mean.
    measured = np.divide(variance, value)
    return np.where(value > 0, value**2 / upper(measured), 0.0), upper(np.fmax(guarded, measured))


def _log_loss(reading: Reading, level: float) -> tuple[Any, Any]:
    value, sizes = reading.value, reading.sizes
    return mean_loss(value, reading.variance, sizes.rows, level, sizes.of_mean * value)


_LIMITS: dict[str, Callable[[Reading, float], tuple[Any, Any]]] = {
    ranks.roc_auc.name: auc_limits,
    ranks.average_precision.name: precision_limits,
    ranks.ks.name: _ks,
    probabilities.log_loss.name: _log_loss,
    probabilities.brier.name: _brier,
    probabilities.calibration_error.name: _calibration_error,
}
