"""Measures many classes in passes over the rows."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.measure.assembly import ClassMix, label_pairing, unit_pairing
from fourfold.measure.distributed.class_counts import ClassCounts, ClassReader, count_classes
from fourfold.measure.distributed.class_scores import with_rankings
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.rows import BatchRows
from fourfold.measure.distributed.top_label import with_top_label
from fourfold.measure.distributed.units import Entries, Sums
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import Plan
from fourfold.measure.record import ModelInScopes, ModelStatistics
from fourfold.metrics.catalog import HEADLINE
from fourfold.metrics.class_scores import RowMetric
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import ClusterSums, variance_key
from fourfold.uncertainty.clusters import unit_squares
from fourfold.uncertainty.paired import discordance
from fourfold.uncertainty.statistic import Discordance
from fourfold.uncertainty.units import unit_shares

# Beside the metrics, the units' sums are taken of whether a row is right, and of 1.
RIGHT, ALL = "right", "all"
# By metric, or by one of those: the `unit_squares` of it, and of its difference from the baseline
Squares = dict[Any, Array]


def measure_classes(
    job: Job, models: Sequence[ClassAnswers], inputs: Inputs, options: Options
) -> list[ModelInScopes]:
    readers = [ClassReader.of(number, model, inputs) for number, model in enumerate(models)]
    scale = 1.0 if inputs.sampling.weights is None else kernels.unit_scale(inputs.sampling.weights.max())
    counted = count_classes(job, readers, scale)
    plans = [model.plan._replace(ties=own.ties) for model, own in zip(models, counted, strict=True)]
    tallies = [
        [own.tally(reader, scope, rows) for scope, rows in enumerate(job.rows.tolist())]
        for reader, own in zip(readers, counted, strict=True)
    ]
    means = [
        own.row_sums.reshape(-1, job.scopes) / (scale * own.rights.masses.sum(axis=1)) for own in counted
    ]
    squares: dict[tuple[int, int], Squares] = {}
    if job.clustered:
        tallies = _with_grams(job, readers, counted, tallies)
    if job.clustered or (options.interval is not None and (readers[1:] or readers[0].row_metrics)):
        squares = _unit_squares(job, readers, counted, plans, tallies, means)
    found: list[ModelInScopes] = []
    for model, plan in enumerate(plans):
        scopes = []
        for scope, tally in enumerate(tallies[model]):
            own = squares.get((model, scope), {})
            if tally.cluster_sums is not None:
                tally.cluster_sums.squares.update(
                    {key: sums[:, 0] for key, sums in own.items() if isinstance(key, tuple)}
                )
            scopes.append(_unranked(plan, tally, means[model][:, scope], own))
            if model and own:
                rights = _discordance(counted[model], scope, own[RIGHT][0, 1], job.clustered)
                scopes[-1] = _paired(plan, scopes[-1], found[0].scopes[scope], own, rights)
        found.append(ModelInScopes(plan, scopes))
    found = with_rankings(job, readers, counted, tallies, found, options)
    return with_top_label(job, readers, models, found, options)


def _of_labels(plan: Plan) -> list[Metric]:
    return [metric for metric in plan.selection.metrics.values() if not metric.of_scores]


def _with_grams(
    job: Job, readers: list[ClassReader], counted: list[ClassCounts], tallies: list[list[PairTally]]
) -> list[list[PairTally]]:
    """How each class lies in clusters. It takes a pass of its own, since the influences depend on it."""
    wholes, cells = counted[0].rights.masses.sum(axis=1), [each.cells for each in counted]
    stride = max(map(len, cells))

    def entries(rows: BatchRows) -> Iterator[Entries]:
        for model, reader in enumerate(readers):
            answers = reader(rows)
            for scopes in rows.scopings():
                slots = model * stride + np.searchsorted(cells[model], reader.cells(answers, scopes))
                yield Entries(
                    scopes, rows.units, slots, unit_shares(rows.sampling, wholes[scopes], True)[:, None]
                )

    def read(sums: Sums) -> dict[tuple[int, int, bool], Array]:
        found, (owners, slots) = {}, np.divmod(sums.slots, stride)
        for model, reader in enumerate(readers):
            units, shares = sums.units[owners == model], sums.amounts[owners == model, 0]
            true, predicted = np.divmod(
                cells[model][slots[owners == model]] % reader.naming.width**2, reader.naming.width
            )
            part = PairTally(reader.naming, len(shares), shares, true, predicted, shares, units)
            found[model, sums.scope, True] = part.grams * shares.sum() ** 2
            found[model, sums.scope, False] = shares.sum() ** 2 / part.effective_rows
        return found

    sums = job.by_unit(entries, (len(readers), 1), read)
    return [
        [
            replace(
                tally, cluster_sums=ClusterSums(sums[model, scope, True], 1 / sums[model, scope, False], {})
            )
            for scope, tally in enumerate(each)
        ]
        for model, each in enumerate(tallies)
    ]


def _of_rows(metric: Metric) -> str:
    """The key of a variance as if there were no clusters."""
    return f"{metric.name} of rows"


def _unranked(plan: Plan, tally: PairTally, means: Array, squares: Squares) -> ModelStatistics:
    """All but what needs ranks. `means` are the values of the metrics of one row."""
    metrics = {metric.name: tally.statistic(metric, plan.average) for metric in _of_labels(plan)}
    mix = ClassMix.of_tally(tally)
    for metric, mean in zip(plan.selection.of_type(RowMetric), means, strict=True):
        own = squares[metric.name][:, 0] if squares else np.array([np.nan])
        row_variance = squares.get(_of_rows(metric), own[0])
        metrics[metric.name] = mix.mean(mean, metric.no_skill(mix.prevalences), own, row_variance)
    return ModelStatistics(metrics, {}, [Summaries(tally, None, plan.average)])


def _paired(
    plan: Plan, found: ModelStatistics, baseline: ModelStatistics, squares: Squares, rights: Discordance
) -> ModelStatistics:
    paired = {
        metric.name: unit_pairing(squares[metric.name][:, 1], found.metrics[metric.name])
        for metric in plan.selection.of_type(RowMetric)
    }
    for metric in _of_labels(plan):
        if metric.name in baseline.metrics:
            changes = squares[variance_key(metric, plan.average)][:, 1]
            paired[metric.name] = label_pairing(metric, baseline.metrics[metric.name], changes, rights)
    return found._replace(paired=paired)


def _discordance(counted: ClassCounts, scope: int, variance: Array, clustered: bool) -> Discordance:
    (masses, norms), cases = counted.rights.within(scope), counted.cases.masses[scope]
    rows = cases.sum() * 1.0 if norms is None else (masses.sum() / np.hypot.reduce(norms)) ** 2
    # Weights are all equal exactly where Kish's count is the number of cases.
    even = np.isclose(rows, cases.sum(), rtol=1e-9, atol=0)
    return discordance(masses, rows, np.array(even and not clustered), variance)


class CellInfluences(NamedTuple):
    """For one model in one scope: the influence of a row in each cell, on each metric of labels."""

    by_name: dict[Hashable, Array]
    tally: PairTally
    first: int  # the place of its first cell among the model's

    @classmethod
    def of(cls, plan: Plan, tally: PairTally, first: int, clustered: bool) -> CellInfluences:
        wanted = [(metric, plan.average) for metric in _of_labels(plan)]
        # Other averages are worked out later from the tally, which cannot know how clusters vary.
        wanted += [(metric, average) for metric in HEADLINE for average in tally.averages if clustered]
        by_name: dict[Hashable, Array] = {
            variance_key(*each): tally.linearized(*each).influence for each in wanted
        }
        return cls(by_name | {RIGHT: tally.correct, ALL: np.ones(len(tally.masses))}, tally, first)


def _unit_squares(
    job: Job,
    readers: list[ClassReader],
    counted: list[ClassCounts],
    plans: list[Plan],
    tallies: list[list[PairTally]],
    means: list[Array],
) -> dict[tuple[int, int], Squares]:
    """By model and scope. A slot is one of a model's cells, or one of its metrics of one row."""
    clustered, wholes = job.clustered, counted[0].rights.masses.sum(axis=1)
    cells = [each.cells for each in counted]
    stride = max(len(own) + len(reader.row_metrics) for own, reader in zip(cells, readers, strict=True))
    influences = [
        [
            CellInfluences.of(plan, tally, own.entries(reader, scope).start, clustered)
            for scope, tally in enumerate(each)
        ]
        for reader, own, plan, each in zip(readers, counted, plans, tallies, strict=True)
    ]

    # With clusters, a second amount gives the variance of a metric of one row as if there were none.
    width = 1 + (clustered and any(reader.row_metrics for reader in readers))

    def entries(rows: BatchRows) -> Iterator[Entries]:
        for model, reader in enumerate(readers):
            answers = reader(rows)
            values = list(reader.row_values(answers))
            for scopes in rows.scopings():
                shares, start = unit_shares(rows.sampling, wholes[scopes], clustered), model * stride
                slots = start + np.searchsorted(cells[model], reader.cells(answers, scopes))
                of_cases = unit_shares(rows.sampling, wholes[scopes], clustered=False)
                yield Entries(scopes, rows.units, slots, np.column_stack([shares, of_cases])[:, :width])
                for slot, (own, mean) in enumerate(
                    zip(values, means[model], strict=True), start + len(cells[model])
                ):
                    with np.errstate(invalid="ignore"):
                        distances = own - mean[scopes]
                        amounts = np.column_stack([shares * distances, (of_cases * distances) ** 2])
                    yield Entries(scopes, rows.units, np.full(len(own), slot), amounts[:, :width])

    def read(sums: Sums) -> dict[tuple[int, int, Hashable], Array]:
        found: dict[tuple[int, int, Hashable], Array] = {}
        baseline: dict[Hashable, Array] = {}
        owners, slots = np.divmod(sums.slots, stride)
        for model, reader in enumerate(readers):
            known, own = influences[model][sums.scope], (owners == model) & (slots < len(cells[model]))
            units, places, shares = sums.units[own], slots[own] - known.first, sums.amounts[own, 0]
            by_unit = {name: np.bincount(units, shares * row[places]) for name, row in known.by_name.items()}
            for slot, metric in enumerate(reader.row_metrics, len(cells[model])):
                amounts = sums.amounts[(owners == model) & (slots == slot)]
                by_unit[metric.name], found[model, sums.scope, _of_rows(metric)] = (
                    amounts[:, 0],
                    amounts[:, -1].sum(),
                )
            baseline = baseline or by_unit
            for name, totals in by_unit.items():
                both = np.array([totals, totals - baseline.get(name, np.nan)])
                found[model, sums.scope, name] = unit_squares(both, by_unit[ALL] if clustered else None)
        return found

    by_group: dict[tuple[int, int], Squares] = {}
    per_row = sum(1 + len(reader.row_metrics) for reader in readers)
    for (model, scope, name), sums in job.by_unit(entries, (per_row, width), read).items():
        by_group.setdefault((model, scope), {})[name] = sums
    return by_group
