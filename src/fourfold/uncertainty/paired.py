"""Tests of a difference between two models on the same rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.counts import FN, FP, MARGINS, NEGATIVES, POSITIVES, TN, TP, CountMetric, mask
from fourfold.uncertainty.means import NO_VARIANCE
from fourfold.uncertainty.proportions import z_score
from fourfold.uncertainty.statistic import Discordance, Paired
from fourfold.uncertainty.tables import covariance

# With fewer disagreements than this, the chi-squared form of McNemar's test is too rough.
EXACT_BELOW = 25
# With fewer independent rows than this, a normal test at 5% can raise over 6.5% of false alarms.
STUDENT_BELOW = 20


def discordance(masses: Array, cases: Array, countable: Array, variance: Array) -> Discordance:
    """From the mass and the cases by whether the baseline is right, times 2, plus whether the challenger is."""
    won, lost = (np.where(countable, np.round(cases[..., place]), np.nan) for place in (1, 2))
    return Discordance((masses[..., 1] - masses[..., 2]) / masses.sum(axis=-1), variance, won, lost)


def paired_tables(
    metrics: Sequence[CountMetric], joint: Array, norms: Array | None, by_cluster: Array | None
) -> dict[str, Paired]:
    """For the count metrics of two binary models. Leading axes run over groups.

    `joint` is the mass of each pair of cells (the baseline's times 4, plus the challenger's), and `norms` the
    root of its squared weights. `by_cluster` is the 8x8 Gram matrix of both tables' shares, if there are clusters.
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
        by_rights = shares @ np.eye(4)[(2 * right[:, None] + right).astype(int).reshape(-1)]
        countable = np.isclose(squares, shares * per_case, rtol=1e-9, atol=0).all(axis=-1) & (
            by_cluster is None
        )
        disagreements = discordance(by_rights, by_rights / per_case, countable, variance(right, right))
        found = {}
        for metric in metrics:
            before, after = metric.gradient(tables)
            flips = (before + after)[..., [TP, TN]] / 2 - (before + after)[..., [FN, FP]] / 2
            test = disagreements if metric.test == "mcnemar" else None
            found[metric.name] = Paired(
                variance(before, after), np.square(flips * typical).sum(axis=-1), test
            )
    return found


def mcnemar(found: Discordance, group: int, padding: float) -> tuple[float, str]:
    """The two-sided p-value and the form's name. Weights and clusters enter through the variance."""
    gain, variance, won, lost = (
        float(each[group]) for each in (found.gain, found.variance, found.won, found.lost)
    )
    if won + lost < EXACT_BELOW:
        tail = sum(math.comb(int(won + lost), k) for k in range(int(min(won, lost)) + 1)) / 2 ** (won + lost)
        return min(1.0, 2 * tail), "mcnemar-exact"
    # Weights and clusters have no exact form. With the padding, too, it takes six wins to none to be clear.
    if math.isnan(won) and variance < EXACT_BELOW * padding / 2:
        variance += padding
    return (two_sided_p(gain / math.sqrt(variance)) if variance > NO_VARIANCE else 1.0), "mcnemar"


def agreeing_reach(distance: float, reach: float, p_value: float, level: float) -> float:
    """How far an interval reaches toward 0: as given, unless it would then contradict the test."""
    if (reach < distance) == (p_value < 1 - level) or p_value >= 1:
        return reach
    return distance * z_score(level) / z_score(1 - max(p_value, 1e-15))


def freedom_of(units: float, clustered: bool) -> float:
    """Student's degrees of freedom. For rows they rise to infinity, so that the test joins the normal one."""
    fading = 1 if clustered else 1 - units / STUDENT_BELOW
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
