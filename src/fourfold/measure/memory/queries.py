"""Measures ranked lists. The units of their intervals are the queries, or clusters of those."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import ONE_GROUP, Groups
from fourfold.inputs.keys import group_numbers, one_of_each
from fourfold.inputs.relevance import Relevance
from fourfold.inputs.sampling import Sampling
from fourfold.measure.assembly import QueryTotals, query_squares
from fourfold.measure.memory.answers import Answers, CallOwn, by_replicate
from fourfold.measure.record import ModelStatistics, QueryCounts
from fourfold.metrics.metric import Metric
from fourfold.metrics.queries import QueryMetric
from fourfold.options import Options
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.query_lists import QueryLists, Weighing, clusters_of_queries
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.units import Units
from fourfold.wording.search_notes import unreturned_rows


@dataclass(frozen=True)
class QueryAnswers(Answers):
    relevance: Relevance
    scores: Array
    queries: Array  # numbered from 0 with no gap. A query that lies in several groups is a new one in each.
    weighing: Weighing  # of all the rows

    def take(self, rows: Array, sampling: Sampling, groups: Groups) -> Self:
        queries = group_numbers(groups.flat(self.queries[rows], len(self.queries)))[0]
        return type(self)(
            self.plan, sampling, groups, self.relevance.take(rows), self.scores[rows], queries, self.weighing
        )

    def without(self, unreturned: Array) -> Self:
        """Of a model that returned only the other rows."""
        missed = int(self.relevance.flags[unreturned].sum())
        plan = self.plan._replace(notes=[*self.plan.notes, *[unreturned_rows(missed)] * (missed > 0)])
        return replace(self, plan=plan, relevance=self.relevance._replace(returned=~unreturned))

    def summaries(self) -> Summaries:
        return Summaries()

    def _lists(self) -> QueryLists:
        return QueryLists.of_part(self.relevance, self.scores, self.queries, self.sampling, self.weighing)

    def units(self) -> Units:
        clusters = self.sampling.clusters
        clusters = None if clusters is None else clusters_of_queries(clusters, self.queries)
        groups = ONE_GROUP if self.groups is ONE_GROUP else self.groups.of_parts(one_of_each(self.queries))
        return Units(
            Sampling(int(self.queries.max()) + 1, None, None, clusters, self.sampling.cluster_names), groups
        )

    @classmethod
    def measure(cls, models: Sequence[Self], with_variances: bool) -> list[ModelStatistics]:
        units, found = models[0].units(), []
        baseline: dict[str, Array] = {}
        for model in models:
            lists, metrics, paired, skipped = model._lists(), {}, {}, {}
            for metric in model.plan.selection.of_type(QueryMetric):
                values, weights = each = lists.measure(metric)
                totals = QueryTotals.of(each, lists.baselines(metric), units.groups)
                distances = weights * (values - units.groups.each(totals.mean))
                changes = distances - baseline.setdefault(metric.name, distances)
                sums = np.array([units.totals(each) for each in (weights, distances, changes)])
                weight = None if units.clusters is None else units.unit_groups.each(totals.weight)
                metrics[metric.name], paired[metric.name] = totals.statistic(
                    query_squares(sums, weight, units.unit_groups), units.groups.dot(distances, distances)
                )
                skipped[metric.name] = totals.skipped
            counts = QueryCounts(np.asarray(units.mass), units.groups.total(lists.empty), skipped)
            found.append(ModelStatistics(metrics, paired, [Summaries()] * units.groups.count, queries=counts))
        return found

    def linearized(self, with_variances: bool) -> tuple[ModelStatistics, Callable[[str], Array]]:
        (found,), units, lists = self.measure([self], with_variances), self.units(), self._lists()
        metrics = {metric.name: metric for metric in self.plan.selection.of_type(QueryMetric)}

        def influence(name: str) -> Array:
            (values, weights), each = lists.measure(metrics[name]), units.groups.each
            per_weight = units.mass / units.groups.total(weights)
            return weights * (values - each(found.metrics[name].value)) * each(per_weight)

        return found, influence

    def classes_present(self) -> Array:
        return np.ones((*self.groups.shape, 0), bool)

    def replicates(self, metrics: Sequence[Metric], options: Options, call_own: CallOwn) -> dict[str, Array]:
        lists, resampler = self._lists(), Resampler(self.units().sampling, options.replicates, options.seed)
        measured = [lists.measure(metric) for metric in metrics if isinstance(metric, QueryMetric)]
        return by_replicate(metrics, resampler, lambda drawn: [each.mean(drawn.counts) for each in measured])
