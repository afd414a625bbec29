"""Gaps between slices, against Fairlearn, statsmodels and pROC."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import as_json, refusal, run

import fourfold as ff

HERE = Path(__file__).parent
ROWS = HERE.parent / "statistics/references/rows.csv"
FROZEN = json.loads((HERE / "references/gaps.json").read_text())
RATES = ["fpr", "recall", "alert_rate"]
COMMAND = f"evaluate {ROWS.as_posix()} --label label --score old --by case"


def by_case(**options):
    return ff.evaluate("label", y_score="old", by="case", data=pd.read_csv(ROWS), **options)


@pytest.mark.parametrize(("design", "weights"), [("plain", None), ("weighted", "new")])
@pytest.mark.parametrize("metric", RATES)
def test_gaps_are_fairlearns(design, weights, metric):
    rates, result = FROZEN[design]["by_group"][metric], by_case(metrics=RATES, weights=weights)
    lowest = min(rates, key=rates.get)
    found = {case: gap.value for case, gap in result.gaps(metric, reference=lowest).items()}
    assert found == pytest.approx({case: rates[case] - rates[lowest] for case in rates if case != lowest})
    assert max(found.values()) == pytest.approx(FROZEN[design]["difference"][metric])


def test_a_gap_in_a_proportion_has_newcombes_interval_and_holms_correction():
    gaps = by_case(metrics="fpr").gaps("fpr")
    assert set(gaps) == set(FROZEN["newcombe"])
    for case, expected in FROZEN["newcombe"].items():
        assert gaps[case].method == "newcombe"
        assert [gaps[case].low, gaps[case].high] == pytest.approx(expected["limits"], abs=1e-9)
        assert gaps[case].raw_p_value == pytest.approx(expected["raw_p"], rel=0.02)
        assert gaps[case].p_value == pytest.approx(expected["p"], rel=0.02)


def test_delong_gives_procs_unpaired_test():
    gaps = by_case(interval="delong", metrics="roc_auc").gaps("roc_auc", reference="even")
    for row in pd.read_csv(HERE / "references/unpaired.csv").itertuples():
        assert (gaps[row.case].value, gaps[row.case].raw_p_value) == pytest.approx((row.gap, row.p))


@pytest.mark.parametrize("options", [{}, {"weights": "new"}, {"interval": "bootstrap", "replicates": 50}])
def test_the_test_agrees_with_the_interval_for_every_metric(options):
    result, tested = by_case(**options), 0
    for metric in result:
        for gap in result.gaps(metric).values():
            if not math.isnan(gap.raw_p_value):
                tested += 1
                assert (gap.raw_p_value < 0.05) == (gap.low > 0 or gap.high < 0), metric
    assert tested > 40


def test_clusters_widen_a_gap_and_many_classes_have_gaps():
    random = np.random.default_rng(0)
    truth, answers, site = random.integers(0, 3, (3, 200))
    once = ff.evaluate(truth, answers, by=site).gaps("accuracy", 0)[1]
    right = truth == answers
    assert once.value == pytest.approx(right[site == 1].mean() - right[site == 0].mean())
    truth, answers, site, case = (np.repeat(each, 9) for each in (truth, answers, site, np.arange(200)))
    copied = ff.evaluate(truth, answers, by=site, cluster=case).gaps("accuracy", 0)[1]
    assert copied.high - copied.low == pytest.approx(once.high - once.low, rel=0.15)


def test_each_column_has_its_own_reference():
    columns = {"sex": list("FFFMMM"), "site": list("ababab")}
    result = ff.evaluate([1] * 6, [1, 1, 0, 1, 0, 0], by_each=columns)
    gaps = result.gaps("recall", {"sex": "M", "site": "a"})
    assert {key: gap.value for key, gap in gaps.items()} == pytest.approx(
        {("sex", "F"): 1 / 3, ("site", "b"): 1 / 3}
    )


def test_gaps_render_pickle_and_gate():
    gaps = by_case().gaps("recall", "even")
    assert "reference" in str(gaps)
    assert "allow for testing 3 gaps" in gaps.to_markdown()
    assert "<table" in gaps.to_html()
    assert gaps.to_pandas().value.tolist() == [gap.value for gap in gaps.values()]
    assert pickle.loads(pickle.dumps(gaps)).to_dict() == gaps.to_dict()
    assert gaps.check("recall.high < 0.99").passed
    assert "minus case=even" in gaps.check("recall.low > 0.5").failures[0]


def test_an_undefined_gap_says_why_and_fails_a_gate():
    gaps = ff.evaluate([1, 0, 1, 0], [1, 0, 0, 1], by=list("aaab")).gaps("recall")
    assert math.isnan(gaps["b"].value)
    assert "no positives" in gaps.check("recall < 0.5").failures[0]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: by_case().gaps("recal"), "Did you mean"),
        (lambda: by_case().gaps("recall", "odd"), "not one of the slices"),
        (lambda: ff.evaluate([0, 1], [0, 1]).gaps("recall"), "Name a column"),
        (lambda: ff.evaluate([0, 1], [0, 1], by=["a", "a"]).gaps("recall"), "two or more"),
        (lambda: by_case().gaps("recall").check("fpr < 0.1"), "gaps in recall"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ff.InputError, match=words):
        call()


def test_the_command_line():
    found = as_json(f"{COMMAND} --gaps fpr --reference even")["gaps"]
    assert {gap["slice"]["case"]: gap["low"] for gap in found} == pytest.approx(
        {case: each["limits"][0] for case, each in FROZEN["newcombe"].items()}
    )
    assert "FAIL" in run(COMMAND, "--require-each-gap", "fpr.high < 0.001", status=1).stdout
    assert "--gaps" in refusal(f"{COMMAND} --reference even")


def test_with_folds_a_gap_lies_between_the_averages_that_the_slices_show():
    frame = pd.read_csv(ROWS).assign(fold=lambda rows: rows.index % 3)
    result = ff.evaluate("label", y_score="old", by="case", fold="fold", data=frame, metrics="roc_auc")
    even = result.slices["even"]["roc_auc"]
    for case, gap in result.gaps("roc_auc", "even").items():
        own = result.slices[case]["roc_auc"]
        assert gap.value == pytest.approx(own.value - even.value)
        assert gap.high - gap.value == pytest.approx(math.hypot(own.high - own.value, even.value - even.low))
        assert (gap.raw_p_value < 0.05) == (gap.low > 0 or gap.high < 0)
