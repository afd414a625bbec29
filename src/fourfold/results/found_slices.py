"""What `find_slices` returns, and how it is shown."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import overload

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.weak_slices import Reason, SearchReport, WeakSlice
from fourfold.errors import counted, joined
from fourfold.inputs.features import Extent
from fourfold.results.evaluation import Comparison, Evaluation
from fourfold.results.result import Result
from fourfold.views.contents import about_rows, operating_point
from fourfold.views.contents.pieces import around_zero, call_for, way_to_rows, whole_range
from fourfold.views.document import (
    Block,
    Caption,
    Content,
    Figure,
    Medium,
    Paragraph,
    Section,
    Term,
    TextTable,
)
from fourfold.views.schema import Json, fields, framed, report_json
from fourfold.views.tidy import Columns, Row, as_columns
from fourfold.wording import numbers
from fourfold.wording.labels import condition, range_end, row_nouns

_FORESIGHT = {
    None: "",
    True: " The model knows that these rows are hard: its scores show it.",
    False: " The scores do not foresee all of this, so the model is missing something here.",
}


@dataclass(frozen=True)
class FoundSlice:
    """One slice that `find_slices` found."""

    where: dict[str, Extent]  # by column: a value, a range [low, high), or None for a missing value
    condition: str  # the same in words
    rows: int
    # The metric minus the rest's, or the challenger's minus the baseline's, with an interval that allows for the search
    difference: Difference
    cost: float  # the size of that difference, times the slice's share of the rows
    reason: Reason | None  # "harder", "class mix" or "shifted"; None for two models and oe_ratio
    foreseen: bool | None  # whether rows with such scores do as badly elsewhere; None if that cannot be told
    defect: bool  # False if the rows are merely harder: the scores or the classes explain the gap, and it ranks fairly
    # Some metrics on all the other rows; for two models, their changes
    rest: dict[str, float] = field(repr=False)
    # Of its rows, as if they had been named in advance
    evaluation: Evaluation | Comparison = field(repr=False)

    def __str__(self) -> str:
        return f"{self.condition}: {self.rows:,} rows, {self.difference}"


def _public(found: WeakSlice) -> FoundSlice:
    *before, own = found.rest.values()
    rest = {name: own[name] - before[0][name] for name in own if name in before[0]} if before else dict(own)
    words = condition(found.where)
    named = replace(found.report, settings={**found.report.settings, "slice": words})
    result = Comparison(named) if before else Evaluation(named)
    judgement = found.difference, found.cost, found.reason, found.foreseen, found.defect
    return FoundSlice(dict(found.where), words, result.rows, *judgement, rest, result)


class FoundSlices(Result, Sequence[FoundSlice]):
    """The slices where a model is clearly worse, if any: defects and then merely harder ones, each by cost.

    Attributes:
        metric: The one that was searched by.
        features: The columns that were searched.
        notes: What was left out, and what the search could have missed.
    """

    def __init__(self, report: SearchReport) -> None:
        self._report, self._slices = report, [*map(_public, report.slices)]
        self.metric, self.features, self.notes = report.metric.name, list(report.features), list(report.notes)

    @overload
    def __getitem__(self, index: int) -> FoundSlice: ...
    @overload
    def __getitem__(self, index: slice) -> list[FoundSlice]: ...
    def __getitem__(self, index: int | slice) -> FoundSlice | list[FoundSlice]:
        return self._slices[index]

    def __len__(self) -> int:
        return len(self._slices)

    def _json(self) -> Json:
        report, whole = self._report, self._report.whole
        body: Json = {"rows": whole.whole.rows}
        if whole.challengers:
            body |= {"baseline": whole.baseline, "challenger": whole.challengers[0]}
        body |= {"metric": self.metric, "features": report.features, "skipped": dict(report.skipped)}
        body |= {"tested": report.tested, "slices": [*map(_json, report.slices)]}
        body["detectable"] = [{"share": share, "difference": gap} for share, gap in report.detectable.items()]
        return framed("found_slices", whole, body | {"notes": report.notes})

    def _columns(self) -> Columns:
        name, is_paired = self.metric, bool(self._report.whole.challengers)
        heads = ["slice", "rows", "metric", "value", "baseline" if is_paired else "rest", "difference"]
        heads += ["low", "high", "p_value", "cost", *["reason", "defect"] * (not is_paired)]

        def row(found: WeakSlice) -> Row:
            cells = [condition(found.where), found.report.whole.rows, name, *_compared(found, name)]
            cells += fields(found.difference, "value", "low", "high", "p_value").values()
            return dict(zip(heads, [*cells, found.cost, found.reason, found.defect], strict=False))

        return as_columns([*map(row, self._report.slices)], heads)

    def _sections(self, medium: Medium) -> list[Section]:
        report, whole, title = self._report, self._report.whole, "Weak slices"
        if names := whole.challengers:
            title = f"Slices where {names[0]} regresses from {whole.baseline}"
        elif isinstance(answers := whole.provenance.y_pred or whole.provenance.y_score, str):
            title += f" of {answers}"
        lines = about_rows(whole.kind, whole.whole.rows, whole.first_model.details, whole.provenance)
        values = [
            _figure(model.estimates[self.metric].value) + f" for {name}" * bool(name)
            for name, model in whole.whole.models.items()
        ]
        summary: list[Block] = [
            Paragraph(f"On all the {row_nouns(whole.kind)[1]}, {self.metric} is {joined(values)}."),
            Paragraph(_outcome(report), "plain" if any(found.defect for found in self) else "good"),
            *([_overview(report)] if medium.is_page and report.slices else []),
        ]
        sections = [Section(title, lines + operating_point(whole)), Section("Search", summary, "Search")]
        for number, found in enumerate(report.slices, 1):
            words, topic = condition(found.where), "Slices" if found.defect else "Merely harder"
            call = words, call_for(f"found[{number - 1}].evaluation", {"slice": number})
            blocks = [*_about(report, found), *way_to_rows(found.report, medium, [call])]
            sections.append(Section(f"{number}. {words}{' (no defect)' * (not found.defect)}", blocks, topic))
        return sections + Section.of_notes(report.notes, "Notes")


def _json(found: WeakSlice) -> Json:
    ranges = {name: [*map(range_end, ends)] for name, ends in found.where.items() if isinstance(ends, tuple)}
    rest = {model: dict(values) for model, values in found.rest.items()}
    return {
        "where": {**found.where, **ranges},
        "condition": condition(found.where),
        "rows": found.report.whole.rows,
        **fields(found, "share", "difference", "cost", "reason", "foreseen", "defect"),
        "rest": rest.get("", rest),
        "rest_at_class_mix": found.at_own_mix,
        "evaluation": report_json(found.report),
    }


def _compared(found: WeakSlice, metric: str) -> tuple[float, float]:
    """The slice's value, and the baseline's there or else that of the other rows."""
    *before, own = (model.estimates[metric].value for model in found.report.whole.models.values())
    return own, before[0] if before else found.rest[""][metric]


def _figure(value: float) -> str:
    places = numbers.shared_places([(value, value, value)], 3) if 0 < abs(value) < 0.01 else 3
    return numbers.number(value, places)


def _is_judged(report: SearchReport) -> bool:
    """Only the scores can show a defect of one model. Without them, a worse slice may be a harder one."""
    are_scored = all(each.foreseen is not None or each.reason is None for each in report.slices)
    return are_scored and not report.whole.challengers


def _outcome(report: SearchReport) -> str:
    columns = counted(len(report.features), "column") + " and their pairs" * (len(report.features) > 1)
    opening, count = f"Of {counted(report.tested, 'slice')} of {columns},", len(report.slices)
    if not count:
        is_paired = report.whole.challengers
        return f"{opening} none {'stands out as a regression' if is_paired else 'is clearly worse than the rest'}."
    if not _is_judged(report):
        return f"{opening} one stands out." if count == 1 else f"{opening} {count} stand out."
    defects = sum(found.defect for found in report.slices)
    said = f"{opening} {defects or 'none'} {'point' if defects > 1 else 'points'} to a defect in the model"
    said += ", the costliest first" * (defects > 1) + "."
    if harder := count - defects:
        said += f" In {harder}{' more' * bool(defects)} the rows are merely harder, which is no fault of the model."
    return said


def _overview(report: SearchReport) -> TextTable:
    scale, rows = around_zero(found.difference for found in report.slices), list[list[Content]]()
    for found in report.slices:
        name, size = Term(condition(found.where), role="slice"), numbers.count(found.report.whole.rows)
        finding = ("defect" if found.defect else "merely harder") * _is_judged(report)
        rows.append([name, size, Figure(found.difference, scale, 0.0), _figure(found.cost), finding])
    header = ["slice", row_nouns(report.whole.kind)[1], f"difference in {report.metric.name}"]
    return TextTable([*header, "cost", "finding"], rows, "lrlrl", "grid").trimmed()


def _about(report: SearchReport, found: WeakSlice) -> list[Block]:
    name, rows, is_paired = report.metric.name, found.report.whole.rows, bool(report.whole.challengers)
    (own, other), share = map(_figure, _compared(found, name)), rows / report.whole.whole.rows
    other += f" for {report.whole.baseline}" if is_paired else " in the rest"
    size = f"{counted(rows, *row_nouns(report.whole.kind))} ({100 * share:.{2 if share < 0.995 else 6}g}%)"
    text = f"{size}, where {name} is {own}, against {other}: {' '.join(Figure(found.difference).texts)}."
    if not math.isnan(report.cases):
        text += f" That is {counted(round(found.cost * report.cases), 'extra error')}."
    elif report.is_mean:
        text += f" That makes the overall {name} worse by {_figure(found.cost)}."
    if is_paired:
        return [Paragraph(text), _changes(found)]
    why = _why(report, found) + ("" if found.foreseen and found.defect else _FORESIGHT[found.foreseen])
    why += " That is no defect." * (not found.defect)
    key = Caption("The upright mark is the value in the rest.")
    return [Paragraph(text), Paragraph(why), key, _beside_rest(found)]


def _why(report: SearchReport, found: WeakSlice) -> str:
    estimates, rest, name = found.report.first_model.estimates, found.rest[""], report.metric.name
    if found.reason is None:
        way, ratio = "low" if estimates[name].value > 1 else "high", numbers.number(estimates[name].value, 2)
        positives = f"there are {ratio} times as many positives as they expect"
        return f"The probabilities are too {way} here: {positives}."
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
    rows: list[list[Content]] = []
    for name, value in found.rest[""].items():
        own = found.report.first_model.estimates[name]
        scale = whole_range(found.report.metrics[name], [own, Estimate(value)])
        rows.append([Term(name), Figure(own, scale, value), numbers.number(value, 3)])
    return TextTable(["metric", "slice", "rest"], rows, "llr", "grid")


def _changes(found: WeakSlice) -> TextTable:
    group, (before, after) = found.report.whole, found.rest.values()
    (changes,) = group.differences.values()
    rows: list[list[Content]] = []
    for name in filter(changes.__contains__, after):
        own = (numbers.number(model.estimates[name].value, 3) for model in group.models.values())
        rest = numbers.number(after[name] - before[name], 3, signed=True)
        rows.append([Term(name), *own, Figure(changes[name], around_zero([changes[name]]), 0.0), rest])
    return TextTable(["metric", *group.models, "change", "in the rest"], rows, "lrrlr", "grid")
