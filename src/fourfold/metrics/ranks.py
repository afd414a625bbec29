"""The metrics that depend on the order of the scores alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.metrics.counts import NEGATIVES, POSITIVES, STEP
from fourfold.metrics.metric import LOWER, Family, Parameter
from fourfold.metrics.spans import Influence, ScoreMetric, Sides, Span, Terms

Sum = TypeVar("Sum", float, Array)


class SweptMetric(ScoreMetric):
    """Its first terms are the kernels' wins, losses, precision credit and positives, so it needs no table."""

    main = over_classes = True

    def of_sums(self, wins: Sum, losses: Sum, credit: Sum, positives: Sum) -> Sum:
        raise NotImplementedError

    def terms(self, span: Span) -> Terms:
        return span.sums

    def combine(self, terms: Array) -> Array:
        return self.of_sums(*terms.sum(axis=0)[:4])

    def of_sweeps(self, sweeps: list[tuple[float, float, float, float]]) -> float:
        """The value from `kernels.sweep_rows`, in plain floats: NumPy would slow a small input by a fifth."""
        try:
            return min(self.of_sums(*map(sum, zip(*sweeps, strict=True))), 1.0)
        except ZeroDivisionError:
            return float("nan")


def _placements(span: Span) -> Array:
    """DeLong's: the mass of each class that ranks higher, with half of what is tied."""
    half = -0.5 * span.masses
    return np.add(span.passed, half, out=half)


class RocAuc(SweptMetric):
    name = "roc_auc"
    meaning = "The chance that a random positive scores higher than a random negative."
    test = "delong"
    needs = (POSITIVES, NEGATIVES)
    chance = 0.5

    def of_sums(self, wins: Sum, losses: Sum, credit: Sum, positives: Sum) -> Sum:
        return wins / (wins + losses)

    def bases(self, span: Span) -> Sides:
        positives, negatives = span.once(_placements)
        return negatives, positives

    def influence(self, span: Span, terms: Array) -> Influence:
        auc, per_pair = self.combine(terms), 1 / (span.all_positives * span.all_negatives)
        return Influence(((1 - auc) / span.all_positives, -auc / span.all_negatives), (-per_pair, per_pair))


class Gini(RocAuc):
    name = "gini"
    meaning = "Twice the ROC AUC less 1 (Somers' D, the accuracy ratio): 0 for guessing, 1 for perfect."
    bounds = (-1.0, 1.0)
    chance = 0.0
    main = by_default = over_classes = False

    def of_sums(self, wins: Sum, losses: Sum, credit: Sum, positives: Sum) -> Sum:
        return (wins - losses) / (wins + losses)

    def influence(self, span: Span, terms: Array) -> Influence:
        offsets, slopes, _ = roc_auc.influence(span, terms)
        return Influence((2 * offsets[0], 2 * offsets[1]), (2 * slopes[0], 2 * slopes[1]))


def _credit_slopes(span: Span) -> tuple[Array, Array]:
    return kernels.credit_slopes(span.positives, span.tp, span.fp, span.groups.starts)


class AveragePrecision(SweptMetric):
    name = "average_precision"
    meaning = "Precision, averaged over the thresholds at which each positive is found."
    flatters = reads_prevalence = True
    needs = (POSITIVES,)

    def terms(self, span: Span) -> Terms:
        return np.concatenate([span.sums, span.once(_credit_slopes)[1].reshape(2, *span.groups.shape)])

    def of_sums(self, wins: Sum, losses: Sum, credit: Sum, positives: Sum) -> Sum:
        return credit / positives

    def bases(self, span: Span) -> Sides:
        gains, costs = span.once(_credit_slopes)[0]
        return gains, costs

    def influence(self, span: Span, terms: Array) -> Influence:
        later_gains, later_costs = terms[span.number + 1 :, 4:].sum(axis=0)
        slope = 1 / span.all_positives
        offsets = (later_gains - self.combine(terms)) * slope, -later_costs * slope
        return Influence(offsets, (slope, -slope))

    def mistakes(
        self, value: Array, terms: Array, weights: Array, prevalence: Array, flipped: Array
    ) -> Sequence[Array]:
        """A negative costs more the higher it ranks: this is half way, in ratio, from a typical place to the top."""
        weight = weights[1] / prevalence
        typical, on_top = value * weight / (1 + weight), weight * np.log1p(value / weight)
        return [*super().mistakes(value, terms, weights, prevalence, flipped), -np.sqrt(typical * on_top)]

    def no_skill(self, prevalence: Array) -> Array:
        return prevalence


def _inside(room: Array, width: Array) -> Array:
    """The part of each block that fits, given its width and the room left where it starts."""
    return np.where(room > 0, np.minimum(room / width, 1), 0)


class PartialAuc(ScoreMetric):
    name = "partial_auc"
    meaning = "The area under the ROC curve up to a false positive rate; at best, that rate."
    needs = (POSITIVES, NEGATIVES)
    parameter = Parameter("max_fpr", 0, 1, "(]", example="0.1", adds_metrics=True)
    main = True

    def given(self, argument: object) -> PartialAuc:
        chosen = super().given(argument)
        return chosen.variant(bounds=(0.0, chosen.argument), chance=chosen.argument**2 / 2)

    def _pieces(self, span: Span) -> tuple[Array, Array, Array, Array]:
        width = span.per_negative(span.negatives)
        room = self.argument - span.per_negative(span.fp - span.negatives)
        inside = _inside(room, width)
        return inside, width, room, span.per_positive(span.tp - span.positives * (1 - inside / 2))

    def terms(self, span: Span) -> Terms:
        (inside, width, _, height), dot = span.once(self._pieces), span.groups.dot
        return dot(inside * width, height), dot(inside, span.positives) / span.all_positives

    def influence(self, span: Span, terms: Array) -> Influence:
        area, top = span.each(terms.sum(axis=0))
        inside, width, room, height = span.once(self._pieces)
        of_positive = inside * (room - inside * width / 2)
        of_negative = inside * (height - top) + self.argument * top
        return Influence(bases=(span.per_positive(of_positive - area), span.per_negative(of_negative - area)))

    def standardized(self, area: float) -> float:
        """McClish's rescaling, on which guessing scores 0.5 and a perfect ranking 1."""
        return (1 + (area - self.chance) / (self.argument - self.chance)) / 2


class KolmogorovSmirnov(ScoreMetric):
    name = "ks"
    meaning = "The widest gap between the two classes' score distributions (Kolmogorov-Smirnov)."
    family = Family.WIDEST_GAP
    flatters = of_outline = True
    needs = (POSITIVES, NEGATIVES)
    chance = 0.0
    # Of gaps this close to the widest the first is taken, however the table is cut into spans.
    ROUNDING = 1e-13

    def terms(self, span: Span) -> Terms:
        wholes = np.reshape([span.all_positives, span.all_negatives], (2, -1))
        blocks = kernels.widest_gaps(
            span.tp, span.fp, span.groups.starts, wholes[0], wholes[1], self.ROUNDING
        )
        return np.concatenate([span.passed[:, blocks] / wholes, [blocks]]).reshape(3, *span.groups.shape)

    def combine(self, terms: Array) -> Array:
        return np.abs(terms[:, 0] - terms[:, 1]).max(axis=0)

    def influence(self, span: Span, terms: Array) -> Influence:
        # The spans of one ranking compete for the widest gap. Groups have one span, and so no rival.
        holder = 0
        if len(terms) > 1:
            gaps = np.abs(terms[:, 0] - terms[:, 1])
            holder = int((gaps >= gaps.max() - self.ROUNDING).argmax())
        (tpr, fpr, block), above = terms[holder], np.array(span.number < holder, float)
        if span.number == holder:
            above = span.groups.steps(len(span.scores), block, 1)
        sign = 2.0 * (tpr >= fpr) - 1
        up, down = sign / span.all_positives, -sign / span.all_negatives
        return Influence((-up * tpr, -down * fpr), (up, down), (above, above))


class RocPoint(ScoreMetric):
    """A rate at the point where the ROC curve crosses a line. Within a block of ties the curve is straight."""

    needs = (POSITIVES, NEGATIVES)
    # A crossing this near a corner of the curve is at that corner: in floats, 1 - 0.9 is below 0.1.
    ROUNDING = 1e-15
    stops_early = False  # where the curve runs along the line, take its first point and not its last

    def position(self, tpr: Array, fpr: Array) -> Array:
        """What rises along the curve, and has a given value on the line."""
        raise NotImplementedError

    def _passes_by(self, span: Span, points: Array) -> Array | None:
        """1 for each position that the whole span lies before, and 0 for each after. None if it reaches any."""
        if span.groups.shape:
            return None
        first, last = (
            self.position(
                (span.tp_above + tp) / span.all_positives, (span.fp_above + fp) / span.all_negatives
            )
            for tp, fp in ((0, 0), span.totals)
        )
        # The totals are summed in another order than the blocks, so they may round apart.
        reached = (first - 1e-9 <= points) & (points <= last + 1e-9)
        return None if reached.any() else (first < points) * 1.0

    def _ends(self, span: Span) -> Array:
        return self.position(span.per_positive(span.tp), span.per_negative(span.fp))

    def _crossings(self, span: Span, points: Array) -> tuple[Array, Array]:
        """By position and group: the block in which it falls, or else the last, and the part of that before it."""
        ends, starts = span.once(self._ends), span.groups.starts
        slack = -self.ROUNDING if self.stops_early else self.ROUNDING
        passed = kernels.count_leading(ends, starts, points + slack, False).T
        blocks = starts + np.minimum(passed, span.groups.sizes(len(ends)) - 1)
        first = self.position(span.tp_above / span.all_positives, span.fp_above / span.all_negatives)
        begins = np.where(blocks == starts, first, ends[blocks - 1])
        room, widths = points[:, None] - begins, ends[blocks] - begins
        parts = np.where(room + self.ROUNDING >= widths, 1, _inside(room, widths))
        return blocks, parts * (room > self.ROUNDING) if self.stops_early else parts

    def above(self, span: Span, point: float) -> Array:
        """The part of each block that lies before a position; one number, if that is the same for all."""
        if (side := self._passes_by(span, np.array(point))) is not None:
            return side
        blocks, parts = self._crossings(span, np.array([point], float))
        return span.groups.steps(len(span.scores), blocks[0], parts[0])

    def rates_at(self, span: Span, points: Array) -> tuple[Array, Array]:
        """What the span adds to the true and the false positive rate at each position."""
        if (sides := self._passes_by(span, points)) is not None:
            tp, fp = span.totals[:, None] * sides
        else:
            blocks, parts = self._crossings(span, points)
            above = np.reshape([span.tp_above, span.fp_above], (2, 1, -1))
            before = np.where(blocks == span.groups.starts, 0, span.passed[:, blocks - 1] - above)
            tp, fp = (before + parts * span.masses[:, blocks]).reshape(2, -1, *span.groups.shape)
        return tp / span.all_positives, fp / span.all_negatives


class EqualErrorRate(RocPoint):
    name = "equal_error_rate"
    meaning = "The error rate where false positive and false negative rates are equal."
    better = LOWER
    chance = 0.5
    of_outline = True
    # The ROC curve's slope is read between the points where the two rates differ by this much.
    WINDOW = 0.05

    def position(self, tpr: Array, fpr: Array) -> Array:
        return tpr + fpr

    def terms(self, span: Span) -> Terms:
        tpr, fpr = self.rates_at(span, np.array([1 - self.WINDOW, 1, 1 + self.WINDOW]))
        return fpr[1], tpr[2] - tpr[0]

    def combine(self, terms: Array) -> Array:
        rate, rise = terms.sum(axis=0)
        return np.where(np.isnan(rise), np.nan, rate)

    def influence(self, span: Span, terms: Array) -> Influence:
        rate, rise = terms.sum(axis=0)
        steepness, above = rise / (2 * self.WINDOW), self.above(span, 1)
        up, down = (1 - steepness) / span.all_positives, steepness / span.all_negatives
        return Influence((up * (1 - rate), -down * rate), (-up, down), (above, above))


# Where the ROC curve is kept for the interval, in log odds from the chosen rate. The outermost are its ends.
_REACHES = np.array([0.03, 0.1, 0.25, 0.45, 0.7, 1, 1.5, 2.2, 3.2, 30])
_OFFSETS = np.concatenate([-_REACHES[::-1], [0], _REACHES])


class Stretch(NamedTuple):
    """The ROC curve around the point, as the rate of the class that is left free."""

    free: Array
    slope: Array
    prevalence: Array
    curve: Array  # at each of the metric's `rates`, along the last axis

    @classmethod
    def of(cls, detail: Array) -> Stretch:
        return cls(detail[..., 2 + len(_REACHES)], detail[..., 0], detail[..., 1], detail[..., 2:])


class OperatingPoint(RocPoint):
    """At the threshold that gives one class a chosen rate. That threshold is itself an estimate."""

    fine_print = "For metrics at a chosen rate, the ROC curve was interpolated linearly."
    # The curve's slope is read this far to each side, in log odds of the chosen rate.
    WINDOW = 0.7
    fixed = 0  # 0 if the true positive rate is chosen, and 1 for the false positive rate

    def of_free_rate(self, free: Array, prevalence: Array) -> Array:
        """The value, from the rate of the other class."""
        return free

    @property
    def rate(self) -> float:
        return 1 - self.argument if self.fixed else self.argument

    def rates(self, offsets: Array = _OFFSETS) -> Array:
        odds = self.rate / (1 - self.rate) * np.exp(offsets)
        return np.where(offsets == 0, self.rate, odds / (1 + odds))

    def along(self, stretch: Stretch, rates: Array) -> Array:
        """The free rate, were the chosen rate one of these."""
        known = self.rates()
        place = np.interp(np.nan_to_num(rates), known, np.arange(len(known)))
        nearness = np.maximum(1 - np.abs(place[..., None] - np.arange(len(known))), 0)
        return (nearness * stretch.curve).sum(axis=-1)

    def position(self, tpr: Array, fpr: Array) -> Array:
        return (tpr, fpr)[self.fixed]

    def terms(self, span: Span) -> Terms:
        rates = self.rates(np.append([-self.WINDOW, self.WINDOW], _OFFSETS))
        before, after, *curve = self.rates_at(span, rates)[1 - self.fixed]
        slope = (after - before) / (2 * self.WINDOW * self.rate * (1 - self.rate))
        has_both = np.minimum(span.all_positives, span.all_negatives) > 0
        return np.where(has_both, [slope, span.totals[0] / span.whole, *curve], np.nan)

    def detail(self, terms: Array) -> Array:
        return terms.sum(axis=0).T

    def combine(self, terms: Array) -> Array:
        stretch = Stretch.of(self.detail(terms))
        return self.of_free_rate(stretch.free, stretch.prevalence)

    def influence(self, span: Span, terms: Array) -> Influence:
        # A row of the fixed class above the threshold raises it, and so lowers the free rate at the curve's slope.
        stretch, above = Stretch.of(self.detail(terms)), self.above(span, self.rate)
        free = stretch.free
        gain = self.of_free_rate(free + 1j * STEP, stretch.prevalence).imag / STEP
        own, through_threshold = (-free, 1.0), (stretch.slope * self.rate, -stretch.slope)
        of_positive, of_negative = (own, through_threshold) if self.fixed else (through_threshold, own)
        # One more negative in a hundred counts as much as a false positive rate that is a hundredth higher.
        shift = free if self.reads_prevalence else 0
        up = gain / span.all_positives
        down = gain / span.all_negatives
        offsets = up * (of_positive[0] - shift), down * (of_negative[0] + shift)
        return Influence(offsets, (up * of_positive[1], down * of_negative[1]), (above, above))

    def no_skill(self, prevalence: Array) -> Array | float:
        return self.of_free_rate(np.asarray(self.rate), prevalence)


class RecallAtSpecificity(OperatingPoint):
    name = "recall_at_specificity"
    meaning = "The recall where the ROC curve has the given specificity (sensitivity at that specificity)."
    parameter = Parameter("specificity", 0, 1, example="0.9")
    fixed = 1


class SpecificityAtRecall(OperatingPoint):
    name = "specificity_at_recall"
    meaning = "The specificity where the ROC curve first reaches the given recall (sensitivity)."
    parameter = Parameter("recall", 0, 1, example="0.95")
    stops_early = True

    def of_free_rate(self, free: Array, prevalence: Array) -> Array:
        return 1 - free


class PrecisionAtRecall(OperatingPoint):
    name = "precision_at_recall"
    meaning = "The precision where the ROC curve first reaches the given recall."
    parameter = Parameter("recall", 0, 1, example="0.8")
    stops_early = reads_prevalence = True

    def of_free_rate(self, free: Array, prevalence: Array) -> Array:
        return self.rate * prevalence / (self.rate * prevalence + free * (1 - prevalence))


roc_auc = RocAuc()
gini = Gini()
average_precision = AveragePrecision()
partial_auc = PartialAuc()
ks = KolmogorovSmirnov()
equal_error_rate = EqualErrorRate()
recall_at_specificity = RecallAtSpecificity()
specificity_at_recall = SpecificityAtRecall()
precision_at_recall = PrecisionAtRecall()
