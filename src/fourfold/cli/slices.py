"""Turns what was typed for --by and --by-each into columns, bins and periods."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fourfold.cli.columns import is_column, named
from fourfold.cli.commands import number
from fourfold.errors import InputError, joined, shown

if TYPE_CHECKING:
    from fourfold.inputs.binning import Binning
    from fourfold.sources import Table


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
