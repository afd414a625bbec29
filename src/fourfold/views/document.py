"""What a report consists of, before it is set for a terminal, Markdown, a notebook or an HTML page."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress
from os.path import commonprefix
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fourfold.arrays import Array
from fourfold.wording import numbers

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
    def signed(self) -> bool:
        return hasattr(self.found, "p_value")

    @property
    def texts(self) -> tuple[str, str]:
        return numbers.with_interval(
            self.found.value, self.found.low, self.found.high, self.signed, self.places
        )

    def value_cell(self, places: int = 4, tone: Tone = "plain") -> Cell:
        """In text the value alone. A page adds its interval."""
        return Cell(numbers.number(self.found.value, places, signed=self.signed), "", tone, self)

    def bar_cell(self, places: int) -> Cell:
        """In text the interval. A page draws it."""
        limits = numbers.interval(self.found.low, self.found.high, places, signed=self.signed)
        return Cell(limits, drawn=self._replace(numbers=False))

    def cell(self, worse: bool = False) -> Cell:
        """The value and its interval, for tables with a metric in each column."""
        value, limits = self.value_cell(3).text, self.bar_cell(3).text
        return Cell(value + " worse" * worse, limits, "bad" if worse else "plain", self)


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


Content: TypeAlias = Cell | str | Term | Figure
# Its head, "l" or "r" for its alignment, and its cells
Column: TypeAlias = tuple[Content, str, Iterable[Content]]


def _cell(content: Content) -> Cell:
    if isinstance(content, Term):
        return Cell(content.name, drawn=content)
    if isinstance(content, Figure):
        return content.cell()
    return Cell(content) if isinstance(content, str) else content


class TextTable(NamedTuple):
    """The first column names the rows."""

    header: Sequence[Content]
    rows: Sequence[Sequence[Content]]
    align: str  # "l" or "r" for each column
    look: Look = "plain"
    totals: int = 0  # how many rows at the end sum up the others

    @classmethod
    def of_columns(cls, columns: Iterable[Column], look: Look = "plain", totals: int = 0) -> TextTable:
        heads, aligns, cells = zip(*columns, strict=True)
        return cls(heads, [*zip(*cells, strict=True)], "".join(aligns), look, totals).trimmed()

    def heads(self) -> list[Cell]:
        return [*map(_cell, self.header)]

    def cells(self) -> list[list[Cell]]:
        return [[*map(_cell, row)] for row in self.rows]

    def trimmed(self) -> TextTable:
        """Without the columns that have no text."""
        rows = self.cells()
        kept = [n == 0 or any(row[n].text for row in rows) for n in range(len(self.header))]
        header, rows = [*compress(self.header, kept)], [[*compress(row, kept)] for row in rows]
        return self._replace(header=header, rows=rows, align="".join(compress(self.align, kept)))

    def titled(self, title: str, level: float) -> str:
        """Where the cells hold their own intervals, the title must give the level."""
        has_intervals = any(cell.aside for row in self.cells() for cell in row)
        return title + f", with {numbers.interval_head(level)}s" * has_intervals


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

    @classmethod
    def of_notes(cls, said: Sequence[str], topic: str = "") -> list[Section]:
        return [cls("Notes", [Bullets(said, "notes")], topic)] * bool(said)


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
