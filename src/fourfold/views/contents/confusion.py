"""The confusion tables of a report, and the curves and sliders that show them at other thresholds."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fourfold.analysis.charts import Picture, Pictures
from fourfold.analysis.details import BinaryDetails, Cells, ClassDetails, Details, QueryDetails
from fourfold.analysis.report import Report, challengers, first_model
from fourfold.arrays import Array
from fourfold.errors import joined
from fourfold.inputs.meaning import ScoreType
from fourfold.views.charts.curves import CURVES, Unavailable
from fourfold.views.contents.metrics import interval_head, reads_table
from fourfold.views.document import (
    Beside,
    Block,
    Caption,
    Cell,
    Curves,
    Medium,
    Section,
    Slider,
    Term,
    TextTable,
    Tint,
)
from fourfold.wording import numbers
from fourfold.wording.labels import label

CHARTS = ("roc", "pr", "scores", "calibration", "net_benefit", "gain")
CLASS_CHARTS = ("roc", "pr", "calibration")
_CELLS = {"tp": "true positives", "fn": "false negatives", "fp": "false positives", "tn": "true negatives"}


class Matrix(NamedTuple):
    true: list[str]
    predicted: list[str]
    counts: list[list[float]]

    @property
    def shades(self) -> Array:
        return row_shades(np.array(self.counts, float))


def row_shades(counts: Array) -> Array:
    """Each cell's part of its row, so that a rare class is as legible as a common one."""
    totals = counts.sum(axis=-1, keepdims=True)
    return counts / np.where(totals > 0, totals, 1)


def binary_matrix(details: BinaryDetails, cells: Cells) -> Matrix:
    sides = {"positive": details.positive, "negative": details.negative}
    names = [side if name is None else label(name) for side, name in sides.items()]
    return Matrix(names, names, [[cells.tp, cells.fn], [cells.fp, cells.tn]])


def matrix_of(details: Details) -> Matrix | None:
    if isinstance(details, BinaryDetails):
        return None if details.confusion is None else binary_matrix(details, details.confusion)
    if isinstance(details, QueryDetails) or (table := details.confusion) is None:
        return None
    names = [label(name) for name in table.classes]
    if not any(table.invalid):
        return Matrix(names, names, table.matrix)
    rows = [[*row, invalid] for row, invalid in zip(table.matrix, table.invalid, strict=True)]
    return Matrix(names, [*names, "(invalid)"], rows)


def fourfold_table(details: BinaryDetails, cells: Cells) -> TextTable:
    matrix = binary_matrix(details, cells)
    tp, fn, fp, tn = (
        Cell(f"{numbers.count(mass)} {part.upper()}", drawn=Tint(mass, share, gloss, part))
        for (part, gloss), mass, share in zip(
            _CELLS.items(),
            [*matrix.counts[0], *matrix.counts[1]],
            matrix.shades.ravel().tolist(),
            strict=True,
        )
    )

    def heads(words: str) -> list[Cell]:
        sides = zip(("positive", "negative"), matrix.true, strict=True)
        return [Cell(f"{words} {side}", drawn=Term(name, words, "class")) for side, name in sides]

    positive, negative = heads("truly")
    return TextTable(["", *heads("predicted")], [[positive, tp, fn], [negative, fp, tn]], "lrr", "fourfold")


def confusion_title(threshold: str | None, relation: str) -> str:
    return "Confusion table" + (
        "" if threshold is None else f", where score {relation} {threshold} is positive"
    )


def _binary_models(report: Report) -> dict[str, BinaryDetails]:
    found = {name: model.details for name, model in report.whole.models.items()}
    return {name: details for name, details in found.items() if isinstance(details, BinaryDetails)}


def _threshold(details: BinaryDetails) -> str | None:
    return None if details.threshold is None else numbers.exact(details.threshold)


def confusion_sections(report: Report, pictures: Pictures, medium: Medium) -> list[Section]:
    """Of the models whose table is not the one that a slider starts at."""
    models = [
        (name, details, details.confusion)
        for name, details in _binary_models(report).items()
        if details.confusion and (name not in pictures or pictures[name].own is None)
    ]
    if not models or not reads_table(report):
        return []
    key = Caption("Each cell is shaded by its share of its row.")
    if not challengers(report):
        ((_, details, cells),) = models
        return [
            Section(
                confusion_title(_threshold(details), details.score_type.relation),
                [key, fourfold_table(details, cells)],
                "Confusion",
            )
        ]
    if medium.is_page:
        tables = [Section(name, [fourfold_table(details, cells)]) for name, details, cells in models]
        return [Section("Confusion tables", [key, Beside(tables)], "Confusion")]
    rows = [[name, _threshold(details) or "", *map(numbers.count, cells)] for name, details, cells in models]
    table = TextTable(["model", "threshold", *map(str.upper, Cells._fields)], rows, "lrrrrr")
    return [Section("", [table.without_empty_columns()])]


def calibration_sections(report: Report, pictures: Pictures) -> list[Section]:
    """The chart stands beside the metrics that sum it up, if those were asked for."""
    with suppress(Unavailable):
        if _leads_with_calibration(report):
            chart = CURVES["calibration"](report, pictures)
            return [Section("", [Curves({"calibration": chart})], "Calibration")]
    return []


def _leads_with_calibration(report: Report) -> bool:
    return report.kind == "binary" and any(report.metrics[name].ideal is not None for name in report.main)


def curve_sections(report: Report, pictures: Pictures) -> list[Section]:
    charts = {}
    for kind in CHARTS if report.kind == "binary" else CLASS_CHARTS:
        with suppress(Unavailable):
            if kind != "calibration" or not _leads_with_calibration(report):
                charts[kind] = CURVES[kind](report, pictures)
    if not charts:
        return []
    bands: list[Block] = []
    if any(line.band for chart in charts.values() for line in chart.lines):
        bands.append(
            Caption(
                f"Bands and whiskers show {interval_head(report)}s for one point at a time. A threshold that is "
                "picked because it looks best here will tend to do worse on new rows."
            )
        )
    if isinstance(details := first_model(report).details, ClassDetails):
        key = "Each class against all the others, by its own column of scores."
        key += f" These are the {len(pictures)} largest." * (len(pictures) < len(details.per_class))
        return [Section("Curves", [Caption(key), Curves(charts), *bands], "Curves")]
    lower = [name for name, picture in pictures.items() if picture.score_type is ScoreType.LOWER]
    rule = (
        "at most"
        if len(lower) == len(pictures)
        else "at least" + f" (for {joined(lower)}, at most)" * bool(lower)
    )
    key = f"A row is called positive when its score is {rule} the threshold."
    if any(picture.own is None for picture in pictures.values()):
        key += " Where no threshold was set, a middle one is shown as an example."
    models = _binary_models(report)
    sliders = [_slider(name, models[name], picture) for name, picture in pictures.items()]
    title = "Threshold and curves"
    return [Section(title, [Caption(key), Curves(charts, sliders), *bands], title)]


def _slider(name: str, details: BinaryDetails, picture: Picture) -> Slider:
    start = len(picture.thresholds) // 2 if picture.own is None else picture.own
    table = fourfold_table(details, Cells(*picture.cells[start].tolist()))
    return Slider(name, "threshold" if name else "Threshold", picture, start, table)
