"""The metrics that read scores as probabilities."""

import math
from collections.abc import Sequence

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.counts import THRESHOLD, net_benefit
from fourfold.metrics.metric import HIGHER, LOWER, Family
from fourfold.metrics.spans import Influence, ScoreMetric, Sides, Span, Summands, Terms

# The log loss of the surest mistake that a float can tell from certainty
SUREST = 53 * math.log(2)


def probabilities_of(span: Span) -> Array:
    return span.score_type.probabilities(span.scores)


def flipped_means(span: Span, sides: Sides) -> Array:
    """The span's part in the mean of the negatives were they positive, and of the positives were they negative."""
    were_positive = span.groups.dot(span.negatives, sides[0]) / span.all_negatives
    were_negative = span.groups.dot(span.positives, sides[1]) / span.all_positives
    return np.array([were_positive, were_negative])


class MeanLoss(ScoreMetric):
    of_probabilities = True
    needs_order = False
    better = LOWER
    main = over_classes = True

    def losses(self, probabilities: Array) -> tuple[Array, Array]:
        """The loss of a positive and of a negative row at each probability."""
        raise NotImplementedError

    def losses_of_logits(self, logits: Array) -> tuple[Array, Array]:
        return self.losses(ScoreType.LOGIT.probabilities(logits))

    def losses_of(self, scores: Array, score_type: ScoreType) -> tuple[Array, Array]:
        scores = scores.astype(np.float64, copy=False)
        return self.losses_of_logits(scores) if score_type is ScoreType.LOGIT else self.losses(scores)

    def _losses(self, span: Span) -> tuple[Sides, Array]:
        """Of each block's rows, and their total."""

        def total(losses: Sides) -> Array:
            return span.groups.dot(span.positives, losses[0]) + span.groups.dot(span.negatives, losses[1])

        losses = self.losses_of(span.scores, span.score_type)
        if not np.isnan(found := total(losses)).any():
            return losses, found
        # An infinite loss counts only where some row incurs it.
        positive, negative = (
            np.where(np.isinf(each) & (mass == 0), SUREST, each)
            for each, mass in zip(losses, span.masses, strict=True)
        )
        return (positive, negative), total((positive, negative))

    def terms(self, span: Span) -> Terms:
        return span.once(self._losses)[1], span.whole

    def combine(self, terms: Array) -> Array:
        return terms[:, 0].sum(axis=0) / terms[0, 1]

    def bases(self, span: Span) -> Sides:
        return span.once(self._losses)[0]

    def flipped(self, span: Span) -> Array:
        return flipped_means(span, self.bases(span))

    def mistakes(
        self, value: Array, terms: Array, weights: Array, prevalence: Array, flipped: Array
    ) -> Sequence[Array]:
        return [*(flipped - value) * weights / (1 + weights)]

    def summands(self, truth: Array, scores: Array, score_type: ScoreType) -> Summands | None:
        losses = np.where(truth, *self.losses_of(scores, score_type))
        return Summands(np.zeros(len(truth), np.int64), 1, losses) if np.isfinite(losses).all() else None

    def influence(self, span: Span, terms: Array) -> Influence:
        offset, slope = -self.combine(terms) / span.whole, 1 / span.whole
        return Influence((offset, offset), (slope, slope))

    def no_skill(self, prevalence: Array) -> Array:
        with np.errstate(all="ignore"):
            of_positive, of_negative = self.losses(prevalence)
            mean = prevalence * of_positive + (1 - prevalence) * of_negative
        return np.where((prevalence > 0) & (prevalence < 1), mean, 0.0)


class LogLoss(MeanLoss):
    name = "log_loss"
    meaning = "The mean of -log(the probability given to the true class); confident mistakes cost most."
    infinite_when = "some row gives its true class a probability of exactly 0"
    bounds = (0.0, math.inf)

    def losses(self, probabilities: Array) -> tuple[Array, Array]:
        # This gives back what the subtraction rounds away, as log1p does, in half its time.
        rest = 1 - probabilities
        return -np.log(probabilities), probabilities - (1 - rest) - np.log(rest)

    def losses_of_logits(self, logits: Array) -> tuple[Array, Array]:
        # A logit of 40 is a probability of 1 to a float, and still has a finite loss.
        return np.logaddexp(0, -logits), np.logaddexp(0, logits)


class Brier(MeanLoss):
    name = "brier"
    meaning = "The mean squared gap between the probability and the outcome."

    def losses(self, probabilities: Array) -> tuple[Array, Array]:
        return np.square(1 - probabilities), np.square(probabilities)


class NetBenefitAt(MeanLoss):
    """`net_benefit(0.05)` has a threshold of its own, and so no use for the report's table."""

    name, meaning, bounds = net_benefit.name, net_benefit.meaning, net_benefit.bounds
    better = HIGHER
    parameter = THRESHOLD._replace(example="0.05")

    def losses_of(self, scores: Array, score_type: ScoreType) -> tuple[Array, Array]:
        least = score_type.at_probabilities(np.array([float(self.argument)]))
        called = 1.0 * (scores >= _rounded(least, scores)[0])
        return called, -called * self.argument / (1 - self.argument)

    def mistakes(
        self, value: Array, terms: Array, weights: Array, prevalence: Array, flipped: Array
    ) -> Sequence[Array]:
        """One more positive, or negative, that is flagged."""
        worths = (1, -self.argument / (1 - self.argument))
        return [(worth - value) * own / (1 + own) for worth, own in zip(worths, weights, strict=True)]

    def no_skill(self, prevalence: Array) -> Array:
        """Treating everyone or no one, whichever is better."""
        return np.maximum(net_benefit.formula(prevalence, 1 - prevalence, 0, 0, self.argument), 0)


def bin_edges(bins: int) -> Array:
    """The inner edges of equal bins over [0, 1]."""
    return np.arange(1, bins) / bins


def _rounded(edges: Array, scores: Array) -> Array:
    """Like a threshold, an edge is rounded to the scores' dtype, and belongs to the bin above."""
    return edges.astype(scores.dtype) if scores.dtype.kind == "f" else edges


def find_bins(scores: Array, edges: Array) -> Array:
    """The bins of scores in any order."""
    return np.searchsorted(_rounded(edges, scores), scores, side="right")


def bin_sizes(span: Span, edges: Array) -> Array:
    """How many blocks each bin has, group after group, from the highest bin down. `edges` are scores."""
    if span.groups.shape:
        scores = span.scores.astype(float, copy=False)
        limits = _rounded(edges, span.scores)[::-1].astype(float)
        ends = kernels.count_leading(scores, span.groups.starts, limits, True)
        return np.diff(ends, prepend=0, append=span.groups.sizes(len(scores))[:, None]).reshape(-1)
    rising = span.scores[::-1]
    bounds = np.concatenate([[0], rising.searchsorted(_rounded(edges, rising)), [len(rising)]])
    return (bounds[1:] - bounds[:-1])[::-1]


def bin_sums(span: Span, edges: Array, *amounts: Array, sizes: Array | None = None) -> Array:
    """By array of the blocks' amounts, by group and by bin."""
    sizes = bin_sizes(span, edges) if sizes is None else sizes
    sums, filled = np.zeros((len(amounts), len(sizes))), sizes > 0
    starts = (sizes.cumsum() - sizes)[filled]
    sums[:, filled] = [np.add.reduceat(own, starts) for own in amounts]
    return sums.reshape(len(amounts), *span.groups.shape, -1)[..., ::-1]


def bin_totals(span: Span, edges: Array, sizes: Array | None = None) -> Array:
    """Three rows: each bin's share of the mass, of positives, and of the positives that its scores expect."""
    mass = span.positives + span.negatives
    sums = bin_sums(span, edges, mass, span.positives, mass * span.once(probabilities_of), sizes=sizes)
    return sums / span.whole[..., None]


class CalibrationGap(ScoreMetric):
    of_probabilities = True
    better = LOWER
    ideal = 0
    chance = 0.0

    def mistakes(
        self, value: Array, terms: Array, weights: Array, prevalence: Array, flipped: Array
    ) -> Sequence[Array]:
        return [*(1 - value) * weights / (1 + weights)]


class CalibrationError(CalibrationGap):
    name = "calibration_error"
    meaning = "The mean gap between predicted and observed rates, over ten equal bins of probability."
    family = Family.BINNED_GAP
    fine_print = "The calibration error used ten bins of equal width."
    EDGES = bin_edges(10)

    def _sizes(self, span: Span) -> Array:
        return bin_sizes(span, span.score_type.at_probabilities(self.EDGES))

    def terms(self, span: Span) -> Terms:
        return bin_totals(span, self.EDGES, span.once(self._sizes)).swapaxes(1, -1)

    def detail(self, terms: Array) -> Array:
        """The `bin_totals`."""
        return terms.sum(axis=0).T.swapaxes(-2, -1)

    def _gaps(self, terms: Array) -> Array:
        return (terms[:, 1] - terms[:, 2]).sum(axis=0)

    def combine(self, terms: Array) -> Array:
        return np.abs(self._gaps(terms)).sum(axis=0)

    def _only_bin(self, span: Span) -> int | None:
        """Most spans of a long ranking lie in one bin."""
        filled = np.flatnonzero(span.once(self._sizes))
        return None if span.groups.shape or len(filled) > 1 else len(self.EDGES) - int(filled[0])

    def bases(self, span: Span) -> Sides | None:
        return None if self._only_bin(span) is None else (span.once(probabilities_of),) * 2

    def influence(self, span: Span, terms: Array) -> Influence:
        by_bin = np.where(self._gaps(terms) < 0, -1.0, 1.0) / span.whole
        offset = -self.combine(terms) / span.whole
        if (only := self._only_bin(span)) is not None:
            return Influence((offset + by_bin[only], offset), (-by_bin[only], -by_bin[only]))
        signs = by_bin[::-1].T.reshape(-1).repeat(span.once(self._sizes))
        of_negative = span.each(offset) - span.once(probabilities_of) * signs
        return Influence(bases=(of_negative + signs, of_negative))

    def summands(self, truth: Array, scores: Array, score_type: ScoreType) -> Summands:
        bins = find_bins(scores, score_type.at_probabilities(self.EDGES))
        return Summands(bins, len(self.EDGES) + 1, truth - score_type.probabilities(scores))


log_loss = LogLoss()
brier = Brier()
calibration_error = CalibrationError()
