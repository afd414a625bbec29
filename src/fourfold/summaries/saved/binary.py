"""The fields of `Confusion` and `Ranking`."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.summaries.binary.score_table import ScoreTable, tabulate
from fourfold.summaries.binary.tally import Tally, of_clusters
from fourfold.summaries.saved.container import require
from fourfold.summaries.saved.fields import (
    NEGLIGIBLE,
    ROUNDING,
    FieldReader,
    Fields,
    cluster_fields,
    narrowed,
    sampling_fields,
    side_fields,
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
    return fields | {"totals": narrowed(tally.cluster_cells), **cluster_fields(tally.cluster_names)}


def read_confusion(fields: FieldReader) -> Tally:
    if fields.has_clusters:
        names = fields.cluster_names()
        cells = fields.amounts("totals", len(names), 4)
        require(_are_filled(cells.T), "each cluster must have a row")
        squares = None
        if cells.dtype.kind == "f" and fields.has("squared_shares"):
            squares = fields.amounts("squared_shares", 4)
            _products(np.diag(squares), cells.sum(axis=0) / cells.sum(), "squared_shares")
        return of_clusters(cells, names, fields.rows(cells, len(names)), fields.sides(), squares)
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
    if table.members is None or not table.clustered:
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
