"""What a sample says about one metric. Intervals, tests and flags read this, and never the rows.

Every array has an entry for each group, such as each slice.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.averages import Allowance
from fourfold.uncertainty.clusters import Clustering, Spread, bessel
from fourfold.uncertainty.tables import Sizes


class Statistic(NamedTuple):
    value: Array
    no_skill: Array  # what a classifier with no skill scores
    units: Array  # the effective number of independent units behind the value, in its scarcest class
    mass: Array  # how much the group counts when the metric is averaged over groups
    # None for a metric of one 2x2 table, whose `Tables` say how it varies. NaN if no interval was wanted.
    variance: Array | None = None
    # For many classes: the trials behind the value as a proportion of its range, where those are not the units
    trials: Array | None = None
    # For scores of two classes. The classes' parts of the variance are those of independent rows.
    sizes: Sizes | None = None
    from_positives: Array | None = None
    from_negatives: Array | None = None
    detail: Array | None = None  # as the metric's `detail` defines it
    replicates: Array | None = None  # a row of bootstrap values for each group
    clustering: Clustering | None = None
    allowance: Allowance | None = None  # of an average over classes
    ceiling: Array | None = None  # of a mean over queries: the most that any model could score

    @classmethod
    def of_mean(
        cls, value: Array, no_skill: Array, variance: Array, trials: Array, rows: Array, mass: Array
    ) -> Statistic:
        """For many classes, given the effective number of rows."""
        return cls(value, no_skill, np.fmin(trials, rows), mass, variance, trials)

    def in_clusters(
        self, squares: Array, row_variance: Array, rows: Array, corrected: bool = False
    ) -> Statistic:
        """From the fields of a `Spread`, and the effective rows. `corrected` variances divide by n - 1."""
        inflation = bessel(self.units) if corrected else np.ones(np.shape(rows))
        return self._replace(
            clustering=Clustering(Spread(*squares), row_variance, rows, self.units, inflation)
        )

    @property
    def known_variance(self) -> Array:
        assert self.variance is not None
        return self.variance

    @property
    def class_sizes(self) -> Sizes:
        assert self.sizes is not None
        return self.sizes


class Discordance(NamedTuple):
    """The rows that one model gets right and the other wrong."""

    # Where only the challenger is right, and only the baseline: shares of the mass that the metric reads
    won: Array
    lost: Array
    variance: Array  # of their difference, if the models are equal
    rows: Array  # the effective number in that mass
    countable: Array  # whether the rows are equally weighted and independent


class Paired(NamedTuple):
    """How a challenger's difference from the baseline varies."""

    variance: Array  # with clusters, the jackknife's
    # For counts: what one more disagreement in each class would add. It keeps a handful from looking sure.
    padding: Array
    discordance: Discordance | None = None
