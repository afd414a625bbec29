"""A chart as axes, lines and words in the units of its data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fourfold.arrays import Array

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
    guides: list[Line]  # what no skill, or perfection, would look like
    cursors: list[Cursor]
    strip: Sequence[Line] = ()  # filled outlines in the footer, whose heights run from -1 to 1
    flagged: Sequence[tuple[float, float]] = ()  # the points that are clearly worse
    wide: bool = False


def guide(label: str, x: ArrayLike, y: ArrayLike, style: int = 0) -> Line:
    return Line(label, style, np.asarray(x, float), np.asarray(y, float))


def strip_limits(axis: Axis) -> tuple[float, float]:
    """The heights of a strip at the bottom and the top of the whole chart. It keeps clear of the axis above it."""
    return -1.0, 2.3 * (1 + axis.footer) / axis.footer - 1
