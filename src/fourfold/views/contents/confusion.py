"""Confusion tables, each class's own metrics, and the curves and sliders that show them at other thresholds."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fourfold.analysis.charts import Pictures, top_label_pictures
from fourfold.analysis.details import BinaryDetails, Cells, ClassDetails, ClassRow, Details, QueryDetails
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.report import Report
from fourfold.arrays import Array
from fourfold.errors import joined
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.classes import Averaged
from fourfold.views.charts import CURVES, OF_TOP_LABEL, Unavailable
from fourfold.views.contents.pieces import call_for, listing_note, reads_table, row_noun, way_to_rows
from fourfold.views.document import (
    Beside,
    Caption,
    Cell,
    Chart,
    Content,
    Curves,
    Figure,
    Medium,
    Paragraph,
    Section,
    Slider,
    Term,
    TextTable,
    Tint,
    Tone,
)
from fourfold.wording import numbers
from fourfold.wording.labels import class_name, class_nouns, label

CHARTS = ("roc", "pr", "scores", "calibration", "net_benefit", "gain")
CLASS_CHARTS = ("roc", "pr", "calibration")
# More than this, such as a language model's stray answers, would bury the real classes.
MOST_NEVER_TRUE = 3
MOST_MISTAKES = 10
_SHADING = Caption("Each cell is shaded by its share of its row.")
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
    names = [side if name is None else class_name(name) for side, name in sides.items()]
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
    shades = dict(zip(_CELLS, matrix.shades.ravel().tolist(), strict=True))
    tp, fp, fn, tn = (
        Cell(f"{numbers.count(mass)} {part.upper()}", drawn=Tint(mass, shades[part], _CELLS[part], part))
        for part, mass in cells._asdict().items()
    )

    def heads(words: str) -> list[Cell]:
        sides = zip(("positive", "negative"), matrix.true, strict=True)
        return [Cell(f"{words} {side}", drawn=Term(name, words, "class")) for side, name in sides]

    positive, negative = heads("truly")
    return TextTable(["", *heads("predicted")], [[positive, tp, fn], [negative, fp, tn]], "lrr", "fourfold")


def table_section(details: BinaryDetails, cells: Cells, threshold: str) -> Section:
    rule = f", where score {details.score_type.relation} {threshold} is positive" * bool(threshold)
    return Section(f"Confusion table{rule}", [_SHADING, fourfold_table(details, cells)])


def _threshold(value: float | None) -> str:
    return "" if value is None else numbers.exact(value)


def confusion_sections(report: Report, pictures: Pictures, medium: Medium) -> list[Section]:
    """Of the models whose table is not the one that a slider starts at."""
    models = [
        (name, details, details.confusion)
        for name, details in report.binary_models.items()
        if details.confusion and (name not in pictures or pictures[name].own is None)
    ]
    if not models or not reads_table(report):
        return []
    if not report.challengers:
        ((_, details, cells),) = models
        return [table_section(details, cells, _threshold(details.threshold))._replace(topic="Confusion")]
    if medium.is_page:
        tables = [Section(name, [fourfold_table(details, cells)]) for name, details, cells in models]
        return [Section("Confusion tables", [_SHADING, Beside(tables)], "Confusion")]
    rows = [[name, _threshold(own.threshold), *map(numbers.count, cells)] for name, own, cells in models]
    return [
        Section("", [TextTable(["model", "threshold", "TP", "FP", "FN", "TN"], rows, "lrrrrr").trimmed()])
    ]


def class_sections(report: Report, medium: Medium) -> Iterator[Section]:
    for name, model in report.whole.models.items():
        if isinstance(details := model.details, ClassDetails):
            yield _per_class(report, name, details, medium)
            mistakes = [*_mistakes(report, details, medium)]
            if mistakes and medium.is_page:
                mistakes = [Section("Mistakes" + f" of {name}" * bool(name), [Beside(mistakes)])]
            yield from mistakes[:1]


def _per_class(report: Report, model: str, details: ClassDetails, medium: Medium) -> Section:
    classes, footer = details.per_class, []
    noun, plural = class_nouns(report.kind)
    title = f"Each {noun}"
    measured = list(classes[0].estimates) if classes else []
    names = ([name for name in measured if name in report.main_of[model]] or measured)[: medium.class_metrics]
    if (never_true := sum(not row.support for row in classes)) > MOST_NEVER_TRUE:
        classes = [row for row in classes if row.support]
        footer = [Paragraph(f"Not listed: {never_true:,} {plural} with no true rows. See the notes.")]
    if len(classes) > medium.classes.whole:
        lowest = "recall" if classes[0].confusion else next(iter(names), "")
        how = f"the most {'errors' if classes[0].confusion else row_noun(report)}"
        how += f" or the lowest {lowest}" * bool(lowest)
        title = f"The {medium.classes.chosen} {plural} with {how}, of {len(classes):,}"
        worst = weakest_first(classes, lowest)[: medium.classes.chosen // 2]
        chosen = {row.label: row for row in (*worst, *sorted(classes, key=_errors, reverse=True))}
        classes = list(chosen.values())[: medium.classes.chosen]
        footer += listing_note("")

    def cells(estimates: Mapping[str, Estimate]) -> list[Content]:
        return [Figure(estimates[name], (0, 1)) if name in estimates else "–" for name in names]

    averages = {key: own for key, own in _averages(report, model, details).items() if own.keys() & names}
    rows: list[list[Content]] = [
        [label(row.label), numbers.count(row.support), _threshold(row.threshold), *cells(row.estimates)]
        for row in classes
    ]
    rows += [
        [Cell(f"{average} avg", tone="strong"), "", "", *cells(own)] for average, own in averages.items()
    ]
    heads = [noun, "weighted " * report.design.weighted + "support", "threshold"]
    table = TextTable([*heads, *map(Term, names)], rows, "lrr" + "l" * len(names), "grid").trimmed()
    by_row = [name for name in names if name in averages.get("samples", ())]
    skipped = {name: report.whole.models[model].left_out(report.metrics[name]) for name in by_row}
    if said := [f"{count:,} for {name}" for name, count in skipped.items() if count]:
        words = f"Of the {report.whole.rows:,} rows, the samples average leaves out {joined(said)}."
        footer.insert(0, Paragraph(words, "quiet"))
    title = table.titled(title + f", for {model}" * bool(model), report.level)
    return Section(title, [table._replace(totals=len(averages)), *footer], plural.capitalize())


def _averages(report: Report, model: str, details: ClassDetails) -> dict[str, dict[str, Estimate]]:
    """Those of the headline metrics, and of the others as far as the classes' own values give them."""
    found = {average: dict(estimates) for average, estimates in details.averages.items()}
    supports = np.array([row.support for row in details.per_class])
    measured = report.whole.models[model].estimates
    for name in details.per_class[0].estimates.keys() & measured.keys() if details.per_class else ():
        values = np.array([row.estimates[name].value for row in details.per_class])
        found.setdefault(details.average, {}).setdefault(name, measured[name])
        for average in ("macro", "weighted") if report.metrics[name].of_scores else ():
            value = float(Averaged.of(values, supports, average).value)
            found.setdefault(average, {}).setdefault(name, Estimate(value))
    return found


def weakest_first(classes: Sequence[ClassRow], metric: str) -> list[ClassRow]:
    """Those that fall short of 1. Of equals, the larger class is the surer case, and comes first."""
    short_of = [row for row in classes if metric in row.estimates and row.estimates[metric].value < 1]
    return sorted(short_of, key=lambda row: (row.estimates[metric].value, -row.support))


def _errors(row: ClassRow) -> float:
    return row.confusion.fp + row.confusion.fn if row.confusion else row.support


def _mistakes(report: Report, details: ClassDetails, medium: Medium) -> Iterator[Section]:
    """The fullest account first."""
    count = "weighted " * report.design.weighted + "count"
    if len(details.per_class) <= medium.matrix_classes and (matrix := matrix_of(details)):
        yield Section("Confusion matrix, with a column for each prediction", [_SHADING, _heat_map(matrix)])
    if pairs := details.most_confused[:MOST_MISTAKES]:
        rows = [[label(true), label(predicted), numbers.count(mass)] for true, predicted, mass in pairs]
        calls = (
            (f"{label(true)} as {label(predicted)}", call_for("result", {}, true=true, predicted=predicted))
            for true, predicted, _ in pairs
        )
        way = [] if report.challengers else way_to_rows(report, medium, calls)
        yield Section("Most confused", [TextTable(["true", "predicted", count], rows, "llr"), *way])
    # Outside a page, a note names the invalid answers.
    if medium.is_page and (answers := list(details.invalid.items())[:MOST_MISTAKES]):
        rows = [[label(answer), numbers.count(mass)] for answer, mass in answers]
        yield Section("Invalid answers", [TextTable(["answer", count], rows, "lr")])


def _heat_map(matrix: Matrix) -> TextTable:
    rows: list[list[Content]] = [[name] for name in matrix.true]
    for (row, column), share in np.ndenumerate(matrix.shades):
        mass = matrix.counts[row][column]
        tone: Tone = "strong" if column == row else "plain" if mass else "quiet"
        rows[row].append(Cell(numbers.count(mass), "", tone, Tint(mass, share)))
    return TextTable(["true", *matrix.predicted], rows, "l" + "r" * len(matrix.predicted), "matrix")


def top_label_sections(report: Report) -> list[Section]:
    if not (pictures := top_label_pictures(report)):
        return []
    charts = {kind: CURVES[kind](report, pictures) for kind in OF_TOP_LABEL}
    key = f"Whether the model knows when it is right. {_about_bands(report, charts)}".strip()
    return [Section("Confidence", [Caption(key), Curves(charts)], "Confidence")]


def _about_bands(report: Report, charts: Mapping[str, Chart]) -> str:
    said = f"Bands and whiskers show {numbers.interval_head(report.level)}s for one point at a time."
    return said * any(line.band for chart in charts.values() for line in chart.lines)


def curve_sections(report: Report, pictures: Pictures) -> tuple[list[Section], list[Section]]:
    """The calibration chart, if it is to stand beside the metrics that sum it up, and the other charts."""
    charts, leading = {}, []
    for kind in CHARTS if report.kind == "binary" else CLASS_CHARTS:
        with suppress(Unavailable):
            charts[kind] = CURVES[kind](report, pictures)
    are_asked = any(report.metrics[name].ideal is not None for name in report.main)
    if report.kind == "binary" and are_asked and "calibration" in charts:
        leading = [Section("", [Curves({"calibration": charts.pop("calibration")})], "Calibration")]
    if not charts:
        return leading, []
    luck = " A threshold that is picked because it looks best here will tend to do worse on new rows."
    bands = [Caption(said + luck)] if (said := _about_bands(report, charts)) else []
    if isinstance(details := report.first_model.details, ClassDetails):
        key = "Each class against all the others, by its own column of scores."
        key += f" These are the {len(pictures)} largest." * (len(pictures) < len(details.per_class))
        return leading, [Section("Curves", [Caption(key), Curves(charts), *bands], "Curves")]
    lower = [name for name, picture in pictures.items() if picture.score_type is ScoreType.LOWER]
    rule = "at least" + f" (for {joined(lower)}, at most)" * bool(lower)
    key = f"A row is called positive when its score is {'at most' if lower == [*pictures] else rule} the threshold."
    if any(picture.own is None for picture in pictures.values()):
        key += " Where no threshold was set, a middle one is shown as an example."
    sliders, title = [], "Threshold and curves"
    for name, picture in pictures.items():
        start = len(picture.thresholds) // 2 if picture.own is None else picture.own
        table = fourfold_table(report.binary_models[name], Cells(*picture.cells[start].tolist()))
        sliders.append(Slider(name, picture, start, table))
    return leading, [Section(title, [Caption(key), Curves(charts, sliders), *bands], title)]
