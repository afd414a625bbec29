"""The ranking metrics of many classes: each class against the rest, and the right answers against the wrong."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, cast

import numpy as np

from fourfold.arrays import Array, of_group
from fourfold.inputs.meaning import RIGHT_AND_WRONG, ScoreType
from fourfold.measure.class_averages import ClassMix
from fourfold.measure.distributed import measuring
from fourfold.measure.distributed.binary import Calls, measure_calls
from fourfold.measure.distributed.class_counts import ClassCounts, ClassReader
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.measuring import Sketcher
from fourfold.measure.distributed.ranges import BinaryProblem
from fourfold.measure.distributed.rankings import Key
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.distributed.units import Sums
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import MetricPlan, Selection
from fourfold.measure.record import ClassStatistics, ModelByGroup
from fourfold.metrics.class_scores import TopLabelMetric
from fourfold.metrics.classes import Averaged, support
from fourfold.metrics.means import Predictions
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options
from fourfold.summaries.bundle import SketchedRanking
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.score_matrix import confidence_in
from fourfold.summaries.sketches.sketch import pictured_classes
from fourfold.uncertainty.differences import Change
from fourfold.uncertainty.influence import missed_in_ranking
from fourfold.uncertainty.spread import Spread
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes, Tables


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

    def sizes(self, tally: PairTally, counted: ClassCounts, group: int) -> dict[Key, Sizes]:
        """Of the rankings that have positives."""
        supported = np.flatnonzero(support(tally.cells)).tolist()
        sizes = {(self.first + c, group): tally.class_tables.at(c).sizes for c in supported}
        if self.average == "micro":
            # Each row is one positive and many negatives, all taken as independent.
            (masses, norms), copies = counted.rights.within(group), np.array([0, 0, 1, len(self.classes) - 1])
            norms = None if norms is None else np.hypot.reduce(norms) * np.sqrt(copies)
            sizes[self.classes.stop, group] = Tables.of_cases(masses.sum() * copies, norms).sizes
        return sizes


class Averaging(NamedTuple):
    """Reads units' sums: how each problem varies, and each model's average and its difference."""

    # By group, problem and metric: a problem's part in the average, and the average's derivative by its support
    weights: Array
    pulls: Array
    models: list[ClassProblems]

    @classmethod
    def of(cls, models: list[ClassProblems], tallies: list[list[PairTally]], values: Array) -> Averaging:
        weights, pulls = np.zeros((2, *values.shape))
        for model in models:
            if model.average == "micro":
                weights[:, model.classes.stop] = 1
                continue
            prevalences = np.array([support(tally.shares) for tally in tallies[model.reader.model]])
            found = Averaged.of(values[:, model.numbers].swapaxes(1, 2), prevalences[:, None], model.average)
            weights[:, model.numbers] = found.weights.swapaxes(1, 2)
            pulls[:, model.numbers] = found.pulls.swapaxes(1, 2)
        return cls(weights, pulls, models)

    def read(self, sums: Sums) -> dict[int, tuple[Spread, Spread]]:
        (positives, negatives), group = measuring.by_class(sums, self.weights.shape[1]), sums.group
        terms = (positives + negatives)[:, :-1] * self.weights[group, ..., None]
        terms += positives[:, -1:] * self.pulls[group, ..., None]
        averages = [terms[model.numbers].sum(axis=0) for model in self.models]
        # Each row is a positive of one class.
        shares = positives[self.models[0].classes, -1].sum(axis=0)
        design = sums.design
        return {
            group: (
                design.spread(positives + negatives, shares),
                design.of_models(np.array(averages), shares),
            )
        }


def add_rankings(
    job: Job,
    readers: list[ClassReader],
    counted: list[ClassCounts],
    tallies: list[list[PairTally]],
    found: list[ModelByGroup],
    options: Options,
) -> None:
    """The ROC AUC, average precision and curves of the models that have scores."""
    models: list[ClassProblems] = []
    for reader in readers:
        if reader.columns is not None:
            models.append(
                ClassProblems(reader, models[-1].numbers.stop if models else 0, found[0].plan.average)
            )
    if not models:
        return
    metrics = found[models[0].reader.model].plan.selection.of_type(ScoreMetric)
    sizes: dict[Key, Sizes] = {}
    for model in models:
        for group, tally in enumerate(tallies[model.reader.model]):
            sizes |= model.sizes(tally, counted[model.reader.model], group)

    unaveraged = {
        m.first + place for m in models for place in np.flatnonzero(~m.reader.naming.averaged).tolist()
    }

    def problems(rows: CodedBatch) -> Iterator[BinaryProblem]:
        return (problem for model in models for problem in model.problems(rows))

    whole = tallies[models[0].reader.model][WHOLE]
    with_variances = options.interval is not None and bool(metrics)
    pictured = {m.first: pictured_classes(support(tallies[m.reader.model][WHOLE].cells)) for m in models}
    sketcher = Sketcher({first + place: None for first, places in pictured.items() for place in places})
    spreads: dict[int, tuple[Spread, Spread]] = {}
    with job.rankings(problems, with_variances) as rankings:
        terms, outlines = measuring.first_pass(rankings, dict.fromkeys(sizes, metrics), sketcher.outline)
        sketcher.plan(outlines, whole.rows)
        wanted = terms if with_variances and job.clustered else {key: [] for key in sketcher.keys}
        of_rows, bands = measuring.second_pass(rankings, wanted, sizes, sketcher.count)
        if with_variances:
            values = np.full((job.groups, models[-1].numbers.stop, len(metrics)), np.nan)
            for (problem, group), each in terms.items():
                values[group, problem] = [np.nan if problem in unaveraged else own.value for own in each]
            names = [*(metric.name for metric in metrics), measuring.SHARE]
            entries = measuring.influence_entries(job, rankings, terms, sizes, names)
            shape = job.entries * values.shape[1], len(names)
            spreads = job.unit_sums(
                rankings.buckets, entries, shape, Averaging.of(models, tallies, values).read
            )
    sketches = sketcher.finish(job, problems, bands, whole.mass, options.level)

    def of_problem(problem: int, group: int, number: int, mass: Array) -> Statistic:
        key, own = (problem, group), terms[problem, group][number]
        weights = missed_in_ranking(sizes[key])
        if not spreads:
            return own.statistic(sizes[key], mass, None, weights)
        spread = of_group(spreads[group][0], (problem, number))
        sums = of_rows[key][0][number] if job.clustered else np.array([spread.squares, 0, 0])
        return own.statistic(sizes[key], mass, sums, weights, spread)

    for (place, model), group in product(enumerate(models), range(job.groups)):
        groups, tally = found[model.reader.model].groups, tallies[model.reader.model][group]
        own, by_class, mix = groups[group], {}, ClassMix.of_tally(tally)
        for number, metric in enumerate(metrics):
            by_place = {
                problem - model.first: of_problem(problem, group, number, mix.mass)
                for problem in range(model.first, model.numbers.stop)
                if (problem, group) in terms and problem not in unaveraged
            }
            both = (
                of_group(spreads[group][1], (slice(None), place, number))
                if spreads
                else Spread(np.full(2, np.nan))
            )
            classes = by_class[metric.name] = mix.by_class(metric, by_place)
            if model.average == "micro":
                own.metrics[metric.name] = mix.micro(
                    metric, by_place[len(model.classes)], classes, of_group(both, 0)
                )
            else:
                own.metrics[metric.name] = mix.averaged(metric, classes, model.average, of_group(both, 0))
            own.changes[metric.name] = Change(of_group(both, 1))
        if group == WHOLE:
            dtype = rankings.sorter.layout.dtypes[model.first]
            labels = {tally.classes[at]: model.first + at for at in pictured[model.first]}
            curves = {
                each: SketchedRanking(sketches[at], dtype, tally.rows, (each, None))
                for each, at in labels.items()
            }
            own.summaries[0] = own.summaries_of(0)._replace(ranking=curves)
        groups[group] = own._replace(by_class=ClassStatistics(support(tally.cells), by_class))


@dataclass(frozen=True)
class _RightAnswers(Calls):
    readers: Sequence[ClassReader]
    scored: Sequence[int]

    def models(self, rows: CodedBatch) -> Iterator[Predictions]:
        for number, reader in enumerate(self.readers):
            true, predicted, matrix, _ = reader(rows)
            right, confidence = (true == predicted).view(np.uint8), None
            if number in self.scored:
                own = rows.scores[number]
                confidence = own if matrix is None else confidence_in(matrix, predicted, reader.score_type)
            yield Predictions(right, right, confidence, ScoreType.CONFIDENCE)


def _binary_plan(plan: MetricPlan) -> MetricPlan:
    metrics = {each.binary.name: each.binary for each in plan.selection.of_type(TopLabelMetric)}
    return MetricPlan("binary", Selection({**metrics}, [], True, []), [], False, labels=RIGHT_AND_WRONG)


def add_top_label(
    job: Job,
    readers: Sequence[ClassReader],
    samples: Sequence[ClassAnswers],
    found: list[ModelByGroup],
    options: Options,
) -> None:
    scored = [number for number, sample in enumerate(samples) if sample.confidence is not None]
    if not scored:
        return
    plans = [_binary_plan(sample.plan) for sample in samples]
    ranked = measure_calls(job, _RightAnswers(readers, scored), plans, scored, options)
    for model, top in zip(found, ranked, strict=True):
        names = {each.binary.name: each.name for each in model.plan.selection.of_type(TopLabelMetric)}
        for own, more in zip(model.groups, top.groups, strict=True):
            own.metrics.update({names[name]: each for name, each in more.metrics.items()})
            own.changes.update({names[name]: each for name, each in more.changes.items()})
            ranking = cast(SketchedRanking | None, more.summaries_of(0).ranking)
            own.summaries[0] = own.summaries_of(0)._replace(top_label=ranking)
