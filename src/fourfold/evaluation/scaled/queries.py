"""Query tasks. A shuffle brings each query's rows together, and the in-memory code measures each group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, option
from fourfold.evaluation.queries import QueryTask, bessel_factor, clusters_of_queries, select_query_metrics
from fourfold.evaluation.scaled.summed import Made, Summed
from fourfold.inputs.relevance import Relevance
from fourfold.inputs.sampling import Sampling
from fourfold.measure.columns import Inputs
from fourfold.measure.distributed.backend import Dataset, Group, Routed, as_records, has_field
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.ranges import sampling_of
from fourfold.measure.distributed.rows import WHOLE, Rows
from fourfold.measure.distributed.survey import SAMPLE_PER_GROUP
from fourfold.measure.distributed.units import (
    Entries,
    Sums,
    UnitSums,
    added,
    by_scope,
    key_numbers,
    members,
    spread,
)
from fourfold.measure.selection import Selection
from fourfold.metrics.queries import PerQuery, QueryMetric
from fourfold.options import Options
from fourfold.summaries.query_lists import UNEVEN_WEIGHTS, QueryLists, Weighing, why_no_positions
from fourfold.uncertainty.paired import Pairing

# A query is never split, so one may be only a few times the size of a group.
MOST_GROUPS_IN_QUERY = 2


class SummedQueryTask(Summed, QueryTask):
    def __init__(self, selection: Selection, rows: int, queries: int, clustered: bool) -> None:
        super().__init__(selection, rows, Sampling(queries), {}, {})
        self.in_clusters, self.pairings = clustered, {}
        self.variances: dict[str, float] = {}
        self.sizes: dict[str, float] = {}
        self.skips: dict[str, int] = {}

    def variance(self, name: str) -> float:
        return self.variances[name]

    def units(self, name: str) -> float:
        return self.sizes[name]

    def skipped(self) -> dict[str, int]:
        return self.skips


def _in_scopes(group: Group) -> Iterator[tuple[int, Array, Array]]:
    """Each scope's records, and their queries numbered from 0."""
    for scope, records in [
        (WHOLE, group.records),
        *(by_scope(group.records) if has_field(group.records, "scope") else ()),
    ]:
        yield scope, records, key_numbers(records["query"])


def _inspect(group: Group) -> dict[int, Weighing]:
    found = {}
    for scope, records, queries in _in_scopes(group):
        if scope == WHOLE and has_field(group.records, "unit"):
            clusters_of_queries(key_numbers(records["unit"]), queries)
        found[scope] = Weighing.of(sampling_of(records), queries)
    return found


class Lister(NamedTuple):
    """Measures the queries of a group."""

    relevance: Relevance  # of each witness
    metrics: list[QueryMetric]
    models: int
    weighings: dict[int, Weighing]

    def lists(self, scope: int, records: Array, queries: Array) -> Iterator[QueryLists]:
        """For each model. How weights count is decided for the whole scope, and not for these rows alone."""
        relevance, sampling = self.relevance.take(records["truth"]), sampling_of(records)
        weighing = self.weighings.get(scope, Weighing())
        for model in range(self.models):
            yield QueryLists.of_part(relevance, records[f"score{model}"].copy(), queries, sampling, weighing)

    def totals(self, group: Group) -> dict[int, Array]:
        """By model and metric: queries, those skipped, their weight, and the weighted value and no-skill value."""

        def sums(lists: QueryLists, guessed: QueryLists, metric: QueryMetric) -> list[Any]:
            (values, weights), (guesses, _) = lists.measure(metric), guessed.measure(metric)
            return [
                len(values),
                (weights == 0).sum(),
                weights.sum(),
                (weights * values).sum(),
                (weights * guesses).sum(),
            ]

        def of_model(lists: QueryLists) -> list[list[Any]]:
            guessed = lists._replace(lists=lists.lists.shuffled())
            return [sums(lists, guessed, metric) for metric in self.metrics]

        return {part[0]: np.array([*map(of_model, self.lists(*part))]) for part in _in_scopes(group)}

    def entries(self, group: Group, means: dict[int, Array]) -> Iterator[Entries]:
        """Each query's weight, and its weight times its distance from the mean, in its model's slot."""
        for scope, records, queries in _in_scopes(group):
            units = records["unit" if has_field(group.records, "unit") else "query"][members(queries)]
            for model, lists in enumerate(self.lists(scope, records, queries)):
                values, weights = np.array([lists.measure(metric) for metric in self.metrics]).transpose(
                    1, 2, 0
                )
                amounts = np.hstack([weights, weights * (values - means[scope][model])])
                yield Entries(scope, units, np.full(len(units), model), amounts)


def _record_type(sample: Rows, job: Job) -> np.dtype[Any]:
    fields: list[tuple[Any, ...]] = [("query", "u8", (job.coder.query_width,)), ("truth", "i4")]
    fields += [(f"score{model}", dtype) for model, dtype in enumerate(job.coder.dtypes)]
    fields += [("scope", "u2")] * (sample.slices is not None)
    fields += [("weight", "f8")] * (sample.sampling.weights is not None)
    fields += [("count", "f8")] * (sample.sampling.counts is not None)
    fields += [("unit", "u8", (job.coder.unit_width,))] * job.clustered
    return np.dtype(fields)


def _check_query_sizes(sample: Rows, job: Job) -> None:
    assert sample.queries is not None
    hits, limit = np.bincount(key_numbers(sample.queries)).max(), MOST_GROUPS_IN_QUERY * job.group_rows
    rows = int(hits / sample.sampling.rows * job.rows[WHOLE])
    if hits >= SAMPLE_PER_GROUP and rows > limit:
        raise InputError(
            f"One query has about {rows:,} rows, and here a query may have {limit:,}. "
            f"To measure a few large groups, use {option('by')} in place of {option('query')}."
        )


def query_tasks(
    job: Job, made: Sequence[tuple[QueryTask, list[str]]], inputs: Inputs, options: Options
) -> Made:
    (witnessed, notes), sample = made[0], job.sample()
    assert witnessed.source is not None
    job.totals(lambda rows: [np.zeros(rows.sampling.rows, np.uint8)], 1)
    _check_query_sizes(sample, job)
    dtype, groups = _record_type(sample, job), 1 + int(job.rows[WHOLE]) // job.group_rows

    def route(rows: Rows) -> Iterator[Routed]:
        assert rows.queries is not None
        size, weights, counts, _, _ = rows.sampling
        fields = {f"score{model}": scores for model, scores in enumerate(rows.scores)}
        fields |= {"query": rows.queries, "truth": rows.truth, "scope": rows.slices, "unit": rows.units}
        yield spread(rows.queries, groups), as_records(dtype, size, weight=weights, count=counts, **fields)

    with job.batches.shuffle(
        "Gathering the queries", job.each(route), dtype, groups, reused=True
    ) as gathered:
        weighings = {}
        if job.clustered or sample.sampling.weights is not None:
            weighings = gathered.reduce("Checking the queries", _inspect, added) or {}
        selection = witnessed.selection
        if (
            weighings
            and weighings[WHOLE].uneven
            and not why_no_positions(inputs.sampling, witnessed.source.queries)
        ):
            selection, left_out = select_query_metrics(options, UNEVEN_WEIGHTS)
            notes = [*left_out, *notes]
        metrics = [metric for metric in selection.metrics.values() if isinstance(metric, QueryMetric)]
        lister = Lister(witnessed.source.relevance, metrics, len(made), weighings)
        totals = gathered.reduce("Ranking", lister.totals, added) or {}
        with np.errstate(all="ignore"):
            means = {scope: np.nan_to_num(sums[..., 3] / sums[..., 2]) for scope, sums in totals.items()}
        squares = _unit_squares(
            job, gathered, lister, means, int(sum(sums[0, 0, 0] for sums in totals.values()))
        )
    return [
        ([_task(job, selection, s, totals[s][model], squares[s][:, model]) for s in range(job.scopes)], notes)
        for model in range(len(made))
    ]


def _unit_squares(
    job: Job, gathered: Dataset[Group], lister: Lister, means: dict[int, Array], queries: int
) -> dict[int, Array]:
    """By model and metric, the units' squared weights, distances, and differences from the baseline."""

    def read(sums: Sums) -> dict[int, Array]:
        weights, distances = np.split(sums.table(lister.models), 2, axis=2)
        return {sums.scope: np.square([weights, distances, distances - distances[:, :1]]).sum(axis=1)}

    amounts = 2 * len(lister.metrics)
    if job.clustered:
        shape = queries * lister.models, amounts
        return job.unit_sums(gathered, lambda group: lister.entries(group, means), shape, read)
    by_query = UnitSums(job.coder.query_width, job.group_rows)
    return by_query.in_place(gathered, lambda group: [lister.entries(group, means)], amounts, read)


def _task(job: Job, selection: Selection, scope: int, totals: Array, squares: Array) -> SummedQueryTask:
    task = SummedQueryTask(selection, int(job.rows[scope]), int(totals[0, 0]), job.clustered)
    for name, sums, (of_weights, of_distances, of_differences) in zip(
        selection.metrics, totals, squares.T, strict=True
    ):
        _, skipped, weight, value, no_skill = sums
        with np.errstate(all="ignore"):
            size = task.sizes[name] = float(weight**2 / of_weights) if weight else 0.0
            stretch = bessel_factor(size) / weight**2
            task.measured[name] = PerQuery(
                np.array([min(value / weight, 1) if weight else 0.0]), np.array([weight])
            )
            task.no_skill_values[name], task.skips[name] = float(no_skill / weight), int(skipped)
            task.variances[name] = float(of_distances * stretch)
            task.pairings[name] = Pairing(float(of_differences * stretch))
    return task
