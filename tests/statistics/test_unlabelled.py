"""Tables in which few rows have a truth, with and without a judge."""

import json

import numpy as np
import pandas as pd
import pytest
from command_line import run
from scipy.special import expit

import fourfold as ff


def cells(*parts):
    """Each part is a prediction, a judge's answer, and its labelled positives, labelled negatives and other rows."""
    rows = [
        (predicted, judge, truth)
        for predicted, judge, *sizes in parts
        for truth, size in zip((1, 0, np.nan), sizes, strict=True)
        for _ in range(size)
    ]
    return pd.DataFrame(rows, columns=["model", "llm", "human"]).rename_axis("id").reset_index()


ROWS = cells((1, 1, 18, 2, 280), (1, 0, 2, 8, 90), (0, 1, 6, 4, 90), (0, 0, 1, 39, 1460))


def scored(seed, rows=20_000):
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < 0.1
    return rng, truth, expit(rng.normal(size=rows) + 2 * truth - 2)


def test_the_labelled_rows_stand_for_their_cell():
    found = ff.evaluate("human", "model", missing="unlabelled", data=ROWS)
    hits, misses = 400 * 20 / 30, 1600 * 7 / 50
    assert found["precision"].value == pytest.approx(20 / 30)
    assert found["recall"].value == pytest.approx(hits / (hits + misses))
    assert "80 of 2,000 rows are labelled" in found.notes[0]
    assert "by chance" in found.notes[0]


def test_a_judge_parts_the_cells():
    found = ff.evaluate("human", "model", judge="llm", data=ROWS)
    hits, misses = 300 * 0.9 + 100 * 0.2, 100 * 0.6 + 1500 / 40
    assert found["recall"].value == pytest.approx(hits / (hits + misses))
    judge = found.judges[""]
    assert judge.alone["recall"] == pytest.approx(300 / 400)
    assert judge.agreement == pytest.approx((270 + 80 + 60 + 1500 * 39 / 40) / 2000)
    assert "Alone it would put" in str(found)
    assert "post-stratified" in found.methods()
    assert "sampling weights" not in found.methods()


def test_the_variance_is_that_of_double_sampling():
    """Cochran's Sampling Techniques, chapter 12: within the cells, and between them over all the rows."""
    shares, rates, labels = np.array([0.2, 0.8]), np.array([24 / 30, 3 / 50]), np.array([30, 50])
    mean = shares @ rates
    variance = shares**2 @ (rates * (1 - rates) / (labels - 1)) + shares @ (rates - mean) ** 2 / 2000
    found = ff.evaluate(outcome="human", judge="llm", data=ROWS)
    assert found["mean"].value == pytest.approx(mean)
    assert found._report.first_model.model.found.metrics["mean"].variance == pytest.approx(variance)
    alone = mean * (1 - mean) / 80
    assert 0.7 < found.judges[""].saved / (80 * (alone / variance - 1)) < 1  # less the half row


def test_a_review_queue_gives_the_recall_of_all_rows():
    rng, truth, scores = scored(0)
    few = np.where(rng.random(len(truth)) < np.where(scores >= 0.5, 0.5, 0.02), truth, np.nan)
    found, true = ff.evaluate(few, y_score=scores, missing="unlabelled"), (scores >= 0.5)[truth].mean()
    assert found["recall"].low < true < found["recall"].high < true + 0.2
    assert ff.recall(few, scores >= 0.5, missing="unlabelled") == pytest.approx(true, abs=0.1)
    with pytest.raises(ff.InputError, match="missing='unlabelled'"):
        ff.evaluate(few, y_score=scores)
    with pytest.raises(ff.InputError, match=r"would bias every figure.*missing='unlabelled'"):
        ff.evaluate(few, y_score=scores, missing="drop")
    kept = ff.evaluate(few, y_score=scores, ignore=float("nan"))
    assert kept["recall"].value == pytest.approx((scores >= 0.5)[few == 1].mean())


@pytest.mark.parametrize("labels", [20, 100, 3000])
def test_rows_labelled_at_random_may_be_dropped(labels):
    for seed in range(10):
        _, truth, scores = scored(seed, 8000)
        truth[:2] = True, False
        few = np.where(np.arange(8000) < labels, truth, np.nan)
        assert ff.evaluate(few, y_score=scores, missing="drop", interval=None).rows == labels


def test_a_cell_with_no_label_could_hold_anything():
    rows = cells((1, 1, 4500, 1500, 0), (0, 1, 0, 0, 4000))
    found = ff.evaluate("human", "model", missing="unlabelled", data=rows)
    assert found["recall"].low == pytest.approx(4500 / 8500, abs=0.02)
    assert (found["accuracy"].low, found["accuracy"].high) == pytest.approx((0.45, 0.85), abs=0.02)
    assert found["precision"].high - found["precision"].low < 0.03
    assert "40.00% of the rows: where column 'model' is 0" in found.notes[1]
    with pytest.raises(ff.InputError, match=r"No row is labelled in 1 cell.*use evaluate"):
        ff.recall(rows.human, rows.model, missing="unlabelled")


def test_most_rows_in_such_cells_are_refused():
    rows = cells((1, 1, 30, 10, 60), (0, 1, 0, 0, 900))
    with pytest.raises(
        ff.InputError, match=r"90.00% of the rows: where column 'model' is 0.*Label some of those"
    ):
        ff.evaluate("human", "model", missing="unlabelled", data=rows)
    rest = ff.evaluate("human", "model", missing="unlabelled", data=rows[rows.model == 1])
    assert rest["precision"].value == pytest.approx(30 / 40)
    rows.loc[100:119, "human"] = [1] * 2 + [0] * 18
    found = ff.evaluate("human", "model", missing="unlabelled", data=rows)
    assert found["recall"].value == pytest.approx(75 / (75 + 90))


@pytest.mark.parametrize(
    ("score_type", "threshold", "called", "other"),
    [(None, 0.7, np.float32(0.7), np.float32(0.1)), ("logit", None, 0.2, -0.2), ("lower", 3, 3.0, 4.0)],
)
def test_cells_are_cut_where_the_report_cuts(score_type, threshold, called, other):
    options = {"missing": "unlabelled", "score_type": score_type, "threshold": threshold}
    rows = cells((1, 1, 4500, 1500, 0), (0, 1, 0, 0, 4000))
    found = ff.evaluate(rows.human, y_score=np.where(rows.model, called, other), **options)
    assert found["precision"].value == pytest.approx(0.75)
    assert found["precision"].high - found["precision"].low < 0.03


def test_scores_below_the_last_label_are_such_a_cell():
    _, truth, scores = scored(1)
    few, other = np.where(scores > 0.1, truth, np.nan), np.where(truth, 0.99, scores)
    found, whole = (ff.evaluate(each, y_score=scores, missing="unlabelled") for each in (few, truth))
    for name in ("recall", "roc_auc", "average_precision", "brier"):
        assert found[name].low <= whole[name].value <= found[name].high
    assert "to 0.1" in found.notes[1]
    change = ff.compare(few, y_score={"a": scores, "b": other}, missing="unlabelled")["b"]["roc_auc"]
    assert change.low < 0 < change.high
    assert change.p_value > 0.05


@pytest.mark.parametrize(("right", "least"), [(0.95, 2.3), (0.5, 1 / 1.1**2)])
def test_coverage_and_gain(right, least):
    rng, found = np.random.default_rng(5), []
    for _ in range(120):
        truth = rng.random(3000) < 0.3
        judge = truth == (rng.random(3000) < right)
        own = ff.evaluate(outcome=np.where(np.arange(3000) < 200, truth, np.nan), judge=judge)["mean"]
        found.append((own.low < 0.3 < own.high, own.high - own.low))
    held, width = np.mean(found, axis=0)
    assert held >= 0.9
    assert 4 * 1.96**2 * 0.3 * 0.7 / 200 / width**2 >= least


def test_each_model_may_have_its_own_judge():
    rows = ROWS.assign(
        new=ROWS.human.where(ROWS.id % 7 > 0, ROWS.human * 0),
        words=ROWS.llm.map(["fail", "pass"].__getitem__),
    )
    found = ff.compare(outcome=["human", "new"], judge={"human": "words", "new": "model"}, data=rows)
    assert found.judges["human"].alone == {"mean": pytest.approx(0.2)}
    assert found.judges["human"].agreement > found.judges["new"].agreement
    with pytest.raises(ff.InputError, match="'old', which is no model here"):
        ff.compare(outcome=["human", "new"], judge={"old": "llm"}, data=rows)


def test_many_classes_and_slices():
    rng = np.random.default_rng(2)
    truth = rng.integers(3, size=9000)
    predicted, judge = (
        np.where(rng.random(9000) < p, truth, rng.integers(3, size=9000)) for p in (0.7, 0.95)
    )
    few = np.where(rng.random(9000) < np.where(predicted == 0, 0.2, 0.03), truth, np.nan)
    half = np.arange(9000) % 2
    found = ff.evaluate(few, predicted, judge=judge, by=half)
    for part, rows in ((found, half >= 0), (found.slices[1], half == 1)):
        assert part["accuracy"].low < (truth == predicted)[rows].mean() < part["accuracy"].high


@pytest.mark.parametrize("first", ["labels", "answers"])
def test_the_labels_may_be_a_file_of_their_own(tmp_path, first):
    ROWS[["id", "human"]].dropna().iloc[::-1].to_csv(tmp_path / "labels.csv", index=False)
    ROWS.drop(columns="human").to_csv(tmp_path / "answers.csv", index=False)
    data, join = (str(tmp_path / f"{name}.csv") for name in sorted(["labels", "answers"], key=first.__ne__))
    flags = ["--label", "human", "--prediction", "model", "--judge", "llm", "--format", "json"]
    found = json.loads(run("evaluate", data, "--join", join, "--on", "id", *flags).stdout)
    expected = ff.evaluate("human", "model", judge="llm", data=ROWS).to_dict()
    assert found["judges"][0]["alone"] == pytest.approx(expected["judges"][0]["alone"])
    assert found["judges"][0]["agreement"] == pytest.approx(expected["judges"][0]["agreement"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"judge": "llm", "missing": "drop"}, "still count"),
        ({"judge": "llm", "interval": "bootstrap"}, "would not draw"),
        ({"missing": "unlabelled", "fold": "llm"}, "few of the rows are labelled"),
        ({"judge": "llm", "data": ROWS.dropna()}, "every row has its truth"),
        ({"judge": "llm", "data": ROWS[ROWS.human.isna()]}, "is labelled"),
    ],
)
def test_what_is_refused(options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.evaluate("human", "model", **{"data": ROWS, **options})


def test_a_part_cannot_stand_for_rows_that_it_has_not_seen(tmp_path):
    with pytest.raises(ff.InputError, match="all the rows at once"):
        ff.Accumulator(missing="unlabelled").update(ROWS.human, ROWS.model)
    with pytest.raises(ff.InputError, match="cannot be saved"):
        ff.evaluate("human", "model", missing="unlabelled", data=ROWS).confusion.save(tmp_path / "part.ffs")
