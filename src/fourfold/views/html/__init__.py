"""Sets a report as one HTML file that needs no network, and no script except for its sliders."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from fourfold.views.charts.periods import stretches
from fourfold.views.document import Section, TextTable, short, short_names
from fourfold.views.html import sliders, svg
from fourfold.wording import numbers

# The digits that fit across an A4 page beside a matrix's row names, in the print style's small type
PRINTED_DIGITS = 115


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        short=short, shade=sliders.shade, digest=_digest, kind=lambda node: type(node).__name__
    )
    environment.globals.update(
        numbers=numbers, svg=svg, stops_of=sliders.stops_of, short_names=short_names, fits_paper=_fits_paper
    )
    environment.globals["stretches"] = stretches
    return environment


def _fits_paper(matrix: TextTable) -> bool:
    _, *columns = zip(*matrix.cells(), strict=True)
    return sum(max(3, *(len(cell.text) for cell in column)) + 1 for column in columns) <= PRINTED_DIGITS


def _digest(source: str) -> str:
    """How a content security policy names the one style sheet and the one script that may run."""
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()


def _asset(name: str) -> str:
    return (files(__name__) / "templates" / name).read_text("utf-8")


def to_page(sections: Sequence[Section]) -> str:
    topics: dict[str, list[Section]] = {}
    topic = ""
    for section in sections[1:]:
        topic = section.topic or topic
        topics.setdefault(topic, []).append(section)
    style, script = _asset("report.css") + svg.palette(), _asset("slider.js")
    template = _environment().get_template("report.html")
    return template.render(head=sections[0], topics=topics, style=style, script=script)
