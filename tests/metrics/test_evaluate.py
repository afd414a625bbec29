import json
import math
import pickle
import subprocess
import sys

import numpy as np
import oracles
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics as sk

import fourfold as ff

TRUTH, SCORES, WEIGHTS = oracles.sample(0, 600)


def test_answering_no_to_everything_is_exposed():
    truth = np.zeros(10_000_000, np.uint8)
    truth[:100] = 1
    result = ff.evaluate(truth, np.zeros_like(truth))
    assert (result["accuracy"].value, result["accuracy"].no_skill) == (0.99999, 0.99999)
    assert (result["recall"].value, result["f1"].value) == (0, 0)
    assert math.isnan(result["precision"].value)
    assert "no better than always answering the commonest class" in result.notes[0]
    assert any("precision" in note and "no predicted positives" in note for note in result.notes)


@pytest.mark.parametrize(("tp", "fp", "noted"), [(5, 5, True), (5, 6, True), (6, 5, False)])
def test_the_accuracy_note_holds_for_either_commonest_class(tp, fp, noted):
    for table in (ff.Confusion(tp=tp, fp=fp, fn=40, tn=90), ff.Confusion(tn=tp, fn=fp, fp=40, tp=90)):
        assert any("commonest class" in note for note in ff.evaluate(table).notes) == noted


def test_baselines_are_what_no_skill_scores():
    result, share = ff.evaluate(TRUTH, y_score=SCORES), TRUTH.mean()
    constant = np.full(600, share)
    expected = {
        "accuracy": sk.accuracy_score(TRUTH, TRUTH * 0),
        "f1": sk.f1_score(TRUTH, TRUTH * 0 + 1),
        "precision": share,
        "recall": (SCORES >= 0.5).mean(),
        "mcc": 0,
        "roc_auc": 0.5,
        "average_precision": sk.average_precision_score(TRUTH, constant),
        "log_loss": sk.log_loss(TRUTH, constant),
        "brier": sk.brier_score_loss(TRUTH, constant),
    }
    assert {name: result[name].no_skill for name in expected} == pytest.approx(expected, abs=1e-14)


def test_scores_that_are_no_probabilities_get_no_default_threshold():
    result = ff.evaluate(TRUTH, y_score=SCORES * 10)
    assert result.confusion is None
    assert set(result) == {"prevalence", "roc_auc", "average_precision", "ks", "equal_error_rate"}
    assert "No threshold was used" in result.notes[0]
    assert "need probabilities" in result.notes[1]
    assert ff.evaluate(TRUTH, y_score=SCORES * 10, threshold=5).confusion == ff.confusion(
        TRUTH, SCORES >= 0.5
    )


def test_labels_and_scores_together():
    result = ff.evaluate(TRUTH, y_pred=SCORES > 0.8, y_score=SCORES)
    assert result["recall"].value == sk.recall_score(TRUTH, SCORES > 0.8)
    assert result["roc_auc"].value == pytest.approx(sk.roc_auc_score(TRUTH, SCORES))


def test_reversed_scores_get_a_note():
    assert any(
        "below that of a random order" in note for note in ff.evaluate(TRUTH, y_score=1 - SCORES).notes
    )


def test_it_sorts_once(monkeypatch):
    from fourfold import kernels

    sorts, split = [], kernels._split
    monkeypatch.setattr(kernels, "_split", lambda *given, **named: sorts.append(1) or split(*given, **named))
    ff.evaluate(TRUTH, y_score=SCORES, metrics="all", max_fpr=0.1, beta=2)
    assert len(sorts) == 1


def test_results_are_strict_json_and_pickle():
    result = ff.evaluate([1, 0, 1], y_score=[0.0, 0.2, 0.9], beta=2, by=["a", "a", None])
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (document["schema"], document["rows"]) == (1, 3)
    assert document["confusion"] == {"tp": 1, "fp": 0, "fn": 1, "tn": 1}
    assert document["metrics"]["log_loss"]["value"] is None
    assert any("log_loss is infinite" in note for note in document["notes"])
    assert pickle.loads(pickle.dumps(result)).to_dict() == document


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_frames_give_the_result_of_their_columns(frame):
    data = frame({"y": TRUTH, "s": SCORES, "w": WEIGHTS})
    assert dict(ff.evaluate("y", y_score="s", weights="w", data=data)) == dict(
        ff.evaluate(TRUTH, y_score=SCORES, weights=WEIGHTS)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_score": None}, "Give predicted labels"),
        ({"metrics": ["auc"]}, "Did you mean roc_auc"),
        ({"metrics": []}, "must list names"),
        ({"metrics": ["fbeta"]}, "fbeta needs beta="),
        ({"metrics": ["f1"], "weight_by": "rows"}, "weight_by= does not apply"),
        ({"metrics": ["brier"], "y_score": SCORES + 1}, "needs probabilities"),
        ({"metrics": ["roc_auc"], "y_score": None, "y_pred": TRUTH}, "it needs scores"),
        ({"y_pred": TRUTH, "threshold": 0.3}, "applies to scores"),
        ({"threshold": math.nan}, "threshold= must be a number"),
        ({"level": 95}, "level= must be a number above 0 and below 1"),
        ({"interval": "wald"}, "interval= must be"),
        ({"replicates": 10**9}, "replicates= must be a whole number"),
        ({"beta": -1}, "beta= must be a number above 0"),
        ({"k": 3}, "k= does not apply"),
        ({"encoding": "gbk"}, "applies to a file"),
        ({"data": {"y": [1]}}, "must name a column"),
        (
            {"y_true": ff.Confusion(tp=1, fp=1, fn=1, tn=1), "y_score": None, "weights": [1]},
            "weights= does not apply",
        ),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.evaluate(**{"y_true": TRUTH, "y_score": SCORES, **options})


def test_functions_work_as_scikit_learn_scorers():
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score

    def scores(scoring):
        return cross_val_score(LogisticRegression(), SCORES[:, None], TRUTH, scoring=scoring, cv=3)

    assert scores(sk.make_scorer(ff.f1)) == pytest.approx(scores("f1"))
    assert scores(sk.make_scorer(ff.roc_auc, response_method="predict_proba")) == pytest.approx(
        scores("roc_auc")
    )


def test_a_default_report_needs_numpy_alone():
    program = (
        "import sys, numpy; before = set(sys.modules); import fourfold;"
        "fourfold.evaluate([1, 0], y_score=[0.7, 0.2]);"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert {name for name in loaded.split() if "cython" not in name and "numpy" not in name} == {"fourfold"}
