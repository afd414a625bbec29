"""The tasks of many classes: one label to a row, or several."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold import kernels, progress
from fourfold.analysis.estimates import Estimate, estimates_of
from fourfold.arrays import Array
from fourfold.evaluation import class_details, class_notes
from fourfold.evaluation.task import Summaries, Task
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.measure.selection import OwnMetric, Selection
from fourfold.metrics import classes as formulas
from fourfold.metrics.class_scores import RowMetric, roc_auc_ovo
from fourfold.metrics.metric import Metric
from fourfold.metrics.ranks import SweptMetric
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Interval
from fourfold.results.class_ranking import ClassRanking
from fourfold.results.confusion import ClassConfusion
from fourfold.results.summary import holding
from fourfold.summaries.classes.answers import PairRows
from fourfold.summaries.classes.label_tally import LabelTally
from fourfold.summaries.classes.pair_tally import group_pairs
from fourfold.summaries.classes.score_matrix import ClassColumn, ScoreMatrix
from fourfold.summaries.classes.tally import ClassTally
from fourfold.summaries.score_findings import ScoreFindings, score_findings
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.classes import Measure, measure_limits
from fourfold.uncertainty.paired import Pairing


def reads_scores(metric: Metric) -> bool:
    return isinstance(metric, ScoreMetric | RowMetric) or metric is roc_auc_ovo


class ClassPlan(NamedTuple):
    """What is decided once for all the rows, and holds in each slice."""

    selection: Selection
    average: str
    level: float
    interval: Interval | None
    threshold: float | None = None
    is_slice: bool = False  # a slice lists only the classes that it has


class ClassTask(Task):
    """Its estimates, notes and details read only `tally` and `findings`, however those were made."""

    def __init__(
        self, plan: ClassPlan, tally: ClassTally | None, matrix: ScoreMatrix | None, sampling: Sampling | None
    ) -> None:
        self.plan, self.tally, self.matrix, self.sampling = plan, tally, matrix, sampling
        self.selection = plan.selection
        self.rows = tally.rows if tally else self._matrix.sampling.rows
        self._measures: dict[tuple[str, str], Measure] = {}

    @property
    @abstractmethod
    def entries(self) -> Array:
        """Each row's entry in the tally."""

    @property
    def classes(self) -> list[Any]:
        return (self.tally or self._matrix).classes

    @property
    def clustered(self) -> bool:
        return (self.tally or self._matrix).sampling.clusters is not None

    @cached_property
    def findings(self) -> ScoreFindings | None:
        chosen = [metric for metric in self.metrics.values() if reads_scores(metric)]
        return None if self.matrix is None else score_findings(self.matrix, chosen, self.plan.average)

    def measure(self, metric: Metric, average: str | None = None) -> Measure:
        if reads_scores(metric):
            assert self.findings is not None
            return self.findings.measures[metric.name]
        key = metric.name, average or self.plan.average
        if key not in self._measures:
            self._measures[key] = self._tally.measure(metric, key[1])
        return self._measures[key]

    @classmethod
    def estimates(
        cls, tasks: Sequence[Self], level: float, interval: Interval | None
    ) -> list[dict[str, Estimate]]:
        chosen = [metric for metric in tasks[0].metrics.values() if not isinstance(metric, OwnMetric)]
        measures = [[task.measure(metric) for task in tasks] for metric in chosen]
        columns = {
            m.name: _estimated(m, each, level, interval) for m, each in zip(chosen, measures, strict=True)
        }
        return [{name: column[number] for name, column in columns.items()} for number in range(len(tasks))]

    def notes(self, estimates: dict[str, Estimate]) -> list[str]:
        supports = self.findings and self.findings.supports
        return class_notes.notes(
            self.classes, self.tally, supports, self.plan.average, self.metrics, estimates
        )

    def summaries(self) -> Summaries:
        return Summaries(
            self.tally and holding(ClassConfusion, self.tally, self.plan.average),
            self.matrix and holding(ClassRanking, self.matrix.detached(), self.plan.average),
        )

    def details(self) -> dict[str, Any]:
        _, average, level, interval, _, is_slice = self.plan
        table = class_details.per_class(
            self.classes, self.tally, self.findings, self.metrics, level, interval, is_slice
        )
        averages: dict[str, dict[str, Any]] = {}
        for metric in class_details.HEADLINE if self.tally else ():
            names = self._tally.averages
            found = _estimated(metric, [self.measure(metric, name) for name in names], level, interval)
            for name, estimate in zip(names, found, strict=True):
                averages.setdefault(name, {})[metric.name] = dict(vars(estimate))
        return {
            "average": average,
            "classes": [row["class"] for row in table],
            "per_class": table,
            "averages": averages,
            "invalid": class_details.invalid_answers(self.tally),
        }

    def _replicate(self, sampling: Sampling) -> ClassTally | None:
        return self.tally and self.tally.reweighted(sampling.totals(self.entries, len(self.tally.masses))[0])

    def resampled(self, sampling: Sampling) -> Self:
        drawn = np.flatnonzero(np.asarray(sampling.counts))
        matrix = self.matrix and replace(self.matrix, sampling=sampling).take(drawn)
        return type(self)(self.plan, self._replicate(sampling), matrix, None)

    def values(self, names: Sequence[str]) -> list[float]:
        chosen = [self.metrics[name] for name in names]
        return [
            (self._matrix if reads_scores(m) else self._tally).value(m, self.plan.average) for m in chosen
        ]

    def replicates(self, names: Sequence[str], resampler: Resampler) -> dict[str, Array]:
        chosen, average = [self.metrics[name] for name in names], self.plan.average
        found: dict[str, Array] = {}
        swept = [metric for metric in chosen if isinstance(metric, SweptMetric)]
        if swept and average in ("macro", "weighted") and resampler.draws_units:
            found |= _swept_replicates(self._matrix, swept, average, resampler)
        of_labels = [m for m in chosen if not reads_scores(m) and not isinstance(m, OwnMetric)]
        means = {
            m.name: self._matrix.row_values(m)
            for m in chosen
            if isinstance(m, RowMetric) or (isinstance(m, ScoreMetric) and average == "samples")
        }

        def replicate(number: int) -> list[float]:
            progress.listener.get()("Bootstrapping", number / resampler.replicates)
            sampling = resampler.replicate(number)
            if not np.any(sampling.counts):
                return [np.nan] * (len(of_labels) + len(means))
            tally = self._replicate(sampling)
            values = [tally.value(metric, average) for metric in of_labels] if tally else []
            return values + [formulas.mean_of_defined(each, sampling.masses) for each in means.values()]

        if of_labels or means:
            table = np.array([replicate(number) for number in range(resampler.replicates)])
            found |= zip([*(metric.name for metric in of_labels), *means], table.T, strict=True)
        return found | super().replicates([name for name in names if name not in found], resampler)

    def influence(self, name: str) -> Array:
        if self.findings is not None and name in self.findings.influences:
            return self.findings.influences[name]
        return self._tally.fit(self.metrics[name], self.plan.average).influence[self.entries]

    def pair(self, challenger: Self, names: Sequence[str]) -> dict[str, Pairing]:
        found = super().pair(challenger, names)
        for name, pairing in found.items():
            if not reads_scores(metric := self.metrics[name]):
                # One more disagreement each way keeps a handful of them from looking sure.
                step = (metric.bounds[1] - metric.bounds[0]) / max(self.measure(metric).units, 1)
                found[name] = pairing._replace(padding=2 * step**2)
        return found

    def correct(self) -> Array | None:
        return None if self.tally is None else self.tally.correct[self.entries]

    def units(self, name: str) -> float:
        metric = self.metrics[name]
        rows = self.tally.effective_rows if self.tally else self.rows
        return rows if isinstance(metric, OwnMetric) else float(np.fmin(self.measure(metric).units, rows))

    def mass(self, name: str) -> float:
        return float((self.tally or self._matrix).masses.sum())

    @property
    def _tally(self) -> ClassTally:
        assert self.tally is not None
        return self.tally

    @property
    def _matrix(self) -> ScoreMatrix:
        assert self.matrix is not None
        return self.matrix


def _estimated(metric: Metric, measures: list[Measure], level: float, interval: str | None) -> list[Estimate]:
    stack = Measure(*np.array(measures, float).T)
    return estimates_of(
        stack.value, interval and measure_limits(metric, stack, level, interval), stack.no_skill
    )


def _swept_replicates(
    matrix: ScoreMatrix, metrics: list[SweptMetric], average: str, resampler: Resampler
) -> dict[str, Array]:
    """Each class is sorted once. All get the same draws, so their replicates can be averaged."""

    def read(columns: list[ClassColumn]) -> list[Array]:
        return [resampler.sweeps(truth, kernels.locate(sortable(scores))) for _, truth, scores in columns]

    by_class = [sums for part in matrix.by_columns(read) for sums in part]
    sums = np.array(by_class or [np.zeros((resampler.replicates, 4))]).T
    with np.errstate(all="ignore"):
        sizes = sums[3] if average == "weighted" else 1.0
        return {m.name: formulas.mean_of_defined(np.clip(m.of_sums(*sums), 0, 1), sizes) for m in metrics}


class MulticlassTask(ClassTask):
    kind = "multiclass"
    source: PairRows | None = None

    @classmethod
    def of_rows(cls, plan: ClassPlan, source: PairRows, matrix: ScoreMatrix | None) -> Self:
        task = cls(plan, source.tally(), matrix, source.sampling)
        task.source = source
        return task

    @cached_property
    def entries(self) -> Array:
        assert self.source is not None
        naming, true, predicted, sampling = self.source
        return group_pairs(naming, true, predicted, sampling.clusters)[0]

    def take(self, rows: Array) -> Self:
        assert self.source is not None
        plan = self.plan._replace(is_slice=True)
        return self.of_rows(plan, self.source.take(rows), self.matrix and self.matrix.take(rows))

    def details(self) -> dict[str, Any]:
        details = super().details()
        return details | class_details.confusion(self._tally, details["classes"])

    def watched(self) -> list[str]:
        # A macro average of counts falls merely because a small slice has few rows of each class.
        return ["accuracy", "roc_auc"]

    def leading(self) -> list[str]:
        return self.watched()


class MultilabelTask(ClassTask):
    kind = "multilabel"

    @cached_property
    def entries(self) -> Array:
        return np.arange(self.rows)

    def take(self, rows: Array) -> Self:
        assert self.sampling is not None
        tally = self.tally.take(rows) if isinstance(self.tally, LabelTally) else None
        plan = self.plan._replace(is_slice=True)
        return type(self)(plan, tally, self.matrix and self.matrix.take(rows), self.sampling.take(rows))

    def details(self) -> dict[str, Any]:
        return super().details() | {"threshold": self.plan.threshold}

    def watched(self) -> list[str]:
        return ["hamming_loss", "roc_auc"]

    def leading(self) -> list[str]:
        return ["f1", "roc_auc"]
