"""What `Ranking.table` returns, and how it is shown."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fourfold.analysis.estimates import Estimate
from fourfold.analysis.report import first_model
from fourfold.analysis.reporting import report_of
from fourfold.arrays import Array, Values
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
from fourfold.version import __version__
from fourfold.views.document import Column, Figure, Medium, Paragraph, Section, TextTable
from fourfold.views.schema import SCHEMA, Json
from fourfold.views.tidy import Columns, Row, as_columns, as_rows
from fourfold.wording import numbers

RATES = ("alert_rate", "precision", "recall", "specificity")


class Gain(NamedTuple):
    threshold: float
    flagged: float
    found: float  # the positives among those
    rates: dict[str, Estimate]


def _gain(threshold: float, table: Confusion, level: float) -> Gain:
    """The rates are those that `evaluate` gives the table."""
    tally, aside = core_of(table), set_aside_of(table)
    options = Options(metrics=RATES, level=level, interval=None if aside.loose_elements else "auto")
    report = report_of(record_summary(Summaries(tally, set_aside=aside), options), options)
    estimates, (tp, fp, _, _) = first_model(report).estimates, tally.cells.tolist()
    return Gain(threshold, tp + fp, tp, {name: estimates[name] for name in RATES})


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
        self._cuts = [_gain(each, table_at(check_number("at", each)), level) for each in given.tolist()]

    def _json(self) -> Json:
        cuts = {"bins" if self._bins else "thresholds": as_rows(self._columns())}
        opening = {"schema": SCHEMA, "kind": "rank_table", "rows": self._rows, "level": self._level}
        return {**opening, **cuts, "version": __version__}

    def _columns(self) -> Columns:
        rows: list[Row] = []
        for at, cut in enumerate(self._cuts):
            row: Row = {}
            if self._bins:
                row = {"bin": at + 1} | {name: own.item(at) for name, own in self._bins._asdict().items()}
            row |= {"threshold": cut.threshold, "flagged": cut.flagged, "found": cut.found}
            for name, rate in cut.rates.items():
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
                ("threshold", "l", (numbers.exact(cut.threshold) for cut in cuts)),
                ("flagged", "r", (numbers.count(cut.flagged) for cut in cuts)),
                ("found", "r", (numbers.count(cut.found) for cut in cuts)),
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
        columns += [(name, "l", [Figure(cut.rates[name], (0, 1)) for cut in cuts]) for name in rates]
        table = TextTable.of_columns(columns, "grid")
        return [Section(table.titled(f"The ranking {title}", self._level), [table, Paragraph(key, "quiet")])]
