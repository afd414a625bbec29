"""Tests of a difference between two models on the same rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.sampling import Sampling
from fourfold.metrics.counts import MARGINS, NEGATIVES, POSITIVES, CountMetric, mask
from fourfold.uncertainty.proportions import z_score
from fourfold.uncertainty.tables import covariance

BY_MCNEMAR = ("accuracy", "error_rate")
# With fewer disagreements than this, the chi-squared form of McNemar's test is too rough.
EXACT_BELOW = 25
# With fewer independent rows than this, a normal test at 5% can raise over 6.5% of false alarms.
STUDENT_BELOW = 20


class Discordance(NamedTuple):
    """The rows that one model gets right and the other wrong."""

    gain: float  # the challenger's net gain, as a share of the mass
    variance: float  # of that gain, if the models are equal
    counts: tuple[int, int] | None  # the cases won and lost, if they are equally weighted and independent


class Pairing(NamedTuple):
    variance: float
    # For counts: what one more disagreement in each class would add. It keeps a handful from looking sure.
    padding: float = 0.0
    discordance: Discordance | None = None


def discordance(before: Array, after: Array, sampling: Sampling) -> Discordance:
    change = after.astype(np.int8) - before.astype(np.int8)
    weights, counts = sampling.weights, None
    if sampling.clusters is None and (weights is None or weights.min() == weights.max()):
        cases = np.bincount(change + 1, sampling.counts, 3)
        counts = (int(cases[2]), int(cases[0]))
    return Discordance(float((sampling.shares() * change).sum()), sampling.variance(change), counts)


def paired_tables(
    metrics: Sequence[CountMetric], joint: Array, norms: Array | None, by_cluster: Array | None
) -> dict[str, Pairing]:
    """For the count metrics of two binary models.

    `joint` is the mass of each pair of cells (the baseline's times 4, plus the challenger's), and `norms` the
    root of its squared weights. `by_cluster` is the 8x8 Gram matrix of both tables' shares, if there are clusters.
    """
    whole = joint.sum()
    shares = joint.reshape(4, 4) / whole
    squares = shares / whole if norms is None else (norms.reshape(4, 4) / whole) ** 2
    tables = shares.sum(axis=1), shares.sum(axis=0)

    def variance(before: Array, after: Array) -> float:
        if by_cluster is None:
            return float((squares * (after - before[:, None]) ** 2).sum())
        change = np.concatenate([-before, after])
        return max(float(covariance(change, by_cluster, change)), 0.0)

    with np.errstate(all="ignore"):
        # The share of a typical positive and of a typical negative row
        sides = np.array([mask(MARGINS[POSITIVES]), mask(MARGINS[NEGATIVES])])
        typical = np.nan_to_num(sides @ squares.sum(axis=1) / (sides @ tables[0]), nan=squares.sum())
        right, counts = mask("tp tn"), None
        if by_cluster is None and np.allclose(squares, shares * squares.sum(), rtol=1e-9, atol=0):
            cases = shares / squares.sum()
            counts = round((1 - right) @ cases @ right), round(right @ cases @ (1 - right))
        disagreements = Discordance(float(right @ (tables[1] - tables[0])), variance(right, right), counts)
        found = {}
        for metric in metrics:
            before, after = (metric.gradient(table) for table in tables)
            flips = ((before + after) / 2)[[0, 3]] - ((before + after) / 2)[[2, 1]]
            test = disagreements if metric.name in BY_MCNEMAR else None
            found[metric.name] = Pairing(
                variance(before, after), float(np.square(flips * typical).sum()), test
            )
    return found


def mcnemar(found: Discordance, padding: float = 0.0) -> tuple[float, str]:
    """The two-sided p-value and the form's name. Weights and clusters enter through the variance."""
    if found.counts is not None and sum(found.counts) < EXACT_BELOW:
        total = sum(found.counts)
        tail = sum(math.comb(total, k) for k in range(min(found.counts) + 1)) / 2**total
        return min(1.0, 2 * tail), "mcnemar-exact"
    variance = found.variance
    # Weights and clusters have no exact form. With the padding, too, it takes six wins to none to be clear.
    if found.counts is None and variance < EXACT_BELOW * padding / 2:
        variance += padding
    return (two_sided_p(found.gain / math.sqrt(variance)) if variance > 1e-28 else 1.0), "mcnemar"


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
