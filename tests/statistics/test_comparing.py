import math

import numpy as np
import pytest
from scipy import stats
from scored_rows import EVERYTHING, assert_same_limits, scored_rows

import fourfold as ff

TRUTH, OLD, NEW = scored_rows(200)
RNG = np.random.default_rng(6)
WEIGHTS, COUNTS, CLUSTERS = RNG.uniform(0.2, 5, 200), RNG.integers(0, 4, 200), RNG.integers(0, 60, 200)
FIELDS = ("value", "low", "high", "p_value")
each_design = pytest.mark.parametrize(
    "design", [{}, {"weights": WEIGHTS}, {"cluster": CLUSTERS}, {"weights": WEIGHTS, "cluster": CLUSTERS}]
)


def differences(truth=TRUTH, old=OLD, new=NEW, **options):
    return ff.compare(truth, y_score={"old": old, "new": new}, **EVERYTHING, **options)["new"]


def disagreeing(won, lost, **design):
    truth = np.arange(200) % 2
    wrong = (np.arange(200) < won), (np.arange(200) >= 200 - lost)
    return ff.compare(truth, y_pred={"old": truth ^ wrong[0], "new": truth ^ wrong[1]}, **design)["new"][
        "accuracy"
    ]


@each_design
def test_counts_are_repeated_rows(design):
    repeated = {option: values.repeat(COUNTS) for option, values in design.items()}
    expected = differences(*(values.repeat(COUNTS) for values in (TRUTH, OLD, NEW)), **repeated)
    assert_same_limits(differences(counts=COUNTS, **design), expected, FIELDS)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("more", [{}, {"cluster": CLUSTERS}])
def test_the_scale_of_weights_changes_nothing(scale, more):
    assert_same_limits(
        differences(weights=WEIGHTS * scale, **more), differences(weights=WEIGHTS, **more), FIELDS
    )


def test_constant_weights_are_plain_rows():
    assert_same_limits(differences(weights=np.full(200, 0.3)), differences(), FIELDS)


def test_copies_within_a_cluster_prove_nothing_more():
    copies = differences(
        *(values.repeat(10) for values in (TRUTH, OLD, NEW)), cluster=np.arange(200).repeat(10)
    )
    for name in ("roc_auc", "average_precision", "brier"):
        plain = differences()[name]
        assert 1 < (copies[name].high - copies[name].low) / (plain.high - plain.low) < 1.05


@each_design
def test_swapping_the_models_mirrors_the_result(design):
    forward, back = differences(**design), differences(old=NEW, new=OLD, **design)
    for name, one in forward.items():
        assert (-one.high, -one.low, one.p_value) == pytest.approx(
            (back[name].low, back[name].high, back[name].p_value)
        )


@each_design
def test_a_model_does_not_differ_from_itself(design):
    assert {(each.value, each.p_value) for each in differences(new=OLD, **design).values()} == {(0, 1)}


def test_one_positive_proves_no_better_ranking():
    truth, old = np.arange(200) == 0, np.linspace(0.01, 0.99, 200)
    found = differences(truth, np.where(truth, 0.6, old), np.where(truth, 0.9, old))["roc_auc"]
    assert found.low < 0 < found.value
    assert found.p_value > 0.05


def test_one_cluster_proves_no_difference():
    rows = (np.tile(values, 50) for values in (TRUTH, OLD, NEW))
    assert min(each.p_value for each in differences(*rows, cluster=np.zeros(10_000, int)).values()) > 0.05


def test_two_perfect_models_are_not_shown_equal():
    found = differences(old=0.2 + 0.6 * TRUTH, new=0.1 + 0.8 * TRUTH)
    for name in ("roc_auc", "average_precision", "accuracy", "f1", "mcc"):
        assert found[name].low < -0.001 < 0.001 < found[name].high, name


@pytest.mark.parametrize("design", [{}, {"weights": 1 + WEIGHTS / 100}, {"cluster": np.arange(200)}])
def test_the_interval_agrees_with_mcnemars_test(design):
    for won, lost in [
        (4, 0),
        (5, 0),
        (6, 0),
        (0, 6),
        (8, 1),
        (10, 3),
        (12, 4),
        (17, 7),
        (18, 8),
        (22, 11),
        (11, 23),
    ]:
        found = disagreeing(won, lost, **design)
        assert (found.p_value < 0.05) == (found.low > 0 or found.high < 0), (won, lost)
    # Five wins to none have an exact p-value of 0.06 and a mid-p-value of 0.03.
    assert disagreeing(4 if design else 5, 0, **design).p_value > 0.05 > disagreeing(6, 0, **design).p_value


def test_clustered_accuracies_differ_as_leaving_out_each_cluster_shows():
    gains = WEIGHTS * (((NEW >= 0.45) == TRUTH) * 1 - ((OLD >= 0.45) == TRUTH))
    kept = np.unique(CLUSTERS)[:, None] != CLUSTERS
    whole, left_out = gains.sum() / WEIGHTS.sum(), kept @ gains / (kept @ WEIGHTS)
    clusters = 1 / np.square(~kept @ WEIGHTS / WEIGHTS.sum()).sum()
    error = math.sqrt(np.square(left_out - whole).sum() * (1 - 1 / clusters))
    found = differences(cluster=CLUSTERS, weights=WEIGHTS, interval="published")["accuracy"]
    assert found.p_value == pytest.approx(2 * stats.t.sf(abs(whole) / error, clusters - 1))


def test_holm_runs_across_the_challengers():
    result = ff.compare(TRUTH, y_score={"old": OLD, "new": NEW, "same": OLD})
    alone = differences()["roc_auc"].p_value
    assert (result["new"]["roc_auc"].raw_p_value, result["new"]["roc_auc"].p_value) == (alone, 2 * alone)


def test_each_challenger_gets_a_sentence():
    jitter = np.random.default_rng(0).normal(0, 0.003, 200)
    models = {
        "old": OLD,
        "better": (OLD + TRUTH) / 2,
        "worse": 1 - OLD,
        "alike": (OLD + jitter).clip(0.01, 0.99),
    }
    verdicts = ff.compare(TRUTH, y_score=models).verdicts
    assert verdicts["better"].startswith("better is clearly better than old on roc_auc")
    assert verdicts["worse"].startswith("worse is clearly worse than old on roc_auc")
    assert "no clear difference" in verdicts["alike"]
    assert verdicts["alike"].endswith(
        "not show that they are equal. Training the models again could change this."
    )


def sliced_rows():
    rng = np.random.default_rng(8)
    slices, truth = np.arange(6000) % 20, rng.random(6000) < 0.3
    good = 2.0 * truth - 1 + rng.standard_normal(6000)
    return truth, good, np.where(slices == 7, rng.standard_normal(6000), good), slices


@pytest.mark.parametrize("interval", ["auto", "delong", "bootstrap"])
def test_evaluate_flags_the_bad_slice_alone(interval):
    truth, good, broken, slices = sliced_rows()
    for scores, expected in ((good, []), (broken, [7])):
        result = ff.evaluate(
            truth, y_score=scores, by=slices, metrics="roc_auc", interval=interval, replicates=20
        )
        assert [key for key, part in result.slices.items() if part.worse] == expected


def test_a_slice_of_high_loss_is_the_bad_one():
    truth, _, broken, slices = sliced_rows()
    result = ff.evaluate(
        truth, y_score=1 / (1 + np.exp(-2 * broken)), by=slices, metrics=["log_loss", "brier"]
    )
    assert {key: part.worse for key, part in result.slices.items() if part.worse} == {
        7: ["log_loss", "brier"]
    }


@pytest.mark.parametrize("options", [{}, {"interval": "bootstrap", "replicates": 99}])
@pytest.mark.slow
def test_compare_flags_a_regression_and_no_gain(options):
    truth, good, broken, slices = sliced_rows()
    for old, new, expected in ((good, broken, [7]), (broken, good, [])):
        result = ff.compare(truth, y_score={"old": old, "new": new}, threshold=0, by=slices, **options)
        assert [key for key, part in result.slices.items() if part.worse["new"]] == expected


def test_many_small_slices_do_not_make_a_large_one_look_bad():
    rng = np.random.default_rng(1)
    slices, truth = np.append(np.zeros(30_000, int), np.arange(1, 301).repeat(100)), rng.random(60_000) < 0.1
    scores = 0.6 * truth + rng.standard_normal(60_000)
    result = ff.evaluate(truth, y_score=scores, by=slices, metrics=["average_precision", "ks"])
    assert not result.slices[0].worse


@pytest.mark.parametrize("rows", [10**5, 10**8])
def test_a_model_that_loses_all_but_one_row_gets_tangos_limit(rows):
    found = ff.compare(
        [1, 0], y_pred={"old": [1, 0], "new": [0, 0]}, counts=[rows - 1, 1], metrics=["accuracy"]
    )
    accuracy = found["new"]["accuracy"]
    assert accuracy.method == "mcnemar"
    # In rows above -1, a limit m has the likeliest variance 2m - 2, and so (m - 1)² = z² (2m - 2).
    assert (accuracy.high + 1) * rows == pytest.approx(1 + 2 * 1.959964**2, rel=0.05)
    assert -1 <= accuracy.low < accuracy.value
