"""Plans against published formulas, pROC, and the results of the very studies that they plan."""

import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import EXAMPLES, as_json, refusal, run
from model_outputs import KINDS, half_width, problem, repeated
from scipy import integrate, special, stats

import fourfold as ff
from fourfold.analysis.pilots import binormal_variance

REFERENCES = Path(__file__).parents[1] / "statistics" / "references"
Z, Z_POWER = stats.norm.ppf([0.975, 0.8])


@pytest.mark.parametrize(("metric", "share"), [("sensitivity", 0.1), ("specificity", 0.9), ("accuracy", 1)])
@pytest.mark.parametrize(("value", "margin"), [(0.9, 0.03), (0.7, 0.05), (0.95, 0.01)])
def test_a_proportion_needs_about_buderers_rows(metric, share, value, margin):
    found = ff.plan(metric, expected=value, prevalence=0.1, margin=margin)
    assert found.rows == pytest.approx(Z**2 * value * (1 - value) / margin**2 / share, rel=0.012)
    assert (found.positives, found.positives + found.negatives) == (math.ceil(found.rows / 10), found.rows)


def test_a_perfect_recall_still_needs_rows():
    """Buderer's formula gives none. Wilson's interval reaches down to n / (n + z²)."""
    found = ff.plan("recall", expected=1, prevalence=0.5, margin=0.01)
    assert found.positives == math.ceil(Z**2 * 0.98 / 0.02)


def test_a_proportion_against_a_fixed_value_is_the_score_test():
    needed = ((Z * math.sqrt(0.8 * 0.2) + Z_POWER * math.sqrt(0.9 * 0.1)) / 0.1) ** 2
    assert ff.plan("recall", expected=0.9, against=0.8, prevalence=0.2).rows == math.ceil(5 * needed)


def test_two_accuracies_need_connors_rows():
    """Independent models of accuracy 0.8 and 0.85 disagree on 29% of the rows."""
    needed = (Z * math.sqrt(0.29) + Z_POWER * math.sqrt(0.29 - 0.05**2)) ** 2 / 0.05**2
    assert ff.plan("accuracy", expected=0.8, difference=0.05, correlation=0).rows == math.ceil(needed)
    truth = np.arange(100) % 2
    old, new = (truth ^ np.isin(np.arange(100), wrong) for wrong in (range(20), range(17, 32)))
    pilot = ff.compare(truth, {"old": old, "new": new})
    assert ff.plan("accuracy", pilot=pilot, power=0.8).rows == math.ceil(needed)


@pytest.mark.parametrize("auc", [0.5, 0.75, 0.97])
def test_the_binormal_variance_is_its_integral(auc):
    shift = math.sqrt(2) * special.ndtri(auc)
    square, _ = integrate.quad(lambda x: special.ndtr(x + shift) ** 2 * stats.norm.pdf(x), -12, 12)
    assert binormal_variance(auc) == pytest.approx(square - auc**2)


@pytest.mark.parametrize("row", list(pd.read_csv(REFERENCES / "power_alone.csv").itertuples()))
def test_an_auc_against_chance_is_near_procs(row):
    """pROC has Obuchowski's approximation of the variance."""
    found = ff.plan("roc_auc", expected=row.auc, against=0.5, power=0.9, prevalence=1 / (1 + row.kappa))
    assert found.positives == pytest.approx(row.positives, rel=0.045)


@pytest.mark.parametrize("row", list(pd.read_csv(REFERENCES / "power_paired.csv").itertuples()))
def test_two_aucs_of_a_pilot_lie_midway_between_procs_two_orders(row):
    rows = pd.read_csv(REFERENCES / "rows.csv").query("case == @row.case")
    found = ff.plan("roc_auc", pilot=ff.compare("label", y_score=["old", "new"], data=rows), power=0.8)
    midway = (row.old_first + row.new_first) / 2
    assert found.positives == pytest.approx(midway, rel=0.002 if row.case == "even" else 0.09)


def sampled(kind, design, copies):
    """A comparison on some copies of the same rows, each with clusters and queries of its own."""
    columns, argument, metric, draw = problem(kind, 400)
    columns |= (
        {"weights": np.random.default_rng(1).uniform(1, 4, 80).repeat(5)} if design == "weights" else {}
    )
    columns |= {"cluster": np.arange(400) // 10} if design == "clusters" else {}
    models = {name: np.concatenate([draw()] * copies) for name in ("old", "new")}
    for name, values in columns.items():
        is_key = name in ("cluster", "query")
        columns[name] = np.concatenate([values + 400 * n if is_key else values for n in range(copies)])
    return ff.compare(**columns, **{argument: models}, metrics=[metric]), metric


@KINDS
@pytest.mark.parametrize("design", ["rows", "weights", "clusters"])
def test_the_margin_of_five_copies_of_a_pilot_needs_five_times_its_rows(kind, design):
    (pilot, metric), (study, _) = sampled(kind, design, 1), sampled(kind, design, 5)
    alone = ff.plan(metric, pilot=pilot.models["old"], margin=half_width(study.models["old"][metric]))
    paired = ff.plan(metric, pilot=pilot, margin=half_width(study["new"][metric]))
    assert [alone.rows, paired.rows] == pytest.approx([2000, 2000], rel=0.05)
    assert alone.clusters == (alone.rows // 10 if design == "clusters" else None)
    assert alone.queries == (alone.rows // 5 if kind == "queries" else None)


def test_every_binary_metric_is_planned_at_the_rows_that_gave_its_margin():
    columns, _, _, draw = problem("binary", 600)
    truth, scores = columns["y_true"], draw()
    pilot, study = (ff.evaluate(np.tile(truth, n), y_score=np.tile(scores, n), metrics="all") for n in (1, 5))
    planned = {
        name: ff.plan(name, pilot=pilot, margin=half_width(found)).rows for name, found in study.items()
    }
    assert planned == pytest.approx(dict.fromkeys(study, 3000), rel=0.1)


def test_the_classes_are_counted_in_rows_and_not_by_weight():
    truth = np.arange(600) % 3 == 0
    pilot = ff.evaluate(truth, truth ^ (np.arange(600) % 7 == 0), weights=np.where(truth, 1, 50))
    found = ff.plan("recall", pilot=pilot, margin=0.01)
    assert found.positives == math.ceil(found.rows / 3)
    classes = np.repeat([*"abc"], [300, 200, 100])
    pilot = ff.evaluate(classes, np.roll(classes, 20), weights=np.where(classes == "c", 9, 1))
    found = ff.plan("f1", pilot=pilot, margin=0.01)
    assert found.per_class == pytest.approx(
        {"a": found.rows / 2, "b": found.rows / 3, "c": found.rows / 6}, abs=1
    )
    assert (sum(found.per_class.values()), found.positives) == (found.rows, None)


def test_counts_a_typed_table_and_assumed_rates_give_one_plan():
    counted = ff.evaluate([1, 1, 0, 0], [1, 0, 1, 0], counts=[80, 20, 120, 780])
    typed = pickle.loads(pickle.dumps(ff.evaluate(ff.Confusion(tp=80, fn=20, fp=120, tn=780))))
    assumed = ff.plan("f1", expected={"sensitivity": 0.8, "precision": 0.4}, prevalence=0.1, margin=0.02)
    assert [ff.plan("f1", pilot=each, margin=0.02).rows for each in (counted, typed)] == pytest.approx(
        [assumed.rows] * 2, abs=1
    )


def test_one_value_of_f1_stands_for_equal_precision_and_recall():
    one, both = (
        ff.plan("f1", expected=each, prevalence=0.1, margin=0.02)
        for each in (0.8, {"recall": 0.8, "ppv": 0.8})
    )
    assert one.rows == both.rows
    assert "as many false positives" in one.notes[0]


def test_more_challengers_need_bonferronis_level():
    columns, _, _, draw = problem("binary", 300)
    old, new = draw(), draw()
    two, three = (
        ff.compare(**columns, y_score={"old": old} | dict.fromkeys(names, new)) for names in ("a", "ab")
    )
    expected = ff.plan("roc_auc", pilot=two, difference=0.02, level=0.975)
    assert ff.plan("roc_auc", pilot=three, difference=0.02).rows == expected.rows


def test_rows_cannot_make_up_for_runs_that_differ():
    random = np.random.default_rng(0)
    truth = random.random(2000) < 0.5
    scores = np.concatenate([skill * truth + random.normal(size=2000) for skill in (0.8, 1, 1.2)])
    pilot = ff.evaluate(**repeated({"y_true": truth}, 3), y_score=scores)
    # However many rows there are, Student's margin for three runs remains.
    values = [each["metrics"]["roc_auc"] for each in pilot.to_dict()["trainings"]]
    floor = stats.t.ppf(0.975, 2) * stats.sem(values) * stats.chi(2).mean() / math.sqrt(2)
    assert ff.plan("roc_auc", pilot=pilot, margin=1.05 * floor).rows < 6000
    with pytest.raises(ff.InputError, match="runs differ too much"):
        ff.plan("roc_auc", pilot=pilot, margin=0.9 * floor)


SMALL = {"y_true": [1, 1, 1, 0, 0, 0], "y_score": [0.9, 0.7, 0.3, 0.6, 0.2, 0.1]}
ASSUMED = {"expected": 0.9, "prevalence": 0.1}


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("recall", ASSUMED, "Give one aim"),
        ("recall", ASSUMED | {"margin": 0.1, "difference": 0.1}, "Give one aim"),
        ("recall", ASSUMED | {"margin": 0.1, "power": 0.8}, "does not apply"),
        ("recall", ASSUMED | {"margin": 3}, "range is only 1"),
        ("recall", ASSUMED | {"margin": 1e-12}, "No number of rows"),
        ("recall", ASSUMED | {"difference": 0.2}, "puts recall at 1.1"),
        ("recall", ASSUMED | {"difference": 0}, "No test can show"),
        ("recall", ASSUMED | {"against": 0.9}, "the expected value itself"),
        ("recall", ASSUMED | {"against": 0.8, "power": 80}, "below 1"),
        ("recall", {"expected": 90, "prevalence": 0.1, "margin": 0.1}, "at most 1"),
        ("recall", {"expected": 0.9, "margin": 0.1}, "prevalence="),
        ("recall", {"margin": 0.1}, "expected="),
        ("f1", {"expected": {"f1": 0.9}, "prevalence": 0.1, "margin": 0.1}, "recall together with"),
        ("average_precision", ASSUMED | {"margin": 0.1}, "pilot="),
        ("recall", {"pilot": "test.csv", "margin": 0.1}, "what evaluate or compare returned"),
        ("recall", {"pilot": SMALL, "prevalence": 0.1, "margin": 0.1}, "the pilot shows it"),
        ("recall", {"pilot": SMALL | {"metrics": ["f1"]}, "margin": 0.1}, "did not measure"),
        ("roc_auc", {"pilot": SMALL | {"interval": None}, "margin": 0.1}, "no intervals"),
        ("roc_auc", {"pilot": SMALL | {"y_true": [1] * 6}, "margin": 0.1}, "no negatives"),
        (
            "recall",
            {"pilot": SMALL | {"cluster": [1, 1, 1, 2, 2, 2]}, "margin": 0.1},
            "single row or cluster",
        ),
        ("recall", {"pilot": SMALL | {"threshold": 0}, "against": 0.8}, "no variation"),
        (
            "f1",
            {"pilot": SMALL | {"weights": [1, 2] * 3, "counts": [9] * 6}, "margin": 0.1},
            "one row for each",
        ),
    ],
)
def test_refusals(metric, options, message):
    if isinstance(options.get("pilot"), dict):
        options = options | {"pilot": ff.evaluate(**options["pilot"])}
    with pytest.raises(ff.InputError, match=message):
        ff.plan(metric, **options)


def test_the_command_plans_as_the_library_does(tmp_path):
    line = "plan f1 --expected recall=0.8,precision=0.6 --prevalence 0.02 --margin 0.02"
    expected = ff.plan("f1", expected={"recall": 0.8, "precision": 0.6}, prevalence=0.02, margin=0.02)
    assert as_json(line) == expected.to_dict()
    assert f"{expected.rows:,} rows" in run(line, "--html", str(tmp_path / "plan.html")).stdout
    assert f"{expected.rows:,} rows" in (tmp_path / "plan.html").read_text()
    assert f"f1,{expected.rows},{expected.positives}," in run(line, "--format", "csv").stdout
    assert "--pilot" in refusal(line, "--cluster", "site")
    path = str(EXAMPLES / "breast_cancer.csv")
    pilot = ff.compare("malignant", y_score=["simple", "full"], data=path)
    line = "plan roc_auc --label malignant --score simple"
    found = as_json(f"{line} --score full --difference 0.01", "--pilot", path)
    assert found == ff.plan("roc_auc", pilot=pilot, difference=0.01).to_dict()
    found = as_json(f"{line} --margin 0.01", "--pilot", path)
    assert found == ff.plan("roc_auc", pilot=pilot.models["simple"], margin=0.01).to_dict()
