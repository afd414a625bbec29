"""Makes the truth and the predicted labels agree on how each class is written.

The truth decides whether the classes are numbers, booleans or text. A prediction that is none of
them stays the text that it is, so junk in one answer never changes how the others are read.
"""

import json
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from fourfold.arrays import Label
from fourfold.errors import InputError, on_command_line, option
from fourfold.inputs.column import Column, as_text, present, replace_levels, used_levels, with_levels
from fourfold.inputs.containers import exact_numbers
from fourfold.inputs.labels import each_label, trimmed
from fourfold.options import Options
from fourfold.sources.number_text import ASCII_FORMS, GAP_MARKS, MISSING_WORDS, OTHER_FORMS, WRAPPED

_TO_ASCII = str.maketrans(OTHER_FORMS, ASCII_FORMS)
_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}
# A leading zero (007) or a bare exponent (1e3) marks a code. A comma with three digits could group thousands.
_NUMBER = re.compile(
    r"[+-]?(0|[1-9][0-9]{0,30})(\.[0-9]*(e[+-]?[0-9]{1,2})?|e[+-][0-9]{1,2}|,([0-9]{1,2}|[0-9]{4,}))?", re.I
)
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
# NumPy puts only spaces between a list's items, and NumPy 2 wraps its scalars in their type's name.
_ITEM = re.compile(rf"""np\.\w+\(({_QUOTED}|[^()]*+)\)|({_QUOTED}|[^,\s\[\]][^,\[\]]*+)""")
# As Python prints them. Other text in round or curly brackets, such as (none), is a name.
_VALUE = rf"(?:{_QUOTED}|-?[0-9.]++|np\.\w+\([^()]*+\))"
_TUPLE_OR_SET = re.compile(
    rf"\(((?:{_VALUE}, ?)++{_VALUE}?)?\)|(?:frozenset\()?\{{({_VALUE}(?:, ?{_VALUE})*+)\}}\)?|(?:frozen)?set\(\)"
)
Reading = Callable[[str], Label]
# The labels in one cell: a list for a list-valued cell, and None for an empty cell or an unused level.
Cell = str | list[str] | None


def unwrapped(text: str) -> str:
    """The number, boolean or list in a printed tensor, such as the 1 of tensor(1). Other text as it is."""
    if "(" not in text or not (match := re.fullmatch(WRAPPED, text)):
        return text
    inner = match[1]
    return (
        inner if inner.startswith("[") or as_number(inner) is not None or inner in ("True", "False") else text
    )


def as_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text.lower())


def as_number(text: str) -> int | float | None:
    text = text.translate(_TO_ASCII)
    if not _NUMBER.fullmatch(text):
        return None
    number = Decimal(text.replace(",", "."))
    return int(number) if number == int(number) else float(number)


def as_list(text: str) -> list[str] | None:
    """The items of a cell such as ["a","b"], ['a', 'b'], ['a' 'b'], [a, b], [1 2], ('a',) or {'a', 'b'}."""
    if text.endswith((")", "}")) and (found := _TUPLE_OR_SET.fullmatch(text)):
        text = f"[{found[1] or found[2] or ''}]"
    if not (text.startswith("[") and text.endswith("]")):
        return None
    inside = text[1:-1]
    if re.fullmatch(r"[-0-9.\s]*", inside):
        return [*map(_item, inside.split())]
    if _ITEM.sub("", inside).replace(",", "").strip():
        return None
    return [item for wrapped, plain in _ITEM.findall(inside) if (item := _item(wrapped or plain))]


# Lists repeat their items, which then share one string too.
@lru_cache(1 << 16)
def _item(written: str) -> str:
    return unwrapped(trimmed(_unquoted(written)))


def _unquoted(item: str) -> str:
    if not re.fullmatch(_QUOTED, item):
        return "" if item.strip() == "null" else item
    if "\\" in item:
        try:
            return json.loads(item)
        except ValueError:
            return re.sub(r"""\\(['"\\])""", r"\1", item[1:-1])
    return item[1:-1]


class Declared(NamedTuple):
    """What the options say about words such as NA among labels."""

    # The classes and the positive label, as text in lower case
    labels: frozenset[str] = frozenset()
    # Whether a prediction outside the classes is a wrong answer, even if it is such a word
    counts_any_answer: bool = False
    # The true labels to ignore, likewise. They do not make the others text.
    ignored: frozenset[str] = frozenset()

    @classmethod
    def of(cls, options: Options) -> Self:
        def texts(*labels: Label) -> frozenset[str]:
            return frozenset(trimmed(as_text(label)).lower() for label in labels if label is not None)

        classes, named, _ = options.spelling
        return cls(
            texts(*classes, *named),
            bool(classes) and options.missing != "drop",
            texts(*options.meaning.ignore),
        )


def missing_words(truth: Iterable[str], declared: Declared) -> set[str]:
    """The words that mark a missing label. One in lower case stands for any case."""
    texts = [unwrapped(trimmed(text)) for text in truth]
    texts = [text for text in texts if text.lower() not in declared.ignored]
    others = [text for text in texts if text.lower() not in MISSING_WORDS]
    words = {text.lower() for text in others if as_number(text) is None} - {"true", "false"}
    if not others or (
        words - {"yes", "no"} and not (len(others) < len(texts) and _lists([*others], odd_ones=True))
    ):
        # Among words, an answer of NA is a gap unless it is a true label too.
        return {mark for mark in GAP_MARKS | ({"NA"} - {*texts}) if mark.lower() not in declared.labels}
    # Beside yes and no, "n/a" and "none" can be a third answer.
    return {*MISSING_WORDS} - declared.labels - ({"n/a", "none"} if words & {"yes", "no"} else set())


def without_words(columns: list[Column], words: set[str], declared: Declared) -> list[Column]:
    """Label columns, of which the first is the truth, with gaps in place of the words."""

    def is_gap(level: Label) -> bool:
        return isinstance(level, str) and ((text := trimmed(level)) in words or text.lower() in words)

    def cleared(column: Column) -> Column:
        kept = [None if is_gap(level) else level for level in column.levels or ()]
        return replace_levels(column, kept) if None in kept else column

    return [c if at and declared.counts_any_answer else cleared(c) for at, c in enumerate(columns)]


def clean_labels(columns: list[Column], declared: Declared) -> tuple[list[Column], Callable[[Label], Label]]:
    """Clean label columns that came from files. The first is the truth. The function cleans one label alike."""
    if any(column.levels is not None for column in columns):
        truth = [cell if isinstance(cell, str) else "[]" for cell in _cells(columns[0]) if cell is not None]
        columns = without_words(columns, missing_words(truth, declared), declared)
        columns = [column if _is_plain(column, columns[0]) else with_levels(column) for column in columns]
    cells = [_cells(column) for column in columns]
    if cells and (truth_lists := _lists(cells[0], odd_ones=True)):
        _refuse_odd_cells(columns[0], cells[0], declared)
        cells = [truth_lists, *([_as_items(cell) for cell in other] for other in cells[1:])]
    else:
        cells[1:] = [_lists(other) or other for other in cells[1:]]
    texts = [_texts(column_cells) for column_cells in cells] or [[]]
    true_labels = [text for text in texts[0] if text.lower() not in declared.ignored]
    if (read := _typed_reading(true_labels)) is None:
        _refuse_doubtful(columns[0], cells[0], {*each_label(texts[1:])}, declared)
        read = _text_reading(true_labels)
    cached = lru_cache(1 << 16)(read)
    cleaned = [_apply(cached, column, each) for column, each in zip(columns, cells, strict=True)]

    def label(value: Label) -> Label:
        if not isinstance(value, str | int | float | np.number | np.bool_):
            return value
        result = read(unwrapped(trimmed(as_text(value))))
        # A number that is no text label stays a number, for the message that will name it.
        is_unknown = isinstance(result, str) and not isinstance(value, str) and not known(result)
        return value if is_unknown else result

    def known(text: str) -> bool:
        return any(text == read(each) for column_texts in texts for each in column_texts)

    return cleaned, label


def _is_plain(column: Column, truth: Column) -> bool:
    """Whether a column of stored numbers can stay as it is."""
    if column.levels is not None:
        return False
    if column is truth or truth.levels is None:
        return True
    # Fractions are likely scores in the wrong place, and would each become a level.
    return column.values.dtype.kind == "f" and bool((present(column) != np.floor(present(column))).any())


def _cells(column: Column) -> list[Cell]:
    if column.levels is not None:
        levels = zip(column.levels, used_levels(column), strict=True)
        return [_cell(level) if used else None for level, used in levels]
    # Of stored numbers, only their kind and range bear on how the other columns are read.
    values = present(column)
    return [as_text(end.item()) for end in (values.min(), values.max())] if values.size else []


def _cell(level: Label) -> Cell:
    if isinstance(level, tuple):
        return [trimmed(as_text(item)) for item in level]
    return unwrapped(trimmed(as_text(level))) or None


def _as_items(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    items = as_list(cell)
    return [cell] if items is None else items


def _lists(cells: list[Cell], odd_ones: bool = False) -> list[Cell] | None:
    """The cells as lists, if they are lists and not just names in brackets, such as [PAD].

    With `odd_ones`, some may be other text: if they are the fewer, or if one is a label in some list.
    """
    lists = [as_list(cell) if isinstance(cell, str) else cell for cell in cells]
    pairs = [(cell, items) for cell, items in zip(cells, lists, strict=True) if cell is not None]
    odd = {cell for cell, items in pairs if items is None}
    real = [
        items
        for cell, items in pairs
        if items is not None and not (items == [cell[1:-1]] and as_number(items[0]) is None)
    ]
    if not real or (
        odd and not (odd_ones and (len(odd) < len(real) or not odd.isdisjoint(each_label(real))))
    ):
        return None
    return [_as_items(cell) if items is None else items for cell, items in zip(cells, lists, strict=True)]


def _found(column: Column, cells: list[Cell], cell: str) -> str:
    return column.has(np.array([each == cell for each in cells])[column.values] & ~column.absences)


def _refuse_odd_cells(column: Column, cells: list[Cell], declared: Declared) -> None:
    """Among true lists, a bare label is a list of one. Other text, such as a list cut short, would be a new label."""
    if not (odd := [cell for cell in cells if isinstance(cell, str) and as_list(cell) is None]):
        return
    bare = {*odd}
    has_labels = not bare.isdisjoint(
        each_label(_as_items(c) for c in cells if not (isinstance(c, str) and c in bare))
    )
    for cell in odd:
        if cell.lower() not in declared.labels and (not has_labels or re.search(r"[][(){},]", cell)):
            raise InputError(
                f"{_found(column, cells, cell)}, where other rows have lists of labels. Write it as a list too, "
                "or leave the cell empty."
            )


def _refuse_doubtful(column: Column, cells: list[Cell], predicted: set[str], declared: Declared) -> None:
    """A true label that may as well be someone's mark for a gap."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    words = {text for text in texts if as_number(text) is None and as_boolean(text) is None}
    # NA is a code among codes such as EU, and ? is a class among other punctuation.
    marks = set() if any(re.fullmatch("[A-Z]{2}", word) for word in words - {"NA"}) else {"NA"}
    marks |= {"NULL"} | (
        {"?"} - predicted if all(re.search(r"\w", word) for word in words - {"?"}) else set()
    )
    if words < texts and all(
        word.lower() in MISSING_WORDS or word in {".", "-"} - predicted for word in words
    ):
        marks |= words
    for mark in sorted(word for word in marks & words if word.lower() not in declared.labels):
        raise InputError(
            f"{_found(column, cells, mark)}, which may be a class or a missing label. If it is a class, list it "
            f"among the {option('classes')}. If it is missing, {'add' if on_command_line.get() else 'give source()'} "
            f"{option('na', mark)}, and drop those rows with {option('missing', 'drop')}."
        )


def _texts(cells: list[Cell]) -> list[str]:
    return [text for text in dict.fromkeys(each_label(cells)) if text is not None]


def _typed_reading(truth: list[str]) -> Reading | None:
    """How to read labels as numbers or booleans, if the truth holds nothing else."""
    numbers = [as_number(text) for text in truth]
    binary = all(n in (0, 1) or as_boolean(text) is not None for text, n in zip(truth, numbers, strict=True))
    pointed = [number for text, number in zip(truth, numbers, strict=True) if "." in text]
    # 1.1 beside 1.10, and 410.0 beside 410.00, are codes, such as those of diagnoses.
    if not binary and (None in numbers or len(set(pointed)) < len(pointed)):
        return None
    two_valued = bool if None in numbers else int

    def read(text: str) -> Label:
        number = as_number(text)
        if binary and (answer := as_boolean(text) if number is None else number) in (0, 1):
            return two_valued(answer or 0)
        return text if number is None else number

    return read


def _text_reading(truth: list[str]) -> Reading:
    """1.0 is the label 1 that went through a float, unless other labels show that points are part of the codes."""
    bare = {text: re.sub(r"^(-?[0-9]+)[.,]0$", r"\1", text) for text in sorted(truth, key=len, reverse=True)}
    if any(re.search(r"[0-9]\.[0-9]", text) for text in bare.values()):
        return lambda text: text
    wholes = {whole: text for text, whole in bare.items() if whole.removeprefix("-").isdigit()}
    shortest = {whole + end: text for whole, text in wholes.items() for end in ("", ".0", ",0")}
    return lambda text: shortest.get(text, text)


def _apply(read: Reading, column: Column, cells: list[Cell]) -> Column:
    if column.levels is None:
        return column
    values = [tuple(map(read, c)) if isinstance(c, list) else c if c is None else read(c) for c in cells]
    column = replace_levels(column, values)
    if not column.levels or (numbers := exact_numbers(column.levels)) is None:
        return column
    if numbers.dtype.kind == "i" and numbers.min() >= -128 and numbers.max() < 128:
        numbers = numbers.astype(np.int8)
    are_codes = numbers.dtype == column.values.dtype and np.array_equal(numbers, np.arange(len(numbers)))
    return column._replace(values=column.values if are_codes else numbers[column.values], levels=None)
