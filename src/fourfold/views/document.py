"""What a report consists of, before it is set for a terminal, Markdown, a notebook or an HTML page."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os.path import commonprefix
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fourfold.arrays import Array
from fourfold.wording.numbers import with_interval

if TYPE_CHECKING:
    from fourfold.analysis.charts import Picture
    from fourfold.analysis.estimates import Difference, Estimate

Tone: TypeAlias = Literal["plain", "strong", "quiet", "good", "bad"]
# How the page lays a table out. "cards", "pairs" and "calls" take the first two columns.
Look: TypeAlias = Literal[
    "plain", "grid", "differences", "cards", "pairs", "calls", "fourfold", "matrix", "standings"
]
# Sentences, tables and legends hold a label whole, unless it is longer than this.
LONGEST_LABEL, LONGEST_IN_LEGEND = 500, 100

# Control codes, line separators, surrogates and the marks that reverse the direction of text
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


# The first seven are Okabe and Ito's colours for colour-blind readers. Dashes tell lines apart in grey print.
_STYLES = (
    ("#0072b2", ()),
    ("#d55e00", (4, 1.5)),
    ("#009e73", (1, 1.5)),
    ("#cc79a7", (5, 1.5, 1, 1.5)),
    ("#e69f00", (8, 2)),
    ("#56b4e9", (2, 2)),
    ("#222222", (5, 1.5, 1, 1.5, 1, 1.5)),
    ("#882255", (3, 3)),
    ("#999933", (2, 1, 1, 1)),
    ("#332288", (1, 3)),
)
COLOURS, DASHES = zip(*_STYLES, strict=True)
GREY = "#6b7480"


class Limit(NamedTuple):
    """A list of up to `whole` entries is shown whole. Of a longer one, `chosen` are shown."""

    whole: int
    chosen: int

    def of(self, entries: int) -> int:
        return entries if entries <= self.whole else self.chosen


class Medium(NamedTuple):
    """How much room a report has."""

    is_page: bool  # with findings, charts, every metric, and the record of how it was made
    slices: Limit
    classes: Limit
    class_metrics: int
    matrix_classes: int
    model_name: int  # the longest that may head a column


TEXT = Medium(False, Limit(30, 20), Limit(30, 15), class_metrics=3, matrix_classes=12, model_name=10)
PAGE = Medium(True, Limit(50, 50), Limit(50, 50), class_metrics=6, matrix_classes=25, model_name=30)
_ALL = Limit(1000, 1000)
PAPER = Medium(False, _ALL, _ALL, class_metrics=6, matrix_classes=12, model_name=LONGEST_LABEL)


class Figure(NamedTuple):
    """A value and its interval, as numbers, as a bar, or as both."""

    found: Estimate | Difference
    scale: tuple[float, float] | None = None  # the ends of the bar, if there is one
    mark: float | None = None  # what to judge the value by
    mark_name: str = ""
    numbers: bool = True
    places: int = 3  # the fewest decimals
    remark: str = ""  # on a card

    @property
    def texts(self) -> tuple[str, str]:
        found = self.found
        return with_interval(found.value, found.low, found.high, hasattr(found, "p_value"), self.places)


class Tint(NamedTuple):
    """A count in a confusion matrix."""

    mass: float
    share: float  # of its row
    gloss: str = ""
    part: str = ""  # "tp", "fp", "fn" or "tn", by which a slider moves it


class Term(NamedTuple):
    """A name, and a few words about it."""

    name: str
    gloss: str = ""
    role: Literal["metric", "class", "slice"] = "metric"


class Cell(NamedTuple):
    text: str
    aside: str = ""  # such as an interval: after the text, or under it where space is short
    tone: Tone = "plain"
    drawn: Figure | Tint | Term | None = None  # what the page shows in place of the text

    @property
    def is_metric(self) -> bool:
        return isinstance(self.drawn, Term) and self.drawn.role == "metric"


# Its head, "l" or "r" for its alignment, and its cells
Column: TypeAlias = tuple[Cell | str, str, Iterable[Cell | str]]


def _cells(row: Sequence[Cell | str]) -> list[Cell]:
    return [Cell(each) if isinstance(each, str) else each for each in row]


class TextTable(NamedTuple):
    """The first column names the rows."""

    header: Sequence[Cell | str]
    rows: Sequence[Sequence[Cell | str]]
    align: str  # "l" or "r" for each column
    look: Look = "plain"
    totals: int = 0  # how many rows at the end sum up the others

    def heads(self) -> list[Cell]:
        return _cells(self.header)

    def cells(self) -> list[list[Cell]]:
        return [_cells(row) for row in self.rows]


def by_columns(columns: Iterable[Column], look: Look = "plain", totals: int = 0) -> TextTable:
    """A column with no text is left out, unless it names the rows."""
    first, *others = ((head, align, _cells([*cells])) for head, align, cells in columns)
    heads, aligns, cells = zip(first, *(each for each in others if any(c.text for c in each[2])), strict=True)
    return TextTable(heads, [*zip(*cells, strict=True)], "".join(aligns), look, totals)


def by_rows(
    header: Sequence[Cell | str], rows: Iterable[Sequence[Cell | str]], align: str, look: Look
) -> TextTable:
    """The same, from its rows."""
    rows = list(rows)
    return by_columns(((head, align[n], [row[n] for row in rows]) for n, head in enumerate(header)), look)


class Paragraph(NamedTuple):
    text: str
    tone: Tone = "plain"


class Bullets(NamedTuple):
    items: Sequence[str]
    look: Literal["plain", "findings", "notes", "failures"] = "plain"


class Caption(NamedTuple):
    """Explains what is drawn, so text leaves it out."""

    text: str


class Beside(NamedTuple):
    """Small sections side by side. In text they follow each other."""

    sections: Sequence[Section]


class Axis(NamedTuple):
    label: str
    low: float = 0.0
    high: float = 1.0
    probit: bool = False
    mirrored: bool = False  # both directions count up from zero
    log: bool = False
    footer: float = 0.0  # room below `low` for a chart's strip, as a share of the axis
    ticks: Sequence[tuple[float, str]] = ()  # in place of round numbers


class Band(NamedTuple):
    x: Array
    low: Array
    high: Array


class Line(NamedTuple):
    label: str
    style: int  # its place in COLOURS and DASHES
    x: Array
    y: Array
    band: Band | None = None
    dotted: bool = False  # it joins measured points, and the band is a whisker on each
    filled: bool = False  # down to zero
    joined: bool = True  # False for dots alone


class Cursor(NamedTuple):
    """Where each of a model's thresholds lies: a point, or with no `y` an upright rule."""

    model: str
    style: int
    x: Array
    y: Array | None
    own: int | None  # the report's threshold among them


class Chart(NamedTuple):
    title: str
    caption: str
    x: Axis
    y: Axis
    lines: list[Line]
    guides: Sequence[Line] = ()  # what no skill, or perfection, would look like
    cursors: Sequence[Cursor] = ()
    strip: Sequence[Line] = ()  # filled outlines in the footer, whose heights run from -1 to 1
    flagged: Sequence[tuple[float, float]] = ()  # the points that are clearly worse
    wide: bool = False


def guide(label: str, x: ArrayLike, y: ArrayLike, style: int = 0) -> Line:
    return Line(label, style, np.asarray(x, float), np.asarray(y, float))


def strip_limits(axis: Axis) -> tuple[float, float]:
    """The heights of a strip at the bottom and the top of the whole chart. It keeps clear of the axis above it."""
    return -1.0, 2.3 * (1 + axis.footer) / axis.footer - 1


class Slider(NamedTuple):
    """Moves one model's threshold, and with it a 2x2 table, some metrics and a point on each chart."""

    model: str
    picture: Picture
    start: int  # the picture's threshold at which `table` stands
    table: TextTable


class Curves(NamedTuple):
    charts: Mapping[str, Chart]
    sliders: Sequence[Slider] = ()


Block: TypeAlias = "TextTable | Paragraph | Bullets | Caption | Beside | Curves"


class Section(NamedTuple):
    """The first of a report gives it its title."""

    title: str
    blocks: Sequence[Block]
    topic: str = ""  # its link at the top of the page; without one it continues the section before


def text_blocks(blocks: Sequence[Block]) -> Iterator[TextTable | Paragraph | Bullets]:
    """What is left where nothing can be drawn."""
    for block in blocks:
        if isinstance(block, Beside):
            for section in block.sections:
                yield Paragraph(section.title, "strong")
                yield from text_blocks(section.blocks)
        elif isinstance(block, TextTable | Paragraph | Bullets):
            yield block


def printable(text: str) -> str:
    """With each character that would steer a terminal spelled out, as Python does."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def short(text: object, limit: int = LONGEST_LABEL) -> str:
    """A user's label on one line, cut in the middle, since long names often differ only at the end."""
    line = printable(str(text))
    return line if len(line) <= limit else f"{line[: limit * 2 // 3]}…{line[1 - (limit + 2) // 3 :]}"


def short_names(labels: Iterable[str], limit: int, cut: Callable[[str, int], str] = short) -> dict[str, str]:
    """Each label cut to a length, so that no two are alike.

    >>> list(short_names([f"Fracture of the {bone} bone, first visit" for bone in ("arm", "leg")], 24).values())
    ['Fractu…arm bone,…t visit', 'Fractu…leg bone,…t visit']
    """
    alike: dict[str, list[str]] = {}
    for text in dict.fromkeys(labels):
        alike.setdefault(cut(text, limit), []).append(text)
    names, taken = {}, Counter[str]()
    for group in alike.values():
        shared = commonprefix(group)  # noqa: RUF071 (these are not paths)
        # From the start of the word in which they differ, if that is near
        start = max(shared.rfind(" ") + 1, len(shared) - limit // 6)
        for text in group:
            name = cut(
                f"{text[: limit // 4]}…{text[start:]}" if group[1:] and start > limit // 4 else text, limit
            )
            taken[name] += 1
            number = f" ({taken[name]})"
            names[text] = name if taken[name] == 1 else cut(name, limit - len(number)) + number
    return names
