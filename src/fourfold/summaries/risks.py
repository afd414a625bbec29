"""The smooth calibration curve of a sketch, and the distribution of its probabilities.

The spline is that of `ici`, fitted to the sketch's bands, each of which stands at its mean probability.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.logistic import KNOTS, Fit, basis, fit_spline
from fourfold.metrics.spans import Spans
from fourfold.summaries.binary.table_curves import equal_bins
from fourfold.uncertainty.limits import t_score, z_score
from fourfold.uncertainty.spread import gram


def _logits(probabilities: Array) -> Array:
    return ScoreType.LOGIT.at_probabilities(probabilities)


class RiskCurve(NamedTuple):
    knots: Array
    coefficients: Array
    # Of the coefficients. The band is as wide as the widest of these makes it.
    covariances: list[Array]

    def at(self, risks: Array, level: float) -> Array:
        """The observed rate at some probabilities inside (0, 1), and its pointwise limits."""
        features = basis(_logits(risks), self.knots)
        linear = self.coefficients @ features
        variance = np.einsum("ik,cij,jk->ck", features, np.array(self.covariances), features).max(axis=0)
        margin = z_score(level) * np.sqrt(np.maximum(variance, 0))
        return ScoreType.LOGIT.probabilities(np.array([linear, linear - margin, linear + margin]))


class BandFit(NamedTuple):
    """The spline, and by band its basis and its value. A band that takes no part has a basis of zeros."""

    spline: Fit
    features: Array
    fitted: Array

    @classmethod
    def of(cls, means: Array, shares: Array) -> BandFit | None:
        """From each band's shares of positives and of negatives. None where there is too little to smooth."""
        used = (means > 0) & (means < 1)
        positives, negatives = shares[:, used] > 0
        # Where the classes hardly overlap, the curve is a step whose place the rows do not tell.
        overlap = np.logical_or.accumulate(negatives) & np.logical_or.accumulate(positives[::-1])[::-1]
        if used.sum() <= len(KNOTS) or overlap.sum() < 3:
            return None
        spans = Spans(means[used], shares[:, used])
        spline = fit_spline(spans)
        # The fit saw the shares scaled.
        spline = spline._replace(inverse=spline.inverse * spans.map(lambda span: span.scale)[0])
        features = basis(_logits(np.where(used, means, 0.5)), spline.knots) * used
        return cls(spline, features, ScoreType.LOGIT.probabilities(spline.coefficients @ features))

    def cluster_gram(self, clusters: Array, bands: Array, positives: Array, negatives: Array) -> Array:
        """Of the clusters' scores for each coefficient and, last, of their shares."""
        residuals = positives - (positives + negatives) * self.fitted[bands]
        owners = np.unique(clusters, return_inverse=True)[1]
        amounts = [*(feature[bands] * residuals for feature in self.features), positives + negatives]
        return gram(np.array([np.bincount(owners, each) for each in amounts]))

    def curve(self, shares: Array, squares: Array, cluster_gram: Array | None, level: float) -> RiskCurve:
        """`squares` are the bands' sums of their rows' squared shares."""
        fitted, weights = self.fitted, squares.sum(axis=1) / shares.sum(axis=1)
        # The sandwich of the rows, and what the curve expects it to be, which holds where events are few
        seen = squares[0] * (1 - fitted) ** 2 + squares[1] * fitted**2
        expected = (
            shares.sum(axis=0) * fitted * (1 - fitted) * (weights[0] * (1 - fitted) + weights[1] * fitted)
        )
        meats = [np.einsum("ik,k,jk->ij", self.features, each, self.features) for each in (seen, expected)]
        if cluster_gram is not None:
            clusters = max(1 / cluster_gram[-1, -1], 1.01)
            stretch = (
                (t_score(level, np.array(clusters - 1)) / z_score(level)) ** 2 * clusters / (clusters - 1)
            )
            meats.append(cluster_gram[:-1, :-1] * stretch)
        fit = self.spline
        return RiskCurve(fit.knots, fit.coefficients, [fit.inverse @ meat @ fit.inverse for meat in meats])


class RiskBands(NamedTuple):
    """The bands of a sketch that have rows, on the scale of probabilities, highest first."""

    means: Array
    reaches: Array  # how far a band's rows are taken to spread to each side of their mean
    masses: Array  # of positives and of negatives

    def histogram(self, edges: Array) -> Array:
        """Each class's share in each bar. The outer bars also hold all beyond them.

        It is exact to within a band, which holds under 1% of a class unless its scores are tied.
        """
        inner = edges[1:-1, None] - self.means
        with np.errstate(all="ignore"):
            below = np.where(self.reaches > 0, np.clip((inner / self.reaches + 1) / 2, 0, 1), inner > 0)
            shares = np.nan_to_num(self.masses / self.masses.sum(axis=1, keepdims=True))
        return np.diff(shares @ below.T, prepend=0, append=shares.sum(axis=1, keepdims=True))

    def along(self) -> Array:
        """Rising probabilities at which to draw a curve. They span 99% of the rows and 80% of each class."""
        inside = (self.means > 0) & (self.means < 1)
        means, masses = self.means[inside][::-1], self.masses[:, inside][:, ::-1]
        if not len(means):
            return np.array([0.5])
        tails = [(masses.sum(axis=0), 0.005), *((each, 0.1) for each in masses if each.any())]
        ends = means[
            [np.cumsum(each).searchsorted(np.array([tail, 1 - tail]) * each.sum()) for each, tail in tails],
        ]
        low, high = ends.min(), ends.max()
        by_odds = ScoreType.LOGIT.probabilities(np.linspace(_logits(low), _logits(high), 60))
        return np.union1d(by_odds, np.linspace(low, high, 60)).clip(low, high)

    def in_bins(self, bins: int) -> Array:
        """The mean probability and the observed rate, in bins of about equal mass."""
        masses = self.masses.sum(axis=0)
        sums = np.add.reduceat(
            [masses * self.means, self.masses[0], masses], equal_bins(masses, bins), axis=1
        )
        return sums[:2] / sums[2]
