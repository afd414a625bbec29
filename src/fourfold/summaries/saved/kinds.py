"""The fields that each kind of summary saves."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.counts import FN, FP, TP
from fourfold.summaries.binary.score_table import ScoreTable, tabulate
from fourfold.summaries.binary.tally import Tally, of_clusters
from fourfold.summaries.classes.label_tally import tally_label_sets
from fourfold.summaries.classes.naming import Naming
from fourfold.summaries.classes.pair_tally import PairTally, group_pairs
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tally import UNJUDGED, ClassTally
from fourfold.summaries.saved.container import require
from fourfold.summaries.saved.fields import (
    NEGLIGIBLE,
    ROUNDING,
    FieldReader,
    Fields,
    naming_fields,
    narrowed,
    sampling_fields,
    side_fields,
    unit_fields,
)

# A table that is typed in may count up to the largest int64. This is the last float below that.
MOST_TYPED_CASES = 2.0**63 - 1024


def _are_filled(columns: Array) -> bool:
    # A weight that is tiny beside the largest may have been rounded to nothing.
    return bool(columns.any() if columns.dtype.kind == "f" else columns.any(axis=0).all())


def confusion_fields(tally: Tally) -> Fields:
    fields: Fields = {"kind": "confusion", "rows": tally.rows, **side_fields(tally.labels)}
    if tally.cluster_cells is None:
        return fields | {"totals": narrowed(tally.cells), "share_products": tally.known_gram}
    fields["squared_shares"] = tally.squares if tally.weighted else None
    return fields | {"totals": narrowed(tally.cluster_cells), **unit_fields(tally)}


def read_confusion(fields: FieldReader) -> Tally:
    if fields.has_clusters:
        names = fields.cluster_names()
        cells = fields.amounts("totals", len(names), 4)
        require(_are_filled(cells.T), "each cluster must have a row")
        squares = None
        if cells.dtype.kind == "f" and fields.has("squared_shares"):
            squares = fields.amounts("squared_shares", 4)
            _products(np.diag(squares), cells.sum(axis=0) / cells.sum(), "squared_shares")
        return of_clusters(
            cells, names, fields.rows(cells, len(names)), fields.sides(), squares, fields.strata(len(names))
        )
    cells = fields.amounts("totals", 4, most_cases=MOST_TYPED_CASES)
    tally = Tally(cells, fields.rows(cells, int(cells.dtype.kind != "f" and cells.any())), fields.sides())
    if fields.has("share_products"):
        tally = tally._replace(known_gram=_products(fields.amounts("share_products", 4, 4), tally.shares))
    return tally


def _products(gram: Array, shares: Array, name: str = "share_products") -> Array:
    most = np.outer(shares, shares)
    require(
        gram.dtype.kind == "f"
        and (gram <= most * (1 + ROUNDING) + NEGLIGIBLE**2).all()
        and (gram.diagonal() >= most.diagonal() * 2.0**-64 - NEGLIGIBLE**2).all()
        and np.allclose(gram, gram.T, ROUNDING, 0)
        and np.linalg.eigvalsh(gram)[0] >= -ROUNDING * gram.max(),
        f"{name} must be sums of products of shares of the totals",
    )
    return gram


def ranking_fields(table: ScoreTable) -> Fields:
    fields: Fields = {"kind": "ranking", "rows": table.rows, **side_fields(table.labels)}
    if table.members is None or not table.keeps_rows:
        return fields | {
            "scores": table.scores,
            "totals": narrowed(table.masses),
            "weight_norms": table.norms,
        }
    truth, blocks, sampling = table.members
    return fields | {"truth": truth.astype(bool), "scores": table.scores[blocks], **sampling_fields(sampling)}


def read_ranking(fields: FieldReader) -> ScoreTable:
    scores, labels = fields.array("scores", None), fields.sides()
    require(scores.dtype.kind == "f" or scores.itemsize == 8, "scores must be floats, int64 or uint64")
    require(labels[0] is not None, "positive must be given")
    if fields.has_clusters:
        truth = fields.flags("truth", len(scores)).view(np.uint8)
        return tabulate(truth, scores, fields.sampling(len(scores)), labels)
    require(len(scores) and (scores[1:] < scores[:-1]).all(), "scores must be distinct, highest first")
    masses = fields.amounts("totals", 2, len(scores))
    require(_are_filled(masses), "each score must have a row")
    return ScoreTable(scores, masses, fields.norms(masses), fields.rows(masses, len(scores)), labels)


def _width(naming: Naming) -> int:
    return len(naming.classes) + len(naming.invalid)


def pair_fields(tally: PairTally) -> Fields:
    return {
        "rows": tally.rows,
        "truth": narrowed(tally.true),
        "predicted": narrowed(tally.predicted),
        "totals": narrowed(tally.masses),
        "weight_norms": tally.nonzero_norms,
        **unit_fields(tally, tally.clusters),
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
    clusters, names, strata = fields.clusters(len(masses))
    entries, *_ = group_pairs(naming, true, predicted, clusters)
    require(entries.max() + 1 == len(masses), "each cell must be listed once")
    norms, rows = fields.norms(masses), fields.rows(masses, len(masses))
    require(norms is None or (norms >= masses * 2.0**-32).all() & norms.all(), "a norm is too small")
    return PairTally(naming, rows, masses, true, predicted, norms, clusters, names, strata)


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
