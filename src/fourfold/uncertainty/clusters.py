"""The design effect: how many times as much a metric varies between clusters as it would for independent rows.

A clustered metric gets the interval of independent rows, at a size divided by that (Rao and Scott, 1992).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import ONE_GROUP, Groups
from fourfold.uncertainty.proportions import NO_VARIANCE, Confidence, is_single, t_score, z_score

# The weight of the prior, in clusters, against the variation that the observed clusters show
PRIOR_CLUSTERS = 6.0
# Where clusters vary by as much as their distance from a bound, the variance rises by this much over the degrees
# of freedom. Their values are then skewed, which Student's t does not allow for.
SKEW_ALLOWANCE = 2.0


class Leverage:
    """Each cluster's share of the mass that a metric reads."""

    def __init__(self, shares: Array, groups: Groups = ONE_GROUP) -> None:
        self._groups = groups
        with np.errstate(all="ignore"):
            self._weights = 1 / np.maximum(1 - shares, 1e-9) ** 2, np.where(shares > 1e-150, 1 / shares, 0)
        self._sizes = [groups.total(each) for each in (shares > 1e-150, shares**2, np.sqrt(shares))]

    def spread(self, sums: Array) -> Array:
        """The fields of a `Spread`, from the clusters' sums of influence. Those of other clusters add."""
        squares, groups = sums**2, self._groups
        weighted = (groups.dot(squares, weights) for weights in self._weights)
        return np.array(np.broadcast_arrays(groups.total(squares), *weighted, *self._sizes))


class Spread(NamedTuple):
    """Sums over clusters, each with a sum of influences S and a leverage h."""

    sandwich: Array  # S²
    left_out: Array  # (S / (1 - h))²: the squared change when the cluster is left out
    between: Array  # S² / h, as in an analysis of variance
    clusters: Array
    squares: Array  # h²
    roots: Array  # √h

    @staticmethod
    def of_equals(variance: Array, clusters: Array) -> Array:
        """The fields, where only the sandwich variance and the effective number of clusters are known."""
        with np.errstate(all="ignore"):
            left_out = variance / np.maximum(1 - 1 / clusters, 1e-9) ** 2
            return np.array(
                [variance, left_out, variance * clusters, clusters, 1 / clusters, np.sqrt(clusters)]
            )

    @property
    def jackknife(self) -> Array:
        return self.left_out * np.maximum(1 - self.squares, 0)


def unit_squares(sums: Array, shares: Array | None, groups: Groups = ONE_GROUP) -> Array:
    """From the units' sums: the fields of a `Spread` if the units are clusters with these shares, or else its first."""
    return groups.dot(sums, sums)[None] if shares is None else Leverage(shares, groups).spread(sums)


def paired_variance(squares: Array) -> Array:
    """From the `unit_squares` of a difference."""
    return squares[0] if len(squares) == 1 else Spread(*squares).jackknife


def bessel(units: Array) -> Array:
    """What makes a variance divide by n - 1."""
    return 1 + 1 / (np.maximum(units, 2) - 1)


class Clustering(NamedTuple):
    """What clusters do to one metric."""

    spread: Spread
    row_variance: Array  # if every row were independent
    rows: Array  # the effective number of rows behind the value
    clusters: Array  # and of clusters
    inflation: Array  # the `bessel` factor that the variances already have

    @property
    def worst(self) -> Array:
        """The design effect if the rows of each cluster were copies of one."""
        return np.fmax(self.rows / self.clusters, 1)

    @property
    def seen(self) -> Array:
        return seen_effect(self.spread.sandwich, self.row_variance, self.worst)

    def design_effect(self, room: Array, confidence: Confidence) -> Array:
        """It includes the step from z to Student's t. `room` is the value's distance from its nearer bound."""
        spread, level = self.spread, confidence.level
        if confidence.published:
            student = t_score(level, self.clusters - 1) / z_score(level)
            effect = np.fmax(spread.jackknife / self.inflation / self.row_variance * student**2, 1)
        else:
            plain = spread.sandwich / self.row_variance
            effect = np.fmax(np.minimum(self._guarded(room, level), self.worst), plain)
        shows_nothing = is_single(self.clusters) | ~(self.row_variance > NO_VARIANCE) | ~np.isfinite(effect)
        return np.where(shows_nothing, self.worst, effect)

    def _guarded(self, room: Array, level: float) -> Array:
        spread, row_variance = self.spread, self.row_variance
        # Both are the number of clusters if those are equal. Otherwise the first is Kish's, and is lower.
        heavy, telling = 1 / spread.squares, spread.roots**2
        jackknife = spread.left_out * (1 - 1 / telling) / row_variance
        # Where a few clusters hold most rows, the small ones tell how much those may differ.
        by_model = np.fmax(1 + (spread.between / row_variance - (spread.clusters - 1)) / (heavy - 1), 0)
        effect = (heavy * jackknife + PRIOR_CLUSTERS * by_model) / (heavy + PRIOR_CLUSTERS)
        # A scarce class may lie in fewer clusters than the rows do.
        behind = np.maximum(telling * np.minimum(self.clusters / heavy, 1), np.clip(telling, 2, 3))
        effect *= bessel(behind) / bessel(telling) / self.inflation
        freedom, events = behind - 1, room**2 / row_variance
        skew = SKEW_ALLOWANCE * np.minimum(np.maximum(effect - 1, 0) * telling / events, 1) / freedom
        effect *= (t_score(level, freedom) / z_score(level)) ** 2 * (1 + skew)
        # It takes many clusters to show that they vary less than independent rows would.
        effect = np.maximum(effect, (freedom * effect + PRIOR_CLUSTERS) / (freedom + PRIOR_CLUSTERS))
        # A few mistakes cannot show how mistakes bunch, so the worst case counts as one more.
        return effect * np.maximum(self.worst / effect, 1) ** (1 / (events + 1))


def seen_effect(variance: Array, row_variance: Array, worst: Array) -> Array:
    """The design effect as measured, from 1 to the worst. That is taken where the rows do not vary."""
    with np.errstate(all="ignore"):
        return np.where(row_variance > NO_VARIANCE, np.clip(variance / row_variance, 1, worst), worst)
