"""Sets a report in fixed-width text. Users' labels may be shortened to fit; numbers and metrics never are."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import IO, TypeAlias

from rich.cells import cell_len, chop_cells, set_cell_size

from fourfold.views.document import (
    Bullets,
    Cell,
    Paragraph,
    Section,
    TextTable,
    Tone,
    printable,
    short_names,
    text_blocks,
)

ANSI_STYLES: dict[Tone, str] = {"strong": "1", "quiet": "2", "good": "32", "bad": "1;31"}
USUAL_WIDTH, LEAST_WIDTH, PROSE_WIDTH = 80, 40, 100
Paint: TypeAlias = Callable[[str, Tone], str]
GAP = 2
# The widest that a column head may be; at 100 columns, the least that a row name is shortened to.
NAME_WIDTH = 28


def to_text(sections: Sequence[Section], stream: IO[str] | None = None) -> str:
    """Plain and 80 columns wide unless `stream` is a terminal, so that redirected output is the same anywhere."""
    is_terminal = stream is not None and stream.isatty()
    has_styles = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    width = shutil.get_terminal_size().columns if is_terminal or "COLUMNS" in os.environ else USUAL_WIDTH

    def paint(text: str, tone: Tone) -> str:
        return f"\x1b[{ANSI_STYLES[tone]}m{text}\x1b[0m" if has_styles and text and tone != "plain" else text

    return "\n".join(_lines(sections, max(width, LEAST_WIDTH), paint)).strip("\n")


def _lines(sections: Sequence[Section], width: int, paint: Paint) -> Iterator[str]:
    def wrapped(text: str, tone: Tone, indent: int = 0) -> list[str]:
        """By the cells that it takes on a screen, where textwrap would count characters."""
        lines, room = [""], min(width, PROSE_WIDTH) - indent
        for word in re.findall(r"\s*\S+", printable(text)):
            if cell_len(longer := lines[-1] + word) <= room:
                lines[-1] = longer
            else:
                lines += chop_cells(word.lstrip(), room)
        return [paint(line, tone) for line in lines if line]

    for section in sections:
        yield ""
        if section.title:
            yield from wrapped(section.title, "strong")
        for block in text_blocks(section.blocks):
            if isinstance(block, Paragraph):
                yield from wrapped(block.text, block.tone)
            elif isinstance(block, Bullets):
                yield from ("- " + "\n  ".join(wrapped(item, "plain", 2)) for item in block.items)
            else:
                yield from _table(block, width, paint)


def _table(table: TextTable, width: int, paint: Paint) -> Iterator[str]:
    rows = [
        [Cell(printable(text), aside, tone, drawn) for text, aside, tone, drawn in row]
        for row in (table.heads(), *table.cells())
    ]
    heads = short_names((head.text for head in rows[0]), NAME_WIDTH, _shortened)
    rows[0] = header = [
        Cell(head.text if head.is_metric else heads[head.text], drawn=head.drawn) for head in rows[0]
    ]
    inline = [
        [c._replace(text=f"{c.text} {c.aside}", aside="") if c.aside else c for c in row] for row in rows
    ]
    if _span(whole := _widths(inline)) <= width:
        rows = inline
    else:
        whole = _widths(rows)
    widths = [min(each, max(width - NAME_WIDTH - GAP, NAME_WIDTH)) for each in whole]
    widths[0] = min(whole[0], max(width - _span(widths[1:]) - GAP, NAME_WIDTH * width // 100))
    for at in (at for at, needed in enumerate(whole) if widths[at] < needed):
        widths[at] = max([widths[at], *(cell_len(row[at].text) for row in rows if row[at].is_metric)])
    # A label in one column must not pass for another in the next.
    texts = [cell.text for row in rows for cell in row]
    narrowed = {each for each, needed in zip(widths, whole, strict=True) if each < needed}
    names = {each: short_names(texts, each, _shortened) for each in narrowed}

    def line(cells: list[Cell], columns: list[int]) -> str:
        parts = []
        for at in columns:
            text = names.get(widths[at], {}).get(cells[at].text, cells[at].text)
            padding, painted = " " * (widths[at] - cell_len(text)), paint(text, cells[at].tone)
            parts.append(padding + painted if table.align[at] == "r" else painted + padding)
        return (" " * GAP).join(parts).rstrip()

    for number, columns in enumerate(_parts(widths, width)):
        yield "\n" * bool(number) + line(header, columns)
        yield paint("─" * _span([widths[column] for column in columns]), "quiet")
        for row in rows[1:]:
            yield line(row, columns)
            if any(row[column].aside for column in columns):
                yield line([Cell(cell.aside, tone="quiet") for cell in row], columns)


def _parts(widths: list[int], width: int) -> list[list[int]]:
    """The columns of each part of a table that is too wide. Every part repeats the first column."""
    parts = [[0]]
    for column in range(1, len(widths)):
        if parts[-1][1:] and _span([widths[each] for each in (*parts[-1], column)]) > width:
            parts.append([0])
        parts[-1].append(column)
    return parts


def _widths(rows: list[list[Cell]]) -> list[int]:
    return [
        max(map(cell_len, (text for cell in cells for text in (cell.text, cell.aside))))
        for cells in zip(*rows, strict=True)
    ]


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)


def _shortened(text: str, width: int) -> str:
    """Without its middle, since long names tend to differ at one end or the other."""
    if cell_len(text) <= width:
        return text
    tail = text[len(text) - width // 3 :]
    return set_cell_size(text, width - 1 - cell_len(tail)).rstrip() + "…" + tail
