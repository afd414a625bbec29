"""`mistakes()` lists what `--wrong-rows` writes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from command_line import SMALL, run

import fourfold as ff


def test_it_is_what_the_command_writes(tmp_path):
    (path := tmp_path / "rows.csv").write_text(SMALL)
    run("evaluate", str(path), "--wrong-rows", str(tmp_path / "wrong.csv"))
    found = ff.evaluate("label", y_score="score", data=path).mistakes()
    assert found == pd.read_csv(tmp_path / "wrong.csv").to_dict("records")
    assert [each["row"] for each in found] == [5, 6, 4]


def test_the_worst_of_many_rows_and_of_each_slice():
    random = np.random.default_rng(0)
    truth, scores, site = random.integers(0, 2, 200_000), random.random(200_000), np.arange(200_000) % 3
    order = np.argsort(-np.abs(truth - scores), kind="stable")
    assert [each["row"] for each in ff.evaluate(truth, y_score=scores).mistakes(500)] == order[:500].tolist()
    part = ff.evaluate(truth, y_score=scores, by=site).slices[2]
    scores[:] = 0
    assert [each["row"] for each in part.mistakes(50)] == order[site[order] == 2][:50].tolist()


def test_rows_keep_their_places_when_others_are_dropped():
    scores = [[0.1, 0.9, 0.0], [0.5, 0.3, 0.2], [0.1, 0.1, 0.8], [0.0, 0.0, 1.0]]
    result = ff.evaluate([None, "b", "a", "c"], y_score=scores, classes=list("abc"), missing="drop")
    assert result.mistakes() == [
        {"file": None, "row": 2, "true": "a", "predicted": "c", "score": 0.8, "true_score": 0.1},
        {"file": None, "row": 1, "true": "b", "predicted": "a", "score": 0.5, "true_score": 0.3},
    ]


def test_each_model_of_a_comparison_has_its_own():
    models = ff.compare([1, 0, 1], {"old": [0, 0, 1], "new": [1, 1, 1]}).models
    assert [[each["row"] for each in model.mistakes()] for model in models.values()] == [[0], [1]]


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (lambda: ff.evaluate(ff.Confusion(tp=1, fp=1, fn=1, tn=1)), "keeps no rows"),
        (lambda: pickle.loads(pickle.dumps(ff.evaluate([0, 1], [1, 1]))), "keeps no rows"),
        (lambda: ff.evaluate([0, 1], y_score=[3, 7]), "threshold"),
    ],
)
def test_refusals(result, words):
    with pytest.raises(ff.InputError, match=words):
        result().mistakes()


def test_scores_are_in_their_owners_units():
    def listed(*columns, **options):
        return [(each["row"], each["score"]) for each in ff.evaluate(*columns, **options).mistakes()]

    albumin = {"y_score": [29.0, 45.0, 20.0, 33.0], "score_type": "lower", "threshold": 30}
    assert listed([0, 1, 1, 1], **albumin) == [(1, 45.0), (3, 33.0), (0, 29.0)]
    assert listed([0, 1, 1], y_score=[0.2, -3.0, 1.0], score_type="logit") == [(1, -3.0), (0, 0.2)]
    logits = np.log([[1, 6, 3], [1, 1, 8], [1, 1, 2]])
    found = listed([0, 1, 2], y_score=logits, score_type="logit")
    assert found == [(1, pytest.approx(0.8)), (0, pytest.approx(0.6))]
    assert listed([0, 1, 2], [1, 2, 2], y_score=[0.5, 0.9, 1], score_type="confidence") == [
        (1, 0.9),
        (0, 0.5),
    ]


def test_ignored_and_unanswered_rows_are_no_mistakes():
    result = ff.evaluate([-1, 1, 0, 1, 0], [0, 9, 0, 0, 1], ignore=-1, abstain=9, by=list("aaabb"))
    assert [each["row"] for each in result.mistakes()] == [3, 4]
    assert (result.slices["a"].mistakes(), len(result.slices["b"].mistakes())) == ([], 2)
