"""Runs a search for slices, measures what it finds, and says why each is worse."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fourfold.analysis.differences import gap_between
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Report, report_of
from fourfold.arrays import Array
from fourfold.errors import listed, option
from fourfold.inputs.features import Extent
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.reading import read_answers
from fourfold.measure.memory.record import record_part
from fourfold.measure.search.columns import SearchInput
from fourfold.measure.search.greedy import GreedySearch, Rule
from fourfold.measure.search.losses import (
    Objective,
    Surprises,
    excess_within_classes,
    objectives_of,
    only,
    surprises_of,
    true_classes,
    with_calibration,
)
from fourfold.metrics.calibration import oe_ratio
from fourfold.metrics.catalog import WATCHED
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.uncertainty.differences import two_sided_p
from fourfold.uncertainty.limits import z_score
from fourfold.uncertainty.scan import METHOD, RowLosses, above_rest, above_zero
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


class Subsets:
    """Each is given as a mask."""

    def __init__(self, inputs: Inputs, options: Options) -> None:
        self._inputs, self._options = inputs, options
        names = (model.name for model in inputs.models)
        self.models = dict(zip(names, map(with_calibration, read_answers(inputs, options)), strict=True))

    def full_report(self, marked: Array) -> Report:
        """What `evaluate` or `compare` would say."""
        record = record_part(self.models, rows := np.flatnonzero(marked), self._options, self._inputs)
        wrong = {name: kept._replace(rows=rows[kept.rows]) for name, kept in (record.wrong or {}).items()}
        report = report_of(record._replace(wrong=wrong), self._options)
        return replace(report, source=report.source and report.source._replace(rows=len(marked)))

    def report(
        self,
        marked: Array | None,
        metrics: Sequence[str],
        level: float | None = None,
        models: dict[str, Answers] | None = None,
    ) -> Report:
        """Without a level there are no intervals."""
        models = {name: only(model, metrics) for name, model in (models or self.models).items()}
        options = replace(self._options, level=level) if level else replace(self._options, interval=None)
        rows = None if marked is None else np.flatnonzero(marked)
        return report_of(record_part(models, rows, options, None), options)

    def values(self, marked: Array, metrics: Sequence[str]) -> dict[str, dict[str, float]]:
        """By model and metric."""
        models = self.report(marked, metrics).whole.models
        return {
            key: {name: each.value for name, each in own.estimates.items()} for key, own in models.items()
        }

    def figure(self, marked: Array, metric: str, level: float) -> Estimate | Difference:
        """The one model's metric, or the challenger's minus the baseline's."""
        whole = self.report(marked, [metric], level).whole
        return whole.figures_of([*whole.models][-1])[metric]

    def at_mix_of(self, marked: Array, classes: Array, metric: str) -> float:
        """The metric of the other rows, with their classes reweighted to the shares that the marked rows have."""
        model = self.models[""]
        sampling, size, masses = model.sampling, int(classes.max()) + 1, model.sampling.masses
        own, rest = (
            np.bincount(classes[each], None if masses is None else masses[each], size)
            for each in (marked, ~marked)
        )
        # A class that only the slice has must stand for itself.
        factors = np.where(rest > 0, own / np.where(rest > 0, rest, 1), 1)
        kept = np.where(marked, (rest == 0)[classes], (own > 0)[classes])
        weights = factors[classes] if sampling.weights is None else factors[classes] * sampling.weights
        sampling = sampling.unclustered()._replace(weights=weights)
        report = self.report(kept, [metric], models={"": replace(model, sampling=sampling)})
        return report.first_model.estimates[metric].value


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


def search_report(rows: SearchInput, metric: str | None, options: Options, limit: int) -> SearchReport:
    """The probabilities may be too high or too low, so `oe_ratio` takes a search for each."""
    subsets = Subsets(rows.inputs, options)
    has_decisions = options.threshold is not None or any(m.predicted is not None for m in rows.inputs.models)
    objectives = objectives_of([*subsets.models.values()], metric, has_decisions)
    searches = [SliceSearch(rows, subsets, each, options.level) for each in objectives]
    found = [(search, each) for search in searches for each in search.found(limit + SPARE)]
    found.sort(key=lambda pair: pair[1].priority)
    slices = [search.measured(each) for search, each in found[:limit]]
    slices.sort(key=lambda each: (not each.defect, -each.cost))
    return searches[0].report(slices, len(found) > limit)


class SliceSearch:
    def __init__(self, rows: SearchInput, subsets: Subsets, objective: Objective, level: float) -> None:
        self._rows, self._level, self._subsets, self._objective = rows, level, subsets, objective
        models = [*subsets.models.values()]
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
        self._search = self._search_of(objective.losses, objective.counted)

    def _search_of(self, losses: RowLosses, counted: Array) -> GreedySearch:
        confirm = None if self._objective.is_mean else self._is_borne_out
        return GreedySearch(self._rows.features, losses, counted, self._level, self._is_paired, confirm)

    @cached_property
    def _surprises(self) -> Surprises | None:
        has_reasons = not (self._is_paired or self._is_sided)
        return surprises_of(self._subsets.models[""], self._objective) if has_reasons else None

    def report(self, slices: list[WeakSlice], has_more: bool) -> SearchReport:
        rows, search, objective = self._rows, self._search, self._objective
        whole = self._subsets.report(None, self._shown, self._level)
        counts_errors = objective.losses.are_counts and rows.inputs.sampling.weights is None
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
        return SearchReport(
            replace(whole, provenance=rows.inputs.provenance),
            self._metric,
            objective.is_mean,
            search.whole.mass if counts_errors else math.nan,
            names,
            rows.skipped,
            sum(search.tests),
            slices,
            gaps,
            notes,
        )

    def found(self, most: int) -> list[ClearSlice]:
        """An expected slice, such as the rows at high risk, would hide all that lies in it. So it is searched again."""
        rows_of, found = self._search.rows_of, list[ClearSlice]()
        for each in islice(self._clear_slices(self._search, most), most):
            if self._is_expected(each):
                each = each._replace(is_expected=True, ranks_poorly=self._ranks_poorly(rows_of(each.rule)))
            alike = (other for other in found if other.is_expected and each.is_expected)
            if not any(_covers(rows_of(each.rule), rows_of(other.rule)) for other in alike):
                found.append(each)
        if self._surprises is None or not (expected := [each.rule for each in found if each.is_expected]):
            return found
        pool = self._objective.counted.copy()
        for each in found:
            pool &= each.is_expected or ~rows_of(each.rule)
        for each in islice(self._clear_slices(self._search_of(self._surprises.losses, pool), most), most):
            marked = rows_of(each.rule)
            repeats = any(
                _covers(marked, rows_of(rule)) and _covers(rows_of(rule), marked) for rule in expected
            )
            if _covers(pool, marked) and not (repeats or self._is_expected(each)):
                found.append(each)
        return found

    def _clear_slices(self, search: GreedySearch, most: int) -> Iterator[ClearSlice]:
        """Those that are worse than all the other rows, and not only than what earlier slices left of them."""
        objective, first = self._objective, self._search
        for rule in search.rules(rounds=2 * most):
            marked, level = first.rows_of(rule), first.strict_level(len(rule))
            inside = objective.losses.sums(marked & objective.counted)
            if objective.is_mean:
                contrast = (
                    above_zero(inside) if self._is_paired else above_rest(inside, first.whole.without(inside))
                )
                sign, p_value = -self._metric.better, contrast.p_value
                low, high = sorted(sign * each for each in contrast.limits(level))
                found = Difference(sign * contrast.value, low, high)
            else:
                found = next(islice(self._by_metric(marked, ~marked, level), self._is_sided, None))
                reach = found.high - found.value if found.value < 0 else found.value - found.low
                p_value = two_sided_p(found.value / reach * z_score(level)) if reach > 0 else math.nan
            if self._is_worse(found):
                corrected = min(p_value * first.correction(len(rule)), 1.0)
                found = replace(found, p_value=corrected, method=METHOD, raw_p_value=p_value)
                yield ClearSlice(rule, inside.mass / first.whole.mass, found)

    def _by_metric(self, inside: Array, outside: Array, level: float) -> Iterator[Difference]:
        """With two models, the change in the slice; or its O:E less 1. Then how far it is from the rows outside."""
        own = self._subsets.figure(inside, self._metric.name, level)
        if isinstance(own, Difference):
            yield own
        elif self._is_sided:
            yield gap_between(own, Estimate(1.0, 1.0, 1.0))
        yield gap_between(own, self._subsets.figure(outside, self._metric.name, level))

    def _is_worse(self, found: Difference) -> bool:
        return self._metric.better * found.low < 0 and self._metric.better * found.high < 0

    def _is_borne_out(self, inside: Array, outside: Array, level: float) -> bool:
        return bool(outside.any()) and all(map(self._is_worse, self._by_metric(inside, outside, level)))

    def _is_expected(self, found: ClearSlice) -> bool:
        if self._surprises is None:
            return False
        inside = self._surprises.losses.sums(self._search.rows_of(found.rule))
        left = above_rest(inside, self._surprises.whole.without(inside))
        return _is_explained(found.difference.value, left.value, left.error)

    def _ranks_poorly(self, marked: Array) -> bool:
        """Whether a slice's AUC is clearly nearer to guessing than to the rest's.

        Less is no fault: rows that share a risk factor are harder to tell apart for any model.
        """
        if "roc_auc" not in self._shown or not (self._surprises and self._surprises.by_scores):
            return False
        rest = self._subsets.values(~marked, ["roc_auc"])[""]["roc_auc"]
        highest = self._subsets.figure(marked, "roc_auc", self._level).high
        return highest - 0.5 < (rest - 0.5) / 2 and highest < rest - SAME_SEPARATION

    def measured(self, clear: ClearSlice) -> WeakSlice:
        rule, share, gap, is_expected, ranks_poorly = clear
        features, name = self._rows.features, self._metric.name
        where = {
            features[run.feature].name: features[run.feature].extent(run.start, run.stop) for run in rule
        }
        report = self._subsets.full_report(marked := self._search.rows_of(rule))
        rest = self._subsets.values(~marked, self._shown)
        *baseline, own = (model.estimates[name].value for model in report.whole.models.values())
        # The search rounds the losses, and the report must not.
        exact = own - (baseline[0] if baseline else rest[""][name])
        gap = replace(gap, value=exact, low=gap.low + exact - gap.value, high=gap.high + exact - gap.value)
        if self._is_paired or self._is_sided:
            return WeakSlice(where, report, rest, share, gap)
        at_own_mix = self._at_mix_of(marked, own)
        reason: Reason = "class mix"
        error = (gap.high - gap.low) / 2 / z_score(self._search.strict_level(len(rule)))
        if not _is_explained(exact, self._metric.better * (at_own_mix - own), error):
            reason = "shifted" if self._is_shifted(report.first_model.estimates, rest[""]) else "harder"
        foreseen = is_expected if self._surprises and self._surprises.by_scores else None
        is_harder = reason == "class mix" if foreseen is None else foreseen
        return WeakSlice(
            where, report, rest, share, gap, at_own_mix, reason, foreseen, ranks_poorly or not is_harder
        )

    def _is_shifted(self, own: Mapping[str, Estimate], rest: Mapping[str, float]) -> bool:
        """Whether recall is clearly traded for specificity, or the reverse, while the classes are as far apart."""
        reads_order_alone = self._metric.of_scores and not self._metric.of_probabilities
        if reads_order_alone or (name := self._separation) not in own.keys() & rest.keys():
            return False
        sides = [(own[each], rest[each]) for each in ("recall", "specificity") if each in rest]
        trades_off = {(found.low > other) - (found.high < other) for found, other in sides} == {1, -1}
        return trades_off and own[name].value > rest[name] - SAME_SEPARATION

    def _at_mix_of(self, marked: Array, own: float) -> float:
        """A mean over all rows needs only the sums by class. Other metrics are measured again."""
        objective, classes = self._objective, true_classes(self._subsets.models[""])
        if classes is None:
            return math.nan
        if not (objective.is_mean and objective.counted.all()):
            return self._subsets.at_mix_of(marked, classes, self._metric.name)
        return own + self._metric.better * excess_within_classes(objective.losses, classes, marked)


def _covers(marked: Array, other: Array) -> bool:
    """Whether it holds most of the other's rows."""
    return bool(2 * np.count_nonzero(marked & other) > np.count_nonzero(other))


def _is_explained(gap: float, left: float, error: float) -> bool:
    """Whether what an adjustment leaves of a gap is small, or may be chance."""
    return left < max(LEFT_OVER * abs(gap), 2 * error)
