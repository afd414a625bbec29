"""Measures means and ratios: one pass for their values, and one for how they and their differences vary."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import dot
from fourfold.inputs.sampling import Sampling
from fourfold.measure.distributed.job import Calls, Job, ModelByGroup
from fourfold.measure.distributed.rows import CodedBatch
from fourfold.measure.distributed.units import Entries, Pairing, Spreads, Sums
from fourfold.metrics.classes import support
from fourfold.metrics.means import MeanMetric, Ratio
from fourfold.summaries.classes.pair_tally import PairTally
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
            shares, of_rows = (
                unit_shares(sampling, self.wholes[groups], each) for each in (self.clustered, False)
            )
            amounts = np.concatenate([found * shares, np.square(found * of_rows)]).reshape(-1, sampling.rows)
        return Entries(groups, units, np.zeros(sampling.rows, int), amounts.T)

    def read(self, sums: Sums) -> dict[int, tuple[Spreads, Array]]:
        influences, shares, *squares = np.split(sums.table(1)[0], 4)
        of_influences, of_shares = np.sum(squares, axis=-1)
        rest = np.array([of_influences, dot(shares, shares), of_shares])
        return {sums.group: (self.pairing.spreads(sums.design, influences, shares), rest)}

    def each(
        self, job: Job, found: Mapping[int, tuple[Spreads, Array]]
    ) -> Iterator[tuple[int, int, MeanSpread]]:
        """From what was `read`: each metric's place, a group, and how it varies there."""
        for group, (spreads, rest) in found.items():
            for place, own in enumerate(job.keep_changes(self.pairing, group, spreads)):
                yield place, group, MeanSpread(own, *rest[:, place])


def add_means(job: Job, models: Sequence[ModelByGroup], calls: Calls) -> None:
    metrics = [
        (n, metric) for n, own in enumerate(models) for metric in own.plan.selection.of_type(MeanMetric)
    ]
    if not metrics:
        return
    wholes, size = job.masses, job.groups

    def terms(rows: CodedBatch) -> list[Ratio]:
        by_model = [*calls(rows)]
        return [metric.terms(by_model[model]) for model, metric in metrics]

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

    amounts, sizes = job.reduce(totals, lambda first, second: first + second).swapaxes(0, 1)
    pairing = Pairing([(model, metric.name) for model, metric in metrics], job.baselines)
    with np.errstate(all="ignore"):
        means = Means(pairing, amounts / sizes, sizes, wholes, job.clustered)
    for place, group, found in means.each(job, job.by_unit(entries, (1, means.amounts), means.read)):
        model, metric = metrics[place]
        own = models[model].groups[group]
        tally = own.summaries_of(0).confusion
        no_skill = metric.no_skill(support(tally.shares)) if isinstance(tally, PairTally) else np.nan
        value, mass = metric.checked(means.values[place, group]), wholes[group] * sizes[place, group]
        own.metrics[metric.name] = found.statistic(metric, value, no_skill, mass)
