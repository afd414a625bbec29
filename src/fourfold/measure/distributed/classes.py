"""Measures many classes in passes over the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from fourfold.arrays import Array, of_group
from fourfold.measure.distributed.class_counts import ClassCounts, ClassReader, count_classes
from fourfold.measure.distributed.class_scores import add_rankings, add_top_label
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.means import add_means
from fourfold.measure.distributed.rows import CodedBatch
from fourfold.measure.distributed.units import Entries, Sums
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import ModelByGroup, ModelStatistics
from fourfold.metrics.catalog import HEADLINE
from fourfold.metrics.means import MeanMetric
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import ClusterSums, VarianceKey, variance_key
from fourfold.uncertainty.differences import Change, Discordance
from fourfold.uncertainty.spread import Spread, unit_shares

Tallies: TypeAlias = list[list[PairTally]]  # by model and group


def measure_classes(
    job: Job, models: Sequence[ClassAnswers], inputs: Inputs, options: Options
) -> list[ModelByGroup]:
    readers = [ClassReader.of(number, model, inputs) for number, model in enumerate(models)]
    counted = count_classes(job, readers)
    plans = [model.plan._replace(ties=own.ties) for model, own in zip(models, counted, strict=True)]
    tallies = [
        [own.tally(reader, group, rows) for group, rows in enumerate(job.rows.tolist())]
        for reader, own in zip(readers, counted, strict=True)
    ]
    cells, spreads = CellSlots(readers, counted, job.masses, job.clustered), {}
    if job.has_design:
        tallies = _with_grams(job, cells, tallies)
    if job.has_design or (options.interval is not None and readers[1:]):
        spreads = _spreads(job, cells, plans, tallies)

    def of_labels(model: int, group: int) -> ModelStatistics:
        plan, tally, own = plans[model], tallies[model][group], spreads.get((model, group), {})
        if tally.cluster_sums is not None:
            tally.cluster_sums.spreads.update(of_group(own, 0))
        found = ModelStatistics({}, {}, [Summaries(tally, None, plan.average)])
        for metric in _of_labels(plan):
            found.metrics[metric.name] = tally.statistic(metric, plan.average)
            if model and own:
                test = (
                    Discordance.of(*counted[model].rights.within(group)) if metric.test == "mcnemar" else None
                )
                found.changes[metric.name] = Change(
                    of_group(own[variance_key(metric, plan.average)], 1), test
                )
        return found

    found = [
        ModelByGroup(plan, [of_labels(n, group) for group in range(job.groups)])
        for n, plan in enumerate(plans)
    ]
    add_means(job, found, lambda rows: (reader.rows(rows) for reader in readers))
    add_rankings(job, readers, counted, tallies, found, options)
    add_top_label(job, readers, models, found, options)
    return found


def _of_labels(plan: MetricPlan) -> list[Metric]:
    return [
        each
        for each in plan.selection.metrics.values()
        if not (each.of_scores or isinstance(each, MeanMetric))
    ]


class CellSlots:
    """Gives each cell of each model's confusion matrices a slot, in which units sum their shares."""

    def __init__(
        self, readers: list[ClassReader], counted: list[ClassCounts], wholes: Array, clustered: bool
    ) -> None:
        self.readers, self.counted, self._wholes, self._clustered = readers, counted, wholes, clustered
        self._stride = max(len(each.cells) for each in counted)

    def entries(self, rows: CodedBatch) -> Iterator[Entries]:
        for reader, own in zip(self.readers, self.counted, strict=True):
            answers = reader(rows)
            for groups in rows.groupings():
                slots = reader.model * self._stride + np.searchsorted(
                    own.cells, reader.cells(answers, groups)
                )
                shares = unit_shares(rows.sampling, self._wholes[groups], self._clustered)
                yield Entries(groups, rows.units, slots, shares[:, None])

    def of_models(self, sums: Sums) -> Iterator[tuple[Array, Array, Array]]:
        """Each model's entries: their units, their places in its tally of this group, and their shares."""
        owners, slots = np.divmod(sums.slots, self._stride)
        for reader, counted in zip(self.readers, self.counted, strict=True):
            own, first = owners == reader.model, counted.entries(reader, sums.group).start
            yield sums.units[own], slots[own] - first, sums.amounts[own, 0]


def _with_grams(job: Job, cells: CellSlots, tallies: Tallies) -> Tallies:
    """How each class lies in clusters and strata. It takes a pass of its own, since the influences depend on it."""

    def products(whole: PairTally, units: Array, places: Array, shares: Array) -> Array:
        return PairTally(
            whole.naming, len(shares), shares, whole.true[places], whole.predicted[places]
        ).products(units, shares)

    def read(sums: Sums) -> dict[tuple[int, int], tuple[Array, ...]]:
        found: dict[tuple[int, int], tuple[Array, ...]] = {}
        for model, (units, places, shares) in enumerate(cells.of_models(sums)):
            whole, masses = tallies[model][sums.group], np.bincount(units, shares)
            found[model, sums.group] = products(whole, units, places, shares), masses @ masses
            if strata := sums.design.strata:
                (stretched, codes, pulled), size = sums.design.in_strata(shares, units), len(whole.masses)
                totals = np.bincount(codes * size + places, pulled, len(strata.sizes) * size)
                found[model, sums.group] += products(whole, units, places, stretched), totals
        return found

    def completed(model: int, group: int) -> PairTally:
        whole, (grams, squares, *of_strata), within = tallies[model][group], found[model, group], None
        if of_strata:
            stretched, totals = of_strata
            codes, places = np.divmod(np.arange(len(totals)), len(whole.masses))
            within = stretched - products(whole, codes, places, totals)
        return replace(whole, cluster_sums=ClusterSums(job.clustered, grams, within, 1 / squares, {}))

    found = job.by_unit(cells.entries, (len(tallies), 1), read)
    return [[completed(model, group) for group in range(job.groups)] for model in range(len(tallies))]


def _spreads(
    job: Job, cells: CellSlots, plans: list[MetricPlan], tallies: Tallies
) -> dict[tuple[int, int], dict[VarianceKey, Spread]]:
    """By model and group: how each metric of labels varies, and then its difference from the baseline."""
    has_design = job.has_design

    def of_cells(plan: MetricPlan, tally: PairTally) -> dict[VarianceKey, Array]:
        wanted = [(metric, plan.average) for metric in _of_labels(plan)]
        # Other averages are worked out later from the tally, which cannot know how its units vary.
        wanted += [(metric, average) for metric in HEADLINE for average in tally.averages if has_design]
        return {variance_key(*each): tally.linearized(*each).influence for each in wanted}

    def read(sums: Sums) -> dict[tuple[int, int], dict[VarianceKey, Spread]]:
        found: dict[tuple[int, int], dict[VarianceKey, Spread]] = {}
        baseline: dict[VarianceKey, Array] = {}
        for model, (units, places, shares) in enumerate(cells.of_models(sums)):
            masses, own = np.bincount(units, shares), {}
            for key, influence in influences[model][sums.group].items():
                totals = np.bincount(units, shares * influence[places])
                own[key] = sums.design.spread(
                    np.array([totals, totals - baseline.setdefault(key, totals)]), masses
                )
            found[model, sums.group] = own
        return found

    influences = [
        [of_cells(plan, tally) for tally in each] for plan, each in zip(plans, tallies, strict=True)
    ]
    return job.by_unit(cells.entries, (len(plans), 1), read)
