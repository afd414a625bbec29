"""The per-class table and the confusion matrix of a result, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fourfold.analysis.estimates import estimates_of
from fourfold.arrays import Array
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts, ranks
from fourfold.metrics.counts import CELLS, CountMetric
from fourfold.metrics.metric import Metric
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import ClassTally
from fourfold.summaries.score_findings import ScoreFindings
from fourfold.uncertainty.scores import score_limits
from fourfold.uncertainty.tables import TableIntervals

HEADLINE = (counts.precision, counts.recall, counts.f1)
MOST_IN_MATRIX = 100
MOST_CONFUSED = 20
MOST_INVALID = 100


def per_class(
    classes: list[Any],
    tally: ClassTally | None,
    findings: ScoreFindings | None,
    metrics: Mapping[str, Metric],
    level: float,
    interval: str | None,
    occurring_only: bool,
) -> list[dict[str, Any]]:
    """Each class against the rest. The intervals are always by formula."""
    if tally is not None:
        supports, occurs = formulas.support(tally.cells), formulas.occurring(tally.cells)
    else:
        assert findings is not None
        supports, occurs = findings.supports, findings.supports > 0
    kept = np.flatnonzero(occurs) if occurring_only else np.arange(len(classes))
    columns = {}
    if tally is not None and len(kept):
        cells = tally.cells[kept]
        tables = interval and TableIntervals(
            tally.shares[kept], tally.grams[kept], level, interval == "exact"
        )
        for metric in (*HEADLINE, metrics.get("fbeta")):
            if isinstance(metric, CountMetric):
                limits = tables and tables.of(metric)
                columns[metric.name] = estimates_of(metric(cells), limits, metric.no_skill(cells))
    for ranked in (ranks.roc_auc, ranks.average_precision):
        if findings is not None and (reading := findings.per_class.get(ranked.name)) is not None:
            limits = interval and score_limits(ranked, reading, level, delong=interval == "delong")
            no_skill_values = np.array([ranked.no_skill(share) for share in findings.prevalences.tolist()])
            found = estimates_of(reading.value, limits, no_skill_values)
            columns[ranked.name] = [found[place] for place in kept]
    return [
        {
            "class": classes[place],
            "support": supports.item(place),
            "confusion": tally and dict(zip(CELLS, tally.cells[place].tolist(), strict=True)),
            "metrics": {name: dict(vars(column[number])) for name, column in columns.items()},
        }
        for number, place in enumerate(kept.tolist())
    ]


def invalid_answers(tally: ClassTally | None) -> list[dict[str, Any]]:
    answers = list(tally.invalid().items())[:MOST_INVALID] if tally else []
    return [{"answer": answer, "count": count} for answer, count in answers]


def confusion(tally: ClassTally, shown: list[Any]) -> dict[str, Any]:
    """For the classes that the result lists, which include all that occur."""
    assert isinstance(tally, PairTally)
    table = None
    if len(shown) <= MOST_IN_MATRIX:
        matrix: Array = tally.matrix(shown)
        table = {"classes": shown, "matrix": matrix[:, :-1].tolist(), "invalid": matrix[:, -1].tolist()}
    pairs = tally.most_confused(MOST_CONFUSED)
    return {
        "confusion": table,
        "most_confused": [dict(zip(("true", "predicted", "count"), pair, strict=True)) for pair in pairs],
    }
