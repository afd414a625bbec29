"""Averages over classes, and what rare classes do to them.

Such an average is biased. A class with no rows is left out, a class that is never predicted earns nothing, and a
ratio of small counts is not centred on the truth. The classes of one row stand in for those of none, as in
estimates of the number of unseen species.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, combined
from fourfold.inputs.groups import dot
from fourfold.metrics.classes import Averaged, ClassTables
from fourfold.metrics.counts import CountMetric, as_tables
from fourfold.metrics.metric import Metric
from fourfold.metrics.spans import ScoreMetric
from fourfold.uncertainty.influence import RankingTerms
from fourfold.uncertainty.limits import NO_VARIANCE, Allowance, Missed, is_single
from fourfold.uncertainty.spread import Spread
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes, with_one_more

# With more units than this in a cell, leaving one out would be lost in rounding.
MOST_UNITS = 1e8


def averaged_units(weights: Array, units: Array, rows: Array) -> Array:
    """The trials behind an average of proportions. In a macro average, the scarcest classes decide."""
    with np.errstate(all="ignore"):
        return np.minimum(1 / (weights**2 / np.maximum(units, 1)).sum(axis=-1), rows)


def _with_unseen(shift: Array, mean: Averaged, rare: Array, singles: Array, average: str) -> Array:
    """About as many classes are missing as have one row, and they would score `rare`."""
    if average != "macro":
        return shift
    return shift + singles / (np.count_nonzero(mean.weights, axis=-1) + singles) * (rare - mean.value - shift)


def missed_in_average(weights: Array, by_class: Missed) -> Missed:
    """The missed row is of the class through which it would move the average most."""
    return Missed(*(np.nan_to_num(weights * each).max(axis=-1) for each in by_class))


def ranking_allowance(metric: Metric, values: Array, mean: Averaged, units: Array, average: str) -> Allowance:
    """For a metric of each class's ranking against the rest."""
    values, single = np.where(mean.weights > 0, values, 0), (mean.weights > 0) & is_single(units)
    singles, none = single.sum(axis=-1), Allowance.none(mean.value)
    rare = (dot(values, single) + mean.value) / (singles + 1)
    shift = _with_unseen(none.shift, mean, rare, singles, average)
    # A class of one row shows no variance, and is taken to vary as the others do.
    parts = mean.weights**2 / np.maximum(units, 1)
    hidden = dot(parts, single) / (dot(parts, ~single) + parts.max(axis=-1))
    if not metric.flatters:
        return none._replace(shift=shift, hidden=hidden)
    # Each positive counts toward the precision at its own place, which adds about one right answer to its class.
    shift = shift - dot(mean.weights, (1 - values) / np.maximum(units, 1))
    # For the same reason, a positive's influence is understated by about one part in their number.
    hidden = hidden + dot(mean.weights, 1 / np.maximum(units, 1))
    return Allowance(shift, hidden)


class Jackknife:
    """Leaves one unit out of each cell of each class's table in turn, which serves for all rows in that cell."""

    def __init__(self, tables: ClassTables, shares: Array, units: Array, missed: Array) -> None:
        """`units` is the effective number in each cell, and `missed` the share of a row that the sample missed."""
        self._tables, self._shares, self._more = tables, shares, ClassTables(with_one_more(shares, missed))
        self._units = np.moveaxis(np.where(units < 1 + 1e-6, 1, np.minimum(units, MOST_UNITS)), -1, 0)
        cells = np.moveaxis(shares, -1, 0)
        steps = cells / self._units
        with np.errstate(all="ignore"):
            self._per_step = np.where(steps > 1e-300, 1 / steps, 0)
        fewer = np.repeat(cells[:, None], 4, axis=1)
        fewer[range(4), range(4)] -= steps
        self._fewer = ClassTables(as_tables(fewer))
        self._supports = fewer[0] + fewer[2]

    def of(
        self, metric: CountMetric, average: str, units: Array
    ) -> tuple[Averaged, Array, Missed, Allowance]:
        """The average, its slope by each cell of each class, and what to allow for. `units` are behind each class."""
        with np.errstate(all="ignore"):
            values, supports = self._tables.values(metric), self._shares[..., 0] + self._shares[..., 2]
            mean, without = Averaged.of(values, supports, average), self._fewer.values(metric)
            judged = mean.weights > 0
            missed = missed_in_average(mean.weights, Missed.of_steps(self._more.values(metric) - values))
            values, weights = np.where(judged, values, 0), ~np.isnan(without) * mean.weights
            if average == "weighted":
                weights *= self._supports / np.where(judged, supports, np.inf)
            # The value of a class that is left out has no weight, but must be a number.
            without = np.fmax(without, 0) if metric.bounds == (0, 1) else np.where(weights > 0, without, 0)
            centre, rest = mean.value[..., None], 1 - mean.weights + weights
            changes = (mean.weights * (values - centre) - weights * (without - centre)) / rest
            slopes = changes * self._per_step
            if not (np.isfinite(slopes).all() and rest.min() > 1e-12):
                slopes = np.where((self._per_step > 0) & (rest > 1e-12), slopes, 0)
            if not np.isfinite(metric.bounds).all():
                return mean, slopes, missed, Allowance.none(mean.value)
            # Quenouille's estimate of the bias, for the classes that survive the loss of a unit
            curvature = np.einsum("c...,c...,c...->...", self._units, weights, values - without)
            single = self._tables.occurring & (units > 0) & is_single(units)
            pooled = np.nan_to_num(metric.of_shares((self._shares * single[..., None]).sum(axis=-2)))
            singles = single.sum(axis=-1)
            rare = (singles * pooled + mean.value) / (singles + 1)
            stand_in = np.where(single, pooled[..., None], rare[..., None])
            shift = np.where(is_single(units), mean.weights * (stand_in - values), curvature).sum(axis=-1)
            shift = _with_unseen(shift, mean, rare, singles, average)
            return mean, slopes, missed, Allowance(shift, np.zeros(np.shape(shift)))


def seen_effect(variance: Array, row_variance: Array, rows: Array, clusters: Array) -> Array:
    """A class's design effect as measured, from 1 to the worst. That is taken where the rows do not vary."""
    with np.errstate(all="ignore"):
        worst = np.fmax(rows / clusters, 1)
        return np.where(row_variance > NO_VARIANCE, np.clip(variance / row_variance, 1, worst), worst)


class ClassMix(NamedTuple):
    """What every metric of a score matrix needs to know of its rows."""

    prevalences: Array
    effective_rows: Array
    mass: Array
    unclustered: Array | None  # with clusters, the effective rows as if there were none
    judged: Array | float = 1.0  # for each class, the share of the mass in which it is not ignored

    def absent(self, metric: ScoreMetric) -> Statistic:
        """Of a class that has no rows."""
        zero = np.zeros(np.shape(self.mass))
        sizes, spread = Sizes(zero, zero, zero, zero), None
        if self.unclustered is not None:
            sizes, spread = sizes._replace(of_rows=sizes), Spread.of_equal_clusters(zero, zero + 1, zero)
        return RankingTerms(metric, np.zeros(()), zero + np.nan).statistic(sizes, zero, None, zero, spread)

    def _no_skill(self, metric: ScoreMetric) -> Array | float:
        return metric.no_skill(np.minimum(self.prevalences / np.where(self.judged, self.judged, 1), 1))

    def by_class(self, metric: ScoreMetric, found: Mapping[int, Statistic]) -> Statistic:
        """With the classes along the last axis, from the places of those that were measured."""
        absent = self.absent(metric)
        places = range(self.prevalences.shape[-1])
        parts = [found.get(place, absent)._replace(detail=None, explained=None) for place in places]
        stack = combined(parts, lambda arrays: np.array(arrays).T)
        return stack._replace(no_skill=self._no_skill(metric) + np.zeros(self.prevalences.shape))

    def averaged(
        self,
        metric: ScoreMetric,
        by_class: Statistic,
        average: str,
        spread: Spread,
        pooled: Statistic | None = None,
    ) -> Statistic:
        """A micro average is read from the `pooled` ranking of every row's every class."""
        if pooled is not None and average == "micro":
            return self._micro(metric, pooled, by_class, spread)
        mean, sizes = Averaged.of(by_class.value, self.prevalences, average), by_class.class_sizes
        units, no_skill = sizes.needed_by(metric), self._no_skill(metric)
        no_skill = dot(mean.weights, np.asarray(no_skill)) if np.ndim(no_skill) else no_skill
        trials = averaged_units(mean.weights, units, self.effective_rows)
        missed = missed_in_average(mean.weights, by_class.missed)
        no_skill = no_skill + np.zeros(np.shape(trials))
        found = Statistic(mean.value, no_skill, trials, self.mass, spread.variance, missed)
        with np.errstate(all="ignore"):
            if (classes := by_class.clustering) and sizes.of_rows is not None:
                rows = sizes.of_rows.needed_by(metric)
                effect = seen_effect(by_class.variance, classes.row_variance, classes.rows, by_class.units)
                units = rows / effect
                trials = averaged_units(mean.weights, rows, np.asarray(self.unclustered))
                found = found.like_its_classes(spread, by_class, mean.weights, trials)
            else:
                found = found.under(spread, found.variance, trials)
            if not metric.needs:
                return found
            return found._replace(allowance=ranking_allowance(metric, by_class.value, mean, units, average))

    def _micro(self, metric: Metric, pooled: Statistic, by_class: Statistic, spread: Spread) -> Statistic:
        no_skill = metric.no_skill(self.prevalences.mean(axis=-1) / np.atleast_1d(self.judged).mean(axis=-1))
        rows = self.effective_rows if self.unclustered is None else self.unclustered
        cells = np.minimum(pooled.class_sizes.needed_by(metric), rows)
        trials = cells * (self.effective_rows / rows)
        no_skill = no_skill + np.zeros(np.shape(trials))
        found = Statistic(pooled.value, no_skill, trials, self.mass, spread.variance, pooled.missed)
        return found.like_its_classes(spread, by_class, self.prevalences, cells)
