"""What a sample says about one metric. Intervals, tests and flags read this, and never the rows.

Every array has an entry for each group, such as each slice.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label, of_group, stacked
from fourfold.inputs.groups import dot
from fourfold.inputs.sampling import WeightRange
from fourfold.metrics import counts
from fourfold.metrics.counts import ALL, CountMetric, mask
from fourfold.metrics.means import MeanMetric
from fourfold.metrics.metric import Metric
from fourfold.uncertainty.limits import NO_VARIANCE, Allowance, Errors, Missed, bessel, is_single
from fourfold.uncertainty.spread import Spread, Units, effective_size
from fourfold.uncertainty.tables import (
    Sizes,
    Tables,
    covariance,
    missed_in_cells,
    totals_in,
    units_in,
    with_one_more,
)


class Clustering(NamedTuple):
    jackknife: Array  # the variance that leaving out each cluster in turn shows
    freedom: Array
    number: Array  # of all the group's clusters
    # Were the rows independent
    row_variance: Array
    rows: Array


class Statistic(NamedTuple):
    value: Array
    no_skill: Array  # what a classifier with no skill scores
    units: Array  # the effective number of independent units behind the value, in its scarcest class
    mass: Array  # how much the group counts when the metric is averaged over groups
    variance: Array  # by linearization. NaN if no interval was wanted.
    missed: Missed
    sizes: Sizes | None = None  # for scores of two classes
    detail: Array | None = None  # as the metric's `detail` defines it
    replicates: Array | None = None  # a row of bootstrap values for each group
    clustering: Clustering | None = None
    allowance: Allowance | None = None  # of an average over classes
    ceiling: Array | None = None  # of a mean over queries: the most that any model could score
    tail: Array | None = None  # with weights, as `WeightRange` has it
    explained: Array | None = None  # the share of the variance that any strata take away
    unknown: Missed | None = None  # how far the rows of cells with no label could move it

    def under(self, spread: Spread, row_variance: Array, rows: Array) -> Statistic:
        """With what clusters and strata do to it, given its variance and effective rows were the rows independent."""
        if spread.totals is not None:
            left = spread.variance / np.maximum(spread.squares, 1e-300)
            self = self._replace(explained=np.clip(1 - left, 0, 1))
        if spread.clusters is None:
            return self
        with np.errstate(all="ignore"):
            if spread.totals is not None:
                # Rows too would vary less within strata, by as much for each as the clusters do.
                between = np.maximum(spread.squares - spread.variance, 0)
                row_variance = np.maximum(row_variance - between * self.units / rows, 0)
            freedom = spread.freedom(self.units)
            own = Clustering(spread.jackknife, freedom, spread.clusters.number, row_variance, rows)
            are_rows = (np.abs(self.units - rows) <= 1e-9 * rows) & (spread.totals is None)
        return self._replace(clustering=own)._by_rows(are_rows)

    def like_its_classes(self, spread: Spread, classes: Statistic, weights: Array, rows: Array) -> Statistic:
        """An average is taken to have the design effect of its classes, which spares summing it row by row."""
        if classes.clustering is None:
            return self.under(spread, self.variance, rows)
        with np.errstate(all="ignore"):
            variances = classes.clustering.row_variance, classes.variance
            of_rows, of_units = (np.nansum(weights**2 * each, axis=-1) for each in variances)
            row_variance = np.where(of_units > NO_VARIANCE, spread.variance * of_rows / of_units, of_rows)
        return self.under(spread._replace(squares=spread.variance), row_variance, rows)

    def within_lone_clusters(self) -> Statistic:
        """Where a group is one cluster, as a slice may be, its rows are the units."""
        return self if self.clustering is None else self._by_rows(is_single(self.clustering.number))

    def _by_rows(self, marked: Array | bool) -> Statistic:
        if (own := self.clustering) is None or not np.any(marked):
            return self
        jackknife = np.where(marked, own.row_variance, own.jackknife)
        freedom = np.where(marked, np.inf, own.freedom)
        return self._replace(
            units=np.where(marked, own.rows, self.units),
            variance=np.where(marked, own.row_variance, self.variance),
            clustering=own._replace(jackknife=jackknife, freedom=freedom),
        )

    @property
    def is_plain(self) -> Array:
        """Whether it varies as a proportion of independent rows does, and a missed row would weigh as they do."""
        value, units, own = self.value, self.units, self.clustering
        found = np.abs(self.variance * units - value * (1 - value)) <= 1e-9 * value * (1 - value) + 1e-15
        found &= np.abs((self.missed.down + self.missed.up) * (units + 1) - 1) < 1e-6
        return found if own is None else found & np.isinf(own.freedom)

    def errors(self, floor: Array | float, ceiling: Array | float) -> Errors:
        """Clusters never vary less than their rows would, and a missed row brings as many others as their rows do."""
        variance, freedom, size = self.variance, np.full(np.shape(self.value), np.inf), self.tail
        if (own := self.clustering) is not None:
            with np.errstate(all="ignore"):
                copies, freedom = np.fmax(own.rows / self.units, 1), own.freedom
                measured = np.where(is_single(self.units), own.row_variance * copies, own.jackknife)
                variance = np.maximum(measured, own.row_variance)
                effect = np.where(own.row_variance > NO_VARIANCE, variance / own.row_variance, copies)
                effect = np.minimum(effect, copies)
            size = effect if size is None else size * effect
        down, up = missed = self.missed
        if self.explained is not None:
            # In a stratum that tells its rows' outcome, a missed row would take the place of its opposite.
            missed = Missed(
                np.minimum(down + self.explained * up, self.value - floor),
                np.minimum(up + self.explained * down, ceiling - self.value),
            )
        missed = missed if size is None else missed.times(size, self.value, floor, ceiling)
        variance = variance if self.allowance is None else variance * (1 + self.allowance.hidden)
        return Errors(variance, freedom, missed)

    def enlarged(self, factor: float) -> Statistic:
        """Of `factor` times as many units, each like these."""
        own, rows = self.clustering, self.units if self.clustering is None else self.clustering.rows
        if own is not None:
            clusters = own.jackknife / factor, (own.freedom + 1) * factor - 1, own.number * factor
            own = Clustering(*clusters, own.row_variance / factor, rows * factor)
        return self._replace(
            units=self.units * factor,
            variance=self.variance / factor,
            missed=Missed(*(each * (rows + 1) / (rows * factor + 1) for each in self.missed)),
            sizes=self.sizes and self.sizes.enlarged(factor),
            replicates=None,
            detail=self.detail if self.sizes or self.detail is None else self.detail / factor,
            clustering=own,
            allowance=self.allowance and Allowance(*(each / factor for each in self.allowance)),
        )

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
        squares = units.squares(read)
        if rows is units:
            return cls(found, found.squares, squares, squares)
        return cls(found, rows.squares(influence), squares, rows.squares(read))

    def statistic(
        self,
        metric: Metric,
        value: Array,
        no_skill: Array | float,
        mass: Array,
        extremes: tuple[Array, Array] | None = None,
    ) -> Statistic:
        units, rows = (effective_size(np.ones(()), each) for each in (self.unit_squares, self.row_squares))
        by_student = metric.by_student and self.spread.totals is None
        of_units, of_rows = (bessel(each) if by_student else 1 for each in (units, rows))
        with np.errstate(all="ignore"):
            low, high = extremes or metric.extremes(value)
            missed = Missed.between(low, value, high, rows)
            if math.inf in map(abs, metric.bounds):
                # Toward that bound, it is half way from one row of those that carry the variance to all of them.
                rooms = np.array([metric.bounds[1] - value, value - metric.bounds[0]])
                down, up = np.nan_to_num(np.sqrt(self.row_variance**1.5 / rooms), posinf=0)
                floor, top = np.isinf(metric.bounds)
                missed = Missed(missed.down + floor * down, missed.up + top * up)
        variance, no_skill = self.spread.variance * of_units, no_skill + np.zeros(np.shape(value))
        found = Statistic(value, no_skill, units, mass, variance, missed)
        return found.under(self.spread, self.row_variance * of_rows, rows)


def table_statistics(
    metrics: Sequence[CountMetric],
    tables: Tables,
    spreads: Mapping[str, Spread] | None = None,
    within: Array | None = None,
    sizes: Sizes | None = None,
) -> dict[str, Statistic]:
    """The count metrics of two classes.

    Without their `table_spreads` any clusters are taken to be equal, and strata need the Gram matrix `within` them.
    """
    if not metrics:
        return {}
    shares, sizes, amongs = tables.shares, sizes or tables.sizes, [metric.among or ALL for metric in metrics]
    # Few clusters with negatives leave no doubt about a metric that, like F1, can do without them.
    behind = Sizes.needed_by if sizes.of_rows else Sizes.behind

    def units_of(gram: Array, own: Sizes) -> Array:
        found = zip(metrics, units_in(shares, gram, *amongs), strict=True)
        return np.array([units if metric.among else behind(own, metric) for metric, units in found])

    weights, units = missed_in_cells(shares, tables.row_squares), units_of(tables.gram, sizes)
    (values, missed), masses = _values_and_missed(metrics, tables, weights), totals_in(tables.cells, *amongs)
    with np.errstate(all="ignore"):
        slopes = counts.slopes_of(metrics, shares)
        spread = Spread(covariance(slopes, tables.gram, slopes))
        if spreads:
            spread = stacked([spreads[metric.name] for metric in metrics])
        elif sizes.of_rows:
            spread = Spread.of_equal_clusters(spread.squares, units, sizes.rows + 0 * units)
        if within is not None:
            stretched = np.maximum(covariance(slopes, within, slopes), 0)
            spread = spread._replace(stretched=stretched, totals=0 * slopes)
        no_skill = counts.no_skill_values(metrics, tables.cells)
        found = Statistic(values, no_skill, units, masses, spread.variance, missed)
        if sizes.of_rows or spread.totals is not None:
            gram = tables.of_rows.gram
            rows = units_of(gram, sizes.of_rows or sizes)
            found = found.under(spread, covariance(slopes, gram, slopes), rows)
    return {each.name: _with_detail(each, of_group(found, at), weights) for at, each in enumerate(metrics)}


def _values_and_missed(
    metrics: Sequence[CountMetric], tables: Tables, weights: Array
) -> tuple[Array, Missed]:
    """By metric: the value, and what a missed row of these weights does."""
    both = np.concatenate([counts.rescaled(tables.cells)[None], with_one_more(tables.shares, weights)])
    found = counts.values_of(metrics, both)
    with np.errstate(all="ignore"):
        return found[:, 0], Missed.of_steps(found[:, 1:] - found[:, :1], 1)


def _with_detail(metric: CountMetric, found: Statistic, weights: Array) -> Statistic:
    """The interval of a ratio of two counts needs the weights of the missed rows."""
    return found._replace(detail=weights) if metric.infinite_when else found


def with_weights(
    metrics: Sequence[Metric],
    found: dict[str, Statistic],
    weights: WeightRange,
    tables: Tables | None = None,
    positive: Label = None,
) -> dict[str, Statistic]:
    """With what the weights of a whole group say of a missed row. Only those of two classes have `tables`."""
    tail = weights.tail
    found = {name: own._replace(tail=np.broadcast_to(tail, own.value.shape)) for name, own in found.items()}
    if tables is None:
        return found
    ratio, squares = weights.ratio(positive), tables.row_squares
    missed = missed_in_cells(tables.shares, squares, ratio)
    for metric in (each for each in metrics if isinstance(each, MeanMetric)):
        # A missed row in the cells that it reads may be heavier than those that it has.
        own, marks = found[metric.name], mask(metric.among or ALL)
        with np.errstate(all="ignore"):
            size = np.fmax((missed * marks).max(axis=-1) * dot(tables.shares, marks) / dot(squares, marks), 1)
        found[metric.name] = own._replace(missed=own.missed.times(size, own.value, *metric.bounds))
    if counted := [each for each in metrics if isinstance(each, CountMetric)]:
        for each, *moved in zip(counted, *_values_and_missed(counted, tables, missed)[1], strict=True):
            found[each.name] = _with_detail(each, found[each.name]._replace(missed=Missed(*moved)), missed)
    return found


def with_unknown(
    metric: Metric,
    found: Statistic,
    unknown: float,
    called: float | None,
    weights: WeightRange,
    tables: Tables | None,
) -> Statistic:
    """With all that rows of this mass could hold. The model calls some of it positive, if that is known."""
    value, (floor, ceiling) = found.value, metric.bounds
    with np.errstate(all="ignore"):
        if tables is not None and isinstance(metric, CountMetric):
            # A count metric is at its extremes where the rows on each side of the threshold have one label.
            sides = [(0, unknown), (unknown, 0)] if called is None else [(called, unknown - called)]
            corners = [
                tables.cells + above * mask(first) + below * mask(second)
                for (above, below), first, second in product(sides, ("tp", "fp"), ("fn", "tn"))
            ]
            steps = counts.values_of([metric], counts.rescaled(np.array(corners)))[0] - value
            down, up = -np.fmin(np.fmin.reduce(steps), 0), np.fmax(np.fmax.reduce(steps), 0)
            return found._replace(unknown=Missed(down, up))
        masses = [weights.mass]
        if tables is not None and not isinstance(metric, MeanMetric):
            masses = [dot(tables.cells, mask(cells)) for cells in ("tp fn", "fp tn")]
        share = 1 - np.prod([mass / (mass + unknown) for mass in masses], axis=0)
        as_one_row = found.missed.times(np.fmax(unknown / weights.typical, 1), value, floor, ceiling)
        down, up = np.fmax(share * np.array([value - floor, ceiling - value]), as_one_row)
        return found._replace(unknown=Missed(down, up))
