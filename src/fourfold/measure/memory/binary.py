"""Measures the rows of two classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import ONE_GROUP, Groups, Segments
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.measure.assembly import table_squares, table_statistics, unit_pairing
from fourfold.measure.memory.answers import Answers, CallOwn, by_replicate
from fourfold.measure.memory.ranking import MeasuredRanking
from fourfold.measure.plans import Plan
from fourfold.measure.record import ModelStatistics
from fourfold.measure.selection import OwnMetric
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Metric
from fourfold.metrics.ranks import SweptMetric
from fourfold.metrics.spans import ScoreMetric, Spans
from fourfold.options import Options
from fourfold.summaries.binary.ranked_rows import RankedRows
from fourfold.summaries.binary.score_table import ScoreTable, of_places, tabulate
from fourfold.summaries.binary.tally import Tally, cell_codes, grouped_totals, tables_of, tally_flags
from fourfold.summaries.bundle import Summaries
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.influence import first_pass
from fourfold.uncertainty.paired import paired_tables
from fourfold.uncertainty.statistic import Paired
from fourfold.uncertainty.tables import Tables
from fourfold.uncertainty.units import Units, gram


def binary_summaries(plan: Plan, tally: Tally, table: ScoreTable | None) -> Summaries:
    return Summaries(tally if plan.has_predictions else None, table and table.detached())


def _summaries_of_ranked(plan: Plan, tally: Tally, ranked: RankedRows | None) -> Summaries:
    return Summaries(tally if plan.has_predictions else None, ranked and ranked.summary())


def measure_tables(
    plan: Plan,
    tables: Tables,
    by_cluster: Array | None,
    ranked: RankedRows | None,
    units: Units,
    with_variances: bool,
) -> tuple[ModelStatistics, MeasuredRanking | None]:
    """`by_cluster` has the clusters' shares in each cell, if they are known."""
    sizes, counted, squares = tables.sizes, plan.selection.of_type(CountMetric), None
    if by_cluster is not None and with_variances:
        squares = table_squares(counted, tables.shares[None], by_cluster[None], units.unit_groups)
    metrics, ranking = table_statistics(counted, tables, sizes, squares), None
    if ranked is not None:
        ranking = MeasuredRanking(plan.selection.of_type(ScoreMetric), ranked, sizes, units, with_variances)
        metrics |= ranking.statistics(tables.cells.sum(axis=-1))
    return ModelStatistics(metrics, {}, [], tables), ranking


@dataclass(frozen=True)
class BinaryAnswers(Answers):
    truth: Array
    predicted: Array  # all zero where the plan has no predictions
    scores: Array | None

    @property
    def cells(self) -> Array:
        return cell_codes(self.truth, self.predicted)

    def take(self, rows: Array, sampling: Sampling, groups: Groups) -> Self:
        scores = None if self.scores is None else self.scores.take(rows)
        return type(self)(
            self.plan, sampling, groups, self.truth.take(rows), self.predicted.take(rows), scores
        )

    def table(self) -> ScoreTable | None:
        if self.scores is None:
            return None
        return tabulate(self.truth, self.scores, self.sampling, self.plan.labels)._replace(
            score_type=self.plan.score_type
        )

    def _ranked(self, with_order: bool) -> RankedRows | None:
        if self.scores is None:
            return None
        return RankedRows.of_rows(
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

    @classmethod
    def measure(cls, models: Sequence[Self], with_variances: bool) -> list[ModelStatistics]:
        baseline, pairs = models[0], with_variances and len(models) > 1
        units, found, first_ranking = Units(baseline.sampling, baseline.groups), [], None
        for model in models:
            ranked = model._ranked(with_order=pairs)
            tally = model._tally(model.sampling) if model.groups is ONE_GROUP else None
            tables = tables_of(model.cells, units) if tally is None else tally.tables
            by_cluster = None if tally is None else tally.cluster_shares
            if tally is None and units.clusters is not None:
                by_cluster = units.cluster_shares(model.cells, 4)
            own, ranking = measure_tables(model.plan, tables, by_cluster, ranked, units, with_variances)
            if model is baseline:
                first_ranking = ranking
            elif pairs:
                own = own._replace(
                    paired=baseline._pair_tables(model, units) | _pair(first_ranking, ranking, own)
                )
            if tally is not None:
                kept = ranked and ranked.kept(model.sampling)
                own = own._replace(summaries=[partial(_summaries_of_ranked, model.plan, tally, kept)])
            found.append(own)
        return found

    def linearized(self, with_variances: bool) -> tuple[ModelStatistics, Callable[[str], Array]]:
        units, cells = self.units(), self.cells
        tables = self._tally(self.sampling).tables if self.groups is ONE_GROUP else tables_of(cells, units)
        ranked = self._ranked(with_order=True) if self.plan.selection.of_type(ScoreMetric) else None
        by_cluster = None if units.clusters is None else units.cluster_shares(cells, 4)
        found, ranking = measure_tables(self.plan, tables, by_cluster, ranked, units, with_variances)

        def influence(name: str) -> Array:
            if isinstance(metric := self.plan.selection.metrics[name], CountMetric):
                return metric.gradient(tables.shares).reshape(-1)[self.groups.flat(cells, 4)]
            assert ranking is not None
            return ranking.influence(name)

        return found, influence

    def classes_present(self) -> Array:
        return self.groups.totals_by(self.truth, np.ones(len(self.truth)), 2) > 0

    def _pair_tables(self, challenger: Self, units: Units) -> dict[str, Paired]:
        shared = challenger.plan.selection.metrics
        if not (metrics := [m for m in self.plan.selection.of_type(CountMetric) if m.name in shared]):
            return {}
        before, after = self.cells, challenger.cells
        joint = grouped_totals(4 * before + after, 16, units)
        if units.clusters is None:
            return paired_tables(metrics, *joint, None, {})
        both, groups = (
            np.array([units.cluster_shares(cells, 4) for cells in (before, after)]),
            units.unit_groups,
        )
        changes = table_squares(metrics, np.moveaxis(groups.total(both), 1, -1), both, groups)
        return paired_tables(metrics, *joint, gram(both.reshape(8, -1), groups), changes)

    def replicates(self, metrics: Sequence[Metric], options: Options, call_own: CallOwn) -> dict[str, Array]:
        resampler = Resampler(self.sampling, options.replicates, options.seed)
        places = None if self.scores is None else kernels.locate(sortable(self.scores))
        of_scores, found = [metric for metric in metrics if isinstance(metric, ScoreMetric)], {}
        if places is not None and resampler.draws_units:
            with np.errstate(all="ignore"):
                found = self._side_by_side(of_scores, places, resampler)
        if of_counts := [metric for metric in metrics if isinstance(metric, CountMetric)]:
            cells = resampler.totals(self.cells, 4)
            found |= {metric.name: metric(cells) for metric in of_counts}
        of_scores = [metric for metric in of_scores if metric.name not in found]
        own, table = [metric for metric in metrics if isinstance(metric, OwnMetric)], None
        if places is not None and self.scores is not None and (of_scores or own):
            table = of_places(self.truth, places, self.scores.dtype, self.sampling, self.plan.labels)
            table = table._replace(score_type=self.plan.score_type)

        def values(sampling: Sampling) -> list[float]:
            drawn = table and table.resampled(sampling)
            built_in = [float(each.value) for each in first_pass(of_scores, drawn.spans())] if drawn else []
            summaries = binary_summaries(self.plan, self._tally(sampling), drawn) if own else Summaries()
            return [*built_in, *(call_own(metric, summaries) for metric in own)]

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


def _pair(
    baseline: MeasuredRanking | None, challenger: MeasuredRanking | None, found: ModelStatistics
) -> dict[str, Paired]:
    if baseline is None or challenger is None:
        return {}
    with np.errstate(all="ignore"):
        changes = challenger.changes_from(baseline)
        return {name: unit_pairing(squares, found.metrics[name]) for name, squares in changes.items()}
