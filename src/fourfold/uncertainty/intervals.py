"""Gives each metric its interval: by default Wilson's or the half-row one, or else the textbook's."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fourfold.arrays import Array, of_group, stacked
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Family, Metric
from fourfold.metrics.ranks import OperatingPoint, Stretch
from fourfold.uncertainty.limits import (
    HALF,
    NO_VARIANCE,
    Confidence,
    Errors,
    Limits,
    Missed,
    bessel,
    clopper_pearson,
    half_row_limits,
    is_single,
    t_score,
    wilson,
    z_score,
)
from fourfold.uncertainty.methods import AVERAGED, CLUSTERED, JACKKNIFED, NOISE, QUANTILE
from fourfold.uncertainty.spread import Spread
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Tables, missed_in_cells


def _rao_scott(value: Array, variance: Array, units: Array, level: float) -> Limits:
    """Wilson's, at the number of rows that would have this variance."""
    size = np.where(variance > NO_VARIANCE, value * (1 - value) / variance, units)
    plain = np.isclose(size, units, rtol=1e-9) & np.isclose(units, np.round(units), rtol=1e-9)
    return Limits(*wilson(value, size, level), np.where(plain, "wilson", "wilson-rao-scott"))


def _logit(metric: Metric, value: Array, variance: Array, units: Array, level: float) -> Limits:
    """Where that would have no width, Wilson's, since nothing in the range varies more than a proportion."""
    floor, width = metric.bounds[0], metric.bounds[1] - metric.bounds[0]
    share = (value - floor) / width
    usable = (variance > NO_VARIANCE) & (value > floor) & (value < floor + width)
    factor = np.exp(np.minimum(z_score(level) * np.sqrt(variance) / width / (share * (1 - share)), 700))
    limits = share / (share + (1 - share) * factor), share / (share + (1 - share) / factor)
    low, high = floor + width * np.where(usable, limits, wilson(share, units, level))
    name = "logit-delong" if metric.test == "delong" else "logit-delta"
    return Limits(low, high, np.where(usable, name, "wilson-bound"))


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
        low, high = np.where(usable, value / factor, 0), np.where(usable, value * factor, np.inf)
        limits = Limits(low, high, "log-delta")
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


NO_LIMITS = Limits(np.array(np.nan), np.array(np.nan), None)
# The widest of many gaps is too wide on average, by an amount that falls as size^(-2/3). This is its factor.
KS_BIAS = 1.2
# How many standard errors the noise in ten bins adds to a gap, and that in a spline's four coefficients
GAP_NOISE = {Family.BINNED_GAP: 2.0, Family.SMOOTH_GAP: 1.0}


def _critical(found: Statistic, errors: Errors, level: float) -> Array:
    """Student's quantile, for the variance that a few clusters leave in doubt. Its floor is in none."""
    critical = t_score(level, errors.freedom)
    if found.clustering is None:
        return critical
    measured = np.where(is_single(found.units), 1, np.fmin(found.clustering.jackknife / errors.variance, 1))
    return np.maximum(critical * np.sqrt(measured), z_score(level))


def default_limits(found: Statistic, floor: Array, ceiling: Array, confidence: Confidence) -> Limits:
    value, units, errors = found.value, found.units, found.errors(floor, ceiling)
    is_exact, level = confidence.interval == "exact", confidence.level
    # With no bound there is no skew to allow for few rows, so Student's t does.
    is_open = np.isinf(floor) & np.isinf(ceiling)
    student = t_score(level, np.where(is_open, units - 1, np.inf))
    critical = np.maximum(_critical(found, errors, level), student)
    critical = np.where(is_open & is_single(units), np.inf, critical)
    is_plain = found.is_plain & (floor == 0) & (ceiling == 1)
    (low, high), rest = np.empty((2, *is_plain.shape)), ~is_plain
    binomial = clopper_pearson if is_exact else wilson
    low[is_plain], high[is_plain] = binomial(value[is_plain], units[is_plain], level)
    others = of_group((value, errors, floor, ceiling, critical), rest)
    low[rest], high[rest] = half_row_limits(*others, 1 if is_exact else HALF)
    plain, other = ("clopper-pearson", "whole-row") if is_exact else ("wilson", "half-row")
    names = np.array([other, plain, f"{other}+{CLUSTERED}"], object)
    return Limits(low, high, names[is_plain + 2 * np.isfinite(errors.freedom)])


def _of_ratio(metric: CountMetric, found: Statistic, tables: Tables, level: float) -> Limits:
    """A ratio of two counts has no bound and may be infinite, so each cell gets its half row, as in Gart's interval."""
    own, missed, squares = found.clustering, np.asarray(found.detail), tables.row_squares
    effect, critical = np.ones(()), np.array(z_score(level))
    if own is not None:
        errors = found.errors(*metric.bounds)
        copies = own.rows / found.units
        effect = np.where(own.row_variance > NO_VARIANCE, errors.variance / own.row_variance, copies)
        critical = _critical(found, errors, level)
    shares = tables.shares + HALF * missed * effect[..., None]
    centre, slopes = metric.of_shares(shares), metric.gradient(shares)
    variance = (slopes**2 * (squares + HALF * missed**2 * effect[..., None])).sum(axis=-1) * effect
    factor = np.exp(critical * np.sqrt(variance) / centre)
    return Limits(centre / factor, centre * factor, "gart" + f"+{CLUSTERED}" * (own is not None))


def _without_noise(metric: Metric, found: Statistic, low: Array, level: float) -> Array:
    """The size of a gap is above 0 even where there is none."""
    errors = found.errors(*metric.bounds)
    if metric.family is Family.WIDEST_GAP:
        sizes = found.class_sizes
        size = (sizes.of_rows or sizes).of_contrast
        if found.clustering is not None:
            size = np.fmax(size * found.clustering.row_variance / errors.variance, sizes.of_contrast)
        # The Kolmogorov-Smirnov test's critical value: a smaller gap could be all noise.
        is_clear = found.value > np.sqrt(math.log(2 / (1 - level)) / (2 * size))
        return np.where(is_clear, low - KS_BIAS * (1 - found.value) * size ** (-2 / 3), 0.0)
    error = np.sqrt(errors.moved()[1].max(axis=0))
    low = np.maximum(found.value - _critical(found, errors, level) * error, 0)
    return np.sqrt(np.maximum(low**2 - (GAP_NOISE[metric.family] * error) ** 2, 0))


def _beyond_threshold(metric: OperatingPoint, found: Statistic, level: float) -> Array:
    """The metric at Woodruff's limits for its threshold, which is a quantile of one class. They need no slope."""
    from scipy.special import ndtr, ndtri

    stretch = Stretch.of(np.asarray(found.detail))
    sizes = found.class_sizes
    errors = found.errors(*metric.bounds)
    rows, rate, z, limits = sizes.of_rows or sizes, metric.rate, _critical(found, errors, level), []
    fixed, free = (rows.positives, rows.negatives)[:: -1 if metric.fixed else 1]
    if (own := found.clustering) is not None:
        effective = fixed * np.fmin(own.row_variance / errors.variance, 1)
        fixed = np.maximum(effective, np.fmin(sizes.of_contrast, fixed))
    # The binomial's quantiles, with Cornish and Fisher's term for its skew
    middle, margin = rate + (z**2 - 1) * (1 - 2 * rate) / (6 * fixed), z * np.sqrt(rate * (1 - rate) / fixed)
    for side, tail in ((-1, rate), (1, 1 - rate)):
        seen = metric.along(stretch, middle + side * margin)
        # The true threshold may lie beyond every row. There the curve is taken to go on as that of two normals.
        beyond = ndtri(-np.expm1(math.log((1 - level) / 2) / fixed)) - ndtri(tail)
        least = np.minimum(HALF / free, 0.5)
        extended = ndtr(ndtri(np.clip(seen, least, 1 - least)) + side * beyond)
        limits.append(np.where((beyond > 0) & (side * (extended - seen) > 0), extended, seen))
    return metric.of_free_rate(np.array(limits), stretch.prevalence)


def _defaults(
    metrics: Sequence[Metric], statistics: Sequence[Statistic], tables: Tables | None, confidence: Confidence
) -> list[Limits]:
    """All at once, which spares a small report most of its time."""
    in_strata = any(own.explained is not None for own in statistics)

    def essentials(own: Statistic) -> Statistic:
        variance = own.variance * (1 + own.allowance.hidden) if own.allowance else own.variance
        explained = 0 * own.units if in_strata and own.explained is None else own.explained
        plain = own.value, own.no_skill, own.units, own.mass, variance, own.missed
        return Statistic(*plain, clustering=own.clustering, tail=own.tail, explained=explained)

    together = stacked([*map(essentials, statistics)])
    bounds = np.array([metric.bounds for metric in metrics])
    floors, ceilings = bounds.T[..., None] + np.zeros(together.value.shape)
    for row, own in zip(ceilings, statistics, strict=True):
        if own.ceiling is not None:
            row[:] = own.ceiling
    lows, highs, names = default_limits(together, floors, ceilings, confidence)
    limits, level = [], confidence.level
    for metric, own, low, high, name in zip(metrics, statistics, lows, highs, np.asarray(names), strict=True):
        if isinstance(metric, CountMetric) and metric.infinite_when and tables is not None:
            low, high, name = _of_ratio(metric, own, tables, level)
        elif isinstance(metric, OperatingPoint):
            ends = _beyond_threshold(metric, own, level)
            low = np.fmin(low, ends.min(axis=0))
            high = np.fmax(high, ends.max(axis=0))
            name = name + f"+{QUANTILE}"
        elif metric.family.is_noisy:
            low, name = _without_noise(metric, own, low, level), name + f"+{NOISE}"
        elif own.allowance is not None:
            low, high = low + np.minimum(own.allowance.shift, 0), high + np.maximum(own.allowance.shift, 0)
            name = np.where(np.any(own.allowance, axis=0), name + f"+{AVERAGED}", name)
        limits.append(Limits(low, high, name))
    return limits


def limits_of(
    metrics: Mapping[str, Metric],
    statistics: Mapping[str, Statistic],
    tables: Tables | None,
    confidence: Confidence | None,
) -> dict[str, Limits]:
    """By formula. A metric that only the bootstrap can serve has none, nor has any if `confidence` is None."""
    found = dict.fromkeys(metrics, NO_LIMITS)
    if confidence is None:
        return found
    # No published interval that is made from sums allows for the noise in a gap.
    names = [
        name
        for name, metric in metrics.items()
        if metric.family not in (Family.NONE, Family.BOOTSTRAP)
        and not (confidence.published and metric.family.is_noisy)
    ]
    chosen, own = [metrics[name] for name in names], [statistics[name] for name in names]
    with np.errstate(all="ignore"):
        if confidence.published or not names:
            limits = [published_limits(*pair, confidence.level) for pair in zip(chosen, own, strict=True)]
        else:
            limits = _defaults(chosen, own, tables, confidence)
        for name, metric, statistic, each in zip(names, chosen, own, limits, strict=True):
            if confidence.interval == metric.test == "delong":
                each = delong_limits(statistic, each, confidence.level)
            if (unknown := statistic.unknown) is not None:
                each = Limits(each.low - unknown.down, each.high + unknown.up, each.method)
            ceiling = metric.bounds[1] if statistic.ceiling is None else statistic.ceiling
            low, high = np.maximum(each.low, metric.bounds[0]), np.minimum(each.high, ceiling)
            found[name] = Limits(low, high, each.method)
    return found


def rate_limits(
    rate: Array, share: Array, squares: Array, by_cluster: Array | None, level: float
) -> tuple[Array, Array]:
    """Of the rate of positives in bins, each with a share of the mass.

    `squares` are of the rows' shares, for positives and negatives. `by_cluster` has the clusters', and their products.
    """

    def varying(positives: Array, negatives: Array, crossed: Array | float = 0.0) -> tuple[Array, Array]:
        variance = (1 - rate) ** 2 * positives + rate**2 * negatives - 2 * rate * (1 - rate) * crossed
        return variance / share**2, share**2 / (positives + negatives + 2 * crossed)

    with np.errstate(all="ignore"):
        weights = missed_in_cells(np.ravel([rate * share, (1 - rate) * share], "F"), squares.ravel("F"))
        up, down = weights.reshape(-1, 2).T
        missed = Missed(rate * down / (share + down), (1 - rate) * up / (share + up))
        row_variance, rows = varying(*squares)
        variance, units = (row_variance, rows) if by_cluster is None else varying(*by_cluster)
        found = Statistic(rate, rate, units, share, variance, missed)
        if by_cluster is not None:
            found = found.under(Spread.of_equal_clusters(variance, units, units), row_variance, rows)
        return default_limits(found, np.zeros(rate.shape), np.ones(rate.shape), Confidence(level))[:2]
