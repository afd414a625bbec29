"""Sets a report where nothing is drawn: in a terminal, Markdown or bare HTML.

Users' labels may be shortened to fit a terminal; numbers and metrics never are.
"""

import html
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import IO, TypeAlias

from rich.cells import cell_len, chop_cells, set_cell_size

from fourfold.views.document import (
    Block,
    Bullets,
    Cell,
    Figure,
    Paragraph,
    Section,
    TextTable,
    Tone,
    printable,
    short_names,
    text_blocks,
)
from fourfold.wording import numbers
from fourfold.wording.labels import metric_title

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


# Markdown and bare HTML, with tables as they are printed or as a journal sets them


# An underscore inside a word, as in roc_auc, is plain text already, as is a bracket that opens no link.
_INLINE = re.compile(r"[\\`*<&|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|#(?=#*$)")
_OPENS_BLOCK = re.compile(r"^(\d*)([-+>#=\[]|(?<=\d)[.)](?= |$))")
# GitHub makes links and mentions of these even when they are escaped. A word joiner prevents it.
_LINKED = re.compile(r"@(?=\w)|#(?=\d)|:(?=//|[\w+-]+:)|\bwww(?=\.)")
_LEFT_OUT = ("no skill", "ideal")
# Other heads are the user's own names of models, classes and columns, which keep their case.
_OUR_HEADS = {
    *("metric", "value", "difference", "gap", "p-value", "class", "label", "subgroup", "slice", "rest"),
    *("support", "rows", "positives", "negatives", "clusters", "queries", "size", "margin", "power"),
    *("model", "rank", "behind", "contender", "weighted support", "weighted positives", "each cluster"),
    *("questions", "entities"),
}


def to_markdown(sections: Sequence[Section]) -> str:
    parts = []
    for number, section in enumerate(sections):
        if section.title:
            parts.append(f"{'####' if number else '###'} {_escaped(section.title)}")
        for block in text_blocks(section.blocks):
            if isinstance(block, Paragraph):
                parts.append(_stressed(_line(block.text), block.tone))
            elif isinstance(block, Bullets):
                parts.append("\n".join(f"- {_line(item)}" for item in block.items))
            else:
                parts.append(_markdown_table(block))
    return "\n\n".join(parts) + "\n"


def _escaped(text: str) -> str:
    return _LINKED.sub("\\g<0>\u2060", _INLINE.sub(r"\\\g<0>", printable(text).strip()))


def _line(text: str) -> str:
    return _OPENS_BLOCK.sub(r"\1\\\2", _escaped(text))


def _stressed(text: str, tone: Tone) -> str:
    return f"**{text}**" if text and tone in ("strong", "bad") else text


def _markdown_table(table: TextTable) -> str:
    rows = [[_escaped(head.text) for head in table.heads()]]
    rows.append(["--:" if align == "r" else ":--" for align in table.align])
    for row in table.cells():
        rows.append([f"{_stressed(_escaped(cell.text), cell.tone)} {cell.aside}".rstrip() for cell in row])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def to_notebook(sections: Sequence[Section]) -> str:
    parts = []
    for section in sections:
        if section.title:
            parts.append(f"<h4>{_html(Cell(section.title))}</h4>")
        for block in text_blocks(section.blocks):
            if isinstance(block, Paragraph):
                parts.append(f"<p>{_html(Cell(block.text, tone=block.tone))}</p>")
            elif isinstance(block, Bullets):
                parts.append(f"<ul>{''.join(f'<li>{_html(Cell(item))}</li>' for item in block.items)}</ul>")
            else:
                rows = "".join(_html_row("td", row, block.align) for row in block.cells())
                head = _html_row("th", block.heads(), block.align)
                parts.append(f"<table><thead>{head}</thead><tbody>{rows}</tbody></table>")
    # Without these classes, MathJax would typeset whatever stands between two dollar signs.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(parts) + "</div>"


def to_plain_page(sections: Sequence[Section]) -> str:
    """With no layout that a word processor would lose."""
    style = "table{border-collapse:collapse;border-block:solid}thead{border-bottom:1px solid}th,td{padding:2px 8px}"
    title = _html(Cell(sections[0].title))
    head = f'<meta charset="utf-8"><title>{title}</title><style>{style}</style>'
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{to_notebook(sections)}\n</body></html>\n'


def _html_row(tag: str, cells: Sequence[Cell], aligns: str) -> str:
    sides = ["right" if align == "r" else "left" for align in aligns]
    parts = (f'<{tag} style="text-align:{s}">{_html(c)}</{tag}>' for c, s in zip(cells, sides, strict=True))
    return f"<tr>{''.join(parts)}</tr>"


def _html(cell: Cell) -> str:
    text = html.escape(printable(cell.text))
    tag = {"strong": "strong", "bad": "strong", "quiet": "small"}.get(cell.tone)
    text = f"<{tag}>{text}</{tag}>" if tag else text
    return f"{text} <small>{html.escape(cell.aside)}</small>" if cell.aside else text


def for_paper(sections: Sequence[Section]) -> list[Section]:
    """With readable names, and figures such as "0.81 (0.80 to 0.83)"."""

    def plain(block: Block) -> Block:
        block = block._replace(tone="plain") if isinstance(block, Paragraph) else block
        return _paper_table(block) if isinstance(block, TextTable) else block

    return [Section(title, [*map(plain, text_blocks(blocks))]) for title, blocks, _ in sections]


def _figure(cell: Cell) -> tuple[float, float, float] | None:
    """The value and its limits, if the cell shows them as numbers."""
    if not (isinstance(cell.drawn, Figure) and cell.drawn.numbers):
        return None
    return cell.drawn.found.value, cell.drawn.found.low, cell.drawn.found.high


def _paper_table(table: TextTable) -> TextTable:
    rows, level, kept = table.cells(), "", []
    for number, head in enumerate(table.heads()):
        # The figure before a column of intervals takes them into its own cell.
        if head.text.endswith("% interval") and any(_figure(row[number - 1]) for row in rows):
            level = f" ({head.text.removesuffix(' interval')} CI)"
        elif not (head.text in _LEFT_OUT and table.look in ("cards", "differences")):
            kept.append((head, table.align[number], [row[number] for row in rows]))
    # The columns of a table of differences are read across, so they share their decimals.
    everything = [cell for row in rows for cell in row] * (table.look == "differences")
    columns = []
    for head, align, cells in kept:
        name = head.text.capitalize() if head.text in _OUR_HEADS and table.look != "matrix" else _words(head)
        texts = _paper_column(cells, everything, head.text)
        columns.append((name + level, "l", texts) if any(map(_figure, cells)) else (name, align, texts))
    return TextTable.of_columns(columns)


def _paper_column(cells: list[Cell], beside: list[Cell], head: str) -> list[str]:
    if head.startswith("weighted ") and all(re.fullmatch(r"[\d,.]*", cell.text) for cell in cells):
        return [cell.text and _fixed(float(cell.text.replace(",", "")), 1) for cell in cells]
    figures = filter(None, map(_figure, (*cells, *beside)))
    # A value that its interval cannot tell from 0 calls for no digits of its own.
    setting = [(max(-low, high) if low < 0 < high else value, low, high) for value, low, high in figures]
    places = numbers.shared_places(setting, 2)

    def text(cell: Cell) -> str:
        if not (figure := _figure(cell)):
            return _words(cell)
        value, low, high = (_fixed(each, places) for each in figure)
        return value + f" ({low} to {high})" * (low != numbers.UNDEFINED) + ", worse" * (cell.tone == "bad")

    return [*map(text, cells)]


def _words(cell: Cell) -> str:
    return f"{metric_title(cell.text) if cell.is_metric else cell.text} {cell.aside}".rstrip()


def _fixed(value: float, places: int) -> str:
    text = f"{value:z,.{places}f}" if abs(value) < 1e9 else numbers.number(value)
    return text.replace("-", "−").replace("inf", "∞")
