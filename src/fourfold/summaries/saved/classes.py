"""The fields of `ClassConfusion` and `ClassRanking`."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.counts import FN, FP, TP
from fourfold.summaries.classes.label_tally import tally_label_sets
from fourfold.summaries.classes.naming import Naming
from fourfold.summaries.classes.pair_tally import PairTally, group_pairs
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tally import UNJUDGED, ClassTally
from fourfold.summaries.saved.container import require
from fourfold.summaries.saved.fields import (
    FieldReader,
    Fields,
    cluster_fields,
    naming_fields,
    narrowed,
    sampling_fields,
)


def _width(naming: Naming) -> int:
    return len(naming.classes) + len(naming.invalid)


def pair_fields(tally: PairTally) -> Fields:
    return {
        "rows": tally.rows,
        "truth": narrowed(tally.true),
        "predicted": narrowed(tally.predicted),
        "totals": narrowed(tally.masses),
        "weight_norms": tally.nonzero_norms,
        **cluster_fields(tally.cluster_names, tally.clusters),
    }


def class_confusion_fields(tally: ClassTally, average: str | None) -> Fields:
    names = naming_fields(tally.naming, average)
    if isinstance(tally, PairTally):
        return {"kind": "multiclass_confusion", "rows": tally.rows, **names} | pair_fields(tally)
    rows, labels, cells = tally.placements
    fields = {"kind": "multilabel_confusion", **names, **sampling_fields(tally.sampling)}
    for side, kept in (("truth", np.isin(cells, (TP, FN))), ("predicted", np.isin(cells, (TP, FP)))):
        fields[f"{side}_lengths"] = narrowed(np.bincount(rows[kept], minlength=tally.rows))
        fields[side] = narrowed(labels[kept])
    if tally.has_unjudged:
        fields["unjudged"] = marks = np.zeros((tally.rows, len(tally.classes)), bool)
        marks[rows[cells == UNJUDGED], labels[cells == UNJUDGED]] = True
    return fields


def read_multiclass_confusion(fields: FieldReader) -> ClassTally:
    return read_pairs(fields, fields.naming())


def read_pairs(fields: FieldReader, naming: Naming) -> PairTally:
    masses = fields.amounts("totals", None)
    require(len(masses) and masses.all(), "totals must be above 0")
    true = fields.indexes("truth", len(masses), len(naming.classes))
    predicted = fields.indexes("predicted", len(masses), _width(naming))
    clusters, names = fields.clusters(len(masses))
    entries, *_ = group_pairs(naming, true, predicted, clusters)
    require(entries.max() + 1 == len(masses), "each cell must be listed once")
    norms, rows = fields.norms(masses), fields.rows(masses, len(masses))
    require(norms is None or (norms >= masses * 2.0**-32).all() & norms.all(), "a norm is too small")
    return PairTally(naming, rows, masses, true, predicted, norms, clusters, names)


def _unjudged(fields: FieldReader, rows: int, naming: Naming) -> Array | None:
    if not fields.has("unjudged"):
        return None
    marks = fields.flags("unjudged", rows, len(naming.classes))
    require(
        naming.declared and not marks.all(axis=1).any(),
        "unjudged needs fixed classes, and a judged cell in each row",
    )
    return marks


def read_multilabel_confusion(fields: FieldReader) -> ClassTally:
    naming, rows, sides = fields.naming(), None, []
    for side, size in (("truth", len(naming.classes)), ("predicted", _width(naming))):
        lengths = fields.indexes(f"{side}_lengths", rows, size + 1)
        labels, rows = fields.indexes(side, int(lengths.sum()), size), len(lengths)
        sides.append((np.repeat(np.arange(rows), lengths), labels))
    sampling = fields.sampling(rows or 0)
    tally = tally_label_sets(naming, sides[0], sides[1], sampling, _unjudged(fields, sampling.rows, naming))
    for (_, labels), other in zip(sides, (FN, FP), strict=True):
        require(
            np.isin(tally.placements.cells, (TP, other)).sum() == len(labels),
            "a row must list each label once, and none that is unjudged",
        )
    return tally


def class_ranking_fields(matrix: ScoreMatrix, average: str | None) -> Fields:
    return {
        "kind": "multilabel_ranking" if matrix.multilabel else "multiclass_ranking",
        **naming_fields(matrix.naming, average),
        "truth": matrix.truth if matrix.multilabel else narrowed(matrix.truth),
        "scores": matrix.scores,
        "unjudged": matrix.unjudged,
        **sampling_fields(matrix.sampling),
    }


def read_class_ranking(fields: FieldReader, multilabel: bool) -> ScoreMatrix:
    naming = fields.naming()
    size = len(naming.classes)
    require(naming.declared and not naming.invalid and size > 1, "scores need two or more fixed classes")
    scores = fields.array("scores", None, size)
    rows = len(scores)
    truth = fields.flags("truth", rows, size) if multilabel else fields.indexes("truth", rows, size)
    unjudged = _unjudged(fields, rows, naming) if multilabel else None
    require(unjudged is None or not truth[unjudged].any(), "an unjudged label must not be true")
    return ScoreMatrix(naming, truth, scores, fields.sampling(rows), unjudged=unjudged)
