"""Reads each model's columns as the answers to one kind of problem, with a plan for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, listed, option
from fourfold.inputs.classes import mark_positives, read_relevance
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column
from fourfold.inputs.groups import ONE_GROUP, group_rows
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import as_numbers, reaches, threshold_for, why_no_probabilities
from fourfold.inputs.scores import chance_of_positive, column_classes
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.memory.outcomes import outcome_answers
from fourfold.measure.memory.queries import QueryAnswers
from fourfold.measure.plans import (
    TunedThreshold,
    binary_plan,
    class_plan,
    query_plan,
    refuse_threshold,
)
from fourfold.metrics.class_scores import TopLabelMetric
from fourfold.metrics.own import OwnMean
from fourfold.metrics.queries import QueryMetric
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.classes.answers import (
    LabelPairs,
    answers_at,
    label_thresholds,
    read_classes,
    read_label_sets,
    refuse_positive,
    top_answers,
)
from fourfold.summaries.classes.label_tally import LabelTally
from fourfold.summaries.classes.score_matrix import ScoreMatrix, why_not_probabilities
from fourfold.summaries.query_lists import Weighing, require_level, why_no_positions
from fourfold.wording import notes

Threshold = float | TunedThreshold | None
LabelThresholds = Mapping[Label, float | TunedThreshold]


def read_answers(inputs: Inputs, options: Options) -> Sequence[Answers]:
    if inputs.kind == "outcome":
        return outcome_answers(inputs, options)
    if inputs.query is not None:
        return _query_answers(inputs, inputs.query, options)
    options.refuse(["skip_empty_queries"], "the rows are not grouped into queries")
    kind = inputs.kind
    if kind == "binary":
        return [each.with_denominators() for each in binary_answers(inputs, options)]
    refuse_positive(inputs.positive)
    found = []
    by_label = kind == "multilabel" and _names_labels(options.threshold, inputs)
    thresholds = [options.threshold] * len(inputs.models) if by_label else _thresholds(inputs, options)
    for model, threshold in zip(inputs.models, thresholds, strict=True):
        scores, confidence = model.scores, None
        if scores is not None and scores.meaning.score_type is ScoreType.CONFIDENCE and kind == "multiclass":
            confidence, scores = scores.values, None
        columns = inputs.truth, model.predicted, scores, inputs.sampling, inputs.classes
        if kind == "multilabel":
            found.append(multilabel_answers(*read_label_sets(*columns), model.scores, options, threshold))
        else:
            found.append(
                multiclass_answers(*read_classes(*columns), scores, options, threshold, confidence=confidence)
            )
    return [replace(each, columns=inputs.columns) for each in found]


def _names_labels(threshold: object, inputs: Inputs) -> bool:
    """A mapping may name the models of a comparison, or else the labels."""
    names = {model.name for model in inputs.models}
    return isinstance(threshold, Mapping) and (len(names) == 1 or names.isdisjoint(threshold))


def _thresholds(inputs: Inputs, options: Options) -> list[Threshold]:
    given, names = options.threshold, [model.name for model in inputs.models]
    if not isinstance(given, Mapping):
        return [given] * len(names)
    if len(names) == 1:
        raise InputError(
            f"A {option('threshold')} for each label needs several labels to a row. Give one number."
        )
    if strays := [name for name in given if name not in names]:
        raise InputError(f"{option('threshold')} names {listed(strays)}, but the models are {listed(names)}.")
    return [given.get(name) for name in names]


def binary_answers(inputs: Inputs, options: Options) -> list[BinaryAnswers]:
    predictions = [
        as_column(model.predicted, "y_pred") for model in inputs.models if model.predicted is not None
    ]
    sides = mark_positives(as_column(inputs.truth, "y_true"), predictions, inputs.positive, inputs.classes)
    truth, *flags = sides.flags
    given, found = zip(flags, sides.invalid, strict=True), []
    for model, threshold in zip(inputs.models, _thresholds(inputs, options), strict=True):
        scores, outside, score_type = None, None, ScoreType.UNSTATED
        predicted, invalid = (None, {}) if model.predicted is None else next(given)
        if model.scores is not None:
            scores = as_numbers(as_column(model.scores, "y_score"))
            if (
                score_type := model.scores.meaning.score_type
            ) is ScoreType.CONFIDENCE and predicted is not None:
                scores, score_type = chance_of_positive(scores, predicted), ScoreType.PROBABILITY
            outside = why_no_probabilities(model.scores, scores, score_type)
        plan = binary_plan(
            options,
            (sides.positive, sides.negative),
            threshold,
            has_labels=model.predicted is not None,
            has_scores=scores is not None,
            outside=outside,
            score_type=score_type,
        )
        if predicted is not None:
            plan = (
                plan._replace(notes=[*plan.notes, notes.invalid_binary_answers(invalid)]) if invalid else plan
            )
        elif scores is not None and plan.threshold is not None:
            predicted = reaches(scores, plan.threshold, score_type).view(np.uint8)
        else:
            predicted = np.zeros_like(truth)
        found.append(
            BinaryAnswers(plan, inputs.sampling, ONE_GROUP, truth, predicted, scores, columns=inputs.columns)
        )
    return found


def multiclass_answers(
    rows: LabelPairs | None,
    matrix: ScoreMatrix | None,
    source: Column | None,
    options: Options,
    threshold: Threshold,
    average: str | None = None,
    confidence: Array | None = None,
) -> ClassAnswers:
    """`source` is the column that the scores came from, and `average` is a summary's own."""
    because = (
        "the prediction is the class of highest score, unless only the positive class's scores are given"
    )
    refuse_threshold(threshold, because)
    ties = 0
    if rows is None:
        assert matrix is not None
        rows, ties = top_answers(matrix)
    outside = None if matrix is None else why_not_probabilities(matrix, source, summed=True)
    score_type = (
        ScoreType.CONFIDENCE
        if confidence is not None
        else matrix.score_type
        if matrix
        else ScoreType.UNSTATED
    )
    plan = class_plan(
        "multiclass",
        options,
        rows.naming,
        average,
        has_scores=matrix is not None,
        outside=outside,
        score_type=score_type,
    )
    for own in (metric for metric in plan.selection.of_type(OwnMean) if metric.of_scores):
        naming = rows.naming
        if (
            source
            and source.headers
            and not naming.ordered
            and (given := column_classes(source, naming.classes, None)) != naming.classes
        ):
            raise own.fault(f"reads the scores by position. Give their order, as {option('classes', given)}.")
    if matrix is not None and plan.selection.of_type(TopLabelMetric):
        confidence = matrix.confidence_in(rows.predicted)
    return ClassAnswers(plan._replace(ties=ties), rows.sampling, ONE_GROUP, rows, matrix, confidence)


def multilabel_answers(
    tally: LabelTally | None,
    matrix: ScoreMatrix | None,
    source: Column | None,
    options: Options,
    given: Threshold | LabelThresholds,
    average: str | None = None,
) -> ClassAnswers:
    outside, threshold = None if matrix is None else why_not_probabilities(matrix, source, summed=False), None
    score_type, by_label = matrix.score_type if matrix else ScoreType.UNSTATED, []
    if tally is not None:
        refuse_threshold(given, "the predicted labels are given")
    elif matrix is not None and isinstance(given, Mapping):
        plain = {
            label: own.threshold if isinstance(own, TunedThreshold) else own for label, own in given.items()
        }
        by_label = label_thresholds(plain, matrix.classes, threshold_for(None, outside, score_type))
        tally = answers_at(matrix, plain)
    elif (
        matrix is not None
        and not isinstance(given, Mapping)
        and (threshold := threshold_for(given, outside, score_type)) is not None
    ):
        tally = answers_at(matrix, threshold)
    either = tally or matrix
    assert either is not None
    plan = class_plan(
        "multilabel",
        options,
        either.naming,
        average,
        has_scores=matrix is not None,
        outside=outside,
        has_predictions=tally is not None,
        score_type=score_type,
    )
    return ClassAnswers(
        plan._replace(threshold=threshold, label_thresholds=by_label),
        either.sampling,
        ONE_GROUP,
        tally,
        matrix,
    )


def _query_answers(inputs: Inputs, query: Column, options: Options) -> list[QueryAnswers]:
    if any(model.predicted is not None for model in inputs.models):
        raise InputError(
            f"{option('query')} ranks rows by {option('y_score')}. Leave {option('y_pred')} out."
        )
    (queries, _), sampling = group_rows(query), inputs.sampling
    relevance = read_relevance(as_column(inputs.truth, "y_true"), inputs.positive, inputs.classes)
    relevance = relevance._replace(skips_empty=options.skip_empty_queries)
    plan = query_plan(options, why_no_positions(sampling, queries), graded=relevance.grades is not None)
    if not inputs.is_trec_run:  # by whose convention any grade above 0 is relevant
        require_level(relevance, plan.selection.of_type(QueryMetric))
    weighing, found = Weighing.of(sampling, queries), []
    for model in inputs.models:
        scores = as_column(model.scores, "y_score")
        own = plan._replace(score_type=scores.meaning.score_type)
        answers = QueryAnswers(own, sampling, ONE_GROUP, relevance, as_numbers(scores), queries, weighing)
        found.append(answers if scores.lacking is None else answers.without(scores.lacking))
    return found
