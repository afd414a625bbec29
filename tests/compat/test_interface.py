"""What a program meets apart from the numbers: signatures, scorers, warning filters and imports."""

import inspect
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
import sklearn.exceptions
import sklearn.metrics
from scikit_learn_twin import FUNCTIONS, compare
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from fourfold import compat

PROBA = {"response_method": "predict_proba"}


def parameters(function):
    return [(p.name, p.kind, repr(p.default)) for p in inspect.signature(function).parameters.values()]


def test_all_the_functions_are_there():
    assert len(FUNCTIONS) == 24


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signature_name_and_pickle(name):
    ours = getattr(compat, name)
    assert parameters(ours) == parameters(getattr(sklearn.metrics, name))
    assert ours.__name__ == name
    assert ours.__doc__
    assert pickle.loads(pickle.dumps(ours)) is ours


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_argument_takes_and_refuses_the_same_values(name):
    first, second, *others = inspect.signature(getattr(compat, name)).parameters
    given = {first: [0, 0, 1, 1], second: [0, 1, 1, 1]} | ({"beta": 1} if "beta" in others else {})
    for argument in (first, second, *others):
        for value in ("nonsense", -3, 0, 1, 2.5, True, np.nan, None, object):
            compare(name, **given | {argument: value})


@pytest.mark.parametrize(
    ("name", "classes", "options"),
    [
        ("accuracy_score", 3, {}),
        ("balanced_accuracy_score", 3, {"adjusted": True}),
        ("cohen_kappa_score", 3, {"weights": "quadratic"}),
        ("matthews_corrcoef", 3, {}),
        ("f1_score", 2, {"pos_label": "a"}),
        ("fbeta_score", 3, {"beta": 2, "average": "macro", "pos_label": None}),
        ("roc_auc_score", 2, {"response_method": "decision_function"}),
        ("roc_auc_score", 3, {"multi_class": "ovo", **PROBA}),
        ("average_precision_score", 2, {"pos_label": "a", **PROBA}),
        ("brier_score_loss", 2, {"pos_label": "a", "greater_is_better": False, **PROBA}),
        ("log_loss", 3, {"greater_is_better": False, **PROBA}),
        ("top_k_accuracy_score", 3, PROBA),
    ],
)
def test_cross_validation(name, classes, options):
    features, codes = make_classification(150, n_informative=4, n_classes=classes, random_state=0)
    ours, theirs = (
        cross_val_score(
            LogisticRegression(),
            features,
            np.array(["a", "b", "c"])[codes],
            scoring=sklearn.metrics.make_scorer(getattr(module, name), **options),
            cv=3,
            error_score="raise",
        )
        for module in (compat, sklearn.metrics)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-12, equal_nan=False)


@pytest.mark.parametrize(
    "category", [compat.UndefinedMetricWarning, sklearn.exceptions.UndefinedMetricWarning]
)
def test_a_filter_on_either_class_catches_the_warning(category):
    assert category.__bases__ == (UserWarning,)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "Precision is ill-defined and being set to 0.0", category)
        with pytest.raises(category) as raised:
            compat.precision_score([0, 1], [0, 0])
    assert pickle.loads(pickle.dumps(raised.value)).args == raised.value.args


def test_warnings_name_the_callers_line():
    with pytest.warns(compat.UndefinedMetricWarning) as caught:
        compat.roc_auc_score(np.zeros((3, 8), int), np.ones((3, 8)))
    assert {warning.filename for warning in caught} == {__file__}


def test_it_loads_neither_scikit_learn_nor_scipy():
    program = """
import sys, warnings
from fourfold import compat
with warnings.catch_warnings(record=True) as caught:
    for name in filter(str.islower, compat.__all__):
        getattr(compat, name)([0, 1, 1], [0, 0, 0], **({"beta": 2} if name == "fbeta_score" else {}))
assert compat.UndefinedMetricWarning in {warning.category for warning in caught}
print(sorted({"sklearn", "scipy", "pandas"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
