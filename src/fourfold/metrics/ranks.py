"""The metrics that depend on the order of the scores alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.metrics.counts import NEGATIVES, POSITIVES
from fourfold.metrics.metric import LOWER, Family, Parameter
from fourfold.metrics.spans import ScoreMetric, Span, dot


def sweep(span: Span) -> tuple[float, float, float, float]:
    return kernels.sweep_table(span.positives, span.negatives, span.tp_above, span.fp_above)


class SweptMetric(ScoreMetric):
    """Its first terms are the kernels' wins, losses, precision credit and positives, so it needs no table."""

    main = True

    def of_sums(self, wins: Any, losses: Any, credit: Any, positives: Any) -> Any:
        raise NotImplementedError

    def combine(self, terms: Array) -> float:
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

    def terms(self, span: Span) -> Any:
        return span.once(sweep)

    def of_sums(self, wins: Any, losses: Any, credit: Any, positives: Any) -> Any:
        return wins / (wins + losses)

    def influence(self, span: Span, terms: Array) -> tuple[Any, Any]:
        # DeLong's placements: the share of the other class that each row is ranked correctly against.
        auc = self.combine(terms)
        per_pair = 1 / (span.all_positives * span.all_negatives)
        of_positive = (1 - auc) * span.all_negatives - span.fp + 0.5 * span.negatives
        of_negative = span.tp - 0.5 * span.positives - auc * span.all_positives
        return of_positive * per_pair, of_negative * per_pair

    def no_skill(self, prevalence: float) -> float:
        return 0.5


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

    def terms(self, span: Span) -> Any:
        _, gains, costs = span.once(_precision_slopes)
        return (*span.once(sweep), gains.sum(), costs.sum())

    def of_sums(self, wins: Any, losses: Any, credit: Any, positives: Any) -> Any:
        return credit / positives

    def influence(self, span: Span, terms: Array) -> tuple[Any, Any]:
        # A row moves the precision of its own block and of every block below it.
        precision, gains, costs = span.once(_precision_slopes)
        later_gains, later_costs = terms[span.number + 1 :, 4:].sum(axis=0)
        gain = kernels.running_total(gains, later_gains - self.combine(terms), backward=True)
        cost = kernels.running_total(costs, later_costs, backward=True)
        return (precision + gain) / span.all_positives, cost / -span.all_positives

    def no_skill(self, prevalence: float) -> float:
        return prevalence


def _inside(room: Array, width: Array) -> Array:
    """The part of each block that fits, given its width and the room left where it starts."""
    return np.where(room > 0, np.minimum(room / width, 1), 0)


class PartialAuc(ScoreMetric):
    name = "partial_auc"
    meaning = "The area under the ROC curve up to a false positive rate; at best, that rate."
    needs = (POSITIVES, NEGATIVES)
    family = Family.BOUNDED
    parameter = Parameter("max_fpr", 0, 1, "(]", example="0.1", adds_metrics=True)
    main = True

    def given(self, argument: Any) -> PartialAuc:
        chosen = super().given(argument)
        chosen.bounds = (0.0, chosen.argument)
        return chosen

    def _pieces(self, span: Span) -> tuple[Array, Array, Array, Array]:
        width = span.negatives / span.all_negatives
        room = self.argument - (span.fp - span.negatives) / span.all_negatives
        inside = _inside(room, width)
        height = (span.tp - span.positives * (1 - inside / 2)) / span.all_positives
        return inside, width, room, height

    def terms(self, span: Span) -> Any:
        inside, width, _, height = self._pieces(span)
        return dot(inside * width, height), dot(inside, span.positives) / span.all_positives

    def combine(self, terms: Array) -> float:
        return terms[:, 0].sum()

    def influence(self, span: Span, terms: Array) -> tuple[Any, Any]:
        area, top = terms.sum(axis=0)
        inside, width, room, height = self._pieces(span)
        of_positive = inside * (room - inside * width / 2)
        of_negative = inside * (height - top) + self.argument * top
        return (of_positive - area) / span.all_positives, (of_negative - area) / span.all_negatives

    def no_skill(self, prevalence: float) -> float:
        return self.argument**2 / 2

    def standardized(self, area: float) -> float:
        """McClish's rescaling, on which guessing scores 0.5 and a perfect ranking 1."""
        chance = self.no_skill(0.5)
        return (1 + (area - chance) / (self.argument - chance)) / 2


def _first_widest(gaps: Array) -> Any:
    """Of gaps that differ by rounding alone it takes the first, however the table is cut into spans."""
    widths = np.abs(gaps)
    return (widths >= widths.max() - 1e-13).argmax()


class KolmogorovSmirnov(ScoreMetric):
    name = "ks"
    meaning = "The widest gap between the two classes' score distributions (Kolmogorov-Smirnov)."
    family = Family.WIDEST_GAP
    flatters = True
    needs = (POSITIVES, NEGATIVES)

    def terms(self, span: Span) -> Any:
        widest = _first_widest(span.tp / span.all_positives - span.fp / span.all_negatives)
        return span.tp[widest] / span.all_positives, span.fp[widest] / span.all_negatives, widest

    def combine(self, terms: Array) -> float:
        return np.abs(terms[:, 0] - terms[:, 1]).max()

    def influence(self, span: Span, terms: Array) -> tuple[Any, Any]:
        holder = _first_widest(terms[:, 0] - terms[:, 1])
        tpr, fpr, block = terms[holder]
        above = np.arange(len(span.scores)) <= block if span.number == holder else float(span.number < holder)
        sign = 1 if tpr >= fpr else -1
        return sign * (above - tpr) / span.all_positives, sign * (fpr - above) / span.all_negatives

    def no_skill(self, prevalence: float) -> float:
        return 0.0


class EqualErrorRate(ScoreMetric):
    name = "equal_error_rate"
    meaning = "The error rate where false positive and false negative rates are equal."
    family = Family.BOUNDED
    needs = (POSITIVES, NEGATIVES)
    better = LOWER
    # The ROC curve's slope is read between the points where the two rates differ by this much.
    WINDOW = 0.05

    def _above(self, span: Span, gap: float) -> Any:
        """The part of each block that lies above the point where FNR - FPR falls to `gap`."""
        point, start = 1 - gap, _distance(span, span.tp_above, span.fp_above)
        if not start < point <= _distance(span, span.tp[-1], span.fp[-1]):
            return float(start < point)
        ends, shares = span.once(_distances), np.zeros(len(span.scores))
        block = ends.searchsorted(point)
        before = ends[block - 1] if block else start
        shares[:block], shares[block] = 1, (point - before) / (ends[block] - before)
        return shares

    def terms(self, span: Span) -> Any:
        window = self._above(span, -self.WINDOW) - self._above(span, self.WINDOW)
        return (
            _part(self._above(span, 0), span.negatives) / span.all_negatives,
            _part(window, span.positives) / span.all_positives,
        )

    def combine(self, terms: Array) -> float:
        rate, rise = terms.sum(axis=0)
        return np.nan if np.isnan(rise) else rate

    def influence(self, span: Span, terms: Array) -> tuple[Any, Any]:
        rate, rise = terms.sum(axis=0)
        steepness, above = rise / (2 * self.WINDOW), self._above(span, 0)
        return (
            (1 - steepness) * (1 - above - rate) / span.all_positives,
            steepness * (above - rate) / span.all_negatives,
        )

    def no_skill(self, prevalence: float) -> float:
        return 0.5


def _part(shares: Any, masses: Array) -> Any:
    return dot(shares, masses) if np.ndim(shares) else shares * masses.sum()


def _distance(span: Span, tp: Any, fp: Any) -> Any:
    """TPR + FPR, which rises from 0 to 2 along the ROC curve."""
    return tp / span.all_positives + fp / span.all_negatives


def _distances(span: Span) -> Array:
    return _distance(span, span.tp, span.fp)


roc_auc = RocAuc()
average_precision = AveragePrecision()
partial_auc = PartialAuc()
ks = KolmogorovSmirnov()
equal_error_rate = EqualErrorRate()
