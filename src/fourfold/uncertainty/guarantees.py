"""Which thresholds keep a proportion at or above a goal in the population, at a stated risk of being wrong.

The proportion is good / (good + bad): for precision, true against false positives. A cut is the number of
blocks of tied scores that are called positive, from none to all.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array

# The most cuts that a search for precision tests, in each of an even and a geometric spacing
STEPS = 2048
# Each start of that search has this many times the true positives of the one before.
START_RATIO = 2.0
# How many clusters with errors it takes to show how many errors come together
CLUSTERS_SEEN = 30


class Evidence(NamedTuple):
    """At each cut: the two masses, and their sums of squares and products over independent units."""

    good: Array
    bad: Array
    good_squares: Array
    bad_squares: Array
    products: Array | None  # None if no unit holds both good and bad rows
    unseen: float  # the mass of one more bad unit, which the sample may have missed by luck

    def p_values(self, goal: float, cuts: Any) -> Any:
        """Against a proportion below the goal. For plain rows this is the exact binomial test.

        Each mass is given the gamma distribution that has its mean and variance, after one unseen unit is
        added to the bad. Their ratio then has a scaled F distribution.
        """
        from scipy.special import betainc

        with np.errstate(all="ignore"):
            unseen = np.fmax(self.unseen, self.bad_squares[cuts] / self.bad[cuts])
            good, bad = self.good[cuts], self.bad[cuts] + unseen
            # Relative variances, whose inverses are the gammas' shapes
            of_good, of_bad = self.good_squares[cuts] / good**2, (self.bad_squares[cuts] + unseen**2) / bad**2
            if self.products is not None:
                # What a cluster adds to both masses in proportion does not move their ratio.
                shared = self.products[cuts] / (good * bad)
                total = of_good + of_bad - 2 * shared
                of_good = np.clip(of_good - shared, 1e-6 * total, (1 - 1e-6) * total)
                of_bad = total - of_good
            against = goal * bad * of_bad
            edge = against / (against + (1 - goal) * good * of_good)
            return np.where(good > 0, betainc(1 / of_good, 1 / of_bad, edge), 1.0)


def burst(bad: Array, bad_squares: Array) -> float:
    """The bad mass of a typical cluster that has any, at the mildest cut where enough clusters do."""
    step = 1 if bad[-1] > bad[0] else -1
    bad, bad_squares = bad[::step], bad_squares[::step]
    enough = (bad > 0) & (bad**2 >= CLUSTERS_SEEN * bad_squares)
    cut = enough.argmax() if enough.any() else -1
    return float(bad_squares[cut] / bad[cut])


def certify_monotone(evidence: Evidence, goal: float, risk: float) -> Array:
    """For a proportion that can only rise, or only fall, with the cut.

    Testing from the safe end until the first failure errs only if it passes the first cut that truly falls
    short, so the search costs no risk.
    """
    passed = np.zeros(len(evidence.good), bool)
    step = 1 if evidence.good[0] > evidence.good[-1] else -1
    cuts = range(len(passed))[::step]
    passed[::step][: bisect_left(cuts, True, key=lambda cut: not evidence.p_values(goal, cut) <= risk)] = True
    return passed


def certify_precision(evidence: Evidence, goal: float, risk: float) -> Array:
    """Fixed-sequence tests down the ranking, from several starts that share the risk.

    A run that reaches the next start hands its risk on, so a clear case spends nearly all of it at the end.
    A run that fails loses only its own: too few rows, or a poor patch, at the top does not end the search.
    """
    found = evidence.good
    starts = _starts(evidence, goal, risk)
    first = found[np.searchsorted(found, 0, side="right")]
    wanted = [starts, np.linspace(first, found[-1], STEPS), np.geomspace(first, found[-1], STEPS)]
    cuts = np.unique(np.searchsorted(found, np.minimum(np.concatenate(wanted), found[-1])))
    p_values = evidence.p_values(goal, cuts)
    begins = np.searchsorted(cuts, np.searchsorted(found, starts))
    passed, held = np.zeros(len(found), bool), 0.0
    for begin, end in zip(begins, [*begins[1:], len(cuts)], strict=True):
        held += risk / len(starts)
        run = np.logical_and.accumulate(p_values[begin:end] <= held)
        passed[cuts[begin:end]] = run
        held = held if run.all() else 0.0
    return passed


def _starts(evidence: Evidence, goal: float, risk: float) -> Array:
    """The masses of true positives at which runs start. They do not depend on how precise any cut is."""
    whole = evidence.good[-1]
    unit = evidence.good_squares[-1] / whole
    # The least that could pass, with no false positive at all
    gain = math.log1p(unit * (1 - goal) / (evidence.unseen * goal))
    least = unit * -math.log(risk) / gain if gain else math.inf
    first = max(FIRST * least, unit)
    if first * START_RATIO > whole * LAST:
        return np.array([min(first, math.sqrt(least * whole), whole)])
    return first * START_RATIO ** np.arange(1 + int(math.log(whole * LAST / first, START_RATIO)))


FIRST, LAST = 2.0, 0.9
