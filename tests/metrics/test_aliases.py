"""The names that other fields give to some metrics."""

import pickle

import numpy as np
import pytest
from sklearn import metrics as reference

import fourfold as ff

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(0, 3, 300)
FIRST, SECOND = (np.where(RNG.random(300) < skill, TRUTH, RNG.integers(0, 3, 300)) for skill in (0.5, 0.8))
SITE = np.arange(300) % 2
each_alias = pytest.mark.parametrize(
    ("alias", "name", "score"),
    [
        ("sensitivity", "recall", reference.recall_score),
        ("ppv", "precision", reference.precision_score),
        ("dice", "f1", reference.f1_score),
        ("iou", "jaccard", reference.jaccard_score),
    ],
)


@each_alias
def test_functions_and_attributes(alias, name, score):
    assert getattr(ff, alias)(TRUTH > 0, FIRST > 0) == pytest.approx(score(TRUTH > 0, FIRST > 0))
    macro = getattr(ff.confusion(TRUTH, FIRST).average("macro"), alias)
    assert macro == pytest.approx(score(TRUTH, FIRST, average="macro"))


@each_alias
@pytest.mark.parametrize("form", [np.asarray, lambda labels: labels > 0], ids=["classes", "binary"])
def test_a_result_shows_the_name_that_was_asked_for(alias, name, score, form):
    models = {"first": form(FIRST), "second": form(SECOND)}
    result = ff.compare(form(TRUTH), models, metrics=[alias, name], by=SITE)
    differences = pickle.loads(pickle.dumps(result)).to_dict()["differences"]["second"]
    assert list(differences) == [alias, name]
    assert differences[alias] == differences[name]
    assert alias in str(result)


@each_alias
def test_each_class_has_it_and_can_be_gated(alias, name, score):
    result = ff.evaluate(TRUTH, FIRST, metrics=[alias])
    worst = score(TRUTH, FIRST, average=None).min()
    assert result.check(f"{alias}[*] > {worst - 1e-9}").passed
    assert not result.check(f"{alias}[*] > {worst + 1e-9}").passed


def test_all_metrics_lists_each_once():
    assert not {"sensitivity", "ppv", "dice", "iou"} & set(ff.evaluate(TRUTH > 0, FIRST > 0, metrics="all"))


def test_diagnostic_odds_ratio():
    table = ff.Confusion(tp=26, fp=14, fn=15, tn=58)
    assert table.diagnostic_odds_ratio == pytest.approx(26 * 58 / (14 * 15))
    # Woolf's interval, with Haldane's half in each cell
    found = ff.evaluate(table, metrics=["diagnostic_odds_ratio"])["diagnostic_odds_ratio"]
    margin = np.exp(1.959964 * np.sqrt(1 / 26.5 + 1 / 14.5 + 1 / 15.5 + 1 / 58.5))
    centre = 26.5 * 58.5 / (14.5 * 15.5)
    assert (found.low, found.high) == pytest.approx((centre / margin, centre * margin))
