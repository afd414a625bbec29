"""Notices input that seems to need an option. Results never depend on it.

These checks run in every call, so each reads the classes or a few rows, and all rows only if those show a trap.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.inputs.column import Column

ROWS_SEEN, CLASSES_SEEN, CELLS_SEEN = 32, 64, 1 << 14
# An AUC under the first is well below 0.5. A confidence, taken as a score, seldom reaches the second.
LOW_AUC, POOR_AUC = 0.4, 0.7
# Scores with no signal fall so many standard errors short once in 40 samples, and once in 30,000. A warning needs
# the second, since functions are called in loops.
LIKELY, SURE = 1.96, 4.0
LEAST_NEGATIVES, LEAST_MASK_WIDTH = 6, 8


def _spread(values: Array, size: int) -> Array:
    return values[:: max(1, len(values) // size)][:size]


def stays_in_upper_half(scores: Array) -> bool:
    if not 0.5 <= scores.item(0) <= 1 or min(_spread(scores, 8).tolist()) < 0.5:
        return False
    return bool(0.5 <= scores.min() < scores.max() <= 1)


def has_many_negatives(positives: float, negatives: float) -> bool:
    """So many that probabilities of the positive class would fall below 0.5 for some."""
    return negatives >= max(LEAST_NEGATIVES, positives / 4)


def is_like_confidence(scores: Array, called: Array) -> bool:
    """`called` marks the rows that are predicted positive."""
    if not stays_in_upper_half(scores) or not 0 < (positives := np.count_nonzero(called)) < len(called):
        return False
    # If one threshold reproduces this many predictions, the scores are chances, and no confidences.
    is_sure = min(positives, len(called) - positives) >= 8
    marks = called.astype(bool)
    return not (is_sure and scores[marks].min() > scores[~marks].max())


def is_reversed(auc: float, positives: Array | float, negatives: Array | float, errors: float = SURE) -> bool:
    """Whether an AUC is well below 0.5, and by Mann and Whitney's test not by chance. Each query has its counts."""
    if not auc < LOW_AUC:
        return False
    pairs = np.multiply(positives, negatives, dtype=float)
    spread = math.sqrt(np.sum(pairs * (np.add(positives, negatives) + 1)) / 12)
    return bool((0.5 - auc) * np.sum(pairs) > errors * spread)


def are_like_logits(scores: Array) -> bool:
    """Of a matrix. Percentages have the same sum in each row, and votes and ratings are whole."""
    if scores.dtype.kind != "f":
        return False
    seen = _spread(scores, max(2, min(ROWS_SEEN, CELLS_SEEN // scores.shape[1])))
    if seen.min() < 0 or seen.max() == np.inf:
        return bool(seen.min() < 0)
    with np.errstate(over="ignore"):
        return bool(
            seen.max() > 1 and np.abs(seen.sum(axis=1, dtype=float) - 100).max() > 5 and (seen % 1).any()
        )


def padding_among(classes: Sequence[Label]) -> Label | None:
    """PyTorch's -100, or the 255 of masks, where it stands apart from the other classes. These are in order."""
    if isinstance(classes[0], str):
        return "-100" if classes[0] == "-100" else None
    first, second, last = classes[0], classes[min(1, len(classes) - 1)], classes[-1]
    if first == -100 and isinstance(second, int) and second >= 0 and (last != 100 or len(classes) > 50):
        return -100
    if last == 255 and len(classes) > 2 and isinstance(before := classes[-2], int):
        return 255 if before < min(250, 10 * len(classes)) else None
    return None


def joined_label(classes: Sequence[Label]) -> tuple[str, str] | None:
    """A class that seems to be several labels, and what separates them."""
    if not isinstance(classes[0], str):
        return None
    seen = [label for label in classes[:CLASSES_SEEN] if isinstance(label, str)]
    text = "".join(seen)
    for separator in "|;, ":
        if separator in text and (label := _made_of_labels(seen, {*classes}, separator)):
            return label, separator
    return None


def _made_of_labels(seen: list[str], classes: Collection[Label], separator: str) -> str | None:
    """Names such as "Paris, Texas" have separators too, but their parts are no labels and keep their places."""
    split = {label: [part.strip() for part in label.split(separator)] for label in seen if separator in label}
    split = {label: parts for label, parts in split.items() if all(parts)}
    if separator == "|":
        return next(iter(split), None)
    firsts, laters = {parts[0] for parts in split.values()}, Counter(p for s in split.values() for p in s[1:])
    found = [
        label
        for label, parts in split.items()
        if all(part in classes or (part in firsts and part in laters) for part in parts)
        or (separator == ";" and any(part in classes or laters[part] > 1 for part in parts))
    ]
    return found[0] if len(found) >= max(len(split) / 3, 1 + (separator == " ")) else None


def _lists(column: Column) -> list[tuple[Label, ...]]:
    """Those of a few rows, or none if the column holds anything else."""
    if not isinstance(column.levels, list | tuple):
        return []
    seen = _spread(column.values, max(1, min(ROWS_SEEN, CELLS_SEEN // column.values[:1].size))).tolist()
    cells = [tuple(row) for row in seen] if column.values.ndim == 2 else [column.levels[row] for row in seen]
    lists = [cell for cell in cells if isinstance(cell, tuple)]
    is_indicator = column.values.ndim == 1 and len({*map(len, lists)}) == 1 and {*lists[0]} <= {0, 1}
    return lists if len(lists) == len(cells) and not is_indicator else []


def are_like_sequences(truth: Column, predicted: Column) -> bool:
    true, answers = _lists(truth), _lists(predicted)
    if [*map(len, true)] != [*map(len, answers)]:
        return False
    return any(len({*labels}) < len(labels) for labels in (*true, *answers))


def is_like_mask(truth: Column) -> bool:
    """Neighbours in a mask mostly agree. The columns of labels agree no more for standing side by side."""
    values = truth.values
    if values.ndim != 2 or truth.levels is not None or (width := values.shape[1]) < LEAST_MASK_WIDTH:
        return False
    if truth.headers is not None and list(truth.headers) != list(range(width)):
        return False
    seen = _spread(values, max(4, min(ROWS_SEEN, CELLS_SEEN // width))) != 0
    half = width // 2
    near = np.count_nonzero(seen[:, 1:] != seen[:, :-1]) / (width - 1)
    far = np.count_nonzero(seen[:, half : 2 * half] != seen[:, :half])
    if far >= 8 and near < 0.45 * far / half:
        return True
    # A square, well-filled matrix is likelier a mask: labels are each rare, and seldom as many as the rows.
    return len(values) == width >= 16 and np.count_nonzero(seen) > 0.15 * seen.size
