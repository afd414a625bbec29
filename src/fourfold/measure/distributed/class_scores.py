"""The ranking metrics of many classes: each class against the rest, and the right answers against the wrong."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from fourfold.arrays import Array, of_group
from fourfold.inputs.meaning import RIGHT_AND_WRONG, ScoreType
from fourfold.measure.distributed.binary import add_scores, measure_tables
from fourfold.measure.distributed.classes import ClassReader, Tallies, measure_labels
from fourfold.measure.distributed.job import Job, ModelByGroup, Totals
from fourfold.measure.distributed.means import add_means
from fourfold.measure.distributed.measuring import SHARE, RankedProblems
from fourfold.measure.distributed.rankings import BinaryProblem, Key
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.distributed.units import Pairing, Spreads, Sums
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import MetricPlan, Selection
from fourfold.measure.record import ClassStatistics
from fourfold.metrics.class_scores import TopLabelMetric
from fourfold.metrics.classes import Averaged, support
from fourfold.metrics.means import Predictions
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.bundle import SketchedRanking
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.score_matrix import confidence_in
from fourfold.summaries.sketch import pictured_classes
from fourfold.uncertainty.averages import ClassMix
from fourfold.uncertainty.influence import missed_in_ranking
from fourfold.uncertainty.spread import Spread
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes, Tables


def measure_classes(
    job: Job, models: Sequence[ClassAnswers], inputs: Inputs, options: Options
) -> list[ModelByGroup]:
    readers = [ClassReader.of(number, model, inputs) for number, model in enumerate(models)]
    found, tallies, whole = measure_labels(job, readers, models, options)
    add_means(job, found, lambda rows: (reader.rows(rows) for reader in readers))
    _add_rankings(job, readers, whole, tallies, found, options)
    _add_top_label(job, readers, models, found, options)
    return found


class ClassProblems(NamedTuple):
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

    def problems(self, rows: CodedBatch) -> Iterator[BinaryProblem]:
        true, scores = self.reader.true[rows.truth], np.asarray(rows.scores[self.reader.model])
        for place, column in enumerate(np.asarray(self.reader.columns)):
            own = (true == place).view(np.uint8), scores[:, column].copy(), self.reader.score_type
            yield BinaryProblem(self.first + place, *own)
            if self.average == "micro":
                yield BinaryProblem(self.classes.stop, *own)

    def sizes(self, tally: PairTally, whole: Totals, group: int) -> dict[Key, Sizes]:
        """Of the rankings that have positives."""
        supported = np.flatnonzero(support(tally.cells)).tolist()
        sizes = {(self.first + c, group): tally.class_tables.at(c).sizes for c in supported}
        if self.average == "micro":
            # Each row is one positive and many negatives, all taken as independent.
            (masses, norms), copies = whole.within(group), np.array([0, 0, 1, len(self.classes) - 1])
            norms = None if norms is None else np.hypot.reduce(norms) * np.sqrt(copies)
            sizes[self.classes.stop, group] = Tables.of_cases(masses.sum() * copies, norms).sizes
        return sizes


def _parts_in_averages(models: list[ClassProblems], tallies: Tallies, values: Array) -> Array:
    """By group, problem and metric: a problem's part in the average, and the average's derivative by its support."""
    weights, pulls = parts = np.zeros((2, *values.shape))
    for model in models:
        if model.average == "micro":
            weights[:, model.classes.stop] = 1
            continue
        prevalences = np.array([support(tally.shares) for tally in tallies[model.reader.model]])
        found = Averaged.of(values[:, model.numbers].swapaxes(1, 2), prevalences[:, None], model.average)
        weights[:, model.numbers] = found.weights.swapaxes(1, 2)
        pulls[:, model.numbers] = found.pulls.swapaxes(1, 2)
    return parts


def _add_rankings(
    job: Job,
    readers: list[ClassReader],
    whole: Totals,
    tallies: Tallies,
    found: list[ModelByGroup],
    options: Options,
) -> None:
    """The ROC AUC, average precision and curves of the models that have scores. `whole` has each group's totals."""
    models: list[ClassProblems] = []
    for reader in (each for each in readers if each.columns is not None):
        models.append(ClassProblems(reader, models[-1].numbers.stop if models else 0, found[0].plan.average))
    if not models:
        return
    metrics = found[models[0].reader.model].plan.selection.of_type(ScoreMetric)
    sizes: dict[Key, Sizes] = {}
    unaveraged, pictured = set(), {}
    for model in models:
        for group, tally in enumerate(own := tallies[model.reader.model]):
            sizes |= model.sizes(tally, whole, group)
        unaveraged |= {*(model.first + np.flatnonzero(~model.reader.naming.averaged)).tolist()}
        pictured[model.first] = [model.first + place for place in pictured_classes(support(own[WHOLE].cells))]
    pairing = Pairing(
        [(model.reader.model, metric.name) for model in models for metric in metrics], job.baselines
    )
    with_units = options.interval is not None and bool(metrics)

    def problems(rows: CodedBatch) -> Iterator[BinaryProblem]:
        return (problem for model in models for problem in model.problems(rows))

    def read(sums: Sums, by_truth: Array) -> tuple[Spread, Spreads]:
        """How each problem varies, and each model's averages."""
        both, supports = by_truth.sum(axis=0), by_truth[1, :, -1:]
        terms = both[:, :-1] * weights[sums.group, ..., None] + supports * pulls[sums.group, ..., None]
        averages = np.concatenate([terms[model.numbers].sum(axis=0) for model in models])
        shares = supports[models[0].classes, 0].sum(axis=0)  # each row is a positive of one class
        return sums.design.spread(both, shares), pairing.spreads(sums.design, averages, shares)

    with job.rankings(problems, with_units) as rankings:
        wanted, drawn = dict.fromkeys(sizes, metrics), dict.fromkeys(chain(*pictured.values()))
        ranked = RankedProblems(job, rankings, wanted, sizes, drawn, with_units and job.clustered)
        values = np.full((job.groups, models[-1].numbers.stop, len(metrics)), np.nan)
        for (problem, group), each in ranked.terms.items():
            values[group, problem] = [np.nan if problem in unaveraged else own.value for own in each]
        weights, pulls = _parts_in_averages(models, tallies, values)
        in_units = ranked.by_unit([*(metric.name for metric in metrics), SHARE], read) if with_units else {}

    def of_problem(problem: int, group: int, number: int, mass: Array) -> Statistic:
        key, sums, spread = (problem, group), None, None
        if in_units:
            spread = of_group(in_units[group][0], (problem, number))
            sums = ranked.of_rows[key][0][number] if job.clustered else np.array([spread.squares, 0, 0])
        return ranked.terms[key][number].statistic(
            sizes[key], mass, sums, missed_in_ranking(sizes[key]), spread
        )

    for group in range(job.groups):
        spreads = iter(job.keep_changes(pairing, group, in_units[group][1]) if in_units else ())
        for model in models:
            groups, tally = found[model.reader.model].groups, tallies[model.reader.model][group]
            unclustered = tally.units.of_rows.effective_rows if tally.clustered else None
            mix = ClassMix(
                np.minimum(support(tally.shares), 1), tally.effective_rows, tally.mass, unclustered
            )
            problems_here = {p for p in range(model.first, model.numbers.stop) if (p, group) in ranked.terms}
            by_class = {}
            for number, metric in enumerate(metrics):
                by_place = {
                    p - model.first: of_problem(p, group, number, mix.mass)
                    for p in problems_here - unaveraged
                }
                by_class[metric.name] = classes = mix.by_class(metric, by_place)
                spread, pooled = next(spreads, Spread(np.array(np.nan))), by_place.get(len(model.classes))
                groups[group].metrics[metric.name] = mix.averaged(
                    metric, classes, model.average, spread, pooled
                )
            groups[group] = groups[group]._replace(by_class=ClassStatistics(support(tally.cells), by_class))
    sketches, rows = ranked.sketches(problems, options.level), int(job.rows[WHOLE])
    for model in models:
        dtype, first = rankings.sorter.layout.dtypes[model.first], found[model.reader.model].groups[WHOLE]
        labels = {model.reader.naming.classes[at - model.first]: at for at in pictured[model.first]}
        curves = {
            label: SketchedRanking(sketches[at], dtype, rows, (label, None)) for label, at in labels.items()
        }
        first.summaries[0] = first.summaries_of(0)._replace(ranking=curves)


def _add_top_label(
    job: Job,
    readers: Sequence[ClassReader],
    samples: Sequence[ClassAnswers],
    found: list[ModelByGroup],
    options: Options,
) -> None:
    if not (scored := [number for number, sample in enumerate(samples) if sample.confidence is not None]):
        return

    def calls(rows: CodedBatch) -> Iterator[Predictions]:
        for number, reader in enumerate(readers):
            true, predicted, matrix, _ = reader(rows)
            right, confidence = (true == predicted).view(np.uint8), None
            if number in scored:
                own = rows.scores[number]
                confidence = own if matrix is None else confidence_in(matrix, predicted, reader.score_type)
            yield Predictions(right, right, confidence, ScoreType.CONFIDENCE)

    def as_binary(plan: MetricPlan) -> MetricPlan:
        metrics = {
            each.name: each.binary.called(each.name) for each in plan.selection.of_type(TopLabelMetric)
        }
        return MetricPlan("binary", Selection({**metrics}, [], True, []), [], False, labels=RIGHT_AND_WRONG)

    tops = measure_tables(job, calls, [as_binary(sample.plan) for sample in samples])
    add_scores(job, calls, {number: tops[number] for number in scored}, options)
    for model, top in zip(found, tops, strict=True):
        for own, more in zip(model.groups, top.groups, strict=True):
            own.metrics.update(more.metrics)
            ranking = cast(SketchedRanking | None, more.summaries_of(0).ranking)
            own.summaries[0] = own.summaries_of(0)._replace(top_label=ranking)
