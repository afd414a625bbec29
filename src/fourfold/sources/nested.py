"""Cells that hold a whole sequence or image."""

from __future__ import annotations

import json
from collections.abc import Sequence

from fourfold.arrays import Label
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column
from fourfold.sources.table import Loaded


def with_nested_cells(loaded: Loaded, scores: Sequence[str]) -> Loaded:
    """`scores` were read as keys, and become lists of numbers, of any length and depth."""
    for column in loaded.labels.values():
        if any(isinstance(level, str) and level.startswith("[[") for level in column.levels or ()):
            raise InputError(
                f"In a file, {option('flatten', True)} needs a flat list of labels in each cell, but {column.name} "
                "has lists within lists. Write each mask as one list."
            )
    return loaded._replace(numbers=loaded.numbers | {name: _parsed(loaded.keys[name]) for name in scores})


def _parsed(column: Column) -> Column:
    def parsed(cell: Label) -> Label:
        try:
            return json.loads(cell) if isinstance(cell, str) else cell
        except (ValueError, RecursionError):
            raise InputError(
                f"{column.name} has {shown(cell)}. Write the scores of a sequence as JSON, such as [0.1, 0.8]."
            ) from None

    return column if column.levels is None else column._replace(levels=[*map(parsed, column.levels)])
