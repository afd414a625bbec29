"""Chooses what a report says, and in which order, as sections for any medium. It opens with what was measured."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import cast

from fourfold.analysis.charts import Pictures
from fourfold.analysis.details import BinaryDetails, Cells, ClassDetails, Details, QueryDetails
from fourfold.analysis.entities import EntityDetails
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.gates import Check, outcomes
from fourfold.analysis.report import Report
from fourfold.analysis.standings import Standings
from fourfold.errors import counted, joined
from fourfold.inputs.tags import are_tags
from fourfold.measure.record import Judging, TrainingStatistics
from fourfold.metrics.catalog import Kind
from fourfold.reading.inputs import Provenance
from fourfold.thresholds.choice import Choice
from fourfold.version import __version__
from fourfold.views.charts import change_chart, period_lines
from fourfold.views.contents.confusion import (
    class_sections,
    confusion_sections,
    curve_sections,
    table_section,
    top_label_sections,
)
from fourfold.views.contents.findings import changes, findings
from fourfold.views.contents.metrics import metric_sections, other_metrics, training_sections
from fourfold.views.contents.pieces import counts_rows
from fourfold.views.contents.slices import gap_section, slice_section
from fourfold.views.document import (
    Bullets,
    Curves,
    Figure,
    Medium,
    Paragraph,
    Section,
    Term,
    TextTable,
    short,
)
from fourfold.views.schema import given
from fourfold.wording import notes, numbers
from fourfold.wording.labels import class_name, class_nouns, label

MOST_LISTED = 20
_KINDS = {"binary": "Binary", "multiclass": "Multi-class", "multilabel": "Multi-label", "query": "Per-query"}
_KINDS |= {"outcome": "Graded", "entity": "Entity"}


def report_sections(
    report: Report, pictures: Pictures, medium: Medium, checks: Sequence[Check]
) -> list[Section]:
    """A page is read from its top, so there the gate and the notes come early.

    A terminal leaves its last lines in view."""
    head, metrics = opening(report), metric_sections(report, medium)
    noted = Section.of_notes(report.whole.notes)
    confusion, trainings = confusion_sections(report, pictures, medium), training_sections(report, medium)
    # In text, a comparison keeps to its differences.
    classes = class_sections(report, medium) if medium.is_page or not report.challengers else ()
    slices = [slice_section(report, model, medium) for model in report.challengers or [""] if report.slices]
    slices += [gap_section(report, name) for name in report.gaps]
    gate = check_sections(checks, "Requirements" * medium.is_page)
    if name := ", ".join(map(label, report.whole.key)) or report.settings.get("slice"):
        head = head._replace(title=f"{head.title}, in the slice {name}")
    if not medium.is_page:
        changed = [Section("Changes over time", [Bullets(changes(report))])] if report.changes else []
        return [head, *changed, *confusion, *metrics, *trainings, *classes, *slices, *noted, *gate]
    head = head._replace(blocks=[*head.blocks, *operating_point(report)])
    drawn = report.changes if report.changes and period_lines(report) else ()
    charts = {f"change-{number}": change_chart(report, each) for number, each in enumerate(drawn)}
    found = Section("Findings", [Bullets(findings(report), "findings"), *[Curves(charts)] * bool(charts)])
    calibration, curves = curve_sections(report, pictures)
    sections = [head, *gate, found, *noted, *metrics, *calibration, *trainings, *confusion, *classes]
    sections += [*top_label_sections(report), *curves, *slices, *other_metrics(report, medium)]
    entries: dict[str, object] = {}
    for key in ("positive", "threshold"):
        values = {name: getattr(model.details, key, None) for name, model in report.whole.models.items()}
        if by_model := {name: value for name, value in values.items() if value is not None}:
            entries[key] = by_model if len(set(by_model.values())) > 1 else next(iter(by_model.values()))
    entries |= {} if report.has_intervals else {"interval": "none"}
    return [*sections, record_section(report, report.whole.rows, entries)]


def gap_sections(report: Report, medium: Medium) -> list[Section]:
    return [opening(report)] * medium.is_page + [gap_section(report, name) for name in report.gaps]


def choice_sections(choice: Choice, source: Provenance | None) -> list[Section]:
    cells, (positive, negative) = Cells(*choice.table.cells.tolist()), choice.table.labels
    sizes = cells.tp + cells.fn, cells.fp + cells.tn
    details = BinaryDetails(positive, negative, *sizes, choice.closest, cells, choice.score_type)
    outcome = Paragraph(f"Threshold: {choice.printed}", "good")
    if not choice.met:
        outcome = Paragraph(f"The goal cannot be met. The closest threshold is {choice.printed}.", "bad")
    lines = about_rows("binary", choice.table.rows, details, source or Provenance())
    subject = "a ranking" if source is None else source.y_score or "a saved summary"
    has_costs = "fp_cost" in choice.options
    terms = (Term(name + " per case" * (has_costs and name == "cost")) for name in choice.values)
    values = (Figure(Estimate(value)).value_cell(tone="strong") for value in choice.values.values())
    metrics = TextTable.of_columns([("metric", "l", terms), ("value", "r", values)], "cards")
    return [
        Section(f"Threshold for {subject}", [*lines, Paragraph(f"Goal: {choice.goal}"), outcome]),
        table_section(details, cells, choice.printed),
        Section("Metrics on these rows (new rows tend to do worse)", [metrics]),
        *Section.of_notes(choice.notes),
    ]


def check_sections(checks: Sequence[Check], title: str = "") -> list[Section]:
    failed, passed = outcomes(checks, passed=False), outcomes(checks, passed=True)
    total = counted(len(failed) + len(passed), "requirement")
    said = f"Failed {len(failed)} of {total}" if failed else f"Passed {total}"
    verdict = Paragraph(said, "bad" if failed else "good")
    lists = Bullets([*chain(*failed)], "failures"), Bullets([*chain(*passed)])
    return [Section(title, [verdict, *(each for each in lists if each.items)])] * bool(checks)


def _is_of_tokens(kind: Kind, details: Details) -> bool:
    """Its figures are far from those of whole entities, which are what the field reports."""
    return kind == "multiclass" and are_tags(row.label for row in cast(ClassDetails, details).per_class)


def opening(report: Report) -> Section:
    source, title = report.provenance, f"{_KINDS[report.kind]} evaluation"
    if names := report.challengers:
        title = f"{_KINDS[report.kind]} comparison of {_some(names)} with {report.baseline}"
    elif answers := [_some(columns) for columns in (source.y_score, source.y_pred) if columns is not None]:
        title += f" of {joined(answers)}"
    elif source.outcome not in (None, "an array"):
        title += f" of {_some(source.outcome or '')}"
    details = report.first_model.details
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
    alone = [f"{name} at {numbers.number(found.alone[name])}" for name in main[:4] if name in found.alone]
    agreement = f"agrees with the truth {found.agreement:.1%} of the time"
    said = [agreement, f"Alone it would put {joined(alone)}"] * bool(alone)
    if found.saved is not None:
        worth = f"is worth {counted(found.saved, 'more random label')} for {found.metric}"
        said.append("It " * bool(said) + worth)
    return [Paragraph(f"The judge{model and f' of {model}'} {'. '.join(said)}.")] * bool(said)


def about_trainings(found: TrainingStatistics | None) -> list[Paragraph]:
    if found is None:
        return []
    count, runs = len(found.trainings), counted(found.runs, "run")
    if not found.has_folds:
        return [Paragraph(f"Averaged over {runs}")]
    folds = counted(count, "fold") + f" in {runs}" * bool(found.runs)
    return [Paragraph(f"{'Averaged' if found.is_averaged else 'Pooled'} over {folds} of cross-validation")]


def operating_point(report: Report) -> list[Paragraph]:
    """What precision and accuracy must be read against."""
    binary = report.binary_models
    if not binary or not (mass := (first := binary[report.baseline]).positives + first.negatives):
        return []
    line = f"Prevalence {100 * (first.positives / mass):.3g}%" + ", by weight" * (not isinstance(mass, int))
    thresholds = {
        name: numbers.exact(own.threshold) for name, own in binary.items() if own.threshold is not None
    }
    if len(thresholds) == len(binary) and len(set(thresholds.values())) == 1:
        line += f". Threshold {thresholds[report.baseline]}"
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


def _some(names: str | Iterable[str]) -> str:
    return notes.some([names] if isinstance(names, str) else names, 3)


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
    sides = [f"{numbers.count(details.positives)} positive", f"{numbers.count(details.negatives)} negative"]
    for at, name in enumerate([details.positive, details.negative]):
        sides[at] += f" ({class_name(name)})" * (name is not None)
    return f"{size}{':' if counts_rows(details, rows) else ', which stand for'} {joined(sides)}"


def record_section(of: Report | Standings, rows: int, more: Mapping[str, object]) -> Section:
    """What it takes to make the report again."""
    entries = {"data": "values in memory", **given(of.provenance), "rows": numbers.count(rows), **more}
    entries |= {**of.settings, "level": of.level, "version": f"fourfold {__version__}"}
    table = TextTable(["", ""], [[key, _listed(value)] for key, value in entries.items()], "ll", "pairs")
    return Section("Record", [table], "Record")


def _listed(value: object) -> str:
    if isinstance(value, Mapping):
        value = [name if name == entry else f"{name}: {_listed(entry)}" for name, entry in value.items()]
    if not isinstance(value, list | tuple):
        return short(value, 300)
    more = f" and {len(value) - MOST_LISTED:,} more" if len(value) > MOST_LISTED else ""
    return ", ".join(short(entry, 300) for entry in value[:MOST_LISTED]) + more
