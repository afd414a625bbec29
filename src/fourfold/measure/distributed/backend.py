"""All that the algorithm asks of a place to run: fold over items, and regroup records by number."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.column import Column, Place
from fourfold.sources.table import Request, Table

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each record's group, and the records as a structured array
Routed: TypeAlias = tuple[Array, Array]


class Batch(NamedTuple):
    columns: list[Column]  # one for each request
    first: int  # its rows are numbered from here, and no other batch uses those numbers


class Group(NamedTuple):
    number: int
    records: Array


class Dataset(ABC, Generic[Item]):
    """Items that each fit in memory. A function may run on another machine, and more than once."""

    @abstractmethod
    def reduce(
        self, doing: str, read: Callable[[Item], Result], merge: Callable[[Result, Result], Result]
    ) -> Result | None:
        """Merge what is read from each item, batches in row order. None if there are no items."""

    @abstractmethod
    def shuffle(
        self,
        doing: str,
        route: Callable[[Item], Iterable[Routed]],
        dtype: np.dtype[Any],
        groups: int,
        reused: bool = False,
    ) -> AbstractContextManager[Dataset[Group]]:
        """The groups that receive any record. They are stored until the context ends."""


class Backend(ABC):
    table: Table  # for the names of the columns
    where: str  # completes "... does not work"
    way_out: str  # how to get such rows into memory
    group_rows: int  # how many records of a dozen numbers one worker can hold and work on

    @abstractmethod
    def batches(self, requests: Sequence[Request]) -> Dataset[Batch]: ...

    @abstractmethod
    def place(self, row: int) -> Place:
        """Where a row of the whole table came from."""


def pieces(routed: Routed) -> tuple[Array, Array, Array]:
    """The groups that occur, the records' bytes in that order, and where each group's bytes start and end."""
    groups, records = routed
    low = groups.min()
    # NumPy sorts 16-bit integers by radix, in linear time.
    offsets = (groups - low).astype(np.min_scalar_type(groups.max() - low))
    sizes = np.bincount(offsets)
    used = np.flatnonzero(sizes)
    ordered = records.view(f"V{records.itemsize}").take(np.argsort(offsets, kind="stable"))
    return used + low, ordered.view(np.uint8), np.append(0, np.cumsum(sizes[used])) * records.itemsize


def as_records(dtype: np.dtype[Any], rows: int, **fields: Any) -> Array:
    """A structured array of the fields that the dtype has. One given as None is all ones."""
    records = np.empty(rows, dtype)
    for name in dtype.names or ():
        records[name] = 1 if fields[name] is None else fields[name]
    return records


def has_field(records: Array, name: str) -> bool:
    return name in (records.dtype.names or ())
