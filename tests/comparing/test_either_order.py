"""A comparison says the same whichever model is the baseline, and never for want of rounding or replicates."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import fourfold as ff

ROWS = 120


def problem(kind, random):
    """The truth, the argument that takes the models, and a weak and a better one."""
    if kind in ("classes", "class scores"):
        truth = random.choice(4, ROWS, p=[0.6, 0.25, 0.1, 0.05])
        scores = [
            softmax(random.normal(size=(ROWS, 4)) + skill * np.eye(4)[truth] + [2, 1, 0, 0], 1)
            for skill in (0, 2)
        ]
        return (
            (truth, "y_score", scores)
            if kind == "class scores"
            else (truth, "y_pred", [s.argmax(1) for s in scores])
        )
    truth = random.random((ROWS, 3) if kind == "labels" else ROWS) < 0.3
    return truth, "y_score", [expit(random.normal(skill * truth - 1)) for skill in (0.5, 2)]


@pytest.mark.parametrize(
    "design", ["plain", "weights", "cluster", "strata", "fold", "published", "bootstrap"]
)
@pytest.mark.parametrize("kind", ["binary", "classes", "class scores", "labels", "queries"])
def test_the_orders_mirror_each_other(kind, design):
    random, queries = np.random.default_rng(0), np.arange(ROWS) // 6
    truth, argument, (old, new) = problem(kind, random)
    options = {
        "weights": {"weights": random.uniform(1, 4, ROWS)[queries]},
        "cluster": {"cluster": queries // 2},
        "strata": {"strata": queries % 3},
        "fold": {"fold": queries % 2},
        "published": {"interval": "published"},
        "bootstrap": {"interval": "bootstrap", "replicates": 50},
    }.get(design, {}) | ({"query": queries} if kind == "queries" else {})
    there = ff.compare(truth, **{argument: {"old": old, "new": new}}, **options)["new"]
    back = ff.compare(truth, **{argument: {"new": new, "old": old}}, **options)["old"]
    assert there.keys() == back.keys()
    for name, found in there.items():
        expected = -back[name].high, -back[name].low, back[name].p_value
        assert (found.low, found.high, found.p_value) == pytest.approx(expected, nan_ok=True), name


@pytest.mark.parametrize("relevant", range(1, 9))
def test_two_perfect_rankings_of_three_queries_prove_no_tie(relevant):
    truth, scores = ([1] * relevant + [0, 0]) * 3, np.tile(np.linspace(0.9, 0.1, relevant + 2), 3)
    found = ff.compare(
        truth, y_score={"old": scores, "new": scores / 2}, query=np.repeat(range(3), relevant + 2)
    )
    assert found["new"]["mean_average_precision"].low < -0.05


@pytest.mark.parametrize(("challengers", "level", "needed"), [(1, 0.999, 2000), (3, 0.95, 120)])
def test_replicates_that_could_show_no_difference_are_refused(challengers, level, needed):
    random, truth = np.random.default_rng(0), np.arange(200) % 2
    scores = {"old": random.random(200)} | {f"new{at}": random.normal(3 * truth) for at in range(challengers)}
    given = {"y_score": scores, "metrics": ["roc_auc"], "interval": "bootstrap", "level": level}
    with pytest.raises(ff.InputError, match=f"replicates={needed}"):
        ff.compare(truth, replicates=needed - 1, **given)
    assert "clearly better" in ff.compare(truth, replicates=needed, **given).verdicts["new0"]
