"""Cuts rows into slices."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, joined, on_command_line, option
from fourfold.inputs.binning import period_starts
from fourfold.inputs.column import Column
from fourfold.inputs.groups import group_numbers, group_rows
from fourfold.inputs.labels import in_order

MOST_SLICES = 10_000

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)


class Timing(NamedTuple):
    """Of slices by dates or periods, alone or with other columns."""

    column: str
    place: int  # of the period in a slice's key
    unit: str | None  # None for a column that was not cut into periods
    starts: Array  # of each slice; NaT for one that is no period


class Arrangement(NamedTuple):
    """How the slices stand to each other."""

    each: bool = False  # each column is sliced apart, and a key is then a column and its value
    ordered: bool = False  # their order means something, as that of numbers, bins and dates does
    timing: Timing | None = None

    def where(self, by: Sequence[str], key: Sequence[Label | None]) -> dict[str, Label | None]:
        return {str(key[0]): key[1]} if self.each else dict(zip(by, key, strict=True))

    def partitions(self, keys: Sequence[Sequence[Label | None]]) -> Array:
        """A number for each slice. Those that share one hold every row once between them."""
        changes = [self.each and before[0] != after[0] for before, after in pairwise(keys)]
        return np.cumsum([0, *changes])


UNARRANGED = Arrangement()


class Slicing(NamedTuple):
    by: list[str]
    keys: list[tuple[Label | None, ...]]  # each slice's value in each column; None where it is missing
    order: Array  # the rows, slice after slice
    bounds: Array  # where each slice starts among those, and where the last ends
    arrangement: Arrangement

    def rows(self) -> list[Array]:
        return [self.order[start:stop] for start, stop in pairwise(self.bounds.tolist())]


def check_slice_count(count: int, columns: Sequence[str], crossed: bool = True) -> None:
    if count > MOST_SLICES:
        raise too_many_slices(f"{count:,}", columns, crossed)


def too_many_slices(count: str, columns: Sequence[str], crossed: bool = True) -> InputError:
    bins, search = ("COL:4", "fourfold find-slices") if on_command_line.get() else ("bins()", "find_slices()")
    apart = f" {option('by_each')} takes the columns apart, and {search} searches them."
    return InputError(
        f"Slicing by {joined(list(columns))} gives {count} slices, and the limit is {MOST_SLICES:,}. "
        f"Bin the values, as {bins} does, or, for a column of IDs, use {option('cluster')} or {option('query')}."
        + apart
        * (crossed and len(columns) > 1)
    )


def _as_numbers(labels: Sequence[Label]) -> list[float] | None:
    """A file's fractions arrive as text, and stay text as keys."""
    if not all(isinstance(label, str) and _NUMBER.fullmatch(label) for label in labels):
        return None
    return [float(str(label).replace(",", ".")) for label in labels]


def _in_own_order(labels: list[Label], column: Column) -> tuple[list[Label], bool]:
    """Also says whether that order means something."""
    if column.scale is not None:
        places = {label: place for place, label in enumerate(column.scale)}
        return sorted(labels, key=lambda label: places.get(label, len(places))), True
    if column.levels is None:
        return labels, column.values.dtype != bool
    labels = in_order(labels)
    if (values := _as_numbers(labels) or period_starts(labels, of_periods=False)) is not None:
        return [labels[place] for place in np.argsort(values, kind="stable")], True
    return labels, False


def _coded(column: Column) -> tuple[Array, list[Label | None], bool]:
    """Each row's index among the column's values, of which None comes last, and whether they are ordered."""
    gaps = column.missing()
    if gaps is not None:
        codes, present, ordered = np.zeros(len(gaps), np.int64), np.flatnonzero(~gaps), False
        names: list[Label | None] = []
        if len(present):
            codes[present], names, ordered = _coded(column.take(present))
        codes[gaps] = len(names)
        return codes, [*names, None], ordered
    codes, found = group_rows(column)
    check_slice_count(len(found), [column.name])
    labels, ordered = _in_own_order(found.tolist(), column)
    if labels != found.tolist():
        places = {label: place for place, label in enumerate(labels)}
        codes = np.array([places[label] for label in found.tolist()])[codes]
    return codes, [*labels], ordered


def slice_rows(by: dict[str, Column], each: bool = False) -> Slicing:
    """One slice for each combination of values that occurs or, with `each`, for each value of each column."""
    if each:
        return _apart([slice_rows({name: column}) for name, column in by.items()])
    first, *others = by.values()
    codes, names, ordered = _coded(first)
    keys: list[tuple[Label | None, ...]] = [(name,) for name in names]
    for column in others:
        more_codes, names, is_ordered = _coded(column)
        codes, pairs = group_numbers(codes * len(names) + more_codes)
        check_slice_count(len(pairs), list(by))
        keys = [(*keys[pair // len(names)], names[pair % len(names)]) for pair in pairs.tolist()]
        ordered |= is_ordered
    order, sizes = kernels.order_by_code(codes, len(keys))
    arrangement = Arrangement(False, ordered, _timing(by, keys))
    return Slicing(list(by), keys, order, np.append(0, sizes.cumsum()), arrangement)


def _timing(by: dict[str, Column], keys: list[tuple[Label | None, ...]]) -> Timing | None:
    """By the first column of dates."""
    for place, (name, column) in enumerate(by.items()):
        dated = [at for at, key in enumerate(keys) if key[place] is not None]
        if (found := period_starts([keys[at][place] for at in dated], column.period is not None)) is not None:
            starts = np.full(len(keys), "NaT", found.dtype)
            starts[dated] = found
            return Timing(name, place, column.period, starts)
    return None


def _apart(parts: list[Slicing]) -> Slicing:
    by = [part.by[0] for part in parts]
    keys = [(part.by[0], *key) for part in parts for key in part.keys]
    check_slice_count(len(keys), by, crossed=False)
    sizes = np.concatenate([np.diff(part.bounds) for part in parts])
    order = np.concatenate([part.order for part in parts])
    first, timing = 0, None
    for part in parts:
        if timing is None and (own := part.arrangement.timing):
            timing = own._replace(place=1, starts=np.full(len(keys), "NaT", own.starts.dtype))
            timing.starts[first : first + len(part.keys)] = own.starts
        first += len(part.keys)
    return Slicing(by, keys, order, np.append(0, sizes.cumsum()), Arrangement(True, True, timing))
