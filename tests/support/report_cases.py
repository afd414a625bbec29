"""Results of every shape, ordinary and awkward, that reports and plots must cope with."""

from functools import cache

import numpy as np

import fourfold as ff

rng = np.random.default_rng(5)
ROWS = 400
TRUTH = (rng.random(ROWS) < 0.3).astype(int)
MARGINS = rng.normal(size=ROWS) + 1.5 * TRUTH - 1
SCORES = 1 / (1 + np.exp(-MARGINS))
BETTER = 1 / (1 + np.exp(-MARGINS - TRUTH + 0.5))
GROUPS = rng.choice(["north", "south", "east"], ROWS)
WEIGHTS = rng.exponential(size=ROWS)
CLUSTERS = rng.integers(0, 60, ROWS)

# Each is a list of scores for TRUTH.
SCORE_KINDS = {
    "probabilities": SCORES,
    "float32": SCORES.astype(np.float32),
    "float16": SCORES.astype(np.float16),
    "ties": SCORES.round(1),
    "tiny probabilities": SCORES * 1e-4,
    "margins": MARGINS,
    "outlier": np.append(MARGINS[:-1], 1e12),
    "infinite": np.where(np.abs(MARGINS) > 2, np.inf * MARGINS, MARGINS),
    "only infinite": np.inf * MARGINS,
    "huge": MARGINS / 5 * 1.7e308,
    "subnormal": (MARGINS * 9).round() * 5e-324,
    "adjacent floats": 7 + (MARGINS * 9).round() * np.spacing(7.0),
    "constant": np.full(ROWS, 0.25),
    "zeros": np.zeros(ROWS),
    "booleans": MARGINS > 0,
    "integers": (MARGINS * 3).astype(int),
    "big integers": 2**62 + (MARGINS * 30).astype(int),
    "unsigned": np.uint64(2**64 - 200) + (MARGINS * 9 + 60).astype(np.uint64),
}

ANIMALS = np.array(["bird", "cat", "dog", "fish", "horse"])
SPECIES = rng.choice(5, ROWS, p=[0.1, 0.35, 0.3, 0.2, 0.05])
LOGITS = rng.normal(size=(ROWS, 5)) + 2 * np.eye(5)[SPECIES]
CHANCES = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True)
ANSWERS = np.where(rng.random(ROWS) < 0.03, "no idea", ANIMALS[LOGITS.argmax(axis=1)])
TAGS = rng.random((ROWS, 5)) < CHANCES + 0.1


def many_classes(count, rows):
    draw = np.random.default_rng(count)
    truth = np.arange(rows) % count
    return ff.evaluate(truth, np.where(draw.random(rows) < 0.7, truth, draw.integers(0, count, rows)))


PAIR = {"old": SCORES, "new": BETTER}
CASES = {
    **{name: lambda s=scores: ff.evaluate(TRUTH, y_score=s) for name, scores in SCORE_KINDS.items()},
    "slices": lambda: ff.evaluate(TRUTH, y_score=SCORES, by={"region": GROUPS}, beta=2, metrics="all"),
    "one slice": lambda: result("slices").slices["north"],
    "labels": lambda: ff.evaluate(TRUTH, SCORES > 0.5, by=GROUPS),
    "labels and scores": lambda: ff.evaluate(TRUTH, SCORES > 0.3, SCORES),
    "typed table": lambda: ff.evaluate(ff.Confusion(tp=26 * 10**9, fp=0, fn=15, tn=58 * 10**9)),
    "no positives": lambda: ff.evaluate(TRUTH * 0, y_score=SCORES),
    "no negatives": lambda: ff.evaluate(TRUTH * 0 + 1, y_score=SCORES),
    "one row": lambda: ff.evaluate([1], y_score=[0.9]),
    "unreached threshold": lambda: ff.evaluate(TRUTH, y_score=MARGINS, threshold=np.inf),
    "weights and clusters": lambda: ff.evaluate(TRUTH, y_score=SCORES, weights=WEIGHTS, cluster=CLUSTERS),
    "no intervals": lambda: ff.evaluate(TRUTH, y_score=SCORES, interval=None, by=GROUPS),
    "own metric": lambda: ff.evaluate(
        TRUTH, y_score=SCORES, metrics={"mine": lambda r: r.ks}, replicates=20, by=GROUPS
    ),
    "comparison": lambda: ff.compare(TRUTH, y_score=PAIR, by=GROUPS, threshold={"old": 0.4}),
    "comparison without intervals": lambda: ff.compare(TRUTH, y_score=PAIR, by=GROUPS, interval=None),
    "mixed comparison": lambda: ff.compare(
        TRUTH, {"rule": SCORES > 0.6}, {"new": BETTER, "svm": MARGINS}, threshold={"svm": 0}, by=GROUPS
    ),
    "queries": lambda: ff.evaluate(TRUTH, y_score=SCORES, query=CLUSTERS, by=CLUSTERS % 2),
    "query comparison": lambda: ff.compare(TRUTH, y_score=PAIR, query=CLUSTERS),
    "classes": lambda: ff.evaluate(ANIMALS[SPECIES], y_score=CHANCES, classes=ANIMALS, by=GROUPS),
    "one slice of classes": lambda: result("classes").slices["east"],
    "class answers": lambda: ff.evaluate(ANIMALS[SPECIES], ANSWERS, classes=ANIMALS, weights=WEIGHTS),
    "class comparison": lambda: ff.compare(
        SPECIES, y_score={"old": LOGITS.round(), "new": CHANCES}, score_type={"old": "higher"}, by=GROUPS
    ),
    "25 classes": lambda: many_classes(25, 2000),
    "labels of a row": lambda: ff.evaluate(TAGS, y_score=CHANCES, by=GROUPS),
    "label margins": lambda: ff.evaluate(TAGS, y_score=LOGITS),
}


@cache
def result(name):
    return CASES[name]()
