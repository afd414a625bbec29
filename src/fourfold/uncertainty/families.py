"""The interval of each family of metrics, given a statistic of independent rows.

`python -m benchmarks.simulate plain small` checks the constants.

A score-type interval holds each true value from which the estimate would be within z standard errors. The
variance at such a value comes from a model, rescaled to the variance that was measured.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.operating_points import OperatingPoint, Stretch
from fourfold.uncertainty.clusters import Clustering, ClusterMoments
from fourfold.uncertainty.proportions import (
    NO_VARIANCE,
    PRIOR_EVENTS,
    Confidence,
    Limits,
    about_t,
    equivalent_size,
    is_single,
    t_score,
    unseen_share,
    variance_ratio,
    wilson,
    z_score,
)
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes


def rao_scott(found: Statistic, level: float) -> Limits:
    """Wilson's, at the number of rows that would have this variance."""
    value, variance, units = found.value, found.known_variance, found.units
    size = np.where(variance > NO_VARIANCE, value * (1 - value) / variance, units)
    plain = np.isclose(size, units, rtol=1e-9) & np.isclose(units, np.round(units), rtol=1e-9)
    return Limits(*wilson(value, size, level), np.where(plain, "wilson", "wilson-rao-scott"))


def logit_limits(value: Array, margin: Array) -> tuple[Array, Array]:
    """A margin, carried to the log odds by the delta method. NaN at 0 and 1."""
    factor = np.exp(np.minimum(margin / (value * (1 - value)), 700))
    return value / (value + (1 - value) * factor), value / (value + (1 - value) / factor)


def logit(found: Statistic, level: float, name: str = "logit-delta") -> Limits:
    """Where that would have no width, Wilson's, since nothing in the range varies more than a proportion."""
    value, variance = found.value, found.known_variance
    usable = (variance > NO_VARIANCE) & (value > 0) & (value < 1)
    low, high = np.where(
        usable, logit_limits(value, z_score(level) * np.sqrt(variance)), wilson(value, found.units, level)
    )
    return Limits(low, high, np.where(usable, name, "wilson-bound"))


def _margin(found: Statistic, critical: Array | float) -> Array:
    return np.where(found.known_variance > NO_VARIANCE, critical * np.sqrt(found.known_variance), np.inf)


def log(found: Statistic, level: float) -> Limits:
    value = found.value
    factor = np.exp(_margin(found, z_score(level)) / value)
    usable = np.isfinite(factor) & np.isfinite(value)
    return Limits(np.where(usable, value / factor, 0), np.where(usable, value * factor, np.inf), "log-delta")


def student(found: Statistic, level: float) -> Limits:
    margin = _margin(found, t_score(level, found.units - 1))
    return Limits(found.value - margin, found.value + margin, "sandwich")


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
    """A threshold that gives one class a chosen rate is a quantile of that class's scores.

    Woodruff's limits for it are read off the ROC curve, and need no estimate of its slope. They are squared and added
    to Wilson's for the other class.
    """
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
    value = found.value
    error = np.sqrt(found.known_variance)
    units = trials_of(found)
    level = confidence.level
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
