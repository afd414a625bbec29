"""Evidence for what a message may recommend. Nothing here is ever acted on."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from fourfold.arrays import Label
from fourfold.errors import blank, listed, option

_POSITIVE = (
    "positive pos yes y true t + fraud fraudulent spam malignant cancer disease diseased sick ill abnormal "
    "anomaly toxic churn churned relevant case event present detected defective"
)
_NEGATIVE = (
    "negative neg no n false f - ok ham benign normal healthy control absent legit legitimate irrelevant"
)


def likely_positive(labels: Sequence[Label]) -> Label | None:
    """The one of two labels that their words show to be positive, if they do."""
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


def are_other_codes(true: Collection[Label], predicted: Collection[Label]) -> bool:
    """Whether the predictions seem to write the same classes in another way, such as 1 and 2 for 0 and 1."""
    ours, theirs = set(true), set(predicted)
    if len(ours) != len(theirs) or len(ours) < 2 or ours == theirs:
        return False
    numbers = sorted([label for label in ours | theirs if isinstance(label, int | float)])
    if len(numbers) < len(ours | theirs):
        return ours.isdisjoint(theirs)
    # One counts from 0 and the other from 1, or the negative class is 0 in one and -1 in the other.
    is_run = numbers in (list(range(len(ours) + 1)), [-1, 0, 1])
    if len(ours) == 2:
        return ours.isdisjoint(theirs) or (is_run and 1 in ours & theirs)
    return is_run and ours ^ theirs == {0, len(ours)}


def recoding_advice(true: Sequence[Label], predicted: Sequence[Label]) -> str:
    return (
        f"The true labels are {listed(true)} and the predicted ones {listed(predicted)}, so the two seem to "
        "code the classes differently. Recode one, so that each class has the same label in both."
    )
