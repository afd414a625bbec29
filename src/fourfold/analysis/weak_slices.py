"""Runs a search for slices, measures what it finds, and says why each is worse."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fourfold.analysis.differences import gap_between
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Report, report_of
from fourfold.errors import listed, option
from fourfold.inputs.features import Extent
from fourfold.measure.search.greedy import GreedySearch
from fourfold.measure.search.losses import Objective, objectives_of
from fourfold.measure.search.rows import EVERY_ROW, Rule, SearchRows, Subset
from fourfold.metrics.calibration import oe_ratio
from fourfold.metrics.catalog import WATCHED
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.uncertainty.differences import two_sided_p
from fourfold.uncertainty.limits import z_score
from fourfold.uncertainty.scan import METHOD, above_rest, above_zero
from fourfold.wording import numbers
from fourfold.wording.labels import row_nouns

Reason: TypeAlias = Literal["harder", "class mix", "shifted"]

# A slice is put down to its classes, or its scores, unless this share of its gap is left once they are allowed for.
LEFT_OVER = 0.25
# Classes are told apart about as well as elsewhere if the AUC falls by less than this.
SAME_SEPARATION = 0.05
SHARES = (0.01, 0.1)  # the sizes of slice for which a report says what it could have missed
# Slices are found in order of clearness and reported in order of cost, so this many more are looked for.
SPARE = 3


class WeakSlice(NamedTuple):
    where: Mapping[str, Extent]
    report: Report  # of its rows alone
    rest: Mapping[str, Mapping[str, float]]  # by model and metric, on all the other rows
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


class SearchReport(NamedTuple):
    whole: Report  # of all the rows, on the metrics that are shown
    metric: Metric
    is_mean: bool  # the metric is a mean over rows, so the costs are parts of its overall value
    cases: float  # how many the metric reads, if it counts errors and the rows are not weighted; else NaN
    features: Sequence[str]
    skipped: Mapping[str, str]
    tested: int
    slices: Sequence[WeakSlice]
    detectable: Mapping[float, float]  # by share of the rows, the least gap that would probably have shown
    notes: Sequence[str]


class ClearSlice(NamedTuple):
    rule: Rule
    share: float
    difference: Difference
    is_expected: bool = False  # from its scores or, if there are none, from its classes
    ranks_poorly: bool = False  # asked only of those that are expected

    @property
    def priority(self) -> tuple[bool, float]:
        """By cost. Slices that are merely harder tend to cost most, and must not crowd out the others."""
        return self.is_expected and not self.ranks_poorly, -self.share * abs(self.difference.value)


def search_report(rows: SearchRows, metric: str | None, options: Options, limit: int) -> SearchReport:
    """The probabilities may be too high or too low, so `oe_ratio` takes a search for each."""
    has_decisions = options.threshold is not None or bool(rows.inputs.predictions)
    searches = [SliceSearch(rows, each, options) for each in objectives_of(rows, metric, has_decisions)]
    found = [(search, each) for search in searches for each in search.found(limit + SPARE)]
    found.sort(key=lambda pair: pair[1].priority)
    slices = [search.measured(each) for search, each in found[:limit]]
    slices.sort(key=lambda each: (not each.defect, -each.cost))
    return searches[0].report(slices, len(found) > limit)


class SliceSearch:
    def __init__(self, rows: SearchRows, objective: Objective, options: Options) -> None:
        self._rows, self._objective, self._options, self._level = rows, objective, options, options.level
        models = rows.models
        self._metric, self._is_paired = objective.metric, len(models) > 1
        self._is_sided = self._metric.name == oe_ratio.name
        # It says how well the classes are told apart, whatever their shares.
        has_scores = all("roc_auc" in model.plan.selection.metrics for model in models)
        self._separation = separation = "roc_auc" if has_scores else "balanced_accuracy"
        beside = [*WATCHED[kind := models[0].plan.kind], separation, "f1"]
        if kind == "binary":
            beside = ["prevalence", "oe_ratio", separation, *WATCHED[kind], "precision"]
        beside = [name for name in beside if (self._metric.name, name) != ("error_rate", "accuracy")]
        self._shown = list(dict.fromkeys([self._metric.name, *beside]))  # beside the rest's
        self._confirm = None if objective.is_mean else self._is_borne_out
        self._search = GreedySearch(rows, objective.losses, (), self._level, self._confirm)

    def _report(self, subset: Subset, metrics: Sequence[str], level: float | None = None) -> Report:
        """Without a level there are no intervals."""
        options = self._options.but(level=level) if level else self._options.but(interval=None)
        return report_of(self._rows.record(subset, options, metrics), options)

    def _figure(self, subset: Subset, metric: str, level: float | None) -> Estimate | Difference:
        """The one model's metric, or the challenger's minus the baseline's."""
        whole = self._report(subset, [metric], level).whole
        return whole.figures_of([*whole.models][-1])[metric]

    def report(self, slices: list[WeakSlice], has_more: bool) -> SearchReport:
        rows, search, objective = self._rows, self._search, self._objective
        whole = self._report(EVERY_ROW, self._shown, self._level)
        counts_errors = objective.counts_errors and rows.inputs.sampling.weights is None
        gaps = {share: search.detectable(share) for share in SHARES}
        names, more = [feature.name for feature in rows.features], option("limit", 2 * len(slices))
        notes = [
            *rows.inputs.notes,
            *whole.whole.notes,
            *["Only the rows with an answer were searched."] * (rows.inputs.asked is not None),
            *[f"There are more slices, which cost less or are less clear. {more} shows more."] * has_more,
            f"Searched {listed(names, 30)}. {option('features')} chooses the columns.",
        ]
        for holding in dict.fromkeys(rows.skipped.values()):
            skipped = (name for name, held in rows.skipped.items() if held == holding)
            notes.append(f"Left out as {holding}: {listed(skipped)}.")
        if slices:
            notes.append(
                f"The {numbers.percent(self._level)} interval in each slice's first sentence allows for the many "
                "slices that were tried. Those in its table do not."
            )
        # A gap is NaN where none would probably have been found.
        sizes = "; ".join(
            f"in a slice with {share:.0%} of the {row_nouns(whole.kind)[1]}, "
            + ("any gap" if math.isnan(gap) else f"a gap under {gap:.2g}")
            for share, gap in gaps.items()
        )
        sizes += "; and larger gaps that lie in a few clusters" * rows.inputs.sampling.clustered
        notes.append(
            f"The search could miss a worse {self._metric.name}: {sizes}. "
            "It also misses what takes three columns to describe."
        )
        whole = replace(whole, provenance=rows.inputs.provenance)
        cases, tested = search.whole.inside.mass if counts_errors else math.nan, sum(search.tests)
        searched = self._metric, objective.is_mean, cases, names, rows.skipped, tested
        return SearchReport(whole, *searched, slices, gaps, notes)

    def found(self, most: int) -> list[ClearSlice]:
        """An expected slice, such as the rows at high risk, would hide all that lies in it. So it is searched again."""
        found: list[ClearSlice] = []
        covers, surprises = self._objective.losses.covers, self._objective.surprises
        for each in islice(self._clear_slices(self._search, most), most):
            if self._is_expected(each):
                each = each._replace(is_expected=True, ranks_poorly=self._ranks_poorly(Subset(each.rule)))
            alike = (other for other in found if other.is_expected and each.is_expected)
            if not any(covers(Subset(each.rule), other.rule) for other in alike):
                found.append(each)
        if surprises is None or not (expected := [each.rule for each in found if each.is_expected]):
            return found
        aside = tuple(each.rule for each in found if not each.is_expected)
        again = GreedySearch(self._rows, surprises, aside, self._level, self._confirm)
        for each in islice(self._clear_slices(again, most), most):
            repeats = any(covers(Subset(each.rule), r) and covers(Subset(r), each.rule) for r in expected)
            if covers(Subset((), aside), each.rule) and not (repeats or self._is_expected(each)):
                found.append(each)
        return found

    def _clear_slices(self, search: GreedySearch, most: int) -> Iterator[ClearSlice]:
        """Those that are worse than all the other rows, and not only than what earlier slices left of them."""
        objective, first = self._objective, self._search
        for rule in search.rules(rounds=2 * most):
            both, level = objective.losses.sides(Subset(rule)), first.strict_level(len(rule))
            if objective.is_mean:
                contrast = above_zero(both) if self._is_paired else above_rest(both)
                sign, p_value = -self._metric.better, contrast.p_value
                low, high = sorted(sign * each for each in contrast.limits(level))
                found = Difference(sign * contrast.value, low, high)
            else:
                found = next(islice(self._by_metric(Subset(rule), level), self._is_sided, None))
                reach = found.high - found.value if found.value < 0 else found.value - found.low
                p_value = two_sided_p(found.value / reach * z_score(level)) if reach > 0 else math.nan
            if self._is_worse(found):
                corrected = min(p_value * first.correction(len(rule)), 1.0)
                found = replace(found, p_value=corrected, method=METHOD, raw_p_value=p_value)
                yield ClearSlice(rule, both.inside.mass / first.whole.inside.mass, found)

    def _by_metric(self, subset: Subset, level: float) -> Iterator[Difference]:
        """With two models, the change in the slice; or its O:E less 1. Then how far it is from the rows outside."""
        own = self._figure(subset, self._metric.name, level)
        if isinstance(own, Difference):
            yield own
        elif self._is_sided:
            yield gap_between(own, Estimate(1.0, 1.0, 1.0))
        yield gap_between(own, self._figure(subset.rest, self._metric.name, level))

    def _is_worse(self, found: Difference) -> bool:
        return self._metric.better * found.low < 0 and self._metric.better * found.high < 0

    def _is_borne_out(self, subset: Subset, level: float) -> bool:
        return all(map(self._is_worse, self._by_metric(subset, level)))

    def _is_expected(self, found: ClearSlice) -> bool:
        if (surprises := self._objective.surprises) is None:
            return False
        left = above_rest(surprises.sides(Subset(found.rule)))
        return _is_explained(found.difference.value, left.value, left.error)

    def _ranks_poorly(self, subset: Subset) -> bool:
        """Whether a slice's AUC is clearly nearer to guessing than to the rest's.

        Less is no fault: rows that share a risk factor are harder to tell apart for any model.
        """
        if "roc_auc" not in self._shown or not self._objective.by_scores:
            return False
        rest = self._figure(subset.rest, "roc_auc", None).value
        highest = self._figure(subset, "roc_auc", self._level).high
        return highest - 0.5 < (rest - 0.5) / 2 and highest < rest - SAME_SEPARATION

    def measured(self, clear: ClearSlice) -> WeakSlice:
        rule, share, gap, is_expected, ranks_poorly = clear
        rows, name, subset = self._rows, self._metric.name, Subset(rule)
        where = {rows.features[at].name: rows.features[at].extent(start, stop) for at, start, stop in rule}
        # What `evaluate` or `compare` would say
        report = report_of(rows.record(subset, self._options, None), self._options)
        report = replace(report, source=report.source and report.source._replace(rows=rows.inputs.truth.rows))
        rest = {
            model: {metric: each.value for metric, each in own.estimates.items()}
            for model, own in self._report(subset.rest, self._shown).whole.models.items()
        }
        *baseline, own = (model.estimates[name].value for model in report.whole.models.values())
        # The search rounds the losses, and the report must not.
        exact = own - (baseline[0] if baseline else rest[""][name])
        gap = replace(gap, value=exact, low=gap.low + exact - gap.value, high=gap.high + exact - gap.value)
        if self._is_paired or self._is_sided:
            return WeakSlice(where, report, rest, share, gap)
        at_own_mix = self._at_mix_of(subset, own)
        reason: Reason = "class mix"
        error = (gap.high - gap.low) / 2 / z_score(self._search.strict_level(len(rule)))
        if not _is_explained(exact, self._metric.better * (at_own_mix - own), error):
            reason = "shifted" if self._is_shifted(report.first_model.estimates, rest[""]) else "harder"
        foreseen = is_expected if self._objective.by_scores else None
        defect = ranks_poorly or not (reason == "class mix" if foreseen is None else foreseen)
        return WeakSlice(where, report, rest, share, gap, at_own_mix, reason, foreseen, defect)

    def _is_shifted(self, own: Mapping[str, Estimate], rest: Mapping[str, float]) -> bool:
        """Whether recall is clearly traded for specificity, or the reverse, while the classes are as far apart."""
        reads_order_alone = self._metric.of_scores and not self._metric.of_probabilities
        if reads_order_alone or (name := self._separation) not in own.keys() & rest.keys():
            return False
        sides = [(own[each], rest[each]) for each in ("recall", "specificity") if each in rest]
        trades_off = {(found.low > other) - (found.high < other) for found, other in sides} == {1, -1}
        return trades_off and own[name].value > rest[name] - SAME_SEPARATION

    def _at_mix_of(self, subset: Subset, value: float) -> float:
        """The metric of the other rows, with their classes reweighted to the shares that the slice has."""
        objective, name = self._objective, self._metric.name
        if self._rows.sample.classes is None:
            return math.nan
        size = max(len(self._rows.models[0].plan.classes), 2)
        (others, masses), (other_losses, losses) = objective.losses.by_class(subset, size)
        # A class that only the slice has must stand for itself.
        factors = masses / np.where(others > 0, others, np.inf)
        if objective.is_mean and objective.reads_all:  # a mean over all rows needs only the sums by class
            excess = (losses * (others > 0) - factors * other_losses).sum() / masses.sum()
            return value + self._metric.better * float(excess)
        return self._figure(subset._replace(factors=np.array([factors, others == 0])), name, None).value


def _is_explained(gap: float, left: float, error: float) -> bool:
    """Whether what an adjustment leaves of a gap is small, or may be chance."""
    return left < max(LEFT_OVER * abs(gap), 2 * error)
