"""Puts tasks, their estimates and their slices together into results."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from fourfold import progress
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.parts import GroupRecord, ModelRecord
from fourfold.analysis.report import (
    BinaryDetails,
    Cells,
    ClassDetails,
    ClassRow,
    ConfusedPair,
    ConfusionMatrix,
    Details,
    QueryDetails,
    Report,
)
from fourfold.errors import InputError, joined, option
from fourfold.evaluation.assessment import Assessment, assess
from fourfold.evaluation.differences import corrected, differences, regressions, verdict
from fourfold.evaluation.slices import flag_note, slice_rows, worse_than_rest
from fourfold.evaluation.task import Task
from fourfold.evaluation.tasks import make_tasks
from fourfold.measure.columns import Model, load
from fourfold.measure.provenance import Provenance
from fourfold.metrics.catalog import Kind
from fourfold.options import Options
from fourfold.results.evaluation import Comparison, Evaluation
from fourfold.results.wrapping import unwrap
from fourfold.summaries.bundle import Summaries


class Subject(NamedTuple):
    """One model, ready to be measured."""

    name: str
    task: Task
    notes: list[str]
    slices: list[Task]


class Study(NamedTuple):
    """Models on the same rows."""

    subjects: list[Subject]
    notes: list[str]  # about the rows
    record: dict[str, Any]  # where they came from
    by: list[str]
    slice_keys: list[tuple[Any, ...]]


def study_rows(y_true: Any, models: list[Model], options: Options) -> Study:
    if options.data is None:
        return _study_in_memory(y_true, models, options)
    from fourfold.measure.backends import chosen

    with chosen(y_true, models, options) as way:
        if isinstance(way, Options):
            return _study_in_memory(y_true, models, way)
        from fourfold.evaluation.scaled.study import measure

        inputs, slice_keys, measured = measure(way, y_true, models, options)
    subjects = [
        Subject(model.name, whole, notes, slices)
        for model, ((whole, *slices), notes) in zip(models, measured, strict=True)
    ]
    return Study(subjects, inputs.notes, inputs.record, list(inputs.by), slice_keys)


def _study_in_memory(y_true: Any, models: list[Model], options: Options) -> Study:
    inputs = load(y_true, models, options)
    progress.listener.get()("Measuring", None)
    slicing = slice_rows(inputs.by) if inputs.by else None
    subjects = [
        Subject(model.name, task, notes, slicing.cut(task) if slicing else [])
        for model, (task, notes) in zip(models, make_tasks(inputs, options), strict=True)
    ]
    return Study(subjects, inputs.notes, inputs.record, list(inputs.by), slicing.keys if slicing else [])


def _estimates(found: dict[str, Any]) -> dict[str, Estimate]:
    return {name: Estimate(**fields) for name, fields in found.items()}


def _details(task: Task) -> Details:
    d = task.details()
    if task.kind == "query":
        return QueryDetails(*d.values())
    if task.kind == "binary":
        return BinaryDetails(**d)._replace(confusion=d["confusion"] and Cells(**d["confusion"]))
    return ClassDetails(
        d["average"],
        [
            ClassRow(
                c["class"], c["support"], c["confusion"] and Cells(**c["confusion"]), _estimates(c["metrics"])
            )
            for c in d["per_class"]
        ],
        {average: _estimates(found) for average, found in d["averages"].items()},
        {each["answer"]: each["count"] for each in d["invalid"]},
        ConfusionMatrix(**d["confusion"]) if d.get("confusion") else None,
        [ConfusedPair(*pair.values()) for pair in d.get("most_confused", [])],
        d.get("threshold"),
    )


def _model(assessment: Assessment, notes: Sequence[str] = ()) -> ModelRecord:
    task, details = assessment.task, _details(assessment.task)
    undefined = {
        name: task.metrics[name].why_undefined(task.margins())
        for name, estimate in assessment.estimates.items()
        if math.isnan(estimate.value)
    }
    confusion, ranking = task.summaries()
    summaries = Summaries(
        None if confusion is None else unwrap(confusion).confusion,
        None if ranking is None else unwrap(ranking).ranking,
        getattr(details, "average", None),
    )
    return ModelRecord(
        task.rows, assessment.estimates, undefined, [*notes, *assessment.notes], details, summaries
    )


def _report(
    study: Study, options: Options, main: list[str], whole: GroupRecord, slices: list[GroupRecord]
) -> Report:
    return Report(
        kind=cast("Kind", study.subjects[0].task.kind),
        level=options.level,
        metrics={name: metric for each in study.subjects for name, metric in each.task.metrics.items()},
        main=main,
        main_of={each.name: each.task.selection.main for each in study.subjects},
        whole=whole,
        by=study.by,
        slices=slices,
        provenance=Provenance(**study.record),
        settings=options.recorded(),
    )


def evaluation_of(study: Study, options: Options) -> Evaluation:
    (subject,) = study.subjects
    model = _model(assess([subject.task], options)[0], subject.notes)
    parts = assess(subject.slices, options) if subject.slices else []
    flags = worse_than_rest(parts, options)
    slices = [
        GroupRecord(key, part.rows, {"": part}, {}, {}, part.notes, {"": names})
        for key, part, names in zip(study.slice_keys, map(_model, parts), flags, strict=True)
    ]
    flagged = flag_note("Clearly worse than the other slices", study.by, study.slice_keys, flags)
    whole = GroupRecord((), model.rows, {"": model}, {}, {}, [*study.notes, *model.notes, *flagged], None)
    return Evaluation(_report(study, options, subject.task.selection.main, whole, slices))


def _comparison(
    names: Sequence[str], models: Sequence[Assessment], options: Options, notes: Sequence[list[str]]
) -> GroupRecord:
    baseline, *challengers = models
    found = dict(
        zip(names[1:], corrected([differences(baseline, c, options) for c in challengers]), strict=True)
    )
    records = {n: _model(m, own) for n, m, own in zip(names, models, notes, strict=True)}
    holders: dict[str, list[str]] = {}
    for name, record in records.items():
        for note in record.notes:
            holders.setdefault(note, []).append(name)
    verdicts = {
        name: verdict(names[0], name, baseline.task, each, options.level) for name, each in found.items()
    }
    said = [note if len(who) == len(names) else f"For {joined(who)}: {note}" for note, who in holders.items()]
    return GroupRecord((), baseline.task.rows, records, found, verdicts, said, None)


def comparison_of(study: Study, options: Options) -> Comparison:
    names, (baseline, *challengers) = [subject.name for subject in study.subjects], study.subjects
    for challenger in challengers:
        if not (baseline.task.metrics.keys() & challenger.task.metrics.keys()) - {"prevalence"}:
            raise InputError(
                f"{baseline.name} and {challenger.name} have no metric in common. Give both as scores or both "
                f"as labels, or give the scores a {option('threshold')}."
            )
    wholes = [assess([subject.task], options)[0] for subject in study.subjects]
    whole = _comparison(names, wholes, options, [subject.notes for subject in study.subjects])
    notes, slices = [*study.notes, *whole.notes], []
    if baseline.slices:
        parts = zip(*(assess(subject.slices, options) for subject in study.subjects), strict=True)
        slices = [_comparison(names, models, options, [[] for _ in names]) for models in parts]
        found = [[dict(each) for each in part.differences.values()] for part in slices]
        flags = regressions(baseline.slices, found, options.level)
        slices = [
            part._replace(key=key, worse=dict(zip(names[1:], by_challenger, strict=True)))
            for part, key, by_challenger in zip(slices, study.slice_keys, flags, strict=True)
        ]
        for number, name in enumerate(names[1:]):
            opening = f"{name} is clearly worse than {baseline.name} in some slices"
            notes += flag_note(opening, study.by, study.slice_keys, [each[number] for each in flags])
    main = [n for n in baseline.task.selection.main if any(n in each for each in whole.differences.values())]
    return Comparison(_report(study, options, main, whole._replace(notes=notes), slices))
