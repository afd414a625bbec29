"""What a report says of itself: what was measured on which rows, and what it takes to make it again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from fourfold.analysis.details import BinaryDetails, ClassDetails, Details, QueryDetails
from fourfold.analysis.entities import EntityDetails
from fourfold.analysis.report import Report, baseline, challengers, first_model
from fourfold.errors import counted, joined
from fourfold.inputs.tags import are_tags
from fourfold.measure.record import Judging
from fourfold.metrics.catalog import Kind
from fourfold.reading.inputs import Provenance
from fourfold.version import __version__
from fourfold.views.contents.metrics import has_intervals
from fourfold.views.contents.trainings import about_trainings
from fourfold.views.document import Paragraph, Section, TextTable, short
from fourfold.views.schema import given
from fourfold.wording import numbers
from fourfold.wording.labels import label

_KINDS = {"binary": "Binary", "multiclass": "Multi-class", "multilabel": "Multi-label", "query": "Per-query"}
_KINDS |= {"outcome": "Graded", "entity": "Entity"}


def _is_of_tokens(kind: Kind, details: Details) -> bool:
    """Its figures are far from those of whole entities, which are what the field reports."""
    return kind == "multiclass" and are_tags(row.label for row in cast(ClassDetails, details).per_class)


def opening(report: Report) -> Section:
    source, title = report.provenance, f"{_KINDS[report.kind]} evaluation"
    if names := challengers(report):
        title = f"{_KINDS[report.kind]} comparison of {_some(names)} with {baseline(report)}"
    elif answers := [_some(columns) for columns in (source.y_score, source.y_pred) if columns is not None]:
        title += f" of {joined(answers)}"
    elif source.outcome not in (None, "an array"):
        title += f" of {_some(source.outcome or '')}"
    details = first_model(report).details
    title += ", counting tokens and not entities" * _is_of_tokens(report.kind, details)
    lines = about_rows(report.kind, report.whole.rows, details, source)
    for name, model in report.whole.models.items():
        if isinstance(model.details, EntityDetails):
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in model.details.mistakes.items())
            lines.append(Paragraph(f"Mistakes{name and f' of {name}'}: {kinds}"))
    for name, each in (report.judgings or {}).items():
        lines += _about_judge(name, each, report.main)
    return Section(title, [*lines, *about_trainings(report.whole.trainings)])


def _about_judge(model: str, found: Judging, main: Sequence[str]) -> list[Paragraph]:
    alone = [f"{name} {numbers.number(found.alone[name])}" for name in main[:4] if name in found.alone]
    said = [
        f"agrees with the truth {found.agreement:.1%} of the time",
        f"alone would say {joined(alone)}",
    ] * bool(alone)
    if found.saved is not None:
        said.append(f"leaves {found.metric} as sure as {counted(found.saved, 'more label')} at random would")
    return [Paragraph(f"The judge{model and f' of {model}'} {'; '.join(said)}.")] * bool(said)


def operating_point(report: Report) -> list[Paragraph]:
    """What precision and accuracy must be read against."""
    models = {name: model.details for name, model in report.whole.models.items()}
    binary = {name: details for name, details in models.items() if isinstance(details, BinaryDetails)}
    if not binary or not (mass := (first := binary[baseline(report)]).positives + first.negatives):
        return []
    line = f"Prevalence {100 * (first.positives / mass):.3g}%" + (
        "" if isinstance(mass, int) else ", by weight"
    )
    thresholds = {
        name: numbers.exact(own.threshold) for name, own in binary.items() if own.threshold is not None
    }
    if len(thresholds) == len(binary) and len(set(thresholds.values())) == 1:
        line += f". Threshold {thresholds[baseline(report)]}"
    elif thresholds:
        line += f". Threshold {joined([f'{threshold} for {name}' for name, threshold in thresholds.items()])}"
    return [Paragraph(line)]


def about_rows(kind: Kind, rows: int, details: Details, source: Provenance) -> list[Paragraph]:
    lines = [rows_line(kind, rows, details)]
    roles = {"weighted": source.weights, "counted": source.counts, "clustered": source.cluster}
    roles["stratified"] = source.strata
    if sampling := ", ".join(f"{how} by {column}" for how, column in roles.items() if column is not None):
        lines.append(sampling[0].upper() + sampling[1:])
    if source.data is not None:
        what = "Summarized" if source.y_true is None else f"Truth: {_some(source.y_true)}"
        what = "Outcomes" if kind == "outcome" else what
        lines.insert(0, f"{what} in {_some(source.data)}")
    return [Paragraph(line) for line in lines]


def class_nouns(kind: Kind) -> tuple[str, str]:
    return {"multiclass": ("class", "classes"), "entity": ("type", "types")}.get(kind, ("label", "labels"))


def _some(names: str | Iterable[str]) -> str:
    names = [names] if isinstance(names, str) else list(names)
    return joined(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2:,} more"])


def rows_line(kind: Kind, rows: int, details: Details) -> str:
    size = counted(rows, "token" if _is_of_tokens(kind, details) else "row")
    if isinstance(details, EntityDetails):
        types = counted(sum(row.support > 0 for row in details.per_class), "type")
        return f"{counted(rows, 'entity', 'entities')} of {types} in {counted(details.sentences, 'sentence')}"
    if isinstance(details, QueryDetails):
        cut_off = f", k = {details.k}" if details.k else ""
        queries = f"{size} in {counted(details.queries, 'query', 'queries')}"
        return (counted(details.queries, "question") if kind == "outcome" else queries) + cut_off
    if not isinstance(details, BinaryDetails):
        return f"{size}, {counted(len(details.per_class), *class_nouns(kind))}"
    sides = [
        f"{numbers.count(mass)} {side}" + ("" if name is None else f" ({label(name)})")
        for side, mass, name in (
            ("positive", details.positives, details.positive),
            ("negative", details.negatives, details.negative),
        )
    ]
    by_row = isinstance(details.positives, int) and details.positives + details.negatives == rows
    return f"{size}{':' if by_row else ', which stand for'} {joined(sides)}"


MOST_LISTED = 20


def record_section(report: Report) -> Section:
    entries = {
        "data": "values in memory",
        **given(report.provenance),
        "rows": numbers.count(report.whole.rows),
    }
    for key in ("positive", "threshold"):
        found = {name: getattr(model.details, key, None) for name, model in report.whole.models.items()}
        if by_model := {name: value for name, value in found.items() if value is not None}:
            entries[key] = by_model if len(set(by_model.values())) > 1 else next(iter(by_model.values()))
    entries |= {} if has_intervals(report) else {"interval": "none"}
    entries |= {**report.settings, "level": report.level, "version": f"fourfold {__version__}"}
    return Section("Record", [pairs_table(entries)], "Record")


def pairs_table(entries: Mapping[str, object]) -> TextTable:
    return TextTable(["", ""], [[key, _listed(value)] for key, value in entries.items()], "ll", "pairs")


def _listed(value: object) -> str:
    if isinstance(value, Mapping):
        value = [name if name == entry else f"{name}: {_listed(entry)}" for name, entry in value.items()]
    if not isinstance(value, list | tuple):
        return short(value, 300)
    more = f" and {len(value) - MOST_LISTED:,} more" if len(value) > MOST_LISTED else ""
    return ", ".join(short(entry, 300) for entry in value[:MOST_LISTED]) + more
