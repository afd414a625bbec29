"""The flags that cut rows into slices, and those that compare the slices with each other."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fourfold.cli.columns import is_column, named
from fourfold.cli.commands import flag, number
from fourfold.cli.flags import comma_lists
from fourfold.errors import InputError, joined, shown

if TYPE_CHECKING:
    from fourfold.inputs.binning import Binning
    from fourfold.results.evaluation import Evaluation
    from fourfold.sources import Table


GAPS = "Gaps between slices"


def slice_options(
    table: Table, by: list[str] | None, by_each: list[str] | None
) -> dict[str, list[str | Binning] | None]:
    return {
        "by": typed_columns(table, by or []) or None,
        "by_each": typed_columns(table, by_each or []) or None,
    }


def typed_columns(table: Table, typed: list[str]) -> list[str | Binning]:
    typed = [part for entry in typed for part in _parts(table, entry)]
    is_plain = {entry: ":" not in entry or is_column(table, entry) for entry in typed}
    named(table, [entry for entry in typed if is_plain[entry]])  # refuses a column that is named twice
    return [
        column
        for entry in typed
        for column in (named(table, [entry]) if is_plain[entry] else [_binning(table, entry)])
    ]


def _parts(table: Table, entry: str) -> list[str]:
    """In `sex,age:40,65,date:week`, a comma separates columns unless it lies among edges or in a format."""
    if found := re.fullmatch("(.*?)(:[^:%]*%.*)", entry):
        *others, last = _parts(table, found[1])
        return [entry] if is_column(table, entry) else [*others, last + found[2]]
    if ":" not in entry or is_column(table, entry) or is_column(table, entry.rpartition(":")[0]):
        return [entry]
    parts: list[str] = []
    for piece in entry.split(","):
        if parts and ":" in parts[-1] and ":" not in piece and not (piece and is_column(table, piece)):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
    return parts


def _binning(table: Table, typed: str) -> Binning:
    from fourfold.inputs.binning import UNITS, bins, period

    if found := re.fullmatch(f"(.*):({'|'.join(UNITS)})(?::(.*))?", typed, re.S):
        return period(table.resolve(found[1]), found[2], found[3])  # type: ignore[arg-type]
    name, _, rule = typed.rpartition(":")
    column = table.resolve(name)
    try:
        edges = int(rule) if rule.isdecimal() else [*map(number, rule.removesuffix(",").split(","))]
    except ValueError:
        raise InputError(
            f"Cannot read {shown(typed)}. After the colon come edges (40,65 or, for one edge, 65,), a number of "
            f"bins (4), or one of {joined(list(UNITS))}."
        ) from None
    return bins(column, edges)


@dataclass
class GapFlags:
    gaps: Annotated[
        list[str] | None, flag(GAPS, "METRIC", "Show each slice's metric minus the reference's. Repeatable.")
    ] = None
    reference: Annotated[
        list[str] | None,
        flag(GAPS, "VALUE", "That slice; with --by-each, COL=VALUE for each column. Default: the largest."),
    ] = None
    require_each_gap: Annotated[
        list[str] | None,
        flag(GAPS, "EXPR", "Exit with status 1 unless every gap meets this, such as 'fpr.high < 0.05'."),
    ] = None

    def metrics(self) -> list[str]:
        from fourfold.analysis.gates import parse

        return [*comma_lists(self.gaps), *(parse(text).metric for text in self.require_each_gap or [])]

    def check(self, has_slices: bool) -> None:
        if self.reference and not self.metrics():
            raise InputError("--reference is for gaps. Name their metric, such as --gaps recall.")
        if self.metrics() and not has_slices:
            raise InputError("Gaps lie between slices. Name their column with --by.")

    def added_to(self, result: Evaluation) -> Evaluation:
        from fourfold.results.evaluation import with_gaps

        return with_gaps(result, metrics, self.reference or []) if (metrics := self.metrics()) else result
