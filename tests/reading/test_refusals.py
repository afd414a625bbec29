"""Input with one reading is read so. Input with two is refused, and following the advice gives the right number."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from command_line import as_json, run
from scipy.special import expit, log_softmax, softmax
from sklearn import datasets, metrics
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import fourfold as ff

rng = np.random.default_rng(0)
N = 300
Y = rng.integers(2, size=N)
P = expit(2 * (rng.normal(size=N) + 2 * Y - 1))
CALLED, CONFIDENCE, AUC = (P >= 0.5) * 1, np.maximum(P, 1 - P), metrics.roc_auc_score(Y, P)
K = rng.integers(3, size=N)
LOGITS = rng.normal(size=(N, 3)) + 2 * np.eye(3)[K] + 3 * rng.normal(size=(N, 1))
SHARES, TOP, REAL = softmax(LOGITS, axis=1), LOGITS.argmax(axis=1), np.arange(N) % 3 > 0
SOFTMAX_AUC, ACCURACY = metrics.roc_auc_score(K, SHARES, multi_class="ovr"), (K == TOP).mean()
PADDED, WORDS = np.where(REAL, K, -100), np.array(["cat", "dog", "fox"])
QUERY = np.arange(N) // 15
RANK = pd.Series(-P).groupby(QUERY).rank().to_numpy()
MRR = np.mean([1 / RANK[(query == QUERY) & (Y == 1)].min() for query in range(20)])
DISC = (((np.mgrid[:24, :40] - 12) ** 2).sum(axis=0) < 60) * 1
MOVED = np.roll(DISC, 2, axis=1)
TAGS, TAGGED = [["O", "B-PER"], ["B-LOC", "O", "O"]], [["B-PER", "O"], ["O", "O", "B-LOC"]]
CHATTY = [f"Perhaps {row}" if row % 100 == 7 else word for row, word in enumerate(WORDS[TOP])]


def by_function(metric, truth, labels, scores, **options):
    if scores is None:
        return getattr(ff, metric)(truth, labels, **options)
    return getattr(ff, metric)(truth, scores, **options, **({} if labels is None else {"y_pred": labels}))


def by_report(metric, *columns, **options):
    return ff.evaluate(*columns, **options)[metric].value


def by_comparison(metric, truth, *answers, **options):
    models = [None if each is None else {"old": each, "new": each} for each in answers]
    return ff.compare(truth, *models, **options).models["new"][metric].value


def by_summary(metric, truth, labels, scores, **options):
    return getattr(
        by_function("confusion" if scores is None else "ranking", truth, labels, scores, **options), metric
    )


def by_batches(metric, *columns, **options):
    seen, half = ff.Accumulator(**options), len(columns[0]) // 2
    for part in (slice(half), slice(half, None)) if half > 20 else [slice(None)]:
        seen.update(*(None if each is None else each[part] for each in columns))
    return getattr((seen + ff.Accumulator(**options)).summary(), metric)


ENTRIES = [by_function, by_report, by_comparison, by_summary, by_batches]
MACRO, LOGIT = {"average": "macro"}, {"score_type": "logit"}
# The columns, the options that are always given, the one that the refusal names, and the right value with it
TWO_READINGS = {
    "rank": ((Y, None, pd.Series(-P).rank().to_numpy()), {}, {"score_type": "lower"}, "roc_auc", AUC),
    "logits": ((K, None, LOGITS), MACRO, LOGIT, "roc_auc", SOFTMAX_AUC),
    "positive logits": ((K, None, LOGITS + 30), MACRO, LOGIT, "roc_auc", SOFTMAX_AUC),
    "two logits": ((Y, None, np.log(np.c_[1 - P, P]) + LOGITS[:, :1]), {}, LOGIT, "roc_auc", AUC),
    "padding": ((PADDED, TOP, None), {}, {"ignore": -100}, "accuracy", (K == TOP)[REAL].mean()),
    "float padding": ((PADDED * 1.0, TOP, None), {}, {"ignore": -100}, "accuracy", (K == TOP)[REAL].mean()),
    "void": ((np.where(REAL, K, 255), TOP, None), {}, {"ignore": 255}, "accuracy", (K == TOP)[REAL].mean()),
    "unsure truth": ((np.r_[0.5, Y], None, np.r_[0.5, P]), {}, {"ignore": 0.5}, "roc_auc", AUC),
    "tags": ((TAGS, TAGGED, None), {}, {"flatten": True}, "accuracy", 0.2),
    "equally long tags": (
        ([[*"aab"], [*"bbc"]], [[*"aba"], [*"bbc"]], None),
        {},
        {"flatten": True},
        "accuracy",
        4 / 6,
    ),
    "ragged batches": (
        ([Y[:200], Y[200:]], [CALLED[:200], CALLED[200:]], None),
        {},
        {"flatten": True},
        "f1",
        metrics.f1_score(Y, CALLED),
    ),
    "mask": ((DISC, MOVED, None), {}, {"flatten": True}, "f1", metrics.f1_score(DISC.ravel(), MOVED.ravel())),
    "scores of a mask": ((DISC, None, DISC * 0.8), {}, {"flatten": True}, "roc_auc", 1),
    "case": ((WORDS[K], np.char.title(WORDS[TOP]), None), {}, {"fold_case": True}, "accuracy", ACCURACY),
    "case of letters": (
        (np.array([*"ABC"])[K], np.array([*"aBc"])[TOP], None),
        {},
        {"fold_case": True},
        "accuracy",
        ACCURACY,
    ),
}


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("case", TWO_READINGS)
def test_two_readings_are_refused_until_the_option_that_is_named_is_given(case, entry):
    columns, given, advice, metric, expected = TWO_READINGS[case]
    ((name, value),) = advice.items()
    with pytest.raises(ff.InputError, match=rf"{name}=({{'old': )?{value!r}"):
        entry(metric, *columns, **given)
    assert entry(metric, *columns, **given, **advice) == pytest.approx(expected)


ONE_READING = {
    "logarithms": ((K, None, log_softmax(LOGITS, axis=1)), {}, "log_loss", metrics.log_loss(K, SHARES)),
    "one-hot truth": ((np.eye(3)[K], None, SHARES), {}, "log_loss", metrics.log_loss(K, SHARES)),
    "one-hot truth of two": ((np.eye(2)[Y], None, np.c_[1 - P, P]), {}, "roc_auc", AUC),
    "named one-hot truth": (
        (pd.get_dummies(WORDS[K], prefix="is"), None, pd.DataFrame(SHARES, columns=WORDS).iloc[:, ::-1]),
        {},
        "log_loss",
        metrics.log_loss(K, SHARES),
    ),
    "spaces": ((WORDS[K], np.array([" cat", "dog\n", "\ufefffox"])[TOP], None), {}, "accuracy", ACCURACY),
    "bytes": ((WORDS[K], [word.encode() for word in WORDS[TOP]], None), {}, "accuracy", ACCURACY),
    "accents": (
        (np.array(["caf\xe9", *"bc"])[K], np.array(["cafe\u0301", *"bc"])[TOP], None),
        {},
        "accuracy",
        ACCURACY,
    ),
    "spaces in sets": (([{"a", "b"}, {"a"}], [{"a", " b"}, {"b"}], None), {}, "accuracy", 0.5),
    "a reversed model": ((Y, None, 1 - P), {}, "roc_auc", 1 - AUC),
    "high probabilities": ((Y, None, 0.5 + P / 2), {}, "roc_auc", AUC),
    "ranks that rise": ((Y, None, pd.Series(P).rank().to_numpy()), {}, "roc_auc", AUC),
    "percentages": ((K, None, 100 * SHARES), MACRO, "roc_auc", SOFTMAX_AUC),
    "listed padding": ((PADDED, TOP, None), {"classes": [-100, 0, 1, 2]}, "accuracy", (PADDED == TOP).mean()),
    "listed codes": ((K, K + 1, None), {"classes": range(4)}, "accuracy", 0),
    "listed spellings": (([*"aAb "], [*"aab "], None), {"classes": [*"aAb "]}, "accuracy", 0.75),
    "listed joined labels": (
        (["a|b", "a", "b"], [*"aab"], None),
        {"classes": ["a", "a|b", "b"]},
        "accuracy",
        2 / 3,
    ),
    "listed columns": (
        (DISC, MOVED, None),
        {"classes": range(40)},
        "accuracy",
        (DISC == MOVED).all(axis=1).mean(),
    ),
    "handwriting": (([*"aAbBcC"] * 5, [*"aabBCC"] * 5, None), {}, "accuracy", 4 / 6),
    "empty answers": (
        ([*"abc"], ["a", " ", None], None),
        {"classes": [*"abc"], "missing": "invalid"},
        "accuracy",
        1 / 3,
    ),
}


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("case", ONE_READING)
def test_one_reading_is_read_with_no_more_said(case, entry):
    columns, given, metric, expected = ONE_READING[case]
    assert entry(metric, *columns, **given) == pytest.approx(expected)


NO_READING = {
    "codes from 1": ((K, TOP + 1, None), "accuracy", "Recode one"),
    "true codes from 1": ((K + 1, TOP, None), "accuracy", "Recode one"),
    "codes of -1": ((Y, 2 * CALLED - 1, None), "accuracy", "Recode one"),
    "other names": ((WORDS[K], np.array([*"xyz"])[TOP], None), "accuracy", "Recode one"),
    "no names": ((WORDS, ["LABEL_0", "LABEL_2", "LABEL_2"], None), "accuracy", "LABEL_0"),
    "gaps": ((["a", "b", "c", ""], [*"abcc"], None), "accuracy", "missing value"),
    "gaps that became text": (
        (np.array(["a", "b", "c", np.nan]), [*"abcc"], None),
        "accuracy",
        "missing value",
    ),
    "lone confidence": ((Y, None, CONFIDENCE), "roc_auc", "'confidence'"),
    "columns from 1": ((K[K < 2] + 1, None, SHARES[K < 2]), "log_loss", "fit the labels 1 to 3 better"),
    "one-hot truth and logits": ((np.eye(3)[K], None, LOGITS), "roc_auc", "argmax"),
    "batches": (([*Y.reshape(3, -1)], [*CALLED.reshape(3, -1)], None), "accuracy", "np.concatenate"),
    "batches of 8": (
        ([*Y[:296].reshape(-1, 8)], [*CALLED[:296].reshape(-1, 8)], None),
        "accuracy",
        "np.concatenate",
    ),
}


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("case", NO_READING)
def test_input_that_must_be_mended_first(case, entry):
    columns, metric, cause = NO_READING[case]
    with pytest.raises(ff.InputError, match=cause):
        entry(metric, *columns)


@pytest.mark.parametrize("entry", ENTRIES)
def test_one_off_answers_are_no_classes(entry):
    with pytest.raises(ff.InputError, match=r"'Perhaps 7'.*classes="):
        entry("f1", WORDS[K], CHATTY, None, **MACRO)
    expected = metrics.f1_score(WORDS[K], CHATTY, labels=WORDS, average="macro")
    assert entry("f1", WORDS[K], CHATTY, None, classes=WORDS, **MACRO) == pytest.approx(expected)


def test_what_no_reading_changes_is_measured():
    assert ff.accuracy(WORDS[K], CHATTY) == (WORDS[K] == CHATTY).mean()
    assert ff.top_k_accuracy(K, LOGITS, k=1) == pytest.approx(ACCURACY)
    assert ff.evaluate(K, y_score=LOGITS, metrics=["f1", "accuracy"])["accuracy"].value == ACCURACY


def test_a_confidence():
    for call in (
        ff.evaluate,
        lambda *rows, **options: ff.find_slices(*rows, features={"query": QUERY}, **options),
    ):
        with pytest.raises(ff.InputError, match=r"both classes are predicted.*score_type='confidence'"):
            call(Y, CALLED, CONFIDENCE)
    for entry in ENTRIES:
        assert entry("roc_auc", Y, CALLED, CONFIDENCE, score_type="confidence", positive=1) == pytest.approx(
            AUC
        )
    assert ff.roc_auc(Y, CONFIDENCE, score_type="probability") == pytest.approx(
        metrics.roc_auc_score(Y, CONFIDENCE)
    )
    high = 0.5 + P / 2
    assert ff.evaluate(Y, (high >= 0.75) * 1, high)["roc_auc"].value == pytest.approx(AUC)


def test_a_rank_in_each_query():
    for call in (ff.evaluate, ff.mrr):
        with pytest.raises(ff.InputError, match="score_type='lower'"):
            call(Y, y_score=RANK, query=QUERY)
    assert ff.mrr(Y, RANK, query=QUERY, score_type="lower") == pytest.approx(MRR)
    few = {"label": [1, 0, 0, 1], "rank": [1, 2, 1, 2], "query": [*"aabb"]}
    with pytest.raises(ff.InputError, match="ranks"):
        ff.evaluate("label", y_score="rank", query="query", data=few)


def test_only_the_model_in_doubt_is_named():
    models = {"chance": P, "place": pd.Series(-P).rank()}
    for call in (ff.compare, ff.leaderboard):
        with pytest.raises(ff.InputError, match=re.escape("score_type={'place': 'lower'}")):
            call(Y, y_score=models)
    assert ff.compare(Y, y_score=models, score_type={"place": "lower"})["place"]["roc_auc"].value == 0


def test_a_model_that_is_worse_than_chance_gets_a_note_that_gives_no_advice():
    result = ff.evaluate(Y, y_score=np.where(QUERY < 4, 1 - P, P), by=QUERY < 4)
    for notes in (ff.evaluate(Y, y_score=1 - P).notes, result.slices[True].notes):
        assert any("roc_auc is clearly below that of a random order" in note for note in notes)
        assert "score_type" not in " ".join(notes)


def test_two_columns_in_another_order_than_the_alphabet():
    truth, both = np.where(Y, "fraud", "ok"), np.c_[1 - P, P]
    assert ff.roc_auc(truth, both[:, ::-1], positive="fraud") == pytest.approx(AUC)
    with pytest.raises(ff.InputError, match="classes="):
        ff.roc_auc(truth, both, positive="fraud")
    assert ff.roc_auc(truth, both, positive="fraud", classes=["ok", "fraud"]) == pytest.approx(AUC)


def test_one_hot_truth_stays_several_labels_where_that_is_said():
    expected = metrics.accuracy_score(np.eye(3)[K], SHARES >= 0.5)
    assert ff.evaluate(np.eye(3)[K], y_score=SHARES, threshold=0.5)["accuracy"].value == pytest.approx(
        expected
    )
    assert ff.evaluate(np.eye(3)[K], y_score=SHARES)["accuracy"].value == pytest.approx(ACCURACY)
    cells = {"label": np.eye(3, dtype=int)[K].tolist(), "score": SHARES.tolist()}
    assert ff.evaluate("label", y_score="score", data=cells)["accuracy"].value == pytest.approx(ACCURACY)


def test_a_column_is_not_compared_with_itself():
    for answers in ({"y_pred": "Right"}, {"y_score": "right"}):
        with pytest.raises(ff.InputError, match="same column"):
            ff.evaluate("right", **answers, data={"right": Y})
    assert ff.accuracy(Y, Y) == 1


def test_gaps_in_a_matrix_of_labels():
    truth, scores = np.c_[Y, np.where(REAL, 1 - Y, np.nan)], np.c_[P, 1 - P**2]
    with pytest.raises(ff.InputError, match=re.escape("ignore=float('nan')")):
        ff.roc_auc(truth, scores, **MACRO)
    expected = (AUC + metrics.roc_auc_score(Y[REAL], P[REAL])) / 2
    assert ff.roc_auc(truth, scores, ignore=float("nan"), **MACRO) == pytest.approx(expected)


def test_a_true_label_outside_the_classes():
    with pytest.raises(ff.InputError, match="background="):
        ff.f1(K, TOP, classes=[1, 2], **MACRO)
    expected = metrics.f1_score(K, TOP, labels=[1, 2], **MACRO)
    assert ff.f1(K, TOP, classes=[0, 1, 2], background=0, **MACRO) == pytest.approx(expected)


SERIES = pd.Series(Y)
SEQUENCES = pd.Series([[*"ab"], [*"bb"], [*"ac"]])


@pytest.mark.parametrize(
    "call",
    [
        lambda: ff.accuracy(SEQUENCES, SEQUENCES[::-1], flatten=True),
        lambda: ff.accuracy(SEQUENCES, SEQUENCES, weights=pd.Series([1, 2, 3])[::-1], flatten=True),
        lambda: ff.log_loss(pd.Series(K), pd.Series([*SHARES])[::-1]),
        lambda: ff.log_loss(pd.Series(K), pd.DataFrame(SHARES)[::-1]),
        lambda: ff.mrr(SERIES, P, query=pd.Series(QUERY)[::-1]),
        lambda: ff.evaluate(SERIES, CALLED, by=ff.bins(pd.Series(P)[::-1], 2)),
        lambda: ff.evaluate(SERIES, CALLED, fold=pd.Series(K)[::-1]),
        lambda: ff.evaluate("a", "b", data={"a": SERIES, "b": SERIES[::-1]}),
        lambda: ff.evaluate("a", "b", flatten=True, data={"a": SEQUENCES, "b": SEQUENCES[::-1]}),
        lambda: ff.evaluate("a", "b", by=SERIES[::-1], data=pd.DataFrame({"a": Y, "b": CALLED})),
        lambda: ff.find_slices(SERIES, CALLED, features=pd.DataFrame({"k": K})[::-1]),
        lambda: ff.Accumulator().update(SERIES, CALLED, cluster=SERIES[::-1]),
    ],
)
def test_a_shuffled_index_is_refused_on_every_path(call):
    with pytest.raises(ff.InputError, match="pandas indexes"):
        call()


@pytest.mark.parametrize(
    "function",
    [
        ff.f1,
        ff.roc_auc,
        ff.log_loss,
        ff.hamming_loss,
        ff.answer_rate,
        ff.confidence_auc,
        ff.mrr,
        ff.net_benefit,
    ],
)
def test_an_argument_is_used_or_refused(function):
    needed = {ff.mrr: {"query": QUERY}, ff.net_benefit: {"threshold": 0.2}}.get(function, {})
    with pytest.raises(ff.InputError, match="cluster= changes only intervals"):
        function(Y, CALLED, cluster=QUERY, **needed)
    with pytest.raises(TypeError, match="'by'"):
        function(Y, CALLED, by=QUERY, **needed)


@pytest.mark.parametrize("first", [None, np.ones(N)])
def test_batches_with_and_without_weights_do_not_mix(first):
    seen = ff.Accumulator()
    seen.update(Y, CALLED, weights=first)
    with pytest.raises(ff.InputError, match=r"no weights.*Give weights= with every batch"):
        seen.update(Y, CALLED, weights=np.ones(N) if first is None else None)
    seen.update(Y, CALLED, weights=first, counts=np.full(N, 2))
    assert seen.summary().accuracy == pytest.approx((Y == CALLED).mean())


@pytest.mark.parametrize("options", [{"metrics": ["accuracy"]}, {}])
@pytest.mark.parametrize("axis", [1, 2])
def test_batches_keep_the_class_axis_of_the_first(axis, options):
    seen, draws = ff.Accumulator(**options), np.random.default_rng(2)
    for length in (7, 3):
        truth = draws.integers(3, size=(4, length))
        seen.update(truth, y_score=np.moveaxis(np.eye(3)[truth], 2, axis))
    assert ff.evaluate(seen, interval=None)["accuracy"].value == 1


def test_batches_keep_one_spelling():
    plain, folding = ff.Accumulator(), ff.Accumulator(fold_case=True)
    for seen in (plain, folding):
        seen.update(["Cat", "dog"], ["Cat", "fox"])
        seen.update(["cat", "fox"], ["cat", "fox"])
    assert folding.summary().classes == ["Cat", "dog", "fox"]
    with pytest.raises(ff.InputError, match="only by case"):
        plain.summary()


def test_later_batches_of_logarithms_are_read_as_the_first():
    seen = ff.Accumulator()
    for part in np.array_split(range(N), 5):
        seen.update(K[part], y_score=np.log(SHARES[part]))
    assert seen.summary().log_loss == pytest.approx(metrics.log_loss(K, SHARES))


@pytest.mark.parametrize("separator", ["|", ";", ",", ", ", " "])
def test_separators_inside_labels(separator, tmp_path):
    cells = {
        "label": ["art food", "art", "food sport", "sport"],
        "prediction": ["food art", "art", "food", "sport"],
    }
    frame = pd.DataFrame(cells).replace(" ", separator, regex=True)
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    for entry in ENTRIES:
        with pytest.raises(ff.InputError, match="label_separator="):
            entry("accuracy", frame["label"], frame["prediction"], None)
    advised = re.search(r"give (--label-separator .*)\.", run("evaluate", str(path), status=2).stderr)[1]
    assert as_json("evaluate", str(path), *shlex.split(advised))["metrics"]["accuracy"]["value"] == 0.75


def test_two_joined_frames_are_told_apart():
    judged, returned = {"id": [1, 2, 3], "label": [0, 1, 1]}, {"id": [1, 2], "score": [0.1, 0.9]}
    with pytest.raises(ff.InputError, match=r"in data= is not in .* in join="):
        ff.evaluate("label", y_score="score", data=judged, join=returned, on="id")


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: ff.roc_auc(np.where(Y, "fraud", "ok"), P), "make_scorer, write pos_label="),
        (lambda: ff.evaluate(K, TOP, SHARES.max(axis=1)), "score_type='confidence'"),
        (lambda: ff.evaluate(PADDED, y_score=SHARES), "ignore=-100"),
        (lambda: ff.evaluate(np.where(REAL, -100, Y), y_score=P), "has the label -100 .*ignore=-100"),
        (lambda: ff.accuracy(K.reshape(30, 10), TOP.reshape(30, 10)), "flatten=True"),
        (lambda: ff.log_loss(Y, np.log(P / (1 - P))), "score_type='logit'"),
        (lambda: ff.evaluate(Y, np.where(CONFIDENCE > 0.7, CALLED, -1)), "abstain=-1"),
    ],
)
def test_a_refusal_names_the_option(call, advice):
    with pytest.raises(ff.InputError, match=advice):
        call()


@pytest.mark.parametrize(
    ("truth", "scores"), [(Y, np.where(CALLED, P, np.nan)), (np.where(CALLED, np.nan, Y), P)]
)
def test_nobody_is_told_to_drop_rows_from_ranked_lists(truth, scores):
    for call in (ff.evaluate, ff.mrr):
        with pytest.raises(ff.InputError, match="join=") as error:
            call(truth, y_score=scores, query=QUERY)
        assert "drop" not in str(error.value)


# A false refusal is a fault too.


@pytest.mark.filterwarnings("ignore::fourfold.UndefinedMetricWarning")
@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
@pytest.mark.parametrize("learner", [GaussianNB(), LogisticRegression(C=1e-3)])
def test_real_classifiers_are_measured(name, learner):
    data = getattr(datasets, f"load_{name}")()
    features, truth = data.data / (1 + data.data.std(axis=0)), data.target_names[data.target]
    model = learner.fit(features[::2], truth[::2])
    labels, scores = model.predict(features), model.predict_proba(features)
    expected = metrics.roc_auc_score(truth[:, None] == model.classes_, scores)
    for entry in ENTRIES:
        assert entry("roc_auc", truth, None, scores, classes=model.classes_, **MACRO) == pytest.approx(
            expected
        )
        assert (
            entry("accuracy", truth, labels, None, **MACRO if entry is not by_function else {})
            == (truth == labels).mean()
        )


@pytest.mark.parametrize(
    "classes",
    [
        ["Portland, OR", "Salem, OR", "Salem, MA", "Boston, MA"],
        ["maillot", "maillot, tank suit", "tench, Tinca tinca", "crane"],
        ["very good", "good", "bad", "very bad", "not good"],
        ["orange", "juice", "orange juice", "milk"],
        ["Home|Garden", "Home|Kitchen", "Toys|Games"],
        [-100, 0, 100],
        [-100, -50, 0],
        [0, 128, 255],
        [*range(256)],
        [-1, 0, 1],
    ],
)
def test_ordinary_classes_are_measured(classes):
    assert ff.evaluate(classes * 2, classes + classes[::-1]).confusion.classes == sorted(classes)


@pytest.mark.parametrize(("rows", "labels"), [(8, 8), (20, 10), (32, 32), (64, 20), (500, 14), (100, 300)])
def test_ordinary_label_sets_are_measured(rows, labels):
    for seed in range(20):
        truth = datasets.make_multilabel_classification(rows, n_classes=labels, random_state=seed)[1]
        by_frequency = truth[:, truth.sum(axis=0).argsort()]
        assert ff.hamming_loss(by_frequency, truth) == pytest.approx((by_frequency != truth).mean())
        lists = [[f"l{place}" for place in np.flatnonzero(row)] for row in truth]
        assert ff.hamming_loss(lists, lists) == 0


@pytest.mark.filterwarnings("ignore::fourfold.UndefinedMetricWarning")
@pytest.mark.parametrize("seed", range(8))
def test_an_untrained_model_on_a_small_batch_is_never_refused(seed):
    """Each is a random linear layer, whose bias may favour a few classes, on classes of unequal size."""
    draws = np.random.default_rng(seed)
    for _ in range(40):
        rows, size = (
            draws.choice([1, 2, 4, 6, 6, 8, 12, 16, 32]),
            draws.choice([2, 2, 3, 4, 5, 10, 100, 1000]),
        )
        truth = draws.choice(size, rows, p=draws.dirichlet(np.full(size, 5)))
        logits = draws.normal(0, draws.choice([0.05, 0.3, 1]), (rows, size)) + draws.normal(0, 0.3, size)
        shares, top, names = (
            softmax(logits, axis=1),
            logits.argmax(axis=1),
            np.char.add("kind ", np.arange(size).astype(str)),
        )
        accuracy = pytest.approx((truth == top).mean())
        assert ff.accuracy(truth, top) == ff.accuracy(names[truth], names[top]) == accuracy
        for labels in ((truth, top), (names[truth], names[top])):
            assert ff.f1(*labels, average="micro") == accuracy
            assert by_summary("accuracy", *labels, None) == by_batches("accuracy", *labels, None) == accuracy
        assert by_report("accuracy", truth, None, shares) == accuracy
        assert by_report("accuracy", np.eye(size)[truth], None, shares, metrics=["accuracy"]) == accuracy
        assert by_batches("log_loss", truth, None, shares) == pytest.approx(
            -np.log(shares[range(rows), truth]).mean()
        )
        if len({*truth, *top}) > 2 or size == 2:
            assert by_report("accuracy", truth, top, None) == accuracy
        if size == 2:
            assert (
                by_report("accuracy", truth, top, shares[:, 1])
                == by_report("accuracy", truth, None, shares[:, 1])
                == accuracy
            )
            assert ff.mrr(truth, draws.permutation(rows), query=np.arange(rows) // 4) >= 0
        elif size <= 100:
            tags = draws.random((rows, size)) < draws.uniform(0.05, 0.5, size)
            assert ff.hamming_loss(tags, logits > 0) == pytest.approx((tags != (logits > 0)).mean())
            assert by_batches("rows", tags, None, logits, **LOGIT) == rows


def test_a_background_that_no_row_has_is_refused():
    with pytest.raises(ff.InputError, match="No row has the label"):
        ff.f1(WORDS[K], WORDS[TOP], background="O", average="macro")
    found = ff.f1(WORDS[K], WORDS[TOP], background="O", classes=["O", *WORDS], average="macro")
    assert found == pytest.approx(metrics.f1_score(K, TOP, average="macro"))
