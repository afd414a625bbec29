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
from fourfold.uncertainty.influence import RankingTerms
from fourfold.uncertainty.means import averaged_units
from fourfold.uncertainty.statistic import Discordance, Paired, Statistic
from fourfold.uncertainty.tables import Sizes, Tables, units_in
from fourfold.uncertainty.units import effective_size


def table_statistics(metrics: Sequence[CountMetric], tables: Tables, sizes: Sizes) -> dict[str, Statistic]:
    """The count metrics of two classes."""
    if not metrics:
        return {}
    values = counts.values_of(metrics, counts.rescaled(tables.cells))
    no_skill = counts.no_skill_values(metrics, tables.cells)
    denominators = list({metric.among or ALL for metric in metrics})
    units = dict(zip(denominators, units_in(tables.shares, tables.gram, *denominators), strict=True))
    masses = {cells: dot(tables.cells, mask(cells)) for cells in denominators}
    return {
        m.name: Statistic(
            value, guessed, units[m.among] if m.among else sizes.behind(m), masses[m.among or ALL]
        )
        for m, value, guessed in zip(metrics, values, no_skill, strict=True)
    }


def plain_pairing(variance: Array) -> Paired:
    return Paired(variance, np.zeros(np.shape(variance)))


def label_pairing(metric: Metric, baseline: Statistic, variance: Array, rights: Discordance) -> Paired:
    """For the predicted labels of many classes. One more disagreement each way keeps a handful from looking sure."""
    assert baseline.trials is not None
    step = (metric.bounds[1] - metric.bounds[0]) / np.maximum(baseline.trials, 1)
    return Paired(variance, 2 * step**2, rights if metric.test == "mcnemar" else None)


class ClassMix(NamedTuple):
    """What every metric of a score matrix needs to know of its rows."""

    prevalences: Array
    effective_rows: Array
    mass: Array

    @classmethod
    def of_tally(cls, tally: ClassTally) -> ClassMix:
        return cls(np.minimum(support(tally.shares), 1), tally.effective_rows, tally.mass)

    def statistic(self, value: Array, no_skill: Array | float, variance: Array, trials: Array) -> Statistic:
        no_skill = no_skill + np.zeros(np.shape(value))
        return Statistic.of_mean(value, no_skill, variance, trials, self.effective_rows, self.mass)

    def by_class(self, metric: ScoreMetric, found: Mapping[int, Statistic]) -> Statistic:
        """With the classes along the last axis, from the places of those that were measured."""
        zero = np.zeros(np.shape(self.mass))
        absent = RankingTerms(metric, zero, zero + np.nan).statistic(
            Sizes(zero, zero, zero, zero), zero, None
        )
        parts = [found.get(place, absent) for place in range(self.prevalences.shape[-1])]
        stack = combined(parts, lambda arrays: np.array(arrays).T)
        return stack._replace(no_skill=metric.no_skill(self.prevalences) + np.zeros(self.prevalences.shape))

    def averaged(self, metric: ScoreMetric, by_class: Statistic, average: str, variance: Array) -> Statistic:
        """A macro or weighted average."""
        value, weights, _ = Averaged.of(by_class.value, self.prevalences, average)
        trials = averaged_units(weights, _trials(metric, by_class), self.effective_rows)
        no_skill = metric.no_skill(self.prevalences)
        return self.statistic(
            value, dot(weights, no_skill) if isinstance(no_skill, np.ndarray) else no_skill, variance, trials
        )

    def micro(self, metric: ScoreMetric, pooled: Statistic, variance: Array) -> Statistic:
        """From the ranking of every row's every class."""
        trials = np.minimum(_trials(metric, pooled), self.effective_rows)
        return self.statistic(pooled.value, metric.no_skill(self.prevalences.mean(axis=-1)), variance, trials)


def _trials(metric: ScoreMetric, found: Statistic) -> Array:
    return found.class_sizes.positives if metric.needs and NEGATIVES not in metric.needs else found.units


class QueryTotals(NamedTuple):
    """Of one metric over some queries. Those of other queries add."""

    skipped: Array
    weight: Array
    value: Array  # weighted, as is the next
    no_skill: Array

    @classmethod
    def of(cls, found: PerQuery, guessed: PerQuery, groups: Groups = ONE_GROUP) -> QueryTotals:
        """`guessed` is of a random order."""
        weights, total = found.weights, groups.total
        return cls(
            total(weights == 0),
            total(weights),
            total(weights * found.values),
            total(weights * guessed.values),
        )

    @property
    def mean(self) -> Array:
        with np.errstate(all="ignore"):
            return np.minimum(self.value / self.weight, 1)

    def statistic(self, squares: Sequence[Array] | Array) -> tuple[Statistic, Paired]:
        """From the units' sums of squares: of weight, of weight × deviation, and of that less the baseline's."""
        of_weights, of_distances, of_differences = squares
        units = effective_size(self.weight, of_weights)
        with np.errstate(all="ignore"):
            # It makes the variance divide by n - 1.
            factor = units / np.maximum(units - 1, 0.5) / self.weight**2
            found = Statistic(
                self.mean, self.no_skill / self.weight, units, self.weight, of_distances * factor
            )
            return found, plain_pairing(of_differences * factor)
