"""What a text report consists of, before it is set for a terminal, Markdown or a notebook."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

Data: TypeAlias = dict[str, Any]  # a result, or a part of one, as `to_dict` gives it
Tone: TypeAlias = Literal["plain", "strong", "quiet", "good", "bad"]

# Control codes, line separators, surrogates and the marks that reverse the direction of text
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Cell(NamedTuple):
    text: str
    aside: str = ""  # such as an interval: after the text, or under it where space is short
    tone: Tone = "plain"


class Table(NamedTuple):
    """The first column names the rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    align: str  # "l" or "r" for each column

    def cells(self) -> list[list[Cell]]:
        return [[Cell(each) if isinstance(each, str) else each for each in row] for row in self.rows]

    def without_empty_columns(self) -> Table:
        rows = self.cells()
        kept = [n for n in range(len(self.header)) if n == 0 or any(row[n].text for row in rows)]
        return Table(
            [self.header[n] for n in kept],
            [[row[n] for n in kept] for row in rows],
            "".join(self.align[n] for n in kept),
        )


class Paragraph(NamedTuple):
    text: str
    tone: Tone = "plain"


class Bullets(NamedTuple):
    items: Sequence[str]


class Section(NamedTuple):
    title: str
    blocks: Sequence[Table | Paragraph | Bullets]


def printable(text: str) -> str:
    """With each character that would steer a terminal spelled out, as Python does."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def label(value: object) -> str:
    """A class, or a slice's value."""
    return "(missing)" if value is None else str(value) or "(empty)"


def undefined_reason(part: Data, metric: str, challenger: str | None = None) -> str | None:
    """Why a metric has no value, or a challenger's difference on it has none."""
    models = (
        [part] if challenger is None else [part["models"][name] for name in (part["baseline"], challenger)]
    )
    return next((model["undefined"][metric] for model in models if metric in model["undefined"]), None)


def slice_name(where: Data) -> str:
    return ", ".join(f"{column}={label(value)}" for column, value in where.items())
