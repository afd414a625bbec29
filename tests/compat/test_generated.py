"""Seeded random calls, over every option, must behave as scikit-learn's do."""

import inspect
import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from scikit_learn_twin import FUNCTIONS, compare

from fourfold import compat

pytestmark = pytest.mark.slow

# Set COMPAT_CALLS for a longer search.
CALLS = int(os.environ.get("COMPAT_CALLS", "150"))
NAMES = [
    [0, 1, 2, 3, 4, 5],
    [0, 1, 2, 3, 4, 5],
    [1, 0, 3, 2, 5, 4],
    [-1, 1, 0, 7, -300, 10**12],
    [1, 2, 3, 4, 5, 6],
    [0.0, 1.0, 2.0, 3.0, -4.0, 5.0],
    ["spam", "ham", "Eggs", "a rather long class name", "é", ""],
]
OPTIONS = {
    "adjusted": [False, True],
    "average": [None, "micro", "macro", "weighted", "samples"],
    "beta": [0, 0.5, 1, 2.0, np.inf],
    "digits": [0, 2, 4, 14],
    "drop_intermediate": [False, True],
    "k": [1, 1, 2, 3],
    "max_fpr": [None, None, None, 1, 0.07, 0.5, 0.93],
    "multi_class": ["raise", "ovr", "ovr", "ovr", "ovo", "ovo"],
    "normalize": [False, True],
    "output_dict": [False, True],
    "replace_undefined_by": [np.nan, 0.0, -1],
    "samplewise": [False, False, True],
    "scale_by_half": ["auto", False, True],
    "warn_for": [(), ["precision"], {"recall", "f-score"}],
    "weights": [None, "linear", "quadratic"],
    "zero_division": ["warn", 0, 1.0, np.nan],
}


class Draw:
    def __init__(self, name, seed):
        self.name, self.rng = name, np.random.default_rng([seed, *name.encode()])
        self.parameters = inspect.signature(getattr(compat, name)).parameters
        self.rows = self.pick([1, 2, 3, 6, 12, 12, 40, 40, 150])
        self.size = self.pick([1, 2, 2, 2, 2, 2, 2, 3] if "curve" in name else [1, 2, 2, 2, 3, 3, 5])
        self.names = [False, True] if self.size <= 2 and self.chance(0.15) else self.pick(NAMES)
        self.multilabel = self.size > 1 and self.chance(0.03 if "curve" in name else 0.25)
        self.tolerance = 1e-11

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, share):
        return self.rng.random() < share

    def contained(self, array):
        if array.ndim == 2:
            return self.pick([np.asarray, np.asarray, np.asfortranarray, np.ndarray.tolist, pd.DataFrame])(
                array
            )
        return self.pick(
            [np.asarray] * 5
            + [np.ndarray.tolist, pd.Series, pl.Series, lambda a: a[:, None], lambda a: a.repeat(2)[::2]]
        )(array)

    def labels(self, codes):
        if self.multilabel:
            marks = self.rng.random((self.rows, self.size)) < self.pick([0.05, 0.5, 0.5, 0.9])
            marks = marks.astype(self.pick([int, int, bool, float, np.int8]))
            if self.chance(0.25):
                return self.pick([scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_array])(
                    marks
                )
            return self.contained(marks)
        values = np.array(self.names)[codes]
        if values.dtype.kind == "i" and abs(values).max() < 100 and self.chance(0.2):
            values = values.astype(self.pick([np.int8, np.int32, float]))
        if self.chance(0.1):
            return (
                pd.Series(values).astype("category")
                if self.chance(0.5)
                else pd.Series(values).convert_dtypes()
            )
        return self.contained(values)

    def scores(self):
        columns = self.size if self.multilabel or self.chance(0.9 if self.size > 2 else 0.15) else 1
        if "curve" in self.name:
            columns = 1
        scores = self.rng.random((self.rows, columns))
        if self.chance(0.5):
            scores = np.round(scores * 4) / 4
        if columns > 1 and self.chance(0.9):
            scores[:, 0] += scores.sum(axis=1) == 0
            scores /= scores.sum(axis=1, keepdims=True)
        elif self.chance(0.05 if "loss" in self.name else 0.4):
            scores = (scores * 8 - 4).astype(self.pick([float, int, np.int8, bool]))
        if scores.dtype == float and self.chance(0.2):
            scores = scores.astype(np.float32)
            # scikit-learn sums these losses in float32.
            self.tolerance = 1e-5 if "loss" in self.name else self.tolerance
        if scores.dtype == float and self.chance(0.03):
            scores[self.rng.integers(self.rows), 0] = self.pick([np.nan, np.inf, -np.inf])
        return self.contained(scores[:, 0] if columns == 1 else scores)

    def sample_weight(self):
        rng, rows = self.rng, self.rows
        weights = self.pick(
            [
                rng.random(rows),
                rng.choice([0.1, 0.7], rows),
                rng.integers(1, 4, rows),
                rng.integers(0, 3, rows),
                rng.integers(0, 8, rows) / 4,
                rng.integers(-1, 5, rows),
                rng.integers(-4, 8, rows) / 2,
            ]
        )
        if self.name == "classification_report":
            # It prints every digit of a sum of weights, so those sums must be exact.
            weights = weights if weights.dtype.kind == "i" else np.round(weights * 8) / 8
        if self.name == "matthews_corrcoef" and weights.any() and not weights.sum():
            weights[0] += 1  # a documented difference, tested with the edges
        return self.pick([np.asarray, np.ndarray.tolist, pd.Series])(weights)

    def listed(self):
        pool = list(range(self.size + self.chance(0.1))) if self.multilabel else self.names[: self.size + 1]
        if "y_pred" in list(self.parameters)[:2] or "y2" in self.parameters or self.chance(0.15):
            return [pool[i] for i in self.rng.permutation(len(pool))[: self.rng.integers(1, len(pool) + 1)]]
        return sorted(pool[: self.size])

    def option(self, name):
        if name == "average" and self.parameters[name].default == "binary" and self.size == 2:
            return self.pick([*OPTIONS[name], "binary"])
        if name == "normalize" and self.name == "confusion_matrix":
            return self.pick([None, "true", "pred", "all"])
        if name == "pos_label":
            return self.pick([*self.names[:2], *self.names[:3], 1, None])
        if name == "target_names":
            return [f"class {'x' * 3 * i}" for i in range(self.size + self.chance(0.2))]
        if name in ("labels", "sample_weight"):
            return self.listed() if name == "labels" else self.sample_weight()
        return self.pick(OPTIONS[name])

    def call(self):
        if self.name == "auc":
            x = self.pick([np.sort, np.sort, lambda x: np.sort(x)[::-1], np.asarray])(
                self.rng.integers(0, 30, self.rows)
            )
            return (self.contained(x / 7), self.contained(self.rng.normal(size=self.rows))), {}
        codes = self.rng.integers(self.size, size=self.rows)
        guesses = np.where(
            self.rng.random(self.rows) < 0.5, codes, self.rng.integers(self.size, size=self.rows)
        )
        _, second, *others = self.parameters
        args = self.labels(codes), self.labels(guesses) if second in ("y_pred", "y2") else self.scores()
        likely = {"y_pred": 0, "average": 0.85, "multi_class": 0.9, "labels": 0.35, "pos_label": 0.35}
        wanted = [name for name in others if self.chance(likely.get(name, 0.5))]
        return args, {name: self.option(name) for name in wanted + ["beta"] * (self.name == "fbeta_score")}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_generated_calls_behave_alike(name):
    answered = 0
    for seed in range(CALLS):
        draw = Draw(name, seed)
        args, options = draw.call()
        answered += compare(name, *args, tolerance=draw.tolerance, **options).error is None
    # Agreeing only on refusals would show little.
    assert CALLS / 4 < answered < CALLS
