"""How a metric varies when it is averaged over the folds of a cross-validation, or over several runs.

The rows' part comes from their influence on the average, summed within each case over all the runs. With K folds
it is multiplied by Nadeau and Bengio's 1 + K / (K - 1), since each row also trains the other folds' models.

The trainings' part is the variance between them, beyond what the rows explain. It is known from only a few
values, so each part gets its own critical value, and the two margins add in squares (Banerjee's interval).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.differences import critical_value, two_sided_p
from fourfold.uncertainty.limits import crossing


class TrainingSpread(NamedTuple):
    """Of a metric, or of a difference in it."""

    of_rows: Array  # the variance of the average, from the rows
    of_one_run: Array  # the same for a single run, on average
    of_pooled: Array  # the same for the metric of all the rows as one sample
    between: Array  # the variance of the average, as the runs show it or, with one run, the folds
    runs: int
    folds: float  # in a run; 0 without cross-validation
    freedom: int  # of `between`; 0 if there is only one value

    def mapped(self, change: Callable[[Array], Array]) -> TrainingSpread:
        """With each of the variances changed alike."""
        of_rows, of_one_run, of_pooled, between = map(change, self[:4])
        return TrainingSpread(of_rows, of_one_run, of_pooled, between, *self[4:])

    @property
    def overlap(self) -> float:
        return 1 + self.folds / (self.folds - 1) if self.folds else 1.0

    @property
    def noise(self) -> Array:
        """The part of `of_rows` that more runs would average away."""
        return np.maximum(self.of_one_run - self.of_rows, 0) / max(self.runs - 1, 1)

    @property
    def excess(self) -> Array:
        """The variance between trainings that the rows' part does not already hold."""
        # Folds give a run's value the luck of a split, so there only a gross excess is counted.
        explained = self.overlap * self.of_one_run / self.runs if self.folds else self.noise
        return np.maximum(self.between - explained, 0)

    @property
    def doubted(self) -> Array:
        """The excess that a margin counts. A few runs often agree by chance, so less of their scatter is excused.

        With three runs, excusing all the noise gives up to 9% of false alarms.
        """
        if self.folds or not self.freedom:
            return self.excess
        return np.maximum(self.between - (1 - 1 / self.freedom) * self.noise, 0)

    @property
    def from_rows(self) -> Array:
        """The variance that no number of runs would remove."""
        return self.overlap * np.maximum(self.of_rows - self.noise, 0)

    @property
    def from_runs(self) -> Array:
        return self.overlap * np.minimum(self.noise, self.of_rows) + self.excess

    def margin(self, of_rows: Array | float, level: float) -> Array:
        """The half-width of an interval, given the part of it that is from the rows."""
        student = critical_value(level, self.freedom) if self.freedom else 0.0
        return np.sqrt(np.square(of_rows) + student**2 * self.doubted)

    def widened(self, reach: float, critical: float) -> float:
        """The rows' margin, from one side's reach of the interval of the pooled rows.

        That interval keeps whatever guards and skew its method has, and only its variance is exchanged.
        """
        pooled = float(self.of_pooled)
        if math.isnan(pooled):  # nothing is known of a user's function but its bootstrap interval
            return reach * math.sqrt(self.overlap)
        slope = min(critical**2, reach**2 / pooled) if pooled > 0 else critical**2
        return math.sqrt(max(reach**2 + slope * (self.overlap * float(self.of_rows) - pooled), 0.0))

    def p_value(self, distance: float, error: float, freedom: float) -> float:
        """That at which the interval just reaches 0. `error` and `freedom` are those of the rows' part."""
        if distance < 1e-14:
            return 1.0
        if not self.doubted:
            return two_sided_p(distance / error, freedom) if error else 0.0

        def is_clear(log_p: float) -> Array:
            level = -math.expm1(log_p)
            return self.margin(critical_value(level, freedom) * error, level) < distance

        return math.exp(crossing(is_clear, math.log(1e-15), 0.0, 32)[1])


class StudentTest(NamedTuple):
    error: float
    freedom: float
    method: str


def nadeau_bengio(by_fold: Array, folds: float) -> StudentTest:
    """The corrected resampled t-test, from the values of all the runs' folds."""
    variance = by_fold.var(ddof=1) * (1 / len(by_fold) + 1 / (folds - 1))
    return StudentTest(math.sqrt(variance), len(by_fold) - 1, "nadeau-bengio")


def obuchowski_rockette(spread: TrainingSpread) -> StudentTest:
    """With Hillis's degrees of freedom. The runs take the place of the readers of a diagnostic study."""
    variance, between = float(spread.between + spread.from_rows), float(spread.between)
    freedom = spread.freedom * (variance / between) ** 2 if between > 1e-30 else math.inf
    return StudentTest(math.sqrt(variance), freedom, "obuchowski-rockette")
