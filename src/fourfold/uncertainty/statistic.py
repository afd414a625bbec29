"""What a sample says about one metric. Intervals, tests and flags read this, and never the rows.

Every array has an entry for each group, such as each slice.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics import counts
from fourfold.metrics.counts import ALL, CountMetric, mask
from fourfold.metrics.metric import Metric
from fourfold.uncertainty.averages import Allowance
from fourfold.uncertainty.clusters import Clustering, ClusterMoments, bessel
from fourfold.uncertainty.proportions import NO_VARIANCE
from fourfold.uncertainty.spread import Spread, Units, effective_size
from fourfold.uncertainty.tables import Sizes, Tables, covariance, units_in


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
    def of_trials(
        cls, value: Array, no_skill: Array | float, spread: Spread, trials: Array, rows: Array, mass: Array
    ) -> Statistic:
        """For many classes, given the effective number of rows."""
        no_skill = no_skill + np.zeros(np.shape(value))
        return cls(value, no_skill, np.fmin(trials, rows), mass, spread.variance, trials)

    def under(self, spread: Spread, row_variance: Array, rows: Array, corrected: bool = False) -> Statistic:
        """With what the design does to it, given its variance and effective rows were the rows independent.

        `corrected` variances divide by n - 1.
        """
        if spread.clusters is None:
            return self
        inflation = bessel(self.units) if corrected else np.ones(np.shape(rows))
        found = Clustering(spread.variance, spread.clusters, row_variance, rows, self.units, inflation)
        return self._replace(clustering=found)

    def like_its_classes(self, spread: Spread, classes: Statistic, weights: Array, rows: Array) -> Statistic:
        """An average is taken to have the design effect of its classes, which spares summing it row by row."""
        if classes.clustering is None:
            return self
        with np.errstate(all="ignore"):
            variances = classes.clustering.row_variance, classes.clustering.variance
            of_rows, of_units = (np.nansum(weights**2 * each, axis=-1) for each in variances)
            row_variance = np.where(of_units > NO_VARIANCE, spread.variance * of_rows / of_units, of_rows)
        return self.under(spread, row_variance, rows, corrected=True)

    @property
    def known_variance(self) -> Array:
        assert self.variance is not None
        return self.variance

    @property
    def class_sizes(self) -> Sizes:
        assert self.sizes is not None
        return self.sizes


class MeanSpread(NamedTuple):
    """How a mean, or a ratio of two, varies. Those of other units add."""

    spread: Spread
    row_variance: Array  # were the rows independent
    # Of the shares in its denominator
    unit_squares: Array
    row_squares: Array

    @classmethod
    def of(cls, influence: Array, denominators: Array | None, units: Units) -> MeanSpread:
        found, rows = units.spread(influence, denominators), units.of_rows
        read = 1.0 if denominators is None else denominators
        squares = units.variance(read)
        if rows is units:
            return cls(found, found.variance, squares, squares)
        return cls(found, rows.variance(influence), squares, rows.variance(read))

    def statistic(self, metric: Metric, value: Array, no_skill: Array | float, mass: Array) -> Statistic:
        units, rows = (effective_size(np.ones(()), each) for each in (self.unit_squares, self.row_squares))
        factor = bessel(units) if metric.by_student else np.ones(())
        spread = self.spread.times(factor)
        found = Statistic(value, no_skill + np.zeros(np.shape(value)), units, mass, spread.variance)
        return found.under(spread, self.row_variance * factor, rows, corrected=metric.by_student)


def table_statistics(
    metrics: Sequence[CountMetric], tables: Tables, sizes: Sizes, spreads: Mapping[str, Spread] | None = None
) -> dict[str, Statistic]:
    """The count metrics of two classes. Without their `table_spreads`, any clusters are taken to be equal."""
    if not metrics:
        return {}
    values = counts.values_of(metrics, counts.rescaled(tables.cells))
    no_skill = counts.no_skill_values(metrics, tables.cells)
    denominators = list({metric.among or ALL for metric in metrics})
    units = dict(zip(denominators, units_in(tables.shares, tables.gram, *denominators), strict=True))
    totals = np.einsum("...i,mi->m...", tables.cells, np.array([*map(mask, denominators)]))
    masses = dict(zip(denominators, totals, strict=True))
    found = {
        m.name: Statistic(
            value, guessed, units[m.among] if m.among else sizes.behind(m), masses[m.among or ALL]
        )
        for m, value, guessed in zip(metrics, values, no_skill, strict=True)
    }
    if sizes.of_rows is None:
        return found
    shares, of_rows = tables.shares, tables.of_rows.gram
    for metric in metrics:
        with np.errstate(all="ignore"):
            own, slopes, among = found[metric.name], metric.gradient(shares), metric.among
            rows = units_in(shares, of_rows, among)[0] if among else sizes.of_rows.behind(metric)
            variance = covariance(slopes, tables.gram, slopes)
            spread = (spreads or {}).get(metric.name) or Spread(
                variance, ClusterMoments.of_equals(variance, own.units)
            )
            found[metric.name] = own.under(spread, covariance(slopes, of_rows, slopes), rows)
    return found
