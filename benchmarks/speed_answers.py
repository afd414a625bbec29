"""What a whole answer costs, with its intervals and tests, over the bare ROC AUC of the same rows."""

import numpy as np
from sklearn.metrics import roc_auc_score

import fourfold as ff
from benchmarks.timing import binary_data, faster, in_turns, slower

ROWS = 10_000_000


def calls(rows):
    truth, scores = binary_data(rows)
    random = np.random.default_rng(1)
    rival, slices, tens = (
        (scores + random.random(rows)) / 2,
        *(random.integers(0, n, rows) for n in (1000, rows // 10)),
    )
    return {
        "auc": lambda: ff.roc_auc(truth, scores),
        "default": lambda: ff.evaluate(truth, y_score=scores),
        "slices": lambda: ff.evaluate(truth, y_score=scores, by=slices),
        "clusters": lambda: ff.evaluate(truth, y_score=scores, cluster=tens),
        "queries": lambda: ff.evaluate(truth, y_score=scores, query=tens),
        "compare": lambda: ff.compare(truth, y_score={"old": rival, "new": scores}),
    }


def answers():
    large, small = calls(ROWS), calls(ROWS // 10)
    for name, work, limit in [
        ("default", "`evaluate`, 10M rows", 3.5),
        ("slices", "The same in 1,000 slices", 8),
        ("clusters", "The same with 1M clusters", 12),
        ("queries", "The same as 1M queries", 15),
        ("compare", "`compare`, two models of 10M rows", 16),
    ]:
        ours, bare, tenth = in_turns(large[name], large["auc"], small[name], turns=2, budget=0.5)
        yield slower(work, ours, "`roc_auc`", bare, limit)
        if name in ("clusters", "queries"):
            yield slower(work, ours, "a tenth of the rows", tenth, 12)


def many_classes():
    random, rows, classes = np.random.default_rng(0), 50_000, 1000
    truth, scores = random.integers(0, classes, rows), random.exponential(size=(rows, classes))
    scores[np.arange(rows), truth] *= 8
    scores /= scores.sum(axis=1, keepdims=True)
    ours, theirs = in_turns(
        lambda: ff.evaluate(truth, y_score=scores)["roc_auc"].value,
        lambda: roc_auc_score(truth, scores, multi_class="ovr"),
        turns=1,
    )
    yield faster(
        "`evaluate`, 50k rows x 1,000 classes", ours, "scikit-learn's one-vs-rest AUC alone", theirs, 12
    )


def bootstrap():
    truth, scores = binary_data(100_000)
    ours, alone = in_turns(
        lambda: ff.evaluate(truth, y_score=scores, interval="bootstrap"),
        lambda: ff.evaluate(truth, y_score=scores, interval="bootstrap", metrics=["roc_auc"]),
        turns=2,
    )
    yield slower("Bootstrap of the default report, 100k rows", ours, "that of ROC AUC alone", alone, 10)


SECTIONS = {section.__name__: section for section in (answers, many_classes, bootstrap)}
