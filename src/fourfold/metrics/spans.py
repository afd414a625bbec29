"""Score metrics read a ranking one span at a time, knowing only the mass above each.

That keeps their work in cache, and lets a span live on another thread, on disk or on another machine. A long
ranking has many spans; short rankings, such as those of slices, share one span as its groups.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import ONE_GROUP, Groups
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.metric import Metric

T = TypeVar("T")
# A few numbers that sum a span up, each with an entry for each of its groups
Terms: TypeAlias = Sequence[Array] | Array

# Shorter spans leave threads waiting for the interpreter, and longer ones overflow the cache.
SPAN_BLOCKS = 1 << 17


class Span:
    """Consecutive blocks of tied scores, highest first. Masses are scaled so that a ranking's total is near 1.

    `all_positives`, `all_negatives` and `whole` are of the whole ranking, with an entry for each group.
    """

    def __init__(
        self,
        number: int,
        scores: Array,
        masses: Array,
        above: Sequence[float],
        totals: Sequence[float] | Array,
        groups: Groups = ONE_GROUP,
        score_type: ScoreType = ScoreType.UNSTATED,
    ) -> None:
        self.score_type = score_type
        self.number, self.scores, self.groups, self.each = number, scores, groups, groups.each
        self.scale: Array = np.ldexp(1.0, np.minimum(-np.frexp(totals[0] + totals[1])[1], 1000))
        self.positives, self.negatives = np.multiply(masses, self.each(self.scale), dtype=float, order="C")
        self.tp_above, self.fp_above = above[0] * self.scale, above[1] * self.scale
        self.all_positives, self.all_negatives = totals[0] * self.scale, totals[1] * self.scale
        self.whole = self.all_positives + self.all_negatives
        self._shared: dict[Callable[[Span], object], Any] = {}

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

    def per_positive(self, values: Array) -> Array:
        """The blocks' values over their ranking's positive mass."""
        return values / self.each(self.all_positives)

    def per_negative(self, values: Array) -> Array:
        return values / self.each(self.all_negatives)


def _tp(span: Span) -> Array:
    return span.groups.running(span.positives, span.tp_above)


def _fp(span: Span) -> Array:
    return span.groups.running(span.negatives, span.fp_above)


class SpanReader(Protocol):
    def map(self, read: Callable[[Span], T]) -> list[T]:
        """What is read from each span, highest scores first."""


class Spans:
    """A table in memory: scores, and a row of positive and a row of negative mass."""

    def __init__(
        self,
        scores: Array,
        masses: Array,
        groups: Groups = ONE_GROUP,
        score_type: ScoreType = ScoreType.UNSTATED,
    ) -> None:
        self._scores, self._masses, self._score_type = scores, masses, score_type
        self._above: list[Any]
        if groups is ONE_GROUP:
            sums = np.add.reduceat(masses, np.arange(0, len(scores), SPAN_BLOCKS), axis=1)
            self._above = [[0, 0], *sums.cumsum(axis=1).T.tolist()]
        else:
            self._above = [[0, 0], groups.total(masses)]
        self.totals = self._above[-1]
        # A short table keeps its span, so that a second pass reuses the work of the first.
        self._only = (
            Span(0, scores, masses, (0, 0), self.totals, groups, score_type)
            if len(self._above) == 2
            else None
        )

    @staticmethod
    def blocks(span: Span) -> slice:
        return slice(span.number * SPAN_BLOCKS, span.number * SPAN_BLOCKS + len(span.scores))

    def map(self, read: Callable[[Span], T]) -> list[T]:
        def visit(number: int) -> T:
            with np.errstate(all="ignore"):
                return read(self._only or self._span(number))

        return kernels.run(visit, len(self._above) - 1)

    def _span(self, number: int) -> Span:
        part = slice(number * SPAN_BLOCKS, (number + 1) * SPAN_BLOCKS)
        return Span(
            number,
            self._scores[part],
            self._masses[:, part],
            self._above[number],
            self.totals,
            ONE_GROUP,
            self._score_type,
        )


class ScoreMetric(Metric):
    """A metric of scores, in two passes: `terms` of each span give the value, and then each row's influence."""

    of_scores = True
    needs_order = True

    def prepared(self, spans: SpanReader) -> Self:
        """The metric, ready for `terms`. One that fits a model does so here."""
        return self

    def terms(self, span: Span) -> Terms:
        raise NotImplementedError

    def combine(self, terms: Array) -> Array:
        """The value, from a row of terms for each span."""
        raise NotImplementedError

    def influence(self, span: Span, terms: Array) -> tuple[Array, Array]:
        """The value's derivative by the mass of a positive and of a negative row in each block."""
        raise NotImplementedError

    def detail(self, terms: Array) -> Array | None:
        """What its interval or a note needs besides, with the groups along the first axis."""
        return None

    def no_skill(self, prevalence: Array) -> Array | float:
        """What a classifier with no skill scores."""
        raise NotImplementedError

    def value(self, terms: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.minimum(np.maximum(self.combine(terms), self.bounds[0]), self.bounds[1])

    def __call__(self, spans: Spans) -> float:
        ready = self.prepared(spans)
        return float(ready.value(np.array(spans.map(ready.terms), float)))
