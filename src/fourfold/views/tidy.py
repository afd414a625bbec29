"""A result as one long table with a row for each number: the form of CSV files and data frames."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fourfold.views.document import Data, printable, slice_name

_FIGURES = {"value", "low", "high", "p_value", "no_skill"}
# A negative number is no formula.
_FORMULA = re.compile(r"\s*(?:[=+@]|-(?![0-9]+(?:\.[0-9]+)?\Z))")


def tidy_columns(result: Data) -> dict[str, list[Any]]:
    """Each column's values, with None where one does not apply or is undefined."""
    slices, is_comparison = result.get("slices", []), "differences" in result
    first = result["models"][result["baseline"]] if is_comparison else result
    names = [
        *(["slice", *(f"by_{column}" for column in slices[0]["slice"])] if slices else []),
        *(["model", "versus"] if is_comparison else []),
        *(["class", "average"] if "per_class" in first else []),
        *("metric", "value", "low", "high"),
        *(["p_value"] if is_comparison else []),
        *("method", "no_skill", "rows"),
        *(["support"] if "per_class" in first else []),
        *(["worse"] if slices else []),
    ]
    rows = list(_rows(result))
    for part in slices:
        where = {"slice": slice_name(part["slice"])} | {f"by_{c}": v for c, v in part["slice"].items()}
        rows += [where | row for row in _rows(part)]
    return {name: [_absent_if_nan(row.get(name)) for row in rows] for name in names}


def _absent_if_nan(value: Any) -> Any:
    return None if value != value else value


def _rows(part: Data) -> Iterator[Data]:
    if "differences" not in part:
        yield from _model_rows(part)
        return
    for name, model in part["models"].items():
        yield from ({"model": name} | row for row in _model_rows(model))
    for name, differences in part["differences"].items():
        worse = part["worse"][name] if "worse" in part else None
        yield from _metric_rows(
            differences, {"model": name, "versus": part["baseline"], "rows": part["rows"]}, worse
        )


def _model_rows(model: Data) -> Iterator[Data]:
    size = {"rows": model["rows"]}
    yield from _metric_rows(model["metrics"], size, model.get("worse"))
    for average, metrics in (model.get("averages") or {}).items():
        yield from _metric_rows(metrics, size | {"average": average})
    for entry in model.get("per_class") or []:
        yield from _metric_rows(
            entry["metrics"], size | {"class": entry["class"], "support": entry["support"]}
        )


def _metric_rows(metrics: Data, shared: Data, worse: list[str] | None = None) -> Iterator[Data]:
    for name, found in metrics.items():
        yield shared | found | {"metric": name, "worse": None if worse is None else name in worse}


def to_pandas(columns: dict[str, list[Any]]) -> Any:
    import pandas as pd

    # Plain inference would turn whole-number labels into floats, for the sake of the gaps between them.
    return pd.DataFrame(
        {
            name: pd.Series(values, dtype=float) if name in _FIGURES else pd.array(values)
            for name, values in columns.items()
        }
    )


def to_polars(columns: dict[str, list[Any]]) -> Any:
    import polars as pl

    return pl.DataFrame(
        columns, schema_overrides=dict.fromkeys(_FIGURES & columns.keys(), pl.Float64), strict=False
    )


def to_csv(columns: dict[str, list[Any]]) -> str:
    """Numbers keep every digit. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    rows: Iterable[Iterable[Any]] = [columns, *zip(*columns.values(), strict=True)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = printable(str(value))
    return f"'{text}" if _FORMULA.match(text) else text
