"""Makes each metric's statistics from sums, whether those were taken in memory, on disk or on Spark."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import ONE_GROUP, Groups, dot
from fourfold.measure.record import combined
from fourfold.metrics import counts
from fourfold.metrics.classes import Averaged, support
from fourfold.metrics.counts import ALL, NEGATIVES, CountMetric, mask
from fourfold.metrics.metric import Metric
from fourfold.metrics.queries import PerQuery
from fourfold.metrics.spans import ScoreMetric
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.averages import averaged_units, ranking_allowance
from fourfold.uncertainty.clusters import Clustering, Leverage, Spread, bessel, paired_variance, unit_squares
from fourfold.uncertainty.influence import RankingTerms
from fourfold.uncertainty.means import trials_of
from fourfold.uncertainty.proportions import NO_VARIANCE
from fourfold.uncertainty.statistic import Discordance, Paired, Statistic
from fourfold.uncertainty.tables import Sizes, Tables, covariance, units_in
from fourfold.uncertainty.units import added_over_units, effective_size


def table_squares(
    metrics: Sequence[CountMetric], shares: Array, by_cluster: Array, groups: Groups = ONE_GROUP
) -> dict[str, Array]:
    """The fields of each metric's `Spread`, for one table or for the second of two less the first.

    `shares` are by table, group and cell, and `by_cluster` is by table, cell and cluster.
    """
    if not metrics:
        return {}
    signs, amongs = np.array([-1, 1][-len(shares) :]), [metric.among or ALL for metric in metrics]
    with np.errstate(all="ignore"):
        wholes = {among: dot(shares, mask(among)).sum(axis=0) for among in amongs}
        slopes = [np.einsum("t,t...c->tc...", signs, metric.gradient(shares)) for metric in metrics]

    def spreads(part: slice) -> Array:
        some, found = by_cluster[..., part], []
        leverages = {
            among: Leverage(
                np.nan_to_num(np.einsum("c,tcu->u", mask(among), some) / groups.each(whole)), groups
            )
            for among, whole in wholes.items()
        }
        for among, own in zip(amongs, slopes, strict=True):
            own = own[..., None] if groups is ONE_GROUP else groups.each(own)
            found.append(leverages[among].spread(np.einsum("tcu,tcu->u", own, some)))
        return np.array(found)

    found = added_over_units(spreads, by_cluster.shape[-1], groups)
    return {metric.name: own for metric, own in zip(metrics, found, strict=True)}


def table_statistics(
    metrics: Sequence[CountMetric], tables: Tables, sizes: Sizes, squares: Mapping[str, Array] | None = None
) -> dict[str, Statistic]:
    """The count metrics of two classes. Without `table_squares`, any clusters are taken to be equal."""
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
            own, slopes = found[metric.name], metric.gradient(shares)
            rows = (
                units_in(shares, of_rows, metric.among)[0] if metric.among else sizes.of_rows.behind(metric)
            )
            sums = (
                squares[metric.name]
                if squares
                else Spread.of_equals(covariance(slopes, tables.gram, slopes), own.units)
            )
            found[metric.name] = own.in_clusters(sums, covariance(slopes, of_rows, slopes), rows)
    return found


def plain_pairing(variance: Array) -> Paired:
    return Paired(variance, np.zeros(np.shape(variance)))


def unit_pairing(squares: Array, found: Statistic) -> Paired:
    """From the `unit_squares` of a difference in this statistic."""
    inflation = 1 if found.clustering is None else found.clustering.inflation
    return plain_pairing(paired_variance(squares) / inflation)


def label_padding(metric: Metric, found: Statistic) -> Array:
    """What one more disagreement each way adds to a paired variance. It keeps a handful from looking sure."""
    with np.errstate(all="ignore"):
        trials = trials_of(found) * (1 if found.clustering is None else found.clustering.worst)
    return 2 * ((metric.bounds[1] - metric.bounds[0]) / np.maximum(trials, 1)) ** 2


def label_pairing(metric: Metric, baseline: Statistic, squares: Array, rights: Discordance) -> Paired:
    """For the predicted labels of many classes."""
    discordance = rights if metric.test == "mcnemar" else None
    return Paired(paired_variance(squares), label_padding(metric, baseline), discordance)


class ClassMix(NamedTuple):
    """What every metric of a score matrix needs to know of its rows."""

    prevalences: Array
    effective_rows: Array
    mass: Array
    unclustered: Array | None  # with clusters, the effective rows as if there were none
    judged: Array | float = 1.0  # for each class, the share of the mass in which it is not ignored

    @classmethod
    def of_tally(cls, tally: ClassTally) -> ClassMix:
        unclustered = tally.units.of_rows.effective_rows if tally.clustered else None
        return cls(np.minimum(support(tally.shares), 1), tally.effective_rows, tally.mass, unclustered)

    def _statistic(self, value: Array, no_skill: Array | float, squares: Array, trials: Array) -> Statistic:
        no_skill = no_skill + np.zeros(np.shape(value))
        return Statistic.of_mean(value, no_skill, squares[0], trials, self.effective_rows, self.mass)

    def mean(
        self,
        value: Array,
        no_skill: Array | float,
        squares: Array,
        row_variance: Array,
        part: Array | float = 1.0,
    ) -> Statistic:
        """Over a part of the rows, from its `unit_squares` and its variance as if there were no clusters."""
        found = self._statistic(value, no_skill, squares, part * self.effective_rows)
        return (
            found
            if len(squares) == 1
            else found.in_clusters(squares, row_variance, part * np.asarray(self.unclustered))
        )

    def absent(self, metric: ScoreMetric) -> Statistic:
        """Of a class that has no rows."""
        zero = np.zeros(np.shape(self.mass))
        sizes = Sizes(zero, zero, zero, zero)
        sizes = sizes if self.unclustered is None else sizes._replace(of_rows=sizes)
        return RankingTerms(metric, zero, zero + np.nan).statistic(sizes, zero, None)

    def _no_skill(self, metric: ScoreMetric) -> Array | float:
        return metric.no_skill(np.minimum(self.prevalences / np.where(self.judged, self.judged, 1), 1))

    def by_class(self, metric: ScoreMetric, found: Mapping[int, Statistic]) -> Statistic:
        """With the classes along the last axis, from the places of those that were measured."""
        absent = self.absent(metric)
        parts = [found.get(place, absent) for place in range(self.prevalences.shape[-1])]
        stack = combined(parts, lambda arrays: np.array(arrays).T)
        return stack._replace(no_skill=self._no_skill(metric) + np.zeros(self.prevalences.shape))

    def averaged(self, metric: ScoreMetric, by_class: Statistic, average: str, squares: Array) -> Statistic:
        """A macro or weighted average."""
        mean, sizes = Averaged.of(by_class.value, self.prevalences, average), by_class.class_sizes
        units, no_skill = _trials(metric, sizes), self._no_skill(metric)
        no_skill = dot(mean.weights, no_skill) if isinstance(no_skill, np.ndarray) else no_skill
        found = self._statistic(
            mean.value, no_skill, squares, averaged_units(mean.weights, units, self.effective_rows)
        )
        with np.errstate(all="ignore"):
            if by_class.clustering is not None and sizes.of_rows is not None:
                rows = _trials(metric, sizes.of_rows)
                units = rows / by_class.clustering.seen
                trials = averaged_units(mean.weights, rows, np.asarray(self.unclustered))
                found = _like_its_classes(found, by_class.clustering, mean.weights, squares, trials)
            if not metric.needs:
                return found
            return found._replace(allowance=ranking_allowance(metric, by_class.value, mean, units, average))

    def micro(self, metric: ScoreMetric, pooled: Statistic, by_class: Statistic, squares: Array) -> Statistic:
        """From the ranking of every row's every class."""
        prevalence = self.prevalences.mean(axis=-1) / np.atleast_1d(self.judged).mean(axis=-1)
        cells, no_skill = _trials(metric, pooled.class_sizes), metric.no_skill(prevalence)
        if by_class.clustering is None:
            return self._statistic(pooled.value, no_skill, squares, np.minimum(cells, self.effective_rows))
        part = np.minimum(cells / np.asarray(self.unclustered), 1)
        found = self._statistic(pooled.value, no_skill, squares, part * self.effective_rows)
        with np.errstate(all="ignore"):
            return _like_its_classes(
                found, by_class.clustering, self.prevalences, squares, part * np.asarray(self.unclustered)
            )


def _like_its_classes(
    found: Statistic, classes: Clustering, weights: Array, squares: Array, rows: Array
) -> Statistic:
    """An average is taken to have the design effect of its classes, which spares summing it row by row."""
    if len(squares) == 1:
        return found
    of_rows, of_clusters = (
        np.nansum(weights**2 * each, axis=-1) for each in (classes.row_variance, classes.spread.sandwich)
    )
    row_variance = np.where(of_clusters > NO_VARIANCE, squares[0] * of_rows / of_clusters, of_rows)
    return found.in_clusters(squares, row_variance, rows, corrected=True)


def _trials(metric: ScoreMetric, sizes: Sizes) -> Array:
    return sizes.positives if metric.needs and NEGATIVES not in metric.needs else sizes.behind(metric)


class QueryTotals(NamedTuple):
    """Of one metric over some queries. Those of other queries add."""

    skipped: Array
    weight: Array
    value: Array  # weighted, as are the next three
    no_skill: Array
    ceiling: Array
    squared_ceiling: Array
    squared_weight: Array

    @classmethod
    def of(cls, found: PerQuery, baselines: Array, groups: Groups = ONE_GROUP) -> QueryTotals:
        """`baselines` are what each query scores in a random order, and in the best."""
        (values, weights), (guessed, ceilings), dot = found, baselines, groups.dot
        return cls(
            groups.total(weights == 0),
            groups.total(weights),
            groups.total(weights * values),
            dot(weights, guessed),
            dot(weights, ceilings),
            dot(weights * ceilings, ceilings),
            dot(weights, weights),
        )

    @property
    def mean(self) -> Array:
        with np.errstate(all="ignore"):
            return np.minimum(self.value / self.weight, 1)

    @property
    def _highest_ceiling(self) -> Array:
        """The queries' own if they share one. Otherwise it leaves room for others that allow more."""
        mean = self.ceiling / self.weight
        variance = self.squared_ceiling / self.weight - mean**2
        highest = np.where(variance > 1e-12, np.minimum(mean + 3 * np.sqrt(variance), 1), mean.round(12))
        return np.where(highest > 0, highest, 1)

    def statistic(self, squares: Array, row_squares: Array) -> tuple[Statistic, Paired]:
        """From `query_squares`, and each query's squared weight × distance from the mean."""
        of_weights, of_distances, of_differences = np.moveaxis(squares, 1, 0)
        units = effective_size(self.weight, of_weights[0])
        with np.errstate(all="ignore"):
            # Bessel's correction. Of a `Spread`, only the first three fields are sums of squares.
            factor = bessel(units) / self.weight**2
            of_distances, of_differences = (
                np.array([*(each[:3] * factor), *each[3:]]) for each in (of_distances, of_differences)
            )
            found = Statistic(
                self.mean,
                self.no_skill / self.weight,
                units,
                self.weight,
                of_distances[0],
                ceiling=self._highest_ceiling,
            )
            if len(squares) > 1:
                queries = effective_size(self.weight, self.squared_weight)
                found = found.in_clusters(of_distances, row_squares * factor, queries, corrected=True)
            return found, unit_pairing(of_differences, found)


def query_squares(sums: Array, weight: Array | None, groups: Groups = ONE_GROUP) -> Array:
    """The `unit_squares` of weight, of weight × distance from the mean, and of that less the baseline's.

    `weight` is that of all the queries, if they are in clusters.
    """
    with np.errstate(all="ignore"):
        return unit_squares(sums, None if weight is None else np.nan_to_num(sums[0] / weight), groups)
