"""What each kind of problem reports beside its metrics: counts, the table of classes, the confusion matrix."""

from __future__ import annotations

from itertools import islice

import numpy as np

from fourfold.analysis.estimates import Estimate
from fourfold.analysis.estimation import EstimateTable
from fourfold.analysis.report import (
    BinaryDetails,
    Cells,
    ClassDetails,
    ClassRow,
    ConfusedPair,
    ConfusionMatrix,
    QueryDetails,
)
from fourfold.arrays import Array, combined, stacked
from fourfold.measure.plans import Plan
from fourfold.measure.record import ClassStatistics, QueryCounts
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts
from fourfold.metrics.catalog import HEADLINE, SCORE_METRICS
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Family, Metric
from fourfold.metrics.names import ALIASES
from fourfold.metrics.own import Own
from fourfold.metrics.queries import AtK
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.proportions import Confidence
from fourfold.uncertainty.statistic import table_statistics
from fourfold.wording.notes import quotable

MOST_IN_MATRIX = 100
MOST_CONFUSED = 20
MOST_INVALID = 100


def binary_details(plan: Plan, cells: Array) -> BinaryDetails:
    table = Cells(*cells.tolist())
    shown = table if plan.has_predictions else None
    return BinaryDetails(
        *plan.labels, table.tp + table.fn, table.fp + table.tn, plan.threshold, shown, plan.score_type
    )


def query_details(plan: Plan, found: QueryCounts, group: int) -> QueryDetails:
    # A metric with its k in its name needs no heading to say it.
    k = next((m.argument for m in plan.selection.of_type(AtK) if not m.has_argument_in_name), None)
    return QueryDetails(
        found.queries.item(group), {name: n.item(group) for name, n in found.skipped.items()}, k
    )


def class_details(
    plan: Plan,
    tally: ClassTally | None,
    scores: ClassStatistics | None,
    confidence: Confidence | None,
    is_slice: bool,
) -> ClassDetails:
    """Of one group. A slice lists only the classes that it has, and the intervals are always by formula."""
    rows = _per_class(plan, tally, scores, confidence, is_slice)
    matrix, pairs = None, []
    if isinstance(tally, PairTally):
        pairs = [ConfusedPair(*pair) for pair in tally.most_confused(MOST_CONFUSED)]
        if len(classes := [row.label for row in rows]) <= MOST_IN_MATRIX:
            cells = tally.matrix(classes)
            matrix = ConfusionMatrix(classes, cells[:, :-1].tolist(), cells[:, -1].tolist())
    invalid = dict(islice(quotable(tally.invalid()).items(), MOST_INVALID)) if tally else {}
    averages = _averages(tally, confidence) if tally else {}
    return ClassDetails(plan.average, rows, averages, invalid, matrix, pairs, plan.threshold)


def _averages(tally: ClassTally, confidence: Confidence | None) -> dict[str, dict[str, Estimate]]:
    found = stacked([{m.name: tally.statistic(m, average) for m in HEADLINE} for average in tally.averages])
    table = EstimateTable({metric.name: metric for metric in HEADLINE}, found, None, confidence)
    return {average: table.of_group(number) for number, average in enumerate(tally.averages)}


def _per_class(
    plan: Plan,
    tally: ClassTally | None,
    scores: ClassStatistics | None,
    confidence: Confidence | None,
    is_slice: bool,
) -> list[ClassRow]:
    if tally is not None:
        supports, occurs = formulas.support(tally.cells), formulas.occurring(tally.cells)
    else:
        assert scores is not None
        supports, occurs = scores.supports, scores.supports > 0
    kept = np.flatnonzero(occurs | (not is_slice))
    # A loss of one label is no news beside its precision and recall, but the areas under its curves are.
    metrics = {
        n: m for n, m in SCORE_METRICS.items() if scores and n in scores.metrics and not m.of_probabilities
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
        counted = [m.variant(family=Family.TABLE) for m in (*HEADLINE, *asked) if isinstance(m, CountMetric)]
        tables = tally.class_tables.at(kept)
        statistics |= table_statistics(counted, tables, tables.sizes)
        shown = {**{metric.name: metric for metric in counted}, **metrics}
    table = EstimateTable(shown, statistics, tables, confidence) if shown and len(kept) else None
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
