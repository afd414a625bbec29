"""Sets a report in Markdown, or in the bare HTML that a notebook styles."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence

from fourfold.views.document import Bullets, Cell, Paragraph, Section, TextTable, printable, text_blocks

# An underscore inside a word, as in roc_auc, is plain text already, as is a bracket that opens no link.
_INLINE = re.compile(r"[\\`*<&|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|#(?=#*$)")
_OPENS_BLOCK = re.compile(r"^(\d*)([-+>#=\[]|(?<=\d)[.)](?= |$))")
# GitHub makes links and mentions of these even when they are escaped. A word joiner prevents it.
_LINKED = re.compile(r"@(?=\w)|#(?=\d)|:(?=//|[\w+-]+:)|\bwww(?=\.)")


def to_markdown(sections: Sequence[Section]) -> str:
    parts = []
    for number, section in enumerate(sections):
        if section.title:
            parts.append(f"{'####' if number else '###'} {_escaped(section.title)}")
        for block in text_blocks(section.blocks):
            if isinstance(block, Paragraph):
                parts.append(_stressed(Cell(block.text, tone=block.tone), _line(block.text)))
            elif isinstance(block, Bullets):
                parts.append("\n".join(f"- {_line(item)}" for item in block.items))
            else:
                parts.append(_markdown_table(block))
    return "\n\n".join(parts) + "\n"


def _escaped(text: str) -> str:
    return _LINKED.sub("\\g<0>\u2060", _INLINE.sub(r"\\\g<0>", printable(text).strip()))


def _line(text: str) -> str:
    return _OPENS_BLOCK.sub(r"\1\\\2", _escaped(text))


def _stressed(cell: Cell, text: str) -> str:
    return f"**{text}**" if text and cell.tone in ("strong", "bad") else text


def _markdown_table(table: TextTable) -> str:
    rows = [
        [_escaped(head.text) for head in table.heads()],
        ["--:" if align == "r" else ":--" for align in table.align],
        *([f"{_stressed(c, _escaped(c.text))} {c.aside}".rstrip() for c in row] for row in table.cells()),
    ]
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


def _html(cell: Cell) -> str:
    text = html.escape(printable(cell.text))
    tag = {"strong": "strong", "bad": "strong", "quiet": "small"}.get(cell.tone)
    text = f"<{tag}>{text}</{tag}>" if tag else text
    return f"{text} <small>{html.escape(cell.aside)}</small>" if cell.aside else text


def _html_row(tag: str, cells: Sequence[Cell], aligns: str) -> str:
    sides = ["right" if align == "r" else "left" for align in aligns]
    parts = (f'<{tag} style="text-align:{s}">{_html(c)}</{tag}>' for c, s in zip(cells, sides, strict=True))
    return f"<tr>{''.join(parts)}</tr>"
