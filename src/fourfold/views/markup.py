"""Sets a report in Markdown or bare HTML, with its tables as they are printed or as a journal sets them."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence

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
    text_blocks,
)
from fourfold.wording import numbers
from fourfold.wording.labels import metric_title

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
