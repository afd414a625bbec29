"""How a difference varies, between two models on the same rows or two groups that share none, and the tests of it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import dot
from fourfold.metrics.counts import (
    ALL,
    FN,
    FP,
    MARGINS,
    NEGATIVES,
    POSITIVES,
    TN,
    TP,
    CountMetric,
    gradients,
    mask,
)
from fourfold.metrics.metric import Metric
from fourfold.uncertainty.clusters import bessel
from fourfold.uncertainty.families import trials_of
from fourfold.uncertainty.proportions import NO_VARIANCE, z_score
from fourfold.uncertainty.spread import Spread, spread
from fourfold.uncertainty.statistic import Statistic

# With fewer disagreements than this, the chi-squared form of McNemar's test is too rough.
EXACT_BELOW = 25
# With fewer independent rows than this, a normal test at 5% can raise over 6.5% of false alarms.
STUDENT_BELOW = 20


class Discordance(NamedTuple):
    """The rows that one model gets right and the other wrong."""

    # Where only the challenger is right, and only the baseline: shares of the mass that the metric reads
    won: Array
    lost: Array
    variance: Array  # of their difference, if the models are equal
    rows: Array  # the effective number in that mass
    countable: Array  # whether the rows are equally weighted and independent

    @classmethod
    def of(cls, masses: Array, norms: Array | None) -> Discordance:
        """Of independent rows, from their totals by whether the baseline is right, times 2, plus the challenger."""
        with np.errstate(all="ignore"):
            whole = masses.sum(axis=-1, keepdims=True)
            shares = masses / whole
            squares = shares / whole if norms is None else (norms / whole) ** 2
            rows = 1 / squares.sum(axis=-1)
            is_even = np.isclose(squares * rows[..., None], shares, rtol=1e-9, atol=0).all(axis=-1)
        countable = is_even & np.isclose(rows, np.round(rows), rtol=1e-9)
        return cls(shares[..., 1], shares[..., 2], squares[..., 1] + squares[..., 2], rows, countable)


class Change(NamedTuple):
    """What pairing a challenger's rows with the baseline's finds of one metric."""

    spread: Spread  # of the difference
    discordance: Discordance | None = None  # for McNemar's test
    padding: Array | None = None  # of a metric of two 2x2 tables


class Paired(NamedTuple):
    """What a test of that difference goes by."""

    variance: Array  # with clusters, the jackknife's
    # For counts: what one more disagreement in each class would add. It keeps a handful from looking sure.
    padding: Array
    discordance: Discordance | None = None

    @classmethod
    def of(cls, metric: Metric, change: Change, before: Statistic, after: Statistic) -> Paired:
        (spread, test, padding), variance = change, change.spread.jackknife
        if (moments := spread.clusters) is None:
            variance = (
                variance * bessel(np.minimum(before.units, after.units)) if metric.by_student else variance
            )
        elif before.clustering and after.clustering and not metric.by_student:
            variance = variance / np.sqrt(before.clustering.inflation * after.clustering.inflation)
        if test and moments:
            # Were the models equal, the clusters' net gains would vary about 0, and not about the difference.
            gain = after.value - before.value
            about_zero = spread.variance + 2 * gain * moments.tilt + gain**2 * moments.squares
            test = test._replace(variance=np.maximum(about_zero, 0), countable=np.zeros_like(test.countable))
        if padding is None:
            padding = (label_padding(metric, before) + label_padding(metric, after)) / 2
        return cls(variance, padding, test)


def label_padding(metric: Metric, found: Statistic) -> Array:
    """What one more disagreement each way adds to a paired variance, for a bounded metric of predicted labels."""
    if metric.of_scores or math.isinf(span := metric.bounds[1] - metric.bounds[0]):
        return np.zeros(np.shape(found.value))
    with np.errstate(all="ignore"):
        trials = trials_of(found) * (1 if found.clustering is None else found.clustering.worst)
    return 2 * (span / np.maximum(trials, 1)) ** 2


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
    right, found, tests = mask("tp tn"), {}, {}
    for among in {metric.among for metric, _ in metrics if metric.test == "mcnemar"}:
        outcomes = np.eye(4)[(2 * right[:, None] + right).astype(int).reshape(-1)]
        outcomes *= mask(among or ALL).repeat(4)[:, None]
        tests[among] = Discordance.of(shares @ outcomes, np.sqrt(roots**2 @ outcomes))
    with np.errstate(all="ignore"):
        # The share of a typical positive and of a typical negative row
        sides = np.array([mask(MARGINS[POSITIVES]), mask(MARGINS[NEGATIVES])]).T
        typical = ((roots**2).reshape(square).sum(axis=-1) @ sides) / (tables[0] @ sides)
        typical = np.where(np.isnan(typical), dot(roots, roots)[..., None], typical)
        for both in metrics:
            metric, (before, after) = both[0], gradients(both, tables)
            flips = (before + after)[..., [TP, TN]] / 2 - (before + after)[..., [FN, FP]] / 2
            moves = (after[..., None, :] - before[..., None]).reshape(joint.shape)
            found[metric.name] = Change(
                spreads.get(metric.name) or spread(roots * moves),
                tests[metric.among] if metric.test == "mcnemar" else None,
                np.square(flips * typical).sum(axis=-1),
            )
    return found


def mcnemar(found: Discordance, padding: float, may_be_exact: bool) -> tuple[float, str]:
    """Of one group: the two-sided p-value and the form's name. Weights and clusters enter through the variance."""
    gain, variance = float(found.won - found.lost), float(found.variance)
    won, lost = (round(float(share * found.rows)) for share in (found.won, found.lost))
    if found.countable and may_be_exact and won + lost < EXACT_BELOW:
        tail = sum(math.comb(won + lost, k) for k in range(min(won, lost) + 1)) / 2 ** (won + lost)
        return min(1.0, 2 * tail), "mcnemar-exact"
    # Weights and clusters have no exact form. With the padding, too, it takes six wins to none to be clear.
    if not found.countable and variance < EXACT_BELOW * padding / 2:
        variance += padding
    p_value = two_sided_p(gain / math.sqrt(variance)) if variance > NO_VARIANCE else 1.0
    return p_value, "mcnemar" if found.countable else "mcnemar-effective"


def tango_margin(won: float, lost: float, rows: float, level: float) -> float:
    """How far Tango's score interval reaches below the net gain. `won` and `lost` are shares of the rows."""
    gain, spread = won - lost, z_score(level) ** 2 / rows
    # No variance is above 1, and bisecting from there keeps the precision on huge samples.
    inner, outer = 0.0, min(gain + 1, math.sqrt(spread))
    for _ in range(44):
        reach = (inner + outer) / 2
        true = gain - reach
        # The likeliest share of losses, were this the true gain
        half = (won + lost - (2 - gain) * true) / 4
        losses = half + math.sqrt(max(half**2 + lost * true * (1 - true) / 2, 0))
        if reach**2 <= spread * (2 * losses + true * (1 - true)):
            inner = reach
        else:
            outer = reach
    return outer


def agreeing_margin(distance: float, reach: float, p_value: float, level: float) -> float:
    """How far an interval reaches toward 0: as given, unless it would then contradict the test."""
    if (reach < distance) == (p_value < 1 - level) or p_value >= 1:
        return reach
    return distance * z_score(level) / z_score(1 - max(p_value, 1e-15))


def freedom_of(units: float, in_full: bool) -> float:
    """Student's degrees of freedom. Unless `in_full` they rise to infinity, so that the test joins the normal one."""
    fading = 1 if in_full else 1 - units / STUDENT_BELOW
    return max(units - 1, 1) / fading if fading > 1e-9 else math.inf


def two_sided_p(statistic: float, freedom: float = math.inf) -> float:
    if math.isinf(freedom):
        return math.erfc(abs(statistic) / math.sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(statistic)))


def critical_value(level: float, freedom: float = math.inf) -> float:
    if math.isinf(freedom):
        return z_score(level)
    from scipy.special import stdtrit

    return float(-stdtrit(freedom, (1 - level) / 2))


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


def mover(first: Bounded, second: Bounded) -> Bounded:
    """`first` minus `second`, by squaring and adding the margins of their own intervals (Zou and Donner's MOVER).

    From two Wilson intervals, this is Newcombe's hybrid score interval.
    """
    with np.errstate(invalid="ignore"):
        value = first.value - second.value
        below = np.hypot(first.value - first.low, second.high - second.value)
        above = np.hypot(first.high - first.value, second.value - second.low)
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
