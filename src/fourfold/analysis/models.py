"""One model's part of a report: its estimates, its details and its notes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from fourfold.analysis.cautions import Cautions, Miscalibration, miscalibrated, plan_notes
from fourfold.analysis.details import (
    Details,
    binary_details,
    class_details,
    query_details,
)
from fourfold.analysis.estimates import Estimate, EstimateTable
from fourfold.analysis.trainings import RowsPart, averaged_estimate, level_for_folds, training_notes_of
from fourfold.arrays import Array, of_group
from fourfold.measure.record import (
    OverTrainings,
    Record,
    Statistics,
    Variation,
)
from fourfold.metrics import counts
from fourfold.metrics.catalog import HEADLINE
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.differences import Paired
from fourfold.uncertainty.limits import Confidence, is_single
from fourfold.uncertainty.statistic import Statistic, with_unknown, with_weights
from fourfold.uncertainty.tables import Tables
from fourfold.uncertainty.trainings import TrainingSpread


class ModelAnalysis:
    """One model in all the groups of a record."""

    def __init__(
        self, record: Record, found: Statistics, name: str, options: Options, baseline: ModelAnalysis | None
    ) -> None:
        """`found` is the record's part for all the rows, or for the slices."""
        self.plan, self.number, self._baseline = record.plans[name], [*record.plans].index(name), baseline
        self.level, self.interval = options.level, options.interval
        self.confidence = None if self.interval is None else Confidence(self.level, self.interval)
        self.clustered, self.weighted, self.of_slices = (
            record.clustered,
            record.weighted,
            found is not record.whole,
        )
        self.rows, self.weights, self.trainings = found.rows, found.weights, found.trainings
        labelling = record.strata and record.strata.labelling
        call = self.plan.labels[0] if self.plan.threshold is None else True
        self._unknown: tuple[float, float | None] = labelling.unknown_to(name, call) if labelling else (0, 0)
        own, self._paired = found.models[self.number], dict[str, Paired]()
        self.found = own._replace(metrics=self.settled(own.metrics, tables=own.tables))
        self.table = EstimateTable(
            self.plan.selection.metrics, self.found.metrics, own.tables, self.confidence
        )

    def __getstate__(self) -> dict[str, object]:
        # A summary that is yet to be built refers to the rows.
        return vars(self) | {"found": self.found._replace(summaries=[])}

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
        if self.of_slices and self.clustered and not self.trainings:
            found = {name: each.within_lone_clusters() for name, each in found.items()}
        return found

    @cached_property
    def miscalibrated(self) -> dict[int, list[Miscalibration]]:
        """By group."""
        if self.plan.kind != "binary":
            return {}
        return miscalibrated(self.plan.selection, self.found.metrics, self.table, self.confidence)

    @cached_property
    def is_one_cluster(self) -> Array:
        """By group."""
        numbers = [own.number for each in self.found.metrics.values() if (own := each.clustering)]
        return np.asarray(is_single(np.fmin.reduce([np.full(len(self.rows), np.inf), *numbers])))

    def paired(self, name: str) -> Paired | None:
        """How a metric's difference from the baseline varies in each group, if that was measured."""
        before = self._baseline.found.metrics.get(name) if self._baseline else None
        if name not in self._paired and before and (change := self.found.changes.get(name)):
            self._paired[name] = Paired.of(
                self.plan.selection.metrics[name], change, before, self.found.metrics[name]
            )
        return self._paired.get(name)

    def rows_part(self, name: str, group: int) -> RowsPart:
        own = self.found.metrics[name].clustering
        return RowsPart(
            self.level, own.freedom.item(group) if own else math.inf, self.interval == "published"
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


class ModelReport:
    """One model on all the rows, or on one slice. Each part is worked out when it is first read."""

    def __init__(self, model: ModelAnalysis, group: int) -> None:
        self.model, self.group, self.rows = model, group, model.rows.item(group)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"summaries": self.summaries}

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
        return Variation(
            metrics, paired, tables, runs, paired_runs, model.weighted, model.interval is not None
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
        """Why, for each metric that is NaN."""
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
        return class_details(plan, self._tally, scores, self.model.of_slices, self._table_of)

    def _table_of(
        self, metrics: Sequence[Metric], found: dict[str, Statistic], tables: Tables | None
    ) -> EstimateTable:
        model, confidence = self.model, self.model.confidence
        if confidence and model.trainings:
            confidence = confidence._replace(level=level_for_folds(model.trainings[self.group], model.level))
        return EstimateTable(
            {m.name: m for m in metrics}, model.settled(found, self.group), tables, confidence
        )

    @cached_property
    def notes(self) -> list[str]:
        model, group = self.model, self.group
        plan, found, is_slice = model.plan, model.found, model.of_slices
        clustered = model.clustered and not (is_slice and model.is_one_cluster[group])
        cautions = Cautions(
            plan, found, group, self.rows, self.estimates, self.undefined, clustered, model.weighted
        )
        own: Iterable[str]
        backwards = [*cautions.of_order()]
        if tables := self._tables:
            # Scores that run backwards are not to be recalibrated.
            off = [] if backwards and not is_slice else model.miscalibrated.get(group, [])
            own = chain(cautions.of_binary(tables), cautions.of_calibration(off))
        else:
            own = cautions.of_queries(found.queries) if found.queries else cautions.of_classes(self._tally)
        once = [*backwards, *([] if is_slice else plan_notes(plan))]
        if model.trainings:
            published = model.interval == "published"
            once += training_notes_of(model.trainings[group], model.number, plan.selection.main, published)
            # The notes on methods are about the interval of the pooled rows, from which the final one is made.
            cautions = cautions._replace(estimates=model.table.of_group(group))
        return [*once, *own, *cautions.of_methods(model.interval)]


def analyses(record: Record, found: Statistics, options: Options) -> dict[str, ModelAnalysis]:
    """By model, the baseline first."""
    models: dict[str, ModelAnalysis] = {}
    for name in record.plans:
        models[name] = ModelAnalysis(record, found, name, options, next(iter(models.values()), None))
    return models
