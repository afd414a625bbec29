"""Measures ranked lists. A shuffle brings each query's rows together, and the in-memory code measures each group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array, of_group
from fourfold.errors import InputError, option
from fourfold.inputs.groups import one_of_each
from fourfold.inputs.relevance import Relevance
from fourfold.inputs.sampling import Sampling
from fourfold.measure.distributed.backend import Dataset, Group, Routed, as_records, has_field
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.means import Means
from fourfold.measure.distributed.ranges import sampling_of
from fourfold.measure.distributed.rows import WHOLE, BatchRows
from fourfold.measure.distributed.survey import SAMPLE_PER_GROUP
from fourfold.measure.distributed.units import (
    Entries,
    UnitSums,
    added,
    by_scope,
    key_numbers,
    scattered,
)
from fourfold.measure.memory.queries import QueryAnswers
from fourfold.measure.plans import Plan, query_plan
from fourfold.measure.record import ModelInScopes, ModelStatistics, QueryCounts
from fourfold.metrics.queries import QueryMetric
from fourfold.options import Options
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.query_lists import (
    UNEVEN_WEIGHTS,
    QueryLists,
    QueryTotals,
    Weighing,
    clusters_of_queries,
    why_no_positions,
)
from fourfold.uncertainty.statistic import MeanSpread, Statistic

# A query is never split, so one may be only a few times the size of a group.
MOST_GROUPS_IN_QUERY = 2


def _in_scopes(group: Group) -> Iterator[tuple[int, Array, Array]]:
    """Each scope's records, and their queries numbered from 0."""
    for scope, records in [
        (WHOLE, group.records),
        *(by_scope(group.records) if has_field(group.records, "scope") else ()),
    ]:
        yield scope, records, key_numbers(records["query"])


def _inspect(group: Group) -> Weighing:
    queries = key_numbers(group.records["query"])
    if has_field(group.records, "unit"):
        clusters_of_queries(key_numbers(group.records["unit"]), queries)
    return Weighing.of(sampling_of(group.records), queries)


class Lister(NamedTuple):
    """Measures the queries of a group."""

    relevance: Relevance  # of each representative row
    metrics: list[QueryMetric]
    models: int
    weighing: Weighing  # of all the rows

    def lists(self, records: Array, queries: Array) -> Iterator[QueryLists]:
        relevance, sampling = self.relevance.take(records["truth"]), sampling_of(records)
        for model in range(self.models):
            yield QueryLists.of_part(
                relevance, records[f"score{model}"].copy(), queries, sampling, self.weighing
            )

    def totals(self, group: Group) -> dict[int, Array]:
        """By scope, and by model and metric in turn: the number of queries and of empty ones, and their totals."""
        return {
            scope: np.array(
                [
                    (lists.queries, lists.empty.sum(), *lists.totals(metric, lists.terms(metric)))
                    for lists in self.lists(*part)
                    for metric in self.metrics
                ]
            )
            for scope, *part in _in_scopes(group)
        }

    def entries(self, group: Group, means: Means) -> Iterator[Entries]:
        for scope, records, queries in _in_scopes(group):
            units = records["unit" if has_field(group.records, "unit") else "query"][one_of_each(queries)]
            terms = [lists.terms(metric) for lists in self.lists(records, queries) for metric in self.metrics]
            yield means.entries(scope, units, Sampling(len(units)), terms)


def _record_type(sample: BatchRows, job: Job) -> np.dtype[Any]:
    fields: list[tuple[Any, ...]] = [("query", "u8", (job.coder.query_width,)), ("truth", "i4")]
    fields += [(f"score{model}", dtype) for model, dtype in enumerate(job.coder.dtypes)]
    fields += [("scope", "u2")] * (sample.slices is not None)
    fields += [("weight", "f8")] * (sample.sampling.weights is not None)
    fields += [("count", "f8")] * (sample.sampling.counts is not None)
    fields += [("unit", "u8", (job.coder.unit_width,))] * job.clustered
    return np.dtype(fields)


def _check_query_sizes(sample: BatchRows, job: Job) -> None:
    assert sample.queries is not None
    hits, limit = np.bincount(key_numbers(sample.queries)).max(), MOST_GROUPS_IN_QUERY * job.group_rows
    rows = int(hits / sample.sampling.rows * job.rows[WHOLE])
    if hits >= SAMPLE_PER_GROUP and rows > limit:
        raise InputError(
            f"One query has about {rows:,} rows, and here a query may have {limit:,}. "
            f"To measure a few large groups, use {option('by')} in place of {option('query')}."
        )


def measure_queries(job: Job, models: Sequence[QueryAnswers], options: Options) -> list[ModelInScopes]:
    first, plan, sample = models[0], models[0].plan, job.sample()
    job.totals(lambda rows: [np.zeros(rows.sampling.rows, np.uint8)], 1)
    _check_query_sizes(sample, job)
    dtype, groups = _record_type(sample, job), 1 + int(job.rows[WHOLE]) // job.group_rows

    def route(rows: BatchRows) -> Iterator[Routed]:
        assert rows.queries is not None
        fields = {f"score{model}": scores for model, scores in enumerate(rows.scores)}
        fields |= {"query": rows.queries, "truth": rows.truth, "scope": rows.slices, "unit": rows.units}
        yield (
            scattered(rows.queries, groups),
            as_records(
                dtype, rows.sampling.rows, weight=rows.sampling.weights, count=rows.sampling.counts, **fields
            ),
        )

    with job.batches.shuffle(
        "Gathering the queries", job.each(route), dtype, groups, reused=True
    ) as gathered:
        weighing = None
        if job.clustered or sample.sampling.weights is not None:
            weighing = gathered.reduce("Checking the queries", _inspect, Weighing.merge)
        if weighing and weighing.uneven and not why_no_positions(first.sampling, first.queries):
            plan = query_plan(options, UNEVEN_WEIGHTS, graded=first.relevance.grades is not None)
        lister = Lister(
            first.relevance, plan.selection.of_type(QueryMetric), len(models), weighing or Weighing()
        )
        return _measured(job, gathered, lister, plan)


def _measured(job: Job, gathered: Dataset[Group], lister: Lister, plan: Plan) -> list[ModelInScopes]:
    by_scope = gathered.reduce("Ranking", lister.totals, added) or {}
    queries, empty, *rest = np.array([by_scope[scope] for scope in range(job.scopes)]).T
    metrics, totals = [*product(range(lister.models), lister.metrics)], QueryTotals(*rest)
    with np.errstate(all="ignore"):
        means = Means(
            [*metrics], totals.value / totals.weight, totals.weight / queries, queries[0], job.clustered
        )
    if job.clustered:
        shape = int(queries[0].sum()), means.amounts
        spreads = job.unit_sums(gathered, lambda group: lister.entries(group, means), shape, means.read)
    else:
        by_query = UnitSums(job.coder.query_width, job.group_rows)
        spreads = by_query.in_place(
            gathered, lambda group: [lister.entries(group, means)], means.amounts, means.read
        )

    def counted(model: int, scope: int) -> ModelStatistics:
        own = {metric.name: place for place, (number, metric) in enumerate(metrics) if number == model}
        skipped = {name: totals.skipped[place, scope].astype(int) for name, place in own.items()}
        counts = QueryCounts(queries[0, scope].astype(int), empty[0, scope].astype(int), skipped)
        return ModelStatistics({}, {}, [Summaries()], queries=counts)

    def statistic(place: int, scope: int, found: MeanSpread) -> Statistic:
        return of_group(totals, (place, scope)).statistic(metrics[place][1], found)

    found = [
        ModelInScopes(plan, [counted(n, scope) for scope in range(job.scopes)]) for n in range(lister.models)
    ]
    means.add_to(found, spreads, statistic)
    return found
