"""How a class or a slice is named in text."""

from __future__ import annotations

from collections.abc import Mapping


def label(value: object) -> str:
    """A class, or a slice's value."""
    return "(missing)" if value is None else str(value) or "(empty)"


def slice_name(where: Mapping[str, object]) -> str:
    """
    >>> slice_name({"sex": "F", "age": ">= 65"})
    'sex=F, age >= 65'
    """
    named = ((column, label(value)) for column, value in where.items())
    return ", ".join(
        f"{column}{' ' if text.startswith(('< ', '>= ')) else '='}{text}" for column, text in named
    )
