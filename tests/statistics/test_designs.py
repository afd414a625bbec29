"""Intervals on large clusters and rare classes, against resampling and across saved files."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from summary_bytes import packed, unpacked

import fourfold as ff

RNG = np.random.default_rng(5)
CLUSTER = np.arange(6000) // 500
TRUTH = RNG.random(6000) < 0.3
SCORES = expit(RNG.normal(1.5, 0.2, 12)[CLUSTER] * (TRUTH - 0.5) + RNG.normal(size=6000))
WEIGHTS = RNG.choice([1.0, 3.0], 6000)


def width(estimate):
    return estimate.high - estimate.low


def test_large_clusters_get_about_the_width_of_the_jackknife():
    left_out = [roc_auc_score(TRUTH[kept], SCORES[kept]) for kept in np.arange(12)[:, None] != CLUSTER]
    needed = 2 * 2.201 * np.sqrt(11 * np.var(left_out))
    assert width(ff.evaluate(TRUTH, y_score=SCORES, cluster=CLUSTER)["roc_auc"]) == pytest.approx(
        needed, rel=0.15
    )


def test_large_clusters_with_no_effect_leave_the_calibration_bins_about_as_wide():
    plain, clustered = (
        ff.ranking(TRUTH, SCORES, cluster=cluster).reliability_curve()
        for cluster in (None, np.arange(6000) % 12)
    )
    assert 0.9 < np.median(width(clustered) / width(plain)) < 1.5


def test_a_weighted_clustered_table_of_format_1_still_gives_intervals(tmp_path):
    table, path = ff.confusion(TRUTH, SCORES > 0.5, weights=WEIGHTS, cluster=CLUSTER), tmp_path / "day.ffs"
    table.save(path)
    new, fields = ff.evaluate(ff.load(path)), unpacked(path.read_bytes())
    fields["cluster_names"] = list(range(len(fields["cluster_digests"])))
    for later in ("squared_shares", "parts", "cluster_digests", "weight_range", "lightest_labels"):
        fields.pop(later, None)
    path.write_bytes(packed(fields, version=1))
    old = ff.evaluate(ff.load(path))
    for name in ("recall", "precision", "f1"):
        assert new[name] == ff.evaluate(table)[name]
        assert old[name].value == new[name].value
        assert 0 < old[name].low < new[name].low < new[name].high < old[name].high < 1


def test_a_mean_over_queries_stays_within_what_is_attainable():
    truth = np.arange(600) % 20 == 0
    found = ff.evaluate(truth, y_score=truth + 0.0, query=np.arange(600) // 20)["precision_at_k"]
    assert 0.08 < found.low < found.high == pytest.approx(0.1)
