"""Score metrics read a ranking one span at a time, knowing only the mass above each.

That keeps their work in cache, and lets a span live on another thread, on disk or on another machine. A long
ranking has many spans; short rankings, such as those of slices, share one span as its groups.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.caching import cached_property
from fourfold.inputs.groups import ONE_GROUP, Groups
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.metric import Metric

T = TypeVar("T")
# A few numbers that sum a span up, each with an entry for each of its groups
Terms: TypeAlias = Sequence[Array] | Array
# For a positive and for a negative row, a value in each block. One number stands for the same in all.
Sides: TypeAlias = tuple[Array, Array]

# Shorter spans leave threads waiting for the interpreter, and longer ones overflow the cache.
SPAN_BLOCKS = 1 << 16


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
        own_totals: Array | None = None,
    ) -> None:
        self.score_type, self._unscaled, self._own_totals = score_type, masses, own_totals
        self.number, self.scores, self.groups, self.each = number, scores, groups, groups.each
        self.scale: Array = np.ldexp(1.0, np.minimum(-np.frexp(totals[0] + totals[1])[1], 1000))
        self.tp_above, self.fp_above = above[0] * self.scale, above[1] * self.scale
        self.all_positives, self.all_negatives = totals[0] * self.scale, totals[1] * self.scale
        self.whole = self.all_positives + self.all_negatives
        self._shared: dict[Callable[[Span], object], Any] = {}

    def once(self, compute: Callable[[Span], T]) -> T:
        """Work that several metrics share."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    @cached_property
    def masses(self) -> Array:
        """A row of positives and a row of negatives."""
        return np.multiply(self._unscaled, self.each(self.scale), dtype=float, order="C")

    @cached_property
    def positives(self) -> Array:
        return self.masses[0]

    @cached_property
    def negatives(self) -> Array:
        return self.masses[1]

    @cached_property
    def totals(self) -> Array:
        """Of its own `masses`."""
        return self.groups.total(self.masses) if self._own_totals is None else self._own_totals * self.scale

    @cached_property
    def _swept(self) -> tuple[Array, Array]:
        # Only a span with one group has anything above it.
        passed, above = np.empty(self.masses.shape), (self.tp_above.flat[0], self.fp_above.flat[0])
        sums = kernels.sweep_tables(self.positives, self.negatives, self.groups.starts, *above, passed)
        return sums.reshape(4, *self.groups.shape), passed

    @property
    def sums(self) -> Array:
        """Its wins, losses, precision credit and positives."""
        return self._swept[0]

    @property
    def passed(self) -> Array:
        """`tp` and `fp`."""
        return self._swept[1]

    @property
    def tp(self) -> Array:
        """The positive mass that scores at least as high as each block."""
        return self.passed[0]

    @property
    def fp(self) -> Array:
        return self.passed[1]

    def per_positive(self, values: Array) -> Array:
        """The blocks' values over their ranking's positive mass."""
        return values / self.each(self.all_positives)

    def per_negative(self, values: Array) -> Array:
        return values / self.each(self.all_negatives)


class SpanReader(Protocol):
    def map(self, read: Callable[[Span], T]) -> list[T]:
        """What is read from each span, highest scores first."""


def span_totals(masses: Array) -> Array:
    """NumPy adds bytes twice as fast into 32 bits, which one span cannot fill."""
    return (
        masses.sum(axis=1, dtype=np.uint32).astype(np.int64) if masses.itemsize == 1 else masses.sum(axis=1)
    )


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
        self.count = -(-len(scores) // SPAN_BLOCKS) if groups is ONE_GROUP else 1
        # A short table keeps its span, so that a second pass reuses the work of the first.
        self._only = None
        if self.count == 1:
            self.totals = groups.total(masses)
            self._only = Span(0, scores, masses, (0, 0), self.totals, groups, score_type, self.totals)
        else:
            self._own = np.array(
                kernels.run_chunks(lambda part: span_totals(masses[:, part]), len(scores), SPAN_BLOCKS)
            )
            self._above: list[list[float]] = [[0, 0], *self._own.cumsum(axis=0).tolist()]
            self.totals = np.array(self._above[-1])

    @staticmethod
    def blocks(span: Span) -> slice:
        return slice(span.number * SPAN_BLOCKS, span.number * SPAN_BLOCKS + len(span.scores))

    def map(self, read: Callable[[Span], T]) -> list[T]:
        return kernels.run(lambda number: self.read(number, read), self.count)

    def read(self, number: int, read: Callable[[Span], T]) -> T:
        with np.errstate(all="ignore"):
            return read(self._only or self._span(number))

    def _span(self, number: int) -> Span:
        part, above = slice(number * SPAN_BLOCKS, (number + 1) * SPAN_BLOCKS), self._above[number]
        scores, masses, own = self._scores[part], self._masses[:, part], self._own[number]
        return Span(number, scores, masses, above, self.totals, ONE_GROUP, self._score_type, own)


class Influence(NamedTuple):
    """Offset + slope × base, for a positive and for a negative row. It is summed without being written out."""

    # Each has an entry for each group.
    offsets: tuple[Array | float, Array | float] = (0.0, 0.0)
    slopes: tuple[Array | float, Array | float] = (1.0, 1.0)
    bases: Sides | None = None  # unless they are the metric's own `bases`


class Summands(NamedTuple):
    """A value that is the sum, over bins, of the size of each bin's total amount, divided by the whole mass."""

    bins: Array  # of each row
    size: int  # how many bins there are
    amounts: Array  # per unit of mass


class ScoreMetric(Metric):
    """A metric of scores, in two passes: `terms` of each span give the value, and then each row's influence."""

    of_scores = True
    needs_order = True
    reads_prevalence = False  # a negative counts against the positives' mass, as in precision
    of_outline = False  # its value needs only the blocks of `Resampler.outlines`

    def prepared(self, spans: SpanReader) -> Self:
        """The metric, ready for `terms`. One that fits a model does so here."""
        return self

    def terms(self, span: Span) -> Terms:
        raise NotImplementedError

    def combine(self, terms: Array) -> Array:
        """The value, from a row of terms for each span. By default it is the total of the first."""
        return terms[:, 0].sum(axis=0)

    def influence(self, span: Span, terms: Array) -> Influence:
        """The value's derivative by the mass of a positive and of a negative row in each block."""
        raise NotImplementedError

    def by_block(self, span: Span, terms: Array) -> list[Array]:
        """The same, written out."""
        offsets, slopes, bases = self.influence(span, terms)
        sides = zip(offsets, slopes, bases or self.bases(span) or (), strict=True)
        return [span.each(np.asarray(a)) + span.each(np.asarray(b)) * base for a, b, base in sides]

    def detail(self, terms: Array) -> Array | None:
        """What its interval or a note needs besides, with the groups along the first axis."""
        return None

    def bases(self, span: Span) -> Sides | None:
        """What its influences are drawn on, if that is known before the terms are. It spares a second pass."""
        return None

    def flipped(self, span: Span) -> Array | None:
        """What the span adds to the `flipped` of `mistakes`, if that reads it."""
        return None

    def mistakes(
        self, value: Array, terms: Array, weights: Array, prevalence: Array, flipped: Array
    ) -> Sequence[Array]:
        """What a row that the model has wrong would add to the value. By default it ranks as with no skill.

        `weights` are those of a positive and of a negative, as shares of the mass.
        """
        share = self._share_of_class(weights, prevalence)
        nearer = np.minimum(value - self.bounds[0], self.bounds[1] - value)
        return [-self.better * np.maximum(self.better * (value - self.no_skill(prevalence)), nearer) * share]

    def success(self, value: Array, rows: Array) -> Array:
        """What one that it has right would add."""
        return self.better * np.abs(self.bounds[self.better > 0] - value) / (rows + 1)

    def _share_of_class(self, weights: Array, prevalence: Array) -> Array:
        negatives = prevalence if self.reads_prevalence else 1 - prevalence
        return np.fmax(weights[0] / (prevalence + weights[0]), weights[1] / (negatives + weights[1]))

    def summands(self, truth: Array, scores: Array, score_type: ScoreType) -> Summands | None:
        """Of rows in any order, if its value can be put so. The bootstrap then needs no table."""
        return None

    def value(self, terms: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.minimum(np.maximum(self.combine(terms), self.bounds[0]), self.bounds[1])

    def __call__(self, spans: Spans) -> float:
        ready = self.prepared(spans)
        return float(ready.value(np.array(spans.map(ready.terms), float)))
