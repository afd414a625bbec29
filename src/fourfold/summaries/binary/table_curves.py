"""Curves, which have an exact point for each distinct score, and bins of equal mass, read from a score table."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.numbers import check_number, check_whole
from fourfold.metrics import counts
from fourfold.metrics.probabilities import bin_edges, bin_totals
from fourfold.metrics.spans import Span, Spans
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.uncertainty.intervals import rate_limits
from fourfold.uncertainty.spread import gram_by_slot, sum_by_unit


class RocCurve(NamedTuple):
    """From (0, 0), where nothing is called positive, to (1, 1)."""

    fpr: Array
    tpr: Array
    thresholds: Array


class PrCurve(NamedTuple):
    """From the highest threshold to the lowest, with no invented point."""

    precision: Array
    recall: Array
    thresholds: Array


class DetCurve(NamedTuple):
    """The two error rates, from the point where nothing is called positive."""

    fpr: Array
    fnr: Array
    thresholds: Array


class GainCurve(NamedTuple):
    """Calling the top `share` of rows positive finds `gain` of the positives: `lift` times chance."""

    share: Array
    gain: Array
    lift: Array
    thresholds: Array


class ReliabilityCurve(NamedTuple):
    """For each bin that has rows: the mean score, the rate of positives with its interval, and the mass."""

    predicted: Array
    observed: Array
    low: Array
    high: Array
    mass: Array


class NetBenefitCurve(NamedTuple):
    """The net benefit of following the model and of treating everyone. Treating nobody scores 0."""

    net_benefit: Array
    treat_all: Array
    thresholds: Array


def with_top(thresholds: Array) -> Array:
    """Thresholds, led by one that no score reaches: infinity, or NaN where a score is infinite."""
    if thresholds.dtype.kind != "f":
        exact = max(int(thresholds[0]), -int(thresholds[-1])) <= 2**53
        thresholds = thresholds.astype(float if exact else object)
    return np.insert(thresholds, 0, np.nan if thresholds[0] == np.inf else np.inf)


def stops(span: Span, points: int) -> Array:
    """The blocks of a span that a picture keeps: about `points` in the whole ranking.

    They are evenly spaced along the ROC curve, and closer at the top, where precision moves fast.
    """

    def progress(tp: Array, fp: Array) -> Array:
        tpr, fpr = np.nan_to_num(tp / span.all_positives), np.nan_to_num(fp / span.all_negatives)
        depth = np.log1p((tp + fp) / span.whole * 1e6) / np.log1p(1e6)
        return np.floor((2 * tpr + 2 * fpr + depth) / 5 * points)

    start = progress(np.array([span.tp_above]), np.array([span.fp_above]))
    return np.flatnonzero(np.diff(progress(span.tp, span.fp), prepend=start))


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
    bounds = np.array([len(table.scores), *map(table.blocks_from, edges), 0], np.int64)
    by_cluster = None
    if table.members is not None and table.clustered:
        truth, blocks, sampling = table.members
        row_bins = np.repeat(np.arange(len(edges) + 1), -np.diff(bounds))[::-1][blocks]
        positives, negatives = (sampling.shares() * (truth == side) for side in (1, 0))
        by_cluster = cluster_bin_squares(
            np.asarray(sampling.clusters), row_bins, positives, negatives, len(edges) + 1
        )
    return reliability_of_bins(totals, _bin_squares(table, bounds), by_cluster, sum(spans.totals), level)


def reliability_of_bins(
    totals: Array, squares: Array, by_cluster: Array | None, whole: float, level: float
) -> ReliabilityCurve:
    """From `bin_totals`, the squared shares of each bin's positives and negatives, and `cluster_bin_squares`."""
    used = totals[0] > 0
    share, positives, expected = totals[:, used]
    rate = np.minimum(positives / share, 1)
    low, high = rate_limits(
        rate, share, squares[:, used], None if by_cluster is None else by_cluster[:, used], level
    )
    return ReliabilityCurve(np.minimum(expected / share, 1), rate, low, high, share * whole)


def _bin_squares(table: ScoreTable, bounds: Array) -> Array:
    whole, squares = table.masses.sum(), np.zeros((2, len(bounds) - 1))
    for number in range(len(bounds) - 1):
        part = slice(bounds[number + 1], bounds[number])
        if table.norms is None:
            squares[:, number] = table.masses[:, part].sum(axis=1) / whole / whole
        else:
            squares[:, number] = np.square(table.norms[:, part] / whole).sum(axis=1)
    return squares


def cluster_bin_squares(clusters: Array, bins: Array, positives: Array, negatives: Array, size: int) -> Array:
    """From the shares of positives and of negatives that clusters have in bins."""
    entries, sums = sum_by_unit(clusters, bins, np.array([positives, negatives]))
    return gram_by_slot(sums, bins[entries], size)[:, [0, 1, 0], [0, 1, 1]].T


class RankBins(NamedTuple):
    """An entry for each bin, the most positive scores first. NaN stands for what is undefined."""

    threshold: Array  # it calls this bin positive, and those before it
    rows: Array
    events: Array
    mean_score: Array
    event_rate: Array
    lift: Array
    # At the threshold:
    recall: Array
    cumulative_lift: Array
    ks: Array


def equal_bins(masses: Array, bins: int) -> Array:
    """Where each bin starts. An entry goes whole to the bin that holds its middle, so some bins may vanish."""
    passed = np.cumsum(masses, dtype=float)
    places = np.minimum(np.floor((passed - masses / 2) / passed[-1] * bins - 1e-9), bins - 1).clip(0)
    return np.flatnonzero(np.diff(places, prepend=-1))


def rank_bins(table: ScoreTable, bins: int, means: Array | None = None) -> RankBins:
    """`means` are the blocks' mean scores, where a block holds more than one score."""
    masses, kind = table.masses.sum(axis=0), table.score_type
    starts = equal_bins(masses, check_whole("bins", bins, 1, 1000))
    events, others = np.add.reduceat(table.masses, starts, axis=1)
    rows, lowest = events + others, table.scores[np.append(starts[1:], len(masses)) - 1]
    with np.errstate(all="ignore"):
        shares = masses / rows.repeat(np.diff(starts, append=len(masses)))
        mean = np.add.reduceat(
            shares * (kind.probabilities(table.scores) if means is None else means), starts
        )
        recall, fpr, called = (np.cumsum(each) / each.sum() for each in (events, others, rows))
        rate, prevalence = events / rows, events.sum() / rows.sum()
        return RankBins(
            kind.turned(lowest),
            rows,
            events,
            kind.turned(mean),
            rate,
            rate / prevalence,
            recall,
            recall / called,
            recall - fpr,
        )
