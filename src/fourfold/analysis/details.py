"""What a report has beside its metrics: the table of two classes, a row for each of many, or the count of queries."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from fourfold import kernels
from fourfold.analysis.estimates import Estimate, EstimateTable
from fourfold.arrays import Array, Label, of_group, stacked
from fourfold.inputs.meaning import ScoreType
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import ClassStatistics, QueryCounts
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts
from fourfold.metrics.catalog import HEADLINE, SCORE_METRICS
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import ALIASES, Metric
from fourfold.metrics.own import Own
from fourfold.summaries.classes.tallies import PairTally
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.statistic import Statistic, table_statistics
from fourfold.uncertainty.tables import Tables
from fourfold.wording.notes import quotable

MOST_IN_MATRIX = 100
MOST_CONFUSED = 20
MOST_INVALID = 100
TableOf: TypeAlias = Callable[[Sequence[Metric], dict[str, Statistic], Tables | None], EstimateTable]


class Cells(NamedTuple):
    """Each is an int, or a float if the rows are weighted."""

    tp: float
    fp: float
    fn: float
    tn: float


class BinaryDetails(NamedTuple):
    positive: Label | None
    negative: Label | None
    positives: float
    negatives: float
    threshold: float | None
    confusion: Cells | None  # None for scores with no threshold
    score_type: ScoreType = ScoreType.UNSTATED


class ClassRow(NamedTuple):
    """One class against the rest."""

    label: Label
    support: float
    confusion: Cells | None
    estimates: dict[str, Estimate]
    threshold: float | None = None  # where each label was given its own


class ConfusionMatrix(NamedTuple):
    classes: list[Label]
    matrix: list[list[float]]  # a row for each true class
    invalid: list[float]  # each true class's invalid answers


class ClassDetails(NamedTuple):
    average: str
    per_class: list[ClassRow]
    averages: dict[str, dict[str, Estimate]]  # by average, then by metric
    invalid: dict[Label, float]  # the commonest answers outside the classes
    # With one label to a row. Of very many classes there is no matrix.
    confusion: ConfusionMatrix | None
    most_confused: list[tuple[Label, Label, float]]  # the true class, the predicted one, and the mass
    threshold: float | None  # with several labels to a row


class QueryDetails(NamedTuple):
    queries: int
    skipped: dict[str, int]  # by metric
    k: int | None


Details: TypeAlias = BinaryDetails | ClassDetails | QueryDetails


def binary_details(plan: MetricPlan, cells: Array) -> BinaryDetails:
    table = Cells(*cells.tolist())
    shown = table if plan.has_predictions else None
    sides = table.tp + table.fn, table.fp + table.tn
    return BinaryDetails(*plan.labels, *sides, plan.threshold, shown, plan.score_type)


def query_details(plan: MetricPlan, found: QueryCounts, group: int) -> QueryDetails:
    # A metric with its k in its name needs no heading to say it.
    with_k = (m for m in plan.selection.metrics.values() if m.parameter and m.parameter.name == "k")
    k = next((m.argument for m in with_k if not m.has_argument_in_name), None)
    skipped = {name: count.item(group) for name, count in found.skipped.items()}
    return QueryDetails(found.queries.item(group), skipped, k)


def class_details(
    plan: MetricPlan, tally: ClassTally | None, rows: list[ClassRow], table_of: TableOf
) -> ClassDetails:
    matrix, pairs, invalid, averages = None, [], {}, {}
    if isinstance(tally, PairTally):
        pairs = tally.most_confused(MOST_CONFUSED)
        if len(classes := [row.label for row in rows]) <= MOST_IN_MATRIX:
            cells = tally.matrix(classes)
            matrix = ConfusionMatrix(classes, cells[:, :-1].tolist(), cells[:, -1].tolist())
    if tally is not None:
        invalid = dict(islice(quotable(tally.invalid()).items(), MOST_INVALID))
        found = kernels.run_each(partial(_headline, tally), tally.averages, len(tally.masses))
        table = table_of(HEADLINE, stacked(found), None)
        averages = {average: table.of_group(number) for number, average in enumerate(tally.averages)}
    return ClassDetails(plan.average, rows, averages, invalid, matrix, pairs, plan.threshold)


def _headline(tally: ClassTally, average: str) -> dict[str, Statistic]:
    return {metric.name: tally.statistic(metric, average) for metric in HEADLINE}


def _counted_by_class(plan: MetricPlan) -> list[CountMetric]:
    asked = plan.selection.of_type(CountMetric)
    asked = [m for m in asked if m.parameter is counts.BETA or m.name in ALIASES or isinstance(m, Own)]
    return [metric.variant(family=counts.family_of(metric.among)) for metric in (*HEADLINE, *asked)]


def class_rows(
    plan: MetricPlan,
    tally: ClassTally | None,
    scores: ClassStatistics | None,
    is_slice: bool,
    table_of: TableOf,
) -> list[ClassRow]:
    """Of one group. A slice lists only the classes that it has, and the intervals are always by formula."""
    if tally is not None:
        supports, occurs = formulas.support(tally.cells), formulas.occurring(tally.cells)
    else:
        assert scores is not None
        supports, occurs = scores.supports, scores.supports > 0
    if not len(kept := np.flatnonzero(occurs | (not is_slice))):
        return []
    statistics, counted, tables = of_group(scores.metrics, kept) if scores else {}, [], None
    # A loss of one label is no news beside its precision and recall, but the areas under its curves are.
    areas = [
        m for m in SCORE_METRICS.values() if m.name in statistics and not (m.of_probabilities or m.parameter)
    ]
    if tally is not None:
        counted, tables = _counted_by_class(plan), tally.class_tables.at(kept)
        statistics |= table_statistics(counted, tables, within=of_group(tally.within_strata, kept))
    table = table_of([*counted, *areas], statistics, tables) if counted or areas else None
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
