"""Populations whose metrics are known, and the ways to sample them.

Negatives score N(0, 1), and positives N(shift, spread²). No true value comes from the library.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr, ndtri

MAX_FPR = 0.2
# The correlation of scores within a cluster and class
LIKENESS = 0.6


class Population(NamedTuple):
    prevalence: float
    auc: float  # before any rounding
    spread: float = 1.0
    tied: bool = False  # scores are rounded down to whole numbers, which leaves about eight values
    overconfidence: float = 1.0  # multiplies the log odds of `probabilities`

    @property
    def shift(self):
        return ndtri(self.auc) * math.hypot(1, self.spread)

    def scores(self, truth, noise):
        scores = np.where(truth, self.shift + self.spread * noise, noise)
        return np.floor(scores) if self.tied else scores

    def probabilities(self, scores):
        """Calibrated, if the spread and the overconfidence are 1."""
        return expit(self.overconfidence * (logit(self.prevalence) + self.shift * (scores - self.shift / 2)))

    def rates(self, threshold):
        """Recall and the false positive rate."""
        return ndtr((self.shift - threshold) / self.spread), ndtr(-threshold)

    @property
    def threshold(self):
        return _threshold(self)

    def count_truths(self):
        (recall, fpr), p = self.rates(self.threshold), self.prevalence
        tp, fp, fn, tn = p * recall, (1 - p) * fpr, p * (1 - recall), (1 - p) * (1 - fpr)
        return {
            "accuracy": tp + tn,
            "precision": tp / (tp + fp),
            "recall": recall,
            "f1": 2 * tp / (2 * tp + fp + fn),
            "specificity": 1 - fpr,
            "npv": tn / (tn + fn),
            "balanced_accuracy": (recall + 1 - fpr) / 2,
            "mcc": (tp * tn - fp * fn) / math.sqrt((tp + fp) * p * (1 - p) * (tn + fn)),
        }

    def _grid(self):
        """Falling scores; the rates at each; and the share of each class between it and the one before."""
        grid = np.arange(25, -15, -1.0 if self.tied else -1e-3)
        tpr, fpr = self.rates(grid)
        return grid, tpr, fpr, np.diff(tpr, prepend=0), np.diff(fpr, prepend=0)

    def rank_truths(self):
        (_, tpr, fpr, found, _), p = self._grid(), self.prevalence
        early = np.minimum(fpr, MAX_FPR)
        return {
            "roc_auc": np.trapezoid(tpr, fpr),
            "average_precision": (found * p * tpr / (p * tpr + (1 - p) * fpr)).sum(),
            "partial_auc": np.trapezoid(np.interp(early, fpr, tpr), early),
            "ks": np.abs(tpr - fpr).max(),
            "equal_error_rate": np.interp(1, tpr + fpr, fpr),
        }

    def probability_truths(self):
        grid, _, _, found, alarms = self._grid()
        positives, negatives = self.prevalence * found, (1 - self.prevalence) * alarms
        p = self.probabilities(grid + 5e-4).clip(1e-300, 1 - 1e-16)
        gaps = np.bincount((p * 10).astype(int), positives * (1 - p) - negatives * p)
        odds = logit(p)
        return {
            "log_loss": -(positives * np.log(p) + negatives * np.log1p(-p)).sum(),
            "brier": (positives * (1 - p) ** 2 + negatives * p**2).sum(),
            # What the grid leaves of a calibrated model's error is no error.
            "calibration_error": 0.0 if self.overconfidence == 1 else np.abs(gaps).sum(),
            "calibration_slope": 1 / self.overconfidence,
            "calibration_intercept": brentq(
                lambda a: (positives - (positives + negatives) * expit(a + odds)).sum(), -20, 20
            ),
        }


@lru_cache(typed=True)
def _threshold(population):
    """Midway between where recall equals specificity and where it equals precision."""
    shares = np.array([population.prevalence, 1 - population.prevalence])
    strict = brentq(lambda threshold: shares @ population.rates(threshold) - population.prevalence, -20, 20)
    middle = (population.shift / (1 + population.spread) + strict) / 2
    return float(round(middle) if population.tied else middle)


class WithStrays(Population):
    """Some positives and negatives score as the other class does."""

    SHARES = 0.05, 0.005

    def rates(self, threshold):
        recall, fpr = super().rates(threshold)
        return recall + self.SHARES[0] * (fpr - recall), fpr + self.SHARES[1] * (recall - fpr)


def with_strays(rng, population, positives):
    sample = plain(rng, population, positives)
    strays = rng.random(len(sample.truth)) < np.where(sample.truth, *population.SHARES)
    return sample._replace(scores=population.scores(sample.truth ^ strays, rng.standard_normal(len(strays))))


class Sample(NamedTuple):
    truth: np.ndarray
    scores: np.ndarray
    weights: np.ndarray | None = None
    counts: np.ndarray | None = None
    cluster: np.ndarray | None = None
    strata: np.ndarray | None = None


def _labels(rng, positives, negatives):
    return np.repeat(np.uint8([1, 0]), [rng.poisson(positives), rng.poisson(negatives)])


def _negatives(population, positives):
    return positives * (1 / population.prevalence - 1)


def _sample(rng, population, truth, weights=None):
    scores = population.scores(truth, rng.standard_normal(len(truth)))
    return Sample(truth, scores, weights)


def plain(rng, population, positives):
    """A random sample, with this many positives on average."""
    return _sample(rng, population, _labels(rng, positives, _negatives(population, positives)))


def condensed(rng, population, positives):
    """`plain`, with the negatives between one positive and the next counted in one row.

    ROC AUC, average precision, the table and their intervals cannot tell the difference.
    """
    negatives = _negatives(population, positives)
    if negatives < 5 * positives:
        return plain(rng, population, positives)
    threshold = population.threshold
    found = population.scores(True, rng.standard_normal(rng.poisson(positives)))
    edges = np.arange(-9.0, 10) if population.tied else np.sort(np.append(found, [-40, threshold, 40]))
    between = rng.poisson(negatives * np.diff(ndtr(edges)))
    places = edges[:-1] if population.tied else (edges[:-1] + edges[1:]) / 2
    counts = np.append(np.ones(len(found)), between[between > 0])
    truth = (np.arange(len(counts)) < len(found)).view(np.uint8)
    return Sample(truth, np.append(found, places[between > 0]), counts=counts)


def fixed(rng, population, positives):
    """Each class has a set size."""
    truth = np.repeat(np.uint8([1, 0]), [positives, round(_negatives(population, positives))])
    return _sample(rng, population, truth)


def downsampled(rng, population, positives, kept=5):
    """All positives, and about `kept` negatives for each, or half of them if that is fewer."""
    negatives = _negatives(population, positives)
    weight = max(negatives / (kept * positives), 2.0)
    truth = _labels(rng, positives, negatives / weight)
    return _sample(rng, population, truth, np.where(truth, 1.0, weight))


def stratified(rng, population, positives):
    """`downsampled`, and half of the rows of each class come from a group that was sampled at a fifth the rate."""
    sample = downsampled(rng, population, positives)
    return sample._replace(weights=sample.weights * rng.choice([1.0, 5.0], len(sample.truth)))


def uneven(rng, population, positives, spread=1.0):
    """Every row has a weight of its own, from a log-normal distribution."""
    sample = plain(rng, population, positives)
    return sample._replace(weights=rng.lognormal(0, spread, len(sample.truth)))


def hard_negatives(rng, population, positives):
    """All positives, the highest negatives (about as many), and a sample of the other negatives."""
    negatives = _negatives(population, positives)
    top = min(positives / negatives, 0.25)
    weight = max(negatives * (1 - top) / (4 * positives), 2.0)
    sizes = rng.poisson([positives, negatives * top, negatives * (1 - top) / weight])
    low, high = np.repeat([0, 1 - top, 0], sizes), np.repeat([1, 1, 1 - top], sizes)
    truth = np.repeat(np.uint8([1, 0, 0]), sizes)
    scores = population.scores(truth, ndtri(rng.uniform(low, high)))
    return Sample(truth, scores, np.repeat([1, 1, weight], sizes))


def shared_noise(rng, clusters):
    """Standard normal, but alike within a cluster."""
    common = rng.standard_normal(clusters[-1] + 1)[clusters]
    return math.sqrt(LIKENESS) * common + math.sqrt(1 - LIKENESS) * rng.standard_normal(len(clusters))


def _clustered(rng, population, truth, clusters, weights):
    scores = population.scores(truth, shared_noise(rng, clusters))
    return Sample(truth, scores, weights, cluster=clusters)


def pure_clusters(rng, population, positives, weighted=False):
    """`positives` clusters of positives, and others of negatives. Sizes vary around four rows."""
    negatives = _negatives(population, positives)
    weight = max(negatives / (2 * positives), 1.0) if weighted else 1.0
    labels = _labels(rng, positives, negatives / weight)
    clusters = np.repeat(np.arange(len(labels)), rng.geometric(1 / 4, len(labels)))
    truth = labels[clusters]
    weights = np.where(truth, 1.0, weight) * rng.choice([1, 2], len(labels))[clusters] if weighted else None
    return _clustered(rng, population, truth, clusters, weights)


def mixed_clusters(rng, population, positives):
    """Customers with ten rows and a risk of their own. About `positives` of them have each class."""
    a, b = 2 * population.prevalence, 2 * (1 - population.prevalence)
    customers = round(positives / (1 - math.prod((b + row) / (a + b + row) for row in range(10))))
    clusters = np.repeat(np.arange(customers), 10)
    truth = (rng.random(len(clusters)) < rng.beta(a, b, customers)[clusters]).view(np.uint8)
    return _clustered(rng, population, truth, clusters, None)


def large_clusters(rng, population, positives, count=8, likeness=0.05):
    """A few sites, each of which shifts all its scores a little."""
    sample = plain(rng, population, positives)
    sites = rng.integers(count, size=len(sample.truth))
    noise = math.sqrt(likeness) * rng.standard_normal(count)[sites] + math.sqrt(
        1 - likeness
    ) * rng.standard_normal(len(sites))
    return Sample(sample.truth, population.scores(sample.truth, noise), cluster=sites)


def review_queue(rng, population, positives, rate=1 / 30):
    """Every row above the threshold is labelled, and a sample of the rest."""
    sample = plain(rng, population, positives)
    is_alert = sample.scores >= population.threshold
    kept = is_alert | (rng.random(len(is_alert)) < rate)
    return Sample(sample.truth[kept], sample.scores[kept], np.where(is_alert, 1, 1 / rate)[kept])


def by_score(rng, population, positives, shares=(0.6, 0.25, 0.1, 0.05)):
    """As many rows from each of some ranges of the score, which hold these shares of the population."""
    grid, edges = np.linspace(-9, 15, 4000), np.append(0, np.cumsum(shares))
    below = 1 - np.array([population.prevalence, 1 - population.prevalence]) @ population.rates(grid)
    strata = np.repeat(np.arange(len(shares)), round(positives / population.prevalence / len(shares)))
    scores = np.interp(rng.uniform(edges[strata], edges[strata + 1]), below, grid)
    truth = (rng.random(len(strata)) < population.probabilities(scores)).view(np.uint8)
    return Sample(truth, scores, np.take(shares, strata), strata=strata)


def by_label(rng, population, positives):
    """As many rows of each class, declared as strata."""
    sample = _sample(rng, population, np.repeat(np.uint8([1, 0]), positives))
    return sample._replace(
        weights=np.where(sample.truth, population.prevalence, 1 - population.prevalence), strata=sample.truth
    )
