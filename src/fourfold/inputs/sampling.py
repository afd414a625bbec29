"""How the rows were sampled: their weights, how many cases each stands for, their clusters and strata."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, option
from fourfold.inputs.groups import ONE_GROUP, Groups, group_numbers


class Labelling(NamedTuple):
    """Where the units are the labelled few of a larger sample, whose cells are the strata."""

    sizes: Array  # the effective rows of that sample in each; infinite where the strata's shares are known
    rows: int
    weighs_alike: bool  # that sample had no weights
    unknown: float  # the mass of the cells that have no label
    unknown_by_call: Mapping[str, Mapping[Label, float]]  # by model and prediction, where that is known

    def unknown_to(self, model: str, positive: Label) -> tuple[float, float | None]:
        """That mass, and how much of it a model calls positive."""
        calls = self.unknown_by_call.get(model)
        return self.unknown, calls.get(positive, 0) if calls else None


class Strata(NamedTuple):
    """The parts of a population that were sampled apart. A unit is a cluster or, with none, a row or a query."""

    codes: Array  # each unit's index into the names
    names: Array
    sizes: Array  # the units of each in the whole sample, of which a slice has only some
    of_clusters: bool
    labelling: Labelling | None = None

    @classmethod
    def of_units(cls, codes: Array, names: Array, of_clusters: bool) -> Strata:
        return cls(codes, names, np.bincount(codes, minlength=len(names)), of_clusters)

    def take(self, units: Array | slice) -> Strata:
        return self._replace(codes=self.codes[units])


def strata_of_units(strata: Array, units: Array) -> Array:
    """From each row's stratum and unit."""
    shared = np.empty(units.max() + 1, strata.dtype)
    shared[units] = strata
    if not np.array_equal(shared[units], strata):
        raise InputError(
            f"Some cluster or query has rows in two strata, but {option('strata')} names the groups from which "
            "whole ones were drawn. If their IDs start again in each stratum, join the stratum to the ID. If the "
            f"strata are only groups to report on, give them as {option('by')}."
        )
    return shared


class Sampling(NamedTuple):
    rows: int
    weights: Array | None = None  # float64, above zero
    counts: Array | None = None  # float64, whole and above zero
    # Each row's index into cluster_names. In strata, every unit is listed so, even if it is one row.
    clusters: Array | None = None
    cluster_names: Array | None = None
    strata: Strata | None = None

    @classmethod
    def of_totals(cls, masses: Array, norms: Array) -> Sampling:
        """So many cases of one weight have each mass and root of the sum of squared weights."""
        # The square of a weight far below the largest may have been rounded to nothing.
        norms = np.where(norms > 0, norms, masses)
        return cls(len(masses), norms * (norms / masses), (masses / norms) ** 2)

    @property
    def masses(self) -> Array | None:
        """What each row adds to a count, or None where that is 1."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.weights * self.counts

    @property
    def clustered(self) -> bool:
        return self.clusters is not None and (self.strata is None or self.strata.of_clusters)

    def stratified(self, strata: Array, names: Array, queries: Array | None = None) -> Sampling:
        """From each row's stratum, and its query if it has one."""
        if self.clustered:
            units, unit_names = np.asarray(self.clusters), self.cluster_names
        elif queries is None and self.counts is not None:
            raise InputError(
                f"{option('strata')} needs a row for each case. Repeat the rows in place of {option('counts')}."
            )
        else:
            units = np.arange(self.rows) if queries is None else queries
            unit_names = np.arange(units.max() + 1)
        found = Strata.of_units(strata_of_units(strata, units), names, self.clustered)
        return self._replace(clusters=units, cluster_names=unit_names, strata=found)

    def take(self, rows: Array, groups: Groups = ONE_GROUP) -> Sampling:
        """A cluster that lies in several of their groups is a unit of its own in each, numbered in their order."""
        weights, counts = (None if each is None else each.take(rows) for each in (self.weights, self.counts))
        if self.clusters is None:
            return Sampling(len(rows), weights, counts)
        size = len(names := np.asarray(self.cluster_names))
        clusters, keys = group_numbers(groups.flat(self.clusters[rows], size))
        strata = self.strata and self.strata.take(keys % size)
        return Sampling(len(rows), weights, counts, clusters, names[keys % size], strata)

    def unclustered(self) -> Sampling:
        return Sampling(self.rows, self.weights, self.counts)

    def copy(self) -> Sampling:
        """With no view of a caller's array."""
        weights, counts, clusters, names = (
            None if each is None else kernels.copied(each) for each in self[1:5]
        )
        return Sampling(self.rows, weights, counts, clusters, names, self.strata)

    def totals(self, codes: Array, size: int) -> tuple[Array, Array | None]:
        """The mass of each code and, if weighted, the root of its sum of squared weights."""
        return kernels.totals(codes, size, self.weights, self.counts)

    def shares(self) -> Array:
        """Each row's part of the whole mass."""
        masses = self.masses
        return np.full(self.rows, 1 / self.rows) if masses is None else masses / masses.sum()


class WeightRange(NamedTuple):
    """Of the rows of each group. It tells what a row that the sample missed would weigh."""

    mass: Array
    typical: Array  # the mean weight, with each row counting by its mass
    heaviest: Array
    lightest: dict[Label, Array]  # by true label, if there are two; infinite where one has no row

    @classmethod
    def of(
        cls, sampling: Sampling, groups: Groups = ONE_GROUP, classes: Mapping[Label, Array] | None = None
    ) -> WeightRange | None:
        """`classes` marks the rows of each label."""
        if (weights := sampling.weights) is None or not sampling.rows:
            return None
        masses, heaviest = np.asarray(sampling.masses), groups.highest(weights)
        mass, marked = groups.total(masses), (classes or {}).items()
        lightest = {label: -groups.highest(np.where(marks, -weights, -np.inf)) for label, marks in marked}
        typical = groups.dot(weights / groups.each(heaviest), masses) / mass * heaviest
        if sampling.strata and (labelling := sampling.strata.labelling) and labelling.weighs_alike:
            # Whatever its label, a missed row weighs as the others of its cell do.
            return cls(mass, typical, typical, dict.fromkeys(lightest, typical))
        return cls(mass, typical, heaviest, lightest)

    @classmethod
    def of_parts(cls, parts: Sequence[WeightRange]) -> WeightRange:
        masses, typical, heaviest = np.array([part[:3] for part in parts]).T
        labels = {label: None for part in parts for label in part.lightest}
        lightest = {label: np.min([part.lightest.get(label, np.inf) for part in parts]) for label in labels}
        return cls(
            masses.sum(),
            np.maximum(masses / masses.sum() @ typical, typical.min()),
            heaviest.max(),
            lightest if len(labels) < 3 else {},
        )

    @property
    def tail(self) -> Array:
        """How much heavier than a typical row a missed one is taken to be: half way to the heaviest, in ratio."""
        return np.sqrt(self.heaviest / self.typical)

    def ratio(self, positive: Label) -> Array | float:
        """Of the lightest positive to the lightest negative, or NaN."""
        if len(self.lightest) != 2 or positive not in self.lightest:
            return np.nan
        (negative,) = self.lightest.keys() - {positive}
        with np.errstate(all="ignore"):
            return np.where(
                np.isfinite(sum(self.lightest.values())),
                self.lightest[positive] / self.lightest[negative],
                np.nan,
            )


def pooled(codes: Array, size: int, masses: Array, norms: Array | None) -> tuple[Array, Array | None]:
    """As `Sampling.totals`, from entries that are totals already."""
    sums, roots = np.zeros(size, masses.dtype), np.zeros(size)
    np.add.at(sums, codes, masses)
    if norms is not None:
        np.hypot.at(roots, codes, norms)
    return sums, None if norms is None else roots
