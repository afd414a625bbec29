"""The parts of a report on many classes or labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from fourfold.analysis.charts import top_label_pictures
from fourfold.analysis.details import ClassDetails, ClassRow
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.report import Report, challengers, left_out
from fourfold.errors import joined
from fourfold.metrics.classes import Averaged
from fourfold.views.charts.curves import TOP_LABEL_CHARTS
from fourfold.views.contents.confusion import Matrix, matrix_of
from fourfold.views.contents.metrics import (
    estimate_cell,
    full_listing,
    interval_head,
    metric_heads,
    row_noun,
    with_intervals,
)
from fourfold.views.contents.mistakes import call_for, way_to_rows
from fourfold.views.contents.opening import class_nouns
from fourfold.views.document import Beside, Caption, Cell, Curves, Medium, Paragraph, Section, TextTable, Tint
from fourfold.wording import numbers
from fourfold.wording.labels import label

# More than this, such as a language model's stray answers, would bury the real classes.
MOST_NEVER_TRUE = 3
MOST_MISTAKES = 10


def class_sections(report: Report, medium: Medium) -> list[Section]:
    sections, count = [], "weighted " * report.design.weighted + "count"
    for name, model in report.whole.models.items():
        if isinstance(details := model.details, ClassDetails):
            of = f" of {name}" if name else ""
            sections.append(_per_class(report, name, details, medium))
            if not medium.is_page:
                sections += _mistakes(report, details, medium, count)[:1]
            elif mistakes := _mistakes(report, details, medium, count):
                sections.append(Section(f"Mistakes{of}", [Beside(mistakes)]))
    return sections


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
        lowest, most = (
            ("recall", "errors") if classes[0].confusion else (next(iter(names), ""), row_noun(report))
        )
        how = f"the most {most}" + f" or the lowest {lowest}" * bool(lowest)
        title = f"The {medium.classes.chosen} {plural} with {how}, of {len(classes):,}"
        worst = weakest_first(classes, lowest)[: medium.classes.chosen // 2]
        chosen = {row.label: row for row in (*worst, *sorted(classes, key=_errors, reverse=True))}
        classes = list(chosen.values())[: medium.classes.chosen]
        footer.append(Paragraph(full_listing(), "quiet"))

    def cells(estimates: Mapping[str, Estimate]) -> list[Cell]:
        return [estimate_cell(estimates[name], (0, 1)) if name in estimates else Cell("–") for name in names]

    def own(row: ClassRow) -> list[str]:
        return [
            numbers.count(row.support),
            *([] if row.threshold is None else [numbers.exact(row.threshold)]),
        ]

    averages = _averages(report, model, details)
    heads = [
        "weighted " * report.design.weighted + "support",
        *["threshold"] * any(row.threshold is not None for row in classes),
    ]
    rows: list[list[Cell | str]] = [[label(row.label), *own(row), *cells(row.estimates)] for row in classes]
    rows += [
        [Cell(f"{average} avg", tone="strong"), *[""] * len(heads), *cells(estimates)]
        for average, estimates in averages.items()
        if estimates.keys() & names
    ]
    table = TextTable(
        [noun, *heads, *metric_heads(names)],
        rows,
        "l" + "r" * len(heads) + "l" * len(names),
        "grid",
        len(rows) - len(classes),
    )
    by_row = [name for name in names if name in averages.get("samples", ())]
    skipped = {name: left_out(report.whole.models[model], report.metrics[name]) for name in by_row}
    if said := [f"{count:,} for {name}" for name, count in skipped.items() if count]:
        words = f"Of the {report.whole.rows:,} rows, the samples average leaves out {joined(said)}."
        footer.insert(0, Paragraph(words, "quiet"))
    title += f", for {model}" * bool(model) + with_intervals(table, report)
    return Section(title, [table, *footer], plural.capitalize())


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


def _mistakes(report: Report, details: ClassDetails, medium: Medium, count: str) -> list[Section]:
    """The fullest account first."""
    sections = []
    if len(details.per_class) <= medium.matrix_classes and (matrix := matrix_of(details)):
        key = Caption("Each cell is shaded by its share of its row.")
        sections.append(
            Section("Confusion matrix, with a column for each prediction", [key, _heat_map(matrix)])
        )
    if pairs := details.most_confused[:MOST_MISTAKES]:
        rows = [[label(pair.true), label(pair.predicted), numbers.count(pair.mass)] for pair in pairs]
        calls = (
            (f"{true} as {predicted}", call_for("result", {}, true=pair.true, predicted=pair.predicted))
            for pair, (true, predicted, _) in zip(pairs, rows, strict=True)
        )
        way = [] if challengers(report) else way_to_rows(report, medium, calls)
        sections.append(
            Section("Most confused", [TextTable(["true", "predicted", count], rows, "llr"), *way])
        )
    # Outside a page, a note names the invalid answers.
    if medium.is_page and (answers := list(details.invalid.items())[:MOST_MISTAKES]):
        rows = [[label(answer), numbers.count(mass)] for answer, mass in answers]
        sections.append(Section("Invalid answers", [TextTable(["answer", count], rows, "lr")]))
    return sections


def _heat_map(matrix: Matrix) -> TextTable:
    rows: list[list[Cell | str]] = []
    for row, (name, counts, shares) in enumerate(
        zip(matrix.true, matrix.counts, matrix.shades.tolist(), strict=True)
    ):
        cells = (
            Cell(
                numbers.count(mass),
                "",
                "strong" if column == row else "plain" if mass else "quiet",
                Tint(mass, share),
            )
            for column, (mass, share) in enumerate(zip(counts, shares, strict=True))
        )
        rows.append([name, *cells])
    return TextTable(["true", *matrix.predicted], rows, "l" + "r" * len(matrix.predicted), "matrix")


def top_label_sections(report: Report) -> list[Section]:
    if not (pictures := top_label_pictures(report)):
        return []
    charts = {kind: chart(pictures) for kind, chart in TOP_LABEL_CHARTS.items()}
    key = "Whether the model knows when it is right."
    if any(line.band for chart in charts.values() for line in chart.lines):
        key += f" Bands and whiskers show {interval_head(report)}s for one point at a time."
    return [Section("Confidence", [Caption(key), Curves(charts)], "Confidence")]
