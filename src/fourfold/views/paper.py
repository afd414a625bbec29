"""Sets any result's tables as a journal prints them: readable names, and "0.81 (0.80 to 0.83)"."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import cast

from fourfold.views.document import Block, Cell, Figure, Paragraph, Section, TextTable, text_blocks
from fourfold.wording import numbers
from fourfold.wording.labels import metric_title

_LEFT_OUT = ("no skill", "ideal")
# Other heads are the user's own names of models, classes and columns, which keep their case.
_OUR_HEADS = {
    *("metric", "value", "difference", "gap", "p", "class", "label", "subgroup", "slice", "rest"),
    *("support", "rows", "positives", "negatives", "clusters", "queries", "size", "margin", "power"),
    *("model", "rank", "behind", "contender", "weighted support", "weighted positives", "each cluster"),
    *("questions", "entities"),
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
    # The columns of a table of differences are read across, so they share their decimals.
    everything = [cell for row in rows for cell in row] * (table.look == "differences")
    texts = [_column([row[n] for row in rows], everything, heads[n].text) for n in columns]
    return TextTable(header, list(zip(*texts, strict=True)), align)


def _head(head: Cell, table: TextTable) -> str:
    return head.text.capitalize() if head.text in _OUR_HEADS and table.look != "matrix" else _words(head)


def _words(cell: Cell) -> str:
    return f"{metric_title(cell.text) if cell.is_metric else cell.text} {cell.aside}".rstrip()


def _setting_digits(figures: tuple[float, float, float]) -> tuple[float, float, float]:
    """A value that its interval cannot tell from 0 calls for no digits of its own."""
    _, low, high = figures
    return (max(-low, high), low, high) if low < 0 < high else figures


def _limits(cell: Cell) -> tuple[float, float, float]:
    found = cast(Figure, cell.drawn).found
    return found.value, found.low, found.high


def _column(cells: list[Cell], beside: list[Cell], head: str) -> list[str]:
    if head.startswith("weighted ") and all(re.fullmatch(r"[\d,.]*", cell.text) for cell in cells):
        return [cell.text and _fixed(float(cell.text.replace(",", "")), 1) for cell in cells]
    figures = [_setting_digits(_limits(cell)) for cell in (*cells, *beside) if _is_figure(cell)]
    places = numbers.shared_places(figures, 2)
    return [_figure(cell, places) if _is_figure(cell) else _words(cell) for cell in cells]


def _figure(cell: Cell, places: int) -> str:
    value, low, high = (_fixed(each, places) for each in _limits(cell))
    return value + f" ({low} to {high})" * (low != numbers.UNDEFINED) + ", worse" * (cell.tone == "bad")


def _fixed(value: float, places: int) -> str:
    text = f"{value:z,.{places}f}" if abs(value) < 1e9 else numbers.number(value)
    return text.replace("-", "−").replace("inf", "∞")
