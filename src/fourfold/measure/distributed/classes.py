"""Measures many classes: their confusion matrices, each class's scores against the rest, and the top label's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, pairwise, product
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from fourfold.arrays import Array, concatenated, of_group
from fourfold.inputs.groups import ONE_GROUP, group_numbers
from fourfold.inputs.meaning import RIGHT_AND_WRONG, ScoreType
from fourfold.inputs.sampling import pooled
from fourfold.measure.distributed.binary import measure_binary
from fourfold.measure.distributed.job import Entries, Job, ModelByGroup, Pairing, Spreads, Sums, Totals
from fourfold.measure.distributed.rankings import SHARE, BinaryProblem, Key, RankedProblems, ranked
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import MetricPlan, Selection
from fourfold.measure.record import ClassStatistics
from fourfold.metrics import classes as formulas
from fourfold.metrics.catalog import HEADLINE
from fourfold.metrics.class_scores import TopLabelMetric
from fourfold.metrics.classes import Averaged, support
from fourfold.metrics.means import MeanMetric
from fourfold.metrics.metric import Metric
from fourfold.metrics.spans import ScoreMetric
from fourfold.summaries.binary.tally import Labels
from fourfold.summaries.classes.answers import LabelPairs
from fourfold.summaries.classes.tallies import PairTally
from fourfold.summaries.classes.tally import ClusterSums, Naming, variance_key
from fourfold.summaries.sketch import pictured_classes
from fourfold.uncertainty.averages import ClassMix
from fourfold.uncertainty.differences import Discordance
from fourfold.uncertainty.influence import missed_in_ranking
from fourfold.uncertainty.spread import Spread, unit_shares
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes, Tables

Tallies: TypeAlias = list[list[PairTally]]  # by model and group


def measure_classes(job: Job, found: list[ModelByGroup]) -> None:
    matrices = Matrices(job)
    tallies = _with_grams(job, matrices) if job.has_design else matrices.tallies
    if job.has_design or (job.options.interval is not None and found[1:]):
        _add_spreads(job, found, matrices, tallies)
    for number, (own, counts) in enumerate(zip(found, matrices.counts, strict=True)):
        found[number] = own = own._replace(plan=(plan := own.plan._replace(ties=counts.ties)))
        for group, tally in enumerate(tallies[number]):
            own.keep_summaries(group, confusion=tally, average=plan.average)
            for metric in _of_labels(plan):
                own.groups[group].metrics[metric.name] = tally.statistic(metric, plan.average)
        for (baseline, group), changes in own.changes.items():
            for name in (name for name in changes if plan.selection.metrics[name].test == "mcnemar"):
                test = Discordance.of(*counts.rights[baseline].within(group))
                changes[name] = changes[name]._replace(discordance=test)
    _add_rankings(job, found, tallies, matrices.counts[0].rights[0])
    if any(cast(ClassAnswers, model).confidence is not None for model in job.models):
        _add_top_label(job, found)


def _of_labels(plan: MetricPlan) -> list[Metric]:
    return [m for m in plan.selection.metrics.values() if not (m.of_scores or isinstance(m, MeanMetric))]


def _naming(model: Answers) -> Naming:
    return cast(LabelPairs, cast(ClassAnswers, model).labels).naming


def _cells(pairs: LabelPairs, groups: Array) -> Array:
    """One number for each row's group, true class and answer."""
    return (groups.astype(np.int64) * pairs.naming.width + pairs.true) * pairs.naming.width + pairs.predicted


class ClassCounts(NamedTuple):
    """Of one model."""

    cells: Array  # those that have rows, rising
    masses: Array
    norms: Array | None
    ties: int
    rights: list[Totals]  # for each baseline: by whether that is right, times 2, plus whether this model is

    def merge(self, other: ClassCounts) -> ClassCounts:
        cells, masses, norms = concatenated([self[:3], other[:3]])
        (places, cells), rights = group_numbers(cells), [*map(Totals.merge, self.rights, other.rights)]
        return ClassCounts(cells, *pooled(places, len(cells), masses, norms), self.ties + other.ties, rights)


class Matrices:
    """Each model's confusion matrix in each group. Each cell with rows is a slot, in which units sum their shares."""

    def __init__(self, job: Job) -> None:
        def read(rows: CodedBatch) -> list[ClassCounts]:
            groupings, found, rights = rows.groupings(), [], []
            for model in job.answers(rows):
                numbered = (group_numbers(_cells(model.labels, groups)) for groups in groupings)
                parts = [(cells, *rows.sampling.totals(places, len(cells))) for places, cells in numbered]
                rights.append(model.labels.right)
                pairs = (2 * rights[at] + rights[-1] for at in job.baselines if at < len(rights))
                crossed = [Totals.of(rows, codes, job.groups, 4) for codes in pairs]
                found.append(ClassCounts(*concatenated(parts), model.plan.ties, crossed))
            return found

        self.counts = job.reduce(read, lambda first, second: [*map(ClassCounts.merge, first, second)])
        job.weigh(self.counts[0].rights[0])
        self._job, self._stride = job, max(len(each.cells) for each in self.counts)
        self.tallies: list[list[PairTally]] = []
        self._starts: list[Array] = []  # of each model's groups among its cells
        for naming, (cells, masses, norms, *_) in zip(map(_naming, job.models), self.counts, strict=True):
            groups, *pairs = np.unravel_index(cells, (job.groups, naming.width, naming.width))
            self._starts.append(starts := groups.searchsorted(np.arange(job.groups + 1)))
            parts = (of_group((masses, *pairs, norms), slice(*ends)) for ends in pairwise(starts))
            by_group = zip(job.rows.tolist(), parts, strict=True)
            self.tallies.append([PairTally(naming, rows, *part) for rows, part in by_group])

    def entries(self, rows: CodedBatch) -> Iterator[Entries]:
        job = self._job
        for number, model in enumerate(job.answers(rows)):
            for groups in rows.groupings():
                places = np.searchsorted(self.counts[number].cells, _cells(model.labels, groups))
                shares = unit_shares(rows.sampling, job.masses[groups], job.clustered)
                yield Entries(groups, rows.units, number * self._stride + places, shares[:, None])

    def of_models(self, sums: Sums) -> Iterator[tuple[Array, Array, Array]]:
        """Each model's entries: their units, their places in its tally of this group, and their shares."""
        owners, slots = np.divmod(sums.slots, self._stride)
        for number, starts in enumerate(self._starts):
            own = owners == number
            yield sums.units[own], slots[own] - starts[sums.group], sums.amounts[own, 0]


def _with_grams(job: Job, matrices: Matrices) -> Tallies:
    """How each class lies in clusters and strata. It takes a pass of its own, since the influences depend on it."""
    tallies = matrices.tallies

    def products(whole: PairTally, units: Array, places: Array, shares: Array) -> Array:
        part = PairTally(whole.naming, len(shares), shares, whole.true[places], whole.predicted[places])
        return part.products(units, shares)

    def read(sums: Sums) -> dict[tuple[int, int], tuple[Array, ...]]:
        found: dict[tuple[int, int], tuple[Array, ...]] = {}
        for model, (units, places, shares) in enumerate(matrices.of_models(sums)):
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

    found = job.by_unit(matrices.entries, (len(tallies), 1), read)
    return [[completed(model, group) for group in range(job.groups)] for model in range(len(tallies))]


def _add_spreads(job: Job, found: list[ModelByGroup], matrices: Matrices, tallies: Tallies) -> None:
    """How each metric of labels varies, and its differences."""
    wanted = [(at, m, own.plan.average) for at, own in enumerate(found) for m in _of_labels(own.plan)]
    pairing = Pairing([(model, metric.name) for model, metric, _ in wanted], job.baselines)
    if job.has_design:
        # Other averages are worked out later from the tally, which cannot know how its units vary.
        wanted += product(range(len(found)), HEADLINE, formulas.AVERAGES)
    influences = [
        [tallies[model][group].linearized(metric, average).influence for model, metric, average in wanted]
        for group in range(job.groups)
    ]

    def read(sums: Sums) -> dict[int, Spreads]:
        by_model, totals = [*matrices.of_models(sums)], np.empty((len(wanted), sums.units[-1] + 1))
        for row, (model, *_), influence in zip(totals, wanted, influences[sums.group], strict=True):
            units, places, shares = by_model[model]
            row[:] = np.bincount(units, shares * influence[places])
        return {sums.group: pairing.spreads(sums.design, totals, np.bincount(*by_model[0][::2]))}

    for group, spreads in job.by_unit(matrices.entries, (len(found), 1), read).items():
        pairing.kept(found, group, spreads)
        for row, (model, metric, average) in enumerate(wanted):
            if kept := tallies[model][group].cluster_sums:
                kept.spreads[variance_key(metric, average)] = of_group(spreads[0], row)


def _class_problems(job: Job, average: str, rows: CodedBatch) -> Iterator[BinaryProblem]:
    """Of each model that has scores, one for each class and, for a micro average, one more of all together."""
    for number, matrix in enumerate(own.matrix for own in job.answers(rows) if own.matrix is not None):
        first = number * ((size := len(matrix.classes)) + (average == "micro"))
        for place in range(size):
            yield (own := BinaryProblem.of_class(first + place, matrix, place))
            if average == "micro":
                yield own._replace(number=first + size)


def _sizes(tally: PairTally, average: str, masses: Array, norms: Array | None) -> dict[int, Sizes]:
    """Of a group's rankings that have positives, from its `Totals`."""
    sizes = {c: tally.class_tables.at(c).sizes for c in np.flatnonzero(support(tally.cells)).tolist()}
    if average == "micro":
        # Each row is one positive and many negatives, all taken as independent.
        copies = np.array([0, 0, 1, len(tally.classes) - 1])
        norms = None if norms is None else np.hypot.reduce(norms) * np.sqrt(copies)
        sizes[len(tally.classes)] = Tables.of_cases(masses.sum() * copies, norms).sizes
    return sizes


def _add_rankings(job: Job, found: list[ModelByGroup], tallies: Tallies, whole: Totals) -> None:
    """The ROC AUC, average precision and curves of the models that have scores. `whole` has each group's totals."""
    scored = [at for at, model in enumerate(job.models) if cast(ClassAnswers, model).matrix is not None]
    metrics = found[scored[0]].plan.selection.of_type(ScoreMetric) if scored else []
    if not (metrics or (scored and job.has_curves)):
        return
    average, classes = found[0].plan.average, len(tallies[scored[0]][WHOLE].classes)
    width, problems = classes + (average == "micro"), partial(_class_problems, job, average)
    sizes, labels = dict[Key, Sizes](), dict[int, Labels]()
    for first, own in zip(count(0, width), (tallies[at] for at in scored)):
        for group, tally in enumerate(own):
            sizes |= {(first + c, group): s for c, s in _sizes(tally, average, *whole.within(group)).items()}
        labels |= {first + c: (tally.classes[c], None) for c in pictured_classes(support(own[WHOLE].cells))}
    pairing = Pairing([(model, metric.name) for model in scored for metric in metrics], job.baselines)
    with_units = job.options.interval is not None and bool(metrics)

    def read(sums: Sums, by_truth: Array) -> tuple[Spread, Spreads]:
        """How each problem varies, and each model's averages."""
        both, supports = by_truth.sum(axis=0), by_truth[1, :, -1:]
        terms = both[:, :-1] * weights[sums.group, ..., None] + supports * pulls[sums.group, ..., None]
        averages = np.concatenate([own.sum(axis=0) for own in np.split(terms, len(scored))])
        shares = supports[:classes, 0].sum(axis=0)  # each row is a positive of one class
        return sums.design.spread(both, shares), pairing.spreads(sums.design, averages, shares)

    with ranked(job, problems, with_units) as rankings:
        wanted, by_rows = dict.fromkeys(sizes, metrics), with_units and job.clustered
        measured = RankedProblems(rankings, wanted, sizes, dict.fromkeys(labels), by_rows)
        averaged = np.concatenate([[*tallies[at][WHOLE].naming.averaged, True][:width] for at in scored])
        values = np.full((job.groups, len(averaged), len(metrics)), np.nan)
        for (problem, group), each in measured.terms.items():
            values[group, problem] = [own.value if averaged[problem] else np.nan for own in each]
        weights, pulls = _parts_in_averages([tallies[at] for at in scored], values, average)
        in_units = measured.by_unit([*(metric.name for metric in metrics), SHARE], read) if with_units else {}

    def of_problem(problem: int, group: int, number: int, mass: Array) -> Statistic:
        key, sums, spread = (problem, group), None, None
        if in_units:
            spread = of_group(in_units[group][0], (problem, number))
            sums = measured.of_rows[key][0][number] if job.clustered else np.array([spread.squares, 0, 0])
        missed = missed_in_ranking(sizes[key])
        return measured.terms[key][number].statistic(sizes[key], mass, sums, missed, spread)

    for group in range(job.groups):
        spreads = iter(pairing.kept(found, group, in_units[group][1]) if in_units else ())
        for first, at in zip(count(0, width), scored):
            tally, by_class = tallies[at][group], {}
            unclustered = tally.units.of_rows.effective_rows if tally.clustered else None
            prevalences = np.minimum(support(tally.shares), 1)
            mix = ClassMix(prevalences, tally.effective_rows, tally.mass, unclustered)
            places = [c for c in range(width) if averaged[first + c] and (first + c, group) in sizes]
            for number, metric in enumerate(metrics):
                by_place = {place: of_problem(first + place, group, number, mix.mass) for place in places}
                by_class[metric.name] = mix.by_class(metric, by_place)
                spread = next(spreads, Spread(np.array(np.nan)))
                statistics = by_class[metric.name], average, spread, by_place.get(classes)
                found[at].groups[group].metrics[metric.name] = mix.averaged(metric, *statistics)
            found[at].keep(group, by_class=ClassStatistics(support(tally.cells), by_class))
    sketches = measured.sketches(problems, labels)
    for number, at in enumerate(scored if sketches else ()):
        curves = {own.labels[0]: own for problem, own in sketches.items() if problem // width == number}
        found[at].keep_summaries(WHOLE, ranking=curves)


def _parts_in_averages(tallies: Tallies, values: Array, average: str) -> Array:
    """By group, problem and metric: a problem's part in the average, and the average's derivative by its support."""
    parts = np.zeros((2, *values.shape))
    by_model = np.split(values, len(tallies), axis=1), np.split(parts, len(tallies), axis=2)
    for own, own_values, own_parts in zip(tallies, *by_model, strict=True):
        if average == "micro":
            own_parts[0, :, -1] = 1
        else:
            prevalences = np.array([support(tally.shares) for tally in own])
            found = Averaged.of(own_values.swapaxes(1, 2), prevalences[:, None], average)
            own_parts[:] = found.weights.swapaxes(1, 2), found.pulls.swapaxes(1, 2)
    return parts


def _add_top_label(job: Job, found: list[ModelByGroup]) -> None:
    """The right answers against the wrong are a binary problem, whose metrics and changes join the others."""

    def as_binary(own: ModelByGroup) -> ModelByGroup:
        metrics = {m.name: m.binary.called(m.name) for m in own.plan.selection.of_type(TopLabelMetric)}
        plan = MetricPlan("binary", Selection({**metrics}, [], True, []), [], False)
        plan = plan._replace(score_type=ScoreType.CONFIDENCE, labels=RIGHT_AND_WRONG)
        return own._replace(plan=plan, groups=[*own.groups])

    def answers(rows: CodedBatch) -> Iterator[BinaryAnswers]:
        for own in job.answers(rows):
            right = own.labels.right
            yield BinaryAnswers(plan, own.sampling, ONE_GROUP, right, right, own.confidence)

    tops = [*map(as_binary, found)]
    plan = tops[0].plan
    measure_binary(job.but(answers=answers), tops)
    for own, top in zip(found, tops, strict=True):
        own.keep_summaries(WHOLE, top_label=top.groups[WHOLE].summaries_of(0).ranking)
