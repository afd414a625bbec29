"""What measuring, pairing, slicing and the bootstrap need of a model's rows, whatever the kind of problem."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from fourfold import kernels, progress
from fourfold.arrays import Array, of_group
from fourfold.inputs.groups import ONE_GROUP, Groups, Segments
from fourfold.inputs.sampling import Sampling, WeightRange
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import ModelStatistics
from fourfold.metrics.means import Linearized, MeanMetric, Ratio
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.summaries.bundle import Summaries
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.differences import Change
from fourfold.uncertainty.spread import Units
from fourfold.uncertainty.statistic import MeanSpread, Statistic

T = TypeVar("T")
# A batch of groups with this many rows, and this many tables of a class in a group, stays in a core's cache.
BATCH_ROWS, BATCH_TABLES = 1 << 17, 1 << 14


class Influences(ABC):
    """How one model's rows move some of its metrics."""

    @abstractmethod
    def of_rows(self, name: str) -> Array:
        """Of each row of the answers' `units`."""

    def changes_from(self, baseline: Self, metrics: Sequence[Metric], units: Units) -> dict[str, Change]:
        """A difference varies as the difference of the influences does. Some kinds have a quicker way to that."""
        names = (metric.name for metric in metrics)
        return {name: Change(units.spread(self.of_rows(name) - baseline.of_rows(name))) for name in names}


@dataclass(frozen=True)
class RowInfluences(Influences):
    """On one metric."""

    values: Array
    denominators: Array | None = None  # of a ratio, with a mean of 1

    def of_rows(self, name: str) -> Array:
        return self.values

    def changes_from(self, baseline: Self, metrics: Sequence[Metric], units: Units) -> dict[str, Change]:
        read = [each.denominators for each in (baseline, self) if each.denominators is not None]
        found = units.spread(self.values - baseline.values, np.mean(read, axis=0) if read else None)
        return {metric.name: Change(found) for metric in metrics}


class Measured(NamedTuple):
    statistics: ModelStatistics
    influences: dict[str, Influences]  # by metric

    def of_rows(self, name: str) -> Array:
        with np.errstate(all="ignore"):
            return self.influences[name].of_rows(name)

    def with_metric(self, name: str, found: Statistic, influences: Influences) -> None:
        self.statistics.metrics[name], self.influences[name] = found, influences


def pair(
    baseline: Measured, challenger: Measured, metrics: Iterable[Metric], units: Units
) -> dict[str, Change]:
    """The one pairing of two models in memory, on those of the metrics that both have."""
    alike: dict[tuple[int, int], list[Metric]] = {}
    for metric in metrics:
        before, after = (each.influences.get(metric.name) for each in (baseline, challenger))
        if before and after:
            alike.setdefault((id(before), id(after)), []).append(metric)
    found: dict[str, Change] = {}
    with np.errstate(all="ignore"):
        for some in alike.values():
            before, after = (each.influences[some[0].name] for each in (baseline, challenger))
            found |= after.changes_from(before, some, units)
    return found


def measure_mean(terms: Ratio, units: Units) -> tuple[Linearized, MeanSpread, RowInfluences]:
    found, read = terms.linearized(units.sampling.masses, units.groups), terms.denominators
    read = None if read is None else read / units.groups.each(np.where(found.trials, found.trials, np.inf))
    with np.errstate(all="ignore"):
        return found, MeanSpread.of(found.influence, read, units), RowInfluences(found.influence, read)


@dataclass(frozen=True)
class Answers(ABC):
    """One model's checked answers on some rows, which lie group after group."""

    plan: MetricPlan
    sampling: Sampling
    groups: Groups
    columns: Mapping[str, Array] = field(default_factory=dict, kw_only=True)  # those that metrics read

    def measured(
        self, units: Units, variances: bool = True, influences: bool = True, summaries: bool = False
    ) -> Measured:
        """All but plain functions, with what is asked for beside their values."""
        found = self._measured(units, variances, influences, summaries and self.groups is ONE_GROUP)
        for metric in self.plan.selection.of_type(MeanMetric):
            if metric.name not in found.influences:
                mean, spread, own = measure_mean(self.terms(metric), units)
                value, no_skill = metric.checked(mean.value), self._no_skill(metric)
                statistic = spread.statistic(metric, value, no_skill, units.mass * mean.trials)
                found.with_metric(metric.name, statistic, own)
        if not found.statistics.summaries:
            runs = pairwise([*self.groups.starts.tolist(), self.sampling.rows])
            found.statistics.summaries.extend(partial(self._summaries_between, *run) for run in runs)
        return found

    def _summaries_between(self, start: int, stop: int) -> Summaries:
        return self.part(np.arange(start, stop)).summaries()

    @abstractmethod
    def _measured(self, units: Units, variances: bool, influences: bool, summaries: bool) -> Measured:
        """The metrics that are particular to the kind of problem."""

    @abstractmethod
    def terms(self, metric: MeanMetric) -> Ratio:
        """Of each row of `units`."""

    def _no_skill(self, metric: MeanMetric) -> Array | float:
        return np.nan

    def weight_range(self) -> WeightRange | None:
        return WeightRange.of(self.sampling, self.groups)

    def units(self) -> Units:
        return Units(self.sampling, self.groups)

    def classes_present(self) -> Array:
        """By group and class, whether some row is truly of it."""
        return np.ones((*self.groups.shape, 0), bool)

    def only(self, names: Iterable[str]) -> Self:
        """To be measured on those of some metrics that it has, as if they had been asked for."""
        found = self.plan.selection.only(names)
        asked = found._replace(main=[*found.metrics], asked=True)
        return replace(self, plan=self.plan._replace(selection=asked))

    def part(self, rows: Array) -> Self:
        return self.take(rows, self.sampling.take(rows), ONE_GROUP)

    def take(self, rows: Array, sampling: Sampling, groups: Groups) -> Self:
        """A copy of some rows, given how those are sampled and grouped."""
        own, columns = self._taken(rows, sampling, groups), of_group(self.columns, rows)
        return type(self)(self.plan, sampling, groups, *own, columns=columns)

    @abstractmethod
    def _taken(self, rows: Array, sampling: Sampling, groups: Groups) -> tuple[Any, ...]:
        """The fields of its own."""

    def summaries(self) -> Summaries:
        """Of a single group."""
        return Summaries()

    def replicates(self, metrics: Sequence[Metric], options: Options) -> dict[str, Array]:
        """For a single group, each metric's value in each bootstrap replicate."""
        resampler = Resampler(self.units().sampling, options.replicates, options.seed)
        found = {m.name: resampler.means(self.terms(m)) for m in metrics if isinstance(m, MeanMetric)}
        rest = [metric for metric in metrics if metric.name not in found]
        return found | (self._replicates(rest, resampler) if rest else {})

    def _replicates(self, metrics: Sequence[Metric], resampler: Resampler) -> dict[str, Array]:
        raise NotImplementedError


def by_replicate(
    metrics: Sequence[Metric], resampler: Resampler, values: Callable[[Sampling], Iterable[Array | float]]
) -> dict[str, Array]:
    """`values` gives the metrics of the same entries under other counts, some of which are zero."""
    found = np.full((resampler.replicates, len(metrics)), np.nan)
    for number in range(resampler.replicates if metrics else 0):
        progress.listener.get()("Bootstrapping", number / resampler.replicates)
        if np.any((sampling := resampler.replicate(number)).counts):
            found[number] = [*values(sampling)]
    return {metric.name: column for metric, column in zip(metrics, found.T, strict=True)}


def taken(models: Sequence[Answers], rows: Array, groups: Groups = ONE_GROUP) -> list[Answers]:
    sampling = models[0].sampling.take(rows, groups)
    return [model.take(rows, sampling, groups) for model in models]


def in_batches(
    read: Callable[[list[Answers]], T], models: Sequence[Answers], order: Array, bounds: Array
) -> list[T]:
    """On threads, for the groups that lie between `bounds` in some `order` of the rows. A large one is read alone."""
    firsts, most = [0], BATCH_TABLES // max(len(models[0].plan.classes), 1)
    while (first := firsts[-1]) < len(bounds) - 1:
        fitting = int(np.searchsorted(bounds, bounds[first] + BATCH_ROWS, side="right")) - 1
        firsts.append(max(first + 1, min(fitting, first + most)))

    def read_batch(number: int) -> T:
        start, *rest, stop = own = bounds[firsts[number] : firsts[number + 1] + 1]
        groups = Segments(own[:-1] - start, stop - start) if rest else ONE_GROUP
        return read(taken(models, order[start:stop], groups))

    return kernels.run(read_batch, len(firsts) - 1)
