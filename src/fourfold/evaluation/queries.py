"""The task of ranking results for queries. Its entries, and so the units of its intervals, are the queries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold.analysis.estimates import Estimate, estimates_of
from fourfold.arrays import Array
from fourfold.errors import InputError, counted, joined, option
from fourfold.evaluation.binary_notes import FEW_UNITS, undefined_notes
from fourfold.evaluation.task import Summaries, Task
from fourfold.inputs.containers import as_column
from fourfold.inputs.keys import group_numbers, group_rows
from fourfold.inputs.numbers import as_numbers
from fourfold.inputs.relevance import Relevance, read_relevance
from fourfold.inputs.sampling import Sampling
from fourfold.measure.columns import Inputs
from fourfold.measure.selection import OwnMetric, Selection, select
from fourfold.metrics.queries import QUERY_METRICS, FbetaAtK, PerQuery, QueryMetric
from fourfold.options import Interval, Options
from fourfold.summaries.query_lists import QueryLists, of_each_query, why_no_positions
from fourfold.uncertainty.proportions import equivalent_size, wilson

DEFAULT_K = 10


class QueryRows(NamedTuple):
    relevance: Relevance
    scores: Array
    queries: Array  # numbered from 0 with no gap
    sampling: Sampling


def clusters_of_queries(clusters: Array, queries: Array) -> Array:
    if (shared := of_each_query(clusters, queries)) is None:
        raise InputError(
            f"Some query has rows in two clusters. With {option('query')}, {option('cluster')} groups whole "
            "queries, such as those of one user."
        )
    return shared


def bessel_factor(units: float) -> float:
    """Makes a variance divide by n - 1."""
    return units / max(units - 1, 0.5)


class QueryTask(Task):
    kind = "query"
    sampling: Sampling

    def __init__(
        self,
        selection: Selection,
        rows: int,
        sampling: Sampling,
        measured: dict[str, PerQuery],
        no_skill_values: dict[str, float],
        source: QueryRows | None = None,
    ) -> None:
        self.selection, self.rows, self.sampling = selection, rows, sampling
        self.measured, self.no_skill_values, self.source = measured, no_skill_values, source

    @classmethod
    def of_rows(cls, selection: Selection, source: QueryRows) -> Self:
        lists, rows = QueryLists.of_rows(*source), source.sampling
        clusters = None if rows.clusters is None else clusters_of_queries(rows.clusters, source.queries)
        metrics = {
            name: metric for name, metric in selection.metrics.items() if isinstance(metric, QueryMetric)
        }
        return cls(
            selection,
            rows.rows,
            Sampling(len(lists.lists.starts), None, None, clusters, rows.cluster_names),
            {name: lists.measure(metric) for name, metric in metrics.items()},
            {name: lists.no_skill(metric) for name, metric in metrics.items()},
            source,
        )

    @classmethod
    def estimates(
        cls, tasks: Sequence[Self], level: float, interval: Interval | None
    ) -> list[dict[str, Estimate]]:
        return [{name: task._estimate(name, level, interval) for name in task.measured} for task in tasks]

    def _estimate(self, name: str, level: float, interval: Interval | None) -> Estimate:
        value, limits = np.array([self.measured[name].mean()]), None
        if interval is not None:
            with np.errstate(all="ignore"):
                size = equivalent_size(value, self.variance(name), np.float64(self.units(name)))
                limits = (*wilson(value, size, level), "score")
        return estimates_of(value, limits, self.no_skill_values[name])[0]

    def variance(self, name: str) -> float:
        return self.sampling.variance(self.influence(name))

    def skipped(self) -> dict[str, int]:
        return {name: int((each.weights == 0).sum()) for name, each in self.measured.items()}

    def notes(self, estimates: dict[str, Estimate]) -> list[str]:
        groups: dict[tuple[int, str], list[str]] = {}
        for name, count in self.skipped().items():
            if 0 < count < self.sampling.rows:
                groups.setdefault((count, QUERY_METRICS[name].skips), []).append(name)
        found = [
            f"{joined(names)} skip{'s' * (len(names) == 1)} {count:,} of {self.sampling.rows:,} queries, "
            f"for having {why}."
            for (count, why), names in groups.items()
        ]
        fewest = min(
            (round(self.units(name)) for name, each in estimates.items() if each.method), default=FEW_UNITS
        )
        if fewest < FEW_UNITS:
            units = counted(fewest, "cluster") if self.clustered else counted(fewest, "query", "queries")
            found.append(f"With the equivalent of only {units}, the intervals are wide and approximate.")
        return found + undefined_notes(self.metrics, estimates, {})

    def summaries(self) -> Summaries:
        return Summaries()

    def details(self) -> dict[str, Any]:
        k = next(
            (
                metric.argument
                for metric in self.metrics.values()
                if metric.parameter and metric.parameter.name == "k"
            ),
            None,
        )
        return {"queries": self.sampling.rows, "skipped_queries": self.skipped(), "k": k}

    def take(self, rows: Array) -> Self:
        assert self.source is not None
        relevance, scores, queries, sampling = self.source
        taken = QueryRows(
            relevance.take(rows), scores[rows], group_numbers(queries[rows])[0], sampling.take(rows)
        )
        return self.of_rows(self.selection, taken)

    def resampled(self, sampling: Sampling) -> Self:
        return type(self)(self.selection, self.rows, sampling, self.measured, self.no_skill_values)

    def values(self, names: Sequence[str]) -> list[float]:
        return [self.measured[name].mean(self.sampling.counts) for name in names]

    def influence(self, name: str) -> Array:
        values, weights = each = self.measured[name]
        return weights * (values - each.mean()) / weights.mean() * np.sqrt(bessel_factor(self.units(name)))

    def units(self, name: str) -> float:
        return self.sampling.effective_size(self.measured[name].weights)

    def mass(self, name: str) -> float:
        return float(self.measured[name].weights.sum())

    def watched(self) -> list[str]:
        return ["ndcg_at_k", "grouped_auc"]


def select_query_metrics(options: Options, no_positions: str | None) -> tuple[Selection, list[str]]:
    options.refuse(["threshold", "average"], "queries are judged by the order of their rows")
    if options.interval in ("delong", "exact"):
        raise InputError(
            f"{option('interval', options.interval)} does not apply to queries. Use auto or bootstrap."
        )
    unavailable = {
        name: no_positions for name, m in QUERY_METRICS.items() if m.counts_positions and no_positions
    }
    arguments = {"k": DEFAULT_K if options.k is None else options.k, "weight_by": options.weight_by or "rows"}
    selection = select(QUERY_METRICS, unavailable, replace(options, beta=None), **arguments)
    if any(isinstance(metric, OwnMetric) for metric in selection.metrics.values()):
        raise InputError(
            f"Queries have no summary for a function to read. List names in {option('metrics')}."
        )
    if isinstance(fbeta := selection.metrics.get("fbeta_at_k"), FbetaAtK) and options.beta is not None:
        selection.metrics["fbeta_at_k"] = fbeta.with_beta(options.beta)
    else:
        options.refuse(["beta"], "it is for fbeta_at_k, which is not measured")
    left_out = f"Only grouped_auc is given. Each other metric is left out, since {no_positions}."
    return selection, [left_out] if no_positions and not selection.asked else []


def query_tasks(inputs: Inputs, options: Options) -> list[tuple[QueryTask, list[str]]]:
    assert inputs.query is not None
    if any(model.predicted is not None for model in inputs.models):
        raise InputError(
            f"{option('query')} ranks rows by {option('y_score')}. Leave {option('y_pred')} out."
        )
    queries, _ = group_rows(inputs.query)
    relevance = read_relevance(as_column(inputs.truth, "y_true"), inputs.positive, inputs.classes)
    selection, notes = select_query_metrics(options, why_no_positions(inputs.sampling, queries))
    if relevance.grades is not None:
        notes.append(
            "The labels are read as grades: nDCG uses them as gains, and any grade above 0 is relevant."
        )
    scores = [as_numbers(as_column(model.scores, "y_score")) for model in inputs.models]
    return [
        (QueryTask.of_rows(selection, QueryRows(relevance, s, queries, inputs.sampling)), notes)
        for s in scores
    ]
