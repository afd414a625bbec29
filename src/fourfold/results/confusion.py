"""The binary confusion table."""

from __future__ import annotations

import math
from typing import Any, Self, cast

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import warn_undefined
from fourfold.inputs.numbers import check_number
from fourfold.metrics import counts
from fourfold.metrics.counts import CELLS, CountMetric
from fourfold.results.summary import BaseSummary, MetricAttribute
from fourfold.summaries.binary.tally import Tally


def count_value(metric: CountMetric, cells: Array) -> float:
    """A metric of one table, with a warning if it is undefined."""
    value = float(metric(cells))
    if math.isnan(value):
        warn_undefined(f"{metric.name} is undefined: {metric.why_undefined(counts.margins(cells))}.")
    return value


class CountMetrics(BaseSummary):
    """The count metrics as attributes, for tables of two classes or of many."""

    __slots__ = ()

    accuracy = MetricAttribute(counts.accuracy)
    error_rate = MetricAttribute(counts.error_rate)
    precision = MetricAttribute(counts.precision)
    recall = MetricAttribute(counts.recall)
    f1 = MetricAttribute(counts.f1)
    specificity = MetricAttribute(counts.specificity)
    npv = MetricAttribute(counts.npv)
    fpr = MetricAttribute(counts.fpr)
    fnr = MetricAttribute(counts.fnr)
    balanced_accuracy = MetricAttribute(counts.balanced_accuracy)
    mcc = MetricAttribute(counts.mcc)
    kappa = MetricAttribute(counts.kappa)
    jaccard = MetricAttribute(counts.jaccard)
    youden_j = MetricAttribute(counts.youden_j)
    positive_likelihood_ratio = MetricAttribute(counts.positive_likelihood_ratio)
    negative_likelihood_ratio = MetricAttribute(counts.negative_likelihood_ratio)
    prevalence = MetricAttribute(counts.prevalence)
    alert_rate = MetricAttribute(counts.alert_rate)

    def fbeta(self, beta: float) -> float:
        """Like F1, with recall counting `beta` times as much as precision."""
        return self._value(counts.fbeta.given(beta))

    def ppv_at_prevalence(self, prevalence: float) -> float:
        """The precision that this recall and specificity give at another prevalence."""
        return self._value(counts.ppv_at_prevalence.given(prevalence))

    def npv_at_prevalence(self, prevalence: float) -> float:
        """The NPV that this recall and specificity give at another prevalence."""
        return self._value(counts.npv_at_prevalence.given(prevalence))

    def net_benefit(self, threshold: float) -> float:
        """True positives per row, less false positives weighted by the odds of this threshold of risk."""
        return self._value(counts.net_benefit.given(threshold))


class Confusion(CountMetrics):
    """True and false positives and negatives, and every metric of those four counts.

    Build one with `confusion()` or `Ranking.at()`, or type it in. Tables of other rows add with `+`.
    `evaluate(table)` gives the metrics with intervals.

    >>> table = Confusion(tp=26, fp=14, fn=15, tn=58)
    >>> table.precision
    0.65
    >>> (table + table).tp
    52
    """

    __slots__ = ("_tally",)
    _tally: Tally

    def __init__(self, *, tp: float, fp: float, fn: float, tn: float) -> None:
        typed = zip(CELLS, (tp, fp, fn, tn), strict=True)
        cells = [check_number(name, count, 0, math.inf, ends="[)") for name, count in typed]
        whole = all(count == int(count) for count in cells) and sum(cells) < 2**63
        self._tally = Tally(np.array(cells, np.int64 if whole else float), round(sum(cells)))

    @classmethod
    def _of(cls, tally: Tally) -> Self:
        table = cls.__new__(cls)
        table._tally = tally
        return table

    @property
    def tp(self) -> float:
        """Positives called positive. Each count is an int, or a float if the rows are weighted."""
        return self._tally.cells.item(0)

    @property
    def fp(self) -> float:
        """Negatives called positive."""
        return self._tally.cells.item(1)

    @property
    def fn(self) -> float:
        """Positives called negative."""
        return self._tally.cells.item(2)

    @property
    def tn(self) -> float:
        """Negatives called negative."""
        return self._tally.cells.item(3)

    @property
    def matrix(self) -> Array:
        """`[[tn, fp], [fn, tp]]`: rows are the truth and columns the prediction, negative first."""
        return self._tally.cells[[3, 1, 2, 0]].reshape(2, 2)

    @property
    def rows(self) -> int:
        """How many rows were counted."""
        return self._tally.rows

    @property
    def positive(self) -> Any:
        """The positive label, or None for a table that was typed in."""
        return self._tally.labels[0]

    def _value(self, metric: CountMetric) -> float:
        return count_value(metric, self._tally.cells)

    def __add__(self, other: Confusion) -> Confusion:
        if not isinstance(other, Confusion):
            return NotImplemented
        if {table._tally.labels for table in (self, other)} == {(1, 0), (1, -1)}:
            # Parts of rows labelled -1, 0 and 1 can each look binary.
            from fourfold.results.class_confusion import ClassConfusion, merge_confusions

            return cast(Confusion, ClassConfusion._of(merge_confusions([self, other])))
        return Confusion._of(self._tally.merge(other._tally))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Confusion) and bool((self._tally.cells == other._tally.cells).all())

    def __hash__(self) -> int:
        return hash(tuple(self._tally.cells.tolist()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Confusion._of, (self._tally,)

    def __repr__(self) -> str:
        return f"Confusion(tp={self.tp}, fp={self.fp}, fn={self.fn}, tn={self.tn})"
