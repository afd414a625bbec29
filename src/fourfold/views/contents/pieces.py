"""The cells, scales and stock phrases that every part of a report is made of."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TypeAlias

from fourfold.analysis.details import BinaryDetails
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Report
from fourfold.errors import joined, on_command_line, option
from fourfold.metrics.catalog import LEADING, WATCHED
from fourfold.metrics.metric import Metric
from fourfold.metrics.queries import AtK
from fourfold.views.document import Block, Caption, Column, Medium, Paragraph, TextTable, printable
from fourfold.wording import notes, numbers
from fourfold.wording.labels import row_nouns

Scale: TypeAlias = tuple[float, float]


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
    figures = ((each.value, each.low, each.high, getattr(each, "no_skill", 0)) for each in group)
    return [*filter(math.isfinite, chain(*figures))]


def whole_range(metric: Metric, group: Iterable[Estimate | Difference]) -> Scale:
    """The metric's range, or, on a side where it has no bound, a little more than the figures need."""
    (low, high), values = metric.bounds, [0, metric.ideal or 0, *_finite(group)]
    return low if low > -math.inf else 1.2 * min(values), high if high < math.inf else 1.2 * max(values)


def around_zero(group: Iterable[Estimate | Difference]) -> Scale:
    reach = 1.1 * max(map(abs, _finite(group)), default=0) or 1
    return -reach, reach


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


def listing_note(words: str, is_cut: bool = True) -> list[Paragraph]:
    """For the foot of a table, if it leaves something out."""
    way = option("format", "csv") if on_command_line.get() else "to_pandas()"
    return [Paragraph(f"{words} {way} lists them all.".strip(), "quiet")] * is_cut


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
    which = "the rows that only the challenger has wrong" if report.challengers else "the wrong rows"
    key = f"To list {which}, {'add this to the command' if on_command_line.get() else 'call this in Python'}:"
    return [Caption(key), TextTable(["", ""], rows, "ll", "calls")]
