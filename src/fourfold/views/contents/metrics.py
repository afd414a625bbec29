"""The parts of a report on all its rows: tables of metrics, differences, folds and classes, and curves."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fourfold.analysis.charts import Pictures, top_label_pictures
from fourfold.analysis.details import BinaryDetails, Cells, ClassDetails, ClassRow, Details, QueryDetails
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.report import Report
from fourfold.analysis.trainings import error_parts
from fourfold.arrays import Array
from fourfold.errors import joined, option
from fourfold.inputs.meaning import ScoreType
from fourfold.measure.record import TrainingStatistics
from fourfold.metrics.catalog import LEADING, WATCHED
from fourfold.metrics.classes import Averaged
from fourfold.metrics.metric import LOWER, NEITHER
from fourfold.views.charts import CURVES, OF_TOP_LABEL, Unavailable
from fourfold.views.contents.pieces import (
    around_zero,
    call_for,
    listing_note,
    reads_table,
    reference,
    row_noun,
    way_to_rows,
    whole_range,
)
from fourfold.views.document import (
    TEXT,
    Beside,
    Block,
    Caption,
    Cell,
    Chart,
    Column,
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
from fourfold.views.schema import cluster_ranges
from fourfold.wording import numbers
from fourfold.wording.labels import class_name, class_nouns, label

MANY_CHALLENGERS, MOST_COLUMNS = 3, 5
_AVERAGES = {
    "macro": "takes each class as positive in turn, and counts all classes alike",
    "weighted": "takes each class as positive in turn, and counts larger classes for more",
    "micro": "adds up the counts of all the classes",
    "samples": "is worked out from each row's own labels, and averaged over the rows",
}
# A table that is pasted elsewhere must still say what these options were.
_SETTINGS = {
    "beta": "Beta is",
    "max_fpr": "partial_auc ends at a false positive rate of",
    "prevalence": "The assumed prevalence is",
}


def metric_cell(report: Report, name: str, models: Iterable[str] = ("",)) -> Cell:
    metric, rows = report.metrics[name], report.whole.rows
    gloss = metric.meaning + " Lower is better." * (metric.better == LOWER)
    own = [report.whole.models[model] for model in models]
    is_by_row = getattr(own[0].details, "average", None) == "samples"
    kept = [rows - model.left_out(metric) for model in own if is_by_row and name in model.estimates]
    some = f"{joined([f'{count:,}' for count in dict.fromkeys(kept)])} of {rows:,} rows" if kept else ""
    return Cell(name, f"({some})" * (min(kept, default=rows) < rows), drawn=Term(name, gloss))


def metric_sections(report: Report, medium: Medium) -> list[Section]:
    if report.challengers:
        return _difference_sections(report, medium)
    model = report.first_model
    references = (reference(report.metrics[name], found) for name, found in model.estimates.items())
    marks = {words for words, mark in references if not math.isnan(mark)}
    key = "The dot is the measured value"
    key += f", and the bar its {numbers.interval_head(report.level)}" * report.has_intervals
    key += ". The upright mark is what a model with no skill would score" * ("no skill" in marks)
    key += ". For calibration, the upright mark is the ideal" * ("ideal" in marks) + "."
    title = "Metrics"
    if isinstance(details := model.details, ClassDetails):
        title += f", with {details.average} averages"
        sizes = [row.support for row in details.per_class]
        # Some classes have no row, or are so rare that others may have none.
        if details.average == "macro" and (0 in sizes or sizes.count(1) > 1):
            title += f" of the {np.count_nonzero(sizes):,} classes with rows"
    table, footer = _table(report, report.main), _footer(report, model.estimates, medium)
    return [Section(title, [_caption(report, key), table, *footer], "Metrics")]


def other_metrics(report: Report, medium: Medium) -> Iterator[Section]:
    """Of a comparison, these include the metrics that only one of the two models has."""
    first = report.first_model.estimates
    if not report.challengers and (names := [name for name in first if name not in report.main]):
        yield Section("More metrics", [_table(report, names)], "More metrics")
    for challenger, differences in report.whole.differences.items():
        measured = first | report.whole.models[challenger].estimates
        if names := [name for name in measured if not (name in report.main and name in differences)]:
            title = f"More metrics of {challenger} and {report.baseline}"
            yield Section(title, [_differences(report, challenger, names, medium)], "More metrics")


def _caption(report: Report, key: str) -> Caption:
    if isinstance(details := report.first_model.details, ClassDetails):
        key += f" A metric that speaks of positives {_AVERAGES[details.average]}."
    return Caption(key)


def _table(report: Report, names: Iterable[str]) -> TextTable:
    def row(name: str) -> list[Content]:
        metric, found = report.metrics[name], report.first_model.estimates[name]
        words, mark = reference(metric, found)
        among = " to ".join(numbers.number(end, 2) for end in ranges.get(name, ()))
        # Where no direction is better, no skill is nothing to judge by.
        drawn = None if metric.better == NEITHER and words != "ideal" else mark
        scale, places = whole_range(metric, [found]), numbers.places_off_round(found.value, 3)
        figure = Figure(found, scale, drawn, words, places=places, remark=among and f"Each cluster: {among}")
        marks = ("", f"{mark:g}") if words == "ideal" else (numbers.number(mark) * (not math.isnan(mark)), "")
        limits = numbers.interval(found.low, found.high)
        return [metric_cell(report, name), figure.value_cell(tone="strong"), limits, among, *marks]

    ranges = cluster_ranges(report)
    header = ["metric", "value", numbers.interval_head(report.level), "each cluster", "no skill", "ideal"]
    return TextTable(header, [*map(row, names)], "lrllrr", "cards").trimmed()


def _footer(report: Report, measured: Iterable[str], medium: Medium) -> list[Paragraph]:
    given = report.settings
    lines = [f"{words} {given[name]:g}." for name, words in _SETTINGS.items() if name in given]
    if report.by_cluster:
        count = len(next(iter(report.by_cluster.values())))
        lines.append(f"The intervals are for clusters like these {count}, taken together.")
    if medium is TEXT and (others := [name for name in measured if name not in report.main]):
        lines.append(f"{option('metrics', 'all')} shows the others, such as {joined(others[:2])}.")
    return [Paragraph(line, "quiet") for line in lines]


def _difference_sections(report: Report, medium: Medium) -> list[Section]:
    sections, everyone = [], report.whole.differences
    key = "Each difference is the challenger minus the baseline, on the same rows."
    if report.has_intervals:
        key += " Where its interval crosses the upright mark at zero, the data cannot tell the two apart."
    for number, (challenger, differences) in enumerate(everyone.items(), 1):
        names = [name for name in report.main if name in differences]
        blocks: list[Block] = [_caption(report, key)] if number == 1 else []
        blocks.append(_differences(report, challenger, names, medium))
        if number == len(everyone):
            said = (
                "Each interval, and the p beside it, is of one challenger alone. Verdicts go by the adjusted p, "
                f"which allows for trying {number:,} challengers."
            )
            said += " To put all the models in order, use a leaderboard." * (number >= MANY_CHALLENGERS)
            blocks += [Paragraph(said, "quiet")] * (number > 1 and report.has_intervals)
            blocks += _footer(report, differences, medium)
        if medium.is_page:
            # A page has already given the verdicts, as its findings.
            sections.append(Section(f"Metrics of {challenger} and {report.baseline}", blocks, "Metrics"))
        else:
            verdict = Paragraph(report.whole.verdicts[challenger], "strong")
            sections += [Section("", [verdict]), Section("", blocks)]
    return sections


def _differences(report: Report, challenger: str, names: list[str], medium: Medium) -> TextTable:
    models, is_corrected = [report.baseline, challenger], len(report.whole.differences) > 1

    def row(name: str) -> list[Content]:
        own = [report.whole.models[model].estimates.get(name) for model in models]
        found = report.whole.differences[challenger].get(name)
        figures = [(each.value, each.low, each.high) for each in (*own, found) if each is not None]
        places = numbers.shared_places(figures, 3 if medium.is_page else 4)
        cells: list[Content] = [metric_cell(report, name, models)]
        cells += ["–" if each is None else Figure(each, places=places).value_cell(places) for each in own]
        if found is None:
            return cells + [""] * 4
        tone: Tone = "strong" if found.p_value < 1 - report.level else "plain"
        cells.append(Figure(found, places=places).value_cell(places, tone))
        cells.append(Figure(found, around_zero([found]), 0).bar_cell(places))
        return [*cells, numbers.p_value(found.raw_p_value) * is_corrected, numbers.p_value(found.p_value)]

    # Long names would split the table, and the words above it say which model is which.
    is_short = all(len(model.encode(errors="replace")) <= medium.model_name for model in models)
    header = ["metric", *(models if is_short else ["baseline", "challenger"]), "difference"]
    header += [numbers.interval_head(report.level), "p alone", "adjusted p" if is_corrected else "p-value"]
    return TextTable(header, [*map(row, names)], "lrrrlrr", "differences").trimmed()


def training_sections(report: Report, medium: Medium) -> list[Section]:
    if (found := report.whole.trainings) is None:
        return []
    usual = [name for name in (*LEADING[report.kind], *WATCHED[report.kind]) if name in report.main]
    names = list(dict.fromkeys([*(usual if len(report.main) > MOST_COLUMNS else ()), *report.main]))
    if report.challengers:
        names = [name for name in names if all(name in own for own in found.models.values())]
    shown = names[: 1 if report.challengers else MOST_COLUMNS]
    return [*_each_training(found, shown, medium), *_error_parts(report, found, names[:MOST_COLUMNS])]


def _each_training(found: TrainingStatistics, names: Sequence[str], medium: Medium) -> list[Section]:
    values = [(model, name, own[name].by_training) for model, own in found.models.items() for name in names]
    if all(math.isnan(value) for *_, column in values for value in column):
        return []
    keys, is_comparison = ["run"] * bool(found.runs) + ["fold"] * found.has_folds, len(found.models) > 1
    shown = found.trainings[: medium.slices.of(len(found.trainings))]
    labels = (", ".join(label(key) for key in (each.run, each.fold) if key is not None) for each in shown)
    sizes, count = (numbers.count(each.rows) for each in shown), len(found.trainings)
    columns: list[Column] = [(", ".join(keys), "l", labels), ("rows", "r", sizes)]
    for model, name, own in values:
        cells = [numbers.number(each, 3) for each in own[: len(shown)]]
        columns.append((model if is_comparison else Term(name), "r", cells))
    blocks: list[Block] = [TextTable.of_columns(columns)]
    blocks += listing_note(f"The first {len(shown)} of {count:,}.", len(shown) < count)
    pooled = "Counts, curves and any table of classes are of all the rows together"
    pooled += ", and leave out the luck of the runs" * bool(found.runs) + "."
    blocks += [Paragraph(pooled, "quiet")] * (medium.is_page or not is_comparison)
    title = f"{names[0]} in each {keys[-1]}" if is_comparison else f"Each {keys[-1]}"
    return [Section(title, blocks, f"{keys[-1].title()}s")]


def _error_parts(report: Report, found: TrainingStatistics, names: Sequence[str]) -> list[Section]:
    head, subject, own = "metric", "", error_parts(found.models.get("", {}))
    entries = {name: own[name] for name in names if name in own}
    if report.challengers and names:
        head, subject = f"minus {report.baseline}", f" of the difference in {names[0]}"
        entries = error_parts({name: own[names[0]] for name, own in found.paired.items() if names[0] in own})
    rows = [
        [name, *map(numbers.number, parts), f"{parts.runs**2 / variance:.0%}"]
        for name, parts in entries.items()
        if (variance := parts.rows**2 + parts.runs**2) > 0
    ]
    table = TextTable([head, "from the rows", "from the runs", "runs' share"], rows, "lrrr")
    key = "Each is a standard error. More runs shrink only the second; the first needs more cases."
    title = f"Where the uncertainty{subject} comes from"
    return [Section(title, [table, Paragraph(key, "quiet")])] * bool(rows)


# Confusion tables, each class's own metrics, and the curves and sliders that show them at other thresholds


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
