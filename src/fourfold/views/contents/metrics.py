"""Metrics and estimates as the cells of a table, and the table of one model's metrics."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fourfold.analysis.details import ClassDetails
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Report, first_model, left_out
from fourfold.errors import joined, option
from fourfold.metrics.metric import LOWER, NEITHER, Metric
from fourfold.metrics.queries import AtK
from fourfold.views.document import TEXT, Caption, Cell, Figure, Medium, Paragraph, Section, Term, TextTable
from fourfold.wording import numbers
from fourfold.wording.labels import row_nouns

Scale = tuple[float, float]


def metric_cell(report: Report, name: str, models: Iterable[str] = ("",)) -> Cell:
    metric, rows = report.metrics[name], report.whole.rows
    gloss = metric.meaning + " Lower is better." * (metric.better == LOWER)
    own = [report.whole.models[model] for model in models]
    is_by_row = getattr(own[0].details, "average", None) == "samples"
    kept = [rows - left_out(model, metric) for model in own if is_by_row and name in model.estimates]
    some = f"{joined([f'{count:,}' for count in dict.fromkeys(kept)])} of {rows:,} rows" if kept else ""
    return Cell(name, f"({some})" * (min(kept, default=rows) < rows), drawn=Term(name, gloss))


def averaged_rows(lines: Sequence[Mapping[str, int]], names: Iterable[str]) -> dict[str, list[str]]:
    """A table's columns of `rows_averaged`. Metrics that keep the same rows share one."""
    sharing: dict[tuple[str, ...], list[str]] = {}
    for name in names:
        if any(name in line for line in lines):
            counts = tuple(numbers.count(line[name]) if name in line else "all" for line in lines)
            sharing.setdefault(counts, []).append(name)
    return {f"rows in {joined(own)}": [*counts] for counts, own in sharing.items()}


def reference(metric: Metric, found: Estimate) -> tuple[str, float]:
    """What to judge a value by. NaN where that would say nothing."""
    if metric.ideal is not None:
        return "ideal", metric.ideal
    # Where no list is longer than k, every order has the same top k.
    is_moot = isinstance(metric, AtK) and math.isclose(found.value, found.no_skill)
    return "no skill", math.nan if is_moot else found.no_skill


def row_noun(report: Report) -> str:
    """What the counts and shares are of."""
    design = report.design
    if report.kind in ("entity", "outcome"):
        return row_nouns(report.kind)[1]
    return "weighted cases" if design.weighted else "rows" if design.provenance.counts is None else "cases"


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
    (low, high), values = metric.bounds, [0, metric.ideal or 0, *_finite(group)]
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


def metric_section(report: Report, medium: Medium) -> Section:
    model = first_model(report)
    references = (reference(report.metrics[name], found) for name, found in model.estimates.items())
    marks = {words for words, mark in references if not math.isnan(mark)}
    key = "The dot is the measured value" + f", and the bar its {interval_head(report)}" * has_intervals(
        report
    )
    key += ". The upright mark is what a model with no skill would score" * ("no skill" in marks)
    key += ". For calibration, the upright mark is the ideal" * ("ideal" in marks) + "."
    title = (
        f"Metrics, with {_averages(model.details)}" if isinstance(model.details, ClassDetails) else "Metrics"
    )
    table, footer = _table(report, report.main), metric_footer(report, model.estimates, medium)
    return Section(title, [Caption(key + averaging(report)), table, *footer], "Metrics")


def _averages(details: ClassDetails) -> str:
    """Where some classes have no row, or are so rare that others may have none, it says of which the average is."""
    sizes = [row.support for row in details.per_class]
    is_partial = details.average == "macro" and (0 in sizes or sizes.count(1) > 1)
    return (
        f"{details.average} averages" + f" of the {np.count_nonzero(sizes):,} classes with rows" * is_partial
    )


def _range_of_clusters(report: Report, name: str) -> str:
    values = (report.by_cluster or {}).get(name, np.zeros(0))
    values = values[~np.isnan(values)]
    return (
        " to ".join(numbers.number(float(each), 2) for each in (values.min(), values.max()))
        if len(values)
        else ""
    )


def other_metrics(report: Report) -> list[Section]:
    names = [name for name in first_model(report).estimates if name not in report.main]
    return [Section("More metrics", [_table(report, names)], "More metrics")] if names else []


def averaging(report: Report) -> str:
    if not isinstance(details := first_model(report).details, ClassDetails):
        return ""
    return f" A metric that speaks of positives {_AVERAGES[details.average]}."


def _table(report: Report, names: Iterable[str]) -> TextTable:
    rows: list[list[Cell | str]] = []
    for name in names:
        metric, found = report.metrics[name], first_model(report).estimates[name]
        (words, mark), among = reference(metric, found), _range_of_clusters(report, name)
        figure = Figure(
            found,
            whole_range(metric, [found]),
            # Where no direction is better, no skill is nothing to judge by.
            None if metric.better == NEITHER and words != "ideal" else mark,
            words,
            places=numbers.places_off_round(found.value, 3),
            remark=among and f"Each cluster: {among}",
        )
        rows.append(
            [
                metric_cell(report, name),
                Cell(numbers.number(found.value), tone="strong", drawn=figure),
                numbers.interval(found.low, found.high),
                among,
                "" if math.isnan(mark) or words == "ideal" else numbers.number(mark),
                f"{mark:g}" * (words == "ideal"),
            ]
        )
    header = ["metric", "value", interval_head(report), "each cluster", "no skill", "ideal"]
    return TextTable(header, rows, "lrllrr", "cards").without_empty_columns()


def metric_footer(report: Report, measured: Iterable[str], medium: Medium) -> list[Paragraph]:
    lines = [
        f"{words} {report.settings[name]:g}." for name, words in _SETTINGS.items() if name in report.settings
    ]
    if report.by_cluster:
        count = len(next(iter(report.by_cluster.values())))
        lines.append(f"The intervals are for clusters like these {count}, taken together.")
    if medium is TEXT and (others := [name for name in measured if name not in report.main]):
        lines.append(f"{option('metrics', 'all')} shows the others, such as {joined(others[:2])}.")
    return [Paragraph(line, "quiet") for line in lines]
