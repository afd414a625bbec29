"""Cuts rows into slices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, joined, option
from fourfold.inputs.column import Column
from fourfold.inputs.keys import group_numbers, group_rows
from fourfold.inputs.labels import in_order

MOST_SLICES = 10_000


class Slicing(NamedTuple):
    by: list[str]
    keys: list[tuple[Label | None, ...]]  # each slice's value in each column; None where it is missing
    order: Array  # the rows, slice after slice
    bounds: Array  # where each slice starts among those, and where the last ends

    def rows(self) -> list[Array]:
        return np.split(self.order, self.bounds[1:-1])


def check_slice_count(count: int, columns: Sequence[str]) -> None:
    if count > MOST_SLICES:
        raise too_many_slices(f"{count:,}", columns)


def too_many_slices(count: str, columns: Sequence[str]) -> InputError:
    return InputError(
        f"Slicing by {joined(list(columns))} gives {count} slices, and the limit is {MOST_SLICES:,}. "
        f"Bin the values, or, for a column of IDs, use {option('cluster')} or {option('query')}."
    )


def _coded(column: Column) -> tuple[Array, list[Label | None]]:
    """Each row's index among the column's sorted values, of which None comes last."""
    gaps = column.missing()
    if gaps is not None:
        codes, present = np.zeros(len(gaps), np.int64), np.flatnonzero(~gaps)
        names: list[Label | None] = []
        if len(present):
            codes[present], names = _coded(column.take(present))
        codes[gaps] = len(names)
        return codes, [*names, None]
    codes, found = group_rows(column)
    check_slice_count(len(found), [column.name])
    if column.levels is None:
        return codes, found.tolist()
    places = {name: place for place, name in enumerate(in_order(found.tolist()))}
    return np.array([places[name] for name in found])[codes], list(places)


def slice_rows(by: dict[str, Column]) -> Slicing:
    """One slice for each combination of values that occurs."""
    first, *others = by.values()
    codes, names = _coded(first)
    keys: list[tuple[Label | None, ...]] = [(name,) for name in names]
    for column in others:
        more_codes, names = _coded(column)
        codes, pairs = group_numbers(codes * len(names) + more_codes)
        check_slice_count(len(pairs), list(by))
        keys = [(*keys[pair // len(names)], names[pair % len(names)]) for pair in pairs.tolist()]
    order, sizes = kernels.order_by_code(codes, len(keys))
    return Slicing(list(by), keys, order, np.append(0, sizes.cumsum()))
