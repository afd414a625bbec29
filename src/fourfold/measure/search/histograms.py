"""The losses in the bins of every column and of every pair, from which any slice's sums follow without the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fourfold import progress
from fourfold.arrays import Array
from fourfold.inputs.features import Feature
from fourfold.uncertainty.scan import RowLosses

STEP_ROWS = 1 << 15
# In a pair, a column of more values than this is cut into `PAIRED_RANGES`, or keeps its commonest categories.
PAIRED_VALUES, PAIRED_RANGES, PAIRED_CATEGORIES = 12, 8, 60
# Up to this many distinct losses of unweighted rows are counted, which takes one pass for all three sums.
FEW_LOSSES = 4


class Run(NamedTuple):
    """Consecutive bins of one feature: a range, a category or the missing values."""

    feature: int
    start: int
    stop: int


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
    def of(cls, feature: Feature, masses: Array) -> CoarseBins:
        size = feature.size
        if feature.kind == "categories":
            cuts = np.arange(min(size, PAIRED_CATEGORIES + 1))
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
        return cls(np.searchsorted(cuts, np.arange(size + 2), side="right") - 1, cuts[runs], members * 1.0)


class Step:
    """Some rows, few enough to stay in a core's cache, ready to be summed by bin."""

    def __init__(self, losses: RowLosses, rows: Array | slice) -> None:
        self.rows, self._values, codes = rows, losses.values, losses.codes[rows]
        masses, squares = losses.amounts(rows)
        self._counts = masses is None and len(losses.values) <= FEW_LOSSES
        self.kinds = len(losses.values) if self._counts else 1
        self.offsets = codes.astype(np.intp) if self._counts else 0
        own = None if self._counts else losses.values[codes] * (1 if masses is None else masses)
        self._amounts = [masses, own] if squares is masses else [masses, own, squares]

    def sums(self, places: Array, size: int) -> Array:
        """The mass, loss and squared weight in each bin. A row's place is its bin times `kinds`, plus its offset."""
        if self._counts:
            counts = np.bincount(places, minlength=size * self.kinds).reshape(size, -1)
            ones = np.ones(self.kinds)
            return np.array([ones, self._values, ones]) @ counts.T
        found = [np.bincount(places, amounts, size) for amounts in self._amounts]
        return np.array([*found, found[0]][:3], float)


def _steps(losses: RowLosses, marked: Array) -> Iterator[Step]:
    # Where few rows are marked, a step reaches further, so that its fixed costs stay small.
    reach = STEP_ROWS * min(len(marked) // max(int(np.count_nonzero(marked)), 1), 32)
    for start in range(0, len(marked), reach):
        part = slice(start, start + reach)
        yield Step(losses, part if marked[part].all() else np.flatnonzero(marked[part]) + start)


def single_tables(features: Sequence[Feature], losses: RowLosses, marked: Array) -> list[Array]:
    tables = [np.zeros((3, feature.size + 2)) for feature in features]
    for step in _steps(losses, marked):
        for feature, table in zip(features, tables, strict=True):
            places = feature.codes[step.rows].astype(np.intp) * step.kinds + step.offsets
            table += step.sums(places, feature.size + 2)
    return tables


class Histograms:
    """Of the rows that a mask marks, less those that are removed later."""

    def __init__(self, features: Sequence[Feature], losses: RowLosses, marked: Array) -> None:
        self._features, self._losses = features, losses
        self.singles = single_tables(features, losses, marked)
        self.coarse = [
            CoarseBins.of(own, table[0]) for own, table in zip(features, self.singles, strict=True)
        ]
        self._sizes = [each.members.shape[1] for each in self.coarse]
        self._pairs = {
            (a, b): np.zeros((3, self._sizes[a], self._sizes[b]))
            for a, b in combinations(range(len(features)), 2)
        }
        self._add_to_pairs(marked, 1)

    def _add_to_pairs(self, marked: Array, sign: int) -> None:
        sizes, widest, left = self._sizes, max(self._sizes), int(np.count_nonzero(marked))
        done = 0
        for step in _steps(self._losses, marked):
            progress.listener.get()("Searching", done / max(left, 1))
            own = zip(self._features, self.coarse, strict=True)
            bins = [(coarse.places * step.kinds).take(feature.codes[step.rows]) for feature, coarse in own]
            places = np.empty_like(bins[0])
            for a in range(len(bins) - 1):
                first = bins[a] * widest + step.offsets
                for b in range(a + 1, len(bins)):
                    found = step.sums(np.add(first, bins[b], out=places), sizes[a] * widest)
                    self._pairs[a, b] += sign * found.reshape(3, -1, widest)[..., : sizes[b]]
            done += len(places)

    def remove(self, marked: Array) -> None:
        for table, part in zip(
            self.singles, single_tables(self._features, self._losses, marked), strict=True
        ):
            table -= part
        self._add_to_pairs(marked, -1)

    def pair_sums(self) -> Iterator[tuple[int, int, Array]]:
        """For each pair of features, the three sums by the first's run and the second's."""
        for (a, b), table in self._pairs.items():
            yield a, b, self.coarse[a].members @ table @ self.coarse[b].members.T
