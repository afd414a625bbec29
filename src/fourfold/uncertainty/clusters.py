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


class ClusterMoments(NamedTuple):
    """Sums over clusters, each with a sum of influences S and a leverage h."""

    left_out: Array  # (S / (1 - h))²: the squared change when the cluster is left out
    between: Array  # S² / h, as in an analysis of variance
    tilt: Array  # S h
    number: Array
    squares: Array  # h²
    roots: Array  # √h

    @classmethod
    def of_equals(cls, variance: Array, number: Array) -> ClusterMoments:
        """Where only the sum of S² and the effective number of clusters are known."""
        with np.errstate(all="ignore"):
            left_out = variance / np.maximum(1 - 1 / number, 1e-9) ** 2
            return cls(left_out, variance * number, 0 * variance, number, 1 / number, np.sqrt(number))

    @property
    def jackknife(self) -> Array:
        return self.left_out * np.maximum(1 - self.squares, 0)

    def times(self, factor: Array) -> ClusterMoments:
        """For a variance that many times as large."""
        return ClusterMoments(
            self.left_out * factor, self.between * factor, self.tilt * factor**0.5, *self[3:]
        )


class Leverage:
    """Each cluster's share of the mass that a metric reads."""

    def __init__(self, shares: Array, groups: Groups = ONE_GROUP) -> None:
        self._shares, self._groups = shares, groups
        with np.errstate(all="ignore"):
            self._weights = 1 / np.maximum(1 - shares, 1e-9) ** 2, np.where(shares > 1e-150, 1 / shares, 0)
        self._sizes = [groups.total(each) for each in (shares > 1e-150, shares**2, np.sqrt(shares))]

    def moments(self, sums: Array) -> ClusterMoments:
        squares, dot = sums**2, self._groups.dot
        weighted = (dot(squares, weights) for weights in self._weights)
        return ClusterMoments(
            *np.array(np.broadcast_arrays(*weighted, dot(sums, self._shares), *self._sizes))
        )

    def jackknife_factors(self) -> Array:
        """What turns the sums of a single group into those whose squares add up to the `jackknife`."""
        return np.sqrt(self._weights[0] * max(1 - self._sizes[1], 0))


def bessel(units: Array) -> Array:
    """What makes a variance divide by n - 1."""
    return 1 + 1 / (np.maximum(units, 2) - 1)


class Clustering(NamedTuple):
    """What clusters do to one metric."""

    variance: Array
    moments: ClusterMoments
    row_variance: Array  # if every row were independent
    rows: Array  # the effective number of rows behind the value
    clusters: Array  # and of clusters
    inflation: Array  # the `bessel` factor that the variances already have

    @property
    def worst(self) -> Array:
        """The design effect if the rows of each cluster were copies of one."""
        return np.fmax(self.rows / self.clusters, 1)

    @property
    def jackknife(self) -> Array:
        return self.moments.jackknife / self.inflation

    def design_effect(self, room: Array, confidence: Confidence) -> Array:
        """It includes the step from z to Student's t. `room` is the value's distance from its nearer bound."""
        level = confidence.level
        if confidence.published:
            student = t_score(level, self.clusters - 1) / z_score(level)
            effect = np.fmax(self.jackknife / self.row_variance * student**2, 1)
        else:
            plain = self.variance / self.row_variance
            effect = np.fmax(np.minimum(self._guarded(room, level), self.worst), plain)
        shows_nothing = is_single(self.clusters) | ~(self.row_variance > NO_VARIANCE) | ~np.isfinite(effect)
        return np.where(shows_nothing, self.worst, effect)

    def _guarded(self, room: Array, level: float) -> Array:
        sums, row_variance = self.moments, self.row_variance
        # Both are the number of clusters if those are equal. Otherwise the first is Kish's, and is lower.
        heavy, telling = 1 / sums.squares, sums.roots**2
        jackknife = sums.left_out * (1 - 1 / telling) / row_variance
        # Where a few clusters hold most rows, the small ones tell how much those may differ.
        by_model = np.fmax(1 + (sums.between / row_variance - (sums.number - 1)) / (heavy - 1), 0)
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
