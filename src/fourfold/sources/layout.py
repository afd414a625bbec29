"""Finds the delimiter and the header row in the first lines of a text table.

DuckDB's sniffer is not used for this: given a few ragged rows it skips the header and the rows after
it as a title, given one short row it picks a wrong delimiter, and it takes apostrophes for quotes.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fourfold.errors import InputError, shown
from fourfold.sources.names import usual_role

HEAD_LINES = 200
# In order of preference, where two fit equally well: commas also occur inside numbers and titles.
_DELIMITERS = "\t;|,"
_TITLE_ROWS = 50
_TOTAL = re.compile("(grand )?totals?|sum|summe|gesamt|average|mean|合计|总计|合計|平均", re.I)
_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?%?")

Row = list[str]


class Layout(NamedTuple):
    delimiter: str
    # What precedes a quote inside a quoted value: another quote or, as Spark writes it, a backslash.
    escape: str
    above: list[Row]
    header: Row
    below: list[Row]


def records(lines: Iterable[str], delimiter: str, escape: str, *, strict: bool = False) -> Iterator[Row]:
    # The module's limit is 128 kB, and a language model's answer can be longer.
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    return csv.reader(
        lines,
        delimiter=delimiter,
        escapechar=None if escape == '"' else escape,
        skipinitialspace=True,
        strict=strict,
    )


def find_layout(lines: list[str]) -> Layout:
    layouts = [_layout(lines, d) for d in _DELIMITERS if d == "," or any(d in line for line in lines)]
    best = max(layouts, key=_fit)
    if len(best.header) == 1 and _fit(spaced := _layout(lines, " "))[1] == len(best.below) + 1:
        return spaced
    return best


def _layout(lines: list[str], delimiter: str) -> Layout:
    backslashed = any('\\"' in line for line in lines) and not _is_regular(lines, delimiter, '"')
    escape = "\\" if backslashed and _is_regular(lines, delimiter, "\\") else '"'
    rows = [[cell.strip() for cell in row] for row in records(lines, delimiter, escape)]
    at = header_row(rows)
    return Layout(delimiter, escape, rows[:at], rows[at], rows[at + 1 :])


def _is_regular(lines: list[str], delimiter: str, escape: str) -> bool:
    """Whether no quote is misplaced. The lines may well end inside a quoted value."""
    try:
        list(records(lines, delimiter, escape, strict=True))
    except csv.Error as error:
        return "end of data" in str(error)
    return True


def _fit(layout: Layout) -> tuple[bool, int]:
    width = len(layout.header)
    if width < 2:
        return False, 0
    return usual_names(layout.header) >= 2, 1 + sum(len(row) == width for row in layout.below)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def extent(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def usual_names(row: Row) -> int:
    return len({role for cell in row if len(cell) < 40 and (role := usual_role(cell))})


def refuse_total(file: str, layout: Layout, last: Row) -> None:
    """A spreadsheet's closing row of sums would otherwise count as one more case."""
    filled = [(at, cell.strip()) for at, cell in enumerate(last[: len(layout.header)]) if cell.strip()]
    if len(filled) < 2 or not _TOTAL.fullmatch(filled[0][1].rstrip(":")):
        return
    (at, word), *sums = filled
    column = [row[at] for row in layout.below if len(row) > at]
    among_classes = usual_role(layout.header[at]) and not any(map(is_number, column))
    if all(is_number(cell) for _, cell in sums) and column.count(word) <= 1 and not among_classes:
        raise InputError(f"The last row of {file} ({shown(word)}) sums up the others. Remove it.")


def _starts_table(rows: list[Row]) -> bool:
    return [any(map(is_number, row)) for row in rows] == [False, True]


def header_row(rows: list[Row]) -> int:
    """The position of the row that names the columns. Only rows that cannot be data are passed over."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    tabular = [index for index in filled[:_TITLE_ROWS] if sum(map(bool, rows[index])) >= 2]
    if not tabular:
        return filled[0] if filled else 0
    usual = Counter(extent(rows[index]) for index in filled if index >= tabular[0])
    width = max(usual, key=lambda cells: (usual[cells], cells))
    wide = next((index for index in tabular if extent(rows[index]) >= width), tabular[0])
    named = next((index for index in tabular if usual_names(rows[index]) >= 2), None)
    # A title can be as wide as the table ("Model A, second run"), but it does not name its columns.
    if named is not None and (named <= wide or (named - wide <= 5 and not usual_names(rows[wide]))):
        return named
    after = next((index for index in tabular if index > wide), wide)
    # Nor is it followed by an empty row, a row of words and a row with numbers.
    if after > wide + 1 and not usual_names(rows[wide]) and _starts_table(rows[after : after + 2]):
        return after
    return tabular[0] if any(map(is_number, rows[wide])) and not usual_names(rows[wide]) else wide
