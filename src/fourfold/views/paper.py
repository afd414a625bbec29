"""Sets any result's tables as a journal prints them: readable names, and "0.81 (0.80 to 0.83)"."""

from __future__ import annotations

import math
from collections.abc import Sequence

from fourfold.views.document import Block, Cell, Figure, Paragraph, Section, Term, TextTable, text_blocks
from fourfold.wording import numbers
from fourfold.wording.labels import metric_title

# Columns that a paper gives in its methods, or not at all
_LEFT_OUT = ("no skill", "method")
# Other heads are the user's own names of models, classes and columns, which keep their case.
_OUR_HEADS = {
    *("metric", "value", "difference", "gap", "p", "class", "label", "subgroup", "slice", "rest"),
    *("support", "rows", "positives", "negatives", "clusters", "queries", "size", "margin", "power"),
    *("model", "rank", "behind", "contender"),
}


def for_paper(sections: Sequence[Section]) -> list[Section]:
    return [
        section._replace(blocks=[_block(each) for each in text_blocks(section.blocks)])
        for section in sections
    ]


def _block(block: Block) -> Block:
    if isinstance(block, Paragraph):
        return block._replace(tone="plain")
    return _table(block) if isinstance(block, TextTable) else block


def _is_figure(cell: Cell) -> bool:
    return isinstance(cell.drawn, Figure) and cell.drawn.numbers


def _table(table: TextTable) -> TextTable:
    heads, rows, level = table.heads(), table.cells(), ""
    columns = []
    for number, head in enumerate(heads):
        # The figure before a column of intervals takes them into its own cell.
        if head.text.endswith("% interval") and any(_is_figure(row[number - 1]) for row in rows):
            level = f" ({head.text.removesuffix(' interval')} CI)"
        elif not (head.text in _LEFT_OUT and table.look in ("cards", "differences")):
            columns.append(number)
    header = [_head(heads[n], table) + level * any(_is_figure(row[n]) for row in rows) for n in columns]
    align = "".join("l" if any(_is_figure(row[n]) for row in rows) else table.align[n] for n in columns)
    return TextTable(header, [_row([row[n] for n in columns], table) for row in rows], align)


def _head(head: Cell, table: TextTable) -> str:
    return head.text.capitalize() if head.text in _OUR_HEADS and table.look != "matrix" else _words(head)


def _words(cell: Cell) -> str:
    if isinstance(cell.drawn, Term) and cell.drawn.role == "metric":
        return metric_title(cell.text)
    return f"{cell.text} {cell.aside}".rstrip()


def _setting_digits(figures: tuple[float, float, float]) -> tuple[float, float, float]:
    """A value that its interval cannot tell from 0 calls for no digits of its own."""
    _, low, high = figures
    return (max(-low, high), low, high) if low < 0 < high else figures


def _row(row: list[Cell], table: TextTable) -> list[str]:
    figures = {
        n: cell.drawn for n, cell in enumerate(row) if isinstance(cell.drawn, Figure) and _is_figure(cell)
    }
    limits = {n: (each.found.value, each.found.low, each.found.high) for n, each in figures.items()}
    texts = [_words(cell) for cell in row]
    for number, (value, low, high) in limits.items():
        # A row of differences is all of one metric.
        together = limits.values() if table.look == "differences" else [limits[number]]
        places = numbers.shared_places(map(_setting_digits, together), 2)
        shown = [
            numbers.number(each, places).replace("-", "−").replace("inf", "∞")
            for each in (round(value, places) if low < 0 < high else value, low, high)
        ]
        texts[number] = shown[0] if math.isnan(low) else "{} ({} to {})".format(*shown)
        texts[number] += ", worse" * (row[number].tone == "bad")
    return texts
