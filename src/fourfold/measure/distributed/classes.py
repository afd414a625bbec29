"""Measures the predicted labels of many classes: their confusion matrices, and how those vary."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from fourfold.arrays import Array, concatenated, of_group
from fourfold.inputs.classes import true_labels
from fourfold.inputs.groups import group_numbers
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.sampling import pooled
from fourfold.inputs.scores import column_classes, in_class_order, top_classes
from fourfold.measure.distributed.job import Job, ModelByGroup, Totals
from fourfold.measure.distributed.rows import CodedBatch
from fourfold.measure.distributed.units import Entries, Pairing, Spreads, Sums
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import ModelStatistics
from fourfold.metrics import classes as formulas
from fourfold.metrics.catalog import HEADLINE
from fourfold.metrics.means import MeanMetric, Predictions
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.answers import LabelPairs
from fourfold.summaries.classes.naming import Naming
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import ClusterSums, variance_key
from fourfold.uncertainty.differences import Discordance
from fourfold.uncertainty.spread import unit_shares

Tallies: TypeAlias = list[list[PairTally]]  # by model and group


class BatchAnswers(NamedTuple):
    """One model on some rows."""

    true: Array
    predicted: Array
    scores: Array | None  # in the order of the classes
    ties: int


class ClassReader(NamedTuple):
    """How rows turn into one model's answers."""

    model: int
    naming: Naming
    true: Array  # of each representative row
    predicted: Array
    columns: Array | None  # each class's column of scores
    score_type: ScoreType

    @classmethod
    def of(cls, number: int, sample: ClassAnswers, inputs: Inputs) -> ClassReader:
        """`sample` is of the representative rows."""
        rows, scores, columns = sample.labels, inputs.models[number].scores, None
        assert isinstance(rows, LabelPairs)
        if scores is not None and sample.matrix is not None:
            given = column_classes(scores, true_labels(inputs.truth, inputs.classes).found, inputs.classes)
            columns = in_class_order(np.arange(len(given))[None], given, rows.naming.classes)[0]
        return cls(
            number, rows.naming, rows.true.astype(np.int64), rows.predicted, columns, sample.plan.score_type
        )

    def __call__(self, rows: CodedBatch) -> BatchAnswers:
        given, scores = rows.predicted[self.model], rows.scores[self.model]
        scores = None if scores is None or self.columns is None else scores[:, self.columns]
        if given is not None or scores is None:
            # Where answers are counted, a model with scores alone answers alike in every row.
            predicted = self.predicted[rows.truth if given is None else given]
            return BatchAnswers(self.true[rows.truth], predicted, scores, 0)
        top, ties = top_classes(scores, self.naming.classes)
        return BatchAnswers(self.true[rows.truth], top, scores, ties)

    def cells(self, answers: BatchAnswers, groups: Array) -> Array:
        """One number for each row's group, true class and answer."""
        return (
            groups.astype(np.int64) * self.naming.width + answers.true
        ) * self.naming.width + answers.predicted

    def rows(self, rows: CodedBatch) -> Predictions:
        (true, predicted, matrix, _), labels = self(rows), self.naming.classes + self.naming.invalid
        scores = rows.scores[self.model] if matrix is None else matrix
        return Predictions(true, predicted, scores, self.score_type, labels, rows.columns)


class ClassCounts(NamedTuple):
    """Of one model."""

    cells: Array  # those that have rows, rising
    masses: Array
    norms: Array | None
    ties: int
    rights: list[Totals]  # for each baseline: by whether that is right, times 2, plus whether this model is

    def merge(self, other: ClassCounts) -> ClassCounts:
        (cells, masses, norms), rights = (
            concatenated([self[:3], other[:3]]),
            map(Totals.merge, self.rights, other.rights),
        )
        places, cells = group_numbers(cells)
        return ClassCounts(
            cells, *pooled(places, len(cells), masses, norms), self.ties + other.ties, [*rights]
        )

    def entries(self, reader: ClassReader, group: int) -> slice:
        return slice(
            *np.searchsorted(self.cells, np.array([group, group + 1]) * reader.naming.width**2).tolist()
        )

    def tally(self, reader: ClassReader, group: int, rows: int) -> PairTally:
        own = self.entries(reader, group)
        true, predicted = np.divmod(self.cells[own] % reader.naming.width**2, reader.naming.width)
        norms = None if self.norms is None else self.norms[own]
        return PairTally(reader.naming, rows, self.masses[own], true, predicted, norms)


def count_classes(job: Job, readers: list[ClassReader]) -> list[ClassCounts]:
    size, baselines = job.groups, job.baselines

    def read(rows: CodedBatch) -> list[ClassCounts]:
        groupings, found, rights = rows.groupings(), [], []
        for reader in readers:
            answers, parts = reader(rows), []
            for groups in groupings:
                places, cells = group_numbers(reader.cells(answers, groups))
                parts.append((cells, *rows.sampling.totals(places, len(cells))))
            rights.append(right := (answers.true == answers.predicted).view(np.uint8))
            crossed = [
                Totals.of(rows, 2 * rights[n] + right, size, 4) for n in baselines if n <= reader.model
            ]
            found.append(ClassCounts(*concatenated(parts), answers.ties, crossed))
        return found

    counted = job.reduce(read, lambda first, second: [*map(ClassCounts.merge, first, second)])
    job.weigh(counted[0].rights[0])
    return counted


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
