"""Evidence for what a message may recommend. Nothing here is ever acted on."""

from __future__ import annotations

import re
from collections.abc import Sequence

from fourfold.arrays import Label
from fourfold.errors import blank, option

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
