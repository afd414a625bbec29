"""Metrics and estimates as the cells of a table, and the table of one model's metrics."""

from __future__ import annotations

import math
from collections.abc import Iterable

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import ClassDetails, Report, first_model
from fourfold.errors import joined, option
from fourfold.metrics.metric import LOWER, NEITHER, Metric
from fourfold.views.document import TEXT, Caption, Cell, Figure, Medium, Paragraph, Section, Term, TextTable
from fourfold.wording import numbers

Scale = tuple[float, float]


def metric_cell(metric: Metric, name: str) -> Cell:
    return Cell(name, drawn=Term(name, metric.meaning + " Lower is better." * (metric.better == LOWER)))


def metric_heads(names: Iterable[str]) -> list[Cell]:
    return [Cell(name, drawn=Term(name)) for name in names]


def estimate_cell(
    found: Estimate | Difference | None, scale: Scale, mark: float | None = None, *, worse: bool = False
) -> Cell:
    """A value and its interval in one cell, for tables with a metric in each column."""
    if found is None:
        return Cell("")
    signed = isinstance(found, Difference)
    value = numbers.number(found.value, 3, signed=signed)
    limits = numbers.interval(found.low, found.high, 3, signed=signed)
    return Cell(
        value + " worse" * worse,
        limits,
        "bad" if worse else "plain",
        Figure(found, scale, mark, signed=signed),
    )


def _finite(group: Iterable[Estimate | Difference]) -> list[float]:
    values = [
        value for each in group for value in (each.value, each.low, each.high, getattr(each, "no_skill", 0))
    ]
    return [value for value in values if math.isfinite(value)]


def whole_range(metric: Metric, group: Iterable[Estimate | Difference]) -> Scale:
    """The metric's range, or, on a side where it has no bound, a little more than the figures need."""
    (low, high), values = metric.bounds, [0, *_finite(group)]
    return (
        low if math.isfinite(low) else 1.2 * min(values),
        high if math.isfinite(high) else 1.2 * max(values),
    )


def around_zero(group: Iterable[Estimate | Difference]) -> Scale:
    reach = 1.1 * max(map(abs, _finite(group)), default=0) or 1
    return -reach, reach


def has_intervals(report: Report) -> bool:
    return any(estimate.method for estimate in first_model(report).estimates.values())


def reads_table(report: Report) -> bool:
    """Whether any main metric comes from predicted labels, or from scores at a threshold."""
    metrics = (report.metrics[name] for name in report.main)
    return any(metric.of_model and not metric.of_scores for metric in metrics)


def interval_head(report: Report) -> str:
    return f"{numbers.percent(report.level)} interval"


def with_intervals(table: TextTable, report: Report) -> str:
    """For the title of a table of `estimate_cell`s."""
    return (
        f", with {interval_head(report)}s" if any(cell.aside for row in table.cells() for cell in row) else ""
    )


def full_listing() -> str:
    flag = option("format", "csv")
    return f"{flag if flag.startswith('--') else 'to_pandas()'} lists them all."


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
