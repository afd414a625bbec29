"""The fields of `ClassConfusion` and `ClassRanking`."""

from __future__ import annotations

import numpy as np

from fourfold.metrics.counts import FN, FP
from fourfold.summaries.classes.label_tally import tally_label_sets
from fourfold.summaries.classes.pair_tally import PairTally, group_pairs
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tally import ClassTally, Naming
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
    for side, kept in (("truth", cells != FP), ("predicted", cells != FN)):
        fields[f"{side}_lengths"] = narrowed(np.bincount(rows[kept], minlength=tally.rows))
        fields[side] = narrowed(labels[kept])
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


def read_multilabel_confusion(fields: FieldReader) -> ClassTally:
    naming, rows, sides = fields.naming(), None, []
    for side, size in (("truth", len(naming.classes)), ("predicted", _width(naming))):
        lengths = fields.indexes(f"{side}_lengths", rows, size + 1)
        labels, rows = fields.indexes(side, int(lengths.sum()), size), len(lengths)
        sides.append((np.repeat(np.arange(rows), lengths), labels))
    tally = tally_label_sets(naming, sides[0], sides[1], fields.sampling(rows or 0))
    for (_, labels), other in zip(sides, (FP, FN), strict=True):
        require(
            np.count_nonzero(tally.placements.cells != other) == len(labels),
            "a row must list each label once",
        )
    return tally


def class_ranking_fields(matrix: ScoreMatrix, average: str | None) -> Fields:
    return {
        "kind": "multilabel_ranking" if matrix.multilabel else "multiclass_ranking",
        **naming_fields(matrix.naming, average),
        "truth": matrix.truth if matrix.multilabel else narrowed(matrix.truth),
        "scores": matrix.scores,
        **sampling_fields(matrix.sampling),
    }


def read_class_ranking(fields: FieldReader, multilabel: bool) -> ScoreMatrix:
    naming = fields.naming()
    size = len(naming.classes)
    require(naming.declared and not naming.invalid and size > 1, "scores need two or more fixed classes")
    scores = fields.array("scores", None, size)
    rows = len(scores)
    truth = fields.flags("truth", rows, size) if multilabel else fields.indexes("truth", rows, size)
    return ScoreMatrix(naming, truth, scores, fields.sampling(rows))
