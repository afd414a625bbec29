"""Answers frozen from R's pROC and from statsmodels. The scripts that made them are beside the data."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import fourfold as ff
from fourfold.uncertainty.differences import holm

FOLDER = Path(__file__).parent / "references"
ROWS, PROC = (
    np.genfromtxt(FOLDER / name, delimiter=",", names=True, dtype=None, encoding="utf-8")
    for name in ("rows.csv", "proc.csv")
)
STATSMODELS = json.loads((FOLDER / "statsmodels.json").read_text())
each_case = pytest.mark.parametrize("proc", PROC, ids=PROC["case"])


def rows_of(case):
    part = ROWS[ROWS["case"] == case]
    return part["label"], part["old"], part["new"]


@each_case
@pytest.mark.parametrize(("level", "suffix"), [(0.95, ""), (0.8, "80")])
def test_delong_interval(proc, level, suffix):
    truth, scores, _ = rows_of(proc["case"])
    found = ff.evaluate(truth, y_score=scores, interval="delong", level=level)["roc_auc"]
    expected = proc["auc"], proc[f"low{suffix}"], proc[f"high{suffix}"]
    assert (found.value, found.low, found.high) == pytest.approx(expected, rel=1e-12)
    assert found.method == "delong"


@each_case
def test_delong_test(proc):
    truth, old, new = rows_of(proc["case"])
    found, default = (
        ff.compare(truth, y_score={"old": old, "new": new}, interval=interval)["new"]["roc_auc"]
        for interval in ("delong", "auto")
    )
    expected = proc["p"], proc["difference_low"], proc["difference_high"]
    assert (found.p_value, found.low, found.high) == pytest.approx(expected, rel=1e-10)
    assert default.high - default.low > found.high - found.low
    if np.bincount(truth).min() >= 20:
        assert (default.p_value, default.method) == (found.p_value, "delong-half-row")
    else:
        assert default.p_value > found.p_value


@each_case
def test_partial_auc(proc):
    ranked = ff.ranking(*rows_of(proc["case"])[:2])
    found = ranked.partial_auc(0.2), ranked.partial_auc(0.2, standardized=True)
    assert found == pytest.approx((proc["partial"], proc["standardized"]), rel=1e-12)


@pytest.mark.parametrize(("hits", "size", "level", "interval", "low", "high"), STATSMODELS["proportions"])
def test_proportions(hits, size, level, interval, low, high):
    found = ff.evaluate(ff.Confusion(tp=hits, fn=size - hits, fp=3, tn=4), level=level, interval=interval)[
        "recall"
    ]
    assert (found.low, found.high) == pytest.approx((low, high), rel=1e-9, abs=1e-15)
    assert found.method == {"auto": "wilson", "exact": "clopper-pearson"}[interval]


@pytest.mark.parametrize(("won", "lost", "p_value"), STATSMODELS["mcnemar"])
def test_mcnemar(won, lost, p_value):
    sizes = [won, lost, 9, 9]
    truth = np.arange(sum(sizes)) % 2
    old, new = (truth ^ np.repeat(wrong, sizes) for wrong in ([1, 0, 0, 1], [0, 1, 0, 1]))
    found = ff.compare(truth, y_pred={"old": old, "new": new})["new"]["accuracy"]
    assert found.p_value == pytest.approx(p_value, rel=1e-10)


def test_holm():
    raw, adjusted = STATSMODELS["holm"]
    assert holm([*raw, math.nan]) == pytest.approx([*adjusted, math.nan], nan_ok=True)


@pytest.mark.parametrize("case", STATSMODELS["calibration"])
@pytest.mark.parametrize("name", ["calibration_slope", "calibration_intercept"])
def test_calibration_line(case, name):
    truth, scores, _ = rows_of(case)
    found, expected = (
        ff.evaluate(truth, y_score=scores, metrics=name, interval="published")[name],
        STATSMODELS["calibration"][case][name],
    )
    assert found.value == pytest.approx(expected["value"], rel=1e-8)
    # The robust error divides by n; ours divides each class's part by its own n - 1.
    least, most = sorted(math.sqrt(n / (n - 1)) for n in np.bincount(truth))
    critical = stats.t.isf(0.025, np.bincount(truth).min() - 1)
    assert least - 1e-7 <= (found.high - found.low) / (2 * critical) / expected["error"] <= most + 1e-7


@pytest.mark.parametrize("case", STATSMODELS["calibration"])
@pytest.mark.parametrize("name", ["calibration_slope", "calibration_intercept"])
def test_certain_scores_leave_the_calibration_line_alone_unless_they_are_wrong(case, name):
    truth, scores, _ = rows_of(case)
    scores = np.append(scores, [1, 1, 0])
    found = ff.evaluate(np.append(truth, [1, 1, 0]), y_score=scores, metrics=name)[name]
    assert found.value == pytest.approx(STATSMODELS["calibration"][case][name]["value"], rel=1e-8)
    assert found.low < found.value < found.high
    with pytest.warns(ff.UndefinedMetricWarning, match="exactly 0 or 1 is wrong"):
        assert math.isnan(getattr(ff, name)(np.append(truth, [1, 0, 0]), scores))


def test_a_falling_calibration_line_cannot_fit_a_certain_score():
    truth, scores = [1, 1, 0, 0, 1, 0], [0.2, 0.3, 0.4, 0.8, 0.6, 0.7]
    assert ff.calibration_slope(truth, scores) < 0
    with pytest.warns(ff.UndefinedMetricWarning):
        assert math.isnan(ff.calibration_slope([*truth, 1], [*scores, 1]))
