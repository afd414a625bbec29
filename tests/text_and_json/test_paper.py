"""Output that is to be handed over."""

import json
import re

import numpy as np
import pytest
from command_line import refusal, run
from report_cases import BETTER, CASES, SCORES, TRUTH, result

import fourfold as ff
from fourfold.views.document import short_names

TABLE = ff.Confusion(tp=26, fp=14, fn=15, tn=58)
TYPED = "table --tp 26 --fp 14 --fn 15 --tn 58"


def test_a_table_for_a_paper_has_readable_names_and_limits_in_words():
    found = ff.evaluate(TABLE, metrics=["recall", "npv"], level=0.9)
    # Wilson's limits, from R's prop.test(26, 41, correct = FALSE, conf.level = 0.9)
    assert (
        "| Metric | Value (90% CI) |\n| :-- | :-- |\n| Recall | 0.63 (0.51 to 0.75) |"
        in found.to_markdown(style="paper")
    )
    assert re.search(r">NPV</td><td[^>]*>0\.79 \(0\.\d\d to 0\.\d\d\)<", found.to_html(style="paper"))
    with pytest.raises(ff.InputError, match="'report' or 'paper'"):
        found.to_markdown(style="journal")


def test_a_comparison_for_a_paper_gives_each_model_its_interval():
    found = ff.compare(TRUTH, y_score={"old": SCORES, "new": BETTER}, metrics=["roc_auc"])
    figures = [found.models["old"]["roc_auc"], found.models["new"]["roc_auc"], found["new"]["roc_auc"]]
    (row,) = re.findall(r"\| ROC AUC \|.*", found.to_markdown(style="paper"))
    printed = np.array(re.findall(r"([\d.]+) \(([\d.]+) to ([\d.]+)\)", row), float)
    assert printed == pytest.approx(
        np.array([[each.value, each.low, each.high] for each in figures]), abs=0.005
    )


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_every_result_has_a_form_for_a_paper(case):
    tables = "".join(re.findall(r"^\|.*", result(case).to_markdown(style="paper"), re.MULTILINE))
    assert tables
    assert not re.search(r"\bnan\b|\[|_|no skill", tables)


def test_a_typed_table_on_the_command_line(tmp_path):
    assert (
        json.loads(run(f"{TYPED} --format json").stdout)["metrics"] == ff.evaluate(TABLE).to_dict()["metrics"]
    )
    assert "FAIL sensitivity >= 0.8" in run(f"{TYPED} --require 'sensitivity >= 0.8'", status=1).stdout
    assert "--fn must be" in refusal(TYPED.replace("15", "-1"))
    assert "Add --format markdown" in refusal(f"{TYPED} --style paper")


def test_no_table_of_counts_unless_a_metric_reads_it():
    models = {"old": SCORES, "new": BETTER}
    for metrics, has_table in (["roc_auc", "brier"], False), (["roc_auc", "recall"], True):
        assert ("TP" in str(ff.evaluate(TRUTH, y_score=SCORES, metrics=metrics))) == has_table
        assert ("TP" in str(ff.compare(TRUTH, y_score=models, metrics=metrics))) == has_table


@pytest.mark.parametrize("columns", ["40", "80"])
def test_no_metric_has_its_name_cut(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", columns)
    names = ["negative_likelihood_ratio", "recall_at_specificity(0.9999)"]
    for found in (
        ff.evaluate(TRUTH, y_score=SCORES, metrics=names, by=np.arange(400) % 2),
        ff.compare(TRUTH, y_score={"old": SCORES, "new": BETTER}, metrics=names),
    ):
        assert "…" not in str(found).replace("truly p…", "").replace("truly n…", "")


def test_shortened_labels_stay_distinct():
    labels = [f"{'a' * 40}{x}{'b' * 40}{y}{'c' * 40}" for x in "12" for y in "12"]
    assert len(set(short_names(labels, 20).values())) == 4
    assert max(map(len, short_names(labels, 20).values())) <= 20
    rows = re.findall(r"^a+….*? +1 ", str(ff.evaluate(labels, labels)), re.MULTILINE)
    assert len({row.split("  ")[0] for row in rows}) >= 4


@pytest.mark.parametrize(
    "case", ["slices", "comparison", "class answers", "typed table", "tiny probabilities"]
)
def test_the_figures_in_a_column_have_the_same_decimals(case):
    for table in re.findall(r"(?:^\|.*\n)+", result(case).to_markdown(style="paper"), re.MULTILINE):
        for head, *cells in zip(*(line.split("|") for line in table.splitlines()), strict=True):
            if " to " in "".join(cells) or "weighted" in head:
                assert len({*map(len, re.findall(r"\.(\d+)", " ".join(cells[1:])))}) == 1, cells
