"""The tables of each challenger's differences from the baseline."""

from __future__ import annotations

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Report, baseline
from fourfold.views.contents.metrics import (
    around_zero,
    averaging,
    has_intervals,
    interval_head,
    metric_cell,
    metric_footer,
)
from fourfold.views.document import Block, Caption, Cell, Figure, Medium, Paragraph, Section, TextTable
from fourfold.wording import numbers

MANY_CHALLENGERS = 3


def difference_sections(report: Report, medium: Medium) -> list[Section]:
    sections, everyone = [], report.whole.differences
    key = "Each difference is the challenger minus the baseline, on the same rows."
    if has_intervals(report):
        key += " Where its interval crosses the upright mark at zero, the data cannot tell the two apart."
    for number, (challenger, differences) in enumerate(everyone.items(), 1):
        names = [name for name in report.main if name in differences]
        blocks: list[Block] = [Caption(key + averaging(report))] if number == 1 else []
        blocks.append(_table(report, challenger, names, medium))
        if number == len(everyone):
            if number > 1 and has_intervals(report):
                blocks.append(Paragraph(_correction(number), "quiet"))
            blocks += metric_footer(report, differences, medium)
        if medium.is_page:
            # A page has already given the verdicts, as its findings.
            sections.append(Section(f"Metrics of {challenger} and {baseline(report)}", blocks, "Metrics"))
        else:
            verdict = Paragraph(report.whole.verdicts[challenger], "strong")
            sections += [Section("", [verdict]), Section("", blocks)]
    return sections


def _correction(challengers: int) -> str:
    said = (
        "Each interval, and the p beside it, is of one challenger alone. Verdicts go by the adjusted p, which "
        f"allows for trying {challengers:,} challengers."
    )
    return said + " To put all the models in order, use a leaderboard." * (challengers >= MANY_CHALLENGERS)


def other_differences(report: Report, medium: Medium) -> list[Section]:
    """These include the metrics that only one of the two models has."""
    sections, models = [], report.whole.models
    for challenger, differences in report.whole.differences.items():
        measured = {**models[baseline(report)].estimates, **models[challenger].estimates}
        if names := [name for name in measured if not (name in report.main and name in differences)]:
            title = f"More metrics of {challenger} and {baseline(report)}"
            sections.append(Section(title, [_table(report, challenger, names, medium)], "More metrics"))
    return sections


def _table(report: Report, challenger: str, names: list[str], medium: Medium) -> TextTable:
    models, differences = [baseline(report), challenger], report.whole.differences[challenger]
    rows, is_corrected = [], len(report.whole.differences) > 1
    for name in names:
        own = [report.whole.models[model].estimates.get(name) for model in models]
        difference = differences.get(name)
        figures = [(each.value, each.low, each.high) for each in (*own, difference) if each is not None]
        places = numbers.shared_places(figures, 3 if medium.is_page else 4)
        rows.append(
            [
                metric_cell(report, name, models),
                *(_own_cell(found, places) for found in own),
                *_difference_cells(difference, report.level, places, is_corrected),
            ]
        )
    # Long names would split the table, and the words above it say which model is which.
    is_short = all(len(model.encode(errors="replace")) <= medium.model_name for model in models)
    header = [
        "metric",
        *(models if is_short else ["baseline", "challenger"]),
        "difference",
        interval_head(report),
        *(("p alone", "adjusted p") if is_corrected else ("", "p")),
    ]
    return TextTable(header, rows, "lrrrlrr", "differences").without_empty_columns()


def _own_cell(found: Estimate | None, places: int) -> Cell:
    if found is None:
        return Cell("–")
    return Cell(numbers.number(found.value, places), drawn=Figure(found, places=places))


def _difference_cells(found: Difference | None, level: float, places: int, is_corrected: bool) -> list[Cell]:
    if found is None:
        return [Cell("")] * 4
    value = Figure(found, signed=True, places=places)
    bar = Figure(found, around_zero([found]), 0, numbers=False)
    is_clear = found.p_value < 1 - level
    return [
        Cell(
            numbers.number(found.value, places, signed=True),
            tone="strong" if is_clear else "plain",
            drawn=value,
        ),
        Cell(numbers.interval(found.low, found.high, places, signed=True), drawn=bar),
        Cell(numbers.p_value(found.raw_p_value) * is_corrected),
        Cell(numbers.p_value(found.p_value)),
    ]
