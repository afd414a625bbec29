"""Summaries and metrics of scores."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol, Unpack, cast, overload

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, Values
from fourfold.functions.of_labels import (
    Average,
    LabelOptions,
    RowOptions,
    SummaryOptions,
    average_hint,
    refuse_both,
)
from fourfold.inputs.binary import mark_positives
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column, as_table
from fourfold.inputs.label_sets import as_labels, is_multilabel
from fourfold.inputs.labels import declared_classes
from fourfold.inputs.numbers import as_numbers, cutoff, not_probabilities, outside_unit_range, sortable
from fourfold.inputs.problem import Policy, kind_of
from fourfold.inputs.rows import Missing, gather, reported
from fourfold.inputs.sampling import Sampling
from fourfold.metrics import class_scores, probabilities, ranks
from fourfold.metrics import counts as count_metrics
from fourfold.metrics.metric import Metric
from fourfold.metrics.spans import ScoreMetric, Spans
from fourfold.results.class_ranking import ClassRanking, is_averaged, matrix_value
from fourfold.results.confusion import count_value
from fourfold.results.ranking import Ranking, score_value, warn_if_undefined
from fourfold.results.summary import holding
from fourfold.summaries.binary.score_table import ScoreTable, tabulate
from fourfold.summaries.binary.tally import tally_flags
from fourfold.summaries.classes.answers import rank_classes, refuse_positive
from fourfold.summaries.merging import Labels


class _Scored(NamedTuple):
    truth: Array
    scores: Array
    sampling: Sampling
    labels: Labels
    column: Column  # of the scores, for messages

    def table(self) -> ScoreTable:
        return tabulate(self.truth, self.scores, self.sampling, self.labels)


def _rows(
    y_true: Values, y_score: Values, **options: Unpack[SummaryOptions]
) -> tuple[Column, Column, Sampling]:
    columns = [as_labels(y_true, "y_true"), as_table(y_score, "y_score")]
    (truth, scores), sampling, _ = reported(gather(columns, **options))
    return truth, scores, sampling


def _is_binary(truth: Column, scores: Column, positive: Label, average: str | None = None) -> bool:
    kind = kind_of(
        truth, [], [scores], positive=positive, classes=None, average=average, policy=Policy.METRIC
    )
    return kind == "binary"


def _scored(truth: Column, scores: Column, sampling: Sampling, positive: Label, classes: Values) -> _Scored:
    marks = mark_positives(as_column(truth, "y_true"), (), positive, declared_classes(classes))
    values = as_numbers(as_column(scores, "y_score"))
    return _Scored(marks.flags[0], values, sampling, (marks.positive, marks.negative), scores)


@overload
def ranking(
    y_true: Values, y_score: Values, *, positive: Label = None, **options: Unpack[SummaryOptions]
) -> Ranking | Any: ...
@overload
def ranking(
    y_true: Values,
    y_score: Values,
    *,
    classes: Values,
    positive: None = None,
    **options: Unpack[SummaryOptions],
) -> ClassRanking | Any: ...
@overload
def ranking(
    y_true: Values, y_score: Values, *, classes: Values, positive: Label, **options: Unpack[SummaryOptions]
) -> Ranking: ...
def ranking(
    y_true: Values,
    y_score: Values,
    *,
    positive: Label = None,
    classes: Values = None,
    weights: Values = None,
    counts: Values = None,
    cluster: Values = None,
    missing: Missing = "error",
) -> Ranking | ClassRanking:
    """Sort the rows by score, once, for any number of metrics, curves and thresholds.

    One score for each row gives a `Ranking`, and a column for each class a `ClassRanking`.

    >>> ranking([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1]).pr_curve().precision.round(2)
    array([1.  , 0.5 , 0.67, 0.5 ])
    """
    truth, scores, sampling = _rows(
        y_true, y_score, weights=weights, counts=counts, cluster=cluster, missing=missing
    )
    if _is_binary(truth, scores, positive):
        return holding(Ranking, _scored(truth, scores, sampling, positive, classes).table().detached())
    refuse_positive(positive)
    return holding(ClassRanking, rank_classes(truth, scores, sampling, declared_classes(classes)).detached())


def _require_probabilities(name: str, rows: _Scored) -> None:
    if where := outside_unit_range(rows.column, rows.scores):
        raise not_probabilities(name, where)


def _binary_value(metric: ScoreMetric, rows: _Scored) -> float:
    truth, scores, sampling = rows.truth, rows.scores, rows.sampling
    if isinstance(metric, ranks.SweptMetric):
        value = metric.of_sweeps(kernels.sweep_rows(truth, sortable(scores), sampling.masses))
        return value if value == value else warn_if_undefined(metric, value, truth.max(), 1 - truth.min())
    if metric.of_probabilities:
        _require_probabilities(metric.name, rows)
    if metric.needs_order:
        return score_value(metric, rows.table().spans())
    # Each row stands as a block of its own.
    masses = np.stack([truth, 1 - truth])
    return score_value(metric, Spans(scores, masses if sampling.masses is None else masses * sampling.masses))


def _measure(
    metric: Metric,
    y_true: Values,
    y_score: Values,
    *,
    positive: Label = None,
    classes: Values = None,
    average: Average | None = None,
    **options: Unpack[SummaryOptions],
) -> float:
    truth, scores, sampling = _rows(y_true, y_score, **options)
    if isinstance(metric, ScoreMetric) and _is_binary(truth, scores, positive, average):
        return _binary_value(metric, _scored(truth, scores, sampling, positive, classes))
    refuse_both(positive, average)
    refuse_positive(positive)
    if (
        average is None
        and scores.values.shape[1:] == (2,)
        and not is_multilabel(truth)
        and is_averaged(metric, multilabel=False)
    ):
        # Two columns are most often a binary model's probabilities, passed whole. This says which to pass.
        as_column(scores, "y_score")
    matrix = rank_classes(truth, scores, sampling, declared_classes(classes))
    return matrix_value(matrix, metric, average, average_hint(), scores)


class ScoreFunction(Protocol):
    __name__: str

    def __call__(
        self,
        y_true: Values,
        y_score: Values,
        *,
        positive: Label = None,
        classes: Values = None,
        average: Average | None = None,
        weights: Values = None,
        counts: Values = None,
        missing: Missing = "error",
    ) -> float: ...


def _function(metric: ScoreMetric) -> ScoreFunction:
    def measure(
        y_true: Values,
        y_score: Values,
        *,
        positive: Label = None,
        classes: Values = None,
        average: Average | None = None,
        weights: Values = None,
        counts: Values = None,
        missing: Missing = "error",
    ) -> float:
        if (
            isinstance(metric, ranks.SweptMetric)
            and positive is classes is average is weights is counts is None
            and missing == "error"
            and (sums := kernels.sweep_short(y_true, y_score))
            and sums[0] + sums[1]  # both classes occur
        ):
            return metric.of_sweeps([sums])
        return _measure(
            metric,
            y_true,
            y_score,
            positive=positive,
            classes=classes,
            average=average,
            weights=weights,
            counts=counts,
            missing=missing,
        )

    # These let the function pickle, and show its own name in help().
    measure.__name__ = measure.__qualname__ = metric.name
    measure.__doc__ = metric.meaning
    return measure


roc_auc = _function(ranks.roc_auc)
average_precision = _function(ranks.average_precision)
gini = _function(ranks.gini)
ks = _function(ranks.ks)
equal_error_rate = _function(ranks.equal_error_rate)
log_loss = _function(probabilities.log_loss)
brier = _function(probabilities.brier)
calibration_error = _function(probabilities.calibration_error)
calibration_slope = _function(probabilities.calibration_slope)
calibration_intercept = _function(probabilities.calibration_intercept)


def partial_auc(
    y_true: Values,
    y_score: Values,
    *,
    max_fpr: float,
    standardized: bool = False,
    **options: Unpack[LabelOptions],
) -> float:
    """The area under the ROC curve up to `max_fpr`. Standardized, guessing scores 0.5 and perfect 1."""
    metric = ranks.partial_auc.given(max_fpr)
    area = _measure(metric, y_true, y_score, **options)
    return metric.standardized(area) if standardized else area


def recall_at_specificity(
    y_true: Values, y_score: Values, *, specificity: float, **options: Unpack[LabelOptions]
) -> float:
    """The recall where the ROC curve has this specificity. Tied scores earn their expected credit."""
    return _measure(ranks.recall_at_specificity.given(specificity), y_true, y_score, **options)


def net_benefit(
    y_true: Values,
    y_score: Values,
    *,
    threshold: float,
    positive: Label = None,
    **options: Unpack[RowOptions],
) -> float:
    """True positives per row at a threshold of risk, less false positives weighted by its odds."""
    metric, classes = count_metrics.net_benefit.given(threshold), options.pop("classes", None)
    rows = _scored(*_rows(y_true, y_score, **cast(SummaryOptions, options)), positive, classes)
    _require_probabilities(metric.name, rows)
    called = (rows.scores >= cutoff(threshold, rows.scores.dtype)).view(np.uint8)
    return count_value(metric, tally_flags(rows.truth, called, rows.sampling, rows.labels).cells)


def roc_auc_ovo(y_true: Values, y_score: Values, **options: Unpack[RowOptions]) -> float:
    """The mean ROC AUC over all pairs of classes (Hand and Till), from a column of scores for each class."""
    return _measure(class_scores.roc_auc_ovo, y_true, y_score, **options)


def top_k_accuracy(y_true: Values, y_score: Values, *, k: int, **options: Unpack[RowOptions]) -> float:
    """The share of rows whose true class is among the `k` highest scores. A tie earns its expected credit.

    >>> top_k_accuracy([0, 1, 2], [[0.6, 0.3, 0.1], [0.5, 0.3, 0.2], [0.4, 0.3, 0.3]], k=2)
    0.8333333333333334
    """
    return _measure(class_scores.top_k_accuracy.given(k), y_true, y_score, **options)
