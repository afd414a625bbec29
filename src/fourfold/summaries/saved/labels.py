"""Labels as JSON, with their types."""

from __future__ import annotations

import math
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

import numpy as np

from fourfold.arrays import Label
from fourfold.errors import InputError, shown
from fourfold.summaries.saved.container import BrokenRule


class _TextForm(NamedTuple):
    kind: type
    write: Callable[..., str]
    parse: Callable[[str], Label]


# The types that JSON lacks. A datetime is also a date, so it is first.
_AS_TEXT: dict[str, _TextForm] = {
    "float": _TextForm(float, str, float),
    "bytes": _TextForm(bytes, bytes.hex, bytes.fromhex),
    "datetime": _TextForm(datetime, datetime.isoformat, datetime.fromisoformat),
    "date": _TextForm(date, date.isoformat, date.fromisoformat),
    "time": _TextForm(time, time.isoformat, time.fromisoformat),
    "decimal": _TextForm(Decimal, str, Decimal),
    "uuid": _TextForm(UUID, str, UUID),
}
MOST_NESTING = 8


def label_to_json(label: Label, depth: int = 0) -> object:
    label = label.item() if isinstance(label, np.generic) else label
    if label is None or isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label)):
        return label
    if isinstance(label, tuple) and depth < MOST_NESTING:
        return [label_to_json(part, depth + 1) for part in label]
    for name, (kind, write, parse) in _AS_TEXT.items():
        if isinstance(label, kind) and parse(write(label)) == label:
            return {name: write(label)}
    raise InputError(
        f"A saved summary cannot hold {shown(label)}, of type {type(label).__name__}. "
        "Convert such labels or clusters to text or numbers."
    )


def label_from_json(value: object, depth: int = 0) -> Label:
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list) and depth < MOST_NESTING:
        return tuple(label_from_json(part, depth + 1) for part in value)
    if isinstance(value, dict) and len(value) == 1:
        ((name, text),) = value.items()
        try:
            if name in _AS_TEXT and isinstance(text, str) and (label := _AS_TEXT[name].parse(text)) == label:
                return label
        except (ValueError, ArithmeticError):
            pass
    raise BrokenRule("a label must be of a type that the format knows, and not NaN")
