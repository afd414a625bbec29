"""The metrics that read a row's score for each class, and those of a model's answers as such."""

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import dot
from fourfold.metrics import counts, probabilities, ranks
from fourfold.metrics.classes import WHOLE_METRICS, whole_metric
from fourfold.metrics.means import MeanMetric, Predictions, Ratio
from fourfold.metrics.metric import NEITHER, Metric, Parameter
from fourfold.metrics.spans import ScoreMetric


class RowLogLoss(MeanMetric):
    name, meaning = probabilities.log_loss.name, probabilities.log_loss.meaning
    bounds, better = probabilities.log_loss.bounds, probabilities.log_loss.better
    infinite_when = probabilities.log_loss.infinite_when
    of_scores = of_probabilities = main = True

    def terms(self, rows: Predictions) -> Ratio:
        own = np.asarray(rows.scores)[np.arange(len(rows.truth)), rows.truth]
        with np.errstate(divide="ignore"):
            return Ratio(probabilities.log_loss.losses_of(own, rows.score_type)[0] + 0.0)

    def extremes(self, value: Array) -> tuple[float, Array]:
        """A typical row would cost at least this much if it were of another class."""
        return 0.0, -np.log(-np.expm1(-value))

    def no_skill(self, prevalences: Array) -> Array:
        return dot(prevalences, -np.log(np.where(prevalences > 0, prevalences, 1))) + 0.0


def _brier_scale(classes: int) -> float:
    # Two columns say the same thing twice. Halving gives the binary score.
    return 0.5 if classes == 2 else 1.0


class RowBrier(MeanMetric):
    name = probabilities.brier.name
    meaning = "The squared gaps between the probabilities and the outcome, summed over classes."
    bounds, better = (0.0, 2.0), probabilities.brier.better
    of_scores = of_probabilities = main = True

    def terms(self, rows: Predictions) -> Ratio:
        gaps = np.array(rows.score_type.probabilities(np.asarray(rows.scores)))
        gaps[np.arange(len(gaps)), rows.truth] -= 1
        return Ratio(np.einsum("ij,ij->i", gaps, gaps) * _brier_scale(gaps.shape[1]))

    def no_skill(self, prevalences: Array) -> Array:
        return dot(prevalences, 1 - prevalences) * _brier_scale(prevalences.shape[-1])


class TopKAccuracy(MeanMetric):
    name = "top_k_accuracy"
    meaning = "The share of rows whose true class is among the k highest scores."
    parameter = Parameter("k", 1, 10**9, whole=True, example="5")
    of_scores = main = True

    def terms(self, rows: Predictions) -> Ratio:
        """The chance that the true class is among the top k when ties are broken at random."""
        scores = np.asarray(rows.scores)
        own = np.take_along_axis(scores, rows.truth[:, None], axis=1)
        above, tied = np.count_nonzero(scores > own, axis=1), np.count_nonzero(scores == own, axis=1)
        return Ratio(np.clip((self.argument - above) / tied, 0, 1))

    def no_skill(self, prevalences: Array) -> Array:
        return np.minimum(np.sort(prevalences)[..., -self.argument :].sum(axis=-1), 1)


roc_auc_ovo = whole_metric(
    ranks.roc_auc,
    name="roc_auc_ovo",
    meaning="The mean ROC AUC over all pairs of classes (Hand and Till), whatever their prevalences.",
    by_default=False,
    test="influence",
    of_scores=True,
    undefined_when="the truth holds only one class",
)


log_loss, brier, top_k_accuracy = RowLogLoss(), RowBrier(), TopKAccuracy()


class TopLabelMetric(Metric):
    """A binary metric, where the right answers are the positives and the score is the answer's probability."""

    of_scores = of_probabilities = main = True
    binary: ScoreMetric


def _top_label(binary: ScoreMetric, **declared: str | bool) -> TopLabelMetric:
    shared = {field: getattr(binary, field) for field in ("family", "test", "bounds", "better", "flatters")}
    return TopLabelMetric().variant(binary=binary, **shared, **declared)


calibration_error = _top_label(
    probabilities.calibration_error,
    name=probabilities.calibration_error.name,
    meaning="The mean gap between the confidence in an answer and how often it is right, over ten equal bins.",
)
confidence_auc = _top_label(
    ranks.roc_auc,
    name="confidence_auc",
    meaning="The chance that a right answer is given with more confidence than a wrong one.",
    undefined_when="the answers are all right or all wrong",
    by_default=False,
)


answer_rate = whole_metric(
    counts.accuracy,
    name="answer_rate",
    meaning="The share of rows that the model answered. The other metrics are of those rows.",
    better=NEITHER,
    of_matrix=WHOLE_METRICS["accuracy"].of_matrix,
)
