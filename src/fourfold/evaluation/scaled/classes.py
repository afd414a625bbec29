"""Multi-class tasks from passes over the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.errors import InputError
from fourfold.evaluation.class_details import HEADLINE
from fourfold.evaluation.class_setup import tie_note
from fourfold.evaluation.classes import ClassPlan, MulticlassTask, reads_scores
from fourfold.evaluation.scaled.class_counts import Counted, Reader, count_classes
from fourfold.evaluation.scaled.class_scores import rank_classes
from fourfold.evaluation.scaled.summed import Made, Summed
from fourfold.evaluation.task import Summaries
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.score_columns import top_classes
from fourfold.measure.columns import Inputs
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.rows import WHOLE, Rows
from fourfold.measure.distributed.units import Entries, Sums, unit_shares
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.results.thinned import ThinnedClassRanking
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.score_findings import ScoreFindings
from fourfold.uncertainty.classes import Measure
from fourfold.uncertainty.paired import BY_MCNEMAR, Discordance, Pairing

# Beside the metrics, the units' sums are taken of these: whether a row is right, and 1.
RIGHT, ALL = "right", "all"


class SummedClassTask(MulticlassTask, Summed):
    """`Summed` comes last, so that the pairings get the padding of many classes."""

    def __init__(self, plan: ClassPlan, tally: PairTally, clustered: bool) -> None:
        super().__init__(plan, tally, None, None)
        self.in_clusters, self.pairings = clustered, {}
        self.ranking: ThinnedClassRanking | None = None

    def summaries(self) -> Summaries:
        return super().summaries()._replace(ranking=self.ranking)

    @property
    def clustered(self) -> bool:
        return self.in_clusters


@dataclass(eq=False)
class ClusteredTally(PairTally):
    """The cells of all clusters together, with what was summed over the clusters."""

    summed_grams: Array = field(default_factory=lambda: np.zeros(0))
    variances: dict[Any, float] = field(default_factory=dict)  # by a metric's name, average and argument

    @cached_property
    def sampling(self) -> Sampling:
        return Sampling(len(self.masses), self.masses * 1.0, None, np.zeros(len(self.masses), np.int64))

    @cached_property
    def grams(self) -> Array:
        return self.summed_grams

    @cached_property
    def effective_rows(self) -> float:
        return 1 / self.variances[ALL]

    def measure(self, metric: Metric, average: str) -> Measure:
        if (key := (metric.name, average, metric.argument)) not in self.variances:
            raise InputError(f"The clusters of these rows are gone. Ask for {metric.name} with the rows.")
        return super().measure(metric, average)._replace(variance=self.variances[key])

    def table(self, place: int) -> Tally:
        return Tally(self.cells[place].copy(), self.rows, (self.classes[place], None), self.grams[place])


class Influences(NamedTuple):
    """For one model in one scope: the influence of a row in each cell, on each metric of labels."""

    names: list[Any]
    table: Array
    tally: PairTally
    first: int  # the place of its first cell among the model's


def _influences(task: SummedClassTask, first: int) -> Influences:
    tally, average = task.tally, task.plan.average
    assert isinstance(tally, PairTally)
    wanted = [(metric, average) for metric in task.metrics.values() if not reads_scores(metric)]
    wanted += [(metric, each) for metric in HEADLINE for each in tally.averages if task.clustered]
    columns: dict[Any, Array] = {
        (m.name, each, m.argument): tally.fit(m, each).influence for m, each in wanted
    }
    columns |= {RIGHT: tally.correct, ALL: np.ones(len(tally.masses))}
    return Influences(list(columns), np.array(list(columns.values()), float), tally, first)


def _unit_squares(
    job: Job,
    readers: list[Reader],
    counted: list[Counted],
    tasks: list[list[SummedClassTask]],
    means: list[Array],
) -> dict[Any, Any]:
    """By model, scope and name: the variance of a metric, and of its difference from the baseline's.

    A slot is a model's cell, or one of its row metrics. With clusters, "grams" names each class's Gram matrix.
    """
    clustered, wholes = job.clustered, counted[0].rights.masses.sum(axis=1)
    cells = [each.cells for each in counted]
    stride = max(len(own) + len(reader.row_metrics) for own, reader in zip(cells, readers, strict=True))
    influences = [
        [_influences(task, each.entries(reader, scope).start) for scope, task in enumerate(by_scope)]
        for reader, each, by_scope in zip(readers, counted, tasks, strict=True)
    ]

    def entries(rows: Rows) -> Iterator[Entries]:
        for model, reader in enumerate(readers):
            answers = reader(rows)
            values = list(reader.row_values(answers))
            for scopes in rows.scopings():
                shares, start = unit_shares(rows.sampling, wholes[scopes], clustered), model * stride
                slots = start + np.searchsorted(cells[model], reader.cells(answers, scopes))
                yield Entries(scopes, rows.units, slots, shares[:, None])
                for slot, (own, mean) in enumerate(
                    zip(values, means[model], strict=True), start + len(cells[model])
                ):
                    with np.errstate(invalid="ignore"):
                        amounts = shares * (own - mean[scopes])
                    yield Entries(scopes, rows.units, np.full(len(own), slot), amounts[:, None])

    def read(sums: Sums) -> dict[Any, Any]:
        found: dict[Any, Any] = {}
        baseline: dict[Any, Array] = {}
        owners, slots = np.divmod(sums.slots, stride)
        for model, reader in enumerate(readers):
            names, table, tally, first = influences[model][sums.scope]
            own = (owners == model) & (slots < len(cells[model]))
            units, places, shares = sums.units[own], slots[own] - first, sums.amounts[own, 0]
            by_unit = {
                name: np.bincount(units, shares * row[places]) for name, row in zip(names, table, strict=True)
            }
            for slot, metric in enumerate(reader.row_metrics, len(cells[model])):
                by_unit[metric.name] = sums.amounts[(owners == model) & (slots == slot), 0]
            baseline = baseline or by_unit
            for name, totals in by_unit.items():
                both = np.square([totals, totals - baseline.get(name, np.nan)])
                found[model, sums.scope, name] = both.sum(axis=1)
            if clustered:
                cut = {"true": tally.true[places], "predicted": tally.predicted[places], "clusters": units}
                part = replace(tally, masses=shares, norms=shares, **cut)
                found[model, sums.scope, "grams"] = part.grams * shares.sum() ** 2
        return found

    per_row = sum(1 + len(reader.row_metrics) for reader in readers)
    return job.by_unit(entries, (per_row, 1), read)


def _discordance(counted: Counted, scope: int, variance: float, clustered: bool) -> Discordance:
    masses, norms = counted.rights.within(scope)
    whole, cases = masses.sum(), counted.cases.masses[scope]
    # Weights are all equal exactly where Kish's count is the number of cases.
    even = norms is None or np.isclose((whole / np.hypot.reduce(norms)) ** 2, cases.sum(), rtol=1e-9, atol=0)
    gain = float((masses[1] - masses[2]) / whole)
    return Discordance(gain, variance, (int(cases[1]), int(cases[2])) if even and not clustered else None)


def _with_ties(notes: list[str], witnessed: MulticlassTask, ties: int) -> list[str]:
    if not ties or witnessed.matrix is None:
        return notes
    among_witnesses = tie_note(top_classes(witnessed.matrix.scores, witnessed.classes)[1])
    return [tie_note(ties) if note == among_witnesses else note for note in notes]


def class_tasks(
    job: Job, made: Sequence[tuple[MulticlassTask, list[str]]], inputs: Inputs, options: Options
) -> Made:
    readers = [Reader.of(n, model, made[n][0], inputs) for n, model in enumerate(inputs.models)]
    weights = inputs.sampling.weights
    scale = 1.0 if weights is None else kernels.unit_scale(weights.max())
    counted = count_classes(job, readers, scale)
    tasks = [
        [
            SummedClassTask(
                witnessed.plan._replace(is_slice=scope != WHOLE),
                each.tally(reader, scope, rows),
                job.clustered,
            )
            for scope, rows in enumerate(job.rows.tolist())
        ]
        for (witnessed, _), reader, each in zip(made, readers, counted, strict=True)
    ]
    means = [
        each.row_sums.reshape(-1, job.scopes) / (scale * each.rights.masses.sum(axis=1)) for each in counted
    ]
    squares: dict[Any, Any] = {}
    if job.clustered or (options.interval is not None and (readers[1:] or readers[0].row_metrics)):
        squares = _unit_squares(job, readers, counted, tasks, means)
    by_task: dict[tuple[int, int], dict[Any, Any]] = {}
    for (model, scope, name), sums in squares.items():
        by_task.setdefault((model, scope), {})[name] = sums
    for model, reader in enumerate(readers):
        for scope, task in enumerate(tasks[model]):
            _finish(
                task, reader, counted[model], scope, means[model][:, scope], by_task.get((model, scope), {})
            )
    rank_classes(job, readers, counted, tasks, with_variances=options.interval is not None)
    return [
        (by_scope, _with_ties(notes, witnessed, each.ties))
        for by_scope, (witnessed, notes), each in zip(tasks, made, counted, strict=True)
    ]


def _finish(
    task: SummedClassTask, reader: Reader, counted: Counted, scope: int, means: Array, squares: dict[Any, Any]
) -> None:
    """Give a task all but what needs ranks."""
    tally = task._tally
    if task.clustered:
        grams = squares.pop("grams")
        plain = {each.name: getattr(tally, each.name) for each in fields(tally)}
        variances = {name: float(sums[0]) for name, sums in squares.items()}
        tally = task.tally = ClusteredTally(**plain, summed_grams=grams, variances=variances)
    for name, metric in task.metrics.items():
        key = name if reads_scores(metric) else (name, task.plan.average, metric.argument)
        if key in squares:
            test = (
                _discordance(counted, scope, float(squares[RIGHT][1]), task.clustered)
                if name in BY_MCNEMAR
                else None
            )
            task.pairings[name] = Pairing(float(squares[key][1]), discordance=test)
    if reader.columns is not None:
        supports = tally.cells[:, 0] + tally.cells[:, 2]
        prevalences = np.minimum(supports / tally.masses.sum(), 1)
        measures = {
            m.name: Measure(
                mean, squares.get(m.name, [np.nan])[0], tally.effective_rows, m.no_skill(prevalences)
            )
            for m, mean in zip(reader.row_metrics, means.tolist(), strict=True)
        }
        task.findings = ScoreFindings(supports, prevalences, measures, {}, {})
