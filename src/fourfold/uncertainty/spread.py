"""How metrics vary under the sampling design. Estimators hand their influence values to this, and know no design.

Each row's influence on a metric is multiplied by its share of the mass and summed within its independent unit: its
cluster, or else its case. The squares of those sums add up to the variance, and their products to a covariance.
In strata, a sum counts by its distance from the mean of its stratum.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, of_group
from fourfold.caching import cached_property
from fourfold.inputs.groups import ONE_GROUP, Groups, dot, group_numbers, one_of_each
from fourfold.inputs.sampling import Sampling, Strata
from fourfold.metrics.counts import ALL, CountMetric, mask, slopes_of
from fourfold.uncertainty.design import ClusterMoments, stratum_factors

# So many units, with a sum for each of a hundred models, fit in a core's cache.
UNITS_AT_ONCE = 1 << 11


class Spread(NamedTuple):
    """How a metric, or a difference in it, varies. Each array is a sum over units, so those of other units add."""

    squares: Array
    clusters: ClusterMoments | None = None
    # In strata of n units: the squares times n / (n - 1) and, on a last axis, each one's total over √(n - 1)
    stretched: Array | None = None
    totals: Array | None = None

    @classmethod
    def of_equal_clusters(cls, variance: Array, effective: Array, number: Array) -> Spread:
        """Where only the variance and the effective number of clusters are known."""
        left_out = variance / np.maximum(1 - 1 / effective, 1e-9) ** 2
        return cls(variance, ClusterMoments(left_out, 1 / effective, number, 0 * number))

    @property
    def variance(self) -> Array:
        if self.stretched is None or self.totals is None:
            return self.squares
        within = self.stretched - dot(self.totals, self.totals)
        # Where the strata explain everything, the difference is rounding alone.
        return np.where(within < 1e-12 * self.stretched, 0, within)

    @property
    def jackknife(self) -> Array:
        """With clusters, the variance that leaving out each in turn shows."""
        if self.clusters is None:
            return self.variance
        found = self.clusters.left_out * np.maximum(1 - self.clusters.squared_shares, 0)
        return found if self.totals is None else self.variance * found / np.maximum(self.squares, 1e-300)

    def freedom(self, effective: Array) -> Array:
        """Student's degrees of freedom, given the effective number of clusters behind the metric."""
        assert self.clusters is not None
        _, _, number, lost = self.clusters
        return (effective - 1) * (number - np.maximum(lost, 1)) / np.maximum(number - 1, 1e-9)


class Design(NamedTuple):
    """How some units were drawn. They lie along the last axis of their sums, group after group."""

    clustered: bool = False
    strata: Strata | None = None
    groups: Groups = ONE_GROUP

    def spread(
        self,
        sums: Array,
        shares: Array | None = None,
        slopes: Array | None = None,
        reads: Array | None = None,
    ) -> Spread:
        """Clusters need their `shares` of the mass that the metric reads.

        Given `slopes` and `reads`, by metric, row and group, a metric has those combinations of the rows of each.
        """
        groups, strata, count = self.groups, self.strata, sums.shape[-1]
        shape = *(sums.shape[:-1] if slopes is None else slopes.shape[:1]), *groups.shape
        rows = sums.reshape(-1, count)
        shares = np.asarray(shares).reshape(-1, count) if self.clustered else None
        stretches, pulls = stratum_factors(strata) if strata else np.ones((2, 1))

        def read(part: slice) -> Array:
            own = None if strata is None else stretches[strata.codes[part]]
            some = None if shares is None else shares[:, part]
            return kernels.unit_squares(rows[:, part], slopes, some, reads, own, groups.starts)

        parts = kernels.run_chunks(read, count, kernels.CHUNK_ROWS if groups is ONE_GROUP else count)
        squares, left_out, squared_shares, stretched = sum(parts[1:], parts[0]).reshape(4, *shape)
        moments = (
            ClusterMoments.of(left_out, squared_shares, count, strata, groups) if self.clustered else None
        )
        if strata is None:
            return Spread(squares, moments)
        totals = np.array([groups.totals_by(strata.codes, row, len(strata.sizes)) for row in rows]) * pulls
        if slopes is not None:
            totals = np.einsum("mkg,kgs->mgs", slopes, totals.reshape(len(rows), groups.count, -1))
        return Spread(squares, moments, stretched, totals.reshape(*shape, -1))

    def in_strata(self, amounts: Array, units: Array | slice = slice(None)) -> tuple[Array, Array, Array]:
        """Squares about the strata's means are those of the first by unit, less those of the third by the second."""
        assert self.strata is not None
        (stretches, pulls), codes = stratum_factors(self.strata), self.strata.codes[units]
        return amounts * np.sqrt(stretches)[codes], codes, amounts * pulls[codes]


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


def effective_size(total: Array, squares: Array) -> Array:
    """Kish's count of equal, independent units, from their total share and its sum of squares."""
    return total**2 / np.where(squares > 0, squares, np.inf)


def table_spreads(
    metrics: Sequence[Sequence[CountMetric]], shares: Array, by_unit: Array, design: Design
) -> dict[str, Spread]:
    """Of the metrics of one 2x2 table in clusters or strata, or of the second of two tables less the first.

    Each metric is given for each table, whose threshold may be its argument. `shares` are by table, group and cell,
    and `by_unit` is by table, cell and unit.
    """
    if not metrics:
        return {}
    # Those with one denominator come together, which spares summing it again.
    metrics = sorted(metrics, key=lambda each: each[0].among or ALL)
    signs = np.array([-1, 1][-len(shares) :])
    cells = np.ascontiguousarray(by_unit).reshape(4 * len(shares), -1)
    marks, shape = np.array([mask(each[0].among or ALL) for each in metrics]), (len(metrics), len(cells), -1)
    with np.errstate(all="ignore"):
        slopes = np.einsum("t,tm...c->mtc...", signs, [*map(slopes_of, zip(*metrics, strict=True), shares)])
        wholes = np.einsum("mc,t...c->m...", marks, shares).reshape(len(metrics), 1, -1)
        reads = np.tile(marks, len(shares))[..., None] / wholes
        found = design.spread(cells, cells, slopes.reshape(shape), reads)
    return {each[0].name: of_group(found, number) for number, each in enumerate(metrics)}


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
        amounts = self.shares * influence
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
    def _cluster_masses(self) -> Array | None:
        """Each cluster's share."""
        if self.clusters is None:
            return None
        return self.sampling.totals(self.clusters, self.count)[0] / self.unit_groups.each(self.mass)

    @cached_property
    def design(self) -> Design:
        return Design(self.sampling.clustered, self.sampling.strata, self.unit_groups)

    def spread(self, influence: Array, denominators: Array | None = None) -> Spread:
        """A ratio reads the rows' `denominators`, whose mean is 1, and not their masses alone."""
        if denominators is None or self.clusters is None:
            return self.design.spread(self.sums(influence), self._cluster_masses)
        return self.design.spread(self.sums(influence), self.sums(denominators))

    def spreads(self, sums: Array) -> list[Spread]:
        """Of each column, from a row of sums for each unit."""
        found = self.design.spread(sums.T, self._cluster_masses)
        return [of_group(found, column) for column in range(sums.shape[1])]

    def squares(self, amounts: Array | float) -> Array:
        sums = self.sums(amounts)
        return self.unit_groups.dot(sums, sums)

    @np.errstate(all="ignore")
    def covariance(self, influences: Array) -> Array:
        """Of each pair of rows of `influences`, in a whole sample. Each variance is that of its `jackknife`."""
        if self.clusters is None:
            steps = (slice(start, start + UNITS_AT_ONCE) for start in range(0, self.count, UNITS_AT_ONCE))
            parts = (influences[:, step] * self.shares[step] for step in steps)
            return np.asarray(sum(sums @ sums.T for sums in parts))
        sums = np.array([*map(self.sums, influences)])
        found = self.design.spread(sums, self._cluster_masses)
        products = sums @ sums.T
        if found.totals is not None:
            stretched = self.design.in_strata(sums)[0]
            products = stretched @ stretched.T - found.totals @ found.totals.T
        stretch = np.sqrt(found.jackknife / found.variance)
        return products * stretch * stretch[:, None]

    @cached_property
    def effective_rows(self) -> Array:
        return 1 / self.squares(1.0)

    def totals_by(self, codes: Array, size: int) -> tuple[Array, Array | None]:
        """As `Sampling.totals`, for each group."""
        masses, norms = self.sampling.totals(self.groups.flat(codes, size), self.groups.count * size)
        shape = *self.groups.shape, size
        return masses.reshape(shape), None if norms is None else norms.reshape(shape)

    def cluster_shares(self, cells: Array) -> Array | None:
        """By cell of a 2x2 table and by cluster, if there are any."""
        if self.clusters is None:
            return None
        masses, _ = self.sampling.totals(cells.astype(np.int64) * self.count + self.clusters, 4 * self.count)
        return masses.reshape(4, self.count) / self.unit_groups.each(self.mass)


def cluster_grams(clusters: Array, bands: Array, shares: Array, size: int) -> Array:
    """The Gram matrix of the clusters' 2x2 tables, where the bands up to each one below `size` are called positive.

    Each entry has a cluster, a band from 0 to `size`, and a positive and a negative share in the rows of `shares`.
    """
    order, counts = kernels.order_by_code(bands.astype(np.int64, copy=False), size + 1)
    clusters = np.ascontiguousarray(clusters, np.int64)
    changes = kernels.gram_changes(clusters, shares[0], shares[1], order, counts, clusters.max() + 1)
    from_top, from_bottom = changes[:-1].cumsum(axis=0), -changes[:0:-1].cumsum(axis=0)[::-1]
    # Each product is summed from the nearer end at which it is 0, so that a small one keeps its digits.
    called = mask("tp fp")
    is_high = from_top[:, :2, :2].sum(axis=(1, 2)) < from_bottom[:, 2:, 2:].sum(axis=(1, 2))
    is_from_top = called + called[:, None] + is_high[:, None, None] >= 2
    return np.maximum(np.where(is_from_top, from_top, from_bottom), 0)
