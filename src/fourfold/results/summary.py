"""What every public summary has: metrics as attributes, `sum()` and `save()`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from fourfold.metrics.metric import Metric

if TYPE_CHECKING:
    from fourfold.summaries.bundle import Core

C = TypeVar("C", bound="Core", covariant=True)
S = TypeVar("S", bound="BaseSummary[Core]")


class BaseSummary(Generic[C]):
    """The public face of a core: a tally, table or matrix from `fourfold.summaries`."""

    __slots__ = ("_average", "_core")
    _core: C
    _average: str | None  # over classes

    def _value(self, metric: Any) -> float:
        """A metric's value, with a warning if it is undefined."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `load()`, `merge()` and the commands read. It appears whole or not at all."""
        from fourfold.summaries.saved.files import save

        save(self._core, self._average, path)

    def __radd__(self, other: int) -> Self:
        # sum() starts from 0.
        return self if other == 0 else NotImplemented

    def __reduce__(self) -> tuple[object, ...]:
        return holding, (type(self), self._core, self._average)


# These three are functions because a public method would be a promise to users.
def holding(kind: type[S], core: Core, average: str | None = None) -> S:
    """A public summary of this class around a core."""
    summary = kind.__new__(kind)
    summary._core, summary._average = core, average
    return summary


def core_of(summary: BaseSummary[C]) -> C:
    return summary._core


def average_of(summary: BaseSummary[Core]) -> str | None:
    return summary._average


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
