"""The metrics of a score matrix, and the rows' influence on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, combined, of_group
from fourfold.inputs.groups import ONE_GROUP, Segments
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import sortable
from fourfold.measure.memory.ranking import MeasuredRanking
from fourfold.measure.record import ClassStatistics
from fourfold.metrics import ranks
from fourfold.metrics.class_scores import TopLabelMetric
from fourfold.metrics.classes import Averaged
from fourfold.metrics.counts import TN, TP
from fourfold.metrics.means import Ratio
from fourfold.metrics.metric import Metric
from fourfold.metrics.ranks import SweptMetric
from fourfold.metrics.spans import ScoreMetric
from fourfold.summaries.binary.score_table import RankOrder, ScoreTable
from fourfold.summaries.binary.tally import cell_codes, tables_of
from fourfold.summaries.classes.score_matrix import ClassColumn, ScoreMatrix
from fourfold.uncertainty.averages import ClassMix
from fourfold.uncertainty.spread import Units
from fourfold.uncertainty.statistic import MeanSpread, Statistic
from fourfold.uncertainty.tables import Sizes, Tables

# Up to this share of the rows, it is quicker to sort a class's positives alone.
SCARCE = 0.125


def are_scarce(metrics: Sequence[ScoreMetric], columns: Sequence[ClassColumn], units: Units) -> bool:
    most = SCARCE * units.sampling.rows
    return (
        units.groups is ONE_GROUP
        and units.clusters is None
        and all(isinstance(metric, SweptMetric) for metric in metrics)
        and all(column.rows is None and 0 < np.count_nonzero(column.truth) <= most for column in columns)
    )


def measure_scarce(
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
    ranking = MeasuredRanking(
        metrics, ranked, sizes, units, is_one_of_many=score_type is not ScoreType.CONFIDENCE
    )
    found = ranking.statistics(units.mass)
    return [*map(Measurement, found.values(), ranking.influences([*found]).T)]


def measure_top_label(
    metrics: Sequence[TopLabelMetric], right: Array, confidence: Array, units: Units
) -> dict[str, Measurement]:
    with np.errstate(all="ignore"):
        found = _of_binary(
            [metric.binary for metric in metrics], right, confidence, units, ScoreType.CONFIDENCE
        )
    return {metric.name: each for metric, each in zip(metrics, found, strict=True)}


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
            statistic = combined(
                [statistic._replace(detail=None, explained=None), mix.absent(metric)], in_all_groups
            )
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
            if are_scarce(metrics, columns, units):
                stacks = measure_scarce(metrics, columns, units, sizes[places], part)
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
        measured.append(
            Measurement(by_class, total / each((sizes * ~np.isnan(by_class.value)).sum(axis=-1)) + pulls)
        )
    return measured


def _pooled(matrix: ScoreMatrix, metrics: Sequence[ScoreMetric]) -> list[Measurement]:
    """Of every row's every class in one ranking."""
    (truth, scores, sampling), width = matrix.flattened(), int(matrix.naming.averaged.sum())
    widths = np.full(matrix.sampling.rows, width) - (
        0 if matrix.unjudged is None else matrix.unjudged.sum(axis=1)
    )
    starts, of_rows = np.cumsum(widths) - widths, matrix.groups
    groups = ONE_GROUP if of_rows is ONE_GROUP else Segments(starts[of_rows.starts], len(truth))
    found = _of_binary(metrics, truth, scores, Units(sampling, groups), matrix.score_type)
    mean_width = of_rows.each(Ratio(widths).linearized(matrix.masses, of_rows).value)
    return [
        Measurement(each.statistic, np.add.reduceat(each.influence, starts) / mean_width) for each in found
    ]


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


def measure_matrix(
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
