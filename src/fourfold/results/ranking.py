"""The ranking that scores give to the rows of two classes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, counted, option, shown, warn_undefined
from fourfold.inputs.containers import as_column
from fourfold.inputs.numbers import as_numbers, check_whole, not_probabilities
from fourfold.metrics import calibration, counts, operating_points, probabilities, ranks
from fourfold.metrics.counts import NEGATIVES, POSITIVES, CountMetric
from fourfold.metrics.spans import ScoreMetric, Spans
from fourfold.options import OwnFunction
from fourfold.results.confusion import Confusion
from fourfold.results.summary import BaseSummary, MetricAttribute
from fourfold.results.threshold_choice import ThresholdChoice
from fourfold.summaries.binary import table_curves
from fourfold.summaries.binary.score_table import ScoreTable, merge_tables
from fourfold.summaries.binary.table_curves import (
    DetCurve,
    GainCurve,
    NetBenefitCurve,
    PrCurve,
    ReliabilityCurve,
    RocCurve,
    with_top,
)

if TYPE_CHECKING:
    from fourfold.results.rank_table import RankTable


def warn_if_undefined(metric: ScoreMetric, value: float, positives: float, negatives: float) -> float:
    if math.isnan(value):
        reason = metric.why_undefined({POSITIVES: positives, NEGATIVES: negatives})
        warn_undefined(f"{metric.name} is undefined: {reason}.")
    return value


def score_value(metric: ScoreMetric, spans: Spans) -> float:
    """A metric of one ranking, with a warning if it is undefined."""
    return warn_if_undefined(metric, metric(spans), *spans.totals)


class Ranking(BaseSummary[ScoreTable]):
    """How many positives and negatives have each distinct score: all that any threshold or curve needs.

    Build one with `ranking()`. Rankings of other rows add with `+`, and `evaluate(ranking)` gives the
    metrics with intervals. A curve's `points=` thins it to about that many points, each still exact.

    >>> import fourfold as ff
    >>> ranked = ff.ranking([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1])
    >>> ranked.roc_auc
    0.75
    >>> ranked.at(0.5)
    Confusion(tp=1, fp=1, fn=1, tn=1)
    """

    __slots__ = ()

    def __init__(self) -> None:
        raise TypeError("Build a Ranking with fourfold.ranking(y_true, y_score).")

    @property
    def positive(self) -> Label:
        """The positive label."""
        return self._core.labels[0]

    def at(self, threshold: float) -> Confusion:
        """The confusion table when `score >= threshold` means positive; for scores of the type "lower", `<=`."""
        return self._like(Confusion, self._core.split(self._core.blocks_from(threshold)))

    def choose_threshold(
        self,
        *,
        maximize: str | OwnFunction | None = None,
        beta: float | None = None,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        min_specificity: float | None = None,
        max_alert_rate: float | None = None,
        max_alerts: float | None = None,
        confidence: float | None = None,
    ) -> ThresholdChoice:
        """The best threshold among those that keep every constraint.

        Constraints alone maximize recall, except that `min_recall` alone maximizes specificity. Ties go to
        the highest threshold; for precision and specificity, to the lowest, which finds more positives.
        If no threshold will do, `.threshold` is NaN, with an `UnmetGoalWarning`.

        Args:
            maximize: A metric of the confusion table, such as "f1", "youden_j" or "mcc", or your own formula of
                the counts. If lower is better for that, the lowest is chosen.
            beta: Maximize F-beta.
            fp_cost: The cost of a false positive. With `fn_cost`, minimize the total cost.
            fn_cost: The cost of a false negative.
            min_precision: The least precision to accept.
            min_recall: The least recall to accept.
            min_specificity: The least specificity to accept.
            max_alert_rate: The largest share of rows to call positive.
            max_alerts: The most cases to call positive, out of as many as were ranked.
            confidence: The chance that the constraints hold in the population, not just on these rows.

        >>> import fourfold as ff
        >>> ff.ranking([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1]).choose_threshold(maximize="f1").threshold
        0.4
        """
        options = {name: value for name, value in locals().items() if name != "self"}
        from fourfold.thresholds.choice import choose
        from fourfold.thresholds.cuts import TableCuts

        if confidence is not None:
            self._set_aside.require_units(option("confidence"))
        return ThresholdChoice(choose(TableCuts(self._core), options), set_aside=self._set_aside)

    roc_auc = MetricAttribute(ranks.roc_auc)
    average_precision = MetricAttribute(ranks.average_precision)
    gini = MetricAttribute(ranks.gini)
    ks = MetricAttribute(ranks.ks)
    equal_error_rate = MetricAttribute(ranks.equal_error_rate)
    log_loss = MetricAttribute(probabilities.log_loss)
    brier = MetricAttribute(probabilities.brier)
    calibration_error = MetricAttribute(probabilities.calibration_error)
    calibration_slope = MetricAttribute(probabilities.calibration_slope)
    calibration_intercept = MetricAttribute(probabilities.calibration_intercept)
    oe_ratio = MetricAttribute(calibration.oe_ratio)
    scaled_brier = MetricAttribute(calibration.scaled_brier)
    ici = MetricAttribute(calibration.ici)

    def partial_auc(self, max_fpr: float, *, standardized: bool = False) -> float:
        """The area under the ROC curve up to `max_fpr`. Standardized, guessing scores 0.5 and perfect 1."""
        metric = ranks.partial_auc.given(max_fpr)
        return metric.standardized(self._value(metric)) if standardized else self._value(metric)

    def recall_at_specificity(self, specificity: float) -> float:
        """The recall where the ROC curve has this specificity. Tied scores earn their expected credit."""
        return self._value(operating_points.recall_at_specificity.given(specificity))

    def specificity_at_recall(self, recall: float) -> float:
        """The specificity where the ROC curve first reaches this recall."""
        return self._value(operating_points.specificity_at_recall.given(recall))

    def precision_at_recall(self, recall: float) -> float:
        """The precision where the ROC curve first reaches this recall."""
        return self._value(operating_points.precision_at_recall.given(recall))

    def table(self, bins: int | None = None, *, at: Values = None, level: float = 0.95) -> RankTable:
        """Deciles, other `bins` of equal size, or the thresholds in `at`: recall and more, with intervals."""
        from fourfold.results.rank_table import RankTable

        return RankTable(self._core, self.at, bins, at, level)

    def roc_curve(self, *, points: int | None = None) -> RocCurve:
        """False and true positive rates at each threshold."""
        thresholds, cells = self._cells(points, "roc_curve", counts.fpr, counts.recall)
        return RocCurve(counts.fpr(cells), counts.recall(cells), self._shown(with_top(thresholds)))

    def det_curve(self, *, points: int | None = None) -> DetCurve:
        """False positive and false negative rates at each threshold."""
        thresholds, cells = self._cells(points, "det_curve", counts.fpr, counts.fnr)
        return DetCurve(counts.fpr(cells), counts.fnr(cells), self._shown(with_top(thresholds)))

    def pr_curve(self, *, points: int | None = None) -> PrCurve:
        """Precision and recall at each threshold."""
        thresholds, cells = self._cells(points, "pr_curve", counts.recall)
        return PrCurve(counts.precision(cells[1:]), counts.recall(cells[1:]), self._shown(thresholds))

    def gain_curve(self, *, points: int | None = None) -> GainCurve:
        """The share of rows called positive, the recall and the lift at each threshold."""
        thresholds, cells = self._cells(points, "gain_curve", counts.recall)
        called = cells[1:, 0] + cells[1:, 1]
        share, gain = called / called[-1], counts.recall(cells[1:])
        return GainCurve(share, gain, gain / share, self._shown(thresholds))

    def reliability_curve(
        self, bins: int = 10, *, strategy: Literal["uniform", "quantile"] = "uniform", level: float = 0.95
    ) -> ReliabilityCurve:
        """Observed against predicted rates, in bins of equal width or (`"quantile"`) of equal mass."""
        self._require_probabilities("reliability_curve")
        if strategy not in ("uniform", "quantile"):
            raise InputError(f"{option('strategy')} must be 'uniform' or 'quantile', not {shown(strategy)}.")
        curve = table_curves.reliability(self._core, check_whole("bins", bins, 1, 1000), strategy, level)
        unknown = np.full(len(curve.low), np.nan)
        return curve._replace(low=unknown, high=unknown) if self._set_aside.loose_elements else curve

    def net_benefit_curve(self, thresholds: Values = None) -> NetBenefitCurve:
        """The decision curve, by default at thresholds from 0.01 to 0.99."""
        self._require_probabilities("net_benefit_curve")
        risks = (
            np.arange(1, 100) / 100 if thresholds is None else as_numbers(as_column(thresholds, "thresholds"))
        )
        return table_curves.net_benefit(self._core, risks)

    def _shown(self, thresholds: Array) -> Array:
        """In the user's units."""
        return self._core.score_type.turned(thresholds)

    def _cells(self, points: int | None, curve: str, *rates: CountMetric) -> tuple[Array, Array]:
        table = self._core
        kept = (
            None if points is None else table_curves.thinned(table, check_whole("points", points, 2, 10**9))
        )
        thresholds, cells = table_curves.cells_at(table, kept)
        for rate in rates:
            if np.isnan(rate(cells[-1])):
                warn_undefined(f"{curve} is undefined: {rate.why_undefined(counts.margins(cells[-1]))}.")
        return thresholds, cells

    def _value(self, metric: ScoreMetric) -> float:
        if metric.of_probabilities:
            self._require_probabilities(metric.name)
        return score_value(metric, self._core.spans())

    def _require_probabilities(self, name: str) -> None:
        if where := self._core.outside_unit_range():
            raise not_probabilities(name, where)

    def __add__(self, other: Ranking) -> Ranking:
        if not isinstance(other, Ranking):
            return NotImplemented
        return self._with(other, Ranking, merge_tables([self._core, other._core]))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Ranking)
            and self._core.score_type is other._core.score_type
            and np.array_equal(self._core.scores, other._core.scores)
            and np.array_equal(self._core.masses, other._core.masses)
        )

    def __repr__(self) -> str:
        return f"<Ranking of {counted(self.rows, 'row')} with {counted(len(self._core.scores), 'distinct score')}>"
