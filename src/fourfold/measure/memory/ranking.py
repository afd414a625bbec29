"""The score metrics of one binary ranking in each group, and the rows' influence on them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.caching import cached_property
from fourfold.inputs.groups import Segments
from fourfold.inputs.sampling import Sampling
from fourfold.measure.memory.answers import Influences, by_replicate
from fourfold.metrics.means import Predictions
from fourfold.metrics.metric import Metric
from fourfold.metrics.ranks import SweptMetric
from fourfold.metrics.spans import ScoreMetric, Span, Spans, Terms, span_totals
from fourfold.summaries.binary.score_table import RankOrder, of_places
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.differences import Change
from fourfold.uncertainty.influence import (
    BaseMoments,
    RankingTerms,
    first_pass,
    influence_factors,
    missed_in_ranking,
    span_sums,
    span_weights,
)
from fourfold.uncertainty.spread import Units
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes

# Two models are paired on a few metrics at a time: on as many as fit in this many numbers, and three at least.
PAIRED_AT_ONCE = 1 << 23


class MeasuredRanking(Influences):
    def __init__(
        self,
        metrics: Sequence[ScoreMetric],
        ranked: RankOrder,
        sizes: Sizes,
        units: Units,
        with_variances: bool = True,
        is_one_of_many: bool = False,
    ) -> None:
        """A class that is one of many is not taken to have been sampled by its own scores."""
        self._ranked, self._sizes, self._units, self._spans = ranked, sizes, units, ranked.table.spans()
        ready = [metric.prepared(self._spans) for metric in metrics]

        def read(span: Span) -> tuple[list[Terms], BaseMoments | None, Array | None]:
            terms = [metric.terms(span) for metric in ready]
            if not with_variances:
                return terms, None, None
            squares, is_even = ranked.table.squares(span), is_one_of_many or ranked.table.norms is None
            moments = BaseMoments.of(ready, span, squares)
            return terms, moments, None if is_even else span_weights(span, squares)

        found = self._spans.map(read) if ready else []
        by_metric = zip(*(terms for terms, *_ in found), strict=True)
        self.terms = {m.name: RankingTerms.of(m, terms) for m, terms in zip(ready, by_metric, strict=True)}
        self._moments = [moments for _, moments, _ in found if moments is not None]
        self._weights = missed_in_ranking(sizes, [weights for *_, weights in found if weights is not None])

    def statistics(self, mass: Array) -> dict[str, Statistic]:
        terms, squares = list(self.terms.values()), self._ranked.table.squares

        def read(span: Span) -> Array:
            return span_sums(terms, span, self._sizes, self._moments[span.number], partial(squares, span))

        variances = np.sum(self._spans.map(read), axis=0) if self._moments else [None] * len(terms)
        in_clusters = self._moments and self._units.clusters is not None
        spreads = self._units.spreads(self._cluster_sums) if in_clusters else [None] * len(terms)
        return {
            found.metric.name: found.statistic(self._sizes, mass, own, self._weights, spread)
            for found, own, spread in zip(terms, variances, spreads, strict=True)
        }

    def influences(self, names: Sequence[str]) -> Array:
        """By row and metric. A row has none on a value that is not finite."""
        self._add(found := np.zeros((self._ranked.table.rows, len(names))), names, 1.0)
        return found

    def of_rows(self, name: str) -> Array:
        return self.influences([name])[:, 0]

    def influence_by_block(self, name: str) -> Array:
        """Of a positive and of a negative row, in a table that is one span."""
        found = self.terms[name]
        by_block = self._spans.read(0, lambda span: found.influence(span, self._sizes))
        return np.where(self._ranked.table.groups.each(np.isfinite(found.value)), by_block, 0)

    def changes_from(self, baseline: Self, metrics: Sequence[Metric], units: Units) -> dict[str, Change]:
        names, found = [metric.name for metric in metrics], []
        if units.clusters is not None:
            before, after = (each._cluster_sums_of(names) for each in (baseline, self))
            return dict(zip(names, map(Change, units.spreads(after - before)), strict=True))
        rows = units.sampling.rows
        width = max(3, PAIRED_AT_ONCE // rows)
        room = np.empty(rows * min(width, len(names)))
        for some in (names[start : start + width] for start in range(0, len(names), width)):
            sums = room[: rows * len(some)].reshape(rows, -1)
            kernels.run_chunks(lambda part: room[part].fill(0), sums.size)
            baseline._add_shares(sums, some, -1.0)
            self._add_shares(sums, some, 1.0)
            found += units.spreads(sums)
        return dict(zip(names, map(Change, found), strict=True))

    @cached_property
    def _cluster_sums(self) -> Array:
        sums = np.zeros((self._units.count, len(self.terms)))
        self._add_shares(sums, list(self.terms), 1.0)
        return sums

    def _cluster_sums_of(self, names: list[str]) -> Array:
        own = list(self.terms)
        return self._cluster_sums if names == own else self._cluster_sums[:, [*map(own.index, names)]]

    def _add_shares(self, sums: Array, names: Sequence[str], sign: float) -> None:
        units = self._units
        if units.sampling.weights is None and units.sampling.counts is None:
            self._add(sums, names, sign / units.mass, units.clusters)
        else:
            self._add(sums, names, sign, units.clusters, units.shares)

    @cached_property
    def _bounds(self) -> list[int]:
        """Where each span's rows start in the order, and where the last one's end."""
        counts = self._ranked.counts
        assert counts is not None
        if self._spans.count == 1:
            return [0, self._ranked.table.rows]
        sizes = self._spans.map(lambda span: int(span_totals(counts[:, Spans.blocks(span)]).sum()))
        return np.cumsum([0, *sizes]).tolist()

    def _add(
        self,
        sums: Array,
        names: Sequence[str],
        factor: Array | float,
        clusters: Array | None = None,
        shares: Array | None = None,
    ) -> None:
        """Adds each row's influences, times its share and its group's factor, to its cluster's sums or its own."""
        (_, counts, order, _) = self._ranked
        bounds = self._bounds
        terms = [self.terms[name] for name in names]
        assert counts is not None
        assert order is not None

        def prepare(span: Span) -> Callable[[], None]:
            rows = order[bounds[span.number] : bounds[span.number + 1]].astype(np.int64, copy=False)
            units = rows if clusters is None else clusters.take(rows)
            lines, bases = _lines(terms, span, influence_factors(span, self._sizes) * factor)
            own = None if shares is None else shares.take(rows)
            (positives, negatives), starts = counts[:, Spans.blocks(span)], span.groups.starts
            return partial(kernels.add_lines, sums, units, own, positives, negatives, starts, lines, bases)

        if clusters is None:
            self._spans.map(lambda span: prepare(span)())
        else:
            kernels.run_in_order(lambda number: self._spans.read(number, prepare), self._spans.count)


def _lines(terms: Sequence[RankingTerms], span: Span, factors: Array) -> tuple[Array, list[Array]]:
    """As `kernels.add_lines` takes them. `factors` are by class and group."""
    lines, bases = np.zeros((2, len(terms), 2, span.groups.count)), []
    for number, (metric, own, value) in enumerate(terms):
        line = metric.influence(span, own)
        for side, base in enumerate(line.bases or metric.bases(span) or ()):
            offset, slope = line.offsets[side], line.slopes[side]
            if not base.ndim:
                offset, slope, base = offset + slope * base, 0.0, _UNREAD
            lines[0, number, side], lines[1, number, side] = offset * factors[side], slope * factors[side]
            bases.append(base)
        lines[:, number, :, ~np.isfinite(value).reshape(-1)] = 0
    return lines, bases


_UNREAD = np.zeros(1)


def score_replicates(
    metrics: Sequence[ScoreMetric], rows: Predictions, places: kernels.Places, resampler: Resampler
) -> dict[str, Array]:
    """Most metrics need no table for each replicate, and so many replicates share a pass."""
    truth, scores, score_type = rows.truth, np.asarray(rows.scores), rows.score_type
    found = dict[str, Array]()
    with np.errstate(all="ignore"):
        if resampler.draws_units and (swept := [m for m in metrics if isinstance(m, SweptMetric)]):
            sums = resampler.sweeps(truth, places).T
            found |= {metric.name: np.clip(metric.of_sums(*sums), *metric.bounds) for metric in swept}
        if resampler.draws_units and (outlined := [metric for metric in metrics if metric.of_outline]):
            masses = resampler.outlines(truth, places).reshape(2, -1)
            spans = Spans(np.zeros(size := masses.shape[1]), masses, Segments(np.arange(0, size, 4), size))
            found |= {each.metric.name: each.value for each in first_pass(outlined, spans)}
        if summed := {m.name: own for m in metrics if (own := m.summands(truth, scores, score_type))}:
            mass, *totals = resampler.sums([(np.zeros(len(truth), np.int64), 1, 1.0), *summed.values()])
            for name, own_totals in zip(summed, totals, strict=True):
                found[name] = np.abs(own_totals).sum(axis=1) / mass[:, 0]
    if not (rest := [metric for metric in metrics if metric.name not in found]):
        return found
    table = of_places(truth, places, scores.dtype, resampler.sampling, (None, None))

    def values(drawn: Sampling) -> list[Array]:
        spans = table.resampled(drawn)._replace(score_type=score_type).spans()
        return [each.value for each in first_pass(rest, spans)]

    return found | by_replicate(rest, resampler, values)
