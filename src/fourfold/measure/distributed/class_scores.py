"""The ranking metrics of many classes. Each class against the rest is one more layer of the same shuffle."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.measure.assembly import ClassMix, unit_pairing
from fourfold.measure.distributed import measuring
from fourfold.measure.distributed.class_counts import ClassCounts, ClassReader
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.ranges import Layer
from fourfold.measure.distributed.rankings import Key
from fourfold.measure.distributed.rows import WHOLE, BatchRows
from fourfold.measure.distributed.sketching import Sketcher
from fourfold.measure.distributed.units import Sums
from fourfold.measure.record import ClassStatistics, ModelInScopes, ModelStatistics
from fourfold.metrics.classes import Averaged, support
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options
from fourfold.summaries.bundle import SketchedRanking
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.sketches.sketch import pictured_classes
from fourfold.uncertainty.clusters import unit_squares
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes, Tables
from fourfold.uncertainty.units import class_variances


class ModelLayers(NamedTuple):
    """One for each class and, for a micro average, one more of all classes together."""

    reader: ClassReader
    first: int
    average: str

    @property
    def classes(self) -> range:
        return range(self.first, self.first + len(self.reader.naming.classes))

    @property
    def numbers(self) -> slice:
        return slice(self.first, self.classes.stop + (self.average == "micro"))

    def layers(self, rows: BatchRows) -> Iterator[Layer]:
        true, scores = self.reader.true[rows.truth], np.asarray(rows.scores[self.reader.model])
        for place, column in enumerate(np.asarray(self.reader.columns)):
            own = (true == place).view(np.uint8), scores[:, column].copy(), self.reader.score_type
            yield Layer(self.first + place, *own)
            if self.average == "micro":
                yield Layer(self.classes.stop, *own)

    def sizes(self, tally: PairTally, counted: ClassCounts, scope: int) -> dict[Key, Sizes]:
        """Of the rankings that have positives."""
        supported = np.flatnonzero(support(tally.cells)).tolist()
        sizes = {(self.first + c, scope): tally.class_tables.at(c).sizes for c in supported}
        if self.average == "micro":
            # Each row is one positive and many negatives, all taken as independent.
            (masses, norms), copies = counted.rights.within(scope), np.array([0, 0, 1, len(self.classes) - 1])
            norms = None if norms is None else np.hypot.reduce(norms) * np.sqrt(copies)
            sizes[self.classes.stop, scope] = Tables.of_cases(masses.sum() * copies, norms).sizes
        return sizes


class Averaging(NamedTuple):
    """Reads units' sums: the squares of each layer, and of each model's average and its difference."""

    # By scope, layer and metric: a layer's part in the average, and the average's derivative by its support
    weights: Array
    pulls: Array
    models: list[ModelLayers]
    clustered: bool

    @classmethod
    def of(cls, models: list[ModelLayers], tallies: list[list[PairTally]], values: Array) -> Averaging:
        weights, pulls = np.zeros((2, *values.shape))
        for model in models:
            if model.average == "micro":
                weights[:, model.classes.stop] = 1
                continue
            prevalences = np.array([support(tally.shares) for tally in tallies[model.reader.model]])
            found = Averaged.of(values[:, model.numbers].swapaxes(1, 2), prevalences[:, None], model.average)
            weights[:, model.numbers], pulls[:, model.numbers] = (
                found.weights.swapaxes(1, 2),
                found.pulls.swapaxes(1, 2),
            )
        return cls(weights, pulls, models, tallies[0][WHOLE].clustered)

    def read(self, sums: Sums) -> dict[Any, Array]:
        (positives, negatives), scope = measuring.by_class(sums, self.weights.shape[1]), sums.scope
        terms = (positives + negatives)[:, :-1] * self.weights[scope, ..., None]
        terms += positives[:, -1:] * self.pulls[scope, ..., None]
        averages = [terms[model.numbers].sum(axis=0) for model in self.models]
        # Each row is a positive of one class.
        shares = positives[self.models[0].classes, -1].sum(axis=0) if self.clustered else None
        found: dict[Any, Array] = {
            scope: class_variances(positives, negatives)
            if shares is None
            else unit_squares(positives + negatives, shares)
        }
        for model, average in zip(self.models, averages, strict=True):
            found[scope, model.first] = unit_squares(np.array([average, average - averages[0]]), shares)
        return found


def with_rankings(
    job: Job,
    readers: list[ClassReader],
    counted: list[ClassCounts],
    tallies: list[list[PairTally]],
    found: list[ModelInScopes],
    options: Options,
) -> list[ModelInScopes]:
    """With the ROC AUC, average precision and curves of the models that have scores."""
    models: list[ModelLayers] = []
    for reader in readers:
        if reader.columns is not None:
            models.append(
                ModelLayers(reader, models[-1].numbers.stop if models else 0, found[0].plan.average)
            )
    if not models:
        return found
    metrics = found[models[0].reader.model].plan.selection.of_type(ScoreMetric)
    sizes: dict[Key, Sizes] = {}
    for model in models:
        for scope, tally in enumerate(tallies[model.reader.model]):
            sizes |= model.sizes(tally, counted[model.reader.model], scope)

    unaveraged = {
        m.first + place for m in models for place in np.flatnonzero(~m.reader.naming.averaged).tolist()
    }

    def layers(rows: BatchRows) -> Iterator[Layer]:
        return (layer for model in models for layer in model.layers(rows))

    whole, with_variances = (
        tallies[models[0].reader.model][WHOLE],
        options.interval is not None and bool(metrics),
    )
    pictured = {m.first: pictured_classes(support(tallies[m.reader.model][WHOLE].cells)) for m in models}
    sketcher = Sketcher({first + place: None for first, places in pictured.items() for place in places})
    variances: dict[Any, Array] = {}
    with job.rankings(layers, with_variances) as rankings:
        terms, outlines = measuring.first_pass(rankings, dict.fromkeys(sizes, metrics), sketcher.outline)
        sketcher.plan(outlines, whole.rows)
        wanted = terms if with_variances and job.clustered else {key: [] for key in sketcher.keys}
        of_rows, bands = measuring.second_pass(rankings, wanted, sizes, sketcher.count)
        if with_variances:
            values = np.full((job.scopes, models[-1].numbers.stop, len(metrics)), np.nan)
            for (layer, scope), each in terms.items():
                values[scope, layer] = [np.nan if layer in unaveraged else own.value for own in each]
            names = [*(metric.name for metric in metrics), measuring.SHARE]
            entries = measuring.influence_entries(job, rankings, terms, sizes, names)
            shape = job.entries * values.shape[1], len(names)
            variances = job.unit_sums(
                rankings.groups, entries, shape, Averaging.of(models, tallies, values).read
            )
    sketches = sketcher.finish(job, layers, bands, whole.mass, options.level)

    def of_layer(layer: int, scope: int, number: int, mass: Array) -> Statistic:
        own, sums = terms[layer, scope][number], variances[scope][:, layer, number] if variances else None
        if variances and job.clustered:
            return own.statistic(sizes[layer, scope], mass, of_rows[layer, scope][number], sums)
        return own.statistic(sizes[layer, scope], mass, sums)

    def completed(model: ModelLayers, scope: int) -> ModelStatistics:
        own, tally = found[model.reader.model].scopes[scope], tallies[model.reader.model][scope]
        statistics, paired, by_class, mix = dict(own.metrics), dict(own.paired), {}, ClassMix.of_tally(tally)
        for number, metric in enumerate(metrics):
            by_place = {
                layer - model.first: of_layer(layer, scope, number, mix.mass)
                for layer in range(model.first, model.numbers.stop)
                if (layer, scope) in terms and layer not in unaveraged
            }
            squares = variances[scope, model.first][..., number] if variances else np.full((1, 2), np.nan)
            classes = by_class[metric.name] = mix.by_class(metric, by_place)
            if model.average == "micro":
                statistics[metric.name] = mix.micro(
                    metric, by_place[len(model.classes)], classes, squares[:, 0]
                )
            else:
                statistics[metric.name] = mix.averaged(metric, classes, model.average, squares[:, 0])
            paired[metric.name] = unit_pairing(squares[:, 1], statistics[metric.name])
        summaries, dtype = own.summaries_of(0), rankings.sorter.layout.dtypes[model.first]
        if scope == WHOLE:
            labels = {tally.classes[place]: model.first + place for place in pictured[model.first]}
            curves = {
                label: SketchedRanking(sketches[at], dtype, tally.rows, (label, None))
                for label, at in labels.items()
            }
            summaries = summaries._replace(ranking=curves)
        return ModelStatistics(
            statistics, paired, [summaries], by_class=ClassStatistics(support(tally.cells), by_class)
        )

    ranked = {
        model.reader.model: [completed(model, scope) for scope in range(job.scopes)] for model in models
    }
    return [own._replace(scopes=ranked.get(number, own.scopes)) for number, own in enumerate(found)]
