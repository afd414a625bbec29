"""The cells, scales and stock phrases that every part of a report is made of."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from fourfold.analysis.details import BinaryDetails
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Report, challengers, first_model
from fourfold.errors import joined, on_command_line, option
from fourfold.metrics.catalog import LEADING, WATCHED
from fourfold.metrics.metric import Metric
from fourfold.metrics.queries import AtK
from fourfold.views.document import (
    Block,
    Bullets,
    Caption,
    Cell,
    Column,
    Figure,
    Medium,
    Paragraph,
    Section,
    Term,
    TextTable,
    Tone,
    printable,
)
from fourfold.wording import notes, numbers
from fourfold.wording.labels import row_nouns

Scale: TypeAlias = tuple[float, float]


def metric_head(name: str) -> Cell:
    return Cell(name, drawn=Term(name))


def figure_cell(figure: Figure, places: int = 4, tone: Tone = "plain") -> Cell:
    """In text the value alone. A page adds its interval."""
    signed = isinstance(figure.found, Difference)
    return Cell(numbers.number(figure.found.value, places, signed=signed), "", tone, figure)


def bar_cell(found: Estimate | Difference, places: int, scale: Scale, mark: float) -> Cell:
    """In text the interval. A page draws it."""
    limits = numbers.interval(found.low, found.high, places, signed=isinstance(found, Difference))
    return Cell(limits, drawn=Figure(found, scale, mark, numbers=False))


def estimate_cell(
    found: Estimate | Difference, scale: Scale, mark: float | None = None, worse: bool = False
) -> Cell:
    """A value and its interval in one cell, for tables with a metric in each column."""
    cell, limits = figure_cell(Figure(found, scale, mark), 3), bar_cell(found, 3, scale, 0).text
    return Cell(cell.text + " worse" * worse, limits, "bad" if worse else "plain", cell.drawn)


def averaged_columns(lines: Sequence[Mapping[str, int]], names: Iterable[str]) -> list[Column]:
    """Of each line's `rows_averaged`. Metrics that keep the same rows share one."""
    kept = {
        name: tuple(numbers.count(line[name]) if name in line else "all" for line in lines)
        for name in names
        if any(name in line for line in lines)
    }
    return [(f"rows in {joined(own)}", "r", counts) for counts, own in notes.by_value(kept).items()]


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


def binary_models(report: Report) -> dict[str, BinaryDetails]:
    models = report.whole.models.items()
    return {name: details for name, model in models if isinstance(details := model.details, BinaryDetails)}


def counts_rows(details: BinaryDetails, rows: int) -> bool:
    """Whether the positives and negatives are plain numbers of rows."""
    return isinstance(details.positives, int) and details.positives + details.negatives == rows


def reads_table(report: Report) -> bool:
    """Whether any main metric comes from predicted labels, or from scores at a threshold."""
    metrics = (report.metrics[name] for name in report.main)
    return any(metric.of_model and not metric.of_scores for metric in metrics)


def watched_first(report: Report, names: Sequence[str]) -> list[str]:
    first = [name for name in (*WATCHED[report.kind], *LEADING[report.kind]) if name in names]
    return list(dict.fromkeys([*first, *names]))


def with_intervals(table: TextTable, level: float) -> str:
    """For the title of a table of `estimate_cell`s."""
    return f", with {numbers.interval_head(level)}s" * any(
        cell.aside for row in table.cells() for cell in row
    )


def listing_note(words: str) -> Paragraph:
    """For the foot of a table that leaves something out."""
    flag = option("format", "csv")
    return Paragraph(
        f"{words} {flag if flag.startswith('--') else 'to_pandas()'} lists them all.".strip(), "quiet"
    )


def first_of(listed: int, count: int) -> list[Paragraph]:
    return [listing_note(f"The first {listed} of {count:,}.")] * (listed < count)


def notes_section(said: Sequence[str], topic: str = "") -> list[Section]:
    return [Section("Notes", [Bullets(said, "notes")], topic)] * bool(said)


def call_for(owner: str, flags: Mapping[str, object], **arguments: object) -> str:
    """`owner.mistakes(arguments)`, or the flags that do the same. A report itself holds no rows."""
    if on_command_line.get():
        given = {"rows": "wrong.csv", **flags, **arguments}
        return " ".join(option(f"wrong_{name}", str(value)) for name, value in given.items())
    return f"{owner}.mistakes({', '.join(option(*each) for each in arguments.items())})"


def way_to_rows(report: Report, medium: Medium, calls: Iterable[tuple[str, str]]) -> list[Block]:
    """Each call comes with the name of its finding."""
    can_list = report.wrong is not None and report.wrong.keys() == report.whole.models.keys()
    if not (medium.is_page and can_list and (rows := [[*map(printable, each)] for each in calls])):
        return []
    which = "the rows that only the challenger has wrong" if challengers(report) else "the wrong rows"
    key = f"To list {which}, {'add this to the command' if on_command_line.get() else 'call this in Python'}:"
    return [Caption(key), TextTable(["", ""], rows, "ll", "calls")]
