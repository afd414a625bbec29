"""The ranking metrics of many classes. Each class against the rest is one more layer of the same shuffle."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.evaluation.scaled.class_counts import Counted, Reader
from fourfold.inputs.sampling import Sampling
from fourfold.measure.distributed import measuring
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.ranges import Layer
from fourfold.measure.distributed.rankings import Key
from fourfold.measure.distributed.rows import WHOLE, Rows
from fourfold.measure.distributed.sketching import Sketcher
from fourfold.measure.distributed.units import Sums
from fourfold.metrics import classes as formulas
from fourfold.metrics.spans import ScoreMetric
from fourfold.results.thinned import ThinnedClassRanking, ThinnedRanking
from fourfold.summaries.binary.tally import of_cells
from fourfold.summaries.bundle import SketchedRanking
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.score_findings import UNDEFINED, no_skill_of, units_behind
from fourfold.summaries.sketches.sketch import pictured_classes
from fourfold.uncertainty.classes import Measure, averaged_units
from fourfold.uncertainty.influence import Reading, Sizes
from fourfold.uncertainty.paired import Pairing

if TYPE_CHECKING:
    from fourfold.evaluation.scaled.classes import SummedClassTask


class Ranked(NamedTuple):
    """A model's layers: one for each class and, for a micro average, one more of all classes together."""

    reader: Reader
    first: int
    micro: bool

    @property
    def classes(self) -> range:
        return range(self.first, self.first + len(self.reader.naming.classes))

    @property
    def numbers(self) -> slice:
        return slice(self.first, self.classes.stop + self.micro)

    def layers(self, rows: Rows) -> Iterator[Layer]:
        true, scores = self.reader.true[rows.truth], np.asarray(rows.scores[self.reader.model])
        for place, column in enumerate(np.asarray(self.reader.columns)):
            own = (true == place).view(np.uint8), scores[:, column].copy()
            yield Layer(self.first + place, *own)
            if self.micro:
                yield Layer(self.classes.stop, *own)

    def sizes(self, task: SummedClassTask, counted: Counted, scope: int) -> dict[Key, Sizes]:
        """Of the rankings that have positives."""
        shares, grams = task._tally.shares, task._tally.grams
        supported = np.flatnonzero(formulas.support(task._tally.cells)).tolist()
        sizes = {(self.first + c, scope): Sizes.of_table(shares[c], grams[c]) for c in supported}
        if self.micro:
            # Each row is one positive and many negatives, all taken as independent.
            (masses, norms), copies = counted.rights.within(scope), np.array([0, 0, 1, len(self.classes) - 1])
            norms = None if norms is None else np.hypot.reduce(norms) * np.sqrt(copies)
            tally = of_cells(masses.sum() * copies, norms, 0, (None, None))
            sizes[self.classes.stop, scope] = Sizes.of_table(tally.shares, tally.gram)
        return sizes


def rank_classes(
    job: Job,
    readers: list[Reader],
    counted: list[Counted],
    tasks: list[list[SummedClassTask]],
    with_variances: bool,
) -> None:
    """Give the tasks that have scores their ROC AUC, average precision and curves."""
    models: list[Ranked] = []
    metrics: list[ScoreMetric] = []
    for reader, (whole, *_) in zip(readers, tasks, strict=True):
        if reader.columns is not None:
            metrics = [metric for metric in whole.metrics.values() if isinstance(metric, ScoreMetric)]
            models.append(
                Ranked(reader, models[-1].numbers.stop if models else 0, whole.plan.average == "micro")
            )
    if not models:
        return
    everyone = [(m, scope, task) for m in models for scope, task in enumerate(tasks[m.reader.model])]
    sizes = {
        k: v for m, scope, task in everyone for k, v in m.sizes(task, counted[m.reader.model], scope).items()
    }

    def layers(rows: Rows) -> Iterator[Layer]:
        return (layer for model in models for layer in model.layers(rows))

    wholes, with_variances = (
        [tasks[model.reader.model][WHOLE] for model in models],
        with_variances and bool(metrics),
    )
    pictured = [pictured_classes(formulas.support(whole._tally.cells)) for whole in wholes]
    sketcher = Sketcher(
        {m.first + place: None for m, places in zip(models, pictured, strict=True) for place in places}
    )
    with job.rankings(layers, with_variances) as rankings:
        fits, glimpses = measuring.fit_rankings(rankings, dict.fromkeys(sizes, metrics), sketcher.glimpse)
        sketcher.draft(glimpses, wholes[0].rows)
        counted_bands = rankings.map("Tracing the curves", sketcher.count, sketcher.keys.__contains__)
        values = np.full((job.scopes, models[-1].numbers.stop, len(metrics)), np.nan)
        for (layer, scope), each in fits.items():
            values[scope, layer] = [fit.value for fit in each]
        variances: dict[Any, Array] = {}
        if with_variances:
            names = [*(metric.name for metric in metrics), measuring.SHARE]
            entries = measuring.influence_entries(job, rankings, fits, sizes, names)
            averaging = Averaging.of(everyone, values)
            variances = job.unit_sums(
                rankings.groups, entries, (job.entries * values.shape[1], len(names)), averaging.read
            )
    sketches = sketcher.finish(job, layers, counted_bands, wholes[0]._tally.cells[0], wholes[0].plan.level)
    for model, whole, places in zip(models, wholes, pictured, strict=True):
        dtype, labels = rankings.sorter.layout.dtypes[model.first], whole.classes
        whole.ranking = ThinnedClassRanking(
            (
                labels[place],
                ThinnedRanking(
                    SketchedRanking(sketches[model.first + place], dtype, whole.rows, (labels[place], None))
                ),
            )
            for place in places
        )
    for model, scope, task in everyone:
        for number, metric in enumerate(metrics):
            by_layer = variances.get(scope, np.full((*values.shape[1:], 3), np.nan))[:, number]
            readings = [
                measuring.unit_reading(fits[key][number], by_layer[key[0]], sizes[key])
                if key in fits
                else UNDEFINED
                for key in ((layer, scope) for layer in range(model.first, model.numbers.stop))
            ]
            of_average = variances[scope, model.first][:, number] if with_variances else np.full(2, np.nan)
            _add_findings(task, metric, readings, float(of_average[0]))
            task.pairings[metric.name] = Pairing(float(of_average[1]))


class Averaging(NamedTuple):
    """Reads units' sums: the variances of each layer, and of each model's average and its difference."""

    # By scope, layer and metric: a layer's part in the average, and the average's derivative by its support
    weights: Array
    pulls: Array
    models: list[slice]

    @classmethod
    def of(cls, everyone: Sequence[tuple[Ranked, int, SummedClassTask]], values: Array) -> Averaging:
        weights, pulls = np.zeros((2, *values.shape))
        for model, scope, task in everyone:
            assert task.findings is not None
            if model.micro:
                weights[scope, model.classes.stop] = 1
            for number in range(0 if model.micro else values.shape[2]):
                at = scope, model.numbers, number
                weights[at], pulls[at] = formulas.class_weights(
                    values[at], task.findings.prevalences, task.plan.average
                )
        return cls(weights, pulls, [model.numbers for model, scope, _ in everyone if scope == WHOLE])

    def read(self, sums: Sums) -> dict[Any, Array]:
        (positives, negatives), scope = measuring.by_class(sums, self.weights.shape[1]), sums.scope
        terms = (positives + negatives)[..., :-1] * self.weights[scope] + positives[..., -1:] * self.pulls[
            scope
        ]
        averages = [terms[:, numbers].sum(axis=1) for numbers in self.models]
        found: dict[Any, Array] = {scope: measuring.class_variances(positives, negatives)[:, :-1]}
        for numbers, average in zip(self.models, averages, strict=True):
            found[scope, numbers.start] = np.square([average, average - averages[0]]).sum(axis=1)
        return found


def _add_findings(
    task: SummedClassTask, metric: ScoreMetric, readings: list[Reading], variance: float
) -> None:
    findings, average, rows = task.findings, task.plan.average, task._tally.effective_rows
    assert findings is not None
    size = len(findings.supports)
    stack = findings.per_class[metric.name] = Reading.stack(readings[:size])
    # One row for each class, with that class's mass, has all that an average and a no-skill value ask of a matrix.
    matrix = ScoreMatrix(
        task._tally.naming, np.arange(size), np.zeros((size, 0)), Sampling(size, findings.supports * 1.0)
    )
    with np.errstate(all="ignore"):
        if average == "micro":
            value, units = readings[size].value, min(float(units_behind(metric, readings[size].sizes)), rows)
        else:
            weights, _ = formulas.class_weights(stack.value, findings.prevalences, average)
            value = matrix.averaged(stack.value, average)
            units = averaged_units(weights, units_behind(metric, stack.sizes), rows)
        findings.measures[metric.name] = Measure(
            value, variance, units, no_skill_of(matrix, metric, stack.value, average)
        )
