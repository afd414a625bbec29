"""All that the pictures of a ranking need: its exact tables at a few hundred thresholds.

A band is the scores between two neighbouring thresholds. Those are short decimals, and the counting comes after the
rounding, so a printed threshold is exact.

It takes two passes over spans, whether they are in memory, on disk or on Spark. The first takes an `outline` of each,
from which a `SketchPlan` chooses thresholds and bins. The second takes the plan's `sums`, which add up to the sketch.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, DType
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import cutoff, sortable
from fourfold.metrics.logistic import KNOTS, Fit, basis, fit_spline
from fourfold.metrics.probabilities import bin_edges, find_bins, probabilities_of
from fourfold.metrics.spans import Span, Spans
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.table_curves import (
    ReliabilityCurve,
    class_shares,
    cluster_bin_squares,
    equal_bins,
    reliability_of_bins,
    running_cells,
    span_bins,
    stops,
)
from fourfold.uncertainty.limits import t_score, z_score
from fourfold.uncertainty.spread import cluster_grams, gram
from fourfold.uncertainty.tables import Tables

POINTS, BINS, MOST_CLASS_CURVES = 300, 10, 10
# Below this highest score, equal bins over [0, 1] would leave too few points to show a line.
SMALL_SCORES = 0.3
RISKS = [percent / 100 for percent in range(1, 100)]
# Beyond this, the width of an axis would overflow.
WIDEST = 1e300


class Grid(NamedTuple):
    """Where a sketch counts, and the range of the scores."""

    thresholds: list[float]  # highest first; the last is reached by every score
    edges: list[float]  # of the histogram, rising; each is among the thresholds
    lowest: float
    highest: float
    score_type: ScoreType = ScoreType.UNSTATED

    @property
    def are_probabilities(self) -> bool:
        """Or their log odds."""
        if self.score_type is not ScoreType.UNSTATED:
            return not self.score_type.is_marker
        return self.lowest >= 0 and self.highest <= 1

    @property
    def risks(self) -> list[float]:
        """The thresholds that stand for `RISKS`."""
        return self.score_type.at_probabilities(np.array(RISKS)).tolist() if self.are_probabilities else []

    @property
    def band_limits(self) -> Array:
        """The least and the most of each band's scores, with log odds as probabilities."""
        ends = np.array([self.highest, *self.thresholds], float).clip(float(self.lowest), float(self.highest))
        return self.score_type.probabilities(np.array([ends[1:], ends[:-1]]))


def shortened(score: float, lower: float, dtype: DType, fewest_digits: int = 3) -> float:
    """A short decimal that `score` reaches and `lower` does not."""
    if dtype.kind == "f" and math.isfinite(score):
        # From the shortest text that gives this float back in its own dtype: float32 0.7, not 0.699999988.
        printed = Decimal(str(dtype.type(score)))
        for digits in range(fewest_digits, 18):
            short = float(Context(digits, ROUND_FLOOR).plus(printed))
            if lower < cutoff(short, dtype) <= score:
                return short + 0.0
    return score


def _edges(scores: Array, depths: Array, rows: int) -> list[float]:
    finite = np.isfinite(scores)
    if not finite.any():
        return [-1.0, 0.0, 1.0]
    values, depths = np.clip(scores[finite].astype(float), -WIDEST, WIDEST), depths[finite]
    low, high = float(values[-1]), float(values[0])
    # A few far scores would squeeze all the others into one bar.
    top, bottom = values[np.minimum(np.searchsorted(depths, [0.01, 0.99]), len(values) - 1)].tolist()
    if 0 < 5 * (top - bottom) < high - low:
        low, high = bottom, top
    if scores.dtype.kind != "f":
        high += 1
    if high - low <= max(abs(low) * 1e-9, 1 / WIDEST):
        low, high = (0, 1) if 0 <= low <= 1 else (low - abs(low) / 10 - 1, high + abs(high) / 10 + 1)
    least = (high - low) / min(max(2 * math.sqrt(rows), 10), 50)
    unit = Decimal(10) ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least * (1 - 1e-9))
    step = step if scores.dtype.kind == "f" else max(step, Decimal(1))
    first, last = math.floor(Decimal(repr(low)) / step), math.ceil(Decimal(repr(high)) / step)
    return [float(number * step) for number in range(first, last + 1)]


def _logits(probabilities: Array) -> Array:
    return ScoreType.LOGIT.at_probabilities(probabilities)


class RiskCurve(NamedTuple):
    """The smooth calibration curve: the spline of `ici`, fitted to the bands at their mean probabilities."""

    knots: Array
    coefficients: Array
    # Of the coefficients. The band is as wide as the widest of these makes it.
    covariances: list[Array]

    def at(self, risks: Array, level: float) -> Array:
        """The observed rate at some probabilities inside (0, 1), and its pointwise limits."""
        features = basis(_logits(risks), self.knots)
        linear = self.coefficients @ features
        variance = np.einsum("ik,cij,jk->ck", features, np.array(self.covariances), features).max(axis=0)
        margin = z_score(level) * np.sqrt(np.maximum(variance, 0))
        return ScoreType.LOGIT.probabilities(np.array([linear, linear - margin, linear + margin]))


class BandFit(NamedTuple):
    """The spline, and by band its basis and its value. A band that takes no part has a basis of zeros."""

    spline: Fit
    features: Array
    fitted: Array

    @classmethod
    def of(cls, means: Array, shares: Array) -> BandFit | None:
        """From each band's shares of positives and of negatives. None where there is too little to smooth."""
        used = (means > 0) & (means < 1)
        positives, negatives = shares[:, used] > 0
        # Where the classes hardly overlap, the curve is a step whose place the rows do not tell.
        overlap = np.logical_or.accumulate(negatives) & np.logical_or.accumulate(positives[::-1])[::-1]
        if used.sum() <= len(KNOTS) or overlap.sum() < 3:
            return None
        spans = Spans(means[used], shares[:, used])
        spline = fit_spline(spans)
        # The fit saw the shares scaled.
        spline = spline._replace(inverse=spline.inverse * spans.map(lambda span: span.scale)[0])
        features = basis(_logits(np.where(used, means, 0.5)), spline.knots) * used
        return cls(spline, features, ScoreType.LOGIT.probabilities(spline.coefficients @ features))

    def cluster_gram(self, clusters: Array, bands: Array, positives: Array, negatives: Array) -> Array:
        """Of the clusters' scores for each coefficient and, last, of their shares."""
        residuals = positives - (positives + negatives) * self.fitted[bands]
        owners = np.unique(clusters, return_inverse=True)[1]
        amounts = [*(feature[bands] * residuals for feature in self.features), positives + negatives]
        return gram(np.array([np.bincount(owners, each) for each in amounts]))

    def curve(self, shares: Array, squares: Array, cluster_gram: Array | None, level: float) -> RiskCurve:
        """`squares` are the bands' sums of their rows' squared shares."""
        fitted, weights = self.fitted, squares.sum(axis=1) / shares.sum(axis=1)
        # The sandwich of the rows, and what the curve expects it to be, which holds where events are few
        seen = squares[0] * (1 - fitted) ** 2 + squares[1] * fitted**2
        mean_weights = weights[0] * (1 - fitted) + weights[1] * fitted
        expected = shares.sum(axis=0) * fitted * (1 - fitted) * mean_weights
        meats = [np.einsum("ik,k,jk->ij", self.features, each, self.features) for each in (seen, expected)]
        if cluster_gram is not None:
            clusters = max(1 / cluster_gram[-1, -1], 1.01)
            widening = t_score(level, np.array(clusters - 1)) / z_score(level)
            stretch = widening**2 * clusters / (clusters - 1)
            meats.append(cluster_gram[:-1, :-1] * stretch)
        fit = self.spline
        return RiskCurve(fit.knots, fit.coefficients, [fit.inverse @ meat @ fit.inverse for meat in meats])


class RiskBands(NamedTuple):
    """The bands of a sketch that have rows, on the scale of probabilities, highest first."""

    means: Array
    reaches: Array  # how far a band's rows are taken to spread to each side of their mean
    masses: Array  # of positives and of negatives

    def histogram(self, edges: Array) -> Array:
        """Each class's share in each bar. The outer bars also hold all beyond them.

        It is exact to within a band, which holds under 1% of a class unless its scores are tied.
        """
        inner = edges[1:-1, None] - self.means
        with np.errstate(all="ignore"):
            below = np.where(self.reaches > 0, np.clip((inner / self.reaches + 1) / 2, 0, 1), inner > 0)
            shares = np.nan_to_num(self.masses / self.masses.sum(axis=1, keepdims=True))
        return np.diff(shares @ below.T, prepend=0, append=shares.sum(axis=1, keepdims=True))

    def along(self) -> Array:
        """Rising probabilities at which to draw a curve. They span 99% of the rows and 80% of each class."""
        inside = (self.means > 0) & (self.means < 1)
        means, masses = self.means[inside][::-1], self.masses[:, inside][:, ::-1]
        if not len(means):
            return np.array([0.5])
        tails = [(masses.sum(axis=0), 0.005), *((each, 0.1) for each in masses if each.any())]
        places = [np.cumsum(own).searchsorted(np.array([tail, 1 - tail]) * own.sum()) for own, tail in tails]
        ends = means[np.array(places)]
        low, high = ends.min(), ends.max()
        by_odds = ScoreType.LOGIT.probabilities(np.linspace(_logits(low), _logits(high), 60))
        return np.union1d(by_odds, np.linspace(low, high, 60)).clip(low, high)

    def in_bins(self, bins: int) -> Array:
        """The mean probability and the observed rate, in bins of about equal mass."""
        masses = self.masses.sum(axis=0)
        amounts = [masses * self.means, self.masses[0], masses]
        sums = np.add.reduceat(amounts, equal_bins(masses, bins), axis=1)
        return sums[:2] / sums[2]


class Sketch(NamedTuple):
    grid: Grid
    masses: Array  # of positives and of negatives, in the band that each threshold closes
    grams: Array  # of the table at each threshold, as uncertainty.tables defines it
    squares: Array | None  # with clusters, as `Tables` has them
    reliability: ReliabilityCurve | None  # None unless the scores are probabilities
    means: Array  # of each band's scores, or for log odds of its probabilities
    curve: RiskCurve | None

    @property
    def cells(self) -> Array:
        """TP, FP, FN and TN at each threshold."""
        return running_cells(self.masses)[1:]

    @property
    def tables(self) -> Tables:
        return Tables(self.cells, self.grams, self.squares)

    @property
    def risks(self) -> RiskBands:
        filled, (low, high) = self.masses.any(axis=0), self.grid.band_limits
        reaches = np.minimum(self.means - low, high - self.means)
        return RiskBands(self.means[filled], reaches[filled], self.masses[:, filled].astype(float))


def pictured_classes(supports: Array) -> list[int]:
    """The places of the largest classes, in order."""
    largest = np.sort(np.argsort(-supports, kind="stable")[:MOST_CLASS_CURVES])
    return [place for place in largest.tolist() if supports[place]]


def cutoffs_of(grid: Grid, dtype: DType) -> list[float]:
    return [cutoff(threshold, dtype) for threshold in grid.thresholds]


class SpanOutline(NamedTuple):
    """What the first pass keeps of a span. Its points are scores, each with its depth in the ranking."""

    blocks: int
    thinned: tuple[Array, Array]  # spread evenly along its ROC curve
    every: tuple[Array, Array] | None  # in case the whole ranking is as short as a picture
    lowest: float
    score_type: ScoreType
    quantiles: dict[int, float]  # the inner edges of bins of equal mass that lie in it


def outline(span: Span) -> SpanOutline:
    masses = span.positives + span.negatives
    below = span.whole - span.tp[-1] - span.fp[-1]
    targets, quantiles = bin_edges(BINS) * span.whole, {}
    # With a margin for rounding: of the spans that claim an edge, the lowest has it.
    near = (targets >= below - 1e-9) & (targets <= below + masses.sum() + 1e-9)
    if near.any():
        places = np.searchsorted(below + np.cumsum(masses[::-1]), targets, side="right")
        quantiles = {int(n): span.scores[~places[n]] for n in np.flatnonzero(near & (places < len(masses)))}

    def points(kept: Array) -> tuple[Array, Array]:
        """A depth is the mean of the two classes' shares that score at least as high."""
        kept = np.union1d(kept, [0]) if span.tp_above + span.fp_above == 0 else kept
        sides = ((span.tp, span.all_positives), (span.fp, span.all_negatives))
        return span.scores[kept], np.mean([above[kept] / total for above, total in sides if total], axis=0)

    every = points(np.arange(len(masses))) if len(masses) <= POINTS else None
    thinned = points(stops(span, POINTS))
    return SpanOutline(len(masses), thinned, every, span.scores[-1], span.score_type, quantiles)


class SpanSums(NamedTuple):
    """What the second pass keeps of a span."""

    first_band: int
    by_band: Array  # the two classes' masses, their sums of squared shares, and the scores times their shares
    by_bin: Array | None  # from `span_bins`


class SketchPlan(NamedTuple):
    """The thresholds and bins of a sketch, before anything is counted."""

    grid: Grid
    cutoffs: list[float]  # the grid's thresholds in the dtype of the scores
    edges: Array | None  # of the reliability curve's bins; None unless the scores are probabilities
    fit: BandFit | None = None  # of the calibration curve, once `fitted`

    @classmethod
    def of(cls, outlines: Sequence[SpanOutline], rows: int, threshold: float | None) -> SketchPlan:
        """From those of every span, in order. `threshold` is in the user's units."""
        is_short = sum(each.blocks for each in outlines) <= POINTS
        points = [each.every if is_short and each.every else each.thinned for each in outlines]
        scores, depths = map(np.concatenate, zip(*points, ([outlines[-1].lowest], [1]), strict=True))
        distinct, score_type, edges = np.unique(scores)[::-1].tolist(), outlines[0].score_type, None
        grid = Grid([], _edges(scores, depths, rows), distinct[-1], distinct[0], score_type)
        wanted = {shortened(score, lower, scores.dtype) for score, lower in pairwise([*distinct, -math.inf])}
        wanted |= {*grid.edges, *grid.risks, *([] if threshold is None else [score_type.turned(threshold)])}
        grid = grid._replace(thresholds=sorted(wanted, reverse=True))
        if grid.are_probabilities and grid.highest < grid.score_type.at_probabilities(np.array(SMALL_SCORES)):
            quantiles = {n: edge for each in outlines for n, edge in each.quantiles.items()}
            edges = np.unique([*quantiles.values()])
        elif grid.are_probabilities:
            edges = grid.score_type.at_probabilities(bin_edges(BINS))
        return cls(grid, cutoffs_of(grid, scores.dtype), edges)

    def _bands_within(self, scores: Array) -> tuple[int, Array]:
        """The band of the highest score, and the falling cutoffs that part it from the lowest."""
        first, last = (
            bisect_left(self.cutoffs, True, key=lambda least: bool(least <= score))
            for score in (scores.max().item(), scores.min().item())
        )
        return first, np.array(self.cutoffs[first:last], scores.dtype)

    def sums(self, span: Span, squares: Array) -> SpanSums:
        first, cutoffs = self._bands_within(span.scores)
        ends = len(span.scores) - np.searchsorted(span.scores[::-1], cutoffs)
        bands = np.repeat(np.arange(len(ends) + 1), np.diff(ends, prepend=0, append=len(span.scores)))
        scores = (span.positives + span.negatives) / span.whole * span.once(probabilities_of)
        amounts = (span.positives, span.negatives, *squares, scores)
        by_band: Array = np.array([np.bincount(bands, each) for each in amounts])
        by_band[:2] /= span.scale
        return SpanSums(first, by_band, None if self.edges is None else span_bins(span, self.edges, squares))

    def slots(self, scores: Array) -> Array:
        """Each score's band and bin, as one number."""
        scores = scores if scores.dtype.kind == "f" else sortable(scores)
        first, cutoffs = self._bands_within(scores)
        bands = first + len(cutoffs) - np.searchsorted(cutoffs[::-1], scores, side="right")
        return bands * BINS + (0 if self.edges is None else find_bins(scores, self.edges))

    def _totals(self, sums: Sequence[SpanSums]) -> tuple[Array, Array, Array]:
        """By band: the masses and the squares, the two classes' shares, and the mean score."""
        totals = np.zeros((5, len(self.cutoffs)))
        with np.errstate(all="ignore"):
            for each in sums:
                totals[:, each.first_band : each.first_band + each.by_band.shape[1]] += each.by_band
            shares = totals[:2] / totals[:2].sum()
            return totals[:4], shares, np.clip(totals[4] / shares.sum(axis=0), *self.grid.band_limits)

    def fitted(self, sums: Sequence[SpanSums]) -> SketchPlan:
        _, shares, means = self._totals(sums)
        return self._replace(fit=BandFit.of(means, shares) if self.grid.are_probabilities else None)

    def cluster_sums(self, clusters: Array, slots: Array, shares: Array) -> tuple[Array, Array, Array]:
        """From the classes' shares: the Gram matrix at each threshold, the bins' squares, and the fit's Gram matrix."""
        size, (bands, bins) = len(self.cutoffs), np.divmod(slots, BINS)
        positives, negatives = shares.T
        by_bin = cluster_bin_squares(clusters, bins, shares, 1 if self.edges is None else len(self.edges) + 1)
        of_fit = self.fit.cluster_gram(clusters, bands, positives, negatives) if self.fit else np.zeros(0)
        return cluster_grams(clusters, bands, np.array([positives, negatives]), size), by_bin, of_fit

    def finished(
        self, sums: Sequence[SpanSums], whole: Array, level: float, clustered: Sequence[Array] | None
    ) -> Sketch:
        """`whole` is the total mass, whose type the sketch's masses take. `clustered` is from `cluster_sums`."""
        (totals, shares, means), reliability = self._totals(sums), None
        curve = self.fit and self.fit.curve(shares, totals[2:], clustered[2] if clustered else None, level)
        if self.edges is not None:
            by_bin = np.sum([np.asarray(each.by_bin) for each in sums], axis=0)
            by_cluster = clustered[1] if clustered else None
            reliability = reliability_of_bins(by_bin, by_cluster, whole.item(), level)
        squares = running_cells(totals[2:])[1:]
        if clustered is None:
            grams = squares[:, :, None] * np.eye(4)
        else:
            # Rounding leaves a trace in a cell that has been emptied.
            filled = running_cells(totals[:2])[1:] > 0
            grams = clustered[0] * filled[:, :, None] * filled[:, None, :]
        masses = totals[:2].astype(whole.dtype)
        return Sketch(self.grid, masses, grams, squares if clustered else None, reliability, means, curve)


def sketch_table(table: ScoreTable, threshold: float | None, level: float) -> Sketch:
    spans, clustered = table.spans(), None
    plan = SketchPlan.of(spans.map(outline), table.rows, threshold)
    sums = spans.map(lambda span: plan.sums(span, table.squares(span)))
    plan = plan.fitted(sums)
    if table.members is not None and table.clustered:
        truth, blocks, sampling = table.members
        clusters, shares = np.asarray(sampling.clusters, np.int64), class_shares(sampling.shares(), truth)
        clustered = plan.cluster_sums(clusters, plan.slots(table.scores)[blocks], shares)
    return plan.finished(sums, table.masses.sum(), level, clustered)
