"""Finds the slice that best explains the losses, sets its rows aside, and looks again.

Histograms of the losses in the bins of every column and of every pair give each candidate a quick score. Only the best
few are tested on their rows, under Bonferroni's correction for all. A parent or an overlap of a slice has nothing left
to explain once that slice is set aside.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.features import Feature
from fourfold.measure.search.losses import Losses, LossRows
from fourfold.measure.search.rows import Rule, Run, SearchRows, Subset
from fourfold.uncertainty.limits import z_score
from fourfold.uncertainty.scan import LossSums, above_rest, above_zero, detectable

FEWEST_ROWS = 20  # effective ones, in a slice and outside it
MOST_TESTED = 40  # in one round
# The quick score is rough, so a candidate is tested if it reaches this share of what the test needs.
LENIENCE = 0.7
# A second column must raise the score by this factor, beyond chance, to be worth reading; and an edge by this.
WORTH_A_COLUMN, WORTH_AN_EDGE = 1.1, 1.02
EDGE_BY_CHANCE = 4.0
# A pair is only a hot spot of one of its columns, if that column has this many times its excess loss.
WORTH_A_PARENT = 3.0
PAIRS_IN_TASK = 32
# In a pair, a column of more values than this is cut into `PAIRED_RANGES`, or keeps its commonest categories.
PAIRED_VALUES, PAIRED_RANGES, PAIRED_CATEGORIES = 12, 8, 60
ALL_PAIRED_CATEGORIES = 3000  # over all the columns, which bounds the memory of the pairs

# Whether the metric itself bears a slice out: given its rows and the confidence level
Confirm: TypeAlias = Callable[[Subset, float], bool]


@cache
def ranges(size: int, every: bool = False) -> Array:
    """Starts and stops, short of all the bins. Wide ranges differ little, so few are tried unless `every` is set."""
    starts, stops = np.triu_indices(size + 1, 1)
    step = np.maximum(2 ** np.log2(stops - starts).astype(int) // 4, 1)
    kept = every | (starts == 0) | (stops == size) | ((starts % step == 0) & (stops % step == 0))
    return np.array([starts, stops])[:, kept & (stops - starts < size)]


def runs_of(feature: Feature, size: int, every: bool = False) -> Array:
    """What may define a slice, among `size` bins of values and then that of the missing ones."""
    if feature.kind == "categories":
        return np.arange(size + 1) + np.array([[0], [1]])
    return np.hstack([ranges(size, every), [[size], [size + 1]]])


def run_sums(table: Array, runs: Array) -> Array:
    running = np.hstack([np.zeros((len(table), 1)), table.cumsum(axis=1)])
    return running[:, runs[1]] - running[:, runs[0]]


class CoarseBins(NamedTuple):
    """The wider bins that a feature has in pairs."""

    places: Array  # of each of its own bins
    runs: Array  # in its own bins
    members: Array  # by run and wide bin, 1 if the run holds it

    @classmethod
    def of(cls, feature: Feature, masses: Array, categories: int) -> CoarseBins:
        size = feature.size
        if feature.kind == "categories":
            cuts = np.arange(min(size, categories + 1))
        elif size <= PAIRED_VALUES:
            cuts = np.arange(size)
        else:
            middles = (masses[:size].cumsum() - masses[:size] / 2) / (masses[:size].sum() or 1)
            cuts = np.flatnonzero(np.diff(np.floor(middles * PAIRED_RANGES), prepend=-1))
        runs = runs_of(feature, len(cuts))
        cuts = np.append(cuts, [size, size + 1])
        if feature.kind == "categories":
            runs = runs[:, np.diff(cuts) == 1]
        if not masses[size]:
            runs = runs[:, :-1]
        bins = np.arange(len(cuts))
        members = (runs[0, :, None] <= bins) & (bins < runs[1, :, None])
        places = np.searchsorted(cuts, np.arange(size + 2), side="right") - 1
        return cls(places.astype(np.uint8), cuts[runs], members * 1.0)


def _by_sum(table: Array) -> Array:
    """With the mass, loss and squared weight along the first axis. Unweighted, the last of them is the first."""
    return table.transpose(2, 0, 1)[[0, 1, 2 % table.shape[2]]]


def _empty(part: LossRows, *shape: int) -> Array:
    return np.zeros((*shape, 2 if part.sampling.weights is None else 3))


def single_tables(sizes: Mapping[int, int], subset: Subset, part: LossRows) -> dict[int, Array]:
    """Of some features, given with their sizes."""
    tables = {at: _empty(part, 1, size + 2) for at, size in sizes.items()}
    for rows, amounts in part.steps(part.marks(subset)):
        zeros = np.zeros(len(amounts), np.uint8)
        for at, table in tables.items():
            kernels.add_by_bins(zeros, part.bins[at][rows], amounts, table)
    return {at: _by_sum(table)[:, 0] for at, table in tables.items()}


def _pair_tables(
    coarse: list[CoarseBins], pairs: list[Any], subset: Subset, part: LossRows
) -> dict[Any, Array]:
    tables = {pair: _empty(part, *(coarse[at].members.shape[1] for at in pair)) for pair in pairs}

    def add(bins: list[Array], amounts: Array, some: slice) -> None:
        for a, b in pairs[some]:
            kernels.add_by_bins(bins[a], bins[b], amounts, tables[a, b])

    for rows, amounts in part.steps(part.marks(subset)):
        bins = [own.places.take(part.bins[at][rows]) for at, own in enumerate(coarse)]
        kernels.run_chunks(partial(add, bins, amounts), len(pairs), PAIRS_IN_TASK)
    return tables


class Histograms:
    """Of a subset of the rows, less those that are removed later."""

    def __init__(self, features: Sequence[Feature], losses: Losses, subset: Subset) -> None:
        self._sizes, self._losses = dict(enumerate(feature.size for feature in features)), losses
        self.singles = losses.total(partial(single_tables, self._sizes, subset))
        categories = min(PAIRED_CATEGORIES, ALL_PAIRED_CATEGORIES // len(features))
        self.coarse = [CoarseBins.of(own, self.singles[at][0], categories) for at, own in enumerate(features)]
        # A column with one value would only repeat the other's slices.
        varied = [at for at, table in self.singles.items() if np.count_nonzero(table[0]) > 1]
        self._pair_tables = partial(_pair_tables, self.coarse, [*combinations(varied, 2)])
        self._pairs = losses.total(partial(self._pair_tables, subset))

    def remove(self, subset: Subset) -> None:
        readers = partial(single_tables, self._sizes), self._pair_tables
        gone = self._losses.total(lambda part: tuple(read(subset, part) for read in readers))
        for tables, own in zip((self.singles, self._pairs), gone, strict=True):
            for key, table in own.items():
                tables[key] -= table

    def pair_sums(self) -> Iterator[tuple[int, int, Array]]:
        """For each pair of features, the three sums by the first's run and the second's."""
        for (a, b), table in self._pairs.items():
            yield a, b, self.coarse[a].members @ _by_sum(table) @ self.coarse[b].members.T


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
        self, rows: SearchRows, losses: Losses, aside: tuple[Rule, ...], level: float, confirm: Confirm | None
    ) -> None:
        """Among the rows that meet none of the rules that are set aside."""
        features, self._losses, self._level, self._confirm = rows.features, losses, level, confirm
        self._features, self._aside, self._claimed = features, aside, tuple[Rule, ...]()
        self._is_paired, self._is_weighted = len(rows.models) > 1, rows.inputs.sampling.weights is not None
        self.whole = losses.sides(Subset((), aside))
        self._scorer = QuickScore(self.whole.inside, self._is_paired)
        self._histograms = Histograms(features, losses, Subset((), aside))
        self._runs = [runs_of(feature, feature.size) for feature in features]
        singles = map(run_sums, self._histograms.singles.values(), self._runs)
        pairs = (sums for _, _, sums in self._histograms.pair_sums())
        testable = self._scorer.testable
        self.tests = [sum(int(testable(sums).sum()) for sums in each) for each in (singles, pairs)]

    def correction(self, columns: int) -> int:
        """What a p-value is multiplied by. Single columns share half of the chance of a false find, and pairs half."""
        return max(self.tests[columns - 1], self.tests[0], 1) * (2 if self.tests[1] else 1)

    def strict_level(self, columns: int) -> float:
        return 1 - max((1 - self._level) / self.correction(columns), 1e-15)

    def detectable(self, share: float) -> float:
        """The gap that a pair with this share of the rows needs; NaN if none would do."""
        is_testable = self.whole.inside.size * share >= FEWEST_ROWS and any(self.tests)
        return detectable(self.whole, share, self.strict_level(2)) if is_testable else math.nan

    def _left(self, rule: Rule, hole: Rule | None = None) -> Subset:
        """What earlier slices have left of its rows."""
        return Subset(rule, self._aside + self._claimed, hole)

    def rules(self, rounds: int) -> Iterator[Rule]:
        """The clearest first."""
        found: list[Rule] = []
        for _ in range(rounds):
            if (rule := self._next()) is None:
                break
            is_new = not self._claimed or self._losses.covers(Subset((), self._claimed), rule)
            if is_new and not any(self._adjoins(rule, other) for other in found):
                found.append(rule)
                yield rule
            self._histograms.remove(self._left(rule))
            self._claimed += (rule,)
            self._scorer = QuickScore(self._losses.sides(self._left(())).inside, self._is_paired)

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
        for at, runs in enumerate(self._runs):
            if best := self._scorer.best(run_sums(self._histograms.singles[at], runs), single):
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
                rule = next(rule for _, rule in better if rule == first.rule or self._is_clear(rule))
                return next((parent for parent in self._wider(rule) if self._is_clear(parent, rule)), rule)
        return None

    def _wider(self, rule: Rule) -> list[Rule]:
        """The columns of a pair that alone hold far more of the trouble than the pair does."""
        if len(rule) == 1:
            return []
        own = self._losses.sides(self._left(rule)).inside
        least = WORTH_A_PARENT * self._scorer.excess(np.array([own.mass, own.mean * own.mass, 0]))
        excesses = {run: self._scorer.excess(self._single_sums(run)).item() for run in rule}
        return [(run,) for run in sorted(rule, key=lambda run: -excesses[run]) if excesses[run] > least]

    def _single_sums(self, run: Run) -> Array:
        return run_sums(self._histograms.singles[run.feature], np.array([[run.start], [run.stop]]))

    def _is_clear(self, rule: Rule, hole: Rule | None = None) -> bool:
        both, level = self._losses.sides(rows := self._left(rule, hole)), self.strict_level(len(rule))
        return not (
            min(both.inside.size, both.outside.size) < FEWEST_ROWS - 1e-3
            or above_rest(both).p_value >= 1 - level
            or (self._is_paired and above_zero(both).p_value >= 1 - level)
            or (self._is_weighted and self._losses.p_of_random_rows(rows, both.inside.mean) >= 1 - level)
            or (self._confirm and not self._confirm(rows._replace(aside=self._claimed), level))
        )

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
        sizes, found = {at: self._features[at].size for at in among}, []
        for at, table in self._losses.total(partial(single_tables, sizes, self._left(kept))).items():
            feature = self._features[at]
            runs = runs_of(feature, feature.size, every=True) if len(among) == 1 else self._runs[at]
            scores = self._scorer.scores(run_sums(table, runs))
            is_closed = (runs[0] > 0) & (runs[1] < feature.size) & (feature.kind != "categories")
            best = np.where(is_closed, scores / WORTH_AN_EDGE - EDGE_BY_CHANCE, scores).argmax()
            rule = sorted([*kept, Run(at, *runs[:, best].tolist())])
            found.append(Candidate(scores.item(best), tuple(rule)))
        return max(found)
