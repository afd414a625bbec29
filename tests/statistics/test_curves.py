"""The curves of probabilities, against a loop over the rows."""

import numpy as np
import pytest
from scipy.stats import binomtest
from scored_rows import scored_rows

import fourfold as ff

TRUTH, SCORES, _ = scored_rows(400, decimals=2)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 5, 400)
each_weighting = pytest.mark.parametrize("weights", [np.ones(400), WEIGHTS], ids=["plain", "weighted"])


def bins_of(edges):
    places = np.array([sum(score >= edge for edge in edges) for score in SCORES])
    return [places == place for place in sorted(set(places))]


@each_weighting
@pytest.mark.parametrize("bins", [1, 10, 200])
def test_reliability(weights, bins):
    curve = ff.ranking(TRUTH, SCORES, weights=weights).reliability_curve(bins)
    expected = [
        (
            np.average(SCORES[rows], weights=weights[rows]),
            np.average(TRUTH[rows], weights=weights[rows]),
            weights[rows].sum(),
        )
        for rows in bins_of([step / bins for step in range(1, bins)])
    ]
    np.testing.assert_allclose(
        np.transpose([curve.predicted, curve.observed, curve.mass]), expected, atol=1e-12
    )


@each_weighting
def test_calibration_error_is_the_mean_gap_of_the_curve(weights):
    gaps = [abs((weights * (TRUTH - SCORES))[rows].sum()) for rows in bins_of(np.arange(1, 10) / 10)]
    assert ff.ranking(TRUTH, SCORES, weights=weights).calibration_error == pytest.approx(
        sum(gaps) / weights.sum()
    )


@pytest.mark.parametrize("copies", [1, 3])
def test_reliability_has_wilsons_interval_for_each_bin(copies):
    design = {"cluster": np.arange(400).repeat(copies)} if copies > 1 else {}
    curve = ff.ranking(TRUTH.repeat(copies), SCORES.repeat(copies), **design).reliability_curve(5, level=0.9)
    expected = [
        binomtest(TRUTH[rows].sum(), rows.sum()).proportion_ci(0.9, "wilson")
        for rows in bins_of([0.2, 0.4, 0.6, 0.8])
    ]
    np.testing.assert_allclose(
        np.transpose([curve.low, curve.high]), expected, atol=0.012 if copies > 1 else 0
    )


def test_quantile_bins_hold_equal_numbers():
    scores = np.random.default_rng(1).random(400) ** 3
    curve, order = ff.ranking(TRUTH, scores).reliability_curve(8, strategy="quantile"), np.argsort(scores)
    np.testing.assert_allclose(curve.mass, 50)
    np.testing.assert_allclose(curve.observed, TRUTH[order].reshape(8, 50).mean(axis=1))


@each_weighting
def test_net_benefit(weights):
    risks = [0.5, 0.0, 0.005, 0.2, 0.2, 0.73, 0.995]
    curve = ff.ranking(TRUTH, SCORES, weights=weights).net_benefit_curve(risks)
    for risk, following, treating_all in zip(risks, curve.net_benefit, curve.treat_all, strict=True):
        gains = np.where(TRUTH, 1, -risk / (1 - risk))
        assert following == pytest.approx(np.average(gains * (risk <= SCORES), weights=weights))
        assert treating_all == pytest.approx(np.average(gains, weights=weights))
