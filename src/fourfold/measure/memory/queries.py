"""Measures ranked lists and graded answers. Each metric is a mean over the queries or the questions."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, joined, listed, option
from fourfold.inputs.classes import Relevance
from fourfold.inputs.groups import ONE_GROUP, Groups, group_numbers, one_of_each
from fourfold.inputs.sampling import Sampling
from fourfold.measure.memory.answers import Answers, Measured, measure_mean
from fourfold.measure.plans import MetricPlan, select
from fourfold.measure.record import ModelStatistics, QueryCounts
from fourfold.metrics.means import ATTEMPTS, OUTCOME_METRICS, PARTIAL, MeanMetric, OfAttempts, Ratio
from fourfold.metrics.queries import QueryMetric
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.query_lists import QueryLists, Weighing, clusters_of_queries
from fourfold.uncertainty.spread import Units


@dataclass(frozen=True)
class QueryAnswers(Answers):
    relevance: Relevance
    scores: Array
    queries: Array  # numbered from 0 with no gap. A query that lies in several groups is a new one in each.
    weighing: Weighing  # of all the rows

    def _taken(self, rows: Array, sampling: Sampling, groups: Groups) -> tuple[object, ...]:
        queries = group_numbers(groups.flat(self.queries[rows], len(self.queries)))[0]
        return self.relevance.take(rows), self.scores[rows], queries, self.weighing

    def without(self, unreturned: Array) -> Self:
        """Of a model that returned only the other rows."""
        missed = int(self.relevance.flags[unreturned].sum())
        were = counted(missed, "relevant row was", "relevant rows were")
        said = (
            f"{were} not returned, and count{'s' * (missed == 1)} against recall, average precision and nDCG. "
            "grouped_auc and the no-skill values use returned rows only."
        )
        plan = self.plan._replace(notes=[*self.plan.notes, *[said] * (missed > 0)])
        return replace(self, plan=plan, relevance=self.relevance._replace(returned=~unreturned))

    def _lists(self) -> QueryLists:
        return QueryLists.of_part(self.relevance, self.scores, self.queries, self.sampling, self.weighing)

    def units(self) -> Units:
        clusters = self.sampling.clusters
        clusters = None if clusters is None else clusters_of_queries(clusters, self.queries)
        groups = ONE_GROUP if self.groups is ONE_GROUP else self.groups.of_parts(one_of_each(self.queries))
        return Units(Sampling(int(self.queries.max()) + 1, None, None, clusters, *self.sampling[4:]), groups)

    def _measured(self, units: Units, variances: bool, influences: bool, summaries: bool) -> Measured:
        lists, groups = self._lists(), units.groups
        counts = QueryCounts(np.asarray(units.mass), groups.total(lists.empty), {})
        found = Measured(ModelStatistics({}, {}, [Summaries()] * groups.count, queries=counts), {})
        for metric in self.plan.selection.of_type(QueryMetric):
            terms = lists.terms(metric)
            (_, spread, own), totals = measure_mean(terms, units), lists.totals(metric, terms, groups)
            found.with_metric(metric.name, totals.statistic(metric, spread), own)
            counts.skipped[metric.name] = totals.skipped
        return found

    def terms(self, metric: MeanMetric) -> Ratio:
        return self._lists().terms(cast(QueryMetric, metric))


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
