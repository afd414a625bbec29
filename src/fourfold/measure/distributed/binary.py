"""Measures two classes in passes over the rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, of_group
from fourfold.inputs.classes import binary_calls
from fourfold.inputs.labels import rows_with
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import reaches
from fourfold.inputs.scores import chance_of_positive
from fourfold.measure.distributed import measuring
from fourfold.measure.distributed.job import Job, Totals
from fourfold.measure.distributed.means import add_means
from fourfold.measure.distributed.measuring import Sketcher
from fourfold.measure.distributed.ranges import BinaryProblem
from fourfold.measure.distributed.rankings import Key, Rankings
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.distributed.units import Entries, Sums
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import ModelByGroup, ModelStatistics
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.means import Predictions
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.binary.tally import cell_codes, of_cells
from fourfold.summaries.bundle import SketchedRanking, Summaries
from fourfold.uncertainty.differences import Change, table_changes
from fourfold.uncertainty.influence import missed_in_ranking
from fourfold.uncertainty.spread import Spread, gram, table_spreads, unit_shares
from fourfold.uncertainty.statistic import table_statistics
from fourfold.uncertainty.tables import Sizes


class Calls(ABC):
    """How rows turn into the cells of each model's table, and into its ranking."""

    @abstractmethod
    def models(self, rows: CodedBatch) -> Iterator[Predictions]: ...

    def cells(self, rows: CodedBatch) -> Iterator[Array]:
        return (cell_codes(own.truth, np.asarray(own.predicted)) for own in self.models(rows))

    def joint_cells(self, rows: CodedBatch) -> Iterator[Array]:
        """Each model's cells beside the baseline's."""
        cells = list(self.cells(rows))
        return (4 * cells[0] + own for own in cells)

    def problems(self, rows: CodedBatch) -> Iterator[BinaryProblem]:
        numbers = count()
        for own in self.models(rows):
            if own.scores is not None:
                yield BinaryProblem(next(numbers), own.truth, own.scores, own.score_type)


@dataclass(frozen=True)
class BinaryCalls(Calls):
    truth: Array  # of each representative row
    # For each model with predicted labels, each such row's call if the truth is negative and if it is positive
    answers: list[Array | None]
    thresholds: list[float | None]
    score_types: list[ScoreType]  # as they were stated

    @classmethod
    def of(cls, models: Sequence[BinaryAnswers], inputs: Inputs) -> BinaryCalls:
        answers: list[Array | None] = []
        for model, columns in zip(models, inputs.models, strict=True):
            says = (rows_with(columns.predicted, label)[:, None] for label in model.plan.labels)
            answers.append(
                None if columns.predicted is None else binary_calls(np.arange(2), *says).view(np.uint8)
            )
        thresholds = [model.plan.threshold for model in models]
        return cls(models[0].truth, answers, thresholds, [each.score_type for each in inputs.readings])

    def models(self, rows: CodedBatch) -> Iterator[Predictions]:
        truth = self.truth[rows.truth]
        by_model = zip(
            self.answers, self.thresholds, self.score_types, rows.predicted, rows.scores, strict=True
        )
        for answers, threshold, score_type, predicted, scores in by_model:
            called = np.zeros_like(truth)
            if answers is not None:
                called = answers[predicted, truth]
            elif threshold is not None and scores is not None:
                called = reaches(scores, threshold, score_type).view(np.uint8)
            if score_type is ScoreType.CONFIDENCE and scores is not None:
                scores, score_type = chance_of_positive(scores, called), ScoreType.PROBABILITY
            yield Predictions(truth, called, scores, score_type, (), rows.columns)


def measure_binary(
    job: Job, models: Sequence[BinaryAnswers], inputs: Inputs, options: Options
) -> list[ModelByGroup]:
    scored = [number for number, model in enumerate(models) if model.scores is not None]
    calls = BinaryCalls.of(models, inputs)
    found = measure_calls(job, calls, [model.plan for model in models], scored, options)
    add_means(job, found, calls.models)
    return found


def measure_calls(
    job: Job, calls: Calls, plans: Sequence[MetricPlan], scored: Sequence[int], options: Options
) -> list[ModelByGroup]:
    """`scored` lists the models that have scores."""
    joints = job.totals(calls.joint_cells, 16)
    job.weights = joints[0].weight_range(plans[0].labels)
    sums = _cluster_sums(job, calls, joints, plans) if job.has_design else {}
    found = [
        ModelByGroup(
            plan,
            [_counted(job, plans, n, joints[n], group, sums.get((n, group))) for group in range(job.groups)],
        )
        for n, plan in enumerate(plans)
    ]
    if scored:
        # Score metrics are paired only if the baseline has them.
        paired = options.interval is not None and scored[0] == 0 and len(scored) > 1
        with_units = paired or (job.has_design and options.interval is not None)
        with job.rankings(calls.problems, with_units) as rankings:
            _add_scores(job, rankings, calls, [found[number] for number in scored], options, with_units)
    return found


def _shared(plans: Sequence[MetricPlan], model: int) -> list[tuple[CountMetric, CountMetric]]:
    """The count metrics that a challenger shares with the baseline, as each has them."""
    firsts = {metric.name: metric for metric in plans[0].selection.of_type(CountMetric) if model}
    return [
        (firsts[own.name], own) for own in plans[model].selection.of_type(CountMetric) if own.name in firsts
    ]


class TableInClusters(NamedTuple):
    """Of one model in one group. Those of other clusters add."""

    gram: Array
    spreads: dict[str, Spread]
    changes: dict[str, Spread]  # from the baseline


def _cluster_sums(
    job: Job, calls: Calls, joints: Sequence[Totals], plans: Sequence[MetricPlan]
) -> dict[tuple[int, int], TableInClusters]:
    """By model and group."""
    models, wholes = len(plans), job.masses
    metrics = [[[each] for each in plan.selection.of_type(CountMetric)] for plan in plans]
    shared = [_shared(plans, model) for model in range(models)]
    shares = np.array([joint.masses.reshape(-1, 4, 4).sum(axis=1) / wholes[:, None] for joint in joints])

    def read(sums: Sums) -> dict[tuple[int, int], TableInClusters]:
        group, by_cell = sums.group, sums.table(4 * models).reshape(models, 4, -1)
        return {
            (model, group): TableInClusters(
                gram(by_cell[model]),
                table_spreads(own, shares[[model], group], by_cell[[model]], sums.design),
                table_spreads(shared[model], shares[[0, model], group], by_cell[[0, model]], sums.design),
            )
            for model, own in enumerate(metrics)
        }

    def entries(rows: CodedBatch) -> Iterator[Entries]:
        for model, cells in enumerate(calls.cells(rows)):
            for groups in rows.groupings():
                amounts = unit_shares(rows.sampling, wholes[groups], clustered=True)
                yield Entries(groups, rows.units, 4 * model + cells.astype(int), amounts[:, None])

    return job.by_unit(entries, (models, 1), read)


def _counted(
    job: Job,
    plans: Sequence[MetricPlan],
    model: int,
    joint: Totals,
    group: int,
    clusters: TableInClusters | None,
) -> ModelStatistics:
    """The metrics of the table."""
    plan, (masses, norms) = plans[model], joint.within(group)
    own_norms = None if norms is None else np.hypot.reduce(norms.reshape(4, 4))
    tally = of_cells(masses.reshape(4, 4).sum(axis=0), own_norms, int(job.rows[group]), plan.labels)
    if clusters and job.clustered:
        tally = tally._replace(known_gram=clusters.gram, squares=tally.gram.diagonal())
    metrics, tables = plan.selection.of_type(CountMetric), tally.tables
    return ModelStatistics(
        table_statistics(metrics, tables, clusters.spreads if clusters else None),
        table_changes(_shared(plans, model), masses, norms, clusters.changes if clusters else {}),
        [Summaries(tally if plan.has_predictions else None)],
        tables,
    )


def _add_scores(
    job: Job,
    rankings: Rankings,
    calls: Calls,
    scored: list[ModelByGroup],
    options: Options,
    with_units: bool,
) -> None:
    """Each of these models is one of the binary problems that are ranked."""
    counted = {
        (problem, group): own
        for problem, model in enumerate(scored)
        for group, own in enumerate(model.groups)
    }
    tables = {key: own.tables for key, own in counted.items() if own.tables}
    sizes = {key: own.sizes for key, own in tables.items()}
    metrics = {
        (problem, group): scored[problem].plan.selection.of_type(ScoreMetric) for problem, group in counted
    }
    sketcher = Sketcher({problem: model.plan.threshold for problem, model in enumerate(scored)})
    terms, outlines = measuring.first_pass(rankings, metrics, sketcher.outline)
    sketcher.plan(outlines, rows := int(job.rows[WHOLE]))
    by_rows = options.interval is not None
    wanted = terms if by_rows else {key: [] for key in sketcher.keys}
    of_rows, bands = measuring.second_pass(rankings, wanted, sizes, sketcher.count)
    sketches = sketcher.finish(job, calls.problems, bands, tables[0, WHOLE].cells.sum(), options.level)
    names = list(dict.fromkeys(found.metric.name for each in terms.values() for found in each))
    spreads = _spreads(job, rankings, terms, sizes, names, len(scored)) if with_units and names else {}
    for (problem, group), own in counted.items():
        key = problem, group
        for number, found in enumerate(terms[key]):
            name, sums, spread = found.metric.name, of_rows[key][0][number] if by_rows else None, None
            if spreads:
                spread, change = (
                    of_group(spreads[group], (side, problem, names.index(name))) for side in (0, 1)
                )
                own.changes[name] = Change(change)
            weights = missed_in_ranking(sizes[key], of_rows[key][1] if by_rows else ())
            own.metrics[name] = found.statistic(sizes[key], tables[key].cells.sum(), sums, weights, spread)
        if group == WHOLE:
            dtype, labels = rankings.sorter.layout.dtypes[problem], scored[problem].plan.labels
            ranking = SketchedRanking(sketches[problem], dtype, rows, labels)
            own.summaries[0] = own.summaries_of(0)._replace(ranking=ranking)


def _spreads(
    job: Job,
    rankings: Rankings,
    terms: measuring.TermsByRanking,
    sizes: dict[Key, Sizes],
    names: list[str],
    problems: int,
) -> dict[int, Spread]:
    """By group, the `spreads_of_models` of each named metric."""
    amounts = names + [measuring.SHARE] * job.clustered

    def read(sums: Sums) -> dict[int, Spread]:
        both = np.add(*measuring.by_class(sums, problems))
        return {sums.group: sums.design.of_models(both, both[0, -1])}

    entries = measuring.influence_entries(job, rankings, terms, sizes, amounts)
    return job.unit_sums(rankings.buckets, entries, (job.entries * problems, len(amounts)), read)
