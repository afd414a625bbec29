"""How a class or a slice is named in text."""

from __future__ import annotations

from collections.abc import Iterable


def label(value: object) -> str:
    """A class, or a slice's value."""
    return "(missing)" if value is None else str(value) or "(empty)"


def slice_name(columns: Iterable[str], key: Iterable[object]) -> str:
    return ", ".join(f"{column}={label(value)}" for column, value in zip(columns, key, strict=True))
