"""Refuses labels that cannot be the classes as they stand: padding, several labels in one, and other codes.

Labels that the user listed as classes are meant. A sign that an untrained model could show by chance needs enough
rows to rule that out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from fourfold.arrays import Label
from fourfold.errors import InputError, listed, on_command_line, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.labels import in_order, rows_with

# A sample of fewer rows may well lack a class.
FEW_ROWS = 30
# Fewer rows show nothing that chance could not.
FEWEST_ROWS = 12
CLASSES_SEEN, FIRST_ROWS = 64, 1 << 14


def refuse_odd_classes(classes: Sequence[Label], truth: Column) -> None:
    """The classes are in order."""
    if (label := padding_among(classes)) is not None and not truth.meaning.unaveraged([label]):
        is_true = rows_with(truth, label).any()
        raise InputError(
            f"{truth.name if is_true else 'A prediction'} has the label {shown(label)}, which often marks padding or "
            f"what nobody labelled. Leave its rows out with {option('ignore' if is_true else 'abstain', label)} or, "
            f"if it is a class, list all the {option('classes')}."
        )
    if joined := _joined_label(classes):
        fix = option("label_separator", joined[1])
        if not on_command_line.get():
            fix = f"each row's labels as a set or, for a file, data=source(path, {fix})"
        raise InputError(
            f"{shown(joined[0])} seems to be several labels. If it is one class, list all the {option('classes')}. "
            f"If not, give {fix}."
        )


def padding_among(classes: Sequence[Label]) -> Label | None:
    """PyTorch's -100, or the 255 of masks, where it stands apart from the other classes. These are in order."""
    if isinstance(classes[0], str):
        return "-100" if classes[0] == "-100" else None
    first, second, last = classes[0], classes[min(1, len(classes) - 1)], classes[-1]
    if (
        first == -100
        and isinstance(second, int | float)
        and second >= 0
        and (last != 100 or len(classes) > 50)
    ):
        return -100
    if last == 255 and len(classes) > 2 and isinstance(before := classes[-2], int | float):
        return 255 if before < min(250, 10 * len(classes)) else None
    return None


def _joined_label(classes: Sequence[Label]) -> tuple[str, str] | None:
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
    firsts, laters = {parts[0] for parts in split.values()}, Counter(p for s in split.values() for p in s[1:])
    found = [
        label
        for label, parts in split.items()
        if all(part in classes or (part in firsts and part in laters) for part in parts)
        or (separator in "|;" and any(part in classes or laters[part] > 1 for part in parts))
    ]
    return found[0] if len(found) >= max(len(split) / 3, 1 + (separator == " ")) else None


def refuse_other_codes(
    true: list[Label], predicted: list[Label], rows: int, declared: list[Label] | None
) -> None:
    """Given the distinct labels of the truth and of the predictions."""
    ours, theirs = {*true}, {*predicted}
    if theirs <= ours or theirs <= {*(declared or ())}:
        return
    # The share of the labels that each side has. To the power of the rows, it is the chance of meeting no other.
    share, their_share = (len(each) / len(ours | theirs) for each in (ours, theirs))
    if not ours.isdisjoint(theirs):
        is_odd = _are_shifted(ours, theirs) and max(share, their_share) ** (2 * rows) < 1e-4
    elif all(str(label).startswith("LABEL_") for label in theirs):
        is_odd = True  # the names that Hugging Face gives to classes that have none
    else:
        # More labels than the truth's may be the rest of many classes or, among declared ones, a model's free text.
        may_be_codes = len(theirs) <= len(ours) or (not declared and isinstance(true[0], str))
        is_odd = (
            may_be_codes and len(ours) > 1 and rows >= max(FEWEST_ROWS, 4 * len(ours)) and share**rows < 1e-4
        )
    if is_odd:
        advice = recoding_advice(in_order(true), in_order(predicted))
        raise InputError(f"{advice} If they are all different classes, list them all as {option('classes')}.")


def are_other_codes(true: Collection[Label], predicted: Collection[Label]) -> bool:
    """Whether the predictions seem to write two classes in another way, such as 1 and 2 for 0 and 1."""
    ours, theirs = {*true}, {*predicted}
    return len(ours) == len(theirs) == 2 and (ours.isdisjoint(theirs) or _are_shifted(ours, theirs))


def recoding_advice(true: Sequence[Label], predicted: Sequence[Label]) -> str:
    return (
        f"The true labels are {listed(true)} and the predicted ones {listed(predicted)}, so the two seem to "
        "code the classes differently. Recode one, so that each class has the same label in both."
    )


def _are_shifted(ours: set[Label], theirs: set[Label]) -> bool:
    """One side counts from 0 and the other from 1, or the negative class is 0 in one and -1 in the other."""
    if (ours, theirs) in (({0, 1}, {-1, 1}), ({-1, 1}, {0, 1})):
        return True
    sides = [[label for label in side if isinstance(label, int | float)] for side in (ours, theirs)]
    if len(sides[0]) + len(sides[1]) < len(ours) + len(theirs):
        return False
    (low, high), upper = sorted((min(side), max(side)) for side in sides)
    return low == 0 < high and upper == (1, high + 1)


def refuse_stray_answers(truth: Column, predicted: Column) -> None:
    """Several one-off texts among the predictions, which would each be a class with an F1 of 0."""
    if truth.levels is None or predicted.levels is None or truth.rows < FEW_ROWS:
        return
    # The first rows usually show every label.
    if len({*predicted.levels} - _sizes(truth, FIRST_ROWS).keys()) < 3:
        return
    true = _sizes(truth)
    strays = [label for label, size in _sizes(predicted).items() if size == 1 and label not in true]
    sizes = Counter(true.values())
    # Chao's estimate of how many classes the truth of these rows lacks
    unseen = sizes[1] * (sizes[1] - 1) / (2 * sizes[2] + 2)
    if len(strays) >= 3 + 2 * unseen and truth.rows >= 3 * len(true):
        raise InputError(
            f"{predicted.name} has one-off answers that are no true label, such as {listed(in_order(strays)[:3])}. "
            f"List the real classes as {option('classes')}, such as {listed(in_order([*true]))}: any other answer "
            "is then wrong, and no class of its own."
        )


def _sizes(column: Column, rows: int | None = None) -> dict[Label, int]:
    """How many rows have each level that occurs."""
    sizes = np.bincount(column.values[:rows], None if column.repeats is None else column.repeats[:rows])
    return {label: size for label, size in zip(column.levels or (), sizes.tolist(), strict=False) if size}


def refuse_absent_background(columns: Sequence[Column], background: Label) -> None:
    """A mask may well lack the code of its background, but among so many names it was probably mistyped."""
    if all(column.levels is None for column in columns) or columns[0].rows < FEW_ROWS:
        return
    if not any(rows_with(column, background).any() for column in columns):
        raise InputError(
            f"No row has the label of {option('background', background)}. Name it as {columns[0].name} has it or, "
            f"if these rows lack it, list it among the {option('classes')}."
        )
