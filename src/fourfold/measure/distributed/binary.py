"""Measures two classes in passes over the rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.binary import binary_calls
from fourfold.inputs.labels import rows_with
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import reaches
from fourfold.inputs.score_reading import chance_of_positive
from fourfold.measure.assembly import table_squares, table_statistics, unit_pairing
from fourfold.measure.distributed import measuring
from fourfold.measure.distributed.job import Job, Totals
from fourfold.measure.distributed.ranges import Layer
from fourfold.measure.distributed.rankings import Key, Rankings
from fourfold.measure.distributed.rows import WHOLE, BatchRows
from fourfold.measure.distributed.sketching import Sketcher
from fourfold.measure.distributed.units import Entries, Sums
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.plans import Plan
from fourfold.measure.record import ModelInScopes, ModelStatistics
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.binary.tally import cell_codes, of_cells
from fourfold.summaries.bundle import SketchedRanking, Summaries
from fourfold.uncertainty.clusters import unit_squares
from fourfold.uncertainty.paired import paired_tables
from fourfold.uncertainty.tables import Sizes
from fourfold.uncertainty.units import gram, unit_shares


class ModelRows(NamedTuple):
    truth: Array
    called: Array
    scores: Array | None
    score_type: ScoreType


class Calls(ABC):
    """How rows turn into the cells of each model's table, and into its ranking."""

    @abstractmethod
    def models(self, rows: BatchRows) -> Iterator[ModelRows]: ...

    def cells(self, rows: BatchRows) -> Iterator[Array]:
        return (cell_codes(own.truth, own.called) for own in self.models(rows))

    def joint_cells(self, rows: BatchRows) -> Iterator[Array]:
        """Each model's cells beside the baseline's."""
        cells = list(self.cells(rows))
        return (4 * cells[0] + own for own in cells)

    def layers(self, rows: BatchRows) -> Iterator[Layer]:
        numbers = count()
        for truth, _, scores, score_type in self.models(rows):
            if scores is not None:
                yield Layer(next(numbers), truth, scores, score_type)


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

    def models(self, rows: BatchRows) -> Iterator[ModelRows]:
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
                yield ModelRows(truth, called, chance_of_positive(scores, called), ScoreType.PROBABILITY)
            else:
                yield ModelRows(truth, called, scores, score_type)


def measure_binary(
    job: Job, models: Sequence[BinaryAnswers], inputs: Inputs, options: Options
) -> list[ModelInScopes]:
    scored = [number for number, model in enumerate(models) if model.scores is not None]
    return measure_calls(
        job, BinaryCalls.of(models, inputs), [model.plan for model in models], scored, options
    )


def measure_calls(
    job: Job, calls: Calls, plans: Sequence[Plan], scored: Sequence[int], options: Options
) -> list[ModelInScopes]:
    """`scored` lists the models that have scores."""
    joints = job.totals(calls.joint_cells, 16)
    sums = _cluster_sums(job, calls, joints, plans) if job.clustered else {}
    found = [
        ModelInScopes(plan, [_counted(job, plan, n, joints[n], scope, sums) for scope in range(job.scopes)])
        for n, plan in enumerate(plans)
    ]
    if scored:
        # Score metrics are paired only if the baseline has them.
        paired = options.interval is not None and scored[0] == 0 and len(scored) > 1
        with_units = paired or (job.clustered and options.interval is not None)
        with job.rankings(calls.layers, with_units) as rankings:
            ranked = _with_scores(
                job, rankings, calls, [found[number] for number in scored], options, with_units
            )
        for number, model in zip(scored, ranked, strict=True):
            found[number] = model
    return found


def _cluster_sums(
    job: Job, calls: Calls, joints: Sequence[Totals], plans: Sequence[Plan]
) -> dict[Hashable, Array]:
    """By scope, the Gram matrix of the clusters' shares in all models' cells.

    By scope, model, metric and whether it is of the difference from the baseline, the `table_squares`.
    """
    models, wholes = len(plans), joints[0].masses.sum(axis=1)
    metrics = [plan.selection.of_type(CountMetric) for plan in plans]
    shares = np.array([joint.masses.reshape(-1, 4, 4).sum(axis=1) / wholes[:, None] for joint in joints])

    def read(sums: Sums) -> dict[Hashable, Array]:
        scope, by_cell = sums.scope, sums.table(4 * models)[:, 0]
        found: dict[Hashable, Array] = {scope: gram(by_cell)}
        for model, own in enumerate(metrics):
            for chosen in [[model], [0, model]][: 1 + bool(model)]:
                squares = table_squares(own, shares[chosen, scope], by_cell.reshape(models, 4, -1)[chosen])
                found |= {(scope, model, name, len(chosen) > 1): each for name, each in squares.items()}
        return found

    def entries(rows: BatchRows) -> Iterator[Entries]:
        for model, cells in enumerate(calls.cells(rows)):
            for scopes in rows.scopings():
                amounts = unit_shares(rows.sampling, wholes[scopes], clustered=True)
                yield Entries(scopes, rows.units, 4 * model + cells.astype(int), amounts[:, None])

    return job.by_unit(entries, (models, 1), read)


def _counted(
    job: Job, plan: Plan, model: int, joint: Totals, scope: int, sums: dict[Hashable, Array]
) -> ModelStatistics:
    """All but the metrics of scores."""
    masses, norms = joint.within(scope)
    own_norms = None if norms is None else np.hypot.reduce(norms.reshape(4, 4))
    tally, both = (
        of_cells(masses.reshape(4, 4).sum(axis=0), own_norms, int(job.rows[scope]), plan.labels),
        None,
    )
    if sums:
        cells = [*range(4), *range(4 * model, 4 * model + 4)]
        both = sums[scope][np.ix_(cells, cells)]
        tally = tally._replace(known_gram=both[4:, 4:], squares=tally.gram.diagonal())
    metrics, tables = plan.selection.of_type(CountMetric), tally.tables
    own, changes = (
        {m.name: sums[key] for m in metrics if (key := (scope, model, m.name, paired)) in sums}
        for paired in (False, True)
    )
    paired = paired_tables(metrics, masses, norms, both, changes) if model else {}
    summaries = Summaries(tally if plan.has_predictions else None)
    return ModelStatistics(table_statistics(metrics, tables, tables.sizes, own), paired, [summaries], tables)


def _with_scores(
    job: Job,
    rankings: Rankings,
    calls: Calls,
    scored: list[ModelInScopes],
    options: Options,
    with_units: bool,
) -> list[ModelInScopes]:
    """Each of these models is a layer of the rankings."""
    counted = {
        (layer, scope): own for layer, model in enumerate(scored) for scope, own in enumerate(model.scopes)
    }
    tables = {key: own.tables for key, own in counted.items() if own.tables}
    sizes, masses = (
        {key: own.sizes for key, own in tables.items()},
        {key: own.cells.sum() for key, own in tables.items()},
    )
    metrics = {(layer, scope): scored[layer].plan.selection.of_type(ScoreMetric) for layer, scope in counted}
    sketcher, rows = (
        Sketcher({layer: model.plan.threshold for layer, model in enumerate(scored)}),
        int(job.rows[WHOLE]),
    )
    terms, outlines = measuring.first_pass(rankings, metrics, sketcher.outline)
    sketcher.plan(outlines, rows)
    by_rows = options.interval is not None
    wanted = terms if by_rows else {key: [] for key in sketcher.keys}
    of_rows, bands = measuring.second_pass(rankings, wanted, sizes, sketcher.count)
    sketches = sketcher.finish(job, calls.layers, bands, masses[0, WHOLE], options.level)
    of_units = _unit_variances(job, rankings, terms, sizes, len(scored)) if with_units else {}

    def completed(key: Key) -> ModelStatistics:
        (layer, scope), own = key, counted[key]
        statistics, paired, summaries = dict(own.metrics), dict(own.paired), own.summaries_of(0)
        for number, found in enumerate(terms[key]):
            name, variances = found.metric.name, of_rows[key][number] if by_rows else None
            squares = of_units[key][name] if with_units else None
            statistics[name] = found.statistic(
                sizes[key], masses[key], variances, None if squares is None else squares[:, 0]
            )
            if squares is not None:
                paired[name] = unit_pairing(squares[:, 1], statistics[name])
        if scope == WHOLE:
            dtype, labels = rankings.sorter.layout.dtypes[layer], scored[layer].plan.labels
            summaries = summaries._replace(ranking=SketchedRanking(sketches[layer], dtype, rows, labels))
        return own._replace(metrics=statistics, paired=paired, summaries=[summaries])

    return [
        model._replace(scopes=[completed((layer, scope)) for scope in range(job.scopes)])
        for layer, model in enumerate(scored)
    ]


def _unit_variances(
    job: Job, rankings: Rankings, terms: measuring.TermsByRanking, sizes: dict[Key, Sizes], layers: int
) -> dict[Key, dict[str, Array]]:
    """For each metric: the `unit_squares` of it, and of its difference from the first layer's."""
    if not (names := list(dict.fromkeys(found.metric.name for each in terms.values() for found in each))):
        return {}

    clustered = job.clustered
    amounts = names + [measuring.SHARE] * clustered

    def read(sums: Sums) -> dict[int, Array]:
        both = np.add(*measuring.by_class(sums, layers))
        return {
            sums.scope: unit_squares(np.array([both, both - both[:1]]), both[0, -1] if clustered else None)
        }

    entries = measuring.influence_entries(job, rankings, terms, sizes, amounts)
    found = job.unit_sums(rankings.groups, entries, (job.entries * layers, len(amounts)), read)
    return {
        (layer, scope): {name: found[scope][..., layer, n] for n, name in enumerate(names)}
        for layer, scope in terms
    }
