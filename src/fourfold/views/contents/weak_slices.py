"""A report on a search for slices."""

from __future__ import annotations

import math

from fourfold.analysis.estimates import Estimate
from fourfold.analysis.report import baseline, challengers, first_model
from fourfold.analysis.weak_slices import SearchReport, WeakSlice
from fourfold.errors import counted, joined
from fourfold.views.contents.metrics import around_zero, estimate_cell, whole_range
from fourfold.views.contents.mistakes import call_for, way_to_rows
from fourfold.views.contents.opening import about_rows, operating_point
from fourfold.views.document import Block, Bullets, Caption, Cell, Medium, Paragraph, Section, Term, TextTable
from fourfold.wording import numbers
from fourfold.wording.labels import condition, row_nouns

_FORESIGHT = {
    None: "",
    True: " The model knows that these rows are hard: its scores show it.",
    False: " The scores do not foresee all of this, so the model is missing something here.",
}


def search_sections(report: SearchReport, medium: Medium) -> list[Section]:
    whole, source = report.whole, report.whole.provenance
    title = "Weak slices"
    if names := challengers(whole):
        title = f"Slices where {names[0]} regresses from {baseline(whole)}"
    elif isinstance(answers := source.y_pred or source.y_score, str):
        title += f" of {answers}"
    opening = about_rows(whole.kind, whole.whole.rows, first_model(whole).details, source)
    summary: list[Block] = [
        Paragraph(_overall(report)),
        Paragraph(_outcome(report), "plain" if any(found.defect for found in report.slices) else "good"),
    ]
    if medium.is_page and report.slices:
        summary.append(_overview(report))
    slices = []
    for number, found in enumerate(report.slices, 1):
        heading, topic = f"{number}. {condition(found.where)}", "Slices" if found.defect else "Merely harder"
        call = condition(found.where), call_for(f"found[{number - 1}].evaluation", {"slice": number})
        blocks = [*_about(report, found), *way_to_rows(found.report, medium, [call])]
        slices.append(Section(heading + " (no defect)" * (not found.defect), blocks, topic))
    return [
        Section(title, [*opening, *operating_point(whole)]),
        Section("Search", summary, "Search"),
        *slices,
        Section("Notes", [Bullets(report.notes, "notes")], "Notes"),
    ]


def _figure(value: float) -> str:
    places = numbers.shared_places([(value, value, value)], 3) if 0 < abs(value) < 0.01 else 3
    return numbers.number(value, places)


def _overall(report: SearchReport) -> str:
    name = report.metric.name
    values = [
        _figure(model.estimates[name].value) + f" for {key}" * bool(key)
        for key, model in report.whole.whole.models.items()
    ]
    return f"On all the {row_nouns(report.whole.kind)[1]}, {name} is {joined(values)}."


def _is_judged(report: SearchReport) -> bool:
    """Only the scores can show a defect of one model. Without them, a worse slice may be a harder one."""
    return not challengers(report.whole) and all(
        each.foreseen is not None or each.reason is None for each in report.slices
    )


def _outcome(report: SearchReport) -> str:
    columns = counted(len(report.features), "column") + " and their pairs" * (len(report.features) > 1)
    searched, count = f"{counted(report.tested, 'slice')} of {columns}", len(report.slices)
    if not count:
        fault = (
            "stands out as a regression" if challengers(report.whole) else "is clearly worse than the rest"
        )
        return f"Of {searched}, none {fault}."
    if not _is_judged(report):
        return f"Of {searched}, " + ("one stands out." if count == 1 else f"{count} stand out.")
    defects = sum(found.defect for found in report.slices)
    said = (
        f"Of {searched}, {defects or 'none'} {'point' if defects > 1 else 'points'} to a defect in the model"
    )
    said += ", the costliest first" * (defects > 1) + "."
    if harder := count - defects:
        said += f" In {harder}{' more' * bool(defects)} the rows are merely harder, which is no fault of the model."
    return said


def _overview(report: SearchReport) -> TextTable:
    scale = around_zero(found.difference for found in report.slices)
    rows: list[list[Cell | str]] = [
        [
            Cell(name := condition(found.where), drawn=Term(name, role="slice")),
            numbers.count(found.report.whole.rows),
            estimate_cell(found.difference, scale, 0.0),
            _figure(found.cost),
            ("defect" if found.defect else "merely harder") * _is_judged(report),
        ]
        for found in report.slices
    ]
    header = [
        "slice",
        row_nouns(report.whole.kind)[1],
        f"difference in {report.metric.name}",
        "cost",
        "finding",
    ]
    return TextTable(header, rows, "lrlrl", "grid").without_empty_columns()


def _about(report: SearchReport, found: WeakSlice) -> list[Block]:
    name, gap, rows = report.metric.name, found.difference, found.report.whole.rows
    *before, own = (_figure(model.estimates[name].value) for model in found.report.whole.models.values())
    other = (
        f"{before[0]} for {baseline(report.whole)}"
        if before
        else f"{_figure(found.rest[''][name])} in the rest"
    )
    change = " ".join(numbers.with_interval(gap.value, gap.low, gap.high, signed=True))
    size = f"{counted(rows, *row_nouns(report.whole.kind))} ({_percent(rows / report.whole.whole.rows)})"
    text = f"{size}, where {name} is {own}, against {other}: {change}."
    if not math.isnan(report.cases):
        text += f" That is {counted(round(found.cost * report.cases), 'extra error')}."
    elif report.is_mean:
        text += f" That makes the overall {name} worse by {_figure(found.cost)}."
    if before:
        return [Paragraph(text), _changes(report, found)]
    foresight = "" if found.foreseen and found.defect else _FORESIGHT[found.foreseen]
    return [
        Paragraph(text),
        Paragraph(_why(report, found) + foresight + " That is no defect." * (not found.defect)),
        Caption("The upright mark is the value in the rest."),
        _beside_rest(found),
    ]


def _percent(share: float) -> str:
    return f"{100 * share:.{2 if share < 0.995 else 6}g}%"


def _why(report: SearchReport, found: WeakSlice) -> str:
    estimates, rest, name = first_model(found.report).estimates, found.rest[""], report.metric.name
    if found.reason is None:
        way, ratio = (
            ("low" if estimates[name].value > 1 else "high"),
            numbers.number(estimates[name].value, 2),
        )
        return (
            f"The probabilities are too {way} here: there are {ratio} times as many positives as they expect."
        )
    if found.foreseen and found.defect:
        auc, other = (numbers.number(each, 2) for each in (estimates["roc_auc"].value, rest["roc_auc"]))
        return f"The model ranks these rows poorly: its ROC AUC is {auc} here, against {other} in the rest."
    mix = "another mix of classes"
    if "prevalence" in rest:
        mix = f"{'more' if estimates['prevalence'].value > rest['prevalence'] else 'fewer'} positives"
    if found.reason == "class mix":
        return f"It looks worse mainly because it has {mix} than the other rows."
    if found.reason == "shifted":
        gain, loss = sorted(("recall", "specificity"), key=lambda each: rest[each] - estimates[each].value)
        return f"The model tells the classes apart about as well here, but trades {loss} for {gain}."
    if report.metric.better * (rest[name] - found.at_own_mix) > 0.1 * abs(found.difference.value):
        return f"These rows have {mix}, but that explains only a part of the gap."
    if math.isnan(found.at_own_mix):
        return f"The model does worse on these {row_nouns(report.whole.kind)[1]}."
    return "The model does worse here, and the mix of classes does not explain it."


def _beside_rest(found: WeakSlice) -> TextTable:
    estimates, metrics = first_model(found.report).estimates, found.report.metrics
    rows: list[list[Cell | str]] = [
        [
            Cell(name, drawn=Term(name)),
            estimate_cell(
                estimates[name], whole_range(metrics[name], [estimates[name], Estimate(value)]), value
            ),
            numbers.number(value, 3),
        ]
        for name, value in found.rest[""].items()
    ]
    return TextTable(["metric", "slice", "rest"], rows, "llr", "grid")


def _changes(report: SearchReport, found: WeakSlice) -> TextTable:
    group, (before, after) = found.report.whole, found.rest.values()
    (changes,) = group.differences.values()
    rows: list[list[Cell | str]] = [
        [
            Cell(name, drawn=Term(name)),
            *(numbers.number(model.estimates[name].value, 3) for model in group.models.values()),
            estimate_cell(changes[name], around_zero([changes[name]]), 0.0),
            numbers.number(after[name] - before[name], 3, signed=True),
        ]
        for name in after
        if name in changes
    ]
    return TextTable(["metric", *group.models, "change", "in the rest"], rows, "lrrlr", "grid")
