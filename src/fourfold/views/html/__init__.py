"""Sets a report as one HTML file that needs no network, and no script except for its sliders."""

import math
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.counts import CELLS
from fourfold.views.charts import stretches
from fourfold.views.contents.confusion import row_shades
from fourfold.views.document import Cell, Curves, Figure, Section, Term, TextTable, short, short_names
from fourfold.views.html import svg
from fourfold.wording import numbers

# The digits that fit across an A4 page beside a matrix's row names, in the print style's small type
PRINTED_DIGITS = 115
# The confusion matrix has a row of TP and FN above a row of FP and TN.
READING_ORDER = [0, 2, 1, 3]
# In rem: the page on a screen and on A4, the width past which a name wraps, and that past which one word of it does
PAGE_WIDTH, PAPER_WIDTH, NAME_WIDTH, WORD_WIDTH = 68, 59, 10, 14


@cache
def _environment() -> Environment:
    environment = Environment(loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined)
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.filters.update(short=short, shade=shade, digest=_digest, kind=lambda of: type(of).__name__)
    environment.globals.update(numbers=numbers, svg=svg, short_names=short_names)
    environment.globals.update(stops_of=stops_of, stretches=stretches, fits_paper=_fits_paper, widths=_widths)
    return environment


def _fits_paper(matrix: TextTable) -> bool:
    _, *columns = zip(*matrix.cells(), strict=True)
    return sum(max(3, *(len(cell.text) for cell in column)) + 1 for column in columns) <= PRINTED_DIGITS


def _length(text: str) -> float:
    """In em, in the widest of the usual fonts."""
    return sum(
        0.35 if c in " .,:[]()fijlrt" else 1 if c > "\u2e7f" else 0.8 if c.isupper() else 0.7 for c in text
    )


def _least_width(cell: Cell) -> float:
    if isinstance(figure := cell.drawn, Figure):
        value, limits = figure.texts
        return max(_length(value), 0.75 * _length(limits)) if figure.numbers else 5
    whole = cell.text + (figure.gloss if isinstance(figure, Term) else "")
    return max(min(_length(whole), NAME_WIDTH), _longest_word(cell))


def _longest_word(cell: Cell) -> float:
    lengths = (0.56 * len(word) if cell.is_metric else _length(word) for word in cell.text.split())
    return min(max(lengths, default=0), WORD_WIDTH)


def _widths(table: TextTable) -> tuple[int, list[int]]:
    """The least that a table and each of its columns need, in rem. With less room, its rows become cards."""
    columns = [
        min(math.ceil(0.7 + max([0.85 * _longest_word(head), *map(_least_width, cells)])), PAGE_WIDTH)
        for head, *cells in zip(table.heads(), *table.cells(), strict=True)
    ]
    return min(sum(columns), PAGE_WIDTH + 1), columns


def _digest(source: str) -> str:
    """How a content security policy names the one style sheet and the one script that may run."""
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()


def _asset(name: str) -> str:
    return (files(__name__) / "templates" / name).read_text("utf-8")


def _style() -> str:
    # The page's security policy allows no style attribute, so each width is a class.
    widths = [f".w{width}{{--least:{width}rem}}" for width in range(1, PAGE_WIDTH + 2)]
    # Firefox prints nothing of a table that a container query rearranges, so paper goes by its known width.
    too_wide = ",".join(f".room.w{width}" for width in range(PAPER_WIDTH + 1, PAGE_WIDTH + 2))
    stacked = _asset("stacked.css")
    on_screen = f"@media screen {{ @container (width < 1em) {{ .room {{ {stacked} }} }} }}"
    on_paper = f"@media print {{ {too_wide} {{ {stacked} }} }}"
    return "".join([_asset("report.css"), svg.palette(), *widths, on_screen, on_paper])


def to_page(sections: Sequence[Section]) -> str:
    topics: dict[str, list[Section]] = {}
    topic = ""
    for section in sections[1:]:
        topic = section.topic or topic
        topics.setdefault(topic, []).append(section)
    style, script = _style(), _asset("slider.js")
    template = _environment().get_template("report.html")
    return template.render(head=sections[0], topics=topics, style=style, script=script)


class Stops(NamedTuple):
    """What a slider shows at each stop, already printed, so that the page's script only looks it up."""

    number: int  # the slider's, on the page
    start: int
    parts: dict[str, list[str]]  # what each part of the page shows, from the lowest threshold up

    def now(self, part: str) -> str:
        return self.parts[part][self.start]


def shade(share: float) -> str:
    """One of eleven tints. Only an empty cell has the first."""
    return str(math.ceil(share * 10))


def _stops(number: int, curves: Curves) -> Stops:
    model, picture, start, _ = curves.sliders[number]
    parts = {"threshold": [numbers.exact(threshold) for threshold in picture.thresholds]}
    shades = row_shades(picture.cells[:, READING_ORDER].reshape(-1, 2, 2)).reshape(-1, 4)[:, READING_ORDER]
    for cell, counts, shares in zip(CELLS, picture.cells.T.tolist(), shades.T, strict=True):
        parts[cell], parts[f"{cell}.shade"] = list(map(numbers.count, counts)), list(map(shade, shares))
    for metric in picture.moving:
        pairs = [
            numbers.with_interval(value, low, high, places=numbers.places_off_round(value, 3))
            for value, low, high in np.transpose(picture.series[metric]).tolist()
        ]
        parts[metric], parts[f"{metric}.interval"] = map(list, zip(*pairs, strict=True))
    for kind, chart in curves.charts.items():
        parts |= {f"{kind}.place": svg.places(chart, each) for each in chart.cursors if each.model == model}
    if picture.score_type is ScoreType.LOWER:
        return Stops(number, start, parts)
    last = len(picture.thresholds) - 1
    return Stops(number, last - start, {part: shown[::-1] for part, shown in parts.items()})


def stops_of(curves: Curves) -> dict[str, Stops]:
    """By model."""
    return {slider.model: _stops(number, curves) for number, slider in enumerate(curves.sliders)}
