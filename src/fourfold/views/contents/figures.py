"""Metrics and estimates as the cells of a table."""

from __future__ import annotations

import math
from collections.abc import Iterable

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.parts import first_model
from fourfold.analysis.report import Report
from fourfold.errors import option
from fourfold.metrics.metric import LOWER, Metric
from fourfold.views.document import Cell, Figure, Term, TextTable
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
