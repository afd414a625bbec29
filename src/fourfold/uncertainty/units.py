"""Sums by independent unit: by cluster, or else by case. Every variance in the project is made here.

Each row's influence on a metric is multiplied by its share of the mass and summed within its unit. The squares of
those sums add up to the metric's variance, and their products to the covariance of two metrics.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.caching import cached_property
from fourfold.inputs.groups import ONE_GROUP, Groups
from fourfold.inputs.keys import group_numbers, one_of_each
from fourfold.inputs.sampling import Sampling
from fourfold.uncertainty.clusters import Leverage, unit_squares

# So many units, with a few sums for each, fit in a core's cache.
UNITS_AT_ONCE = 1 << 14


def unit_shares(sampling: Sampling, wholes: Array | float, clustered: bool) -> Array:
    """What each row's influence is multiplied by. A row with a count is that many units, unless it has a cluster."""
    masses = sampling.masses
    shares = np.broadcast_to(np.divide(1, wholes), sampling.rows) if masses is None else masses / wholes
    return shares if clustered or sampling.counts is None else shares / np.sqrt(sampling.counts)


def sum_by_unit(units: Array, slots: Array, amounts: Array) -> tuple[Array, Array]:
    """Adds the entries that share a unit and a slot, such as a class or a bin. `amounts` has a row for each kind.

    Gives one entry of each sum, in order of unit and then of slot, and the sums.
    """
    codes = group_numbers(units * (int(slots.max()) + 1) + slots)[0]
    entries = one_of_each(codes)
    if len(entries) == len(codes):
        return entries, amounts[:, entries]
    return entries, np.array([np.bincount(codes, row) for row in amounts])


def sum_of_squares(sums: Array, groups: Groups = ONE_GROUP) -> Array:
    """From the units' sums, along the last axis."""
    return groups.dot(sums, sums)


def gram(sums: Array, groups: Groups = ONE_GROUP) -> Array:
    """The sums of products, over the units, of each pair of rows of `sums`."""
    products = np.empty((*groups.shape, len(sums), len(sums)))
    for i, j in combinations_with_replacement(range(len(sums)), 2):
        products[..., i, j] = products[..., j, i] = groups.dot(sums[i], sums[j])
    return products


def gram_by_slot(sums: Array, slots: Array, size: int) -> Array:
    """The same for each slot below `size`, from the sums of the units that have anything in it."""
    products = np.empty((size, len(sums), len(sums)))
    for i, j in combinations_with_replacement(range(len(sums)), 2):
        products[:, i, j] = products[:, j, i] = np.bincount(slots, sums[i] * sums[j], size)
    return products


def class_variances(positives: Array, negatives: Array, groups: Groups = ONE_GROUP) -> Array:
    """From the units' sums in each class: the variance, and that from the positives and the negatives alone."""
    return np.array([sum_of_squares(sums, groups) for sums in (positives + negatives, positives, negatives)])


def effective_size(total: Array, squares: Array) -> Array:
    """Kish's count of equal, independent units, from their total share and its sum of squares."""
    return total**2 / np.where(squares > 0, squares, np.inf)


def added_over_units(read: Callable[[slice], Array], count: int, groups: Groups) -> Array:
    """`read` gives sums over some of the units. Those of a single group are read in parts, on threads."""

    def quietly(part: slice) -> Array:
        with np.errstate(all="ignore"):
            return read(part)

    return np.sum(kernels.run_chunks(quietly, count, UNITS_AT_ONCE if groups is ONE_GROUP else count), axis=0)


class Units:
    """The units of rows in memory. With several groups, a cluster lies in one, and is numbered in their order."""

    def __init__(self, sampling: Sampling, groups: Groups = ONE_GROUP) -> None:
        self.sampling, self.groups, self.clusters = sampling, groups, sampling.clusters

    @cached_property
    def mass(self) -> Array:
        masses = self.sampling.masses
        return self.groups.sizes(self.sampling.rows) if masses is None else self.groups.total(masses)

    @cached_property
    def shares(self) -> Array:
        return unit_shares(self.sampling, self.groups.each(self.mass), self.clusters is not None)

    @cached_property
    def unit_groups(self) -> Groups:
        """The groups of what `sums` gives."""
        if self.clusters is None or self.groups is ONE_GROUP:
            return self.groups
        return self.groups.of_parts(one_of_each(self.clusters))

    def sums(self, influence: Array | float) -> Array:
        return self.totals(self.shares * influence)

    def totals(self, amounts: Array) -> Array:
        return amounts if self.clusters is None else np.bincount(self.clusters, amounts)

    @property
    def of_rows(self) -> Units:
        """As if there were no clusters."""
        return self if self.clusters is None else self._unclustered

    @cached_property
    def _unclustered(self) -> Units:
        return Units(self.sampling.unclustered(), self.groups)

    @cached_property
    def count(self) -> int:
        return self.sampling.rows if self.clusters is None else int(self.clusters.max()) + 1

    @cached_property
    def _totals(self) -> Array:
        """Each cluster's share."""
        assert self.clusters is not None
        return self.sampling.totals(self.clusters, self.count)[0] / self.unit_groups.each(self.mass)

    @cached_property
    def _leverage(self) -> Leverage:
        return Leverage(self._totals, self.unit_groups)

    def squares_of_sums(self, sums: Array) -> Array:
        """The `unit_squares` of each column, from a row of sums for each unit."""
        shares, groups = None if self.clusters is None else self._totals, self.unit_groups
        return added_over_units(
            lambda part: unit_squares(
                np.ascontiguousarray(sums[part].T), None if shares is None else shares[part], groups
            ),
            len(sums),
            groups,
        )

    def squares(self, influence: Array) -> Array:
        """As `unit_squares` gives them."""
        return (
            self.variance(influence)[None]
            if self.clusters is None
            else self._leverage.spread(self.sums(influence))
        )

    def variance(self, influence: Array | float) -> Array:
        return sum_of_squares(self.sums(influence), self.unit_groups)

    @cached_property
    def effective_rows(self) -> Array:
        return 1 / self.variance(1.0)

    def cluster_shares(self, codes: Array, size: int) -> Array:
        """By code and cluster."""
        assert self.clusters is not None
        places = codes.astype(np.int64) * self.count + self.clusters
        masses, _ = self.sampling.totals(places, size * self.count)
        return masses.reshape(size, self.count) / self.unit_groups.each(self.mass)
