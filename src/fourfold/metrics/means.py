"""Metrics that are the mean of what each row gives alone, as those of graded answers are, or a ratio of two."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.inputs.groups import ONE_GROUP, Groups
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.metric import Metric, Parameter, by_name


class Ratio(NamedTuple):
    """Each row's part in a numerator and in a denominator. Those of any rows add, in memory, on disk or on Spark."""

    amounts: Array
    denominators: Array | None = None  # None where all are 1

    @classmethod
    def of_defined(cls, values: Array) -> Ratio:
        """The mean of the values that are not NaN."""
        gaps = np.isnan(values)
        return cls(np.where(gaps, 0, values), ~gaps * 1.0) if gaps.any() else cls(values)

    def linearized(self, masses: Array | None, groups: Groups = ONE_GROUP) -> Linearized:
        """Its `trials` are the mean denominator."""
        amounts, denominators = self

        def mean_of(values: Array) -> Array:
            if masses is None:
                return groups.total(values) / groups.sizes(len(values))
            # A power of two keeps the products in range. An infinite amount counts only where some row incurs it.
            scaled = np.ldexp(masses, groups.each(-np.frexp(groups.total(masses))[1]))
            return groups.total(np.where(scaled > 0, values, 0) * scaled) / groups.total(scaled)

        with np.errstate(all="ignore"):
            if denominators is None:
                value = mean_of(amounts)
                return Linearized(value, amounts - groups.each(value))
            size = mean_of(denominators)
            value = mean_of(amounts) / size
            # With no denominator there is no value, and no row moves it.
            centre, per_size = np.where(size > 0, [value, 1 / size], 0)
            influence = (amounts - groups.each(centre) * denominators) * groups.each(per_size)
            return Linearized(value, influence, size)


class Linearized(NamedTuple):
    """A metric's value in each group, and how the entries move it."""

    value: Array
    influence: Array  # for each entry, the value's derivative by that entry's share of the mass
    # Seen as a proportion of its range, the metric rests on this many trials for each independent row.
    trials: Array | float = 1.0


class Predictions(NamedTuple):
    """One model's answers. Of two classes the labels are 0 and 1; of many, indexes into `classes` or a matrix."""

    truth: Array
    predicted: Array | None
    scores: Array | None
    score_type: ScoreType
    classes: Sequence[Label] = ()  # with any invalid answers after them
    columns: Mapping[str, Array] = {}


class MeanMetric(Metric):
    """Its terms are all that it defines. The value, its variance and its pairing follow, at every scale."""

    among: str | None = None  # of two weighted classes: the cells whose rows enter its denominator

    def terms(self, rows: Any) -> Ratio:
        """Of some `Predictions` or, for a metric of queries, of their lists."""
        raise NotImplementedError

    def checked(self, value: Array) -> Array:
        """Rounding must not take it out of its range."""
        return np.clip(value, *self.bounds)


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


OUTCOME_METRICS = by_name(MeanOutcome(), PassAtK(), PassAllK())
