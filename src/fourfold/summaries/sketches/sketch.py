"""All that the pictures of a ranking need: its exact tables at a few hundred thresholds.

A band is the scores between two neighbouring thresholds.

Thresholds are short decimals, and the counting comes after the rounding, so a printed threshold is exact.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context, Decimal
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, DType
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import cutoff
from fourfold.metrics.curves import ReliabilityCurve, stops
from fourfold.metrics.spans import Span
from fourfold.summaries.binary.table_curves import running_cells
from fourfold.summaries.sketches.risks import RiskBands, RiskCurve
from fourfold.uncertainty.tables import Tables

POINTS = 300
RISKS = [percent / 100 for percent in range(1, 100)]
# Beyond this, the width of an axis would overflow.
WIDEST = 1e300


class CurvePoints(NamedTuple):
    """Some scores of a span, spread evenly along its ROC curve."""

    scores: Array
    depths: Array  # the mean of the two classes' shares that score at least as high
    lowest: float  # of the whole span
    score_type: ScoreType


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
        ends = np.clip(
            np.array([self.highest, *self.thresholds], float), float(self.lowest), float(self.highest)
        )
        return self.score_type.probabilities(np.array([ends[1:], ends[:-1]]))


def curve_points(span: Span, every: bool = False) -> CurvePoints:
    """`every` keeps each score, for a ranking as short as a picture."""
    kept = np.arange(len(span.scores)) if every else stops(span, POINTS)
    kept = np.union1d(kept, [0]) if span.tp_above + span.fp_above == 0 else kept
    sides = ((span.tp, span.all_positives), (span.fp, span.all_negatives))
    depths = np.mean([above[kept] / total for above, total in sides if total], axis=0)
    return CurvePoints(span.scores[kept], depths, span.scores[-1], span.score_type)


def choose_grid(found: Sequence[CurvePoints], rows: int, threshold: float | None) -> Grid:
    """From the points of every span, in order. `threshold` is in the user's units."""
    scores = np.concatenate([*(each.scores for each in found), [found[-1].lowest]])
    depths = np.concatenate([*(each.depths for each in found), [1]])
    distinct = np.unique(scores)[::-1].tolist()
    edges = _edges(scores, depths, rows)
    below = [*distinct[1:], -math.inf]
    wanted = {_shortened(score, lower, scores.dtype) for score, lower in zip(distinct, below, strict=True)}
    grid = Grid([], edges, distinct[-1], distinct[0], found[0].score_type)
    wanted |= {
        *edges,
        *grid.risks,
        *([] if threshold is None else [grid.score_type.turned(threshold)]),
    }
    return grid._replace(thresholds=sorted(wanted, reverse=True))


def _shortened(score: float, lower: float, dtype: DType) -> float:
    """A short decimal that `score` reaches and `lower` does not."""
    if dtype.kind == "f" and math.isfinite(score):
        printed = Decimal(str(dtype.type(score)))
        for digits in range(3, 18):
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


MOST_CLASS_CURVES = 10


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
