"""Picks confusion matrices and slices out of a result's data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fourfold.arrays import Array
from fourfold.views.charts.shapes import short
from fourfold.views.document import label

Report: TypeAlias = dict[str, Any]

# As a rule these do not move with a slice's share of positives, so slices can be compared on them.
PREFERRED = {
    "binary": ("roc_auc", "recall", "specificity"),
    "multiclass": ("accuracy", "roc_auc"),
    "multilabel": ("hamming_loss", "roc_auc"),
    "query": ("ndcg_at_k", "grouped_auc"),
}


def models_of(report: Report) -> dict[str, Report]:
    """An evaluation is one model with no name."""
    return report.get("models", {"": report})


class Matrix(NamedTuple):
    true: list[str]
    predicted: list[str]
    counts: list[list[float]]

    @property
    def shades(self) -> Array:
        return row_shades(np.array(self.counts, float))


def row_shades(counts: Array) -> Array:
    """Each cell's part of its row, so that a rare class is as legible as a common one."""
    totals = counts.sum(axis=-1, keepdims=True)
    return counts / np.where(totals > 0, totals, 1)


def class_names(model: Report) -> list[str]:
    """The positive and the negative class."""
    return [side if model[side] is None else short(label(model[side])) for side in ("positive", "negative")]


def matrix_of(model: Report) -> Matrix | None:
    table = model.get("confusion")
    if not table:
        return None
    if "tp" in table:
        names = class_names(model)
        return Matrix(names, names, [[table["tp"], table["fn"]], [table["fp"], table["tn"]]])
    names = [short(label(name)) for name in table["classes"]]
    if not any(table["invalid"]):
        return Matrix(names, names, table["matrix"])
    rows = [[*row, invalid] for row, invalid in zip(table["matrix"], table["invalid"], strict=True)]
    return Matrix(names, [*names, "(invalid)"], rows)


def flagged(part: Report) -> list[str]:
    """The metrics on which a slice is clearly worse, for any model."""
    worse = part.get("worse") or []
    return [name for names in worse.values() for name in names] if isinstance(worse, dict) else worse


def chosen_slices(report: Report, most: int) -> list[Report]:
    """All in their own order, or, of too many, those that stand out and then the largest."""
    slices = report.get("slices", [])
    if len(slices) <= most:
        return slices
    return sorted(slices, key=lambda part: (not flagged(part), -part["rows"]))[:most]


def slice_metrics(report: Report, most: int) -> list[str]:
    """Those on which some slice stands out come first."""
    main: Sequence[str] = report["main_metrics"] or list(next(iter(models_of(report).values()))["metrics"])
    flags = Counter(name for part in report["slices"] for name in flagged(part))
    preferred = [name for name in PREFERRED[report["kind"]] if name in main]
    return list(dict.fromkeys([*(name for name, _ in flags.most_common()), *preferred, *main]))[:most]


def slice_label(part: Report) -> str:
    return short(", ".join(label(value) for value in part["slice"].values()))


def slice_columns(report: Report) -> str:
    return short(", ".join(report["slices"][0]["slice"]))


def chosen_classes(model: Report, most: int) -> list[Report]:
    """All in their own order, or, of too many, those with the most mistakes (with no predictions, rows)."""
    classes: list[Report] = model["per_class"]
    if len(classes) <= most:
        return classes
    return sorted(classes, key=_weight, reverse=True)[:most]


def _weight(entry: Report) -> float:
    table = entry["confusion"]
    return table["fp"] + table["fn"] if table else entry["support"]
