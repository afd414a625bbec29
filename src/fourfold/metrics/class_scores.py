"""The metrics that read a whole row of scores, with one score for each class."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import dot
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics import probabilities, ranks
from fourfold.metrics.classes import whole_metric
from fourfold.metrics.metric import Family, Metric, Parameter


class RowMetric(Metric):
    """The mean of a number that each row gives alone, so sums of parts add up."""

    family = Family.BOUNDED
    of_scores = main = True

    def of_rows(self, truth: Array, scores: Array, score_type: ScoreType) -> Array:
        """From each row's class, as an index among the columns."""
        raise NotImplementedError

    def no_skill(self, prevalences: Array) -> Array:
        """What a model scores that gives every row the classes' prevalences."""
        raise NotImplementedError


def _own(truth: Array, scores: Array) -> Array:
    return scores[np.arange(len(truth)), truth].astype(np.float64)


class RowLogLoss(RowMetric):
    name, meaning = probabilities.log_loss.name, probabilities.log_loss.meaning
    bounds, better = probabilities.log_loss.bounds, probabilities.log_loss.better
    family, infinite_when = Family.MEAN_LOSS, probabilities.log_loss.infinite_when
    of_probabilities = True

    def of_rows(self, truth: Array, scores: Array, score_type: ScoreType) -> Array:
        with np.errstate(divide="ignore"):
            return probabilities.log_loss.losses_of(_own(truth, scores), score_type)[0] + 0.0

    def no_skill(self, prevalences: Array) -> Array:
        return dot(prevalences, -np.log(np.where(prevalences > 0, prevalences, 1))) + 0.0


def _brier_scale(classes: int) -> float:
    # Two columns say the same thing twice. Halving gives the binary score.
    return 0.5 if classes == 2 else 1.0


class RowBrier(RowMetric):
    name = probabilities.brier.name
    meaning = "The squared gaps between the probabilities and the outcome, summed over classes."
    bounds, better = (0.0, 2.0), probabilities.brier.better
    of_probabilities = True

    def of_rows(self, truth: Array, scores: Array, score_type: ScoreType = ScoreType.UNSTATED) -> Array:
        gaps = np.array(score_type.probabilities(scores))
        gaps[np.arange(len(truth)), truth] -= 1
        return np.einsum("ij,ij->i", gaps, gaps) * _brier_scale(scores.shape[1])

    def no_skill(self, prevalences: Array) -> Array:
        return dot(prevalences, 1 - prevalences) * _brier_scale(prevalences.shape[-1])


class TopKAccuracy(RowMetric):
    name = "top_k_accuracy"
    meaning = "The share of rows whose true class is among the k highest scores."
    parameter = Parameter("k", 1, 10**9, whole=True, example="5")

    def of_rows(self, truth: Array, scores: Array, score_type: ScoreType) -> Array:
        """The chance that the true class is among the top k when ties are broken at random."""
        own = np.take_along_axis(scores, truth[:, None], axis=1)
        above, tied = np.count_nonzero(scores > own, axis=1), np.count_nonzero(scores == own, axis=1)
        return np.clip((self.argument - above) / tied, 0, 1)

    def no_skill(self, prevalences: Array) -> Array:
        return np.minimum(np.sort(prevalences)[..., -self.argument :].sum(axis=-1), 1)


log_loss, brier, top_k_accuracy = RowLogLoss(), RowBrier(), TopKAccuracy()
roc_auc_ovo = whole_metric(
    ranks.roc_auc,
    name="roc_auc_ovo",
    meaning="The mean ROC AUC over all pairs of classes (Hand and Till), whatever their prevalences.",
    by_default=False,
    family=Family.MEAN_AUC,
    test="influence",
    of_scores=True,
    undefined_when="the truth holds only one class",
)
