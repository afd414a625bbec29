"""Measures means and ratios, of rows or of queries: a pass for their values, and one for how they vary.

A shuffle brings each query's rows together, and the in-memory code ranks those of each bucket.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, product, starmap
from typing import Any, NamedTuple, cast

import numpy as np

from fourfold.arrays import Array, of_group
from fourfold.errors import option
from fourfold.inputs.classes import Relevance
from fourfold.inputs.groups import dot, one_of_each
from fourfold.inputs.sampling import Sampling
from fourfold.measure.distributed.backend import Dataset
from fourfold.measure.distributed.job import (
    Entries,
    Job,
    ModelByGroup,
    Pairing,
    Spreads,
    Sums,
    by_group,
    key_numbers,
)
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.memory.queries import QueryAnswers
from fourfold.measure.plans import query_plan
from fourfold.measure.record import QueryCounts
from fourfold.metrics.classes import support
from fourfold.metrics.means import MeanMetric, Ratio
from fourfold.metrics.queries import QueryMetric
from fourfold.summaries.classes.tallies import PairTally
from fourfold.summaries.query_lists import (
    UNEVEN_WEIGHTS,
    QueryLists,
    QueryTotals,
    Weighing,
    clusters_of_queries,
    why_no_positions,
)
from fourfold.uncertainty.spread import unit_shares
from fourfold.uncertainty.statistic import MeanSpread


class Means(NamedTuple):
    """Some metrics of some models, once their values are known. Arrays are by metric and group."""

    pairing: Pairing
    values: Array
    sizes: Array  # the mean denominators
    wholes: Array  # each group's mass
    clustered: bool

    @property
    def amounts(self) -> int:
        """In each entry."""
        return 4 * len(self.values)

    def entries(
        self, groups: Array | int, units: Array, sampling: Sampling, terms: Sequence[Ratio]
    ) -> Entries:
        """Each row's share times its influence and its denominator, and the squares of those were it independent."""
        found = np.empty((2, len(terms), sampling.rows))
        with np.errstate(all="ignore"):
            for place, (amounts, denominators) in enumerate(terms):
                found[1, place] = 1 if denominators is None else denominators
                found[0, place] = amounts - self.values[place, groups] * found[1, place]
                found[:, place] /= np.where((size := self.sizes[place, groups]) > 0, size, np.inf)
            shares = unit_shares(sampling, self.wholes[groups], self.clustered)
            of_rows = unit_shares(sampling, self.wholes[groups], clustered=False)
            amounts = np.concatenate([found * shares, np.square(found * of_rows)]).reshape(-1, sampling.rows)
        return Entries(groups, units, np.zeros(sampling.rows, int), amounts.T)

    def read(self, sums: Sums) -> dict[int, tuple[Spreads, Array]]:
        influences, shares, *squares = np.split(sums.table(1)[0], 4)
        of_influences, of_shares = np.sum(squares, axis=-1)
        rest = np.array([of_influences, dot(shares, shares), of_shares])
        return {sums.group: (self.pairing.spreads(sums.design, influences, shares), rest)}

    def each(
        self, models: Sequence[ModelByGroup], found: Mapping[int, tuple[Spreads, Array]]
    ) -> Iterator[tuple[int, int, MeanSpread]]:
        """From what was `read`: each metric's place, a group, and how it varies there."""
        for group, (spreads, rest) in found.items():
            for place, own in enumerate(self.pairing.kept(models, group, spreads)):
                yield place, group, MeanSpread(own, *rest[:, place])


def add_means(job: Job, models: Sequence[ModelByGroup]) -> None:
    metrics = [(at, m) for at, own in enumerate(models) for m in own.plan.selection.of_type(MeanMetric)]
    if not metrics:
        return
    wholes, size = job.masses, job.groups

    def terms(rows: CodedBatch) -> list[Ratio]:
        by_model = job.answers(rows)
        return [by_model[model].terms(metric) for model, metric in metrics]

    def totals(rows: CodedBatch) -> Array:
        found, parts = np.zeros((len(metrics), 2, size)), terms(rows)
        for groups in rows.groupings():
            shares = unit_shares(rows.sampling, wholes[groups], clustered=True)
            found += [
                [np.bincount(groups, shares if a is None else shares * a, size) for a in own] for own in parts
            ]
        return found

    def entries(rows: CodedBatch) -> Iterator[Entries]:
        parts = terms(rows)
        return (means.entries(groups, rows.units, rows.sampling, parts) for groups in rows.groupings())

    amounts, sizes = job.reduce(totals).swapaxes(0, 1)
    pairing = Pairing([(model, metric.name) for model, metric in metrics], job.baselines)
    with np.errstate(all="ignore"):
        means = Means(pairing, amounts / sizes, sizes, wholes, job.clustered)
    for place, group, found in means.each(models, job.by_unit(entries, (1, means.amounts), means.read)):
        model, metric = metrics[place]
        own = models[model].groups[group]
        tally = own.summaries_of(0).confusion
        no_skill = metric.no_skill(support(tally.shares)) if isinstance(tally, PairTally) else np.nan
        value, mass = metric.checked(means.values[place, group]), wholes[group] * sizes[place, group]
        own.metrics[metric.name] = found.statistic(metric, value, no_skill, mass)


def _in_groups(rows: CodedBatch) -> Iterator[tuple[int, CodedBatch, Array]]:
    """Each group's rows, and their queries numbered from 0."""
    places = chain(*(by_group(np.arange(len(groups)), groups) for groups in rows.slices))
    for group, own in chain([(WHOLE, rows)], ((group, of_group(rows, at)) for group, at in places)):
        yield group, own, key_numbers(np.asarray(own.queries))


def measure_queries(job: Job, found: list[ModelByGroup]) -> None:
    first, sample, weighing = cast(QueryAnswers, job.models[0]), job.sample, Weighing()
    job.totals(lambda rows: [np.zeros(len(rows.truth), np.uint8)], 1)
    advice = f"To measure a few large groups, use {option('by')} in place of {option('query')}"
    job.refuse_large("query", np.asarray(sample.queries), advice)

    def inspect(rows: CodedBatch) -> Weighing:
        queries = key_numbers(np.asarray(rows.queries))
        if job.clustered:
            clusters_of_queries(key_numbers(rows.units), queries)
        return Weighing.of(rows.sampling, queries)

    example = sample if job.has_design else sample._replace(units=cast(Array, None))
    with job.gathered("Gathering the queries", example) as gathered:
        if job.clustered or sample.weights is not None:
            weighing = gathered.total("Checking the queries", inspect, Weighing.merge)
        if weighing.uneven and not why_no_positions(first.sampling, first.queries):
            plan = query_plan(job.options, UNEVEN_WEIGHTS, graded=first.relevance.grades is not None)
            found[:] = [own._replace(plan=plan) for own in found]
        _add_queries(job, found, gathered, first.relevance, weighing)


def _add_queries(
    job: Job, found: list[ModelByGroup], rows: Dataset[CodedBatch], relevance: Relevance, weighing: Weighing
) -> None:
    """`relevance` is of the representative rows, and `weighing` of all."""
    wanted = found[0].plan.selection.of_type(QueryMetric)

    def ranked(rows: CodedBatch, queries: Array) -> Iterator[tuple[QueryLists, QueryMetric]]:
        grades = relevance.take(rows.truth)
        for scores in rows.scores:
            lists = QueryLists.of_part(grades, np.asarray(scores), queries, rows.sampling, weighing)
            yield from ((lists, metric) for metric in wanted)

    def total(lists: QueryLists, metric: QueryMetric) -> tuple[Any, ...]:
        return lists.queries, lists.empty.sum(), *lists.totals(metric, lists.terms(metric))

    def totals_of(rows: CodedBatch) -> dict[int, Array]:
        return {group: np.array([*starmap(total, ranked(own, at))]) for group, own, at in _in_groups(rows)}

    def entries(rows: CodedBatch) -> Iterator[Entries]:
        for group, own, queries in _in_groups(rows):
            units = (own.queries if own.units is None else own.units)[one_of_each(queries)]
            terms = [lists.terms(metric) for lists, metric in ranked(own, queries)]
            yield means.entries(group, units, Sampling(len(units)), terms)

    sums = rows.total("Ranking", totals_of)
    sizes, empty, *rest = np.array([sums[group] for group in range(job.groups)]).T
    metrics, totals = [*product(range(len(found)), wanted)], QueryTotals(*rest)
    pairing = Pairing([(model, metric.name) for model, metric in metrics], job.baselines)
    with np.errstate(all="ignore"):
        means = Means(pairing, totals.value / totals.weight, totals.weight / sizes, sizes[0], job.clustered)
    if job.has_design:
        spreads = job.by_unit(entries, (sizes[0].sum() / job.entries, means.amounts), means.read, rows)
    else:
        spreads = job.in_place(rows, lambda own: [entries(own)], means.read)
    for model, group in product(found, range(job.groups)):
        model.keep(group, queries=QueryCounts(sizes[0, group].astype(int), empty[0, group].astype(int), {}))
    for place, group, spread in means.each(found, spreads):
        (at, metric), own = metrics[place], of_group(totals, (place, group))
        found[at].groups[group].metrics[metric.name] = own.statistic(metric, spread)
        cast(QueryCounts, found[at].groups[group].queries).skipped[metric.name] = own.skipped.astype(int)
