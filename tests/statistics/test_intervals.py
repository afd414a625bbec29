"""What holds for every interval, whatever the rows."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats
from scored_rows import EVERYTHING, assert_same_limits, scored_rows

import fourfold as ff
from fourfold.metrics.catalog import BINARY_METRICS

TRUTH, SCORES, _ = scored_rows()
RNG = np.random.default_rng(2)
WEIGHTS, COUNTS, CLUSTERS = RNG.uniform(0.2, 5, 120), RNG.integers(0, 4, 120), RNG.integers(0, 35, 120)
DESIGNS = {
    "plain": {},
    "weights": {"weights": WEIGHTS},
    "clusters": {"cluster": CLUSTERS},
    "both": {"weights": WEIGHTS, "cluster": CLUSTERS},
}
each_design = pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
AT_A_CHOSEN_RATE = {"recall_at_specificity(0.9)", "specificity_at_recall(0.95)", "precision_at_recall(0.8)"}


def measured(truth=TRUTH, scores=SCORES, **options):
    return ff.evaluate(truth, y_score=scores, **EVERYTHING, **options)


def assert_sound(result):
    for name, estimate in result.items():
        if math.isfinite(estimate.value):
            floor, ceiling = (
                (0, 0.3) if name == "partial_auc" else BINARY_METRICS[name.partition("(")[0]].bounds
            )
            assert floor <= estimate.low <= estimate.value <= estimate.high <= ceiling, name
            assert estimate.high - estimate.low > 1e-6, name
            assert estimate.method, name


@each_design
def test_counts_are_repeated_rows(design):
    repeated = {option: values.repeat(COUNTS) for option, values in design.items()}
    expected = measured(TRUTH.repeat(COUNTS), SCORES.repeat(COUNTS), **repeated)
    assert_same_limits(measured(counts=COUNTS, **design), expected)


@pytest.mark.parametrize("interval", ["auto", "exact", "delong"])
@pytest.mark.parametrize("design", [{"cluster": np.arange(120)}, {"weights": np.full(120, 0.3)}])
def test_singleton_clusters_and_constant_weights_are_plain_rows(design, interval):
    assert_same_limits(measured(interval=interval, **design), measured(interval=interval))


def test_copies_within_a_cluster_add_nothing():
    copies, plain = measured(TRUTH.repeat(7), SCORES.repeat(7), cluster=np.arange(120).repeat(7)), measured()
    # Student's t on the clusters takes the place of the normal, which moves a limit a little.
    for name in plain.keys() - AT_A_CHOSEN_RATE:
        found, expected = copies[name], plain[name]
        assert 0.97 < (found.high - found.low) / (expected.high - expected.low) < 1.2, name


@pytest.mark.parametrize("scale", [1e-200, 7, 1e200])
@pytest.mark.parametrize("more", [{}, {"cluster": CLUSTERS}, {"counts": COUNTS}, {"interval": "bootstrap"}])
def test_the_scale_of_weights_changes_nothing(scale, more):
    more = more | {"replicates": 20}
    assert_same_limits(measured(weights=WEIGHTS * scale, **more), measured(weights=WEIGHTS, **more))


@each_design
def test_a_higher_level_is_wider(design):
    narrow, wide = measured(level=0.8, **design), measured(level=0.99, **design)
    for name in narrow:
        assert wide[name].low <= narrow[name].low < narrow[name].high < wide[name].high, name


@each_design
@pytest.mark.parametrize("interval", ["auto", "exact", "delong", "bootstrap"])
@pytest.mark.parametrize(
    "scores",
    [TRUTH * 1.0, 0.1 + 0.8 * TRUTH, 0.9 - 0.8 * TRUTH, 1.0 - TRUTH, np.full(120, 0.5), np.zeros(120)],
    ids=["certain", "perfect", "reversed", "certain and wrong", "constant", "zero"],
)
@pytest.mark.slow
def test_extreme_samples_have_width(design, interval, scores):
    assert_sound(measured(scores=scores, interval=interval, replicates=20, **design))


@pytest.mark.parametrize("seed", range(40))
def test_tiny_samples_stay_in_range(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(1, 9)
    design = {"weights": rng.lognormal(0, 2, rows), "cluster": rng.integers(0, 3, rows)}
    chosen = {option: values for option, values in design.items() if rng.random() < 0.5}
    assert_sound(measured(rng.integers(0, 2, rows), rng.integers(0, 5, rows) / 4, **chosen))


def test_one_cluster_says_nothing_about_the_calibration_line():
    result = measured(cluster=np.zeros(120, int))
    for name in ("calibration_slope", "calibration_intercept"):
        assert (result[name].low, result[name].high) == (-math.inf, math.inf)


def test_every_small_table_has_intervals():
    for tp, fp, fn, tn in itertools.product([0, 1, 30], repeat=4):
        if tp + fp + fn + tn:
            assert_sound(ff.evaluate(ff.Confusion(tp=tp, fp=fp, fn=fn, tn=tn), beta=2, prevalence=0.1))


@pytest.mark.parametrize("level", [0.8, 0.95, 0.99])
def test_a_limit_is_the_quantile_of_a_beta_after_half_a_missed_row(level):
    # F1 is 2J / (1 + J), where J is the share of hits among the 118 rows that are positive or called so.
    found = ff.evaluate(ff.Confusion(tp=56, fn=14, fp=48, tn=32), level=level)["f1"]
    share = 56 / 118
    variance = (2 / (1 + share) ** 2) ** 2 * share * (1 - share) / 118
    for limit, with_row, side in ((found.low, 112 / 175, -1), (found.high, 114 / 176, 1)):
        step = with_row - 112 / 174
        mean = 112 / 174 + step / 2
        size = mean * (1 - mean) / (variance + step**2 / 2) - 1
        assert limit == pytest.approx(
            stats.beta.ppf((1 + side * level) / 2, mean * size, (1 - mean) * size), abs=1e-4
        )


def test_clustered_delong_has_obuchowskis_variance():
    # 30 patients, each with two positive and three negative rows
    rng = np.random.default_rng(3)
    truth = np.tile([1, 1, 0, 0, 0], (30, 1))
    scores = (truth + rng.standard_normal((30, 1)) + rng.standard_normal((30, 5))).round(1)
    wins = (1 + np.sign(scores[:, :2, None, None] - scores[:, 2:])) / 2
    of_positives, of_negatives = (wins.mean(axis=axes) - wins.mean() for axes in ((1, 2, 3), (0, 1, 3)))
    error = math.sqrt(((of_positives + of_negatives) ** 2).sum() / (30 * 29))
    found = ff.evaluate(
        truth.ravel(), y_score=scores.ravel(), cluster=np.arange(150) // 5, interval="delong"
    )["roc_auc"]
    assert (found.low, found.high) == pytest.approx(wins.mean() + 1.959964 * error * np.array([-1, 1]))


def test_large_samples_reach_the_normal_interval():
    result = measured(counts=np.full(120, 10**6))
    # The ROC curve of 120 scores has steps, and a threshold may fall on either side of one.
    for name in result.keys() - AT_A_CHOSEN_RATE:
        estimate = result[name]
        assert estimate.value - estimate.low == pytest.approx(estimate.high - estimate.value, rel=0.1), name
    delong = measured(counts=np.full(120, 10**6), interval="delong")["roc_auc"]
    assert result["roc_auc"].high - result["roc_auc"].low == pytest.approx(delong.high - delong.low, rel=1e-4)


def test_noise_alone_proves_no_miscalibration_and_no_gap():
    rng = np.random.default_rng(0)
    scores = rng.random(500)
    calibrated, useless = measured(rng.random(500) < scores, scores), measured(rng.random(500) < 0.5, scores)
    assert calibrated["calibration_error"].low == 0 < calibrated["calibration_error"].value
    assert useless["ks"].low == 0 < useless["ks"].value
    assert min(useless["calibration_error"].low, calibrated["ks"].low) > 0.1


def test_notes_name_what_is_scarce():
    assert not any("too few" in note for note in measured().notes)
    assert any(
        f"only {TRUTH[:20].sum()} positives" in note for note in measured(TRUTH[:20], SCORES[:20]).notes
    )
    assert any("clusters with positives" in note for note in measured(cluster=CLUSTERS % 5).notes)


@pytest.mark.parametrize("interval", ["auto", "delong", "bootstrap"])
@pytest.mark.parametrize("rows", [40, 120])
def test_a_note_warns_of_narrow_methods_on_few_rows(interval, rows):
    notes = ff.evaluate(TRUTH[:rows], y_score=SCORES[:rows], interval=interval, replicates=20).notes
    assert any("too narrow" in note for note in notes) == (rows == 40 and interval == "delong")


def test_a_limit_that_takes_all_the_room_is_the_bound_itself():
    rng = np.random.default_rng(0)
    truth, sites = rng.random(4000) < 0.4, np.arange(4000) // 10
    result = ff.evaluate(truth, y_score=rng.random(4000), cluster=sites, by=sites // 2, metrics=["roc_auc"])
    lows = np.array([part["roc_auc"].low for part in result.slices.values()])
    assert (lows == 0).any()
    assert not ((lows > 0) & (lows < 1e-15)).any()
