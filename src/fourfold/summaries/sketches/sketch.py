"""All that the pictures of a ranking need: its exact tables at a few hundred thresholds.

A band is the scores between two neighbouring thresholds.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, DType
from fourfold.inputs.numbers import cutoff
from fourfold.metrics.curves import ReliabilityCurve
from fourfold.summaries.binary.table_curves import running_cells
from fourfold.summaries.sketches.grid import Grid
from fourfold.summaries.sketches.risks import RiskBands, RiskCurve
from fourfold.uncertainty.tables import Tables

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
