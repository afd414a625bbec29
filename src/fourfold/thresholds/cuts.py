"""Reads a ranking at its cuts: with none of its blocks called positive, one, two, and so on to all.

It is read a span at a time, so the same search serves a table in memory and ranges on disk or on Spark.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import dot
from fourfold.inputs.sampling import WeightRange
from fourfold.metrics.counts import mask
from fourfold.metrics.spans import SPAN_BLOCKS
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.table_curves import running_cells
from fourfold.summaries.binary.tally import Tally
from fourfold.uncertainty import guarantees
from fourfold.uncertainty.guarantees import Evidence
from fourfold.uncertainty.spread import cluster_grams
from fourfold.uncertainty.tables import missed_in_cells

T = TypeVar("T")
Formula = Callable[[Array, Array, Array, Array], Array]  # of TP, FP, FN and TN
# Values that differ by less than this part of their size differ by rounding alone.
ROUNDING = 1e-12


class CutSpan(NamedTuple):
    """Consecutive cuts, and the scaled table at each."""

    first: int
    cells: Array  # a row for each of TP, FP, FN and TN

    @property
    def cuts(self) -> Array:
        return np.arange(self.first, self.first + self.cells.shape[1])

    def values(self, formula: Formula) -> Array:
        with np.errstate(all="ignore"):
            return formula(*self.cells)


class Cuts(ABC):
    """Making one reads every span once. A function that is given to it may run on another machine."""

    def __init__(self, spans: int, mass: float, clustered: bool) -> None:
        scale = self.scale = kernels.unit_scale(mass)
        self.clustered = clustered

        def outline(_: int, table: ScoreTable) -> tuple[int, ScoreTable, Array, float]:
            total = _merged(table, np.array([size := len(table.scores)]), scale)
            return size, total, _extremes(table, scale), table.scores.item(0)

        sizes, self._totals, extremes, tops = zip(*self.read(outline, range(spans)), strict=True)
        self.starts = np.cumsum([0, *sizes])  # the cut before each span, and the last
        self.highest_score = tops[0]
        self.blocks = int(self.starts[-1])
        self.by_span = _joined(self._totals)  # with a block for each span
        self.heaviest, per_lightest = np.max(extremes, axis=0)  # of the scaled weights, in each class
        self.lightest = 1 / np.where(per_lightest > 0, per_lightest, np.nan)

    @abstractmethod
    def read(self, read: Callable[[int, ScoreTable], T], numbers: Sequence[int]) -> list[T]:
        """What is read from each of these spans, given its number and its blocks. The numbers rise."""

    @abstractmethod
    def cluster_grams(self, cuts: Array, scale: float) -> Array:
        """At each of these rising cuts, of the masses times `scale`."""

    @abstractmethod
    def tally(self, cut: int) -> Tally: ...

    def spans_with(self, cuts: Array) -> list[int]:
        return np.unique(np.searchsorted(self.starts[1:], cuts)).tolist()

    def map(self, read: Callable[[CutSpan], T], numbers: Sequence[int]) -> list[T]:
        starts, scale = self.starts, self.scale
        around = running_cells(self.by_span.masses * scale)

        def read_span(number: int, table: ScoreTable) -> T:
            cells = running_cells(table.masses * scale).T
            cells[:2] += around[number, :2, None]
            cells[2:] += around[number + 1, 2:, None]
            # The cut before a span belongs to the span above.
            skip = min(number, 1)
            return read(CutSpan(int(starts[number]) + skip, cells[:, skip:]))

        return self.read(read_span, numbers)

    def coarse(self, cuts: Array) -> tuple[ScoreTable, Array]:
        """A short table that can still be cut at each of these cuts, and the cuts that they become there.

        Each of its blocks stands at the lowest of the scores that were merged into it.
        """
        starts, scale, ends = self.starts, self.scale, np.union1d(cuts, self.starts)

        def merge(number: int, table: ScoreTable) -> ScoreTable:
            first, last = np.searchsorted(ends, starts[number : number + 2])
            return _merged(table, ends[first + 1 : last + 1] - starts[number], scale)

        opened = self.spans_with(np.setdiff1d(cuts, starts))
        parts = dict(enumerate(self._totals)) | dict(zip(opened, self.read(merge, opened), strict=True))
        return _joined([*parts.values()]), np.searchsorted(ends, cuts)


def _merged(table: ScoreTable, ends: Array, scale: float) -> ScoreTable:
    starts, norms = np.append(0, ends[:-1]), table.norms
    if norms is not None:
        norms = np.sqrt(np.add.reduceat(np.square(norms * scale), starts, axis=1)) / scale
    masses = np.add.reduceat(table.masses, starts, axis=1)
    return table._replace(scores=table.scores[ends - 1], masses=masses, norms=norms, members=None)


def _joined(tables: Sequence[ScoreTable]) -> ScoreTable:
    norms = [table.norms for table in tables if table.norms is not None]
    return tables[0]._replace(
        scores=np.concatenate([table.scores for table in tables]),
        masses=np.hstack([table.masses for table in tables]),
        norms=np.hstack(norms) if norms else None,
    )


def _extremes(table: ScoreTable, scale: float) -> Array:
    """Each class's heaviest weight, and one over its lightest. Rows that share a score are taken to weigh alike."""
    if table.norms is None:
        return np.full((2, 2), [[scale], [1 / scale]])
    with np.errstate(all="ignore"):
        weights = table.norms * scale * (table.norms / table.masses)
        return np.nan_to_num([weights, 1 / weights], posinf=0).max(axis=-1)


class TableCuts(Cuts):
    """Of a table in memory."""

    def __init__(self, table: ScoreTable) -> None:
        self._table = table
        super().__init__(-(-len(table.scores) // SPAN_BLOCKS), table.masses.sum(), table.clustered)

    def read(self, read: Callable[[int, ScoreTable], T], numbers: Sequence[int]) -> list[T]:
        table = self._table

        def read_span(at: int) -> T:
            part = slice(numbers[at] * SPAN_BLOCKS, (numbers[at] + 1) * SPAN_BLOCKS)
            norms = None if table.norms is None else table.norms[:, part]
            span = table._replace(scores=table.scores[part], masses=table.masses[:, part], norms=norms)
            return read(numbers[at], span)

        return kernels.run(read_span, len(numbers)) if numbers else []

    def cluster_grams(self, cuts: Array, scale: float) -> Array:
        assert self._table.members is not None
        truth, blocks, sampling = self._table.members
        masses = scale if sampling.masses is None else sampling.masses * scale
        first_calls = np.arange(len(cuts) + 1).repeat(np.diff([0, *cuts, self.blocks])).take(blocks)
        shares = np.array([masses * truth, masses * (1 - truth)])
        return cluster_grams(np.asarray(sampling.clusters), first_calls, shares, len(cuts))

    def tally(self, cut: int) -> Tally:
        return self._table.split(cut)


def evidence_at(cuts: Cuts, good_cells: str, bad_cells: str, wanted: Array) -> Evidence:
    """What the rows say about the proportion good / (good + bad), at a few thousand cuts in any order."""
    (table, places), sides = cuts.coarse(wanted), (mask(good_cells), mask(bad_cells))
    scale, unseen = cuts.scale if table.weighted else 1.0, np.ones(len(wanted))
    cells = squares = running_cells(table.masses * scale)[places]
    if table.norms is not None and (norms := cuts.by_span.norms) is not None:
        masses = cuts.by_span.masses.sum(axis=1) * scale
        typical = np.square(norms * scale).sum(axis=1) / np.where(masses > 0, masses, np.nan)
        tail = np.nanmax(WeightRange(masses, typical, cuts.heaviest, {}).tail)
        squares = running_cells(np.square(table.norms * scale))[places]
        unseen = (missed_in_cells(cells, squares, np.divide(*cuts.lightest)) * sides[1]).max(axis=1) * tail
    good, bad, good_squares, bad_squares = (dot(each, side) for each in (cells, squares) for side in sides)
    found = Evidence(good, bad, good_squares, bad_squares, unseen)
    if not cuts.clustered:
        return found
    rising, order = np.unique(wanted, return_inverse=True)
    products = np.einsum("si,cij,tj->stc", sides, cuts.cluster_grams(rising, scale)[order], sides)
    return found.in_clusters(products[0, 0], products[1, 1], products[0, 1])


def grid(cuts: Cuts) -> Array:
    """Every cut if they are few. Otherwise both ends, and those at which TP takes even and geometric steps."""
    steps, starts, reached = guarantees.STEPS, cuts.starts, np.cumsum(cuts.by_span.masses[0])
    if cuts.blocks < 2 * steps:
        return np.arange(cuts.blocks + 1)
    top = int((reached > 0).argmax())
    [first] = cuts.read(lambda _, table: table.masses[0, (table.masses[0] > 0).argmax()], [top])
    wanted = np.append(np.linspace(first, reached[-1], steps), np.geomspace(first, reached[-1], steps))
    # How sums of weights round must not decide which cut reaches a step.
    wanted = np.minimum(wanted, reached[-1]) * (1 - ROUNDING * cuts.by_span.weighted)
    owners = np.searchsorted(reached, wanted)
    within = wanted - np.append(0, reached)[owners]

    def find(number: int, table: ScoreTable) -> Array:
        return starts[number] + 1 + np.searchsorted(np.cumsum(table.masses[0])[:-1], within[owners == number])

    return np.unique(np.concatenate([[0, cuts.blocks], *cuts.read(find, np.unique(owners).tolist())]))
