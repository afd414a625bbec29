"""The measures and the curve of calibration against R, and the notes on it."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.optimize import root
from scipy.special import expit, logit

import fourfold as ff

FOLDER = Path(__file__).parents[1] / "statistics" / "references"
ROWS, FROM_R = (
    np.genfromtxt(FOLDER / name, delimiter=",", names=True, dtype=None, encoding="utf-8")
    for name in ("rows.csv", "validation.csv")
)
LINE = ["calibration_intercept", "calibration_slope"]


def risks(rows=6000, shift=0.0, slope=1.0, centre=-1.5, spread=1.2, seed=0):
    """The true log odds are `shift` above the model's, and spread `slope` times as much."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(0, spread, rows)
    return rng.random(rows) < expit(centre + shift + slope * odds), expit(centre + odds)


def said(result):
    return " ".join(note for note in result.notes if "probabilities are" in note)


@pytest.mark.parametrize("expected", FROM_R, ids=FROM_R["case"])
def test_values_are_rs(expected):
    part = ROWS[ROWS["case"] == expected["case"]]
    risk, marker = (ff.ranking(part["label"], part[name]) for name in ("new", "old"))
    found = {
        "oe_ratio": risk.oe_ratio,
        "scaled_brier": risk.scaled_brier,
        "recall": marker.recall_at_specificity(0.9),
        "specificity": marker.specificity_at_recall(0.75),
        "precision": marker.precision_at_recall(0.8),
    } | ({} if np.isnan(expected["ici"]) else {"ici": risk.ici})
    assert found == pytest.approx({name: expected[name] for name in found}, rel=1e-7)


def curve_of(result, **options):
    ax = result.plot("calibration", ax=Figure().add_subplot(), **options)
    (line,) = (each for each in ax.lines if each.get_gid() == "model")
    return ax, *line.get_data()


@pytest.mark.parametrize("case", ["even", "tied"])
def test_the_curve_and_its_band_are_near_rs(case):
    (expected,), part = FROM_R[FROM_R["case"] == case], ROWS[ROWS["case"] == case]
    ax, x, y = curve_of(ff.evaluate(part["label"], y_score=part["new"]))
    assert logit(np.interp(0.6, x, y)) == pytest.approx(expected["curve"], abs=0.02)
    outline = ax.collections[0].get_paths()[0].vertices
    nearest = outline[outline[:, 0] == x[np.abs(x - 0.6).argmin()], 1]
    # R's error is the model's. The band takes the sandwich where that is wider.
    assert 0.97 < np.ptp(logit(nearest)) / (2 * 1.96 * expected["curve_error"]) < 1.15


def test_rare_events_fill_the_axes():
    truth, scores = risks(30_000, centre=-6, spread=0.8)
    result = ff.evaluate(truth, y_score=scores)
    ax, x, _ = curve_of(result)
    assert ax.get_xscale() == "log"
    assert x.min() < np.quantile(scores, 0.01) < np.quantile(scores, 0.99) < x.max() < ax.get_xlim()[1] < 0.1
    assert curve_of(result, log=False, up_to=0.02)[0].get_xlim() == pytest.approx((0, 0.02), abs=5e-4)


def test_ici_finds_the_true_gap_and_counts_weights_as_rows():
    truth, scores = risks(60_000, shift=-0.5, slope=0.6)
    true_gap = np.abs(expit(-2 + 0.6 * (logit(scores) + 1.5)) - scores).mean()
    assert ff.ici(truth, scores) == pytest.approx(true_gap, abs=0.004)
    counts = np.arange(500) % 3 + 1
    repeated = ff.ici(truth[:500].repeat(counts), scores[:500].repeat(counts))
    assert ff.ici(truth[:500], scores[:500], weights=counts / 7) == pytest.approx(repeated)


@pytest.mark.parametrize("metrics", [None, LINE], ids=["default", "line"])
@pytest.mark.parametrize(
    ("fault", "way"),
    [
        ({"shift": -1.3}, "high"),
        ({"shift": 0.8}, "low"),
        ({"slope": 0.4, "centre": 0}, "extreme"),
        ({"slope": 2, "centre": 0}, "timid"),
    ],
)
def test_a_note_says_which_way_the_probabilities_are_off(fault, way, metrics):
    truth, scores = risks(**fault)
    assert f"clearly too {way}:" in said(ff.evaluate(truth, y_score=scores, metrics=metrics))


@pytest.mark.parametrize("metrics", [None, LINE, ["oe_ratio"]])
def test_no_note_where_the_fault_is_absent_unclear_or_trifling(metrics):
    for truth, scores in (risks(), risks(25, shift=-0.3), risks(100_000, shift=0.06)):
        assert not said(ff.evaluate(truth, y_score=scores, metrics=metrics))


def test_slices_are_named_where_they_differ_from_the_whole():
    site = np.repeat(["a", "b", "c"], 3000)
    truth, scores = risks(9000, shift=np.repeat([0, -1.3, 0.7], 3000))
    result = ff.evaluate(truth, y_score=scores, by={"site": site}, metrics=LINE[:1])
    assert said(result).endswith("2 of 3 slices: site=b (too high) and site=c (too low).")
    assert "too high" in said(result.slices["b"])
    assert not said(result.slices["a"])
    truth, scores = risks(9000, shift=np.repeat([-0.5, -2, -0.5], 3000))
    assert said(ff.evaluate(truth, y_score=scores, by={"site": site}, metrics=LINE)).endswith(
        "slices: site=b (too high)."
    )
    truth, scores = risks(9000, shift=-1.3)
    assert "slice" not in said(ff.evaluate(truth, y_score=scores, by={"site": site}))


def test_a_comparison_names_the_model():
    truth, scores = risks()
    assert said(ff.compare(truth, y_score={"old": scores, "new": scores**0.4})).startswith("For new: ")


def test_the_binned_error_says_when_it_is_blind():
    truth, scores = risks(20_000, slope=5, centre=-3, spread=0.15)
    scores = scores * truth.mean() / scores.mean() * 0.999
    result = ff.evaluate(truth, y_score=scores.clip(0, 0.0999))
    assert result["calibration_error"].value < 1e-3 < 0.02 < ff.ici(truth, scores)
    assert any("one of its ten bins" in note and "ici" in note for note in result.notes)
    for other in (
        ff.evaluate(truth, y_score=scores, metrics=["default", "ici"]),
        ff.evaluate(risks()[0], y_score=risks()[1]),
    ):
        assert not any("ten bins" in note for note in other.notes)


def test_separated_classes_get_bins_and_no_curve():
    scores = np.linspace(0.01, 0.99, 200)
    _, x, y = curve_of(ff.evaluate(scores > 0.5, y_score=scores))
    assert (len(x), set(y)) == (10, {0, 1})


def test_the_decision_curve_of_rare_events_starts_below_a_hundredth():
    truth, scores = risks(30_000, centre=-6, spread=0.8)
    ax = ff.evaluate(truth, y_score=scores).plot("net_benefit", ax=Figure().add_subplot())
    (x, y), *_ = (line.get_data() for line in ax.lines if line.get_gid() == "model")
    called = scores >= x[:, None]
    assert (x < truth.mean()).sum() > 5
    assert y == pytest.approx((called & truth).mean(axis=1) - (called & ~truth).mean(axis=1) * x / (1 - x))


def test_with_a_few_large_clusters_the_roc_band_stays_narrow_at_its_ends():
    truth, scores = risks()
    ax = ff.evaluate(truth, y_score=scores, cluster=np.arange(6000) % 8).plot(
        "roc", ax=Figure().add_subplot()
    )
    assert not ax.collections[0].get_paths()[0].contains_points([(0.25, 0.1), (0.9, 0.75)]).any()


def line_by_scipy(truth, odds):
    features = np.c_[np.ones(len(odds)), odds]
    return root(lambda line: features.T @ (truth - expit(features @ line)), [0, 0], tol=1e-13).x


@pytest.mark.parametrize("rows", [3000, 300_000])
def test_the_slope_of_a_long_ranking_solves_the_likelihood_equations(rows):
    truth, scores = risks(rows, shift=-0.5, slope=0.6)
    assert ff.calibration_slope(truth, scores) == pytest.approx(
        line_by_scipy(truth, logit(scores))[1], rel=1e-9
    )


@pytest.mark.filterwarnings("ignore::fourfold.UndefinedMetricWarning")
@pytest.mark.parametrize("seed", range(40))
def test_the_slope_is_undefined_just_where_the_classes_can_be_separated(seed):
    rng = np.random.default_rng(seed)
    truth = np.arange(7) % 2
    odds = (rng.normal(2 * truth) * 2).round() / 2
    sides = odds[truth == 1], odds[truth == 0]
    overlap = sides[0].min() < sides[1].max() and sides[1].min() < sides[0].max()
    expected = line_by_scipy(truth, odds)[1] if overlap else np.nan
    assert ff.calibration_slope(truth, expit(odds)) == pytest.approx(expected, rel=1e-7, nan_ok=True)
