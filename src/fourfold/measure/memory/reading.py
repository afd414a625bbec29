"""Reads each model's columns as the answers to one kind of problem, with a plan for them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from fourfold.errors import InputError, listed, option
from fourfold.inputs.classes import mark_positives, read_relevance
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column
from fourfold.inputs.groups import ONE_GROUP, group_rows
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import as_numbers, reaches, why_no_probabilities
from fourfold.inputs.scores import chance_of_positive, column_classes
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.memory.queries import QueryAnswers, outcome_answers
from fourfold.measure.plans import (
    NO_SCORES,
    MetricPlan,
    Scoring,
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
from fourfold.summaries.classes.score_matrix import ScoreMatrix, confidence_in, why_not_probabilities
from fourfold.summaries.classes.tallies import LabelTally
from fourfold.summaries.query_lists import Weighing, require_level, why_no_positions
from fourfold.wording import notes

Threshold = float | TunedThreshold | None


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
        is_confidence = model.scores and model.scores.meaning.score_type is ScoreType.CONFIDENCE
        scores = None if is_confidence and kind == "multiclass" else model.scores
        columns = inputs.truth, model.predicted, scores, inputs.sampling, inputs.classes
        if kind == "multilabel":
            found.append(multilabel_answers(*read_label_sets(*columns), model.scores, options, threshold))
        else:
            found.append(multiclass_answers(*read_classes(*columns), model.scores, options, threshold))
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
    predictions = [as_column(own.predicted, "y_pred") for own in inputs.models if own.predicted is not None]
    sides = mark_positives(as_column(inputs.truth, "y_true"), predictions, inputs.positive, inputs.classes)
    (truth, *flags), labels = sides.flags, (sides.positive, sides.negative)
    given, found, plans = zip(flags, sides.invalid, strict=True), [], dict[object, MetricPlan]()
    for model, threshold in zip(inputs.models, _thresholds(inputs, options), strict=True):
        predicted, invalid = (None, {}) if model.predicted is None else next(given)
        scores, scoring = None, NO_SCORES
        if model.scores is not None:
            scores = as_numbers(as_column(model.scores, "y_score"))
            score_type = model.scores.meaning.score_type
            if score_type is ScoreType.CONFIDENCE and predicted is not None:
                scores, score_type = chance_of_positive(scores, predicted), ScoreType.PROBABILITY
            scoring = Scoring(score_type, why_no_probabilities(model.scores, scores, score_type))
        # The models of a leaderboard mostly share one plan.
        if not (plan := plans.get(key := (id(threshold), scoring, predicted is None))):
            has_labels = predicted is not None
            plan = plans[key] = binary_plan(options, labels, threshold, scoring, has_labels=has_labels)
        if invalid:
            plan = plan._replace(notes=[*plan.notes, notes.invalid_binary_answers(invalid)])
        if scores is not None and plan.threshold is not None:
            predicted = reaches(scores, plan.threshold, plan.score_type).view(np.uint8)
        calls = np.zeros_like(truth) if predicted is None else predicted
        own = BinaryAnswers(plan, inputs.sampling, ONE_GROUP, truth, calls, scores, columns=inputs.columns)
        found.append(own)
    return found


def _scoring(matrix: ScoreMatrix | None, source: Column | None) -> Scoring:
    """`source` is the column that the scores came from."""
    if matrix is None:
        return NO_SCORES
    return Scoring(matrix.score_type, why_not_probabilities(matrix, source, summed=not matrix.multilabel))


def multiclass_answers(
    rows: LabelPairs | None,
    matrix: ScoreMatrix | None,
    source: Column | None,
    options: Options,
    threshold: Threshold,
) -> ClassAnswers:
    """A `source` that gave no matrix holds the confidence in each answer."""
    because = (
        "the prediction is the class of highest score, unless only the positive class's scores are given"
    )
    refuse_threshold(threshold, because)
    rows, ties = (rows, 0) if rows else top_answers(cast(ScoreMatrix, matrix))
    naming, scoring, confidence = rows.naming, _scoring(matrix, source), None
    if source and not matrix:
        scoring, confidence = Scoring(ScoreType.CONFIDENCE, given=False), source.values
    plan = class_plan("multiclass", options, naming, scoring)
    for own in (metric for metric in plan.selection.of_type(OwnMean) if metric.of_scores):
        is_named = matrix and source and source.headers and not naming.ordered
        if source and is_named and (given := column_classes(source, naming.classes, None)) != naming.classes:
            raise own.fault(f"reads the scores by position. Give their order, as {option('classes', given)}.")
    if matrix is not None and plan.selection.of_type(TopLabelMetric):
        confidence = confidence_in(matrix.scores, rows.predicted, matrix.score_type)
    return ClassAnswers(plan._replace(ties=ties), rows.sampling, ONE_GROUP, rows, matrix, confidence)


def multilabel_answers(
    tally: LabelTally | None, matrix: ScoreMatrix | None, source: Column | None, options: Options, given: Any
) -> ClassAnswers:
    """`given` is a threshold, or one for each label."""
    scoring, threshold, by_label = _scoring(matrix, source), None, []
    if tally is not None or matrix is None:
        refuse_threshold(given, "the predicted labels are given")
    elif isinstance(given, Mapping):
        plain = {
            label: own.threshold if isinstance(own, TunedThreshold) else own for label, own in given.items()
        }
        by_label = label_thresholds(plain, matrix.classes, scoring.threshold(None))
        tally = answers_at(matrix, plain)
    elif (threshold := scoring.threshold(given)) is not None:
        tally = answers_at(matrix, threshold)
    either = tally or cast(ScoreMatrix, matrix)
    plan = class_plan("multilabel", options, either.naming, scoring, has_predictions=tally is not None)
    plan = plan._replace(threshold=threshold, label_thresholds=by_label)
    return ClassAnswers(plan, either.sampling, ONE_GROUP, tally, matrix)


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
