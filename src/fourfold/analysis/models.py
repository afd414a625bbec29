"""One model's part of a report."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

from fourfold.analysis.calibration import miscalibrated
from fourfold.analysis.cautions import Cautions, plan_notes
from fourfold.analysis.details import binary_details, class_details, query_details
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.estimation import EstimateTable
from fourfold.analysis.report import Details
from fourfold.analysis.trainings import RowsPart, averaged_estimate, level_for_folds, training_notes_of
from fourfold.arrays import Array, of_group
from fourfold.measure.plans import Plan
from fourfold.measure.record import ModelStatistics, OverTrainings, TrainingStatistics, Variation
from fourfold.metrics import counts
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.paired import Paired
from fourfold.uncertainty.proportions import Confidence
from fourfold.uncertainty.tables import Tables
from fourfold.uncertainty.trainings import TrainingSpread
from fourfold.wording.calibration_notes import Miscalibration
from fourfold.wording.notes import Note


class Setting:
    """What holds for every model and group of a report."""

    def __init__(self, level: float, interval: str | None, clustered: bool, weighted: bool) -> None:
        self.level, self.interval, self.clustered, self.weighted = level, interval, clustered, weighted
        self.confidence = None if interval is None else Confidence(level, interval)


class ModelAnalysis:
    """One model in all the groups of a record."""

    def __init__(
        self,
        plan: Plan,
        found: ModelStatistics,
        rows: Array,
        setting: Setting,
        of_slices: bool,
        trainings: Sequence[TrainingStatistics] | None = None,
        number: int = 0,
        baseline: ModelStatistics | None = None,
    ) -> None:
        """`trainings` are those of each group, among whose models this one has the place `number`."""
        self.trainings, self.number, self._baseline = trainings, number, baseline
        self._paired: dict[str, Paired] = {}
        self.plan, self.found, self.rows, self.setting, self.of_slices = plan, found, rows, setting, of_slices
        self.table = EstimateTable(plan.selection.metrics, found.metrics, found.tables, setting.confidence)

    @cached_property
    def miscalibrated(self) -> dict[int, list[Miscalibration]]:
        """By group."""
        if self.plan.kind != "binary":
            return {}
        return miscalibrated(self.plan.selection, self.found.metrics, self.table, self.setting.confidence)

    def paired(self, name: str) -> Paired | None:
        """How a metric's difference from the baseline varies in each group, if that was measured."""
        if (
            name not in self._paired
            and self._baseline
            and name in self.found.changes.keys() & self._baseline.metrics
        ):
            statistics = self._baseline.metrics[name], self.found.metrics[name]
            self._paired[name] = Paired.of(
                self.plan.selection.metrics[name], self.found.changes[name], *statistics
            )
        return self._paired.get(name)

    def rows_part(self, name: str, group: int) -> RowsPart:
        setting, units = self.setting, self.found.metrics[name].units.item(group)
        return RowsPart(setting.level, units, setting.clustered, setting.interval == "published")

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
        return self.model.found.summaries_of(self.group)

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
        names, tables = (
            [name for name, each in self.estimates.items() if math.isnan(each.value)],
            self._tables,
        )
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
        return class_details(plan, self._tally, scores, confidence, self.model.of_slices)

    @cached_property
    def notes(self) -> list[str]:
        plan, found, setting = self.model.plan, self.model.found, self.model.setting
        cautions = Cautions(
            plan,
            found,
            self.group,
            self.rows,
            self.estimates,
            self.undefined,
            setting.clustered,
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
