"""A ranking's bins as JSON and as a table."""

from __future__ import annotations

from fourfold.summaries.binary.rank_table import RankBins
from fourfold.version import __version__
from fourfold.views.schema import SCHEMA, Json
from fourfold.views.tidy import Columns, as_columns, as_rows


def rank_json(found: RankBins) -> Json:
    return {
        "schema": SCHEMA,
        "kind": "rank_table",
        "rows": found.rows.sum().item(),
        "bins": as_rows(rank_columns(found)),
        "version": __version__,
    }


def rank_columns(found: RankBins) -> Columns:
    columns: Columns = {"bin": [*range(1, len(found.rows) + 1)]}
    columns |= {name: values.tolist() for name, values in found._asdict().items()}
    return as_columns(as_rows(columns), list(columns))
