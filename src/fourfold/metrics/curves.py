"""Curves: columns of equal length, with an exact point for each distinct score."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.spans import Span


class RocCurve(NamedTuple):
    """From (0, 0), where nothing is called positive, to (1, 1)."""

    fpr: Array
    tpr: Array
    thresholds: Array


class PrCurve(NamedTuple):
    """From the highest threshold to the lowest, with no invented point."""

    precision: Array
    recall: Array
    thresholds: Array


class DetCurve(NamedTuple):
    """The two error rates, from the point where nothing is called positive."""

    fpr: Array
    fnr: Array
    thresholds: Array


class GainCurve(NamedTuple):
    """Calling the top `share` of rows positive finds `gain` of the positives: `lift` times chance."""

    share: Array
    gain: Array
    lift: Array
    thresholds: Array


class ReliabilityCurve(NamedTuple):
    """For each bin that has rows: the mean score, the rate of positives with its interval, and the mass."""

    predicted: Array
    observed: Array
    low: Array
    high: Array
    mass: Array


class NetBenefitCurve(NamedTuple):
    """The net benefit of following the model and of treating everyone. Treating nobody scores 0."""

    net_benefit: Array
    treat_all: Array
    thresholds: Array


def with_top(thresholds: Array) -> Array:
    """Thresholds, led by one that no score reaches: infinity, or NaN where a score is infinite."""
    if thresholds.dtype.kind != "f":
        exact = max(int(thresholds[0]), -int(thresholds[-1])) <= 2**53
        thresholds = thresholds.astype(float if exact else object)
    return np.insert(thresholds, 0, np.nan if thresholds[0] == np.inf else np.inf)


def stops(span: Span, points: int) -> Array:
    """The blocks of a span that a picture keeps: about `points` in the whole ranking.

    They are evenly spaced along the ROC curve, and closer at the top, where precision moves fast.
    """

    def progress(tp: Array, fp: Array) -> Array:
        tpr, fpr = np.nan_to_num(tp / span.all_positives), np.nan_to_num(fp / span.all_negatives)
        depth = np.log1p((tp + fp) / span.whole * 1e6) / np.log1p(1e6)
        return np.floor((2 * tpr + 2 * fpr + depth) / 5 * points)

    start = progress(np.array([span.tp_above]), np.array([span.fp_above]))
    return np.flatnonzero(np.diff(progress(span.tp, span.fp), prepend=start))
