"""Makes the tasks of many classes from columns or from a summary."""

from __future__ import annotations

from typing import Any

from fourfold.errors import InputError, counted, listed, option
from fourfold.evaluation.binary_setup import DEFAULT_THRESHOLD, threshold_of
from fourfold.evaluation.classes import ClassPlan, ClassTask, MulticlassTask, MultilabelTask, reads_scores
from fourfold.inputs.column import Column
from fourfold.inputs.label_sets import is_multilabel
from fourfold.inputs.numbers import check_number
from fourfold.inputs.problem import Policy, kind_of
from fourfold.inputs.score_columns import column_names
from fourfold.measure.columns import Inputs
from fourfold.measure.selection import select
from fourfold.metrics import classes as formulas
from fourfold.metrics.catalog import METRICS_BY_KIND
from fourfold.options import Options
from fourfold.results.class_ranking import ClassRanking
from fourfold.results.confusion import ClassConfusion
from fourfold.results.summary import average_of, core_of
from fourfold.summaries.classes.answers import (
    PairRows,
    answers_at,
    read_classes,
    read_label_sets,
    refuse_positive,
    top_answers,
)
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.score_matrix import ScoreMatrix, why_not_probabilities
from fourfold.summaries.classes.tally import ClassTally, Naming

Made = tuple[ClassTask, list[str]]


def _is_multilabel(inputs: Inputs) -> bool:
    return any(is_multilabel(inputs.truth, model.predicted) for model in inputs.models)


def has_many_classes(inputs: Inputs, options: Options) -> bool:
    """Two true labels make a binary problem, where a third among the predictions is an error."""
    predicted = [model.predicted for model in inputs.models if model.predicted is not None]
    scores = [model.scores for model in inputs.models if model.scores is not None]
    kind = kind_of(
        inputs.truth,
        predicted,
        scores,
        positive=inputs.positive,
        classes=inputs.classes,
        average=options.average,
        policy=Policy.REPORT,
    )
    return kind != "binary"


def class_plan(
    kind: str,
    options: Options,
    naming: Naming,
    *,
    has_scores: bool,
    outside: str | None = None,
    has_predictions: bool = True,
    threshold: float | None = None,
    average: str | None = None,
) -> tuple[ClassPlan, list[str]]:
    """Choose the average and the metrics. `outside` says why the scores are not probabilities, if so."""
    known, notes = METRICS_BY_KIND[kind], []
    choices = formulas.AVERAGES if kind == "multiclass" else formulas.LABEL_AVERAGES
    average = formulas.check_average(options.average or average or "macro", choices)
    unavailable = {}
    for name, metric in known.items():
        if reads_scores(metric) and not has_scores:
            unavailable[name] = f"it needs a score for each class, as {option('y_score')}"
        elif outside and metric.of_probabilities:
            unavailable[name] = f"it needs probabilities, but {outside}"
        elif not reads_scores(metric) and not has_predictions:
            unavailable[name] = f"the scores are not probabilities, so it needs a {option('threshold')}"
        elif getattr(metric, "ordinal", False) and (reason := naming.why_unordered()):
            unavailable[name] = reason
    if not has_predictions:
        notes.append(
            "No threshold was used, because the scores leave [0, 1] and 0.5 means nothing for them. "
            f"Give {option('threshold')} to get the metrics of predicted labels."
        )
    if outside:
        notes.append(f"log_loss and brier are left out: they need probabilities, but {outside}.")
    selection = select(known, unavailable, options)
    interval = "auto" if options.interval == "bootstrap" else options.interval
    return ClassPlan(selection, average, options.level, interval, threshold), [] if selection.asked else notes


def tie_note(ties: int) -> str:
    return (
        f"In {counted(ties, 'row')}, several classes share the top score, and the prediction is the one whose "
        f"label sorts first. With {option('k', 1)}, top_k_accuracy gives each tie its expected credit."
    )


def _refuse_threshold(threshold: Any, because: str) -> None:
    if threshold is not None:
        raise InputError(f"{option('threshold')} does not apply here: {because}. Leave it out.")


def _multiclass(
    rows: PairRows | None,
    matrix: ScoreMatrix | None,
    source: Column | None,
    options: Options,
    threshold: Any,
    average: str | None = None,
) -> Made:
    _refuse_threshold(
        threshold,
        "the prediction is the class of highest score, unless only the positive class's scores are given",
    )
    ties = 0
    if rows is None:
        assert matrix is not None
        rows, ties = top_answers(matrix)
    outside = None if matrix is None else why_not_probabilities(matrix, source, summed=True)
    plan, notes = class_plan(
        "multiclass", options, rows.naming, has_scores=matrix is not None, outside=outside, average=average
    )
    notes += [tie_note(ties)] if ties else []
    if matrix and source and not (column_names(source) or matrix.naming.ordered or matrix.supports[0]):
        notes.append(
            f"The score columns are taken to be the classes {listed(matrix.classes)}, though no row has the "
            f"first. If they are others, list them as {option('classes')}."
        )
    return MulticlassTask.of_rows(plan, rows, matrix), notes


def _multilabel(
    tally: ClassTally | None,
    matrix: ScoreMatrix | None,
    source: Column | None,
    options: Options,
    threshold: Any,
    average: str | None = None,
) -> Made:
    outside = None if matrix is None else why_not_probabilities(matrix, source, summed=False)
    if tally is not None:
        _refuse_threshold(threshold, "the predicted labels are given")
    elif matrix is not None and (threshold is not None or outside is None):
        threshold = DEFAULT_THRESHOLD if threshold is None else check_number("threshold", threshold)
        tally = answers_at(matrix, threshold)
    either = tally or matrix
    assert either is not None
    plan, notes = class_plan(
        "multilabel",
        options,
        either.naming,
        has_scores=matrix is not None,
        outside=outside,
        has_predictions=tally is not None,
        threshold=threshold,
        average=average,
    )
    return MultilabelTask(plan, tally, matrix, either.sampling), notes


def class_tasks(inputs: Inputs, options: Options) -> list[Made]:
    """A task for each model, with the notes that hold for all its rows."""
    refuse_positive(inputs.positive)
    several, tasks = _is_multilabel(inputs), []
    for model in inputs.models:
        columns = inputs.truth, model.predicted, model.scores, inputs.sampling, inputs.classes
        threshold = threshold_of(model, inputs.models, options.threshold)
        if several:
            tasks.append(_multilabel(*read_label_sets(*columns), model.scores, options, threshold))
        else:
            tasks.append(_multiclass(*read_classes(*columns), model.scores, options, threshold))
    return tasks


def class_summary_task(summary: ClassConfusion | ClassRanking, options: Options) -> Made:
    average = average_of(summary)
    if isinstance(summary, ClassRanking):
        make = _multilabel if core_of(summary).multilabel else _multiclass
        return make(None, core_of(summary), None, options, options.threshold, average)
    tally = core_of(summary)
    if not isinstance(tally, PairTally):
        return _multilabel(tally, None, None, options, options.threshold, average)
    _refuse_threshold(options.threshold, "the predicted labels are given")
    plan, notes = class_plan("multiclass", options, tally.naming, has_scores=False, average=average)
    return MulticlassTask(plan, tally, None, None), notes
