"""Each metric against exact fractions and scikit-learn."""

import itertools
import math
import warnings

import numpy as np
import oracles
import pytest
from sklearn import metrics as sk

import fourfold as ff
from fourfold.metrics.spans import SPAN_BLOCKS

SCORE_ORACLES = [
    "roc_auc",
    "average_precision",
    "gini",
    "ks",
    "equal_error_rate",
    "brier",
    "log_loss",
    "calibration_error",
    "oe_ratio",
    "scaled_brier",
]


@pytest.mark.parametrize("name", oracles.count_metrics(1, 1, 1, 1))
@pytest.mark.slow
def test_count_metrics_on_every_small_table(name):
    for cells in itertools.product([0, 1, 3, 10], repeat=4):
        if not any(cells):
            continue
        expected = float(oracles.count_metrics(*cells)[name])
        truth, predicted = np.repeat([1, 0, 1, 0], cells), np.repeat([1, 1, 0, 0], cells)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found = [
                getattr(ff.Confusion(**dict(zip(["tp", "fp", "fn", "tn"], cells, strict=True))), name),
                getattr(ff, name)(truth, predicted),
                ff.evaluate(truth, predicted, metrics=[name], interval=None)[name].value,
            ]
        assert found == pytest.approx([expected] * 3, abs=1e-14, nan_ok=True), cells
        assert [type(value) for value in found] == [float] * 3
        assert [warning.category for warning in caught] == [ff.UndefinedMetricWarning] * 2 * math.isnan(
            expected
        )
        assert all(
            "there are no " in str(warning.message) and warning.filename == __file__ for warning in caught
        )


@pytest.mark.parametrize("beta", [0.5, 1, 2, 7.5])
def test_fbeta(beta):
    truth, scores, weights = oracles.sample(0, 200)
    expected = sk.fbeta_score(truth, scores > 0.5, beta=beta, sample_weight=weights)
    assert ff.fbeta(truth, scores > 0.5, beta=beta, weights=weights) == pytest.approx(expected, abs=1e-14)


def test_predictive_values_follow_bayes_rule():
    table = ff.Confusion(tp=90, fp=5, fn=10, tn=95)
    assert table.ppv_at_prevalence(0.01) == pytest.approx(0.009 / (0.009 + 0.05 * 0.99))
    assert table.npv_at_prevalence(0.01) == pytest.approx(0.95 * 0.99 / (0.95 * 0.99 + 0.001))
    assert table.net_benefit(0.2) == pytest.approx((90 - 5 / 4) / 200)
    assert ff.net_benefit([1, 0, 0, 1], [0.9, 0.2, 0.1, 0.1], threshold=0.2) == pytest.approx((1 - 1 / 4) / 4)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [None, 1])
@pytest.mark.parametrize("size", [2, 7, 45])
def test_score_metrics_equal_exact_fractions(size, decimals, weighted):
    truth, scores, weights = oracles.sample(size, size, decimals)
    weights = weights if weighted else None
    rows = oracles.weighted_rows(truth, scores, weights)
    ranking, report = (
        ff.ranking(truth, scores, weights=weights),
        ff.evaluate(truth, y_score=scores, weights=weights, metrics="all"),
    )
    for name in SCORE_ORACLES:
        found = getattr(ff, name)(truth, scores, weights=weights), getattr(ranking, name), report[name].value
        assert found == pytest.approx([float(getattr(oracles, name)(rows))] * 3, abs=1e-14), name
    for max_fpr in (0.05, 0.5, 1):
        assert ranking.partial_auc(max_fpr) == pytest.approx(
            float(oracles.partial_auc(rows, max_fpr)), abs=1e-14
        )
    for name in ("recall_at_specificity", "specificity_at_recall", "precision_at_recall"):
        for rate in (0.1, 0.5, 0.75, 0.9):
            expected = float(getattr(oracles, name)(rows, rate))
            assert getattr(ranking, name)(rate) == pytest.approx(expected, abs=1e-13), name
    for threshold in (-math.inf, *scores[:5], 0.5, math.inf):
        table = ranking.at(threshold)
        assert [table.tp, table.fp, table.fn, table.tn] == pytest.approx(
            oracles.cells(rows, threshold), rel=1e-14
        )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("size", [300, SPAN_BLOCKS, SPAN_BLOCKS + 1, 3 * SPAN_BLOCKS + 5])
@pytest.mark.slow
def test_metrics_and_curves_equal_scikit_learns(size, weighted):
    truth, scores, weights = oracles.sample(1, size, 2 if size == 300 else None)
    weights = weights if weighted else None
    ranking, theirs = ff.ranking(truth, scores, weights=weights), {"sample_weight": weights}
    fpr, tpr, thresholds = sk.roc_curve(truth, scores, drop_intermediate=False, **theirs)
    precision, recall, _ = sk.precision_recall_curve(truth, scores, **theirs)
    share = np.average(truth, weights=weights)
    called = share * tpr[1:] + (1 - share) * fpr[1:]
    pairs = [
        (ranking.roc_auc, sk.roc_auc_score(truth, scores, **theirs)),
        (ranking.partial_auc(0.3, standardized=True), sk.roc_auc_score(truth, scores, max_fpr=0.3, **theirs)),
        (ranking.average_precision, sk.average_precision_score(truth, scores, **theirs)),
        (ranking.log_loss, sk.log_loss(truth, scores, **theirs)),
        (ff.brier(truth, scores, weights=weights), sk.brier_score_loss(truth, scores, **theirs)),
        (ranking.ks, np.abs(tpr - fpr).max()),
        (ranking.equal_error_rate, np.interp(1, fpr + tpr, fpr)),
        (ranking.roc_curve(), (fpr, tpr, thresholds)),
        (ranking.det_curve(), (fpr, 1 - tpr, thresholds)),
        (ranking.pr_curve(), (precision[-2::-1], recall[-2::-1], thresholds[1:])),
        (ranking.gain_curve(), (called, tpr[1:], tpr[1:] / called, thresholds[1:])),
        (ranking.at(0.5).matrix, sk.confusion_matrix(truth, scores >= 0.5, **theirs)),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-12)


def test_thinned_curves_keep_exact_points_and_their_shape():
    truth, scores, _ = oracles.sample(2, 100_000)
    ranking = ff.ranking(truth, scores)
    fpr, tpr, thresholds = ranking.roc_curve(points=200)
    assert 150 < len(fpr) <= 202
    assert (fpr[0], tpr[0], fpr[-1], tpr[-1]) == (0, 0, 1, 1)
    assert fpr.tolist() == [(scores[truth == 0] >= threshold).mean() for threshold in thresholds]
    assert np.trapezoid(tpr, fpr) == pytest.approx(ranking.roc_auc, abs=1e-3)


def test_curves_have_honest_thresholds_for_any_scores():
    assert np.isnan(ff.ranking([1, 0], [math.inf, 0]).roc_curve().thresholds[0])
    assert ff.ranking([1, 0], [2**62 + 1, 2**62]).roc_curve().thresholds.tolist() == [
        math.inf,
        2**62 + 1,
        2**62,
    ]
    with pytest.warns(ff.UndefinedMetricWarning, match="roc_curve is undefined: there are no negatives"):
        assert np.isnan(ff.ranking([1, 1], [0.1, 0.2]).roc_curve().fpr).all()


def test_log_loss_clips_nothing():
    assert ff.log_loss([1, 0], [1.0, 0.0]) == 0
    assert ff.log_loss([1, 0], [0.0, 0.0]) == math.inf
    assert ff.log_loss([1], [1e-300]) == pytest.approx(300 * math.log(10))


@pytest.mark.parametrize("seed", range(20))
def test_rounding_never_moves_a_perfect_result(seed):
    truth, _, weights = oracles.sample(seed, 500)
    scores = truth + np.linspace(0, 0.5, 500)
    for name in ("roc_auc", "average_precision"):
        assert getattr(ff, name)(truth, scores, weights=weights) == 1
        assert getattr(ff.ranking(truth, scores, weights=weights), name) == 1
    assert ff.roc_auc(truth, -scores, weights=weights) == 0
    for name in ("accuracy", "f1", "mcc", "kappa", "youden_j"):
        assert getattr(ff, name)(truth, truth, weights=weights) == 1
    assert ff.mcc(truth, 1 - truth, weights=weights) == -1
