"""Summaries and metrics of scores."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol, TypedDict, Unpack

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Values
from fourfold.inputs.binary import mark_positives
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column
from fourfold.inputs.labels import declared_classes
from fourfold.inputs.numbers import as_numbers, cutoff, not_probabilities, outside_unit_range, sortable
from fourfold.inputs.rows import Missing, gather, reported
from fourfold.inputs.sampling import Sampling
from fourfold.metrics import counts as count_metrics
from fourfold.metrics import probabilities, ranks
from fourfold.metrics.spans import ScoreMetric, Spans
from fourfold.summaries.confusion import count_value
from fourfold.summaries.merging import Labels
from fourfold.summaries.ranking import Ranking, score_value, warn_if_undefined
from fourfold.summaries.score_table import tabulate
from fourfold.summaries.tally import tally_flags


class _Scored(NamedTuple):
    truth: Array
    scores: Array
    sampling: Sampling
    labels: Labels
    column: Column


def _scored(
    y_true: Values, y_score: Values, *, positive: Any = None, classes: Values = None, **options: Any
) -> _Scored:
    columns = [as_column(y_true, "y_true"), as_column(y_score, "y_score")]
    (truth, scores), sampling, _ = reported(gather(columns, **options))
    marks = mark_positives(truth, (), positive, declared_classes(classes))
    return _Scored(marks.flags[0], as_numbers(scores), sampling, (marks.positive, marks.negative), scores)


def ranking(
    y_true: Values,
    y_score: Values,
    *,
    positive: Any = None,
    classes: Values = None,
    weights: Values = None,
    counts: Values = None,
    cluster: Values = None,
    missing: Missing = "error",
) -> Ranking:
    """Sort the rows by score, once, for any number of metrics, curves and thresholds.

    >>> ranking([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1]).pr_curve().precision.round(2)
    array([1.  , 0.5 , 0.67, 0.5 ])
    """
    options = {"positive": positive, "classes": classes, "weights": weights, "counts": counts}
    truth, scores, sampling, labels, _ = _scored(y_true, y_score, cluster=cluster, missing=missing, **options)
    return Ranking._of(tabulate(truth, scores, sampling, labels).detached())


def _require_probabilities(name: str, rows: _Scored) -> None:
    if where := outside_unit_range(rows.column, rows.scores):
        raise not_probabilities(name, where)


def _measure(metric: ScoreMetric, rows: _Scored) -> float:
    truth, scores, sampling, labels, _ = rows
    if isinstance(metric, ranks.SweptMetric):
        value = metric.value(kernels.sweep_rows(truth, sortable(scores), sampling.masses))
        return value if value == value else warn_if_undefined(metric, value, truth.max(), 1 - truth.min())
    if not metric.of_probabilities:
        return score_value(metric, tabulate(truth, scores, sampling, labels).spans())
    _require_probabilities(metric.name, rows)
    # Order is of no use to these metrics, so each row stands as a block of its own.
    masses = np.stack([truth, 1 - truth])
    return score_value(metric, Spans(scores, masses if sampling.masses is None else masses * sampling.masses))


class ScoreOptions(TypedDict, total=False):
    positive: Any
    classes: Values
    weights: Values
    counts: Values
    missing: Missing


class ScoreFunction(Protocol):
    __name__: str

    def __call__(
        self,
        y_true: Values,
        y_score: Values,
        *,
        positive: Any = None,
        classes: Values = None,
        weights: Values = None,
        counts: Values = None,
        missing: Missing = "error",
    ) -> float: ...


def _function(metric: ScoreMetric) -> ScoreFunction:
    def measure(
        y_true: Values,
        y_score: Values,
        *,
        positive: Any = None,
        classes: Values = None,
        weights: Values = None,
        counts: Values = None,
        missing: Missing = "error",
    ) -> float:
        options = {"positive": positive, "classes": classes, "weights": weights, "counts": counts}
        return _measure(metric, _scored(y_true, y_score, missing=missing, **options))

    # These let the function pickle, and show its own name in help().
    measure.__name__ = measure.__qualname__ = metric.name
    measure.__doc__ = metric.meaning
    return measure


roc_auc = _function(ranks.roc_auc)
average_precision = _function(ranks.average_precision)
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
    **options: Unpack[ScoreOptions],
) -> float:
    """The area under the ROC curve up to `max_fpr`. Standardized, guessing scores 0.5 and perfect 1."""
    metric = ranks.partial_auc.given(max_fpr)
    area = _measure(metric, _scored(y_true, y_score, **options))
    return metric.standardized(area) if standardized else area


def net_benefit(
    y_true: Values, y_score: Values, *, threshold: float, **options: Unpack[ScoreOptions]
) -> float:
    """True positives per row at a threshold of risk, less false positives weighted by its odds."""
    metric, rows = count_metrics.net_benefit.given(threshold), _scored(y_true, y_score, **options)
    _require_probabilities(metric.name, rows)
    called = (rows.scores >= cutoff(threshold, rows.scores.dtype)).view(np.uint8)
    return count_value(metric, tally_flags(rows.truth, called, rows.sampling, rows.labels).cells)
