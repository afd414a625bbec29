"""Each kind of problem, with as many models' outputs on its rows as a test needs."""

import numpy as np
import pytest
from scipy import special
from sklearn import metrics as sk


def half_width(found):
    return (found.high - found.low) / 2


def problem(kind, rows, seed=0):
    """The cases' columns, the argument that takes a model's output, a metric, and what draws an output."""
    random = np.random.default_rng(seed)
    if kind in ("binary", "queries"):
        truth = (random.random(rows) < 0.4) | (np.arange(rows) % 5 == 0)
        columns = {"y_true": truth} | ({"query": np.arange(rows) // 5} if kind == "queries" else {})
        metric = "roc_auc" if kind == "binary" else "ndcg_at_k"
        return columns, "y_score", metric, lambda: special.expit(truth - 0.5 + random.normal(size=rows))
    if kind == "multilabel":
        truth = random.random((rows, 3)) < 0.4
        return {"y_true": truth}, "y_pred", "f1", lambda: truth ^ (random.random((rows, 3)) < 0.2)
    truth = random.integers(3, size=rows)

    def scores():
        return special.softmax(np.eye(3)[truth] + random.normal(size=(rows, 3)), axis=1)

    if kind == "classes":
        return {"y_true": truth}, "y_pred", "f1", lambda: scores().argmax(axis=1)
    return {"y_true": truth}, "y_score", "roc_auc", scores


def by_scikit_learn(kind, truth, output, weights):
    if kind == "queries":
        return sk.ndcg_score(truth.reshape(-1, 5), output.reshape(-1, 5), sample_weight=weights[::5])
    if kind in ("classes", "multilabel"):
        return sk.f1_score(truth, output, average="macro", sample_weight=weights)
    return sk.roc_auc_score(truth, output, multi_class="ovr", sample_weight=weights)


def repeated(columns, runs):
    rows = len(columns["y_true"])
    long = {name: np.concatenate([values] * runs) for name, values in columns.items()}
    return long | {"run": np.repeat(range(runs), rows)}


KINDS = pytest.mark.parametrize("kind", ["binary", "classes", "class scores", "multilabel", "queries"])
