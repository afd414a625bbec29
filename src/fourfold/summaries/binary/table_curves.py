"""Reads the points of curves from a score table."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.numbers import check_number
from fourfold.metrics import counts
from fourfold.metrics.curves import NetBenefitCurve, ReliabilityCurve, stops
from fourfold.metrics.probabilities import bin_edges, bin_totals
from fourfold.metrics.spans import Spans
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.uncertainty.proportions import equivalent_size, wilson
from fourfold.uncertainty.units import gram_by_slot, sum_by_unit


def thinned(table: ScoreTable, points: int) -> Array:
    """The blocks that a picture keeps: all if they are few, and always the first and the last."""
    size = len(table.scores)
    if size <= points:
        return np.arange(size)
    chosen = table.spans().map(lambda span: stops(span, points - 2) + Spans.blocks(span).start)
    return np.unique(np.concatenate([[0], *chosen, [size - 1]]))


def cells_at(table: ScoreTable, blocks: Array | None = None) -> tuple[Array, Array]:
    """The scores of some blocks, the last among them, and the table at each, led by the table above all."""
    scores, masses = table.scores.copy() if blocks is None else table.scores[blocks], table.masses
    if blocks is not None:
        masses = np.add.reduceat(masses, np.insert(blocks[:-1] + 1, 0, 0), axis=1)
    return scores, running_cells(masses)


def running_cells(masses: Array) -> Array:
    """The table above all blocks, and then the table after each."""
    cells = np.zeros((4, masses.shape[1] + 1), masses.dtype)
    np.cumsum(masses, axis=1, out=cells[:2, 1:])
    # Summed from the bottom, since a difference from the total would lose a light row.
    np.cumsum(masses[:, ::-1], axis=1, out=cells[2:, -2::-1])
    return cells.T


def net_benefit(table: ScoreTable, risks: Array) -> NetBenefitCurve:
    risks = np.array([counts.THRESHOLD.checked(risk) for risk in risks], float)
    called = np.array(
        [table.blocks_from(risk) for risk in table.score_type.at_probabilities(risks)], np.int64
    )
    ends = np.unique(np.append(called[called > 0], len(table.scores)))
    _, cells = cells_at(table, ends - 1)
    chosen = cells[np.searchsorted(ends, called, side="right")]
    formula = counts.net_benefit.formula
    return NetBenefitCurve(formula(*chosen.T, risks), formula(*cells[-1], risks), risks)


def reliability(table: ScoreTable, bins: int, strategy: str, level: float) -> ReliabilityCurve:
    level = check_number("level", level, 0, 1, ends="()")
    edges = table.score_type.at_probabilities(bin_edges(bins))
    if strategy == "quantile":
        rising = np.cumsum(table.masses.sum(axis=0)[::-1])
        edges = np.unique(table.scores[::-1][np.searchsorted(rising, edges * rising[-1], side="right")])
    spans = table.spans()
    totals = np.sum(spans.map(lambda span: bin_totals(span, edges)), axis=0)
    used = totals[0] > 0
    squares = _bin_squares(table, np.array([table.blocks_from(edge) for edge in edges], np.int64))
    return reliability_of_bins(totals[:, used], squares[:, used], sum(spans.totals), level)


def reliability_of_bins(totals: Array, squares: Array, whole: float, level: float) -> ReliabilityCurve:
    """From `bin_totals`, and each bin's sums over units of positives², negatives² and their product."""
    (share, positives, expected), (of_positives, of_negatives, crossed) = totals, squares
    rate = np.minimum(positives / share, 1)
    variance = (1 - rate) ** 2 * of_positives + rate**2 * of_negatives - 2 * rate * (1 - rate) * crossed
    with np.errstate(all="ignore"):
        units = share**2 / (of_positives + of_negatives + 2 * crossed)
        low, high = wilson(rate, equivalent_size(rate, variance / share**2, units), level)
    return ReliabilityCurve(np.minimum(expected / share, 1), rate, low, high, share * whole)


def _bin_squares(table: ScoreTable, blocks_from_edge: Array) -> Array:
    bins, whole = len(blocks_from_edge) + 1, table.masses.sum()
    bounds = np.concatenate([[len(table.scores)], blocks_from_edge, [0]])
    squares = np.zeros((3, bins))
    if table.members is not None and table.clustered:
        truth, blocks, sampling = table.members
        row_bins = np.repeat(np.arange(bins), -np.diff(bounds))[::-1][blocks]
        positives, negatives = (sampling.shares() * (truth == side) for side in (1, 0))
        return cluster_bin_squares(np.asarray(sampling.clusters), row_bins, positives, negatives, bins)
    for number in range(bins):
        part = slice(bounds[number + 1], bounds[number])
        if table.norms is None:
            squares[:2, number] = table.masses[:, part].sum(axis=1) / whole / whole
        else:
            squares[:2, number] = np.square(table.norms[:, part] / whole).sum(axis=1)
    return squares


def cluster_bin_squares(clusters: Array, bins: Array, positives: Array, negatives: Array, size: int) -> Array:
    """From the shares of positives and of negatives that clusters have in bins."""
    entries, sums = sum_by_unit(clusters, bins, np.array([positives, negatives]))
    return gram_by_slot(sums, bins[entries], size)[:, [0, 1, 0], [0, 1, 1]].T
