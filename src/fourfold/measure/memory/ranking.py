"""The score metrics of one binary ranking in each group, and the rows' influence on them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.spans import ScoreMetric, Span, Spans
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.uncertainty.influence import first_pass, span_variances
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes
from fourfold.uncertainty.units import Units, class_variances


class MeasuredRanking:
    def __init__(self, metrics: Sequence[ScoreMetric], table: ScoreTable, sizes: Sizes) -> None:
        self._table, self._sizes, self._spans = table, sizes, table.spans()
        self.terms = {found.metric.name: found for found in first_pass(metrics, self._spans)}

    def influence(self, name: str) -> Array:
        """Of each row, so the table must have kept its members. It means nothing where the value is not finite."""
        assert self._table.members is not None
        by_block = np.empty((len(self._table.scores), 2))

        def fill(span: Span) -> None:
            blocks = Spans.blocks(span)
            by_block[blocks, 1], by_block[blocks, 0] = self.terms[name].influence(span, self._sizes)

        self._spans.map(fill)
        return by_block.reshape(-1)[2 * self._table.members.blocks + self._table.members.truth]

    def statistics(self, units: Units, mass: Array, with_variances: bool = True) -> dict[str, Statistic]:
        variances = self._variances(units) if with_variances and self.terms else [None] * len(self.terms)
        pairs = zip(self.terms.items(), variances, strict=True)
        return {name: found.statistic(self._sizes, mass, own) for (name, found), own in pairs}

    def _variances(self, units: Units) -> list[Array]:
        table, found = self._table, list(self.terms.values())
        if table.members is None or units.clusters is None:
            by_span = self._spans.map(
                lambda span: span_variances(found, span, self._sizes, table.squares(span))
            )
            return list(np.sum(by_span, axis=0))
        with np.errstate(all="ignore"):
            by_class = (units.sums_by_class(self.influence(name), table.members.truth) for name in self.terms)
            return [class_variances(*sums, units.unit_groups) for sums in by_class]
