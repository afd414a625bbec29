"""Inputs that random calls seldom reach: bad ones, odd ones and large ones."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from scikit_learn_twin import FUNCTIONS, compare

from fourfold import InputError, compat

MARKS = np.array([[1, 0, 1], [0, 1, 0], [1, 1, 0], [0, 0, 0]])
PROBA = np.array([[0.5, 0.3, 0.2], [0.2, 0.2, 0.6], [0.1, 0.8, 0.1], [0.3, 0.3, 0.4]])
OF_LABELS = ["accuracy_score", "hamming_loss", "multilabel_confusion_matrix", "classification_report"]


@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - {"auc", "fbeta_score"}))
@pytest.mark.parametrize(
    ("truth", "other", "weights"),
    [
        ([], [], None),
        ([0, 1, 1], [0, 1], None),
        ([0, 1, 1], [0, 1, 1], [1, 2]),
        ([0, 1, 1], [0, 1, 1], [0, 0, 0]),
        ([0, 1, np.nan], [0, 1, 1], None),
        ([0, 1, np.inf], [0, 1, 1], None),
        ([0, 1, 0.5], [0, 1, 1], None),
        ([0, 1, 1], [0, 1, np.nan], None),
        ([0, 1, 1], [0, 1, -np.inf], None),
        ([[0, 1], [1]], [0, 1], None),
        (np.array([0, 1], object), [0, 1], None),
        (np.zeros((2, 2, 2)), [0, 1], None),
    ],
)
def test_bad_input_is_refused(name, truth, other, weights):
    assert compare(name, truth, other, sample_weight=weights).error


@pytest.mark.parametrize("name", OF_LABELS)
@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        (["a", "b"], [0, 1]),
        (["a", 1], ["a", "1"]),
        (["a", np.nan], ["a", "b"]),
        (["a", None], ["a", "b"]),
        (np.array(["a", 1], object), ["a", "b"]),
        (pd.Series(["a", None]), ["a", "b"]),
        (pd.Series([1, None], dtype="Int64"), [1, 0]),
        (pd.DataFrame({"y": [1, 0]}, dtype="Int64"), [1, 0]),
        (pd.Series(pd.Categorical(["b", "a"], ["z", "b", "a"])), ["a", "a"]),
        (pa.chunked_array([["x"], ["y"]]), ("x", "x")),
        ([b"a", b"b"], [b"a", b"b"]),
        ([0, 1], [0.2, 0.9]),
        ([0, 1, 2], [1, 2, 0]),
        ([True, False], [1, 2]),
        (np.array([2**63 - 1, 2**63 - 2], np.uint64), np.array([2**63 - 1] * 2, np.uint64)),
        (np.array([-1, 1], np.int8), np.array([1, 1], np.int8)),
        (MARKS, [0, 1, 1, 0]),
        (MARKS, MARKS[:, :2]),
        (MARKS * 2, MARKS),
        (MARKS / 2, MARKS),
        (MARKS.cumsum(axis=1), MARKS),
        (MARKS.astype(str), MARKS.astype(str)),
        (scipy.sparse.csr_array(MARKS.cumsum(axis=1)), MARKS),
        (scipy.sparse.csr_array(MARKS[:, :1]), MARKS[:, :1]),
        (scipy.sparse.lil_matrix(MARKS), MARKS[::-1]),
    ],
)
def test_odd_labels(name, truth, predicted):
    compare(name, truth, predicted)


@pytest.mark.parametrize("name", ["accuracy_score", "hamming_loss", "multilabel_confusion_matrix"])
def test_indicators_of_minus_one_and_one(name):
    assert compare(name, MARKS * 2 - 1, MARKS[::-1] * 2 - 1).error is None


@pytest.mark.parametrize("weights", [[1, np.nan], [1, np.inf], [[1], [2]], [1, -1], [True, False]])
@pytest.mark.parametrize("name", ["accuracy_score", "confusion_matrix", "roc_auc_score", "log_loss"])
def test_odd_weights(name, weights):
    compare(name, [0, 1], [1, 1], sample_weight=weights)


@pytest.mark.parametrize("labels", [[], [1, 1, 0], [7], ["1"], ["a", None]])
def test_odd_lists_of_labels(labels):
    for average in (None, "micro", "macro", "weighted"):
        compare("recall_score", [0, 1, 2], [0, 1, 1], labels=labels, average=average)


@pytest.mark.parametrize(
    "scores",
    [
        np.array([1e308, 1.7e308, 1.7e308, 1e300]),  # finite, though their sum is not
        np.array([0.0, -0.0, 5e-324, -5e-324]),
        np.array([2**62, 2**62 + 1, 2**62 + 2, 0]),
        np.array([0.1, 0.5, 0.5, 0.2], np.float16),
        pd.Series([1, 3, 2, 2], dtype="Int64"),
    ],
)
def test_odd_scores(scores):
    for name in ("roc_auc_score", "roc_curve", "precision_recall_curve", "det_curve"):
        assert compare(name, [0, 1, 0, 1], scores).error is None


@pytest.mark.parametrize("container", [np.asarray, list, pd.Series, pa.array, pd.array])
def test_log_loss_clips_by_the_dtype_that_scikit_learn_sees(container):
    assert compare("log_loss", [0, 1], container(np.zeros(2, np.float32)), tolerance=1e-6).value > 7


@pytest.mark.parametrize(("excess", "warns"), [(2e-8, False), (3e-8, True)])
def test_how_far_probabilities_may_miss_a_sum_of_one(excess, warns):
    assert bool(compare("log_loss", [0, 1, 2, 0], PROBA * (1 + excess)).warned) == warns


def test_the_old_name_of_y_proba():
    assert compare("log_loss", [0, 1, 2, 0], y_pred=PROBA).warned
    assert compare("log_loss", [0, 1, 2, 0], PROBA, y_pred=PROBA).error


def test_rows_that_span_many_chunks_and_ranges():
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(2, size=600_000), rng.choice([0, 0.1, 0.7], 600_000)
    scores = np.round(rng.normal(truth), 5)
    compare("roc_auc_score", truth, scores, max_fpr=0.3)
    compare("roc_curve", truth, scores, sample_weight=weights)
    compare("f1_score", truth, (scores > 0.5).astype(int))
    scores[-1] = np.inf
    with pytest.raises(InputError, match="infinity: see y_score at position 599999"):
        compat.roc_auc_score(truth, scores)


@pytest.mark.parametrize("classes", [15, 16, 17, 300])
def test_many_classes(classes):
    rng = np.random.default_rng(classes)
    truth, predicted = rng.integers(classes, size=(2, 3000))
    for name in ("classification_report", "confusion_matrix", "matthews_corrcoef", "cohen_kappa_score"):
        assert compare(name, truth, predicted).error is None
    scores = rng.integers(9, size=(3000, classes))
    assert compare("top_k_accuracy_score", truth, scores, k=5, labels=range(classes)).error is None


def test_inputs_are_left_alone():
    truth, scores, weights = (
        np.array([0, 1, 1, 0], np.uint8),
        np.array([1.0, 0, 1, 1]),
        np.array([1.0, 2, 0, 1]),
    )
    for array in (truth, scores, weights):
        array.flags.writeable = False
    for name in set(FUNCTIONS) - {"auc", "fbeta_score", "top_k_accuracy_score"}:
        assert getattr(compat, name)(truth, scores, sample_weight=weights) is not None


def test_where_scikit_learn_gives_a_meaningless_number_there_is_a_refusal():
    with pytest.raises(InputError, match="a column of scores for each label"):
        compat.roc_auc_score(MARKS, PROBA[:, :2])
    with pytest.raises(InputError, match="At least one label"):
        compat.confusion_matrix([0, 1], [0, 1], labels=["0", "1"])
    with pytest.raises(InputError, match="Weights sum to zero"):
        compat.matthews_corrcoef([0, 1, 2], [0, 1, 2], sample_weight=[3, -2, -1])
