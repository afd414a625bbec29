"""What evaluations, comparisons, slices and the bootstrap need from any shape of problem."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fourfold import progress
from fourfold.analysis.estimates import Estimate
from fourfold.arrays import Array
from fourfold.errors import UndefinedMetricWarning
from fourfold.inputs.sampling import Sampling
from fourfold.measure.selection import OwnMetric, Selection
from fourfold.metrics.metric import Metric
from fourfold.options import Interval
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.paired import BY_MCNEMAR, Discordance, Pairing, discordance


class Summaries(NamedTuple):
    """The public summaries of a task. A user's own metric is a function of the last that exists."""

    confusion: Any = None
    ranking: Any = None


class Task(ABC):
    """One model's checked answers on some rows."""

    kind: ClassVar[str]
    selection: Selection
    rows: int
    # How the entries of `influence` were sampled. None if the rows are gone and only a summary is left.
    sampling: Sampling | None

    @classmethod
    @abstractmethod
    def estimates(
        cls, tasks: Sequence[Self], level: float, interval: Interval | None
    ) -> list[dict[str, Estimate]]:
        """The built-in metrics of slices of one task, in one go. `interval` is never "bootstrap"."""

    @abstractmethod
    def notes(self, estimates: dict[str, Estimate]) -> list[str]:
        """What a reader must know about these rows: why a value is undefined, and what would mislead."""

    @abstractmethod
    def summaries(self) -> Summaries: ...

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """This kind's own fields of the JSON result."""

    @abstractmethod
    def take(self, rows: Array) -> Self:
        """The same model on a slice of the rows, with the same classes and metrics."""

    @abstractmethod
    def resampled(self, sampling: Sampling) -> Self:
        """A bootstrap replicate: the same entries with other counts, some of them zero. It does not sort."""

    @abstractmethod
    def values(self, names: Sequence[str]) -> list[float]:
        """Built-in metrics, with no intervals and no warnings."""

    @abstractmethod
    def influence(self, name: str) -> Array:
        """Each entry's influence value: the metric's derivative by that entry's share of the mass."""

    @abstractmethod
    def units(self, name: str) -> float:
        """The effective number of independent units behind a metric, in its scarcest class."""

    @abstractmethod
    def mass(self, name: str) -> float:
        """How much these rows count when a metric is averaged over slices."""

    @abstractmethod
    def watched(self) -> list[str]:
        """The metrics on which slices are tested, unless the user chose some."""

    def leading(self) -> list[str]:
        """The metrics that a comparison's verdict is about, in order of preference."""
        return ["roc_auc", "accuracy", *self.watched()]

    def margins(self) -> dict[str, float]:
        """The counts that metrics divide by, so that an undefined one can name the count that is empty."""
        return {}

    def correct(self) -> Array | None:
        """Which rows are classified correctly, where accuracy is the share of those."""
        return None

    @property
    def metrics(self) -> dict[str, Metric]:
        return self.selection.metrics

    @property
    def clustered(self) -> bool:
        return self.sampling is not None and self.sampling.clusters is not None

    def own_value(self, metric: OwnMetric) -> float:
        confusion, ranking = self.summaries()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UndefinedMetricWarning)
            return float(metric.function(confusion if ranking is None else ranking))

    def replicates(self, names: Sequence[str], resampler: Resampler) -> dict[str, Array]:
        """Each metric's value in each bootstrap replicate."""
        own = [metric for name in names if isinstance(metric := self.metrics[name], OwnMetric)]
        built_in = [name for name in names if not isinstance(self.metrics[name], OwnMetric)]
        found = np.full((resampler.replicates, len(names)), np.nan)
        for number in range(resampler.replicates if names else 0):
            progress.listener.get()("Bootstrapping", number / resampler.replicates)
            sampling = resampler.replicate(number)
            if np.any(sampling.counts):
                replicate = self.resampled(sampling)
                found[number] = [*replicate.values(built_in), *map(replicate.own_value, own)]
        return dict(zip([*built_in, *(metric.name for metric in own)], found.T, strict=True))

    def pair(self, challenger: Self, names: Sequence[str]) -> dict[str, Pairing]:
        """How each metric's difference from this model to another varies."""
        assert self.sampling is not None
        with np.errstate(all="ignore"):
            return {
                name: Pairing(
                    self.sampling.variance(challenger.influence(name) - self.influence(name)),
                    discordance=self.discordance(challenger) if name in BY_MCNEMAR else None,
                )
                for name in names
            }

    def understatement(self, challenger: Self, name: str) -> float:
        """The factor by which the variance from `pair` is known to fall short."""
        return 1.0

    def discordance(self, challenger: Self) -> Discordance | None:
        before, after = self.correct(), challenger.correct()
        if before is None or after is None or self.sampling is None:
            return None
        return discordance(before, after, self.sampling)
