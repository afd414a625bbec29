"""The areas of classes that have few rows, each against the rest.

An area does not depend on the order of the negatives between two positives, so those are counted and not sorted.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import ONE_GROUP, Segments
from fourfold.inputs.numbers import sortable
from fourfold.measure.memory.ranking import MeasuredRanking
from fourfold.metrics.counts import TN, TP
from fourfold.metrics.ranks import SweptMetric
from fourfold.metrics.spans import ScoreMetric
from fourfold.summaries.binary.ranked_rows import RankedRows
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.classes.score_matrix import ClassColumn
from fourfold.uncertainty.spread import Units
from fourfold.uncertainty.statistic import Statistic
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
    """With a group for each class. Adds the rows' influences, times each class's factor, to `sums`."""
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
    ranking = MeasuredRanking(metrics, RankedRows(table), _sizes(table), units)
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
