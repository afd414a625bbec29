"""Simulates the interval of every metric in the catalog, so that a new one is checked on arrival.

Each trial is a slice of one call. The truth is the metric of all the trials' rows together.
"""

import numpy as np
import pytest
from scored_rows import example_name

import fourfold as ff
from fourfold.metrics.catalog import METRICS_BY_KIND
from fourfold.metrics.metric import Family

TRIALS, ROWS = 400, 400
TRIAL = np.repeat(np.arange(TRIALS), ROWS)


def logistic(odds):
    return 1 / (1 + np.exp(-odds))


def binary(rng):
    odds = rng.normal(-0.5, 1.8, len(TRIAL))
    # Too sure and too high, so that no calibration metric sits at the end of its range
    return {"y_true": rng.random(len(odds)) < logistic(odds), "y_score": logistic(1.5 * odds + 0.7)}


def multiclass(rng):
    truth = rng.choice(4, len(TRIAL), p=[0.4, 0.3, 0.2, 0.1])
    weights = np.exp(rng.normal(size=(len(truth), 4)) + 1.3 * np.eye(4)[truth])
    return {"y_true": truth, "y_score": weights / weights.sum(axis=1, keepdims=True)}


def multilabel(rng):
    odds = rng.normal([0, -0.5, -1], 1.5, (len(TRIAL), 3))
    return {"y_true": rng.random(odds.shape) < logistic(odds), "y_score": logistic(1.3 * odds)}


def query(rng):
    # Lists of 20 rows, twice as many to a trial as one of 400 rows would hold
    truth = rng.random(2 * len(TRIAL)) < 0.25
    return {
        "y_true": truth,
        "y_score": truth + rng.normal(size=len(truth)),
        "query": np.arange(len(truth)) // 20,
    }


DRAWS = {"binary": binary, "multiclass": multiclass, "multilabel": multilabel, "query": query}


@pytest.fixture(scope="module")
def results():
    found = {}
    for kind, draw in DRAWS.items():
        rows = draw(np.random.default_rng(0))
        metrics = [metric for metric in METRICS_BY_KIND[kind].values() if metric.name != "answer_rate"]
        names = [example_name(metric).replace("top_k_accuracy(5)", "top_k_accuracy(2)") for metric in metrics]
        result = ff.evaluate(**rows, by=TRIAL.repeat(len(rows["y_true"]) // len(TRIAL)), metrics=names)
        found |= {(kind, metric.name): (result, name) for metric, name in zip(metrics, names, strict=True)}
    for kind, classes in (("binary", 2), ("multiclass", 3)):
        truth, predicted = np.random.default_rng(0).integers(0, [[classes], [classes + 1]], (2, len(TRIAL)))
        result = ff.evaluate(truth, predicted, abstain=classes, by=TRIAL, metrics=["answer_rate", "accuracy"])
        found[kind, "answer_rate"] = result, "answer_rate"
    return found


@pytest.mark.parametrize(
    ("kind", "metric"), [(kind, name) for kind in DRAWS for name in METRICS_BY_KIND[kind]]
)
def test_the_interval_covers_and_is_not_far_too_wide(results, kind, metric):
    assert isinstance(METRICS_BY_KIND[kind][metric].family, Family)
    result, name = results[kind, metric]
    truth, trials = result[name].value, (each[name] for each in result.slices.values())
    value, low, high = np.array([(each.value, each.low, each.high) for each in trials]).T
    if METRICS_BY_KIND[kind][metric].family is Family.NONE:
        assert np.isnan([low, high]).all()
        return
    # With 400 trials, a true 95% falls below 91% about once in 2,000 metrics.
    assert np.mean((low <= truth) & (truth <= high)) >= 0.91
    assert np.mean(high - low) <= (1.25 if kind == "query" else 1.6) * 2 * np.quantile(
        np.abs(value - truth), 0.95
    )
