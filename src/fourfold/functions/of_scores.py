"""Summaries and metrics of scores."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol, Unpack, overload

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, UnnamedPositiveError, option, warn_of_traps
from fourfold.functions.arguments import explained
from fourfold.functions.of_labels import (
    Average,
    LabelOptions,
    RowOptions,
    SummaryOptions,
    average_hint,
    refuse_both,
)
from fourfold.functions.rows import CheckedRows, ScoreMeaning, check_classes, checked_rows
from fourfold.inputs.binary import mark_positives
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column
from fourfold.inputs.label_sets import is_multilabel
from fourfold.inputs.labels import first_labels, in_order
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import (
    as_numbers,
    check_number,
    not_probabilities,
    reaches,
    sortable,
    why_no_probabilities,
)
from fourfold.inputs.problem import Policy, kind_of
from fourfold.inputs.rows import Missing
from fourfold.inputs.sampling import Sampling
from fourfold.metrics import calibration, class_scores, operating_points, probabilities, ranks, top_label
from fourfold.metrics import counts as count_metrics
from fourfold.metrics.metric import Metric
from fourfold.metrics.spans import ScoreMetric, Spans
from fourfold.results.class_ranking import ClassRanking, is_averaged, matrix_value
from fourfold.results.confusion import count_value
from fourfold.results.ranking import Ranking, score_value, warn_if_undefined
from fourfold.results.summary import holding
from fourfold.summaries.binary.score_table import ScoreTable, tabulate
from fourfold.summaries.binary.tally import tally_flags
from fourfold.summaries.binary.traps import row_traps, table_traps
from fourfold.summaries.classes.answers import rank_classes, refuse_positive
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.traps import score_traps
from fourfold.summaries.merging import Labels
from fourfold.wording.hints import positive_example


class _Scored(NamedTuple):
    truth: Array
    scores: Array
    sampling: Sampling
    labels: Labels
    column: Column  # of the scores, for messages

    @property
    def score_type(self) -> ScoreType:
        return self.column.meaning.score_type

    def table(self) -> ScoreTable:
        return tabulate(self.truth, self.scores, self.sampling, self.labels)._replace(
            score_type=self.score_type
        )


class RankingOptions(SummaryOptions, ScoreMeaning, total=False):
    pass


class ScoreRowOptions(RowOptions, ScoreMeaning, total=False):
    pass


class ScoreOptions(LabelOptions, ScoreMeaning, total=False):
    pass


def _is_binary(rows: CheckedRows, average: str | None = None) -> bool:
    kind = kind_of(
        rows.truth,
        [],
        [rows.answers],
        positive=rows.positive,
        classes=None,
        average=average,
        policy=Policy.METRIC,
    )
    return kind == "binary"


def _scored(rows: CheckedRows) -> _Scored:
    marks = mark_positives(as_column(rows.truth, "y_true"), (), rows.positive, rows.classes)
    values = as_numbers(as_column(rows.answers, "y_score"))
    return _Scored(marks.flags[0], values, rows.sampling, (marks.positive, marks.negative), rows.answers)


def _matrix(rows: CheckedRows, unaveraged_metric: str | None = None) -> ScoreMatrix:
    refuse_positive(rows.positive)
    matrix = rank_classes(rows.truth, rows.answers, rows.sampling, rows.classes)
    check_classes(rows, matrix.naming, unaveraged_metric)
    # Only a ranking of one class's rows changes with the softmax.
    if unaveraged_metric in (None, class_scores.roc_auc_ovo.name) and not matrix.multilabel:
        warn_of_traps(score_traps(matrix))
    return matrix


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
@explained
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
    **meaning: Unpack[ScoreMeaning],
) -> Ranking | ClassRanking:
    """Sort the rows by score, once, for any number of metrics, curves and thresholds.

    One score for each row gives a `Ranking`, and a column for each class a `ClassRanking`.

    >>> ranking([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1]).pr_curve().precision.round(2)
    array([1.  , 0.5 , 0.67, 0.5 ])
    """
    rows = checked_rows(
        y_true,
        y_score,
        True,
        positive=positive,
        classes=classes,
        weights=weights,
        counts=counts,
        cluster=cluster,
        missing=missing,
        **meaning,
    )
    if _is_binary(rows):
        table = _scored(rows).table().detached()
        warn_of_traps(table_traps(table))
        return holding(Ranking, table, None, rows.set_aside)
    return holding(ClassRanking, _matrix(rows).detached(), None, rows.set_aside)


def _require_probabilities(name: str, rows: _Scored) -> None:
    if where := why_no_probabilities(rows.column, rows.scores, rows.score_type):
        raise not_probabilities(name, where)


def _binary_value(metric: ScoreMetric, rows: _Scored) -> float:
    truth, scores, sampling = rows.truth, rows.scores, rows.sampling
    if isinstance(metric, ranks.SweptMetric):
        sweeps = kernels.sweep_rows(truth, sortable(scores), sampling.masses)
        if rows.score_type is ScoreType.UNSTATED:
            wins, losses, *_ = map(sum, zip(*sweeps, strict=True))
            warn_of_traps(row_traps(wins, losses, truth, scores, rows.labels[0], sampling.weights))
        value = metric.of_sweeps(sweeps)
        return value if value == value else warn_if_undefined(metric, value, truth.max(), 1 - truth.min())
    if metric.of_probabilities:
        _require_probabilities(metric.name, rows)
    if metric.needs_order:
        return score_value(metric, rows.table().spans())
    # Each row stands as a block of its own.
    masses = np.stack([truth, 1 - truth])
    return score_value(
        metric,
        Spans(
            scores,
            masses if sampling.masses is None else masses * sampling.masses,
            score_type=rows.score_type,
        ),
    )


def _measure(metric: Metric, y_true: Values, y_score: Values, **options: Unpack[ScoreOptions]) -> float:
    average = options.pop("average", None)
    return _value(metric, checked_rows(y_true, y_score, True, **options), average)  # type: ignore[misc]  # average is gone


def _value(metric: Metric, rows: CheckedRows, average: Average | None) -> float:
    if isinstance(metric, ScoreMetric) and _is_binary(rows, average):
        try:
            return _binary_value(metric, _scored(rows))
        except UnnamedPositiveError as error:
            raise InputError(
                f"{error} In scikit-learn's make_scorer, write pos_label= in its place: that also picks the "
                "class whose scores are passed."
            ) from None
    if rows.answers.meaning.score_type is ScoreType.CONFIDENCE:
        raise InputError(
            f"A confidence is one score for each row, and here {metric.name} needs a score for each class."
            + f" Leave {option('average')} out." * isinstance(metric, ScoreMetric)
        )
    refuse_both(rows.positive, average)
    refuse_positive(rows.positive)
    if (
        average is None
        and rows.answers.values.shape[1:] == (2,)
        and not is_multilabel(rows.truth)
        and is_averaged(metric, multilabel=False)
    ):
        # Two columns are most often a binary model's probabilities, passed whole.
        raise InputError(
            f"{rows.answers.name} has the shape {rows.answers.values.shape}, but {metric.name} needs one value for "
            "each row. If it holds a column for each class, as predict_proba gives, pass the positive class's column "
            "or name that class, "
            f"{positive_example(in_order(list(first_labels(rows.truth, 3))))}."
        )
    reads_rows = isinstance(metric, class_scores.RowMetric) or (average is None and metric.of_probabilities)
    matrix = _matrix(rows, metric.name if reads_rows else None)
    return matrix_value(matrix, metric, average, average_hint(), rows.answers)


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
        pos_label: Label = None,
        sample_weight: Values = None,
        **meaning: Unpack[ScoreMeaning],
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
        pos_label: Label = None,
        sample_weight: Values = None,
        **meaning: Unpack[ScoreMeaning],
    ) -> float:
        if (
            isinstance(metric, ranks.SweptMetric)
            and positive is classes is average is weights is counts is pos_label is sample_weight is None
            and not meaning
            and missing == "error"
            and (sums := kernels.sweep_short(y_true, y_score))
            and sums[0] + sums[1]  # both classes occur
        ):
            if found := row_traps(sums[0], sums[1], y_true, y_score, 1):
                warn_of_traps(found)
            return metric.of_sweeps([sums])
        rows = checked_rows(
            y_true,
            y_score,
            True,
            positive=positive,
            classes=classes,
            weights=weights,
            counts=counts,
            missing=missing,
            pos_label=pos_label,
            sample_weight=sample_weight,
            **meaning,
        )
        return _value(metric, rows, average)

    # These let the function pickle, and show its own name in help().
    measure.__name__ = measure.__qualname__ = metric.name
    measure.__doc__ = metric.meaning
    return explained(measure)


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
oe_ratio = _function(calibration.oe_ratio)
scaled_brier = _function(calibration.scaled_brier)
ici = _function(calibration.ici)


@explained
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


@explained
def recall_at_specificity(
    y_true: Values, y_score: Values, *, specificity: float, **options: Unpack[ScoreOptions]
) -> float:
    """The recall where the ROC curve has this specificity. Tied scores earn their expected credit."""
    return _measure(operating_points.recall_at_specificity.given(specificity), y_true, y_score, **options)


@explained
def specificity_at_recall(
    y_true: Values, y_score: Values, *, recall: float, **options: Unpack[ScoreOptions]
) -> float:
    """The specificity where the ROC curve first reaches this recall. Tied scores earn their expected credit."""
    return _measure(operating_points.specificity_at_recall.given(recall), y_true, y_score, **options)


@explained
def precision_at_recall(
    y_true: Values, y_score: Values, *, recall: float, **options: Unpack[ScoreOptions]
) -> float:
    """The precision where the ROC curve first reaches this recall. Tied scores earn their expected credit."""
    return _measure(operating_points.precision_at_recall.given(recall), y_true, y_score, **options)


@explained
def net_benefit(
    y_true: Values,
    y_score: Values,
    *,
    threshold: float,
    positive: Label = None,
    pos_label: Label = None,
    **options: Unpack[ScoreRowOptions],
) -> float:
    """True positives per row at a threshold of risk, less false positives weighted by its odds."""
    rows = _scored(checked_rows(y_true, y_score, True, positive=positive, pos_label=pos_label, **options))
    risk = threshold
    if rows.score_type is ScoreType.LOGIT:
        risk = float(rows.score_type.probabilities(np.array(check_number("threshold", threshold))))
    metric = count_metrics.net_benefit.given(risk)
    _require_probabilities(metric.name, rows)
    called = reaches(rows.scores, threshold, rows.score_type).view(np.uint8)
    return count_value(metric, tally_flags(rows.truth, called, rows.sampling, rows.labels).cells)


@explained
def roc_auc_ovo(y_true: Values, y_score: Values, **options: Unpack[ScoreRowOptions]) -> float:
    """The mean ROC AUC over all pairs of classes (Hand and Till), from a column of scores for each class."""
    return _measure(class_scores.roc_auc_ovo, y_true, y_score, **options)


@explained
def top_k_accuracy(y_true: Values, y_score: Values, *, k: int, **options: Unpack[ScoreRowOptions]) -> float:
    """The share of rows whose true class is among the `k` highest scores. A tie earns its expected credit.

    >>> top_k_accuracy([0, 1, 2], [[0.6, 0.3, 0.1], [0.5, 0.3, 0.2], [0.4, 0.3, 0.3]], k=2)
    0.8333333333333334
    """
    return _measure(class_scores.top_k_accuracy.given(k), y_true, y_score, **options)


@explained
def confidence_auc(y_true: Values, y_score: Values, **options: Unpack[ScoreRowOptions]) -> float:
    """Among many classes, the chance that a right answer is given with more confidence than a wrong one."""
    rows = checked_rows(y_true, y_score, True, **options)
    if rows.answers.meaning.score_type is ScoreType.CONFIDENCE:
        return _value(ranks.roc_auc, rows, None)
    metric = top_label.confidence_auc
    return matrix_value(_matrix(rows, metric.name), metric, None, average_hint(), rows.answers)
