"""Measures two classes in passes over the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, repeat
from typing import TypeAlias

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.classes import binary_calls
from fourfold.inputs.labels import rows_with
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import reaches
from fourfold.inputs.scores import chance_of_positive
from fourfold.measure.distributed.job import Calls, Job, ModelByGroup
from fourfold.measure.distributed.means import add_means
from fourfold.measure.distributed.measuring import SHARE, RankedProblems
from fourfold.measure.distributed.rankings import BinaryProblem
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.distributed.units import Entries, Pairing, Spreads, Sums
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import ModelStatistics
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.means import Predictions
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.binary.tally import cell_codes, of_cells
from fourfold.summaries.bundle import SketchedRanking, Summaries
from fourfold.uncertainty.differences import table_changes
from fourfold.uncertainty.influence import missed_in_ranking
from fourfold.uncertainty.spread import Spread, gram, table_spreads, unit_shares
from fourfold.uncertainty.statistic import table_statistics

Models: TypeAlias = tuple[int, ...]  # one, or a baseline and a challenger


@dataclass(frozen=True)
class BinaryCalls:
    """How rows turn into each model's answers."""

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

    def __call__(self, rows: CodedBatch) -> Iterator[Predictions]:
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


def binary_problems(calls: Calls, rows: CodedBatch) -> Iterator[BinaryProblem]:
    """One for each model that has scores."""
    numbers = count()
    for own in calls(rows):
        if own.scores is not None:
            yield BinaryProblem(next(numbers), own.truth, own.scores, own.score_type)


def _cells(calls: Calls, rows: CodedBatch) -> list[Array]:
    return [cell_codes(own.truth, np.asarray(own.predicted)) for own in calls(rows)]


def measure_binary(
    job: Job, models: Sequence[BinaryAnswers], inputs: Inputs, options: Options
) -> list[ModelByGroup]:
    calls = BinaryCalls.of(models, inputs)
    found = measure_tables(job, calls, [model.plan for model in models])
    add_scores(job, calls, {n: own for n, own in enumerate(found) if models[n].scores is not None}, options)
    add_means(job, found, calls)
    return found


def measure_tables(job: Job, calls: Calls, plans: Sequence[MetricPlan]) -> list[ModelByGroup]:
    """The count metrics. Of each pair of models, the table of one is crossed with that of the other."""
    pairs = [(0, 0), *((first, second) for first in job.baselines for second in range(first + 1, len(plans)))]

    def crossed(rows: CodedBatch) -> Iterator[Array]:
        cells = _cells(calls, rows)
        return (4 * cells[first] + cells[second] for first, second in pairs)

    joints = dict(zip(pairs, job.totals(crossed, 16), strict=True))
    job.weights = joints[0, 0].weight_range(plans[0].labels)
    counted = [{metric.name: metric for metric in plan.selection.of_type(CountMetric)} for plan in plans]
    # The metrics of each model alone and of each pair, as each of its models has them
    metrics = {
        models: [
            [counted[model][name] for model in models]
            for name in counted[models[-1]]
            if name in counted[models[0]]
        ]
        for models in (*((model,) for model in range(len(plans))), *pairs[1:])
    }
    masses = np.array([joints[0, model].masses.reshape(-1, 4, 4).sum(axis=1) for model in range(len(plans))])
    in_units = _in_units(job, calls, metrics, masses / job.masses[:, None]) if job.has_design else {}
    found = [ModelByGroup(plan, []) for plan in plans]
    for group, rows in enumerate(job.rows.tolist()):
        grams, spreads = in_units.get(group, (None, {}))
        for model, (plan, groups) in enumerate(found):
            norms = joints[0, model].within(group)[1]
            norms = None if norms is None else np.hypot.reduce(norms.reshape(4, 4))
            tally = of_cells(masses[model, group], norms, rows, plan.labels)
            if grams is not None and job.clustered:
                tally = tally._replace(known_gram=grams[model], squares=tally.gram.diagonal())
            own = table_statistics([*counted[model].values()], tally.tables, spreads.get((model,)))
            groups.append(
                ModelStatistics(own, {}, [Summaries(tally if plan.has_predictions else None)], tally.tables)
            )
        for pair in pairs[1:]:
            job.changes[*pair, group] |= table_changes(
                metrics[pair], *joints[pair].within(group), spreads.get(pair, {})
            )
    return found


def _in_units(
    job: Job, calls: Calls, metrics: dict[Models, list[list[CountMetric]]], shares: Array
) -> dict[int, tuple[Array, dict[Models, dict[str, Spread]]]]:
    """By group: each model's Gram matrix, and the `table_spreads`. `shares` are by model, group and cell."""
    wholes = job.masses

    def entries(rows: CodedBatch) -> Iterator[Entries]:
        for model, cells in enumerate(_cells(calls, rows)):
            for groups in rows.groupings():
                amounts = unit_shares(rows.sampling, wholes[groups], clustered=True)
                yield Entries(groups, rows.units, 4 * model + cells.astype(int), amounts[:, None])

    def read(sums: Sums) -> dict[int, tuple[Array, dict[Models, dict[str, Spread]]]]:
        by_cell = sums.table(4 * len(shares)).reshape(len(shares), 4, -1)
        spreads = {
            models: table_spreads(own, shares[[*models], sums.group], by_cell[[*models]], sums.design)
            for models, own in metrics.items()
        }
        return {sums.group: (np.array([*map(gram, by_cell)]), spreads)}

    return job.by_unit(entries, (len(shares), 1), read)


def add_scores(job: Job, calls: Calls, scored: dict[int, ModelByGroup], options: Options) -> None:
    """The score metrics and the curves. Each model that has scores, given by its number, is one binary problem."""
    if not (models := [*scored.values()]):
        return
    metrics = [model.plan.selection.of_type(ScoreMetric) for model in models]
    found = {
        (problem, group): own
        for problem, model in enumerate(models)
        for group, own in enumerate(model.groups)
    }
    tables = {key: own.tables for key, own in found.items() if own.tables}
    sizes, by_rows = {key: own.sizes for key, own in tables.items()}, options.interval is not None
    pairing = Pairing(
        [(n, m.name) for n, own in zip(scored, metrics, strict=True) for m in own], job.baselines
    )
    with_units = by_rows and bool(pairing.rows) and (job.has_design or any(map(pairing.pairs, job.baselines)))
    names = [*{name: 0 for _, name in pairing.rows}, *[SHARE] * job.clustered]
    places = [([*scored].index(model), names.index(name)) for model, name in pairing.rows]

    def read(sums: Sums, by_truth: Array) -> Spreads:
        both = by_truth.sum(axis=0)
        return pairing.spreads(sums.design, both[*np.array(places).T], both[0, -1])

    problems, thresholds = partial(binary_problems, calls), [model.plan.threshold for model in models]
    with job.rankings(problems, with_units) as rankings:
        wanted = {key: metrics[key[0]] for key in found}
        ranked = RankedProblems(job, rankings, wanted, sizes, dict(enumerate(thresholds)), by_rows)
        in_units = ranked.by_unit(names, read) if with_units else {}
    for group in range(job.groups):
        spreads = iter(job.keep_changes(pairing, group, in_units[group]) if in_units else ())
        for key in ((problem, group) for problem in range(len(models))):
            sums, weights = ranked.of_rows.get(key, (repeat(None), ()))
            mass, missed = tables[key].cells.sum(), missed_in_ranking(sizes[key], weights)
            for terms, own in zip(ranked.terms[key], sums, strict=False):
                found[key].metrics[terms.metric.name] = terms.statistic(
                    sizes[key], mass, own, missed, next(spreads, None)
                )
    for problem, sketch in ranked.sketches(problems, options.level).items():
        whole, dtype = found[problem, WHOLE], rankings.sorter.layout.dtypes[problem]
        ranking = SketchedRanking(sketch, dtype, int(job.rows[WHOLE]), models[problem].plan.labels)
        whole.summaries[0] = whole.summaries_of(0)._replace(ranking=ranking)
