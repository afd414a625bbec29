"""Says in plain words what the numbers of a report on many classes could hide."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from fourfold.analysis.estimates import Estimate
from fourfold.arrays import Array
from fourfold.errors import counted, option, shown, some_classes
from fourfold.evaluation.binary_notes import commonest_note, undefined_notes
from fourfold.metrics import classes as formulas
from fourfold.metrics.metric import Metric
from fourfold.summaries.classes.label_tally import LabelTally
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import FP, TP, ClassTally

FEW_ROWS = 10
# Past this many classes, mostly of one row each, the labels look like IDs.
SUSPECT_CLASSES = 100


def notes(
    classes: list[Any],
    tally: ClassTally | None,
    supports: Array | None,
    average: str,
    metrics: Mapping[str, Metric],
    estimates: Mapping[str, Estimate],
) -> list[str]:
    found = _against_commonest(tally) if isinstance(tally, PairTally) and "accuracy" in estimates else []
    if tally is not None:
        found += _invalid(tally) + _left_out(tally)
    elif supports is not None and not supports.all():
        found.append(
            f"Left out of the averages, with no true rows: {some_classes([*compress(classes, supports == 0)])}."
        )
    if isinstance(tally, LabelTally):
        found += _about_label_sets(tally, average)
    found += undefined_notes(metrics, estimates, {})
    if "roc_auc" in estimates and estimates["roc_auc"].high < 0.5:
        found.append(
            "roc_auc is clearly below 0.5. Check that higher scores mean more likely, and that each column "
            f"belongs to its class: {option('classes')} gives their order."
        )
    if tally is not None and any(estimate.method for estimate in estimates.values()):
        found += _too_few(tally)
    return found


def _against_commonest(tally: PairTally) -> list[str]:
    supports, whole = formulas.support(tally.cells), tally.masses.sum()
    right, commonest = tally.cells[:, TP].sum(), int(supports.argmax())
    if right > supports[commonest] * (1 + 1e-12):
        return []
    return [commonest_note(right / whole, supports[commonest] / whole, shown(tally.classes[commonest]))]


def _invalid(tally: ClassTally) -> list[str]:
    invalid = tally.invalid()
    if not invalid:
        return []
    entries = np.unique(tally.marks.entries[tally.marks.labels >= len(tally.classes)])
    mass, whole = tally.masses[entries].sum(), tally.masses.sum()
    is_count = tally.masses.dtype.kind == "i"
    answers = [
        f"{_quoted(answer)} ({f'{count:,}' if is_count else f'{count / whole * 100:.3g}%'})"
        for answer, count in list(invalid.items())[:8]
    ]
    more = f" and {len(invalid) - len(answers):,} more" if len(invalid) > len(answers) else ""
    share = f"{mass / whole * 100:.3g}%"
    rows = f"{counted(int(mass), 'row')} ({share})" if is_count else f"{share} of the weight"
    return [f"Invalid answers, outside the classes, count as wrong in {rows}: {', '.join(answers)}{more}."]


def _quoted(answer: Any) -> str:
    if answer == "":
        return "empty"
    return shown(answer[:27] + "..." if isinstance(answer, str) and len(answer) > 30 else answer)


def _left_out(tally: ClassTally) -> list[str]:
    is_true, is_given = formulas.support(tally.cells) > 0, tally.cells[:, TP] + tally.cells[:, FP] > 0
    declare = f" To count such answers as invalid instead, list the real classes as {option('classes')}."
    cases = (
        (~is_true & ~is_given, "Neither true nor predicted, so left out of every average: {}."),
        (
            ~is_true & is_given,
            "Predicted but never true, so counted as 0 in macro precision and F1, and left out of recall "
            "and the ranking metrics: {}." + ("" if tally.naming.declared else declare),
        ),
        (is_true & ~is_given, "Never predicted, so counted as 0 in the average of precision: {}."),
    )
    return [
        text.format(some_classes([*compress(tally.classes, marks)])) for marks, text in cases if marks.any()
    ]


def _about_label_sets(tally: LabelTally, average: str) -> list[str]:
    found, true_labels = [], formulas.support(tally.row_cells)
    if (true_labels == 1).all():
        found.append(
            "Every row has exactly one true label. If it always does, pass that label alone, to get the "
            "confusion matrix and the log loss of many classes."
        )
    if average == "samples" and (empty := int((true_labels == 0).sum())):
        found.append(
            f"With no true label, {counted(empty, 'row is', 'rows are')} left out of the per-sample recall and "
            "ranking metrics, and out of all per-sample averages where nothing is predicted either."
        )
    return found


def _too_few(tally: ClassTally) -> list[str]:
    sizes = tally.class_units("tp fn").round()
    scarce = (sizes > 0) & (sizes < FEW_ROWS)
    if not scarce.any():
        return []
    unit = "rows" if tally.sampling.clusters is None else "clusters"
    if unit == "rows" and (sizes == 1).sum() > max(SUSPECT_CLASSES, tally.rows / 2):
        return ["Most rows have a true label that no other row has. Check that the labels are not IDs."]
    amount = "fewer than" if tally.masses.dtype.kind == "i" and unit == "rows" else "the equivalent of under"
    return [
        f"With {amount} {FEW_ROWS} true {unit} for {some_classes([*compress(tally.classes, scarce)])}, "
        "macro averages are rough and their intervals approximate."
    ]
