"""The numbers behind the charts, against counting the rows and against `evaluate`."""

import numpy as np
import pytest
from report_cases import CLUSTERS, SCORE_KINDS, SCORES, TRUTH, WEIGHTS, result
from scipy.stats import binomtest

import fourfold as ff
from fourfold.metrics import spans
from fourfold.views.charts import CURVES
from fourfold.wording import numbers

pytestmark = pytest.mark.slow


def picture_of(evaluation):
    return evaluation._pictures[""]


def counted_at(printed, truth, scores, weights=1):
    if scores.dtype.kind == "f":
        with np.errstate(over="ignore"):
            called = scores >= scores.dtype.type(printed)
    else:
        threshold = int(printed) if printed.lstrip("-").isdigit() else float(printed)
        called = np.array([score >= threshold for score in scores.tolist()])
    return [(weights * ((called == c) & (truth == t))).sum() for c, t in ((1, 1), (1, 0), (0, 1), (0, 0))]


@pytest.mark.parametrize("kind", SCORE_KINDS)
def test_each_printed_threshold_gives_its_table(kind):
    picture = picture_of(result(kind))
    expected = [counted_at(numbers.exact(each), TRUTH, SCORE_KINDS[kind]) for each in picture.thresholds]
    assert picture.cells.tolist() == expected
    assert len({tuple(table) for table in expected}) == len(expected)
    assert expected[-1][2:] == [0, 0]
    assert picture.histogram.shares[0].sum() == pytest.approx(1)


@pytest.mark.parametrize("kind", ["ties", "integers", "big integers", "adjacent floats", "subnormal"])
def test_few_distinct_scores_all_have_a_stop(kind):
    cells = picture_of(result(kind)).cells
    assert np.count_nonzero(cells[:, 0] + cells[:, 1]) == len(np.unique(SCORE_KINDS[kind]))


def test_many_rows_are_thinned_closely_whatever_the_spans(monkeypatch):
    rng = np.random.default_rng(0)
    truth = (rng.random(100_000) < 0.05).astype(int)
    scores = 1 / (1 + np.exp(3 - rng.normal(size=len(truth)) - 2 * truth))
    evaluation = ff.evaluate(truth, y_score=scores, threshold=0.123456789)
    picture = picture_of(evaluation)
    assert 250 < len(picture.thresholds) < 500
    assert picture.thresholds[picture.own] == 0.123456789
    assert picture.cells[::9].tolist() == [counted_at(str(t), truth, scores) for t in picture.thresholds[::9]]
    assert np.median([len(str(threshold)) for threshold in picture.thresholds]) <= 6
    area = np.trapezoid(picture.series["recall"].value, picture.series["fpr"].value)
    assert area == pytest.approx(evaluation["roc_auc"].value, abs=2e-4)

    monkeypatch.setattr(spans, "SPAN_BLOCKS", 97)
    again = picture_of(ff.evaluate(truth, y_score=scores, threshold=0.123456789))
    assert again.thresholds == picture.thresholds
    assert (again.cells == picture.cells).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"interval": "exact", "level": 0.8},
        {"weights": WEIGHTS},
        {"counts": CLUSTERS + 1},
        {"cluster": CLUSTERS},
        {"cluster": CLUSTERS, "weights": WEIGHTS * 1e200},
        {"interval": "published"},
        {"beta": 2, "prevalence": 0.01},
    ],
    ids=lambda options: "+".join(options) or "plain",
)
def test_a_stop_has_the_intervals_of_an_evaluation_at_its_threshold(options):
    picture = picture_of(ff.evaluate(TRUTH, y_score=SCORES, **options))
    assert ("fbeta" in picture.moving) == ("beta" in options)
    # Away from the report's threshold, clusters are taken to be of one size.
    slack = 0.02 if "cluster" in options else 1e-8
    for stop in [*range(0, len(picture.thresholds), 41), -1, picture.own]:
        there = ff.evaluate(TRUTH, y_score=SCORES, threshold=picture.thresholds[stop], **options)
        for name in [*picture.moving, "fpr"]:
            expected = [there[name].value, there[name].low, there[name].high]
            assert np.array(picture.series[name])[:, stop] == pytest.approx(
                expected, abs=1e-8 if stop == picture.own else slack, nan_ok=True
            )
    benefit = ff.evaluate(TRUTH, y_score=SCORES, threshold=0.2, **options)["net_benefit"]
    assert np.array(picture.net_benefit.model)[:, 19] == pytest.approx(
        [benefit.value, benefit.low, benefit.high], abs=slack
    )


def test_the_histogram_is_numpys():
    edges, (positives, negatives), open_ended = picture_of(
        ff.evaluate(TRUTH, y_score=SCORES, weights=WEIGHTS)
    ).histogram
    assert not open_ended
    for side, shares in ((1, positives), (0, negatives)):
        expected, _ = np.histogram(SCORES[side == TRUTH], edges, weights=WEIGHTS[side == TRUTH])
        assert shares == pytest.approx(expected / expected.sum())


def test_one_far_score_does_not_squeeze_the_histogram():
    histogram = picture_of(result("outlier")).histogram
    assert histogram.open_ended
    assert histogram.edges[-1] < 10
    assert np.count_nonzero(histogram.shares[1]) > 10


def test_small_probabilities_get_ten_calibration_points():
    assert len(picture_of(result("tiny probabilities")).reliability.predicted) == 10


@pytest.mark.parametrize("kind", ["roc", "pr", "det", "gain", "lift"])
@pytest.mark.parametrize("case", ["probabilities", "ties", "weights and clusters"])
def test_a_band_holds_its_line(kind, case):
    (line,) = CURVES[kind](result(case)._report, result(case)._pictures).lines
    assert (np.interp(line.x, line.band.x, line.band.low) <= line.y + 1e-9).all()
    assert (np.interp(line.x, line.band.x, line.band.high) >= line.y - 1e-9).all()


def test_the_roc_band_holds_both_intervals_of_a_threshold():
    evaluation = result("probabilities")
    band = CURVES["roc"](evaluation._report, evaluation._pictures).lines[0].band
    fpr, recall = evaluation["fpr"], evaluation["recall"]
    assert np.interp(fpr.low, band.x, band.high) == pytest.approx(recall.high, abs=0.02)
    assert np.interp(fpr.low, band.x, band.high) >= recall.high - 1e-9
    assert np.interp(fpr.high, band.x, band.low) <= recall.low + 1e-9


def test_the_slider_shows_a_metric_once_under_the_name_that_was_asked():
    shown = ff.evaluate(TRUTH, y_score=SCORES, metrics=["sensitivity", "fbeta(2)", "fbeta(3)"])
    moving = set(shown._pictures[""].moving)
    assert {"sensitivity", "fbeta(2)", "fbeta(3)", "precision"} <= moving
    assert "recall" not in moving


def test_the_curves_of_a_slice_have_the_interval_that_was_asked_for():
    halves = np.arange(len(TRUTH)) % 2
    picture = picture_of(ff.evaluate(TRUTH, y_score=SCORES, by=halves, interval="exact").slices[1])
    tp, _, fn, _ = counted_at("0.5", TRUTH[halves == 1], SCORES[halves == 1])
    recall = picture.series["recall"]
    assert (recall.low[picture.own], recall.high[picture.own]) == pytest.approx(
        binomtest(tp, tp + fn).proportion_ci(method="exact")
    )
