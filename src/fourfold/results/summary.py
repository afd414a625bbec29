"""What every public summary has: metrics as attributes, `sum()` and `save()`."""

from __future__ import annotations

import os
from typing import Any, Self, overload

from fourfold.metrics.metric import Metric


class BaseSummary:
    __slots__ = ()

    def _value(self, metric: Any) -> float:
        """A metric's value, with a warning if it is undefined."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `load()`, `merge()` and the commands read. It appears whole or not at all."""
        from fourfold.summaries.saved.files import save

        save(self, path)

    def __radd__(self, other: int) -> Self:
        # sum() starts from 0.
        return self if other == 0 else NotImplemented


class MetricAttribute:
    """A read-only attribute, documented by the metric's own definition."""

    def __init__(self, metric: Metric) -> None:
        self._metric, self.__doc__ = metric, metric.meaning

    @overload
    def __get__(self, summary: None, owner: type) -> Self: ...
    @overload
    def __get__(self, summary: BaseSummary, owner: type) -> float: ...
    def __get__(self, summary: BaseSummary | None, owner: type) -> Self | float:
        return self if summary is None else summary._value(self._metric)
