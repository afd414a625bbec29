"""The losses in the bins of every column and of every pair, from which any slice's sums follow without the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fourfold import kernels, progress
from fourfold.arrays import Array
from fourfold.inputs.features import Feature
from fourfold.uncertainty.scan import RowLosses

STEP_ROWS, PAIRS_IN_TASK = 1 << 15, 32
# In a pair, a column of more values than this is cut into `PAIRED_RANGES`, or keeps its commonest categories.
PAIRED_VALUES, PAIRED_RANGES, PAIRED_CATEGORIES = 12, 8, 60
ALL_PAIRED_CATEGORIES = 3000  # over all the columns, which bounds the memory of the pairs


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


class Step(NamedTuple):
    """Some rows, few enough to stay in a core's cache."""

    rows: Array | slice
    amounts: Array  # each one's mass, its loss and, if the rows are weighted, its squared weight


def steps(losses: RowLosses, marked: Array) -> Iterator[Step]:
    # Where few rows are marked, a step reaches further, so that its fixed costs stay small.
    reach = STEP_ROWS * min(len(marked) // max(int(np.count_nonzero(marked)), 1), 32)
    for start in range(0, len(marked), reach):
        progress.listener.get()("Searching", None)
        part = slice(start, start + reach)
        rows = part if marked[part].all() else np.flatnonzero(marked[part]) + start
        own, (masses, squares) = losses.values.take(losses.codes[rows]), losses.amounts(rows)
        amounts = [np.ones(len(own)), own] if masses is None else [masses, own * masses]
        yield Step(
            rows, np.column_stack(amounts if squares is None or squares is masses else [*amounts, squares])
        )


def _empty(losses: RowLosses, *shape: int) -> Array:
    return np.zeros((*shape, 2 if losses.sampling.weights is None else 3))


def _by_sum(table: Array) -> Array:
    """With the mass, loss and squared weight along the first axis. Unweighted, the last of them is the first."""
    return table.transpose(2, 0, 1)[[0, 1, 2 % table.shape[2]]]


def single_tables(features: Sequence[Feature], losses: RowLosses, marked: Array) -> list[Array]:
    tables = [_empty(losses, 1, feature.size + 2) for feature in features]
    for rows, amounts in steps(losses, marked):
        zeros = np.zeros(len(amounts), np.uint8)
        for feature, table in zip(features, tables, strict=True):
            kernels.add_by_bins(zeros, feature.codes[rows], amounts, table)
    return [_by_sum(table)[:, 0] for table in tables]


class Histograms:
    """Of the rows that a mask marks, less those that are removed later."""

    def __init__(self, features: Sequence[Feature], losses: RowLosses, marked: Array) -> None:
        self._features, self._losses = features, losses
        self.singles = single_tables(features, losses, marked)
        categories = min(PAIRED_CATEGORIES, ALL_PAIRED_CATEGORIES // len(features))
        self.coarse = [
            CoarseBins.of(own, table[0], categories)
            for own, table in zip(features, self.singles, strict=True)
        ]
        # A column with one value would only repeat the other's slices.
        varied = [at for at, table in enumerate(self.singles) if np.count_nonzero(table[0]) > 1]
        self._pairs = {
            pair: _empty(losses, *(self.coarse[at].members.shape[1] for at in pair))
            for pair in combinations(varied, 2)
        }
        for step in steps(losses, marked):
            self._add_to_pairs(step)

    def _add_to_pairs(self, step: Step) -> None:
        own, pairs = zip(self._features, self.coarse, strict=True), [*self._pairs.items()]
        bins = [coarse.places.take(feature.codes[step.rows]) for feature, coarse in own]

        def add(part: slice) -> None:
            for (a, b), table in pairs[part]:
                kernels.add_by_bins(bins[a], bins[b], step.amounts, table)

        kernels.run_chunks(add, len(pairs), PAIRS_IN_TASK)

    def remove(self, marked: Array) -> None:
        for table, part in zip(
            self.singles, single_tables(self._features, self._losses, marked), strict=True
        ):
            table -= part
        for rows, amounts in steps(self._losses, marked):
            self._add_to_pairs(Step(rows, -amounts))

    def pair_sums(self) -> Iterator[tuple[int, int, Array]]:
        """For each pair of features, the three sums by the first's run and the second's."""
        for (a, b), table in self._pairs.items():
            yield a, b, self.coarse[a].members @ _by_sum(table) @ self.coarse[b].members.T
