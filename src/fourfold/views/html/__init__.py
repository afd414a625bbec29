"""The report as one HTML file that needs no network, and no script except for its slider."""

from __future__ import annotations

from base64 import b64encode
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from fourfold.metrics.catalog import describe
from fourfold.views.charts import tables
from fourfold.views.charts.curves import CURVES, Unavailable
from fourfold.views.charts.data import Pictures
from fourfold.views.charts.shapes import places_for, printed, short
from fourfold.views.charts.tables import Report
from fourfold.views.document import label
from fourfold.views.html import bars, svg, words
from fourfold.views.html.sliders import shade, slider_of
from fourfold.wording import numbers

CHARTS = ("roc", "pr", "scores", "calibration", "net_benefit", "gain")
CLASS_CHARTS = ("roc", "pr", "calibration")
# These keep a report small, and short enough to read.
MOST_SLICES, MOST_CLASSES, MOST_IN_MATRIX = 50, 50, 25


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(short=short, count=numbers.count, shade=shade, digest=_digest)
    environment.globals.update(numbers=numbers, tables=tables, bars=bars, svg=svg, words=words)
    environment.globals.update(describe=describe, label=label, places_for=places_for, printed=printed)
    environment.globals.update(
        MOST_SLICES=MOST_SLICES, MOST_CLASSES=MOST_CLASSES, MOST_IN_MATRIX=MOST_IN_MATRIX
    )
    return environment


def _digest(source: str) -> str:
    """How a content security policy names the one style sheet and the one script that may run."""
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()


def _asset(name: str) -> str:
    return (files(__name__) / "templates" / name).read_text("utf-8")


def render(report: Report, pictures: Pictures) -> str:
    is_binary, charts = report["kind"] == "binary", {}
    for kind in CHARTS if is_binary else CLASS_CHARTS:
        with suppress(Unavailable):
            charts[kind] = CURVES[kind](report, pictures)
    models = tables.models_of(report)
    sliders = {
        name: slider_of(number, name, picture, charts)
        for number, (name, picture) in enumerate(pictures.items())
        if is_binary
    }
    return (
        _environment()
        .get_template("report.html")
        .render(
            report=report,
            models=models,
            pictures=pictures,
            charts=charts,
            sliders=sliders,
            style=_asset("report.css") + svg.palette(),
            script=_asset("slider.js"),
        )
    )
