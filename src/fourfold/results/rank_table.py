"""What `Ranking.table` returns, and how it is shown."""

from collections.abc import Callable

import numpy as np

from fourfold.analysis.details import Cells
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.models import analyses
from fourfold.arrays import Array, Values, concatenated
from fourfold.errors import InputError, counted, option
from fourfold.inputs.containers import as_column
from fourfold.inputs.numbers import as_numbers, check_number
from fourfold.measure.memory.record import record_summary
from fourfold.options import Options
from fourfold.results.confusion import Confusion
from fourfold.results.result import Result
from fourfold.results.summary import core_of, set_aside_of
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.table_curves import rank_bins
from fourfold.summaries.bundle import Summaries
from fourfold.views.document import Column, Figure, Medium, Paragraph, Section, TextTable
from fourfold.views.schema import Json, stamped
from fourfold.views.tidy import Columns, Row, as_columns, as_rows
from fourfold.wording import numbers

RATES = ("alert_rate", "precision", "recall", "specificity")


def _rates(tables: list[Confusion], level: float) -> list[dict[str, Estimate]]:
    """Those that `evaluate` gives each table. They are analysed together, as the groups of one record."""
    aside = set_aside_of(tables[0])
    options = Options(metrics=RATES, level=level, interval=None if aside.loose_elements else "auto")
    records = [record_summary(Summaries(core_of(table), set_aside=aside), options) for table in tables]
    record = records[0]._replace(whole=concatenated([each.whole for each in records]))
    return [*map(analyses(record, record.whole, options)[""].estimates, range(len(tables)))]


class RankTable(Result):
    """A ranking in bins of equal size, or at several thresholds. Print it, or take its columns as a frame."""

    def __init__(
        self,
        table: ScoreTable,
        table_at: Callable[[float], Confusion],
        bins: int | None,
        at: Values,
        level: float,
        means: Array | None = None,
    ) -> None:
        if bins is not None and at is not None:
            raise InputError(f"Give {option('bins')} or {option('at')}, and not both.")
        self._rows, self._level, self._asked = table.masses.sum().item(), level, 10 if bins is None else bins
        self._bins = rank_bins(table, self._asked, means) if at is None else None
        given = (
            self._bins.threshold
            if self._bins
            else as_numbers(as_column([at] if np.isscalar(at) else at, option("at")))
        )
        if not len(given):
            raise InputError(f"{option('at')} needs one or more thresholds.")
        tallies = [table_at(check_number("at", each)) for each in given.tolist()]
        cells = (Cells(*core_of(each).cells.tolist()) for each in tallies)
        self._cuts = [*zip(given.tolist(), cells, _rates(tallies, level), strict=True)]

    def _json(self) -> Json:
        cuts = {"bins" if self._bins else "thresholds": as_rows(self._columns())}
        return stamped("rank_table", {"rows": self._rows, "level": self._level, **cuts})

    def _columns(self) -> Columns:
        rows: list[Row] = []
        for at, (threshold, table, rates) in enumerate(self._cuts):
            row: Row = {}
            if self._bins:
                row = {"bin": at + 1} | {name: own.item(at) for name, own in self._bins._asdict().items()}
            row |= {"threshold": threshold, "flagged": table.tp + table.fp, "found": table.tp}
            for name in RATES:
                rate = rates[name]
                row |= {name: rate.value, f"{name}_low": rate.low, f"{name}_high": rate.high}
            rows.append(row)
        return as_columns(rows)

    def _sections(self, medium: Medium) -> list[Section]:
        cuts, size = self._cuts, "rows" if isinstance(self._rows, int) else "weighted cases"
        columns: list[Column]
        if (bins := self._bins) is None:
            title, rates = f"at {counted(len(cuts), 'threshold')}", ["precision", "recall", "specificity"]
            key = f"The {size} flagged are those at a threshold or beyond it, of {numbers.count(self._rows)} in all."
            key += " Those found are the positives among them."
            columns = [
                ("threshold", "l", (numbers.exact(threshold) for threshold, _, _ in cuts)),
                ("flagged", "r", (numbers.count(own.tp + own.fp) for _, own, _ in cuts)),
                ("found", "r", (numbers.count(own.tp) for _, own, _ in cuts)),
            ]
        else:
            title, rates = f"in {counted(len(cuts), 'bin')}", ["recall"]
            key = "KS and recall are of a bin together with those above it."
            if len(cuts) < self._asked:
                key += f" Rows of one score stay together, which leaves fewer than {self._asked:,} bins."
            columns = [
                ("bin", "l", map(str, range(1, len(cuts) + 1))),
                ("threshold", "r", map(numbers.number, bins.threshold.tolist())),
                (size, "r", map(numbers.count, bins.rows.tolist())),
                ("events", "r", map(numbers.count, bins.events.tolist())),
                ("rate", "r", map(numbers.number, bins.event_rate.tolist())),
                ("mean score", "r", map(numbers.number, bins.mean_score.tolist())),
                ("lift", "r", (numbers.number(lift, 2) for lift in bins.lift.tolist())),
                ("KS", "r", (numbers.number(gap, 3) for gap in bins.ks.tolist())),
            ]
        columns += [(name, "l", [Figure(own[name], (0, 1)) for _, _, own in cuts]) for name in rates]
        table = TextTable.of_columns(columns, "grid")
        return [Section(table.titled(f"The ranking {title}", self._level), [table, Paragraph(key, "quiet")])]
