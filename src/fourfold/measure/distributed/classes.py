"""Measures many classes in passes over the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from fourfold.arrays import Array, of_group
from fourfold.measure.distributed.class_counts import ClassCounts, ClassReader, Tallies, count_classes
from fourfold.measure.distributed.job import Job, ModelByGroup, Totals
from fourfold.measure.distributed.rows import CodedBatch
from fourfold.measure.distributed.units import Entries, Pairing, Spreads, Sums
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import ModelStatistics
from fourfold.metrics import classes as formulas
from fourfold.metrics.catalog import HEADLINE
from fourfold.metrics.means import MeanMetric
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import ClusterSums, variance_key
from fourfold.uncertainty.differences import Discordance
from fourfold.uncertainty.spread import unit_shares


def measure_labels(
    job: Job, readers: list[ClassReader], models: Sequence[ClassAnswers], options: Options
) -> tuple[list[ModelByGroup], Tallies, Totals]:
    """The metrics of predicted labels, with the tallies behind them and each group's totals."""
    counted = count_classes(job, readers)
    found = [
        ModelByGroup(model.plan._replace(ties=own.ties), [])
        for model, own in zip(models, counted, strict=True)
    ]
    tallies = [
        [own.tally(reader, group, rows) for group, rows in enumerate(job.rows.tolist())]
        for reader, own in zip(readers, counted, strict=True)
    ]
    cells = CellSlots(readers, counted, job.masses, job.clustered)
    if job.has_design:
        tallies = _with_grams(job, cells, tallies)
    if job.has_design or (options.interval is not None and readers[1:]):
        _add_spreads(job, cells, [model.plan for model in found], tallies)
    for (plan, groups), own in zip(found, tallies, strict=True):
        for tally in own:
            metrics = {metric.name: tally.statistic(metric, plan.average) for metric in _of_labels(plan)}
            groups.append(ModelStatistics(metrics, {}, [Summaries(tally, None, plan.average)]))
    for (baseline, model, group), changes in job.changes.items():
        test = Discordance.of(*counted[model].rights[baseline].within(group))
        for name in (name for name in changes if found[model].plan.selection.metrics[name].test == "mcnemar"):
            changes[name] = changes[name]._replace(discordance=test)
    return found, tallies, counted[0].rights[0]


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


def _add_spreads(job: Job, cells: CellSlots, plans: list[MetricPlan], tallies: Tallies) -> None:
    """How each metric of labels varies, and its differences."""
    wanted = [
        (model, metric, plan.average) for model, plan in enumerate(plans) for metric in _of_labels(plan)
    ]
    pairing = Pairing([(model, metric.name) for model, metric, _ in wanted], job.baselines)
    if job.has_design:
        # Other averages are worked out later from the tally, which cannot know how its units vary.
        wanted += product(range(len(plans)), HEADLINE, formulas.AVERAGES)
    influences = [
        [tallies[model][group].linearized(metric, average).influence for model, metric, average in wanted]
        for group in range(job.groups)
    ]

    def read(sums: Sums) -> dict[int, Spreads]:
        by_model, totals = [*cells.of_models(sums)], np.empty((len(wanted), sums.units[-1] + 1))
        for row, (model, *_), influence in zip(totals, wanted, influences[sums.group], strict=True):
            units, places, shares = by_model[model]
            row[:] = np.bincount(units, shares * influence[places])
        return {sums.group: pairing.spreads(sums.design, totals, np.bincount(*by_model[0][::2]))}

    for group, found in job.by_unit(cells.entries, (len(plans), 1), read).items():
        job.keep_changes(pairing, group, found)
        for row, (model, metric, average) in enumerate(wanted):
            if kept := tallies[model][group].cluster_sums:
                kept.spreads[variance_key(metric, average)] = of_group(found[0], row)
