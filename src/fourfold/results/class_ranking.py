"""The rankings that a matrix of scores gives, one for each class."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from fourfold.arrays import Label
from fourfold.errors import InputError, counted, listed, shown, warn_undefined
from fourfold.inputs.column import Column
from fourfold.inputs.numbers import not_probabilities
from fourfold.metrics import class_scores, probabilities, ranks
from fourfold.metrics import classes as formulas
from fourfold.metrics.catalog import METRICS_BY_KIND
from fourfold.metrics.class_scores import TopLabelMetric
from fourfold.metrics.metric import Metric
from fourfold.metrics.spans import ScoreMetric
from fourfold.results.confusion import ClassConfusion
from fourfold.results.ranking import Ranking, score_value
from fourfold.results.summary import ByClass, MetricAttribute, average_needed, average_refused, warn_of_gaps
from fourfold.summaries.classes.answers import answers_at, confidence_table, top_answers
from fourfold.summaries.classes.score_matrix import (
    ScoreMatrix,
    confidence_in,
    merge_matrices,
    why_not_probabilities,
)

# With one label to a row, these read the whole row, and not each class against the rest.
OF_WHOLE_ROWS = {metric.name: metric for metric in (class_scores.log_loss, class_scores.brier)}


def is_averaged(metric: Metric, multilabel: bool) -> bool:
    return isinstance(metric, ScoreMetric) and (multilabel or metric.name not in OF_WHOLE_ROWS)


def matrix_value(
    matrix: ScoreMatrix, metric: Metric, average: str | None, fix: str, source: Column | None = None
) -> float:
    """A metric of many classes, with a warning where it meets 0/0. `fix` says how to give an average."""
    top = own if isinstance(own := METRICS_BY_KIND["multiclass"].get(metric.name), TopLabelMetric) else None
    if top is metric and matrix.multilabel:
        raise InputError(f"{metric.name} needs one label to a row.")
    if top is not None and not matrix.multilabel and average is None:
        if where := why_not_probabilities(matrix, source, summed=True):
            raise not_probabilities(metric.name, where)
        rows, _ = top_answers(matrix)
        table = confidence_table(
            rows.right, confidence_in(matrix.scores, rows.predicted, matrix.score_type), matrix.sampling
        )
        return score_value(top.binary, table.spans())
    if not matrix.multilabel:
        metric = OF_WHOLE_ROWS.get(metric.name, metric)
    if isinstance(metric, ScoreMetric):
        if average is None:
            one_hot = " If each row has just one class, pass y_true.argmax(axis=1)." * matrix.multilabel
            raise average_needed(metric.name, matrix.classes, matrix.averages, fix + one_hot)
        formulas.check_average(average, matrix.averages)
    elif matrix.multilabel:
        raise InputError(f"{metric.name} needs one label for each row.")
    elif average is not None:
        raise average_refused(metric.name)
    if getattr(metric, "of_probabilities", False) and (
        where := why_not_probabilities(matrix, source, not isinstance(metric, ScoreMetric))
    ):
        raise not_probabilities(metric.name, where)
    if isinstance(metric, ScoreMetric) and average == "samples":
        terms = matrix.terms(metric)
        return warn_of_gaps(
            metric.name,
            float(terms.linearized(matrix.masses).value),
            None,
            np.asarray(terms.denominators) == 0,
        )
    if isinstance(metric, ScoreMetric) and average != "micro":
        values = matrix.class_values(metric)
        left = np.isnan(values) & ((matrix.supports > 0) | (average == "macro")) & matrix.naming.averaged
        return warn_of_gaps(metric.name, matrix.averaged(values, str(average)), matrix.classes, left)
    value = matrix.value(metric, str(average))
    if math.isnan(value):
        warn_undefined(f"{metric.name} is undefined: {metric.why_undefined({})}.")
    return value


class ClassRanking(ByClass[ScoreMatrix]):
    """The true labels of some rows, with a score for each class.

    Build one with `ranking()`. Those of other rows add with `+`, and `evaluate(ranking)` gives the metrics
    with intervals. `ranking[label]` is that class against the rest, with its curves and thresholds.

    >>> import fourfold as ff
    >>> ranked = ff.ranking([0, 1, 2], [[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.2, 0.5, 0.3]])
    >>> ranked.top_k_accuracy(2), ranked[1].roc_auc, round(ranked.average("macro").roc_auc, 3)
    (1.0, 0.5, 0.833)
    """

    __slots__ = ()

    def __init__(self) -> None:
        raise TypeError("Build a ClassRanking with fourfold.ranking(y_true, y_score).")

    def top(self) -> ClassConfusion:
        """The confusion when each row is given its class of highest score; in a tie, the label that sorts first."""
        if self._core.multilabel:
            raise InputError("Rows may have several labels here, so use .at(threshold).")
        return self._like(ClassConfusion, top_answers(self._core)[0].tally(), self._average)

    def at(self, threshold: float | Mapping[Label, float]) -> ClassConfusion:
        """The confusion when each row is given every label with `score >= threshold`, or >= its own threshold."""
        return self._like(ClassConfusion, answers_at(self._core, threshold), self._average)

    roc_auc = MetricAttribute(ranks.roc_auc, "The average ROC AUC of each class against the rest.")
    roc_auc_ovo = MetricAttribute(
        class_scores.roc_auc_ovo, "The mean ROC AUC over all pairs of classes (Hand and Till)."
    )
    average_precision = MetricAttribute(
        ranks.average_precision,
        "The average, over classes, of each one's average precision against the rest.",
    )
    log_loss = MetricAttribute(
        probabilities.log_loss,
        "The mean of -log(the probability of the true class). Nothing is clipped or rescaled.",
    )
    brier = MetricAttribute(
        probabilities.brier,
        "The mean of the squared gaps between the probabilities and the outcome, summed over classes.",
    )
    calibration_error = MetricAttribute(
        probabilities.calibration_error,
        "That of the top label's probability or, after `.average()`, the average of each class's own.",
    )

    def top_k_accuracy(self, k: int) -> float:
        """The share of rows whose true class is among the `k` highest scores. A tie earns its expected credit."""
        return self._value(class_scores.top_k_accuracy.given(k))

    def _value(self, metric: Metric) -> float:
        name, matrix = metric.name, self._core
        average = self._average if is_averaged(metric, matrix.multilabel) else None
        fix = f"Use .average('macro').{name} or, for one class, [{shown(matrix.classes[0])}].{name}."
        return matrix_value(matrix, metric, average, fix)

    def __getitem__(self, label: Label) -> Ranking:
        return self._like(Ranking, self._core.table(self._place_of(label)).detached())

    def __add__(self, other: ClassRanking) -> ClassRanking:
        if not isinstance(other, ClassRanking):
            return NotImplemented
        return self._with(other, type(self), merge_matrices([self._core, other._core]))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClassRanking) or self.classes != other.classes:
            return False
        mine, theirs = self._core, other._core
        return mine.score_type is theirs.score_type and all(
            np.array_equal(getattr(mine, part), getattr(theirs, part))
            for part in ("truth", "scores", "masses", "unjudged")
        )

    def __repr__(self) -> str:
        classes = counted(len(self._core.classes), "class", "classes")
        return f"<ClassRanking of {counted(self.rows, 'row')} with {classes}: {listed(self._core.classes)}>"
