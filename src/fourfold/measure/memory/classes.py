"""Measures the rows of many classes, with one label to a row or several."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self, cast

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, combined, of_group
from fourfold.errors import option
from fourfold.inputs.groups import ONE_GROUP, Groups, Segments
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.measure.memory.answers import Answers, Influences, Measured, RowInfluences, by_replicate
from fourfold.measure.memory.ranking import MeasuredRanking, score_replicates
from fourfold.measure.plans import SummaryFunction
from fourfold.measure.record import ClassStatistics, ModelStatistics
from fourfold.metrics import ranks
from fourfold.metrics.class_scores import TopLabelMetric
from fourfold.metrics.classes import Averaged, mean_of_defined, support
from fourfold.metrics.counts import TN, TP
from fourfold.metrics.means import MeanMetric, Predictions, Ratio
from fourfold.metrics.metric import Metric
from fourfold.metrics.own import OwnMean
from fourfold.metrics.ranks import SweptMetric
from fourfold.metrics.spans import ScoreMetric
from fourfold.summaries.binary.score_table import RankOrder, ScoreTable
from fourfold.summaries.binary.tally import cell_codes, tables_of
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.answers import LabelPairs, confidence_table
from fourfold.summaries.classes.score_matrix import ClassColumn, ScoreMatrix
from fourfold.summaries.classes.tallies import LabelTally, tally_entries
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.averages import ClassMix
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.differences import Change, Discordance
from fourfold.uncertainty.spread import Units
from fourfold.uncertainty.statistic import MeanSpread, Statistic
from fourfold.uncertainty.tables import Sizes, Tables


@dataclass(frozen=True)
class LabelInfluences(Influences):
    """On the metrics of predicted labels, by the entries of a tally."""

    by_entry: dict[str, Array]
    correct: Array
    entries: Array | None  # each row's

    def of_rows(self, name: str) -> Array:
        return self.by_entry[name][self.entries]

    def changes_from(self, baseline: Self, metrics: Sequence[Metric], units: Units) -> dict[str, Change]:
        found = super().changes_from(baseline, metrics, units)
        if tested := [metric.name for metric in metrics if metric.test == "mcnemar"]:
            before, after = (each.correct[each.entries].view(np.uint8) for each in (baseline, self))
            test = Discordance.of(*units.totals_by(2 * before + after, 4))
            found |= {name: found[name]._replace(discordance=test) for name in tested}
        return found


@dataclass(frozen=True)
class ClassAnswers(Answers):
    labels: LabelPairs | LabelTally | None  # None for scores with no threshold
    matrix: ScoreMatrix | None
    confidence: Array | None = None  # the probability of each predicted label

    def _taken(self, rows: Array, sampling: Sampling, groups: Groups) -> tuple[object, ...]:
        labels = self.labels
        if isinstance(labels, LabelPairs):
            labels = LabelPairs(labels.naming, labels.true[rows], labels.predicted[rows], sampling)
        elif labels is not None:
            labels = labels.take(rows, sampling, groups)
        matrix = self.matrix and self.matrix.take(rows, sampling, groups)
        confidence = None if self.confidence is None else self.confidence[rows]
        return labels, matrix, confidence

    def _top_label(self) -> ScoreTable | None:
        if self.confidence is None or not isinstance(self.labels, LabelPairs):
            return None
        return confidence_table(self.labels.right, self.confidence, self.sampling).detached()

    def _tally(self, with_entries: bool = False) -> tuple[ClassTally | None, Array | None]:
        labels = self.labels
        if not isinstance(labels, LabelPairs):
            return labels, np.arange(self.sampling.rows)
        if with_entries or self.groups is not ONE_GROUP:
            return tally_entries(labels.naming, labels.true, labels.predicted, self.sampling, self.groups)
        return labels.tally(), None

    def summaries(self, tally: ClassTally | None = None) -> Summaries:
        matrix = self.matrix and self.matrix.detached()
        return Summaries(tally or self._tally()[0], matrix, self.plan.average, self._top_label())

    def _measured(self, units: Units, variances: bool, influences: bool, summaries: bool) -> Measured:
        (tally, entries), average = self._tally(with_entries=influences), self.plan.average
        others = SummaryFunction | TopLabelMetric | MeanMetric
        metrics = [each for each in self.plan.selection.metrics.values() if not isinstance(each, others)]
        scored: dict[str, Measurement] = {}
        by_class = None
        if self.matrix is not None:
            scored, by_class = _of_matrix(self.matrix, [m for m in metrics if m.of_scores], average, units)
        if tops := {metric.name: metric.binary for metric in self.plan.selection.of_type(TopLabelMetric)}:
            right, confidence = cast(LabelPairs, self.labels).right, np.asarray(self.confidence)
            with np.errstate(all="ignore"):
                of_top = _of_binary([*tops.values()], right, confidence, units, ScoreType.CONFIDENCE)
            scored |= zip(tops, of_top, strict=True)
        kept = [self.summaries(tally)] if summaries else []
        found = Measured(ModelStatistics({}, {}, [*kept], by_class=by_class), {})
        for name, (statistic, influence) in scored.items():
            found.with_metric(name, statistic, RowInfluences(influence))
        if tally is not None:
            of_labels = LabelInfluences({}, tally.correct, entries)
            counted = [metric for metric in metrics if not metric.of_scores]

            def measure(metric: Metric) -> Statistic:
                own = tally.linearized(metric, average)
                if influences:
                    of_labels.by_entry[metric.name] = own.influence
                return tally.statistic(metric, average, own)

            for metric, own in zip(
                counted, kernels.run_each(measure, counted, len(tally.masses)), strict=True
            ):
                found.with_metric(metric.name, own, of_labels)
        return found

    def terms(self, metric: MeanMetric) -> Ratio:
        labels, matrix, classes = self.labels, self.matrix, []
        if matrix is not None and not isinstance(metric, OwnMean):
            return matrix.terms(metric)
        is_masked = isinstance(labels, LabelTally) and labels.has_unjudged
        if is_masked or (matrix and matrix.unjudged is not None):
            raise cast(OwnMean, metric).fault(
                f"cannot tell which cells {option('ignore')} masks. Use a formula of the counts."
            )
        if isinstance(labels, LabelPairs):
            truth = labels.true
            predicted = labels.predicted
            classes = labels.naming.classes + labels.naming.invalid
        else:
            truth, predicted = labels.indicators() if labels else (cast(ScoreMatrix, matrix).truth,) * 2
        scores = self.confidence if matrix is None else matrix.scores
        rows = Predictions(truth, predicted, scores, self.plan.score_type, classes, self.columns)
        return metric.terms(rows)

    def _no_skill(self, metric: MeanMetric) -> Array | float:
        return np.nan if self.matrix is None else metric.no_skill(self.matrix.prevalences)

    def classes_present(self) -> Array:
        tally = None if self.matrix else self._tally()[0]
        return (support(tally.cells) if tally else cast(ScoreMatrix, self.matrix).supports) > 0

    def _replicates(self, metrics: Sequence[Metric], resampler: Resampler) -> dict[str, Array]:
        found = {}
        (tally, entries), matrix, average = self._tally(with_entries=True), self.matrix, self.plan.average
        swept = [metric for metric in metrics if isinstance(metric, SweptMetric)]
        shares_draws = resampler.draws_units and average in ("macro", "weighted")
        if swept and matrix and matrix.unjudged is None and shares_draws:
            found = _swept_replicates(matrix, swept, average, resampler)
        if matrix and average == "samples":
            found |= {m.name: resampler.means(matrix.terms(m)) for m in metrics if isinstance(m, ScoreMetric)}
        if tops := [m.binary.called(m.name) for m in metrics if isinstance(m, TopLabelMetric)]:
            right, confidence = cast(LabelPairs, self.labels).right, np.asarray(self.confidence)
            rows = Predictions(right, None, confidence, ScoreType.CONFIDENCE)
            found |= score_replicates(tops, rows, kernels.locate(sortable(confidence)), resampler)
        rest = [metric for metric in metrics if metric.name not in found]
        needs_matrix = any(isinstance(metric, SummaryFunction) or metric.of_scores for metric in rest)

        def values(sampling: Sampling) -> Iterator[float]:
            counted = tally and tally.reweighted(sampling.totals(np.asarray(entries), len(tally.masses))[0])
            scored = None
            if matrix and needs_matrix:
                drawn = np.flatnonzero(np.asarray(sampling.counts))
                scored = matrix.take(drawn, sampling.take(drawn))
            for metric in rest:
                if isinstance(metric, SummaryFunction):
                    yield metric(Summaries(counted, scored, average))
                elif source := scored if metric.of_scores else counted:
                    yield source.value(metric, average)

        return found | by_replicate(rest, resampler, values)


def _swept_replicates(
    matrix: ScoreMatrix, metrics: list[SweptMetric], average: str, resampler: Resampler
) -> dict[str, Array]:
    """Each class is sorted once. All get the same draws, so their replicates can be averaged."""

    def read(columns: list[ClassColumn]) -> list[Array]:
        return [resampler.sweeps(column.truth, kernels.locate(sortable(column.scores))) for column in columns]

    by_class = [sums for part in matrix.by_columns(read) for sums in part]
    sums = np.array(by_class or [np.zeros((resampler.replicates, 4))]).T
    with np.errstate(all="ignore"):
        sizes = sums[3] if average == "weighted" else 1.0
        values = {metric.name: np.clip(metric.of_sums(*sums), *metric.bounds) for metric in metrics}
        return {name: mean_of_defined(each, sizes) for name, each in values.items()}


# Up to this share of the rows, it is quicker to sort a class's positives alone.
SCARCE = 0.125


def _are_scarce(metrics: Sequence[ScoreMetric], columns: Sequence[ClassColumn], units: Units) -> bool:
    most = SCARCE * units.sampling.rows
    return (
        units.groups is ONE_GROUP
        and units.clusters is None
        and all(isinstance(metric, SweptMetric) for metric in metrics)
        and all(column.rows is None and 0 < np.count_nonzero(column.truth) <= most for column in columns)
    )


def _of_scarce(
    metrics: Sequence[ScoreMetric], columns: Sequence[ClassColumn], units: Units, factors: Array, sums: Array
) -> list[Statistic]:
    """With a group for each class. Adds the rows' influences, times each class's factor, to `sums`.

    An area does not depend on the order of the negatives between two positives, so those are counted and not sorted.
    """
    cells, masses, norms = [], [], []
    for column in columns:
        keys = kernels.score_keys(sortable(column.scores))
        edges = np.unique(keys[column.truth.view(bool)])
        cells.append(kernels.cells_among(keys, column.truth, edges))
        own_masses, own_norms = units.sampling.totals(cells[-1], 2 * (2 * len(edges) + 1))
        masses.append(own_masses.reshape(2, -1))
        if own_norms is not None:
            norms.append(own_norms.reshape(2, -1))
    bounds = np.cumsum([0, *(own.shape[1] for own in masses)])
    table = ScoreTable(
        np.zeros(bounds[-1]),
        np.hstack(masses),
        np.hstack(norms) if norms else None,
        units.sampling.rows,
        (None, None),
        groups=Segments(bounds[:-1], bounds[-1]),
    )
    ranking = MeasuredRanking(metrics, RankOrder(table), _sizes(table), units, is_one_of_many=True)
    for total, name in zip(sums, ranking.terms, strict=True):
        by_block = ranking.influence_by_block(name) * table.groups.each(factors)
        for own, blocks in zip(cells, np.split(by_block, bounds[1:-1], axis=1), strict=True):
            total += blocks.reshape(-1).take(own)
    return [*ranking.statistics(np.full(len(columns), units.mass)).values()]


def _sizes(table: ScoreTable) -> Sizes:
    cells, norms = np.zeros((2, table.groups.count, 4))
    cells[:, [TP, TN]] = table.groups.total(table.masses).T
    if table.norms is None:
        return Tables.of_cases(cells).sizes
    norms[:, [TP, TN]] = np.hypot.reduceat(table.norms, table.groups.starts, axis=1).T
    return Tables.of_cases(cells, norms).sizes


class Measurement(NamedTuple):
    statistic: Statistic
    influence: Array


def _of_binary(
    metrics: Sequence[ScoreMetric], truth: Array, scores: Array, units: Units, score_type: ScoreType
) -> list[Measurement]:
    """A row has no influence on a value that is not finite."""
    ranked = RankOrder.of_rows(truth, scores, units.sampling, score_type, groups=units.groups)
    sizes = tables_of(cell_codes(truth, truth), units)[0].sizes
    is_one_of_many = score_type is not ScoreType.CONFIDENCE
    ranking = MeasuredRanking(metrics, ranked, sizes, units, is_one_of_many=is_one_of_many)
    found = ranking.statistics(units.mass)
    return [*map(Measurement, found.values(), ranking.influences([*found]).T)]


def _of_column(
    matrix: ScoreMatrix, column: ClassColumn, metrics: Sequence[ScoreMetric], mix: ClassMix, units: Units
) -> list[Measurement]:
    if (rows := column.rows) is None:
        return _of_binary(metrics, column.truth, column.scores, units, matrix.score_type)
    groups, present, sampling = matrix.groups, None, matrix.sampling_of(column)
    if isinstance(groups, Segments):
        # A group may have no row in which this label is judged.
        present, codes = np.unique(groups.codes[rows], return_inverse=True)
        groups = Segments.of_codes(codes)
    judged = Units(sampling, groups)
    share = judged.mass / (units.mass if present is None else units.mass[present])

    def in_all_groups(arrays: Sequence[Array]) -> Array:
        whole = np.array(np.broadcast_to(arrays[1], matrix.groups.shape), float)
        whole[present] = arrays[0]
        return whole

    measured = []
    found = _of_binary(metrics, column.truth, column.scores, judged, matrix.score_type)
    for metric, (statistic, own) in zip(metrics, found, strict=True):
        influence = np.zeros(matrix.sampling.rows)
        influence[rows] = own / groups.each(share)
        if present is not None:
            statistic = statistic._replace(detail=None, explained=None)
            statistic = combined([statistic, mix.absent(metric)], in_all_groups)
        measured.append(Measurement(statistic, influence))
    return measured


def _against_rest(
    matrix: ScoreMatrix, metrics: Sequence[ScoreMetric], average: str, mix: ClassMix
) -> list[Measurement]:
    """Each class's own statistics, and the rows' influence on their macro or weighted average."""
    units, each = Units(matrix.sampling, matrix.groups), matrix.groups.each
    sizes = mix.prevalences if average == "weighted" else np.ones(mix.prevalences.shape)
    by_place: list[dict[int, Statistic]] = [{} for _ in metrics]
    sums, measured = np.zeros((len(metrics), matrix.sampling.rows)), []

    def read(columns: list[ClassColumn]) -> Callable[[], object]:
        part, places = np.zeros(sums.shape), [column.place for column in columns]
        with np.errstate(all="ignore"):
            if _are_scarce(metrics, columns, units):
                stacks = _of_scarce(metrics, columns, units, sizes[places], part)
                for own, stack in zip(by_place, stacks, strict=True):
                    own |= {place: of_group(stack, group) for group, place in enumerate(places)}
            else:
                for column in columns:
                    for number, found in enumerate(_of_column(matrix, column, metrics, mix, units)):
                        by_place[number][column.place] = found.statistic
                        part[number] += each(sizes[..., column.place]) * found.influence
        return partial(np.add, sums, part, out=sums)

    matrix.by_columns_in_order(read, all(metric.needs for metric in metrics))
    for metric, found, total in zip(metrics, by_place, sums, strict=True):
        by_class = mix.by_class(metric, found)
        pulls = matrix.of_own_class(Averaged.of(by_class.value, mix.prevalences, average).pulls)
        whole = (sizes * ~np.isnan(by_class.value)).sum(axis=-1)
        measured.append(Measurement(by_class, total / each(whole) + pulls))
    return measured


def _pooled(matrix: ScoreMatrix, metrics: Sequence[ScoreMetric]) -> list[Measurement]:
    """Of every row's every class in one ranking."""
    (truth, scores, sampling), width = matrix.flattened(), int(matrix.naming.averaged.sum())
    unjudged = 0 if matrix.unjudged is None else matrix.unjudged.sum(axis=1)
    widths = np.full(matrix.sampling.rows, width) - unjudged
    starts, of_rows = np.cumsum(widths) - widths, matrix.groups
    groups = ONE_GROUP if of_rows is ONE_GROUP else Segments(starts[of_rows.starts], len(truth))
    found = _of_binary(metrics, truth, scores, Units(sampling, groups), matrix.score_type)
    mean_width = of_rows.each(Ratio(widths).linearized(matrix.masses, of_rows).value)
    return [Measurement(own, np.add.reduceat(influence, starts) / mean_width) for own, influence in found]


def _one_against_one(matrix: ScoreMatrix, mix: ClassMix, units: Units) -> Measurement:
    ((by_class, influence),) = _against_rest(matrix.balanced(), [ranks.roc_auc], "macro", mix)
    # More mass in one row is taken from the rest of its class, since each class's total is held.
    groups, prevalences = matrix.groups, mix.prevalences
    shares = matrix.masses / groups.each(mix.mass)
    means = groups.totals_by(matrix.truth, shares * influence, len(matrix.classes)) / prevalences
    influence = (influence - matrix.of_own_class(means)) / matrix.of_own_class(prevalences)
    influence /= groups.each(np.count_nonzero(prevalences * matrix.naming.averaged, axis=-1))
    return Measurement(mix.averaged(ranks.roc_auc, by_class, "macro", units.spread(influence)), influence)


def _of_each_row(matrix: ScoreMatrix, metric: ScoreMetric, units: Units) -> Measurement:
    mean = matrix.terms(metric).linearized(matrix.masses, matrix.groups)
    spread = MeanSpread.of(mean.influence, None, units)
    spread = spread._replace(
        unit_squares=spread.unit_squares / mean.trials, row_squares=spread.row_squares / mean.trials
    )
    # What a row's own ranking scores by chance depends on its labels, unless it is a constant.
    no_skill = guessed if isinstance(guessed := metric.no_skill(matrix.prevalences), float) else np.nan
    return Measurement(spread.statistic(metric, mean.value, no_skill, units.mass), mean.influence)


def _of_matrix(
    matrix: ScoreMatrix, metrics: Sequence[Metric], average: str, units: Units
) -> tuple[dict[str, Measurement], ClassStatistics]:
    """The metrics that rank each class's scores."""
    unclustered = None if not units.sampling.clustered else units.of_rows.effective_rows
    mix = ClassMix(matrix.prevalences, units.effective_rows, units.mass, unclustered, matrix.judged)
    binary = [metric for metric in metrics if isinstance(metric, ScoreMetric)]
    with np.errstate(all="ignore"):
        found = {m.name: _one_against_one(matrix, mix, units) for m in metrics if m not in binary}
        classes = _against_rest(matrix, binary, average, mix) if binary else []
        pooled = _pooled(matrix, binary) if binary and average == "micro" else classes
        for metric, (by_class, _), (own, influence) in zip(binary, classes, pooled, strict=True):
            if average == "samples":
                found[metric.name] = _of_each_row(matrix, metric, units)
            else:
                averaged = mix.averaged(metric, by_class, average, units.spread(influence), own)
                found[metric.name] = Measurement(averaged, influence)
    by_metric = {metric.name: each.statistic for metric, each in zip(binary, classes, strict=True)}
    return found, ClassStatistics(matrix.supports, by_metric)
