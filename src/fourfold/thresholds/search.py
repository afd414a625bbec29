"""Finds the cut that serves a goal best."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.metric import LOWER
from fourfold.thresholds.cuts import Cuts, CutSpan, Formula
from fourfold.thresholds.evidence import ROUNDING, EvidenceReader, grid
from fourfold.thresholds.goals import MAXIMIZABLE, Constraint, Goal
from fourfold.uncertainty.guarantees import certify_monotone, certify_precision

T = TypeVar("T")

# The goals to fall back on, rising: two significant digits of a share, or of its distance from 1
_SMALL = [digits / 10**places for places in range(7, 2, -1) for digits in range(10, 100)]
_FALLBACKS = [*_SMALL, *(n / 100 for n in range(10, 91)), *(round(1 - x, 7) for x in reversed(_SMALL))]


class Shortfall(NamedTuple):
    constraint: Constraint  # the first that could not be kept
    best: float  # the limit that could be kept in its place, or NaN if there is none


class Search:
    """Narrows the allowed cuts by each constraint, and then by the objective. It holds no array of all cuts."""

    def __init__(self, cuts: Cuts, goal: Goal) -> None:
        self._cuts, self._goal = cuts, goal
        # Calling nothing positive can be cheapest, but is no way to meet another goal.
        # No threshold lies above a score of infinity.
        may_call_none = (
            goal.better == LOWER or goal.objective not in MAXIMIZABLE
        ) and cuts.highest_score != math.inf
        # A cut is allowed if it is in the range, passes each test, and lies in one of the spans.
        self._range = range(0 if may_call_none else 1, cuts.blocks + 1)
        self._tests: list[Callable[[CutSpan], Array]] = []
        self._spans = list(range(len(cuts.starts) - 1))

    def run(self) -> tuple[int, Shortfall | None]:
        """The best cut; or, if a constraint cannot be kept, the cut that comes closest."""
        keep = self._keep_on_rows if self._goal.confidence is None else self._keep_in_population
        for constraint in self._goal.constraints:
            if shortfall := keep(constraint):
                return self._best(), shortfall
        return self._best(), None

    def _best(self) -> int:
        objective, is_cost = self._goal.objective, self._goal.better == LOWER
        formula = _negated(self._goal.formula) if is_cost else self._goal.formula
        # A metric's rounding is relative to the terms that it subtracts, which are near 1.
        self._keep_highest(formula, self._peaks(formula), 0 if is_cost else 1)
        # For these two, a tie is more positives found for nothing.
        end = -1 if objective in ("precision", "specificity") else 0
        return self._map(lambda span, allowed: int(span.cuts[allowed][end]), [self._spans[end]])[0]

    def _map(self, read: Callable[[CutSpan, Array], T], spans: list[int]) -> list[T]:
        """What is read from each span, given which of its cuts are allowed."""
        within, tests = self._range, tuple(self._tests)

        def read_span(span: CutSpan) -> T:
            allowed = np.zeros(span.cells.shape[1], bool)
            allowed[max(within.start - span.first, 0) : within.stop - span.first] = True
            for test in tests:
                allowed &= test(span)
            return read(span, allowed)

        return self._cuts.map(read_span, spans)

    def _peaks(self, formula: Formula) -> list[float]:
        """The highest value at an allowed cut, in each span that has such cuts."""
        return self._map(
            lambda span, allowed: np.fmax.reduce(span.values(formula), where=allowed, initial=-math.inf),
            self._spans,
        )

    def _keep_from(self, formula: Formula, peaks: list[float], least: float) -> bool:
        """Allows only the cuts with at least this value, if there are any."""
        if found := max(peaks) >= least > -math.inf:
            self._spans = [number for number, peak in zip(self._spans, peaks, strict=True) if peak >= least]
            self._tests.append(lambda span: span.values(formula) >= least)
        return found

    def _keep_highest(self, formula: Formula, peaks: list[float], size: float) -> None:
        """Allows only the cuts that tie for the highest value, if any has a value."""
        self._keep_from(formula, peaks, max(peaks) - ROUNDING * max(abs(max(peaks)), size))

    def _keep_on_rows(self, constraint: Constraint) -> Shortfall | None:
        share, own = constraint.share, constraint.formula
        formula, least = (_negated(own), -share) if constraint.is_cap else (own, share)
        # Sums of weights round, and their scale must not decide whether 9 in 10 reaches 0.9.
        slack = ROUNDING * share if self._cuts.by_span.norms is not None and share != 1 else 0
        if self._keep_from(formula, peaks := self._peaks(formula), least - slack):
            return None
        self._keep_highest(formula, peaks, 0)
        [best] = self._map(lambda span, allowed: float(span.values(own)[allowed][0]), self._spans[:1])
        return Shortfall(constraint, best * constraint.per)

    def _keep_in_population(self, constraint: Constraint) -> Shortfall | None:
        assert self._goal.confidence is not None
        floor = 1 - constraint.share if constraint.is_cap else constraint.share
        if floor <= 0:
            return None
        risk = (1 - self._goal.confidence) / len(self._goal.constraints)
        reader = EvidenceReader(self._cuts, constraint.good, constraint.bad)
        if constraint.measure == "precision":
            certified = self._precise_cuts(reader, risk)
        else:
            certified = self._safe_cuts(reader, risk, from_top="fp" in constraint.bad)
        if len(passed := certified(floor)):
            self._keep_among(passed)
            return None
        lower = _FALLBACKS[: bisect_left(_FALLBACKS, floor)]
        reached = bisect_left(lower, True, key=lambda goal: not len(certified(goal)))
        if not reached:
            self._keep_on_rows(constraint)
            return Shortfall(constraint, math.nan)
        best = lower[reached - 1]
        self._keep_among(certified(best))
        return Shortfall(constraint, (round(1 - best, 7) if constraint.is_cap else best) * constraint.per)

    def _safe_cuts(
        self, reader: EvidenceReader, risk: float, from_top: bool
    ) -> Callable[[float], range | Array]:
        """For a goal, the allowed cuts at which a proportion that moves one way is shown to reach it."""
        read = cache(lambda cuts: reader.at(np.arange(cuts.start, cuts.stop, cuts.step)))
        every, within = range(self._cuts.blocks + 1), self._range

        def certified(goal: float) -> range:
            passed = certify_monotone(read, every if from_top else every[::-1], goal, risk)
            if from_top:
                # With no alerts there are no false ones, whatever the sample.
                return range(within.start, min(within.stop, max(passed, 1)))
            return range(max(within.start, every.stop - passed, 1), within.stop)

        return certified

    def _precise_cuts(self, reader: EvidenceReader, risk: float) -> Callable[[float], range | Array]:
        """The same for precision."""
        cuts = grid(self._cuts, "tp")
        evidence, allowed = reader.at(cuts), (cuts >= self._range.start) & (cuts < self._range.stop)
        return lambda goal: cuts[certify_precision(evidence, goal, risk) & allowed]

    def _keep_among(self, cuts: range | Array) -> None:
        if isinstance(cuts, range):
            ends = self._cuts.spans_with(np.array([cuts[0], cuts[-1]]))
            self._range, self._spans = cuts, list(range(ends[0], ends[-1] + 1))
        else:
            self._spans = self._cuts.spans_with(cuts)
            self._tests.append(lambda span: np.isin(span.cuts, cuts, kind="table"))


def _negated(formula: Formula) -> Formula:
    return lambda tp, fp, fn, tn: -formula(tp, fp, fn, tn)
