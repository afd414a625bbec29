"""Reads a requirement such as `recall >= 0.8`. It is matched against one pattern, and never run as code."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from fourfold.errors import InputError, shown
from fourfold.metrics.names import canonical

LONGEST = 500
ROUNDING = 1e-15
FIELDS = ("value", "low", "high", "p_value")
EVERY_CLASS = "*"

_COMPARISONS = (">=", ">", "<=", "<")
_SUBJECT = re.compile(
    r"(?P<metric>[^\W\d]\w*(?: *\([^()]*\))?) *(?:\[(?P<label>.*)\])? *(?:\.(?P<field>\w+))?", re.DOTALL
)
_NUMBER = re.compile(
    r"(?P<digits>[-+]?(?:\d+(?:\.\d*)?|\.\d+))(?:e(?P<exponent>[-+]?\d{1,3}))? *(?P<percent>%)?", re.I | re.A
)
_FORM = (
    "Write a metric, one of >=, >, <= and <, and a number, such as 'recall >= 0.8' or 'roc_auc.low > 0.9'."
)
# As word processors and Chinese keyboards spell them
_SYMBOLS = str.maketrans(
    {"≥": ">=", "≤": "<=", "−": "-", "–": "-", "\uff1e": ">", "\uff1c": "<", "\uff1d": "="}
)


class Condition(NamedTuple):
    metric: str
    label: str | None  # a class, or EVERY_CLASS
    field: str
    comparison: str
    limit: float

    def holds(self, value: float) -> bool:
        """Never for NaN."""
        return self.margin(value) >= 0 if "=" in self.comparison else self.margin(value) > 0

    def margin(self, value: float) -> float:
        """How far a value is on the right side of the limit."""
        if abs(value - self.limit) <= self.rounding():
            return 0.0
        return value - self.limit if self.comparison[0] == ">" else self.limit - value

    def rounding(self) -> float:
        """Within this, a value equals the limit: 0.7 - 1 is below -0.3 in floats alone."""
        return ROUNDING * (self.limit if self.field == "p_value" else max(abs(self.limit), 1))

    def __str__(self) -> str:
        label = "" if self.label is None else f"[{self.label}]"
        field = "" if self.field == "value" else f".{self.field}"
        return f"{self.metric}{label}{field} {self.comparison} {str(self.limit).removesuffix('.0')}"


def parse(text: str) -> Condition:
    def refusal(reason: str) -> InputError:
        return InputError(f"Cannot read the requirement {shown(text)}: {reason}")

    if not isinstance(text, str) or len(text) > LONGEST:
        raise refusal(f"it must be text of at most {LONGEST} characters. {_FORM}")
    # A class may be called anything, so only the text after it is searched and tidied.
    head, bracket, tail = text.rpartition("]")
    subject, *rest = re.split("([<>=!]+)", tail.translate(_SYMBOLS))
    if not rest:
        raise refusal(
            f"it compares nothing. {_FORM} In a shell, keep the quotes: > would redirect the output."
        )
    if len(rest) > 2:
        raise refusal("it has more than one comparison. Give each as a requirement of its own.")
    comparison, limit = rest
    if comparison not in _COMPARISONS:
        raise refusal(f"{comparison} is not supported. {_FORM}")
    if not (named := _SUBJECT.fullmatch((head + bracket + subject).strip())):
        raise refusal(f"it does not start with a metric's name alone. {_FORM}")
    if (field := (named["field"] or "value").lower()) not in FIELDS:
        raise refusal(f"after the dot comes low, high or, in a comparison, p_value; not {shown(field)}.")
    if not (number := _NUMBER.fullmatch(limit.strip())):
        raise refusal(f"{shown(limit.strip())} is not a number such as 0.8, -0.01 or 80%.")
    # A percentage moves the point, so that 7% is exactly the float that 0.07 is.
    exponent = int(number["exponent"] or 0) - (2 if number["percent"] else 0)
    value = float(f"{number['digits']}e{exponent}")
    if math.isinf(value):
        raise refusal(f"{shown(limit.strip())} is too large.")
    label = named["label"] and named["label"].strip()
    if label == "":
        raise refusal("the brackets are empty. Name a class, or write [*] for every class.")
    return Condition(canonical(named["metric"]), label, field, comparison, value)
