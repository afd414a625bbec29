"""Measures graded answers, with a row for each question. Every metric is a mean, so little is left to do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, joined, listed, option
from fourfold.inputs.groups import ONE_GROUP, Groups
from fourfold.inputs.sampling import Sampling
from fourfold.measure.memory.answers import Answers, Measured
from fourfold.measure.plans import MetricPlan, select
from fourfold.measure.record import ModelStatistics, QueryCounts
from fourfold.metrics.means import MeanMetric, Ratio
from fourfold.metrics.outcomes import ATTEMPTS, OUTCOME_METRICS, PARTIAL, OfAttempts
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.bundle import Summaries
from fourfold.uncertainty.spread import Units


@dataclass(frozen=True)
class OutcomeAnswers(Answers):
    questions: Array

    def _taken(self, rows: Array, sampling: Sampling, groups: Groups) -> tuple[Array]:
        return (self.questions[rows],)

    def _measured(self, units: Units, variances: bool, influences: bool, summaries: bool) -> Measured:
        counts = self.sampling.counts
        sizes = self.groups.sizes(self.sampling.rows) if counts is None else self.groups.total(counts)
        queries = QueryCounts(np.asarray(sizes, np.int64), np.zeros(self.groups.shape, np.int64), {})
        return Measured(ModelStatistics({}, {}, [Summaries()] * self.groups.count, queries=queries), {})

    def terms(self, metric: MeanMetric) -> Ratio:
        return metric.terms(self.questions)


def outcome_answers(inputs: Inputs, options: Options) -> list[OutcomeAnswers]:
    selection = select(OUTCOME_METRICS, {}, options)
    if not all(isinstance(metric, MeanMetric) for metric in selection.metrics.values()):
        raise InputError(
            f"Graded answers have no truth or prediction for a function to read. Give its result for each row as "
            f"{option('outcome')}, or choose among {joined([*OUTCOME_METRICS])}."
        )
    for metric in selection.of_type(OfAttempts):
        _check_attempts(metric, inputs)
    plan = MetricPlan("outcome", selection, [])
    return [OutcomeAnswers(plan, inputs.sampling, ONE_GROUP, model.scores.values) for model in inputs.models]


def _check_attempts(metric: OfAttempts, inputs: Inputs) -> None:
    def named(model: str, marked: Array) -> str:
        assert inputs.query is not None
        names = listed(map(inputs.query.value, np.flatnonzero(marked).tolist()), 5)
        return f"{counted(int(marked.sum()), 'question')}{model and f' of {model}'}: {names}"

    for model, _, scores in inputs.models:
        attempts = scores.values[:, ATTEMPTS]
        if (partial := scores.values[:, PARTIAL] > 0).any():
            raise InputError(
                f"{metric.name} needs each attempt to pass or fail, and there is partial credit for "
                f"{named(model, partial)}. Use mean, or turn the credit into 0 and 1 first."
            )
        if (few := attempts < metric.argument).any():
            fix = (
                f"Say which rows are attempts at one question, with {option('query')}."
                if attempts.max() == 1
                else f"Use a k of at most {attempts.min():,.0f}, or add attempts."
            )
            raise InputError(
                f"{metric.name} needs {metric.argument:,} attempts at each question, and there are fewer for "
                f"{named(model, few)}. {fix}"
            )
