"""The report of a search for slices, and the reason why each is worse."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Report
from fourfold.inputs.features import Extent
from fourfold.metrics.catalog import WATCHED, Kind
from fourfold.metrics.metric import Metric

Reason: TypeAlias = Literal["harder", "class mix", "shifted"]
Values: TypeAlias = Mapping[str, Mapping[str, float]]  # by model and metric

# A slice is put down to its classes, or its scores, unless this share of its gap is left once they are allowed for.
LEFT_OVER = 0.25
# Classes are told apart about as well as elsewhere if the AUC falls by less than this.
SAME_SEPARATION = 0.05
SEPARATIONS = ("roc_auc", "balanced_accuracy")


class WeakSlice(NamedTuple):
    where: Mapping[str, Extent]
    report: Report  # of its rows alone
    rest: Values  # on all the other rows
    share: float  # of the mass that the metric reads
    # Its metric minus the rest's, or the challenger's minus the baseline's. This one allows for the search.
    difference: Difference
    at_own_mix: float = math.nan  # the rest's metric, if it had this slice's shares of the classes
    reason: Reason | None = None
    foreseen: bool | None = None  # whether rows with its scores do as badly elsewhere
    defect: bool = True  # False if its rows are merely harder

    @property
    def cost(self) -> float:
        return self.share * abs(self.difference.value)


class Detectable(NamedTuple):
    """The least gap that a slice of some size would probably have shown."""

    share: float
    gap: float


class SearchReport(NamedTuple):
    whole: Report  # of all the rows, on the metrics that are shown
    metric: Metric
    is_mean: bool  # the metric is a mean over rows, so the costs are parts of its overall value
    cases: float  # how many the metric reads, if it counts errors and the rows are not weighted; else NaN
    features: Sequence[str]
    skipped: Mapping[str, str]
    tested: int
    slices: Sequence[WeakSlice]
    detectable: Sequence[Detectable]
    notes: Sequence[str]


def shown_metrics(kind: Kind, metric: Metric, has_scores: bool) -> list[str]:
    """Those that stand beside the rest's."""
    separation = SEPARATIONS[0] if has_scores else SEPARATIONS[1]
    beside = (
        ["prevalence", "oe_ratio", separation, *WATCHED[kind], "precision"]
        if kind == "binary"
        else [*WATCHED[kind], separation, "f1"]
    )
    beside = [name for name in beside if (metric.name, name) != ("error_rate", "accuracy")]
    return list(dict.fromkeys([metric.name, *beside]))


def separation_of(estimates: Mapping[str, Estimate], rest: Mapping[str, float]) -> str | None:
    """The metric that says how well the classes are told apart, whatever their shares."""
    return next((name for name in SEPARATIONS if name in estimates and name in rest), None)


def is_explained(gap: float, left: float, error: float) -> bool:
    """Whether what an adjustment leaves of a gap is small, or may be chance."""
    return left < max(LEFT_OVER * abs(gap), 2 * error)


def is_poorly_ranked(highest: float, rest: float) -> bool:
    """Whether a slice's AUC is clearly nearer to guessing than to the rest's.

    Less is no fault: rows that share a risk factor are harder to tell apart for any model.
    """
    return highest - 0.5 < (rest - 0.5) / 2 and highest < rest - SAME_SEPARATION


def reason_for(metric: Metric, found: WeakSlice, error: float) -> Reason:
    """`error` is the standard error of the slice's difference from the rest."""
    estimates, rest = found.report.whole.models[""].estimates, found.rest[""]
    left = metric.better * (found.at_own_mix - estimates[metric.name].value)
    if is_explained(found.difference.value, left, error):
        return "class mix"
    reads_order_alone = metric.of_scores and not metric.of_probabilities
    if not reads_order_alone and (name := separation_of(estimates, rest)) and _trades_off(estimates, rest):
        return "shifted" if estimates[name].value > rest[name] - SAME_SEPARATION else "harder"
    return "harder"


def _trades_off(estimates: Mapping[str, Estimate], rest: Mapping[str, float]) -> bool:
    """Whether one of recall and specificity is clearly higher than in the rest, and the other clearly lower."""
    sides = [(estimates[name], rest[name]) for name in ("recall", "specificity") if name in rest]
    return {(own.low > other) - (own.high < other) for own, other in sides} == {1, -1}
