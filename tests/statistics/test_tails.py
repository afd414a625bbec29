"""Where no interval is known to hold, a note says so, and elsewhere it does not."""

import numpy as np
import pytest
from scipy.special import expit

import fourfold as ff

RNG = np.random.default_rng(4)
ODDS = RNG.normal(-1, 2, 600)
TRUTH = RNG.random(600) < expit(ODDS)
CLASSES = TRUTH * (1 + np.arange(600) % 2)
SPREAD = RNG.normal(size=600)


def warnings_of(result):
    return [note for note in result.notes if "may be too narrow" in note]


@pytest.mark.parametrize("cluster", [None, np.arange(600) // 6])
@pytest.mark.parametrize("rows", [(TRUTH, ODDS > 0), (CLASSES, np.where(ODDS > 0, CLASSES, 0))])
def test_heavy_tailed_weights_get_a_note(rows, cluster):
    weights = np.exp(2 * SPREAD)
    effective = sum(
        weights[own].sum() ** 2 / (weights[own] ** 2).sum() for own in rows[0] == [[0], [1], [2]] if own.any()
    )
    (note,) = warnings_of(ff.evaluate(*rows, weights=weights, cluster=cluster))
    assert f"600 rows count as only {effective:.0f}." in note
    assert warnings_of(ff.evaluate(ff.confusion(*rows, weights=weights, cluster=cluster))) == [note]
    assert not warnings_of(ff.evaluate(*rows, weights=weights, cluster=cluster, interval=None))
    for mild in (np.exp(SPREAD / 2), np.where(TRUTH, 1, 500)):
        assert not warnings_of(ff.evaluate(*rows, weights=mild, cluster=cluster))


@pytest.mark.parametrize("metric", ["log_loss", "calibration_slope", "calibration_intercept"])
def test_a_few_confidently_wrong_scores_get_a_note_on_the_metric(metric):
    odds = ODDS.copy()
    odds[:8] = np.where(TRUTH[:8], -36, 36)
    result = ff.evaluate(TRUTH, y_score=expit(odds), metrics=[metric, "roc_auc"])
    (note,) = warnings_of(result)
    assert note.startswith(f"{metric} rests on the equivalent of")
    assert list(result) == [metric, "roc_auc"]
    assert not warnings_of(ff.evaluate(TRUTH, y_score=expit(odds), metrics=["brier", "roc_auc"]))
    assert not warnings_of(ff.evaluate(TRUTH, y_score=expit(ODDS), metrics=[metric]))


def test_slices_too_small_to_test_are_counted():
    by = np.minimum(np.arange(600) // 8, 3)
    notes = ff.evaluate(TRUTH, y_score=expit(ODDS), by=by, metrics=["recall"]).notes
    assert any("not tested" in note and "3 of 4 on recall" in note for note in notes)
    assert not any("not tested" in note for note in ff.evaluate(TRUTH, ODDS > 0, by=np.arange(600) % 2).notes)
