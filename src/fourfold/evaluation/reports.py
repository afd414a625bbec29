"""Puts tasks, their estimates and their slices together into results."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from fourfold import progress
from fourfold.errors import InputError, joined, option
from fourfold.evaluation.assessment import Assessment, assess
from fourfold.evaluation.differences import corrected, differences, regressions, verdict
from fourfold.evaluation.slices import flag_note, slice_rows, worse_than_rest
from fourfold.evaluation.task import Task
from fourfold.evaluation.tasks import make_tasks
from fourfold.measure.columns import Model, load
from fourfold.options import Options
from fourfold.results.evaluation import Comparison, Evaluation, slice_key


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


def _evaluation(assessment: Assessment, options: Options, notes: Sequence[str] = ()) -> Evaluation:
    task = assessment.task
    confusion, ranking = task.summaries()
    return Evaluation(
        kind=task.kind,
        rows=task.rows,
        level=options.level,
        notes=[*notes, *assessment.notes],
        confusion=confusion,
        ranking=ranking,
        _sketch=getattr(ranking, "_sketch", None),
        _main=task.selection.main,
        _estimates=assessment.estimates,
        _undefined={
            name: task.metrics[name].why_undefined(task.margins())
            for name, estimate in assessment.estimates.items()
            if math.isnan(estimate.value)
        },
        _details=task.details(),
    )


def _finish(result: Evaluation | Comparison, study: Study, options: Options, slices: list[Any]) -> None:
    result.by = study.by
    result.slices = dict(zip(map(slice_key, study.slice_keys), slices, strict=True))
    result._record = {"input": study.record, "options": options.recorded()}


def evaluation_of(study: Study, options: Options) -> Evaluation:
    (subject,) = study.subjects
    result = _evaluation(assess([subject.task], options)[0], options, [*study.notes, *subject.notes])
    parts = assess(subject.slices, options) if subject.slices else []
    slices, flags = [_evaluation(part, options) for part in parts], worse_than_rest(parts, options)
    for part, names in zip(slices, flags, strict=True):
        part.worse = names
    result.notes += flag_note("Clearly worse than the other slices", study.by, study.slice_keys, flags)
    _finish(result, study, options, slices)
    return result


def _comparison(
    names: Sequence[str], models: Sequence[Assessment], options: Options, notes: Sequence[list[str]]
) -> Comparison:
    baseline, *challengers = models
    found = dict(
        zip(names[1:], corrected([differences(baseline, c, options) for c in challengers]), strict=True)
    )
    evaluations = {n: _evaluation(m, options, own) for n, m, own in zip(names, models, notes, strict=True)}
    holders: dict[str, list[str]] = {}
    for name, evaluation in evaluations.items():
        for note in evaluation.notes:
            holders.setdefault(note, []).append(name)
    return Comparison(
        kind=baseline.task.kind,
        rows=baseline.task.rows,
        level=options.level,
        notes=[
            note if len(who) == len(names) else f"For {joined(who)}: {note}" for note, who in holders.items()
        ],
        baseline=names[0],
        models=evaluations,
        verdicts={
            name: verdict(names[0], name, baseline.task, each, options.level) for name, each in found.items()
        },
        _main=[name for name in baseline.task.selection.main if any(name in each for each in found.values())],
        _differences=found,
    )


def comparison_of(study: Study, options: Options) -> Comparison:
    names, (baseline, *challengers) = [subject.name for subject in study.subjects], study.subjects
    for challenger in challengers:
        if not (baseline.task.metrics.keys() & challenger.task.metrics.keys()) - {"prevalence"}:
            raise InputError(
                f"{baseline.name} and {challenger.name} have no metric in common. Give both as scores or both "
                f"as labels, or give the scores a {option('threshold')}."
            )
    wholes = [assess([subject.task], options)[0] for subject in study.subjects]
    result = _comparison(names, wholes, options, [subject.notes for subject in study.subjects])
    result.notes[:0] = study.notes
    slices = []
    if baseline.slices:
        parts = zip(*(assess(subject.slices, options) for subject in study.subjects), strict=True)
        slices = [_comparison(names, models, options, [[] for _ in names]) for models in parts]
        flags = regressions(baseline.slices, [list(part.values()) for part in slices], options.level)
        for part, by_challenger in zip(slices, flags, strict=True):
            part.worse = dict(zip(names[1:], by_challenger, strict=True))
        for number, name in enumerate(names[1:]):
            opening = f"{name} is clearly worse than {baseline.name} in some slices"
            result.notes += flag_note(opening, study.by, study.slice_keys, [each[number] for each in flags])
    _finish(result, study, options, slices)
    return result
