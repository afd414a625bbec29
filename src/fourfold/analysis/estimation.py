"""Gives a model's statistics their intervals, by formula or from the bootstrap's replicates."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fourfold.analysis.estimates import Estimate
from fourfold.metrics.metric import Metric
from fourfold.uncertainty.bootstrap import has_width, percentiles
from fourfold.uncertainty.intervals import limits_of
from fourfold.uncertainty.proportions import Confidence
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Tables


class EstimateTable:
    """By metric and group. The arrays hold the intervals by formula."""

    def __init__(
        self,
        metrics: Mapping[str, Metric],
        statistics: Mapping[str, Statistic],
        tables: Tables | None,
        confidence: Confidence | None,
    ) -> None:
        self.names, self._statistics, self._confidence = list(metrics), statistics, confidence
        limits = list(limits_of(metrics, statistics, tables, confidence).values())
        self._methods = [each.method for each in limits]
        self._figures = np.empty((len(limits), 4, len(statistics[self.names[0]].value)))
        for row, name, each in zip(self._figures, self.names, limits, strict=True):
            row[0], row[1], row[2], row[3] = (
                statistics[name].value,
                each.low,
                each.high,
                statistics[name].no_skill,
            )
        self.values, self.lows, self.highs, _ = self._figures.swapaxes(0, 1)
        # The limits come from shares and the value from counts, so they may differ in the last bit.
        np.minimum(self.lows, self.values, out=self.lows)
        np.maximum(self.highs, self.values, out=self.highs)
        self._figures[:, 1:3] = np.where((self.lows <= self.highs)[:, None], self._figures[:, 1:3], np.nan)

    def of_group(self, group: int) -> dict[str, Estimate]:
        found = {}
        for name, figures, method in zip(
            self.names, self._figures[..., group].tolist(), self._methods, strict=True
        ):
            value, low, high, no_skill = figures
            method = (
                None
                if math.isnan(low)
                else method
                if isinstance(method, str)
                else str(np.asarray(method)[group])
            )
            found[name] = Estimate(value, low, high, method, no_skill)
            if (replicates := self._statistics[name].replicates) is not None and self._confidence is not None:
                low, high = percentiles(replicates[group], self._confidence.level)
                # Every replicate of a perfect sample is perfect, so there the interval by formula stays.
                if not math.isnan(value) and has_width(low, high):
                    found[name] = replace(
                        found[name], low=min(low, value), high=max(high, value), method="bootstrap"
                    )
        return found
