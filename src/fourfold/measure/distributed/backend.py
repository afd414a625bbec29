"""All that the algorithm asks of a place to run: fold over items, regroup records by number, and say what fits."""

from __future__ import annotations

import ctypes
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from fourfold.arrays import Array, DType, summed
from fourfold.control_groups import MEMBERSHIP, ROOT, group_folders
from fourfold.errors import InputError
from fourfold.inputs.column import Column, Place
from fourfold.sources.frames import Frame
from fourfold.sources.table import Request, Table

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each record's bucket, and the records as a structured array
Routed: TypeAlias = tuple[Array, Array]


class Batch(NamedTuple):
    columns: list[Column]  # one for each request
    first: int  # its rows are numbered from here, and no other batch uses those numbers
    whole: Any = None  # an Arrow table of all its columns, where a row's number could not find it again

    def handles(self, rows: Array) -> Array:
        """What `Table.take` needs to give these rows."""
        if self.whole is None:
            return self.first + rows
        return np.array(Frame(self.whole, "data").rows(rows), object)


class Bucket(NamedTuple):
    number: int
    records: Array


Route: TypeAlias = Callable[[Item], Iterable[Routed]]
Merge: TypeAlias = Callable[[Result, Result], Result]
Shuffled: TypeAlias = AbstractContextManager["Dataset[Bucket]"]


def changed_error() -> InputError:
    return InputError(
        "The rows changed between two passes over them. Let whatever writes the files finish; for a Spark "
        "DataFrame that samples or draws random numbers, .checkpoint() it or save it first."
    )


def added(sums: Any, more: Any) -> Any:
    """Two nests of arrays, or two dicts of them whose keys may differ."""
    if not isinstance(sums, dict):
        return summed([sums, more])
    for key, amount in more.items():
        sums[key] = summed([sums[key], amount]) if key in sums else amount
    return sums


class Dataset(ABC, Generic[Item]):
    """Items that each fit in memory. A function may run on another machine, and more than once."""

    @abstractmethod
    def reduce(self, doing: str, read: Callable[[Item], Result], merge: Merge[Result]) -> Result | None:
        """Merge what is read from each item, batches in row order. What gives None is passed over."""

    def shuffle(self, doing: str, route: Route[Item], dtype: DType, buckets: int, reused: bool) -> Shuffled:
        """The buckets that receive any record. They are stored until the context ends."""
        raise NotImplementedError

    def total(self, doing: str, read: Callable[[Item], Result], merge: Merge[Result] = added) -> Result:
        """Of items that an earlier pass has seen."""
        if (found := self.reduce(doing, read, merge)) is None:
            raise changed_error()
        return found

    def map(self, work: Callable[[Item], Result | None]) -> Dataset[Result]:
        """It is done anew in each pass."""
        return Mapped(self, work)

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        # A function that goes to a worker takes along what it refers to, but never the items.
        return type(None), ()


class Mapped(Dataset[Item]):
    def __init__(self, source: Dataset[Any], work: Callable[[Any], Item | None]) -> None:
        self.source, self.work = source, work

    def map(self, work: Callable[[Item], Result | None]) -> Mapped[Result]:
        first = self.work
        return Mapped(self.source, lambda item: None if (found := first(item)) is None else work(found))

    def reduce(self, doing: str, read: Callable[[Item], Result], merge: Merge[Result]) -> Result | None:
        return self.source.reduce(doing, cast(Callable[[Any], Result], self.map(read).work), merge)

    def shuffle(self, doing: str, route: Route[Item], dtype: DType, buckets: int, reused: bool) -> Shuffled:
        routed = self.map(route).work
        return self.source.shuffle(doing, lambda item: routed(item) or (), dtype, buckets, reused)


class Backend(ABC):
    table: Table  # for the names of the columns
    where: str  # completes "... does not work"
    way_out: str  # how to get such rows into memory
    bucket_rows: int  # how many records of a dozen numbers one worker can hold and work on

    @abstractmethod
    def batches(self, requests: Sequence[Request]) -> Dataset[Batch]: ...

    def whole_batches(self, requests: Sequence[Request]) -> Dataset[Batch]:
        """The same, for a pass that keeps `handles`."""
        return self.batches(requests)

    @abstractmethod
    def place(self, row: int) -> Place:
        """Where a row of the whole table came from."""

    def refusal(self, what: str, instead: str) -> InputError:
        return InputError(f"{what} does not work {self.where}. {instead}, or {self.way_out}.")


_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
MULTILABEL = "Multi-label input", "Evaluate one label at a time"


def scattered(keys: Array, buckets: Any) -> Array:
    """A bucket for each key, the same on every machine."""
    return ((keys[:, 0] * _GOLDEN) >> np.uint64(32)).astype(np.int64) * buckets >> 32


def pieces(routed: Routed) -> tuple[Array, Array, Array]:
    """The buckets that occur, the records' bytes in that order, and where each bucket's bytes start and end."""
    buckets, records = routed
    low = buckets.min()
    # NumPy sorts 16-bit integers by radix, in linear time.
    offsets = (buckets - low).astype(np.min_scalar_type(buckets.max() - low))
    sizes = np.bincount(offsets)
    used = np.flatnonzero(sizes)
    ordered = records.view(f"V{records.itemsize}").take(np.argsort(offsets, kind="stable"))
    return used + low, ordered.view(np.uint8), np.append(0, np.cumsum(sizes[used])) * records.itemsize


def as_records(dtype: DType, rows: int, **fields: Any) -> Array:
    """A structured array of the fields that the dtype has. One given as None is all ones."""
    records = np.empty(rows, dtype)
    for name in dtype.names or ():
        records[name] = 1 if fields[name] is None else fields[name]
    return records


def has_field(records: Array, name: str) -> bool:
    return name in (records.dtype.names or ())


def default_limit() -> int:
    """Half of the machine's memory, or of its container's if that is less."""
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # a MEMORYSTATUSEX: its own size, and then the memory's
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        physical = status[1]
    else:
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *cgroup_limits(MEMBERSHIP, ROOT)]) // 2


def cgroup_limits(membership: str, root: str) -> list[int]:
    """The memory limits of this process's control group and of those above it, in versions 1 and 2."""
    limits = []
    for folder in group_folders("memory", membership, root):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # no such file, or the word "max"
                limits.append(int(Path(folder, name).read_text()))
    return limits


def reuse_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones for reuse, and they fault in only once."""
    np.empty(30_000_000, np.uint8)
