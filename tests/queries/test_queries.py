import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import pytrec_eval
from sklearn.metrics import ndcg_score, roc_auc_score

import fourfold as ff

K = 3
TREC_NAMES = {
    "precision_at_k": f"P_{K}",
    "recall_at_k": f"recall_{K}",
    "mean_average_precision": "map",
    "mrr": "recip_rank",
    "ndcg": "ndcg",
    "ndcg_at_k": f"ndcg_cut_{K}",
}
NAMES = [*TREC_NAMES, "fbeta_at_k", "grouped_auc"]


def call(name, grades, scores, query, **options):
    return getattr(ff, name)(
        grades, scores, query=query, **({"k": K} if name.endswith("_k") else {}), **options
    )


def searches(seed, queries=40, longest=12, top_grade=1, levels=None):
    random = np.random.default_rng(seed)
    query = random.permutation(np.repeat(np.arange(queries), random.integers(1, longest + 1, queries)))
    grades = random.integers(1, top_grade + 1, len(query)) * (random.random(len(query)) < 0.4)
    scores = random.normal(grades > 0) if levels is None else random.integers(0, levels, len(query))
    return grades, scores, query


@pytest.mark.parametrize("top_grade", [1, 4])
@pytest.mark.parametrize("name", TREC_NAMES)
def test_equals_trec_eval_without_ties(name, top_grade):
    grades, scores, query = searches(0, top_grade=top_grade)
    rows = {str(q): np.flatnonzero(query == q) for q in set(query)}
    judged = {q: {str(row): int(grades[row]) for row in found} for q, found in rows.items()}
    run = {q: {str(row): float(scores[row]) for row in found} for q, found in rows.items()}
    theirs = pytrec_eval.RelevanceEvaluator(judged, {TREC_NAMES[name]}).evaluate(run)
    with_relevant = [q for q in rows if any(judged[q].values())]
    assert len(with_relevant) < len(rows)
    for skips, counted in (False, rows), (True, with_relevant):
        expected = pytest.approx(np.mean([theirs[q][TREC_NAMES[name]] for q in counted]))
        assert call(name, grades, scores, query, skip_empty_queries=skips) == expected
        options = {"query": query, "k": K, "skip_empty_queries": skips}
        result = ff.evaluate(grades, y_score=scores, by=query * 0, **options)
        assert result[name].value == expected
        assert result.slices[0][name].value == expected
        assert result.to_dict()["skipped_queries"][name] == len(rows) - len(counted)
        perfect = ff.compare(grades, y_score={"old": scores, "new": grades}, **options)["new"][name].value
        assert call(name, grades, grades, query, skip_empty_queries=skips) - perfect == expected


def of_one_order(name, grades):
    places = [place for place, grade in enumerate(grades, 1) if grade]
    hits = sum(place <= K for place in places)

    def gain(order):
        return sum(g / math.log2(p + 1) for p, g in enumerate(order, 1) if name == "ndcg" or p <= K)

    if name == "precision_at_k":
        return Fraction(hits, K)
    if name == "fbeta_at_k":
        return Fraction(2 * hits, K + len(places))
    if not places:
        return 0
    if name == "recall_at_k":
        return Fraction(hits, len(places))
    if name == "mean_average_precision":
        return sum(Fraction(found, place) for found, place in enumerate(places, 1)) / len(places)
    return Fraction(1, places[0]) if name == "mrr" else gain(grades) / gain(sorted(grades, reverse=True))


def over_all_tie_breaks(name, grades, scores):
    blocks = [grades[scores == score].tolist() for score in sorted(set(scores), reverse=True)]
    orders = itertools.product(*map(itertools.permutations, blocks))
    values = [of_one_order(name, [grade for block in order for grade in block]) for order in orders]
    return sum(values) / len(values)


@pytest.mark.parametrize("top_grade", [1, 3])
@pytest.mark.parametrize("name", NAMES[:-1])
def test_ties_earn_the_mean_of_all_orders(name, top_grade):
    grades, scores, query = searches(1, queries=25, longest=6, top_grade=top_grade, levels=3)
    result = ff.evaluate(grades, y_score=scores, query=query, k=K)
    for found, given in ((call(name, grades, scores, query), scores), (result[name].no_skill, scores * 0)):
        each = [over_all_tie_breaks(name, grades[query == q], given[query == q]) for q in range(25)]
        assert found == pytest.approx(float(np.mean(each)), abs=1e-13)
    assert result[name].value == call(name, grades, scores, query)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("weight_by", ["rows", "positives", "equal"])
def test_grouped_auc_is_the_mean_of_scikit_learns(weight_by, weighted):
    truth, scores, query = searches(2, levels=5)
    weights = np.random.default_rng(0).random(len(truth)) if weighted else np.ones(len(truth))
    groups = [query == q for q in range(40) if 0 < truth[query == q].mean() < 1]
    importance = {"rows": weights, "positives": weights * truth}.get(weight_by)
    expected = np.average(
        [roc_auc_score(truth[g], scores[g], sample_weight=weights[g]) for g in groups],
        weights=None if importance is None else [importance[g].sum() for g in groups],
    )
    found = ff.grouped_auc(
        truth, scores, query=query, weight_by=weight_by, weights=weights if weighted else None
    )
    assert found == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize("name", NAMES)
def test_row_order_names_and_weight_scale_change_nothing(name):
    grades, scores, query = searches(3, levels=4)
    weights, order = query % 3 + 1.0, np.random.default_rng(0).permutation(len(query))
    renamed = np.where(grades, "hit", "miss")[order], scores[order], [f"q{q}" for q in query[order]]
    found = call(name, *renamed, positive="hit", weights=weights[order] * 1e-200)
    # A query of weight 2 counts as two queries.
    copies = [(row, f"{query[row]}-{copy}") for row in range(len(query)) for copy in range(int(weights[row]))]
    rows, names = map(list, zip(*copies, strict=True))
    assert found == pytest.approx(call(name, grades[rows], scores[rows], names), abs=1e-13)


def test_many_rows_cross_the_kernels_ranges():
    truth, scores, query = searches(4, queries=30, longest=20_000)
    expected = np.mean([roc_auc_score(truth[query == q], scores[query == q]) for q in range(30)])
    assert ff.grouped_auc(truth, scores, query=query * 10**9, weight_by="equal") == pytest.approx(expected)


def test_intervals_treat_the_query_as_the_unit():
    grades, scores, query = searches(5, queries=400)
    each = np.array(
        [
            of_one_order("precision_at_k", grades[query == q][np.argsort(-scores[query == q])])
            for q in range(400)
        ],
        float,
    )
    margin = 1.96 * each.std(ddof=1) / 20
    for interval in ("auto", "bootstrap"):
        found = ff.evaluate(grades, y_score=scores, query=query, k=K, interval=interval)["precision_at_k"]
        assert (found.high - found.low) / 2 == pytest.approx(margin, rel=0.08)


def test_comparison_is_paired_by_query():
    from scipy.stats import ttest_rel

    grades, old, query = searches(6, queries=300)
    new = old + 0.1 * grades + np.random.default_rng(0).normal(0, 0.3, len(old))
    each = [
        [
            float(of_one_order("precision_at_k", grades[query == q][np.argsort(-s[query == q])]))
            for q in range(300)
        ]
        for s in (new, old)
    ]
    found = ff.compare(grades, y_score={"old": old, "new": new}, query=query, k=K, by=query % 2)
    assert found["new"]["precision_at_k"].p_value == pytest.approx(ttest_rel(*each).pvalue, abs=0.005)
    assert found.slices[0]["new"]["precision_at_k"].value == pytest.approx(np.mean(np.subtract(*each)[::2]))


def test_clusters_of_identical_queries_add_no_certainty():
    grades, scores, query = searches(7, queries=200)
    twice = np.tile(grades, 2), np.tile(scores, 2), np.concatenate([query, query + 200])
    once = ff.evaluate(grades, y_score=scores, query=query)["mrr"]
    found = ff.evaluate(twice[0], y_score=twice[1], query=twice[2], cluster=np.tile(query, 2))["mrr"]
    assert (found.low, found.high) == pytest.approx((once.low, once.high), abs=1e-3)


def test_skipped_queries_are_counted_and_perfect_lists_keep_a_width():
    rows = {"y_true": [1, 0, 0, 0, 1], "y_score": [5, 4, 3, 2, 1], "query": list("aabbc")}
    assert "1 of 3 queries has no relevant row, and counts" in " ".join(ff.evaluate(**rows).notes)
    result = ff.evaluate(**rows, skip_empty_queries=True)
    assert "and counts" not in " ".join(result.notes)
    assert "skip 1 of 3 queries, for having no relevant row." in " ".join(result.notes)
    assert "grouped_auc skips 2 of 3 queries, for having rows of one class only." in result.notes
    assert result["mrr"].low < result["mrr"].value == result["mrr"].high == 1
    with pytest.warns(ff.UndefinedMetricWarning, match="every query has no relevant row"):
        assert math.isnan(ff.mrr([0, 0], [1, 2], query=[1, 2], skip_empty_queries=True))


def test_a_search_that_finds_nothing_scores_zero():
    result = ff.evaluate([0] * 6, y_score=range(6), query=[1, 1, 2, 2, 3, 3], metrics="all")
    for name in NAMES[:-1]:
        assert result[name].low == result[name].value == 0 < result[name].high


@pytest.mark.parametrize("low", [[2, 1, 3], [2, 2, 2]])
def test_ratings_need_a_level_for_all_but_ndcg(low):
    ratings, scores, query = (
        np.array([low[0], 5, low[1], 5, low[2], low[0]]),
        [3, 2, 1] * 2,
        [0] * 3 + [1] * 3,
    )
    rows = {"y_true": ratings, "y_score": scores, "query": query}
    expected = ndcg_score(ratings.reshape(2, 3), [[3, 2, 1]] * 2)
    assert ff.ndcg(**rows) == ff.evaluate(**rows, metrics="ndcg")["ndcg"].value == pytest.approx(expected)
    for measure in (ff.evaluate, ff.mrr, ff.grouped_auc, ff.mean_average_precision):
        with pytest.raises(ff.InputError, match=r"no 0.*positive="):
            measure(**rows)
    assert ff.mrr(**rows, positive=4) == ff.evaluate(**rows, positive=4)["mrr"].value == (1 / 2 + 1) / 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_true": [1, 2, 1, 2]}, "relevant one of two labels"),
        ({"query": None, "skip_empty_queries": True}, "not grouped into queries"),
        ({"y_true": [0, -1, 2, 1]}, "grade -1 at position 1"),
        ({"y_true": [0.1, 0.2, 0.3, 1]}, "seems to hold scores"),
        ({"query": [1, None, 2, 2]}, "query has a missing value"),
        ({"weights": [1, 2, 1, 1], "metrics": ["mrr"]}, "need the same weight"),
        ({"counts": [1, 2, 1, 1], "metrics": ["ndcg"]}, "a row for each result"),
        ({"cluster": [1, 2, 3, 3]}, "two clusters"),
        ({"k": 0}, "k= must be a whole number"),
        ({"weight_by": "size"}, "'rows', 'positives' or 'equal'"),
        ({"threshold": 0.5}, "does not apply"),
        ({"y_pred": [1, 0, 1, 0]}, "Leave y_pred= out"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.evaluate(**{"y_true": [1, 0, 1, 0], "y_score": [4, 3, 2, 1], "query": [1, 1, 2, 2], **options})


def test_a_run_that_returns_some_rows_has_no_baseline():
    judged = {"query": ["a", "a"], "doc": ["p", "q"], "grade": [1, 1]}
    run = {"query": ["a", "a"], "doc": ["x", "p"], "score": [0.9, 0.4]}
    found = ff.evaluate("grade", y_score="score", data=judged, join=run, on=["query", "doc"], query="query")
    assert {name: each.no_skill for name, each in found.items() if not np.isnan(each.no_skill)} == {
        "grouped_auc": 0.5
    }
    assert "holds 50.0% of its relevant rows" in found.to_html()
    assert "random order" not in found.to_html()
