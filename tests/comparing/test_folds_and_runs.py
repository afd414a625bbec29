"""Values against scikit-learn, and intervals against the textbook formulas."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from command_line import as_json, refusal, run
from model_outputs import KINDS, by_scikit_learn, half_width, problem, repeated
from scipy import stats
from sklearn import metrics as sk
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB

import fourfold as ff

Z = stats.norm.ppf(0.975)


def test_repeated_cross_validation_gives_what_scikit_learn_gives():
    features, truth = load_breast_cancer(return_X_y=True)
    features, splits = features[:, :3], RepeatedStratifiedKFold(n_splits=4, n_repeats=2, random_state=0)
    names = ["roc_auc", "f1", "precision", "average_precision"]
    expected = cross_validate(
        GaussianNB(), features, truth, cv=splits, scoring=names, return_estimator=True, return_indices=True
    )
    tests = expected["indices"]["test"]
    cases, numbers = np.concatenate(tests), np.repeat(range(8), [*map(len, tests)])
    scores = [
        m.predict_proba(features[test])[:, 1] for m, test in zip(expected["estimator"], tests, strict=True)
    ]
    found = ff.evaluate(
        truth[cases], y_score=np.concatenate(scores), fold=numbers % 4, run=numbers // 4, cluster=cases
    )
    shown = found.to_dict()["trainings"]
    assert [(each["run"], each["fold"]) for each in shown] == [divmod(n, 4) for n in range(8)]
    for name in names:
        assert [each["metrics"][name] for each in shown] == pytest.approx(expected[f"test_{name}"])
        assert found[name].value == pytest.approx(expected[f"test_{name}"].mean())


@KINDS
@pytest.mark.parametrize("option", ["fold", "run"])
def test_values_and_differences_are_means_of_weighted_parts(kind, option):
    columns, argument, metric, draw = problem(kind, 300)
    columns |= {"weights": 1.0 + np.arange(300) // 5 % 4, "cluster": np.arange(300) // 10}
    columns = repeated(columns, 3) if option == "run" else columns | {"fold": columns["cluster"] % 4}
    models = {name: np.concatenate([draw() for _ in range(len(columns["y_true"]) // 300)]) for name in "ab"}
    found = ff.compare(**columns, **{argument: models}, metrics=[metric])
    parts = [columns[option] == number for number in np.unique(columns[option])]
    a, b = (
        np.mean(
            [by_scikit_learn(kind, columns["y_true"][at], own[at], columns["weights"][at]) for at in parts]
        )
        for own in models.values()
    )
    assert found.models["b"][metric].value == pytest.approx(b)
    assert found["b"][metric].value == pytest.approx(b - a)
    assert found["b"][metric].low < b - a < found["b"][metric].high


@KINDS
@pytest.mark.parametrize("folds", [2, 10])
def test_folds_widen_an_interval_by_nadeau_and_bengios_factor(kind, folds):
    columns, argument, metric, draw = problem(kind, 10_000, seed=2)
    columns |= {argument: {"a": draw(), "b": draw()}, "metrics": [metric], "cluster": np.arange(10_000) // 10}
    plain, found = ff.compare(**columns), ff.compare(**columns, fold=columns["cluster"] % folds)
    factor = pytest.approx(math.sqrt(1 + folds / (folds - 1)), rel=0.08)
    assert half_width(found["b"][metric]) / half_width(plain["b"][metric]) == factor
    assert half_width(found.models["a"][metric]) / half_width(plain.models["a"][metric]) == factor


@KINDS
def test_copies_of_one_run_add_no_certainty(kind):
    columns, argument, metric, draw = problem(kind, 2000)
    columns[argument] = draw()
    once, copies = (ff.evaluate(**each, metrics=[metric]) for each in (columns, repeated(columns, 4)))
    assert copies[metric].value == pytest.approx(once[metric].value)
    assert half_width(copies[metric]) == pytest.approx(half_width(once[metric]), rel=0.05)
    assert copies.to_dict()["standard_errors"]["metrics"][metric]["runs"] == pytest.approx(0, abs=1e-8)


def answers(skills, cases=2000):
    """By run and case, whether the answer is right; and the same as arguments."""
    random = np.random.default_rng(1)
    right = random.normal(size=cases) + 0.5 * random.normal(size=(len(skills), cases)) < np.c_[skills]
    truth = np.arange(cases) % 2 == 0
    return right * 1.0, repeated({"y_true": truth}, len(skills)) | {"y_pred": (right == truth).ravel()}


def components(right):
    """Of the variance of the mean, by a two-way analysis of variance: from the cases, and from the runs."""
    residuals = right - right.mean(axis=0) - right.mean(axis=1, keepdims=True) + right.mean()
    residual = np.square(residuals).sum() / np.prod(np.subtract(right.shape, 1))
    of_cases = right.mean(axis=0).var(ddof=1) / right.shape[1] - residual / right.size
    return of_cases, right.mean(axis=1).var(ddof=1) / len(right)


def test_the_parts_of_the_error_are_those_of_an_analysis_of_variance():
    right, given = answers([0.6, 0.7, 0.75, 0.9])
    found, (of_cases, of_runs) = ff.evaluate(**given, metrics=["accuracy"]), components(right)
    errors = found.to_dict()["standard_errors"]["metrics"]["accuracy"]
    assert errors == pytest.approx({"rows": of_cases**0.5, "runs": of_runs**0.5}, rel=0.002)
    assert f" {of_runs / (of_cases + of_runs):.0%}" in str(found)
    margin = math.sqrt(Z**2 * of_cases + stats.t.ppf(0.975, 3) ** 2 * of_runs)
    assert half_width(found["accuracy"]) == pytest.approx(margin, rel=0.02)


def test_a_lucky_seed_is_no_clear_gain():
    (_, old), (_, new) = answers([0.7, 0.7, 0.7]), answers([1.2, 0.7, 0.65])
    models = {"old": old["y_pred"], "new": new["y_pred"]}
    pooled = ff.compare(old["y_true"], y_pred=models, cluster=np.tile(range(2000), 3))
    found = ff.compare(old["y_true"], y_pred=models, run=old["run"])
    assert pooled["new"]["accuracy"].p_value < 0.001 < 0.3 < found["new"]["accuracy"].p_value


def test_an_interval_reaches_zero_at_the_level_of_its_p_value():
    (_, old), (_, new) = answers([0.7, 0.7, 0.7]), answers([0.8, 0.9, 0.95])
    given = old | {"y_pred": {"old": old["y_pred"], "new": new["y_pred"]}, "metrics": ["accuracy"]}
    p_value = ff.compare(**given)["new"]["accuracy"].p_value
    assert ff.compare(**given, level=1 - p_value)["new"]["accuracy"].low == pytest.approx(0, abs=2e-4)


@pytest.mark.parametrize("size", [1, 2, 20])
def test_folds_that_lack_a_class_are_pooled(size):
    columns, _, _, draw = problem("binary", 100)
    truth, scores = columns["y_true"], draw()
    truth[:20] = False
    found = ff.evaluate(truth, y_score=scores, fold=np.arange(100) // size)
    assert found["roc_auc"].value == pytest.approx(sk.roc_auc_score(truth, scores))
    assert found["recall"].value == pytest.approx(sk.recall_score(truth, scores >= 0.5))
    assert half_width(found["roc_auc"]) > 1.3 * half_width(ff.evaluate(truth, y_score=scores)["roc_auc"])
    assert found.to_dict()["folds_pooled"]
    assert any("lacks a class" in note for note in found.notes)


def test_only_a_metric_that_a_fold_leaves_undefined_is_pooled():
    truth, called, fold = [1, 1, 0, 1, 0, 0, 1, 0, 0], [1, 1, 1, 1, 0, 0, 0, 0, 0], [*"aaabbbccc"]
    found = ff.evaluate(truth, called, fold=fold, metrics=["precision", "recall"])
    assert (found["precision"].value, found["recall"].value) == pytest.approx((3 / 4, 2 / 3))
    assert any("pooled for precision," in note for note in found.notes)


def test_each_slice_is_averaged_over_its_own_folds():
    columns, _, _, draw = problem("binary", 400)
    rows = columns | {"y_score": draw(), "fold": np.arange(400) % 4}
    found = ff.evaluate(**rows, by=np.arange(400) // 200).slices[1]
    alone = ff.evaluate(**{name: values[200:] for name, values in rows.items()})
    for name, estimate in alone.items():
        assert (found[name].value, found[name].low) == pytest.approx(
            (estimate.value, estimate.low), nan_ok=True
        )


def test_a_slice_that_one_run_spoils_is_not_flagged():
    _, given = answers([1, 1, 1])
    by = np.arange(6000) % 2000 < 500
    given["y_pred"][:300] = ~given["y_true"][:300]
    options = {"by": by, "metrics": ["accuracy"], "cluster": np.tile(range(2000), 3)}
    assert ff.evaluate(given["y_true"], given["y_pred"], **options).slices[True].worse == ["accuracy"]
    assert ff.evaluate(**given, **options).slices[True].worse == []
    for start in (2000, 4000):
        given["y_pred"][start : start + 300] = ~given["y_true"][:300]
    assert ff.evaluate(**given, **options).slices[True].worse == ["accuracy"]


def test_counts_stand_for_repeated_rows():
    columns, _, _, draw = problem("binary", 120)
    rows, counts = columns | {"y_score": draw(), "fold": np.arange(120) % 3}, np.arange(120) % 4
    found = ff.evaluate(**rows, counts=counts)
    for name, each in ff.evaluate(**{name: values.repeat(counts) for name, values in rows.items()}).items():
        assert (found[name].value, found[name].low) == pytest.approx((each.value, each.low), nan_ok=True)


def test_a_function_of_ones_own_is_averaged_and_gets_an_interval():
    columns, _, _, draw = problem("binary", 300)

    def mine(ranking):
        return ranking.roc_auc

    metrics = [mine, "roc_auc"]
    found = ff.evaluate(**columns, y_score=draw(), fold=np.arange(300) % 5, metrics=metrics, replicates=300)
    assert found["mine"].value == pytest.approx(found["roc_auc"].value)
    assert half_width(found["mine"]) == pytest.approx(half_width(found["roc_auc"]), rel=0.2)


def test_the_bootstrap_is_widened_for_folds_too():
    columns, _, _, draw = problem("binary", 300)
    given = columns | {"y_score": draw(), "metrics": ["roc_auc"], "interval": "bootstrap", "replicates": 500}
    plain, found = ff.evaluate(**given), ff.evaluate(**given, fold=np.arange(300) // 60)
    assert half_width(found["roc_auc"]) == pytest.approx(1.5 * half_width(plain["roc_auc"]), rel=0.1)
    assert found.notes == []


def test_a_cluster_in_several_folds_is_a_leak():
    columns, _, _, draw = problem("binary", 100)
    given = columns | {"y_score": draw(), "cluster": np.arange(100) // 2}
    for fold, leaks in ((np.arange(100) % 2, True), (np.arange(100) // 50, False)):
        assert any("several folds" in note for note in ff.evaluate(**given, fold=fold).notes) == leaks


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fold": [3] * 8}, "Every row is of the same fold"),
        ({"fold": 5}, "takes each row's fold"),
        ({"fold": RepeatedStratifiedKFold()}, "takes each row's fold"),
        ({"fold": [0, 1] * 3}, "lengths differ"),
        ({"fold": [0, 1, None, 1, 0, 1, 0, 1]}, "missing"),
        ({"run": [0] * 3 + [1] * 5}, "differ in their number of rows.*cluster="),
        ({"run": [0, 1] * 4}, "different orders.*cluster="),
        ({"run": [0] * 4 + [1] * 4, "fold": [0, 0, 1, 1] * 2}, "fold after fold.*cluster="),
        ({"run": [0] * 4 + [1] * 4, "fold": [0] * 4 + [1] * 4}, "only one fold"),
    ],
)
def test_what_cannot_be_read_is_refused(options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.evaluate([1, 0] * 4, [1, 0, 0, 0, 1, 1, 1, 0], **options)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns, _, _, draw = problem("binary", 60)
    cases = np.arange(120) % 60
    frame = pd.DataFrame({"label": columns["y_true"][cases] * 1, "case": cases, "seed": np.arange(120) // 60})
    frame["part"] = np.array(["<b>", "=2", "10"])[(cases + frame["seed"]) % 3]
    frame["old"], frame["new"] = (np.append(draw(), draw()) for _ in range(2))
    frame.to_csv("runs.csv", index=False)
    return {"data": "runs.csv", "fold": "part", "run": "seed", "cluster": "case"}


FLAGS = "runs.csv --label label --fold part --run seed --cluster case --score old"


def test_the_command_line_gives_what_the_library_gives(table):
    assert as_json(f"evaluate {FLAGS}") == ff.evaluate("label", y_score="old", **table).to_dict()
    assert as_json(f"compare {FLAGS},new") == ff.compare("label", y_score=["old", "new"], **table).to_dict()
    assert "Averaged over 6 folds in 2 runs" in run(f"evaluate {FLAGS}").stdout
    assert "--cluster" in refusal("evaluate runs.csv --label label --score old --run part")


def test_every_view_shows_each_fold(table):
    found = ff.compare("label", y_score=["old", "new"], **table)
    assert "&lt;b&gt;" in found.to_html()
    assert "roc_auc in each fold" in found.to_markdown()
    assert "Each fold" in str(found.models["new"])
    assert pickle.loads(pickle.dumps(found)) == found
    rows = found.to_pandas().query("model == 'new' and metric == 'roc_auc'").dropna(subset="fold")
    assert len(rows) == 6
    assert rows["value"].mean() == pytest.approx(found.models["new"]["roc_auc"].value)
