"""Metrics of the ranked list of each search query or user, averaged over the queries."""

from __future__ import annotations

from typing import Literal, Unpack

from fourfold.arrays import Values
from fourfold.errors import InputError, option
from fourfold.functions.arguments import QueryOptions, of_metric, public, rows_of
from fourfold.inputs.classes import read_relevance
from fourfold.inputs.containers import as_column
from fourfold.inputs.groups import group_rows
from fourfold.inputs.numbers import as_numbers
from fourfold.metrics import queries
from fourfold.metrics.queries import QueryMetric
from fourfold.reading.problem import Asked
from fourfold.results.summary import warned
from fourfold.summaries.query_lists import QueryLists, require_level, why_no_positions


def _measure(
    metric: QueryMetric, y_true: Values, y_score: Values, *, query: Values, **options: Unpack[QueryOptions]
) -> float:
    inputs = rows_of(y_true, None, y_score, Asked(), query=query, **options)
    if inputs.query is None:
        raise InputError(f"{metric.name} needs each row's {option('query')}.")
    truth, scores = as_column(inputs.truth, "y_true"), as_column(inputs.models[0].scores, "y_score")
    (codes, _), sampling = group_rows(inputs.query), inputs.sampling
    if metric.counts_positions and (reason := why_no_positions(sampling, codes)):
        raise InputError(f"{metric.name} cannot be measured: {reason}.")
    skips = options.get("skip_empty_queries", False)
    relevance = read_relevance(truth, inputs.positive)._replace(skips_empty=skips)
    require_level(relevance, [metric])
    lists = QueryLists.of_rows(relevance, as_numbers(scores), codes, sampling)
    return warned(metric, float(metric.checked(lists.terms(metric).linearized(None).value)))


def _at_k(
    metric: QueryMetric,
    y_true: Values,
    y_score: Values,
    *,
    query: Values,
    k: int,
    **options: Unpack[QueryOptions],
) -> float:
    return _measure(metric.given(k), y_true, y_score, query=query, **options)


_GAIN = "A row's gain is its grade in `y_true`."
mean_average_precision = of_metric(_measure, queries.mean_average_precision)
mrr = of_metric(_measure, queries.mrr)
ndcg = of_metric(_measure, queries.ndcg, _GAIN)
ndcg_at_k = of_metric(_at_k, queries.ndcg_at_k, _GAIN)
precision_at_k = of_metric(_at_k, queries.precision_at_k)
recall_at_k = of_metric(_at_k, queries.recall_at_k, "Only the rows that are supplied count.")


@public
def grouped_auc(
    y_true: Values,
    y_score: Values,
    *,
    query: Values,
    weight_by: Literal["rows", "positives", "equal"] = "rows",
    **options: Unpack[QueryOptions],
) -> float:
    """The mean of each query's ROC AUC. Queries with rows of one class only are skipped.

    >>> grouped_auc([1, 0, 1, 0], [0.9, 0.8, 0.2, 0.1], query=["a", "a", "b", "b"])
    1.0
    """
    return _measure(queries.grouped_auc.given(weight_by), y_true, y_score, query=query, **options)


@public
def fbeta_at_k(
    y_true: Values,
    y_score: Values,
    *,
    query: Values,
    k: int,
    beta: float = 1,
    **options: Unpack[QueryOptions],
) -> float:
    """F-beta of each query's top `k`."""
    return _measure(queries.fbeta_at_k.given(k).with_beta(beta), y_true, y_score, query=query, **options)
