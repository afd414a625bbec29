"""Score metrics read a ranking one span at a time, knowing only the mass above each.

That keeps their work in cache, and lets a span live on another thread, on disk or on another machine.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.metrics.metric import Metric

T = TypeVar("T")

# Shorter spans leave threads waiting for the interpreter, and longer ones overflow the cache.
SPAN_BLOCKS = 1 << 17


class Span:
    """Consecutive blocks of tied scores, highest first. Masses are scaled so that their total is near 1."""

    def __init__(
        self, number: int, scores: Array, masses: Array, above: Sequence[float], totals: Sequence[float]
    ) -> None:
        self.number = number
        self.scores = scores
        self.scale = kernels.unit_scale(totals[0] + totals[1])
        self.positives, self.negatives = (np.multiply(side, self.scale, dtype=float) for side in masses)
        self.tp_above, self.fp_above = np.float64(above[0] * self.scale), np.float64(above[1] * self.scale)
        self.all_positives, self.all_negatives = (np.float64(mass * self.scale) for mass in totals)
        self.whole = self.all_positives + self.all_negatives
        self._shared: dict[Callable[[Span], Any], Any] = {}

    def once(self, compute: Callable[[Span], T]) -> T:
        """Work that several metrics share."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    @property
    def tp(self) -> Array:
        """The positive mass that scores at least as high as each block."""
        return self.once(_tp)

    @property
    def fp(self) -> Array:
        return self.once(_fp)


def _tp(span: Span) -> Array:
    return kernels.running_total(span.positives, span.tp_above)


def _fp(span: Span) -> Array:
    return kernels.running_total(span.negatives, span.fp_above)


class Spans:
    """A table in memory: scores, and a row of positive and a row of negative mass."""

    def __init__(self, scores: Array, masses: Array) -> None:
        self._scores, self._masses = scores, masses
        sums = np.add.reduceat(masses, np.arange(0, len(scores), SPAN_BLOCKS), axis=1)
        self._above = np.vstack([[0, 0], np.cumsum(sums, axis=1).T]).tolist()
        self.totals: list[float] = self._above[-1]
        # A short table keeps its span, so that a second pass reuses the work of the first.
        self._only = self._span(0) if len(self._above) == 2 else None

    @staticmethod
    def blocks(span: Span) -> slice:
        return slice(span.number * SPAN_BLOCKS, (span.number + 1) * SPAN_BLOCKS)

    def map(self, read: Callable[[Span], T]) -> list[T]:
        def visit(number: int) -> T:
            with np.errstate(all="ignore"):
                return read(self._only or self._span(number))

        return kernels.run(visit, len(self._above) - 1)

    def _span(self, number: int) -> Span:
        part = slice(number * SPAN_BLOCKS, (number + 1) * SPAN_BLOCKS)
        return Span(number, self._scores[part], self._masses[:, part], self._above[number], self.totals)


class ScoreMetric(Metric):
    """A metric of scores, in two passes: `terms` of each span give the value, and then each row's influence."""

    of_scores = True
    needs_order = True

    def prepared(self, spans: Spans) -> Self:
        """The metric, ready for `terms`. One that fits a model does so here."""
        return self

    def terms(self, span: Span) -> Any:
        """A few numbers that sum a span up."""
        raise NotImplementedError

    def combine(self, terms: Array) -> float:
        """The value, from a row of terms for each span."""
        raise NotImplementedError

    def influence(self, span: Span, terms: Array) -> tuple[Any, Any]:
        """The value's derivative by the mass of a positive and of a negative row in each block."""
        raise NotImplementedError

    def no_skill(self, prevalence: float) -> float:
        """What a classifier with no skill scores."""
        raise NotImplementedError

    def value(self, terms: Any) -> float:
        with np.errstate(all="ignore"):
            value = float(self.combine(np.asarray(terms, float)))
        # NaN passes through, as it is the first argument of each.
        return min(max(value, self.bounds[0]), self.bounds[1])

    def __call__(self, spans: Spans) -> float:
        ready = self.prepared(spans)
        return ready.value(spans.map(ready.terms))


def dot(first: Array, second: Array) -> Any:
    """A dot product that stays off BLAS, whose rounding depends on its thread count."""
    return np.einsum("i,i", first, second)
