"""The table of one model's metrics."""

from __future__ import annotations

import math
from collections.abc import Iterable

from fourfold.analysis.parts import first_model
from fourfold.analysis.report import ClassDetails, Report
from fourfold.errors import joined, option
from fourfold.metrics.metric import NEITHER
from fourfold.views.contents.figures import has_intervals, interval_head, metric_cell, whole_range
from fourfold.views.document import TEXT, Caption, Cell, Figure, Medium, Paragraph, Section, TextTable
from fourfold.wording import numbers

# A table that is pasted elsewhere must still say what these options were.
_SETTINGS = {
    "beta": "Beta is",
    "max_fpr": "partial_auc ends at a false positive rate of",
    "prevalence": "The assumed prevalence is",
}


def metric_section(report: Report, medium: Medium) -> Section:
    model = first_model(report)
    bar = f", the bar its {interval_head(report)}," * has_intervals(report)
    key = f"The dot is the measured value{bar} and the upright mark what a model with no skill would score."
    title = (
        f"Metrics, with {model.details.average} averages"
        if isinstance(model.details, ClassDetails)
        else "Metrics"
    )
    table, footer = _table(report, report.main), metric_footer(report, model.estimates, medium)
    return Section(title, [Caption(key + averaging(report)), table, *footer], "Metrics")


def other_metrics(report: Report) -> list[Section]:
    names = [name for name in first_model(report).estimates if name not in report.main]
    return [Section("More metrics", [_table(report, names)], "More metrics")] if names else []


def averaging(report: Report) -> str:
    if not isinstance(details := first_model(report).details, ClassDetails):
        return ""
    return (
        " A metric that speaks of positives takes each class as positive in turn, "
        f"and is the {details.average} average."
    )


def _table(report: Report, names: Iterable[str]) -> TextTable:
    rows: list[list[Cell | str]] = []
    for name in names:
        metric, found = report.metrics[name], first_model(report).estimates[name]
        # Where no direction is better, no skill is nothing to judge by.
        mark = None if metric.better == NEITHER else found.no_skill
        figure = Figure(
            found,
            whole_range(metric, [found]),
            mark,
            "no skill",
            places=numbers.places_off_round(found.value, 3),
        )
        rows.append(
            [
                metric_cell(metric, name),
                Cell(numbers.number(found.value), tone="strong", drawn=figure),
                numbers.interval(found.low, found.high),
                "" if math.isnan(found.no_skill) else numbers.number(found.no_skill),
                Cell(found.method or "", tone="quiet"),
            ]
        )
    header = ["metric", "value", interval_head(report), "no skill", "method"]
    return TextTable(header, rows, "lrlrl", "cards").without_empty_columns()


def metric_footer(report: Report, measured: Iterable[str], medium: Medium) -> list[Paragraph]:
    lines = [
        f"{words} {report.settings[name]:g}." for name, words in _SETTINGS.items() if name in report.settings
    ]
    if medium is TEXT and (others := [name for name in measured if name not in report.main]):
        lines.append(f"{option('metrics', 'all')} shows the others, such as {joined(others[:2])}.")
    return [Paragraph(line, "quiet") for line in lines]
