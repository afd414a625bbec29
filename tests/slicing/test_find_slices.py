"""The search for weak slices. What it should find is planted, and its figures are counted again from the rows."""

import inspect
import json
import math
import pickle
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_line import as_json, refusal, run
from scipy import stats
from scipy.special import expit
from sklearn import metrics as sk

import fourfold as ff
from benchmarks.simulation.search import EVEN, columns
from fourfold.cli import app
from fourfold.errors import on_command_line, option

ROWS = 20_000
PLANTED = {"country": "BR", "amount": (500.0, math.inf)}


def table(seed=0, rows=ROWS):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "country": random.choice(["BR", "DE", "FR", "IN", "US"], rows),
            "amount": random.choice(np.arange(0, 600, 10), rows).astype(float),
            "device": random.choice(["phone", "laptop"], rows),
            "noise": random.normal(size=rows),
            "label": (random.random(rows) < 0.3) * 1,
        }
    )


def flipped(frame, chances, seed=1):
    return frame.label.to_numpy() ^ (np.random.default_rng(seed).random(len(frame)) < chances)


def scored(frame, separation, shift=0.0, seed=2):
    return 1 / (1 + np.exp(-np.random.default_rng(seed).normal(separation * (frame.label - 0.5) + shift)))


def planted(frame):
    return ((frame.country == "BR") & (frame.amount >= 500)).to_numpy()


def search(frame, wrong, **options):
    return ff.find_slices("label", "answer", data=frame.assign(answer=flipped(frame, wrong)), **options)


@pytest.fixture(scope="module")
def frame():
    return table()


@pytest.fixture(scope="module")
def weak(frame):
    return frame.assign(answer=flipped(frame, np.where(planted(frame), 0.45, 0.1)))


@pytest.fixture(scope="module")
def found(weak):
    return ff.find_slices("label", "answer", data=weak)


def test_a_planted_pair_is_found_without_its_parents(found, weak):
    inside, wrong = planted(weak), (weak.label != weak.answer).to_numpy()
    (only,) = found
    assert (only.where, only.rows, only.reason) == (PLANTED, inside.sum(), "harder")
    assert only.condition == "country = BR and amount >= 500"
    assert only.difference.value == pytest.approx(gap := wrong[inside].mean() - wrong[~inside].mean())
    assert only.cost == pytest.approx(gap * inside.mean())
    assert only.rest["recall"] == pytest.approx(sk.recall_score(weak.label[~inside], weak.answer[~inside]))
    assert dict(only.evaluation) == dict(ff.evaluate(weak.label[inside], weak.answer[inside]))
    assert [row["row"] for row in only.evaluation.mistakes(3)] == np.flatnonzero(inside & wrong)[:3].tolist()


def test_its_interval_is_wider_than_that_of_a_slice_named_in_advance(found, weak):
    named = ff.evaluate(weak.label, weak.answer, by=planted(weak)).gaps("error_rate")[True]
    assert found[0].difference.low < named.low - 0.03 < 0.35 < named.high + 0.03 < found[0].difference.high


def test_an_even_model_has_no_slices_and_is_told_what_could_be_missed(frame):
    none = search(frame, 0.1)
    assert not none
    assert "none is clearly worse" in " ".join(str(none).split())
    assert "could miss" in none.notes[-1]
    assert none.to_pandas().empty
    assert none.to_polars().is_empty()


def test_a_gap_of_the_size_that_it_says_it_would_find_is_mostly_found():
    hits = 0
    for seed in range(20):
        rows = table(seed, 5000)
        gap = search(rows, 0.1).to_dict()["detectable"][1]["difference"]
        inside = (rows.country == "BR") & (rows.device == "phone")
        hits += (
            len(search(rows.assign(label=rows.label[::-1].to_numpy()), np.where(inside, 0.1 + gap, 0.1))) > 0
        )
    assert 12 <= hits < 20


def test_the_costliest_slice_comes_first_though_another_is_clearer(frame):
    small, large = (frame.country == "DE") & (frame.amount < 30), frame.device == "phone"
    first, second = search(frame, np.where(small, 0.95, np.where(large, 0.14, 0.1)))
    assert (first.where, second.where) == ({"device": "phone"}, {"country": "DE", "amount": (-math.inf, 30)})
    assert second.difference.p_value < first.difference.p_value


def test_limit_says_that_there_are_more(frame):
    wrong = np.where(planted(frame) | ((frame.country == "US") & (frame.amount < 100)), 0.5, 0.1)
    assert len(search(frame, wrong)) == 2
    assert "more slices" in " ".join((one := search(frame, wrong, limit=1)).notes)
    assert len(one) == 1


@pytest.mark.parametrize("form", ["pandas", "zoned", "polars", "text", "csv"])
def test_ranges_of_dates(frame, form, tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(ROWS) % 120, unit="D")
    rows = frame.assign(day=days, answer=flipped(frame, np.where(days.month == 3, 0.5, 0.1)))
    rows.loc[:50, "day"] = None
    rows.to_csv(tmp_path / "rows.csv", index=False, na_rep="NA")
    data = {
        "pandas": rows,
        "zoned": rows.assign(day=rows.day.dt.tz_localize("Asia/Tokyo")),
        "polars": pl.from_pandas(rows).with_columns(pl.col("day").dt.date()).lazy(),
        "text": rows.assign(day=rows.day.dt.strftime("%Y-%m-%d")),
        "csv": tmp_path / "rows.csv",
    }[form]
    (only,) = ff.find_slices("label", "answer", data=data)
    assert only.where == {"day": (datetime(2024, 3, 1), datetime(2024, 4, 1))}
    assert only.condition == "2024-03-01 <= day < 2024-04-01"


@pytest.mark.parametrize("column", ["amount", "country"])
def test_missing_values_are_a_slice(frame, column):
    gaps = frame.index % 25 == 0
    (only,) = search(frame.assign(**{column: frame[column].mask(gaps)}), np.where(gaps, 0.4, 0.1))
    assert (only.where, only.rows, only.condition) == ({column: None}, 800, f"{column} is missing")


def test_more_positives_alone_are_told_from_a_harder_slice(frame):
    chances = np.where(frame.country == "IN", 0.5, 0.1)
    rows = frame.assign(label=(np.random.default_rng(5).random(ROWS) < chances) * 1)
    result = search(rows, np.where(rows.label, 0.4, 0.02))
    assert [(each.where, each.reason) for each in result] == [({"country": "IN"}, "class mix")]
    assert result.to_dict()["slices"][0]["rest_at_class_mix"] == pytest.approx(0.21, abs=0.015)
    assert "more positives" in str(result)


def test_recall_that_is_only_traded_for_specificity_is_no_weakness(frame):
    rows = frame.assign(label=frame.index % 2)
    rows["p"] = scored(rows, 2, np.where(rows.device == "phone", 0.4, -0.4))
    assert not ff.find_slices("label", y_score="p", data=rows)
    (named,) = ff.find_slices("label", y_score="p", data=rows, metric="recall")
    assert (named.where, named.reason) == ({"device": "laptop"}, "shifted")


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        (None, sk.log_loss),
        ("brier", sk.brier_score_loss),
        ("roc_auc", sk.roc_auc_score),
        ("average_precision", sk.average_precision_score),
        ("sensitivity", lambda y, p: sk.recall_score(y, p >= 0.5)),
        ("precision", lambda y, p: sk.precision_score(y, p >= 0.5)),
        ("fbeta(2)", lambda y, p: sk.fbeta_score(y, p >= 0.5, beta=2)),
    ],
)
def test_a_named_metric(frame, metric, reference):
    inside = planted(frame)
    rows = frame.assign(p=scored(frame, np.where(inside, -0.5, 3)))
    (only,) = ff.find_slices("label", y_score="p", data=rows, metric=metric)
    own, rest = (reference(rows.label[marked], rows.p[marked]) for marked in (inside, ~inside))
    assert only.where == PLANTED
    assert only.difference.value == pytest.approx(own - rest)
    assert only.difference.low < own - rest < only.difference.high
    assert only.difference.low * only.difference.high > 0


def test_the_default_metric_suits_the_answers(frame):
    def metric(scores, **options):
        return ff.find_slices(frame.label, y_score=scores, features=frame[["device"]], **options).metric

    p = scored(frame, 2)
    assert [metric(p), metric(p, threshold=0.3), metric(p.round()), metric(p * 9)] == [
        "log_loss",
        "error_rate",
        "brier",
        "roc_auc",
    ]


@pytest.mark.parametrize("metric", [None, "accuracy", "f1", "log_loss", "top_k_accuracy(2)"])
def test_many_classes(frame, metric):
    random, inside = np.random.default_rng(3), planted(frame)
    truth = random.integers(0, 4, ROWS)
    logits = random.normal(size=(ROWS, 4)) + np.eye(4)[truth] * np.where(inside, 0, 3)[:, None]
    options = {"y_score": logits, "score_type": "logit"} if metric else {"y_pred": logits.argmax(axis=1)}
    (only,) = ff.find_slices(truth, features=frame.drop(columns="label"), metric=metric, **options)
    assert (only.where, only.reason) == (PLANTED, "harder")
    assert only.evaluation["accuracy"].value == pytest.approx((logits.argmax(axis=1) == truth)[inside].mean())


def test_many_labels(frame):
    random = np.random.default_rng(4)
    truth = random.random((ROWS, 3)) < 0.4
    answers = truth ^ (random.random((ROWS, 3)) < np.where(planted(frame), 0.4, 0.1)[:, None])
    result = ff.find_slices(truth, answers, features=frame.drop(columns="label"))
    assert (result.metric, result[0].where) == ("hamming_loss", PLANTED)


@pytest.mark.parametrize("metric", [None, "f1"])
def test_a_challenger_regresses_where_the_baseline_does_not(frame, metric):
    both = np.where(frame.device == "phone", 0.2, 0.05)
    old, new = flipped(frame, both, 1), flipped(frame, np.where(planted(frame), 0.6, both), 2)
    rows = frame.assign(old=old, new=new)
    (only,) = ff.find_slices("label", {"old": "old", "new": "new"}, data=rows, metric=metric)
    assert only.where == PLANTED
    assert only.difference.value == pytest.approx(only.evaluation["new"][metric or "error_rate"].value)
    assert not ff.find_slices("label", ["new", "old"], data=rows, metric=metric)


def test_a_challenger_that_only_gains_less_in_a_slice_does_not_regress(frame):
    rows = frame.assign(
        old=flipped(frame, 0.4, 1), new=flipped(frame, np.where(planted(frame), 0.38, 0.05), 2)
    )
    assert not ff.find_slices("label", {"old": "old", "new": "new"}, data=rows)


def test_weights_count_and_their_scale_does_not(weak):
    rows, inside = weak.assign(w=1 + weak.index % 4), planted(weak)
    (only,) = ff.find_slices("label", "answer", data=rows, weights="w")
    own, rest = (
        1 - sk.accuracy_score(r.label, r.answer, sample_weight=r.w) for r in (rows[inside], rows[~inside])
    )
    assert only.difference.value == pytest.approx(own - rest)
    (scaled,) = ff.find_slices("label", "answer", data=rows.assign(w=rows.w * 1e200), weights="w")
    assert scaled.difference.low == pytest.approx(only.difference.low)


def test_counts_are_repeated_rows(weak):
    rows = weak.drop(columns="noise")
    (plain,) = ff.find_slices("label", "answer", data=rows)
    (counted,) = ff.find_slices("label", "answer", data=rows.value_counts().reset_index(), counts="count")
    assert counted.where == plain.where
    assert counted.difference.value == pytest.approx(plain.difference.value)
    assert counted.difference.low == pytest.approx(plain.difference.low, abs=0.002)


def test_copies_of_a_row_are_no_evidence_once_they_are_clustered():
    rows = table(rows=1000)
    rows = rows.assign(answer=flipped(rows, 0.2), case=rows.index).loc[np.repeat(rows.index, 20)]
    assert ff.find_slices("label", "answer", data=rows.drop(columns="case"))
    assert not ff.find_slices("label", "answer", data=rows, cluster="case")


def test_clusters_hide_no_true_slice(weak):
    assert (
        ff.find_slices("label", "answer", data=weak.assign(c=weak.index % 300), cluster="c")[0].where
        == PLANTED
    )


def test_ids_text_and_other_answers_are_left_out_unless_named(weak):
    rows = weak.assign(
        order_id=weak.index * 7,
        text=[f"note {number}" for number in weak.index],
        score=0.5,
        vector=[[0.1, 0.2]] * ROWS,
    )
    result = ff.find_slices("label", "answer", data=rows)
    assert result.features == ["country", "amount", "device", "noise"]
    assert set(result.to_dict()["skipped"]) == {"order_id", "text", "score", "vector"}
    assert ff.find_slices("label", "answer", data=rows, features=["text", "score"]).features == [
        "text",
        "score",
    ]


def test_features_lose_the_rows_that_are_dropped(weak):
    rows = weak.assign(label=weak.label.mask(weak.index % 3 == 0))
    (only,) = ff.find_slices("label", "answer", data=rows, missing="drop")
    assert (only.where, only.rows) == (PLANTED, planted(rows.dropna()).sum())


def test_bins_of_ones_own(weak):
    (only,) = ff.find_slices(
        "label", "answer", data=weak, features=["country", ff.bins("amount", [100, 500])]
    )
    assert only.condition == "country = BR and amount >= 500"


@pytest.mark.parametrize("name", ["plain.csv", "comma.csv", "rows.parquet", "joined"])
def test_a_file_gives_what_its_frame_gives(weak, found, name, tmp_path):
    path, options = tmp_path / name, {}
    if name == "joined":
        keyed = weak.assign(key=weak.index)
        keyed[["key", "label", "answer"]].to_csv(path := tmp_path / "a.csv", index=False)
        keyed.drop(columns=["label", "answer"])[::-1].to_csv(tmp_path / "b.csv", index=False)
        options = {"join": tmp_path / "b.csv", "on": "key"}
    elif name == "rows.parquet":
        weak.to_parquet(path)
    else:
        weak.to_csv(path, index=False, **({"sep": ";", "decimal": ","} if name == "comma.csv" else {}))
    result = ff.find_slices("label", "answer", data=path, **options)
    assert result.features == found.features
    assert [(each.where, each.difference) for each in result] == [(PLANTED, found[0].difference)]


def test_every_view(found):
    data = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert data["slices"][0]["where"] == {"country": "BR", "amount": [500.0, None]}
    assert data["slices"][0]["evaluation"]["rows"] == found[0].rows
    assert found.to_pandas().slice.tolist() == found.to_polars()["slice"].to_list() == [found[0].condition]
    for text in (str(found), found.to_markdown(), found.to_html(), found.to_markdown(style="paper")):
        assert "country = BR and amount" in text
    assert pickle.loads(pickle.dumps(found)) == found


def test_a_category_stays_text(weak):
    result = ff.find_slices("label", "answer", data=weak.replace("BR", "<img src=x>\x1b"))
    assert "<img" not in result.to_html() + result._repr_html_()
    assert "\x1b" not in str(result)


@pytest.mark.parametrize("rows", [1, 2, 30])
def test_a_few_rows_or_no_errors_give_nothing(rows):
    truth = [1, 0] * rows
    assert not ff.find_slices(truth, truth, features={"a": range(2 * rows), "b": [None] * 2 * rows})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "prevalence"}, "Neither a higher nor a lower"),
        ({"metric": "recal"}, "Did you mean"),
        ({"metric": ["f1"]}, "one metric"),
        ({"metric": "roc_auc"}, "needs scores"),
        ({"features": ["contry"]}, "Did you mean 'country'"),
        ({"features": {"a": [1, 2]}}, "lengths differ"),
        ({"features": {str(n): [1] for n in range(201)}}, "the limit is 200"),
        ({"limit": 0}, "limit"),
        ({"y_pred": {"one": "answer"}}, "Give two"),
    ],
)
def test_refusals(weak, options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.find_slices("label", **{"y_pred": "answer"} | options, data=weak)


def test_there_must_be_something_to_search(weak):
    with pytest.raises(ff.InputError, match="features="):
        ff.find_slices(weak.label, weak.answer)
    with pytest.raises(ff.InputError, match="no column to search"):
        ff.find_slices("label", "answer", data=weak[["label", "answer"]])


def test_command(weak, found, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weak.assign(old=flipped(weak, 0.1, 7)).to_csv("rows.csv", index=False)
    line = "find-slices rows.csv --features country,amount,device,noise"
    assert as_json(line, "--prediction", "answer")["slices"][0]["difference"] == vars(found[0].difference)
    shown = run(f"{line} --prediction old --prediction answer --html page.html").stdout
    assert "where answer regresses from old" in shown
    assert found[0].condition in shown
    assert "country = BR" in (tmp_path / "page.html").read_text()
    assert "rows.csv" in refusal(f"{line} --prediction answer -o rows.csv")


def risky(frame, unforeseen=0.0):
    """The risk rises with the amount, and the model knows it, all but `unforeseen`."""
    random = np.random.default_rng(6)
    logits = frame.amount / 150 - 5 + random.normal(0, 0.7, len(frame))
    return frame.assign(label=(random.random(len(frame)) < expit(logits + unforeseen)) * 1, p=expit(logits))


def test_a_risk_that_the_model_foresees_is_reported_once_and_as_that(frame):
    (only,) = ff.find_slices("label", y_score="p", data=risky(frame))
    assert (list(only.where), only.reason, only.foreseen) == (["amount"], "class mix", True)
    assert not only.defect


def test_a_calibrated_model_is_said_to_have_no_defect(frame):
    found = ff.find_slices("label", y_score="p", data=risky(frame))
    for said in (" ".join(str(found).split()), found.to_html()):
        assert "none points to a defect in the model. In 1 the rows are merely harder" in said
        assert "(no defect)" in said
    assert found.to_pandas().defect.tolist() == [found.to_dict()["slices"][0]["defect"]] == [False]


def test_calibrated_scores_that_do_not_rank_are_a_defect_and_come_first(frame):
    rows, flat = risky(frame), (frame.country == "BR").to_numpy()
    rows.loc[flat, "p"], rows.loc[flat, "label"] = (
        0.2,
        1 * (np.random.default_rng(0).random(flat.sum()) < 0.2),
    )
    found = ff.find_slices("label", y_score="p", data=rows)
    assert (found[0].where["country"], found[0].foreseen, found[0].defect) == ("BR", True, True)
    assert "ranks these rows poorly: its ROC AUC is 0.50" in " ".join(str(found).split())
    assert not found[-1].defect


def test_oe_ratio_finds_probabilities_that_are_too_high_and_too_low(frame):
    rows = risky(frame, 1.0 * (frame.country == "BR") - 1.5 * (frame.country == "US"))
    found = ff.find_slices("label", y_score="p", data=rows, metric="oe_ratio")
    assert {each.where["country"]: each.difference.value > 0 for each in found} == {"BR": True, "US": False}
    own = rows[rows.country == "BR"]
    assert found[0].evaluation["oe_ratio"].value == pytest.approx(own.label.sum() / own.p.sum())
    assert not ff.find_slices("label", y_score="p", data=risky(frame), metric="oe_ratio")


def test_other_models_scores_and_folds_are_searched_only_if_named(frame):
    rows = risky(frame)
    rows = rows.assign(
        old=expit(rows.amount / 150 - 5), p_2=expit(rows.noise), fold=rows.index % 5, share=rows.amount / 600
    )
    found = ff.find_slices("label", y_score="p", data=rows)
    assert found.to_dict()["skipped"] == {"fold": "folds"} | dict.fromkeys(
        ["old", "p_2"], "other models' scores"
    )
    assert ff.find_slices("label", y_score="p", data=rows, features=["old", "fold"]).features == [
        "old",
        "fold",
    ]


def test_a_foreseen_slice_does_not_hide_a_weak_one_inside_it(frame):
    rows = risky(frame, 1.0 * ((frame.country == "BR") & (frame.amount >= 450)))
    hidden, foreseen = ff.find_slices("label", y_score="p", data=rows)
    assert (list(foreseen.where), foreseen.foreseen) == (["amount"], True)
    assert (hidden.where["country"], hidden.foreseen) == ("BR", False)
    assert hidden.cost < foreseen.cost
    assert [each.where for each in ff.find_slices("label", y_score="p", data=rows, limit=1)] == [hidden.where]


def test_a_column_is_reported_and_not_its_hot_spot(frame):
    wrong = np.where(frame.device == "phone", np.where(frame.amount < 10, 0.9, 0.19), 0.1)
    assert [each.where for each in search(frame, wrong)] == [{"device": "phone"}]


def test_the_number_from_which_the_truth_was_made_is_left_out(weak):
    rows = weak.assign(delay=np.abs(weak.noise) * np.where(weak.label, 1, -1))
    assert list(ff.find_slices("label", "answer", data=rows).to_dict()["skipped"]) == ["delay"]


def test_one_bad_cluster_is_no_evidence_against_its_columns(frame):
    rows = frame.assign(site=frame.index % 100).assign(size=lambda rows: rows.site * 7 % 100 / 10)
    wrong = np.where(rows.site == 3, 0.5, 0.1)
    assert search(rows, wrong)
    assert not search(rows, wrong, cluster="site")


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "uint64"])
def test_a_range_holds_just_the_rows_that_its_condition_names(frame, dtype):
    values = (np.random.default_rng(8).random(ROWS) * (1 if "float" in dtype else 10**6)).astype(dtype)
    middle = np.quantile(values.astype(float), [0.3, 0.4])
    wrong = np.where((middle[0] <= values) & (values < middle[1]), 0.4, 0.1)
    (only,) = ff.find_slices(frame.label, flipped(frame, wrong), features={"x": values})
    low, high = only.where["x"]
    assert only.rows == ((low <= values) & (values < high)).sum()
    assert (low, high) == pytest.approx(middle, rel=0.03)


def test_errors_are_tested_as_by_the_g_test_with_newcombes_interval():
    wrong = np.repeat([1, 0, 1, 0], [60, 140, 80, 720])
    (only,) = ff.find_slices(np.ones(1000, int), 1 - wrong, features={"a": np.arange(1000) < 200})
    test = stats.chi2_contingency([[60, 140], [80, 720]], correction=False, lambda_="log-likelihood")
    assert only.difference.raw_p_value == pytest.approx(test.pvalue, rel=1e-6)
    assert only.difference.p_value == pytest.approx(2 * test.pvalue, rel=1e-6)  # there are two slices
    own, rest = (stats.binomtest(*each).proportion_ci(0.975, "wilson") for each in ((60, 200), (80, 800)))
    assert only.difference.low == pytest.approx(0.2 - math.hypot(0.3 - own.low, rest.high - 0.1))
    assert only.difference.high == pytest.approx(0.2 + math.hypot(own.high - 0.3, 0.1 - rest.low))


@pytest.mark.simulation
@pytest.mark.parametrize("design", ["probabilities", "negatives thinned 50 to 1", "100 uneven clusters"])
def test_even_models_seldom_show_a_slice(design):
    random, shown = np.random.default_rng(0), 0
    for _ in range(20):
        given = EVEN[design](random, 1000)
        shown += bool(ff.find_slices(**given, features=columns(random, 1000, given.get("cluster"))))
    assert shown <= 2


def test_infinities_durations_and_elements(frame):
    inside = (frame.country == "BR").to_numpy()
    truth, answers = frame.label.to_numpy(), flipped(frame, np.where(inside, 0.3, 0.1))

    def first(values, shape=-1, **options):
        found = ff.find_slices(
            truth.reshape(shape), answers.reshape(shape), features={"v": values}, **options
        )
        return found[0].condition

    assert first(np.where(inside, np.inf, frame.noise)) == "v = inf"
    assert first(pd.to_timedelta(np.where(inside, 2, 1), unit="min")) == "v (seconds) = 120"
    assert first(frame.country.to_numpy().reshape(-1, 10), (-1, 10), flatten=True) == "v = BR"


def test_each_option_has_its_flag():
    flags = {name for parameter in app.commands["find-slices"].params for name in parameter.opts}
    token = on_command_line.set(True)
    spelled = {option(name) for name in inspect.signature(ff.find_slices).parameters if name != "data"}
    on_command_line.reset(token)
    assert spelled <= flags
    assert max(map(len, run("find-slices --help").stdout.splitlines())) <= 80
