"""Seeded rows of many classes and of many labels."""

from typing import NamedTuple

import numpy as np

import fourfold as ff


class Rows(NamedTuple):
    truth: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray
    weights: np.ndarray


def multiclass(seed, rows=120, classes=4, tied=False):
    """Uneven classes that all occur, with probabilities that sum to 1."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, rows, p=np.arange(1, classes + 1) / (classes * (classes + 1) / 2))
    predicted = np.where(rng.random(rows) < 0.6, truth, rng.integers(0, classes, rows))
    truth[:classes] = predicted[:classes] = np.arange(classes)
    odds = rng.integers(1, 4, (rows, classes)) * 1.0 if tied else rng.random((rows, classes)) + 0.01
    odds[np.arange(rows), truth] += 1 if tied else 0.4
    return Rows(truth, predicted, odds / odds.sum(axis=1, keepdims=True), rng.random(rows) * 3 + 0.1)


def multilabel(seed, rows=80, labels=4):
    """Every row has a true label, a predicted label and a label that is not true."""
    rng = np.random.default_rng(seed)
    truth, every = rng.random((rows, labels)) < 0.4, np.arange(rows)
    truth[every, every % labels], truth[every, (every + 1) % labels] = True, False
    scores = np.round(rng.random((rows, labels)) * 0.7 + 0.25 * truth + 0.01, 2)
    predicted = scores >= 0.5
    predicted[every, scores.argmax(axis=1)] = True
    return Rows(truth.astype(int), predicted.astype(int), scores, rng.random(rows) * 3 + 0.1)


def numbers(result):
    """Every value and limit of an evaluation, overall and by class."""
    found = {name: (e.value, e.low, e.high) for name, e in result.items()}
    for label, estimates in result.per_class.items():
        found |= {(label, name): (e.value, e.low, e.high) for name, e in estimates.items()}
    return found


def assert_same(first, second):
    first, second = numbers(first), numbers(second)
    assert first.keys() == second.keys()
    for key in first:
        np.testing.assert_allclose(first[key], second[key], rtol=1e-9, atol=1e-12, err_msg=str(key))


def report(rows, **options):
    return ff.evaluate(rows.truth, rows.predicted, rows.scores, **options)
