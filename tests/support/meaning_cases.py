"""Input that needs an option, with scikit-learn's value once that input has been put right by hand."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax
from sklearn import metrics as sk

import fourfold as ff

RANDOM = np.random.default_rng(0)
TWO, THREE = RANDOM.integers(0, 2, 60), RANDOM.integers(0, 3, 60)
MARGIN = RANDOM.normal(size=60) + 2 * TWO - 1
LOGITS = RANDOM.normal(size=(60, 3)) + 2 * np.eye(3)[THREE] + 5 * RANDOM.normal(size=(60, 1))
CHANCE, CHANCES = expit(MARGIN), softmax(LOGITS, axis=1)
CALLED, TOP, SOME = (MARGIN >= 0) * 1, LOGITS.argmax(axis=1), np.arange(60) % 4 > 0
WORDS, TAGS = np.array(["fraud", "ok"]), np.array(["O", "PER", "LOC"])
SETS = (RANDOM.random((60, 3)) < CHANCES) * 1
JUDGED = RANDOM.random((60, 3)) > 0.2
MACRO = {"average": "macro"}


class Case(NamedTuple):
    columns: dict
    options: dict
    metric: str
    expected: float
    asked: dict = {}  # noqa: RUF012  # of the function or the report, and never of a summary

    def summary(self, rows=slice(None)):
        columns = {name: values[rows] for name, values in self.columns.items()}
        return (ff.ranking if "y_score" in columns else ff.confusion)(**columns, **self.options)


def scored(truth, scores, predicted=None):
    return {"y_true": truth, "y_score": scores} | ({} if predicted is None else {"y_pred": predicted})


def labelled(truth, predicted):
    return {"y_true": truth, "y_pred": predicted}


CASES = {
    "probability": Case(
        scored(TWO, CHANCE), {"score_type": "probability"}, "brier", sk.brier_score_loss(TWO, CHANCE)
    ),
    "logit": Case(scored(TWO, MARGIN), {"score_type": "logit"}, "log_loss", sk.log_loss(TWO, CHANCE)),
    "softmax": Case(
        scored(THREE, LOGITS),
        {"score_type": "logit"},
        "roc_auc",
        sk.roc_auc_score(THREE, CHANCES, multi_class="ovr"),
        MACRO,
    ),
    "higher": Case(scored(TWO, CHANCE), {"score_type": "higher"}, "roc_auc", sk.roc_auc_score(TWO, CHANCE)),
    "lower": Case(
        scored(TWO, 40 - MARGIN),
        {"score_type": "lower"},
        "average_precision",
        sk.average_precision_score(TWO, MARGIN),
    ),
    "confidence": Case(
        scored(TWO, np.maximum(CHANCE, 1 - CHANCE), CALLED),
        {"score_type": "confidence", "positive": 1},
        "roc_auc",
        sk.roc_auc_score(TWO, CHANCE),
    ),
    "class confidence": Case(
        scored(THREE, CHANCES.max(axis=1), TOP),
        {"score_type": "confidence", "classes": [0, 1, 2]},
        "calibration_error",
        ff.calibration_error(TOP == THREE, CHANCES.max(axis=1)),
    ),
    "two columns": Case(
        scored(WORDS[1 - TWO], np.c_[CHANCE, 1 - CHANCE]),
        {"positive": "fraud"},
        "average_precision",
        sk.average_precision_score(TWO, CHANCE),
    ),
    "ignore": Case(
        scored(np.where(SOME, TWO, -100), CHANCE),
        {"ignore": -100},
        "roc_auc",
        sk.roc_auc_score(TWO[SOME], CHANCE[SOME]),
    ),
    "ignored cells": Case(
        labelled(np.where(JUDGED, SETS, -1), (CHANCES > 0.3) * 1),
        {"ignore": -1},
        "f1",
        sk.f1_score(SETS[JUDGED], CHANCES[JUDGED] > 0.3),
        {"average": "micro"},
    ),
    "abstain": Case(
        labelled(WORDS[TWO], np.where(SOME, WORDS[CALLED], "refuse")),
        {"abstain": "refuse", "positive": "ok"},
        "recall",
        sk.recall_score(TWO[SOME], CALLED[SOME]),
    ),
    "answer rate": Case(
        labelled(TAGS[THREE], np.where(SOME, TAGS[TOP], "refuse")),
        {"abstain": "refuse"},
        "answer_rate",
        3 / 4,
    ),
    "background": Case(
        labelled(TAGS[THREE], TAGS[TOP]),
        {"background": "O"},
        "f1",
        sk.f1_score(THREE, TOP, labels=[1, 2], average="micro"),
        {"average": "micro"},
    ),
    "scored background": Case(
        scored(THREE, CHANCES),
        {"background": 0},
        "roc_auc",
        sk.roc_auc_score(np.eye(3)[THREE, 1:], CHANCES[:, 1:]),
        MACRO,
    ),
    "flatten": Case(
        labelled(TAGS[THREE].reshape(15, 4), TAGS[TOP].reshape(15, 4)),
        {"flatten": True},
        "accuracy",
        sk.accuracy_score(THREE, TOP),
    ),
    "class_axis": Case(
        scored(THREE.reshape(20, 3), CHANCES.reshape(20, 3, 3)),
        {"class_axis": 2},
        "log_loss",
        sk.log_loss(THREE, CHANCES),
    ),
}
