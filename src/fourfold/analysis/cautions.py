"""Finds what a reader must be told about one model in one group. `wording/notes.py` has the words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.analysis.estimates import Estimate, EstimateTable
from fourfold.arrays import Array, Label
from fourfold.errors import shown
from fourfold.measure.plans import MetricPlan, Selection
from fourfold.measure.record import ModelStatistics, QueryCounts
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts, ranks
from fourfold.metrics.calibration import ici, oe_ratio
from fourfold.metrics.counts import FP, TP
from fourfold.metrics.probabilities import (
    calibration_error,
    calibration_intercept,
    calibration_slope,
)
from fourfold.metrics.queries import QUERY_METRICS, QueryMetric
from fourfold.summaries.classes.label_tally import LabelTally
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.proportions import Confidence
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Tables
from fourfold.wording import notes
from fourfold.wording.notes import Miscalibration, Note

# On enough rows any departure is clear. A ratio or a slope this near to 1 is not worth a note.
TOLERATED = 0.9
# A bin with this share of the expected positives, and of the expected negatives, has nearly all that matters.
ONE_BIN = 0.9


class _Departure(NamedTuple):
    metric: str
    ways: tuple[str, str]  # for a ratio below 1, and above
    figure: Array
    ratio: Array
    ideal: float  # the metric's value where nothing is wrong


_LEVEL, _SPREAD = ("high", "low"), ("extreme", "timid")


def _departures(found: Mapping[str, Statistic]) -> Iterator[_Departure]:
    """One test of the level and one of the spread. A metric made for it is keener than the bins."""
    bins = found[calibration_error.name].detail if calibration_error.name in found else None
    if bins is not None:
        mass, observed, expected = bins.swapaxes(0, 1)
        positives, forecast = observed.sum(axis=-1), expected.sum(axis=-1)
        is_level = 2 * np.abs(positives - forecast) >= found[calibration_error.name].value
        offsets = np.where(mass > 0, expected / mass - forecast[:, None], 0)
    if own := found.get(calibration_intercept.name):
        yield _Departure(calibration_intercept.name, _LEVEL, own.value, np.exp(own.value), 0)
    elif own := found.get(oe_ratio.name):
        yield _Departure(oe_ratio.name, _LEVEL, own.value, own.value, 1)
    elif bins is not None:
        odds = positives * (1 - forecast) / (forecast * (1 - positives))
        yield _Departure(calibration_error.name, _LEVEL, positives / forecast, np.where(is_level, odds, 1), 0)
    if own := found.get(calibration_slope.name):
        yield _Departure(calibration_slope.name, _SPREAD, own.value, own.value, 1)
    elif bins is not None:
        slope = (offsets * observed).sum(axis=-1) / (offsets * expected).sum(axis=-1)
        yield _Departure(calibration_error.name, _SPREAD, slope, np.where(is_level, 1, slope), 0)


def miscalibrated(
    selection: Selection, found: Mapping[str, Statistic], table: EstimateTable, confidence: Confidence | None
) -> dict[int, list[Miscalibration]]:
    """By group, where probabilities are clearly too high, too low, too extreme or too timid.

    The tests use the metrics that were measured, with Bonferroni's correction over those and the groups.
    """
    findings: dict[int, list[Miscalibration]] = {}
    names = {each.name for each in (calibration_error, calibration_intercept, calibration_slope, oe_ratio)}
    tested = {name: metric for name, metric in selection.metrics.items() if name in names}
    if confidence is None or (tested.keys() <= {calibration_error.name} and not _any_gap(table)):
        return findings
    with np.errstate(all="ignore"):
        departures = list(_departures(found))
    tests = table.values.shape[1] * len({each.metric for each in departures})
    stricter = Confidence(1 - (1 - confidence.level) / tests)
    is_same = tests == 1 and not confidence.published
    strict = table if is_same else EstimateTable(tested, found, None, stricter)
    for each in departures:
        # A slope below 0 is of scores that are reversed, which has a note of its own.
        is_far = ((each.ratio >= 0) & (each.ratio < TOLERATED)) | (each.ratio > 1 / TOLERATED)
        row = strict.names.index(each.metric)
        least = np.maximum(strict.lows[row] - each.ideal, each.ideal - strict.highs[row])
        for group in np.flatnonzero(is_far & (least > 0)).tolist():
            way = each.ways[int(each.ratio[group] > 1)]
            distance = abs(strict.values.item(row, group) - each.ideal)
            finding = Miscalibration(way, each.metric, each.figure.item(group), distance, least.item(group))
            findings.setdefault(group, []).append(finding)
    return findings


def _any_gap(table: EstimateTable) -> bool:
    """Where the binned error is all there is, this spares most reports the rest."""
    name = calibration_error.name
    return name in table.names and not (table.lows[table.names.index(name)] == 0).all()


def is_in_one_bin(found: Mapping[str, Statistic], group: int) -> bool:
    """Whether the binned error was measured, and could see next to nothing."""
    if calibration_error.name not in found or (bins := found[calibration_error.name].detail) is None:
        return False
    mass, _, expected = bins[group].tolist()
    fullest = mass.index(max(mass))
    positives = sum(expected)
    return bool(
        0 < ONE_BIN * positives <= expected[fullest]
        and 0 < ONE_BIN * (1 - positives) <= mass[fullest] - expected[fullest]
    )


FEW_UNITS, FEW_OF_A_CLASS = 30, 10
# Past this many classes, mostly of one row each, the labels look like IDs.
SUSPECT_CLASSES = 100
# The first of these that was measured tells whether the scores run the wrong way.
OF_ORDER = [
    metric.name for metric in (ranks.roc_auc, ranks.gini, ranks.average_precision, *QUERY_METRICS.values())
]


def plan_notes(plan: MetricPlan) -> list[Note]:
    """Those that hold for all the rows, and are not repeated in each slice."""
    return [*plan.notes, *([notes.tied_top(plan.ties)] if plan.ties else [])]


def is_tuned_on(plan: MetricPlan, rows: int, tables: Tables) -> bool:
    """The same table is, to all appearances, of the same rows."""
    tuned = plan.tuned_on
    return bool(tuned and tuned.rows == rows and np.allclose(tuned.shares, tables.shares, rtol=1e-9, atol=0))


class Cautions(NamedTuple):
    plan: MetricPlan
    found: ModelStatistics
    group: int
    rows: int
    estimates: Mapping[str, Estimate]
    undefined: Mapping[str, str]  # why, for each metric that is NaN
    clustered: bool
    weighted: bool
    is_slice: bool

    @property
    def _has_intervals(self) -> bool:
        return any(estimate.method for estimate in self.estimates.values())

    def of_binary(self, tables: Tables) -> Iterator[Note]:
        if is_tuned_on(self.plan, self.rows, tables):
            yield notes.tuned_here()
        if accuracy := self.estimates.get(counts.accuracy.name):
            tp, fp, fn, tn = tables.cells.tolist()
            says_yes = tp + fn > fp + tn
            # Against a constant answer, only the rows answered otherwise can gain or lose.
            gained, lost = (tn, fn) if says_yes else (tp, fp)
            if gained <= lost * (1 + 1e-12):
                label = self.plan.labels[0 if says_yes else 1]
                answer = ("positive" if says_yes else "negative") if label is None else repr(label)
                yield notes.no_better_than_commonest(accuracy.value, accuracy.no_skill, answer)
        yield from self._of_values()
        sizes = (tables if self.clustered else tables.of_rows).sizes
        sides = {"positive": float(sizes.positives), "negative": float(sizes.negatives)}
        scarce = {side: round(size) for side, size in sides.items() if size and round(size) < FEW_UNITS}
        if scarce and self._has_intervals:
            yield notes.few_cases(scarce, self.clustered, self.weighted)

    def of_calibration(self, findings: Sequence[Miscalibration]) -> Iterator[Note]:
        if findings:
            yield notes.miscalibrated(findings)
        if ici.name not in self.estimates and is_in_one_bin(self.found.metrics, self.group):
            yield notes.one_bin()

    def _of_values(self) -> Iterator[Note]:
        names_by_reason: dict[tuple[bool, str], list[str]] = {}
        for name, estimate in self.estimates.items():
            if name in self.undefined:
                names_by_reason.setdefault((True, self.undefined[name]), []).append(name)
            elif math.isinf(estimate.value) and (why := self.plan.selection.metrics[name].infinite_when):
                names_by_reason[False, why] = [name]
        yield from (notes.not_finite(names, *reason) for reason, names in names_by_reason.items())

    def of_order(self) -> Iterator[Note]:
        metric = next((name for name in OF_ORDER if name in self.estimates), None)
        if metric is not None and self.estimates[metric].high < self.estimates[metric].no_skill:
            yield notes.below_chance(metric, self.plan.kind == "query")

    def _classes(self, marked: Array) -> list[Label]:
        return [self.plan.classes[place] for place in np.flatnonzero(marked).tolist()]

    def of_classes(self, tally: ClassTally | None) -> Iterator[Note]:
        if tally is not None:
            yield from self._of_answers(tally)
        elif self.found.by_class and (absent := self._classes(self.found.by_class.supports[self.group] == 0)):
            yield notes.never_true(absent)
        by_row = isinstance(tally, LabelTally) and self.plan.average == "samples" and tally
        if by_row and (empty := int((formulas.support(by_row.row_cells) == 0).sum())):
            yield notes.unlabelled_rows(empty)
        yield from self._of_values()
        if tally is not None and self._has_intervals:
            sizes = (tally.class_units if self.clustered else tally.row_units)(
                counts.MARGINS[counts.POSITIVES]
            ).round()
            if not self.clustered and (sizes == 1).sum() > max(SUSPECT_CLASSES, self.rows / 2):
                yield notes.labels_like_ids()
            elif scarce := self._classes((sizes > 0) & (sizes < FEW_OF_A_CLASS)):
                yield notes.scarce_classes(scarce, FEW_OF_A_CLASS, self.clustered, self.weighted)

    def _of_answers(self, tally: ClassTally) -> Iterator[Note]:
        cells, whole = tally.cells, tally.mass.item()
        supports, right = formulas.support(cells), cells[:, TP].sum()
        if isinstance(tally, PairTally) and counts.accuracy.name in self.estimates:
            commonest = int(supports.argmax())
            if right <= supports[commonest] * (1 + 1e-12):
                answer = shown(tally.classes[commonest])
                yield notes.no_better_than_commonest(right / whole, supports[commonest] / whole, answer)
        if invalid := tally.invalid():
            entries = np.unique(tally.placements.entries[tally.placements.labels >= len(tally.classes)])
            yield notes.invalid_answers(invalid, tally.masses[entries].sum(), whole, self.weighted)
        is_true, is_given = supports > 0, cells[:, TP] + cells[:, FP] > 0
        if classes := self._classes(~is_true & ~is_given):
            yield notes.never_seen(classes)
        if classes := self._classes(~is_true & is_given):
            yield notes.only_predicted(classes)
        if classes := self._classes(is_true & ~is_given):
            yield notes.never_predicted(classes)

    def of_queries(self, counted: QueryCounts) -> Iterator[Note]:
        queries = counted.queries.item(self.group)
        names_by_cause: dict[tuple[int, str], list[str]] = {}
        for metric in self.plan.selection.of_type(QueryMetric):
            if 0 < (skipped := counted.skipped[metric.name].item(self.group)) < queries:
                names_by_cause.setdefault((skipped, metric.skips), []).append(metric.name)
        empty = counted.empty.item(self.group)
        if any(skipped.item(self.group) < empty for skipped in counted.skipped.values()):
            yield notes.empty_queries(empty, queries)
        for (skipped, having), names in names_by_cause.items():
            yield notes.skipped_queries(names, skipped, queries, having)
        sizes = [round(self._units(name)) for name, estimate in self.estimates.items() if estimate.method]
        if sizes and min(sizes) < FEW_UNITS:
            yield notes.few_queries(min(sizes), self.clustered, self.plan.kind == "outcome")
        yield from self._of_values()

    def _units(self, name: str) -> float:
        return self.found.metrics[name].units.item(self.group)

    def of_methods(self, interval: str | None) -> Iterator[Note]:
        """On the bootstrap and DeLong's interval."""
        gaps = {
            name: np.isnan(replicates[self.group]).mean()
            for name in self.estimates
            if (replicates := self.found.metrics[name].replicates) is not None and name not in self.undefined
        }
        if unfit := [name for name in gaps if self.estimates[name].method != "bootstrap"]:
            yield notes.not_bootstrapped(unfit)
        if frequent := [name for name, share in gaps.items() if share > 0.01 and name not in unfit]:
            yield notes.undefined_replicates(frequent, max(gaps[name] for name in frequent))
        by_delong = [
            name for name in self.plan.selection.main if self.estimates[name].method == interval == "delong"
        ]
        if any(self._units(name) < FEW_UNITS - 0.5 for name in by_delong):
            yield notes.delong_on_few()
