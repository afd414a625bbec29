"""Measures the rows of two classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, cast

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import ONE_GROUP, Groups, Segments
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling, WeightRange
from fourfold.measure.memory.answers import Answers, Influences, Measured, by_replicate
from fourfold.measure.memory.ranking import MeasuredRanking
from fourfold.measure.plans import MetricPlan, SummaryFunction
from fourfold.measure.record import ModelStatistics
from fourfold.metrics.counts import CELLS, CountMetric
from fourfold.metrics.means import MeanMetric, Predictions, Ratio
from fourfold.metrics.metric import Metric
from fourfold.metrics.ranks import SweptMetric
from fourfold.metrics.spans import ScoreMetric, Spans
from fourfold.summaries.binary.score_table import RankOrder, ScoreTable, of_places, tabulate
from fourfold.summaries.binary.tally import Tally, cell_codes, tables_of, tally_flags
from fourfold.summaries.bundle import Summaries
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.differences import Change, table_changes
from fourfold.uncertainty.influence import first_pass
from fourfold.uncertainty.spread import Units, table_spreads
from fourfold.uncertainty.statistic import table_statistics
from fourfold.uncertainty.tables import Tables


def binary_summaries(plan: MetricPlan, tally: Tally, table: ScoreTable | None) -> Summaries:
    return Summaries(tally if plan.has_predictions else None, table and table.detached())


def _summaries_of_ranked(plan: MetricPlan, tally: Tally, ranked: RankOrder | None) -> Summaries:
    return Summaries(tally if plan.has_predictions else None, ranked and ranked.summary())


def measure_tables(
    plan: MetricPlan,
    tables: Tables,
    by_cluster: Array | None,
    ranked: RankOrder | None,
    units: Units,
    with_variances: bool,
) -> tuple[ModelStatistics, MeasuredRanking | None]:
    """`by_cluster` has the clusters' shares in each cell, if they are known."""
    sizes, counted, spreads = tables.sizes, plan.selection.of_type(CountMetric), None
    if by_cluster is not None and with_variances:
        spreads = table_spreads(
            [[each] for each in counted], tables.shares[None], by_cluster[None], units.design
        )
    metrics, ranking = table_statistics(counted, tables, spreads), None
    if ranked is not None:
        ranking = MeasuredRanking(plan.selection.of_type(ScoreMetric), ranked, sizes, units, with_variances)
        metrics |= ranking.statistics(tables.cells.sum(axis=-1))
    return ModelStatistics(metrics, {}, [], tables), ranking


@dataclass(frozen=True)
class CellInfluences(Influences):
    """On the count metrics, which a row moves by its cell alone."""

    answers: BinaryAnswers
    tables: Tables

    def _metric(self, name: str) -> CountMetric:
        return cast(CountMetric, self.answers.plan.selection.metrics[name])

    def of_rows(self, name: str) -> Array:
        return (
            self._metric(name)
            .gradient(self.tables.shares)
            .reshape(-1)[self.answers.groups.flat(self.answers.cells, 4)]
        )

    def changes_from(self, baseline: Self, metrics: Sequence[Metric], units: Units) -> dict[str, Change]:
        counted = [(baseline._metric(each.name), self._metric(each.name)) for each in metrics]
        before, after = baseline.answers.cells, self.answers.cells
        spreads = units.table_spreads(
            counted, np.array([baseline.tables.shares, self.tables.shares]), before, after
        )
        return table_changes(counted, *units.totals_by(4 * before + after, 16), spreads)


@dataclass(frozen=True)
class BinaryAnswers(Answers):
    truth: Array
    predicted: Array  # all zero where the plan has no predictions
    scores: Array | None

    @property
    def cells(self) -> Array:
        return cell_codes(self.truth, self.predicted)

    def _taken(self, rows: Array, sampling: Sampling, groups: Groups) -> tuple[Array | None, ...]:
        return (
            self.truth.take(rows),
            self.predicted.take(rows),
            None if self.scores is None else self.scores.take(rows),
        )

    def terms(self, metric: MeanMetric) -> Ratio:
        return metric.terms(
            Predictions(self.truth, self.predicted, self.scores, self.plan.score_type, (), self.columns)
        )

    def with_denominators(self) -> Self:
        """Finds the cells that each ratio reads, even empty ones, by putting some rows in each."""
        selection = self.plan.selection
        if self.sampling.weights is None or not (means := selection.of_type(MeanMetric)):
            return self
        rows = np.arange(min(self.sampling.rows, 1000))
        some, found = self.take(rows, Sampling(len(rows)), ONE_GROUP), {}
        probes = [
            replace(some, truth=some.truth * 0 + (1 - cell % 2), predicted=some.truth * 0 + (1 - cell // 2))
            for cell in range(4)
        ]
        for metric in means:
            read = (probe.terms(metric).denominators for probe in probes)
            among = (cell for cell, each in zip(CELLS, read, strict=True) if each is None or each.any())
            found[metric.name] = metric.variant(among=" ".join(among))
        return replace(
            self, plan=self.plan._replace(selection=selection._replace(metrics=selection.metrics | found))
        )

    def table(self) -> ScoreTable | None:
        if self.scores is None:
            return None
        return tabulate(self.truth, self.scores, self.sampling, self.plan.labels)._replace(
            score_type=self.plan.score_type
        )

    def _ranked(self, with_order: bool) -> RankOrder | None:
        if self.scores is None:
            return None
        return RankOrder.of_rows(
            self.truth,
            self.scores,
            self.sampling,
            self.plan.score_type,
            self.plan.labels,
            self.groups,
            with_order,
        )

    def _tally(self, sampling: Sampling) -> Tally:
        return tally_flags(self.truth, self.predicted, sampling, self.plan.labels)

    def summaries(self) -> Summaries:
        return binary_summaries(self.plan, self._tally(self.sampling), self.table())

    def _measured(self, units: Units, variances: bool, influences: bool, summaries: bool) -> Measured:
        is_ranked = summaries or self.plan.selection.of_type(ScoreMetric)
        ranked = self._ranked(with_order=influences) if is_ranked else None
        tally = self._tally(self.sampling) if self.groups is ONE_GROUP else None
        tables, by_cluster = (
            tables_of(self.cells, units) if tally is None else (tally.tables, tally.cluster_shares)
        )
        found, ranking = measure_tables(self.plan, tables, by_cluster, ranked, units, variances)
        if summaries and tally is not None:
            found.summaries.append(
                partial(_summaries_of_ranked, self.plan, tally, ranked and ranked.kept(self.sampling))
            )
        of_cells = CellInfluences(self, tables)
        return Measured(
            found,
            {name: ranking if ranking and name in ranking.terms else of_cells for name in found.metrics},
        )

    def weight_range(self) -> WeightRange | None:
        if self.sampling.weights is None:
            return None
        positive, negative = self.plan.labels
        return WeightRange.of(
            self.sampling, self.groups, {positive: self.truth == 1, negative: self.truth == 0}
        )

    def classes_present(self) -> Array:
        return self.groups.totals_by(self.truth, np.ones(len(self.truth)), 2) > 0

    def _replicates(self, metrics: Sequence[Metric], resampler: Resampler) -> dict[str, Array]:
        places = None if self.scores is None else kernels.locate(sortable(self.scores))
        of_scores, found = [metric for metric in metrics if isinstance(metric, ScoreMetric)], {}
        if places is not None and resampler.draws_units:
            with np.errstate(all="ignore"):
                found = self._side_by_side(of_scores, places, resampler)
        if of_counts := [metric for metric in metrics if isinstance(metric, CountMetric)]:
            cells = resampler.totals(self.cells, 4)
            found |= {metric.name: metric(cells) for metric in of_counts}
        of_scores = [metric for metric in of_scores if metric.name not in found]
        own, table = [metric for metric in metrics if isinstance(metric, SummaryFunction)], None
        if places is not None and self.scores is not None and (of_scores or own):
            table = of_places(self.truth, places, self.scores.dtype, self.sampling, self.plan.labels)
            table = table._replace(score_type=self.plan.score_type)

        def values(sampling: Sampling) -> list[float]:
            drawn = table and table.resampled(sampling)
            built_in = [float(each.value) for each in first_pass(of_scores, drawn.spans())] if drawn else []
            summaries = binary_summaries(self.plan, self._tally(sampling), drawn) if own else Summaries()
            return [*built_in, *(metric(summaries) for metric in own)]

        return found | by_replicate([*of_scores, *own], resampler, values)

    def _side_by_side(
        self, metrics: Sequence[ScoreMetric], places: kernels.Places, resampler: Resampler
    ) -> dict[str, Array]:
        """The replicates of those metrics that need no table for each."""
        assert self.scores is not None
        found: dict[str, Array] = {}
        if swept := [metric for metric in metrics if isinstance(metric, SweptMetric)]:
            sums = resampler.sweeps(self.truth, places).T
            found |= {metric.name: np.clip(metric.of_sums(*sums), *metric.bounds) for metric in swept}
        if outlined := [metric for metric in metrics if metric.of_outline]:
            masses = resampler.outlines(self.truth, places).reshape(2, -1)
            size = masses.shape[1]
            spans = Spans(np.zeros(size), masses, Segments(np.arange(0, size, 4), size))
            found |= {each.metric.name: each.value for each in first_pass(outlined, spans)}
        summed = {
            m.name: own for m in metrics if (own := m.summands(self.truth, self.scores, self.plan.score_type))
        }
        if summed:
            mass, *totals = resampler.sums([(np.zeros(len(self.truth), np.int64), 1, 1.0), *summed.values()])
            found |= {
                name: np.abs(own).sum(axis=1) / mass[:, 0] for name, own in zip(summed, totals, strict=True)
            }
        return found
