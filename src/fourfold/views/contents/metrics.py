"""The parts of a report on all its rows: tables of metrics, differences and folds."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fourfold.analysis.details import ClassDetails
from fourfold.analysis.report import Report
from fourfold.analysis.trainings import error_parts
from fourfold.errors import joined, option
from fourfold.measure.record import TrainingStatistics
from fourfold.metrics.catalog import LEADING, WATCHED
from fourfold.metrics.metric import LOWER, NEITHER
from fourfold.views.contents.pieces import around_zero, listing_note, reference, whole_range
from fourfold.views.document import (
    TEXT,
    Block,
    Caption,
    Cell,
    Column,
    Content,
    Figure,
    Medium,
    Paragraph,
    Section,
    Term,
    TextTable,
    Tone,
)
from fourfold.views.schema import cluster_ranges
from fourfold.wording import numbers
from fourfold.wording.labels import label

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
