"""Measures means and ratios: one pass for their values, and one for how they and their differences vary."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, of_group
from fourfold.inputs.groups import dot
from fourfold.inputs.sampling import Sampling
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.rows import CodedBatch
from fourfold.measure.distributed.units import Entries, Sums
from fourfold.measure.record import ModelByGroup
from fourfold.metrics.classes import support
from fourfold.metrics.means import MeanMetric, Predictions, Ratio
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.uncertainty.differences import Change
from fourfold.uncertainty.spread import Spread, unit_shares
from fourfold.uncertainty.statistic import MeanSpread, Statistic


class Means(NamedTuple):
    """Some metrics of some models, once their values are known. Arrays are by metric and group."""

    metrics: list[tuple[int, MeanMetric]]  # each with its model's number
    values: Array
    sizes: Array  # the mean denominators
    wholes: Array  # each group's mass
    clustered: bool

    @property
    def amounts(self) -> int:
        """In each entry."""
        return 4 * len(self.metrics)

    @property
    def _baselines(self) -> list[int]:
        """The place of each metric among the first model's, or else its own."""
        firsts = {metric.name: place for place, (model, metric) in enumerate(self.metrics) if not model}
        return [firsts.get(metric.name, place) for place, (_, metric) in enumerate(self.metrics)]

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

    def read(self, sums: Sums) -> dict[int, tuple[MeanSpread, Spread]]:
        influences, shares, *squares = np.split(sums.table(1)[0], 4)
        firsts, (of_influences, of_shares) = self._baselines, np.sum(squares, axis=-1)
        found = MeanSpread(
            sums.design.spread(influences, shares), of_influences, dot(shares, shares), of_shares
        )
        return {
            sums.group: (
                found,
                sums.design.spread(influences - influences[firsts], (shares + shares[firsts]) / 2),
            )
        }

    def add_to(
        self,
        models: Sequence[ModelByGroup],
        found: Mapping[int, tuple[MeanSpread, Spread]],
        statistic: Callable[[int, int, MeanSpread], Statistic],
    ) -> None:
        """`found` is what was `read`, and `statistic` takes a metric's place, a group and how it varies there."""
        for place, ((model, metric), first) in enumerate(zip(self.metrics, self._baselines, strict=True)):
            for group, own in enumerate(models[model].groups):
                varying, change = of_group(found[group], place)
                own.metrics[metric.name] = statistic(place, group, varying)
                if first != place:
                    own.changes[metric.name] = Change(change)


def add_means(
    job: Job, models: Sequence[ModelByGroup], rows_of: Callable[[CodedBatch], Iterable[Predictions]]
) -> None:
    """`rows_of` gives each model's answers."""
    metrics = [
        (n, metric) for n, own in enumerate(models) for metric in own.plan.selection.of_type(MeanMetric)
    ]
    if not metrics:
        return
    wholes, size = job.masses, job.groups

    def terms(rows: CodedBatch) -> list[Ratio]:
        by_model = [*rows_of(rows)]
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

    def statistic(place: int, group: int, found: MeanSpread) -> Statistic:
        model, metric = metrics[place]
        tally = models[model].groups[group].summaries_of(0).confusion
        no_skill = metric.no_skill(support(tally.shares)) if isinstance(tally, PairTally) else np.nan
        value, mass = metric.checked(means.values[place, group]), wholes[group] * sizes[place, group]
        return found.statistic(metric, value, no_skill, mass)

    amounts, sizes = job.reduce(totals, lambda first, second: first + second).swapaxes(0, 1)
    with np.errstate(all="ignore"):
        means = Means(metrics, amounts / sizes, sizes, wholes, job.clustered)
    means.add_to(models, job.by_unit(entries, (1, means.amounts), means.read), statistic)
