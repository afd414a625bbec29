"""The metrics of a model's answers as such: how often it gives one, and how well it knows when it is right."""

from __future__ import annotations

import math
from functools import partial

from fourfold.arrays import Array
from fourfold.metrics import probabilities, ranks
from fourfold.metrics.classes import WHOLE_METRICS
from fourfold.metrics.metric import NEITHER, Metric
from fourfold.metrics.spans import ScoreMetric


class TopLabelMetric(Metric):
    """A binary metric, where the right answers are the positives and the score is the answer's probability."""

    of_scores = of_probabilities = main = True
    binary: ScoreMetric


def _top_label(binary: ScoreMetric, **declared: str | bool) -> TopLabelMetric:
    shared = {field: getattr(binary, field) for field in ("family", "bounds", "better", "flatters")}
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


def _unknown(prevalences: Array) -> float:
    return math.nan


answer_rate = WHOLE_METRICS["accuracy"].variant(
    name="answer_rate",
    meaning="The share of rows that the model answered. The other metrics are of those rows.",
    better=NEITHER,
    no_skill=partial(_unknown),
)
