"""What clusters and strata do to a sum of squares. An import rule keeps this within `uncertainty`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import Groups
from fourfold.inputs.sampling import Strata
from fourfold.uncertainty.limits import bessel


class ClusterMoments(NamedTuple):
    """Sums over clusters, each with a sum of influences S and a share h of the mass that the metric reads."""

    left_out: Array  # (S / (1 - h))²: the squared change when the cluster is left out
    squared_shares: Array
    number: Array
    lost: Array  # the degrees of freedom that the means of the strata take

    @classmethod
    def of(
        cls, left_out: Array, squared_shares: Array, count: int, strata: Strata | None, groups: Groups
    ) -> ClusterMoments:
        lost = 0 if strata is None else groups.total(((strata.sizes > 1) / strata.sizes)[strata.codes])
        zero = np.zeros(np.shape(left_out))
        return cls(left_out, squared_shares, groups.sizes(count) + zero, lost + zero)


def stratum_factors(strata: Strata) -> tuple[Array, Array]:
    """For a stratum of n units: n / (n - 1) for their squares, and 1 / √(n - 1) for their total.

    A lone unit counts by its distance from the mean of all strata, which is 0. Where the strata's sizes come from a
    larger sample, their variance keeps a part of each total in.
    """
    sizes, uncertain = strata.sizes, 0 if strata.labelling is None else 1 / strata.labelling.sizes
    pulls = np.sqrt(np.maximum(1 / np.maximum(sizes - 1, 1) - uncertain, 0))
    return bessel(sizes) ** (sizes > 1), (sizes > 1) * pulls
