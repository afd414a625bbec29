"""Measures the rows of two classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, cast

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.caching import cached_property
from fourfold.inputs.groups import ONE_GROUP, Groups
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling, WeightRange
from fourfold.measure.memory.answers import Answers, Influences, Measured, by_replicate
from fourfold.measure.memory.ranking import MeasuredRanking, score_replicates
from fourfold.measure.plans import MetricPlan, SummaryFunction
from fourfold.measure.record import ModelStatistics
from fourfold.metrics.counts import CELLS, CountMetric
from fourfold.metrics.means import MeanMetric, Predictions, Ratio
from fourfold.metrics.metric import Metric
from fourfold.metrics.spans import ScoreMetric
from fourfold.summaries.binary.score_table import RankOrder, ScoreTable, of_places, tabulate
from fourfold.summaries.binary.tally import Tally, cell_codes, tables_of, tally_flags
from fourfold.summaries.bundle import Summaries
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.differences import Change, table_changes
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
        alone = [[metric] for metric in counted]
        spreads = table_spreads(alone, tables.shares[None], by_cluster[None], units.design)
    metrics, ranking = table_statistics(counted, tables, spreads, sizes=sizes), None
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
        return self._metric(name).gradient(self.tables.shares).take(self._places)

    @cached_property
    def _places(self) -> Array:
        return self.answers.groups.flat(self.answers.cells, 4).astype(np.intp)

    def changes_from(self, baseline: Self, metrics: Sequence[Metric], units: Units) -> dict[str, Change]:
        counted = [(baseline._metric(each.name), self._metric(each.name)) for each in metrics]
        before, after = baseline.answers.cells, self.answers.cells
        spreads = {}
        if units.clusters is not None:
            shares = np.array([baseline.tables.shares, self.tables.shares])
            by_cluster = np.array([*map(units.cluster_shares, (before, after))])
            spreads = table_spreads(counted, shares, by_cluster, units.design)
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
        scores = None if self.scores is None else self.scores.take(rows)
        return self.truth.take(rows), self.predicted.take(rows), scores

    @property
    def _rows(self) -> Predictions:
        return Predictions(self.truth, self.predicted, self.scores, self.plan.score_type, (), self.columns)

    def terms(self, metric: MeanMetric) -> Ratio:
        return metric.terms(self._rows)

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
        selection = selection._replace(metrics=selection.metrics | found)
        return replace(self, plan=self.plan._replace(selection=selection))

    def table(self) -> ScoreTable | None:
        if self.scores is None:
            return None
        table = tabulate(self.truth, self.scores, self.sampling, self.plan.labels)
        return table._replace(score_type=self.plan.score_type)

    def _tally(self, sampling: Sampling) -> Tally:
        return tally_flags(self.truth, self.predicted, sampling, self.plan.labels)

    def summaries(self) -> Summaries:
        return binary_summaries(self.plan, self._tally(self.sampling), self.table())

    def _measured(self, units: Units, variances: bool, influences: bool, summaries: bool) -> Measured:
        plan, groups, ranked = self.plan, self.groups, None
        if self.scores is not None and (summaries or plan.selection.of_type(ScoreMetric)):
            rows = self.truth, self.scores, self.sampling
            ranked = RankOrder.of_rows(*rows, plan.score_type, plan.labels, groups, with_order=influences)
        tally = self._tally(self.sampling) if groups is ONE_GROUP else None
        tables, by_cluster = (tally.tables, tally.cluster_shares) if tally else tables_of(self.cells, units)
        found, ranking = measure_tables(plan, tables, by_cluster, ranked, units, variances)
        if summaries and tally is not None:
            kept = ranked and ranked.kept(self.sampling)
            found.summaries.append(partial(_summaries_of_ranked, plan, tally, kept))
        of_cells = CellInfluences(self, tables)
        own = {name: ranking if ranking and name in ranking.terms else of_cells for name in found.metrics}
        return Measured(found, {**own})

    def weight_range(self) -> WeightRange | None:
        if self.sampling.weights is None:
            return None
        positive, negative = self.plan.labels
        classes = {positive: self.truth == 1, negative: self.truth == 0}
        return WeightRange.of(self.sampling, self.groups, classes)

    def classes_present(self) -> Array:
        return self.groups.totals_by(self.truth, np.ones(len(self.truth)), 2) > 0

    def _replicates(self, metrics: Sequence[Metric], resampler: Resampler) -> dict[str, Array]:
        found, table = dict[str, Array](), None
        if of_counts := [metric for metric in metrics if isinstance(metric, CountMetric)]:
            (cells,) = resampler.sums([(self.cells, 4, 1.0)])
            found |= {metric.name: metric(cells) for metric in of_counts}
        own = [metric for metric in metrics if isinstance(metric, SummaryFunction)]
        if self.scores is not None and len(of_counts) < len(metrics):
            places = kernels.locate(sortable(self.scores))
            of_scores = [metric for metric in metrics if isinstance(metric, ScoreMetric)]
            found |= score_replicates(of_scores, self._rows, places, resampler)
            if own:
                table = of_places(self.truth, places, self.scores.dtype, self.sampling, self.plan.labels)
                table = table._replace(score_type=self.plan.score_type)

        def values(drawn: Sampling) -> list[float]:
            summaries = binary_summaries(self.plan, self._tally(drawn), table and table.resampled(drawn))
            return [metric(summaries) for metric in own]

        return found | by_replicate(own, resampler, values)
