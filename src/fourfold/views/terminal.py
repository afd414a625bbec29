"""Sets a report in fixed-width text. Users' labels may be shortened to fit; numbers and metrics never are."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Sequence
from typing import IO, Any

from rich.cells import cell_len, set_cell_size
from rich.console import Console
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
    target, text = console_for(stream or io.StringIO()), io.StringIO()
    styles: Any = target.color_system
    console = Console(
        file=text, width=max(target.width, LEAST_WIDTH), color_system=styles, force_jupyter=False
    )
    for line in _lines(sections, console, console.width):
        line.rstrip()
        console.print(line, soft_wrap=True)
    return text.getvalue().strip("\n")


def _lines(sections: Sequence[Section], console: Console, width: int) -> Iterator[Text]:
    def wrapped(text: str, tone: Tone, indent: int = 0) -> list[Text]:
        return list(Text(printable(text), STYLES[tone]).wrap(console, min(width, PROSE_WIDTH) - indent))

    for section in sections:
        yield Text()
        if section.title:
            yield from wrapped(section.title, "strong")
        for block in text_blocks(section.blocks):
            if isinstance(block, Paragraph):
                yield from wrapped(block.text, block.tone)
            elif isinstance(block, Bullets):
                for item in block.items:
                    for number, line in enumerate(wrapped(item, "plain", 2)):
                        yield Text("  " if number else "- ") + line
            else:
                yield from _table(block, width)


def _table(table: TextTable, width: int) -> Iterator[Text]:
    header, *rows = (
        [cell._replace(text=printable(cell.text)) for cell in row] for row in (table.heads(), *table.cells())
    )
    heads = short_names((head.text for head in header), NAME_WIDTH, _shortened)
    header = [Cell(head.text if head.is_metric else heads[head.text], drawn=head.drawn) for head in header]
    inline = [
        [cell._replace(text=f"{cell.text} {cell.aside}".rstrip(), aside="") for cell in row] for row in rows
    ]
    if _span(_widths([header, *inline])) <= width:
        rows = inline
    widths = _widths([header, *rows])
    widths[1:] = [min(each, max(width - NAME_WIDTH - GAP, NAME_WIDTH)) for each in widths[1:]]
    widths[0] = min(widths[0], max(width - _span(widths[1:]) - GAP, NAME_WIDTH * width // 100))
    for row in (header, *rows):
        widths = [
            max(each, cell_len(cell.text) * cell.is_metric) for each, cell in zip(widths, row, strict=True)
        ]
    # A label in one column must not pass for another in the next.
    texts = [cell.text for row in (header, *rows) for cell in row]
    names = {each: short_names(texts, each, _shortened) for each in set(widths)}
    header, *rows = (
        [cell._replace(text=names[each][cell.text]) for each, cell in zip(widths, row, strict=True)]
        for row in (header, *rows)
    )
    for number, columns in enumerate(_parts(widths, width)):
        if number:
            yield Text()
        shape = [(column, widths[column], table.align[column]) for column in columns]
        yield _row(header, shape)
        yield Text("─" * _span([widths[column] for column in columns]), STYLES["quiet"])
        for row in rows:
            yield _row(row, shape)
            if any(row[column].aside for column in columns):
                yield _row([Cell(cell.aside, tone="quiet") for cell in row], shape)


def _parts(widths: list[int], width: int) -> list[list[int]]:
    """The columns of each part of a table that is too wide. Every part repeats the first column."""
    parts = [[0]]
    for column in range(1, len(widths)):
        if parts[-1][1:] and _span([widths[each] for each in (*parts[-1], column)]) > width:
            parts.append([0])
        parts[-1].append(column)
    return parts


def _row(cells: list[Cell], shape: list[tuple[int, int, str]]) -> Text:
    line = Text()
    for column, width, align in shape:
        text = cells[column].text
        padding = " " * (width - cell_len(text))
        before, after = (padding, "") if align == "r" else ("", padding)
        line.append(before).append(text, STYLES[cells[column].tone]).append(after + " " * GAP)
    return line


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
