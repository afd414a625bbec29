"""Measures the rows of many classes, with one label to a row or several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, cast

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import ONE_GROUP, Groups
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.measure.assembly import label_pairing, unit_pairing
from fourfold.measure.memory.answers import Answers, CallOwn, by_replicate
from fourfold.measure.memory.class_scores import measure_matrix, measure_top_label
from fourfold.measure.record import ModelStatistics
from fourfold.measure.selection import OwnMetric
from fourfold.metrics import classes as formulas
from fourfold.metrics.class_scores import RowMetric
from fourfold.metrics.metric import Metric
from fourfold.metrics.ranks import SweptMetric
from fourfold.metrics.spans import ScoreMetric
from fourfold.metrics.top_label import TopLabelMetric
from fourfold.options import Options
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.tally import grouped_totals
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.answers import PairRows, confidence_table
from fourfold.summaries.classes.label_tally import LabelTally
from fourfold.summaries.classes.pair_tally import tally_entries
from fourfold.summaries.classes.score_matrix import ClassColumn, ScoreMatrix
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.paired import discordance
from fourfold.uncertainty.statistic import Discordance, Paired
from fourfold.uncertainty.units import Units


class ModelInfluences(NamedTuple):
    """Of one model's rows. Those on a metric of labels are by the entries of its tally."""

    of_labels: dict[str, Array]
    of_scores: dict[str, Array]
    correct: Array | None
    entries: Array | None  # each row's

    def of_rows(self, name: str) -> Array:
        return self.of_scores[name] if name in self.of_scores else self.of_labels[name][self.entries]


@dataclass(frozen=True)
class ClassAnswers(Answers):
    labels: PairRows | LabelTally | None  # None for scores with no threshold
    matrix: ScoreMatrix | None
    confidence: Array | None = None  # the probability of each predicted label

    def take(self, rows: Array, sampling: Sampling, groups: Groups) -> Self:
        labels = self.labels
        if isinstance(labels, PairRows):
            labels = PairRows(labels.naming, labels.true[rows], labels.predicted[rows], sampling)
        elif labels is not None:
            labels = labels.take(rows, sampling, groups)
        matrix = self.matrix and self.matrix.take(rows, sampling, groups)
        confidence = None if self.confidence is None else self.confidence[rows]
        return type(self)(self.plan, sampling, groups, labels, matrix, confidence)

    def _top_label(self, sampling: Sampling, rows: Array | slice = slice(None)) -> ScoreTable | None:
        if self.confidence is None or not isinstance(self.labels, PairRows):
            return None
        return confidence_table(self.labels.right[rows], self.confidence[rows], sampling).detached()

    def _tally(self, with_entries: bool = False) -> tuple[ClassTally | None, Array | None]:
        labels = self.labels
        if not isinstance(labels, PairRows):
            return labels, np.arange(self.sampling.rows)
        if with_entries or self.groups is not ONE_GROUP:
            return tally_entries(labels.naming, labels.true, labels.predicted, self.sampling, self.groups)
        return labels.tally(), None

    def summaries(self, tally: ClassTally | None = None) -> Summaries:
        return Summaries(
            tally or self._tally()[0],
            self.matrix and self.matrix.detached(),
            self.plan.average,
            self._top_label(self.sampling),
        )

    def measure_alone(self, with_entries: bool) -> tuple[ModelStatistics, ModelInfluences]:
        (tally, entries), average = self._tally(with_entries), self.plan.average
        metrics = [
            m for m in self.plan.selection.metrics.values() if not isinstance(m, OwnMetric | TopLabelMetric)
        ]
        statistics, of_labels, of_scores, by_class = {}, {}, {}, None
        for metric in metrics:
            if tally is not None and not metric.of_scores:
                found = tally.linearized(metric, average)
                statistics[metric.name], of_labels[metric.name] = (
                    tally.statistic(metric, average, found),
                    found.influence,
                )
        if self.matrix is not None:
            scored = measure_matrix(self.matrix, [metric for metric in metrics if metric.of_scores], average)
            statistics, by_class, of_scores = statistics | scored.metrics, scored.by_class, scored.influences
        if tops := self.plan.selection.of_type(TopLabelMetric):
            assert isinstance(self.labels, PairRows)
            assert self.confidence is not None
            more, influences = measure_top_label(
                tops, self.labels.right, self.confidence, Units(self.sampling, self.groups)
            )
            statistics, of_scores = statistics | more, of_scores | influences
        own = ModelStatistics(
            statistics, {}, [self.summaries(tally)] if self.groups is ONE_GROUP else [], by_class=by_class
        )
        return own, ModelInfluences(of_labels, of_scores, None if tally is None else tally.correct, entries)

    @classmethod
    def measure(cls, models: Sequence[Self], with_variances: bool) -> list[ModelStatistics]:
        pairs, units = with_variances and len(models) > 1, Units(models[0].sampling, models[0].groups)
        baseline, before = models[0].measure_alone(pairs)
        found = [baseline]
        for model in models[1:]:
            own, after = model.measure_alone(pairs)
            paired: dict[str, Paired] = {}
            rights = _discordance(before, after, units) if pairs else None
            for name in (name for name in baseline.metrics if pairs and name in own.metrics):
                with np.errstate(all="ignore"):
                    squares = units.squares(after.of_rows(name) - before.of_rows(name))
                if rights is None or (metric := model.plan.selection.metrics[name]).of_scores:
                    paired[name] = unit_pairing(squares, baseline.metrics[name])
                else:
                    paired[name] = label_pairing(metric, baseline.metrics[name], squares, rights)
            found.append(own._replace(paired=paired))
        return found

    def linearized(self, with_variances: bool) -> tuple[ModelStatistics, Callable[[str], Array]]:
        found, influences = self.measure_alone(with_entries=True)
        return found, influences.of_rows

    def classes_present(self) -> Array:
        tally = None if self.matrix else self._tally()[0]
        return (formulas.support(tally.cells) if tally else cast(ScoreMatrix, self.matrix).supports) > 0

    def replicates(self, metrics: Sequence[Metric], options: Options, call_own: CallOwn) -> dict[str, Array]:
        resampler, found = Resampler(self.sampling, options.replicates, options.seed), {}
        (tally, entries), matrix, average = self._tally(with_entries=True), self.matrix, self.plan.average
        swept = [metric for metric in metrics if isinstance(metric, SweptMetric)]
        shares_draws = resampler.draws_units and average in ("macro", "weighted")
        if swept and matrix and matrix.unjudged is None and shares_draws:
            found = _swept_replicates(matrix, swept, average, resampler)
        rest = [metric for metric in metrics if metric.name not in found]
        by_row = {
            m.name: matrix.row_values(m)
            for m in rest
            if matrix and (isinstance(m, RowMetric) or (isinstance(m, ScoreMetric) and average == "samples"))
        }
        needs_matrix = any(isinstance(m, OwnMetric) or (m.of_scores and m.name not in by_row) for m in rest)

        def values(sampling: Sampling) -> list[float]:
            counted = tally and tally.reweighted(sampling.totals(np.asarray(entries), len(tally.masses))[0])
            scored = None
            if matrix and needs_matrix:
                drawn = np.flatnonzero(np.asarray(sampling.counts))
                scored = replace(matrix, sampling=sampling).take(drawn, sampling.take(drawn))

            def value(metric: Metric) -> float:
                if isinstance(metric, OwnMetric):
                    return call_own(metric, Summaries(counted, scored, average))
                if isinstance(metric, TopLabelMetric):
                    drawn = np.flatnonzero(np.asarray(sampling.counts))
                    table = self._top_label(sampling.take(drawn), drawn)
                    assert table is not None
                    return metric.binary(table.spans())
                if metric.name in by_row:
                    return float(formulas.mean_of_defined(by_row[metric.name], np.asarray(sampling.masses)))
                source = scored if metric.of_scores else counted
                assert source is not None
                return source.value(metric, average)

            return [value(metric) for metric in rest]

        return found | by_replicate(rest, resampler, values)


def _discordance(baseline: ModelInfluences, challenger: ModelInfluences, units: Units) -> Discordance | None:
    if baseline.correct is None or challenger.correct is None:
        return None
    before, after = (each.correct[each.entries].view(np.uint8) for each in (baseline, challenger))  # type: ignore[index]
    weights, groups = units.sampling.weights, units.groups
    even = True if weights is None else groups.highest(weights) == -groups.highest(-weights)
    masses, _ = grouped_totals(2 * before + after, 4, units)
    countable = np.broadcast_to(np.asarray(even) & (units.clusters is None), groups.shape)
    return discordance(masses, units.of_rows.effective_rows, countable, units.variance(after * 1.0 - before))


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
