"""What picking the best of several models does to intervals and tests.

Bonferroni's bound counts K looks as K chances of a false alarm. Where they are correlated, alarms come together,
and the chance of any is that of K × E[1 / alarms] single looks, given that one of them alarms (Owen, Maximov and
Chertkov, 2019). Dividing by that count gives the critical values of Dunnett and Hsu, and works at any level.
"""

import math
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.limits import HIGHEST_LEVEL, NO_VARIANCE, z_score

# They give a count to about 3%, which moves a critical value by about 0.01.
DRAWS = 2000

# For a model, a rival that is ahead of it and a level: the rival's lead, in margins of their paired test
Lead = Callable[[int, int, float], float]


def stricter(level: float, looks: float) -> float:
    return level if looks <= 1 else min(1 - (1 - level) / looks, HIGHEST_LEVEL)


class Race:
    """Some models' values, from the highest and best down, and how their errors vary together."""

    def __init__(self, values: Array, covariance: Array, lead: Lead, level: float, seed: int) -> None:
        self._values, self._covariance, self._lead, self._level = values, covariance, lead, level
        self._random = np.random.default_rng(seed)
        self._behind = cache(self._margins_behind)
        # For importance sampling: how far past the critical value each draw puts the test that it makes alarm.
        self._beyond = self._random.standard_exponential(DRAWS)

    @cached_property
    def _errors(self) -> Array:
        """By model and draw. The symmetric root is the same whichever eigenvectors are found."""
        sizes, axes = np.linalg.eigh(self._covariance)
        root = axes * np.sqrt(np.maximum(sizes, 0)) @ axes.T
        return root @ self._random.standard_normal((len(root), DRAWS))

    def _looks(self, errors: Array, covariance: Array, bar: float, two_sided: bool) -> float:
        """How many separate looks would raise as many false alarms as these do together."""
        varies = np.flatnonzero(np.diag(covariance) > 1e-12 * np.diag(self._covariance).max())
        if len(varies) < 2:
            return 1.0
        scales = np.sqrt(np.diag(covariance)[varies])
        correlation = covariance[np.ix_(varies, varies)] / scales / scales[:, None]
        draws, chosen = errors[varies] / scales[:, None], np.arange(DRAWS) % len(varies)
        # An exponential tail, reweighted to the normal one
        rate = (bar + math.sqrt(bar**2 + 4)) / 2
        past = bar + self._beyond / rate
        draws += correlation[:, chosen] * (past - draws[chosen, np.arange(DRAWS)])
        alarms = np.maximum(((np.abs(draws) if two_sided else draws) > bar).sum(axis=0), 1)
        weights = np.exp(-((past - rate) ** 2) / 2)
        return round(len(varies) * float(np.average(1 / alarms, weights=weights)), 2)

    def _margins_behind(self, model: int, looks: float) -> float:
        """In margins, behind the rival whose lead is the most standard errors or, unless that is over 2, the best."""
        if not (ahead := np.count_nonzero(self._values > self._values[model])):
            return 0.0
        own, gaps = np.diag(self._covariance), self._values[:ahead] - self._values[model]
        variances = own[:ahead] + own[model] - 2 * self._covariance[model, :ahead]
        clearest = int(np.argmax(gaps / np.sqrt(np.maximum(variances, NO_VARIANCE))))
        lead = float(self._lead(model, clearest, level := stricter(self._level, looks)))
        return lead if lead > 2 or not clearest else max(lead, float(self._lead(model, 0, level)))

    def is_contender(self, model: int) -> bool:
        """Whether no other model leads it by more than would happen by chance, were it as good as the best."""
        if self._behind(model, len(self._values) - 1) > 1:
            return False
        if (lead := self._behind(model, 1)) <= 1:
            return True
        column = self._covariance[model]
        covariance = self._covariance - column - column[:, None] + column[model]
        errors, bar = self._errors - self._errors[model], lead * z_score(self._level)
        return self._behind(model, self._looks(errors, covariance, bar, False)) <= 1

    def in_reach(self) -> list[int]:
        """Those that could have come first on other rows.

        Such a model is truly within one margin of the best, so it is seen within two (Zrnic and Fithian, 2024).
        """
        count = len(self._values)
        return [model for model in range(count) if self._behind(model, count - 1) <= 2]

    def joint_level(self, models: list[int]) -> float:
        """The level for each of their intervals at which all hold at once."""
        looks, covariance = float(len(models)), self._covariance[np.ix_(models, models)]
        for _ in range(3 * (len(models) > 1)):
            looks = self._looks(self._errors[models], covariance, z_score(stricter(self._level, looks)), True)
        return stricter(self._level, looks)
