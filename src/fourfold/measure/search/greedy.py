"""Finds the slice that best explains the losses, sets its rows aside, and looks again.

Histograms give every candidate a quick score. Only the best few are tested on their rows, under Bonferroni's
correction for all. A parent or an overlap of a slice has nothing left to explain once that slice is set aside.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.features import Feature
from fourfold.measure.search.histograms import Histograms, Run, run_sums, runs_of, single_tables
from fourfold.uncertainty.limits import z_score
from fourfold.uncertainty.scan import (
    LossSums,
    RowLosses,
    above_rest,
    above_zero,
    detectable,
    p_of_random_rows,
)

FEWEST_ROWS = 20  # effective ones, in a slice and outside it
MOST_TESTED = 40  # in one round
# The quick score is rough, so a candidate is tested if it reaches this share of what the test needs.
LENIENCE = 0.7
# A second column must raise the score by this factor, beyond chance, to be worth reading; and an edge by this.
WORTH_A_COLUMN, WORTH_AN_EDGE = 1.1, 1.02
EDGE_BY_CHANCE = 4.0
# A pair is only a hot spot of one of its columns, if that column has this many times its excess loss.
WORTH_A_PARENT = 3.0

Rule: TypeAlias = tuple[Run, ...]
# Whether the metric itself bears a slice out: given its rows, the others' and the confidence level
Confirm: TypeAlias = Callable[[Array, Array, float], bool]


class Candidate(NamedTuple):
    score: float  # about the square of a z statistic
    rule: Rule


class QuickScore:
    """Bennett's bound on the chance of a slice's excess loss. Unlike a z statistic, it allows for skew."""

    def __init__(self, pool: LossSums, is_paired: bool) -> None:
        self._mass, self._squares = pool.mass, float(pool.squares.sum())
        self._expected = max(pool.mean, 0) if is_paired else pool.mean
        self._variance = max(pool.residual_squares / self._squares, 1e-100)
        third = float(pool.squares @ (pool.values - pool.mean) ** 3) / self._squares
        self._jump = max(third / self._variance, 1e-3 * math.sqrt(self._variance))

    def testable(self, sums: Array) -> Array:
        masses, _, squares = sums
        others = self._mass - masses
        return (
            (masses * masses >= (FEWEST_ROWS - 1e-6) * squares)
            & (others * others >= (FEWEST_ROWS - 1e-6) * (self._squares - squares))
            & (np.minimum(masses, others) > 1e-9 * self._mass)
        )

    def excess(self, sums: Array) -> Array:
        return sums[1] - self._expected * sums[0]

    def _variances(self, sums: Array) -> Array:
        """Of each slice's excess."""
        share = sums[0] * (1 / self._mass)
        return self._variance * (sums[2] + share * (share * self._squares - 2 * sums[2]))

    def scores(self, sums: Array) -> Array:
        excess, variance = self.excess(sums), self._variances(sums)
        with np.errstate(all="ignore"):
            jump = self._jump * sums[2] / sums[0]
            ratio = np.abs(excess) * jump / variance
            found = 2 * variance / (jump * jump) * ((1 + ratio) * np.log1p(ratio) - ratio)
        return np.where(self.testable(sums) & (excess > 0), found, 0)

    def best(self, sums: Array, bar: float) -> tuple[float, int] | None:
        """The highest score and its place, if it reaches the bar. No score is above z², which is quicker."""
        excess = self.excess(sums := sums.reshape(3, -1))
        if not len(places := np.flatnonzero(excess * np.abs(excess) > bar * self._variances(sums))):
            return None
        best = (scores := self.scores(sums[:, places])).argmax()
        return (scores.item(best), places.item(best)) if scores[best] >= bar else None


class GreedySearch:
    def __init__(
        self,
        features: Sequence[Feature],
        losses: RowLosses,
        counted: Array,
        level: float,
        is_paired: bool,
        confirm: Confirm | None,
    ) -> None:
        """`counted` marks the rows that the metric reads. Paired losses are a challenger's minus a baseline's."""
        self._features, self._losses, self._level = features, losses, level
        self._is_paired, self._confirm = is_paired, confirm
        self._pool, self._unclaimed = counted.copy(), np.ones(len(counted), bool)
        self.whole = self._sums = losses.sums(counted)
        self._scorer = QuickScore(self.whole, is_paired)
        self._histograms = Histograms(features, losses, counted)
        self._runs = [runs_of(feature, feature.size) for feature in features]
        singles = map(run_sums, self._histograms.singles, self._runs)
        pairs = (sums for _, _, sums in self._histograms.pair_sums())
        self.tests = [
            sum(int(self._scorer.testable(sums).sum()) for sums in each) for each in (singles, pairs)
        ]

    def correction(self, columns: int) -> int:
        """What a p-value is multiplied by. Single columns share half of the chance of a false find, and pairs half."""
        return max(self.tests[columns - 1], self.tests[0], 1) * (2 if self.tests[1] else 1)

    def strict_level(self, columns: int) -> float:
        return 1 - max((1 - self._level) / self.correction(columns), 1e-15)

    def detectable(self, share: float) -> float:
        """The gap that a pair with this share of the rows needs; NaN if none would do."""
        is_testable = self.whole.size * share >= FEWEST_ROWS and any(self.tests)
        return detectable(self.whole, share, self.strict_level(2)) if is_testable else math.nan

    def rows_of(self, rule: Rule) -> Array:
        rows = np.ones(len(self._pool), bool)
        for run in rule:
            codes = self._features[run.feature].codes
            rows &= (run.start <= codes) & (codes < run.stop)
        return rows

    def rules(self, rounds: int) -> Iterator[Rule]:
        """The clearest first."""
        found: list[Rule] = []
        for _ in range(rounds):
            if (rule := self._next()) is None:
                break
            rows = self.rows_of(rule)
            is_new = 2 * np.count_nonzero(rows & self._unclaimed) > np.count_nonzero(rows)
            if is_new and not any(self._adjoins(rule, other) for other in found):
                found.append(rule)
                yield rule
            self._histograms.remove(inside := rows & self._pool)
            self._sums = self._sums.without(self._losses.sums(inside))
            self._scorer = QuickScore(self._sums, self._is_paired)
            self._pool &= ~rows
            self._unclaimed &= ~rows

    def _adjoins(self, rule: Rule, earlier: Rule) -> bool:
        """Whether a slice is only the fringe of an earlier one, where the same trouble fades out."""

        def touch(a: Run, b: Run) -> bool:
            feature = self._features[a.feature]
            if feature.kind == "categories" or feature.size in (a.start, b.start):
                return a == b
            return a.feature == b.feature and a.start <= b.stop and b.start <= a.stop

        return len(rule) == len(earlier) and all(map(touch, rule, earlier))

    def _merit(self, candidate: Candidate) -> float:
        if len(candidate.rule) == 1:
            return candidate.score
        return (candidate.score - 2 * math.log(max(self.tests[0], 1))) / WORTH_A_COLUMN

    def _candidates(self) -> Iterator[Candidate]:
        """The best of each column and of each pair, if it may be clear."""
        single, paired = (LENIENCE * z_score(self.strict_level(columns)) ** 2 for columns in (1, 2))
        for at, (table, runs) in enumerate(zip(self._histograms.singles, self._runs, strict=True)):
            if best := self._scorer.best(run_sums(table, runs), single):
                yield Candidate(best[0], (Run(at, *runs[:, best[1]].tolist()),))
        coarse = self._histograms.coarse
        for a, b, sums in self._histograms.pair_sums():
            if best := self._scorer.best(sums, paired):
                first, second = divmod(best[1], sums.shape[2])
                rule = Run(a, *coarse[a].runs[:, first].tolist()), Run(b, *coarse[b].runs[:, second].tolist())
                yield Candidate(best[0], rule)

    def _next(self) -> Rule | None:
        for first in sorted(self._candidates(), key=self._merit, reverse=True)[:MOST_TESTED]:
            if self._is_clear(first.rule):
                better = sorted(self._neighbours(first), key=self._merit, reverse=True)
                rule = next(
                    each.rule for each in better if each.rule == first.rule or self._is_clear(each.rule)
                )
                return next((parent for parent in self._wider(rule) if self._is_clear(parent, rule)), rule)
        return None

    def _wider(self, rule: Rule) -> list[Rule]:
        """The columns of a pair that alone hold far more of the trouble than the pair does."""
        if len(rule) == 1:
            return []
        own = self._losses.sums(self.rows_of(rule) & self._pool)
        least = WORTH_A_PARENT * self._scorer.excess(np.array([own.mass, own.mean * own.mass, 0]))
        excesses: dict[Rule, float] = {
            (run,): self._scorer.excess(self._single_sums(run)).item() for run in rule
        }
        return sorted((each for each in excesses if excesses[each] > least), key=lambda each: -excesses[each])

    def _single_sums(self, run: Run) -> Array:
        return run_sums(self._histograms.singles[run.feature], np.array([[run.start], [run.stop]]))

    def _is_clear(self, rule: Rule, without: Rule = ()) -> bool:
        rows, level = self.rows_of(rule), self.strict_level(len(rule))
        if without:
            rows &= ~self.rows_of(without)
        inside = self._losses.sums(marked := rows & self._pool)
        outside = self._sums.without(inside)
        if (
            min(inside.size, outside.size) < FEWEST_ROWS - 1e-3
            or above_rest(inside, outside).p_value >= 1 - level
        ):
            return False
        if self._is_paired and above_zero(inside).p_value >= 1 - level:
            return False
        if self._losses.sampling.weights is not None and (
            p_of_random_rows(self._losses, marked, self._pool, inside.mean) >= 1 - level
        ):
            return False
        return self._confirm is None or self._confirm(rows & self._unclaimed, ~rows & self._unclaimed, level)

    def _neighbours(self, first: Candidate) -> list[Candidate]:
        """A clear slice, and those like it with finer edges, a column more or a column less."""
        found = [first]
        if len(first.rule) == 1:
            found = [self._best_beside((), [first.rule[0].feature]), first]
            if others := [at for at in range(len(self._features)) if at != first.rule[0].feature]:
                found.insert(0, self._best_beside(found[0].rule, others))
        if len((best := found[0]).rule) == 2:
            for kept in (0, 1, 0):
                best = self._best_beside((best.rule[kept],), [best.rule[1 - kept].feature])
            found = [best, *(each for each in found if len(each.rule) == 1), first._replace(score=-math.inf)]
            for run in best.rule:
                found.append(Candidate(self._scorer.scores(self._single_sums(run)).item(), (run,)))
        return found

    def _best_beside(self, kept: Rule, among: list[int]) -> Candidate:
        """With the run of one more feature that suits `kept` best. A range with fewer edges wins a near tie."""
        features, found = [self._features[at] for at in among], []
        tables = single_tables(features, self._losses, self.rows_of(kept) & self._pool)
        for at, feature, table in zip(among, features, tables, strict=True):
            runs = runs_of(feature, feature.size, every=True) if len(among) == 1 else self._runs[at]
            scores = self._scorer.scores(run_sums(table, runs))
            is_closed = (runs[0] > 0) & (runs[1] < feature.size) & (feature.kind != "categories")
            best = np.where(is_closed, scores / WORTH_AN_EDGE - EDGE_BY_CHANCE, scores).argmax()
            found.append(
                Candidate(scores.item(best), tuple(sorted([*kept, Run(at, *runs[:, best].tolist())])))
            )
        return max(found)
