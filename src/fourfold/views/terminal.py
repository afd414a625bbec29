"""Sets a report in fixed-width text. Users' labels may be shortened to fit; numbers and metrics never are."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator, Sequence
from typing import IO, TypeAlias

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.style import Style
from rich.text import Text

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

STYLES: dict[Tone, str] = {"plain": "", "strong": "bold", "quiet": "dim", "good": "green", "bad": "bold red"}
USUAL_WIDTH, LEAST_WIDTH, PROSE_WIDTH = 80, 40, 100
Paint: TypeAlias = Callable[[str, Tone], str]
GAP = 2
# The widest that a column head may be; at 100 columns, the least that a row name is shortened to.
NAME_WIDTH = 28


def console_for(stream: IO[str]) -> Console:
    """Plain and 80 columns wide unless it is a terminal, so that redirected output is the same anywhere."""
    plain = not stream.isatty() or bool(os.environ.get("NO_COLOR"))
    width = None if stream.isatty() or "COLUMNS" in os.environ else USUAL_WIDTH
    console = Console(file=stream, width=width, color_system=None if plain else "auto", force_jupyter=False)
    # Some containers and CI runners set COLUMNS=0 for a width that they do not know.
    console.width = console.width or USUAL_WIDTH
    return console


def to_text(sections: Sequence[Section], stream: IO[str] | None = None) -> str:
    """The report as it should be written to `stream`; without one, as plain text."""
    console = console_for(stream or io.StringIO())

    def paint(text: str, tone: Tone) -> str:
        return Style.parse(STYLES[tone]).render(text) if console.color_system else text

    return "\n".join(_lines(sections, console, paint)).strip("\n")


def _lines(sections: Sequence[Section], console: Console, paint: Paint) -> Iterator[str]:
    def wrapped(text: str, tone: Tone, indent: int = 0) -> list[str]:
        lines = Text(printable(text)).wrap(console, min(width, PROSE_WIDTH) - indent)
        return [paint(line.plain.rstrip(), tone) for line in lines]

    width = max(console.width, LEAST_WIDTH)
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
    header, *rows = (
        [cell._replace(text=printable(cell.text)) for cell in row] for row in (table.heads(), *table.cells())
    )
    heads = short_names((head.text for head in header), NAME_WIDTH, _shortened)
    header = [Cell(head.text if head.is_metric else heads[head.text], drawn=head.drawn) for head in header]
    inline = [
        [cell._replace(text=f"{cell.text} {cell.aside}".rstrip(), aside="") for cell in row] for row in rows
    ]
    rows = [header, *(inline if _span(_widths([header, *inline])) <= width else rows)]
    whole = _widths(rows)
    widths = [min(each, max(width - NAME_WIDTH - GAP, NAME_WIDTH)) for each in whole]
    widths[0] = min(whole[0], max(width - _span(widths[1:]) - GAP, NAME_WIDTH * width // 100))
    for column, cells in enumerate(zip(*rows, strict=True)):
        widths[column] = max([widths[column], *(cell_len(cell.text) for cell in cells if cell.is_metric)])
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
        max(max(cell_len(cell.text), cell_len(cell.aside)) for cell in column)
        for column in zip(*rows, strict=True)
    ]


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)


def _shortened(text: str, width: int) -> str:
    """Without its middle, since long names tend to differ at one end or the other."""
    if cell_len(text) <= width:
        return text
    tail = text[len(text) - width // 3 :]
    return set_cell_size(text, width - 1 - cell_len(tail)).rstrip() + "…" + tail
