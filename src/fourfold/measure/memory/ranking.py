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
from fourfold.uncertainty.units import Units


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
        if not (with_variances and self.terms):
            return {name: found.statistic(self._sizes, mass, None) for name, found in self.terms.items()}
        table, terms = self._table, list(self.terms.values())
        by_span = self._spans.map(lambda span: span_variances(terms, span, self._sizes, table.squares(span)))
        found = {}
        for (name, own), variances in zip(self.terms.items(), np.sum(by_span, axis=0), strict=True):
            with np.errstate(all="ignore"):
                squares = None if units.clusters is None else units.squares(self.influence(name))
            found[name] = own.statistic(self._sizes, mass, variances, squares)
        return found
