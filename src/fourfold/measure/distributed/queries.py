"""Measures ranked lists. A shuffle brings each query's rows together, and the in-memory code measures each group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, option
from fourfold.inputs.keys import one_of_each
from fourfold.inputs.relevance import Relevance
from fourfold.measure.assembly import QueryTotals, query_squares
from fourfold.measure.distributed.backend import Dataset, Group, Routed, as_records, has_field
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.ranges import sampling_of
from fourfold.measure.distributed.rows import WHOLE, BatchRows
from fourfold.measure.distributed.survey import SAMPLE_PER_GROUP
from fourfold.measure.distributed.units import Entries, Sums, UnitSums, added, by_scope, key_numbers, spread
from fourfold.measure.memory.queries import QueryAnswers
from fourfold.measure.plans import query_plan
from fourfold.measure.record import ModelInScopes, ModelStatistics, QueryCounts
from fourfold.metrics.queries import QueryMetric
from fourfold.options import Options
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.query_lists import (
    UNEVEN_WEIGHTS,
    QueryLists,
    Weighing,
    clusters_of_queries,
    why_no_positions,
)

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
        """By scope, model and metric: the number of queries and of empty ones, and their `QueryTotals`."""

        def of_model(lists: QueryLists) -> list[tuple[Array | int, ...]]:
            counts = lists.queries, lists.empty.sum()
            return [(*counts, *QueryTotals.of(lists.measure(m), lists.baselines(m))) for m in self.metrics]

        return {scope: np.array([*map(of_model, self.lists(*part))]) for scope, *part in _in_scopes(group)}

    def entries(self, group: Group, means: dict[int, Array]) -> Iterator[Entries]:
        """In its model's slot: each query's weight, that times its distance from the mean, and the square of this."""
        for scope, records, queries in _in_scopes(group):
            units = records["unit" if has_field(group.records, "unit") else "query"][one_of_each(queries)]
            for model, lists in enumerate(self.lists(records, queries)):
                values, weights = np.array([lists.measure(metric) for metric in self.metrics]).transpose(
                    1, 2, 0
                )
                distances = weights * (values - means[scope][model])
                amounts = np.hstack([weights, distances, distances**2])
                yield Entries(scope, units, np.full(len(units), model), amounts)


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
            spread(rows.queries, groups),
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
        totals = gathered.reduce("Ranking", lister.totals, added) or {}
        means = {scope: np.nan_to_num(QueryTotals(*sums.T[2:]).mean.T) for scope, sums in totals.items()}
        squares = _unit_squares(job, gathered, lister, means, totals)
    return [
        ModelInScopes(
            plan,
            [
                _statistics(lister, totals[s][model], squares[s, 0][:, :, model], squares[s, 1][model])
                for s in range(job.scopes)
            ],
        )
        for model in range(len(models))
    ]


def _unit_squares(
    job: Job, gathered: Dataset[Group], lister: Lister, means: dict[int, Array], totals: dict[int, Array]
) -> dict[tuple[int, int], Array]:
    """For each scope: the `query_squares` and then the queries' own squares, by model and metric."""
    queries = int(sum(sums[0, 0, 0] for sums in totals.values()))
    wholes = {
        scope: QueryTotals(*sums.T[2:]).weight.T[..., None] for scope, sums in totals.items() if job.clustered
    }

    def read(sums: Sums) -> dict[tuple[int, int], Array]:
        weights, distances, squared = np.split(sums.table(lister.models), 3, axis=1)
        squares = query_squares(
            np.array([weights, distances, distances - distances[:1]]), wholes.get(sums.scope)
        )
        return {(sums.scope, 0): squares, (sums.scope, 1): squared.sum(axis=-1)}

    amounts = 3 * len(lister.metrics)
    if job.clustered:
        shape = queries * lister.models, amounts
        return job.unit_sums(gathered, lambda group: lister.entries(group, means), shape, read)
    by_query = UnitSums(job.coder.query_width, job.group_rows)
    return by_query.in_place(gathered, lambda group: [lister.entries(group, means)], amounts, read)


def _statistics(lister: Lister, totals: Array, squares: Array, row_squares: Array) -> ModelStatistics:
    metrics, paired, skipped = {}, {}, {}
    for number, (metric, sums) in enumerate(zip(lister.metrics, totals, strict=True)):
        found = QueryTotals(*sums[2:])
        metrics[metric.name], paired[metric.name] = found.statistic(squares[..., number], row_squares[number])
        skipped[metric.name] = found.skipped.astype(int)
    queries, empty = totals[0, :2].astype(int)
    return ModelStatistics(metrics, paired, [Summaries()], queries=QueryCounts(queries, empty, skipped))
