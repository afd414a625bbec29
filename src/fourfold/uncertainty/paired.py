"""Tests of a difference between two models on the same rows."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.counts import ALL, FN, FP, MARGINS, NEGATIVES, POSITIVES, TN, TP, CountMetric, mask
from fourfold.uncertainty.clusters import paired_variance
from fourfold.uncertainty.proportions import NO_VARIANCE, z_score
from fourfold.uncertainty.statistic import Discordance, Paired
from fourfold.uncertainty.tables import covariance

# With fewer disagreements than this, the chi-squared form of McNemar's test is too rough.
EXACT_BELOW = 25
# With fewer independent rows than this, a normal test at 5% can raise over 6.5% of false alarms.
STUDENT_BELOW = 20


def discordance(masses: Array, rows: Array, countable: Array, variance: Array) -> Discordance:
    """From the mass by whether the baseline is right, times 2, plus whether the challenger is."""
    whole = masses.sum(axis=-1)
    return Discordance(masses[..., 1] / whole, masses[..., 2] / whole, variance, rows, countable)


def paired_tables(
    metrics: Sequence[CountMetric],
    joint: Array,
    norms: Array | None,
    by_cluster: Array | None,
    changes: Mapping[str, Array],
) -> dict[str, Paired]:
    """For the count metrics of two binary models. Leading axes run over groups.

    `joint` is the mass of each pair of cells (the baseline's times 4, plus the challenger's), and `norms` the
    root of its squared weights. `by_cluster` is the 8x8 Gram matrix of both tables' shares, if there are clusters.
    `changes` then has the `unit_squares` of each metric's difference.
    """
    whole = joint.sum(axis=-1, keepdims=True)
    shares, squares = joint / whole, joint / whole / whole if norms is None else (norms / whole) ** 2
    per_case = squares.sum(axis=-1, keepdims=True)
    square_shares, square_squares = (each.reshape(*each.shape[:-1], 4, 4) for each in (shares, squares))
    tables = np.array([square_shares.sum(axis=-1), square_shares.sum(axis=-2)])

    def variance(before: Array, after: Array) -> Array:
        if by_cluster is None:
            return (square_squares * (after[..., None, :] - before[..., None]) ** 2).sum(axis=(-2, -1))
        change = np.concatenate([-before, after], axis=-1)
        return np.maximum(covariance(change, by_cluster, change), 0.0)

    with np.errstate(all="ignore"):
        # The share of a typical positive and of a typical negative row
        sides = np.array([mask(MARGINS[POSITIVES]), mask(MARGINS[NEGATIVES])]).T
        typical = (square_squares.sum(axis=-1) @ sides) / (tables[0] @ sides)
        typical = np.where(np.isnan(typical), per_case, typical)
        right = mask("tp tn")
        rights = np.eye(4)[(2 * right[:, None] + right).astype(int).reshape(-1)]

        def disagreements(among: Array) -> Discordance:
            own, own_squares = shares * among.repeat(4), squares * among.repeat(4)
            part, total = own.sum(axis=-1, keepdims=True), own_squares.sum(axis=-1, keepdims=True)
            even = np.isclose(own_squares * part, own * total, rtol=1e-9, atol=0).all(axis=-1)
            of_gain = variance(right * among, right * among) / part[..., 0] ** 2
            return discordance(own @ rights, (part**2 / total)[..., 0], even & (by_cluster is None), of_gain)

        tests = {
            among: disagreements(mask(among or ALL))
            for among in {m.among for m in metrics if m.test == "mcnemar"}
        }
        found = {}
        for metric in metrics:
            before, after = metric.gradient(tables)
            flips = (before + after)[..., [TP, TN]] / 2 - (before + after)[..., [FN, FP]] / 2
            found[metric.name] = Paired(
                paired_variance(changes[metric.name]) if changes else variance(before, after),
                np.square(flips * typical).sum(axis=-1),
                tests[metric.among] if metric.test == "mcnemar" else None,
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


def tango_reach(won: float, lost: float, rows: float, level: float) -> float:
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


def agreeing_reach(distance: float, reach: float, p_value: float, level: float) -> float:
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
