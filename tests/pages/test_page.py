"""What the report's file holds."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
from report_cases import CASES, SCORES, TRUTH, many_classes, result

import fourfold as ff

EXAMPLE = Path(__file__).parents[2] / "examples" / "breast_cancer.csv"


def words_of(page):
    body = re.sub(r"<script.*?</script>", "", page[page.index("<body>") :], flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def charts_of(case):
    return re.findall(r'id="chart-(\w+)"', result(case).to_html())


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_every_result_has_a_whole_page(case):
    page = result(case).to_html()
    assert not re.search(r"\b(nan|None)\b|https?:", page[page.index("<body>") :])
    text = words_of(page)
    for expected in [
        *result(case).notes,
        *result(case).to_dict()["main_metrics"],
        f"fourfold {ff.__version__}",
    ]:
        assert expected in text


def test_the_findings_are_plain_words():
    text = words_of(ff.evaluate(ff.Confusion(tp=26, fp=14, fn=15, tn=58)).to_html())
    assert "finds 26 of 41 positives, and wrongly flags 14 of 72 negatives" in text
    assert "right on 74.3% of rows" in text
    assert "commonest class would get 63.7%" in text
    assert "recall 0.634 [0.481, 0.764] no skill 0.354 Of the positive rows, the share that are found" in text
    assert "26 true positives 15 false negatives" in text


def test_many_classes_name_their_worst():
    truth, answers = (
        ["cat"] * 4 + ["dog"] * 3 + ["owl"],
        ["cat", "dog", "dog", "?", "dog", "dog", "cat", "owl"],
    )
    text = words_of(ff.evaluate(truth, answers, classes=["cat", "dog", "owl"]).to_html())
    assert "Recall is lowest for “cat”: the model finds 25.0% of its rows" in text
    assert "answer “dog” when the truth is “cat” (2 of 4 such rows)" in text
    assert "cat dog owl (invalid) cat 1 2 0 1 dog 1 2 0 0 owl 0 0 1 0" in text


@pytest.mark.slow
def test_twenty_thousand_classes_give_a_short_page():
    page = many_classes(20_000, 40_000).to_html()
    assert len(page.encode()) < 200_000
    assert "The 50 classes with the most errors or the lowest recall, of 20,000" in words_of(page)


def test_nearly_all_is_not_shown_as_all():
    text = words_of(ff.evaluate(ff.Confusion(tp=10**6, fp=1, fn=1, tn=10**6)).to_html())
    assert "right on 99.9999" in text


def test_a_value_has_as_many_decimals_as_its_narrow_interval():
    text = words_of(ff.evaluate(ff.Confusion(tp=0, fp=0, fn=4919, tn=3_995_081)).to_html())
    assert "accuracy 0.9988 [0.9987, 0.9988] no skill 0.9988" in text
    assert "99.88% of rows (plausibly 99.87% to 99.88%)" in text


def test_infinite_is_not_called_undefined():
    assert "log_loss inf" in words_of(result("zeros").to_html())


def test_a_chart_is_left_out_when_it_would_mean_nothing():
    assert charts_of("probabilities") == ["roc", "pr", "scores", "calibration", "net_benefit", "gain"]
    assert charts_of("margins") == ["roc", "pr", "scores", "gain"]
    assert charts_of("no positives") == ["scores", "calibration", "net_benefit"]
    assert charts_of("labels") == []
    assert charts_of("classes") == ["answered", "top_calibration", "roc", "pr", "calibration"]


def test_the_record_tells_how_to_make_it_again():
    made = ff.evaluate("malignant", y_score="full", data=EXAMPLE, interval="bootstrap", replicates=20, seed=7)
    record = words_of(made.to_html()).rpartition("Record")[2]
    for entry in (
        "breast_cancer.csv",
        "y_score full",
        "threshold 0.5",
        "replicates 20",
        "seed 7",
        "level 0.95",
    ):
        assert entry in record


def test_it_is_written_whole_and_the_same_each_time(tmp_path):
    page = ff.evaluate(TRUTH, y_score=SCORES).to_html(tmp_path / "报告.html")
    assert (tmp_path / "报告.html").read_text("utf-8") == page == result("probabilities").to_html()
    with pytest.raises(ff.InputError, match="there is no folder"):
        result("labels").to_html(tmp_path / "absent" / "report.html")


@pytest.mark.slow
def test_the_most_slices_with_long_names_stay_under_a_megabyte_and_the_bad_one_is_shown():
    rng = np.random.default_rng(1)
    groups = np.concatenate([np.repeat(np.arange(100), 500), np.full(300, 9999), np.arange(100, 9999)])
    truth = rng.integers(0, 2, len(groups))
    scores = (rng.random(len(groups)) + np.where(groups == 9999, 1 - truth, truth) * 0.6) / 1.6
    names = np.array([f"{'很长的名字<>' * 30}{number}" for number in range(10_000)], object)[groups]
    page = ff.evaluate(truth, y_score=scores, by=names, metrics=["recall", "f1", "mcc"]).to_html()
    assert len(page.encode()) < 1_000_000
    assert "50 of 10,000" in words_of(page)
    assert "<>9999 ▼ worse on recall" in words_of(page)


def test_the_fold_that_stands_out_is_named():
    folds, truth = np.repeat([*"abcde"], 200), np.tile([0, 1], 500)
    wrong = np.arange(1000) % 200 < np.where(folds == "d", 80, 20)
    found = ff.evaluate(truth, truth ^ wrong, fold=folds, metrics=["accuracy"])
    assert "Fold 'd' stands out most: its accuracy is 0.600, against 0.900 in the others." in " ".join(
        found.notes
    )
