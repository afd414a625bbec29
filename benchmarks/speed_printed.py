"""What printed answers of many shapes cost, over the bare ROC AUC of a million rows."""

from functools import cache

import numpy as np
import pandas as pd

import fourfold as ff
from benchmarks.timing import binary_data, in_turns, slower

ROWS = 1_000_000


@cache
def columns():
    (truth, new), random = binary_data(ROWS), np.random.default_rng(1)
    return {
        "y": truth,
        "new": new,
        "old": (new + random.random(ROWS)) / 2,
        "weight": random.uniform(0.5, 2, ROWS),
        "day": np.datetime64("2026-01-01") + random.integers(0, 365, ROWS),
        **{f"of{count}": random.integers(0, count, ROWS) for count in (5, 30, 1000, 70_000)},
    }


@cache
def frame():
    own = columns()
    texts = {
        "y": np.array(["ok", "fraud"])[own["y"]],
        "user": np.char.add("user-", own["of70000"].astype(str)),
        "country": np.char.add("country ", own["of30"].astype(str)),
    }
    return pd.DataFrame(texts, dtype="str").assign(new=own["new"])


@cache
def classes(rows=100_000, count=20):
    random = np.random.default_rng(0)
    truth = random.integers(0, count, rows)
    scores = np.exp(random.normal(2.0 * (truth[:, None] == np.arange(count))))
    return truth, None, scores / scores.sum(axis=1, keepdims=True)


def _given(options):
    """A text names one of the columns."""
    return {
        name: columns().get(value, value) if isinstance(value, str) else value
        for name, value in options.items()
    }


def evaluate(**options):
    return ff.evaluate(columns()["y"], y_score=columns()["new"], **_given(options))


def compare(**options):
    return ff.compare(
        columns()["y"], y_score={name: columns()[name] for name in ("old", "new")}, **_given(options)
    )


def threshold(**goal):
    return ff.ranking(columns()["y"], columns()["new"], **_given(DESIGN)).choose_threshold(**goal)


DESIGN = {"weights": "weight", "cluster": "of70000"}
# Each with its target
WORK = {
    '`metrics="all"`': (lambda: evaluate(metrics="all"), 40),
    "`ici` alone": (lambda: evaluate(metrics=["ici"]), 20),
    "Weights, 70,000 clusters and 30 slices": (lambda: evaluate(**DESIGN, by="of30"), 25),
    "`compare` with those": (lambda: compare(**DESIGN, by="of30"), 60),
    "`compare` in 1,000 slices": (lambda: compare(by="of1000"), 50),
    "5 folds": (lambda: evaluate(fold="of5"), 20),
    "`compare` with 5 folds": (lambda: compare(fold="of5"), 50),
    "A frame with text labels, clusters and slices": (
        lambda: ff.evaluate("y", y_score="new", positive="fraud", cluster="user", by="country", data=frame()),
        35,
    ),
    "By week": (lambda: evaluate(by=ff.period(columns()["day"], "week")), 15),
    "A threshold with `confidence=`, weights and clusters": (
        lambda: threshold(min_precision=0.7, confidence=0.95),
        20,
    ),
    "Bootstrap of 100k rows x 20 classes": (lambda: ff.evaluate(*classes(), interval="bootstrap"), 300),
}


def printed():
    for work, (answer, limit) in WORK.items():
        ours, bare = in_turns(
            lambda answer=answer: str(answer()), lambda: ff.roc_auc(columns()["y"], columns()["new"]), turns=3
        )
        yield slower(f"{work}, printed", ours, "`roc_auc`, 1M rows", bare, limit)


SECTIONS = {"printed": printed}
