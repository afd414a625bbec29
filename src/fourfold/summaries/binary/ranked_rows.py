"""Rows in order of their scores. Sums by cluster and differences between models follow that order."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import ONE_GROUP, Groups, Segments
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.summaries.binary.score_table import Members, ScoreTable, restored, tabulate
from fourfold.summaries.merging import Labels


class RankedRows(NamedTuple):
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
    ) -> RankedRows:
        """Clusters always get the order."""
        with_order |= sampling.clusters is not None
        is_plain = sampling.weights is None and sampling.counts is None
        if not (with_order or is_plain) and groups is ONE_GROUP:
            return cls(
                tabulate(truth, scores, sampling, labels)._replace(members=None, score_type=score_type)
            )
        if groups is ONE_GROUP:
            ranked = kernels.rank(truth, sortable(scores), with_order)
        else:
            ranked = kernels.rank_runs(truth, sortable(scores), groups.starts, with_order or not is_plain)
            groups = Segments(ranked.starts, len(ranked.scores))
        masses, norms = ranked.counts, None
        if not is_plain:
            assert ranked.order is not None
            masses, norms = (
                sampling.unclustered().take(ranked.order).totals(kernels.cells_in_order(masses), masses.size)
            )
            masses, norms = masses.reshape(2, -1), None if norms is None else norms.reshape(2, -1)
        table = ScoreTable(
            restored(ranked.scores, scores.dtype),
            masses,
            norms,
            sampling.rows,
            labels,
            None,
            groups,
            score_type,
        )
        return cls(table, ranked.counts, ranked.order)

    @classmethod
    def of_table(cls, table: ScoreTable) -> RankedRows:
        if table.members is None:
            return cls(table)
        order, counts = kernels.order_by_code(
            2 * table.members.blocks + 1 - table.members.truth, 2 * len(table.scores)
        )
        return cls(table, np.ascontiguousarray(counts.reshape(-1, 2).T), order)

    def kept(self, sampling: Sampling) -> RankedRows:
        """With what `summary` needs, and no view of a caller's array."""
        return (
            RankedRows(self.table) if sampling.clusters is None else self._replace(sampling=sampling.copy())
        )

    def summary(self) -> ScoreTable:
        """The table that is handed out."""
        table = (
            self.table
            if self.table.weighted
            else self.table._replace(masses=self.table.masses.astype(np.int64, copy=False))
        )
        if self.sampling is None:
            return table
        assert self.counts is not None
        cells = np.empty(table.rows, np.int64)
        cells[self.order] = kernels.cells_in_order(self.counts)
        negative, blocks = np.divmod(cells, len(table.scores))
        return table._replace(members=Members((negative == 0).view(np.uint8), blocks, self.sampling))
