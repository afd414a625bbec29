"""What measuring, slicing and the bootstrap need of a model's rows, whatever the kind of problem."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from fourfold import progress
from fourfold.arrays import Array
from fourfold.inputs.groups import Groups
from fourfold.inputs.sampling import Sampling
from fourfold.measure.plans import Plan
from fourfold.measure.record import ModelStatistics
from fourfold.measure.selection import OwnMetric
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.summaries.bundle import Summaries
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.units import Units

# Gives a user's function the summary that it expects
CallOwn: TypeAlias = Callable[[OwnMetric, Summaries], float]


@dataclass(frozen=True)
class Answers(ABC):
    """One model's checked answers on some rows, which lie group after group."""

    plan: Plan
    sampling: Sampling
    groups: Groups

    @classmethod
    @abstractmethod
    def measure(cls, models: Sequence[Self], with_variances: bool) -> list[ModelStatistics]:
        """The built-in metrics of models on the same rows. Only a single group comes with its summaries."""

    @abstractmethod
    def linearized(self, with_variances: bool) -> tuple[ModelStatistics, Callable[[str], Array]]:
        """This model's built-in metrics, and what gives the influence on one of them of each entry of `units`."""

    def units(self) -> Units:
        return Units(self.sampling, self.groups)

    @abstractmethod
    def classes_present(self) -> Array:
        """By group and class, whether some row is truly of it."""

    @abstractmethod
    def take(self, rows: Array, sampling: Sampling, groups: Groups) -> Self:
        """A copy of some rows, given how those are sampled and grouped."""

    @abstractmethod
    def summaries(self) -> Summaries:
        """Of a single group."""

    @abstractmethod
    def replicates(self, metrics: Sequence[Metric], options: Options, call_own: CallOwn) -> dict[str, Array]:
        """For a single group, each metric's value in each bootstrap replicate."""


def by_replicate(
    metrics: Sequence[Metric], resampler: Resampler, values: Callable[[Sampling], Sequence[float]]
) -> dict[str, Array]:
    """`values` gives the metrics of the same entries under other counts, some of which are zero."""
    found = np.full((resampler.replicates, len(metrics)), np.nan)
    for number in range(resampler.replicates if metrics else 0):
        progress.listener.get()("Bootstrapping", number / resampler.replicates)
        if np.any((sampling := resampler.replicate(number)).counts):
            found[number] = values(sampling)
    return {metric.name: column for metric, column in zip(metrics, found.T, strict=True)}
