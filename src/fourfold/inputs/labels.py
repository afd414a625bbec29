"""Finds labels in a column, gives each one spelling, and refuses those that cannot be what was meant.

Labels that the user listed as classes are meant. A sign that an untrained model could show by chance needs enough
rows to rule that out.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, listed, on_command_line, option, shown
from fourfold.inputs.column import Column, replace_levels, used_levels, with_levels
from fourfold.inputs.containers import as_column


def first_labels(column: Column, limit: int) -> dict[Label, int]:
    """Up to `limit` distinct labels, each with the first row that has it. It makes one pass for each."""
    found = {column.value(0): 0}
    unseen = column.values != column.values[0]
    while len(found) < limit and unseen[row := int(unseen.argmax())]:
        found[column.value(row)] = row
        if len(found) < limit:
            unseen &= column.values != column.values[row]
    return found


def rows_with(column: Column, label: Label) -> Array:
    if column.levels is None:
        if not isinstance(label, Number):
            return np.zeros(column.values.shape, bool)
        return column.values == (int(label) if isinstance(label, bool) else label)
    return np.array([level == label for level in column.levels])[column.values]


def in_order(labels: Sequence[Label]) -> list[Label]:
    """Numbers by value, then everything else by its text."""
    return sorted(labels, key=lambda label: (0, label) if isinstance(label, Number) else (1, str(label)))


def imply_positive(labels: Iterable[Label]) -> bool:
    return (found := {*labels}) <= {0, 1} or found <= {-1, 1}


def declared_classes(classes: Values) -> list[Label] | None:
    if classes is None:
        return None
    if isinstance(classes, str):
        raise InputError(f"{option('classes')} needs a list of labels, not the text {shown(classes)}.")
    column = as_column(classes, option("classes"))
    if column.missing() is not None:
        raise InputError(f"{option('classes')} has a missing value. List only real labels.")
    declared = column.entries().tolist()
    if len(declared) < 2 or len(set(declared)) < len(declared):
        raise InputError(
            f"{option('classes')} must list two or more labels, each once, not {shown(declared)}."
        )
    return declared


def undeclared_error(truth: Column, row: int, classes: Sequence[Label]) -> InputError:
    return InputError(
        f"{truth.has(row, 'the label')}, which is not one of the declared classes {listed(classes)}. Correct it, or "
        f"add it to {option('classes')}. To keep it out of averages only, also name it as {option('background')}; "
        f"to leave its rows out, as {option('ignore')}."
    )


def _text_rows(column: Column) -> Array | bool:
    """Which rows hold something other than a number; one boolean if all agree."""
    if column.levels is None:
        return False
    is_text = np.array([not isinstance(level, Number) for level in column.levels])
    if is_text.all():
        return True
    marks = is_text[column.values]
    return marks if marks.any() != marks.all() else bool(marks[0])


def check_types(truth: Column, predicted: Column | None = None, declared: bool = False) -> None:
    """Refuse text against numbers. Among declared classes, stray text is just an invalid answer."""
    true_text, hint = _text_rows(truth), ""
    if not isinstance(true_text, bool):
        other = truth.has(true_text != true_text[0])
    elif predicted is None or not (differs := np.atleast_1d(_text_rows(predicted) != true_text)).any():
        return
    elif differs.all():
        other = predicted.has(0)
    elif declared:
        return
    else:
        other, hint = predicted.has(differs), f" To count it as a wrong answer, list the {option('classes')}."
    raise InputError(
        f"The label types differ: {truth.has(0)}, and {other}. Text never equals a number, so convert one to the "
        f"other.{hint}"
    )


def refuse_scores(column: Column, is_truth: bool, known: Sequence[Label] = ()) -> None:
    """Refuse fractional values, other than known labels: they are scores in the wrong place."""
    values = column.values
    if values.dtype.kind != "f":
        return
    fractional = (values != np.floor(values)) | np.isinf(values)
    if fractional.any():
        fractional &= ~np.isin(values, [label for label in known if isinstance(label, int | float)])
    if not fractional.any():
        return
    first = column.value(int(fractional.argmax()))
    if is_truth and 2 * column.number_of(fractional) < column.rows and (values[fractional] == first).all():
        raise InputError(
            f"{column.has(fractional)}, among whole numbers. If it marks rows with no sure label, leave them out "
            f"with {option('ignore', first)}."
        )
    fix = f"Evaluate them as {option('y_score')} with a {option('threshold')}, or turn them into labels."
    if is_truth:
        fix = "The true labels come first: check the order of the arguments or the choice of column."
    raise InputError(f"{column.has(fractional)}, so it seems to hold scores, not labels. {fix}")


def one_label(positive: Any) -> Any:
    positive = positive.item() if getattr(positive, "ndim", None) == 0 else positive
    if isinstance(positive, list | set | dict | np.ndarray) or positive != positive:
        raise InputError(f"{option('positive')} must be one label, not {shown(positive)}.")
    return positive


def is_listed(column: Column) -> bool:
    levels = column.levels
    if levels is None:
        return False
    return column.values.ndim == 2 or any(isinstance(level, tuple | frozenset) for level in levels)


def is_multilabel(truth: Column, predicted: Column | None = None) -> bool:
    if truth.values.ndim == 2 or is_listed(truth) or (predicted is not None and is_listed(predicted)):
        return True
    if predicted is not None and predicted.values.ndim == 2:
        raise InputError(
            f"{predicted.name} has the shape {predicted.values.shape}, but {truth.name} has one label for each "
            f"row. Pass one predicted label for each row, or evaluate the columns as {option('y_score')}."
        )
    return False


def entries_among(column: Column, labels: Sequence[Label]) -> Array:
    """Marks the entries that have one of the labels, where None stands for a missing value."""
    values = column.values
    gaps = np.isnan(values) if values.dtype.kind == "f" else np.zeros(values.shape, bool)
    if column.absent is not None:
        gaps |= column.absent if column.absent.ndim == values.ndim else column.absent[:, None]
    marked = np.zeros(values.shape, bool)
    for label in labels:
        if label is not None and column.levels != []:
            marked |= rows_with(column, label)
    marked = marked | gaps if None in labels else marked & ~gaps
    # Where a join added a row, its label is only a stand-in.
    return marked if column.lacking is None else marked & ~column.lacking


def refuse_near_misses(name: str, labels: Sequence[Label], column: Column) -> None:
    """A label need not occur. But one that differs from a label there only by type or case was likely mistyped."""
    for label in labels:
        spelling = str(label).strip().casefold()
        if column.levels is not None:
            near = [level for level in column.levels if str(level).strip().casefold() == spelling]
        elif isinstance(label, str) and spelling.lstrip("-").isdecimal():
            near = [int(spelling)] * bool((column.values == int(spelling)).any())
        else:
            continue
        if label is not None and (strays := [each for each in near if each not in labels]):
            raise InputError(
                f"{column.name} has the label {shown(strays[0])}, which is not the same as {option(name, label)}. "
                "Name it as it is written there."
            )


# Labels that cannot be the classes as they stand: padding, several labels in one, and other codes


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
    is_apart = isinstance(second, int | float) and second >= 0
    if first == -100 and is_apart and (last != 100 or len(classes) > 50):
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
        has_rows = rows >= max(FEWEST_ROWS, 4 * len(ours)) and share**rows < 1e-4
        is_odd = may_be_codes and len(ours) > 1 and has_rows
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
    if len({*predicted.levels} - label_sizes(truth, slice(FIRST_ROWS)).keys()) < 3:
        return
    true = label_sizes(truth)
    strays = [label for label, size in label_sizes(predicted).items() if size == 1 and label not in true]
    sizes = Counter(true.values())
    # Chao's estimate of how many classes the truth of these rows lacks
    unseen = sizes[1] * (sizes[1] - 1) / (2 * sizes[2] + 2)
    if len(strays) >= 3 + 2 * unseen and truth.rows >= 3 * len(true):
        raise InputError(
            f"{predicted.name} has one-off answers that are no true label, such as {listed(in_order(strays)[:3])}. "
            f"List the real classes as {option('classes')}, such as {listed(in_order([*true]))}: any other answer "
            "is then wrong, and no class of its own."
        )


def label_sizes(column: Column, rows: Array | slice = slice(None)) -> dict[Label, int]:
    """How many of these rows have each label that occurs."""
    coded = with_levels(Column("", column.values[rows], column.levels))
    sizes = np.bincount(coded.values, None if column.repeats is None else column.repeats[rows])
    return {label: int(size) for label, size in zip(coded.levels or (), sizes.tolist(), strict=False) if size}


def refuse_absent_background(columns: Sequence[Column], background: Label) -> None:
    """A mask may well lack the code of its background, but among so many names it was probably mistyped."""
    if all(column.levels is None for column in columns) or columns[0].rows < FEW_ROWS:
        return
    if not any(rows_with(column, background).any() for column in columns):
        raise InputError(
            f"No row has the label of {option('background', background)}. Name it as {columns[0].name} has it or, "
            f"if these rows lack it, list it among the {option('classes')}."
        )


# One spelling for each text label, whichever array, frame or file it came from


_INVISIBLE = re.compile("[\\0\u200b\ufeff]")
# What a gap becomes when NumPy or pandas turns its column into text
_GAP_WORDS = frozenset({"nan", "NaN", "<NA>"})


def trimmed(text: str) -> str:
    """Without the differences that nobody can see."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text).strip())


class Spelling(NamedTuple):
    """What the options say of how labels are written. A label that they name is meant as it stands."""

    classes: Sequence[Label] = ()
    named: Sequence[Label] = ()  # such as the positive label, and those to ignore
    fold_case: bool = False

    def cleaner(self) -> Callable[[Label], Label]:
        """Gives a label as it is meant, or None for a gap."""
        meant = {*self.classes, *self.named}
        as_named = {trimmed(label): label for label in meant if isinstance(label, str)}

        def cleaned(label: Label) -> Label:
            if label in meant:
                return label
            if isinstance(label, bytes):
                with suppress(UnicodeDecodeError):  # then it is a binary code
                    label = label.decode()
            if not isinstance(label, str):
                return label
            text = trimmed(label)
            is_gap = not text or (text in _GAP_WORDS and not self.classes)
            return as_named.get(text, None if is_gap else text)

        return cleaned


def respelled(
    columns: list[Column], spelling: Spelling, earlier: Iterable[Label]
) -> tuple[list[Column], dict[Label, Label]]:
    """The truth comes first. Where case does not count, this also gives the spelling that stands for each other
    one, and keeps that of `earlier` rows.
    """
    labels = {label for column in columns for label in each_label(column.listed_levels)}
    texts = [label for label in labels if isinstance(label, str | bytes)]
    if not all(isinstance(t, str) and t and t == trimmed(t) and t not in _GAP_WORDS for t in texts):
        cleaned = spelling.cleaner()
        columns, labels = [_mapped(column, cleaned) for column in columns], {*map(cleaned, texts)}
    if spelling.fold_case:
        in_rows, firsts = [text for column in columns for text in _texts(column)], dict[str, str]()
        folded: dict[Label, Label] = {
            text: first
            for text in (*spelling.classes, *earlier, *in_rows, *spelling.named)
            if isinstance(text, str) and (first := firsts.setdefault(text.casefold(), text)) != text
        }
        return [_mapped(column, lambda label: folded.get(label, label)) for column in columns], folded
    words = {label for label in (*labels, *spelling.classes) if isinstance(label, str)}
    if len({*map(str.casefold, words)}) < len(words):
        _refuse_two_cases(columns, spelling.classes)
    return columns, {}


def each_label(cells: Iterable[Any]) -> Iterator[Any]:
    """Of cells that each hold one label or several."""
    return chain.from_iterable(
        cell if isinstance(cell, list | tuple | frozenset) else [cell] for cell in cells
    )


def _mapped(column: Column, change: Callable[[Label], Label]) -> Column:
    def changed(level: Label) -> Label:
        if isinstance(level, tuple | frozenset):
            # Splitting an empty text leaves one empty label, which means none.
            return tuple(change(label) for label in level if label != "")
        return change(level)

    if not (levels := column.listed_levels):
        return column
    scale = column.scale and [*map(change, column.scale)]
    return replace_levels(column, [*map(changed, levels)])._replace(scale=scale)


def _texts(column: Column) -> list[str]:
    """Those that some row has, with lower case first."""
    levels = column.listed_levels
    used = each_label(compress(levels, used_levels(column))) if levels else ()
    return sorted({label for label in used if isinstance(label, str)}, reverse=True)


def _refuse_two_cases(columns: list[Column], classes: Collection[Label]) -> None:
    declared = [label for label in classes if isinstance(label, str)]
    true = [(text, option("classes")) for text in declared]
    true += [(text, columns[0].name) for text in _texts(columns[0])]
    firsts = {text.casefold(): (text, home) for text, home in reversed(true)}
    # Among letters, as in handwriting, case is what tells the classes apart.
    letters = {text for text, _ in true if len(text) == 1}
    fewer = min(sum(map(str.isupper, letters)), sum(map(str.islower, letters)))
    keeps_case = fewer >= (2 if len(columns[0].values) > 2 * len(letters) else 1)
    for column, text in ((each, text) for each in columns for text in _texts(each)):
        first, home = firsts.get(text.casefold(), (text, ""))
        if first != text and text not in declared and not (keeps_case and len(text) == 1):
            has_it = np.array([text in each_label([level]) for level in column.listed_levels])[column.values]
            raise InputError(
                f"{column.name} has {shown(text)} at {column.place(int(np.argwhere(has_it)[0, 0]))}, which differs "
                f"only by case from {shown(first)} in {home}. If they are one class, add "
                f"{option('fold_case', True)}. If not, list both among the {option('classes')}."
            )
