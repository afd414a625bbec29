"""Summaries and metrics of scores."""

from __future__ import annotations

import math
from typing import Any, Literal, Unpack, overload

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, UnnamedPositiveError, option
from fourfold.functions.arguments import (
    BinaryScoreOptions,
    QueryOptions,
    RankingOptions,
    ScoreOptions,
    ScoreRowOptions,
    of_metric,
    public,
    refuse_background,
    rows_of,
)
from fourfold.functions.of_labels import average_hint
from fourfold.inputs.classes import mark_positives, read_relevance
from fourfold.inputs.containers import as_column
from fourfold.inputs.groups import group_rows
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import (
    as_numbers,
    not_probabilities,
    reaches,
    sortable,
    why_no_probabilities,
)
from fourfold.metrics import (
    calibration,
    class_scores,
    probabilities,
    queries,
    ranks,
)
from fourfold.metrics import counts as count_metrics
from fourfold.metrics.classes import check_average
from fourfold.metrics.counts import NEGATIVES, POSITIVES
from fourfold.metrics.means import MeanMetric
from fourfold.metrics.metric import Metric
from fourfold.metrics.queries import QueryMetric
from fourfold.metrics.spans import ScoreMetric, Spans
from fourfold.reading import signs
from fourfold.reading.inputs import Inputs
from fourfold.reading.problem import BY_SUMMARY, Asked, asked_by
from fourfold.results.confusion import count_value
from fourfold.results.ranking import ClassRanking, Ranking, matrix_value, score_value
from fourfold.results.summary import holding, warned
from fourfold.summaries.binary.score_table import tabulate
from fourfold.summaries.binary.tally import Labels, tally_flags
from fourfold.summaries.classes.answers import rank_classes, refuse_positive
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.query_lists import QueryLists, require_level, why_no_positions


def _is_confidence(inputs: Inputs) -> bool:
    return inputs.models[0].scores.meaning.score_type is ScoreType.CONFIDENCE


def _is_binary(inputs: Inputs, average: str | None) -> bool:
    return inputs.kind == "binary" or (_is_confidence(inputs) and average is None)


def _binary(inputs: Inputs, of_probabilities: Metric | None = None) -> tuple[Array, Array, ScoreType, Labels]:
    """Flags for the positive rows, the scores and their type, and the two labels."""
    inputs = inputs.ranked_by_confidence() if _is_confidence(inputs) else inputs
    sides = mark_positives(as_column(inputs.truth, "y_true"), (), inputs.positive, inputs.classes)
    column = as_column(inputs.models[0].scores, "y_score")
    scores, score_type = as_numbers(column), column.meaning.score_type
    if of_probabilities and (where := why_no_probabilities(column, scores, score_type)):
        raise not_probabilities(of_probabilities.name, where)
    return sides.flags[0], scores, score_type, (sides.positive, sides.negative)


@overload
def ranking(
    y_true: Values, y_score: Values, *, positive: Label = None, **options: Unpack[RankingOptions]
) -> Ranking | Any: ...
@overload
def ranking(
    y_true: Values,
    y_score: Values,
    *,
    classes: Values,
    positive: None = None,
    **options: Unpack[RankingOptions],
) -> ClassRanking | Any: ...
@overload
def ranking(
    y_true: Values, y_score: Values, *, classes: Values, positive: Label, **options: Unpack[RankingOptions]
) -> Ranking: ...
@public
def ranking(
    y_true: Values,
    y_score: Values,
    *,
    positive: Label = None,
    classes: Values = None,
    **options: Unpack[RankingOptions],
) -> Ranking | ClassRanking:
    """Sort the rows by score, once, for any number of metrics, curves and thresholds.

    Where there is a positive class this is a `Ranking`. Otherwise, or with an `average`, it is a `ClassRanking`.

    >>> ranking([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1]).pr_curve().precision.round(2)
    array([1.  , 0.5 , 0.67, 0.5 ])
    """
    inputs = rows_of(y_true, None, y_score, BY_SUMMARY, positive=positive, classes=classes, **options)
    return ranking_of(inputs, options.get("average"))


def _matrix(inputs: Inputs) -> ScoreMatrix:
    refuse_positive(inputs.positive)
    return rank_classes(inputs.truth, inputs.models[0].scores, inputs.sampling, inputs.classes)


def ranking_of(inputs: Inputs, average: str | None = None) -> Ranking | ClassRanking:
    if _is_binary(inputs, average):
        truth, scores, score_type, labels = _binary(inputs)
        table = tabulate(truth, scores, inputs.sampling, labels)._replace(score_type=score_type)
        return holding(Ranking, table.detached(), None, inputs.set_aside())
    matrix = _matrix(inputs).detached()
    average = average and check_average(average, matrix.averages)
    return holding(ClassRanking, matrix, average, inputs.set_aside())


def _binary_value(metric: ScoreMetric, inputs: Inputs) -> float:
    truth, scores, score_type, labels = _binary(inputs, metric if metric.of_probabilities else None)
    masses = inputs.sampling.masses
    if isinstance(metric, ranks.SweptMetric):
        value = metric.of_sweeps(kernels.sweep_rows(truth, sortable(scores), masses))
        if math.isnan(value):
            warned(metric, value, {POSITIVES: truth.max(), NEGATIVES: 1 - truth.min()})
        return value
    if metric.needs_order:
        table = tabulate(truth, scores, inputs.sampling, labels)._replace(score_type=score_type)
        return score_value(metric, table.spans())
    # Each row stands as a block of its own.
    sides = np.array([truth, 1 - truth])
    return score_value(
        metric, Spans(scores, sides if masses is None else sides * masses, score_type=score_type)
    )


def _measure(metric: Metric, y_true: Values, y_score: Values, **options: Any) -> float:
    average = options.get("average")
    try:
        inputs = rows_of(y_true, None, y_score, asked_by((metric.name,)), **options)
        if _is_confidence(inputs) and metric is class_scores.confidence_auc:
            metric = ranks.roc_auc
        if isinstance(metric, ScoreMetric) and _is_binary(inputs, average):
            return _binary_value(metric, inputs)
    except UnnamedPositiveError as error:
        raise InputError(
            f"{error} In scikit-learn's make_scorer, write pos_label= in its place: that also picks the "
            "class whose scores are passed."
        ) from None
    if _is_confidence(inputs):
        raise InputError(
            f"A confidence is one score for each row, and here {metric.name} needs a score for each class."
            + f" Leave {option('average')} out." * isinstance(metric, ScoreMetric)
        )
    if isinstance(metric, MeanMetric) or (average is None and metric.of_probabilities):
        refuse_background(inputs, metric.name)
    return matrix_value(_matrix(inputs), metric, average, average_hint(), inputs.models[0].scores)


def _of_scores(
    metric: ScoreMetric, y_true: Values, y_score: Values, **options: Unpack[ScoreOptions]
) -> float:
    if (
        not options
        and isinstance(metric, ranks.SweptMetric)
        and (sums := kernels.sweep_short(y_true, y_score))
        and sums[0] + sums[1]  # both classes occur
        and not signs.may_be_misread(y_score, sums[0] / (sums[0] + sums[1]))
    ):
        return metric.of_sweeps([sums])
    return _measure(metric, y_true, y_score, **options)


def _at_recall(
    metric: ScoreMetric, y_true: Values, y_score: Values, *, recall: float, **options: Unpack[ScoreOptions]
) -> float:
    return _measure(metric.given(recall), y_true, y_score, **options)


_TIES = "Tied scores earn their expected credit."


roc_auc = of_metric(_of_scores, ranks.roc_auc)
average_precision = of_metric(_of_scores, ranks.average_precision)
gini = of_metric(_of_scores, ranks.gini)
ks = of_metric(_of_scores, ranks.ks)
equal_error_rate = of_metric(_of_scores, ranks.equal_error_rate)
log_loss = of_metric(_of_scores, probabilities.log_loss)
brier = of_metric(_of_scores, probabilities.brier)
calibration_error = of_metric(_of_scores, probabilities.calibration_error)
calibration_slope = of_metric(_of_scores, calibration.calibration_slope)
calibration_intercept = of_metric(_of_scores, calibration.calibration_intercept)
oe_ratio = of_metric(_of_scores, calibration.oe_ratio)
scaled_brier = of_metric(_of_scores, calibration.scaled_brier)
ici = of_metric(_of_scores, calibration.ici)
specificity_at_recall = of_metric(_at_recall, ranks.specificity_at_recall, _TIES)
precision_at_recall = of_metric(_at_recall, ranks.precision_at_recall, _TIES)


@public
def partial_auc(
    y_true: Values,
    y_score: Values,
    *,
    max_fpr: float,
    standardized: bool = False,
    **options: Unpack[ScoreOptions],
) -> float:
    """The area under the ROC curve up to `max_fpr`. Standardized, guessing scores 0.5 and perfect 1."""
    metric = ranks.partial_auc.given(max_fpr)
    area = _measure(metric, y_true, y_score, **options)
    return metric.standardized(area) if standardized else area


@public
def recall_at_specificity(
    y_true: Values, y_score: Values, *, specificity: float, **options: Unpack[ScoreOptions]
) -> float:
    """The recall where the ROC curve has this specificity. Tied scores earn their expected credit."""
    return _measure(ranks.recall_at_specificity.given(specificity), y_true, y_score, **options)


@public
def net_benefit(
    y_true: Values, y_score: Values, *, threshold: float, **options: Unpack[BinaryScoreOptions]
) -> float:
    """True positives per row at a threshold of risk, less false positives weighted by its odds."""
    inputs = rows_of(y_true, None, y_score, asked_by((count_metrics.net_benefit.name,)), **options)
    truth, scores, score_type, labels = _binary(inputs, count_metrics.net_benefit)
    called = reaches(scores, threshold, score_type).view(np.uint8)
    metric = count_metrics.net_benefit.given(score_type.probabilities(np.array(threshold)).item())
    return count_value(metric, tally_flags(truth, called, inputs.sampling, labels).cells)


@public
def roc_auc_ovo(y_true: Values, y_score: Values, **options: Unpack[ScoreRowOptions]) -> float:
    """The mean ROC AUC over all pairs of classes (Hand and Till), from a column of scores for each class."""
    return _measure(class_scores.roc_auc_ovo, y_true, y_score, **options)


@public
def top_k_accuracy(y_true: Values, y_score: Values, *, k: int, **options: Unpack[ScoreRowOptions]) -> float:
    """The share of rows whose true class is among the `k` highest scores. A tie earns its expected credit.

    >>> top_k_accuracy([0, 1, 2], [[0.6, 0.3, 0.1], [0.5, 0.3, 0.2], [0.4, 0.3, 0.3]], k=2)
    0.8333333333333334
    """
    return _measure(class_scores.top_k_accuracy.given(k), y_true, y_score, **options)


@public
def confidence_auc(y_true: Values, y_score: Values, **options: Unpack[ScoreRowOptions]) -> float:
    """Among many classes, the chance that a right answer is given with more confidence than a wrong one."""
    return _measure(class_scores.confidence_auc, y_true, y_score, **options)


# The ranked list of each search query or user, averaged over the queries


def _of_lists(
    metric: QueryMetric, y_true: Values, y_score: Values, *, query: Values, **options: Unpack[QueryOptions]
) -> float:
    inputs = rows_of(y_true, None, y_score, Asked(), query=query, **options)
    if inputs.query is None:
        raise InputError(f"{metric.name} needs each row's {option('query')}.")
    truth, scores = as_column(inputs.truth, "y_true"), as_column(inputs.models[0].scores, "y_score")
    (codes, _), sampling = group_rows(inputs.query), inputs.sampling
    if metric.counts_positions and (reason := why_no_positions(sampling, codes)):
        raise InputError(f"{metric.name} cannot be measured: {reason}.")
    skips = options.get("skip_empty_queries", False)
    relevance = read_relevance(truth, inputs.positive)._replace(skips_empty=skips)
    require_level(relevance, [metric])
    lists = QueryLists.of_rows(relevance, as_numbers(scores), codes, sampling)
    return warned(metric, float(metric.checked(lists.terms(metric).linearized(None).value)))


def _at_k(
    metric: QueryMetric,
    y_true: Values,
    y_score: Values,
    *,
    query: Values,
    k: int,
    **options: Unpack[QueryOptions],
) -> float:
    return _of_lists(metric.given(k), y_true, y_score, query=query, **options)


_GAIN = "A row's gain is its grade in `y_true`."
mean_average_precision = of_metric(_of_lists, queries.mean_average_precision)
mrr = of_metric(_of_lists, queries.mrr)
ndcg = of_metric(_of_lists, queries.ndcg, _GAIN)
ndcg_at_k = of_metric(_at_k, queries.ndcg_at_k, _GAIN)
precision_at_k = of_metric(_at_k, queries.precision_at_k)
recall_at_k = of_metric(_at_k, queries.recall_at_k, "Only the rows that are supplied count.")


@public
def grouped_auc(
    y_true: Values,
    y_score: Values,
    *,
    query: Values,
    weight_by: Literal["rows", "positives", "equal"] = "rows",
    **options: Unpack[QueryOptions],
) -> float:
    """The mean of each query's ROC AUC. Queries with rows of one class only are skipped.

    >>> grouped_auc([1, 0, 1, 0], [0.9, 0.8, 0.2, 0.1], query=["a", "a", "b", "b"])
    1.0
    """
    return _of_lists(queries.grouped_auc.given(weight_by), y_true, y_score, query=query, **options)


@public
def fbeta_at_k(
    y_true: Values,
    y_score: Values,
    *,
    query: Values,
    k: int,
    beta: float = 1,
    **options: Unpack[QueryOptions],
) -> float:
    """F-beta of each query's top `k`."""
    return _of_lists(queries.fbeta_at_k.given(k).with_beta(beta), y_true, y_score, query=query, **options)
