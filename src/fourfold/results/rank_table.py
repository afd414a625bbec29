"""What `Ranking.table` returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fourfold.errors import counted
from fourfold.results.result import Result
from fourfold.summaries.binary.rank_table import RankBins
from fourfold.version import __version__
from fourfold.wording import numbers

if TYPE_CHECKING:
    from fourfold.views.document import Medium, Section
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns


class RankTable(Result):
    """A ranking in bins of equal size, such as deciles. Print it, or take its columns as a frame."""

    def __init__(self, bins: RankBins, asked: int) -> None:
        self._bins, self._asked = bins, asked

    def _columns(self) -> Columns:
        found = {
            name: [None if x != x else x for x in own.tolist()] for name, own in self._bins._asdict().items()
        }
        return {"bin": list(range(1, len(self._bins.rows) + 1)), **found}

    def _json(self) -> Json:
        from fourfold.views.schema import SCHEMA

        columns = self._columns()
        bins = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        rows = self._bins.rows.sum().item()
        return {"schema": SCHEMA, "kind": "rank_table", "rows": rows, "bins": bins, "version": __version__}

    def _sections(self, medium: Medium) -> list[Section]:
        from fourfold.views.document import Paragraph, Section, TextTable

        found = self._bins
        columns = {
            "bin": map(str, range(1, len(found.rows) + 1)),
            "threshold": map(numbers.number, found.threshold.tolist()),
            "rows": map(numbers.count, found.rows.tolist()),
            "events": map(numbers.count, found.events.tolist()),
            "rate": map(numbers.number, found.event_rate.tolist()),
            "mean score": map(numbers.number, found.mean_score.tolist()),
            "lift": (numbers.number(lift, 2) for lift in found.lift.tolist()),
            "recall": (numbers.number(recall, 3) for recall in found.recall.tolist()),
            "KS": (numbers.number(gap, 3) for gap in found.ks.tolist()),
        }
        table = TextTable(list(columns), list(zip(*columns.values(), strict=True)), "l" + "r" * 8)
        key = "Recall and KS are of a bin together with those above it."
        if len(found.rows) < self._asked:
            key += f" Rows of one score stay together, which leaves fewer than {self._asked:,} bins."
        return [
            Section(f"The ranking in {counted(len(found.rows), 'bin')}", [table, Paragraph(key, "quiet")])
        ]
