"""The metrics that read a whole row of scores, with one score for each class."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics import probabilities, ranks
from fourfold.metrics.classes import WholeMetric, top_k_credit, whole_metric
from fourfold.metrics.metric import Parameter
from fourfold.metrics.spans import dot


class RowMetric(WholeMetric):
    """The mean of a number that each row gives alone, so sums of parts add up."""

    of_probabilities = False
    main = True

    def of_rows(self, truth: Array, scores: Array) -> Array:
        """From each row's class, as an index among the columns."""
        raise NotImplementedError

    def no_skill(self, prevalences: Array) -> float:
        """What a model scores that gives every row the classes' prevalences."""
        raise NotImplementedError


def _own(truth: Array, scores: Array) -> Array:
    return scores[np.arange(len(truth)), truth].astype(np.float64)


class LogLoss(RowMetric):
    name, meaning = probabilities.log_loss.name, probabilities.log_loss.meaning
    bounds, better = probabilities.log_loss.bounds, probabilities.log_loss.better
    of_probabilities = True

    def of_rows(self, truth: Array, scores: Array) -> Array:
        with np.errstate(divide="ignore"):
            return probabilities.log_loss.losses(_own(truth, scores))[0] + 0.0

    def no_skill(self, prevalences: Array) -> float:
        seen = prevalences[prevalences > 0]
        return float(dot(seen, -np.log(seen))) + 0.0


def _brier_scale(classes: int) -> float:
    # Two columns say the same thing twice. Halving gives the binary score.
    return 0.5 if classes == 2 else 1.0


class Brier(RowMetric):
    name = probabilities.brier.name
    meaning = "The squared gaps between the probabilities and the outcome, summed over classes."
    bounds, better = (0.0, 2.0), probabilities.brier.better
    of_probabilities = True

    def of_rows(self, truth: Array, scores: Array) -> Array:
        gaps = scores.astype(np.float64)
        gaps[np.arange(len(truth)), truth] -= 1
        return np.einsum("ij,ij->i", gaps, gaps) * _brier_scale(scores.shape[1])

    def no_skill(self, prevalences: Array) -> float:
        return float(dot(prevalences, 1 - prevalences)) * _brier_scale(len(prevalences))


class TopKAccuracy(RowMetric):
    name = "top_k_accuracy"
    meaning = "The share of rows whose true class is among the k highest scores."
    parameter = Parameter("k", 1, 10**9, whole=True, example="5")

    def of_rows(self, truth: Array, scores: Array) -> Array:
        return top_k_credit(truth, scores, self.argument)

    def no_skill(self, prevalences: Array) -> float:
        return min(float(np.sort(prevalences)[-self.argument :].sum()), 1.0)


log_loss, brier, top_k_accuracy = LogLoss(), Brier(), TopKAccuracy()
roc_auc_ovo = whole_metric(
    ranks.roc_auc,
    name="roc_auc_ovo",
    meaning="The mean ROC AUC over all pairs of classes (Hand and Till), whatever their prevalences.",
    by_default=False,
    reason="the truth holds only one class",
)
