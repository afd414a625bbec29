"""Measures ranked lists. A shuffle brings each query's rows together, and the in-memory code measures each bucket."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, product
from typing import Any, NamedTuple, cast

import numpy as np

from fourfold.arrays import Array, of_group
from fourfold.errors import InputError, option
from fourfold.inputs.classes import Relevance
from fourfold.inputs.groups import one_of_each
from fourfold.inputs.sampling import Sampling
from fourfold.measure.distributed.backend import Bucket, Dataset, Routed, as_records, has_field
from fourfold.measure.distributed.job import Job, ModelByGroup
from fourfold.measure.distributed.means import Means
from fourfold.measure.distributed.rankings import sampling_of
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.distributed.survey import SAMPLE_PER_BUCKET
from fourfold.measure.distributed.units import (
    Entries,
    Pairing,
    added,
    by_group,
    key_numbers,
    scattered,
)
from fourfold.measure.memory.queries import QueryAnswers
from fourfold.measure.plans import MetricPlan, query_plan
from fourfold.measure.record import ModelStatistics, QueryCounts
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

# A query is never split, so one may be only a few times the size of a bucket.
MOST_BUCKETS_IN_QUERY = 2


def _in_groups(bucket: Bucket) -> Iterator[tuple[int, Array, Array]]:
    """Each group's records, and their queries numbered from 0."""
    slices = (by_group(bucket.records, groups) for groups in bucket.records["slices"].T)
    for group, records in chain([(WHOLE, bucket.records)], *slices):
        yield group, records, key_numbers(records["query"])


def _inspect(bucket: Bucket) -> Weighing:
    queries = key_numbers(bucket.records["query"])
    if has_field(bucket.records, "unit"):
        clusters_of_queries(key_numbers(bucket.records["unit"]), queries)
    return Weighing.of(sampling_of(bucket.records), queries)


class Lister(NamedTuple):
    """Measures the queries of a bucket."""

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

    def totals(self, bucket: Bucket) -> dict[int, Array]:
        """By group, and by model and metric in turn: the number of queries and of empty ones, and their totals."""
        return {
            group: np.array(
                [
                    (lists.queries, lists.empty.sum(), *lists.totals(metric, lists.terms(metric)))
                    for lists in self.lists(*part)
                    for metric in self.metrics
                ]
            )
            for group, *part in _in_groups(bucket)
        }

    def entries(self, bucket: Bucket, means: Means) -> Iterator[Entries]:
        for group, records, queries in _in_groups(bucket):
            units = records["unit" if has_field(bucket.records, "unit") else "query"][one_of_each(queries)]
            terms = [lists.terms(metric) for lists in self.lists(records, queries) for metric in self.metrics]
            yield means.entries(group, units, Sampling(len(units)), terms)


def _record_type(sample: CodedBatch, job: Job) -> np.dtype[Any]:
    fields: list[tuple[Any, ...]] = [("query", "u8", (job.coder.query_width,)), ("truth", "i4")]
    fields += [(f"score{model}", dtype) for model, dtype in enumerate(job.coder.dtypes)]
    fields += [("slices", "u2", (len(sample.slices),))]
    fields += [("weight", "f8")] * (sample.sampling.weights is not None)
    fields += [("count", "f8")] * (sample.sampling.counts is not None)
    fields += [("unit", "u8", (job.coder.unit_width,))] * job.has_design
    return np.dtype(fields)


def _check_query_sizes(sample: CodedBatch, job: Job) -> None:
    assert sample.queries is not None
    hits, limit = np.bincount(key_numbers(sample.queries)).max(), MOST_BUCKETS_IN_QUERY * job.bucket_rows
    rows = int(hits / sample.sampling.rows * job.rows[WHOLE])
    if hits >= SAMPLE_PER_BUCKET and rows > limit:
        raise InputError(
            f"One query has about {rows:,} rows, and here a query may have {limit:,}. "
            f"To measure a few large groups, use {option('by')} in place of {option('query')}."
        )


def measure_queries(job: Job, models: Sequence[QueryAnswers], options: Options) -> list[ModelByGroup]:
    first, plan, sample = models[0], models[0].plan, job.sample()
    job.totals(lambda rows: [np.zeros(rows.sampling.rows, np.uint8)], 1)
    _check_query_sizes(sample, job)
    dtype, buckets = _record_type(sample, job), 1 + int(job.rows[WHOLE]) // job.bucket_rows

    def route(rows: CodedBatch) -> Iterator[Routed]:
        assert rows.queries is not None
        fields = {f"score{model}": scores for model, scores in enumerate(rows.scores)}
        fields |= {
            "query": rows.queries,
            "truth": rows.truth,
            "slices": np.transpose(rows.slices),
            "unit": rows.units,
        }
        records = as_records(dtype, len(rows.truth), weight=rows.weights, count=rows.counts, **fields)
        yield scattered(rows.queries, buckets), records

    with job.batches.shuffle(
        "Gathering the queries", job.each(route), dtype, buckets, reused=True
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


def _measured(job: Job, gathered: Dataset[Bucket], lister: Lister, plan: MetricPlan) -> list[ModelByGroup]:
    by_group = gathered.reduce("Ranking", lister.totals, added) or {}
    queries, empty, *rest = np.array([by_group[group] for group in range(job.groups)]).T
    metrics, totals = [*product(range(lister.models), lister.metrics)], QueryTotals(*rest)
    pairing = Pairing([(model, metric.name) for model, metric in metrics], job.baselines)
    with np.errstate(all="ignore"):
        means = Means(
            pairing, totals.value / totals.weight, totals.weight / queries, queries[0], job.clustered
        )
    entries = partial(lister.entries, means=means)
    if job.has_design:
        spreads = job.unit_sums(gathered, entries, (int(queries[0].sum()), means.amounts), means.read)
    else:
        by_query = job.unit_sums._replace(key_width=job.coder.query_width)
        spreads = by_query.in_place(gathered, lambda bucket: [entries(bucket)], means.amounts, means.read)
    counts = [*zip(queries[0].astype(int), empty[0].astype(int), strict=True)]
    found = [
        [ModelStatistics({}, {}, [Summaries()], queries=QueryCounts(size, none, {})) for size, none in counts]
        for _ in range(lister.models)
    ]
    for place, group, spread in means.each(job, spreads):
        (model, metric), own = metrics[place], of_group(totals, (place, group))
        found[model][group].metrics[metric.name] = own.statistic(metric, spread)
        cast(QueryCounts, found[model][group].queries).skipped[metric.name] = own.skipped.astype(int)
    return [ModelByGroup(plan, groups) for groups in found]
