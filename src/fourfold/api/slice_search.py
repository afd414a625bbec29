"""Runs a search for slices, and measures what it finds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Report
from fourfold.analysis.reporting import report_of
from fourfold.analysis.weak_slices import Detectable, SearchReport, WeakSlice, reason_for, shown_metrics
from fourfold.api.studies import call_own
from fourfold.arrays import Array
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.reading import read_answers
from fourfold.measure.memory.study import study_part
from fourfold.measure.search.columns import SearchedRows
from fourfold.measure.search.greedy import GreedySearch, Rule
from fourfold.measure.search.losses import objective_of, only, true_classes
from fourfold.options import Options
from fourfold.uncertainty.paired import two_sided_p
from fourfold.uncertainty.proportions import z_score
from fourfold.uncertainty.scan import METHOD, above_rest, above_zero, detectable
from fourfold.uncertainty.unpaired import Bounded, mover
from fourfold.wording import slice_notes

SHARES = (0.01, 0.1)  # the sizes of slice for which a report says what it could have missed


class SliceSearch:
    def __init__(self, rows: SearchedRows, metric: str | None, options: Options) -> None:
        inputs, self._rows, self._options = rows.inputs, rows, options
        answers = read_answers(inputs, options)
        self._models = dict(zip((model.name for model in inputs.models), answers, strict=True))
        self._is_paired = len(answers) > 1
        has_decisions = options.threshold is not None or any(m.predicted is not None for m in inputs.models)
        self._objective = objective = objective_of(answers, metric, has_decisions)
        self._metric, has_scores = (
            objective.metric,
            all("roc_auc" in m.plan.selection.metrics for m in answers),
        )
        self._shown = shown_metrics(answers[0].plan.kind, objective.metric, has_scores)
        confirm = None if objective.is_mean else self._is_borne_out
        self._search = GreedySearch(
            rows.features, objective.losses, objective.counted, options.level, self._is_paired, confirm
        )

    def report(self, limit: int) -> SearchReport:
        rows, search, objective = self._rows, self._search, self._objective
        found: list[WeakSlice] = []
        has_more = False
        for rule in search.rules(rounds=3 * limit + 5):
            if (difference := self._difference(rule)) is not None:
                if has_more := len(found) == limit:
                    break
                found.append(self._measured(rule, difference))
        whole = self._report_on(None, self._shown, self._options.level)
        counts_errors = objective.losses.are_counts and rows.inputs.sampling.weights is None
        gaps = [detectable(search.whole, share, search.strict_level(2)) for share in SHARES]
        notes = [*rows.inputs.notes, *map(str, slice_notes.skipped_columns(rows.skipped))]
        notes += [str(slice_notes.answered_rows_only())] * (rows.inputs.asked is not None)
        notes += [str(slice_notes.more_slices(limit))] * has_more
        notes += [str(slice_notes.allowance(self._options.level))] * bool(found)
        notes.append(str(slice_notes.could_miss(self._metric.name, dict(zip(SHARES, gaps, strict=True)))))
        return SearchReport(
            replace(whole, provenance=rows.inputs.provenance),
            self._metric,
            objective.is_mean,
            search.whole.mass if counts_errors else math.nan,
            [feature.name for feature in rows.features],
            rows.skipped,
            sum(search.tests),
            sorted(found, key=lambda each: -each.cost),
            [*map(Detectable, SHARES, gaps)],
            notes,
        )

    def _report_on(
        self,
        marked: Array | None,
        names: Sequence[str] | None,
        level: float | None,
        models: dict[str, Answers] | None = None,
    ) -> Report:
        """On the marked rows and the named metrics, or all. Without a level there are no intervals."""
        models = models or self._models
        models = models if names is None else {key: only(model, names) for key, model in models.items()}
        options = replace(self._options, level=level) if level else replace(self._options, interval=None)
        rows = None if marked is None else np.flatnonzero(marked)
        inputs = self._rows.inputs if names is None else None
        return report_of(study_part(models, rows, options, call_own, inputs), options)

    def _by_metric(self, inside: Array, outside: Array, level: float) -> tuple[Difference, Difference]:
        """The difference from the rest, or from the baseline; and how far it is from that in the rest."""
        name = self._metric.name

        def figure(marked: Array) -> Estimate | Difference:
            whole = self._report_on(marked, [name], level).whole
            if self._is_paired:
                return next(iter(whole.differences.values()))[name]
            return whole.models[""].estimates[name]

        own, rest = figure(inside), figure(outside)
        value, low, high = mover(*(Bounded(*np.array([e.value, e.low, e.high])) for e in (own, rest)))
        gap = Difference(float(value), float(low), float(high))
        return own if isinstance(own, Difference) else gap, gap

    def _is_worse(self, found: Difference) -> bool:
        return self._metric.better * found.low < 0 and self._metric.better * found.high < 0

    def _is_borne_out(self, inside: Array, outside: Array, level: float) -> bool:
        return bool(outside.any()) and all(map(self._is_worse, self._by_metric(inside, outside, level)))

    def _difference(self, rule: Rule) -> Difference | None:
        """With the whole of the rest, and not only what earlier slices left of it. None if that is not clear."""
        search, objective = self._search, self._objective
        marked, level = search.rows_of(rule), search.strict_level(len(rule))
        if objective.is_mean:
            inside = objective.losses.sums(marked & objective.counted)
            contrast = (
                above_zero(inside) if self._is_paired else above_rest(inside, search.whole.without(inside))
            )
            sign, p_value = -self._metric.better, contrast.p_value
            low, high = sorted(sign * each for each in contrast.limits(level))
            found = Difference(sign * contrast.value, low, high)
        else:
            found = self._by_metric(marked, ~marked, level)[0]
            reach = found.high - found.value if found.value < 0 else found.value - found.low
            p_value = two_sided_p(found.value / reach * z_score(level)) if reach > 0 else math.nan
        corrected = min(p_value * search.correction(len(rule)), 1.0)
        found = replace(found, p_value=corrected, method=METHOD, raw_p_value=p_value)
        return found if self._is_worse(found) else None

    def _measured(self, rule: Rule, difference: Difference) -> WeakSlice:
        features, name, objective = self._rows.features, self._metric.name, self._objective
        where = {
            features[run.feature].name: features[run.feature].extent(run.start, run.stop) for run in rule
        }
        marked = self._search.rows_of(rule)
        report = self._report_on(marked, None, self._options.level)
        others = self._report_on(~marked, self._shown, None).whole.models
        rest = {key: {n: each.value for n, each in model.estimates.items()} for key, model in others.items()}
        *baseline, own = (model.estimates[name].value for model in report.whole.models.values())
        # The search rounds the losses, and the report must not.
        shift = own - (baseline[0] if baseline else rest[""][name]) - difference.value
        difference = replace(
            difference,
            value=difference.value + shift,
            low=difference.low + shift,
            high=difference.high + shift,
        )
        share = objective.losses.sums(marked & objective.counted).mass / self._search.whole.mass
        found = WeakSlice(where, report, rest, share, difference)
        if self._is_paired:
            return found
        found = found._replace(at_own_mix=self._at_mix_of(marked))
        error = (difference.high - difference.low) / 2 / z_score(self._search.strict_level(len(rule)))
        return found._replace(reason=reason_for(self._metric, found, error))

    def _at_mix_of(self, marked: Array) -> float:
        """The metric of the other rows, with their classes reweighted to the shares that the marked rows have."""
        model, name = self._models[""], self._metric.name
        if (classes := true_classes(model)) is None:
            return math.nan
        sampling, size = model.sampling, int(classes.max()) + 1
        masses = sampling.masses
        own, rest = (
            np.bincount(classes[m], None if masses is None else masses[m], size) for m in (marked, ~marked)
        )
        # A class that only the slice has must stand for itself.
        factors = np.where(rest > 0, own / np.where(rest > 0, rest, 1), 1)
        kept = np.where(marked, (rest == 0)[classes], (own > 0)[classes])
        weights = factors[classes] if sampling.weights is None else factors[classes] * sampling.weights
        reweighted = replace(
            model, sampling=sampling._replace(weights=weights, clusters=None, cluster_names=None)
        )
        return self._report_on(kept, [name], None, {"": reweighted}).whole.models[""].estimates[name].value
