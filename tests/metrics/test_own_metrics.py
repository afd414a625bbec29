"""A user's metric is measured as ours are, everywhere, and one that misbehaves is named."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, TunedThresholdClassifierCV, cross_val_predict, cross_val_score

import fourfold as ff

rng = np.random.default_rng(0)
N = 1200
Y, K = (rng.random(N) < 0.3) * 1, rng.integers(3, size=N)
WORDS, SHARES = np.array(["cat", "dog", "fox"]), softmax(rng.normal(size=(N, 3)) + 2 * np.eye(3)[K], axis=1)
ROWS = pd.DataFrame(
    {
        "y": Y,
        "old": expit(rng.normal(size=N) + 1.0 * Y - 1),
        "new": expit(rng.normal(size=N) + 2.0 * Y - 1),
        "amount": rng.lognormal(3, 1, N).round(2),
        "country": rng.choice(["DE", "FR", "007"], N),
        "w": rng.uniform(0.5, 3, N),
        "user": rng.integers(60, size=N),
        "fold": np.arange(N) % 4,
        "animal": WORDS[K],
        "guess": WORDS[SHARES.argmax(axis=1)],
    }
)
CALLED, AMOUNT = (ROWS.new >= 0.5).to_numpy() * 1, ROWS.amount.to_numpy()
DESIGNS = pytest.mark.parametrize(
    "design", [{}, {"weights": "w"}, {"cluster": "user", "weights": "w"}, {"fold": "fold"}], ids="+".join
)


@ff.metric(better="lower", bounds=(0, 10))
def cost(tp, fp, fn, tn):
    """Ten for a miss, and one for a false alarm."""
    return (10 * fn + fp) / (tp + fp + fn + tn)


@ff.metric(better="higher", bounds=(0, 1))
def my_f1(tp, fp, fn):
    return 2 * tp / (2 * tp + fp + fn)


@ff.metric(better="higher", bounds=(0, 1))
def my_recall(tp, fn):
    return 1 - fn / (tp + fn)


@ff.metric(better="higher", bounds=(0, 1))
def money_caught(y_true, y_pred, amount):
    return y_true * y_pred * amount, y_true * amount


@ff.metric(better="lower", bounds=(0, math.inf))
def money_lost(y_true, y_pred, amount, fee=2):
    return y_true * (1 - y_pred) * amount + fee * y_pred


def first_column_of(argument):
    first = {"y_pred": lambda y_pred: y_pred[:, 0], "y_score": lambda y_score: y_score[:, 0]}[argument]
    return ff.metric(better=None)(first)


def figures(found):
    return found.value, found.low, found.high, getattr(found, "p_value", 0)


@DESIGNS
@pytest.mark.parametrize(("own", "ours"), [(my_f1, "f1"), (my_recall, "recall")])
def test_a_copy_of_our_formula_gets_our_intervals_and_tests(own, ours, design):
    found = ff.compare("y", y_score=["old", "new"], metrics=[own, ours], by="country", data=ROWS, **design)
    for part in (found, found.slices["DE"]):
        for each in (part["new"], part.models["new"]):
            assert figures(each[own.__name__]) == pytest.approx(figures(each[ours]), rel=1e-6)
            assert each[own.__name__].method == each[ours].method


@DESIGNS
@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_a_formula_is_averaged_over_classes(average, design):
    found = ff.evaluate("animal", "guess", metrics=[my_f1, "f1"], average=average, data=ROWS, **design)
    assert figures(found["my_f1"]) == pytest.approx(figures(found["f1"]), rel=1e-6)
    assert found.per_class["cat"]["my_f1"].value == pytest.approx(found.per_class["cat"]["f1"].value)


@DESIGNS
def test_a_copy_of_our_mean_gets_our_interval(design):
    @ff.metric(better="lower", bounds=(0, 2))
    def my_brier(y_true, y_score):
        return ((y_score - (y_true[:, None] == WORDS)) ** 2).sum(axis=1)

    rows = ROWS.assign(**dict(zip(WORDS, SHARES.T, strict=True)))
    found = ff.evaluate("animal", y_score=[*WORDS], metrics=[my_brier, "brier"], data=rows, **design)
    assert found["my_brier"].value == pytest.approx(found["brier"].value)
    if "fold" not in design:  # over folds, our metrics of probabilities also cover their pooled value
        assert figures(found["my_brier"]) == pytest.approx(figures(found["brier"]))


def test_a_ratio_has_the_variance_of_a_ratio_estimator():
    caught, total = Y * CALLED * AMOUNT, Y * AMOUNT
    before = Y * (ROWS.old >= 0.5) * AMOUNT
    found = ff.compare("y", y_score=["old", "new"], metrics=[money_caught], interval="published", data=ROWS)
    gain = (caught - before).sum() / total.sum()
    error = math.sqrt(((caught - before - gain * total) ** 2).sum()) / total.sum()
    assert found.models["new"]["money_caught"].value == pytest.approx(caught.sum() / total.sum())
    assert figures(found["new"]["money_caught"])[:3] == pytest.approx(
        gain + 1.959964 * error * np.array([0, -1, 1])
    )


def test_columns_come_from_a_file_a_frame_or_beside_arrays(tmp_path):
    @ff.metric(better="higher", bounds=(0, 1))
    def caught_abroad(y_true, y_pred, amount, country):
        return y_true * y_pred * amount * (country == "007"), y_true * amount * (country == "007")

    ROWS.to_csv(path := tmp_path / "rows.csv", index=False)
    abroad = Y * AMOUNT * (ROWS.country == "007")
    for found in (
        ff.evaluate("y", y_score="new", metrics=[caught_abroad], data=path),
        ff.evaluate("y", y_score="new", metrics=[caught_abroad], by="country", data=ROWS),
        ff.evaluate(Y, CALLED, metrics=[caught_abroad], data=ROWS),
    ):
        assert found["caught_abroad"].value == pytest.approx(abroad @ CALLED / abroad.sum())


def test_dates_and_codes_read_alike_from_every_source(tmp_path):
    @ff.metric(better="lower", bounds=(0, 1))
    def missed(y_true, y_pred, day, stay):
        return y_true * ~y_pred * (day == "2024-01-02") * (stay == "3+")

    days = pd.to_datetime(["2024-01-01", "2024-01-02"] * 2)
    rows = pd.DataFrame(
        {"y": [1, 1, 0, 1], "called": [1, 0, 0, 0], "day": days, "stay": ["1", "3+", "2", "1"]}
    )
    rows.to_csv(tmp_path / "rows.csv", index=False)
    rows.to_parquet(tmp_path / "rows.parquet")
    for data in (rows, tmp_path / "rows.csv", tmp_path / "rows.parquet"):
        assert ff.evaluate("y", "called", metrics=[missed], data=data)["missed"].value == 0.25


def test_logits_come_as_probabilities():
    squared = ff.metric(better="lower", bounds=(0, 1))(lambda y_true, y_score: (y_true - y_score) ** 2)
    found = ff.evaluate(
        Y, y_score=np.log(ROWS.new / (1 - ROWS.new)), score_type="logit", metrics={"own": squared}
    )
    assert found["own"].value == pytest.approx(((Y - ROWS.new) ** 2).mean())


def test_scikit_learn_tunes_a_threshold_by_a_metric_of_a_routed_column():
    with sklearn.config_context(enable_metadata_routing=True):
        tuner = TunedThresholdClassifierCV(
            LogisticRegression(), scoring=ff.scorer(money_lost), cv=2, thresholds=20
        )
        called = tuner.fit(ROWS[["new"]], Y, amount=AMOUNT).predict(ROWS[["new"]])
    assert money_lost(Y, called, AMOUNT).mean() < 0.8 * money_lost(Y, CALLED, AMOUNT).mean()


def test_a_gap_in_a_column_is_a_missing_value():
    rows = ROWS.assign(amount=np.where(np.arange(N) == 5, np.nan, AMOUNT))
    with pytest.raises(ff.InputError, match="amount"):
        ff.evaluate("y", y_score="new", metrics=[money_lost], data=rows)
    found = ff.evaluate("y", y_score="new", metrics=[money_lost], missing="drop", data=rows)
    assert found["money_lost"].value == pytest.approx(
        np.delete(Y * (1 - CALLED) * AMOUNT + 2 * CALLED, 5).mean()
    )


def test_a_mean_reads_several_labels_to_a_row():
    @ff.metric(better="lower", bounds=(0, 3))
    def missed(y_true, y_pred):
        return (y_true > y_pred).sum(axis=1)

    truth, called = rng.random((2, 200, 3)) < 0.4
    assert ff.evaluate(truth, called, metrics=[missed])["missed"].value == pytest.approx(
        (truth & ~called).sum() / 200
    )


@pytest.mark.parametrize("metric", [cost, money_caught, money_lost])
def test_its_direction_decides_verdicts_flags_ranks_and_gates(metric):
    name, rows = metric.__name__, pd.concat([ROWS] * 4, ignore_index=True)
    rows["broken"] = np.where(rows.country == "FR", 1 - rows.new, rows.new)
    given = {"metrics": [metric], "data": rows}
    assert "new is clearly better than old" in str(ff.compare("y", y_score=["old", "new"], **given))
    assert ff.leaderboard("y", y_score=["old", "new", "broken"], **given).contenders == ["new"]
    found = ff.evaluate("y", y_score="broken", by="country", **given)
    assert {key: part.worse for key, part in found.slices.items()} == {"007": [], "DE": [], "FR": [name]}
    assert not found.check(f"{name}.high < {found[name].value}").passed
    assert name in found.to_html()
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()
    weak = ff.find_slices("y", y_score="broken", metric=metric, features=["country", "fold"], data=rows)
    assert list(weak[0].where) == ["country"]
    assert weak[0].rows == (rows.country == "FR").sum()
    margin = (found[name].high - found[name].low) / 2
    assert ff.plan(metric, pilot=found, margin=margin / 2).rows == pytest.approx(4 * len(rows), rel=0.1)


def test_a_column_that_a_metric_reads_is_still_searched():
    rows = pd.concat([ROWS[["y", "amount"]]] * 4, ignore_index=True)
    rows["called"] = rows.y * (rows.amount < 30)
    assert list(ff.find_slices("y", "called", metric=money_lost, data=rows)[0].where) == ["amount"]


def test_the_bootstrap_agrees_with_the_formula():
    given = {"y_score": "new", "metrics": [cost, money_caught], "data": ROWS}
    drawn, found = ff.evaluate("y", interval="bootstrap", **given), ff.evaluate("y", **given)
    for name in ("cost", "money_caught"):
        assert drawn[name].method == "bootstrap"
        assert drawn[name].high - drawn[name].low == pytest.approx(
            found[name].high - found[name].low, rel=0.15
        )


def test_a_formula_serves_batches_thresholds_and_plans():
    seen = ff.Accumulator(metrics=[cost])
    for part in np.array_split(range(N), 5):
        seen.update(Y[part], CALLED[part])
    assert ff.evaluate(seen)["cost"].value == pytest.approx((10 * Y * (1 - CALLED) + (1 - Y) * CALLED).mean())
    costs = {cut: (10 * Y * (cut > ROWS.new) + (1 - Y) * (cut <= ROWS.new)).sum() for cut in ROWS.new}
    choice = ff.ranking(Y, ROWS.new).choose_threshold(maximize=cost)
    assert costs[choice.threshold] == min(costs.values())
    assert "lowest cost" in str(choice)
    given = {"expected": 0.9, "prevalence": 0.1, "margin": 0.03}
    assert ff.plan(my_recall, **given).rows == ff.plan("recall", **given).rows


def test_a_scorer_takes_columns_from_the_features():
    features, model, folds = ROWS[["new", "amount"]], LogisticRegression(), KFold(3)
    called = cross_val_predict(model, features, Y, cv=folds)
    expected = {
        money_lost: Y * (1 - called) * AMOUNT + 2 * called,
        cost: 10 * Y * (1 - called) + (1 - Y) * called,
    }
    for metric, losses in expected.items():
        found = cross_val_score(model, features, Y, cv=folds, scoring=ff.scorer(metric), error_score="raise")
        assert found == pytest.approx(-losses.reshape(3, -1).mean(axis=1))


def test_a_formula_may_use_abs_and_pythons_max():
    worst = ff.metric(better="lower", bounds=(0, 1))(
        lambda tp, fp, fn, tn: max(fp / (fp + tn), fn / (fn + tp))
    )
    gap = ff.metric(better="lower", bounds=(0, 1))(lambda tp, fp, fn, tn: abs(fn / (fn + tp)))
    table = ff.Confusion(tp=60, fp=10, fn=40, tn=890)
    found = ff.evaluate(table, metrics={"worst": worst, "gap": gap, "fnr": ff.fnr}, interval="published")
    for name in ("worst", "gap"):
        assert figures(found[name]) == pytest.approx(figures(found["fnr"]), abs=0.002)


def test_our_functions_may_be_renamed():
    found = ff.evaluate(Y, CALLED, ROWS.new, metrics={"F": ff.f1, "A": ff.roc_auc})
    assert (found["F"], found["A"]) == tuple(
        map(ff.evaluate(Y, CALLED, ROWS.new).__getitem__, ("f1", "roc_auc"))
    )


FAULTY = {
    "raised ZeroDivisionError": lambda y_true, y_pred: 1 // 0,
    "raised KeyError": lambda tp, fp: {}["tp"],
    "raised ValueError.*read-only": lambda y_true, amount: amount.__imul__(2),
    "must return an array": lambda y_true, y_pred: (y_true == y_pred).mean(),
    "must return one number": lambda tp, fp: (tp, fp),
    "returned NaN or infinity": lambda y_true, y_pred: y_pred / y_true,
    "returned NaN for tp=1": lambda tp, fp: np.log(-tp / fp),
    "depends on other rows": lambda y_pred, amount: y_pred * amount / amount.max(),
    "depends on other rows. Write": lambda y_pred, amount: y_pred * (amount > np.median(amount)),
    "compares values such as [01] with 'fraud'": lambda y_true, y_pred: y_pred * (y_true == "fraud"),
    "compares values such as .* with '1'": lambda y_pred, fold: y_pred * np.isin(fold, ["1"]),
    "compares values such as '.*' with 7": lambda y_pred, country: y_pred * (country != 7),
    "negative denominator": lambda y_true, y_pred: (y_pred, y_true - 0.1),
    "changes when all four counts": lambda fp, fn: 10 * fn + fp,
    "drop any guard": lambda tp, fp: tp / (tp + fp + 1e-9),
    "for tp=0.*outside its bounds": lambda tp, fp: 2 * fp / (tp + fp),
    "on these rows, outside its bounds": lambda y_pred, amount: y_pred * amount,
}


@pytest.mark.parametrize("fault", FAULTY)
def test_a_faulty_function_is_named(fault):
    metrics = {"mine": ff.metric(better="higher", bounds=(0, 1))(FAULTY[fault])}
    with pytest.raises(ff.InputError, match=f"Your metric mine .*{fault}"):
        ff.evaluate("y", y_score="new", metrics=metrics, data=ROWS)


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (lambda: ff.metric(better="up"), "better must be"),
        (lambda: ff.metric(better=None, bounds=(1, 0)), "bounds must be"),
        (lambda: ff.metric(better=None)(lambda tp, amount: tp), "must be among"),
        (lambda: ff.metric(better=None)(lambda table: 1), "must be among"),
        (lambda: ff.evaluate(Y, CALLED, metrics=[money_lost]), "reads 'amount'"),
        (lambda: ff.evaluate(Y, CALLED, metrics=[money_lost], data={"sum": AMOUNT}), "has 'amount'"),
        (lambda: ff.evaluate("y", y_score="new", metrics=[money_lost], data=ROWS[["y", "new"]]), "amount"),
        (lambda: ff.evaluate(Y, y_score=AMOUNT, metrics=[cost]), "cost cannot be measured.*threshold"),
        (lambda: ff.evaluate(ff.confusion(Y, CALLED), metrics=[money_lost]), "a summary has none"),
        (lambda: ff.evaluate(Y, CALLED, metrics={"f1": cost}), "Two metrics are called"),
        (lambda: ff.evaluate("y", y_score="new", query="user", metrics=[cost], data=ROWS), "Queries have no"),
        (lambda: ff.metric(better=None, bounds=(0, None)), "math.inf"),
        (lambda: ff.evaluate(Y, CALLED, metrics=[lambda y_true, y_pred: y_true]), "fourfold.metric"),
        (
            lambda: ff.evaluate(
                [[1, -100]] * 2, [[0, 1]] * 2, ignore=-100, metrics=[first_column_of("y_pred")]
            ),
            "masks",
        ),
        (
            lambda: ff.evaluate(
                WORDS[K],
                y_score=pd.DataFrame(SHARES, columns=WORDS[::-1]),
                metrics=[first_column_of("y_score")],
            ),
            r"classes=\['fox', 'dog', 'cat'\]",
        ),
        (lambda: ff.Accumulator(metrics=[money_lost]), "formulas of the counts"),
        (lambda: ff.ranking(Y, ROWS.new).choose_threshold(maximize=money_lost), "formula of the counts"),
    ],
)
def test_what_cannot_work_is_refused(call, told):
    with pytest.raises(ff.InputError, match=told):
        call()


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("rows", "clustered", "least"), [(1000, False, 0.88), (10_000, False, 0.92), (10_000, True, 0.92)]
)
def test_intervals_cover(rows, clustered, least):
    """Of the 5% that are positive, 70% are caught whatever their log-normal amount. So are 2% of the rest."""
    truth = {"money_caught": 0.7, "money_lost": 0.015 * math.exp(3.5) + 2 * 0.054, "cost": 0.15 + 0.019}
    random, covered = np.random.default_rng(1), []
    for _ in range(400):
        users = np.arange(rows) // (20 if clustered else 1)
        y = (random.random(rows) < 0.05 * random.gamma(2, 0.5, rows)[users]) * 1
        called = (random.random(rows) < np.where(y, 0.7, 0.02)) * 1
        amounts = {"amount": random.lognormal(3, 1, rows)[users]}
        metrics, cluster = [money_caught, money_lost, cost], users if clustered else None
        found = ff.evaluate(y, called, metrics=metrics, cluster=cluster, data=amounts)
        covered.append([found[name].low <= value <= found[name].high for name, value in truth.items()])
    assert np.mean(covered, axis=0).min() >= least, np.mean(covered, axis=0)
