"""What a figure is set against, and what it is said to be of."""

import re

import numpy as np
import pytest
from report_cases import BETTER, CLUSTERS, SCORES, SPECIES, TRUTH, WEIGHTS

import fourfold as ff


def card(page, metric):
    return page.partition(f"<dt><code>{metric}</code>")[2].partition("</div>")[0]


@pytest.mark.parametrize(
    ("metric", "stretch", "shift", "verdict"),
    [
        ("calibration_slope", 2, 0, "1 is ideal: the probabilities are too extreme"),
        ("calibration_slope", 0.5, 0, "1 is ideal: the probabilities are too timid"),
        ("calibration_intercept", 1, 1, "0 is ideal: the probabilities are too high"),
        ("calibration_intercept", 1, 0, "0 is ideal: it is not clearly off"),
        ("oe_ratio", 1, -1, "1 is ideal: the probabilities are too low"),
        ("ici", 1, 1, "0 is ideal: the probabilities are off"),
    ],
)
def test_calibration_is_set_against_its_ideal(metric, stretch, shift, verdict):
    risks = np.arange(1, 10) / 10
    scores = 1 / (1 + np.exp(-stretch * np.log(risks / (1 - risks)) - shift))
    counts = np.rint(1000 * np.append(risks, 1 - risks))
    found = ff.evaluate([1] * 9 + [0] * 9, y_score=np.tile(scores, 2), counts=counts, metrics=[metric])
    page = found.to_html()
    assert verdict in page
    assert f"ideal {verdict[0]}" in card(page, metric)
    assert "no skill" not in str(found) + card(page, metric)
    assert re.findall(r'id="chart-(\w+)"', page)[:2] == ["calibration", "roc"]
    assert page.count('id="chart-calibration"') == 1
    if metric == "calibration_slope":
        # The bar starts at 0, and the slope undoes the stretch.
        mark, dot = (float(at) for at in re.findall(r'(?:"mark" x1|cx)="([\d.]+)%', card(page, metric)))
        assert dot / mark == pytest.approx(1 / stretch, rel=0.01)


def test_a_top_k_that_holds_every_row_is_not_set_against_a_random_order():
    found = ff.evaluate([1, 0, 1, 0, 0, 0], y_score=[3, 2, 1] * 2, query=[0, 0, 0, 1, 1, 1])
    assert "of its relevant rows" not in found.to_html()
    assert "no skill" not in card(found.to_html(), "recall_at_k") + card(found.to_html(), "precision_at_k")
    assert "no skill" in card(found.to_html(), "mrr")


def test_weighted_counts_are_not_called_rows():
    page = ff.evaluate(SPECIES, np.where(TRUTH, 0, SPECIES), weights=WEIGHTS).to_html()
    assert "row" not in page.partition("Findings")[2].partition("</ul>")[0]
    assert "weighted support" in page
    assert "weighted cases" in str(ff.ranking(TRUTH, SCORES, weights=WEIGHTS).table())
    assert "weighted" not in str(ff.ranking(TRUTH, SCORES).table())


def test_a_samples_average_says_how_many_rows_it_covers():
    truth = np.array([[1, 0], [1, 1], [0, 0], [0, 0], [0, 0]])
    scores = np.array([[0.9, 0.1], [0.9, 0.1], [0.9, 0.1], [0.2, 0.1], [0.2, 0.1]])
    found = ff.evaluate(truth, y_score=scores, average="samples")
    for metric, rows in {"recall": 2, "precision": 3, "roc_auc": 1, "average_precision": 2}.items():
        assert f"{metric} ({rows} of 5 rows)" in str(found)
        assert f"({rows} of 5 rows)" in card(found.to_html(), metric)
    assert "of 5 rows" not in card(found.to_html(), "brier")
    assert "leaves out 2 for precision, 3 for recall" in str(ff.evaluate(truth, y_score=scores))
    both = ff.compare(truth, {"old": scores > 0.5, "new": scores > 0.15}, average="samples")
    assert "precision (3 and 5 of 5 rows)" in both.to_markdown()


def test_printed_reports_name_no_method():
    models = {"old": SCORES, "new": BETTER}
    one, both = ff.evaluate(TRUTH, y_score=SCORES, cluster=CLUSTERS), ff.compare(TRUTH, y_score=models)
    board = ff.leaderboard(TRUTH, y_score=models)
    for text, figures in (
        (str(one) + one.to_html(), one),
        (str(both) + both.to_html(), both["new"]),
        (board.to_html(), board["new"]),
    ):
        assert [each.method for each in figures.values() if each.method in text] == []


def test_slices_and_leaderboards_give_the_rows_behind_a_samples_average():
    truth = np.array([[1, 0]] * 3 + [[0, 0]] * 5)
    sliced = ff.evaluate(truth, truth, average="samples", metrics="recall", by=np.arange(8) % 2).to_markdown()
    assert "rows in recall" in sliced
    assert re.findall(r"^\| [01] +\| +4 \|.*\| +(\d) \|$", sliced, re.M) == ["2", "1"]
    models = {"exact": truth, "eager": truth | [0, 1]}
    board = ff.leaderboard(truth, models, average="samples", metrics=["precision"]).to_markdown()
    assert "rows in precision" in board
    assert re.findall(r"\| +(\d|all) \|$", board, re.M) == ["3", "all"]


def test_slices_of_graded_answers_count_questions():
    group = np.arange(200) % 2
    passed = (group == 0) | (np.arange(200) < 40)
    result = ff.evaluate(outcome=passed, by={"topic": group})
    assert "topic=1 (100 questions)" in result.to_html()
    for each in (result, result.gaps("mean"), ff.find_slices(outcome=passed, features={"topic": group})):
        assert "row" not in str(each)
