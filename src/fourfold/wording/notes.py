"""The words that several notes and messages share. Each other note is worded where it is decided."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from fourfold.arrays import Label
from fourfold.errors import blank, counted, joined, option, shown

T = TypeVar("T")
MOST_ANSWERS, MOST_NAMED = 8, 10
# Longer than a label, or with what could be an ID or an address
_FREE_TEXT, POOLED = re.compile(r"(?s)\A(.{31}|\s*(\S+\s+){3}\S)|\d{4}|@"), "free text"
TUNED_HERE = (
    "The threshold was tuned on these rows, so the figures at it are optimistic. Measure it on other rows."
)
AS_TRAINED = "Training the models again could change this."
_POSITIVE = (
    "positive pos yes y true t + fraud fraudulent spam malignant cancer disease diseased sick ill abnormal "
    "anomaly toxic churn churned relevant case event present detected defective"
)
_NEGATIVE = (
    "negative neg no n false f - ok ham benign normal healthy control absent legit legitimate irrelevant"
)


def some(names: Iterable[str], most: int = MOST_NAMED) -> str:
    """
    >>> some("abc", 3), some("abcd", 3)
    ('a, b and c', 'a, b and 2 more')
    """
    names = list(names)
    return joined(names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"])


def by_value(said: Mapping[str, T]) -> dict[T, list[str]]:
    """The names of which each thing is said, so that it is said once."""
    names: dict[T, list[str]] = {}
    for name, value in said.items():
        names.setdefault(value, []).append(name)
    return names


def quotable(amounts: Mapping[Label, float]) -> dict[Label, float]:
    """Invalid answers as a report may show them. Those that could repeat a row's own text are pooled, first."""
    short = {
        answer: amount
        for answer, amount in amounts.items()
        if not (isinstance(answer, str) and _FREE_TEXT.search(answer))
    }
    rest = sum(amount for answer, amount in amounts.items() if answer not in short)
    return {POOLED: rest + short.pop(POOLED, 0)} | short if rest else short


def answers(amounts: Mapping[Label, float], whole: float | None) -> str:
    """The commonest, with their counts or their shares of a whole weight."""
    amounts, words = quotable(amounts), dict[Label, str]({"": "empty", POOLED: POOLED})
    answers = [
        f"{words.get(answer) or shown(answer)} ({f'{amount:,}' if whole is None else f'{amount / whole * 100:.3g}%'})"
        for answer, amount in list(amounts.items())[:MOST_ANSWERS]
    ]
    more = len(amounts) - len(answers)
    return ", ".join(answers) + (f" and {more:,} more" if more else "")


def invalid_binary_answers(counts: Mapping[Label, int]) -> str:
    rows = counted(sum(counts.values()), "row has", "rows have")
    return f"{rows} an invalid answer, outside the classes, which counts as wrong: {answers(counts, None)}."


def ignored_rows(count: int, labels: Sequence[Label], are_cells: bool) -> str:
    either = " or ".join("missing" if label is None else shown(label) for label in labels)
    return f"Left out {counted(count, 'cell' if are_cells else 'row')} whose true label is {either}."


def likely_positive(labels: Sequence[Label]) -> Label | None:
    """The one of two labels that their words show to be positive, if they do. It is only ever recommended."""
    if len(labels) != 2:
        return None
    words = [str(label).strip().casefold() for label in labels]
    if {*words} <= {"0", "1"} or {*words} <= {"-1", "1"}:
        return labels[words.index("1")] if "1" in words else None
    # Alone, such a letter says nothing: F may be female.
    if any(len(word) == 1 for word in words) and {*words} not in ({"y", "n"}, {"t", "f"}, {"+", "-"}):
        return None

    def lean(word: str, other: str) -> int:
        denies = re.fullmatch(rf"(not?|non)[\W_]*{re.escape(other)}", word)
        return -1 if denies or word in _NEGATIVE.split() else int(word in _POSITIVE.split())

    first, second = lean(*words), lean(*words[::-1])
    return None if first == second else labels[0 if first > second else 1]


def positive_example(labels: Sequence[Label]) -> str:
    """Ends a request to say which label is positive."""
    if (label := likely_positive(labels)) is None:
        return f"with {blank('positive', 'LABEL')}"
    return f"such as {option('positive', label)}"
