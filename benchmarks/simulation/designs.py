"""The designs of the simulation. No method was tuned on those of `HELD_OUT`, and none may be."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks.simulation import populations
from benchmarks.simulation.populations import Population, WithStrays
from benchmarks.simulation.problems import Classes, Clustered, LabelSets, Normal, Queries, Real, zipf


class Design(NamedTuple):
    name: str
    problem: object
    metrics: tuple | None = None  # None for the default ones
    average: str | None = None
    is_limit: bool = False  # the manual says that the intervals fall short here, so it has no target

    @property
    def options(self):
        return {name: own for name in ("metrics", "average") if (own := getattr(self, name))}


class SmallDesign(NamedTuple):
    """A way to sample, tried at several prevalences and AUCs."""

    name: str
    sample: object
    least: float
    positives: tuple = (10, 100)
    prevalences: tuple = (0.005, 0.5)
    traits: tuple = ()  # the population's further fields

    def cells(self, positives):
        pairs = product(self.prevalences, (0.6, 0.9, 0.98))
        return [Normal(Population(*pair, *self.traits), positives, self.sample) for pair in pairs]


_WEIGHTED_CLUSTERS = partial(populations.pure_clusters, weighted=True)
SMALL = [
    SmallDesign("Plain", populations.condensed, 0.93, (10, 30, 100)),
    SmallDesign("Positives twice as spread", populations.condensed, 0.93, traits=(2.0,)),
    SmallDesign("Negatives twice as spread", populations.condensed, 0.93, traits=(0.5,)),
    SmallDesign("Tied scores", populations.condensed, 0.93, traits=(1.0, True)),
    SmallDesign("Negatives down-sampled", populations.downsampled, 0.92, prevalences=(0.005, 0.05)),
    SmallDesign("Two sampling rates as well", populations.stratified, 0.92),
    # With 10 positives it often looks just like a review queue, and the manual says that precision falls short.
    SmallDesign("Highest negatives all kept", populations.hard_negatives, 0.0, (10,), (0.005,)),
    SmallDesign("Highest negatives all kept", populations.hard_negatives, 0.92, (100,), (0.005,)),
    SmallDesign("Small clusters of one class", populations.pure_clusters, 0.92, (50,), (0.2, 0.5)),
    SmallDesign("Clusters of ten rows", populations.mixed_clusters, 0.92, (50,), (0.05, 0.5)),
    SmallDesign("Clusters and weights", _WEIGHTED_CLUSTERS, 0.92, (50,)),
]

AREAS = ("roc_auc", "average_precision")
MACRO = ("f1", "recall", "precision")


def _plain(positives, prevalence, auc):
    name = f"{positives} positives at {prevalence:.0%}, AUC {auc}"
    return Design(name, Normal(Population(prevalence, auc), positives, populations.condensed), AREAS)


def _real(data, model, rows, metrics=AREAS):
    return Design(f"{data.capitalize()}, {model}, {rows} rows", Real(data, model, rows), metrics)


PLAIN = [
    *(_plain(*each) for each in [(100, 0.5, 0.7), (100, 0.05, 0.9), (100, 0.5, 0.99), (250, 0.5, 0.99)]),
    _plain(1000, 0.5, 0.9),
    Design("100 positives, some strays", Normal(WithStrays(0.1, 0.99), 100, populations.with_strays), AREAS),
    _real("breast cancer: malignant", "forest", 800),
    _real("breast cancer: malignant", "naive Bayes", 300),
    _real("diabetes: high", "kNN", 400),
]


def _sizes(shares, rows):
    return tuple(np.maximum(rows * shares / shares.sum(), 1).astype(int).tolist())


_NO_EFFECT, _MILD = (1.5, 0.25), (1.3, 0.15, 0.15, 0.05, 9)
_STRONG = (2.0, 0.33, 0.5, 0.69, 9)
CLUSTERS = [
    Design("8 of 300, no effect", Clustered((300,) * 8, *_NO_EFFECT)),
    Design("8 of 300, mild effect", Clustered((300,) * 8, *_MILD)),
    Design("8 of 300, strong effect", Clustered((300,) * 8, *_STRONG), is_limit=True),
    Design("8 unequal, no effect", Clustered(_sizes(zipf(8), 2400), *_NO_EFFECT), is_limit=True),
    Design("8 unequal, mild effect", Clustered(_sizes(zipf(8), 2400), *_MILD), is_limit=True),
    Design("20 unequal, no effect", Clustered(_sizes(zipf(20), 2000), *_NO_EFFECT)),
    Design("20 unequal, strong effect", Clustered(_sizes(zipf(20), 2000), *_STRONG)),
    Design("40 of 60, no effect", Clustered((60,) * 40, 2.5, 0.5)),
    Design("100 unequal, mild effect", Clustered(_sizes(zipf(100), 3000), *_MILD)),
]


def _classes(name, shares, gap, rows, average=None, lean=1.0):
    title = f"{name}, {rows:,} rows" + (f", {average}" if average else "")
    return Design(title, Classes(tuple(shares), gap, rows, lean), MACRO, average)


def _scored(name, shares, gap, rows, average=None):
    title = f"Scores of {name}, {rows:,} rows" + (f", {average}" if average else "")
    return Design(title, Classes(tuple(shares), gap, rows, argument="y_score"), AREAS, average)


CLASSES = [
    _classes("3 classes of 85, 12 and 3%", (85, 12, 3), 2.2, 100),
    _classes("10 even classes", [1] * 10, 2.0, 30),
    _classes("20 long-tailed classes", zipf(20), 2.8, 200),
    _classes("20 long-tailed classes", zipf(20), 2.8, 200, "weighted"),
    _classes("200 even classes", [1] * 200, 3.8, 600),
    _classes("200 long-tailed classes", zipf(200), 3.8, 600),
    _classes("200 long-tailed classes", zipf(200), 3.8, 2000),
    _classes("200 long-tailed classes", zipf(200), 3.8, 600, "weighted"),
    Design("20 long-tailed labels, 200 rows", LabelSets(tuple(0.3 * zipf(20)), 3.0, 200), MACRO),
    _scored("10 long-tailed classes", zipf(10), 2.0, 100),
    _scored("30 even classes", [1] * 30, 2.5, 90),
    _scored("30 long-tailed classes", zipf(30), 1.5, 90),
    _real("digits", "naive Bayes", 50, MACRO + AREAS),
]

QUERIES = [
    Design("25 queries, one relevant row", Queries(25, 0.5)),
    Design("25 queries, several", Queries(25, 1.5, 0.15)),
    Design("100 queries, one relevant row", Queries(100, 2.0)),
    Design("300 queries, several", Queries(300, 1.5, 0.15, 12)),
]

HELD_OUT = {
    "plain": [
        _real("digits: 8", "forest", 1100),
        _real("digits: 8", "naive Bayes", 1100),
        _real("digits: odd", "boosting", 300),
        _real("digits: odd", "kNN", 500),
    ],
    "clusters": [
        Design("12 of 200, AUC 0.9", Clustered((200,) * 12, 1.8, 0.4, 0.3, 0.15, 30)),
        Design("15 of 20 to 500", Clustered(_sizes(np.geomspace(1, 25, 15), 2300), 1.0, 0.2, 0.2, 0.1, 20)),
        Design("30, one with a third of the rows", Clustered((870, *[60] * 29), 2.2, 0.3, 0.2, 0.02, 50)),
        Design("Digits: odd, kNN, 10 of 150", Real("digits: odd", "kNN", 1500, 10)),
        Design("Digits: odd, boosting, 60 of 40", Real("digits: odd", "boosting", 2400, 60)),
    ],
    "classes": [
        _classes("5 classes, halving", 0.5 ** np.arange(5), 1.8, 60),
        _classes("60 classes, geometric", 0.94 ** np.arange(60), 3.0, 400, lean=0.5),
        Design("50 labels, 100 rows", LabelSets(tuple(np.geomspace(0.2, 0.01, 50)), 3.5, 100), MACRO),
        _classes("120 classes, long-tailed", zipf(120, 0.7), 3.3, 500, "weighted"),
        _real("digits", "forest", 60, MACRO + AREAS),
        _real("digits", "kNN", 300, MACRO + AREAS),
    ],
    "queries": [
        Design("40 queries, many relevant rows", Queries(40, 1.0, 0.3, 40)),
        Design("500 queries, few", Queries(500, 2.5, 0.03, 12)),
    ],
}

_CALIBRATED = partial(Normal, as_probabilities=True)
PAIRED = [
    Design("10 positives", _CALIBRATED(Population(0.05, 0.85), 10)),
    Design("100 positives", _CALIBRATED(Population(0.2, 0.85), 100)),
    Design("Two sampling rates", _CALIBRATED(Population(0.2, 0.85), 100, populations.stratified)),
    Design("50 clusters of ten rows", _CALIBRATED(Population(0.3, 0.85), 50, populations.mixed_clusters)),
]
