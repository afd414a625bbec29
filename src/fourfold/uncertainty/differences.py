"""How a difference varies, between two models on the same rows or two groups that share none, and the tests of it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import dot
from fourfold.metrics.counts import ALL, CountMetric, mask, slopes_of
from fourfold.metrics.metric import Metric
from fourfold.uncertainty.limits import HALF, NO_VARIANCE, Errors, Missed, bessel, t_score, z_score
from fourfold.uncertainty.spread import Spread
from fourfold.uncertainty.statistic import Statistic

# With fewer disagreements than this, the chi-squared form of McNemar's test is too rough.
EXACT_BELOW = 25
# With fewer rows of a class than this, DeLong's test at 5% can raise over 6.5% of false alarms.
DELONG_FROM = 20


class Discordance(NamedTuple):
    """The rows that one model gets right and the other wrong."""

    # Where only the challenger is right, and only the baseline: shares of the mass that the metric reads
    won: Array
    lost: Array
    rows: Array  # in that mass; NaN unless they weigh alike

    @classmethod
    def of(cls, masses: Array, norms: Array | None) -> Discordance:
        """From the rows' totals by whether the baseline is right, times 2, plus the challenger."""
        with np.errstate(all="ignore"):
            whole = masses.sum(axis=-1, keepdims=True)
            shares = masses / whole
            squares = shares / whole if norms is None else (norms / whole) ** 2
            rows = 1 / squares.sum(axis=-1)
            is_even = np.isclose(squares * rows[..., None], shares, rtol=1e-9, atol=0).all(axis=-1)
        are_whole = np.isclose(rows, np.round(rows), rtol=1e-9)
        return cls(shares[..., 1], shares[..., 2], np.where(is_even & are_whole, rows, np.nan))


class Change(NamedTuple):
    """What pairing a challenger's rows with the baseline's finds of one metric."""

    spread: Spread  # of the difference
    discordance: Discordance | None = None  # for McNemar's test


class Paired(NamedTuple):
    """What a test of that difference goes by."""

    variance: Array  # as published; with clusters, the jackknife's
    errors: Errors
    discordance: Discordance | None = None

    @classmethod
    def of(cls, metric: Metric, change: Change, before: Statistic, after: Statistic) -> Paired:
        (spread, test), units = change, np.minimum(before.units, after.units)
        is_simple = spread.clusters is None and spread.totals is None
        variance = spread.jackknife * (bessel(units) if metric.by_student and is_simple else 1)
        first, second = (each.errors(*metric.bounds) for each in (before, after))
        with np.errstate(all="ignore"):
            # The missed row is one that a model has wrong and the other right. It counts as far as they differ on
            # the other rows, but labels cannot differ by less than a row.
            steps = np.array(second.missed) + np.array(first.missed)[::-1]
            about_zero = variance + (after.value - before.value) ** 2 / units
            apart = first.variance + second.variance
            share = np.sqrt(np.where(apart > NO_VARIANCE, np.minimum(about_zero / apart, 1), 1))
            steps = np.maximum(steps * share, 0 if metric.of_scores else np.minimum(steps, 1 / (units + 1)))
            hidden = sum(each.allowance.hidden for each in (before, after) if each.allowance) / 2
        errors = Errors(variance * (1 + hidden), np.minimum(first.freedom, second.freedom), Missed(*steps))
        return cls(variance, errors, test if is_simple else None)


def table_changes(
    metrics: Sequence[Sequence[CountMetric]], joint: Array, norms: Array | None, spreads: Mapping[str, Spread]
) -> dict[str, Change]:
    """For count metrics, each as the baseline and the challenger have it. Leading axes run over groups.

    `joint` is the mass of each pair of cells (the baseline's times 4, plus the challenger's), and `norms` the root
    of its squared weights. Independent rows need no `table_spreads`, since each pair of cells then acts as one unit.
    """
    whole, square = joint.sum(axis=-1, keepdims=True), (*joint.shape[:-1], 4, 4)
    shares, roots = joint / whole, (np.sqrt(joint) if norms is None else norms) / whole
    tables = np.array([shares.reshape(square).sum(axis=-1), shares.reshape(square).sum(axis=-2)])
    right, tests = mask("tp tn"), {}
    for among in {metric.among for metric, _ in metrics if metric.test == "mcnemar"}:
        outcomes = np.eye(4)[(2 * right[:, None] + right).astype(int).reshape(-1)]
        outcomes *= mask(among or ALL).repeat(4)[:, None]
        tests[among] = Discordance.of(shares @ outcomes, np.sqrt(roots**2 @ outcomes))
    if not metrics:
        return {}
    with np.errstate(all="ignore"):
        before, after = map(slopes_of, zip(*metrics, strict=True), tables)
        moves = roots * (after[..., None, :] - before[..., None]).reshape(-1, *joint.shape)
    found = {}
    for (metric, _), own in zip(metrics, dot(moves, moves), strict=True):
        test = tests[metric.among] if metric.test == "mcnemar" else None
        found[metric.name] = Change(spreads.get(metric.name) or Spread(own), test)
    return found


def mcnemar(won: int, lost: int, may_be_exact: bool) -> tuple[float, str]:
    """The two-sided p-value, and the form's name."""
    if may_be_exact and won + lost < EXACT_BELOW:
        tail = sum(math.comb(won + lost, k) for k in range(min(won, lost) + 1)) / 2 ** (won + lost)
        return min(1.0, 2 * tail), "mcnemar-exact"
    return two_sided_p((won - lost) / math.sqrt(max(won + lost, 1))), "mcnemar"


def margins(value: float, errors: Errors, level: float) -> tuple[float, float, float]:
    """Of one difference: how far its interval reaches below and above, and the p-value that agrees with it.

    The missed row may favour either model, so it adds to the variance and does not move the centre.
    """
    sides = [math.sqrt(errors.variance + HALF * step**2) for step in errors.missed]
    freedom = float(errors.freedom)
    if max(sides) < 1e-14:  # rounding alone, between models that agree on every unit
        return 0.0, 0.0, 1.0
    critical = critical_value(level, freedom)
    p_value = two_sided_p(value / max(sides[value < 0], 1e-14), freedom)
    return critical * sides[0], critical * sides[1], p_value


def tango_margin(won: float, lost: float, rows: float, level: float) -> float:
    """How far Tango's score interval reaches below the net gain. `won` and `lost` are shares of the rows."""
    gain, spread = won - lost, z_score(level) ** 2 / rows

    def beyond(reach: float) -> float:
        true = gain - reach
        # The likeliest share of losses, were this the true gain
        half = (won + lost - (2 - gain) * true) / 4
        losses = half + math.sqrt(max(half**2 + lost * true * (1 - true) / 2, 0))
        return reach - math.sqrt(max(spread * (2 * losses + true * (1 - true)), 0))

    # No variance is above 1. From there the secant method needs about five steps, unless rounding misleads it.
    inner, outer = 0.0, min(gain + 1, math.sqrt(spread))
    last, before, reach = outer, beyond(outer), 0.999 * outer
    for _ in range(50):
        now = beyond(reach)
        step = now * (reach - last) / (now - before) if now != before else 0
        if abs(step) <= 1e-13 * reach:
            break
        inner, outer = (reach, outer) if now <= 0 else (inner, reach)
        last, before = reach, now
        reach = reach - step if inner < reach - step < outer else (inner + outer) / 2
    return reach


def agreeing_margin(distance: float, reach: float, p_value: float, level: float) -> float:
    """How far an interval reaches toward 0: as given, unless it would then contradict the test."""
    if (reach < distance) == (p_value < 1 - level) or p_value >= 1:
        return reach
    return distance * z_score(level) / z_score(1 - max(p_value, 1e-15))


def two_sided_p(statistic: float, freedom: float = math.inf) -> float:
    if math.isinf(freedom):
        return math.erfc(abs(statistic) / math.sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(max(freedom, 1), -abs(statistic)))


def critical_value(level: float, freedom: float = math.inf) -> float:
    return z_score(level) if math.isinf(freedom) else float(t_score(level, freedom))


def bootstrap_p(differences: Array) -> float:
    defined = differences[~np.isnan(differences)]
    beyond = min((defined <= 0).sum(), (defined >= 0).sum())
    return min(1.0, float(2 * (beyond + 1) / (len(defined) + 1)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction. An undefined test is not counted."""
    ranked = sorted((p, place) for place, p in enumerate(p_values) if not math.isnan(p))
    adjusted, highest = [math.nan] * len(p_values), 0.0
    for rank, (p, place) in enumerate(ranked):
        adjusted[place] = highest = max(highest, min(1.0, p * (len(ranked) - rank)))
    return adjusted


class Bounded(NamedTuple):
    """Values with their limits. The arrays broadcast."""

    value: Array
    low: Array
    high: Array


def mover(first: Bounded, second: Bounded, correlation: float = 0) -> Bounded:
    """`first` minus `second`, by squaring and adding the margins of their own intervals (Zou and Donner's MOVER).

    From two Wilson intervals, this is Newcombe's hybrid score interval.
    """

    def together(one: Array, other: Array) -> Array:
        if not correlation:
            return np.hypot(one, other)
        return np.sqrt((one - other) ** 2 + 2 * (1 - correlation) * one * other)

    with np.errstate(invalid="ignore"):
        value = first.value - second.value
        below = together(first.value - first.low, second.high - second.value)
        above = together(first.high - first.value, second.value - second.low)
        return Bounded(value, value - below, value + above)


def inverted_p(distance: float, reaches: Array, scores: Array) -> float:
    """One minus the level at which an interval just touches zero, so that the test and the interval agree.

    The interval reaches `reaches` toward zero at the rising normal quantiles `scores`, and in proportion beyond.
    """
    reaches = np.maximum.accumulate(reaches)
    if not reaches[-1] > 0:
        return math.nan
    if distance > reaches[-1]:
        return two_sided_p(scores[-1] * distance / reaches[-1])
    return two_sided_p(float(np.interp(distance, np.append(0, reaches), np.append(0, scores))))


def welch(value: float, variances: Array, sizes: Array, level: float) -> tuple[float, float]:
    """The margin and the p-value of Welch's test, from two groups' variances and numbers of units."""
    total = float(variances.sum())
    freedom = total**2 / float((variances**2 / np.maximum(sizes - 1, 1)).sum())
    return critical_value(level, freedom) * math.sqrt(total), two_sided_p(value / math.sqrt(total), freedom)


def covariance_of(
    metric: Metric, models: Sequence[Statistic], changes: Mapping[tuple[int, int], Change]
) -> Array:
    """As `Units.covariance`, from how each model and the difference of each pair vary."""
    factors = [bessel(each.units) if metric.by_student and each.explained is None else 1 for each in models]
    own = np.array([each.variance for each in models]) / factors
    found = np.diag(own)
    for (first, second), change in changes.items():
        found[first, second] = found[second, first] = (own[first] + own[second] - change.spread.variance) / 2
    jackknives = [m.clustering.jackknife if m.clustering else v for m, v in zip(models, own, strict=True)]
    with np.errstate(all="ignore"):
        stretch = np.sqrt(jackknives / own)
        return found * stretch * stretch[:, None]
