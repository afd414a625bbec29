"""The metrics that depend on the order of the scores alone."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.metrics.counts import NEGATIVES, POSITIVES
from fourfold.metrics.metric import LOWER, Family, Parameter
from fourfold.metrics.spans import ScoreMetric, Span, Terms

Sum = TypeVar("Sum", float, Array)


def sweep(span: Span) -> Array:
    # Only a span with one group has anything above it.
    above = span.tp_above.flat[0], span.fp_above.flat[0]
    sums = kernels.sweep_tables(span.positives, span.negatives, span.groups.starts, *above)
    return sums.T.reshape(4, *span.groups.shape)


class SweptMetric(ScoreMetric):
    """Its first terms are the kernels' wins, losses, precision credit and positives, so it needs no table."""

    main = True

    def of_sums(self, wins: Sum, losses: Sum, credit: Sum, positives: Sum) -> Sum:
        raise NotImplementedError

    def terms(self, span: Span) -> Terms:
        return span.once(sweep)

    def combine(self, terms: Array) -> Array:
        return self.of_sums(*terms.sum(axis=0)[:4])

    def of_sweeps(self, sweeps: list[tuple[float, float, float, float]]) -> float:
        """The value from `kernels.sweep_rows`, in plain floats: NumPy would slow a small input by a fifth."""
        try:
            return min(self.of_sums(*map(sum, zip(*sweeps, strict=True))), 1.0)
        except ZeroDivisionError:
            return float("nan")


class RocAuc(SweptMetric):
    name = "roc_auc"
    meaning = "The chance that a random positive scores higher than a random negative."
    family, test = Family.AUC, "delong"
    needs = (POSITIVES, NEGATIVES)

    def of_sums(self, wins: Sum, losses: Sum, credit: Sum, positives: Sum) -> Sum:
        return wins / (wins + losses)

    def influence(self, span: Span, terms: Array) -> tuple[Array, Array]:
        # DeLong's placements: the share of the other class that each row is ranked correctly against.
        auc = self.combine(terms)
        per_pair = span.each(1 / (span.all_positives * span.all_negatives))
        of_positive = span.each((1 - auc) * span.all_negatives) - span.fp + 0.5 * span.negatives
        of_negative = span.tp - 0.5 * span.positives - span.each(auc * span.all_positives)
        return of_positive * per_pair, of_negative * per_pair

    def no_skill(self, prevalence: Array) -> float:
        return 0.5


class Gini(RocAuc):
    name = "gini"
    meaning = "Twice the ROC AUC less 1 (Somers' D, the accuracy ratio): 0 for guessing, 1 for perfect."
    bounds = (-1.0, 1.0)
    main = by_default = False

    def of_sums(self, wins: Sum, losses: Sum, credit: Sum, positives: Sum) -> Sum:
        return (wins - losses) / (wins + losses)

    def influence(self, span: Span, terms: Array) -> tuple[Array, Array]:
        of_positive, of_negative = roc_auc.influence(span, terms)
        return 2 * of_positive, 2 * of_negative

    def no_skill(self, prevalence: Array) -> float:
        return 0.0


def _precision_slopes(span: Span) -> tuple[Array, Array, Array]:
    """Precision at each block, and what a positive adds and a negative takes from that block's credit."""
    called = span.tp + span.fp + np.finfo(float).tiny
    precision, weight = span.tp / called, span.positives / called
    costs = weight * precision
    return precision, weight - costs, costs


class AveragePrecision(SweptMetric):
    name = "average_precision"
    meaning = "Precision, averaged over the thresholds at which each positive is found."
    family = Family.AVERAGE_PRECISION
    flatters = True
    needs = (POSITIVES,)

    def terms(self, span: Span) -> Terms:
        _, gains, costs = span.once(_precision_slopes)
        return (*span.once(sweep), span.groups.total(gains), span.groups.total(costs))

    def of_sums(self, wins: Sum, losses: Sum, credit: Sum, positives: Sum) -> Sum:
        return credit / positives

    def influence(self, span: Span, terms: Array) -> tuple[Array, Array]:
        # A row moves the precision of its own block and of every block below it.
        precision, gains, costs = span.once(_precision_slopes)
        later_gains, later_costs = terms[span.number + 1 :, 4:].sum(axis=0)
        gain = span.groups.running(gains, later_gains - self.combine(terms), backward=True)
        cost = span.groups.running(costs, later_costs, backward=True)
        return span.per_positive(precision + gain), cost / span.each(-span.all_positives)

    def no_skill(self, prevalence: Array) -> Array:
        return prevalence


def _tpr(span: Span) -> Array:
    return span.per_positive(span.tp)


def _fpr(span: Span) -> Array:
    return span.per_negative(span.fp)


def _inside(room: Array, width: Array) -> Array:
    """The part of each block that fits, given its width and the room left where it starts."""
    return np.where(room > 0, np.minimum(room / width, 1), 0)


class PartialAuc(ScoreMetric):
    name = "partial_auc"
    meaning = "The area under the ROC curve up to a false positive rate; at best, that rate."
    family = Family.BOUNDED
    needs = (POSITIVES, NEGATIVES)
    parameter = Parameter("max_fpr", 0, 1, "(]", example="0.1", adds_metrics=True)
    main = True

    def given(self, argument: object) -> PartialAuc:
        chosen = super().given(argument)
        return chosen.variant(bounds=(0.0, chosen.argument))

    def _pieces(self, span: Span) -> tuple[Array, Array, Array, Array]:
        width = span.per_negative(span.negatives)
        room = self.argument - span.per_negative(span.fp - span.negatives)
        inside = _inside(room, width)
        return inside, width, room, span.per_positive(span.tp - span.positives * (1 - inside / 2))

    def terms(self, span: Span) -> Terms:
        (inside, width, _, height), dot = span.once(self._pieces), span.groups.dot
        return dot(inside * width, height), dot(inside, span.positives) / span.all_positives

    def combine(self, terms: Array) -> Array:
        return terms[:, 0].sum(axis=0)

    def influence(self, span: Span, terms: Array) -> tuple[Array, Array]:
        area, top = span.each(terms.sum(axis=0))
        inside, width, room, height = span.once(self._pieces)
        of_positive = inside * (room - inside * width / 2)
        of_negative = inside * (height - top) + self.argument * top
        return span.per_positive(of_positive - area), span.per_negative(of_negative - area)

    def no_skill(self, prevalence: Array | None = None) -> float:
        return self.argument**2 / 2

    def standardized(self, area: float) -> float:
        """McClish's rescaling, on which guessing scores 0.5 and a perfect ranking 1."""
        return (1 + (area - self.no_skill()) / (self.argument - self.no_skill())) / 2


class KolmogorovSmirnov(ScoreMetric):
    name = "ks"
    meaning = "The widest gap between the two classes' score distributions (Kolmogorov-Smirnov)."
    family = Family.WIDEST_GAP
    flatters = True
    needs = (POSITIVES, NEGATIVES)
    # Of gaps this close to the widest the first is taken, however the table is cut into spans.
    ROUNDING = 1e-13

    def terms(self, span: Span) -> Terms:
        tpr, fpr = span.once(_tpr), span.once(_fpr)
        gaps = np.abs(tpr - fpr)
        widest = span.groups.first(~(gaps < span.each(span.groups.highest(gaps) - self.ROUNDING)))
        return tpr[widest], fpr[widest], widest

    def combine(self, terms: Array) -> Array:
        return np.abs(terms[:, 0] - terms[:, 1]).max(axis=0)

    def influence(self, span: Span, terms: Array) -> tuple[Array, Array]:
        # The spans of one ranking compete for the widest gap. Groups have one span, and so no rival.
        gaps = np.abs(terms[:, 0] - terms[:, 1])
        holder = (gaps >= gaps.max() - self.ROUNDING).argmax() if len(terms) > 1 else 0
        tpr, fpr, block = span.each(terms[holder])
        above = np.arange(len(span.scores)) <= block if span.number == holder else float(span.number < holder)
        sign = np.where(tpr >= fpr, 1, -1)
        return span.per_positive(sign * (above - tpr)), span.per_negative(sign * (fpr - above))

    def no_skill(self, prevalence: Array) -> float:
        return 0.0


class RocPoint(ScoreMetric):
    """A rate at the point where the ROC curve crosses a line. Within a block of ties the curve is straight."""

    family = Family.BOUNDED
    needs = (POSITIVES, NEGATIVES)
    # A crossing this near a corner of the curve is at that corner: in floats, 1 - 0.9 is below 0.1.
    ROUNDING = 1e-15
    stops_early = False  # where the curve runs along the line, take its first point and not its last

    def position(self, tpr: Array, fpr: Array) -> Array:
        """What rises along the curve, and has a given value on the line."""
        raise NotImplementedError

    def _positions(self, span: Span) -> tuple[Array, Array]:
        """Where each block starts, and how far it reaches."""
        ends = self.position(span.once(_tpr), span.once(_fpr))
        first = self.position(span.tp_above / span.all_positives, span.fp_above / span.all_negatives)
        starts = span.groups.previous(ends, first)
        return starts, ends - starts

    def above(self, span: Span, point: float) -> Array:
        """The part of each block that lies before a position; one number, if that is the same for all."""
        if not span.groups.shape:
            first = self.position(span.tp_above / span.all_positives, span.fp_above / span.all_negatives)
            last = self.position(span.tp[-1] / span.all_positives, span.fp[-1] / span.all_negatives)
            if not first - self.ROUNDING <= point <= last + self.ROUNDING:
                return np.array(first < point, float)
        starts, widths = span.once(self._positions)
        room = point - starts
        above = np.where(room + self.ROUNDING >= widths, 1, _inside(room, widths))
        return above * (room > self.ROUNDING) if self.stops_early else above

    def rates_at(self, span: Span, point: float) -> tuple[Array, Array]:
        """What the span adds to the true and the false positive rate at a position."""
        above, groups = self.above(span, point), span.groups
        tp, fp = (
            groups.dot(above, side) if above.ndim else above * groups.total(side)
            for side in (span.positives, span.negatives)
        )
        return tp / span.all_positives, fp / span.all_negatives


class EqualErrorRate(RocPoint):
    name = "equal_error_rate"
    meaning = "The error rate where false positive and false negative rates are equal."
    better = LOWER
    # The ROC curve's slope is read between the points where the two rates differ by this much.
    WINDOW = 0.05

    def position(self, tpr: Array, fpr: Array) -> Array:
        return tpr + fpr

    def terms(self, span: Span) -> Terms:
        rise = self.rates_at(span, 1 + self.WINDOW)[0] - self.rates_at(span, 1 - self.WINDOW)[0]
        return self.rates_at(span, 1)[1], rise

    def combine(self, terms: Array) -> Array:
        rate, rise = terms.sum(axis=0)
        return np.where(np.isnan(rise), np.nan, rate)

    def influence(self, span: Span, terms: Array) -> tuple[Array, Array]:
        rate, rise = span.each(terms.sum(axis=0))
        steepness, above = rise / (2 * self.WINDOW), self.above(span, 1)
        return span.per_positive((1 - steepness) * (1 - above - rate)), span.per_negative(
            steepness * (above - rate)
        )

    def no_skill(self, prevalence: Array) -> float:
        return 0.5


roc_auc = RocAuc()
gini = Gini()
average_precision = AveragePrecision()
partial_auc = PartialAuc()
ks = KolmogorovSmirnov()
equal_error_rate = EqualErrorRate()
