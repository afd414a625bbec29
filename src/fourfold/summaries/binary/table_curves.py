"""Curves, which have an exact point for each distinct score, and bins of equal mass, read from a score table."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.numbers import check_number, check_whole
from fourfold.metrics import counts
from fourfold.metrics.probabilities import bin_edges, bin_sums, bin_totals, find_bins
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
    called = np.array([*map(table.blocks_from, table.score_type.at_probabilities(risks))], np.int64)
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
    spans, by_cluster = table.spans(), None
    by_bin = np.sum(spans.map(lambda span: span_bins(span, edges, table.squares(span))), axis=0)
    if table.members is not None and table.clustered:
        truth, blocks, sampling = table.members
        clusters, shares = np.asarray(sampling.clusters), class_shares(sampling.shares(), truth)
        row_bins = find_bins(table.scores, edges)[blocks]
        by_cluster = cluster_bin_squares(clusters, row_bins, shares, len(edges) + 1)
    return reliability_of_bins(by_bin, by_cluster, sum(spans.totals), level)


def span_bins(span: Span, edges: Array, squares: Array) -> Array:
    """`bin_totals`, and the squared shares of each bin's positives and negatives."""
    return np.vstack([bin_totals(span, edges), bin_sums(span, edges, *squares)])


def reliability_of_bins(
    by_bin: Array, by_cluster: Array | None, whole: float, level: float
) -> ReliabilityCurve:
    """From `span_bins` and `cluster_bin_squares`."""
    used = by_bin[0] > 0
    share, positives, expected = by_bin[:3, used]
    rate = np.minimum(positives / share, 1)
    by_cluster = None if by_cluster is None else by_cluster[:, used]
    low, high = rate_limits(rate, share, by_bin[3:, used], by_cluster, level)
    return ReliabilityCurve(np.minimum(expected / share, 1), rate, low, high, share * whole)


def class_shares(shares: Array | float, truth: Array) -> Array:
    """Each row's share as a positive and as a negative."""
    return np.column_stack([shares * truth, shares * (1 - truth)])


def cluster_bin_squares(clusters: Array, bins: Array, shares: Array, size: int) -> Array:
    """From the `class_shares` that clusters have in bins."""
    entries, sums = sum_by_unit(clusters, bins, np.ascontiguousarray(shares.T))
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
        scores = kind.probabilities(table.scores) if means is None else means
        mean, rate = kind.turned(np.add.reduceat(shares * scores, starts)), events / rows
        recall, fpr, called = (np.cumsum(each) / each.sum() for each in (events, others, rows))
        lift, at_threshold = rate / (events.sum() / rows.sum()), (recall, recall / called, recall - fpr)
        return RankBins(kind.turned(lowest), rows, events, mean, rate, lift, *at_threshold)
