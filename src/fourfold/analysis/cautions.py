"""What a reader must be told about one model in one group."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.analysis.estimates import Estimate, EstimateTable
from fourfold.arrays import Array
from fourfold.errors import counted, joined, option, shown, some_classes
from fourfold.measure.plans import MetricPlan, Selection
from fourfold.measure.record import ModelStatistics, QueryCounts
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts, ranks
from fourfold.metrics.calibration import calibration_intercept, calibration_slope, ici, oe_ratio
from fourfold.metrics.counts import FP, TP
from fourfold.metrics.probabilities import calibration_error
from fourfold.metrics.queries import QUERY_METRICS, QueryMetric
from fourfold.summaries.classes.label_tally import LabelTally
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.limits import Confidence
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Tables
from fourfold.wording import notes
from fourfold.wording.numbers import number

# On enough rows any departure is clear. A ratio or a slope this near to 1 is not worth a note.
TOLERATED = 0.9
# A bin with this share of the expected positives, and of the expected negatives, has nearly all that matters.
ONE_BIN = 0.9


class Miscalibration(NamedTuple):
    way: str  # the probabilities are too "high", "low", "extreme" or "timid"
    metric: str  # on which that is clear
    # Its value or, from calibration_error's bins, observed over expected positives or their slope
    figure: float
    distance: float  # of the metric from its right value
    least_distance: float  # that of its nearer limit

    def __str__(self) -> str:
        if self.metric != calibration_error.name:
            ideal = int(self.metric != calibration_intercept.name)
            return f"{self.metric} is {number(self.figure, 2)}, where {ideal} is right"
        if self.way in _MEANINGS:
            return f"they {_MEANINGS[self.way]}"
        return f"there are {number(self.figure, 2)} times as many positives as they expect"


class _Departure(NamedTuple):
    metric: str
    ways: tuple[str, str]  # for a ratio below 1, and above
    figure: Array
    ratio: Array
    ideal: float  # the metric's value where nothing is wrong


_LEVEL, _SPREAD = ("high", "low"), ("extreme", "timid")
_MEANINGS = {"extreme": "lie too near 0 and 1", "timid": "stay too near the average risk"}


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


def plan_notes(plan: MetricPlan) -> list[str]:
    """Those that hold for all the rows, and are not repeated in each slice."""
    tied = (
        f"In {counted(plan.ties, 'row')}, several classes share the top score, and the prediction is the one whose "
        f"label sorts first. With {option('k', 1)}, top_k_accuracy gives each tie its expected credit."
    )
    return [*plan.notes, *[tied] * bool(plan.ties)]


def is_tuned_on(plan: MetricPlan, rows: int, tables: Tables) -> bool:
    """The same table is, to all appearances, of the same rows."""
    tuned = plan.tuned_on
    return bool(tuned and tuned.rows == rows and np.allclose(tuned.shares, tables.shares, rtol=1e-9, atol=0))


def _no_better_than_commonest(accuracy: float, no_skill: float, answer: str) -> str:
    return (
        f"Accuracy ({number(accuracy)}) is no better than always answering the commonest class, {answer} "
        f"({number(no_skill)}). Judge this model by recall, precision or MCC instead."
    )


class Cautions(NamedTuple):
    plan: MetricPlan
    found: ModelStatistics
    group: int
    rows: int
    estimates: Mapping[str, Estimate]
    undefined: Mapping[str, str]  # why, for each metric that is NaN
    clustered: bool
    weighted: bool

    @property
    def _has_intervals(self) -> bool:
        return any(estimate.method for estimate in self.estimates.values())

    def of_binary(self, tables: Tables) -> Iterator[str]:
        if is_tuned_on(self.plan, self.rows, tables):
            yield notes.TUNED_HERE
        if accuracy := self.estimates.get(counts.accuracy.name):
            tp, fp, fn, tn = tables.cells.tolist()
            says_yes = tp + fn > fp + tn
            # Against a constant answer, only the rows answered otherwise can gain or lose.
            gained, lost = (tn, fn) if says_yes else (tp, fp)
            if gained <= lost * (1 + 1e-12):
                label = self.plan.labels[0 if says_yes else 1]
                answer = ("positive" if says_yes else "negative") if label is None else repr(label)
                yield _no_better_than_commonest(accuracy.value, accuracy.no_skill, answer)
        yield from self._of_values()
        sizes = (tables if self.clustered else tables.of_rows).sizes
        sides = {"positive": float(sizes.positives), "negative": float(sizes.negatives)}
        scarce = [
            f"{counted(n, 'cluster')} with {side}s" if self.clustered else counted(n, side)
            for side, size in sides.items()
            if size and (n := round(size)) < FEW_UNITS
        ]
        if scarce and self._has_intervals:
            few = "the equivalent of " * (self.clustered or self.weighted) + joined(scarce)
            yield f"With only {few}, too few for precise results, the intervals are wide and approximate."

    def of_calibration(self, findings: Sequence[Miscalibration]) -> Iterator[str]:
        if findings:
            ways, evidence = joined([f"too {each.way}" for each in findings]), "; ".join(map(str, findings))
            yield f"The probabilities are clearly {ways}: {evidence}. Recalibrate them before reading them as risks."
        if ici.name not in self.estimates and is_in_one_bin(self.found.metrics, self.group):
            yield (
                "calibration_error cannot see much here: nearly all scores fall in one of its ten bins, where errors "
                f"cancel. {option('metrics', ['ici'])} needs no bins."
            )

    def _of_values(self) -> Iterator[str]:
        reasons = {}
        for name, estimate in self.estimates.items():
            if name in self.undefined:
                reasons[name] = f"undefined: {self.undefined[name]}"
            elif math.isinf(estimate.value) and (why := self.plan.selection.metrics[name].infinite_when):
                reasons[name] = f"infinite: {why}"
        for reason, names in notes.by_value(reasons).items():
            yield f"{joined(names)} {'are' if names[1:] else 'is'} {reason}."

    def of_order(self) -> Iterator[str]:
        metric = next((name for name in OF_ORDER if name in self.estimates), None)
        if metric is not None and self.estimates[metric].high < self.estimates[metric].no_skill:
            rows = "a class's own rows tend to rank below the others"
            rows = "relevant rows tend to come last" if self.plan.kind == "query" else rows
            yield f"{metric} is clearly below that of a random order: {rows}."

    def _naming(self, marked: Array, words: str) -> list[str]:
        """A note that names the marked classes, if there are any."""
        classes = [self.plan.classes[place] for place in np.flatnonzero(marked).tolist()]
        return [words.format(some_classes(classes))] if classes else []

    def of_classes(self, tally: ClassTally | None) -> Iterator[str]:
        if tally is not None:
            yield from self._of_answers(tally)
        elif self.found.by_class:
            is_absent = self.found.by_class.supports[self.group] == 0
            yield from self._naming(is_absent, "Left out of the averages, with no true rows: {}.")
        by_row = isinstance(tally, LabelTally) and self.plan.average == "samples" and tally
        if by_row and (empty := int((formulas.support(by_row.row_cells) == 0).sum())):
            yield (
                f"With no true label, {counted(empty, 'row is', 'rows are')} left out of recall and the ranking "
                "metrics. A row with no predicted label either is left out of every average over rows."
            )
        yield from self._of_values()
        if tally is None or not self._has_intervals:
            return
        units = tally.class_units if self.clustered else tally.row_units
        sizes = units(counts.MARGINS[counts.POSITIVES]).round()
        if not self.clustered and (sizes == 1).sum() > max(SUSPECT_CLASSES, self.rows / 2):
            yield "Most rows have a true label that no other row has, as IDs would."
            return
        is_scarce, few = (sizes > 0) & (sizes < FEW_OF_A_CLASS), f"fewer than {FEW_OF_A_CLASS}"
        few = (
            f"the equivalent of {few} independent cases" if self.clustered or self.weighted else f"{few} rows"
        )
        rough = f"{'their' if is_scarce.sum() > 1 else 'its'} figures are rough"
        yield from self._naming(
            is_scarce, f"With {few} of {{}}, {rough}, and so is any average that counts all classes alike."
        )

    def _of_answers(self, tally: ClassTally) -> Iterator[str]:
        cells, whole = tally.cells, tally.mass.item()
        supports, right = formulas.support(cells), cells[:, TP].sum()
        if isinstance(tally, PairTally) and counts.accuracy.name in self.estimates:
            commonest = int(supports.argmax())
            if right <= supports[commonest] * (1 + 1e-12):
                answer = shown(tally.classes[commonest])
                yield _no_better_than_commonest(right / whole, supports[commonest] / whole, answer)
        if invalid := tally.invalid():
            entries = np.unique(tally.placements.entries[tally.placements.labels >= len(tally.classes)])
            mass = tally.masses[entries].sum()
            share = f"{mass / whole * 100:.3g}%"
            rows = f"{share} of the weight" if self.weighted else f"{counted(int(mass), 'row')} ({share})"
            answers = notes.answers(invalid, whole if self.weighted else None)
            yield f"Invalid answers, outside the classes, count as wrong in {rows}: {answers}."
        is_true, is_given = supports > 0, cells[:, TP] + cells[:, FP] > 0
        yield from self._naming(
            ~is_true & ~is_given, "Neither true nor predicted, so left out of every average: {}."
        )
        yield from self._naming(
            ~is_true & is_given,
            "Predicted but never true, so counted as 0 in macro precision and F1, and left out of recall "
            "and the ranking metrics: {}.",
        )
        yield from self._naming(
            is_true & ~is_given, "Never predicted, so counted as 0 in the average of precision: {}."
        )

    def of_queries(self, tally: QueryCounts) -> Iterator[str]:
        queries, empty = tally.queries.item(self.group), tally.empty.item(self.group)
        if any(skipped.item(self.group) < empty for skipped in tally.skipped.values()):
            has = "has no relevant row, and counts" if empty == 1 else "have no relevant row, and count"
            yield f"{empty:,} of {counted(queries, 'query', 'queries')} {has} in the means, as in trec_eval."
        causes = {
            metric.name: f"{skipped:,} of {queries:,} queries, for having {metric.skips}"
            for metric in self.plan.selection.of_type(QueryMetric)
            if 0 < (skipped := tally.skipped[metric.name].item(self.group)) < queries
        }
        for cause, names in notes.by_value(causes).items():
            yield f"{joined(names)} skip{'s' * (len(names) == 1)} {cause}."
        sizes = [round(self._units(name)) for name, estimate in self.estimates.items() if estimate.method]
        if sizes and min(sizes) < FEW_UNITS:
            nouns = ["question"] if self.plan.kind == "outcome" else ["query", "queries"]
            units = counted(min(sizes), *(["cluster"] if self.clustered else nouns))
            yield f"With the equivalent of only {units}, the intervals are wide and approximate."
        yield from self._of_values()

    def _units(self, name: str) -> float:
        return self.found.metrics[name].units.item(self.group)

    def of_methods(self, interval: str | None) -> Iterator[str]:
        """On the bootstrap and DeLong's interval."""
        gaps = {
            name: np.isnan(replicates[self.group]).mean()
            for name in self.estimates
            if (replicates := self.found.metrics[name].replicates) is not None and name not in self.undefined
        }
        if unfit := [name for name in gaps if self.estimates[name].method != "bootstrap"]:
            yield (
                f"For {joined(unfit)}, these rows have too few mistakes, clusters or rows of a class to be "
                "resampled. The default interval is given in place of the bootstrap's, if there is one."
            )
        if frequent := [name for name, share in gaps.items() if share > 0.01 and name not in unfit]:
            most = max(gaps[name] for name in frequent)
            yield f"Up to {most:.0%} of the bootstrap replicates leave {joined(frequent)} undefined, and are left out."
        by_delong = [
            name for name in self.plan.selection.main if self.estimates[name].method == interval == "delong"
        ]
        if any(self._units(name) < FEW_UNITS - 0.5 for name in by_delong):
            yield "On so small a sample, DeLong's intervals are often too narrow. The default intervals are safer."
