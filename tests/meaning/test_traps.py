"""Input that needs an option gets a note or warning that names it, and following that gives the right number."""

import shlex
import warnings

import numpy as np
import pandas as pd
import pytest
from command_line import as_json
from scipy.special import softmax
from sklearn import datasets, metrics
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import fourfold as ff

pytestmark = pytest.mark.filterwarnings("error::fourfold.InputWarning")

rng = np.random.default_rng(0)
N = 300
Y = rng.integers(2, size=N)
P = 1 / (1 + np.exp(-2 * (rng.normal(size=N) + 2 * Y - 1)))
CALLED, CONFIDENCE, AUC = (P >= 0.5) * 1, np.maximum(P, 1 - P), metrics.roc_auc_score(Y, P)
K = rng.integers(3, size=N)
LOGITS = rng.normal(size=(N, 3)) + 2 * np.eye(3)[K] + 3 * rng.normal(size=(N, 1))
TOP, REAL = LOGITS.argmax(axis=1), np.arange(N) % 3 > 0
PADDED = np.where(REAL, K, -100)
QUERY = np.arange(N) // 15
RANK = pd.Series(-P).groupby(QUERY).rank().to_numpy()
MRR = np.mean([1 / RANK[(query == QUERY) & (Y == 1)].min() for query in range(20)])
DISC = (((np.mgrid[:24, :40] - 12) ** 2).sum(axis=0) < 60) * 1
MOVED = np.roll(DISC, 2, axis=1)
TAGS, TAGGED = [["O", "B-PER"], ["B-LOC", "O", "O"]], [["B-PER", "O"], ["O", "O", "B-LOC"]]
# Every note on a trap has one of these.
SIGNS = ["give score_type=", "flatten=", "ignore=", "label_separator=", "positive=", "Recode", "Counted as 0"]


def said(call, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        notes = getattr(call(*arguments, **options), "notes", [])
    return " ".join([*notes, *(str(each.message) for each in caught if each.category is ff.InputWarning)])


def is_quiet(call, *arguments, **options):
    text = said(call, *arguments, **options)
    return not any(sign in text for sign in SIGNS)


def accumulated(truth, labels=None, scores=None, **options):
    seen = ff.Accumulator(**options)
    seen.update(truth, labels, scores)
    seen.update(truth, labels, scores)
    return seen + ff.Accumulator(**options)


ENTRIES = {
    "report": lambda truth, labels, scores, **options: ff.evaluate(truth, labels, scores, **options),
    "summary": lambda truth, labels, scores, **options: (
        ff.confusion(truth, labels, **options) if scores is None else ff.ranking(truth, scores, **options)
    ),
    "batches": lambda *columns, **options: accumulated(*columns, **options).summary(),
    "report of batches": lambda *columns, **options: ff.evaluate(accumulated(*columns, **options)),
}
SOFTMAX_AUC = metrics.roc_auc_score(K, softmax(LOGITS, axis=1), multi_class="ovr")
TRAPS = {
    "reversed": ((Y, None, 50 - 9 * P), {"score_type": "lower"}, "roc_auc", AUC),
    "logits": ((K, None, LOGITS), {"score_type": "logit"}, "roc_auc", SOFTMAX_AUC),
    "positive logits": ((K, None, LOGITS + 30), {"score_type": "logit"}, "roc_auc", SOFTMAX_AUC),
    "padding": ((PADDED, TOP, None), {"ignore": -100}, "accuracy", (K == TOP)[REAL].mean()),
    "void": ((np.where(REAL, K, 255), TOP, None), {"ignore": 255}, "accuracy", (K == TOP)[REAL].mean()),
    "tags": ((TAGS, TAGGED, None), {"flatten": True}, "accuracy", 0.2),
    "equally long tags": (
        ([[*"aab"], [*"bbc"]], [[*"aba"], [*"bbc"]], None),
        {"flatten": True},
        "accuracy",
        4 / 6,
    ),
    "ragged 0 and 1": (([[0, 1, 1], [1, 0]], [[1, 0, 1], [1, 0]], None), {"flatten": True}, "accuracy", 0.6),
    "mask": ((DISC, MOVED, None), {"flatten": True}, "f1", metrics.f1_score(DISC.ravel(), MOVED.ravel())),
    "scores of a mask": ((DISC, None, DISC * 0.8), {"flatten": True}, "roc_auc", 1),
}


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("trap", TRAPS)
def test_a_trap_is_named_everywhere_until_its_option_is_given(trap, entry):
    columns, option, _, _ = TRAPS[trap]
    ((name, value),) = option.items()
    assert f"{name}={value!r}" in said(ENTRIES[entry], *columns)
    assert is_quiet(ENTRIES[entry], *columns, **option)


@pytest.mark.parametrize("trap", TRAPS)
def test_a_function_warns_and_the_option_gives_the_right_value(trap):
    (truth, labels, scores), option, metric, expected = TRAPS[trap]
    function, answers = getattr(ff, metric), labels if scores is None else scores
    of_many = {"average": "macro"} if np.ndim(scores) == 2 or trap == "mask" else {}
    assert next(iter(option)) in said(function, truth, answers, **of_many)
    value = function(truth, answers, **option, **({} if "mask" in trap else of_many))
    assert value == pytest.approx(expected)


def test_a_confidence_is_not_taken_for_a_reversed_score():
    sure_of_negatives = np.where(CALLED, 0.5 + (CONFIDENCE - 0.5) * 0.9, CONFIDENCE**0.2)
    for scores in (CONFIDENCE, sure_of_negatives):
        for text in (
            said(ff.evaluate, Y, CALLED, scores),
            said(ff.evaluate, Y, y_score=scores),
            said(ff.roc_auc, Y, scores),
            said(ff.ranking, Y, scores),
        ):
            assert "score_type='confidence'" in text
            assert "lower" not in text
            assert "Recalibrate" not in text
    assert ff.evaluate(Y, CALLED, CONFIDENCE, score_type="confidence")["roc_auc"].value == pytest.approx(AUC)


def test_high_probabilities_are_no_confidence():
    high = 0.5 + P / 2
    assert is_quiet(ff.evaluate, Y, (high >= 0.75) * 1, high)
    assert is_quiet(ff.evaluate, Y, np.ones(N, int), CONFIDENCE)
    assert is_quiet(ff.evaluate, Y, y_score=high)
    assert is_quiet(ff.roc_auc, Y, high)


def test_in_a_comparison_only_the_reversed_model_is_to_be_turned():
    models = {"age": P**2, "albumin": 5 - P}
    assert "For albumin: roc_auc is clearly below 0.5" in (text := said(ff.compare, Y, y_score=models))
    assert "score_type={'albumin': 'lower'}" in text
    assert ff.compare(Y, y_score=models, score_type={"albumin": "lower"})["albumin"]["roc_auc"].value == 0


@pytest.mark.parametrize(
    "options", [{}, {"interval": None}, {"metrics": ["average_precision"]}, {"weights": P + 1}]
)
def test_reversed_scores_are_noticed_whatever_is_asked(options):
    assert "score_type='lower'" in said(ff.evaluate, Y, y_score=-P, **options)
    assert "score_type='higher'" in said(ff.evaluate, Y, y_score=P, score_type="lower", **options)


def test_leaderboards_searches_and_thresholds_have_the_notes_too(tmp_path):
    assert "score_type={'b': 'lower'}" in said(ff.leaderboard, Y, y_score={"a": P, "b": 1 - P})
    assert "score_type='lower'" in said(ff.find_slices, Y, y_score=1 - P, features={"query": QUERY})
    assert "ignore=-100" in said(ff.find_slices, PADDED, TOP, features={"query": QUERY})
    assert is_quiet(ff.find_slices, Y, y_score=P, features={"query": QUERY})
    pd.DataFrame({"label": Y, "score": 5 - P}).to_csv(path := tmp_path / "a.csv", index=False)
    assert "--score-type lower" in " ".join(as_json("threshold --maximize f1", str(path))["notes"])


def test_a_small_study_gets_the_note_though_its_interval_is_wide():
    # On average, each of 12 patients scores above 8 of the 31 others.
    truth, marker = [1] * 12 + [0] * 31, [7.5] * 6 + [4.5] * 3 + [10.5] * 3 + [*range(31)]
    assert "score_type='lower'" in said(ff.evaluate, truth, y_score=marker)


def test_a_reversed_slice_is_no_reason_to_turn_all_scores():
    result = ff.evaluate(Y, y_score=np.where(QUERY < 4, 1 - P, P), by=QUERY < 4)
    text = " ".join([*result.notes, *result.slices[True].notes])
    assert "clearly below 0.5 in this slice" in text
    assert "score_type" not in text


@pytest.mark.parametrize("options", [{}, {"interval": None}, {"metrics": ["mrr"]}])
def test_a_rank_as_the_score(options):
    assert "score_type='lower'" in said(ff.evaluate, Y, y_score=RANK, query=QUERY, **options)
    assert "score_type='lower'" in said(ff.mrr, Y, RANK, query=QUERY)
    assert ff.mrr(Y, RANK, query=QUERY, score_type="lower") == pytest.approx(MRR)


def test_two_joined_frames_are_told_apart():
    judged, returned = {"id": [1, 2, 3], "label": [0, 1, 1]}, {"id": [1, 2], "score": [0.1, 0.9]}
    with pytest.raises(ff.InputError, match=r"in data= is not in .* in join="):
        ff.evaluate("label", y_score="score", data=judged, join=returned, on="id")


def test_two_columns_of_probabilities():
    both = np.c_[1 - P, P]
    assert "such as positive=1" in said(ff.evaluate, Y, y_score=both)
    assert is_quiet(ff.evaluate, Y, y_score=both, average="macro")
    with pytest.raises(ff.InputError, match="such as positive='fraud'"):
        ff.roc_auc(np.where(Y, "fraud", "ok"), both[:, ::-1])
    assert ff.roc_auc(np.where(Y, "fraud", "ok"), both[:, ::-1], positive="fraud") == pytest.approx(AUC)


@pytest.mark.parametrize("separator", ["|", ";", ",", ", ", " "])
def test_separators_inside_labels(separator, tmp_path):
    cells = {
        "label": ["art food", "art", "food sport", "sport"],
        "prediction": ["food art", "art", "food", "sport"],
    }
    frame = pd.DataFrame(cells).replace(" ", separator, regex=True)
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    assert "label_separator=" in said(ff.accuracy, frame["label"], frame["prediction"])
    advised = as_json("evaluate", str(path))["notes"][0].rpartition(" give ")[2][:-1]
    assert as_json("evaluate", str(path), *shlex.split(advised))["metrics"]["accuracy"]["value"] == 0.75


@pytest.mark.parametrize(
    ("truth", "predicted"), [(K, TOP + 1), (K + 1, TOP), (K.astype(str), np.char.add("L", TOP.astype(str)))]
)
def test_other_codes_for_many_classes_are_not_to_count_as_invalid(truth, predicted):
    text = said(ff.evaluate, truth, predicted)
    assert "Recode one" in text
    assert "invalid" not in text
    assert "Recode one" in said(ff.accuracy, truth, predicted)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: ff.roc_auc(np.where(Y, "fraud", "ok"), P), "make_scorer, write pos_label="),
        (lambda: ff.evaluate(K, TOP, softmax(LOGITS, axis=1).max(axis=1)), "score_type='confidence'"),
        (lambda: ff.evaluate(PADDED, y_score=LOGITS), "ignore=-100"),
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


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
@pytest.mark.parametrize("learner", [GaussianNB(), LogisticRegression(C=1e-3)])
def test_real_classifiers_get_no_such_note(name, learner):
    data = getattr(datasets, f"load_{name}")()
    features, truth = data.data / (1 + data.data.std(axis=0)), data.target_names[data.target]
    model = learner.fit(features[::2], truth[::2])
    labels, scores, options = (
        model.predict(features),
        model.predict_proba(features),
        {"classes": model.classes_},
    )
    if name == "breast_cancer":
        scores, options = scores[:, 1], {"positive": "malignant"}
    assert is_quiet(ff.evaluate, truth, labels, scores, **options)
    for entry in ENTRIES.values():
        assert is_quiet(entry, truth, None, scores, **options)
        assert is_quiet(entry, truth, labels, None, positive=options.get("positive"))


@pytest.mark.parametrize(
    "classes",
    [
        ["Portland, OR", "Salem, OR", "Salem, MA", "Boston, MA"],
        ["maillot", "maillot, tank suit", "tench, Tinca tinca", "crane"],
        ["very good", "good", "bad", "very bad", "not good"],
        ["orange", "juice", "orange juice", "milk"],
        [-100, 0, 100],
        [-100, -50, 0],
        [0, 128, 255],
        [*range(256)],
        [-1, 0, 1],
    ],
)
def test_ordinary_classes_get_no_such_note(classes):
    assert is_quiet(ff.evaluate, classes * 2, classes + classes[::-1])


def test_listed_classes_are_meant():
    assert is_quiet(ff.accuracy, PADDED, TOP, classes=[-100, 0, 1, 2])
    assert is_quiet(ff.accuracy, ["a|b", "a", "c"], ["a", "a", "c"], classes=["a", "a|b", "c"])
    assert is_quiet(ff.accuracy, DISC, MOVED, classes=range(40))


@pytest.mark.parametrize(("rows", "labels"), [(8, 8), (20, 10), (32, 32), (64, 20), (500, 14), (100, 300)])
def test_ordinary_label_sets_get_no_such_note(rows, labels):
    for seed in range(20):
        truth = datasets.make_multilabel_classification(rows, n_classes=labels, random_state=seed)[1]
        by_frequency = truth[:, truth.sum(axis=0).argsort()]
        assert is_quiet(ff.hamming_loss, by_frequency, truth)
        lists = [[f"l{place}" for place in np.flatnonzero(row)] for row in truth]
        assert is_quiet(ff.hamming_loss, lists, lists)


def test_scores_with_no_signal_get_no_warning():
    draws = np.random.default_rng(1)
    for rows in [6, 20, 100] * 100:
        truth, scores = np.arange(rows) % 2, draws.random(rows)
        assert is_quiet(ff.roc_auc, truth, scores)
        assert is_quiet(ff.ranking, truth, scores, weights=draws.lognormal(0, 2, rows))
        assert is_quiet(ff.mrr, truth, scores, query=np.arange(rows) // 2)


def test_percentages_votes_and_top_k_are_not_about_logits():
    shares = softmax(LOGITS, axis=1)
    assert is_quiet(ff.evaluate, K, y_score=100 * shares)
    assert is_quiet(ff.evaluate, K, y_score=np.round(20 * shares))
    assert is_quiet(ff.top_k_accuracy, K, LOGITS, k=2)
