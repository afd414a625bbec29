"""What every public summary has: metrics as attributes, `sum()` and `save()`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from fourfold.errors import InputError, option
from fourfold.metrics import top_label
from fourfold.metrics.metric import Metric
from fourfold.summaries.cores import merged_set_aside
from fourfold.summaries.set_aside import NOTHING, SetAside

if TYPE_CHECKING:
    from fourfold.summaries.bundle import Core

C = TypeVar("C", bound="Core", covariant=True)
S = TypeVar("S", bound="BaseSummary[Core]")


class BaseSummary(Generic[C]):
    """The public face of a core: a tally, table or matrix from `fourfold.summaries`."""

    __slots__ = ("_average", "_core", "_set_aside")
    _core: C
    _average: str | None  # over classes
    _set_aside: SetAside

    @property
    def answer_rate(self) -> float:
        """The share of rows that were answered, where `abstain=` named the predictions that mean no answer."""
        if (answers := self._set_aside.answers) is None:
            raise InputError(f"answer_rate needs a summary that was built with {option('abstain')}.")
        return answers.value(top_label.answer_rate, "")

    def _like(self, kind: type[S], core: Core, average: str | None = None) -> S:
        """Another summary of the same rows."""
        return holding(kind, core, average, self._set_aside)

    def _with(self, other: BaseSummary[Core], kind: type[S], core: Core) -> S:
        """The summary of these rows and another's, around their merged core."""
        cores, asides = [self._core, other._core], [self._set_aside, other._set_aside]
        aside = merged_set_aside(cores, asides, ["one summary", "the other"], may_repeat=True)
        return holding(kind, core, self._average, aside)

    def _value(self, metric: Any) -> float:
        """A metric's value, with a warning if it is undefined."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `load()`, `merge()` and the commands read. It appears whole or not at all."""
        from fourfold.summaries.saved.files import save

        save(self._core, self._average, self._set_aside, path)

    def __radd__(self, other: int) -> Self:
        # sum() starts from 0.
        return self if other == 0 else NotImplemented

    def __reduce__(self) -> tuple[object, ...]:
        return holding, (type(self), self._core, self._average, self._set_aside)


# These are functions because a public method would be a promise to users.
def holding(kind: type[S], core: Core, average: str | None = None, set_aside: SetAside = NOTHING) -> S:
    """A public summary of this class around a core."""
    summary = kind.__new__(kind)
    summary._core, summary._average, summary._set_aside = core, average, set_aside
    return summary


def core_of(summary: BaseSummary[C]) -> C:
    return summary._core


def average_of(summary: BaseSummary[Core]) -> str | None:
    return summary._average


def set_aside_of(summary: BaseSummary[Core]) -> SetAside:
    return summary._set_aside


class MetricAttribute:
    """A read-only attribute, documented by the metric's own definition."""

    def __init__(self, metric: Metric) -> None:
        self._metric, self.__doc__ = metric, metric.meaning

    @overload
    def __get__(self, summary: None, owner: type) -> Self: ...
    @overload
    def __get__(self, summary: BaseSummary[Core], owner: type) -> float: ...
    def __get__(self, summary: BaseSummary[Core] | None, owner: type) -> Self | float:
        return self if summary is None else summary._value(self._metric)
