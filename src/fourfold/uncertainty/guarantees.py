"""Which thresholds keep a proportion at or above a goal in the population, at a stated risk of being wrong.

The proportion is good / (good + bad): for precision, true against false positives. A cut is the number of
blocks of tied scores that are called positive, from none to all.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.limits import bessel, is_single

# The most cuts that are tested at once, in each of an even and a geometric spacing
STEPS = 2048
# A cut is clearly short of a goal when it is this many standard errors beyond the two-sided limit.
CLEARLY = 1.0


class Evidence(NamedTuple):
    """At some cuts: the two masses, and the sums of their rows' squared weights."""

    good: Array
    bad: Array
    good_squares: Array
    bad_squares: Array
    unseen: Array  # the mass of one more bad row, which the sample may have missed by luck
    freedom: Array | None = None  # with clusters

    def in_clusters(self, good_squares: Array, bad_squares: Array, products: Array) -> Evidence:
        """From the clusters' sums. The rows' variance is multiplied by the design effect."""
        with np.errstate(all="ignore"):
            whole = self.good + self.bad
            share, of_units = self.good / whole, good_squares + bad_squares + 2 * products
            crossed = 2 * share * (1 - share) * products
            variance = (1 - share) ** 2 * good_squares + share**2 * bad_squares - crossed
            of_rows = (1 - share) ** 2 * self.good_squares + share**2 * self.bad_squares
            clusters, rows = whole**2 / of_units, whole**2 / (self.good_squares + self.bad_squares)
            is_seen = (of_rows > 0) & np.logical_not(is_single(clusters))
            effect = np.where(is_seen, np.maximum(variance * bessel(clusters) / of_rows, 1), rows / clusters)
            effect = np.nan_to_num(effect, nan=1)
            # A few mistakes cannot show how mistakes bunch, so the unseen one is half way to a whole cluster, in ratio.
            bunch = np.sqrt(effect * np.fmax(rows / clusters, effect))
        squares = self.good_squares * effect, self.bad_squares * effect
        return Evidence(self.good, self.bad, *squares, self.unseen * bunch, np.nan_to_num(clusters - 1))

    def p_values(self, goal: float, cuts: Any) -> Any:
        """Against a proportion below the goal. For plain rows this is the exact binomial test.

        Each mass is given the gamma distribution that has its mean and variance, after one unseen row is
        added to the bad (Fay and Feuer). Their ratio then has a scaled F distribution.
        """
        from scipy.special import betainc, ndtri, stdtr

        with np.errstate(all="ignore"):
            good, bad = self.good[cuts], self.bad[cuts] + (unseen := self.unseen[cuts])
            # Relative variances, whose inverses are the gammas' shapes
            of_good, of_bad = self.good_squares[cuts] / good**2, (self.bad_squares[cuts] + unseen**2) / bad**2
            against = goal * bad * of_bad
            edge = against / (against + (1 - goal) * good * of_good)
            found = np.where(good > 0, betainc(1 / of_good, 1 / of_bad, edge), 1.0)
            return found if self.freedom is None else stdtr(np.maximum(self.freedom[cuts], 1), ndtri(found))


def certify_monotone(read: Callable[[range], Evidence], cuts: range, goal: float, risk: float) -> int:
    """How many of the cuts pass, from the safe end, for a proportion that can only fall along them.

    Testing until the first failure errs only if it passes the first cut that truly falls short, so the search
    costs no risk. Evidence is read at evenly spaced cuts, and then between the two around the first failure.
    """

    def passing(tried: range) -> int:
        evidence = read(tried)
        return bisect_left(range(len(tried)), True, key=lambda at: not evidence.p_values(goal, at) <= risk)

    passed, failed = 0, len(cuts)
    while passed < failed:
        stride = -(-(failed - passed) // (2 * STEPS))
        reach = passing(cuts[passed:failed:stride]) * stride
        passed, failed = passed + max(0, reach - stride + 1), min(failed, passed + reach)
    return passed


def certify_precision(evidence: Evidence, goal: float, risk: float) -> Array:
    """Precision can rise and fall, so all these cuts are tested, at a level that allows for the number of tests.

    Only the cuts in doubt count toward that number: those after the last that has passed, up to the last
    that is not clearly short of the goal. Each pass thus raises the level for the cuts after it.
    """
    from scipy.special import ndtri

    found, passed = evidence.good, np.zeros(len(evidence.good), bool)
    surplus = (1 - goal) * found - goal * evidence.bad
    if not (surplus > 0).any():
        return passed
    variance = (1 - goal) ** 2 * evidence.good_squares + goal**2 * evidence.bad_squares
    last = np.flatnonzero(surplus >= (ndtri(risk / 2) - CLEARLY) * np.sqrt(variance))[-1]
    cuts = np.flatnonzero(surplus > 0)
    p_values = evidence.p_values(goal, cuts)
    # In units, not in mass: a heavy false positive must be rarer to leave the same precision.
    unit = evidence.good_squares[-1] / found[-1]
    chance = goal * evidence.unseen[last] / (goal * evidence.unseen[last] + (1 - goal) * unit)
    reached = 0
    while (p_values[cuts > reached] <= risk).any():
        level = band_level(found[reached] / unit, found[last] / unit, chance, risk)
        newly = cuts[(cuts > reached) & (p_values <= level)]
        if not len(newly):
            break
        passed[newly], reached = True, newly[-1]
    return passed


def band_level(first: float, last: float, chance: float, risk: float) -> float:
    """The level at which to repeat a binomial test, at each success from `first` to `last`, for a total risk.

    The worst case is that every test's hypothesis just holds: each trial succeeds with `chance`. The first
    look errs at the level itself. Later looks add the chance that a standardized random walk reaches z,
    less what is missed between looks. The constants are fitted to the exact recursion in the tests.
    """
    from scipy.special import btdtrib, exp1, ndtri

    def overall(level: float) -> float:
        # There is one look for each number of failures that could pass, and at most one for each success.
        looks = (max(1.0, min(n, btdtrib(max(n, 1.0), level, chance))) for n in (first, last))
        z = max(-ndtri(level), 0.1)
        early, late = (z / 2 / math.sqrt(count) for count in looks)
        span = max(exp1(late) - exp1(early), 0.0)
        # Over a long span the chance grows in step with it, and over a short one with its root.
        growth = 1.07 * math.hypot((z + 0.5 / z) * span, math.sqrt(2 * span) * math.exp(-2 * early))
        return level + growth * math.exp(-z * z / 2) / math.sqrt(2 * math.pi)

    level = risk
    for _ in range(4):
        level *= risk / overall(level)
    return level
