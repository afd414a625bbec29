"""Gives each text label one spelling, whichever array, frame or file it came from."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Label
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column, replace_levels, used_levels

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
    labels = {label for column in columns for label in _flat(column.listed_levels)}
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


def _flat(levels: Iterable[Label]) -> Iterator[Label]:
    for level in levels:
        if isinstance(level, tuple | frozenset):
            yield from level
        else:
            yield level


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
    used = _flat(compress(levels, used_levels(column))) if levels else ()
    return sorted({label for label in used if isinstance(label, str)}, reverse=True)


def _refuse_two_cases(columns: list[Column], classes: Collection[Label]) -> None:
    declared = [label for label in classes if isinstance(label, str)]
    true = [(text, option("classes")) for text in declared] + [
        (t, columns[0].name) for t in _texts(columns[0])
    ]
    firsts = {text.casefold(): (text, home) for text, home in reversed(true)}
    # Among letters, as in handwriting, case is what tells the classes apart.
    letters = {text for text, _ in true if len(text) == 1}
    fewer = min(sum(map(str.isupper, letters)), sum(map(str.islower, letters)))
    keeps_case = fewer >= (2 if len(columns[0].values) > 2 * len(letters) else 1)
    for column, text in ((each, text) for each in columns for text in _texts(each)):
        first, home = firsts.get(text.casefold(), (text, ""))
        if first != text and text not in declared and not (keeps_case and len(text) == 1):
            has_it = np.array([text in _flat([level]) for level in column.listed_levels])[column.values]
            raise InputError(
                f"{column.name} has {shown(text)} at {column.place(int(np.argwhere(has_it)[0, 0]))}, which differs "
                f"only by case from {shown(first)} in {home}. If they are one class, add "
                f"{option('fold_case', True)}. If not, list both among the {option('classes')}."
            )
