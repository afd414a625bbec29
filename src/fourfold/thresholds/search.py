"""Finds the cut that serves a goal best."""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.thresholds.cuts import at_cuts, evidence_of
from fourfold.thresholds.goals import Constraint, Goal
from fourfold.uncertainty.guarantees import certify_monotone, certify_precision

# Values that differ by less than this part of their size differ by rounding alone.
ROUNDING = 1e-12
# The goals to fall back on, rising: two significant digits of a share, or of its distance from 1
_SMALL = [digits / 10**places for places in range(7, 2, -1) for digits in range(10, 100)]
_FALLBACKS = [*_SMALL, *(n / 100 for n in range(10, 91)), *(round(1 - x, 7) for x in reversed(_SMALL))]


class Shortfall(NamedTuple):
    constraint: Constraint  # the first that could not be kept
    best: float  # the limit that could be kept in its place, or NaN if there is none


class Search:
    def __init__(self, table: ScoreTable, goal: Goal) -> None:
        self._table, self._goal = table, goal
        self._scale = kernels.unit_scale(table.masses.sum())
        self._allowed = np.ones(len(table.scores) + 1, bool)
        # Calling nothing positive can be cheapest, but is no way to meet another goal.
        # No threshold lies above a score of infinity.
        self._allowed[0] = goal.objective == "cost" and table.scores[0] != math.inf

    def run(self) -> tuple[int, Shortfall | None]:
        """The best cut; or, if a constraint cannot be kept, the cut that comes closest."""
        keep = self._keep_on_rows if self._goal.confidence is None else self._keep_in_population
        for constraint in self._goal.constraints:
            if shortfall := keep(constraint):
                return self._best(), shortfall
        return self._best(), None

    def _best(self) -> int:
        objective = self._goal.objective
        values = at_cuts(self._goal.formula, self._table.masses, self._scale)
        # A metric's rounding is relative to the terms that it subtracts, which are near 1.
        tied = self._top(-values, 0) if objective == "cost" else self._top(values, 1)
        if objective in ("precision", "specificity"):
            # Here a tie is more positives found for nothing.
            return len(tied) - 1 - int(tied[::-1].argmax())
        return int(tied.argmax())

    def _top(self, values: Array, size: float) -> Array:
        """The allowed cuts that tie for the highest value; all of them, if none has a value."""
        best = np.fmax.reduce(values, where=self._allowed, initial=-math.inf)
        tied = self._allowed & (values >= best - ROUNDING * max(abs(best), size))
        return tied if tied.any() else self._allowed

    def _narrow(self, kept: Array) -> bool:
        kept &= self._allowed
        if found := bool(kept.any()):
            self._allowed = kept
        return found

    def _keep_on_rows(self, constraint: Constraint) -> Shortfall | None:
        values = at_cuts(constraint.formula, self._table.masses, self._scale)
        share = constraint.share
        # Sums of weights round, and their scale must not decide whether 9 in 10 reaches 0.9.
        slack = ROUNDING * share if self._table.norms is not None and share != 1 else 0
        if self._narrow(values <= share + slack if constraint.is_cap else values >= share - slack):
            return None
        self._allowed = self._top(-values if constraint.is_cap else values, 0)
        return Shortfall(constraint, float(values[self._allowed.argmax()]) * constraint.per)

    def _keep_in_population(self, constraint: Constraint) -> Shortfall | None:
        assert self._goal.confidence is not None
        floor = 1 - constraint.share if constraint.is_cap else constraint.share
        if floor <= 0:
            return None
        risk = (1 - self._goal.confidence) / len(self._goal.constraints)
        evidence = evidence_of(self._table, constraint.good, constraint.bad)
        certify = certify_precision if constraint.measure == "precision" else certify_monotone

        def certified(goal: float) -> Array:
            passed = certify(evidence, goal, risk)
            # With no alerts there are no false ones, whatever the sample.
            passed[0] = "fp" in constraint.bad and certify is certify_monotone
            return passed & self._allowed

        if self._narrow(certified(floor)):
            return None
        lower = _FALLBACKS[: bisect_left(_FALLBACKS, floor)]
        reached = bisect_left(lower, True, key=lambda goal: not certified(goal).any())
        if not reached:
            self._keep_on_rows(constraint)
            return Shortfall(constraint, math.nan)
        best = lower[reached - 1]
        self._narrow(certified(best))
        return Shortfall(constraint, (round(1 - best, 7) if constraint.is_cap else best) * constraint.per)
