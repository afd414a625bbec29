"""One model's part of a report: its estimates, its counts or table of classes, and its notes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from typing import TypeAlias

import numpy as np

from fourfold.analysis.cautions import Cautions, miscalibrated, plan_notes
from fourfold.analysis.estimates import Estimate, EstimateTable
from fourfold.analysis.report import (
    BinaryDetails,
    Cells,
    ClassDetails,
    ClassRow,
    ConfusedPair,
    ConfusionMatrix,
    Details,
    QueryDetails,
)
from fourfold.analysis.trainings import RowsPart, averaged_estimate, level_for_folds, training_notes_of
from fourfold.arrays import Array, combined, of_group, stacked
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import (
    ClassStatistics,
    OverTrainings,
    QueryCounts,
    Statistics,
    Variation,
)
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts
from fourfold.metrics.catalog import HEADLINE, SCORE_METRICS
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import ALIASES, Metric
from fourfold.metrics.own import Own
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.differences import Paired
from fourfold.uncertainty.proportions import Confidence, is_single
from fourfold.uncertainty.statistic import Statistic, table_statistics, with_unknown, with_weights
from fourfold.uncertainty.tables import Tables
from fourfold.uncertainty.trainings import TrainingSpread
from fourfold.wording.notes import Miscalibration, Note, quotable

MOST_IN_MATRIX = 100
MOST_CONFUSED = 20
MOST_INVALID = 100
Settled: TypeAlias = Callable[[dict[str, Statistic]], dict[str, Statistic]]


def binary_details(plan: MetricPlan, cells: Array) -> BinaryDetails:
    table = Cells(*cells.tolist())
    shown = table if plan.has_predictions else None
    return BinaryDetails(
        *plan.labels, table.tp + table.fn, table.fp + table.tn, plan.threshold, shown, plan.score_type
    )


def query_details(plan: MetricPlan, found: QueryCounts, group: int) -> QueryDetails:
    # A metric with its k in its name needs no heading to say it.
    with_k = (m for m in plan.selection.metrics.values() if m.parameter and m.parameter.name == "k")
    k = next((m.argument for m in with_k if not m.has_argument_in_name), None)
    return QueryDetails(
        found.queries.item(group), {name: n.item(group) for name, n in found.skipped.items()}, k
    )


def class_details(
    plan: MetricPlan,
    tally: ClassTally | None,
    scores: ClassStatistics | None,
    confidence: Confidence | None,
    is_slice: bool,
    settled: Settled,
) -> ClassDetails:
    """Of one group. A slice lists only the classes that it has, and the intervals are always by formula."""
    rows = _per_class(plan, tally, scores, confidence, is_slice, settled)
    matrix, pairs = None, []
    if isinstance(tally, PairTally):
        pairs = [ConfusedPair(*pair) for pair in tally.most_confused(MOST_CONFUSED)]
        if len(classes := [row.label for row in rows]) <= MOST_IN_MATRIX:
            cells = tally.matrix(classes)
            matrix = ConfusionMatrix(classes, cells[:, :-1].tolist(), cells[:, -1].tolist())
    invalid = dict(islice(quotable(tally.invalid()).items(), MOST_INVALID)) if tally else {}
    averages = _averages(tally, confidence, settled) if tally else {}
    return ClassDetails(plan.average, rows, averages, invalid, matrix, pairs, plan.threshold)


def _averages(
    tally: ClassTally, confidence: Confidence | None, settled: Settled
) -> dict[str, dict[str, Estimate]]:
    found = stacked([{m.name: tally.statistic(m, average) for m in HEADLINE} for average in tally.averages])
    table = EstimateTable({metric.name: metric for metric in HEADLINE}, settled(found), None, confidence)
    return {average: table.of_group(number) for number, average in enumerate(tally.averages)}


def _per_class(
    plan: MetricPlan,
    tally: ClassTally | None,
    scores: ClassStatistics | None,
    confidence: Confidence | None,
    is_slice: bool,
    settled: Settled,
) -> list[ClassRow]:
    if tally is not None:
        supports, occurs = formulas.support(tally.cells), formulas.occurring(tally.cells)
    else:
        assert scores is not None
        supports, occurs = scores.supports, scores.supports > 0
    kept = np.flatnonzero(occurs | (not is_slice))
    # A loss of one label is no news beside its precision and recall, but the areas under its curves are.
    metrics = {
        n: m
        for n, m in SCORE_METRICS.items()
        if scores and n in scores.metrics and not (m.of_probabilities or m.parameter)
    }
    statistics = combined([scores.metrics], lambda arrays: arrays[0][kept]) if scores else {}
    shown: dict[str, Metric] = {**metrics}
    tables = None
    if tally is not None and len(kept):
        asked = [
            m
            for m in plan.selection.of_type(CountMetric)
            if m.parameter is counts.BETA or m.name in ALIASES or isinstance(m, Own)
        ]
        counted = [
            m.variant(family=counts.family_of(m.among))
            for m in (*HEADLINE, *asked)
            if isinstance(m, CountMetric)
        ]
        tables = tally.class_tables.at(kept)
        statistics |= table_statistics(
            counted, tables, tables.sizes, within=of_group(tally.within_strata, kept)
        )
        shown = {**{metric.name: metric for metric in counted}, **metrics}
    table = EstimateTable(shown, settled(statistics), tables, confidence) if shown and len(kept) else None
    return [
        ClassRow(
            plan.classes[place],
            supports.item(place),
            None if tally is None else Cells(*tally.cells[place].tolist()),
            table.of_group(number) if table else {},
            plan.label_thresholds[place] if plan.label_thresholds else None,
        )
        for number, place in enumerate(kept.tolist())
    ]


class Setting:
    """What holds for every model and group of a report."""

    def __init__(self, level: float, interval: str | None, clustered: bool, weighted: bool) -> None:
        self.level, self.interval, self.clustered, self.weighted = level, interval, clustered, weighted
        self.confidence = None if interval is None else Confidence(level, interval)


class ModelAnalysis:
    """One model in all the groups of a record."""

    def __init__(
        self,
        plan: MetricPlan,
        record: Statistics,
        number: int,
        setting: Setting,
        of_slices: bool,
        baseline: ModelAnalysis | None,
        unknown: tuple[float, float | None],
    ) -> None:
        """The model has the place `number` in the record. `unknown` is as `Labelling.unknown_to` gives it."""
        self.plan, self.number, self.setting, self.of_slices, self._baseline = (
            plan,
            number,
            setting,
            of_slices,
            baseline,
        )
        self.rows, self.weights, self.trainings = record.rows, record.weights, record.trainings
        self._paired, self._unknown = dict[str, Paired](), unknown
        found = record.models[number]
        self.found = found._replace(metrics=self.settled(found.metrics, tables=found.tables))
        self.table = EstimateTable(
            plan.selection.metrics, self.found.metrics, found.tables, setting.confidence
        )

    def settled(
        self, found: dict[str, Statistic], group: int | slice = slice(None), tables: Tables | None = None
    ) -> dict[str, Statistic]:
        """With what only a whole group shows: the range of its weights, and whether a slice is one cluster."""
        if self.weights is not None:
            metrics = [*self.plan.selection.metrics.values()]
            found = with_weights(metrics, found, of_group(self.weights, group), tables, self.plan.labels[0])
            if self._unknown[0]:
                # Those of single classes that were not asked for all run from 0 to 1.
                defined, own = self.plan.selection.metrics, of_group(self.weights, group)
                found = {
                    name: with_unknown(defined.get(name, HEADLINE[0]), each, *self._unknown, own, tables)
                    for name, each in found.items()
                }
        if self.of_slices and self.setting.clustered and not self.trainings:
            found = {name: each.within_lone_clusters() for name, each in found.items()}
        return found

    @cached_property
    def miscalibrated(self) -> dict[int, list[Miscalibration]]:
        """By group."""
        if self.plan.kind != "binary":
            return {}
        return miscalibrated(self.plan.selection, self.found.metrics, self.table, self.setting.confidence)

    def is_one_cluster(self, group: int) -> bool:
        found = (each.clustering for each in self.found.metrics.values())
        return any(own is not None and is_single(own.number.item(group)) for own in found)

    def paired(self, name: str) -> Paired | None:
        """How a metric's difference from the baseline varies in each group, if that was measured."""
        if (
            name not in self._paired
            and self._baseline
            and name in self.found.changes.keys() & self._baseline.found.metrics
        ):
            statistics = self._baseline.found.metrics[name], self.found.metrics[name]
            self._paired[name] = Paired.of(
                self.plan.selection.metrics[name], self.found.changes[name], *statistics
            )
        return self._paired.get(name)

    def rows_part(self, name: str, group: int) -> RowsPart:
        own, setting = self.found.metrics[name].clustering, self.setting
        return RowsPart(
            setting.level,
            math.inf if own is None else own.freedom.item(group),
            setting.interval == "published",
        )

    def estimates(self, group: int) -> dict[str, Estimate]:
        pooled, metrics = self.table.of_group(group), self.plan.selection.metrics
        if self.trainings is None:
            return pooled
        found = self.trainings[group].models[self.number]
        return {
            name: averaged_estimate(metrics[name], each, found[name], self.rows_part(name, group))
            for name, each in pooled.items()
        }


class ModelInGroup:
    """A `ModelReport`."""

    def __init__(self, model: ModelAnalysis, group: int) -> None:
        self.model, self.group = model, group

    @property
    def rows(self) -> int:
        return self.model.rows.item(self.group)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return self.model.estimates(self.group)

    @cached_property
    def summaries(self) -> Summaries:
        found, weights = self.model.found.summaries_of(self.group), of_group(self.model.weights, self.group)
        return found._replace(set_aside=found.set_aside._replace(weights=weights))

    @property
    def variation(self) -> Variation:
        model, at = self.model, slice(self.group, self.group + 1)
        paired = {name: own for name in model.plan.selection.metrics if (own := model.paired(name))}
        metrics, paired, tables = of_group((model.found.metrics, paired, model.found.tables), at)

        def of_runs(models: Sequence[dict[str, OverTrainings]]) -> dict[str, TrainingSpread]:
            own = models[model.number] if models else {}
            return {name: each.spread for name, each in own.items() if not each.spread.folds}

        over = model.trainings[self.group] if model.trainings else None
        runs, paired_runs = (of_runs(over.models), of_runs(over.paired)) if over else ({}, {})
        setting = model.setting
        return Variation(
            metrics, paired, tables, runs, paired_runs, setting.weighted, setting.interval is not None
        )

    @property
    def _tables(self) -> Tables | None:
        tables = self.model.found.tables
        return tables and tables.at(self.group)

    @property
    def _tally(self) -> ClassTally | None:
        if self.model.found.tables is not None:
            return None
        return tally if isinstance(tally := self.summaries.confusion, ClassTally) else None

    @cached_property
    def undefined(self) -> dict[str, str]:
        names = [name for name, each in self.estimates.items() if math.isnan(each.value)]
        tables = self._tables
        margins = counts.margins(tables.cells) if names and tables else {}
        return {
            name: self.model.plan.selection.metrics[name].why_undefined(margins)
            if math.isnan(self.model.found.metrics[name].value.item(self.group))
            else "some run has no value"
            for name in names
        }

    @cached_property
    def details(self) -> Details:
        plan, found = self.model.plan, self.model.found
        if tables := self._tables:
            return binary_details(plan, tables.cells)
        if found.queries:
            return query_details(plan, found.queries, self.group)
        scores = of_group(found.by_class, self.group)
        confidence = self.model.setting.confidence
        if confidence and self.model.trainings:
            confidence = confidence._replace(
                level=level_for_folds(self.model.trainings[self.group], confidence.level)
            )
        settled = partial(self.model.settled, group=self.group)
        return class_details(plan, self._tally, scores, confidence, self.model.of_slices, settled)

    @cached_property
    def notes(self) -> list[str]:
        plan, found, setting = self.model.plan, self.model.found, self.model.setting
        clustered = setting.clustered and not (self.model.of_slices and self.model.is_one_cluster(self.group))
        cautions = Cautions(
            plan,
            found,
            self.group,
            self.rows,
            self.estimates,
            self.undefined,
            clustered,
            setting.weighted,
            self.model.of_slices,
        )
        own: Iterable[Note]
        tables = self._tables
        backwards = [*cautions.of_order()]
        if tables:
            # Scores that run backwards are not to be recalibrated.
            off = (
                [] if backwards and not self.model.of_slices else self.model.miscalibrated.get(self.group, [])
            )
            own = chain(cautions.of_binary(tables), cautions.of_calibration(off))
        else:
            own = cautions.of_queries(found.queries) if found.queries else cautions.of_classes(self._tally)
        once = [*backwards, *([] if self.model.of_slices else plan_notes(plan))]
        if self.model.trainings:
            once += training_notes_of(
                self.model.trainings[self.group],
                self.model.number,
                plan.selection.main,
                setting.interval == "published",
            )
            # The notes on methods are about the interval of the pooled rows, from which the final one is made.
            cautions = cautions._replace(estimates=self.model.table.of_group(self.group))
        return [str(note) for note in [*once, *own, *cautions.of_methods(setting.interval)]]
