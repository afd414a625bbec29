"""Stratified samples: against R's survey package, and through every call that takes clusters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run
from scipy import stats
from scipy.special import expit

import fourfold as ff
from fourfold.arrays import of_group

FOLDER = Path(__file__).parent / "references"
ROWS, SURVEY = (pd.read_csv(FOLDER / name) for name in ("stratified.csv", "survey.csv"))
DESIGN = {"weights": "weight", "strata": "stratum", "data": ROWS}


@ff.metric(better="higher", bounds=(0, 1))
def caught(y_true, y_pred, amount):
    return y_true * y_pred * amount, y_true * amount


def width(found):
    return found.high - found.low


@pytest.mark.parametrize(
    ("case", "expected"), list(SURVEY[SURVEY.metric != "gain"].groupby(["units", "part"]))
)
def test_variances_are_those_of_the_survey_package(case, expected):
    (units, part), metrics = case, ["accuracy", "recall", "precision", "f1", caught]
    cluster = "cluster" if units == "clusters" else None
    result = ff.evaluate("label", "called", metrics=metrics, cluster=cluster, by="part", **DESIGN)
    model = (result if part == "all" else result.slices[part])._report.first_model
    found = of_group(model.model.found.metrics, model.group)
    for row in expected.itertuples():
        own = found[row.metric]
        assert (own.value.item(), own.variance.item() ** 0.5) == pytest.approx(
            (row.value, row.error), rel=1e-9
        )


def test_so_is_that_of_a_difference():
    (expected,) = SURVEY.query("metric == 'gain' and units == 'rows' and part == 'all'").itertuples()
    found = ff.compare("label", ["called", "rival"], interval="published", **DESIGN)["rival"]["accuracy"]
    assert (found.value, width(found) / 2) == pytest.approx(
        (expected.value, stats.norm.isf(0.025) * expected.error)
    )


def test_and_those_of_one_class_among_many():
    (expected,) = SURVEY.query("metric == 'recall' and units == 'rows' and part == 'all'").itertuples()
    three = ROWS.assign(label=np.where(ROWS.label, 1, 2 * (ROWS.index % 2)))
    found = ff.evaluate("label", "called", interval="published", **DESIGN | {"data": three}).per_class[1][
        "recall"
    ]
    share, size, z = (
        expected.value,
        expected.value * (1 - expected.value) / expected.error**2,
        stats.norm.isf(0.025),
    )
    assert width(found) == pytest.approx(
        2 * z * np.sqrt(expected.error**2 + z**2 / 4 / size**2) / (1 + z**2 / size)
    )
    assert found.value == pytest.approx(share)


def telling_strata(rows=4000):
    """The strata tell nearly all of who is right: accuracy varies a fifth as much within them."""
    random, strata = np.random.default_rng(0), np.arange(rows) % 2
    truth = random.random(rows) < 0.5
    return truth, truth ^ (random.random(rows) < np.where(strata, 0.05, 0.95)), strata


@pytest.mark.parametrize("options", [{}, {"cluster": np.arange(4000) % 400}, {"interval": "bootstrap"}])
def test_no_floor_erases_the_gain(options):
    truth, called, strata = telling_strata()
    found = ff.evaluate(truth, called, strata=strata, metrics="accuracy", **options)["accuracy"]
    assert width(found) == pytest.approx(2 * 1.96 * np.sqrt(0.05 * 0.95 / 4000), rel=0.15)


def test_runs_folds_leaderboards_and_plans_keep_it():
    truth, called, strata = telling_strata()

    def figures(**design):
        twice = {name: np.tile(each, 2) for name, each in design.items()}
        runs = ff.evaluate(np.tile(truth, 2), np.tile(called, 2), run=np.arange(8000) // 4000, **twice)
        folds = ff.evaluate(truth, called, fold=np.arange(4000) // 800, **design)
        board = ff.leaderboard(truth, {"one": called, "other": truth}, metrics="accuracy", **design)
        plan = ff.plan("accuracy", pilot=ff.evaluate(truth, called, **design), margin=0.01)
        return np.array([*(width(each["accuracy"]) for each in (runs, folds, board["one"])), plan.rows**0.5])

    assert figures(strata=strata) / figures() == pytest.approx([(0.05 * 0.95 / 0.25) ** 0.5] * 4, rel=0.25)


def test_queries_are_the_units_of_their_strata():
    query = np.arange(2000) // 10
    truth, easy = np.arange(2000) % 10 == 0, query % 2
    scores = np.random.default_rng(0).normal(size=2000) + 9 * truth * easy
    plain, found = (
        ff.evaluate(truth, y_score=scores, query=query, **own)["mrr"] for own in ({}, {"strata": easy})
    )
    ranks = 1 / (scores.reshape(-1, 10) >= scores[::10, None]).sum(axis=1)
    assert width(found) == pytest.approx(2 * 1.96 * np.sqrt(ranks[::2].var(ddof=1) / 400), rel=0.1)
    assert width(found) < 0.6 * width(plain)


def test_thresholds_and_the_search_for_slices_take_strata():
    random, strata = np.random.default_rng(0), np.arange(3000) % 3
    truth = random.random(3000) < 0.4
    rows = {
        "y": truth,
        "p": expit(random.normal(np.where(strata, 4, 0) * (truth - 0.5))),
        "s": strata,
        "x": strata == 0,
    }
    chosen = ff.ranking(truth, rows["p"], strata=strata).choose_threshold(min_recall=0.7, confidence=0.95)
    assert (
        chosen.threshold
        == ff.ranking(truth, rows["p"]).choose_threshold(min_recall=0.7, confidence=0.95).threshold
    )
    assert "x = True" in str(ff.find_slices("y", y_score="p", strata="s", data=pd.DataFrame(rows)))


def test_a_stratum_of_one_unit_is_said():
    result = ff.evaluate("label", "called", cluster="cluster", **DESIGN)
    assert sum("2 strata have one cluster" in note for note in result.notes) == 1
    assert any("1 stratum has one row" in note for note in ff.evaluate("label", "called", **DESIGN).notes)
    assert "within strata (stratum)" in result.methods()


def test_the_command_takes_strata():
    flags = "--label", "label", "--prediction", "called", "--weight", "weight", "--strata", "stratum"
    expected = ff.evaluate("label", "called", **DESIGN)["f1"]
    assert f"{expected.low:.4f}" in run("evaluate", str(FOLDER / "stratified.csv"), *flags).stdout


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (lambda: ff.evaluate("label", "called", cluster="part", **DESIGN), "rows in two strata"),
        (lambda: ff.evaluate("label", "called", counts="stratum", **DESIGN), "a row for each case"),
        (lambda: ff.f1([0, 1], [0, 1], strata=[0, 0]), "changes only intervals"),
        (
            lambda: ff.confusion([0, 1], [0, 1], strata=[0, 0]) + ff.confusion([0, 1], [0, 1]),
            "Build all with strata",
        ),
    ],
)
def test_what_cannot_be_a_stratified_sample_is_refused(call, told):
    with pytest.raises(ff.InputError, match=told):
        call()


@pytest.mark.parametrize("units", ["rows", "clusters"])
def test_a_saved_stratified_sample_is_read_for_good(units):
    saved = ff.evaluate(ff.load(FOLDER.parents[1] / f"batches/version3/stratified_{units}.ffs"))
    live = ff.evaluate("label", "called", cluster="cluster" if units == "clusters" else None, **DESIGN)
    for name in ("recall", "f1"):
        assert (saved[name].low, saved[name].high) == pytest.approx((live[name].low, live[name].high))
