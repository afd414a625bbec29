"""What a report costs beyond its arithmetic: many slices, and few rows."""

import numpy as np
from sklearn.metrics import roc_auc_score

import fourfold as ff
from benchmarks.timing import binary_data, faster, in_turns, slower


def many_slices():
    truth, scores = binary_data(200_000)
    by = np.random.default_rng(1).integers(0, 2000, len(truth))
    sliced, whole = in_turns(
        lambda: ff.evaluate(truth, y_score=scores, by=by), lambda: ff.evaluate(truth, y_score=scores)
    )
    assert len(sliced.answer.slices) == 2000
    return slower("`evaluate`, 200k rows in 2,000 slices", sliced, "no slices", whole, 5)


def many_slices_of_many_classes():
    random, rows = np.random.default_rng(0), 300_000
    truth, others = random.integers(0, 300, (2, rows))
    predicted, by = np.where(random.random(rows) < 0.8, truth, others), random.integers(0, 1000, rows)
    by_ten = by % 10
    many, few = in_turns(
        lambda: str(ff.evaluate(truth, predicted, by=by)),
        lambda: str(ff.evaluate(truth, predicted, by=by_ten)),
    )
    return slower("`evaluate`, printed, 300k rows of 300 classes in 1,000 slices", many, "10 slices", few, 5)


def few_rows():
    truth, scores = binary_data(1000)
    # Every estimate is read, so that none is left to be computed later.
    ours, theirs = in_turns(
        lambda: dict(ff.evaluate(truth, y_score=scores)), lambda: roc_auc_score(truth, scores)
    )
    np.testing.assert_allclose(ours.answer["roc_auc"].value, theirs.answer, rtol=0, atol=1e-9)
    return slower("`evaluate` with intervals, 1,000 rows", ours, "scikit-learn's ROC AUC alone", theirs, 1)


def leaderboard():
    """The models are so alike that all are in reach of the first place, which is the most work."""
    (truth, shared), random = binary_data(100_000), np.random.default_rng(1)
    models = {str(n): shared + random.normal(0, 0.05, len(truth)) for n in range(100)}

    def values(board):
        return [board[name]["roc_auc"].value for name in models]

    ours, theirs = in_turns(
        lambda: values(ff.leaderboard(truth, y_score=models)),
        lambda: [roc_auc_score(truth, scores) for scores in models.values()],
    )
    yield faster("`leaderboard`, 100 models of 100k rows", ours, "scikit-learn's 100 AUCs", theirs, 5)


def sample():
    truth, scores = binary_data(10_000_000)
    ours, auc = in_turns(lambda: str(ff.sample(y_score=scores, size=1000)), lambda: ff.roc_auc(truth, scores))
    yield slower("`sample`, printed, 1,000 of 10M rows", ours, "`roc_auc`", auc, 5)


def reports():
    yield many_slices()
    yield many_slices_of_many_classes()
    yield few_rows()


SECTIONS = {"reports": reports, "leaderboard": leaderboard, "sample": sample}
