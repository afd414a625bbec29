"""`scorer` against scikit-learn's own scorers and metrics, inside its own searches."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from sklearn import metrics
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TunedThresholdClassifierCV,
    cross_val_score,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fourfold as ff
from fourfold.metrics.catalog import METRICS_BY_KIND

X, Y = make_classification(300, weights=[0.7], flip_y=0.15, random_state=0)
WORDS = np.where(Y, "fraud", "ok")  # the positive class sorts first
X3, Y3 = make_classification(300, n_classes=3, n_informative=4, random_state=0)
XL, YL = make_multilabel_classification(300, n_classes=4, allow_unlabeled=False, random_state=0)
W = np.random.default_rng(0).lognormal(size=300)
PROBLEMS = {
    "binary": (LogisticRegression().fit(X, Y), X, Y),
    "multiclass": (LogisticRegression().fit(X3, Y3), X3, Y3),
    "multilabel": (OneVsRestClassifier(LogisticRegression()).fit(XL, YL), XL, YL),
}


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize(
    ("kind", "name", "options", "theirs"),
    [
        ("binary", "roc_auc", {}, "roc_auc"),
        ("binary", "average_precision", {}, "average_precision"),
        ("binary", "log_loss", {}, "neg_log_loss"),
        ("binary", "brier", {}, "neg_brier_score"),
        ("binary", "sensitivity", {}, "recall"),
        ("binary", "fbeta(1)", {}, "f1"),
        ("binary", "fbeta", {"beta": 1}, "f1"),
        ("binary", "f1", {"average": "macro"}, "f1_macro"),
        ("binary", "mcc", {}, "matthews_corrcoef"),
        ("multiclass", "accuracy", {}, "accuracy"),
        ("multiclass", "f1", {}, "f1_macro"),
        ("multiclass", "precision", {"average": "weighted"}, "precision_weighted"),
        ("multiclass", "roc_auc", {}, "roc_auc_ovr"),
        ("multiclass", "log_loss", {"classes": [2, 0, 1]}, "neg_log_loss"),
        ("multiclass", "top_k_accuracy(2)", {}, "top_k_accuracy"),
        ("multilabel", "f1", {"average": "micro"}, "f1_micro"),
        ("multilabel", "roc_auc", {}, "roc_auc"),
    ],
)
@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
def test_it_equals_scikit_learns_scorer(kind, name, options, theirs, weights):
    ours = pickle.loads(pickle.dumps(ff.scorer(name, **options)))
    # For many labels, scikit-learn ranks margins, which are in the same order here.
    expected = metrics.get_scorer(theirs)(*PROBLEMS[kind], sample_weight=weights)
    assert ours(*PROBLEMS[kind], sample_weight=weights) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("kind", PROBLEMS)
def test_every_metric_with_a_direction_prefers_a_model_to_its_opposite(kind):
    model, features, truth = PROBLEMS[kind]
    wrong = sklearn.clone(model).fit(features, (truth + 1) % (truth.max() + 1))
    for name, metric in METRICS_BY_KIND[kind].items():
        parameter = metric.parameter
        name += f"({parameter.example})" if parameter and parameter.example else ""
        name = "top_k_accuracy(2)" if name.startswith("top_k") else name
        # The KS statistic is the same for a ranking and its reverse.
        if metric.better and metric.of_model and name != "ks":
            scorer = ff.scorer(name)
            assert scorer(model, features, truth) > scorer(wrong, features, truth), name


@pytest.mark.parametrize("model", [LogisticRegression(), GaussianNB(), RidgeClassifier()], ids=str)
def test_each_scorer_of_a_search_reads_its_own_positive_class(model):
    scoring = {label: ff.scorer("average_precision", positive=label) for label in ("fraud", "ok")}
    found = cross_validate(model, X, WORDS, cv=KFold(3), scoring=scoring)
    for label in scoring:
        expected = cross_val_score(model, X, np.equal(WORDS, label), cv=KFold(3), scoring="average_precision")
        assert found[f"test_{label}"] == pytest.approx(expected)


def test_words_need_a_positive_class_only_where_it_matters():
    model = LogisticRegression().fit(X, WORDS)
    assert ff.scorer("accuracy")(model, X, WORDS) == model.score(X, WORDS)
    for name in ("recall", "average_precision"):
        with pytest.raises(ff.InputError, match="positive="):
            ff.scorer(name)(model, X, WORDS)
        with pytest.raises(ff.InputError, match="'Fraud'"):
            ff.scorer(name, positive="Fraud")(model, X, WORDS)


def test_a_threshold_applies_to_the_positive_class_probability():
    model = LogisticRegression().fit(X, WORDS)
    expected = metrics.recall_score(Y, model.predict_proba(X)[:, 0] >= 0.2)
    assert ff.scorer("recall", positive="fraud", threshold=0.2)(model, X, WORDS) == pytest.approx(expected)


def test_a_fold_may_lack_a_class():
    model, two = PROBLEMS["multiclass"][0], Y3 < 2
    expected = metrics.log_loss(Y3[two], model.predict_proba(X3[two]), labels=[0, 1, 2])
    assert ff.scorer("log_loss")(model, X3[two], Y3[two]) == pytest.approx(-expected)
    recalls = metrics.recall_score(Y3[two], model.predict(X3[two]), labels=[0, 1], average="macro")
    assert ff.scorer("recall")(model, X3[two], Y3[two]) == pytest.approx(recalls)


def test_the_training_rows_may_lack_a_class():
    model = LogisticRegression().fit(X3[Y3 > 0], Y3[Y3 > 0])
    padded = np.column_stack([np.zeros(300), model.predict_proba(X3)])
    assert ff.scorer("roc_auc")(model, X3, Y3) == pytest.approx(
        metrics.roc_auc_score(Y3, padded, multi_class="ovr")
    )


def test_a_forest_gives_a_matrix_for_each_label():
    model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(XL, YL * [1, 1, 1, 0])
    scores = [matrix[:, 1] for matrix in model.predict_proba(XL)[:3]] + [np.zeros(300)]
    assert ff.scorer("roc_auc")(model, XL, YL) == pytest.approx(
        metrics.roc_auc_score(YL, np.transpose(scores))
    )


@pytest.mark.parametrize(("name", "worst"), [("precision", 0), ("mcc", -1)])
def test_an_undefined_value_loses_a_search(name, worst):
    grid = {"strategy": ["most_frequent", "stratified"]}
    search = GridSearchCV(DummyClassifier(random_state=0), grid, scoring=ff.scorer(name), cv=3)
    with pytest.warns(ff.UndefinedMetricWarning, match=f"undefined: there are no .* scored as {worst}, its"):
        search.fit(X, Y)
    assert search.cv_results_["mean_test_score"][0] == worst
    assert search.best_params_ == {"strategy": "stratified"}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (name, {})
        for name in ("roc_auc", "average_precision", "scaled_brier", "recall", "f1", "precision", "mcc")
    ]
    + [("recall", {"threshold": 0.9})],
)
def test_a_fold_with_no_positives_is_not_the_models_failure(name, options):
    model, scorer = DummyClassifier().fit(X, WORDS), ff.scorer(name, positive="fraud", **options)
    with pytest.warns(ff.UndefinedMetricWarning, match="undefined.*stratified"):
        assert np.isnan(scorer(model, X[Y == 0], WORDS[Y == 0]))
    with pytest.warns(ff.UndefinedMetricWarning, match="undefined.*stratified"):
        assert np.isnan(scorer(model, X, WORDS, sample_weight=1 - Y))


def test_one_class_in_a_fold_excuses_only_what_no_model_could_score():
    silent = DummyClassifier().fit(X, Y)
    with pytest.warns(ff.UndefinedMetricWarning, match="its worst"):
        assert ff.scorer("precision")(silent, X[Y == 1], Y[Y == 1]) == 0
    for name in ("roc_auc", "mcc"):
        with pytest.warns(ff.UndefinedMetricWarning, match="stratified"):
            assert np.isnan(ff.scorer(name)(PROBLEMS["multiclass"][0], X3[Y3 == 0], Y3[Y3 == 0]))


def test_a_fold_with_no_positives_tunes_no_threshold():
    positives, negatives = np.flatnonzero(Y), np.flatnonzero(Y == 0)
    folds = [(np.r_[positives, negatives[:100]], negatives[100:])]
    tuner = TunedThresholdClassifierCV(GaussianNB(), scoring=ff.scorer("recall"), cv=folds, refit=False)
    with pytest.raises(ff.InputError, match=r"no positives.*stratified"):
        tuner.fit(X, Y)


@pytest.mark.parametrize("response", ["predict_proba", "decision_function"])
@pytest.mark.parametrize(("truth", "first", "last"), [(WORDS, "fraud", "ok"), (Y, 0, 1)])
def test_make_scorer_never_gives_the_scores_of_the_other_class(response, truth, first, last):
    model = LogisticRegression().fit(X, truth)
    expected = pytest.approx(metrics.roc_auc_score(truth == last, model.decision_function(X)))

    def scored(function, **options):
        return metrics.make_scorer(function, response_method=response, **options)(model, X, truth)

    for function in (ff.roc_auc, ff.average_precision, ff.gini, lambda y, s, **o: ff.roc_auc(y, s, **o)):
        with pytest.raises(ff.InputError, match=f"make_scorer pos_label={first!r}"):
            scored(function, positive=first)
    with pytest.raises(ff.InputError, match="pos_label="):
        scored(ff.mrr, positive=first, query=np.arange(300) // 10)
    assert scored(ff.roc_auc, pos_label=first) == expected
    assert scored(ff.roc_auc, positive=last) == expected
    assert scored(ff.roc_auc, positive=first, score_type="lower") == expected
    assert scored(lambda y, scores: ff.roc_auc(y, -scores, positive=first)) == expected


@pytest.mark.parametrize("name", ["mcc", "npv", "negative_likelihood_ratio"])
def test_an_undefined_value_does_not_win_a_threshold(name):
    scorer = ff.scorer(name, positive="fraud")
    tuned = TunedThresholdClassifierCV(
        GaussianNB(), scoring=scorer, cv=3, thresholds=20, store_cv_results=True
    )
    scores = tuned.fit(X, WORDS).cv_results_["scores"]
    assert not np.isnan(scores).any()
    assert scores[0] < tuned.best_score_  # at the lowest threshold, no row is called negative


def test_a_threshold_is_tuned_with_routed_weights(routing):
    def tuned(scoring):
        model = GaussianNB().set_fit_request(sample_weight=False)
        search = TunedThresholdClassifierCV(model, scoring=scoring, cv=3, thresholds=20)
        return search.fit(X, WORDS, sample_weight=W)

    theirs = metrics.make_scorer(metrics.f1_score, pos_label="fraud").set_score_request(sample_weight=True)
    ours, expected = tuned(ff.scorer("f1", positive="fraud")), tuned(theirs)
    assert (ours.best_threshold_, ours.best_score_) == pytest.approx(
        (expected.best_threshold_, expected.best_score_)
    )
    assert ours.predict(X).tolist() == expected.predict(X).tolist()


def test_weights_reach_it_without_routing():
    scoring = {"ours": ff.scorer("roc_auc"), "theirs": "roc_auc"}
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, refit=False, cv=3)
    found = search.fit(X, Y, sample_weight=W).cv_results_
    assert found["mean_test_ours"] == pytest.approx(found["mean_test_theirs"])


def test_routed_weights_may_be_renamed_or_declined(routing):
    model, other = LogisticRegression().set_fit_request(sample_weight=True), W[::-1]
    scoring = {"default": ff.scorer("roc_auc")}
    for request in (True, False, "other"):
        scoring[f"ours {request}"] = ff.scorer("roc_auc").set_score_request(sample_weight=request)
        scoring[f"theirs {request}"] = metrics.get_scorer("roc_auc").set_score_request(sample_weight=request)
    found = cross_validate(model, X, Y, scoring=scoring, cv=3, params={"sample_weight": W, "other": other})
    assert found["test_default"] == pytest.approx(found["test_theirs True"])
    for request in (True, False, "other"):
        assert found[f"test_ours {request}"] == pytest.approx(found[f"test_theirs {request}"])


@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression()], ids=str)
def test_queries_come_by_routing(routing, model):
    query, folds = np.arange(300) // 20, GroupKFold(3)
    params = {"query": query, "groups": query}
    found = cross_val_score(model, X3, Y3, scoring=ff.scorer("ndcg_at_k(5)"), cv=folds, params=params)
    for value, (train, test) in zip(found, folds.split(X3, Y3, query), strict=True):
        model.fit(X3[train], Y3[train])
        scores = (
            model.predict_proba(X3[test]) @ [0, 1, 2]
            if hasattr(model, "classes_")
            else model.predict(X3[test])
        )
        assert value == pytest.approx(
            metrics.ndcg_score(Y3[test].reshape(-1, 20), scores.reshape(-1, 20), k=5)
        )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("auc", {}, "Did you mean roc_auc"),
        ("all", {}, "one metric"),
        ("fbeta", {}, "beta"),
        ("f1", {"beta": 2}, "beta= does not apply"),
        ("roc_auc", {"threshold": 0.3}, "threshold= does not apply"),
        ("calibration_slope", {}, "Neither a higher nor a lower"),
        ("f1", {"weights": W}, "as sample_weight"),
    ],
)
def test_a_mistake_is_refused_before_any_training(name, options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.scorer(name, **options)


def test_scores_that_would_be_misread_are_refused():
    with pytest.raises(ff.InputError, match="no predict_proba"):
        ff.scorer("log_loss")(RidgeClassifier().fit(X, Y), X, Y)
    with pytest.raises(ff.InputError, match="pairs of classes"):
        ff.scorer("roc_auc")(make_pipeline(SVC(decision_function_shape="ovo")).fit(X3, Y3), X3, Y3)
    with pytest.raises(ff.InputError, match="no classes_"):
        ff.scorer("roc_auc")(IsolationForest(n_estimators=2).fit(X), X, Y)
    with pytest.raises(ff.InputError, match="each row's query"):
        ff.scorer("mrr")(*PROBLEMS["binary"])
    with pytest.raises(ff.InputError, match="cannot tune a threshold"):
        TunedThresholdClassifierCV(GaussianNB(), scoring=ff.scorer("roc_auc")).fit(X, Y)


def test_making_one_does_not_load_scikit_learn():
    code = "import sys, fourfold; fourfold.scorer('f1'); sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
