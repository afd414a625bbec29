"""What a sample may have missed: heavy rows, rare mistakes, and other clusters."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import fourfold as ff

RNG = np.random.default_rng(4)
ODDS = RNG.normal(-1, 2, 600)
TRUTH = RNG.random(600) < expit(ODDS)
# All 200 alerts were reviewed, and one in 33 of the other rows. None of those was positive.
QUEUE = {"y_true": np.arange(500) < 100, "weights": np.where(np.arange(500) < 200, 1, 33)}
ALERTS = np.arange(500) < 200


@ff.metric(better="higher", bounds=(0, 1))
def own_recall(y_true, y_pred):
    return y_true * y_pred, y_true


@ff.metric(better="higher", bounds=(0, 1))
def own_precision(y_true, y_pred):
    return y_true * y_pred, y_pred


def test_a_review_queue_allows_for_one_missed_row_of_the_rest():
    scores = np.where(ALERTS, RNG.uniform(0.5, 1, 500), RNG.uniform(0, 0.5, 500))
    result = ff.evaluate(y_score=scores, metrics=["default", own_recall, own_precision], **QUEUE)
    wilson = stats.binomtest(100, 200).proportion_ci(method="wilson")
    for prefix in ("", "own_"):
        assert result[f"{prefix}recall"].low < 100 / 133
        assert (result[f"{prefix}precision"].low, result[f"{prefix}precision"].high) == pytest.approx(wilson)
    assert result["roc_auc"].low < 0.85


@pytest.mark.parametrize("summary", [False, True])
def test_so_does_another_model_on_those_rows(summary, tmp_path):
    """Its table alone looks like that of a sample with few negatives kept."""
    called = (np.arange(500) < 95) | (np.arange(500) % 10 == 0)
    ff.confusion(y_pred=called, **QUEUE).save(tmp_path / "queue.ffs")
    result = ff.evaluate(ff.load(tmp_path / "queue.ffs")) if summary else ff.evaluate(y_pred=called, **QUEUE)
    assert result["recall"].low < 95 / 133


def test_rows_sampled_by_label_keep_the_weight_of_their_class():
    result = ff.evaluate(TRUTH, y_score=expit(ODDS), weights=np.where(TRUTH, 1, 50))
    plain = ff.evaluate(TRUTH, y_score=expit(ODDS))
    for name in ("recall", "specificity", "roc_auc"):
        assert (result[name].low, result[name].high) == pytest.approx(
            (plain[name].low, plain[name].high), abs=1e-4
        )


def test_a_sure_model_with_no_mistake_may_yet_make_one():
    found = ff.evaluate(TRUTH, y_score=expit(np.where(TRUTH, 12.0, -12.0)))["log_loss"]
    assert found.high > found.value + 12 / 600


@pytest.mark.parametrize("weights", [None, RNG.uniform(1, 3, 600)])
def test_within_a_slice_that_is_one_cluster_the_rows_are_the_units(weights):
    site = np.arange(600) % 6
    rows = {"y_true": TRUTH, "y_score": expit(ODDS), "weights": weights, "by": np.minimum(site, 2)}
    clustered, plain = ff.evaluate(cluster=site, **rows).slices, ff.evaluate(**rows).slices
    for name, found in clustered[0].items():
        assert (found.low, found.high) == pytest.approx((plain[0][name].low, plain[0][name].high)), name
    assert clustered[0].notes == plain[0].notes
    assert clustered[2]["roc_auc"].method == "half-row+clusters"


def test_the_bootstrap_gives_way_where_it_fails():
    called = TRUTH ^ (np.arange(600) < 3)
    result = ff.evaluate(TRUTH, called, interval="bootstrap", metrics=["accuracy", "prevalence"])
    assert (result["accuracy"], result["prevalence"].method) == (
        ff.evaluate(TRUTH, called)["accuracy"],
        "bootstrap",
    )
    assert any(note.startswith("For accuracy, these rows have too few mistakes") for note in result.notes)
    rare = np.minimum(RNG.zipf(1.5, 600), 80)
    result = ff.evaluate(rare, np.where(RNG.random(600) < 0.7, rare, 1), interval="bootstrap")
    assert (result["f1"].method, result["accuracy"].method) == ("half-row+bias", "bootstrap")


def test_slices_too_small_to_test_are_counted():
    by = np.minimum(np.arange(600) // 8, 3)
    notes = ff.evaluate(TRUTH, y_score=expit(ODDS), by=by, metrics=["recall"]).notes
    assert any("not tested" in note and "3 of 4 on recall" in note for note in notes)
    assert not any("not tested" in note for note in ff.evaluate(TRUTH, ODDS > 0, by=np.arange(600) % 2).notes)


def test_a_few_clusters_have_their_own_range_beside_the_interval():
    site = np.array(["north", "south", "east"])[np.arange(600) % 3]
    own = [roc_auc_score(TRUTH[site == name], ODDS[site == name]) for name in np.unique(site)]
    result = ff.evaluate(TRUTH, y_score=expit(ODDS), cluster=site)
    assert result.to_dict()["cluster_ranges"]["roc_auc"] == pytest.approx([min(own), max(own)])
    for shown in (str(result), result.to_html()):
        assert f"{min(own):.2f} to {max(own):.2f}" in shown
        assert "for clusters like these 3" in shown
        assert "north" not in shown
    assert "like these" not in str(ff.evaluate(TRUTH, y_score=expit(ODDS), cluster=np.arange(600) % 40))


def test_an_average_says_of_how_many_classes_it_is():
    truth = np.arange(600) % 5
    assert "macro averages of the 5 classes with rows" in str(ff.evaluate(truth, truth, classes=range(9)))
    assert "classes with rows" not in str(ff.evaluate(truth, truth))
