"""The metrics of graded answers: one value for each question from its attempts, then their mean."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.means import MeanMetric, Ratio
from fourfold.metrics.metric import Parameter

# What is kept of each question: how many attempts it had, their total credit, and how many earned only a part
ATTEMPTS, CREDIT, PARTIAL = range(3)


class MeanOutcome(MeanMetric):
    name = "mean"
    meaning = "The share of attempts that pass, or their mean credit. Each question counts once."
    fine_print = "Any repeated attempts were averaged within their question first."
    main = True

    def terms(self, questions: Array) -> Ratio:
        return Ratio(questions[:, CREDIT] / questions[:, ATTEMPTS])


class OfAttempts(MeanMetric):
    """Unbiased: it is the mean over every choice of k of a question's attempts."""

    parameter = Parameter("k", 1, 2**31, whole=True, example="2", adds_metrics=True)
    fine_print = "Chances for k attempts are means over every choice of k of a question's attempts."
    main = True

    def all_among(self, some: Array, attempts: Array) -> Array:
        """C(some, k) / C(attempts, k), without the factorials, which overflow."""
        chance = np.ones(len(some))
        for drawn in range(self.argument):
            chance *= np.maximum(some - drawn, 0) / (attempts - drawn)
        return chance


class PassAtK(OfAttempts):
    name = "pass_at_k"
    meaning = "The chance that at least one of k attempts at a question passes (pass@k)."

    def terms(self, questions: Array) -> Ratio:
        attempts = questions[:, ATTEMPTS]
        return Ratio(1 - self.all_among(attempts - questions[:, CREDIT], attempts))


class PassAllK(OfAttempts):
    name = "pass_all_k"
    meaning = "The chance that all of k attempts at a question pass (pass^k)."

    def terms(self, questions: Array) -> Ratio:
        return Ratio(self.all_among(questions[:, CREDIT], questions[:, ATTEMPTS]))


OUTCOME_METRICS = {metric.name: metric for metric in (MeanOutcome(), PassAtK(), PassAllK())}
