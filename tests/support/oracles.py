"""The metrics by brute force, in exact fractions, straight from their definitions."""

import math
from fractions import Fraction

import numpy as np


def ratio(top, bottom):
    return Fraction(top) / bottom if bottom else math.inf if top else math.nan


def count_metrics(tp, fp, fn, tn):
    tp, fp, fn, tn = map(Fraction, (tp, fp, fn, tn))
    total = tp + fp + fn + tn
    recall, specificity = ratio(tp, tp + fn), ratio(tn, tn + fp)
    chance = ((tp + fp) * (tp + fn) + (fn + tn) * (fp + tn)) / total**2
    covariance, spreads = tp * tn - fp * fn, (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    return {
        "accuracy": (tp + tn) / total,
        "error_rate": (fp + fn) / total,
        "precision": ratio(tp, tp + fp),
        "recall": recall,
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
        "specificity": specificity,
        "npv": ratio(tn, tn + fn),
        "fpr": 1 - specificity,
        "fnr": 1 - recall,
        "balanced_accuracy": (recall + specificity) / 2,
        "mcc": math.sqrt(ratio(covariance**2, spreads)) * (-1 if covariance < 0 else 1),
        "kappa": ratio((tp + tn) / total - chance, 1 - chance),
        "jaccard": ratio(tp, tp + fp + fn),
        "youden_j": recall + specificity - 1,
        "positive_likelihood_ratio": ratio(tp * (fp + tn), fp * (tp + fn)),
        "negative_likelihood_ratio": ratio(fn * (fp + tn), tn * (tp + fn)),
        "prevalence": (tp + fn) / total,
        "alert_rate": (tp + fp) / total,
    }


def weighted_rows(truth, scores, weights):
    weights = np.ones(len(truth)) if weights is None else weights
    return list(zip(truth.tolist(), scores.tolist(), map(Fraction, weights.tolist()), strict=True))


def cells(rows, threshold):
    """TP, FP, FN and TN."""
    kinds = [(1, True), (0, True), (1, False), (0, False)]
    return [sum(w for y, s, w in rows if (y, s >= threshold) == kind) for kind in kinds]


def roc_points(rows):
    tables = [cells(rows, threshold) for threshold in sorted({s for _, s, _ in rows}, reverse=True)]
    return [(0, 0), *((ratio(fp, fp + tn), ratio(tp, tp + fn)) for tp, fp, fn, tn in tables)]


def roc_auc(rows):
    pairs = [(v * w, (s > t) + (s >= t)) for y, s, v in rows if y for z, t, w in rows if not z]
    return ratio(sum(weight * halves for weight, halves in pairs), 2 * sum(weight for weight, _ in pairs))


def average_precision(rows):
    found = [(w, cells(rows, s)) for y, s, w in rows if y]
    return ratio(sum(w * tp / (tp + fp) for w, (tp, fp, _, _) in found), sum(w for w, _ in found))


def partial_auc(rows, max_fpr):
    points, area = roc_points(rows), 0
    for (x0, y0), (x1, y1) in zip(points, points[1:], strict=False):  # noqa: RUF007
        if (width := min(x1, Fraction(max_fpr)) - x0) > 0:
            area += width * (y0 + (y1 - y0) * width / (x1 - x0) / 2)
    return area


def gini(rows):
    return 2 * roc_auc(rows) - 1


def recall_at_specificity(rows, specificity):
    """The highest point of the curve, with straight lines through ties, at that false positive rate."""
    points, fpr = roc_points(rows), 1 - Fraction(str(specificity))
    before = max(number for number, (x, _) in enumerate(points) if x <= fpr)
    (x0, y0), (x1, y1) = points[before : before + 2]
    return y0 + (y1 - y0) * (fpr - x0) / (x1 - x0)


def specificity_at_recall(rows, recall):
    """At the first point of the curve that has that recall."""
    points, tpr = roc_points(rows), Fraction(str(recall))
    after = next(number for number, (_, y) in enumerate(points) if y >= tpr)
    (x0, y0), (x1, y1) = points[after - 1 : after + 1]
    return 1 - x0 - (x1 - x0) * (tpr - y0) / (y1 - y0)


def precision_at_recall(rows, recall):
    found = Fraction(str(recall)) * sum(w for y, _, w in rows if y)
    return found / (found + (1 - specificity_at_recall(rows, recall)) * sum(w for y, _, w in rows if not y))


def ks(rows):
    return max(abs(tpr - fpr) for fpr, tpr in roc_points(rows))


def equal_error_rate(rows):
    points = roc_points(rows)
    after = next(number for number, (fpr, tpr) in enumerate(points) if fpr + tpr >= 1)
    (x0, y0), (x1, y1) = points[after - 1 : after + 1]
    return x0 + (x1 - x0) * (1 - x0 - y0) / (x1 + y1 - x0 - y0)


def brier(rows):
    return sum(w * (Fraction(s) - y) ** 2 for y, s, w in rows) / sum(w for _, _, w in rows)


def scaled_brier(rows):
    prevalence = sum(w for y, _, w in rows if y) / sum(w for _, _, w in rows)
    return 1 - brier(rows) / brier([(y, prevalence, w) for y, _, w in rows])


def oe_ratio(rows):
    return sum(w for y, _, w in rows if y) / sum(w * Fraction(s) for _, s, w in rows)


def log_loss(rows):
    return math.fsum(-w * math.log(s if y else 1 - s) for y, s, w in rows) / sum(w for _, _, w in rows)


def calibration_error(rows):
    gaps = [0] * 10
    for y, s, w in rows:
        gaps[sum(s >= edge / 10 for edge in range(1, 10))] += w * (y - Fraction(s))
    return sum(map(abs, gaps)) / sum(w for _, _, w in rows)


def sample(seed, rows, decimals=None):
    """Labels with both classes, probabilities and weights."""
    random = np.random.default_rng(seed)
    truth = (random.random(rows) < 0.3).astype(np.int64)
    truth[:2] = 1, 0
    scores = 1 / (1 + np.exp(-random.normal(1.5 * truth - 1)))
    return (
        truth,
        scores if decimals is None else scores.round(decimals).clip(0.01, 0.99),
        random.random(rows) + 0.01,
    )
