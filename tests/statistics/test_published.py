"""The published intervals equal their textbook forms, worked out here by brute force, and every method has a source."""

import json
import lzma
import re

import numpy as np
import pytest
from frozen_cases import RESULTS
from scipy import optimize, stats
from scipy.special import expit, logit, xlogy

import fourfold as ff
from fourfold.uncertainty.methods import METHODS

RNG = np.random.default_rng(3)
TRUTH = RNG.random(600) < 0.4
OLD, NEW = expit(1.5 * (TRUTH - 0.5) + RNG.normal(size=(2, 600)))
CLUSTER = np.arange(600) // 50
Z = stats.norm.isf(0.025)


def parts_of(method):
    return [METHODS[part] for part in method.split("+")]


def tango_statistic(won, lost, cases, gain):
    """The score statistic, with the share of losses fitted by a search rather than by Tango's formula."""

    def misfit(losses):
        shares = [losses + gain, losses, 1 - 2 * losses - gain]
        return -xlogy([won, lost, cases - won - lost], shares).sum()

    bounds = max(-gain, 0), (1 - gain) / 2
    losses = optimize.minimize_scalar(misfit, bounds=bounds, method="bounded", options={"xatol": 1e-12}).x
    return (won - lost - cases * gain) / np.sqrt(cases * (2 * losses + gain * (1 - gain)))


@pytest.mark.parametrize("metric", ["recall", "specificity", "accuracy"])
@pytest.mark.parametrize(("won", "lost", "cases"), [(0, 0, 40), (0, 1, 44), (3, 9, 40), (40, 22, 500)])
def test_paired_proportions_get_tangos_interval_and_mcnemars_test(metric, won, lost, cases):
    truth = np.full(cases, metric != "specificity")
    old, new = (
        truth ^ np.repeat(wrong, [won, lost, cases - won - lost]) for wrong in np.eye(2, 3, dtype=bool)
    )
    found = ff.compare(truth, y_pred={"old": old, "new": new}, metrics=metric, interval="published")
    difference = found["new"][metric]
    assert tango_statistic(won, lost, cases, difference.low) == pytest.approx(Z, abs=1e-4)
    assert tango_statistic(won, lost, cases, difference.high) == pytest.approx(-Z, abs=1e-4)
    assert difference.p_value == pytest.approx(stats.chi2.sf((won - lost) ** 2 / max(won + lost, 1), 1))
    assert difference.method == "mcnemar"


def test_no_disagreement_on_forty_positives_does_not_prove_a_margin_of_five_points():
    same = np.arange(80) % 2
    recall = ff.compare(same, y_pred={"old": same, "new": same})["new"]["recall"]
    assert recall.low == pytest.approx(-(Z**2) / (40 + Z**2))
    assert recall.method == "mcnemar-exact"


def test_roc_auc_gets_the_logit_interval_with_delongs_variance():
    wins = OLD[TRUTH][:, None] > OLD[~TRUTH]
    area = wins.mean()
    error = np.sqrt(sum(side.var(ddof=1) / len(side) for side in (wins.mean(axis=0), wins.mean(axis=1))))
    found = ff.evaluate(TRUTH, y_score=OLD, interval="published")["roc_auc"]
    expected = expit(logit(area) + np.array([-Z, Z]) * error / (area * (1 - area)))
    assert (found.low, found.high) == pytest.approx(tuple(expected), rel=1e-9)
    assert found.method == "logit-delong"


def test_a_clustered_proportion_gets_wilsons_interval_with_the_jackknifes_variance():
    right = np.random.default_rng(0).random(600) < np.linspace(0.5, 0.95, 12)[CLUSTER]
    variance = 11 * np.var([right[left_out != CLUSTER].mean() for left_out in range(12)])
    share, student = right.mean(), stats.t.isf(0.025, 11)
    found = ff.evaluate(TRUTH, right == TRUTH, cluster=CLUSTER, interval="published")["accuracy"]
    for limit in (found.low, found.high):
        error = np.sqrt(variance * limit * (1 - limit) / (share * (1 - share)))
        assert abs(share - limit) == pytest.approx(student * error, rel=1e-9)
    assert found.method == "wilson-rao-scott+jackknife"


def test_a_mean_over_queries_gets_students_interval():
    by_query = [
        TRUTH[query == CLUSTER][np.argsort(-OLD[query == CLUSTER])[:10]].mean() for query in range(12)
    ]
    found = ff.evaluate(TRUTH, y_score=OLD, query=CLUSTER, interval="published")["precision_at_k"]
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(by_query, 0).confidence_interval())


def test_two_models_over_queries_get_the_paired_t_test():
    queries = np.arange(600) // 20
    old, new = (
        [TRUTH[queries == query][np.argsort(-scores[queries == query])[:10]].mean() for query in range(30)]
        for scores in (OLD, NEW)
    )
    found = ff.compare(TRUTH, y_score={"old": OLD, "new": NEW}, query=queries, interval="published")["new"][
        "precision_at_k"
    ]
    expected = stats.ttest_rel(new, old)
    assert (found.p_value, found.low, found.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )
    assert found.method == "paired-t"


def methods_in(part):
    if isinstance(part, dict) and isinstance(part.get("method"), str):
        yield part["method"]
    for each in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from methods_in(each)


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"weights": 1 + CLUSTER % 3},
        {"cluster": CLUSTER},
        {"fold": np.arange(600) % 5},
        {"query": CLUSTER},
    ],
    ids=lambda design: "".join(design),
)
@pytest.mark.parametrize("classes", [2, 3])
def test_published_means_only_methods_that_can_be_cited(design, classes):
    truth, models = TRUTH, {"old": OLD, "new": NEW}
    if classes == 3 and "query" not in design:
        truth = TRUTH * (1 + np.arange(600) % 2)
        models = {name: np.array([1 - p, 0.4 * p, 0.6 * p]).T for name, p in models.items()}
    found = ff.compare(truth, y_score=models, metrics="all", interval="published", **design)
    names = set(methods_in(found.to_dict()))
    assert names
    assert [name for name in names if not all(part.published for part in parts_of(name))] == []


def test_every_method_in_the_frozen_results_is_described():
    names = set(methods_in(json.loads(lzma.decompress(RESULTS.read_bytes()))))
    assert len(names) > 20
    assert all(any(part.references for part in parts_of(name)) for name in names)


def test_every_method_has_a_reference_with_a_title():
    for method in METHODS.values():
        assert method.references
        for reference in method.references:
            assert re.fullmatch(r"\D+ \(\d{4}\)\. .+\. .+\d\.( doi:10\.\d{4}/\S+)?", reference)
