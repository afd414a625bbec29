"""Averages each class's statistics of a score metric, whether those were found in memory, on disk or on Spark."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, combined
from fourfold.inputs.groups import dot
from fourfold.metrics.classes import Averaged
from fourfold.metrics.spans import ScoreMetric
from fourfold.uncertainty.averages import averaged_units, missed_in_average, ranking_allowance, seen_effect
from fourfold.uncertainty.influence import RankingTerms
from fourfold.uncertainty.spread import Spread
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes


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
        parts = [
            found.get(place, absent)._replace(detail=None, explained=None)
            for place in range(self.prevalences.shape[-1])
        ]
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
        found = Statistic(
            mean.value, no_skill + np.zeros(np.shape(trials)), trials, self.mass, spread.variance, missed
        )
        with np.errstate(all="ignore"):
            if (classes := by_class.clustering) and sizes.of_rows is not None:
                rows = sizes.of_rows.needed_by(metric)
                units = rows / seen_effect(
                    by_class.variance, classes.row_variance, classes.rows, by_class.units
                )
                trials = averaged_units(mean.weights, rows, np.asarray(self.unclustered))
                found = found.like_its_classes(spread, by_class, mean.weights, trials)
            else:
                found = found.under(spread, found.variance, trials)
            if not metric.needs:
                return found
            return found._replace(allowance=ranking_allowance(metric, by_class.value, mean, units, average))

    def _micro(
        self, metric: ScoreMetric, pooled: Statistic, by_class: Statistic, spread: Spread
    ) -> Statistic:
        no_skill = metric.no_skill(self.prevalences.mean(axis=-1) / np.atleast_1d(self.judged).mean(axis=-1))
        rows = self.effective_rows if self.unclustered is None else self.unclustered
        cells = np.minimum(pooled.class_sizes.needed_by(metric), rows)
        trials = cells * (self.effective_rows / rows)
        found = Statistic(
            pooled.value,
            no_skill + np.zeros(np.shape(trials)),
            trials,
            self.mass,
            spread.variance,
            pooled.missed,
        )
        return found.like_its_classes(spread, by_class, self.prevalences, cells)
