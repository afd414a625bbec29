"""The positive and negative mass at each distinct score, with what is needed to tell how they vary."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, DType
from fourfold.inputs.groups import ONE_GROUP, Groups, Segments
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import check_number, cutoff, sortable
from fourfold.inputs.sampling import Sampling, Strata, WeightRange
from fourfold.metrics.spans import Span, Spans
from fourfold.summaries.binary.tally import Labels, Tally, of_cells, tally_flags


class Members(NamedTuple):
    """The rows behind a table. Clusters, pairing and the bootstrap need them."""

    truth: Array
    blocks: Array  # each row's index among the distinct scores
    sampling: Sampling


class ScoreTable(NamedTuple):
    scores: Array  # distinct, highest first, in the input's dtype
    masses: Array  # a row for positives and a row for negatives: int64, or float64 if weighted
    norms: Array | None  # likewise, the root of the sum of squared weights; None if unweighted
    rows: int
    labels: Labels
    members: Members | None = None
    groups: Groups = ONE_GROUP  # of the blocks, where the tables of several groups lie end to end
    score_type: ScoreType = ScoreType.UNSTATED

    @property
    def clustered(self) -> bool:
        return self.members is not None and self.members.sampling.clustered

    @property
    def strata(self) -> Strata | None:
        return self.members and self.members.sampling.strata

    @property
    def keeps_rows(self) -> bool:
        """Clusters and strata need them."""
        return self.members is not None and self.members.sampling.clusters is not None

    @property
    def weighted(self) -> bool:
        return self.masses.dtype.kind == "f"

    def detached(self) -> ScoreTable:
        """Fit to hand out: with its rows only if its design needs them, and with no view of a caller's array."""
        if self.members is None or not self.keeps_rows:
            return self._replace(members=None)
        truth, blocks, sampling = self.members
        return self._replace(members=Members(truth.copy(), blocks, sampling.copy()))

    def weight_range(self) -> WeightRange | None:
        """As near as the table shows it: rows that share a score are taken to weigh alike."""
        if self.members is not None:
            truth, _, sampling = self.members
        elif self.norms is not None:
            negative, blocks = np.nonzero(self.norms)
            truth = 1 - negative
            sampling = Sampling.of_totals(self.masses[negative, blocks], self.norms[negative, blocks])
        else:
            return None
        return WeightRange.of(sampling, ONE_GROUP, {self.labels[0]: truth == 1, self.labels[1]: truth == 0})

    def spans(self) -> Spans:
        return Spans(self.scores, self.masses, self.groups, self.score_type)

    def outside_unit_range(self) -> str | None:
        """Says why the scores give no probabilities, or gives None if they could."""
        if self.score_type is not ScoreType.UNSTATED:
            return self.score_type.why_no_probabilities()
        low, high = self.scores[-1], self.scores[0]
        return None if low >= 0 and high <= 1 else f"the scores run from {low:.4g} to {high:.4g}"

    def blocks_from(self, threshold: float) -> int:
        """How many blocks are positive at a threshold in the user's units."""
        least = cutoff(self.score_type.turned(check_number("threshold", threshold)), self.scores.dtype)
        return bisect_left(range(len(self.scores)), True, key=lambda block: self.scores[block] < least)

    def split(self, blocks: int) -> Tally:
        """The table that calling the top blocks positive gives."""
        if self.members is not None and self.keeps_rows:
            called = (self.members.blocks < blocks).view(np.uint8)
            return tally_flags(self.members.truth, called, self.members.sampling, self.labels)
        cells = np.concatenate([self.masses[:, :blocks].sum(axis=1), self.masses[:, blocks:].sum(axis=1)])
        if self.norms is None:
            return Tally(cells, self.rows, self.labels)
        scale = kernels.unit_scale(cells.sum())
        sides = (self.norms[:, :blocks] * scale, self.norms[:, blocks:] * scale)
        squares = np.concatenate([np.einsum("ij,ij->i", side, side) for side in sides])
        return of_cells(cells, np.sqrt(squares) / scale, self.rows, self.labels)

    def squares(self, span: Span, blocks: slice | None = None) -> Array:
        """The sum of squared shares of the positives and of the negatives in each block of a span."""
        if self.norms is None:
            return span.masses * span.each(span.scale / span.whole**2)
        return np.square(self.norms[:, blocks or Spans.blocks(span)] * span.each(span.scale / span.whole))

    def resampled(self, sampling: Sampling) -> ScoreTable:
        """The table of a bootstrap replicate, with no new sort."""
        assert self.members is not None
        table = of_members(self.scores, self.members._replace(sampling=sampling), self.labels)
        drawn = np.flatnonzero(table.masses[0] + table.masses[1])
        norms = None if table.norms is None else table.norms.take(drawn, axis=1)
        masses = table.masses.take(drawn, axis=1)
        return self._replace(scores=self.scores[drawn], masses=masses, norms=norms, members=None)


def of_members(scores: Array, members: Members, labels: Labels) -> ScoreTable:
    size = len(scores)
    masses, norms = members.sampling.totals(members.blocks + np.where(members.truth, 0, size), 2 * size)
    norms = None if norms is None else norms.reshape(2, size)
    return ScoreTable(scores, masses.reshape(2, size), norms, members.sampling.rows, labels, members)


def table_with_members(truth: Array, scores: Array, sampling: Sampling, labels: Labels) -> ScoreTable:
    return of_places(truth, kernels.locate(sortable(scores)), scores.dtype, sampling, labels)


def of_places(
    truth: Array, places: kernels.Places, dtype: DType, sampling: Sampling, labels: Labels
) -> ScoreTable:
    return of_members(restored(places.scores, dtype), Members(truth, places.blocks, sampling), labels)


def tabulate(truth: Array, scores: Array, sampling: Sampling, labels: Labels) -> ScoreTable:
    rows, weights, counts, clusters = sampling[:4]
    if clusters is not None or (weights is not None and counts is not None):
        return table_with_members(truth, scores, sampling, labels)
    distinct, masses, norms = kernels.tabulate(truth, sortable(scores), sampling.masses)
    if counts is not None:
        masses, norms = masses.astype(np.int64), None
    return ScoreTable(restored(distinct, scores.dtype), masses, norms, rows, labels)


def restored(distinct: Array, dtype: DType) -> Array:
    """Floats go back to their own dtype, since a threshold is rounded to that."""
    return distinct.astype(dtype, copy=False).view(dtype) if dtype.kind == "f" else distinct


class RankOrder(NamedTuple):
    table: ScoreTable  # for measuring alone: its counts may be single bytes
    counts: Array | None = None  # how many positive and how many negative rows each block has
    order: Array | None = None  # the rows, block by block, with each block's positives first
    sampling: Sampling | None = None  # a copy, kept if there are clusters

    @classmethod
    def of_rows(
        cls,
        truth: Array,
        scores: Array,
        sampling: Sampling,
        score_type: ScoreType,
        labels: Labels = (None, None),
        groups: Groups = ONE_GROUP,
        with_order: bool = True,
    ) -> RankOrder:
        """Clusters always get the order."""
        with_order |= sampling.clusters is not None
        is_plain = sampling.weights is None and sampling.counts is None
        if not (with_order or is_plain) and groups is ONE_GROUP:
            table = tabulate(truth, scores, sampling, labels)
            return cls(table._replace(members=None, score_type=score_type))
        if groups is ONE_GROUP:
            ranked = kernels.rank(truth, sortable(scores), with_order)
        else:
            ranked = kernels.rank_runs(truth, sortable(scores), groups.starts, with_order or not is_plain)
            groups = Segments(ranked.starts, len(ranked.scores))
        masses, norms = ranked.counts, None
        if not is_plain:
            assert ranked.order is not None
            in_order = sampling.unclustered().take(ranked.order)
            masses, norms = in_order.totals(kernels.cells_in_order(masses), masses.size)
            masses, norms = masses.reshape(2, -1), None if norms is None else norms.reshape(2, -1)
        distinct = restored(ranked.scores, scores.dtype)
        table = ScoreTable(distinct, masses, norms, sampling.rows, labels, None, groups, score_type)
        return cls(table, ranked.counts, ranked.order)

    @classmethod
    def of_table(cls, table: ScoreTable) -> RankOrder:
        if table.members is None:
            return cls(table)
        truth, blocks, _ = table.members
        order, counts = kernels.order_by_code(2 * blocks + 1 - truth, 2 * len(table.scores))
        return cls(table, np.ascontiguousarray(counts.reshape(-1, 2).T), order)

    def kept(self, sampling: Sampling) -> RankOrder:
        """With what `summary` needs, and no view of a caller's array."""
        return RankOrder(self.table) if sampling.clusters is None else self._replace(sampling=sampling.copy())

    def summary(self) -> ScoreTable:
        """The table that is handed out."""
        if not (table := self.table).weighted:
            table = table._replace(masses=table.masses.astype(np.int64, copy=False))
        if self.sampling is None:
            return table
        assert self.counts is not None
        cells = np.empty(table.rows, np.int64)
        cells[self.order] = kernels.cells_in_order(self.counts)
        negative, blocks = np.divmod(cells, len(table.scores))
        return table._replace(members=Members((negative == 0).view(np.uint8), blocks, self.sampling))
