"""Where the rows of a report came from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

ColumnNames: TypeAlias = str | Sequence[str]


class Provenance(NamedTuple):
    """The files, and the columns as the user named them. None stands for what was not given."""

    data: Sequence[str] | None = None
    y_true: ColumnNames | None = None
    # In a comparison, each model's columns
    y_pred: ColumnNames | Mapping[str, ColumnNames] | None = None
    y_score: ColumnNames | Mapping[str, ColumnNames] | None = None
    weights: str | None = None
    counts: str | None = None
    cluster: str | None = None
    by: ColumnNames | None = None
    by_each: ColumnNames | None = None
    query: str | None = None
    fold: str | None = None
    run: str | None = None
    on: ColumnNames | None = None
