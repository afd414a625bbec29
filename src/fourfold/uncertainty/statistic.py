"""What a sample says about one metric. Intervals, tests and flags read this, and never the rows.

Every array has an entry for each group, such as each slice.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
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
    # For scores of two classes. With clusters, the two classes' parts of the variance need not add up.
    sizes: Sizes | None = None
    from_positives: Array | None = None
    from_negatives: Array | None = None
    replicates: Array | None = None  # a row of bootstrap values for each group

    @classmethod
    def of_mean(
        cls, value: Array, no_skill: Array, variance: Array, trials: Array, rows: Array, mass: Array
    ) -> Statistic:
        """For many classes, given the effective number of rows."""
        return cls(value, no_skill, np.fmin(trials, rows), mass, variance, trials)

    def of_group(self, group: int) -> Statistic:
        """Without the group axis."""
        arrays = {name: each[group] for name, each in self._asdict().items() if isinstance(each, np.ndarray)}
        return self._replace(**arrays, sizes=self.sizes and Sizes(*(each[group] for each in self.sizes)))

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

    gain: Array  # the challenger's net gain, as a share of the mass
    variance: Array  # of that gain, if the models are equal
    # The cases, if they are equally weighted and independent, and otherwise NaN
    won: Array
    lost: Array


class Paired(NamedTuple):
    """How a challenger's difference from the baseline varies."""

    variance: Array
    # For counts: what one more disagreement in each class would add. It keeps a handful from looking sure.
    padding: Array
    discordance: Discordance | None = None
