"""Measures the rows of many classes, with one label to a row or several."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.errors import option
from fourfold.inputs.groups import ONE_GROUP, Groups
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.measure.memory.answers import Answers, Influences, Measured, RowInfluences, by_replicate
from fourfold.measure.memory.class_scores import Measurement, measure_matrix, measure_top_label
from fourfold.measure.memory.ranking import score_replicates
from fourfold.measure.plans import SummaryFunction
from fourfold.measure.record import ModelStatistics
from fourfold.metrics import classes as formulas
from fourfold.metrics.class_scores import TopLabelMetric
from fourfold.metrics.means import MeanMetric, Predictions, Ratio
from fourfold.metrics.metric import Metric
from fourfold.metrics.own import OwnMean
from fourfold.metrics.ranks import SweptMetric
from fourfold.metrics.spans import ScoreMetric
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.answers import LabelPairs, confidence_table
from fourfold.summaries.classes.score_matrix import ClassColumn, ScoreMatrix
from fourfold.summaries.classes.tallies import LabelTally, tally_entries
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.differences import Change, Discordance
from fourfold.uncertainty.spread import Units


@dataclass(frozen=True)
class LabelInfluences(Influences):
    """On the metrics of predicted labels, by the entries of a tally."""

    by_entry: dict[str, Array]
    correct: Array
    entries: Array | None  # each row's

    def of_rows(self, name: str) -> Array:
        return self.by_entry[name][self.entries]

    def changes_from(self, baseline: Self, metrics: Sequence[Metric], units: Units) -> dict[str, Change]:
        found = super().changes_from(baseline, metrics, units)
        if tested := [metric.name for metric in metrics if metric.test == "mcnemar"]:
            before, after = (each.correct[each.entries].view(np.uint8) for each in (baseline, self))
            test = Discordance.of(*units.totals_by(2 * before + after, 4))
            found |= {name: found[name]._replace(discordance=test) for name in tested}
        return found


@dataclass(frozen=True)
class ClassAnswers(Answers):
    labels: LabelPairs | LabelTally | None  # None for scores with no threshold
    matrix: ScoreMatrix | None
    confidence: Array | None = None  # the probability of each predicted label

    def _taken(self, rows: Array, sampling: Sampling, groups: Groups) -> tuple[object, ...]:
        labels = self.labels
        if isinstance(labels, LabelPairs):
            labels = LabelPairs(labels.naming, labels.true[rows], labels.predicted[rows], sampling)
        elif labels is not None:
            labels = labels.take(rows, sampling, groups)
        matrix = self.matrix and self.matrix.take(rows, sampling, groups)
        confidence = None if self.confidence is None else self.confidence[rows]
        return labels, matrix, confidence

    def _top_label(self) -> ScoreTable | None:
        if self.confidence is None or not isinstance(self.labels, LabelPairs):
            return None
        return confidence_table(self.labels.right, self.confidence, self.sampling).detached()

    def _tally(self, with_entries: bool = False) -> tuple[ClassTally | None, Array | None]:
        labels = self.labels
        if not isinstance(labels, LabelPairs):
            return labels, np.arange(self.sampling.rows)
        if with_entries or self.groups is not ONE_GROUP:
            return tally_entries(labels.naming, labels.true, labels.predicted, self.sampling, self.groups)
        return labels.tally(), None

    def summaries(self, tally: ClassTally | None = None) -> Summaries:
        return Summaries(
            tally or self._tally()[0],
            self.matrix and self.matrix.detached(),
            self.plan.average,
            self._top_label(),
        )

    def _measured(self, units: Units, variances: bool, influences: bool, summaries: bool) -> Measured:
        (tally, entries), average = self._tally(with_entries=influences), self.plan.average
        others = SummaryFunction | TopLabelMetric | MeanMetric
        metrics = [
            metric for metric in self.plan.selection.metrics.values() if not isinstance(metric, others)
        ]
        scored: dict[str, Measurement] = {}
        by_class = None
        if self.matrix is not None:
            scored, by_class = measure_matrix(
                self.matrix, [m for m in metrics if m.of_scores], average, units
            )
        if tops := self.plan.selection.of_type(TopLabelMetric):
            assert isinstance(self.labels, LabelPairs)
            scored |= measure_top_label(tops, self.labels.right, np.asarray(self.confidence), units)
        found = Measured(
            ModelStatistics({}, {}, [self.summaries(tally)] if summaries else [], by_class=by_class), {}
        )
        for name, (statistic, influence) in scored.items():
            found.with_metric(name, statistic, RowInfluences(influence))
        if tally is not None:
            of_labels = LabelInfluences({}, tally.correct, entries)
            for metric in (metric for metric in metrics if not metric.of_scores):
                own = tally.linearized(metric, average)
                of_labels.by_entry[metric.name] = own.influence
                found.with_metric(metric.name, tally.statistic(metric, average, own), of_labels)
        return found

    def terms(self, metric: MeanMetric) -> Ratio:
        labels, matrix, classes = self.labels, self.matrix, []
        if matrix is not None and not isinstance(metric, OwnMean):
            return matrix.terms(metric)
        if (matrix and matrix.unjudged is not None) or (
            isinstance(labels, LabelTally) and labels.has_unjudged
        ):
            raise cast(OwnMean, metric).fault(
                f"cannot tell which cells {option('ignore')} masks. Use a formula of the counts."
            )
        if isinstance(labels, LabelPairs):
            truth = labels.true
            predicted = labels.predicted
            classes = labels.naming.classes + labels.naming.invalid
        else:
            truth, predicted = labels.indicators() if labels else (cast(ScoreMatrix, matrix).truth,) * 2
        scores = self.confidence if matrix is None else matrix.scores
        return metric.terms(
            Predictions(truth, predicted, scores, self.plan.score_type, classes, self.columns)
        )

    def _no_skill(self, metric: MeanMetric) -> Array | float:
        return np.nan if self.matrix is None else metric.no_skill(self.matrix.prevalences)

    def classes_present(self) -> Array:
        tally = None if self.matrix else self._tally()[0]
        return (formulas.support(tally.cells) if tally else cast(ScoreMatrix, self.matrix).supports) > 0

    def _replicates(self, metrics: Sequence[Metric], resampler: Resampler) -> dict[str, Array]:
        found = {}
        (tally, entries), matrix, average = self._tally(with_entries=True), self.matrix, self.plan.average
        swept = [metric for metric in metrics if isinstance(metric, SweptMetric)]
        shares_draws = resampler.draws_units and average in ("macro", "weighted")
        if swept and matrix and matrix.unjudged is None and shares_draws:
            found = _swept_replicates(matrix, swept, average, resampler)
        if matrix and average == "samples":
            found |= {m.name: resampler.means(matrix.terms(m)) for m in metrics if isinstance(m, ScoreMetric)}
        if tops := [
            metric.binary.called(metric.name) for metric in metrics if isinstance(metric, TopLabelMetric)
        ]:
            right, confidence = cast(LabelPairs, self.labels).right, np.asarray(self.confidence)
            rows = Predictions(right, None, confidence, ScoreType.CONFIDENCE)
            found |= score_replicates(tops, rows, kernels.locate(sortable(confidence)), resampler)
        rest = [metric for metric in metrics if metric.name not in found]
        needs_matrix = any(isinstance(metric, SummaryFunction) or metric.of_scores for metric in rest)

        def values(sampling: Sampling) -> Iterator[float]:
            counted = tally and tally.reweighted(sampling.totals(np.asarray(entries), len(tally.masses))[0])
            scored = None
            if matrix and needs_matrix:
                scored = matrix.take(
                    drawn := np.flatnonzero(np.asarray(sampling.counts)), sampling.take(drawn)
                )
            for metric in rest:
                if isinstance(metric, SummaryFunction):
                    yield metric(Summaries(counted, scored, average))
                elif source := scored if metric.of_scores else counted:
                    yield source.value(metric, average)

        return found | by_replicate(rest, resampler, values)


def _swept_replicates(
    matrix: ScoreMatrix, metrics: list[SweptMetric], average: str, resampler: Resampler
) -> dict[str, Array]:
    """Each class is sorted once. All get the same draws, so their replicates can be averaged."""

    def read(columns: list[ClassColumn]) -> list[Array]:
        return [resampler.sweeps(column.truth, kernels.locate(sortable(column.scores))) for column in columns]

    by_class = [sums for part in matrix.by_columns(read) for sums in part]
    sums = np.array(by_class or [np.zeros((resampler.replicates, 4))]).T
    with np.errstate(all="ignore"):
        sizes = sums[3] if average == "weighted" else 1.0
        return {
            m.name: formulas.mean_of_defined(np.clip(m.of_sums(*sums), *m.bounds), sizes) for m in metrics
        }
