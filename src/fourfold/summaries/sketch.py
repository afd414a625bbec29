"""All that the pictures of a ranking need: its exact tables at a few hundred thresholds.

Two passes over spans make one, wherever the spans live. `landmarks` of each lead to `choose_marks`, and then
`band_sums` of each lead to `of_bands`. A band is the scores between two neighbouring thresholds.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.numbers import cutoff
from fourfold.metrics.curves import ReliabilityCurve
from fourfold.metrics.spans import Span
from fourfold.summaries import table_curves
from fourfold.summaries.score_table import Members, ScoreTable
from fourfold.summaries.sketch_marks import Marks, choose_marks, landmarks

# Below this highest score, equal bins over [0, 1] would leave too few points to show a line.
SMALL_SCORES = 0.3
MOST_CLASS_CURVES = 10


class Sketch(NamedTuple):
    marks: Marks
    masses: Array  # of positives and of negatives, in the band that each threshold closes
    grams: Array  # of the table at each threshold, as uncertainty.tables defines it
    reliability: ReliabilityCurve | None  # None unless the scores are probabilities

    @property
    def cells(self) -> Array:
        """TP, FP, FN and TN at each threshold."""
        return _split(self.masses)


def _split(by_band: Array) -> Array:
    sides = np.zeros((4, by_band.shape[1]), by_band.dtype)
    np.cumsum(by_band, axis=1, out=sides[:2])
    # Summed from the bottom, since a difference from the total would lose a light row.
    np.cumsum(by_band[:, :0:-1], axis=1, out=sides[2:, -2::-1])
    return sides.T


def pictured_classes(supports: Array) -> list[int]:
    """The places of the largest classes, in order."""
    largest = np.sort(np.argsort(-supports, kind="stable")[:MOST_CLASS_CURVES])
    return [place for place in largest.tolist() if supports[place]]


def cutoffs_of(marks: Marks, dtype: np.dtype[Any]) -> list[Any]:
    return [cutoff(threshold, dtype) for threshold in marks.thresholds]


def find_bands(scores: Array, cutoffs: list[Any]) -> tuple[int, Array]:
    """For falling scores: the band of the first, and each one's band counted from there."""
    first, last = (
        bisect_left(cutoffs, True, key=lambda least: bool(least <= score))
        for score in scores[[0, -1]].tolist()
    )
    ends = len(scores) - np.searchsorted(scores[::-1], np.array(cutoffs[first:last], scores.dtype))
    return first, np.repeat(np.arange(last - first + 1), np.diff(ends, prepend=0, append=len(scores)))


def band_sums(span: Span, cutoffs: list[Any], squares: Array) -> tuple[int, Array]:
    """A span's first band, and its two masses and two sums of squared shares in the bands from there on."""
    first, bands = find_bands(span.scores, cutoffs)
    sums: Array = np.array(
        [np.bincount(bands, amounts) for amounts in (span.positives, span.negatives, *squares)]
    )
    sums[:2] /= span.scale
    return first, sums


def of_bands(
    marks: Marks, parts: Iterable[tuple[int, Array]], dtype: Any, reliability: ReliabilityCurve | None
) -> Sketch:
    """For independent rows. `dtype` is that of the masses."""
    totals = np.zeros((4, len(marks.thresholds)))
    for first, sums in parts:
        totals[:, first : first + sums.shape[1]] += sums
    return Sketch(marks, totals[:2].astype(dtype), _split(totals[2:])[..., None] * np.eye(4), reliability)


def cluster_grams(clusters: Array, bands: Array, positives: Array, negatives: Array, size: int) -> Array:
    """From the shares that each cluster has in each of its bands, sorted by cluster and then by band."""
    opens = np.diff(clusters, prepend=-1) != 0
    starts, owners = np.flatnonzero(opens), np.cumsum(opens) - 1
    moved = np.stack([positives, negatives])
    wholes, called = np.add.reduceat(moved, starts, axis=1), np.cumsum(moved, axis=1)
    called -= (called - moved)[:, starts][:, owners]
    after, steps = [*called, *(wholes[:, owners] - called)], [*moved, *-moved]
    grams = np.zeros((size, 4, 4))
    grams[:, 2:, 2:] = np.einsum("iu,ju", wholes, wholes)
    # Passing a band changes the outer product of just the clusters that have rows in it.
    for i, j in combinations_with_replacement(range(4), 2):
        change = after[i] * steps[j] + steps[i] * after[j] - steps[i] * steps[j]
        grams[:, i, j] += np.cumsum(np.bincount(bands, change, size))
        grams[:, j, i] = grams[:, i, j]
    return grams


def _with_clusters(sketch: Sketch, members: Members, band_of_block: Array) -> Sketch:
    truth, blocks, sampling = members
    size = len(sketch.marks.thresholds)
    codes = np.asarray(sampling.clusters, np.int64) * size + band_of_block[blocks]
    pairs, places = np.unique(codes, return_inverse=True)
    positives, negatives = (np.bincount(places, sampling.shares() * (truth == side)) for side in (1, 0))
    return with_grams(sketch, cluster_grams(pairs // size, pairs % size, positives, negatives, size))


def with_grams(sketch: Sketch, grams: Array) -> Sketch:
    # Rounding leaves a trace in a cell that has been emptied.
    filled = sketch.cells > 0
    return sketch._replace(grams=grams * filled[:, :, None] * filled[:, None, :])


def sketch_table(table: ScoreTable, threshold: float | None, level: float) -> Sketch:
    spans = table.spans()
    marks = choose_marks(spans.map(landmarks), table.rows, threshold)
    cutoffs, reliability = cutoffs_of(marks, table.scores.dtype), None
    if marks.are_probabilities:
        strategy = "quantile" if marks.highest < SMALL_SCORES else "uniform"
        reliability = table_curves.reliability(table, 10, strategy, level)
    parts = spans.map(lambda span: band_sums(span, cutoffs, table.squares(span)))
    sketch = of_bands(marks, parts, table.masses.dtype, reliability)
    if table.members is None or not table.clustered:
        return sketch
    first, bands = find_bands(table.scores, cutoffs)
    return _with_clusters(sketch, table.members, first + bands)
